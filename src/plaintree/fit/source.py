"""The training data as a fit sees it: in memory here, or in partitions elsewhere."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Protocol, Self, TypeVar

import numpy as np

from plaintree.fit.grow.rows import LocalRows, Rows, Training
from plaintree.fit.tune.keys import Unit, input_keys, lots_of
from plaintree.model.columns import Column
from plaintree.table.examples import Examples

#: The lowest and the highest target that a model is shown. Those beyond are capped.
Caps = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Partition:
    """Some consecutive training rows: in memory, all of them."""

    examples: Examples
    first: int = 0  # how many training rows come before them
    first_given: int = 0  # and how many of the rows given, those of no weight included
    _lots: dict[tuple[Unit, int], np.ndarray] = field(default_factory=dict, repr=False)

    @cached_property
    def input_keys(self) -> np.ndarray:
        return input_keys(self.examples.table)

    def keys(self, unit: Unit) -> np.ndarray:
        """A number for each row, shared by the rows of one unit."""
        if unit == "group":
            assert self.examples.groups is not None
            return self.examples.groups
        if unit == "inputs":
            return self.input_keys
        return np.arange(self.first, self.first + len(self.examples.y), dtype=np.uint64)

    def lots(self, unit: Unit, seed: int) -> np.ndarray:
        if (unit, seed) not in self._lots:
            self._lots[unit, seed] = lots_of(self.keys(unit), seed)
        return self._lots[unit, seed]

    def times(self, column: int | None) -> np.ndarray:
        """The values of a date column, or for None those that the user gave as `time`."""
        if column is None:
            assert self.examples.time is not None
            return self.examples.time
        return self.examples.table.floats(column)


@dataclass(frozen=True)
class Window:
    """The rows with `start <= time < stop` are scored, and those before them are grown on."""

    start: float
    stop: float
    column: int | None = None  # as in `Partition.times`


@dataclass(frozen=True)
class HoldOut:
    """Which rows a fold scores, and which it grows on. It does not depend on how the rows are partitioned."""

    unit: Unit
    seed: int
    lots: tuple[float, float]  # a unit is held out if its lot is in this half-open range
    window: Window | None = None

    def held(self, partition: Partition) -> np.ndarray:
        if self.window is None:
            return self._drawn(partition)
        times = partition.times(self.window.column)
        return self._drawn(partition) & (times >= self.window.start) & (times < self.window.stop)

    def grown(self, partition: Partition) -> np.ndarray:
        if self.window is None:
            return ~self._drawn(partition)
        earlier = partition.times(self.window.column) < self.window.start
        return earlier & ~self._drawn(partition) if self.unit == "group" else earlier

    def _drawn(self, partition: Partition) -> np.ndarray:
        lots = partition.lots(self.unit, self.seed)
        return (lots >= self.lots[0]) & (lots < self.lots[1])


@dataclass(frozen=True)
class Selection:
    """The rows to grow one model on."""

    hold_out: HoldOut | None = None  # None for all the rows
    caps: Caps | None = None

    def rows(self, training: Training, partition: Partition) -> LocalRows:
        """Those in one partition, of which `training` is the encoding."""
        rows = training.rows(np.flatnonzero(self.hold_out.grown(partition)) if self.hold_out else None)
        if self.caps:
            y = rows.permutation.y
            np.clip(y, self.caps[0] / training.y_unit, self.caps[1] / training.y_unit, out=y)
        return rows


class Summary(Protocol):
    def __add__(self, other: Self) -> Self: ...


Summed = TypeVar("Summed", bound=Summary)


class Source(Protocol):
    """Training data, wherever it is."""

    in_memory: ClassVar[bool]
    columns: tuple[Column, ...]
    threads: int  # on which folds may grow side by side

    def rows(self, selection: Selection, alone: bool = True) -> Rows:
        """The selected rows. Unless `alone`, other models grow at the same time, so they take one thread."""

    def summed(self, summarise: Callable[[Partition], Summed]) -> Summed:
        """The sum, in order, of the summaries of the partitions that have rows."""


class LocalSource:
    in_memory: ClassVar[bool] = True

    def __init__(self, examples: Examples, training: Training) -> None:
        self.partition, self.training, self.threads = Partition(examples), training, training.threads
        self.columns = examples.table.columns

    def rows(self, selection: Selection, alone: bool = True) -> Rows:
        rows = selection.rows(self.training, self.partition)
        return rows if alone else replace(rows, threads=1)

    def summed(self, summarise: Callable[[Partition], Summed]) -> Summed:
        return summarise(self.partition)
