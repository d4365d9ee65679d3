"""The two sides of a split under a quantile loss, absolute error included, as rows move between them.

A node's rows stand in order of their targets, so a row's place is its rank. One bit a rank says which side has it.
Each side keeps a pointer to its quantile and the sums of its rows under that. A move is a few additions, and a
pointer then has only a few steps to go:

    rank   0 1 | 2 3 4 5 6 7 8 | 9 10
    left   1 0 | 0 1 1 0 0 1 0 | 1 0      the outer two at each end stop the pointers
                     ^L  ^R

Any subset of a few levels is judged without moving rows, from each level's running sums over the ranks.
"""

from typing import NamedTuple

import numpy as np

from plaintree.fit.losses import pinball
from plaintree.runtime.jit import Record, as_int, leading_zeros, routine, trailing_zeros, unsigned
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.split.gains import BARRED, EQUAL_WEIGHTS, FEW_LEVELS, discount

#: The rank of a node's lowest target.
FIRST_RANK = 2
#: Subsets of few levels are judged from running sums kept at every so many ranks.
CHECKPOINT_STEP = 16
_LEFT, _RIGHT, _WHOLE = 0, 1, 2

#: Targets and totals are centred on the node's quantile, and totals are weighted.
_ROW = np.dtype([("y", "f8"), ("weight", "f8")])
_SUMS = np.dtype([("weight", "f8"), ("total", "f8")])
_SIDE = np.dtype(
    [
        ("count", "f8"),
        ("weight", "f8"),
        ("total", "f8"),
        ("pointer", "i8"),
        ("weight_under", "f8"),  # of its rows of a rank below the pointer
        ("total_under", "f8"),
    ]
)


class Ranks(NamedTuple):
    """Room for one node, and one of its columns at a time."""

    rows: np.ndarray  # _ROW, by rank
    of_row: np.ndarray  # each row's rank
    in_order: np.ndarray  # the ranks, in the order of the column's values
    starts: np.ndarray  # where each group starts in `in_order`
    on_left: np.ndarray  # a bit a rank
    sides: np.ndarray  # _SIDE: the left, the right, and the whole node
    group: np.ndarray  # by rank
    checkpoints: np.ndarray  # (checkpoints, groups) _SUMS over the lower ranks


