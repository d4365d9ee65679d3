"""Fit the chosen size to all the rows, and see that the reported figures describe the result."""

from dataclasses import replace

from plaintree.fit.constraints import made_monotone
from plaintree.fit.rounding import rounded_values
from plaintree.fit.source import Selection
from plaintree.fit.tune.choice import Choice, Chooser
from plaintree.fit.tune.curve import Trial, is_power_of_two
from plaintree.fit.tune.family import Path
from plaintree.fit.tune.figures import Yardstick
from plaintree.fit.tune.folds import latest_fold
from plaintree.fit.tune.intervals import Errors
from plaintree.model.calibration import Calibration
from plaintree.model.fitted import Fitted, Predictor
from plaintree.model.tree import Tree
from plaintree.model.tuning import Later, Tuning

#: Extreme targets may shape the model only where that leaves no more than this share of the held-out loss.
_EXTREMES_FORETOLD = 0.5
#: On rows that it has seen, the final model may lose this much more than the folds' did on them unseen,
#: as a share of a constant's loss, before it counts as a worse model than theirs.
_MOST_SHORTFALL = 0.01
#: The date columns by which the latest rows are tried.
_MOST_DATES = 3


def tuned(chooser: Chooser) -> Fitted:
    choice, why_constant = chooser.chosen()
    choice, believed = chooser.with_extremes_judged(choice)
    if chooser.extremes_dominate and not chooser.extreme():
        # Capped, they may have been scattered over many leaves, though a column foretells them.
        uncapped = replace(chooser, capping=False)
        other, why_other = uncapped.chosen()
        if other.loss < _EXTREMES_FORETOLD * choice.loss:
            return _finished(uncapped, other, False, why_other)
    return _finished(chooser, choice, believed, why_constant)


def _finished(chooser: Chooser, choice: Choice, believed: bool, why_constant: str | None) -> Fitted:
    predictor = _final(chooser, choice, believed)
    pairs = zip(choice.trials, choice.predictions, strict=True)
    scored = [(trial.fold.held, own) for trial, own in pairs if not trial.fold.repeat]
    errors = _recentred(chooser, Errors.of(predictor, scored, chooser.targets))
    calibration, later = _with_future(chooser, errors.calibration(chooser.targets), errors.predictor, choice, believed)
    tuning = replace(_tuning(chooser, choice, errors.predictor), later=later, why_constant=why_constant)
    return Fitted(errors.predictor, tuning, calibration)


def _final(chooser: Chooser, choice: Choice, believed: bool) -> Predictor:
    """The model for all the rows.

    Greedy growth can miss on all the rows what it found in the folds. The result then does worse on their
    held-out rows, which it has seen, than they did; so it gives way to the best fold's own splits or lines.
    """
    every_row = Selection(caps=chooser.caps)

    def cut(path: Path) -> Predictor:
        return (chooser.uncapped(path, None) if believed else path).cut(choice.size, choice.shrinkage)

    helds = [trial.fold.held.within(chooser.targets.caps) for trial in choice.trials if not trial.fold.repeat]

    def loss(predictor: Predictor) -> float:
        return sum(held.loss(held.predictions(predictor)) for held in helds)

    final = chooser.final_path or chooser.paths(chooser.family, [None], choice.size)[0]
    predictor = cut(final)
    validated = sum(held.loss(own) for held, own in zip(helds, choice.predictions, strict=False))
    constant = sum(held.loss(held.own_constant) for held in helds)
    if choice.place and loss(predictor) > validated + _MOST_SHORTFALL * constant:
        # A fold may have had too few rows for a split that the user gave.
        complete = (trial.path for trial in choice.trials[: len(helds)] if trial.path.smallest == final.smallest)
        paths = (path.restated(chooser.source.rows(every_row)) for path in complete)
        predictor = min([predictor, *map(cut, paths)], key=loss)
    if chooser.caps and not believed:
        return chooser.family.described_by(predictor, chooser.source.rows(Selection()))
    return predictor


def _recentred(chooser: Chooser, errors: Errors) -> Errors:
    tree, plan = errors.predictor, chooser.family.plan
    if plan.loss.from_sums or not isinstance(tree, Tree) or len(tree) == 1:
        return errors
    moved = tree.value + errors.quantile_shift(plan.loss.parameter)
    tree = replace(tree, value=moved.clip(chooser.targets.floor, chooser.targets.ceiling))
    if plan.directions.any():
        tree = made_monotone(tree, plan.directions)
    return errors.moved_to(rounded_values(tree, plan))


def _with_future(
    chooser: Chooser, calibration: Calibration, predictor: Predictor, choice: Choice, believed: bool
) -> tuple[Calibration, Later | None]:
    """Where the model reads a date, try the chosen size on the latest rows: by the date on which it does worst."""
    plan, columns, found = chooser.family.plan, predictor.columns, []
    sources = (part.source if (part := columns[place].part) else place for place in predictor.used)
    dates = sorted({place for place in sources if columns[place].kind == "date"})
    for column in [] if chooser.targets.has_time else dates[:_MOST_DATES]:
        if not (latest := latest_fold(chooser.source, plan, column)):
            continue
        fold, last = latest
        path = chooser.grown(chooser.family, [fold], choice.size)[0].path
        trial = Trial(fold, chooser.uncapped(path, fold.hold_out) if believed else path)
        predictions = trial.predictions(choice.size, choice.shrinkage)
        figures = Yardstick.of([fold], plan).size(choice.size, fold.held.loss(predictions))
        future = Errors.of(predictor, [(fold.held, predictions)], chooser.targets).future(calibration, column, last)
        found.append((Later(columns[column].name, len(predictions), figures.error, figures.score), future))
    if not found:
        return calibration, None
    later, future = max(found, key=lambda pair: pair[0].error)
    return replace(calibration, future=future), later


def _tuning(chooser: Chooser, choice: Choice, predictor: Predictor) -> Tuning:
    family, plan, curve = chooser.family, chooser.family.plan, choice.curve
    is_listed = is_power_of_two(curve.sizes)
    is_listed[[0, int(curve.losses.argmin()), -1]] = True
    is_listed[choice.place] = False
    listed = curve.at(is_listed)
    if chooser.targets.caps and len(listed.sizes):
        listed = listed.rescored(choice.trials, None, chooser.threads, family.finishing_matters)
    constants = [trial.path.constant for trial in choice.trials]
    if not predictor.used:  # Its own rounding is not to score for it or against it.
        constants = [own.item(0) for own in choice.predictions]
    yardstick = Yardstick.of(chooser.validation.folds, plan, constants)
    chosen = yardstick.size(family.size_of(predictor), choice.loss)
    sizes = {size: yardstick.size(size, loss) for size, loss in zip(listed.sizes.tolist(), listed.losses, strict=True)}
    return Tuning(
        method=chooser.validation.method,
        metric=plan.loss.metric,
        sizes=tuple(size for _, size in sorted({**sizes, chosen.size: chosen}.items())),
        chosen=chosen,
        shrinkage=choice.shrinkage,
        min_samples_leaf=plan.min_rows,
        searched=plan.searched,
        score_name=plan.loss.score_name,
        unit=family.unit,
        extreme=chooser.extreme(),
    )
