"""See a pandas, Polars, PyArrow, NumPy or SciPy table, a dict or a list of rows as named columns."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.columns import MOST_COLUMNS, MOST_ROWS
from plaintree.table.values import Values, library_of, values_of

#: A sparse matrix is read as dense columns, and this many cells take 8 GB.
MOST_SPARSE_CELLS = 10**9


@dataclass(frozen=True)
class Frame:
    names: list[str]
    named: bool
    n_rows: int
    native: Callable[[int], Any]
    index: Any = None  # of a pandas frame

    def values(self, place: int, as_labels: bool = False) -> Values:
        return values_of(self.native(place), self.names[place], as_labels)


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__") and hasattr(type(data), "map_partitions")


def as_frame(X: Any) -> Frame:
    library = library_of(X)
    if isinstance(X, Frame):
        return X
    if is_dask(X):
        raise PlaintreeError("This needs rows in memory, not a Dask frame. Pass X.head(1000) or X.compute().")
    if library == "polars" and hasattr(X, "collect"):
        X = X.collect()
    elif library not in ("pandas", "polars") and hasattr(X, "__arrow_c_stream__") and not hasattr(X, "column_names"):
        import polars as pl  # A fit of any other input starts a tenth of a second sooner without it.

        X, library = pl.DataFrame(X), "polars"
    if library == "pandas" and X.ndim == 2:
        frame = _from_pandas(X)
    elif library == "polars" and hasattr(X, "columns"):
        frame = Frame(X.columns, True, X.height, X.to_series)
    elif library == "pyarrow" and hasattr(X, "column_names"):
        frame = Frame(_check_names(X.column_names), True, X.num_rows, X.column)
    elif hasattr(X, "tocsc") and X.ndim == 2:
        frame = _from_sparse(X)
    elif isinstance(X, Mapping):
        frame = _from_mapping(X)
    elif isinstance(X, (list, tuple)):
        frame = _from_rows(X)
    else:
        frame = _from_array(X)
    if len(frame.names) > MOST_COLUMNS or frame.n_rows > MOST_ROWS:
        raise PlaintreeError(
            f"X has {frame.n_rows:,} rows and {len(frame.names):,} columns; the limits are {MOST_ROWS:,} rows "
            f"in memory and {MOST_COLUMNS:,} columns. Drop columns, or use Dask for more rows."
        )
    return frame


def is_column(value: Any) -> bool:
    """Whether `value` holds many cells rather than being one."""
    return isinstance(value, (list, tuple, range)) or hasattr(value, "to_pylist") or bool(getattr(value, "shape", ()))


def _check_names(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        name, times = Counter(names).most_common(1)[0]
        raise PlaintreeError(f"X has {times} columns named {name!r}. Rename or drop the duplicate.")
    return names


def _positional(shape: tuple[int, ...], native: Callable[[int], Any]) -> Frame:
    return Frame([f"x{place}" for place in range(shape[1])], False, shape[0], native)


def _from_pandas(X: Any) -> Frame:
    labels = X.columns.tolist()
    names = _check_names(list(map(str, labels)))
    # The public way makes a Series of each column, which is a fifth of the fixed cost of a fit.
    native = getattr(X, "_get_column_array", lambda place: X.iloc[:, place])
    return Frame(names, labels != list(range(len(labels))), len(X), native, X.index)


def _from_mapping(X: Mapping[Any, Any]) -> Frame:
    """A dict of columns, or one row."""
    names = _check_names(list(map(str, X)))
    columns = [value if is_column(value) else [value] for value in X.values()]
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(columns[0]):
            raise PlaintreeError(
                f"Column {name!r} has {len(column)} values, but {names[0]!r} has {len(columns[0])}. "
                "Give every column the same length."
            )
    return Frame(names, True, len(columns[0]) if columns else 1, columns.__getitem__)


def _from_rows(rows: Sequence[Any]) -> Frame:
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = {key: None for row in rows for key in row}
        return _from_mapping({key: [row.get(key) for row in rows] for key in keys})
    if rows and not is_column(rows[0]):
        return _from_array(np.empty(len(rows)))
    width = len(rows[0]) if rows else 0
    for place, row in enumerate(rows):
        if not is_column(row) or len(row) != width:
            raise PlaintreeError(f"Row {place} does not have {width} values, as row 0 does. Use None for a gap.")
    columns = list(zip(*rows, strict=True))
    return _positional((len(rows), width), columns.__getitem__)


def _from_sparse(X: Any) -> Frame:
    """A cell that is not stored is zero, not a gap."""
    if X.shape[0] * X.shape[1] > MOST_SPARSE_CELLS:
        raise PlaintreeError(
            f"X is a sparse matrix of {X.shape[0]:,} rows and {X.shape[1]:,} columns, and the limit is "
            f"{MOST_SPARSE_CELLS:,} cells. Give categories as columns of labels, not one-hot, or give fewer rows."
        )
    by_column = X.tocsc()

    def dense(place: int) -> np.ndarray:
        stored = slice(by_column.indptr[place], by_column.indptr[place + 1])
        column = np.zeros(X.shape[0], X.dtype)
        np.add.at(column, by_column.indices[stored], by_column.data[stored])  # A cell may be stored in pieces.
        return column

    return _positional(X.shape, dense)


def _from_array(X: Any) -> Frame:
    array = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if array.dtype.names and array.ndim == 1:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise PlaintreeError(
            f"X must be a table of rows and columns, not a {array.ndim}-dimensional {type(X).__name__}. "
            "Reshape your data: [row] is one row, and array.reshape(-1, 1) is one column."
        )
    return _positional(array.shape, lambda place: array[:, place])
