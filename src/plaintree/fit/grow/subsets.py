"""Levels under a quantile loss: each one's own quantile, and the gain of any subset of a few without moving rows."""

import numpy as np

from plaintree.fit.grow.gains import BARRED, discount
from plaintree.fit.grow.levels import EQUAL_WEIGHTS
from plaintree.fit.grow.ranks import CHECKPOINT_STEP, FIRST_RANK, Ranks
from plaintree.fit.losses import pinball
from plaintree.runtime.jit import Record, as_int, routine


@routine
def _label_ranks(ranks: Ranks, n_groups: int) -> None:
    for group in range(n_groups):
        for i in range(ranks.starts[group], ranks.starts[group + 1]):
            ranks.group[ranks.in_order[i]] = group


@routine
def group_quantiles(
    params: Record, node: Record, groups: np.ndarray, ranks: Ranks, quantiles: np.ndarray, to_pass: np.ndarray
) -> None:
    _label_ranks(ranks, len(groups))
    for group in range(len(groups)):
        to_pass[group] = params.parameter * groups[group].weight * (1.0 - EQUAL_WEIGHTS)
    for rank in range(FIRST_RANK, FIRST_RANK + node.count):
        own, row = ranks.group[rank], ranks.rows[rank]
        quantiles[own] = row.y if to_pass[own] > 0.0 else quantiles[own]
        to_pass[own] -= row.weight


@routine
def _last_checkpoint(node: Record) -> int:
    return (node.count - 1) // CHECKPOINT_STEP + 1


@routine
def sum_by_group(ranks: Ranks, node: Record, n_groups: int) -> None:
    """Fill the checkpoints, from which `subset_gain` works."""
    _label_ranks(ranks, n_groups)
    for group in range(n_groups):
        ranks.checkpoints[0, group].weight = ranks.checkpoints[0, group].total = 0.0
    for checkpoint in range(_last_checkpoint(node)):
        sums, first = ranks.checkpoints[checkpoint + 1], checkpoint * CHECKPOINT_STEP
        for group in range(n_groups):
            sums[group] = ranks.checkpoints[checkpoint, group]
        for rank in range(FIRST_RANK + first, FIRST_RANK + min(first + CHECKPOINT_STEP, node.count)):
            own, row = sums[ranks.group[rank]], ranks.rows[rank]
            own.weight += row.weight
            own.total += row.weight * row.y


@routine
def subset_gain(params: Record, node: Record, groups: np.ndarray, subset: int, ranks: Ranks) -> float:
    """The gain of parting the groups whose bits are set in `subset` from the rest, in O(levels * log rows)."""
    count = weight = 0.0
    for group in range(len(groups)):
        count += groups[group].count * (subset >> group & 1)
        weight += groups[group].weight * (subset >> group & 1)
    if count < params.min_rows or node.count - count < params.min_rows:
        return BARRED
    loss = _subset_loss(params.parameter, node, len(groups), subset, ranks)
    loss += _subset_loss(params.parameter, node, len(groups), ~subset, ranks)
    return (node.loss - loss) * discount(params, node, count, weight)


@routine
def _subset_sums(checkpoint: np.ndarray, n_groups: int, subset: int) -> tuple[float, float]:
    weight = total = 0.0
    for group in range(n_groups):
        weight += checkpoint[group].weight * (subset >> group & 1)
        total += checkpoint[group].total * (subset >> group & 1)
    return weight, total


@routine
def _subset_loss(quantile: float, node: Record, n_groups: int, subset: int, ranks: Ranks) -> float:
    """Bisect for the last checkpoint under the subset's quantile, and walk on from there."""
    low, high = as_int(0), _last_checkpoint(node)
    weight, total = _subset_sums(ranks.checkpoints[high], n_groups, subset)
    wanted = quantile * weight
    while high - low > 1:
        middle = (low + high) >> 1
        if _subset_sums(ranks.checkpoints[middle], n_groups, subset)[0] < wanted:
            low = middle
        else:
            high = middle
    weight_under, total_under = _subset_sums(ranks.checkpoints[low], n_groups, subset)
    rank = FIRST_RANK + low * CHECKPOINT_STEP
    while rank < FIRST_RANK + node.count - 1:
        row_weight = ranks.rows[rank].weight * (subset >> ranks.group[rank] & 1)
        if weight_under + row_weight >= wanted:
            break
        weight_under += row_weight
        total_under += row_weight * ranks.rows[rank].y
        rank += 1
    return pinball(quantile, ranks.rows[rank].y, weight, total, weight_under, total_under)
