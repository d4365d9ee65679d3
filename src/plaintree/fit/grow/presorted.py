"""Group a node's rows in the columns of many values, each of which is sorted once for a whole subtree."""

from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.divide import Permutation
from plaintree.runtime.jit import Record, routine, unsigned
from plaintree.runtime.threads import spans
from plaintree.table.encoded import Table

#: A row's weight, and its weighted target centred on its node's mean.
TERM = np.dtype([("weight", "f8"), ("total", "f8")])
#: What a value costs to sort, in the cells by which threads are dealt work.
_SORT_COST = 4


class Presorted(NamedTuple):
    values: np.ndarray  # (columns, rows); inf where missing, so that gaps sort last
    order: np.ndarray  # for each column, the rows in its order within each node's span


def presorted(table: Table, rows: np.ndarray, columns: np.ndarray, threads: int) -> Presorted:
    values = table.matrix(rows, columns)
    order = np.empty(values.shape, np.uint32)

    def job(start: int, stop: int) -> None:
        own = values[start:stop]
        np.fmin(own, np.inf, out=own)
        order[start:stop] = own.argsort(axis=1)

    spans(job, len(values), _SORT_COST * values.size, threads)
    return Presorted(values, order)


@routine
def centre_terms(node: Record, permutation: Permutation, terms: np.ndarray) -> None:
    for i in range(node.start, node.stop):
        term = terms[permutation.rows[i]]
        term.weight = permutation.weights[i] if len(permutation.weights) else 1.0
        term.total = term.weight * (permutation.y[i] - node.mean - node.drift)


@routine
def group_rows(rows: np.ndarray, values: np.ndarray, terms: np.ndarray, groups: np.ndarray) -> int:
    """Sum each run of equal values into a group. Returns the number of groups."""
    n_groups, previous = 0, np.nan
    for i in range(len(rows)):
        value, term = values[rows[i]], terms[rows[i]]
        weight, total = term.weight, term.total
        if value != previous:  # Ties are rare or come in long runs, so the processor foresees this branch.
            group = groups[unsigned(n_groups)]
            group.count, group.weight, group.total, group.value = 1.0, weight, total, value
            n_groups, previous = n_groups + 1, value
        else:
            group = groups[unsigned(n_groups - 1)]
            group.count += 1.0
            group.weight += weight
            group.total += total
    return n_groups


@routine
def divide_orders(node: Record, order: np.ndarray, goes_right: np.ndarray, aside: np.ndarray) -> None:
    """Divide the node's rows in every column's order, as `divide` does in the permutation."""
    for place in range(len(order)):
        rows = order[place][node.start : node.stop]
        n_right = 0
        for i in range(len(rows)):
            row = rows[i]
            is_right = goes_right[row]
            rows[unsigned(i - n_right)] = aside[unsigned(n_right)] = row
            n_right += is_right
        for i in range(n_right):
            rows[unsigned(len(rows) - n_right + i)] = aside[i]
