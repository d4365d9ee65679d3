"""Give every value a bin, at a resolution that each node can coarsen by a shift.

A bin is a value's quantile in a sample, found through a grid that is linear near the median and logarithmic
beyond. A frequent value sits in the middle of its own span of bins, so it stays alone as they are merged.
Bins only guide the search: no tree depends on them.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from plaintree.runtime.jit import as_int, kernel, routine
from plaintree.runtime.threads import spans
from plaintree.table.encoded import Table, gather

COARSEST, FINEST = 5, 14
_CELLS_A_BIN = 8
_FEW_VALUES, _FREQUENT = 256, 32
_CHUNK = 1024
_GRID = np.dtype([(name, "f8") for name in ("centre", "linear", "scale", "offset")] + [("bins", "i8"), ("fixed", "i8")])


@routine
def resolution(rows: int) -> int:
    """Log2 of the bins for a node. With about sqrt(rows) rows a bin, the bounds stay tight even on noise."""
    bits = COARSEST
    while bits < FINEST and 4**bits < 6 * rows:
        bits += 1
    return bits


def sample_rows(n_rows: int, size: int) -> np.ndarray:
    """Positions spread evenly, but not periodically, over a table."""
    steps = np.arange(min(size, n_rows))
    return ((steps + steps * 0.6180339887 % 1) * (n_rows / max(len(steps), 1))).astype(np.int32)


def sample_size(n_rows: int) -> int:
    return 4 << resolution.py_func(n_rows)  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Grid:
    """How values map to bins. It is the same for every partition of a table."""

    columns: np.ndarray  # _GRID; the bins of a `fixed` column are never merged
    lookup: np.ndarray  # (columns, cells)
    bits: int

    @staticmethod
    def of(sample: np.ndarray, columns: np.ndarray, n_rows: int) -> "Grid":
        """From a (columns, rows) sample of a table of `n_rows`, which it sorts."""
        bits = resolution.py_func(n_rows)  # type: ignore[attr-defined]
        grid = Grid(np.zeros(len(columns), _GRID), np.empty((len(columns), _CELLS_A_BIN << bits), np.uint16), bits)
        sample.sort(axis=1)
        _lay_grid(sample, columns, 1 << bits, grid.columns, grid.lookup)
        return grid

    def encode(self, table: Table, columns: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """The (columns, rows) bins, where the largest number is a gap; and each bin's (lowest, -highest) value."""
        wide = self.columns["bins"].max() >= 2**16
        codes = np.empty((len(columns), table.n_rows), np.uint32 if wide else np.uint16)
        extents = np.full((len(columns), max(1 << self.bits, _FEW_VALUES + 2 * _FREQUENT + 1), 2), np.inf)
        first_rows = np.arange(_CHUNK, dtype=np.int32)

        def job(start: int, stop: int) -> None:
            room = np.empty(_CHUNK), np.empty(_CHUNK, np.uint32)
            _encode(table.layout, columns, self.columns, self.lookup, start, stop, first_rows, *room, codes, extents)

        spans(job, len(columns), codes.size, threads)
        return codes, extents


@dataclass(frozen=True)
class Slots:
    """Where each column's bins stand in a node's histogram, at each resolution. A column's last slot is for gaps."""

    offsets: np.ndarray  # (resolutions, columns + 1)
    shifts: np.ndarray  # (resolutions, columns)
    lowest: np.ndarray  # (resolutions, slots): the lowest value in each
    mixed: np.ndarray  # (resolutions, slots): whether it holds several values
    any_mixed: np.ndarray  # (resolutions, columns)
    widest: int  # the most slots of any column

    @staticmethod
    def of(grid: Grid, columns: np.ndarray, extents: np.ndarray) -> "Slots":
        shifts = np.outer(np.arange(grid.bits, -1, -1), 1 - grid.columns["fixed"])
        offsets = np.zeros((len(shifts), len(columns) + 1), np.int64)
        np.cumsum(((grid.columns["bins"] - 1) >> shifts) + 2, axis=1, out=offsets[:, 1:])
        shape = len(shifts), offsets[-1, -1]
        slots = Slots(
            offsets,
            shifts,
            np.empty(shape),
            np.empty(shape, bool),
            np.zeros(shifts.shape, bool),
            int(grid.columns["bins"].max()) + 1,
        )
        _merge_extents(columns, extents, offsets, shifts, slots.lowest, slots.mixed, slots.any_mixed)
        return slots


@routine
def _warp(x: float, centre: float, linear: float) -> float:
    """A rising function of `x`. The bits of a positive float grow like its logarithm."""
    steps = np.float64(np.float64(abs(x - centre) + linear).view(np.int64) - np.float64(linear).view(np.int64))
    return -steps if x < centre else steps


@routine
def _cell(x: float, centre: float, linear: float, scale: float, offset: float, last: float) -> Any:
    place = _warp(x, centre, linear) * scale + offset
    place = place if place < last else last
    return np.int32(place if place > 0.0 else 0.0)


