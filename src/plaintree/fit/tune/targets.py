"""What tuning must know of all the training rows: their targets' range and extremes, and their roles."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from plaintree.fit.problem import Problem
from plaintree.fit.source import Caps, Partition, Source
from plaintree.fit.units import Units
from plaintree.model.fitted import RoleColumns
from plaintree.model.tuning import Extreme

#: At most this many targets at each end can be extreme.
_MOST_EXTREME = 25
#: A table of fewer rows has no usual range to be extreme against.
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Targets:
    n_rows: int
    lowest: np.ndarray  # the few lowest, ascending
    highest: np.ndarray  # the few highest, descending
    mean: float
    weight: float  # scaled
    whole: bool  # whether all, as the user gave them, are whole numbers
    has_labels: bool  # whether they are yeses and noes
    roles: RoleColumns
    last_time: float

    @staticmethod
    def of(source: Source) -> "Targets":
        return source.summed(partial(Targets._of_partition, source.problem.units))

    @staticmethod
    def _of_partition(units: Units, partition: Partition) -> "Targets":
        examples, y = partition.examples, partition.examples.y
        weights = None if examples.weights is None else units.scale_weights(examples.weights)
        totals = y if examples.exposure is None else y * examples.exposure
        # A rate times its exposure gives the total back only to within rounding.
        slack = 0.0 if examples.exposure is None else 1e-12 * np.abs(totals)
        n_kept = min(_MOST_EXTREME + 1, len(y))
        ends = np.partition(y, [n_kept - 1, len(y) - n_kept])
        return Targets(
            n_rows=len(y),
            lowest=np.sort(ends[:n_kept]),
            highest=np.sort(ends[-n_kept:])[::-1],
            mean=float(np.average(y / units.y, weights=weights)) * units.y,
            weight=len(y) if weights is None else float(weights.sum()),
            whole=bool((np.abs(totals - np.rint(totals)) <= slack).all()),
            has_labels=bool(examples.target.levels),
            roles=examples.roles,
            last_time=0.0 if examples.time is None else float(examples.time.max()),
        )

    def __add__(self, other: "Targets") -> "Targets":
        weight = self.weight + other.weight
        return Targets(
            self.n_rows + other.n_rows,
            np.sort(np.append(self.lowest, other.lowest))[: _MOST_EXTREME + 1],
            np.sort(np.append(self.highest, other.highest))[::-1][: _MOST_EXTREME + 1],
            self.mean + (other.mean - self.mean) * (other.weight / weight),
            weight,
            self.whole and other.whole,
            self.has_labels,
            self.roles,
            max(self.last_time, other.last_time),
        )

    @property
    def floor(self) -> float:
        """No bound of an interval is lower."""
        return 0.0 if self.lowest[0] >= 0 else -math.inf

    @property
    def ceiling(self) -> float:
        return 1.0 if self.lowest[0] >= 0 and self.highest[0] <= 1 and not self.roles.exposure else math.inf

    @cached_property
    def caps(self) -> Caps | None:
        """The range of all but the few highest and lowest, and as much again to each side; None if that holds all."""
        if self.n_rows < _FEWEST_ROWS:
            return None
        few = min(max(1, min(5, self.n_rows // 50)) + self.n_rows // 2000, _MOST_EXTREME)
        low, high = self.lowest.item(few), self.highest.item(few)
        caps = low - (high - low), high + (high - low)
        return caps if low < high and (self.lowest[0] < caps[0] or self.highest[0] > caps[1]) else None


@dataclass(frozen=True)
class Extremes:
    """How much of a constant's loss the extreme targets hold, and the heaviest row among them."""

    row: int = 0
    of_row: float = 0.0
    of_all: float = 0.0
    total: float = 0.0  # over all the rows

    @staticmethod
    def of(problem: Problem, constant: float, caps: Caps, partition: Partition) -> "Extremes":
        examples, units = partition.examples, problem.units
        losses = problem.loss.row_losses(examples.y / units.y, np.full(len(examples.y), constant / units.y))
        if examples.weights is not None:
            losses *= units.scale_weights(examples.weights)
        worst = int(losses.argmax())
        row = worst if examples.positions is None else int(examples.positions[worst])
        of_all = float(losses[(examples.y < caps[0]) | (examples.y > caps[1])].sum())
        return Extremes(partition.first_given + row, losses.item(worst), of_all, float(losses.sum()))

    def __add__(self, other: "Extremes") -> "Extremes":
        worst = other if other.of_row > self.of_row else self
        return Extremes(worst.row, worst.of_row, self.of_all + other.of_all, self.total + other.total)

    @property
    def dominate(self) -> bool:
        return 2 * self.of_all > self.total

    @property
    def lone(self) -> Extreme | None:
        """The one row that holds most of the loss, if there is one."""
        return Extreme(self.row, self.of_row / self.total) if 2 * self.of_row > self.total else None
