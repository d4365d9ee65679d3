"""Decide, on the whole column, whether cells are numbers, dates, booleans or labels."""

import math

import polars as pl

from plaintree.files.cells import Cells
from plaintree.files.options import Options
from plaintree.files.values.dates import plain_dates, read_moments
from plaintree.files.values.distinct import Distinct, Reading
from plaintree.files.values.labels import is_gap
from plaintree.files.values.numbers import INFINITE, is_long, may_be_thousands, plain_numbers, read_amounts
from plaintree.model.columns import Kind
from plaintree.model.spelling import Spelling


def read_column(cells: Cells, name: str, kind: Kind | None, expected: Spelling, options: Options) -> Reading:
    """What a column can be. A `kind` of None is decided here."""
    column = cells.frame[name]
    if kind == "ignore":
        return Reading({None: column})
    if column.dtype == pl.Categorical or _is_mistyped(cells, column, kind):
        column = column.cast(pl.String)
    if column.dtype != pl.String:
        return _typed(cells, column)

    # In Parquet, text is labels as they stand, unless the user says that it holds numbers or dates.
    typed_format = cells.format == "parquet"
    may_be_numbers = kind == "numeric" or (kind is None and not typed_format)
    may_be_dates = kind == "date" or (kind is None and (not typed_format or options.date_order is not None))
    if typed_format and not (may_be_numbers or may_be_dates):
        return Reading({None: column})
    if may_be_numbers and (expected.decimal != "," or cells.format == "xlsx") and (found := _plain(cells, column)):
        return found
    if may_be_dates and (dates := plain_dates(column)) is not None:
        return Reading({None: dates})

    distinct = Distinct(cells, column, kind, options.on_stray)
    if kind is not None or distinct.texts.str.contains(r"\d|^(?i:-?inf)$").any():
        if may_be_numbers and (found := read_amounts(distinct, expected)):
            return found
        if may_be_dates and (found := read_moments(distinct, expected)):
            return found
    return Reading({None: column}) if typed_format else Reading({None: _as_levels(distinct.texts, kind)}, distinct)


def _is_mistyped(cells: Cells, column: pl.Series, kind: Kind | None) -> bool:
    if column.dtype.is_integer() and kind is None and cells.format == "text":
        return is_long(column)
    if kind == "date":
        return column.dtype.is_numeric() or column.dtype == pl.Enum
    return kind == "numeric" and column.dtype in (pl.Date, pl.Datetime, pl.Time, pl.Enum)


def _typed(cells: Cells, column: pl.Series) -> Reading:
    if column.dtype.is_float() and not math.isfinite(column.sum()):
        if (infinite := column.is_infinite()).any():
            raise cells.refusal(column.name, infinite, INFINITE)
        column = column.fill_nan(None)
    if column.dtype.is_float() and cells.format == "text":
        return Reading({".": column}, topic="decimal")
    return Reading({None: column})


def _plain(cells: Cells, texts: pl.Series) -> Reading | None:
    """The short way for numbers that are spelt as by a program."""
    numbers = plain_numbers(texts, gaps=True)
    if numbers is None or not numbers.count():
        return None
    if numbers.dtype.is_integer():
        return Reading({None: numbers})
    if may_be_thousands(texts.filter(numbers.is_not_null())):
        thousands = texts.str.replace(".", "", literal=True).cast(pl.Int64, strict=False)
        if thousands.count() == numbers.count():
            return Reading({".": numbers, ",": thousands}, topic="decimal")
    return _typed(cells, numbers)


def _as_levels(texts: pl.Series, kind: Kind | None) -> pl.Series:
    """Labels, as booleans or numbers where they are all that and stay apart."""
    lower = texts.str.to_lowercase()
    if (known := lower.is_in(["true", "false"])).any() and (known.fill_null(False) | is_gap(texts)).all():
        return lower.replace_strict({"true": True, "false": False}, default=None)
    if kind == "categorical" and (numbers := plain_numbers(texts)) is not None:
        return numbers if numbers.n_unique() == texts.n_unique() else texts
    return texts if texts.count() else texts.cast(pl.Float64)
