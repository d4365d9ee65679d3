"""The one path from data and settings to a model."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.cases import MOST_CELLS, counted_cases
from plaintree.fit.source import Fitter, LocalSource, Progress, Source
from plaintree.fit.tune.folds import possible_copies
from plaintree.model.columns import Column, Level
from plaintree.model.fitted import Model, RoleColumns
from plaintree.model.kinds import implementation
from plaintree.model.settings import Settings
from plaintree.runtime.threads import thread_count
from plaintree.table.examples import Examples, Given, read_examples
from plaintree.table.frames import Frame, as_frame
from plaintree.table.survey import Survey

#: Gives the training rows, coded by a model's target and columns.
Coder = Callable[[Column, tuple[Column, ...]], Source]
#: No table is held to have more copies of a record than this.
_MOST_COPIES = 7


def fit_model(X: Any, given: Given, settings: Settings, progress: Progress | None = None) -> Model:
    """Fit a model."""
    frame, threads = as_frame(X), thread_count(settings.n_jobs)
    if not frame.n_rows:
        raise PlaintreeError("X has no rows. A model needs at least one.")
    check_columns(frame)
    examples = read_examples(frame, given, settings, threads)
    coder = partial(_coded, examples, settings)
    return fit_surveyed(examples.survey(settings), coder, examples.roles, frame.named, settings, progress)


def fit_surveyed(
    survey: Survey, coder: Coder, roles: RoleColumns, named: bool, settings: Settings, progress: Progress | None
) -> Model:
    """The rest of a fit, wherever its rows are."""
    target = survey.model_target(settings)
    if may_count_cases(roles, survey.n_rows, settings) and (cases := counted_cases(coder(target, survey.columns))):
        survey, coder = cases.survey(settings), partial(_coded, cases, settings)
    source = coder(target, survey.model_columns(settings))
    # Copies of a record, as after a join, do not make its levels frequent.
    n_rare = survey.count_rare(settings)
    if survey.count_rare(settings, _MOST_COPIES) > n_rare and (census := possible_copies(source)):
        copies = int(np.median(census.counts))
        if survey.count_rare(settings, copies) > n_rare:
            source = coder(target, survey.model_columns(settings, copies))
    fitter = implementation(Fitter, settings.model)(source, progress)
    fitted = fitter.fit()
    typical = tuple(map(_stored, source.problem.columns[: len(survey.columns)], fitter.typical(fitted)))
    return Model(settings=settings, target=target, named=named, roles=roles, stored_typical=typical, **fitted._asdict())


def _stored(column: Column, encoded: float) -> Level | None:
    if math.isnan(encoded):
        return None
    return column.levels[int(encoded)] if column.kind == "categorical" else encoded


def may_count_cases(roles: RoleColumns, n_rows: int, settings: Settings) -> bool:
    return settings.tune and n_rows <= MOST_CELLS and list(roles.names) == ["sample_weight"]


def _coded(examples: Examples, settings: Settings, target: Column, columns: tuple[Column, ...]) -> Source:
    return LocalSource(examples.coded_by(columns, target), settings)


def check_columns(frame: Frame) -> None:
    if not frame.names:
        raise PlaintreeError(
            f"X has 0 feature(s) (shape=({frame.n_rows}, 0)) while a minimum of 1 is required. "
            "Give at least one column besides the target."
        )
