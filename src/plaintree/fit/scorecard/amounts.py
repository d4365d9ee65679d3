"""Fit the amounts of given lines on all the rows, wherever they are, by Newton's method with a ridge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rows import Rows, Totals
from plaintree.fit.losses import Deviance
from plaintree.fit.scorecard.links import JITTER, linked, ridge, unlinked
from plaintree.model.scorecard import Line
from plaintree.table.encoded import Table
from plaintree.table.lines import PackedLines

_MOST_STEPS = 40
#: Newton's method stops once a step promises to remove less than this many rows' noise.
_SETTLED = 1e-3
#: The most that one step changes a line's effect on a logarithm, since the quadratic model holds only nearby.
_LONGEST_STEP = 2.0


class Sums(NamedTuple):
    """Weighted sums over rows at some amounts. The base is line 0, whose count is always 1."""

    loss: float
    squared_pulls: float
    predicted: float  # within the floor and the ceiling
    pulls: np.ndarray  # (lines,), times each count
    curvatures: np.ndarray  # (lines, lines), times each pair of counts
    census: np.ndarray  # (3, lines): the number, weight and sum of targets of the rows that meet the conditions

    @property
    def noise(self) -> float:
        return self.squared_pulls / self.curvatures[0, 0]


@dataclass(frozen=True)
class _Question:
    packed: PackedLines
    loss: Deviance
    amounts: np.ndarray
    limits: tuple[float, float]

    def __call__(self, table: Table, held: Permutation) -> Totals:
        applies, counts = self.packed.counts(table, held.rows)
        ones = np.ones(len(held.y))
        weights = held.weights if len(held.weights) else ones
        counts = np.vstack([ones, counts])
        predictions = unlinked(self.loss.link, self.amounts[0] + self.amounts[1:] @ counts[1:])
        pulls, curvatures = self.loss.newton(held.y, predictions)
        pulls = pulls * weights
        loss = weights @ self.loss.row_losses(held.y, predictions)
        line_pulls = counts @ pulls
        counts *= np.sqrt(weights * curvatures)
        census = np.array([ones, weights, weights * held.y]) @ np.vstack([ones, applies]).T
        scalars = [loss, pulls @ pulls, weights @ predictions.clip(*self.limits)]
        sums = np.concatenate([scalars, line_pulls, (counts @ counts.T).ravel(), census.ravel()])
        return Totals(sums, np.full(1, np.inf))


class Amounts:
    """The best `amounts` for some lines: the base first, on the link's scale, and in the plan's units."""

    def __init__(self, lines: Sequence[Line], rows: Rows, plan: Plan, limits: tuple[float, float]) -> None:
        self.rows, self.root, self.link = rows, rows.root(plan), plan.loss.link
        self.amounts = np.zeros(len(lines) + 1)
        self.mean = float(self.root["mean"][0])
        self.variance = float(self.root["squares"][0] / self.root["weight"][0])
        self.amounts[0] = linked(self.link, self.mean)
        self.question = _Question(PackedLines(lines, rows.columns), cast(Deviance, plan.loss), self.amounts, limits)
        self.first = self.sums = self.sums_at(self.amounts)
        moments = self.first.curvatures / self.first.curvatures[0, 0]
        self.mean_counts = moments[0]
        self.covariance = moments - np.outer(moments[0], moments[0])
        self.squared_effects = self._squared_effects(lines)

    def _squared_effects(self, lines: Sequence[Line]) -> np.ndarray:
        """The square of each line's effect for an amount of 1: a step's height, or two deviations of a ramp."""
        shares = np.maximum(self.first.census[1] / self.first.census[1, 0], np.finfo(float).tiny)
        within = (self.covariance.diagonal() + self.mean_counts**2) / shares - (self.mean_counts / shares) ** 2
        is_slope = np.array([False, *(line.ramp is not None for line in lines)])
        squares = np.where(is_slope, 4 * within.clip(0), 1.0)
        squares[0] = 0.0
        return squares

    def sums_at(self, amounts: np.ndarray) -> Sums:
        flat, size = self.rows.totals(self.root, [replace(self.question, amounts=amounts)])[0].sums, len(amounts)
        scalars, pulls, curvatures, census = np.split(flat, np.cumsum([3, size, size**2]))
        loss, squared_pulls, predicted = scalars.tolist()
        return Sums(loss, squared_pulls, predicted, pulls, curvatures.reshape(size, size), census.reshape(3, size))

    @property
    def penalties(self) -> np.ndarray:
        return self.squared_effects * ridge(self.link, self.sums.noise, self.first.noise, self.variance)

    @property
    def hessian(self) -> np.ndarray:
        squares = self.sums.curvatures.diagonal()
        return self.sums.curvatures + np.diag(self.penalties + JITTER * squares + (squares == 0))

    def fit(self, signs: np.ndarray, free: np.ndarray) -> None:
        """Fit the `free` amounts. One whose entry in `signs` is 1 or -1 may not take the other sign."""
        for _ in range(_MOST_STEPS):
            penalties, hessian = self.penalties, self.hessian
            pulls = self.sums.pulls - penalties * self.amounts
            step = signed_step(hessian, pulls, self.amounts, signs, free)
            if step @ pulls <= _SETTLED * self.sums.noise + JITTER**2 * self.first.loss:
                self.amounts = self.amounts + step
                return
            if self.link != "identity":
                step /= max(1.0, np.abs(step * np.sqrt(self.squared_effects)).max() / _LONGEST_STEP)
            if not self._descend(step, penalties):
                return

    def _descend(self, step: np.ndarray, penalties: np.ndarray) -> bool:
        """Take as much of a step as lowers the penalised loss, and say whether any did."""
        before = self.sums.loss + penalties @ self.amounts**2
        for share in (1, 1 / 4, 1 / 16, 1 / 64):
            amounts = self.amounts + share * step
            sums = self.sums_at(amounts)
            if sums.loss + penalties @ amounts**2 <= before:
                self.amounts, self.sums = amounts, sums
                return True
        return False


def signed_step(
    hessian: np.ndarray, pulls: np.ndarray, amounts: np.ndarray, signs: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """The step to the least of a quadratic at which no amount opposes its sign, by Lawson and Hanson's active set."""
    step, moving = np.zeros(len(pulls)), free.copy()
    for _ in range(4 * len(pulls)):
        move = np.zeros(len(pulls))
        move[moving] = np.linalg.solve(hessian[np.ix_(moving, moving)], (pulls - hessian @ step)[moving])
        crossing = np.flatnonzero(moving & (signs * (amounts + step + move) < 0))
        if len(crossing):
            shares = -(amounts + step)[crossing] / move[crossing]
            stopped = crossing[shares.argmin()]
            step += shares.min() * move
            step[stopped], moving[stopped] = -amounts[stopped], False
            continue
        step += move
        wishes = np.where(free & ~moving, signs * (pulls - hessian @ step), 0.0)
        if wishes.max() <= JITTER * np.abs(pulls).max():
            break
        moving[wishes.argmax()] = True
    return step
