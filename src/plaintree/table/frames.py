"""Take the columns of a pandas, Polars, PyArrow or NumPy table, or of a list, without a Python loop over rows."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model import dates
from plaintree.model.columns import BOOLEANS, MOST_COLUMNS, MOST_ROWS, NUMBERS, is_missing


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray


@dataclass(frozen=True)
class Dates:
    micros: np.ndarray
    zoned: bool = False


@dataclass(frozen=True)
class Labels:
    """Row `i` is `labels[codes[i]]`, or missing where the code is -1. Some labels may not occur."""

    codes: np.ndarray
    labels: list[Any]
    categorical: bool = False  # the dtype says so, whatever the labels look like
    ordered: bool = False


Values = Numbers | Dates | Labels


@dataclass(frozen=True)
class Frame:
    names: list[str]
    named: bool
    n_rows: int
    native: Callable[[int], Any]

    def values(self, place: int, as_labels: bool = False) -> Values:
        return values_of(self.native(place), self.names[place], as_labels)


def library_of(data: Any) -> str:
    """The top-level package that defines the type of `data`, or the pandas type that it extends."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(data, (pandas.DataFrame, pandas.Series, pandas.Index)):
        return "pandas"
    return type(data).__module__.partition(".")[0]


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
    if library == "pandas" and X.ndim == 2:
        labels = X.columns.tolist()
        _check_names(names := list(map(str, labels)))
        frame = Frame(names, labels != list(range(len(labels))), len(X), lambda place: X[labels[place]])
    elif library == "polars" and hasattr(X, "columns"):
        frame = Frame(X.columns, True, X.height, X.to_series)
    elif library == "pyarrow" and hasattr(X, "column_names"):
        frame = Frame(_check_names(X.column_names), True, X.num_rows, X.column)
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


def _from_array(X: Any) -> Frame:
    if hasattr(X, "toarray"):
        raise PlaintreeError("X is sparse, which is not supported. Pass X.toarray().")
    array = X if isinstance(X, np.ma.MaskedArray) else np.asarray(X)
    if array.dtype.names and array.ndim == 1:
        return _from_mapping({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise PlaintreeError(
            f"X must be a table of rows and columns, not a {array.ndim}-dimensional {type(X).__name__}. "
            "Reshape your data: [row] is one row, and array.reshape(-1, 1) is one column."
        )
    return _positional(array.shape, lambda place: array[:, place])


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
        f"{lead}Column {name!r} holds {dtype}, which a tree cannot split. "
        "Convert it to numbers, text or dates, or leave it out with kinds={name: 'ignore'}."
    )


def _from_numpy(array: np.ndarray, name: str, as_labels: bool) -> Values:
    kind = array.dtype.kind
    if kind in "fiu":
        return Numbers(array)
    if kind == "b":
        return Labels(array.view(np.int8), [False, True], categorical=True)
    if kind == "M":
        return Dates(dates.from_array(array))
    if kind not in "OUST":
        raise _unsupported(name, array.dtype)
    cells = array if kind == "O" else (array.astype(str) if kind == "S" else array).tolist()
    if kind == "O" and not as_labels and len(cells) and not isinstance(cells[0], str):
        types = set(map(type, cells)) - {type(None)}
        if all(issubclass(each, NUMBERS) and not issubclass(each, BOOLEANS) for each in types):
            return Numbers(array.astype(np.float64))
    try:
        return _factorised(cells)
    except TypeError:  # Lists and dicts are labels by their text.
        return _factorised([cell if is_missing(cell) else str(cell) for cell in cells])


def _factorised(cells: Any) -> Labels:
    places: dict[Any, int] = defaultdict(count().__next__)
    return Labels(np.fromiter(map(places.__getitem__, cells), np.int32, len(cells)), list(places))


def _from_pandas(series: Any, name: str, as_labels: bool) -> Values:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(np.asarray(getattr(series, "values", series)), name, as_labels)
    array = getattr(series, "array", series)
    if dtype.name == "category":
        return Labels(array.codes, array.categories.to_numpy(object).tolist(), True, bool(dtype.ordered))
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(array.__arrow_array__(), name, as_labels)
    if dtype.kind == "M":
        return Dates(dates.from_array(array.tz_convert(None).to_numpy()), zoned=True)
    if dtype.kind in "fiu" and not as_labels:
        return Numbers(array.to_numpy(np.float64, na_value=np.nan))
    codes, labels = array.factorize()
    return Labels(codes.astype(np.int32), labels.to_numpy(object).tolist())


def _from_arrow(column: Any, name: str, as_labels: bool) -> Values:
    import pyarrow as pa

    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    categorical = pa.types.is_dictionary(column.type)
    if categorical or column.type in (pa.string(), pa.large_string(), pa.string_view()):
        coded = column.dictionary_encode().combine_chunks()
        codes = coded.indices if pa.types.is_signed_integer(coded.indices.type) else coded.indices.cast("int32")
        labels = coded.dictionary.to_pylist()
        return Labels(codes.fill_null(-1).to_numpy(), labels, categorical, bool(coded.type.ordered))
    import polars as pl

    return _from_polars(pl.Series(column), name, as_labels)


def _from_polars(series: Any, name: str, as_labels: bool) -> Values:
    import polars as pl

    dtype = series.dtype
    if dtype == pl.Null or (dtype.is_numeric() and not (as_labels and dtype.is_integer())):
        exact = dtype in (pl.Float32, pl.Int8, pl.Int16, pl.Int32, pl.Int64) and not series.has_nulls()
        return Numbers((series if exact else series.cast(pl.Float64)).to_numpy())
    if dtype in (pl.Date, pl.Datetime):
        return Dates(dates.from_array(series.to_numpy()), getattr(dtype, "time_zone", None) is not None)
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
