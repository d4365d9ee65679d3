"""The two sides of a split under a quantile loss, absolute error included, as rows move between them.

A node's rows stand in order of their targets, so a row's place is its rank. One bit a rank says which side has it.
Each side keeps a pointer to its quantile and the sums of its rows under that. A move is a few additions, and a
pointer then has only a few steps to go:

    rank   0 1 | 2 3 4 5 6 7 8 | 9 10
    left   1 0 | 0 1 1 0 0 1 0 | 1 0      the outer two at each end stop the pointers
                     ^L  ^R
"""

from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.gains import BARRED, discount
from plaintree.fit.grow.levels import FEW_LEVELS
from plaintree.fit.losses import pinball
from plaintree.runtime.jit import Record, as_int, highest_bit, lowest_bit, routine, unsigned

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
    word = rank >> 6
    members = (on_left[unsigned(word)] ^ flip) & (-1 << (rank & 63))
    while not members:
        word += 1
        members = on_left[unsigned(word)] ^ flip
    return 64 * word + lowest_bit(members)


@routine
def _member_before(on_left: np.ndarray, flip: int, rank: int) -> int:
    word = rank >> 6
    members = (on_left[unsigned(word)] ^ flip) & ~(-1 << (rank & 63))
    while not members:
        word -= 1
        members = on_left[unsigned(word)] ^ flip
    return 64 * word + highest_bit(members)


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
