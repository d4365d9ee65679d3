"""Find the best split of one column, from the sums of its distinct values. Bins count as values.

Columns are offered in order, and a later one must win by more than rounding.
"""

import math

import numpy as np

from plaintree.fit.grow.levels import is_the_set
from plaintree.fit.grow.losses import split_gain, steepness, tolerance
from plaintree.fit.grow.records import FEW_LEVELS, GAPS_LEFT, GAPS_RIGHT, NO_GAPS, Record, Scratch
from plaintree.fit.grow.sorting import sort_keys
from plaintree.runtime.jit import as_int, routine


@routine
def offer_cut(rules: Record, node: Record, column: int, gain: float, cut: float, gaps: int, best: Record) -> None:
    """Keep a threshold split if it is better than `best`, or as good and lower in the same column."""
    blur = tolerance(rules, node, best.score)
    if gain > best.score + blur or (best.column == column and gain >= best.score - blur and cut < best.cut):
        best.column, best.gaps, best.gain, best.score, best.cut = column, gaps, gain, gain, cut


@routine
def scan_numbers(
    rules: Record, node: Record, column: int, about: Record, scratch: Scratch, count: int, best: Record
) -> None:
    """Try every threshold between `count` groups, with the missing one on either side and on its own."""
    groups, after, weighted = scratch.groups, scratch.keys[0], rules.weighted
    gaps = as_int(groups[count - 1, 3] == np.inf)
    present = count - gaps
    gap_count, gap_weight, gap_total = (
        groups[count - 1, 0] * gaps,
        groups[count - 1, 1] * gaps,
        groups[count - 1, 2] * gaps,
    )
    if weighted:  # Subtracting from the node's weight would lose light rows beside heavy ones.
        after[present - 1] = 0.0
        for i in range(present - 1, 0, -1):
            after[i - 1] = after[i] + groups[i, 1]
    reach, bar = steepness(rules, node) * node.weight * (1.0 + 1e-9), best.score
    n = weight = total = 0.0
    rest = node.weight - gap_weight
    for i in range(present - 1 + gaps):
        n += groups[i, 0]
        weight += groups[i, 1]
        total += groups[i, 2]
        beyond = after[i] if weighted else rest - weight
        joined = total + gap_total
        if joined * joined * reach <= bar * (weight + gap_weight) * beyond and (
            not gaps or total * total * reach <= bar * weight * (beyond + gap_weight)
        ):
            continue
        alone = i == present - 1
        for side in range(as_int(alone), 1 + gaps):
            left = 1.0 - side
            sum_left = total + left * gap_total
            if alone or sum_left * about.direction <= 0.0:
                right = beyond + side * gap_weight
                gain = split_gain(rules, node, n + left * gap_count, weight + left * gap_weight, sum_left, right)
                offer_cut(rules, node, column, gain, groups[i + 1, 3], gaps + side, best)
        bar = best.score


@routine
def offer_set(
    rules: Record, node: Record, column: int, handicap: float, gain: float, scratch: Scratch, count: int, best: Record
) -> None:
    """Keep the trial sides if they are better than `best`, or as good with a later level on the right."""
    groups, kept, trial = scratch.groups, scratch.sides[0], scratch.sides[1]
    present = count - (groups[count - 1, 3] == np.inf)
    score, blur = gain - handicap, tolerance(rules, node, best.score)
    better = score > best.score + blur
    if not better and (best.column != column or score < best.score - blur):
        return
    excess, on_right = 0.0, 0
    for i in range(count):
        excess += groups[i, 1] if trial[i] else -groups[i, 1]
        on_right += trial[i] if i < present else 0
    if on_right == 0 or on_right == present:
        flip = on_right > 0  # Missing against present: the set is empty.
    elif rules.one_level:
        flip = False
        if trial[present - 1] and groups[present - 1, 3] == best.other:
            return
    else:
        other = groups[present - 1, 3] == best.other
        last_in = trial[present - 1] > 0
        half = node.weight / 2.0
        flip = not is_the_set(half + excess / 2, half - excess / 2, other and last_in, other and not last_in, last_in)
    last = present - 1
    while not better and last >= 0 and trial[last] ^ flip == kept[last]:
        last -= 1
    if better or (last >= 0 and not kept[last]):
        for i in range(count):
            kept[i] = trial[i] ^ flip
        best.gaps = NO_GAPS if present == count else GAPS_RIGHT if kept[present] else GAPS_LEFT
        best.column, best.gain, best.score, best.cut = column, gain, score, np.inf


