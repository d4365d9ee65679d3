"""Sum a node's rows bin by bin, or get its sums by subtracting its sibling's from its parent's."""

import numpy as np

from plaintree.fit.grow.bins import resolution
from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.records import Record
from plaintree.runtime.jit import add_four, kernel, routine

UNUSED, SUMMED, SUBTRACTED = 0, 1, 2

#: A node's place in a round's histograms, whose rows are (count, weight, sum, squares) about `centre`.
PAGE = np.dtype(
    [
        ("source", "i8"),
        ("searched", "i8"),
        ("bits", "i8"),
        ("base", "i8"),
        ("parent_bits", "i8"),
        ("parent_base", "i8"),
        ("centre", "f8"),
        ("magnitude", "f8"),  # the squares of all the rows ever added in, which sets the rounding error
    ]
)

#: Sums are rebuilt where they would be this much larger than the node's own variation.
_MOST_CANCELLED = 1e4


def new_histograms(slots: int) -> np.ndarray:
    """Uninitialised, and aligned so that no row straddles two cache lines."""
    flat = np.empty(4 * slots + 8)
    skip = -flat.ctypes.data % 64 // 8
    return flat[skip : skip + 4 * slots].reshape(slots, 4)


@routine
def _about(node: Record, centre: float) -> float:
    return node.squares + node.weight * (node.mean - centre) * (node.mean - centre)


@kernel
def lay_pages(
    all_rules: np.ndarray, nodes: np.ndarray, parents: np.ndarray, offsets: np.ndarray, pages: np.ndarray
) -> int:
    """Decide how each node marked `searched` gets its sums, and return the slots needed.

    `nodes` are pairs of siblings under the pages `parents`, or a root alone.
    """
    for i in range(len(nodes)):
        page = pages[i]
        page.source, page.centre, page.magnitude = page.searched * SUMMED, nodes[i].mean, nodes[i].squares
        page.bits = min(resolution(nodes[i].count), len(offsets) - 1)
    for pair in range(len(parents) * (all_rules[0].least_weight > 1e-6)):
        parent = parents[pair]
        large = 2 * pair + (nodes[2 * pair + 1].count > nodes[2 * pair].count)
        page, other, magnitude = pages[large], pages[large ^ 1], _about(nodes[large ^ 1], parent.centre)
        if not page.searched or parent.magnitude > _MOST_CANCELLED * nodes[large].squares:
            continue
        if other.searched and magnitude > _MOST_CANCELLED * nodes[large ^ 1].squares:
            continue
        page.source, page.centre, page.magnitude = SUBTRACTED, parent.centre, parent.magnitude
        other.source, other.centre, other.magnitude = SUMMED, parent.centre, magnitude
        page.parent_bits, page.parent_base, other.bits = parent.bits, parent.base, page.bits
    size = 0
    for i in range(len(nodes)):
        pages[i].base = size
        size += offsets[pages[i].bits, offsets.shape[1] - 1] * (pages[i].source != UNUSED)
    return size


@routine
def span(base: int, offsets: np.ndarray, bits: int, column: int) -> slice:
    """One column's slots on one page."""
    return slice(base + offsets[bits, column], base + offsets[bits, column + 1])


def new_slots() -> np.ndarray:
    return np.empty((2, 1024), np.uint32)


@routine
def find_slots(codes: np.ndarray, rows: np.ndarray, shift: int, gap: int, slots: np.ndarray) -> None:
    """Look up some rows' slots in one column. In a loop of its own, the cache misses overlap."""
    for i in range(len(rows)):
        slots[i] = codes[np.uint32(rows[i])]
    for i in range(len(rows)):
        slot = np.uint32(slots[i] >> np.uint32(shift & 31))
        slots[i] = slot if slot < np.uint32(gap) else np.uint32(gap)


@kernel
def accumulate(
    nodes: np.ndarray,
    pages: np.ndarray,
    offsets: np.ndarray,
    shifts: np.ndarray,
    codes: np.ndarray,
    held: Permutation,
    start: int,
    stop: int,
    fresh: bool,
    slots: np.ndarray,
    histograms: np.ndarray,
) -> None:
    """Add the rows of each SUMMED node to its page, for columns `start` to `stop`.

    Columns go two at a time, so that a run of rows in one bin does not leave the processor waiting.
    """
    weighted, slots_one, slots_two = len(held.weights) > 0, slots[0], slots[1]
    for one in range(start, stop, 2):
        two, both = min(one + 1, stop - 1), one + 1 < stop
        codes_one, codes_two = codes[one], codes[two]
        for k in range(len(nodes)):
            page, node = pages[k], nodes[k]
            if page.source != SUMMED:
                continue
            sums_one = histograms[span(page.base, offsets, page.bits, one)]
            sums_two = histograms[span(page.base, offsets, page.bits, two)]
            if fresh:
                for slot in range(page.base + offsets[page.bits, one], page.base + offsets[page.bits, two + 1]):
                    for lane in range(4):
                        histograms[np.uint64(slot), lane] = 0.0
            for first in range(node.start, node.stop, slots.shape[1]):
                last = min(first + slots.shape[1], node.stop)
                rows, y, weights = held.rows[first:last], held.y[first:last], held.weights[first:last]
                find_slots(codes_one, rows, shifts[page.bits, one], len(sums_one) - 1, slots_one)
                find_slots(codes_two, rows[: len(rows) * both], shifts[page.bits, two], len(sums_two) - 1, slots_two)
                centre = page.centre
                for i in range(len(rows)):
                    weight, deviation = weights[i] if weighted else 1.0, y[i] - centre
                    total = weight * deviation
                    add_four(sums_one, slots_one[i], 1.0, weight, total, total * deviation)
                    if both:
                        add_four(sums_two, slots_two[i], 1.0, weight, total, total * deviation)


@routine
def subtract(own: np.ndarray, sibling: np.ndarray, parent: np.ndarray, shift: int) -> None:
    """One column's sums as its parent's, `shift` bits coarser, less its sibling's."""
    last = len(parent) - 1
    for slot in range(len(own)):
        for lane in range(4):
            own[slot, lane] = -sibling[slot, lane]
    for slot in range(len(parent)):
        place = slot >> shift if slot < last else len(own) - 1
        add_four(own, place, parent[slot, 0], parent[slot, 1], parent[slot, 2], parent[slot, 3])
