"""Encoded columns, left where the caller's frame keeps them and read by kernels in place."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plaintree.model.columns import Column
from plaintree.runtime.jit import as_int, kernel, peek, routine
from plaintree.table.singles import as_printed

#: A *layout* tells kernels where each column is, in a row of these fields. Without a lookup, its address is 0.
_FIELDS = 5
_ADDRESS, _STRIDE, _STORAGE, _LOOKUP, _LOOKUP_SIZE = range(_FIELDS)
#: How a column's values are stored.
_ABSENT, _FLOAT64, _FLOAT32, _INT64, _INT32, _INT16, _INT8 = range(-1, 6)
_STORAGES: dict[np.dtype, int] = {
    np.dtype(np.float64): _FLOAT64,
    np.dtype(np.float32): _FLOAT32,
    np.dtype(np.int64): _INT64,
    np.dtype(np.int32): _INT32,
    np.dtype(np.int16): _INT16,
    np.dtype(np.int8): _INT8,
}
#: Kernels gather so many rows at a time, which stay in the nearest cache.
CHUNK = 1024
_CACHE_LINE = 64


@dataclass(frozen=True)
class Encoded:
    """One column. Row `i` is `data[i]`, or with a lookup `lookup[data[i]]`, whose last entry serves -1."""

    data: np.ndarray
    lookup: np.ndarray | None = None

    def floats(self) -> np.ndarray:
        return self.data.astype(np.float64, copy=False) if self.lookup is None else self.lookup.take(self.data)


class Table:
    """Columns as `Column.encode` gives them. A column that is None reads as missing.

    A float32 column is copied to the numbers that it prints as. `keep_singles` saves that work, for a reader
    that only compares the columns marked in `singles` with `single_thresholds`.
    """

    singles: np.ndarray | None = None

    def __init__(
        self, columns: Sequence[Column], encoded: Sequence[Encoded | None], n_rows: int, keep_singles: bool = False
    ) -> None:
        self.columns = tuple(columns)
        self.encoded = [column and _readable(column, n_rows, keep_singles) for column in encoded]
        self.n_rows = n_rows
        #: For `gather`. It holds addresses, so it must not outlive the table.
        self.layout = np.array([_place(column) for column in self.encoded], np.int64).reshape(-1, _FIELDS)
        if keep_singles and (singles := self.layout[:, _STORAGE] == _FLOAT32).any():
            self.singles = singles

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.columns, self.encoded, self.n_rows)

    @staticmethod
    def of_matrix(columns: Sequence[Column], values: np.ndarray) -> "Table":
        """The inverse of `matrix`."""
        return Table(columns, list(map(Encoded, values)), values.shape[1])

    def first_row(self) -> list[float]:
        return self.matrix(np.zeros(1, np.int32))[:, 0].tolist()

    def floats(self, place: int) -> np.ndarray:
        column = self.encoded[place]
        return column.floats() if column else np.full(self.n_rows, np.nan)

    def count_gaps(self, places: Sequence[int], has_nan: np.ndarray | None = None) -> dict[int, int]:
        """For those of these columns that have any. `has_nan`, from `mark_gaps`, spares a pass over the floats."""
        counts = {}
        for place in places:
            column = self.encoded[place]
            if column and column.lookup is not None:
                may_have_gaps = column.data.min(initial=0) < 0 or np.isnan(column.lookup[:-1]).any()
            else:
                may_have_gaps = has_nan is None or has_nan[place]
            if may_have_gaps and (count := np.count_nonzero(np.isnan(self.floats(place)))):
                counts[place] = int(count)
        return counts

    def take(self, rows: np.ndarray) -> "Table":
        """A copy of the rows at these positions."""
        taken = [column and Encoded(column.data[rows], column.lookup) for column in self.encoded]
        return Table(self.columns, taken, len(rows))

    def __add__(self, other: "Table") -> "Table":
        """A copy of the rows of both."""
        values = [each.matrix(np.arange(each.n_rows, dtype=np.int32)) for each in (self, other)]
        return Table.of_matrix(self.columns, np.hstack(values))

    def with_value(self, places: Sequence[int], value: float) -> "Table":
        """The same rows, but all with one encoded value in the columns at these places."""
        table, column = Table(self.columns, (), self.n_rows), Encoded(np.full(self.n_rows, value))
        table.encoded, table.layout = self.encoded.copy(), self.layout.copy()
        for place in places:
            table.encoded[place], table.layout[place] = column, _place(column)
        return table

    def matrix(self, rows: np.ndarray, columns: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The (columns, rows) float64 values of the rows at these int32 positions."""
        layout = self.layout[columns]
        values = np.empty((len(layout), len(rows)))
        _gather_all(layout, rows, values)
        return values


class OneRow(Table):
    """From its float64 values. It makes only what the kernels read, since one row is wanted in microseconds."""

    def __init__(self, columns: tuple[Column, ...], values: np.ndarray) -> None:
        self.columns, self.values, self.n_rows = columns, values, 1
        self.layout = matrix_layout(values)

    def first_row(self) -> list[float]:
        return self.values.tolist()

    def count_gaps(self, places: Sequence[int], has_nan: np.ndarray | None = None) -> dict[int, int]:
        values = self.values.tolist()
        return {place: 1 for place in places if values[place] != values[place]}

    @cached_property
    def encoded(self) -> list[Encoded | None]:  # type: ignore[override]
        return [Encoded(value) for value in self.values[:, None]]


