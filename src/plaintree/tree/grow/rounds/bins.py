"""Give every value a bin, at a resolution that each node can coarsen by a shift.

A bin is a value's quantile in a sample, found through a grid that is linear near the median and logarithmic
beyond. A frequent value sits in the middle of its own span of bins, so it stays alone as they are merged.
Bins only guide the search: no tree depends on them.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plaintree.runtime.jit import Record, as_int, greater, in_python, kernel, lesser, routine
from plaintree.runtime.threads import spans
from plaintree.table.encoded import CHUNK, Table, gather
from plaintree.tree.grow.multiples import rounded_down, rounded_table

#: The least and the most resolution of a histogram, as the log2 of its bins.
COARSEST, FINEST = 5, 14
#: The grid's cells, and the sampled rows, for each bin.
_CELLS_A_BIN, _SAMPLED_A_BIN = 8, 4
#: A column with no more distinct values than this has a bin for each.
_FEW_VALUES = 256
#: A value is frequent if it has one over this share of the rows.
_FREQUENT = 32
_GOLDEN_RATIO = 0.6180339887
#: So many rows of a row-major table stay in cache across the columns.
_BAND = 16 * CHUNK
#: A value's cell is `_signed_log(x) * scale + offset`, and `_signed_log` is linear up to `linear` away from `centre`.
_GRID = np.dtype([(name, "f8") for name in ("centre", "linear", "scale", "offset")] + [("bins", "i8"), ("fixed", "i8")])
#: The places of a bin's extents. The highest value is negated, so that partitions combine by a minimum.
_LOWEST, _MINUS_HIGHEST = 0, 1


@routine
def resolution(rows: int, finest: int) -> int:
    """Log2 of the bins for a node. With about sqrt(rows) rows a bin, the bounds stay tight even on noise."""
    bits = COARSEST
    while bits < finest and 1 << (2 * bits) < 6 * rows:
        bits += 1
    return bits


def sample_rows(n_rows: int, size: int) -> np.ndarray:
    """Positions spread evenly, but not periodically, over a table."""
    steps = np.arange(min(size, n_rows))
    return ((steps + steps * _GOLDEN_RATIO % 1) * (n_rows / max(len(steps), 1))).astype(np.int32)


def sample_size(n_rows: int) -> int:
    return _SAMPLED_A_BIN << in_python(resolution)(n_rows, FINEST)


@dataclass(frozen=True)
class BinGrid:
    """How values map to bins. It is the same for every partition of a table."""

    columns: np.ndarray  # _GRID; the bins of a `fixed` column are never merged
    lookup: np.ndarray  # (columns, cells)
    bits: int

    @staticmethod
    def of(sample: np.ndarray, columns: np.ndarray, n_rows: int) -> "BinGrid":
        """From a (columns, rows) sample of a table of `n_rows`, which it sorts."""
        bits = in_python(resolution)(n_rows, FINEST)
        grid = BinGrid(np.zeros(len(columns), _GRID), np.empty((len(columns), _CELLS_A_BIN << bits), np.uint16), bits)
        for column in np.flatnonzero(columns["step"]):
            sample[column] = rounded_down(sample[column], columns["step"][column])
        sample.sort(axis=1)
        _lay_grid(sample, columns, 1 << bits, grid.columns, grid.lookup)
        return grid

    def encode(self, table: Table, columns: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """The (columns, rows) bins, where the largest number is a gap; and each bin's (lowest, -highest) value."""
        wide = self.columns["bins"].max() >= 2**16
        codes = np.empty((len(columns), table.n_rows), np.uint32 if wide else np.uint16)
        extents = np.full((len(columns), max(1 << self.bits, _FEW_VALUES + 2 * _FREQUENT + 1), 2), np.inf)
        table, first_rows = rounded_table(table, columns["step"]), np.arange(CHUNK, dtype=np.int32)

        def job(start: int, stop: int) -> None:
            own, room = slice(start, stop), (first_rows, np.empty(CHUNK), np.empty(CHUNK, np.uint32))
            _encode(table.layout, columns[own], self.columns[own], self.lookup[own], room, codes[own], extents[own])

        spans(job, len(columns), codes.size, threads)
        return codes, extents


