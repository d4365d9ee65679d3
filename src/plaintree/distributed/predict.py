"""Predict and score partition by partition."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import dask
import numpy as np
import pandas as pd

from plaintree.distributed.fit import with_target
from plaintree.distributed.partitions import TARGET
from plaintree.explain.scores import Tally
from plaintree.model.fitted import Model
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


def tally_partitioned(model: Model, X: Any, y: Any, within: float) -> Tally:
    tally = dask.delayed(partial(_tally, model, within), name="score")
    return reduce(Tally.__add__, dask.compute(*map(tally, with_target(X, y))))


def _tally(model: Model, within: float, partition: pd.DataFrame) -> Tally:
    y = as_target(partition[TARGET].rename(model.target.name), len(partition))
    return Tally.of(y, predict(model, partition.drop(columns=TARGET)).values, within)
