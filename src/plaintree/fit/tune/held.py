"""The rows that a fold holds out, in memory."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plaintree.fit.losses import LogLoss
from plaintree.fit.problem import Problem
from plaintree.fit.source import Caps, HoldOut, Partition
from plaintree.model.columns import Column
from plaintree.model.predictor import Predictor
from plaintree.table.encoded import Table
from plaintree.table.examples import Examples

#: With fewer units than this, their gains are too few to show how much they vary, so rows are judged instead.
_FEWEST_UNITS = 10


@dataclass(frozen=True, eq=False)
class HeldRows:
    problem: Problem
    table: Table
    y: np.ndarray
    weights: np.ndarray  # scaled
    exposure: np.ndarray  # 1 where the user gave none
    keys: np.ndarray  # shared by the rows that were held out as one
    n_grown: int  # how many rows the fold grows on
    periods: np.ndarray  # the time at which each row's stretch starts, if they were chosen by time; else 0

    @staticmethod
    def of(hold_out: HoldOut, problem: Problem, partition: Partition) -> "HeldRows":
        examples, at = partition.examples, np.flatnonzero(hold_out.held(partition))
        ones = np.ones(len(at))
        return HeldRows(
            problem,
            examples.table.take(at),
            examples.y[at],
            ones if examples.weights is None else problem.units.scale_weights(examples.weights[at]),
            ones if examples.exposure is None else examples.exposure[at],
            partition.keys(hold_out.unit)[at],
            int(np.count_nonzero(hold_out.grown(partition))),
            np.full(len(at), hold_out.window.start if hold_out.window else 0.0),
        )

    def __add__(self, other: "HeldRows") -> "HeldRows":
        return HeldRows(
            self.problem,
            self.table + other.table,
            np.append(self.y, other.y),
            np.append(self.weights, other.weights),
            np.append(self.exposure, other.exposure),
            np.append(self.keys, other.keys),
            self.n_grown + other.n_grown,
            np.append(self.periods, other.periods),
        )

    def judged(self, caps: Caps | None) -> "HeldRows":
        """As models are compared on them: with no weight on the targets beyond the caps, unless those are all.

        Yes or no is judged by log loss. The Brier score is blind to the difference between 1 in 100 and 1 in 1,000.
        """
        if self.problem.loss.ceiling == 1 and self.problem.settings.leaf_model == "constant":
            return replace(self, problem=replace(self.problem, loss=LogLoss()))
        if not caps or (is_beyond := (self.y < caps[0]) | (self.y > caps[1])).all():
            return self
        return replace(self, weights=np.where(is_beyond, 0.0, self.weights))

    @cached_property
    def partition(self) -> Partition:
        weights = self.weights * self.problem.units.weight
        return Partition(Examples(self.table, self.y, weights, Column("y", "numeric")))

    def predictions(self, predictor: Predictor) -> np.ndarray:
        return predictor.predict(self.table).values

    def row_losses(self, predictions: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The weighted loss of each of these `rows`, in scaled units."""
        unit = self.problem.units.y
        return self.weights[rows] * self.problem.loss.row_losses(self.y[rows] / unit, predictions / unit)

    def loss(self, predictions: np.ndarray | float) -> float:
        return float(self.row_losses(np.broadcast_to(predictions, self.y.shape)).sum())

    @cached_property
    def own_constant(self) -> float:
        """The one value that has the least loss on these rows."""
        loss, unit = self.problem.loss, self.problem.units.y
        if loss.from_sums:
            return float(np.average(self.y / unit, weights=self.weights)) * unit
        return float(np.quantile(self.y, loss.parameter, method="inverted_cdf", weights=self.weights))


def certainty(keys: np.ndarray, gains: np.ndarray) -> float:
    """How many standard errors some rows' mean gain is above zero. Rows with one key count as one."""
    distinct, units = np.unique(keys, return_inverse=True)
    by_unit = np.bincount(units, gains) if len(distinct) >= _FEWEST_UNITS else gains
    if not by_unit.sum() > 0:
        return 0.0
    by_unit = by_unit / np.abs(by_unit).max()
    spread = by_unit.std()
    return float(by_unit.mean() / spread * math.sqrt(len(by_unit))) if spread else math.inf
