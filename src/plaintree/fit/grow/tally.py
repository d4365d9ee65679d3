"""Group a node's rows without sorting them, in the columns where each distinct value has a slot.

A node looks only at the slots that its parent filled, so a small node pays for few of them.
"""

from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.distinct import Slotted
from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.histograms import AT_ONCE, add_row, may_subtract
from plaintree.fit.grow.records import GROUP, aligned
from plaintree.runtime.jit import Record, add_four, as_int, routine, unsigned

#: Where a node's groups stand in a `Tally`, and the squares of all the rows ever added into them.
ENTRY = np.dtype([("start", "i8"), ("stop", "i8"), ("magnitude", "f8")])
#: Subtracting a group costs about as much as adding this many cells.
_CELLS_A_GROUP = 2
#: So many groups, of 34 bytes each, are kept for the nodes that wait.
_MOST_KEPT = 2**19


class Tally(NamedTuple):
    """The groups of the nodes that are still to be split, and room to add up another."""

    sums: np.ndarray  # GROUP, by slot; all zero between uses
    groups: np.ndarray  # GROUP: node by node, and within each by column and value
    slots: np.ndarray  # of the `groups`
    entries: np.ndarray  # ENTRY, by node
    ends: np.ndarray  # for the latest node: where its groups start, and where each column's end


def new_tally(slotted: Slotted, n_nodes: int) -> Tally:
    sums = aligned(len(slotted.values), GROUP)
    sums.view(np.uint8)[:] = 0
    for_siblings = 2 * len(sums) + 1
    room = for_siblings + min(len(sums) * n_nodes, _MOST_KEPT)
    ends = np.empty(len(slotted.columns) + 1, np.int64)
    return Tally(sums, np.empty(room, GROUP), np.empty(room, np.int16), np.empty(n_nodes, ENTRY), ends)


@routine
def make_room(tally: Tally, n_nodes: int, n_groups: int) -> int:
    """Where the groups of two more siblings start. If they might not fit, those of all `n_nodes` are forgotten."""
    if n_groups + 2 * len(tally.sums) < len(tally.groups):
        return n_groups
    for node in range(n_nodes):
        tally.entries[node].start = tally.entries[node].stop = 0
    return as_int(0)


@routine
def tally_node(
    params: Record,
    nodes: np.ndarray,
    family: tuple[int, int, int],
    start: int,
    permutation: Permutation,
    slotted: Slotted,
    tally: Tally,
) -> int:
    """Write a node's groups from `start` on, and return where they stop.

    `family` is the node, its parent, and its sibling if that is tallied already; or else -1 for either.
    """
    own, parent, sibling = family
    node, entry, above, beside = nodes[own], tally.entries[own], tally.entries[parent], tally.entries[sibling]
    knows_parent = parent >= 0 and above.stop > above.start
    n_groups = above.stop - above.start + beside.stop - beside.start
    pays = knows_parent and sibling >= 0 and _CELLS_A_GROUP * n_groups < node.count * len(slotted.columns)
    if pays and may_subtract(params, above.magnitude, node):
        _add_groups(tally, above, 1.0, _distance(nodes[parent], node))
        _add_groups(tally, beside, -1.0, _distance(nodes[sibling], node))
        entry.magnitude = above.magnitude
    else:
        _add_rows(node, permutation, slotted, tally.sums)
        entry.magnitude = node.squares
    candidates = tally.slots[above.start : above.stop] if knows_parent else slotted.in_order
    entry.start, entry.stop = start, _collect(slotted, tally, candidates, start)
    return entry.stop


@routine
def _distance(other: Record, node: Record) -> float:
    """How far the mean of another node is above this one's."""
    return (other.mean - node.mean) + (other.drift - node.drift)


@routine
def _add_groups(tally: Tally, entry: Record, sign: float, distance: float) -> None:
    groups, slots = tally.groups[entry.start : entry.stop], tally.slots[entry.start : entry.stop]
    for i in range(len(groups)):
        count, weight = sign * groups[i].count, sign * groups[i].weight
        add_four(tally.sums, np.uint16(slots[i]), count, weight, sign * groups[i].total + weight * distance, 0.0)


@routine
def _add_rows(node: Record, permutation: Permutation, slotted: Slotted, sums: np.ndarray) -> None:
    rows, y = permutation.rows[node.start : node.stop], permutation.y[node.start : node.stop]
    weights = permutation.weights[node.start : node.stop]
    mean, drift, width = node.mean, node.drift, len(slotted.columns)
    for i in range(len(rows)):
        weight = weights[i] if len(weights) else 1.0
        total = weight * (y[i] - mean - drift)
        slots = slotted.slots[np.uint32(rows[i])]
        for first in range(0, width, AT_ONCE):
            add_row(sums, slots, first, width - first, weight, total, 0.0)


@routine
def _collect(slotted: Slotted, tally: Tally, candidates: np.ndarray, start: int) -> int:
    """Move the sums of those `candidates` that have rows to the groups, without a branch. Returns their end."""
    tally.ends[0] = stop = start
    for i in range(len(candidates)):
        slot = np.uint16(candidates[i])
        sums, group = tally.sums[slot], tally.groups[unsigned(stop)]
        count, weight, total = sums.count, sums.weight, sums.total
        value, owner = slotted.values[slot], np.uint16(slotted.owners[slot])
        sums.count = sums.weight = sums.total = 0.0
        group.count, group.weight, group.total, group.value = count, weight, total, value
        tally.slots[unsigned(stop)] = slot
        stop += count > 0.0
        tally.ends[owner + 1] = stop
    return stop