@kernel
def _lay_grid(sample: np.ndarray, columns: np.ndarray, bins: int, grids: np.ndarray, lookup: np.ndarray) -> None:
    cells = lookup.shape[1]
    for column in range(len(columns)):
        grid, x, table = grids[column], sample[column], lookup[column]
        if columns[column].by_set:
            grid.bins, grid.fixed = columns[column].levels + (columns[column].levels == 0), 1
            continue
        n = distinct = 0
        while n < len(x) and x[n] == x[n]:
            distinct += n == 0 or x[n] != x[n - 1]
            n += 1
        seen, low, high = 0, 0.0, 0.0
        for i in range(n):  # The middle quarter of the distinct values sets the linear stretch.
            seen += i == 0 or x[i] != x[i - 1]
            low = x[i] if 8 * (seen - 1) <= 3 * distinct else low
            grid.centre = x[i] if 2 * (seen - 1) <= distinct else grid.centre
            high = x[i] if 8 * (seen - 2) <= 5 * distinct else high
        grid.linear = high / 2 - low / 2 if high / 2 > low / 2 else 1.0
        low, high = (
            (_warp(x[0], grid.centre, grid.linear), _warp(x[n - 1], grid.centre, grid.linear)) if n else (0.0, 0.0)
        )
        grid.scale = (cells - 4.0) / (high - low + 1.0)
        grid.offset = 2.0 - low * grid.scale
        grid.fixed = distinct <= _FEW_VALUES
        start = filled = used = 0
        cell, apart = _cell(x[0], grid.centre, grid.linear, grid.scale, grid.offset, cells - 1.0) if n else 0, False
        for stop in range(1, n + 1):
            following = (
                _cell(x[stop], grid.centre, grid.linear, grid.scale, grid.offset, cells - 1.0) if stop < n else -1
            )
            if following != cell:
                between = math.floor(start * (bins - 0.5) / n)
                own = math.floor((start + stop) * (bins - 0.5) / (2 * n))
                if grid.fixed:  # A bin a value. Values that the sample missed stay out of the frequent ones' bins.
                    frequent = (stop - start) * _FREQUENT >= n
                    between, own, apart = used, used + (apart or frequent), frequent
                for i in range(filled, cell):
                    table[i] = between
                table[cell] = own
                start, filled, used, cell = stop, cell + 1, own + 1, following
        grid.bins = used + 1 if grid.fixed else bins
        for i in range(filled, cells):
            table[i] = grid.bins - 1


@kernel
def _encode(
    layout: np.ndarray,
    columns: np.ndarray,
    grids: np.ndarray,
    lookup: np.ndarray,
    start: int,
    stop: int,
    first_rows: np.ndarray,
    values: np.ndarray,
    cells: np.ndarray,
    codes: np.ndarray,
    extents: np.ndarray,
) -> None:
    n_rows, last = codes.shape[1], lookup.shape[1] - 1.0
    for band in range(0, n_rows, 16 * _CHUNK):  # A band of a row-major table stays in cache across the columns.
        for column in range(start, stop):
            grid, table, extent = grids[column], lookup[column], extents[column]
            centre, linear, scale, offset = grid.centre, grid.linear, grid.scale, grid.offset
            for first in range(band, min(band + 16 * _CHUNK, n_rows), _CHUNK):
                out = codes[column][first : first + _CHUNK]
                gather(layout, column, first, first_rows[: len(out)], values)
                if columns[column].by_set:
                    for i in range(len(out)):
                        out[i] = np.int32(values[i] if values[i] >= 0.0 else -1.0)
                    continue
                for i in range(len(out)):
                    cells[i] = _cell(values[i], centre, linear, scale, offset, last)
                for i in range(len(out)):
                    x, code = values[i], table[cells[i]]
                    out[i] = as_int(code) | -as_int(x != x)
                    lowest, highest = extent[code, 0], extent[code, 1]
                    extent[code, 0], extent[code, 1] = (
                        (x if x < lowest else lowest),
                        (-x if -x < highest else highest),
                    )


@kernel
def _merge_extents(
    columns: np.ndarray,
    extents: np.ndarray,
    offsets: np.ndarray,
    shifts: np.ndarray,
    lowest: np.ndarray,
    mixed: np.ndarray,
    any_mixed: np.ndarray,
) -> None:
    for bits in range(COARSEST, len(shifts)):
        for column in range(len(columns)):
            first, gap, shift = offsets[bits, column], offsets[bits, column + 1] - 1, shifts[bits, column]
            lowest[bits, gap], mixed[bits, gap] = np.inf, False
            for slot in range(gap - first):
                low = high = np.inf
                for code in range(slot << shift, ((slot + 1) << shift) * (1 - columns[column].by_set)):
                    low = extents[column, code, 0] if extents[column, code, 0] < low else low
                    high = extents[column, code, 1] if extents[column, code, 1] < high else high
                lowest[bits, first + slot] = slot if columns[column].by_set else low
                mixed[bits, first + slot] = low < -high
                any_mixed[bits, column] |= low < -high
