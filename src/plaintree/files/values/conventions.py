"""Type a table: each column as numbers, dates, booleans or labels, with its decimal mark or date order settled."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from plaintree.files.cells import Cells
from plaintree.files.options import Options
from plaintree.files.values.dates import plain_dates, read_moments
from plaintree.files.values.distinct import Distinct, Reading
from plaintree.files.values.labels import is_gap, spread
from plaintree.files.values.numbers import CURRENCY, INFINITE, is_long, may_be_thousands, plain_numbers, read_amounts
from plaintree.model.columns import Kind, Spelling
from plaintree.runtime.threads import each
from plaintree.text import counted

#: Each convention that a column may leave open, and the way to settle it.
_REMEDIES = {
    "decimal": "Give --decimal . or --decimal , to say which is the decimal mark.",
    "date_order": "Give --date-order dmy, mdy or ymd to say which.",
}


def typed_table(
    cells: Cells, kinds: Mapping[str, Kind | None], options: Options, saved: Mapping[str, Spelling] | None = None
) -> tuple[pl.DataFrame, dict[str, Spelling]]:
    """The columns named in `kinds`, typed, and their spellings. `saved` has those of a training file."""
    cells, saved = cells.as_kinds(kinds), saved or {}
    flags = {topic: flag for topic in _REMEDIES if (flag := getattr(options, topic))}
    expected = {name: replace(saved.get(name, Spelling()), **flags) for name in kinds}
    found = each(lambda name: _read_column(cells, name, kinds[name], expected[name], options), [*kinds], cells.threads)
    readings = dict(zip(kinds, found, strict=True))

    shown: dict[str, set[str | None]] = {topic: set() for topic in _REMEDIES}
    for name, reading in readings.items():
        if reading.topic and len(reading.values) == 1:
            shown[reading.topic] |= reading.values.keys() - {getattr(expected[name], reading.topic)}
    european = cells.separator == ";" or any(reading.spelling.unit in ("€", "EUR") for reading in found)

    columns, spellings = [], {}
    for name, reading in readings.items():
        choice, spelling = None, replace(reading.spelling, headless=not cells.named)
        if reading.topic:
            wanted = getattr(expected[name], reading.topic)
            choice = _settle(cells, name, reading, wanted, reading.topic in flags, shown[reading.topic], european)
            spelling = replace(spelling, **{reading.topic: choice})  # type: ignore[arg-type]
        values = _row_values(cells, reading, choice)
        if values.dtype.is_numeric() and not spelling.decimal and len(shown["decimal"]) == 1:
            spelling = replace(spelling, decimal=next(iter(shown["decimal"])))
        # Only a currency sign may be new: `15%` or `3 kg` is on another scale than bare numbers may be.
        if spelling.unit and name in saved and not saved[name].unit and not re.fullmatch(CURRENCY, spelling.unit):
            fault = f"but the training file had no {spelling.unit!r} there. Write the number as that file did."
            raise cells.refusal(name, cells.frame[name].cast(pl.String).str.contains(r"[^-+.,0-9 ]"), fault)
        if name in cells.fractions and spelling.unit == "%" and name not in saved:
            cells.note(f"a cell shown as 12% in {name!r} is read as 12, not as the 0.12 that it holds.")
        columns.append(values.alias(name))
        spellings[name] = spelling
    return pl.DataFrame(columns), spellings


def _row_values(cells: Cells, reading: Reading, choice: str | None) -> pl.Series:
    """A value for each row. The column's notices are given here."""
    values, distinct = reading.values.get(choice, next(iter(reading.values.values()))), reading.distinct
    if distinct is None:
        return values
    for notice in distinct.notices:
        cells.note(notice)
    if reading.topic and (strays := distinct.present & values.is_null()).any():
        found = distinct.column.filter(distinct.rows(strays))
        cells.note(f"read {counted(len(found), 'stray cell')} in {found.name!r} as gaps, such as {found[0]!r:.40}.")
    return spread(distinct.column, distinct.written, values)


def _settle(
    cells: Cells, name: str, reading: Reading, wanted: str | None, flagged: bool, shown: set[str | None], european: bool
) -> str | None:
    """The convention to read a column by: as its own cells show, else the flag, else the other columns.

    `wanted` is that of the flag, or else of the training file, and `shown` has those that columns prove against it.
    A `european` file has semicolons or a euro sign, so its dots may well mark thousands.
    """
    assert reading.topic
    choices = list(reading.values)
    if flagged and wanted in choices:
        return wanted
    first, *rivals = reading.values.values()
    if wanted in reading.unfit and not flagged:
        rivals.append(reading.unfit[wanted])  # The column departs from the training file.
    differs = pl.Series([False])
    for rival in rivals:
        differs = (rival.cast(first.dtype if first.dtype.is_temporal() else pl.Float64) != first) | differs
    if not differs.any():
        votes = {choices[0]} if len(choices) == 1 else shown & set(choices)
        return next(iter(votes)) if len(votes) == 1 else None

    marked = reading.distinct.rows(differs) if reading.distinct else differs
    doubtful = cells.frame[name].filter(marked).cast(pl.String)
    lone_dots = "." in choices and not doubtful.str.contains(",").any()
    votes = shown | {wanted} if wanted else shown
    if len(votes) == 1 and (choice := next(iter(votes))) in choices:
        if not wanted and not (lone_dots and choice == "."):
            convention = f"the {reading.topic.replace('_', ' ')} {choice!r}"
            cells.note(f"in {name!r}, {doubtful[0]!r} is read with {convention}, as the other columns are written.")
        return choice
    if lone_dots and not wanted and not european:
        # A last zero is idle after a decimal point. Beside a currency or a bare 640, it rather suggests thousands.
        padded = doubtful.filter(doubtful.str.contains(r"0\D*$"))
        if not len(padded):
            return "."
        if not cells.frame[name].str.contains(rf"{CURRENCY}|^\D*[1-9]\d\d\D*$").any():
            cells.note(f"in {name!r}, {padded[0]!r} is read with a decimal point. For thousands, give --decimal ,")
            return "."
    fault = "other cells are not written as in the training file" if wanted else "nothing in the file decides"
    raise cells.refusal(name, marked, f"which can be read in two ways, and {fault}. {_REMEDIES[reading.topic]}")


def _read_column(cells: Cells, name: str, kind: Kind | None, expected: Spelling, options: Options) -> Reading:
    """What a column can be. A `kind` of None is decided here."""
    column = cells.frame[name]
    if kind == "ignore":
        return Reading({None: column})
    if column.dtype == pl.Categorical or _is_mistyped(cells, column, kind):
        column = column.cast(pl.String)
    if column.dtype != pl.String:
        return _typed(cells, column)

    # In a typed file, text is labels as they stand, unless the user says that it holds numbers or dates.
    typed_format = cells.format == "typed"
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
