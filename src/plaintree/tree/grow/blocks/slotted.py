"""A block's columns of few distinct values. Each value has a slot, so a node's rows are grouped without sorting.

A node looks only at the slots that its parent filled, so a small node pays for few of them.
"""

import math
from typing import NamedTuple

import numpy as np

from plaintree.runtime.jit import Record, add_four, as_int, kernel, routine, unsigned
from plaintree.runtime.threads import spans
from plaintree.table.encoded import CHUNK, gather
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.records import GROUP, Scratch, aligned, new_scratch
from plaintree.tree.grow.split.sorting import sort_keys
from plaintree.tree.grow.split.sums import AT_ONCE, add_row, may_subtract

#: Slots are numbered in 16 bits, with a sign since `gather` reads them. Their sums then take a megabyte at most.
_MOST_SLOTS = 2**15 - 1
#: 2**64 over the golden ratio, whose product with any bits is well mixed at the top.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
#: A hash table has at least this many cells for each value, so that few collide.
_CELLS_A_VALUE = 8
#: Where a node's groups stand in a `Tally`, and the squares of all the rows ever added into them.
ENTRY = np.dtype([("start", "i8"), ("stop", "i8"), ("magnitude", "f8")])
#: Subtracting a group costs about as much as adding this many cells.
_CELLS_A_GROUP = 2
#: So many groups, of 34 bytes each, are kept for the nodes that wait.
_MOST_KEPT = 2**19


class Slotted(NamedTuple):
    """Some rows, in those of their columns that have few distinct values."""

    columns: np.ndarray  # their places in the table
    slots: np.ndarray  # (rows, columns), padded to a multiple of AT_ONCE columns
    values: np.ndarray  # by slot; inf for a column's gaps
    owners: np.ndarray  # by slot: which of the `columns` it belongs to
    in_order: np.ndarray  # all the slots, column by column and in order of their values

    def take(self, rows: np.ndarray) -> "Slotted":
        """No kernel writes to the slots, so all the rows in their order need no copy."""
        are_all = len(rows) == len(self.slots) and (rows[:-1] < rows[1:]).all()
        if are_all or not len(self.columns):
            return self
        return self._replace(slots=self.slots.take(rows, axis=0))


NONE_SLOTTED = Slotted(np.empty(0, np.int64), np.empty((0, 0), np.int16), np.empty(0), *np.empty((2, 0), np.int16))


class _ColumnCodes(NamedTuple):
    """For each column, a gap and then its values, in the order in which they first occur."""

    codes: np.ndarray  # (columns, rows): each row's place among them
    values: np.ndarray
    in_order: np.ndarray  # their places by value, with the gap last
    counts: np.ndarray  # how many they are; 0 if too many


class _HashTable(NamedTuple):
    cells: np.ndarray  # the code of the value that each holds. An empty one has that of the gap, 0
    shift: int  # from a hash to a cell
    chunk: np.ndarray  # room for some rows' values


def slotted(layout: np.ndarray, rows: np.ndarray, most_values: int, threads: int = 1) -> Slotted:
    """In the columns where these rows have at most `most_values`, a gap included."""
    width, bits = len(layout), (_CELLS_A_VALUE * most_values - 1).bit_length()
    codes, by_value = np.empty((width, len(rows)), np.int16), (width, most_values)
    found = _ColumnCodes(codes, np.empty(by_value), np.empty(by_value, np.int16), np.empty(width, np.int64))

    def job(start: int, stop: int) -> None:
        table = _HashTable(np.empty(1 << bits, np.int16), 64 - bits, np.empty(CHUNK))
        _find_distinct(layout, rows, (start, stop), table, new_scratch(most_values), found)

    spans(job, width, codes.size, threads)
    columns = ((found.counts > 0) & (found.counts.cumsum() <= _MOST_SLOTS)).nonzero()[0]
    n_slots = sum(found.counts[columns].tolist())
    padded_width = AT_ONCE * math.ceil(len(columns) / AT_ONCE)
    slots = np.empty((len(rows), padded_width), np.int16)
    result = Slotted(columns, slots, np.empty(n_slots), np.empty(n_slots, np.int16), np.empty(n_slots, np.int16))
    _number_slots(found, result)
    return result


