"""Fit a scorecard, or refit one, as the tuner sees it. The method is in `search/`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.problem import Problem
from plaintree.fit.source import Fitter, Selection, Source
from plaintree.fit.tune.family import Family, Growth, Path
from plaintree.fit.tune.folds import Effort
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.targets import Targets
from plaintree.fit.tune.tuner import tuned
from plaintree.model.fitted import Fitted, Model
from plaintree.model.links import LOG, Link
from plaintree.model.predictor import Predictor
from plaintree.scorecard.model import Scorecard, scorecard_of
from plaintree.scorecard.search.finishing import refitted
from plaintree.scorecard.search.path import Preparation, Shortened


class ScorecardFitter(Fitter):
    def fit(self) -> Fitted:
        source = self.source
        has_budget, links = source.problem.settings.max_lines is not None, _links(source.problem)
        return tuned(Scorecards(source, Targets.of(source), has_budget, Preparation.of(source), links), self.progress)

    def typical(self, fitted: Fitted) -> tuple[float, ...]:
        return cast(Scorecard, fitted.predictor).typical

    def refit(self, model: Model, min_rows: int) -> Fitted:
        family = RefittedCards(self.source, Targets.of(self.source), False, scorecard_of(model), min_rows)
        fitted = tuned(family, self.progress)
        lines = cast(Scorecard, fitted.predictor).lines
        return fitted._replace(kept=tuple(number for number, line in enumerate(lines, 1) if line.limits is None))


def _links(problem: Problem) -> tuple[Link, ...]:
    """Those among which to choose. Only under squared error is there a choice."""
    combine, own, units = problem.settings.combine, problem.loss.link, problem.units
    can_multiply = own.scales or (not own.multiplies and units.lowest >= 0 and units.highest > 0)
    if (combine == "add" and own.multiplies) or (combine == "multiply" and not can_multiply):
        if own.of_odds:
            cause = "a yes or a no, whose tables multiply odds"
        else:
            cause = f"criterion={problem.settings.criterion!r}" if own.scales else "a target that is negative, or all 0"
        raise PlaintreeError(f"combine={combine!r} cannot go with {cause}. Leave `combine` out.")
    if own.multiplies or combine == "add" or not can_multiply:
        return (own,)
    return (LOG,) if combine == "multiply" else (own, LOG)


@dataclass(frozen=True)
class _Cards(Family):
    part = "line"
    constant_size = 0
    # The loss changes little with the number of lines near the best, so fewer rows settle it than for a tree.
    effort = Effort(enough_held=2_000, most_repeats=1)
    is_serial = True

    def described_by(self, predictor: Predictor) -> Scorecard:
        return cast(Scorecard, predictor)


@dataclass(frozen=True)
class Scorecards(_Cards):
    preparation: Preparation
    links: tuple[Link, ...]  # the first is this family's, and any other its rival's

    def grow(self, growth: Growth) -> Path:
        min_rows = growth.fewest_rows(self.min_rows)
        return CardPath(self.source, self.preparation.path(growth.selection, self.links[0], min_rows), self.min_rows)

    def rival(self, best_size: int) -> "Scorecards | None":
        return replace(self, links=self.links[1:]) if self.links[1:] else None


@dataclass(frozen=True)
class CardPath:
    source: Source
    shortened: Shortened
    min_rows: int
    other_rows: Selection | None = None  # to fit the numbers to, if not those that chose the lines
    smallest = 0

    @property
    def largest(self) -> int:
        return self.shortened.largest

    @cached_property
    def constant(self) -> float:
        return self.cut(0, 0.0).target_mean

    def losses(self, held: HeldRows, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        if self.other_rows is None:
            return self.shortened.losses(held, sizes)[:, None]
        return np.array([[held.loss(held.predictions(self.cut(size, 0.0)))] for size in sizes.tolist()])

    def cut(self, size: int, shrinkage: float) -> Scorecard:
        if self.other_rows is None:
            return self.shortened.cut(size)
        return refitted(self.shortened.draft(size), self.source, self.other_rows, self.min_rows)

    def restated(self, selection: Selection) -> "CardPath":
        return replace(self, other_rows=selection)


@dataclass(frozen=True)
class RefittedCards(_Cards):
    """The family of one card's lines. Its folds give errors on rows that the new numbers were not fitted to."""

    old: Scorecard
    fewest: int

    @property
    def min_rows(self) -> int:
        return self.fewest

    def grow(self, growth: Growth) -> "RefittedCard":
        # A fold is to keep the old numbers that the final card keeps, though it has fewer rows.
        return RefittedCard(self.old, self.source, growth.selection, max(math.floor(self.fewest * growth.share), 1))


@dataclass(frozen=True)
class RefittedCard:
    """A `Path` of one card."""

    old: Scorecard
    source: Source
    selection: Selection
    min_rows: int

    @cached_property
    def card(self) -> Scorecard:
        return refitted(self.old, self.source, self.selection, self.min_rows)

    @property
    def largest(self) -> int:
        return self.old.size

    smallest = largest

    @property
    def constant(self) -> float:
        return self.card.target_mean

    def losses(self, held: HeldRows, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        return np.array([[held.loss(held.predictions(self.card))]])

    def cut(self, size: int, shrinkage: float) -> Scorecard:
        return self.card

    def restated(self, selection: Selection) -> "RefittedCard":
        return replace(self, selection=selection)
