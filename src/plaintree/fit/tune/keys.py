"""Keys for the units that are held out whole, and the lots that deal them to folds."""

from typing import Literal

import numpy as np

from plaintree.table.encoded import Table
from plaintree.table.roles import scrambled

#: What is held out whole: a row, all the copies of a record, or one of the user's groups.
Unit = Literal["row", "record", "group"]

#: The odd number nearest to 2**64 over the golden ratio, whose multiples spread evenly.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
#: A piece of the table that stays in the processor's cache.
_ROWS_AT_ONCE, _COLUMNS_AT_ONCE = 16_384, 4


def record_keys(table: Table, y: np.ndarray) -> np.ndarray:
    """A hash of each row's inputs and target."""
    keys, places = np.zeros(len(y), np.uint64), np.flatnonzero([column.part is None for column in table.columns])
    for start in range(0, len(y), _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(y)), dtype=np.int32)
        some = keys[start : start + len(rows)]
        for first in range(0, len(places), _COLUMNS_AT_ONCE):
            _mix_in(some, table.matrix(rows, places[first : first + _COLUMNS_AT_ONCE]))
        _mix_in(some, y[None, rows])
    return keys


def _mix_in(keys: np.ndarray, columns: np.ndarray) -> None:
    columns += 0.0  # This makes -0.0 the same as 0.0.
    for bits in columns.view(np.uint64):
        keys += bits
        keys ^= keys >> np.uint64(31)
        keys *= _GOLDEN


def lowest_keys(hashes: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest distinct hashes, which are a random sample of them, and how often each occurs."""
    # Hashes are spread evenly, so enough are found below this limit, unless many are equal.
    limit = 2**64 * 2 * most // len(hashes)
    distinct, counts = np.unique(hashes[hashes < limit] if limit < 2**64 else hashes, return_counts=True)
    if len(distinct) < most and counts.sum() < len(hashes):
        distinct, counts = np.unique(hashes, return_counts=True)
    return distinct[:most], counts[:most]


def lots_of(keys: np.ndarray, seed: int) -> np.ndarray:
    """For each key, a number in [0, 1) that is as good as random, and the same wherever that key occurs."""
    return (scrambled((keys + np.uint64(seed)) * _GOLDEN) >> np.uint64(11)) / 2.0**53