@kernel
def _find_distinct(
    layout: np.ndarray,
    rows: np.ndarray,
    columns: tuple[int, int],
    table: _HashTable,
    scratch: Scratch,
    found: _ColumnCodes,
) -> None:
    for column in range(columns[0], columns[1]):
        values, in_order = found.values[column], found.in_order[column]
        for cell in range(len(table.cells)):
            table.cells[cell] = 0
        values[0], count = np.inf, as_int(1)
        for first in range(0, len(rows), CHUNK):
            if count:
                gather(layout, column, as_int(0), rows[first : first + CHUNK], table.chunk)
                count = _look_up(table, values, count, found.codes[column][first : first + CHUNK])
        found.counts[column] = count
        if count:
            for i in range(count - 1):
                scratch.keys[0, i] = values[i + 1]
            order = scratch.order[sort_keys(scratch.keys, scratch.order, count - 1)]
            for i in range(count):
                in_order[i] = order[i] + 1 if i < count - 1 else 0


@routine
def _look_up(table: _HashTable, values: np.ndarray, count: int, codes: np.ndarray) -> int:
    """Find the codes of a chunk, and add its new values to the `count` known. Returns their count, or 0 if full."""
    cells, shift, chunk = table
    for i in range(len(codes)):
        chunk[i] = chunk[i] + 0.0 if chunk[i] < np.inf else np.inf  # Minus zero becomes zero.
    for i in range(len(codes)):
        bits = np.float64(chunk[i]).view(np.uint64)
        cell = ((bits ^ (bits >> unsigned(32))) * _MIXER) >> unsigned(shift)  # Fibonacci hashing
        code = np.uint16(cells[cell])
        while np.float64(values[code]).view(np.uint64) != bits:
            if code:  # Another value has this cell, so probe the next.
                cell = (cell + unsigned(1)) & unsigned(len(cells) - 1)
            elif count < len(values):
                cells[cell], values[count] = count, chunk[i]
                count += 1
            else:
                return as_int(0)
            code = np.uint16(cells[cell])
        codes[i] = code
    return count


@kernel
def _number_slots(found: _ColumnCodes, result: Slotted) -> None:
    """Lay the columns' codes end to end, and turn them from columns to rows a chunk at a time."""
    for first in range(0, len(result.slots), CHUNK):
        start = 0
        for place in range(len(result.columns)):
            column = result.columns[place]
            codes, slots = found.codes[column][first : first + CHUNK], result.slots[first:]
            for i in range(len(codes)):
                slots[i, place] = start + codes[i]
            if first == 0:
                for code in range(found.counts[column]):
                    result.values[start + code], result.owners[start + code] = found.values[column, code], place
                    result.in_order[start + code] = start + found.in_order[column, code]
            start += found.counts[column]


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
    node, entry = nodes[own], tally.entries[own]
    of_parent, of_sibling = tally.entries[parent], tally.entries[sibling]
    knows_parent = parent >= 0 and of_parent.stop > of_parent.start
    n_groups = (of_parent.stop - of_parent.start) + (of_sibling.stop - of_sibling.start)
    subtraction_is_cheaper = _CELLS_A_GROUP * n_groups < node.count * len(slotted.columns)
    if knows_parent and sibling >= 0 and subtraction_is_cheaper and may_subtract(params, of_parent.magnitude, node):
        _add_groups(tally, of_parent, 1.0, _distance(nodes[parent], node))
        _add_groups(tally, of_sibling, -1.0, _distance(nodes[sibling], node))
        entry.magnitude = of_parent.magnitude
    else:
        _add_rows(node, permutation, slotted, tally.sums)
        entry.magnitude = node.squares
    candidates = tally.slots[of_parent.start : of_parent.stop] if knows_parent else slotted.in_order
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
