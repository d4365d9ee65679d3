"""Find the best split of one column, from a node's groups of equal values. Bins count as values.

A column with an order is split at a threshold, and any other by a set of levels, among which the gaps count as one.

Columns are scanned in order, and a later one must win by more than rounding. Each scan takes `ranks`, which is
None where sums decide a gain; Numba compiles the two cases apart, so neither pays for the other.
"""

import math
from typing import NamedTuple

import numpy as np

from plaintree.runtime.jit import Record, as_int, greater, inlined, routine
from plaintree.tree.grow.records import GAPS_LEFT, GAPS_RIGHT, NEUTRAL, NO_GAPS, Scratch
from plaintree.tree.grow.split.gains import (
    BARRED,
    EQUAL_WEIGHTS,
    FEW_LEVELS,
    is_the_set,
    level_penalty,
    split_gain,
    squares_between,
    tolerance,
)
from plaintree.tree.grow.split.quantiles import (
    Ranks,
    gain_of_sides,
    group_quantiles,
    index_groups,
    move_groups,
    side_losses,
    start_over,
    subset_gain,
    sum_by_group,
)
from plaintree.tree.grow.split.sorting import sort_keys

#: A bound is loosened by this factor, so that its own rounding cannot rule out the best split.
_LOOSENED = 1.0 + 1e-9
#: A stride covers about this share of the loss by which the last threshold fell short, so few are taken back.
_STRIDE_SHARE = 0.6
#: The first four levels, which are enough for the parity of five columns.
_NODES_NEAR_THE_ROOT = 15
#: Means are compared in steps of one over this, in units of the node's spread, so that rounding cannot order them.
_MEAN_STEPS = 1e9
#: The share of a node's weight that rounding may take from the weight of all levels but one.
_WEIGHT_ROUNDING = 1e-16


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
        _scan_sets(params, node, column, groups, scratch, best, ranks)
    elif ranks is None:
        _scan_thresholds(params, node, column, groups, scratch.keys[0], best)
    else:
        _scan_ranked_thresholds(params, node, column, groups, best, ranks)
    if best.score == 0.0 and (ranks is None or _is_worth_a_neutral_split(params, node)):
        _offer_neutral(params, node, column, groups, scratch, best, ranks)


@routine
def _sides_for_gaps(has_gaps: bool) -> range:
    first, last = (GAPS_LEFT, GAPS_RIGHT) if has_gaps else (NO_GAPS, NO_GAPS)
    return range(first, last + 1)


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

    # A split gains at most `curvature * total**2 / (left weight * right weight)`, which clears most without a division.
    whole, curvature, gap = node.weight, node.steepness * node.weight * _LOOSENED, groups[len(groups) - 1]
    for gaps in _sides_for_gaps(present < len(groups)):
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
            may_win = total * total * curvature > to_beat * weight * rest
            # A monotone constraint does not bind the last split, which parts off only the gaps.
            if may_win and (total * column.direction <= 0.0 or i == present - 1):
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
    for gaps in _sides_for_gaps(present < len(groups)):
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
    gain = _trial_gain(params, node, groups, scratch.trial, ranks)
    if gain == BARRED or gain > tolerance(params, node, 0.0):  # A penalty or a constraint turned it down.
        return
    if column.by_set:
        _keep_trial(params, column, groups, scratch.trial, scratch.goes_right, best)
    else:
        best.column, best.cut = column.index, groups[chosen + 1].value
        best.gaps = NO_GAPS if count_present(groups) == count else GAPS_RIGHT
    best.gain, best.score = 0.0, NEUTRAL


class _SetSearch(NamedTuple):
    """One column of one node, whose sets are tried against the best split so far."""

    params: Record
    node: Record
    column: Record
    best: Record
    penalty: float  # taken off each gain


@routine
def count_present(groups: np.ndarray) -> int:
    """The groups other than that of the gaps."""
    return len(groups) - (groups[len(groups) - 1].value == np.inf)


