"""Dates as float64 microseconds since 1970, zoned ones in UTC.

Every whole second up to the year 9999 is exact, and so is every microsecond from 1685 to 2255. Any other
time is rounded down, which keeps it on its own side of every threshold.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from typing import Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from plaintree.errors import PlaintreeError

PartName = Literal["weekday", "month", "hour"]

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")

SECOND = 1_000_000
HOUR = 3_600 * SECOND
DAY = 24 * HOUR
_SECONDS_AN_HOUR = HOUR // SECOND
#: Marking values in a table beats hashing them while the table has at most this many entries for each.
_SPARSEST = 32
#: The calendar repeats after 400 years, which are this many days.
_CALENDAR_CYCLE = 146_097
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


def hours_of(durations: np.ndarray) -> np.ndarray:
    """A timedelta64 array in hours, with NaN for NaT."""
    return durations.astype("timedelta64[us]", copy=False) / np.timedelta64(HOUR, "us")


def zone_name(zone: tzinfo | str | None) -> str | None:
    """Any library's time zone as an IANA name or an offset such as +05:30; None where it has neither."""
    if zone is None or isinstance(zone, str):
        return "UTC" if zone == "+00:00" else zone
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo, or pytz
        return name
    offset = zone.utcoffset(None)
    if offset is None or offset % timedelta(minutes=1):
        return None
    hours, minutes = divmod(abs(offset) // timedelta(minutes=1), 60)
    return f"{'-' if offset < timedelta() else '+'}{hours:02}:{minutes:02}" if offset else "UTC"


@cache
def tzinfo_of(zone: str) -> tzinfo:
    """The inverse of `zone_name`."""
    try:
        if zone.startswith(("+", "-")):
            return datetime.strptime(zone, "%z").tzinfo or UTC
        return UTC if zone == "UTC" else ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise PlaintreeError(
            f"The time zone {zone!r} is not known here. Install the tzdata package, or convert the dates to UTC."
        ) from None


def part_value(micros: float, part: PartName, zone: str | None) -> float:
    """A part of one date, as read on a clock in `zone`, with NaN for a gap. Monday and January are 0."""
    if math.isnan(micros):
        return math.nan
    second = int(micros) // SECOND
    if zone is not None:
        second += _offset(second, tzinfo_of(zone))
    return float(part_of_hours(np.int64(second // _SECONDS_AN_HOUR), part))


def local_hours(micros: np.ndarray, zone: str | None) -> np.ndarray:
    """Whole hours since 1970 on a clock in `zone`. The entry for a gap has no meaning."""
    seconds = np.where(np.isnan(micros), 0.0, micros).astype(np.int64)
    seconds //= SECOND
    if zone is not None:
        seconds += _offsets(seconds, tzinfo_of(zone))
    seconds //= _SECONDS_AN_HOUR
    return seconds


def part_of_hours(hours: Any, part: PartName) -> Any:
    """A part of one of `local_hours`, or of an array of them, as int8."""
    days = hours // 24
    if part == "hour":
        return (hours - 24 * days).astype(np.int8)
    return _by_day(part)[days - days // _CALENDAR_CYCLE * _CALENDAR_CYCLE]  # NumPy's % is several times slower.


def distinct(counts: np.ndarray) -> np.ndarray:
    """`np.unique` for counts of hours or days, which is far faster where they lie close together."""
    if not len(counts) or np.ptp(counts) > _SPARSEST * len(counts):
        return np.unique(counts)
    first = counts.min()
    seen = np.zeros(counts.max() - first + 1, bool)
    seen[counts - first] = True
    return np.flatnonzero(seen) + first


@cache
def _by_day(part: PartName) -> np.ndarray:
    """The weekday or the month of each day in the calendar's cycle that starts in 1970."""
    if part == "weekday":
        return np.tile(np.roll(np.arange(7, dtype=np.int8), -_EPOCH.weekday()), _CALENDAR_CYCLE // 7)
    firsts = np.arange(400 * 12 + 1).astype("datetime64[M]").astype("datetime64[D]").view(np.int64)
    return np.tile(np.arange(12, dtype=np.int8), 400).repeat(np.diff(firsts))


def clock_changes(midnights: Iterable[int], zone: tzinfo) -> tuple[list[int], list[int]]:
    """Over these ascending UTC days, the start of each stretch that has one offset, and that offset; all in seconds."""
    day = DAY // SECOND
    starts: list[int] = []
    offsets: list[int] = []
    for midnight in midnights:
        if [offset := _offset(midnight, zone)] != offsets[-1:]:
            starts.append(midnight)
            offsets.append(offset)
        if (later := _offset(midnight + day, zone)) != offset:
            starts.append(_first_second_with(later, range(midnight, midnight + day), zone))
            offsets.append(later)
    return starts, offsets


def _offsets(seconds: np.ndarray, zone: tzinfo) -> np.ndarray | int:
    """How many seconds the zone's clocks are ahead of UTC. The zone is asked about each day, not about each row."""
    if isinstance(zone, timezone):
        return _offset(0, zone)
    day = DAY // SECOND
    starts, offsets = clock_changes((distinct(seconds // day) * day).tolist(), zone)
    return np.array(offsets, np.int64)[np.searchsorted(starts, seconds, "right") - 1]


def _first_second_with(offset: int, seconds: range, zone: tzinfo) -> int:
    return seconds.start + bisect_left(seconds, True, key=lambda second: _offset(second, zone) == offset)


@lru_cache(maxsize=2**14)
def _offset(second: int, zone: tzinfo) -> int:
    micros = min(max(second * SECOND, EARLIEST + DAY), LATEST - DAY)  # The local time must be a datetime too.
    return (to_datetime(micros, zoned=True).astimezone(zone).utcoffset() or timedelta()) // timedelta(seconds=1)
