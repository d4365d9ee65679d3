"""Refresh a model on a Dask frame, and compare its segments there with training."""

from functools import partial
from typing import Any

from plaintree.distributed.frames import DelayedRows, partitions_of
from plaintree.distributed.predict import summed
from plaintree.distributed.source import LoadedTable, PartitionedSource
from plaintree.explain.drift import segment_sums
from plaintree.explain.segments import Segments, segments_of
from plaintree.fit.refit import as_training, refit_source, with_roles_of
from plaintree.fit.source import Progress
from plaintree.model.fitted import Model
from plaintree.table.examples import Examples, Given, examples_for
from plaintree.table.frames import Frame
from plaintree.table.roles import target_role


def refit_partitioned(model: Model, X: Any, given: Given) -> Model:
    """`refit` for a Dask frame."""
    return refit_partitions(model, partitions_of(X, with_roles_of(model, list(map(str, X.columns)), given)))


def refit_partitions(model: Model, rows: list[DelayedRows], progress: Progress | None = None) -> Model:
    table = LoadedTable(rows, partial(_read, model), model.settings)
    return refit_source(model, PartitionedSource(table, model.target, model.columns), progress)


def segments_partitioned(model: Model, X: Any, given: Given) -> Segments:
    """`segments` for a Dask frame."""
    return segment_partitions(model, partitions_of(X, given))


def segment_partitions(model: Model, rows: list[DelayedRows]) -> Segments:
    return segments_of(model, summed(partial(segment_sums, model), rows))


def _read(model: Model, frame: Frame, given: Given) -> Examples:
    target_role(given.y, frame.n_rows)  # Refuses a refit without a target.
    return as_training(examples_for(model, frame, given))
