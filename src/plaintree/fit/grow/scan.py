"""Find the best split of one column, from a node's groups of equal values. Bins count as values.

Columns are scanned in order, and a later one must win by more than rounding. Each scan takes `ranks`, which is
None where sums decide a gain; Numba compiles the two cases apart, so neither pays for the other.
"""

import numpy as np

from plaintree.fit.grow.gains import BARRED, split_gain, tolerance
from plaintree.fit.grow.levels import EQUAL_WEIGHTS
from plaintree.fit.grow.ranks import Ranks, gain_of_sides, index_groups, move_groups, side_losses, start_over
from plaintree.fit.grow.records import GAPS_LEFT, GAPS_RIGHT, NEUTRAL, NO_GAPS, Scratch
from plaintree.fit.grow.sets import count_present, keep_trial, scan_sets, trial_gain
from plaintree.runtime.jit import Record, as_int, greater, inlined, routine

#: A bound is loosened by this factor, so that its own rounding cannot rule out the best split.
_LOOSENED = 1.0 + 1e-9
#: A stride covers about this share of the loss by which the last threshold fell short, so few are taken back.
_STRIDE_SHARE = 0.6
#: The first four levels, which are enough for the parity of five columns.
_NODES_NEAR_THE_ROOT = 15


@inlined
def scan_column(
    params: Record,
    node: Record,
    column: Record,
    groups: np.ndarray,
    scratch: Scratch,
    best: Record,
    ranks: Ranks | None,
) -> None:
    """Replace `best` if the groups can be split better.

    Where a set wins, `scratch.goes_right` says which groups are in it.
    """
    if ranks is not None:
        index_groups(ranks, groups)
    if column.by_set:
        scan_sets(params, node, column, groups, scratch, best, ranks)
    elif ranks is None:
        _scan_thresholds(params, node, column, groups, scratch.keys[0], best)
    else:
        _scan_ranked_thresholds(params, node, column, groups, best, ranks)
    if best.score == 0.0 and (ranks is None or _is_worth_a_neutral_split(params, node)):
        _offer_neutral(params, node, column, groups, scratch, best, ranks)


@routine
def _offer_cut(params: Record, node: Record, column: Record, gain: float, cut: float, gaps: int, best: Record) -> bool:
    """Keep a threshold if it is better than `best`, or as good and lower in the same column. Says whether it is."""
    tie = tolerance(params, node, best.score)
    as_good_and_lower = best.column == column.index and gain >= best.score - tie and cut < best.cut
    if gain > best.score + tie or as_good_and_lower:
        best.column, best.gaps, best.cut = column.index, gaps, cut
        best.gain = best.score = gain
        return True
    return False


@routine
def _scan_thresholds(
    params: Record, node: Record, column: Record, groups: np.ndarray, weights_after: np.ndarray, best: Record
) -> None:
    """Try every threshold, with the gaps on either side; and the gaps on their own."""
    present, weighted = count_present(groups), params.weighted
    if weighted:  # Subtracting from the node's weight would lose light rows beside heavy ones.
        weights_after[present - 1] = 0.0
        for i in range(present - 1, 0, -1):
            weights_after[i - 1] = weights_after[i] + groups[i].weight

    # A split gains at most `reach * total**2 / (left weight * right weight)`, which clears most without a division.
    whole, reach, gap = node.weight, node.steepness * node.weight * _LOOSENED, groups[len(groups) - 1]
    for turn in range(1 + len(groups) - present):
        gaps = NO_GAPS if present == len(groups) else GAPS_LEFT + turn
        count = weight = total = 0.0
        if gaps == GAPS_LEFT:
            count, weight, total = gap.count, gap.weight, gap.total
        gap_weight_right = gap.weight if gaps == GAPS_RIGHT else 0.0
        to_beat = best.score - (tolerance(params, node, best.score) if best.column == column.index else 0.0)
        for i in range(present if gaps == GAPS_RIGHT else present - 1):
            count += groups[i].count
            weight += groups[i].weight
            total += groups[i].total
            rest = weights_after[i] + gap_weight_right if weighted else whole - weight
            if total * total * reach > to_beat * weight * rest and (
                total * column.direction <= 0.0 or i == present - 1
            ):
                gain = split_gain(params, node, count, weight, total, rest)
                if _offer_cut(params, node, column, gain, groups[i + 1].value, gaps, best):
                    to_beat = best.score


