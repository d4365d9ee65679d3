"""The sums over all the rows, wherever they are, from which a scorecard's numbers follow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from plaintree.fit.losses import Deviance
from plaintree.scorecard.counting import PackedLines, count_lines
from plaintree.scorecard.model import Line
from plaintree.table.encoded import Table
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import Rows, Totals

#: Counts at a time, so few that they stay in the cache.
_CELLS = 2**16


class Quadratic(NamedTuple):
    """The loss near some amounts. Its sums are weighted. Line 0 is the base, whose count is always 1."""

    loss: float
    squared_pulls: float
    pulls: np.ndarray  # (lines,), times each count
    curvatures: np.ndarray  # (lines, lines), times each pair of counts


class LineCensus(NamedTuple):
    """For the base and each line, sums over the rows that meet its conditions."""

    n_rows: np.ndarray
    weights: np.ndarray
    targets: np.ndarray  # this and the rest are weighted
    predictions: np.ndarray
    counts: np.ndarray


class LineSums:
    """Answers about some lines on some rows. Amounts have the base first, on the link's scale, in the plan's units."""

    def __init__(self, lines: Sequence[Line], rows: Rows, plan: Plan) -> None:
        self.rows, self.root, self.loss = rows, rows.root(plan), cast(Deviance, plan.loss)
        base = Line((), 0.0, None, plan.loss.link, 0, 0.0, 0.0, 0.0)
        # The rows that meet a slope's conditions are those of a step with the same.
        slopes = [place for place, line in enumerate(lines, 1) if line.ramp and line.conditions]
        twins = [replace(base, conditions=lines[place - 1].conditions) for place in slopes]
        self.packed = PackedLines([base, *lines, *twins], rows.columns)
        self.steps = np.array([0, *(0 if line.ramp else place for place, line in enumerate(lines, 1))])
        self.steps[slopes] = len(self.steps) + np.arange(len(slopes))

    def quadratic(self, amounts: np.ndarray) -> Quadratic:
        sums = self.rows.totals(self.root, [_QuadraticQuestion(self.packed, self.loss, amounts)])[0].sums
        size = len(amounts)
        return Quadratic(sums.item(0), sums.item(1), sums[2 : 2 + size], sums[2 + size :].reshape(size, size))

    def census(self, amounts: np.ndarray, limits: tuple[float, float]) -> LineCensus:
        """Predictions are clipped to the `limits`."""
        question = _CensusQuestion(self.packed, self.loss, amounts, limits)
        sums = self.rows.totals(self.root, [question])[0].sums.reshape(-1, 4)
        n_rows, weights, targets, predictions = sums[self.steps].T
        return LineCensus(n_rows, weights, targets, predictions, counts=sums[: len(amounts), 1])


@dataclass(frozen=True)
class _Question:
    packed: PackedLines
    loss: Deviance
    amounts: np.ndarray

    def batches(self, table: Table, held: Permutation, n_lines: int) -> Iterator[tuple[np.ndarray, ...]]:
        """The counts of the first lines, and the rows' targets, weights and predictions."""
        packed, size = self.packed, _CELLS // n_lines
        for start in range(0, len(held.y), size):
            rows, y, weights = held.span(start, start + size)
            counts = count_lines(packed.factors[:n_lines], packed.members, table.matrix(rows, packed.used))
            predictions = self.loss.link.inverse(self.amounts @ counts[: len(self.amounts)])
            yield counts, y, weights if len(weights) else np.ones(len(y)), predictions


@dataclass(frozen=True)
class _QuadraticQuestion(_Question):
    def __call__(self, table: Table, held: Permutation) -> Totals:
        size = len(self.amounts)
        sums = np.zeros(2 + size + size**2)
        for counts, y, weights, predictions in self.batches(table, held, size):
            pulls, curvatures = self.loss.newton(y, predictions)
            pulls, curvatures = pulls * weights, curvatures * weights
            sums[:2] += weights @ self.loss.row_losses(y, predictions), pulls @ pulls
            sums[2 : 2 + size] += counts @ pulls
            if (curvatures != 1).any():
                counts *= np.sqrt(curvatures)
            sums[2 + size :] += (counts @ counts.T).ravel()
        return Totals(sums, np.full(1, np.inf))


@dataclass(frozen=True)
class _CensusQuestion(_Question):
    limits: tuple[float, float]

    def __call__(self, table: Table, held: Permutation) -> Totals:
        sums = np.zeros((len(self.packed.numbers), 4))
        for counts, y, weights, predictions in self.batches(table, held, len(sums)):
            sums += (
                counts @ np.array([np.ones(len(y)), weights, weights * y, weights * predictions.clip(*self.limits)]).T
            )
        return Totals(sums.ravel(), np.full(1, np.inf))
