"""Add rows into slots of four sums, as both a round's histograms and a block's tallies do."""

import numpy as np

from plaintree.runtime.jit import Record, add_four, inlined, routine, unsigned

#: Sums are rebuilt where they would be this much larger than the node's own variation.
MOST_CANCELLED = 1e4
#: With lighter rows than this, a bin's weight could be lost in subtracting heavy ones.
_LIGHTEST_SUBTRACTED = 1e-6
#: Columns are summed so many at a time, so that a run of rows in one bin does not leave the processor waiting.
AT_ONCE = 4


@inlined
def add_row(
    sums: np.ndarray, slots: np.ndarray, first: int, width: int, weight: float, total: float, squares: float
) -> None:
    """Add a row to its slots in `width` columns from `first` on, but in AT_ONCE at most.

    All those slots are read before a sum is written. Many virtual machines let no read overtake a write whose
    address is unknown, and there this is twice as fast.
    """
    one, two = np.uint32(slots[unsigned(first)]), np.uint32(slots[unsigned(first + 1)])
    three, four = np.uint32(slots[unsigned(first + 2)]), np.uint32(slots[unsigned(first + 3)])
    add_four(sums, one, 1.0, weight, total, squares)
    if width > 1:
        add_four(sums, two, 1.0, weight, total, squares)
    if width > 2:
        add_four(sums, three, 1.0, weight, total, squares)
    if width > 3:
        add_four(sums, four, 1.0, weight, total, squares)


@routine
def may_subtract(params: Record, magnitude: float, node: Record) -> bool:
    """Whether a node's sums keep enough digits, if they are what remains of sums of this `magnitude`."""
    return params.least_weight > _LIGHTEST_SUBTRACTED and magnitude <= MOST_CANCELLED * node.squares
