"""The input cells: how a table's values are written there, and the formulas that read them back."""

import math
import re
from datetime import date, datetime, timedelta
from typing import Any

from plaintree.errors import PlaintreeError
from plaintree.export.excel.cells import DIGITS
from plaintree.model import dates
from plaintree.model.columns import BOOLEANS, Column, Level, as_float, is_missing, is_number_type, text_level
from plaintree.model.rounding import shifted
from plaintree.table.frames import Frame
from plaintree.table.values import labels_of

Cell = str | float | datetime | None

#: Excel keeps a time to the millisecond, as days since the end of 1899.
MILLISECOND = dates.SECOND // 1000
_SERIAL_OF_1970 = 25_569
#: Excel has no earlier dates, and takes 1900 for a leap year.
_FIRST_DATE, _FIRST_SERIAL = datetime(1900, 3, 1), 61

#: DATE knows only years from 1900, so the year moves by whole cycles of the calendar: 400 years, or 146,097 days.
_DAY_IN_CYCLE = "DATE(MOD(LEFT(@,4),400)+2000,MID(@,6,2),MID(@,9,2))"
_DAYS = f"{_DAY_IN_CYCLE}+(INT(LEFT(@,4)/400)-5)*146097-{_SERIAL_OF_1970}"
_SECONDS = f'({_DAYS})*86400+("0"&MID(@,12,2))*3600+("0"&MID(@,15,2))*60+("0"&MID(@,18,2))'
#: The marks and the length of an ISO date to the day, the minute, the second or the millisecond.
_MARKS = '"/"&MID(@,5,1)&MID(@,8,1)&MID(@,14,1)&MID(@,17,1)&MID(@,20,1)&LEN(@)&"/"'
_IS_ISO = f'AND(FIND({_MARKS},"/--10/--:16/--::19/--::.23/"),MONTH({_DAY_IN_CYCLE})=MID(@,6,2)*1)'
_FROM_TEXT = f'IF({_IS_ISO},({_SECONDS})*1000000+("0"&MID(@,21,3))*1000,NA())'
_FROM_SERIAL = f"IF(@<{_FIRST_SERIAL},NA(),ROUND((@-{_SERIAL_OF_1970})*86400000,0)*1000)"
_DAY_AS_TEXT = 'IF(ISNUMBER(@),TEXT(YEAR(@),"0000-")&TEXT(MONTH(@),"00-")&TEXT(DAY(@),"00"),@)'


def is_percent(column: Column) -> bool:
    """The model takes 12% as 12, and a cell holds it as 0.12."""
    return column.kind == "numeric" and column.spelling is not None and column.spelling.unit == "%"


def matches_as_text(column: Column) -> bool:
    """A sheet would merge numbers of too many digits."""
    return column.level_type == "text" or any(abs(float(level)) >= 10**DIGITS for level in column.levels)


def level_cells(column: Column) -> list[Level]:
    return list(map(str, column.levels)) if matches_as_text(column) else list(column.levels)


def reading(column: Column, cell: str, levels: str | None) -> str:
    """A formula for the cell as `Column.encode` gives it, but with "" for a gap and an error where that refuses.

    `levels` names the range of the `level_cells`. An unseen level gives -1, in an ordered column too.
    """
    if column.kind == "date":
        formula = f'IF(@="","",IF(ISTEXT(@),{_FROM_TEXT},{_FROM_SERIAL}))'
    elif column.kind == "numeric":
        formula = f'IF(@="","",IF(ISTEXT(@),NA(),{"ROUND(@*100,12)" if is_percent(column) else "@*1"}))'
    elif levels is None:
        formula = 'IF(ISBLANK(@),"",-1)'
    elif matches_as_text(column):  # MATCH and = would ignore case, and MATCH would take * and ? for wildcards.
        are_days = all(re.fullmatch(r"\d{4}-\d\d-\d\d", str(level)) for level in column.levels)
        text = _DAY_AS_TEXT if are_days else "@"
        formula = f'IF(ISBLANK(@),"",SUMPRODUCT(EXACT({text},{levels})*(ROW({levels})-1))-1)'
    elif column.level_type == "boolean":
        value = 'IF(ISTEXT(@),IF(LOWER(@)="true",1,IF(LOWER(@)="false",0,@*1)),@*1)'
        formula = f'IF(@="","",IFERROR(SUMPRODUCT(({levels}*1={value})*(ROW({levels})-1))-1,-1))'
    else:
        formula = f'IF(@="","",IFERROR(MATCH(@*1,{levels},0)-1,-1))'
    return formula.replace("@", cell)


def serial(moment: datetime) -> float:
    return _SERIAL_OF_1970 + dates.from_value(moment)[0] / dates.DAY


def cells_of(frame: Frame, place: int, column: Column | None) -> list[Cell]:
    """A column of `frame`, which the model reads as `column`; or not at all, if that is None."""
    try:
        values = labels_of(frame.values(place, column is None or column.kind == "categorical"))
    except PlaintreeError:  # A type that no model reads, such as lists.
        return [None if is_missing(value) else str(value) for value in frame.native(place)]
    cells = [None if is_missing(label) else _cell(label, column) for label in values.labels] + [None]
    return [cells[code] for code in values.codes.tolist()]


def _cell(label: Any, column: Column | None) -> Cell:
    if column is None:
        return _plain_cell(label)
    if column.kind == "categorical" and column.level_type == "text":
        return text_level(label)
    try:
        encoded = column.encode(label)
    except PlaintreeError:  # A label that no row has, since `predict` took them all.
        return None
    if column.kind == "categorical":
        level = column.levels[int(encoded)] if encoded >= 0 else _plain_cell(label)
        return text_level(level) if matches_as_text(column) else level
    if math.isnan(encoded):
        return None
    if column.kind == "date":
        return _date_cell(encoded)
    return shifted(encoded, -2) if is_percent(column) else encoded


def _plain_cell(label: Any) -> Cell:
    if isinstance(label, BOOLEANS):
        return bool(label)
    if isinstance(label, int):
        return label
    if is_number_type(type(label)) and math.isfinite(label):
        return as_float(label)
    if isinstance(label, date) and not getattr(label, "tzinfo", None):
        return _date_cell(dates.from_value(label)[0])
    return text_level(label)


def _date_cell(micros: float) -> Cell:
    """In UTC, rounded down to the millisecond; as text, if it is too early for a sheet."""
    moment = dates.to_datetime(micros)
    moment -= timedelta(microseconds=moment.microsecond % MILLISECOND)
    if moment >= _FIRST_DATE:
        return moment
    return moment.isoformat(" ", "milliseconds" if moment.microsecond else "seconds").removesuffix(" 00:00:00")
