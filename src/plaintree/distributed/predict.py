"""Predict and score partition by partition."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import dask
import numpy as np
import pandas as pd

from plaintree.distributed.frames import DelayedRows, in_partition, joined_with
from plaintree.explain.scores import Scores, check_within, score_rows
from plaintree.fit.source import Summed
from plaintree.model.calibration import COVERAGE
from plaintree.model.fitted import Model
from plaintree.model.metrics import WITHIN
from plaintree.table.examples import Given, exposure_of
from plaintree.table.predictions import predict

#: So many sums are added in one task.
_FAN_IN = 8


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


def intervals_partitioned(model: Model, X: Any, coverage: float, exposure: Any = None) -> Any:
    """A lazy frame of `lower` and `upper` bounds."""
    joined, split = joined_with(X, Given(exposure=exposure))

    def bounds(partition: pd.DataFrame) -> np.ndarray:
        rows, given = split(partition)
        return predict(model, rows).interval(coverage, exposure_of(model, rows, given.exposure))

    return lazily(bounds, joined, ["lower", "upper"])


def score_partitions(
    model: Model, partitions: list[DelayedRows], within: float = WITHIN, coverage: float | None = COVERAGE
) -> Scores:
    check_within(within)
    return summed(partial(score_rows, model, within=within, coverage=coverage), partitions)


def summed(summarise: Callable[[Any, Given], Summed], partitions: list[DelayedRows]) -> Summed:
    """The sum of a summary of each partition. No partition is kept for longer than that takes."""
    first = dask.delayed(partial(_summary, summarise), name="summarise")
    add = dask.delayed(partial(reduce, operator.add), name="add")
    sums = [first(rows, number) for number, rows in enumerate(partitions)]
    while len(sums) > 1:
        sums = [add(sums[start : start + _FAN_IN]) for start in range(0, len(sums), _FAN_IN)]
    return sums[0].compute()


def _summary(summarise: Callable[[Any, Given], Summed], rows: tuple[Any, Given], number: int) -> Summed:
    with in_partition(number):
        return summarise(*rows)
