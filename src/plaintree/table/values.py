"""Take one column of any library as numbers, dates or labels, without a Python loop over its rows."""

import sys
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from itertools import compress, count
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model import dates
from plaintree.model.columns import as_float, is_missing, is_number_type
from plaintree.table.singles import as_printed

#: Codes are widened for indexing this many at a time, which stay in the cache.
_PIECE = 2**13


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
