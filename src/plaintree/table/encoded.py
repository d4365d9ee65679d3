"""Encoded columns, left where the caller's frame keeps them and read by kernels in place."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plaintree.model.columns import Column
from plaintree.runtime.jit import as_int, kernel, peek, routine

_STORAGE = {np.dtype(code): place for place, code in enumerate(("f8", "f4", "i8", "i4", "i2", "i1"))}
_ABSENT = (0, 0, -1, 0, 0)


@dataclass(frozen=True)
class Encoded:
    """One column. Row `i` is `data[i]`, or with a lookup `lookup[data[i]]`, whose last entry serves -1."""

    data: np.ndarray
    lookup: np.ndarray | None = None

    def floats(self) -> np.ndarray:
        return self.data.astype(np.float64, copy=False) if self.lookup is None else self.lookup[self.data]


class Table:
    """Columns as `Column.encode` gives them. A column that is None reads as missing."""

    def __init__(self, columns: Sequence[Column], encoded: Sequence[Encoded | None], n_rows: int) -> None:
        self.columns = tuple(columns)
        self.encoded = [column and _readable(column, n_rows) for column in encoded]
        self.n_rows = n_rows
        #: For `gather`. It holds addresses, so it must not outlive the table.
        self.layout = np.array([_place(column) for column in self.encoded], np.int64).reshape(-1, 5)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.columns, self.encoded, self.n_rows)

    @staticmethod
    def of_row(columns: tuple[Column, ...], values: np.ndarray) -> "Table":
        """A table of one row, from its float64 values."""
        return _Row(columns, values)

    @staticmethod
    def of_matrix(columns: Sequence[Column], values: np.ndarray) -> "Table":
        """The inverse of `matrix`."""
        return Table(columns, list(map(Encoded, values)), values.shape[1])

    def first_row(self) -> list[float]:
        return self.matrix(np.zeros(1, np.int32))[:, 0].tolist()

    def take(self, rows: np.ndarray) -> "Table":
        """A copy of the rows at these positions."""
        taken = [column and Encoded(column.data[rows], column.lookup) for column in self.encoded]
        return Table(self.columns, taken, len(rows))

    def matrix(self, rows: np.ndarray, columns: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The (columns, rows) float64 values of the rows at these int32 positions."""
        layout = self.layout[columns]
        values = np.empty((len(layout), len(rows)))
        _gather_all(layout, rows, values)
        return values


class _Row(Table):
    """Makes only what the kernels read, since one row is wanted in microseconds."""

    def __init__(self, columns: tuple[Column, ...], values: np.ndarray) -> None:
        self.columns, self.values, self.n_rows = columns, values, 1
        self.layout = matrix_layout(values)

    def first_row(self) -> list[float]:
        return self.values.tolist()

    @cached_property
    def encoded(self) -> list[Encoded | None]:  # type: ignore[override]
        return [Encoded(value) for value in self.values[:, None]]


def matrix_layout(values: np.ndarray) -> np.ndarray:
    """The layout of a C-ordered float64 array with one entry, or one row, a column."""
    layout = np.zeros((len(values), 5), np.int64)
    layout[:, 0] = np.arange(start := values.ctypes.data, start + values.nbytes, values.nbytes // len(values))
    layout[:, 1] = 8
    return layout


def _readable(column: Encoded, n_rows: int) -> Encoded:
    if column.data.shape != (n_rows,):
        raise ValueError(f"a column of shape {column.data.shape} in a table of {n_rows} rows")
    if column.data.dtype in _STORAGE:
        return column
    return Encoded(column.data.astype(np.float64 if column.lookup is None else np.int32), column.lookup)


def _place(column: Encoded | None) -> tuple[int, ...]:
    if column is None:
        return _ABSENT
    data, lookup = column.data, column.lookup
    levels = (0, 0) if lookup is None else (lookup.ctypes.data, len(lookup))
    return (data.ctypes.data, data.strides[0], _STORAGE[data.dtype], *levels)


@routine
def gather(layout: np.ndarray, column: int, first: int, rows: np.ndarray, out: np.ndarray) -> None:
    """Set `out[i]` to the column's value in row `first + rows[i]`."""
    stride, storage, lookup = layout[column, 1], layout[column, 2], layout[column, 3]
    start, last_level = layout[column, 0] + first * stride, np.uint64(layout[column, 4] - 1)
    if storage == 0:
        for i in range(len(rows)):
            out[i] = peek(start + rows[i] * stride, np.float64, 0)
    elif storage < 2:
        for i in range(len(rows)):
            out[i] = peek(start + rows[i] * stride, np.float32, 0) if storage == 1 else np.nan
    elif lookup:
        for i in range(len(rows)):
            level = np.uint64(_whole(start + rows[i] * stride, storage))
            out[i] = peek(lookup + 8 * as_int(level if level < last_level else last_level), np.float64, 0)
    else:
        for i in range(len(rows)):
            out[i] = _whole(start + rows[i] * stride, storage)


@routine
def _whole(address: int, storage: int) -> int:
    if storage == 5:
        return as_int(peek(address, np.int8, 0))
    if storage == 4:
        return as_int(peek(address, np.int16, 0))
    return as_int(peek(address, np.int32, 0)) if storage == 3 else peek(address, np.int64, 0)


@routine
def _sweep(address: int, count: int) -> bool:
    """Whether any of `count` adjacent float64 values is infinite. This vectorises."""
    found = False
    for i in range(count):
        found |= abs(peek(address, np.float64, i)) == np.inf
    return found


@routine
def any_infinite(layout: np.ndarray, columns: np.ndarray, start: int, stop: int) -> bool:
    if not len(columns):
        return False
    first, stride = layout[columns[0], 0], layout[columns[0], 1]
    last, row_major = layout[columns[len(columns) - 1], 0], 8 < stride <= 64 * len(columns) and stride % 8 == 0
    for column in columns:
        offset = layout[column, 0] - first
        row_major &= layout[column, 1] == stride and layout[column, 2] == 0 and 0 <= offset <= last - first < stride
        row_major &= offset % 8 == 0
    # One sweep over the whole rows, other columns included, is faster than one for each column.
    if row_major and not _sweep(first + start * stride, (last - first + (stop - 1 - start) * stride) // 8 + 1):
        return False
    found = False
    for column in columns:
        address, stride, storage = layout[column, 0], layout[column, 1], layout[column, 2]
        if storage == 0 and stride == 8:
            found |= _sweep(address + start * 8, stop - start)
        elif 0 <= storage < 2:
            for row in range(start, stop):
                at = address + row * stride
                found |= abs(peek(at, np.float32, 0) if storage else peek(at, np.float64, 0)) == np.inf
    return found


@kernel
def _gather_all(layout: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for column in range(len(layout)):
        gather(layout, column, as_int(0), rows, values[column])
