"""See a table of any library as named columns, and a column as numbers, dates or labels, without a loop over rows."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import compress, count
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model import dates
from plaintree.model.columns import MOST_COLUMNS, MOST_ROWS, as_float, is_missing, is_number_type
from plaintree.table.singles import as_printed

#: Codes are widened for indexing this many at a time, which stay in the cache.
_PIECE = 2**13
#: A sparse matrix is read as dense columns, and this many cells take 8 GB.
MOST_SPARSE_CELLS = 10**9


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray
    duration: bool = False  # whether they are the hours of durations


@dataclass(frozen=True)
class Dates:
    micros: np.ndarray
    zoned: bool = False
    zone: str | None = None  # as `dates.zone_name` gives it


@dataclass(frozen=True)
class Labels:
    """Row `i` is `labels[codes[i]]`, or missing where the code is -1. Some labels may not occur."""

    codes: np.ndarray
    labels: list[Any]
    categorical: bool = False  # the dtype says so, whatever the labels look like
    ordered: bool = False


Values = Numbers | Dates | Labels


def library_of(data: Any) -> str:
    """The top-level package that defines the type of `data`, or the pandas type that it extends."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, (pandas.DataFrame, pandas.Series, pandas.Index)):
        return "pandas"
    return type(data).__module__.partition(".")[0]


def values_of(column: Any, name: str, as_labels: bool = False) -> Values:
    """One column of any library. With `as_labels`, whole numbers are not rounded to floats."""
    library = library_of(column)
    if library == "pandas":
        return _from_pandas(column, name, as_labels)
    if library == "polars":
        return _from_polars(column, name, as_labels)
    if library == "pyarrow":
        return _from_arrow(column, name, as_labels)
    if isinstance(column, np.ma.MaskedArray) or not isinstance(column, np.ndarray):
        cells = column.tolist() if hasattr(column, "tolist") else column
        column = np.fromiter(cells, object, len(cells))
    return _from_numpy(column, name, as_labels)


def _unsupported(name: str, dtype: Any) -> PlaintreeError:
    lead = "Complex data not supported. " if "complex" in str(dtype) else ""
    return PlaintreeError(
        f"{lead}Column {name!r} holds {dtype}, which a model cannot use. "
        "Convert it to numbers, text or dates, or leave it out with kinds={name: 'ignore'}."
    )


def _from_numpy(array: np.ndarray, name: str, as_labels: bool) -> Values:
    kind = array.dtype.kind
    if kind == "f" and array.itemsize <= 4 and array.dtype != np.float32:  # Half precision, or the other byte order.
        return Numbers(as_printed(array))
    if kind in "fiu":
        return Numbers(array)
    if kind == "m":
        return Numbers(dates.hours_of(array), duration=True)
    if kind == "b":
        return Labels(array.view(np.int8), [False, True], categorical=True)
    if kind == "M":
        return Dates(dates.from_array(array))
    if kind not in "OUST":
        raise _unsupported(name, array.dtype)
    cells = array if kind == "O" else (array.astype(str) if kind == "S" else array).tolist()
    if kind == "O" and not as_labels and len(cells) and not isinstance(cells[0], str):
        types = set(map(type, cells)) - {type(None)}
        if all(map(is_number_type, types)):
            if np.float32 in types:
                array = np.array([cell and as_float(cell) for cell in cells], object)
            return Numbers(array.astype(np.float64))
    try:
        return _factorised(cells)
    except TypeError:  # Lists and dicts are labels by their text.
        return _factorised([cell if is_missing(cell) else str(cell) for cell in cells])


def _factorised(cells: Any) -> Labels:
    places: dict[Any, int] = defaultdict(count().__next__)
    codes, labels = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells)), list(places)
    if float not in set(map(type, labels)):
        return Labels(codes, labels)
    # No NaN equals another, so each may have become a label of its own.
    is_label = [type(label) is not float or label == label for label in labels]
    new_codes = np.where(is_label, np.cumsum(is_label, dtype=np.int32) - 1, -1)
    return Labels(new_codes[codes], list(compress(labels, is_label)))


