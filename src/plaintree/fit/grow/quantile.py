"""The best split of one column under a quantile loss, absolute error included.

A node's rows stand in order of their targets, so a row's place is its rank. A Fenwick tree over the ranks
holds the rows on one side; the other side is the rest. Moving a row and finding a side's loss take O(log n).
"""

from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.losses import discount
from plaintree.fit.grow.records import FEW_LEVELS, Record, Scratch
from plaintree.fit.grow.scan import level_handicap, offer_cut, offer_set
from plaintree.fit.grow.sorting import sort_keys
from plaintree.runtime.jit import as_int, routine

_STRIDE = 16


class Ranks(NamedTuple):
    """Room for one node. Pairs are (weight, weighted centred target)."""

    of_row: np.ndarray
    y: np.ndarray  # centred, by rank
    each: np.ndarray  # pairs, by rank
    before: np.ndarray  # pairs summed over lower ranks
    fenwick: np.ndarray
    starts: np.ndarray  # where each group starts among the column's sorted rows
    group: np.ndarray  # by rank
    marks: np.ndarray  # pairs summed over lower ranks for each group, at every `_STRIDE`th rank


def new_ranks(size: int) -> Ranks:
    wholes = (np.empty(size + 2, np.uint32) for _ in range(3))
    pairs = (np.empty((size + 1, 2)) for _ in range(3))
    marks = np.empty((size // _STRIDE + 2, FEW_LEVELS + 1, 2))
    return Ranks(next(wholes), np.empty(size), *pairs, *wholes, marks)  # type: ignore[call-arg]


@routine
def rank_node(rules: Record, node: Record, held: Permutation, ranks: Ranks) -> None:
    ranks.before[0, 0] = ranks.before[0, 1] = 0.0
    for rank in range(node.count):
        ranks.of_row[held.rows[node.start + rank]] = rank
        ranks.y[rank] = held.y[node.start + rank] - node.value
        ranks.each[rank, 0] = held.weights[node.start + rank] if rules.weighted else 1.0
        ranks.each[rank, 1] = ranks.each[rank, 0] * ranks.y[rank]
        for k in range(2):
            ranks.before[rank + 1, k] = ranks.before[rank, k] + ranks.each[rank, k]


@routine
def _pinball(q: float, value: float, weight: float, total: float, under: float, total_under: float) -> float:
    """The loss of predicting `value` for rows of `weight` and `total`, of which those `under` lie below it."""
    return q * (total - value * weight) + (value * under - total_under)


@routine
def _move(ranks: Ranks, rows: np.ndarray, group: int, sign: float, side: np.ndarray) -> None:
    """Add a group to the Fenwick tree, or take it out. `side` keeps the tree's count, weight and sum."""
    fenwick = ranks.fenwick
    for i in range(ranks.starts[group], ranks.starts[group + 1]):
        rank = ranks.of_row[rows[i]]
        weight, total = sign * ranks.each[rank, 0], sign * ranks.each[rank, 1]
        side[0], side[1], side[2] = side[0] + sign, side[1] + weight, side[2] + total
        place = as_int(rank) + 1
        while place <= len(rows):
            fenwick[np.uint64(place), 0] += weight
            fenwick[np.uint64(place), 1] += total
            place += place & -place


@routine
def _clear(ranks: Ranks, count: int, side: np.ndarray) -> None:
    side[0] = side[1] = side[2] = 0.0
    for i in range(count + 1):
        ranks.fenwick[i, 0] = ranks.fenwick[i, 1] = 0.0


@routine
def _gain(rules: Record, node: Record, ranks: Ranks, side: np.ndarray, direction: float) -> float:
    """The gain of parting the rows in the Fenwick tree, on the left, from the rest; -1 if that is barred."""
    n, q, fenwick, before = node.count, rules.quantile, ranks.fenwick, ranks.before
    if side[0] < rules.min_rows or n - side[0] < rules.min_rows:
        return -1.0
    rest, rest_total = before[n, 0] - side[1], before[n, 1] - side[2]
    a = b = 0  # Descend to the quantiles of both sides at once.
    weight_a = total_a = weight_b = total_b = 0.0
    step = 1
    while 2 * step < n:
        step *= 2
    while step:
        i, j = np.uint64(a + step if a + step < n else 0), np.uint64(b + step if b + step < n else 0)
        on_a = (i > 0) & (weight_a + fenwick[i, 0] < q * side[1])
        on_b = (j > 0) & (before[j, 0] - (weight_b + fenwick[j, 0]) < q * rest)
        i, j = i * np.uint64(on_a), j * np.uint64(on_b)  # Entry 0 is empty.
        a, weight_a, total_a = a + step * on_a, weight_a + fenwick[i, 0], total_a + fenwick[i, 1]
        b, weight_b, total_b = b + step * on_b, weight_b + fenwick[j, 0], total_b + fenwick[j, 1]
        step >>= 1
    if (ranks.y[b] - ranks.y[a]) * direction < 0.0:
        return -1.0
    left = _pinball(q, ranks.y[a], side[1], side[2], weight_a, total_a)
    right = _pinball(q, ranks.y[b], rest, rest_total, before[b, 0] - weight_b, before[b, 1] - total_b)
    return (node.loss - left - right) * discount(rules, node, side[0])


@routine
def scan_quantile(
    rules: Record,
    node: Record,
    column: int,
    about: Record,
    rows: np.ndarray,
    ranks: Ranks,
    scratch: Scratch,
    count: int,
    best: Record,
) -> None:
    """As `scan_numbers` and `scan_levels`, given also the node's `rows` in the column's order."""
    groups, trial, side = scratch.groups, scratch.sides[1], scratch.groups[len(scratch.groups) - 1]
    gaps = as_int(groups[count - 1, 3] == np.inf)
    present = count - gaps
    handicap, ranks.starts[0] = level_handicap(rules, node, groups, count * about.by_set)[0], 0
    for i in range(count):
        ranks.starts[i + 1] = ranks.starts[i] + as_int(groups[i, 0])
        trial[i] = 0
    if about.by_set and not rules.one_level:
        if present <= FEW_LEVELS:
            _scan_subsets(rules, node, column, handicap, rows, ranks, scratch, count, best)
        else:
            _scan_prefixes(rules, node, column, handicap, rows, ranks, scratch, count, best)
        return
    for with_gap in range(gaps, -1, -1):
        _clear(ranks, node.count, side)
        if with_gap:
            _move(ranks, rows, present, 1.0, side)
        for i in range(present if about.by_set else present - 1 + gaps - with_gap):
            _move(ranks, rows, i, 1.0, side)
            gain = _gain(rules, node, ranks, side, about.direction if i < present - 1 else 0.0)
            if about.by_set:
                trial[count - 1], trial[i] = with_gap, 1
                offer_set(rules, node, column, handicap, gain, scratch, count, best)
                trial[count - 1] = trial[i] = 0
                _move(ranks, rows, i, -1.0, side)
            else:
                offer_cut(rules, node, column, gain, groups[i + 1, 3], 2 * gaps - with_gap, best)
        if with_gap and about.by_set:
            trial[present] = 1
            offer_set(rules, node, column, handicap, _gain(rules, node, ranks, side, 0.0), scratch, count, best)
            trial[present] = 0


@routine
def _scan_prefixes(
    rules: Record,
    node: Record,
    column: int,
    handicap: float,
    rows: np.ndarray,
    ranks: Ranks,
    scratch: Scratch,
    count: int,
    best: Record,
) -> None:
    """Many levels: try the prefixes in order of the levels' own quantiles, then in order of their means."""
    groups, keys, side = scratch.groups, scratch.keys, scratch.groups[len(scratch.groups) - 1]
    _label_ranks(ranks, rows, count)
    for i in range(count):
        keys[1, i] = rules.quantile * groups[i, 1] * (1.0 - 1e-12)  # The weight still to pass.
    for rank in range(node.count):
        group = ranks.group[rank]
        keys[0, group] = ranks.y[rank] if keys[1, group] > 0.0 else keys[0, group]
        keys[1, group] -= ranks.each[rank, 0]
    for _ in range(2):
        order, gains = scratch.order[sort_keys(keys, scratch.order, count)], keys[0]
        _clear(ranks, node.count, side)
        top = 0.0
        for i in range(count - 1):
            _move(ranks, rows, as_int(order[i]), 1.0, side)
            gains[i] = _gain(rules, node, ranks, side, 0.0)
            top = gains[i] if gains[i] > top else top
        for i in range(count):
            scratch.sides[1, i] = 0
        for i in range(count - 1):
            scratch.sides[1, order[i]] = 1
            if gains[i] >= top - 1e-12 * node.loss:
                offer_set(rules, node, column, handicap, gains[i], scratch, count, best)
                break
        for i in range(count):
            keys[0, i] = np.rint(groups[i, 2] / groups[i, 1] * 1e9 * node.weight / node.loss)


@routine
def _label_ranks(ranks: Ranks, rows: np.ndarray, count: int) -> None:
    for group in range(count):
        for i in range(ranks.starts[group], ranks.starts[group + 1]):
            ranks.group[ranks.of_row[rows[i]]] = group


@routine
def _scan_subsets(
    rules: Record,
    node: Record,
    column: int,
    handicap: float,
    rows: np.ndarray,
    ranks: Ranks,
    scratch: Scratch,
    count: int,
    best: Record,
) -> None:
    """Few levels: try every subset, each in O(levels * log n) from the groups' running sums."""
    _label_ranks(ranks, rows, count)
    marks, last = ranks.marks, (node.count - 1) // _STRIDE + 1
    for mark in range(last + 1):
        for group in range(count):
            for k in range(2):
                marks[mark, group, k] = marks[mark - 1, group, k] if mark else 0.0
        for rank in range(max(mark - 1, 0) * _STRIDE, min(mark * _STRIDE, node.count)):
            for k in range(2):
                marks[mark, ranks.group[rank], k] += ranks.each[rank, k]
    for subset in range(1, 1 << (count - 1)):
        n = 0.0
        for i in range(count):
            scratch.sides[1, i] = subset >> i & 1
            n += scratch.groups[i, 0] * (subset >> i & 1)
        if rules.min_rows <= n <= node.count - rules.min_rows:
            loss = _subset_loss(rules.quantile, ranks, node.count, last, count, subset)
            loss += _subset_loss(rules.quantile, ranks, node.count, last, count, ~subset)
            offer_set(
                rules, node, column, handicap, (node.loss - loss) * discount(rules, node, n), scratch, count, best
            )


@routine
def _subset_sums(marks: np.ndarray, mark: int, count: int, subset: int) -> tuple[float, float]:
    weight = total = 0.0
    for group in range(count):
        weight += marks[mark, group, 0] * (subset >> group & 1)
        total += marks[mark, group, 1] * (subset >> group & 1)
    return weight, total


@routine
def _subset_loss(q: float, ranks: Ranks, n: int, last: int, count: int, subset: int) -> float:
    weight, total = _subset_sums(ranks.marks, last, count, subset)
    low, high = as_int(0), last
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (
            (middle, high) if _subset_sums(ranks.marks, middle, count, subset)[0] < q * weight else (low, middle)
        )
    under, total_under = _subset_sums(ranks.marks, low, count, subset)
    rank = low * _STRIDE
    while rank < n - 1:
        inside = subset >> ranks.group[rank] & 1
        if under + inside * ranks.each[rank, 0] >= q * weight:
            break
        under, total_under = under + inside * ranks.each[rank, 0], total_under + inside * ranks.each[rank, 1]
        rank += 1
    return _pinball(q, ranks.y[rank], weight, total, under, total_under)
