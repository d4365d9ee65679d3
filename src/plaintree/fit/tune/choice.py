"""Grow a model for each fold, and choose the size that does best on the rows held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plaintree.fit.source import Caps, Progress, Selection, Source
from plaintree.fit.tune.curve import Curve, Trial
from plaintree.fit.tune.family import Family, Growth, Path
from plaintree.fit.tune.folds import Fold, Validation
from plaintree.fit.tune.held import certainty
from plaintree.fit.tune.targets import Extremes, Targets
from plaintree.runtime.threads import each

#: In standard errors: a gain below the first could be chance, and one below the second calls for the spare folds.
_BEYOND_CHANCE, _BEYOND_DOUBT = 1.5, 8.0
#: Nor is a gain chance if it is worth the loss of this many average units. A few large costs can swamp its error.
_TELLING_UNITS = 20
#: Extreme targets may set the numbers, and may choose the splits or lines, where that leaves these shares of the
#: held-out loss at most.
_PAYS_IN_NUMBERS, _PAYS_IN_SHAPE = 0.95, 0.5
#: In a table of fewer cells a fold is mostly Python's work, and threads would only contend for the interpreter.
_FEWEST_SHARED_CELLS = 20_000


def threads_for_fits(source: Source) -> int:
    """On which whole models are worth fitting side by side."""
    problem = source.problem
    return 1 if problem.n_rows * len(problem.columns) < _FEWEST_SHARED_CELLS else source.threads


class Workload:
    """Reports the progress of several growths, which may run side by side, as one share."""

    def __init__(self, progress: Progress | None) -> None:
        self._progress, self._done = progress, [0.0]  # The first is the final model's.

    def add(self, is_final: bool) -> Progress | None:
        """The function to which one more growth reports."""
        if not (progress := self._progress):
            return None
        place = 0 if is_final else len(self._done)
        self._done += [0.0] * (not is_final)

        def report(share: float) -> None:
            self._done[place] = share
            progress(sum(self._done) / len(self._done))

        return report


@dataclass(frozen=True)
class Trainer:
    """Grows a family's models on the training rows, with the targets held within `caps`."""

    family: Family
    workload: Workload
    caps: Caps | None

    @property
    def source(self) -> Source:
        return self.family.source

    @property
    def targets(self) -> Targets:
        return self.family.targets

    def threads(self, n_folds: int) -> int:
        """For the folds. One or two do better with every thread each, if they can use them."""
        return 1 if n_folds <= (1 if self.family.is_serial else 2) else threads_for_fits(self.source)

    def paths(self, folds: Sequence[Fold | None], size: int | None) -> list[Path]:
        """Grown without each fold's rows; for None, on all the rows."""
        threads, growths = self.threads(len(folds)), []
        for fold in folds:
            selection = Selection(fold.hold_out if fold else None, self.caps)
            share = fold.held.n_grown / self.targets.n_rows if fold else 1.0
            growths.append(Growth(selection, share, size, threads == 1, self.workload.add(is_final=fold is None)))
        return each(self.family.grow, growths, threads)

    def restated(self, path: Path, fold: Fold | None, capped: bool) -> Path:
        """With its numbers fitted to all the rows but the fold's."""
        return path.restated(Selection(fold.hold_out if fold else None, self.caps if capped else None))


@dataclass(frozen=True)
class Choice:
    """A size on a curve, and the trials behind it."""

    trainer: Trainer
    validation: Validation
    trials: list[Trial]
    curve: Curve
    place: int
    final_path: Path | None = None  # where it was grown beside the folds
    uncapped: bool = False  # whether the numbers are fitted to the true targets, though the splits or lines were not
    why_constant: str | None = None

    @staticmethod
    def among(trainer: Trainer, validation: Validation, paths: Sequence[Path], most: int | None = None) -> "Choice":
        """Sizes are compared on the targets that are not extreme."""
        trials = list(map(Trial, validation.folds, paths))
        curve = Curve.of(trials, trainer.family, trainer.targets.caps, trainer.threads(len(trials)), most)
        return Choice(trainer, validation, trials, curve, trainer.family.best_place(curve))

    @property
    def size(self) -> int:
        return int(self.curve.sizes[self.place])

    @property
    def shrinkage(self) -> float:
        return float(self.curve.shrinkages[self.place])

    @cached_property
    def predictions(self) -> list[np.ndarray]:
        """Each trial's, for its held-out rows."""
        threads = self.trainer.threads(len(self.trials))
        return each(lambda trial: trial.predictions(self.size, self.shrinkage), self.trials, threads)

    @property
    def loss(self) -> float:
        """On the true targets."""
        return sum(trial.fold.held.loss(own) for trial, own in zip(self.trials, self.predictions, strict=True))

    @cached_property
    def certainty(self) -> float:
        """Of the gain over the smallest size, in standard errors."""
        if not self.place:
            return 0.0
        keys, least, own = self._row_losses
        return certainty(keys, least - own)

    @property
    def may_be_chance(self) -> bool:
        if not self.place or self.certainty >= _BEYOND_CHANCE:
            return not self.place
        keys, least, own = self._row_losses
        return (least.sum() - own.sum()) * len(np.unique(keys)) <= _TELLING_UNITS * least.sum()

    @cached_property
    def _row_losses(self) -> tuple[np.ndarray, ...]:
        """Each held-out row's key, and its loss at the smallest size and at this one."""
        by_trial, family = [], self.trainer.family
        for trial, own in zip(self.trials, self.predictions, strict=True):
            held, path = trial.fold.held.judged(self.trainer.targets.caps), trial.path
            is_constant = path.smallest == family.constant_size
            least = np.full(len(own), path.constant) if is_constant else trial.predictions(path.smallest, 0.0)
            by_trial.append((held.keys, held.row_losses(least), held.row_losses(own)))
        return tuple(map(np.concatenate, zip(*by_trial, strict=True)))