def new_ranks(size: int) -> Ranks:
    size += 2 * FIRST_RANK
    return Ranks(
        rows=np.empty(size, _ROW),
        of_row=np.empty(size, np.uint32),
        in_order=np.empty(size, np.uint32),
        starts=np.empty(size, np.uint32),
        on_left=np.empty(size // 64 + 1, np.int64),
        sides=np.zeros(3, _SIDE),
        group=np.empty(size, np.uint32),
        checkpoints=np.empty((size // CHECKPOINT_STEP + 2, FEW_LEVELS + 1), _SUMS),
    )


@routine
def rank_node(params: Record, node: Record, permutation: Permutation, ranks: Ranks) -> None:
    whole = ranks.sides[_WHOLE]
    whole.count, whole.pointer = node.count, FIRST_RANK
    whole.weight = whole.total = whole.weight_under = whole.total_under = 0.0
    for i in range(node.count):
        row = ranks.rows[FIRST_RANK + i]
        ranks.of_row[permutation.rows[node.start + i]] = FIRST_RANK + i
        row.y = permutation.y[node.start + i] - node.value
        row.weight = permutation.weights[node.start + i] if params.weighted else 1.0
        whole.weight += row.weight
        whole.total += row.weight * row.y
        if row.y < 0.0:
            whole.pointer, whole.weight_under, whole.total_under = FIRST_RANK + i + 1, whole.weight, whole.total
    for i in range(FIRST_RANK):
        low, high = ranks.rows[i], ranks.rows[FIRST_RANK + node.count + i]
        low.y, low.weight = node.lowest - node.value, 0.0
        high.y, high.weight = node.highest - node.value, np.inf


@routine
def order_ranks(ranks: Ranks, rows: np.ndarray) -> None:
    """Take up a column, given the node's rows in its order."""
    for i in range(len(rows)):
        ranks.in_order[i] = ranks.of_row[rows[i]]


@routine
def index_groups(ranks: Ranks, groups: np.ndarray) -> None:
    ranks.starts[0] = start = 0
    for i in range(len(groups)):
        start += as_int(groups[i].count)
        ranks.starts[i + 1] = start


@routine
def start_over(ranks: Ranks, node: Record) -> None:
    """Put every row on the right."""
    end = FIRST_RANK + node.count
    for word in range((end + 1) // 64 + 1):
        ranks.on_left[word] = 0
    ranks.on_left[0] = 1
    ranks.on_left[end >> 6] |= 1 << (end & 63)
    ranks.sides[_RIGHT] = ranks.sides[_WHOLE]
    left = ranks.sides[_LEFT]
    left.count = left.weight = left.total = left.weight_under = left.total_under = 0.0
    left.pointer = ranks.sides[_WHOLE].pointer


@routine
def move_groups(ranks: Ranks, start: int, stop: int, sign: float) -> None:
    """Move the groups from `start` to `stop` to the left, or with a sign of -1 back to the right."""
    left, right, on_left = ranks.sides[_LEFT], ranks.sides[_RIGHT], ranks.on_left
    moved = ranks.in_order[ranks.starts[start] : ranks.starts[stop]]
    left_pointer, right_pointer = left.pointer, right.pointer
    weight = total = left_weight = left_total = right_weight = right_total = 0.0
    for i in range(len(moved)):
        rank = as_int(moved[i])
        on_left[unsigned(rank >> 6)] ^= 1 << (rank & 63)
        row = ranks.rows[unsigned(rank)]
        term = row.weight * row.y
        under_left, under_right = np.float64(rank < left_pointer), np.float64(rank < right_pointer)
        weight += row.weight
        total += term
        left_weight += under_left * row.weight
        left_total += under_left * term
        right_weight += under_right * row.weight
        right_total += under_right * term
    _add(left, sign, len(moved), weight, total, left_weight, left_total)
    _add(right, -sign, len(moved), weight, total, right_weight, right_total)


@routine
def _add(
    side: Record, sign: float, count: int, weight: float, total: float, weight_under: float, total_under: float
) -> None:
    side.count += sign * count
    side.weight += sign * weight
    side.total += sign * total
    side.weight_under += sign * weight_under
    side.total_under += sign * total_under


@routine
def side_losses(params: Record, ranks: Ranks) -> tuple[float, float]:
    """Bring both pointers to their quantiles, and give the loss on the left and on the right."""
    left = _side_loss(params.parameter, ranks.sides[_LEFT], ranks.rows, ranks.on_left, as_int(0))
    right = _side_loss(params.parameter, ranks.sides[_RIGHT], ranks.rows, ranks.on_left, as_int(-1))
    return left, right


@routine
def _side_loss(quantile: float, side: Record, rows: np.ndarray, on_left: np.ndarray, flip: int) -> float:
    """The side's rows are the set bits of `on_left ^ flip`. Its quantile is the first that completes its share."""
    wanted = quantile * side.weight
    pointer, weight, total = side.pointer, side.weight_under, side.total_under
    while weight >= wanted and pointer >= FIRST_RANK:
        pointer = _member_before(on_left, flip, pointer)
        row = rows[unsigned(pointer)]
        weight -= row.weight
        total -= row.weight * row.y
    while True:
        pointer = _member_from(on_left, flip, pointer)
        row = rows[unsigned(pointer)]
        if weight + row.weight >= wanted:
            break
        weight += row.weight
        total += row.weight * row.y
        pointer += 1
    side.pointer, side.weight_under, side.total_under = pointer, weight, total
    return pinball(quantile, row.y, side.weight, side.total, weight, total)


@routine
def _member_from(on_left: np.ndarray, flip: int, rank: int) -> int:
    """The side's first rank that is at least `rank`."""
    word = rank >> 6
    members = (on_left[unsigned(word)] ^ flip) & (-1 << (rank & 63))
    while not members:
        word += 1
        members = on_left[unsigned(word)] ^ flip
    return 64 * word + trailing_zeros(members)


@routine
def _member_before(on_left: np.ndarray, flip: int, rank: int) -> int:
    word = rank >> 6
    members = (on_left[unsigned(word)] ^ flip) & ~(-1 << (rank & 63))
    while not members:
        word -= 1
        members = on_left[unsigned(word)] ^ flip
    return 64 * word + 63 - leading_zeros(members)


@routine
def gain_of_sides(params: Record, node: Record, ranks: Ranks, direction: float) -> float:
    """The gain of the sides as they stand, unless their quantiles run against `direction`."""
    left, right = ranks.sides[_LEFT], ranks.sides[_RIGHT]
    if left.count < params.min_rows or right.count < params.min_rows:
        return BARRED
    left_loss, right_loss = side_losses(params, ranks)
    if (ranks.rows[right.pointer].y - ranks.rows[left.pointer].y) * direction < 0.0:
        return BARRED
    return (node.loss - left_loss - right_loss) * discount(params, node, left.count, left.weight)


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
        count += groups[group].count * ((subset >> group) & 1)
        weight += groups[group].weight * ((subset >> group) & 1)
    if count < params.min_rows or node.count - count < params.min_rows:
        return BARRED
    loss = _subset_loss(params.parameter, node, len(groups), subset, ranks)
    loss += _subset_loss(params.parameter, node, len(groups), ~subset, ranks)
    return (node.loss - loss) * discount(params, node, count, weight)


@routine
def _subset_sums(checkpoint: np.ndarray, n_groups: int, subset: int) -> tuple[float, float]:
    weight = total = 0.0
    for group in range(n_groups):
        weight += checkpoint[group].weight * ((subset >> group) & 1)
        total += checkpoint[group].total * ((subset >> group) & 1)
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
        row_weight = ranks.rows[rank].weight * ((subset >> ranks.group[rank]) & 1)
        if weight_under + row_weight >= wanted:
            break
        weight_under += row_weight
        total_under += row_weight * ranks.rows[rank].y
        rank += 1
    return pinball(quantile, ranks.rows[rank].y, weight, total, weight_under, total_under)
