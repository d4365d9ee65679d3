"""What a split gains, what is taken off that, and how ties are settled.

The search under linear leaves must agree, so it calls some of these through `in_python`.
"""

import math

import numpy as np

from plaintree.fit.losses import QUANTILE, side_gain
from plaintree.runtime.jit import Record, greater, routine

#: The gain of a split that is not allowed.
BARRED = -np.inf
#: A side counts as at least this share of its node's weight. Below it, the rounding of heavier rows would gain.
LEAST_WEIGHT_SHARE = 1e-18
#: A side with less than this share of its node's targets holds only zeros, but for rounding.
_ONLY_ZEROS = 1e-11
#: The least ratio to a node's mean that a centred sum can tell from zero.
_LEAST_RATIO = 1e-15
#: Gains below these shares of a node's loss are rounding: where they come from sums, and from a difference of losses.
_ROUNDING_OF_SUMS, _ROUNDING_OF_LOSSES = 1e-14, 1e-12
#: Scores are ranked without this many of their last bits, which leaves nine digits.
_UNRANKED_BITS = 22
#: Up to this many levels, and the gaps, are searched subset by subset where no order of them is sure to be best.
FEW_LEVELS = 10
#: Two sides whose weights differ by less than this share are equally heavy.
EQUAL_WEIGHTS = 1e-12


@routine
def split_gain(params: Record, node: Record, count: float, weight: float, total: float, rest: float) -> float:
    """The gain of parting `count` rows, of this weight and centred total, from others of the weight `rest`."""
    if count < params.min_rows or node.count - count < params.min_rows:
        return BARRED
    gain = _gain_of_side(params, node, weight, total) + _gain_of_side(params, node, rest, -total)
    return gain * discount(params, node, count, weight)


@routine
def _gain_of_side(params: Record, node: Record, weight: float, total: float) -> float:
    weight = greater(weight, LEAST_WEIGHT_SHARE * node.weight)
    if params.log_link:
        expected = weight * node.mean
        if params.zeros_barred and expected + total < _ONLY_ZEROS * node.total:
            return BARRED
        if expected + total < _ONLY_ZEROS * expected:  # Rounding must not take a mean below the lowest target.
            total = expected * (greater(node.lowest / node.mean, _LEAST_RATIO * (node.lowest > 0.0)) - 1.0)
    return side_gain(params, node, weight, total)


@routine
def discount(params: Record, node: Record, count: float, weight: float) -> float:
    """The share of a gain that counts. A difference between two sides is as sure as `evidence` rows make it."""
    if params.small_side_penalty == 0.0:
        return 1.0
    if params.evidence_per_weight > 0.0:
        share = weight / node.weight
        evidence = params.evidence_per_weight * weight * (1.0 - share if share < 1.0 else LEAST_WEIGHT_SHARE)
    else:
        evidence = count * (node.count - count) / node.count
    return evidence / (evidence + params.small_side_penalty)


@routine
def squares_between(groups: np.ndarray) -> float:
    """The squares that parting every group from every other would remove."""
    between = 0.0
    for i in range(len(groups)):
        between += groups[i].total * groups[i].total / groups[i].weight
    return between


@routine
def level_penalty(params: Record, node: Record, levels: int, between: float) -> float:
    """What is taken off the gain of a set, in a column of `levels` with the squares `between` them.

    Chance works on the variation within levels, which two rows' worth of the node's own variation steadies.
    """
    if params.level_penalty == 0.0:
        return 0.0
    share_within = abs(1.0 - between / node.squares) + 2.0 / node.count
    noise = share_within * node.loss / (node.count - levels + 2.0)
    return params.level_penalty * chance_gain(levels, params.one_level, noise)


@routine
def tolerance(params: Record, node: Record, score: float) -> float:
    """Scores closer than this are tied. At a score of 0, it is the least gain that is more than rounding."""
    rounding = _ROUNDING_OF_LOSSES if params.loss == QUANTILE else _ROUNDING_OF_SUMS
    return rounding * node.loss + node.slack * (node.slack + math.sqrt(abs(score)))


@routine
def ranked(score: float) -> float:
    """A score rounded so that nodes tied up to rounding are taken in order of their numbers."""
    bits = np.float64(score).view(np.int64) + (1 << (_UNRANKED_BITS - 1))
    return np.int64(bits >> _UNRANKED_BITS << _UNRANKED_BITS).view(np.float64)


@routine
def is_the_set(weight: float, rest_weight: float, has_other: bool, rest_has_other: bool, has_last: bool) -> bool:
    """Whether one side of a split is the set, which goes right, while the rest go left with unseen levels.

    *Other* goes where unseen levels go. Without it the lighter side is the set, or else that of the last level.
    """
    if has_other or rest_has_other:
        return rest_has_other
    if abs(weight - rest_weight) > EQUAL_WEIGHTS * (weight + rest_weight):
        return weight < rest_weight
    return has_last


@routine
def chance_gain(levels: int, one_level: bool, noise: float) -> float:
    """How much more than a column of two levels one of `levels` gains by chance, where one row's loss is `noise`."""
    if levels <= 2:
        return 0.0
    return noise * (2.0 * math.log(levels / 2.0) if one_level else levels - 2.0)
