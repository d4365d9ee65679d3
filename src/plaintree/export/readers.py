"""The functions that exported Python carries, to read a value as `Column.encode` does.

Their source is copied into the export, so they use the standard library alone. Each gives None for a gap.
"""

import math
from datetime import date, datetime, time, timedelta, timezone
from numbers import Number
from typing import Any


def _value(row: dict, name: str) -> Any:
    """The row's value, or None where it is None, NaN, NaT or NA."""
    value = row[name]
    if type(value).__name__ == "NAType" or value != value:
        return None
    if type(value).__name__ == "datetime64":
        return value.astype("datetime64[us]").item()
    if type(value).__name__ == "float32":
        return float(str(value))  # One that prints as 0.7 is 0.7.
    return value


def _number(row: dict, name: str) -> Any:
    if (value := _value(row, name)) is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.inf
    if math.isinf(number):
        raise ValueError(f"Column {name!r} has {value!r}, which is not a finite number.")
    return None if math.isnan(number) else number


def _date(row: dict, name: str, zoned: bool = False) -> Any:
    if (value := _value(row, name)) is None:
        return None
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        moment = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
    except (TypeError, ValueError):
        raise ValueError(f"Column {name!r} has {value!r}, which is not a date such as 2024-01-31.") from None
    if zoned != (moment.utcoffset() is not None):
        raise ValueError(f"Column {name!r} needs dates {'with' if zoned else 'without'} a time zone.")
    return moment.astimezone(timezone.utc) if zoned else moment  # noqa: UP017


def _code(row: dict, name: str, boolean: bool = False) -> Any:
    """A level that matches by value, so that 1, 1.0 and "1" agree."""
    value = _value(row, name)
    if not isinstance(value, str):
        return float(value) if isinstance(value, Number) and value % 1 else value  # type: ignore
    if boolean and value.lower() in ("true", "false"):
        return value.lower() == "true"
    for parse in (int, float):
        try:
            return parse(value)
        except ValueError:
            pass
    return value


def _text(row: dict, name: str) -> Any:
    """A level that matches as text."""
    value = _value(row, name)
    if isinstance(value, datetime):
        moment = value if value.utcoffset() is None else value.astimezone(timezone.utc)  # noqa: UP017
        if moment.time() == time() and moment.tzinfo is None:
            return date.isoformat(moment)
        return datetime.isoformat(moment, " ", "auto" if moment.second or moment.microsecond else "minutes")
    if isinstance(value, Number) and not isinstance(value, bool):
        return str(int(value) if math.isfinite(value) and value % 1 == 0 else float(value))  # type: ignore
    return None if value is None else str(value)


def _hours(row: dict, name: str) -> Any:
    """A duration, or a number of hours."""
    value = _value(row, name)
    if type(value).__name__ == "timedelta64":
        value = value.astype("timedelta64[us]").item()
    return value / timedelta(hours=1) if isinstance(value, timedelta) else _number(row, name)


def _microseconds(moment: Any) -> Any:
    if moment is None:
        return None
    epoch = datetime(1970, 1, 1, tzinfo=moment.tzinfo)
    return float((moment - epoch) // timedelta(microseconds=1))


def _clip(x: Any, low: float, high: float, fill: float = math.nan) -> float:
    """`x` held between `low` and `high`, or `fill` where it is missing."""
    return fill if x is None else min(max(x, low), high)