def _from_pandas(series: Any, name: str, as_labels: bool) -> Values:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(np.asarray(getattr(series, "values", series)), name, as_labels)
    array = getattr(series, "array", series)
    if dtype.name == "category":
        return Labels(array.codes, _listed(array.categories), True, bool(dtype.ordered))
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(array.__arrow_array__(), name, as_labels)
    if dtype.kind == "M":
        return Dates(dates.from_array(array.tz_convert(None).to_numpy()), True, dates.zone_name(dtype.tz))
    if dtype.kind in "fiu" and not as_labels:
        return Numbers(array.to_numpy(np.float32 if dtype.type is np.float32 else np.float64, na_value=np.nan))
    codes, labels = array.factorize()
    return Labels(codes.astype(np.int32), _listed(labels))


def _listed(labels: Any) -> list[Any]:
    """A pandas index or array as Python values."""
    if labels.dtype.type is np.float32:
        return as_printed(labels.to_numpy(np.float32)).tolist()
    if (
        labels.dtype.type is str and getattr(labels.dtype, "storage", None) == "pyarrow"
    ):  # Text, which is twice as quick this way.
        return getattr(labels, "array", labels).__arrow_array__().to_pylist()
    return labels.to_numpy(object).tolist()


def _from_arrow(column: Any, name: str, as_labels: bool) -> Values:
    import pyarrow as pa

    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    categorical = pa.types.is_dictionary(column.type)
    if categorical:  # The chunks' labels together may be too many for a narrower index.
        column = column.cast(pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered))
    if categorical or column.type in (pa.string(), pa.large_string(), pa.string_view()):
        coded = column.dictionary_encode().combine_chunks()
        labels = coded.dictionary.to_pylist()
        return Labels(coded.indices.fill_null(-1).to_numpy(), labels, categorical, bool(coded.type.ordered))
    if pa.types.is_timestamp(column.type):  # Polars would refuse a zone such as +05:30.
        stamps = column.cast(pa.timestamp(column.type.unit)).to_numpy()
        return Dates(dates.from_array(stamps), column.type.tz is not None, dates.zone_name(column.type.tz))
    if pa.types.is_decimal(column.type):  # Text is rounded to the nearest float, which a direct cast is not.
        return Numbers(column.cast(pa.string()).cast(pa.float64()).to_numpy())
    import polars as pl

    return _from_polars(pl.Series(column), name, as_labels)