@routine
def level_handicap(rules: Record, node: Record, groups: np.ndarray, count: int) -> tuple[float, float]:
    """What a column of these levels would gain by chance alone, times the penalty; and the squares between them.

    Chance works on the variation within levels, which two rows' worth of the node's own variation steadies.
    """
    between = 0.0
    for i in range(count):
        between += groups[i, 2] * groups[i, 2] / groups[i, 1]
    if count <= 2 or rules.level_penalty == 0.0:
        return 0.0, between
    noise = (abs(1.0 - between / node.squares) + 2.0 / node.count) / (node.count - count + 2.0) * node.loss
    freedom = 2.0 * math.log(count / 2.0) if rules.one_level else count - 2.0
    return rules.level_penalty * freedom * noise, between


@routine
def scan_levels(rules: Record, node: Record, column: int, scratch: Scratch, count: int, best: Record) -> None:
    """Try sets of `count` groups. If the column wins, `scratch.sides[0]` says which go right."""
    groups, trial = scratch.groups, scratch.sides[1]
    present = count - (groups[count - 1, 3] == np.inf)
    handicap, between = level_handicap(rules, node, groups, count)
    bar = best.score + handicap
    if between * steepness(rules, node) <= bar:
        return
    for i in range(count):
        trial[i] = 0
    if rules.one_level:
        for gap in range(1 + count - present):
            for i in range(present + gap):
                join = gap * (i < present)  # The missing group joins a level, or at i == present stands alone.
                n, weight = (groups[i, 0] + join * groups[count - 1, 0], groups[i, 1] + join * groups[count - 1, 1])
                total = groups[i, 2] + join * groups[count - 1, 2]
                gain = split_gain(rules, node, n, weight, total, node.weight - weight + 1e-16 * node.weight)
                if gain > bar:
                    trial[count - 1], trial[i] = gap, 1
                    offer_set(rules, node, column, handicap, gain, scratch, count, best)
                    trial[count - 1] = trial[i] = 0
        return

    # Some prefix of the levels in order of their means is optimal. Means equal up to rounding keep level order.
    grain = 1e9 / math.sqrt(node.squares / node.weight)
    for i in range(count):
        scratch.keys[0, i] = np.rint(groups[i, 2] / groups[i, 1] * grain)
    order, gains = scratch.order[sort_keys(scratch.keys, scratch.order, count)], scratch.keys[0]
    gains[count - 1] = 0.0
    for i in range(count - 1, 0, -1):
        gains[i - 1] = gains[i] + groups[order[i], 1]
    n = weight = total = top = 0.0
    barred = False
    for i in range(count - 1):
        n += groups[order[i], 0]
        weight += groups[order[i], 1]
        total += groups[order[i], 2]
        gains[i] = split_gain(rules, node, n, weight, total, gains[i])
        top = gains[i] if gains[i] > top else top
        barred |= gains[i] < 0.0
    top -= tolerance(rules, node, top)
    for i in range(count - 1):
        trial[order[i]] = 1
        if gains[i] >= top and gains[i] > bar:
            offer_set(rules, node, column, handicap, gains[i], scratch, count, best)
    if barred and present <= FEW_LEVELS and rules.level_penalty == 0.0:
        _scan_subsets(rules, node, column, handicap, scratch, count, best)


@routine
def _scan_subsets(
    rules: Record, node: Record, column: int, handicap: float, scratch: Scratch, count: int, best: Record
) -> None:
    """Where a prefix is barred, by its size or for holding only zeros, the best set need not be a prefix."""
    groups = scratch.groups
    for subset in range(1, 1 << (count - 1)):
        n = left = total = right = 0.0
        for i in range(count):
            scratch.sides[1, i] = inside = subset >> i & 1
            n += inside * groups[i, 0]
            left += inside * groups[i, 1]
            total += inside * groups[i, 2]
            right += (1 - inside) * groups[i, 1]
        offer_set(rules, node, column, handicap, split_gain(rules, node, n, left, total, right), scratch, count, best)
