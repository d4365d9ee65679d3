"""A tuned fit, in five stages: hold rows out, grow a model for each fold, choose a size, finish, and calibrate."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from plaintree.fit.source import Progress
from plaintree.fit.tune.choice import Choice, Trainer, Workload, choose
from plaintree.fit.tune.curve import Trial, is_power_of_two
from plaintree.fit.tune.family import Family, Path
from plaintree.fit.tune.folds import Fold, hold_out, latest_fold
from plaintree.fit.tune.intervals import Errors, calibrate, later_scores
from plaintree.fit.tune.targets import Extremes
from plaintree.model.columns import inputs_behind
from plaintree.model.fitted import Fitted, Horizon
from plaintree.model.predictor import Predictor
from plaintree.model.tuning import Later, Size, Tuning

#: On rows that it has seen, the final model may lose this much more than the folds' did on them unseen,
#: as a share of a constant's loss, before it counts as a worse model than theirs.
_MOST_SHORTFALL = 0.01
#: The date columns by which the latest rows are tried, each at the cost of one more growth.
_MOST_DATES = 3


def tuned(family: Family, progress: Progress | None) -> Fitted:
    """The family's best model; or its smallest, where the rows are too few to hold any out."""
    source, targets = family.source, family.targets
    trainer = Trainer(family, Workload(progress), targets.caps)
    validation = hold_out(source, targets, family.effort)
    if validation is None:
        (path,) = trainer.paths([None], 0)
        return Fitted(path.cut(path.smallest, 0.0))
    extremes = (
        source.summed(partial(Extremes.of, family.problem, targets.mean, targets.caps)) if targets.caps else Extremes()
    )
    choice = choose(trainer, validation, extremes)
    predictor = _finish(choice)
    scored = zip(choice.trials, choice.predictions, strict=True)
    errors = Errors.of(predictor, [(trial.fold.held, own) for trial, own in scored if not trial.fold.repeat], targets)
    errors = family.recentred(errors)
    calibration = None if targets.has_labels else calibrate(errors, *family.noise(errors))
    fitted = Fitted(errors.predictor, _tuning(choice, errors.predictor, extremes), calibration)
    return _with_horizon(fitted, choice)


def _finish(choice: Choice) -> Predictor:
    """The model of the chosen size for all the rows.

    Greedy growth can miss on all the rows what it found in the folds. The result then does worse on their
    held-out rows, which it has seen, than they did; so it gives way to the best fold's own splits or lines.
    """
    trainer, caps = choice.trainer, choice.trainer.targets.caps
    trials = [trial for trial in choice.trials if not trial.fold.repeat]
    helds = [trial.fold.held.judged(caps) for trial in trials]

    def cut(path: Path) -> Predictor:
        return path.cut(choice.size, choice.shrinkage)

    def loss(predictor: Predictor) -> float:
        return sum(held.loss(held.predictions(predictor)) for held in helds)

    final = choice.final_path or trainer.paths([None], choice.size)[0]
    predictor = cut(trainer.restated(final, None, capped=False) if choice.uncapped else final)
    validated = sum(held.loss(own) for held, own in zip(helds, choice.predictions, strict=False))
    constant = sum(held.loss(held.own_constant) for held in helds)
    if choice.place and loss(predictor) > validated + _MOST_SHORTFALL * constant:
        # A fold may have had too few rows for a split that the user gave.
        complete = (trial.path for trial in trials if trial.path.smallest == final.smallest)
        others = (cut(trainer.restated(path, None, capped=not choice.uncapped)) for path in complete)
        predictor = min([predictor, *others], key=loss)
    is_capped = trainer.caps and not choice.uncapped
    return trainer.family.described_by(predictor) if is_capped else predictor


