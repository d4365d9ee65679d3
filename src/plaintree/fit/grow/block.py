"""Grow a whole subtree from a few rows, with every column sorted once."""

from dataclasses import dataclass

import numpy as np

from plaintree.fit.grow.divide import Permutation, Spare, divide, new_spare, summarise
from plaintree.fit.grow.quantile import Ranks, new_ranks, rank_node, scan_quantile
from plaintree.fit.grow.records import Grown, Plan, Record, Scratch, new_root, new_scratch
from plaintree.fit.grow.scan import scan_levels, scan_numbers
from plaintree.fit.losses import QUANTILE
from plaintree.runtime.jit import kernel, routine
from plaintree.table.encoded import matrix_layout

#: Up to this budget a block grows best-first. Above it, looking for the best leaf costs more than it saves.
_BEST_FIRST = 512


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
        size, depth = len(self.y), plan.max_depth + 1 - (number + 1).bit_length()
        leaves = min(size // plan.min_rows or 1, 2**depth, plan.max_leaves if plan.max_leaves <= _BEST_FIRST else size)
        nodes = new_root(size, number, priority, 2 * leaves - 1)
        levels = plan.most_levels
        sets = np.empty(min(size * (depth + 1), len(nodes) * levels) + min(size, levels), np.int32)
        held = Permutation(np.arange(size, dtype=np.int32), self.y.copy(), self.weights.copy())
        n_nodes, n_codes = _grow(
            plan.rules,
            plan.columns,
            self.values,
            matrix_layout(self.values),
            self.order,
            held,
            nodes,
            sets,
            np.empty((size, 2)),
            np.empty(len(nodes)),
            new_scratch(size),
            new_spare(size, levels, plan.weighted),
            new_ranks(size) if plan.loss.code == QUANTILE else None,
        )
        return Grown(nodes[:n_nodes], sets[:n_codes].copy())


@routine
def _search(
    rules: Record,
    columns: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    held: Permutation,
    node: Record,
    sets: np.ndarray,
    pairs: np.ndarray,
    scratch: Scratch,
    ranks: Ranks | None,
) -> None:
    """Find a node's best split. The codes of its set, if any, go to the start of `sets`."""
    groups, best = scratch.groups, node.split
    for i in range(node.start, node.stop):
        weight = held.weights[i] if rules.weighted else 1.0
        pairs[held.rows[i], 0], pairs[held.rows[i], 1] = weight, weight * (held.y[i] - node.mean - node.drift)
    if ranks is not None:
        rank_node(rules, node, held, ranks)
    for column in range(len(columns)):
        rows, x, about = order[column][node.start : node.stop], values[column], columns[column]
        previous, best.other = x[rows[0]], about.other
        if previous == x[rows[len(rows) - 1]] or not about.offered:
            continue
        last = 0
        n = weight = total = 0.0
        for i in range(len(rows)):  # Sum each run of equal values, without a branch.
            row = rows[i]
            same = np.float64(x[row] == previous)
            last += x[row] != previous
            previous = x[row]
            n, weight, total = n * same + 1.0, weight * same + pairs[row, 0], total * same + pairs[row, 1]
            at = np.uint64(last)
            groups[at, 0], groups[at, 1], groups[at, 2], groups[at, 3] = n, weight, total, previous
        if ranks is not None:
            scan_quantile(rules, node, column, about, rows, ranks, scratch, last + 1, best)
        elif about.by_set:
            scan_levels(rules, node, column, scratch, last + 1, best)
        else:
            scan_numbers(rules, node, column, about, scratch, last + 1, best)
        if best.column == column:
            best.set_size = 0
            for i in range((last + (previous < np.inf)) * about.by_set):
                sets[best.set_size] = groups[i, 3]
                best.set_size += scratch.sides[0, i]


@routine
def ranked(score: float) -> float:
    """A score rounded to nine digits, so that nodes tied up to rounding are taken in order of their numbers."""
    return np.int64((np.float64(score).view(np.int64) + (1 << 21)) >> 22 << 22).view(np.float64)


@kernel
def _grow(
    all_rules: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    layout: np.ndarray,
    order: np.ndarray,
    held: Permutation,
    nodes: np.ndarray,
    sets: np.ndarray,
    pairs: np.ndarray,
    waiting: np.ndarray,
    scratch: Scratch,
    spare: Spare,
    ranks: Ranks | None,
) -> tuple[int, int]:
    rules, goes_right = all_rules[0], scratch.sides[0]
    summarise(rules, nodes[0], held)
    n_nodes, n_codes, searched, chosen = 1, 0, 0, -1
    while True:
        for i in range(searched, n_nodes):
            node = nodes[i]
            node.split.set_start = n_codes
            if node.number <= rules.last_parent and node.count >= 2 * rules.min_rows and node.loss > 0.0:
                _search(rules, columns, values, order, held, node, sets[n_codes:], pairs, scratch, ranks)
            n_codes += node.split.set_size
            waiting[i] = node.split.score = ranked(node.split.score)
        searched = n_nodes
        if rules.max_leaves <= _BEST_FIRST:
            chosen = 0
            for i in range(n_nodes):
                tied = waiting[i] == waiting[chosen] and nodes[i].number < nodes[chosen].number
                chosen = i if waiting[i] > waiting[chosen] or tied else chosen
        else:
            chosen += 1
            while chosen < n_nodes - 1 and (waiting[chosen] == 0.0 or waiting[chosen] < rules.floor):
                chosen += 1
        if n_nodes == len(nodes) or chosen == n_nodes or waiting[chosen] == 0.0 or waiting[chosen] < rules.floor:
            return n_nodes, n_codes
        node, waiting[chosen] = nodes[chosen], 0.0
        divide(rules, layout, columns[node.split.column].by_set, node, sets, held, spare, nodes[n_nodes : n_nodes + 2])
        middle = nodes[n_nodes].stop
        n_nodes += 2
        if 2 * node.number + 1 > rules.last_parent:
            continue
        for i in range(node.start, node.stop):
            goes_right[held.rows[i]] = i >= middle
        for column in range(len(columns)):
            rows, moved = order[column][node.start : node.stop], scratch.order[0]
            n_left = n_right = 0
            for i in range(len(rows)):
                rows[np.uint64(n_left)] = moved[np.uint64(n_right)] = row = rows[i]
                n_right += goes_right[row]
                n_left = i + 1 - n_right
            for i in range(n_right):
                rows[np.uint64(n_left + i)] = moved[i]