def choose(trainer: Trainer, validation: Validation, extremes: Extremes) -> Choice:
    """Several extreme targets that hold most of the loss may be no mistake, so they are also tried uncapped."""
    if not extremes.dominate:
        return _chosen(trainer, validation)
    validation = validation.extended(trainer.source)  # The loss depends on which are held out.
    capped = _chosen(trainer, validation)
    if extremes.lone:
        return capped
    uncapped = _chosen(replace(trainer, caps=None), validation)
    return uncapped if uncapped.loss < _PAYS_IN_SHAPE * capped.loss else capped


def _chosen(trainer: Trainer, validation: Validation) -> Choice:
    """The best size, of the family or its rival, unless its gain may be chance."""
    choice = _best_size(trainer, validation)
    if rival := trainer.family.rival(int(choice.curve.sizes[choice.curve.choice(0.0)])):
        other = _best_size(replace(trainer, family=rival), validation)
        choice = min(other, choice, key=lambda each: each.curve.losses.min())
    if choice.certainty < _BEYOND_DOUBT and validation.spare and len(choice.curve.sizes) > 1:
        choice = _with_spare_folds(choice)
    if choice.may_be_chance:
        choice = replace(choice, place=0, why_constant=_why_constant(choice))
    return _with_extremes_judged(choice) if trainer.caps else choice


def _best_size(trainer: Trainer, validation: Validation) -> Choice:
    if not trainer.family.is_serial:
        return Choice.among(trainer, validation, trainer.paths(validation.folds, None))
    final_path, *paths = trainer.paths([None, *validation.folds], None)
    return replace(Choice.among(trainer, validation, paths, final_path.largest), final_path=final_path)


def _with_spare_folds(choice: Choice) -> Choice:
    """A gain that is in doubt is that of a small model as a rule, so the further folds first grow only a little."""
    trainer, largest = choice.trainer, int(choice.curve.sizes[-1])
    most = min(16 + 2 * choice.size, largest)
    validation = choice.validation.extended(trainer.source)
    paths, spare = [trial.path for trial in choice.trials], validation.folds[len(choice.trials) :]
    wider = Choice.among(trainer, validation, paths + trainer.paths(spare, most), most)
    if wider.size == most < largest:
        wider = Choice.among(trainer, validation, paths + trainer.paths(spare, None), largest)
    return replace(wider, final_path=choice.final_path)


def _why_constant(rejected: Choice) -> str | None:
    family, targets = rejected.trainer.family, rejected.trainer.targets
    if rejected.curve.sizes[0] != family.constant_size:  # The user's own splits stand.
        return None
    if targets.lowest[0] == targets.highest[0]:
        return "Every row has the same target."
    if len(rejected.curve.sizes) == 1:
        return f"No {family.part} is possible or worth making, with these columns and limits."
    if not rejected.place:
        return f"On rows that it had not seen, no {family.part} did better than one value for all."
    return f"On rows that they had not seen, {family.part}s gained no more than chance could."


def _with_extremes_judged(choice: Choice) -> Choice:
    """Numbers are fitted to the true targets if totals must add up, or if some rows' extremes foretell others'."""
    trainer, family = choice.trainer, choice.trainer.family
    trials = [replace(trial, path=trainer.restated(trial.path, trial.fold, capped=False)) for trial in choice.trials]
    uncapped = replace(choice, trials=trials, uncapped=True)
    must_add_up = (
        family.problem.loss.link.scales or trainer.targets.roles.exposure or choice.size == family.constant_size
    )
    return uncapped if must_add_up or uncapped.loss < _PAYS_IN_NUMBERS * choice.loss else choice
