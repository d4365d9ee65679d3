"""Bound what a split inside a bin can gain, from the bin's sums alone. Rounding may only loosen a bound."""

import math
from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.gains import LEAST_WEIGHT_SHARE
from plaintree.fit.losses import side_gain
from plaintree.runtime.jit import Record, as_int, greater, lesser, routine

#: A bound need only come within this share of the score to beat, which covers the rounding of its own arithmetic.
_MARGIN = 1e-6
#: The most that rounding takes from a bin's squares, as a share of all the squares that went into its histogram.
_SQUARES_ROUNDING = 1e-14
#: The most that rounding adds to the weight after a bin, as a share of the node's.
_WEIGHT_ROUNDING = 1e-13


class _Bin(NamedTuple):
    """A bin's sums and those of the rows to its left, centred on the node's mean."""

    weight_before: float
    total_before: float
    weight: float
    total: float
    stray: float  # how far the total of some of its rows can be from their share of `total`


@routine
def mark_bins(
    params: Record,
    node: Record,
    header: Record,
    direction: float,
    to_beat: float,
    bins: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Mark the bins inside which a split might reach `to_beat`, with the gaps on either side, and count their rows.

    `bins` are one column's sums, whether each may hold several values, and the marks.
    """
    sums, mixed, marks = bins
    gap, n_rows = len(sums) - 1, 0
    offset = node.mean - header.centre + node.drift
    whole, least, reach = node.weight, params.least_weight, node.steepness * node.weight
    rounding, to_reach = _SQUARES_ROUNDING * header.magnitude, to_beat * (1.0 - _MARGIN)
    for slot in range(len(sums)):
        marks[slot] = 0
    for gaps_left in range(1 + (sums[gap].count > 0.0)):
        weight_before = gaps_left * sums[gap].weight
        total_before = gaps_left * (sums[gap].total - sums[gap].weight * offset)
        for slot in range(gap):
            own = sums[slot]
            weight, total = own.weight, own.total - own.weight * offset
            stray = math.sqrt(abs(weight * (own.squares + rounding) - own.total * own.total)) / 2.0
            # The second bound of `_may_reach` at its loosest, which clears most bins without a division.
            farthest = greater(abs(total_before), abs(total_before + total)) + stray
            first, last = weight_before + least, weight_before + weight - least
            near = farthest * farthest * reach >= to_reach * lesser(first * (whole - first), last * (whole - last))
            if near & mixed[slot] & (own.count > 1.0) and not marks[slot]:
                about = _Bin(weight_before, total_before, weight, total, stray)
                if to_reach == 0.0 or _may_reach(params, node, direction, about, to_reach):
                    marks[slot] = 1
                    n_rows += as_int(own.count)
            weight_before += weight
            total_before += total
    return n_rows


@routine
def _may_reach(params: Record, node: Record, direction: float, about: _Bin, score: float) -> bool:
    """Whether a split inside a bin might gain `score`.

    Two bounds must both allow it. First, parting the bin's rows one by one gains no less. Second, the left
    side's (weight, total) stays in a parallelogram, and a convex gain peaks at one of its corners.
    Outside its domain a gain is NaN, which rules nothing out.
    """
    weight_before, total_before, weight, total, stray = about
    least = params.least_weight
    weight_after = node.weight * (1.0 - _WEIGHT_ROUNDING) - weight_before - weight
    one_by_one = node.steepness * (4.0 * stray * stray + total * total) / weight
    one_by_one += _gain(params, node, weight_before, total_before) if weight_before > 0.0 else 0.0
    one_by_one += _gain(params, node, greater(weight_after, least), -total_before - total)
    if one_by_one < score:
        return False
    for corner in range(4):
        taken = least if corner & 1 else weight - least
        left_total = total_before + taken * total / weight + (stray if corner & 2 else -stray)
        if left_total * direction <= 0.0:
            gain = _gain(params, node, weight_before + taken, left_total)
            gain += _gain(params, node, greater(weight_after + weight - taken, least), -left_total)
            if not gain < score:
                return True
    return False


@routine
def _gain(params: Record, node: Record, weight: float, total: float) -> float:
    return side_gain(params, node, greater(weight, LEAST_WEIGHT_SHARE * node.weight), total)
