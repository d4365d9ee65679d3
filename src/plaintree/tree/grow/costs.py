"""Which rows grow faster as a block than in rounds. The tree is the same either way.

Nothing here depends on the number of threads, which would otherwise change the last digits of a gain.
"""

import numpy as np

from plaintree.tree.grow.blocks.subtree import BEST_FIRST
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import depths
from plaintree.tree.grow.rounds.bins import COARSEST, Slots

#: The most cells that are copied out at once.
MOST_CELLS = 2**21
#: A whole table may be one block if no more of its cells must be sorted: for a shallow tree, and for a deep one,
#: most of whose work is in small nodes anyway.
_MOST_SORTED, _MOST_SORTED_IF_DEEP = 120_000, 450_000
#: A tree is deep if it may have a leaf for every so many rows.
_DEEP_LEAF_ROWS = 32
#: A column is slotted if it has a value for every so many rows at most, and no more values than the second figure.
_ROWS_A_VALUE, _MOST_VALUES = 2, 4096
#: The range of the most rows in a block under rounds, where every column is sorted.
_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 128, 4096
#: Rough costs in nanoseconds. A block: to start, to sort a cell, and to pass a cell through a level of its subtree.
_BLOCK_START, _CELL_SORT, _CELL_LEVEL = 120_000, 10, 3
#: And a leaf of its subtree, whatever its rows.
_BLOCK_LEAF = 2_000
#: And a slot at each level, where several nodes collect and scan it.
_SLOT_LEVEL = 20
#: A slotted cell costs this share of a sorted one.
_SLOTTED_SHARE = 1 / 6
#: Rounds: for each leaf, and for each of its slots. Under the last figure in all, blocks cannot save enough to ask.
_LEAF, _SLOT, _NEGLIGIBLE = 500, 4, 400_000
#: A block is cut into parts for the threads if it costs more than this.
_WORTH_PARTS = 1_500_000
#: The largest share of it in a part. The top grows on one thread, and is much of a shallow tree. Under a leaf budget,
#: smaller parts let the first rule out more of the later ones.
_PART_IF_SHALLOW, _PART, _PART_IN_BUDGET = 1 / 2, 1 / 4, 1 / 16


def most_slotted_values(n_rows: int) -> int:
    """The most values, a gap included, of a column that is not to be sorted."""
    return min(2 + n_rows // _ROWS_A_VALUE, _MOST_VALUES)


def most_sorted_columns(plan: Plan, n_rows: int) -> int:
    """How many columns may need sorting, if a table is to grow as one block. Negative where it is too large anyway."""
    if n_rows * len(plan.columns) > MOST_CELLS:
        return -1
    if not plan.loss.from_sums:  # Rounds would sort them all too, and at every level.
        return len(plan.columns)
    is_deep = plan.most_leaves(n_rows) * _DEEP_LEAF_ROWS >= n_rows
    return (_MOST_SORTED_IF_DEEP if is_deep else _MOST_SORTED) // n_rows


def part_rows(plan: Plan, n_rows: int, n_sorted: int, n_slots: int) -> int:
    """The most rows in a part of a whole table's block. With 0 it grows in one piece."""
    leaves = plan.most_leaves(n_rows)
    levels = np.log2(leaves)
    cost = _block_cost(n_rows, _sorted_width(plan, n_sorted), levels)
    cost += leaves * _BLOCK_LEAF + n_slots * levels * _SLOT_LEVEL
    if plan.max_leaves <= BEST_FIRST or cost < _WORTH_PARTS:
        return 0
    if leaves <= BEST_FIRST:
        return int(n_rows * _PART_IF_SHALLOW)
    return int(n_rows * (_PART_IN_BUDGET if leaves == plan.max_leaves else _PART))


def cheaper_as_blocks(plan: Plan, slots: Slots, nodes: np.ndarray) -> np.ndarray:
    """Which of a batch of nodes to take out of the rounds."""
    size, width = nodes["count"], len(plan.columns)
    n_slots, sorted_width = int(slots.offsets[COARSEST, -1]), _sorted_width(plan, slots.n_many_valued)
    a_leaf, most_leaves = _LEAF + _SLOT * n_slots, min(2**plan.max_depth, plan.max_leaves)
    most_rows = min(_MOST_BLOCK_ROWS * width // sorted_width, MOST_CELLS // width)
    most_rows = max(most_rows, _FEWEST_BLOCK_ROWS, n_slots // width // 2)
    first_depth = (nodes["number"].item(0) + 1).bit_length() - 1
    near_the_bottom = 2 ** (plan.max_depth - first_depth) * a_leaf < _BLOCK_START
    if most_leaves * a_leaf < _NEGLIGIBLE or near_the_bottom or size.min() > most_rows:
        return np.zeros(len(nodes), bool)
    # Larger leaves are fewer, but each costs more in rounds, since more rows are in its contested bins.
    leaves = np.minimum(np.exp2(plan.max_depth - depths(nodes["number"])), size / plan.min_rows**0.5)
    leaves = np.minimum(leaves, plan.max_leaves)
    return (size <= most_rows) & (_block_cost(size, sorted_width, np.log2(leaves)) < leaves * a_leaf)


def _sorted_width(plan: Plan, n_sorted: int) -> float:
    """How many sorted columns cost as much as all the table's."""
    return n_sorted + _SLOTTED_SHARE * (len(plan.columns) - n_sorted)


def _block_cost(n_rows: np.ndarray | int, sorted_width: float, levels: np.ndarray) -> np.ndarray:
    return _BLOCK_START + n_rows * sorted_width * (_CELL_SORT + _CELL_LEVEL * levels)
