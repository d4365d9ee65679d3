"""Type a whole table, settling each decimal mark and date order by the flags, the model and the file."""

import re
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from plaintree.files.cells import Cells
from plaintree.files.columns import Reading, read_column
from plaintree.files.labels import spread
from plaintree.files.numbers import CURRENCY, may_be_thousands
from plaintree.files.options import Options
from plaintree.model.columns import Kind
from plaintree.model.spelling import Spelling
from plaintree.runtime.threads import WORTH_A_THREAD, each, thread_count

_TOPICS = ("decimal", "date_order")
_SETTLE = {
    "decimal": "Give --decimal . or --decimal , to say which is the decimal mark.",
    "date_order": "Give --date-order dmy, mdy or ymd to say which.",
}


def typed_table(
    cells: Cells, kinds: Mapping[str, Kind | None], options: Options, saved: Mapping[str, Spelling] | None = None
) -> tuple[pl.DataFrame, dict[str, Spelling]]:
    """The columns named in `kinds`, typed, and their spellings. `saved` has those of a training file."""
    flags = {topic: flag for topic in _TOPICS if (flag := getattr(options, topic))}
    expected = {name: replace((saved or {}).get(name) or Spelling(), **flags) for name in kinds}
    threads = thread_count(None) if cells.frame.height > WORTH_A_THREAD else 1
    found = each(lambda name: read_column(cells, name, kinds[name], expected[name]), list(kinds), threads)
    readings = dict(zip(kinds, found, strict=True))

    shown: dict[str | None, set[str | None]] = {topic: set() for topic in (*_TOPICS, None)}
    for name, reading in readings.items():
        if reading.topic and len(reading.values) == 1:
            shown[reading.topic] |= reading.values.keys() - {getattr(expected[name], reading.topic)}

    columns, spellings = [], {}
    for name, reading in readings.items():
        choice, spelling = None, Spelling(unit=reading.unit)
        if reading.topic:
            choice = _settle(cells, name, reading, flags, expected[name], shown[reading.topic])
            spelling = replace(spelling, **{reading.topic: choice})  # type: ignore[arg-type]
        values = reading.values.get(choice, next(iter(reading.values.values())))
        if reading.distinct is not None:
            values = spread(cells.frame[name].cast(pl.String), reading.distinct, values)
        if values.dtype.is_numeric() and not spelling.decimal and len(shown["decimal"]) == 1:
            spelling = replace(spelling, decimal=next(iter(shown["decimal"])))
        european = cells.separator == ";" or "," in shown["decimal"]
        if choice == "." and european and not expected[name].decimal and _has_dotted_thousands(cells, name):
            cells.note(f"dots in {name!r} are read as decimal points. If they mark thousands, give --decimal ,")
        if reading.unit and saved and name in saved and not saved[name].unit:
            _check_new_unit(cells, name, reading.unit)
        columns.append(values.alias(name))
        spellings[name] = spelling
    return pl.DataFrame(columns), spellings


def _check_new_unit(cells: Cells, name: str, unit: str) -> None:
    """Only a currency sign may be new: `15%` or `3 million` is on another scale than bare numbers may be."""
    if not re.fullmatch(CURRENCY, unit):
        fault = f"but the training file had no {unit!r} there. Write the number as that file did."
        raise cells.refusal(name, cells.frame[name].str.contains(r"[^-+.,0-9 ]").fill_null(False), fault)


def _has_dotted_thousands(cells: Cells, name: str) -> bool:
    column = cells.frame[name]
    return column.dtype == pl.String and may_be_thousands(column.head(1000))


def _settle(
    cells: Cells, name: str, reading: Reading, flags: dict[str, str], expected: Spelling, shown: set[str | None]
) -> str | None:
    """The convention to read a column by. `shown` are those that other columns prove, against expectation."""
    assert reading.topic
    choices, wanted = list(reading.values), getattr(expected, reading.topic)
    if reading.distinct is None:
        return choices[0]
    if reading.topic in flags and wanted in choices:
        return wanted
    first = reading.values[choices[0]]
    rivals = [reading.values[choice] for choice in choices[1:]]
    if wanted in reading.unfit and reading.topic not in flags:
        rivals.append(reading.unfit[wanted])  # The column departs from the training file.
    differs = pl.repeat(False, len(first), eager=True)
    for rival in rivals:
        differs |= (rival.cast(first.dtype if first.dtype.is_temporal() else pl.Float64) != first).fill_null(False)
    doubtful = reading.distinct.filter(differs)
    if not len(doubtful):
        votes = {choices[0]} if len(choices) == 1 else shown & set(choices)
        return next(iter(votes)) if len(votes) == 1 else None

    lone_dots = reading.topic == "decimal" and "." in choices and not doubtful.str.contains(",").any()
    if lone_dots and (wanted != "," or cells.format == "xlsx"):
        return "."
    votes = shown | {wanted} if wanted else shown
    if len(votes) == 1 and votes <= set(choices):
        return next(iter(votes))
    fault = "which can be read in two ways, and nothing in the file decides."
    if wanted:
        fault = "which can be read in two ways: other cells are not written as in the training file."
    marked = cells.frame[name].cast(pl.String).is_in(doubtful.implode())
    raise cells.refusal(name, marked, f"{fault} {_SETTLE[reading.topic]}")
