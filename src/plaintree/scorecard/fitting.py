"""Scorecards, as the tuner sees them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, cast

import numpy as np

from plaintree.fit.source import Fitter, Selection
from plaintree.fit.tune.family import Family, Growth, Path
from plaintree.fit.tune.folds import Effort
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.targets import Targets
from plaintree.fit.tune.tuner import tuned
from plaintree.model.fitted import Fitted, Model
from plaintree.model.predictor import Predictor
from plaintree.scorecard.model import Scorecard
from plaintree.scorecard.search.path import LinePath, grow_lines
from plaintree.scorecard.search.refit import kept_lines, refit_lines, with_means_of
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import Rows, RowSource, row_source

#: The most lines that tuning considers where the user sets no budget: about a page.
MOST_LINES = 64


class ScorecardFitter(Fitter):
    def fit(self) -> Fitted:
        return tuned(self._family(), self.progress)

    def refit(self, model: Model, min_rows: int) -> Fitted:
        family = self._family()
        family = replace(family, plan=family.plan.but(min_rows=min_rows), old=cast(Scorecard, model.predictor))
        fitted = tuned(family, self.progress)
        return fitted._replace(
            kept=tuple(place + 1 for place in kept_lines(cast(Scorecard, fitted.predictor), min_rows))
        )

    def _family(self) -> "Scorecards":
        most_lines = self.source.problem.settings.max_lines
        plan = Plan.of(self.source.problem).but(max_leaves=MOST_LINES if most_lines is None else most_lines)
        rows = row_source(self.source, plan)
        return Scorecards(self.source, Targets.of(self.source), most_lines is not None, rows, plan)


@dataclass(frozen=True)
class Scorecards(Family):
    rows: RowSource
    plan: Plan
    old: Scorecard | None = None  # in a refit

    part = "line"
    constant_size = 0
    # The loss changes little with the number of lines near the best, so fewer rows settle it than for a tree.
    effort = Effort(enough_held=2_000, most_repeats=1)
    is_serial = True

    @property
    def min_rows(self) -> int:
        return self.plan.min_rows

    def grow(self, growth: Growth) -> Path:
        if self.old:
            plan = self.plan.but(min_rows=max(math.floor(self.plan.min_rows * growth.share), 1))
            return RefittedLines(self.old, self.rows, growth.selection, plan)
        plan = self.plan if growth.size is None else self.plan.but(max_leaves=min(growth.size, self.plan.max_leaves))
        plan = plan.but(in_fold=growth.share < 1, min_rows=growth.fewest_rows(plan.min_rows))
        rows = self.rows.select(growth.selection, growth.alone)
        return ScorecardPath(grow_lines(rows, plan, self.problem.settings, growth.progress), plan, self.rows)

    def described_by(self, predictor: Predictor) -> Scorecard:
        return with_means_of(cast(Scorecard, predictor), self.rows.select(Selection()), self.plan)


@dataclass(frozen=True)
class RefittedLines:
    """A `Path` of one scorecard."""

    old: Scorecard
    rows: RowSource
    selection: Selection
    plan: Plan

    @cached_property
    def scorecard(self) -> Scorecard:
        return refit_lines(self.old, self.rows.select(self.selection), self.plan)

    @property
    def largest(self) -> int:
        return len(self.old.lines)

    smallest = largest

    @property
    def constant(self) -> float:
        return self.scorecard.target_mean

    def losses(self, held: HeldRows, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        return np.array([[held.loss(held.predictions(self.scorecard))]])

    def cut(self, size: int, shrinkage: float) -> Scorecard:
        return self.scorecard

    def restated(self, selection: Selection) -> "RefittedLines":
        return replace(self, selection=selection)


@dataclass(frozen=True)
class ScorecardPath:
    lines: LinePath
    plan: Plan
    rows: RowSource
    other_rows: Rows | None = None  # to fit the amounts to, if not those that chose the lines
    smallest: ClassVar[int] = 0

    @property
    def largest(self) -> int:
        return self.lines.largest

    @cached_property
    def constant(self) -> float:
        return float((self.other_rows or self.lines.rows).root(self.plan)["mean"][0]) * self.plan.units.y

    def losses(self, held: HeldRows, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        if self.other_rows is None:
            predictions = list(self.lines.predictions(held.table, sizes))
        else:
            predictions = [held.predictions(self.cut(size, 0.0)) for size in sizes.tolist()]
        return np.array([[held.loss(each)] for each in predictions])

    def cut(self, size: int, shrinkage: float) -> Scorecard:
        return self.lines.scorecard(size, self.other_rows)

    def restated(self, selection: Selection) -> "ScorecardPath":
        return replace(self, other_rows=self.rows.select(selection))
