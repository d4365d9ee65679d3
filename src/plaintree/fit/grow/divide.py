"""Send a node's rows to its children, and sum them up."""

from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.losses import settle
from plaintree.fit.grow.records import GAPS_RIGHT, Record
from plaintree.fit.losses import QUANTILE
from plaintree.model.tree import BARS
from plaintree.runtime.jit import as_int, kernel, routine
from plaintree.table.encoded import gather

_CHUNK = 1024


class Permutation(NamedTuple):
    """Row positions with their targets and weights, kept so that each node is one span of them.

    Dividing is stable. Under a quantile loss the rows start in order of their targets, and so stay in it.
    """

    rows: np.ndarray
    y: np.ndarray
    weights: np.ndarray  # empty without weights

    def span(self, start: int, stop: int) -> "Permutation":
        return Permutation(self.rows[start:stop], self.y[start:stop], self.weights[start:stop])

    def copy(self) -> "Permutation":
        return Permutation(self.rows.copy(), self.y.copy(), self.weights.copy())


class Spare(NamedTuple):
    """Room to divide a node."""

    rows: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    values: np.ndarray
    member: np.ndarray  # all zero between uses


def new_spare(size: int, levels: int, weighted: bool) -> Spare:
    weights, member = np.empty(size * weighted), np.zeros(levels + 1, np.uint8)
    return Spare(np.empty(size, np.int32), np.empty(size), weights, np.empty(_CHUNK), member)


@routine
def summarise(rules: Record, node: Record, held: Permutation) -> None:
    """Fill in a node from its span. The sums are compensated, so that row order cannot change a mean."""
    y, weights = held.y[node.start : node.stop], held.weights[node.start : node.stop]
    weight = weight_error = total = total_error = 0.0
    lowest, highest, bars = np.inf, -np.inf, node.bars
    weighted, bar_start, bar_scale = rules.weighted, rules.bar_start, rules.bar_scale
    for bar in range(BARS):
        bars[bar] = 0
    for i in range(len(y)):
        term = value = y[i]
        if weighted:
            term *= weights[i]
            weight, weight_error = _add(weight, weight_error, weights[i])
        total, total_error = _add(total, total_error, term)
        lowest = value if value < lowest else lowest
        highest = value if value > highest else highest
        place = (value - bar_start) * bar_scale
        place = place if place < BARS - 1.0 else BARS - 1.0
        bars[np.uint32(place if place > 0.0 else 0.0)] += 1
    node.count, node.lowest, node.highest = len(y), lowest, highest
    node.weight, node.weight_error = _add(weight if weighted else np.float64(len(y)), 0.0, weight_error)
    node.total, node.total_error = _add(total, 0.0, total_error)
    node.mean = mean = node.total / node.weight if lowest < highest else lowest
    drift = squares = 0.0
    for i in range(len(y)):
        term = (y[i] - mean) * (weights[i] if weighted else 1.0)
        drift += term
        squares += term * (y[i] - mean)
    node.drift = drift / node.weight
    node.squares = abs(squares - drift * node.drift)
    if rules.loss == QUANTILE:
        _take_quantile(rules, node, y, weights)
    settle(rules, node)


@routine
def _add(total: float, error: float, term: float) -> tuple[float, float]:
    """Knuth's two-sum: the rounded sum, and `error` plus what the rounding lost."""
    new = total + term
    taken = new - total
    return new, error + ((total - (new - taken)) + (term - taken))


@routine
def _take_quantile(rules: Record, node: Record, y: np.ndarray, weights: np.ndarray) -> None:
    """The weighted quantile of sorted targets, midway where a whole stretch is optimal, and its pinball loss."""
    low = high = node.highest
    before, wanted, blur = 0.0, rules.quantile * node.weight, 1e-12 * node.weight
    for i in range(len(y)):
        low = y[i] if before < wanted - blur or i == 0 else low
        high = y[i] if before <= wanted + blur else high
        before += weights[i] if rules.weighted else 1.0
    node.value, node.loss = (low + high) / 2.0, 0.0
    for i in range(len(y)):
        miss = (y[i] - node.value) * (weights[i] if rules.weighted else 1.0)
        node.loss += miss * (rules.quantile - (miss < 0.0))


