"""What a split gains under the losses that need only sums: squared error and Poisson deviance.

A split is given by its left side's weight and its sum of targets, centred on the node's mean.
"""

import math

from plaintree.fit.grow.records import Record
from plaintree.fit.losses import POISSON, QUANTILE
from plaintree.runtime.jit import routine


@routine
def side_gain(rules: Record, node: Record, weight: float, total: float) -> float:
    """The loss removed by giving some rows their own mean. It is convex in (weight, total)."""
    least = 1e-18 * node.weight  # Below this, the rounding in heavier rows' sums would pass for a gain.
    weight = weight if weight > least else least
    if rules.loss != POISSON:
        return total * total / weight
    expected = weight * node.mean
    return 2.0 * ((expected + total) * math.log1p(total / expected) - total)


@routine
def steepness(rules: Record, node: Record) -> float:
    """A factor `f` for which `side_gain <= f * total**2 / weight`, so that most splits need no closer look."""
    return 2.0 / node.mean if rules.loss == POISSON else 1.0


@routine
def split_gain(rules: Record, node: Record, count: float, left: float, total: float, right: float) -> float:
    """The gain of sending `count` rows of weight `left` one way and weight `right` the other; -1 if barred."""
    if count < rules.min_rows or node.count - count < rules.min_rows:
        return -1.0
    if rules.loss == POISSON:
        nothing = 1e-11 * node.total  # A side of only zeros would predict zero.
        if left * node.mean + total < nothing or right * node.mean - total < nothing:
            return -1.0
    gain = side_gain(rules, node, left, total) + side_gain(rules, node, right, -total)
    return gain * discount(rules, node, count) if rules.caution else gain


@routine
def discount(rules: Record, node: Record, count: float) -> float:
    """The share of a gain that counts. A difference between two sides is as sure as `evidence` rows make it."""
    evidence = count * (node.count - count) / node.count
    return evidence / (evidence + rules.caution)


@routine
def tolerance(rules: Record, node: Record, score: float) -> float:
    """Scores closer than this are tied. At a score of 0, it is the least gain that is more than rounding."""
    least = (1e-12 if rules.loss == QUANTILE else 1e-14) * node.loss
    return least + node.slack * (node.slack + math.sqrt(abs(score)))


@routine
def settle(rules: Record, node: Record) -> None:
    """Derive a node's scale and slack from its sums, and leave it unsplit."""
    if rules.loss != QUANTILE:
        node.value = node.mean
        node.loss = node.squares / node.mean if rules.loss == POISSON else node.squares
    if node.lowest >= node.highest:
        node.loss = 0.0
    # Under a large offset the targets were rounded before they came here, by far more than our sums round.
    blur = 9e-16 * abs(node.mean) / math.sqrt(node.squares * node.count / node.weight)
    node.slack = (1e-11 + (blur if blur < 1e-6 else 1e-6)) * math.sqrt(node.loss)
    node.split.column = -1
    node.split.score = 0.0
    node.split.set_size = 0
