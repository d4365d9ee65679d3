"""Which levels are rare. Copies of a record, as after a join, do not make its levels frequent."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from plaintree.fit.grow.plan import Plan
from plaintree.fit.source import Source
from plaintree.fit.tune.copies import Records
from plaintree.model.columns import Column
from plaintree.model.settings import Settings
from plaintree.table.survey import Survey

AnySource = TypeVar("AnySource", bound=Source)

#: Rows are searched for copies only if this many of each would make another level rare.
_MOST_COPIES = 20


def pooled_source(
    survey: Survey, settings: Settings, source_of: Callable[[tuple[Column, ...]], tuple[AnySource, Plan]]
) -> tuple[AnySource, Plan, tuple[Column, ...]]:
    """The model's columns, after the source and the plan that `source_of` gives for them."""
    columns = survey.model_columns(settings)
    source, plan = source_of(columns)
    if survey.count_rare(settings, _MOST_COPIES) > (n_rare := survey.count_rare(settings)):
        records = source.summed(Records.of)
        copies = int(np.median(records.counts))
        if survey.count_rare(settings, copies) > n_rare and records.are_copied():
            columns = survey.model_columns(settings, copies)
            source, plan = source_of(columns)
    return source, plan, columns
