"""Time zones and the parts of a date as plain arithmetic, for engines that have no calendar or know no zones."""

import math
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from plaintree.export.expression import Arithmetic, Call, DatePart, Expression, Staircase, WallClock
from plaintree.model import dates

#: No zone changed its clocks before the first of these years. The second is where we stop spelling changes out.
_FIRST_YEAR, _LAST_YEAR = 1840, 2099
_SECONDS_A_DAY = dates.DAY // dates.SECOND
#: Days from 1 March of the year 0 to 1970, and in four centuries and four years.
_DAYS_TO_1970, _FOUR_CENTURIES, _FOUR_YEARS = 719_468, 146_097, 1_461
_THURSDAY = 3  # the weekday of 1970-01-01


class _Changes(NamedTuple):
    moments: list[float]  # in microseconds
    offsets: list[int]  # in seconds ahead of UTC: before the first change, then after each
    known_until: float


@cache
def _changes(zone: str) -> _Changes:
    first, end = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (_FIRST_YEAR, _LAST_YEAR + 1))
    (_, *seconds), offsets = dates.clock_changes(range(first, end, _SECONDS_A_DAY), dates.tzinfo_of(zone))
    goes_on = bool(seconds) and end - seconds[-1] < 366 * _SECONDS_A_DAY
    moments = [float(second * dates.SECOND) for second in seconds]
    return _Changes(moments, offsets, float(end * dates.SECOND) if goes_on else math.inf)


def seconds_ahead(clock: WallClock) -> Expression:
    """How far the zone's clocks are ahead of UTC, for a moment before `known_until`."""
    moments, offsets, _ = _changes(clock.zone)
    return Staircase(clock.moment, moments, offsets) if moments else offsets[0]


def known_until(clock: WallClock) -> float:
    """An export that spells the zone out gives no prediction from this moment on. It may be infinite."""
    return _changes(clock.zone).known_until


def shifted(clock: WallClock) -> Expression:
    """The wall clock, where moments are numbers of microseconds."""
    return Arithmetic(clock.moment, "+", Arithmetic(seconds_ahead(clock), "*", dates.SECOND))


def part_code(part: DatePart) -> Expression:
    """The part as `Column.encode` gives it, where moments are numbers of microseconds."""
    if part.name == "hour":
        return _mod(_quotient(part.moment, dates.DAY // 24), 24)
    days = _quotient(part.moment, dates.DAY)
    if part.name == "weekday":
        return _mod(Arithmetic(days, "+", _THURSDAY), 7)
    # Years start in March, so that a leap day comes last. Counting quarter days spreads leap days evenly.
    day: Expression = Arithmetic(days, "+", _DAYS_TO_1970)
    for cycle in (_FOUR_CENTURIES, _FOUR_YEARS):  # The day of the century, then of the year.
        day = _quotient(_mod(_linear(day, 4, 3), cycle), 4)
    months_from_march = _quotient(_linear(day, 5, 2), 153)  # From March on, five months take 153 days.
    return _mod(Arithmetic(months_from_march, "+", 2), 12)


def _linear(x: Expression, times: int, plus: int) -> Expression:
    return Arithmetic(Arithmetic(x, "*", times), "+", plus)


def _quotient(x: Expression, divisor: int) -> Expression:
    return Call("floor", (Arithmetic(x, "/", divisor),))


def _mod(x: Expression, divisor: int) -> Expression:
    return Call("mod", (x, divisor))