def matrix_layout(values: np.ndarray) -> np.ndarray:
    """The layout of a C-ordered float64 array with one entry, or one row, a column."""
    layout = np.zeros((len(values), _FIELDS), np.int64)
    start = values.ctypes.data
    layout[:, _ADDRESS] = np.arange(start, start + values.nbytes, values.nbytes // len(values) if len(values) else 1)
    layout[:, _STRIDE] = 8
    return layout


def coded_layout(codes: np.ndarray, width: int, lookup: np.ndarray) -> np.ndarray:
    """The layout of the first columns of a (rows, columns) array of int16 places in one float64 lookup."""
    layout = np.empty((width, _FIELDS), np.int64)
    layout[:] = codes.ctypes.data, codes.strides[0], _INT16, lookup.ctypes.data, len(lookup)
    layout[:, _ADDRESS] += np.arange(0, codes.itemsize * width, codes.itemsize)
    return layout


def _readable(column: Encoded, n_rows: int, keep_singles: bool) -> Encoded:
    if column.data.shape != (n_rows,):
        raise ValueError(f"a column of shape {column.data.shape} in a table of {n_rows} rows")
    if column.data.dtype == np.float32 and not keep_singles:
        return Encoded(as_printed(column.data))
    if column.data.dtype in _STORAGES:
        return column
    return Encoded(column.data.astype(np.float64 if column.lookup is None else np.int32), column.lookup)


def _place(column: Encoded | None) -> tuple[int, ...]:
    """One row of a layout."""
    if column is None:
        return (0, 0, _ABSENT, 0, 0)
    data, lookup = column.data, column.lookup
    levels = (0, 0) if lookup is None else (lookup.ctypes.data, len(lookup))
    return (data.ctypes.data, data.strides[0], _STORAGES[data.dtype], *levels)


@routine
def gather(layout: np.ndarray, column: int, first: int, rows: np.ndarray, out: np.ndarray) -> None:
    """Set `out[i]` to the column's value in row `first + rows[i]`."""
    stride, storage, lookup = layout[column, _STRIDE], layout[column, _STORAGE], layout[column, _LOOKUP]
    start = layout[column, _ADDRESS] + first * stride
    if storage == _FLOAT64:
        for i in range(len(rows)):
            out[i] = peek(start + rows[i] * stride, np.float64, 0)
    elif storage < _INT64:
        for i in range(len(rows)):
            out[i] = peek(start + rows[i] * stride, np.float32, 0) if storage == _FLOAT32 else np.nan
    elif lookup:
        last = np.uint64(layout[column, _LOOKUP_SIZE] - 1)
        for i in range(len(rows)):
            code = np.uint64(_whole(start + rows[i] * stride, storage))  # -1 wraps round, past the last entry.
            out[i] = peek(lookup + 8 * as_int(code if code < last else last), np.float64, 0)
    else:
        for i in range(len(rows)):
            out[i] = _whole(start + rows[i] * stride, storage)


@routine
def _whole(address: int, storage: int) -> int:
    if storage == _INT8:
        return as_int(peek(address, np.int8, 0))
    if storage == _INT16:
        return as_int(peek(address, np.int16, 0))
    return as_int(peek(address, np.int32, 0)) if storage == _INT32 else peek(address, np.int64, 0)


@routine
def _all_finite(address: int, count: int) -> bool:
    """Of `count` adjacent float64 values. This vectorises."""
    finite = True
    for i in range(count):
        finite &= abs(peek(address, np.float64, i)) < np.inf
    return finite


@routine
def mark_gaps(layout: np.ndarray, columns: np.ndarray, start: int, stop: int, has_nan: np.ndarray) -> bool:
    """Mark which of these columns hold a float NaN in a row from `start` to `stop`. Say whether none is infinite."""
    if not len(columns):
        return True
    # In a row-major float64 matrix, one sweep over whole rows, other columns included, beats one for each column.
    first, stride = layout[columns[0], _ADDRESS], layout[columns[0], _STRIDE]
    width = layout[columns[len(columns) - 1], _ADDRESS] - first
    row_major = 8 < stride <= _CACHE_LINE * len(columns) and stride % 8 == 0 and width < stride
    for column in columns:
        offset = layout[column, _ADDRESS] - first
        row_major &= layout[column, _STRIDE] == stride and layout[column, _STORAGE] == _FLOAT64
        row_major &= 0 <= offset <= width and offset % 8 == 0
    if row_major and _all_finite(first + start * stride, (width + (stop - 1 - start) * stride) // 8 + 1):
        return True
    infinite = False
    for column in columns:
        address, stride, storage = layout[column, _ADDRESS], layout[column, _STRIDE], layout[column, _STORAGE]
        missing = False
        if storage == _FLOAT64 and stride == 8:
            for row in range(start, stop):
                x = peek(address, np.float64, row)
                infinite |= abs(x) == np.inf
                missing |= x != x
        elif _FLOAT64 <= storage <= _FLOAT32:
            for row in range(start, stop):
                at = address + row * stride
                x = peek(at, np.float32, 0) if storage == _FLOAT32 else peek(at, np.float64, 0)
                infinite |= abs(x) == np.inf
                missing |= x != x
        if missing:
            has_nan[column] = True
    return not infinite


@kernel
def _gather_all(layout: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    for column in range(len(layout)):
        gather(layout, column, as_int(0), rows, values[column])
