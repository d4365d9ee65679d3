"""A node's statistics: from its rows, or from those of its parts in several partitions.

Sums are kept to twice the precision of a float, so that neither row order nor partitioning changes a mean.
"""

import math

import numpy as np

from plaintree.fit.losses import QUANTILE, node_loss, pinball, steepness
from plaintree.runtime.jit import Record, add_unordered, greater, kernel, lesser, routine
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.split.gains import EQUAL_WEIGHTS
from plaintree.tree.model import BARS

#: How far our own sums may move the square root of a gain, as a share of that of the node's loss.
_SUMMING_SLACK = 1e-11
#: Under a large offset the targets were rounded before they came here: by this share of it, four units of the last
#: place. However large the offset, slack stops at the second share, or distinct gains would tie.
_TARGET_ROUNDING, _MOST_SLACK = 9e-16, 1e-6


@kernel
def summarise_all(all_params: np.ndarray, nodes: np.ndarray, parents: np.ndarray, permutation: Permutation) -> None:
    """Fill in nodes from their spans. They are the children of `parents` in pairs, or else `parents` is empty."""
    params = all_params[0]
    for i in range(len(nodes)):
        node = nodes[i]
        y, weights = permutation.y[node.start : node.stop], permutation.weights[node.start : node.stop]
        _take_moments(node, y, weights)
        if params.loss == QUANTILE:
            _take_quantile(params, node, y, weights)
        settle(params, node)
        if not len(parents):
            _count_targets(params, node, y)
    for i in range(len(parents)):
        parent, small, large = parents[i], nodes[2 * i], nodes[2 * i + 1]
        if large.count < small.count:
            small, large = large, small
        _count_targets(params, small, permutation.y[small.start : small.stop])
        if parent.count == small.count + large.count:
            for bar in range(BARS):
                large.histogram[bar] = parent.histogram[bar] - small.histogram[bar]
        else:  # The parent has rows in other partitions too.
            _count_targets(params, large, permutation.y[large.start : large.stop])


@routine
def _take_moments(node: Record, y: np.ndarray, weights: np.ndarray) -> None:
    weighted = len(weights) > 0
    lowest, highest = np.inf, -np.inf
    for i in range(len(y)):
        lowest, highest = lesser(lowest, y[i]), greater(highest, y[i])
    node.count, node.lowest, node.highest = len(y), lowest, highest
    if weighted:
        node.weight, node.weight_error = _precise_sum(weights, weights[:0], _largest_term(weights, weights[:0]))
        largest = _largest_term(y, weights)
    else:
        node.weight, node.weight_error = len(y), 0.0
        largest = greater(-lowest, highest)
    node.total, node.total_error = _precise_sum(y, weights, largest)
    node.mean = mean = node.total / node.weight if lowest < highest else lowest

    drift = squares = 0.0
    for i in range(len(y)):
        term = (y[i] - mean) * (weights[i] if weighted else 1.0)
        drift = add_unordered(drift, term)
        squares = add_unordered(squares, term * (y[i] - mean))
    node.drift = drift / node.weight
    node.squares = abs(squares - drift * node.drift)


@routine
def _largest_term(values: np.ndarray, weights: np.ndarray) -> float:
    largest = 0.0
    for i in range(len(values)):
        largest = greater(largest, abs(values[i] * weights[i] if len(weights) else values[i]))
    return largest


@routine
def _precise_sum(values: np.ndarray, weights: np.ndarray, largest: float) -> tuple[float, float]:
    """The weighted sum, and what rounding it lost, given the size of the largest term.

    Adding and removing an anchor rounds each term to a grid so coarse that those parts add up exactly, in any
    order. The remainders are so small that their own rounding does not count.
    """
    anchor = 4.0 * len(values) * largest
    coarse = fine = 0.0
    for i in range(len(values)):
        term = values[i] * weights[i] if len(weights) else values[i]
        on_grid = (term + anchor) - anchor
        coarse = add_unordered(coarse, on_grid)
        fine = add_unordered(fine, term - on_grid)
    return _two_sum(coarse, fine)


@routine
def _two_sum(a: float, b: float) -> tuple[float, float]:
    """Knuth's: the rounded sum, and what the rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


@routine
def _count_targets(params: Record, node: Record, y: np.ndarray) -> None:
    histogram, start, scale = node.histogram, params.bar_start, params.bar_scale
    for bar in range(BARS):
        histogram[bar] = 0
    for i in range(len(y)):
        histogram[np.uint32(greater(lesser((y[i] - start) * scale, BARS - 1.0), 0.0))] += 1


@routine
def _take_quantile(params: Record, node: Record, y: np.ndarray, weights: np.ndarray) -> None:
    """The weighted quantile of sorted targets, midway where a whole stretch is optimal, and its pinball loss."""
    wanted, rounding = params.parameter * node.weight, EQUAL_WEIGHTS * node.weight
    low = high = node.lowest
    passed = 0.0
    for i in range(len(y)):
        if passed > wanted + rounding:
            break
        low = y[i] if passed < wanted - rounding else low
        high = y[i]
        passed += weights[i] if len(weights) else 1.0
    node.value = (low + high) / 2.0
    total = total_under = 0.0
    for i in range(len(y)):
        miss = (y[i] - node.value) * (weights[i] if len(weights) else 1.0)
        total += miss
        total_under += lesser(miss, 0.0)
    node.loss = pinball(params.parameter, 0.0, 0.0, total, 0.0, total_under)


@routine
def settle(params: Record, node: Record) -> None:
    """Derive a node's value, loss and slack from its sums, and leave it unsplit."""
    if params.loss != QUANTILE:
        node.value, node.loss = node.mean, node_loss(params, node)
        node.steepness = steepness(params, node)
    if node.lowest >= node.highest:
        node.loss = 0.0
    rounded = _TARGET_ROUNDING * abs(node.mean) / math.sqrt(node.squares * node.count / node.weight)
    node.slack = (_SUMMING_SLACK + (rounded if rounded < _MOST_SLACK else _MOST_SLACK)) * math.sqrt(node.loss)
    node.split.column, node.split.score, node.split.set_size = -1, 0.0, 0


@kernel
def settle_all(params: np.ndarray, nodes: np.ndarray) -> None:
    for i in range(len(nodes)):
        settle(params[0], nodes[i])


@kernel
def merge_nodes(nodes: np.ndarray, others: np.ndarray) -> None:
    """Add to each node the same node's rows in another partition. Either may be empty."""
    for i in range(len(nodes)):
        if not nodes[i].count:
            nodes[i] = others[i]
        elif others[i].count:
            _merge(nodes[i], others[i])


@routine
def _merge(node: Record, other: Record) -> None:
    old_mean = node.mean
    step = (other.mean - node.mean) + (other.drift - node.drift)
    share = other.weight / (node.weight + other.weight)
    node.squares += other.squares + step * step * node.weight * share
    weight, lost = _two_sum(node.weight, other.weight)
    node.weight, node.weight_error = _two_sum(weight, node.weight_error + other.weight_error + lost)
    total, lost = _two_sum(node.total, other.total)
    node.total, node.total_error = _two_sum(total, node.total_error + other.total_error + lost)
    node.lowest, node.highest = lesser(node.lowest, other.lowest), greater(node.highest, other.highest)
    node.mean = node.total / node.weight if node.lowest < node.highest else node.lowest
    node.drift += (old_mean - node.mean) + share * step
    node.count += other.count
    for bar in range(BARS):
        node.histogram[bar] += other.histogram[bar]
