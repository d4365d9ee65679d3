"""A tree's typical row. A scorecard finds its own, since each of its tables is laid out around it."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from plaintree.fit.source import Partition, Source
from plaintree.model import dates
from plaintree.model.rounding import to_steps
from plaintree.model.settings import FEWEST_ROWS

#: The rows that are looked at: by a plain fit, which must be quick, and by a tuned one.
_FEW_ROWS, _MANY_ROWS = 1_000, 5_000
#: A median is rounded to this share of the quartiles' distance, so that it is no one row's value.
_OF_SPREAD = 0.02


def typical_row(source: Source) -> tuple[float, ...]:
    """Each column's median or most common level, encoded; NaN where it has no value that several rows share."""
    problem = source.problem
    stride = math.ceil(problem.n_rows / (_MANY_ROWS if problem.settings.tune else _FEW_ROWS)) | 1
    values = source.summed(partial(_Sample.of, stride)).values
    values.sort(axis=1)  # Gaps come last.
    n_present = np.count_nonzero(values == values, axis=1)
    ranks = (np.maximum(n_present - 1, 0)[:, None] * np.array([0.25, 0.5, 0.75])).astype(np.intp)
    lows, medians, highs = np.take_along_axis(values, ranks, axis=1).T
    typical = to_steps(medians, (highs / 2 - lows / 2) * 2 * _OF_SPREAD)
    for place, column in enumerate(problem.columns):
        if column.splits_by_set:
            counts = np.bincount(values[place, : n_present[place]].astype(np.intp))[: len(column.levels)]
            is_shared = counts.max(initial=0) >= max(min(FEWEST_ROWS, values.shape[1] // 10), 1)
            typical[place] = counts.argmax() if is_shared else np.nan
        elif column.kind != "numeric":
            is_long = highs[place] - lows[place] > dates.DAY
            typical[place] = medians[place] // dates.DAY * dates.DAY if is_long else medians[place]
    return tuple(typical.tolist())


@dataclass(frozen=True)
class _Sample:
    values: np.ndarray  # (columns, rows)

    @staticmethod
    def of(stride: int, partition: Partition) -> "_Sample":
        table = partition.examples.table
        return _Sample(table.matrix(np.arange(-partition.first % stride, table.n_rows, stride, dtype=np.int32)))

    def __add__(self, other: "_Sample") -> "_Sample":
        return _Sample(np.hstack([self.values, other.values]))