def _tuning(choice: Choice, predictor: Predictor, extremes: Extremes) -> Tuning:
    trainer, curve, folds = choice.trainer, choice.curve, choice.validation.folds
    family, problem = trainer.family, trainer.family.problem
    is_listed = is_power_of_two(curve.sizes)
    is_listed[[0, int(curve.losses.argmin()), -1]] = True
    is_listed &= (curve.sizes < predictor.size) | (curve.sizes > choice.size)  # It may have stopped short of its size.
    listed = curve.at(is_listed)
    if (trainer.targets.caps or trainer.targets.has_labels) and len(listed.sizes):  # They were `judged` otherwise.
        helds = [fold.held for fold in folds]
        listed = listed.rescored(choice.trials, helds, trainer.threads(len(folds)), family.finishing_matters)
    if choice.validation.by_time:
        constants = [fold.held.own_constant for fold in folds]
    elif predictor.used:
        constants = [trial.path.constant for trial in choice.trials]
    else:  # A constant's own rounding is not to score for it or against it.
        constants = [own.item(0) for own in choice.predictions]
    losses = dict(zip(listed.sizes.tolist(), listed.losses.tolist(), strict=True)) | {predictor.size: choice.loss}
    sizes = _figures(losses, folds, constants)
    return Tuning(
        method=choice.validation.method,
        metric=problem.loss.metric,
        sizes=tuple(sizes.values()),
        chosen=sizes[predictor.size],
        shrinkage=choice.shrinkage,
        min_samples_leaf=family.min_rows,
        searched=family.is_searched,
        score_name=problem.loss.score_name,
        unit=predictor.unit,
        extreme=extremes.lone,
        why_constant=choice.why_constant,
    )


def _figures(losses: dict[int, float], folds: Sequence[Fold], constants: Sequence[float]) -> dict[int, Size]:
    """The error and the score of each size's held-out loss, against one constant for each fold.

    Later rows are measured against their own constant, as a user would score them. Under a trend the earlier
    rows' constant is so poor that any model would look good beside it.
    """
    problem = folds[0].held.problem
    weight = sum(float(fold.held.weights.sum()) for fold in folds)
    baseline = sum(fold.held.loss(constant) for fold, constant in zip(folds, constants, strict=True))
    figures = {}
    for size, loss in sorted(losses.items()):
        error = float(problem.loss.error(np.array(loss / weight), problem.units.y))
        figures[size] = Size(size, error, float(1 - loss / baseline) if baseline else float(not loss))
    return figures


def _with_horizon(fitted: Fitted, choice: Choice) -> Fitted:
    """Note where the rows end in time. Without a `time`, try the latest rows by the date on which they do worst."""
    trainer, columns = choice.trainer, fitted.predictor.columns
    if time := trainer.targets.roles.time:
        for place, column in enumerate(columns):
            if column.name == time.name and column.kind in ("date", "numeric"):
                return fitted._replace(horizon=Horizon(place, trainer.targets.last_time))
        return fitted
    dates = [place for place in inputs_behind(columns, fitted.predictor.used) if columns[place].kind == "date"]
    tried = [each for place in dates[:_MOST_DATES] if (each := _tried_on_latest(fitted, choice, place))]
    return max(tried, key=lambda pair: pair[0], default=(0.0, fitted))[1]


def _tried_on_latest(fitted: Fitted, choice: Choice, place: int) -> tuple[float, Fitted] | None:
    """The error on the latest rows by one date column, and the fit with their figures; None if the dates are one."""
    trainer, predictor, calibration = choice.trainer, fitted.predictor, fitted.calibration
    if not (latest := latest_fold(trainer.source, place)):
        return None
    fold, last = latest
    (path,) = trainer.paths([fold], choice.size)
    trial = Trial(fold, trainer.restated(path, fold, capped=False) if choice.uncapped else path)
    predictions = trial.predictions(choice.size, choice.shrinkage)
    (figures,) = _figures({choice.size: fold.held.loss(predictions)}, [fold], [fold.held.own_constant]).values()
    later = Later(predictor.columns[place].name, len(predictions), figures.error, figures.score)
    if calibration:
        errors = Errors.of(predictor, [(fold.held, predictions)], trainer.targets)
        calibration = replace(calibration, later=later_scores(errors, calibration))
    assert fitted.tuning
    return later.error, Fitted(predictor, replace(fitted.tuning, later=later), calibration, Horizon(place, last))
