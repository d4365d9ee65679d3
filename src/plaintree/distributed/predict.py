"""Predict and score partition by partition."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import dask
import numpy as np
import pandas as pd

from plaintree.distributed.fit import with_target
from plaintree.distributed.frames import DelayedRows, in_partition, partitions_of
from plaintree.distributed.partitions import TARGET
from plaintree.explain.scores import Scores, Tally, check_within, score_rows
from plaintree.model.fitted import Model
from plaintree.table.examples import Given
from plaintree.table.predictions import predict
from plaintree.table.target import as_target


def lazily(method: Callable[[Any], np.ndarray], X: Any, names: list[str]) -> Any:
    """`method` of each partition, as a Dask series (for one name) or frame with the index and partitions of `X`.

    It is tried at once on the empty frame, so that an absent column is refused before any work.
    """

    def apply(partition: pd.DataFrame) -> Any:
        values = method(partition)
        if values.ndim == 1:
            return pd.Series(values, partition.index, name=names[0])
        return pd.DataFrame(values, partition.index, names)

    return X.map_partitions(apply, meta=apply(X._meta))


def score_partitioned(model: Model, X: Any, given: Given, within: float = 0.10, coverage: float | None = 0.9) -> Scores:
    """`score_rows` for a Dask frame."""
    return score_partitions(model, partitions_of(X, given), within, coverage)


def score_partitions(
    model: Model, partitions: list[DelayedRows], within: float = 0.10, coverage: float | None = 0.9
) -> Scores:
    check_within(within)
    score = dask.delayed(partial(_score, model, within, coverage), name="score")
    return sum(dask.compute(*(score(rows, number) for number, rows in enumerate(partitions))), Scores())


def _score(model: Model, within: float, coverage: float | None, rows: tuple[Any, Given], number: int) -> Scores:
    X, given = rows
    with in_partition(number):
        return score_rows(model, X, given.y, given.sample_weight, given.exposure, within=within, coverage=coverage)


def tally_partitioned(model: Model, X: Any, y: Any, within: float) -> Tally:
    tally = dask.delayed(partial(_tally, model, within), name="score")
    return reduce(Tally.__add__, dask.compute(*map(tally, with_target(X, y))))


def _tally(model: Model, within: float, partition: pd.DataFrame) -> Tally:
    y = as_target(partition[TARGET].rename(model.target.name), len(partition))
    return Tally.of(y, predict(model, partition.drop(columns=TARGET)).values, within)
