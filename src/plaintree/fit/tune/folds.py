"""Which rows are held out."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Protocol

import numpy as np

from plaintree.fit.grow.bins import sample_rows
from plaintree.fit.grow.rows import Rows, Training
from plaintree.table.encoded import Table

PARTS = 5
#: Folds are validated until about this many rows have been held out, and no fold holds out more than the most.
ENOUGH_HELD, MOST_HELD = 4_000, 100_000
_MOST_REPEATS = 3


@dataclass(frozen=True)
class Fold:
    """Rows to grow on, and the rows held out from them, in memory."""

    rows: Callable[[], Rows]
    table: Table
    y: np.ndarray
    weights: np.ndarray  # empty without weights
    repeat: int = 0  # within one repeat, no row is held out twice


@dataclass(frozen=True)
class Validation:
    method: str
    folds: list[Fold]
    n_rows: int  # the distinct records held out
    threads: int = 1  # for running folds side by side


class Source(Protocol):
    """Training data, wherever it is."""

    in_memory: ClassVar[bool]

    def rows(self) -> Rows: ...

    def validation(self, seed: int | None) -> Validation | None:
        """None where the rows are too few to hold any out."""


@dataclass(frozen=True)
class LocalSource:
    in_memory: ClassVar[bool] = True
    training: Training

    def rows(self) -> Rows:
        return self.training.rows()

    def validation(self, seed: int | None) -> Validation | None:
        training, rng = self.training, np.random.default_rng(seed)
        record = _records(training)
        count = int(record.max()) + 1
        if count < 2:
            return None
        parts = min(count, max(PARTS, math.ceil(count / MOST_HELD)))
        used = min(parts, math.ceil(ENOUGH_HELD * PARTS / count))
        repeats = 1 if count <= PARTS else min(_MOST_REPEATS, max(ENOUGH_HELD // 2 // count, 1))
        side_by_side = used * repeats > 2

        def fold(held: np.ndarray, repeat: int) -> Fold:
            def rows() -> Rows:
                return replace(training.rows(np.flatnonzero(~held)), threads=1 if side_by_side else training.threads)

            at = np.flatnonzero(held)
            weights = training.weights[at] if len(training.weights) else training.weights
            return Fold(rows, training.table.take(at), training.y[at], weights, repeat)

        dealt = [(rng.permutation(count) % parts)[record] for _ in range(repeats)]
        folds = [fold(part_of == part, repeat) for repeat, part_of in enumerate(dealt) for part in range(used)]
        if used == 1:
            method = f"a hold-out of {len(folds[0].y):,} rows"
        else:
            method = f"{used} of {parts} folds" if used < parts else f"{parts}-fold validation"
        method += f", repeated {repeats} times" * (repeats > 1)
        return Validation(method, folds, count * used // parts, training.threads if side_by_side else 1)


def _records(training: Training) -> np.ndarray:
    """A number for each row, shared by copies of one record, which must be held out together.

    Equal rows count as copies only where the columns are so many and so fine that chance could not match them.
    """
    table, n_rows = training.table, len(training.y)
    sample = np.sort(table.matrix(sample_rows(n_rows, 256)), axis=1)
    distinct = 1 + (sample[:, 1:] > sample[:, :-1]).sum(axis=1)
    if np.log(distinct).sum() < math.log(n_rows * 1e6):
        return np.arange(n_rows)
    digest = np.zeros(n_rows, np.uint64)
    for values in [training.y, *(column.floats() for column in table.encoded if column)]:
        digest += (values + 0.0).view(np.uint64)
        digest ^= digest >> np.uint64(31)
        digest *= np.uint64(0x9E3779B97F4A7C15)
        if values is training.y and np.diff(np.sort(digest)).all():  # No two targets are equal.
            return np.arange(n_rows)
    _, firsts, inverse = np.unique(digest, return_index=True, return_inverse=True)
    return (np.bincount(firsts, minlength=n_rows).cumsum() - 1)[firsts[inverse]]