def _from_polars(series: Any, name: str, as_labels: bool) -> Values:
    import polars as pl

    dtype = series.dtype
    if dtype == pl.Null or (dtype.is_numeric() and not (as_labels and dtype.is_integer())):
        as_stored = dtype.is_float() or (dtype in (pl.Int8, pl.Int16, pl.Int32, pl.Int64) and not series.has_nulls())
        return _from_numpy((series if as_stored else series.cast(pl.Float64)).to_numpy(), name, as_labels)
    if dtype == pl.Duration:
        return _from_numpy(series.to_numpy(), name, as_labels)
    if dtype in (pl.Date, pl.Datetime):
        zone = getattr(dtype, "time_zone", None)
        return Dates(dates.from_array(series.to_numpy()), zone is not None, zone)
    if dtype == pl.Boolean:
        return Labels(series.cast(pl.Int8).fill_null(-1).to_numpy(), [False, True], categorical=True)
    if dtype == pl.Enum:
        return Labels(_codes(series), dtype.categories.to_list(), categorical=True, ordered=True)
    if dtype in (pl.String, pl.Categorical):
        if dtype == pl.String:
            series = series.cast(pl.Categorical(pl.Categories.random()))
        labels = series.dtype.categories.to_series().to_list()
        return Labels(_codes(series), labels, categorical=dtype != pl.String)
    if dtype.is_integer():
        codes = (series.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
        return Labels(codes, series.drop_nulls().unique().sort().to_list())
    if dtype in (pl.Object, pl.Time):
        return values_of(series.to_list(), name, as_labels)
    raise _unsupported(name, dtype)


def _codes(series: Any) -> np.ndarray:
    """The codes of a Polars categorical, signed, and without a copy where they allow it."""
    codes = series.to_physical()
    if not codes.has_nulls():
        unsigned = codes.to_numpy()
        if (signed := unsigned.view(f"i{unsigned.itemsize}")).min(initial=0) >= 0:
            return signed
    return codes.cast(int).fill_null(-1).to_numpy().astype(np.int32)


def labels_of(values: Values) -> Labels:
    """Any column as its distinct values."""
    if isinstance(values, Labels):
        return values
    array = values.values if isinstance(values, Numbers) else values.micros
    distinct = np.unique(array)
    labels = (as_printed(distinct) if array.dtype == np.float32 else distinct).tolist()
    if isinstance(values, Dates):
        labels = [None if micros != micros else dates.to_datetime(micros, values.zoned) for micros in labels]
    elif values.duration:
        labels = [None if hours != hours else timedelta(hours=hours) for hours in labels]
    return Labels(np.searchsorted(distinct, array).astype(np.int32), labels)


def occurring(values: Labels, rows: np.ndarray | None = None) -> list[Any]:
    """The labels that some row has, or some of `rows`."""
    codes = values.codes if rows is None else values.codes[rows]
    seen = np.zeros(len(values.labels) + 1, bool)
    for start in range(0, len(codes), _PIECE):
        seen[codes[start : start + _PIECE].astype(np.intp)] = True
        if start == 0 and seen[:-1].all():  # The first rows usually show every label.
            return values.labels
    return list(compress(values.labels, seen.tolist()))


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
        frame = _frame_of_pandas(X)
    elif library == "polars" and hasattr(X, "columns"):
        frame = Frame(X.columns, True, X.height, X.to_series)
    elif library == "pyarrow" and hasattr(X, "column_names"):
        frame = Frame(_check_names(X.column_names), True, X.num_rows, X.column)
    elif hasattr(X, "tocsc") and X.ndim == 2:
        frame = _frame_of_sparse(X)
    elif isinstance(X, Mapping):
        frame = _frame_of_mapping(X)
    elif isinstance(X, (list, tuple)):
        frame = _frame_of_rows(X)
    else:
        frame = _frame_of_array(X)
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


def _frame_of_pandas(X: Any) -> Frame:
    labels = X.columns.tolist()
    names = _check_names(list(map(str, labels)))
    # The public way makes a Series of each column, which is a fifth of the fixed cost of a fit.
    native = getattr(X, "_get_column_array", lambda place: X.iloc[:, place])
    return Frame(names, labels != list(range(len(labels))), len(X), native, X.index)


def _frame_of_mapping(X: Mapping[Any, Any]) -> Frame:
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


def _frame_of_rows(rows: Sequence[Any]) -> Frame:
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = {key: None for row in rows for key in row}
        return _frame_of_mapping({key: [row.get(key) for row in rows] for key in keys})
    if rows and not is_column(rows[0]):
        return _frame_of_array(np.empty(len(rows)))
    width = len(rows[0]) if rows else 0
    for place, row in enumerate(rows):
        if not is_column(row) or len(row) != width:
            raise PlaintreeError(f"Row {place} does not have {width} values, as row 0 does. Use None for a gap.")
    columns = list(zip(*rows, strict=True))
    return _positional((len(rows), width), columns.__getitem__)


def _frame_of_sparse(X: Any) -> Frame:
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


def _frame_of_array(X: Any) -> Frame:
    array = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if array.dtype.names and array.ndim == 1:
        return _frame_of_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise PlaintreeError(
            f"X must be a table of rows and columns, not a {array.ndim}-dimensional {type(X).__name__}. "
            "Reshape your data: [row] is one row, and array.reshape(-1, 1) is one column."
        )
    return _positional(array.shape, lambda place: array[:, place])
