"""A table of counts, such as survivors and dead by class and sex, as the cases that it counts.

Its rows cannot be held out as they are: without a cell's survivors, a model learns that all there died.
"""

from dataclasses import dataclass, replace

import numpy as np

from plaintree.fit.source import Partition, Source
from plaintree.fit.tune.keys import input_keys
from plaintree.table.examples import Examples

#: A table of more rows has enough cells to hold some out whole.
MOST_CELLS = 10_000
#: Beyond this many cases, a row stands for several.
_MOST_CASES = 1_000_000


def counted_cases(source: Source) -> Examples | None:
    """For a small table with weights and no other role: a row for each case, or None if it does not count cases.

    It does where no two rows are equal, most sets of inputs have several rows, and the weights are whole and lie on
    outcomes that most of those sets have.
    """
    examples = source.summed(_Gathered.of).examples
    counts = examples.weights
    if counts is None or (counts % 1).any():
        return None
    cells, outcomes = (np.unique(each, return_inverse=True)[1] for each in (input_keys(examples.table), examples.y))
    n_rows, n_cells = len(counts), cells.max() + 1
    each_once = len(np.unique(outcomes * n_cells + cells)) == n_rows
    is_common, repeats = 2 * np.bincount(outcomes)[outcomes] > n_cells, counts - 1
    if not (each_once and n_rows >= 1.5 * n_cells > 1.5 and 2 * repeats[is_common].sum() > repeats.sum()):
        return None
    copies = np.ceil(counts / max(counts.sum() / _MOST_CASES, 1.0)).astype(np.intp)
    rows = np.arange(n_rows).repeat(copies)
    weights = None if (copies == counts).all() else (counts / copies)[rows]
    return replace(examples, table=examples.table.take(rows), y=examples.y[rows], weights=weights, positions=rows)


@dataclass(frozen=True)
class _Gathered:
    examples: Examples

    @staticmethod
    def of(partition: Partition) -> "_Gathered":
        return _Gathered(partition.examples)

    def __add__(self, other: "_Gathered") -> "_Gathered":
        one, another = self.examples, other.examples
        assert one.weights is not None and another.weights is not None
        y, weights = np.append(one.y, another.y), np.append(one.weights, another.weights)
        return _Gathered(replace(one, table=one.table + another.table, y=y, weights=weights))
