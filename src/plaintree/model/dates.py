"""Dates as float64 microseconds since 1970, zoned ones in UTC.

Every whole second up to the year 9999 is exact, and so is every microsecond from 1685 to 2255. Any other
time is rounded down, which keeps it on its own side of every threshold.
"""

import math
from datetime import UTC, date, datetime, timedelta

import numpy as np

SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
EARLIEST = (datetime.min - _EPOCH) // _MICROSECOND
LATEST = (datetime.max - _EPOCH) // _MICROSECOND


def from_array(stamps: np.ndarray) -> np.ndarray:
    """Microseconds of a datetime64 array, with NaN for NaT."""
    whole = stamps.astype("datetime64[us]", copy=False).view(np.int64)
    micros = whole.astype(np.float64)
    above = np.flatnonzero(micros.astype(np.int64) > whole)
    micros[above] = np.nextafter(micros[above], -np.inf)
    micros[np.isnat(stamps)] = np.nan
    return micros


def from_value(value: date | np.datetime64) -> tuple[float, bool]:
    """Microseconds of one date, and whether it has a time zone."""
    if isinstance(value, np.datetime64):
        return float(from_array(np.array([value]))[0]), False
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    zoned = value.utcoffset() is not None
    whole = (value - _EPOCH.replace(tzinfo=UTC if zoned else None)) // _MICROSECOND
    micros = float(whole)
    return (math.nextafter(micros, -math.inf) if micros > whole else micros), zoned


def to_datetime(micros: float, zoned: bool = False) -> datetime:
    """The moment that `micros` stands for."""
    return _EPOCH.replace(tzinfo=UTC if zoned else None) + int(micros) * _MICROSECOND


def date_text(micros: float, zoned: bool = False) -> str:
    """ISO 8601, to the day or the minute where that is exact."""
    moment = to_datetime(micros, zoned)
    if micros % DAY == 0 and not zoned:
        return moment.date().isoformat()
    return moment.isoformat(" ", "minutes" if micros % (60 * SECOND) == 0 else "auto")
