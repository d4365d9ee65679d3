"""Find the columns that have few distinct values, and give each of those values a slot."""

from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.histograms import AT_ONCE
from plaintree.fit.grow.records import Scratch, new_scratch
from plaintree.fit.grow.sorting import sort_keys
from plaintree.runtime.jit import as_int, kernel, routine, unsigned
from plaintree.runtime.threads import spans
from plaintree.table.encoded import CHUNK, gather

#: Slots are numbered in 16 bits, with a sign since `gather` reads them. Their sums then take a megabyte at most.
_MOST_SLOTS = 2**15 - 1
#: 2**64 over the golden ratio, whose product with any bits is well mixed at the top.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
#: A hash table has at least this many cells for each value, so that few collide.
_CELLS_A_VALUE = 8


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


class _Distinct(NamedTuple):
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
    found = _Distinct(codes, np.empty(by_value), np.empty(by_value, np.int16), np.empty(width, np.int64))

    def job(start: int, stop: int) -> None:
        table = _HashTable(np.empty(1 << bits, np.int16), 64 - bits, np.empty(CHUNK))
        _find_distinct(layout, rows, (start, stop), table, new_scratch(most_values), found)

    spans(job, width, codes.size, threads)
    columns = ((found.counts > 0) & (found.counts.cumsum() <= _MOST_SLOTS)).nonzero()[0]
    n_slots, padded_width = sum(found.counts[columns].tolist()), len(columns) + -len(columns) % AT_ONCE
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
    found: _Distinct,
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
        cell = (bits ^ (bits >> unsigned(32))) * _MIXER >> unsigned(shift)
        code = np.uint16(cells[cell])
        while np.float64(values[code]).view(np.uint64) != bits:
            if code:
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
def _number_slots(found: _Distinct, result: Slotted) -> None:
    """Lay the columns' codes end to end, and turn them from columns to rows a chunk at a time."""
    for first in range(0, len(result.slots), CHUNK):
        start = 0
        for place in range(len(result.columns)):
            column = result.columns[place]
            codes, slots = found.codes[column][first : first + CHUNK], result.slots[first:]
            for i in range(len(codes)):
                slots[i, place] = start + codes[i]
            for code in range(0 if first else found.counts[column]):
                result.values[start + code], result.owners[start + code] = found.values[column, code], place
                result.in_order[start + code] = start + found.in_order[column, code]
            start += found.counts[column]
