"""Fit a scorecard, or refit one, as the tuner sees it. The method is in `search/`."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.problem import Problem
from plaintree.fit.source import Fitter, Selection, Source
from plaintree.fit.tune.curve import Curve
from plaintree.fit.tune.family import Family, Growth, Path
from plaintree.fit.tune.folds import Effort
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.targets import Targets
from plaintree.fit.tune.tuner import tuned
from plaintree.model.fitted import Fitted, Model
from plaintree.model.links import LOG, Link
from plaintree.model.predictor import Predictor
from plaintree.scorecard.model import Scorecard, scorecard_of
from plaintree.scorecard.search.finishing import finished, recounted, refitted
from plaintree.scorecard.search.path import Preparation, Shortened
from plaintree.scorecard.search.reference import Reference

#: A shorter card must lower the held-out loss by this share, and by about what chance does in so many rows.
_CLEARLY_BETTER, _CHANCE_ROWS = 0.02, 20


class ScorecardFitter(Fitter):
    def fit(self) -> Fitted:
        source, targets, preparation = self.source, Targets.of(self.source), Preparation.of(self.source)
        all_rows, link = Selection(caps=targets.caps), _given_link(source.problem)
        start = preparation.start(all_rows, link) if link else preparation.better_start(all_rows)
        return tuned(Scorecards(source, targets, preparation, start), self.progress)

    def typical(self, fitted: Fitted) -> tuple[float, ...]:
        return cast(Scorecard, fitted.predictor).typical

    def refit(self, model: Model, min_rows: int) -> Fitted:
        family = RefittedCards(self.source, Targets.of(self.source), scorecard_of(model), min_rows)
        fitted = tuned(family, self.progress)
        lines = cast(Scorecard, fitted.predictor).lines
        return fitted._replace(kept=tuple(number for number, line in enumerate(lines, 1) if line.limits is None))


def _given_link(problem: Problem) -> Link | None:
    """None where the rows are to choose, which they can only under squared error."""
    combine, own, units = problem.settings.combine, problem.loss.link, problem.units
    can_multiply = own.scales or (not own.multiplies and units.lowest >= 0 and units.highest > 0)
    if (combine == "add" and own.multiplies) or (combine == "multiply" and not can_multiply):
        if own.of_odds:
            cause = "a yes or a no, whose tables multiply odds"
        else:
            cause = f"criterion={problem.settings.criterion!r}" if own.scales else "a target that is negative, or all 0"
        raise PlaintreeError(f"combine={combine!r} cannot go with {cause}. Leave `combine` out.")
    if own.multiplies or combine == "add" or not can_multiply:
        return own
    return LOG if combine == "multiply" else None


@dataclass(frozen=True)
class _Cards(Family):
    part = "line"
    constant_size = 0
    # Folds seldom decide its size, so they need only be enough for its figures and intervals.
    effort = Effort(enough_held=1_000, most_repeats=1)
    is_serial = True

    def described_by(self, predictor: Predictor) -> Scorecard:
        return recounted(cast(Scorecard, predictor), self.source)


@dataclass(frozen=True)
class Scorecards(_Cards):
    preparation: Preparation
    start: Reference  # of the final card. Folds take only its link.

    def grow(self, growth: Growth) -> Path:
        selection, objective = growth.selection, self.start.objective
        is_final = selection == objective.selection
        start = self.start if is_final else self.preparation.start(selection, objective.link)
        shortened = self.preparation.path(start, growth.fewest_rows(self.min_rows))
        # The longest card is the usual choice, so it is finished while the folds are still at work.
        return CardPath(self, shortened, shortened.cut(shortened.largest) if is_final else None)

    def best_place(self, curve: Curve) -> int:
        """A card stops growing by itself, so it is cut shorter only where that is clearly better."""
        margin = _CLEARLY_BETTER + _CHANCE_ROWS / self.targets.n_rows
        return len(curve.sizes) - 1 if curve.losses[-1] <= (1 + margin) * curve.losses.min() else curve.choice(0.0)


@dataclass(frozen=True)
class CardPath(Path):
    family: Scorecards
    shortened: Shortened
    longest: Scorecard | None
    other_rows: Selection | None = None  # for which the predictions are to add up, if not those that chose the lines
    smallest = 0

    @property
    def largest(self) -> int:
        return self.shortened.largest

    @cached_property
    def constant(self) -> float:
        return self.shortened.constant if self.other_rows is None else self.cut(0, 0.0).constant

    def losses(self, held: HeldRows, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        if self.other_rows is None:
            return self.shortened.losses(held, sizes)[:, None]
        return np.array([[held.loss(held.predictions(self.cut(size, 0.0)))] for size in sizes.tolist()])

    def predictions(self, held: HeldRows, size: int, shrinkage: float) -> np.ndarray:
        """A fold's card need not be written out and rounded."""
        if self.other_rows is None:
            return self.shortened.predictions(held, size)
        return held.predictions(self.cut(size, shrinkage))

    def cut(self, size: int, shrinkage: float) -> Scorecard:
        if self.other_rows is None:
            return self.longest if self.longest and size >= self.largest else self.shortened.cut(size)
        return finished(self.shortened.draft(size), self.family.source, self.other_rows)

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
class RefittedCard(Path):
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
