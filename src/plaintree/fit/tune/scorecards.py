"""Scorecards, as the tuner sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from plaintree.fit.grow.grower import Progress
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rows import Rows
from plaintree.fit.scorecard.path import LinePath, grow_lines
from plaintree.fit.scorecard.refit import with_means_of
from plaintree.fit.source import Selection, Source
from plaintree.fit.tune.family import Family, plan_for_share
from plaintree.fit.tune.folds import Effort
from plaintree.fit.tune.held import HeldRows
from plaintree.model.predictor import Predictor
from plaintree.model.settings import Settings
from plaintree.scorecard.model import Scorecard

#: The most lines that tuning considers where the user sets no budget: about a page.
MOST_LINES = 64


@dataclass(frozen=True)
class Scorecards(Family):
    settings: Settings

    part = "line"
    constant_size = 0
    # The loss changes little with the number of lines near the best, so fewer rows settle it than for a tree.
    effort = Effort(enough_held=2_000, most_repeats=1)
    is_serial = True

    @staticmethod
    def of(plain: Plan, settings: Settings) -> "Scorecards":
        most_lines = MOST_LINES if settings.max_lines is None else settings.max_lines
        return Scorecards(plain.but(max_leaves=most_lines), settings.max_lines is not None, settings)

    def grow(self, rows: Rows, share: float, size: int | None, progress: Progress | None) -> "ScorecardPath":
        plan = self.plan if size is None else self.plan.but(max_leaves=min(size, self.plan.max_leaves))
        plan = plan_for_share(plan, share)
        return ScorecardPath(grow_lines(rows, plan, self.settings, progress), plan)

    def described_by(self, predictor: Predictor, source: Source) -> Scorecard:
        assert isinstance(predictor, Scorecard)
        return with_means_of(predictor, source.rows(Selection()), self.plan)


@dataclass(frozen=True)
class ScorecardPath:
    lines: LinePath
    plan: Plan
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

    def restated(self, rows: Rows) -> "ScorecardPath":
        return replace(self, other_rows=rows)
