"""Type a whole table, settling each decimal mark and date order by the flags, the model and the file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from plaintree.files.cells import Cells
from plaintree.files.options import Options
from plaintree.files.values.columns import read_column
from plaintree.files.values.distinct import Reading
from plaintree.files.values.labels import spread
from plaintree.files.values.numbers import CURRENCY
from plaintree.model.columns import Kind
from plaintree.model.spelling import Spelling
from plaintree.runtime.threads import each
from plaintree.text import counted

#: Each convention that a column may leave open, and the way to settle it.
_REMEDIES = {
    "decimal": "Give --decimal . or --decimal , to say which is the decimal mark.",
    "date_order": "Give --date-order dmy, mdy or ymd to say which.",
}


@dataclass(frozen=True)
class _Evidence:
    """What there is to settle a column by, besides its own cells."""

    flags: dict[str, str]  # by topic
    shown: dict[str, set[str | None]]  # by topic, the conventions that columns prove against expectation
    european: bool  # whether the file has semicolons or a euro sign, where a dot often marks thousands


def typed_table(
    cells: Cells, kinds: Mapping[str, Kind | None], options: Options, saved: Mapping[str, Spelling] | None = None
) -> tuple[pl.DataFrame, dict[str, Spelling]]:
    """The columns named in `kinds`, typed, and their spellings. `saved` has those of a training file."""
    saved = saved or {}
    flags = {topic: flag for topic in _REMEDIES if (flag := getattr(options, topic))}
    expected = {name: replace(saved.get(name, Spelling()), **flags) for name in kinds}
    found = each(lambda name: read_column(cells, name, kinds[name], expected[name], options), [*kinds], cells.threads)
    readings = dict(zip(kinds, found, strict=True))

    shown: dict[str, set[str | None]] = {topic: set() for topic in _REMEDIES}
    for name, reading in readings.items():
        if reading.topic and len(reading.values) == 1:
            shown[reading.topic] |= reading.values.keys() - {getattr(expected[name], reading.topic)}
    european = cells.separator == ";" or any(reading.unit in ("€", "EUR") for reading in found)
    evidence = _Evidence(flags, shown, european)

    columns, spellings = [], {}
    for name, reading in readings.items():
        choice, spelling = None, Spelling(unit=reading.unit, unit_first=reading.unit_first, headless=not cells.named)
        if reading.topic:
            choice = _settle(cells, name, reading, getattr(expected[name], reading.topic), evidence)
            spelling = replace(spelling, **{reading.topic: choice})  # type: ignore[arg-type]
        values = _row_values(cells, reading, choice)
        if values.dtype.is_numeric() and not spelling.decimal and len(shown["decimal"]) == 1:
            spelling = replace(spelling, decimal=next(iter(shown["decimal"])))
        if reading.unit and name in saved and not saved[name].unit:
            _check_new_unit(cells, name, reading.unit)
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


def _check_new_unit(cells: Cells, name: str, unit: str) -> None:
    """Only a currency sign may be new: `15%` or `3 kg` is on another scale than bare numbers may be."""
    if not re.fullmatch(CURRENCY, unit):
        fault = f"but the training file had no {unit!r} there. Write the number as that file did."
        raise cells.refusal(name, cells.frame[name].cast(pl.String).str.contains(r"[^-+.,0-9 ]"), fault)


def _settle(cells: Cells, name: str, reading: Reading, wanted: str | None, evidence: _Evidence) -> str | None:
    """The convention to read a column by: as its own cells show, else the flag, else the other columns.

    `wanted` is that of the flag, or else of the training file.
    """
    assert reading.topic
    choices, flagged = list(reading.values), reading.topic in evidence.flags
    shown = evidence.shown[reading.topic]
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

    votes = shown | {wanted} if wanted else shown
    if len(votes) == 1 and votes <= set(choices):
        return next(iter(votes))
    marked = reading.distinct.rows(differs) if reading.distinct else differs
    if wanted:
        fault = "other cells are not written as in the training file"
    else:
        fault = "nothing in the file decides"
        lone_dots = "." in choices and not cells.frame[name].filter(marked).cast(pl.String).str.contains(",").any()
        if lone_dots and not evidence.european:
            return "."
    raise cells.refusal(name, marked, f"which can be read in two ways, and {fault}. {_REMEDIES[reading.topic]}")
