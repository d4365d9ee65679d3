"""From a Dask frame to a model."""

from functools import partial
from typing import Any

from plaintree.distributed.frames import DelayedRows, check_converted, partitions_of
from plaintree.distributed.source import LoadedTable, PartitionedSource
from plaintree.fit.pipeline import check_columns, fit_surveyed
from plaintree.fit.source import Progress
from plaintree.model.fitted import Model
from plaintree.model.settings import Settings
from plaintree.table.examples import Examples, Given, read_examples
from plaintree.table.frames import Frame


def fit_partitioned(X: Any, given: Given, settings: Settings) -> Model:
    """`fit_model` for a Dask frame."""
    rows = partitions_of(X, given)
    check_converted(X, settings)
    return fit_partitions(rows, settings)


def fit_partitions(rows: list[DelayedRows], settings: Settings, progress: Progress | None = None) -> Model:
    table = LoadedTable(rows, partial(_read, settings), settings)
    coder = partial(PartitionedSource, table)
    return fit_surveyed(table.survey(), coder, table.common.roles, table.named, settings, progress)


def _read(settings: Settings, frame: Frame, given: Given) -> Examples:
    check_columns(frame)
    return read_examples(frame, given, settings, 1)
