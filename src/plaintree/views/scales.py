"""The axes of charts: where a value stands, and the round values that are marked."""

import math
from dataclasses import dataclass
from datetime import date
from itertools import product

from plaintree.model import dates
from plaintree.model.amounts import Amounts, value_text
from plaintree.model.columns import Column
from plaintree.model.links import Link
from plaintree.model.rounding import to_digits

#: A phone has room for this many steps along an axis; or where labels are as long as a date, the smaller number.
_MOST_STEPS, _MOST_LONG_STEPS = 5, 3
_LONG_LABEL = 8
#: Factors that differ by less than this ratio are marked at even steps.
_NARROW_RATIO = 4.0
_MONTH_STEPS = (1, 2, 3, 6, *(12 * times * 10**power for power in range(4) for times in (1, 2, 5)))
_MONTH = 30.44 * dates.DAY


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: list[tuple[float, str]]
    logarithmic: bool = False

    def share(self, value: float) -> float:
        """How far along a value stands: 0 at `low`, and 1 at `high`."""
        low, at, high = map(math.log if self.logarithmic else float, (self.low, value, self.high))
        return (at - low) / (high - low) if high > low else 0.5


def effect_scale(effects: list[float], link: Link, amounts: Amounts) -> Scale:
    """It takes in the effect that changes nothing."""
    low, high = min([link.neutral, *effects]), max([link.neutral, *effects])
    if link.multiplies and high > _NARROW_RATIO * low:
        values = _round_factors(low, high)
    else:
        values = _round_values(low, high, _MOST_STEPS + link.multiplies)  # Factors have short labels.
        if any(len(link.effect_text(value, amounts)) >= _LONG_LABEL for value in values):
            values = _round_values(low, high, _MOST_LONG_STEPS)
    return Scale(low, high, [(value, link.effect_text(value, amounts)) for value in values], link.multiplies)


def column_ticks(column: Column, low: float, high: float) -> list[tuple[float, str]]:
    if column.kind == "date":
        return _date_ticks(low, high)
    values = _round_values(low, high, _MOST_STEPS, column.whole)
    if any(len(value_text(column, value)) >= _LONG_LABEL for value in values):
        values = _round_values(low, high, _MOST_LONG_STEPS, column.whole)
    return [(value, value_text(column, value)) for value in values]


def _round_values(low: float, high: float, most_steps: int, whole: bool = False) -> list[float]:
    least = high / most_steps - low / most_steps
    if least <= 0:
        return [low]
    power = 10.0 ** math.floor(math.log10(least))
    step = max(next(power * times for times in (1, 2, 5, 10, 20) if power * times >= least), whole)
    multiples = range(math.floor(low / step), math.ceil(high / step) + 1)
    values = (to_digits(multiple * step, 2, step) + 0.0 for multiple in multiples)
    return [value for value in values if low <= value <= high]


def _round_factors(low: float, high: float) -> list[float]:
    """1, 2 and 5 times each power of ten; or where those are too many, some of the powers."""
    powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    for leads in ((1, 2, 5), (1, 3), (1,)):
        values = (float(f"{lead}e{power}") for power, lead in product(powers, leads))
        if len(within := [value for value in values if low <= value <= high]) <= _MOST_STEPS + 1:
            return within
    stride = math.ceil(len(within) / _MOST_LONG_STEPS)
    return within[within.index(1) % stride :: stride]


def _date_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """The starts of years or months, or else of days."""
    n_months = (high - low) / _MONTH
    if n_months < 2:
        days = _round_values(low / dates.DAY, high / dates.DAY, _MOST_LONG_STEPS, whole=True)
        return [(day, dates.date_text(day)) for day in [day * dates.DAY for day in days] or [low]]
    step = next(step for step in _MONTH_STEPS if n_months / step <= _MOST_STEPS)
    first, last = (12 * end.year + end.month - 1 for end in map(dates.to_datetime, (low, high)))
    starts = [date(month // 12, month % 12 + 1, 1) for month in range(first + -first % step, last + 1, step)]
    ticks = [(dates.from_value(start)[0], start.isoformat()[: 7 if step < 12 else 4]) for start in starts]
    return [tick for tick in ticks if tick[0] >= low]
