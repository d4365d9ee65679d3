"""Some lines on the sample, with the best amounts for them: what the search changes a line at a time."""

import math
from typing import cast

import numpy as np

from plaintree.fit.losses import Deviance
from plaintree.scorecard.search.links import LONGEST_STEP
from plaintree.scorecard.search.records import (
    BASE,
    FIRST_LINE,
    JOB,
    RESPONSE,
    new_design,
    new_family,
    new_parent,
    new_room,
)
from plaintree.scorecard.search.sample import Sample
from plaintree.scorecard.search.scan import improve_line
from plaintree.scorecard.search.shrinkage import least_noise, usual_effect
from plaintree.scorecard.search.solve import enter_line, solve
from plaintree.scorecard.search.vectors import WIDTH
from plaintree.tree.grow.plan import Plan

#: Lines have at most this many columns, whatever the user allows. Deeper ones could not be read.
DEEPEST_LINE = 5
#: Lanes are float32, so gains below this share of a constant's loss could be rounding.
_FINEST_GAIN = 1e-8
#: Under a link, the quadratic is renewed once some row's sum has moved this far from where it was taken.
_STALE, _MOST_RENEWALS = 0.4, 40
_NO_JOBS = np.zeros(0, JOB)


class WorkingLines:
    """Sums of lines are about `centre`, in units of `unit`, so that float32 holds them whatever the targets' offset."""

    def __init__(self, sample: Sample, y: np.ndarray, weights: np.ndarray, plan: Plan, n_seeds: int) -> None:
        self.sample, self.y, self.loss = sample, y, cast(Deviance, plan.loss)
        self.weights = weights / weights.mean() if len(weights) else np.ones(len(y))
        self.design = design = new_design(len(y), plan.max_leaves, min(plan.max_depth, DEEPEST_LINE), n_seeds)
        self.parent, self.room = new_parent(design), new_room(design, sample)
        self.steps, self.ramps = new_family(design), new_family(design)
        self.state, self.size = design.state[0], 0
        self.widest_set = int(sample.columns["bins"].max())

        mean = float(y[0] + np.mean(self.weights * (y - y[0])))
        self.is_linked = self.loss.link.multiplies
        self.centre = self.loss.link.transform(mean)
        self.unit = 1.0 if self.is_linked else math.sqrt(np.mean(self.weights * (y - mean) ** 2)) or 1.0
        self._take_quadratic(np.zeros(len(y)))
        self.state["min_rows"], self.state["usual_effect"] = plan.min_rows, usual_effect(self.loss.link, 1.0)
        solve(design, self.room, True)
        self.least_noise = 0.0
        self._measure_noise()
        self.least_noise = max(least_noise(self.loss.link, self.noise), _FINEST_GAIN * self.state["loss"])

    @property
    def lines(self) -> np.ndarray:
        return self.design.lines[: self.size]

    def improve(self, line: int, jobs: np.ndarray = _NO_JOBS) -> bool:
        """`improve_line`. The amounts are out of date until they are settled."""
        self.reserve_sets(len(jobs) + DEEPEST_LINE + 1)
        if not improve_line(self.design, self.sample, line, jobs, self.parent, self.steps, self.ramps, self.room):
            return False
        if line == self.size:
            self.size = self.state["size"] = line + 1
            self.design.lines[line]["amount"] = 0.0
        enter_line(self.design, self.sample, line, self.parent, self.steps.crosses)
        return True

    def reserve_sets(self, count: int) -> None:
        members, needed = self.design.members, self.state["members_used"] + count * self.widest_set
        if len(members) < needed:
            self.design = self.design._replace(members=np.append(members, np.zeros(8 * needed, np.uint8)))

    def drop(self, line: int) -> None:
        """Remove a line, whose place the last one takes."""
        design, last = self.design, self.size - 1
        design.lines[line], design.factors[line] = design.lines[last], design.factors[last]
        lane, last_lane = FIRST_LINE + line, FIRST_LINE + last
        design.lanes[lane // WIDTH, :, lane % WIDTH] = design.lanes[last_lane // WIDTH, :, last_lane % WIDTH]
        design.gram[lane] = design.gram[last_lane]
        design.gram[:, lane] = design.gram[:, last_lane]
        self.size = self.state["size"] = last

    def solve(self) -> None:
        """Refit the amounts from the sums alone."""
        solve(self.design, self.room, False)

    def settle(self) -> None:
        """Refit the amounts, and bring the residuals and the noise up to date."""
        solve(self.design, self.room, True)
        for _ in range(_MOST_RENEWALS if self.is_linked else 0):
            move = self._sums() - self.taken_at
            if np.abs(move).max() < _STALE:
                break
            self._take_quadratic(self.taken_at + move.clip(-LONGEST_STEP, LONGEST_STEP))
            solve(self.design, self.room, True)
        self._measure_noise()

    def total_loss(self) -> float:
        """Under a link, only once settled."""
        if not self.is_linked:
            return float(self.state["loss"])
        predictions = self.loss.link.inverse(self.centre + self._sums())
        return float(np.einsum("i,i", self.weights, self.loss.row_losses(self.y, predictions)))

    def _sums(self) -> np.ndarray:
        return self.design.lanes[0, :, RESPONSE] - self.design.residuals

    def _take_quadratic(self, sums: np.ndarray) -> None:
        """Pose the least-squares problem that matches the loss where the rows have these sums."""
        design, self.taken_at = self.design, sums
        pulls, curvatures = self.loss.newton(self.y, self.loss.link.inverse(self.centre + sums))
        design.weights[:] = self.weights * curvatures
        design.lanes[0, :, RESPONSE] = (sums + pulls / curvatures / self.unit).clip(-1e30, 1e30)
        n_lanes = FIRST_LINE + self.size
        blocks = design.lanes[: -(-n_lanes // WIDTH)].transpose(1, 0, 2)
        scaled = (blocks * np.sqrt(design.weights)[:, None, None]).reshape(len(sums), -1)[:, :n_lanes]
        design.gram[:n_lanes, :n_lanes] = scaled.T @ scaled

    def _measure_noise(self) -> None:
        # Each line was the best of several, so it takes more than one degree of freedom.
        freedom = max(1 - 2 * self.size / len(self.y), 1 / 4)
        self.noise = max(float(self.state["squared_pulls"]) / self.design.gram[BASE, BASE] / freedom, self.least_noise)
        self.state["noise"] = self.noise
        self.state["ridge"] = self.noise / self.state["usual_effect"] ** 2