class Slots(NamedTuple):
    """Where each column's bins stand in a node's histogram, at each resolution. A column's last slot is for gaps."""

    offsets: np.ndarray  # (resolutions, columns + 1)
    shifts: np.ndarray  # (resolutions, columns)
    lowest: np.ndarray  # (resolutions, slots): the lowest value in each
    mixed: np.ndarray  # (resolutions, slots): whether it holds several values
    any_mixed: np.ndarray  # (resolutions, columns)
    widest: int  # the most slots of any column

    @property
    def n_many_valued(self) -> int:
        """The columns that have more values than bins."""
        return int(np.count_nonzero(self.any_mixed[-1]))

    @staticmethod
    def of(grid: BinGrid, columns: np.ndarray, extents: np.ndarray) -> "Slots":
        shifts = np.where(grid.columns["fixed"], 0, np.arange(grid.bits, -1, -1)[:, None])
        sizes = ((grid.columns["bins"] - 1) >> shifts) + 2  # up to the last bin's slot, and one for the gaps
        offsets = np.zeros((len(shifts), len(columns) + 1), np.int64)
        np.cumsum(sizes, axis=1, out=offsets[:, 1:])
        shape = len(shifts), offsets[-1, -1]
        lowest, mixed, any_mixed = np.empty(shape), np.empty(shape, bool), np.zeros(shifts.shape, bool)
        slots = Slots(offsets, shifts, lowest, mixed, any_mixed, int(grid.columns["bins"].max()) + 1)
        _merge_extents(columns, extents, slots)
        return slots


@routine
def _signed_log(x: float, centre: float, linear: float) -> float:
    """A rising function of `x`. The bits of a positive float grow like its logarithm."""
    steps = np.float64(np.float64(abs(x - centre) + linear).view(np.int64) - np.float64(linear).view(np.int64))
    return -steps if x < centre else steps


@routine
def _cell(x: float, centre: float, linear: float, scale: float, offset: float, last: float) -> int:
    place = _signed_log(x, centre, linear) * scale + offset
    place = place if place < last else last
    return as_int(np.int32(place if place > 0.0 else 0.0))


@kernel
def _lay_grid(sample: np.ndarray, columns: np.ndarray, bins: int, grids: np.ndarray, lookup: np.ndarray) -> None:
    for place in range(len(columns)):
        column, grid, values = columns[place], grids[place], sample[place]
        if column.by_set:
            grid.bins, grid.fixed = column.levels if column.levels else 1, True
            continue
        present = distinct = 0
        while present < len(values) and not math.isnan(values[present]):
            distinct += present == 0 or values[present] != values[present - 1]
            present += 1
        grid.fixed = distinct <= _FEW_VALUES
        _fit_cells(grid, values[:present], distinct, lookup.shape[1])
        _assign_bins(grid, values[:present], bins, lookup[place])


@routine
def _fit_cells(grid: Record, values: np.ndarray, distinct: int, n_cells: int) -> None:
    """Centre the grid on the median of the distinct values, with their middle quarter as its linear stretch."""
    rank, low, high = -1, 0.0, 0.0
    for i in range(len(values)):
        rank += i == 0 or values[i] != values[i - 1]
        low = values[i] if 8 * rank <= 3 * distinct else low
        grid.centre = values[i] if 2 * rank <= distinct else grid.centre
        high = values[i] if 8 * (rank - 1) <= 5 * distinct else high
    grid.linear = high / 2 - low / 2 if high / 2 > low / 2 else 1.0
    first = last = 0.0
    if len(values):
        first = _signed_log(values[0], grid.centre, grid.linear)
        last = _signed_log(values[len(values) - 1], grid.centre, grid.linear)
    grid.scale = (n_cells - 4.0) / (last - first + 1.0)  # Two cells at each end are for values beyond the sample.
    grid.offset = 2.0 - first * grid.scale


