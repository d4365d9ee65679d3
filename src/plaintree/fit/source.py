"""The training data as a fit sees it: in memory here, or in partitions elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, Self, TypeVar

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.problem import Problem, check_targets
from plaintree.fit.tune.keys import Unit, input_keys, lots_of
from plaintree.fit.units import Units
from plaintree.model.fitted import Fitted, Model, RoleColumns
from plaintree.model.settings import Settings
from plaintree.runtime.threads import thread_count
from plaintree.table.examples import Examples

#: The lowest and the highest target that a model is shown. Those beyond are capped.
Caps = tuple[float, float]
#: Is called, from any thread, with the share of the work that is done.
Progress = Callable[[float], None]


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


class Summary(Protocol):
    def __add__(self, other: Self) -> Self: ...


Summed = TypeVar("Summed", bound=Summary)


class Source(Protocol):
    """Training data, wherever it is."""

    problem: Problem
    roles: RoleColumns
    threads: int  # on which folds may grow side by side

    def summed(self, summarise: Callable[[Partition], Summed]) -> Summed:
        """The sum, in order, of the summaries of the partitions that have rows."""


class LocalSource:
    def __init__(self, examples: Examples, settings: Settings) -> None:
        if not len(examples.y):
            raise PlaintreeError("Every sample_weight or exposure is zero. Give at least one row a positive one.")
        check_targets(examples, settings)
        units = Units.of(examples.y, examples.weights)
        self.problem = Problem.of(settings, examples.table.columns, examples.target, units, len(examples.y))
        self.partition, self.roles, self.threads = Partition(examples), examples.roles, thread_count(settings.n_jobs)

    def summed(self, summarise: Callable[[Partition], Summed]) -> Summed:
        return summarise(self.partition)


@dataclass(frozen=True)
class Fitter(ABC):
    """How one kind of model is fitted to a source."""

    source: Source
    progress: Progress | None

    @abstractmethod
    def fit(self) -> Fitted: ...

    @abstractmethod
    def typical(self, fitted: Fitted) -> tuple[float, ...]:
        """Each column's encoded median or most common level; NaN where it has none."""

    @abstractmethod
    def refit(self, model: Model, min_rows: int) -> Fitted:
        """The model's splits or lines with new numbers. One with fewer than `min_rows` keeps its old number."""
