"""Refresh a model on new rows: the same splits or lines, with new values, counts, scores and intervals."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.cases import counted_cases
from plaintree.fit.losses import Loss
from plaintree.fit.pipeline import may_count_cases
from plaintree.fit.source import Fitter, LocalSource, Progress, Source
from plaintree.model.columns import Column
from plaintree.model.fitted import Fitted, Model
from plaintree.model.kinds import implementation
from plaintree.model.settings import FEWEST_ROWS
from plaintree.model.tuning import Later, Size
from plaintree.runtime.threads import thread_count
from plaintree.table.encoded import Encoded, Table
from plaintree.table.examples import Examples, Given, examples_for
from plaintree.table.frames import as_frame
from plaintree.text import counted, plural

Figures = TypeVar("Figures", Size, Later)

_MOST_NAMED = 10


def refit(model: Model, X: Any, given: Given, progress: Progress | None = None) -> Model:
    frame, threads = as_frame(X), thread_count(model.settings.n_jobs)
    if given.y is None:
        raise PlaintreeError("A refit needs the new rows' target. Give y.")
    if not frame.n_rows:
        raise PlaintreeError("X has no rows. A refit needs at least one.")
    examples = as_training(examples_for(model, frame, with_roles_of(model, frame.names, given), threads))
    return refit_source(model, LocalSource(examples, model.settings), progress)


def with_roles_of(model: Model, names: Sequence[str], given: Given) -> Given:
    """With the weights, groups and time that the fit had, from the columns of the same `names`."""
    found: dict[str, Any] = {}
    for role, name in model.roles.names.items():
        if role == "exposure" or role in given.roles:  # All later data is searched for its exposure.
            continue
        if name not in names:
            raise PlaintreeError(
                f"The model was fitted with {role}, and the new rows have no column {name!r}. Give {role} again"
                f"{', or sample_weight=1 for rows that count alike' * (role == 'sample_weight')}."
            )
        found[role] = name
    return replace(given, **found)


def refit_source(model: Model, source: Source, progress: Progress | None = None) -> Model:
    """For rows anywhere, coded `as_training`."""
    roles = source.roles
    if may_count_cases(roles, source.problem.n_rows, model.settings) and (cases := counted_cases(source)):
        source = LocalSource(cases, model.settings)
    fitted = implementation(Fitter, model.settings.model)(source, progress).refit(model, fewest_rows(model))
    return replace(model, roles=roles, **_no_better_than(model, fitted, source.problem.loss)._asdict())


def _no_better_than(model: Model, fitted: Fitted, loss: Loss) -> Fitted:
    """The new rows may be those that chose the splits or lines, so a refit claims no more than its fit did.

    Where both its error and its score are the better, errors and intervals widen until one of them is not.
    """
    if not (model.tuning and (tuning := fitted.tuning)):
        return fitted

    def bounded(new: Figures, old: Size | Later) -> tuple[Figures, float]:
        """The figures, and the factor on their intervals."""
        factor = 1.0
        if new.error and new.score < 1:
            by_score = loss.error(np.array((1 - old.score) / (1 - new.score))) / loss.error(np.array(1.0))
            factor = max(min(old.error / new.error, float(by_score)), 1.0)
        figures = replace(new, error=new.error * factor, score=min(new.score, old.score))
        return figures, factor if loss.in_target_units else math.sqrt(factor)

    (chosen, wider), later, calibration = bounded(tuning.chosen, model.tuning.chosen), tuning.later, fitted.calibration
    later_wider = wider
    if later and model.tuning.later:
        later, later_wider = bounded(later, model.tuning.later)
    if calibration:
        later_scores = None if calibration.later is None else calibration.later * (later_wider / wider)
        calibration = replace(calibration, noise=calibration.noise * wider, later=later_scores)
    tuning = replace(tuning, searched=model.tuning.searched, why_constant=model.tuning.why_constant)
    return fitted._replace(tuning=replace(tuning, sizes=(chosen,), chosen=chosen, later=later), calibration=calibration)


def as_training(examples: Examples) -> Examples:
    """The rows with unseen levels coded as *other* is in training. Either way they are in no split's set."""

    def recoded(column: Column, encoded: Encoded | None) -> Encoded | None:
        if encoded is None or encoded.lookup is None or not column.splits_by_set:
            return encoded
        return Encoded(encoded.data, np.where(encoded.lookup < 0, len(column.levels), encoded.lookup))

    table = examples.table
    return replace(examples, table=Table(table.columns, list(map(recoded, table.columns, table.encoded)), table.n_rows))


def fewest_rows(model: Model) -> int:
    """The new rows that a leaf or a line needs for a value of its own.

    A fraction limits how small a segment is grown. One that has since shrunk below it can still be valued.
    """
    asked = model.settings.min_samples_leaf
    if asked is None:
        return model.tuning.min_samples_leaf if model.tuning else 1
    if isinstance(asked, Integral):
        return int(asked)
    return min(FEWEST_ROWS, model.settings.fewest_rows(model.predictor.training_rows))


def kept_text(model: Model) -> str | None:
    """A sentence on the leaves or lines that a refit had too few rows for; None if there were none."""
    if not model.kept:
        return None
    predictor, count = model.predictor, len(model.kept)
    listed = ", ".join(map(str, model.kept[:_MOST_NAMED]))
    if count > _MOST_NAMED:
        listed += f" and {count - _MOST_NAMED:,} more"
    fewest = model.tuning.min_samples_leaf if model.tuning else fewest_rows(model)
    rows = "no rows" if fewest == 1 else f"fewer than {fewest:,} rows"
    values, name = (
        ("its old value", predictor.numbered) if count == 1 else ("their old values", plural(predictor.numbered))
    )
    limit = ", as far as the constraints allow" * (model.settings.monotonic_cst is not None)
    return f"{counted(count, predictor.unit)} had {rows} and kept {values}{limit}: {name} {listed}."