@inlined
def _scan_sets(
    params: Record,
    node: Record,
    column: Record,
    groups: np.ndarray,
    scratch: Scratch,
    best: Record,
    ranks: Ranks | None,
) -> None:
    keys = scratch.keys[0]
    between = squares_between(groups)
    search = _SetSearch(params, node, column, best, level_penalty(params, node, len(groups), between))
    if ranks is None and between * node.steepness <= best.score + search.penalty:
        return
    if params.one_level:
        _scan_single_levels(search, groups, scratch.trial, scratch.goes_right, ranks)
        return

    # Where sums decide, some prefix of the levels in order of their means is best, unless a prefix is barred.
    # Under a quantile loss no order is sure to hold the best set.
    few = count_present(groups) <= FEW_LEVELS
    try_every_subset = few
    if ranks is None:
        _round_means(groups, math.sqrt(node.squares / node.weight), keys)
        barred = _scan_prefixes(search, groups, scratch, ranks)
        try_every_subset = few and barred and params.level_penalty == 0.0
    elif not few:
        group_quantiles(params, node, groups, ranks, keys, scratch.keys[1])
        _scan_prefixes(search, groups, scratch, ranks)
        _round_means(groups, node.loss / node.weight, keys)
        _scan_prefixes(search, groups, scratch, ranks)
    if try_every_subset:
        _scan_subsets(search, groups, scratch.trial, scratch.goes_right, ranks)


@routine
def _round_means(groups: np.ndarray, spread: float, keys: np.ndarray) -> None:
    scale = _MEAN_STEPS / spread
    for i in range(len(groups)):
        keys[i] = np.rint(groups[i].total / groups[i].weight * scale)


@routine
def _scan_single_levels(
    search: _SetSearch, groups: np.ndarray, trial: np.ndarray, goes_right: np.ndarray, ranks: Ranks | None
) -> None:
    """Try each level on its own, then each with the gaps, then the gaps alone."""
    params, node, column, best, penalty = search
    present, last = count_present(groups), len(groups) - 1
    to_beat = best.score + penalty
    for i in range(len(groups)):
        trial[i] = 0
    for with_gaps in range(2 if present < len(groups) else 1):
        if ranks is not None:
            start_over(ranks, node)
            move_groups(ranks, present, present + with_gaps, 1.0)
        for level in range(present + with_gaps):
            if groups[level].value == column.other:  # It would go right, but must go where unseen levels do.
                continue
            is_level = level < present  # Otherwise it is the gaps, which are counted or moved already.
            if ranks is None:
                joined = with_gaps if is_level else 0
                count = groups[level].count + joined * groups[last].count
                weight = groups[level].weight + joined * groups[last].weight
                total = groups[level].total + joined * groups[last].total
                rest = node.weight - weight + _WEIGHT_ROUNDING * node.weight
                gain = split_gain(params, node, count, weight, total, rest)
            else:
                stop = level + 1 if is_level else level
                move_groups(ranks, level, stop, 1.0)
                gain = gain_of_sides(params, node, ranks, 0.0)
                move_groups(ranks, level, stop, -1.0)
            if gain > to_beat:
                trial[last] = with_gaps
                trial[level] = 1
                _offer_trial(search, gain, groups, trial, goes_right)
                trial[last] = trial[level] = 0
                to_beat = greater(to_beat, gain - 2.0 * tolerance(params, node, gain))


@routine
def _scan_prefixes(search: _SetSearch, groups: np.ndarray, scratch: Scratch, ranks: Ranks | None) -> bool:
    """Try the prefixes of the levels in order of `scratch.keys[0]`, and say whether any was barred."""
    params, node, _, best, penalty = search
    count, trial = len(groups), scratch.trial
    order = scratch.order[sort_keys(scratch.keys, scratch.order, count)]
    gains, weights_after = scratch.keys[0], scratch.keys[1]
    weights_after[count - 1] = 0.0
    for i in range(count - 1, 0, -1):
        weights_after[i - 1] = weights_after[i] + groups[order[i]].weight
    if ranks is not None:
        start_over(ranks, node)

    rows = weight = total = top = 0.0
    barred = False
    for i in range(count - 1):
        level = as_int(order[i])
        if ranks is None:
            rows += groups[level].count
            weight += groups[level].weight
            total += groups[level].total
            gains[i] = split_gain(params, node, rows, weight, total, weights_after[i])
        else:
            move_groups(ranks, level, level + 1, 1.0)
            gains[i] = gain_of_sides(params, node, ranks, 0.0)
        top = gains[i] if gains[i] > top else top
        barred |= gains[i] == BARRED

    # An offer takes a pass over the levels, so only the top prefixes are offered.
    to_tie = top - tolerance(params, node, top)
    to_beat = best.score + penalty if ranks is None else 0.0
    for i in range(count):
        trial[i] = 0
    for i in range(count - 1):
        trial[order[i]] = 1
        if gains[i] >= to_tie and gains[i] > to_beat:
            _offer_trial(search, gains[i], groups, trial, scratch.goes_right)
            if ranks is not None:  # Under a quantile loss, most of the prefixes may tie.
                break
    return barred