@routine
def divide(
    rules: Record,
    layout: np.ndarray,
    by_set: int,
    node: Record,
    sets: np.ndarray,
    held: Permutation,
    spare: Spare,
    children: np.ndarray,
) -> None:
    """Apply a node's split, note the values on either side of it, and fill in its two `children`.

    Each row is written to both sides and one side's counter moves on, which needs no branch.
    """
    split, member, values, weighted = node.split, spare.member, spare.values, rules.weighted
    rows, y = held.rows[node.start : node.stop], held.y[node.start : node.stop]
    weights = held.weights[node.start : node.stop]
    for i in range(split.set_start, split.set_start + split.set_size):
        member[sets[i]] = 1
    cut, gap = split.cut, np.inf if split.gaps == GAPS_RIGHT else -np.inf
    below, above = -np.inf, np.inf
    n_left = n_right = 0
    for first in range(0, len(rows), _CHUNK):
        chunk = rows[first : first + _CHUNK]
        gather(layout, as_int(split.column), as_int(0), chunk, values)
        for i in range(len(chunk)):
            x = values[i] if values[i] < np.inf else gap
            if by_set:
                right = as_int(member[np.uint32(x if abs(x) < np.inf else len(member) - 1)]) | (x == np.inf)
            else:
                right = as_int(x >= cut)
                on_left, on_right = (x if x < cut else -np.inf), (x if x >= cut else np.inf)
                below = on_left if on_left > below else below
                above = on_right if on_right < above else above
            source, kept, moved = np.uint64(first + i), np.uint64(n_left), np.uint64(n_right)
            rows[kept] = spare.rows[moved] = rows[source]
            y[kept] = spare.y[moved] = y[source]
            if weighted:
                weights[kept] = spare.weights[moved] = weights[source]
            n_left += 1 - right
            n_right += right
    for i in range(n_right):
        rows[np.uint64(n_left + i)], y[np.uint64(n_left + i)] = spare.rows[i], spare.y[i]
    for i in range(n_right * weighted):
        weights[n_left + i] = spare.weights[i]
    for i in range(split.set_start, split.set_start + split.set_size):
        member[sets[i]] = 0
    split.below, split.cut = below, above
    for side in range(2):
        child = children[side]
        child.number = 2 * node.number + 1 + side
        child.start = node.start + side * n_left
        child.stop = node.stop if side else node.start + n_left
        child.priority = split.score if split.score < node.priority else node.priority
        summarise(rules, child, held)


@kernel
def summarise_all(rules: np.ndarray, nodes: np.ndarray, held: Permutation) -> None:
    for i in range(len(nodes)):
        summarise(rules[0], nodes[i], held)


@kernel
def divide_all(
    rules: np.ndarray,
    layout: np.ndarray,
    columns: np.ndarray,
    nodes: np.ndarray,
    chosen: np.ndarray,
    sets: np.ndarray,
    held: Permutation,
    spare: Spare,
    children: np.ndarray,
) -> None:
    for i in range(len(chosen)):
        node = nodes[chosen[i]]
        divide(
            rules[0], layout, columns[node.split.column].by_set, node, sets, held, spare, children[2 * i : 2 * i + 2]
        )


@kernel
def merge_nodes(nodes: np.ndarray, others: np.ndarray) -> None:
    """Add to each node the same node's rows in another partition. Either may be empty."""
    for i in range(len(nodes)):
        node, other = nodes[i], others[i]
        if not node.count:
            nodes[i] = other
        elif other.count:
            old_mean, step = node.mean, (other.mean - node.mean) + (other.drift - node.drift)
            share = other.weight / (node.weight + other.weight)
            node.squares += other.squares + step * step * node.weight * share
            weight, error = _add(node.weight, node.weight_error + other.weight_error, other.weight)
            node.weight, node.weight_error = _add(weight, 0.0, error)
            total, error = _add(node.total, node.total_error + other.total_error, other.total)
            node.total, node.total_error = _add(total, 0.0, error)
            node.lowest, node.highest = min(node.lowest, other.lowest), max(node.highest, other.highest)
            node.mean = node.total / node.weight if node.lowest < node.highest else node.lowest
            node.drift += (old_mean - node.mean) + share * step
            node.count += other.count
            for bar in range(BARS):
                node.bars[bar] += other.bars[bar]


@kernel
def settle_all(rules: np.ndarray, nodes: np.ndarray) -> None:
    for i in range(len(nodes)):
        settle(rules[0], nodes[i])
