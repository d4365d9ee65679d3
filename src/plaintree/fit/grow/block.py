"""Grow a whole subtree from a few rows, with every column sorted once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.divide import Divider, Permutation, divide, new_divider
from plaintree.fit.grow.gains import ranked, tolerance
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.ranks import Ranks, new_ranks, order_ranks, rank_node
from plaintree.fit.grow.records import NEUTRAL, Grown, Scratch, new_root, new_scratch
from plaintree.fit.grow.scan import scan_column
from plaintree.fit.grow.sets import count_present
from plaintree.fit.grow.summaries import summarise
from plaintree.runtime.jit import Record, as_int, greater, kernel, multiply_add, routine, unsigned
from plaintree.table.encoded import matrix_layout

#: Up to this budget a block grows best-first itself, where `budget.py` would have it grow in full and then be cut.
#: That is 2.5 times as fast for 16 leaves on 5,000 rows. Above it, looking for the best leaf costs more than it saves.
_BEST_FIRST = 512
#: A row's weight, and its weighted target centred on its node's mean.
_TERM = np.dtype([("weight", "f8"), ("total", "f8")])


class _Sorted(NamedTuple):
    columns: np.ndarray  # COLUMN
    values: np.ndarray
    order: np.ndarray  # within each node's span
    terms: np.ndarray  # _TERM, by row


class _Subtree(NamedTuple):
    nodes: np.ndarray
    sets: np.ndarray
    waiting: np.ndarray  # each node's score while its split is still to be taken; else 0


@dataclass(frozen=True)
class Block:
    """Some rows, copied out of their table."""

    values: np.ndarray  # (columns, rows); inf where missing, so that gaps sort last
    order: np.ndarray  # for each column, the rows in its order
    y: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(values: np.ndarray, y: np.ndarray, weights: np.ndarray) -> "Block":
        np.fmin(values, np.inf, out=values)
        return Block(values, values.argsort(axis=1).astype(np.uint32), y, weights)

    def grow(self, plan: Plan, number: int = 0, priority: float = np.inf) -> Grown:
        """The subtree under a node of these rows, that node first. Its leaves keep the splits not yet taken.

        This permutes `order`, so a block grows once.
        """
        size, levels = len(self.y), plan.most_levels
        depth = plan.max_depth + 1 - (number + 1).bit_length()
        most_leaves = min(size // plan.min_rows or 1, 2**depth)
        if plan.max_leaves <= _BEST_FIRST:
            most_leaves = min(most_leaves, plan.max_leaves)
        nodes = new_root(size, number, priority, 2 * most_leaves - 1)
        most_codes = min(size * (depth + 1), len(nodes) * levels) + min(size, levels)
        subtree = _Subtree(nodes, np.empty(most_codes, np.int32), np.empty(len(nodes)))
        permutation = Permutation(np.arange(size, dtype=np.int32), self.y.copy(), self.weights.copy())
        n_nodes, n_codes = _grow(
            plan.params,
            _Sorted(plan.columns, self.values, self.order, np.empty(size, _TERM)),
            subtree,
            new_divider(matrix_layout(self.values), permutation, size, levels),
            new_scratch(size),
            None if plan.loss.from_sums else new_ranks(size),
        )
        return Grown(nodes[:n_nodes], subtree.sets[:n_codes].copy())


@kernel
def _grow(
    all_params: np.ndarray, block: _Sorted, subtree: _Subtree, divider: Divider, scratch: Scratch, ranks: Ranks | None
) -> tuple[int, int]:
    """Returns how many nodes and level codes it wrote."""
    params, permutation = all_params[0], divider.permutation
    nodes, sets, waiting = subtree
    n_nodes, n_codes, chosen = 1, 0, as_int(-1)
    newest, their_parent = nodes[:1], nodes[:0]
    while True:
        summarise(params, newest, their_parent, permutation)
        for i in range(n_nodes - len(newest), n_nodes):
            node = nodes[i]
            node.split.set_start = n_codes
            if node.number <= params.last_parent and node.count >= 2 * params.min_rows and node.loss > 0.0:
                if ranks is not None:
                    rank_node(params, node, permutation, ranks)
                _centre_terms(node, permutation, block.terms)
                _find_split(params, node, block, sets[n_codes:], scratch, ranks)
            n_codes += node.split.set_size
            waiting[i] = node.split.score = ranked(node.split.score)

        chosen = _next_to_split(params, nodes, waiting[:n_nodes], chosen)
        if chosen < 0 or n_nodes == len(nodes):
            return n_nodes, n_codes
        node, waiting[chosen] = nodes[chosen], 0.0
        newest, their_parent = nodes[n_nodes : n_nodes + 2], nodes[chosen : chosen + 1]
        n_nodes += 2
        divide(node, block.columns[node.split.column].by_set, sets, divider, newest)
        if newest[0].number <= params.last_parent:
            for i in range(node.start, node.stop):
                scratch.goes_right[permutation.rows[i]] = i >= newest[1].start
            _divide_orders(node, block.order, scratch.goes_right, scratch.order[0])


@routine
def _next_to_split(params: Record, nodes: np.ndarray, waiting: np.ndarray, last: int) -> int:
    """The best node under a small budget, or else the next after `last`; -1 if none is worth splitting."""
    least = greater(params.least_score, NEUTRAL)
    if params.max_leaves > _BEST_FIRST:
        for i in range(last + 1, len(waiting)):
            if waiting[i] >= least:
                return i
        return -1
    best = 0
    for i in range(len(waiting)):
        if waiting[i] > waiting[best] or (waiting[i] == waiting[best] and nodes[i].number < nodes[best].number):
            best = i
    return best if waiting[best] >= least else -1


@routine
def _centre_terms(node: Record, permutation: Permutation, terms: np.ndarray) -> None:
    for i in range(node.start, node.stop):
        term = terms[permutation.rows[i]]
        term.weight = permutation.weights[i] if len(permutation.weights) else 1.0
        term.total = term.weight * (permutation.y[i] - node.mean - node.drift)


@routine
def _find_split(
    params: Record, node: Record, block: _Sorted, sets: np.ndarray, scratch: Scratch, ranks: Ranks | None
) -> None:
    """Give a node its best split. The codes of its set, if any, go to the start of `sets`."""
    best = node.split
    most_gain = node.steepness * node.squares if ranks is None else node.loss
    for place in range(len(block.columns)):
        column, values, rows = block.columns[place], block.values[place], block.order[place][node.start : node.stop]
        if values[rows[0]] == values[rows[len(rows) - 1]] or not column.offered:
            continue
        count = _group_rows(rows, values, block.terms, scratch.groups)
        if ranks is not None:
            order_ranks(ranks, rows)
        scan_column(params, node, column, scratch, count, best, ranks)
        if best.column == column.index:
            best.set_size = 0
            for i in range(count_present(scratch.groups[:count]) if column.by_set else 0):
                sets[best.set_size] = scratch.groups[i].value
                best.set_size += scratch.goes_right[i]
            if best.score + tolerance(params, node, best.score) >= most_gain:  # As in most nodes of two rows.
                return


@routine
def _group_rows(rows: np.ndarray, values: np.ndarray, terms: np.ndarray, groups: np.ndarray) -> int:
    """Sum each run of equal values into a group, without a branch. Returns the number of groups."""
    last, previous = 0, values[rows[0]]
    count = weight = total = 0.0
    for i in range(len(rows)):
        value, term = values[rows[i]], terms[rows[i]]
        carried = np.float64(value == previous)
        last += value != previous
        count = multiply_add(count, carried, 1.0)
        weight = multiply_add(weight, carried, term.weight)
        total = multiply_add(total, carried, term.total)
        group = groups[unsigned(last)]
        group.count, group.weight, group.total, group.value = count, weight, total, value
        previous = value
    return last + 1


@routine
def _divide_orders(node: Record, order: np.ndarray, goes_right: np.ndarray, aside: np.ndarray) -> None:
    """Divide the node's rows in every column's order, as `divide` does in the permutation."""
    for place in range(len(order)):
        rows = order[place][node.start : node.stop]
        n_right = 0
        for i in range(len(rows)):
            row = rows[i]
            rows[unsigned(i - n_right)] = aside[unsigned(n_right)] = row
            n_right += goes_right[row]
        for i in range(n_right):
            rows[unsigned(len(rows) - n_right + i)] = aside[i]
