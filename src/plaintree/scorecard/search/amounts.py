"""Fit the amounts of given lines on all the rows, by Newton's method with shrinkage."""

import math
from collections.abc import Sequence

import numpy as np

from plaintree.runtime.jit import in_python
from plaintree.scorecard.model import Line
from plaintree.scorecard.search.links import LONGEST_STEP
from plaintree.scorecard.search.shrinkage import (
    JITTER,
    least_noise,
    ridge_penalty,
    selection_penalties,
    signed_step,
    usual_effect,
)
from plaintree.scorecard.search.sums import LineSums

_MOST_PASSES = 40
#: Under a link, a quadratic serves while no line's effect has moved further than this.
_NEARBY = 0.05
#: The noise is measured and amounts shrunk by it in rounds, until a round leaves this share of the loss.
_MOST_ROUNDS, _SETTLED = 12, 0.99


class LineAmounts:
    """The best `amounts`, the base first, and the penalised `hessian`, `loss` and `noise` there.

    Only the `free` amounts move, and none against its entry in `signs`. Squared error takes one pass over the rows.
    """

    def __init__(
        self, lines: Sequence[Line], sums: LineSums, start: np.ndarray, signs: np.ndarray, free: np.ndarray
    ) -> None:
        self.link, self.signs, self.free = sums.loss.link, signs, free
        self.prices = np.array([0.0, *(line.price for line in lines)])
        self.squared_effects = np.array([0.0, *map(_squared_effect, lines)])
        root = sums.root[0]
        self.mean, self.deviation = float(root["mean"]), math.sqrt(root["squares"] / root["weight"])
        self.freedom = max(1 - 2 * len(lines) / root["count"], 1 / 4)  # As in the search.
        self.least_noise = 0.0
        if self.link.multiplies:
            constant = np.array([self.mean])
            pull, curvature = (each.item() for each in sums.loss.newton(constant + self.deviation, constant))
            self.least_noise = (
                least_noise(self.link, pull**2 / curvature * root["weight"] / root["count"]) if curvature else 1.0
            )

        self.taken_at, self.quadratic = start, sums.quadratic(start)
        for _ in range(_MOST_PASSES):
            self._solve()
            step = self.amounts - self.taken_at
            longest = max(abs(step[0]), np.abs(step * np.sqrt(self.squared_effects)).max())
            if (
                not self.link.multiplies
                or longest < _NEARBY
                or not self._descend(sums, step / max(1, longest / LONGEST_STEP))
            ):
                break

    def _solve(self) -> None:
        """Find the least of the quadratic under the ridge, and then also under the penalties for selection."""
        quadratic, usual = self.quadratic, usual_effect(self.link, self.deviation)
        curvatures = quadratic.curvatures
        self.amounts, self.loss = self.taken_at, quadratic.loss
        for turn in range(_MOST_ROUNDS):
            # Under a link the rows' own noise is measured again on the next pass.
            share = self.loss / quadratic.loss if not self.link.multiplies and quadratic.loss else 1.0
            self.noise = max(share * quadratic.squared_pulls / curvatures[0, 0] / self.freedom, self.least_noise)
            before = self.loss
            self._shrink(in_python(ridge_penalty)(self.noise / usual**2, usual, self.squared_effects, self.amounts))
            if turn and self.loss >= _SETTLED * before:
                break
        gains = self.amounts**2 / np.linalg.inv(self.hessian).diagonal()
        self._shrink(self.penalties + selection_penalties(self.amounts, gains, self.noise * self.prices))

    def _shrink(self, penalties: np.ndarray) -> None:
        quadratic, squares = self.quadratic, self.quadratic.curvatures.diagonal()
        self.penalties = penalties
        self.hessian = quadratic.curvatures + np.diag(penalties + JITTER * squares + (squares == 0))
        step = signed_step(
            self.hessian, quadratic.pulls - penalties * self.taken_at, self.taken_at, self.signs, self.free
        )
        self.amounts = self.taken_at + step
        self.loss = max(quadratic.loss - step @ (2 * quadratic.pulls - quadratic.curvatures @ step), 0.0)

    def _descend(self, sums: LineSums, step: np.ndarray) -> bool:
        """Take the quadratic again, after as much of a step as lowers the penalised loss. Say whether any did."""
        before = self.quadratic.loss + self.penalties @ self.taken_at**2
        for share in (1, 1 / 4, 1 / 16, 1 / 64):
            amounts = self.taken_at + share * step
            quadratic = sums.quadratic(amounts)
            if quadratic.loss + self.penalties @ amounts**2 <= before:
                self.taken_at, self.quadratic = amounts, quadratic
                return True
        self.amounts = self.taken_at
        return False


def _squared_effect(line: Line) -> float:
    return ((line.ramp.high - line.ramp.low) / line.ramp.per) ** 2 if line.ramp else 1.0