@routine
def _scan_ranked_thresholds(
    params: Record, node: Record, column: Record, groups: np.ndarray, best: Record, ranks: Ranks
) -> None:
    """The same under a quantile loss, in strides.

    A side's loss only grows with its rows. So no threshold within a stride loses less than the left side did before
    it plus the right side after it. Where that leaves a chance of winning, the stride is taken back and halved.
    """
    present = count_present(groups)
    stride_a_loss, to_tie = _STRIDE_SHARE * len(groups) / node.loss, _least_offer(params, node, best)
    for turn in range(1 + len(groups) - present):
        gaps = NO_GAPS if present == len(groups) else GAPS_LEFT + turn
        start_over(ranks, node)
        if gaps == GAPS_LEFT:
            move_groups(ranks, present, present + 1, 1.0)
        last = present if gaps == GAPS_RIGHT else present - 1
        moved, stride, left_before = as_int(0), 1, 0.0
        while moved < last:
            stop = moved + stride if moved + stride < last else last
            move_groups(ranks, moved, stop, 1.0)
            left, right = side_losses(params, ranks)
            if stop - moved > 1 and node.loss - left_before - right >= to_tie:
                move_groups(ranks, moved, stop, -1.0)
                stride = (stop - moved) // 2
                continue
            shortfall = to_tie - (node.loss - left - right)
            if shortfall <= 0.0:
                gain = gain_of_sides(params, node, ranks, column.direction if stop < present else 0.0)
                _offer_cut(params, node, column, gain, groups[stop].value, gaps, best)
                to_tie = _least_offer(params, node, best)
            moved, left_before = stop, left
            stride = 1 + as_int(shortfall * stride_a_loss) if shortfall > 0.0 else 1


@routine
def _least_offer(params: Record, node: Record, best: Record) -> float:
    """Safely below any gain that could tie with `best`, or that is more than rounding."""
    tie = tolerance(params, node, best.score)
    return greater(best.score - 2.0 * tie, tie / 2.0)


@routine
def _is_worth_a_neutral_split(params: Record, node: Record) -> bool:
    """Where most targets equal the quantile, as zeros may, no split gains and neutral ones would never end.

    So a tuned fit takes one under another only near the root.
    """
    return params.small_side_penalty == 0.0 or node.priority > NEUTRAL or node.number < _NODES_NEAR_THE_ROOT


@routine
def _offer_neutral(
    params: Record,
    node: Record,
    column: Record,
    groups: np.ndarray,
    scratch: Scratch,
    best: Record,
    ranks: Ranks | None,
) -> None:
    """Where nothing gains, part the groups as evenly as their order allows: splits under that one may gain."""
    count, singly = len(groups), column.by_set and params.one_level
    chosen, least_excess = -1, np.inf
    rows = weight = 0.0
    for i in range(count - 1):
        rows = groups[i].count + (0.0 if singly else rows)
        weight = groups[i].weight + (0.0 if singly else weight)
        excess = abs(2.0 * weight / node.weight - 1.0)
        allowed = params.min_rows <= rows <= node.count - params.min_rows
        if allowed and excess < least_excess - EQUAL_WEIGHTS and not (singly and groups[i].value == column.other):
            chosen, least_excess = i, excess
    if chosen < 0:
        return
    for i in range(count):
        scratch.trial[i] = i == chosen if singly else i <= chosen
    gain = trial_gain(params, node, groups, scratch.trial, ranks)
    if gain == BARRED or gain > tolerance(params, node, 0.0):  # A penalty or a constraint turned it down.
        return
    if column.by_set:
        keep_trial(params, column, groups, scratch.trial, scratch.goes_right, best)
    else:
        best.column, best.cut = column.index, groups[chosen + 1].value
        best.gaps = NO_GAPS if count_present(groups) == count else GAPS_RIGHT
    best.gain, best.score = 0.0, NEUTRAL
