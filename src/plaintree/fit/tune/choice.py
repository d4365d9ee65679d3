"""Grow a model for each fold, and choose the size that does best on the rows held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from plaintree.fit.source import Caps, HoldOut, Selection, Source
from plaintree.fit.tune.curve import Curve, Trial, certainty
from plaintree.fit.tune.family import Family, Path
from plaintree.fit.tune.folds import Fold, Validation
from plaintree.fit.tune.stages import Stages
from plaintree.fit.tune.targets import Heaviest, Targets
from plaintree.model.tuning import Extreme
from plaintree.runtime.threads import each

#: A model is practically as good as the best if its loss is within this share: by default, and under a budget.
AS_GOOD, AS_GOOD_IN_BUDGET = 0.01, 0.001
#: In standard errors: a gain below the first could be chance, and one below the second calls for the spare folds.
_BEYOND_CHANCE, _BEYOND_DOUBT = 1.5, 8.0
#: Extreme targets are believed where fitting them lowers the held-out loss by this share.
_EXTREMES_PAY = 0.05
#: A more thorough growth fits better as a rule. On a table too small to have folds to spare, their verdict between
#: two like models is mostly noise, so it is dropped only if it validates worse by this share.
_CLEARLY_WORSE = 0.02
#: In a table of fewer cells a fold is mostly Python's work, and threads would only contend for the interpreter.
_FEWEST_SHARED_CELLS = 20_000


@dataclass(frozen=True)
class Choice:
    """A size on a curve, with the trials behind it and their predictions at that size."""

    trials: list[Trial]
    curve: Curve
    place: int
    predictions: list[np.ndarray]

    @property
    def size(self) -> int:
        return int(self.curve.sizes[self.place])

    @property
    def shrinkage(self) -> float:
        return float(self.curve.shrinkages[self.place])

    @property
    def loss(self) -> float:
        """On the true targets."""
        return sum(trial.fold.held.loss(own) for trial, own in zip(self.trials, self.predictions, strict=True))


@dataclass
class Chooser:
    """The search for a size. `family` and `validation` change where a slower growth or more folds are needed.

    Models are grown with the extreme targets capped, and sizes are compared on the other rows.
    """

    source: Source
    targets: Targets
    family: Family
    validation: Validation
    as_good: float
    stages: Stages
    capping: bool = True
    final_path: Path | None = None  # where it was grown beside the folds

    @property
    def caps(self) -> Caps | None:
        return self.targets.caps if self.capping else None

    @property
    def threads(self) -> int:
        """For the folds. One or two do better with every thread each, if they can use them."""
        if self.family.is_serial:
            return self.source.threads
        is_small = self.targets.n_rows * len(self.family.plan.columns) < _FEWEST_SHARED_CELLS
        return 1 if is_small or len(self.validation.folds) <= 2 else self.source.threads

    def paths(self, family: Family, folds: Sequence[Fold | None], size: int | None) -> list[Path]:
        """Grown without each fold's rows; for None, on all the rows."""

        def grown(fold: Fold | None) -> Path:
            rows = self.source.rows(Selection(fold.hold_out if fold else None, self.caps), alone=threads == 1)
            share = fold.held.n_grown / self.targets.n_rows if fold else 1.0
            with self.stages.next() as progress:
                return family.grow(rows, share, size, progress)

        threads = self.threads if len(folds) > 1 else 1
        self.stages.expect(sum(fold is not None for fold in folds))
        return each(grown, folds, threads)

    def grown(self, family: Family, folds: list[Fold], size: int | None = None) -> list[Trial]:
        return list(map(Trial, folds, self.paths(family, folds, size)))

    def _first_trials(self) -> list[Trial]:
        folds = self.validation.folds
        if not self.family.is_serial:
            return self.grown(self.family, folds)
        self.final_path, *paths = self.paths(self.family, [None, *folds], None)
        return list(map(Trial, folds, paths))

    def _choice(self, trials: list[Trial], curve: Curve, place: int | None = None) -> Choice:
        place = curve.choice(self.as_good) if place is None else place
        size, shrinkage = int(curve.sizes[place]), float(curve.shrinkages[place])
        return Choice(
            trials, curve, place, each(lambda trial: trial.predictions(size, shrinkage), trials, self.threads)
        )

    def _curve(self, trials: list[Trial], most: int | None = None) -> Curve:
        return Curve.of(trials, self.family, self.targets.caps, self.threads, most)

    def chosen(self) -> tuple[Choice, str | None]:
        """The choice, and why if it is a constant."""
        trials = self._first_trials()
        curve = self._curve(trials)
        if thorough := self.family.thorough(int(curve.sizes[curve.choice(0.0)])):
            other_trials = self.grown(thorough, self.validation.folds)
            other = self._curve(other_trials)
            allowance = 0.0 if self.validation.spare else _CLEARLY_WORSE
            if other.losses.min() < (1 + allowance) * curve.losses.min():
                self.family, trials, curve = thorough, other_trials, other
        choice = self._choice(trials, curve)
        sure = self._certainty(choice)
        # Where a few rows hold most of the loss, the score depends on which are held out.
        in_doubt = sure < _BEYOND_DOUBT or self.extremes_dominate
        if in_doubt and self.validation.spare and len(curve.sizes) > 1:
            self.validation, most = self.validation.extended(self.source, self.family.plan), 16 + 2 * choice.size
            trials = trials + self.grown(self.family, self.validation.folds[len(trials) :], most)
            choice = self._choice(trials, self._curve(trials, most))
            sure = self._certainty(choice)
        if sure >= _BEYOND_CHANCE:
            return choice, None
        return self._choice(trials, choice.curve, 0), self._why_constant(choice)

    def _certainty(self, choice: Choice) -> float:
        """Of the gain over the smallest size."""
        if not choice.place:
            return 0.0
        gains = []
        for trial, predictions in zip(choice.trials, choice.predictions, strict=True):
            held, path = trial.fold.held.within(self.targets.caps), trial.path
            least = (
                np.full(len(held.y), path.constant)
                if self._is_constant(path.smallest)
                else trial.predictions(path.smallest, 0.0)
            )
            gains.append(held.row_losses(least) - held.row_losses(predictions))
        return certainty([trial.fold for trial in choice.trials], gains)

    def _is_constant(self, size: int) -> bool:
        return size == (1 if self.family.unit == "leaf" else 0)

    def _why_constant(self, rejected: Choice) -> str | None:
        if not self._is_constant(rejected.curve.sizes[0]):  # The user's own splits stand.
            return None
        part = "split" if self.family.unit == "leaf" else "line"
        if self.targets.lowest[0] == self.targets.highest[0]:
            return "Every row has the same target."
        if len(rejected.curve.sizes) == 1:
            return f"No {part} is possible or worth making, with these columns and limits."
        if not rejected.place:
            return f"On rows that it had not seen, no {part} did better than one value for all."
        return f"On rows that they had not seen, {part}s gained no more than chance could."

    def with_extremes_judged(self, choice: Choice) -> tuple[Choice, bool]:
        """Whether the model's numbers are to be fitted to the true targets, and the choice with its trials so fitted.

        They are if totals must add up, or if the extremes of some rows foretell those of others.
        """
        if not self.targets.caps:
            return choice, False
        trials = [replace(trial, path=self.uncapped(trial.path, trial.fold.hold_out)) for trial in choice.trials]
        uncapped = self._choice(trials, choice.curve, choice.place)
        must_add_up = self.family.plan.loss.link == "log" or self.targets.has_exposure or self._is_constant(choice.size)
        if must_add_up or uncapped.loss < (1 - _EXTREMES_PAY) * choice.loss:
            return uncapped, True
        return choice, False

    def uncapped(self, path: Path, hold_out: HoldOut | None) -> Path:
        return path.restated(self.source.rows(Selection(hold_out)))

    @cached_property
    def _heaviest(self) -> Heaviest | None:
        """None where no target is extreme."""
        plan, caps = self.family.plan, self.targets.caps
        return caps and self.source.summed(partial(Heaviest.of, plan.loss, plan.units, self.targets.mean, caps))

    @property
    def extremes_dominate(self) -> bool:
        return self._heaviest is not None and 2 * self._heaviest.of_extremes > self._heaviest.total

    def extreme(self) -> Extreme | None:
        heaviest = self._heaviest
        if heaviest and 2 * heaviest.loss > heaviest.total:
            return Extreme(heaviest.row, heaviest.loss / heaviest.total)
        return None
