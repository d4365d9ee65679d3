"""A loss under a link, on some of the training rows. Targets and weights are in the scaled units of `Units`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from plaintree.fit.losses import Deviance, Poisson, SquaredError
from plaintree.fit.problem import Problem
from plaintree.fit.source import Partition, Selection
from plaintree.fit.units import Units
from plaintree.model.links import Link
from plaintree.model.rounding import to_steps

#: Rows at a time, so few that their cells in every table stay in the cache.
_BATCH = 8192
#: On the way to a fit, logarithms are kept within this, so that no curvature overflows or vanishes.
_LARGEST_LOG = 35.0
#: Newton's method overshoots on an exponential, so under a link no value moves further than this at once.
_LONGEST_STEP = 2.0
#: A probability keeps this far from 0 and 1: nearer than any table within the limit of rows could show.
_LEAST_CHANCE = 1e-10


@dataclass(frozen=True)
class Summable:
    """Sums over some rows, which add up field by field."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


class RowBatch(NamedTuple):
    rows: np.ndarray  # int32 positions in the partition
    y: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Objective:
    """A row's *total* is its prediction on the link's scale."""

    loss: Deviance
    link: Link  # squared error may have the logarithm; any other loss has its own
    units: Units
    selection: Selection

    @staticmethod
    def of(problem: Problem, link: Link, selection: Selection) -> "Objective":
        assert isinstance(problem.loss, Deviance)
        return Objective(problem.loss, link, problem.units, selection)

    def batches(self, partition: Partition) -> Iterator[RowBatch]:
        """The selected rows."""
        examples, hold_out, caps = partition.examples, self.selection.hold_out, self.selection.caps
        selected = np.flatnonzero(hold_out.grown(partition)) if hold_out else np.arange(len(examples.y))
        positions = selected.astype(np.int32)
        for start in range(0, len(positions), _BATCH):
            rows = positions[start : start + _BATCH]
            y = examples.y[rows] if caps is None else examples.y[rows].clip(*caps)
            given = examples.weights
            weights = np.ones(len(rows)) if given is None else self.units.scale_weights(given[rows])
            yield RowBatch(rows, y / self.units.y, weights)

    def total(self, prediction: float) -> float:
        if not self.link.multiplies:
            return prediction
        least = math.exp(-_LARGEST_LOG)
        return math.log(max(prediction, least) / (max(1 - prediction, least) if self.link.of_odds else 1.0))

    def number(self, value: float) -> float:
        """A line's amount or factor, from its value on the link's scale."""
        return float(value * self.units.y + 0.0) if not self.link.multiplies else math.exp(min(max(value, -700), 700))

    def value(self, number: float) -> float:
        return number / self.units.y if not self.link.multiplies else math.log(number)

    def base(self, total: float) -> float:
        """A card's base, from the typical row's total."""
        return self.number(total) * (self.units.y if self.link.scales else 1.0)

    def base_total(self, base: float) -> float:
        return self.value(base / (self.units.y if self.link.scales else 1.0))

    def predictions(self, totals: np.ndarray) -> np.ndarray:
        if not self.link.multiplies:
            return totals
        powers = np.exp(totals.clip(-_LARGEST_LOG, _LARGEST_LOG))
        return powers / (1 + powers) if self.link.of_odds else powers

    def clipped_predictions(self, totals: np.ndarray) -> np.ndarray:
        """As a card gives them."""
        floor, ceiling = self.limits
        return self.predictions(totals).clip(floor / self.units.y, ceiling / self.units.y)

    def newton(self, batch: RowBatch, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weighted pull on its total, and curvature."""
        # Amounts that multiply are noisier where they are larger. Poisson's equations allow for that and still fit the
        # mean, so a few dear rows do not steer the card.
        loss = Poisson() if self.link.scales and isinstance(self.loss, SquaredError) else self.loss
        pulls, curvatures = loss.newton(batch.y, self.predictions(totals))
        return pulls * batch.weights, curvatures * batch.weights

    def bounded(self, steps: np.ndarray) -> np.ndarray:
        """Changes to values, as far as they can be trusted."""
        return steps if not self.link.multiplies else steps.clip(-_LONGEST_STEP, _LONGEST_STEP)

    @property
    def _ends(self) -> np.ndarray:
        return np.clip([self.units.lowest, self.units.highest], *self.selection.caps or (-np.inf, np.inf))

    @cached_property
    def variance(self) -> float:
        """Roughly how far totals could vary: the square of a quarter of their range, or 1 for logarithms."""
        low, high = self._ends / self.units.y
        return float((high - low) / 4 or 1.0) ** 2 if not self.link.multiplies else 1.0

    @cached_property
    def limits(self) -> tuple[float, float]:
        """A card's floor and ceiling: the targets' range, rounded outward so far that it gives away neither end."""
        if self.link.of_odds:
            return _LEAST_CHANCE, 1 - _LEAST_CHANCE
        ends = self._ends
        reach = ends[1] / 4 - ends[0] / 4
        steps = np.where(ends == 0, reach, np.minimum(reach, np.abs(ends)))
        with np.errstate(over="ignore"):
            floor, ceiling = to_steps(ends[:1], steps[:1], np.floor), to_steps(ends[1:], steps[1:], np.ceil)
        rounded = np.array([min(floor.item(), ends[0]), max(ceiling.item(), ends[1])])
        return tuple(np.where(np.isfinite(rounded), rounded, ends).tolist())
