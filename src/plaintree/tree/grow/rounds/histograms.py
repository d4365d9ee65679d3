"""Sum a node's rows bin by bin, or get its sums by subtracting its sibling's from its parent's."""

from typing import NamedTuple

import numpy as np

from plaintree.runtime.jit import Record, add_four, as_int, kernel, routine, unsigned
from plaintree.table.encoded import CHUNK
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.records import aligned
from plaintree.tree.grow.rounds.bins import resolution
from plaintree.tree.grow.split.sums import AT_ONCE, MOST_CANCELLED, add_row, may_subtract

UNUSED, SUMMED, SUBTRACTED = 0, 1, 2

#: One slot of a histogram. The total and the squares are weighted, and taken about the header's `centre`.
BIN = np.dtype([("count", "f8"), ("weight", "f8"), ("total", "f8"), ("squares", "f8")])

#: Where a node's histogram stands among those of its batch, and how it is made.
HEADER = np.dtype(
    [
        ("source", "i8"),  # UNUSED, SUMMED or SUBTRACTED
        ("searched", "i8"),  # a node may be summed only for its sibling's sake
        ("bits", "i8"),  # its resolution
        ("base", "i8"),  # its first slot
        ("parent_bits", "i8"),
        ("parent_base", "i8"),
        ("centre", "f8"),
        ("magnitude", "f8"),  # the squares of all the rows ever added in, which sets the rounding error
    ]
)


class Batch(NamedTuple):
    """Nodes that are searched together, and the layout of their histograms."""

    nodes: np.ndarray
    headers: np.ndarray
    offsets: np.ndarray  # as in `Slots`
    shifts: np.ndarray


def new_histograms(slots: int) -> np.ndarray:
    return aligned(slots, BIN)


@routine
def slots_of(base: int, offsets: np.ndarray, bits: int, column: int) -> slice:
    """One column's slots in one node's histogram."""
    return slice(base + offsets[bits, column], base + offsets[bits, column + 1])


@kernel
def lay_out(params: np.ndarray, batch: Batch, parents: np.ndarray) -> int:
    """Decide how each node marked `searched` gets its sums, and return the slots needed.

    The nodes are pairs of siblings under the headers `parents`, or else `parents` is empty.
    """
    nodes, headers, offsets, _ = batch
    for i in range(len(nodes)):
        header = headers[i]
        header.source = SUMMED if header.searched else UNUSED
        header.centre, header.magnitude = nodes[i].mean, nodes[i].squares
        header.bits = resolution(nodes[i].count, len(offsets) - 1)
    for pair in range(len(parents)):
        left, right = 2 * pair, 2 * pair + 1
        small, large = (left, right) if nodes[left].count < nodes[right].count else (right, left)
        if headers[large].searched and may_subtract(params[0], parents[pair].magnitude, nodes[large]):
            _plan_subtraction(parents[pair], headers[large], nodes[small], headers[small])
    size = 0
    for i in range(len(nodes)):
        headers[i].base = size
        if headers[i].source != UNUSED:
            size += offsets[headers[i].bits, offsets.shape[1] - 1]
    return size


@routine
def _plan_subtraction(parent: Record, large_header: Record, small: Record, small_header: Record) -> None:
    """Sum only the smaller of two siblings, about their parent's centre, unless that would cost too many digits."""
    distance = small.mean - parent.centre
    small_magnitude = small.squares + small.weight * distance * distance
    if small_header.searched and small_magnitude > MOST_CANCELLED * small.squares:
        return
    large_header.source, large_header.magnitude = SUBTRACTED, parent.magnitude
    large_header.parent_bits, large_header.parent_base = parent.bits, parent.base
    small_header.source, small_header.magnitude, small_header.bits = SUMMED, small_magnitude, large_header.bits
    large_header.centre = small_header.centre = parent.centre


@routine
def find_slots(codes: np.ndarray, rows: np.ndarray, shift: int, own: slice, slots: np.ndarray) -> None:
    """Look up some rows' slots, among one column's `own`. In a loop of its own, the cache misses overlap."""
    first, gap = np.uint32(own.start), np.uint32(own.stop - 1 - own.start)
    for i in range(len(rows)):
        slots[i] = codes[np.uint32(rows[i])]
    for i in range(len(rows)):
        slot = np.uint32(slots[i] >> np.uint32(shift & 31))
        slots[i] = first + (slot if slot < gap else gap)


def new_slots() -> np.ndarray:
    """Room for `accumulate`. The padding keeps the rows from competing for one place in the cache."""
    return np.empty((AT_ONCE, CHUNK + 16), np.uint32)


@kernel
def accumulate(
    batch: Batch,
    codes: np.ndarray,
    permutation: Permutation,
    columns: tuple[int, int],
    fresh: bool,
    slots: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Add the rows of each SUMMED node to its histogram, in a range of columns. If `fresh`, start from zero."""
    nodes, headers, offsets, shifts = batch
    for start in range(columns[0], columns[1], AT_ONCE):
        width = AT_ONCE if start + AT_ONCE < columns[1] else columns[1] - start
        for k in range(len(nodes)):
            node, header = nodes[k], headers[k]
            if header.source != SUMMED:
                continue
            base, bits = header.base, header.bits
            if fresh:
                _clear(histograms[base + offsets[bits, start] : base + offsets[bits, start + width]])
            for first in range(node.start, node.stop, CHUNK):
                chunk = slice(first, first + CHUNK if first + CHUNK < node.stop else node.stop)
                for column in range(start, start + width):
                    own = slots_of(base, offsets, bits, column)
                    find_slots(codes[column], permutation.rows[chunk], shifts[bits, column], own, slots[column - start])
                _add_rows(permutation.y[chunk], permutation.weights[chunk], header.centre, slots, width, histograms)


@routine
def _add_rows(
    y: np.ndarray, weights: np.ndarray, centre: float, slots: np.ndarray, width: int, histograms: np.ndarray
) -> None:
    for i in range(len(y)):
        weight, deviation = weights[i] if len(weights) else 1.0, y[i] - centre
        total = weight * deviation
        add_row(histograms, slots[:, i], as_int(0), width, weight, total, total * deviation)


@routine
def _clear(sums: np.ndarray) -> None:
    for slot in range(len(sums)):
        sums[slot].count = sums[slot].weight = sums[slot].total = sums[slot].squares = 0.0


@routine
def subtract(own: np.ndarray, sibling: np.ndarray, parent: np.ndarray, shift: int) -> None:
    """One column's sums as its parent's, `shift` bits coarser, less its sibling's."""
    _clear(own)
    gap = len(parent) - 1
    for slot in range(len(parent)):
        sums = parent[slot]
        place = unsigned(slot >> shift if slot < gap else len(own) - 1)
        add_four(own, place, sums.count, sums.weight, sums.total, sums.squares)
    for slot in range(len(own)):
        sums = sibling[slot]
        add_four(own, slot, -sums.count, -sums.weight, -sums.total, -sums.squares)
