"""Choose a size by validation, fit that size to all the rows, and see that the figures describe the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from plaintree.fit.constraints import made_monotone
from plaintree.fit.rounding import rounded_values
from plaintree.fit.source import Caps, HoldOut, Selection, Source
from plaintree.fit.tune.curve import Curve, Trial, certainty, is_power_of_two
from plaintree.fit.tune.family import Family, Path
from plaintree.fit.tune.figures import Yardstick
from plaintree.fit.tune.folds import Fold, Validation, latest_fold
from plaintree.fit.tune.intervals import Errors
from plaintree.fit.tune.stages import Stages
from plaintree.fit.tune.targets import Heaviest, Targets
from plaintree.model.calibration import Calibration
from plaintree.model.fitted import Predictor
from plaintree.model.tree import Tree
from plaintree.model.tuning import Extreme, Later, Tuning
from plaintree.runtime.threads import each

#: A model is practically as good as the best if its loss is within this share: by default, and under a budget.
AS_GOOD, AS_GOOD_IN_BUDGET = 0.01, 0.001
#: In standard errors: a gain below the first could be chance, and one below the second calls for the spare folds.
_BEYOND_CHANCE, _BEYOND_DOUBT = 1.5, 8.0
#: Extreme targets are believed where fitting them lowers the held-out loss by this share.
_EXTREMES_PAY = 0.05
#: They may shape the model only where that leaves no more than this share of it.
_EXTREMES_FORETOLD = 0.5
#: On rows that it has seen, the final model may lose this much more than the folds' did on them unseen,
#: as a share of a constant's loss, before it counts as a worse model than theirs.
_MOST_SHORTFALL = 0.01
#: The date columns by which the latest rows are tried.
_MOST_DATES = 3


class Fitted(NamedTuple):
    predictor: Predictor
    tuning: Tuning | None = None
    calibration: Calibration | None = None


@dataclass(frozen=True)
class _Choice:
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


@dataclass
class Tuner:
    """One tuned fit. `family` and `validation` change as it finds that a slower growth or more folds are needed.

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

    def fitted(self) -> Fitted:
        choice, why_constant = self._chosen()
        choice, believed = self._with_extremes_judged(choice)
        if self._extremes_dominate and not self._extreme():
            # Capped, they may have been scattered over many leaves, though a column foretells them.
            uncapped = replace(self, capping=False)
            other, why_other = uncapped._chosen()
            if _loss(other) < _EXTREMES_FORETOLD * _loss(choice):
                return uncapped._finished(other, False, why_other)
        return self._finished(choice, believed, why_constant)

    def _finished(self, choice: _Choice, believed: bool, why_constant: str | None) -> Fitted:
        predictor = self._final(choice, believed)
        pairs = zip(choice.trials, choice.predictions, strict=True)
        scored = [(trial.fold.held, own) for trial, own in pairs if not trial.fold.repeat]
        errors = self._recentred(Errors.of(predictor, scored, self.targets))
        calibration, later = self._with_future(errors.calibration(self.targets), errors.predictor, choice, believed)
        tuning = replace(self._tuning(choice, errors.predictor), later=later, why_constant=why_constant)
        return Fitted(errors.predictor, tuning, calibration)

    @property
    def _caps(self) -> Caps | None:
        return self.targets.caps if self.capping else None

    @property
    def _threads(self) -> int:
        """One or two folds do better with every thread each, if they can use them."""
        return self.source.threads if len(self.validation.folds) > 2 or self.family.is_serial else 1

    def _paths(self, family: Family, folds: Sequence[Fold | None], size: int | None) -> list[Path]:
        """Grown without each fold's rows; for None, on all the rows."""

        def grown(fold: Fold | None) -> Path:
            rows = self.source.rows(Selection(fold.hold_out if fold else None, self._caps), alone=threads == 1)
            share = fold.held.n_grown / self.targets.n_rows if fold else 1.0
            with self.stages.next() as progress:
                return family.grow(rows, share, size, progress)

        threads = self._threads if len(folds) > 1 else 1
        self.stages.expect(sum(fold is not None for fold in folds))
        return each(grown, folds, threads)

    def _grown(self, family: Family, folds: list[Fold], size: int | None = None) -> list[Trial]:
        return list(map(Trial, folds, self._paths(family, folds, size)))

    def _first_trials(self) -> list[Trial]:
        folds = self.validation.folds
        if not self.family.is_serial:
            return self._grown(self.family, folds)
        self.final_path, *paths = self._paths(self.family, [None, *folds], None)
        return list(map(Trial, folds, paths))

    def _choice(self, trials: list[Trial], curve: Curve, place: int | None = None) -> _Choice:
        place = curve.choice(self.as_good) if place is None else place
        size, shrinkage = int(curve.sizes[place]), float(curve.shrinkages[place])
        return _Choice(
            trials, curve, place, each(lambda trial: trial.predictions(size, shrinkage), trials, self._threads)
        )

    def _curve(self, trials: list[Trial], most: int | None = None) -> Curve:
        return Curve.of(trials, self.family, self.targets.caps, self._threads, most)

    def _chosen(self) -> tuple[_Choice, str | None]:
        """The choice, and why if it is a constant."""
        trials = self._first_trials()
        curve = self._curve(trials)
        if thorough := self.family.thorough(int(curve.sizes[curve.choice(0.0)])):
            other_trials = self._grown(thorough, self.validation.folds)
            if (other := self._curve(other_trials)).losses.min() < curve.losses.min():
                self.family, trials, curve = thorough, other_trials, other
        choice = self._choice(trials, curve)
        sure = self._certainty(choice)
        # Where a few rows hold most of the loss, the score depends on which are held out.
        in_doubt = sure < _BEYOND_DOUBT or self._extremes_dominate
        if in_doubt and self.validation.spare and len(curve.sizes) > 1:
            self.validation, most = self.validation.extended(self.source, self.family.plan), 16 + 2 * choice.size
            trials = trials + self._grown(self.family, self.validation.folds[len(trials) :], most)
            choice = self._choice(trials, self._curve(trials, most))
            sure = self._certainty(choice)
        if sure >= _BEYOND_CHANCE:
            return choice, None
        return self._choice(trials, choice.curve, 0), self._why_constant(choice)

    def _certainty(self, choice: _Choice) -> float:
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

    def _why_constant(self, rejected: _Choice) -> str | None:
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

    def _with_extremes_judged(self, choice: _Choice) -> tuple[_Choice, bool]:
        """Whether the model's numbers are to be fitted to the true targets, and the choice with its trials so fitted.

        They are if totals must add up, or if the extremes of some rows foretell those of others.
        """
        if not self.targets.caps:
            return choice, False
        trials = [replace(trial, path=self._uncapped(trial.path, trial.fold.hold_out)) for trial in choice.trials]
        uncapped = self._choice(trials, choice.curve, choice.place)
        must_add_up = self.family.plan.loss.link == "log" or self.targets.has_exposure or self._is_constant(choice.size)
        if must_add_up or _loss(uncapped) < (1 - _EXTREMES_PAY) * _loss(choice):
            return uncapped, True
        return choice, False

    def _uncapped(self, path: Path, hold_out: HoldOut | None) -> Path:
        return path.restated(self.source.rows(Selection(hold_out)))

    def _final(self, choice: _Choice, believed: bool) -> Predictor:
        """The model for all the rows.

        Greedy growth can miss on all the rows what it found in the folds. The result then does worse on their
        held-out rows, which it has seen, than they did; so it gives way to the best fold's own splits or lines.
        """
        every_row = Selection(caps=self._caps)

        def cut(path: Path) -> Predictor:
            return (self._uncapped(path, None) if believed else path).cut(choice.size, choice.shrinkage)

        helds = [trial.fold.held.within(self.targets.caps) for trial in choice.trials if not trial.fold.repeat]

        def loss(predictor: Predictor) -> float:
            return sum(held.loss(held.predictions(predictor)) for held in helds)

        final = self.final_path or self._paths(self.family, [None], choice.size)[0]
        predictor = cut(final)
        validated = sum(held.loss(own) for held, own in zip(helds, choice.predictions, strict=False))
        constant = sum(held.loss(held.own_constant) for held in helds)
        if choice.place and loss(predictor) > validated + _MOST_SHORTFALL * constant:
            # A fold may have had too few rows for a split that the user gave.
            complete = (trial.path for trial in choice.trials[: len(helds)] if trial.path.smallest == final.smallest)
            paths = (path.restated(self.source.rows(every_row)) for path in complete)
            predictor = min([predictor, *map(cut, paths)], key=loss)
        if self._caps and not believed:
            return self.family.described_by(predictor, self.source.rows(Selection()))
        return predictor

    def _recentred(self, errors: Errors) -> Errors:
        tree, plan = errors.predictor, self.family.plan
        if plan.loss.from_sums or not isinstance(tree, Tree) or len(tree) == 1:
            return errors
        value = (tree.value + errors.quantile_shift(plan.loss.parameter)).clip(self.targets.floor, self.targets.ceiling)
        tree = replace(tree, value=value)
        return errors.moved_to(
            rounded_values(made_monotone(tree, plan.directions) if plan.directions.any() else tree, plan)
        )

    def _with_future(
        self, calibration: Calibration, predictor: Predictor, choice: _Choice, believed: bool
    ) -> tuple[Calibration, Later | None]:
        """Where the model reads a date, try the chosen size on the latest rows: by the date on which it does worst."""
        plan, columns, found = self.family.plan, predictor.columns, []
        sources = (part.source if (part := columns[place].part) else place for place in predictor.used)
        dates = sorted({place for place in sources if columns[place].kind == "date"})
        for column in [] if self.targets.has_time else dates[:_MOST_DATES]:
            if not (latest := latest_fold(self.source, plan, column)):
                continue
            fold, last = latest
            path = self._grown(self.family, [fold], choice.size)[0].path
            trial = Trial(fold, self._uncapped(path, fold.hold_out) if believed else path)
            predictions = trial.predictions(choice.size, choice.shrinkage)
            figures = Yardstick.of([fold], plan).size(choice.size, fold.held.loss(predictions))
            future = Errors.of(predictor, [(fold.held, predictions)], self.targets).future(calibration, column, last)
            found.append((Later(columns[column].name, len(predictions), figures.error, figures.score), future))
        if not found:
            return calibration, None
        later, future = max(found, key=lambda pair: pair[0].error)
        return replace(calibration, future=future), later

    def _tuning(self, choice: _Choice, predictor: Predictor) -> Tuning:
        family, plan, curve = self.family, self.family.plan, choice.curve
        is_listed = is_power_of_two(curve.sizes)
        is_listed[[0, int(curve.losses.argmin()), -1]] = True
        is_listed[choice.place] = False
        listed = curve.at(is_listed)
        if self.targets.caps and len(listed.sizes):
            listed = listed.rescored(choice.trials, None, self._threads, family.finishing_matters)
        constants = [trial.path.constant for trial in choice.trials]
        if not predictor.used:  # Its own rounding is not to score for it or against it.
            constants = [own.item(0) for own in choice.predictions]
        yardstick = Yardstick.of(self.validation.folds, plan, constants)
        chosen = yardstick.size(family.size_of(predictor), _loss(choice))
        sizes = {
            size: yardstick.size(size, loss) for size, loss in zip(listed.sizes.tolist(), listed.losses, strict=True)
        }
        return Tuning(
            method=self.validation.method,
            metric=plan.loss.metric,
            sizes=tuple(size for _, size in sorted({**sizes, chosen.size: chosen}.items())),
            chosen=chosen,
            shrinkage=choice.shrinkage,
            min_samples_leaf=plan.min_rows,
            searched=plan.searched,
            score_name=plan.loss.score_name,
            unit=family.unit,
            extreme=self._extreme(),
        )

    @cached_property
    def _heaviest(self) -> Heaviest | None:
        """None where no target is extreme."""
        plan, caps = self.family.plan, self.targets.caps
        return caps and self.source.summed(partial(Heaviest.of, plan.loss, plan.units, self.targets.mean, caps))

    @property
    def _extremes_dominate(self) -> bool:
        return self._heaviest is not None and 2 * self._heaviest.of_extremes > self._heaviest.total

    def _extreme(self) -> Extreme | None:
        heaviest = self._heaviest
        if heaviest and 2 * heaviest.loss > heaviest.total:
            return Extreme(heaviest.row, heaviest.loss / heaviest.total)
        return None


def _loss(choice: _Choice) -> float:
    """On the true targets."""
    return sum(trial.fold.held.loss(own) for trial, own in zip(choice.trials, choice.predictions, strict=True))