@routine
def _assign_bins(grid: Record, values: np.ndarray, bins: int, lookup: np.ndarray) -> None:
    """Give each cell its bin, run by run of the sampled values that share a cell."""
    n, last_cell = len(values), len(lookup) - 1.0
    start = next_cell = next_bin = 0
    after_frequent = False
    while start < n:
        cell, stop = _cell(values[start], grid.centre, grid.linear, grid.scale, grid.offset, last_cell), start + 1
        while stop < n and _cell(values[stop], grid.centre, grid.linear, grid.scale, grid.offset, last_cell) == cell:
            stop += 1
        if grid.fixed:  # A bin a value. Values that the sample missed stay out of the frequent ones' bins.
            frequent = (stop - start) * _FREQUENT >= n
            before, own = next_bin, next_bin + (frequent or after_frequent)
            after_frequent = frequent
        else:  # The bins of the quantiles at the run's start and at its middle.
            before, own = as_int(start * (bins - 0.5) / n), as_int((start + stop) * (bins - 0.5) / (2 * n))
        for empty in range(next_cell, cell):
            lookup[empty] = before
        lookup[cell] = own
        start, next_cell, next_bin = stop, cell + 1, own + 1
    grid.bins = next_bin + 1 if grid.fixed else bins
    for empty in range(next_cell, len(lookup)):
        lookup[empty] = grid.bins - 1


@kernel
def _encode(
    layout: np.ndarray,
    columns: np.ndarray,
    grids: np.ndarray,
    lookup: np.ndarray,
    room: tuple[np.ndarray, np.ndarray, np.ndarray],
    codes: np.ndarray,
    extents: np.ndarray,
) -> None:
    first_rows, values, cells = room
    n_rows, last_cell = codes.shape[1], lookup.shape[1] - 1.0
    for band in range(0, n_rows, _BAND):
        for place in range(len(columns)):
            grid, bin_of, extent = grids[place], lookup[place], extents[place]
            centre, linear, scale, offset = grid.centre, grid.linear, grid.scale, grid.offset
            for first in range(band, band + _BAND if band + _BAND < n_rows else n_rows, CHUNK):
                out = codes[place][first : first + CHUNK]
                gather(layout, columns[place].index, first, first_rows[: len(out)], values)
                if columns[place].by_set:
                    for i in range(len(out)):
                        out[i] = np.int32(values[i] if values[i] >= 0.0 else -1.0)
                    continue
                for i in range(len(out)):
                    cells[i] = _cell(values[i], centre, linear, scale, offset, last_cell)
                for i in range(len(out)):
                    x, code = values[i], bin_of[cells[i]]
                    out[i] = -1 if math.isnan(x) else as_int(code)
                    if x < extent[code, _LOWEST]:
                        extent[code, _LOWEST] = x
                    if -x < extent[code, _MINUS_HIGHEST]:
                        extent[code, _MINUS_HIGHEST] = -x


@kernel
def _merge_extents(columns: np.ndarray, extents: np.ndarray, slots: Slots) -> None:
    """Fill in what each slot holds, from the extents of the finest bins."""
    offsets, shifts, lowest, mixed, any_mixed, _ = slots
    for bits in range(COARSEST, len(shifts)):
        for place in range(len(columns)):
            first, gap, shift = offsets[bits, place], offsets[bits, place + 1] - 1, shifts[bits, place]
            lowest[bits, gap], mixed[bits, gap] = np.inf, False
            for slot in range(gap - first):
                low, high = np.inf, -np.inf
                if columns[place].by_set:
                    low = high = np.float64(slot)
                else:
                    for code in range(slot << shift, (slot + 1) << shift):
                        low = lesser(low, extents[place, code, _LOWEST])
                        high = greater(high, -extents[place, code, _MINUS_HIGHEST])
                lowest[bits, first + slot], mixed[bits, first + slot] = low, low < high
                any_mixed[bits, place] |= low < high