@routine
def _scan_subsets(
    search: _SetSearch, groups: np.ndarray, trial: np.ndarray, goes_right: np.ndarray, ranks: Ranks | None
) -> None:
    params, node = search.params, search.node
    if ranks is not None:
        sum_by_group(ranks, node, len(groups))
    for subset in range(1, 1 << (len(groups) - 1)):
        for i in range(len(groups)):
            trial[i] = (subset >> i) & 1
        if ranks is None:
            gain = _trial_gain(params, node, groups, trial, ranks)
        else:
            gain = subset_gain(params, node, groups, subset, ranks)
        _offer_trial(search, gain, groups, trial, goes_right)


@routine
def _trial_gain(params: Record, node: Record, groups: np.ndarray, trial: np.ndarray, ranks: Ranks | None) -> float:
    """The gain of parting the groups marked in `trial` from the rest."""
    if ranks is not None:
        start_over(ranks, node)
        for i in range(len(groups)):
            move_groups(ranks, i, i + trial[i], 1.0)
        return gain_of_sides(params, node, ranks, 0.0)
    count = weight = total = rest = 0.0
    for i in range(len(groups)):
        count += trial[i] * groups[i].count
        weight += trial[i] * groups[i].weight
        total += trial[i] * groups[i].total
        rest += (1.0 - trial[i]) * groups[i].weight
    return split_gain(params, node, count, weight, total, rest)


@routine
def _offer_trial(search: _SetSearch, gain: float, groups: np.ndarray, trial: np.ndarray, kept: np.ndarray) -> None:
    """Keep the trial if it is better than the best split, or as good and puts a later level on the right."""
    params, node, column, best, penalty = search
    score, tie = gain - penalty, tolerance(params, node, best.score)
    if not score > best.score + tie:
        if best.column != column.index or not score >= best.score - tie:
            return
        flipped = not _is_trial_the_set(params, column, groups, trial)
        last = count_present(groups) - 1  # Find the last level that the two send different ways.
        while last >= 0 and (trial[last] ^ flipped) == kept[last]:
            last -= 1
        if last < 0 or kept[last]:
            return
    _keep_trial(params, column, groups, trial, kept, best)
    best.gain, best.score = gain, score


@routine
def _keep_trial(
    params: Record, column: Record, groups: np.ndarray, trial: np.ndarray, goes_right: np.ndarray, best: Record
) -> None:
    flipped, present = not _is_trial_the_set(params, column, groups, trial), count_present(groups)
    for i in range(len(groups)):
        goes_right[i] = trial[i] ^ flipped
    best.column, best.cut = column.index, np.inf
    best.gaps = NO_GAPS if present == len(groups) else GAPS_RIGHT if goes_right[present] else GAPS_LEFT


@routine
def _is_trial_the_set(params: Record, column: Record, groups: np.ndarray, trial: np.ndarray) -> bool:
    """Whether the groups marked in `trial` go right, and not the others."""
    present, levels = count_present(groups), 0
    weight = rest = 0.0
    for i in range(len(groups)):
        weight += trial[i] * groups[i].weight
        rest += (1.0 - trial[i]) * groups[i].weight
        levels += trial[i] * (i < present)
    if levels == 0 or levels == present:  # Missing against present: the set is empty.
        return levels == 0
    if params.one_level:
        return True
    has_last, last_is_other = trial[present - 1] > 0, groups[present - 1].value == column.other
    return is_the_set(weight, rest, last_is_other and has_last, last_is_other and not has_last, has_last)
