"""Keys for the units that are held out whole, and the lots that deal them to folds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from plaintree.table.encoded import Table
from plaintree.table.roles import scrambled

#: What is held out whole: a row, all the rows with the same inputs, or one of the user's groups.
Unit = Literal["row", "inputs", "group"]

#: The odd number nearest to 2**64 over the golden ratio, whose multiples spread evenly.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
#: A piece of the table that stays in the processor's cache.
_ROWS_AT_ONCE, _COLUMNS_AT_ONCE = 16_384, 4
#: Up to this many distinct keys are counted exactly, and dealt to the folds evenly.
MOST_KEYS = 4096


def input_keys(table: Table) -> np.ndarray:
    """A hash of each row's inputs."""
    keys = np.zeros(table.n_rows, np.uint64)
    places = np.flatnonzero([column.part is None for column in table.columns])
    for start in range(0, table.n_rows, _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, table.n_rows), dtype=np.int32)
        some = keys[start : start + len(rows)]
        for first in range(0, len(places), _COLUMNS_AT_ONCE):
            _mix_in(some, table.matrix(rows, places[first : first + _COLUMNS_AT_ONCE]))
    return scrambled(keys)


def _mix_in(keys: np.ndarray, columns: np.ndarray) -> None:
    columns += 0.0  # This makes -0.0 the same as 0.0.
    for bits in columns.view(np.uint64):
        keys += bits
        keys ^= keys >> np.uint64(31)
        keys *= _GOLDEN


@dataclass(frozen=True)
class Census:
    """The lowest distinct keys, which are a random sample of the units, and the rows of each."""

    keys: np.ndarray
    counts: np.ndarray
    n_units: int

    @staticmethod
    def of_rows(n_rows: int) -> "Census":
        keys = np.arange(min(n_rows, MOST_KEYS), dtype=np.uint64)
        return Census(keys, np.ones(len(keys)), n_rows)

    @staticmethod
    def of(hashes: np.ndarray) -> "Census":
        # Hashes are spread evenly, so enough are found below this limit, unless many are equal.
        limit = 2**64 * 2 * MOST_KEYS // len(hashes)
        keys, counts = np.unique(hashes[hashes < limit] if limit < 2**64 else hashes, return_counts=True)
        if len(keys) < MOST_KEYS and counts.sum() < len(hashes):
            keys, counts = np.unique(hashes, return_counts=True)
        return Census._of_lowest(keys, counts)

    def __add__(self, other: "Census") -> "Census":
        keys, owners = np.unique(np.append(self.keys, other.keys), return_inverse=True)
        return Census._of_lowest(keys, np.bincount(owners, np.append(self.counts, other.counts)))

    @staticmethod
    def _of_lowest(keys: np.ndarray, counts: np.ndarray) -> "Census":
        """How far the lowest few hashes reach tells how many there are."""
        n_units = len(keys) if len(keys) < MOST_KEYS else MOST_KEYS * 2**64 // (int(keys[MOST_KEYS - 1]) + 1)
        return Census(keys[:MOST_KEYS], counts[:MOST_KEYS], n_units)

    def ranges(self, seed: int, parts: int) -> list[tuple[float, float]]:
        """Ranges of lots that hold equal numbers of units."""
        if self.n_units > len(self.keys):
            return list(pairwise(np.linspace(0.0, 1.0, parts + 1).tolist()))
        lots = np.sort(lots_of(self.keys, seed))
        return list(pairwise([*lots[np.arange(parts) * len(lots) // parts].tolist(), 1.0]))


def lots_of(keys: np.ndarray, seed: int) -> np.ndarray:
    """For each key, a number in [0, 1) that is as good as random, and the same wherever that key occurs."""
    return (scrambled((keys + np.uint64(seed)) * _GOLDEN) >> np.uint64(11)) / 2.0**53
