"""Names and numbers as a person reads them: thousands marks, the file's sign, and no idle digits."""

import math
import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from plaintree.model import dates
from plaintree.model.columns import Column
from plaintree.model.rounding import shifted, to_digits
from plaintree.text import counted, exact_text, printable

#: Sizes between these powers of ten are written out, and others take an exponent.
_PLAIN_POWERS = range(-7, 16)
#: A column's value may be a year, so it takes thousands marks only from here up.
_LEAST_MARKED = 10_000
#: Significant digits of an amount that was not rounded when it was fitted, and of such a probability.
_DIGITS, _PROBABILITY_DIGITS = 5, 3
#: A number of this many digits, give or take this share of noise from arithmetic, was rounded on purpose.
_STORED_DIGITS, _ARITHMETIC_NOISE = 10, 1e-14
_PERIODS = (("day", dates.DAY), ("hour", 3600 * dates.SECOND), ("minute", 60 * dates.SECOND))


def name_text(column: Column) -> str:
    """A column's name. A bare number, as from a file without a header, would read as a threshold."""
    name = printable(column.name)
    if column.part:
        return re.sub(r"^(\w+ of )(\d+)$", r"\1column \2", name)
    return f"column {name}" if name.isdecimal() else name


def number_text(number: float, marks: bool = True) -> str:
    """Exactly `number`, with thousands marks."""
    text = exact_text(number)
    if "e" not in text:
        return format(float(number) + 0.0, ",").removesuffix(".0") if marks else text
    return format(Decimal(text), "f") if Decimal(text).adjusted() in _PLAIN_POWERS else text


def share_text(share: float) -> str:
    """A share as a percentage. One that is neither nothing nor all does not read so."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    is_near_an_end = 0 < share < 0.0095 or 0.99 < share < 1
    return f"{share:.1%}" if is_near_an_end else f"{share:.0%}"


@dataclass(frozen=True, slots=True)
class Unit:
    """What stands on either side of a number."""

    before: str = ""
    after: str = ""

    @staticmethod
    def of(column: Column) -> "Unit":
        if not (column.spelling and column.spelling.unit):
            return _BARE
        sign = printable(column.spelling.unit)
        if unicodedata.category(sign[-1]) == "Sc":
            return Unit(before=sign)
        if column.spelling.unit_first:
            return Unit(before=f"{sign} ")
        return Unit(after=sign if sign == "%" else f" {sign}")

    def text(self, number: float, marks: bool = True) -> str:
        size = number_text(abs(number), marks)
        if self.before and size[-2:-1] == ".":  # Money has two decimals, or none.
            size += "0"
        return f"{'-' if number < 0 else ''}{self.before}{size}{self.after}"

    @property
    def of_differences(self) -> "Unit":
        """From 10% to 12% is 2 points, not 2%."""
        return Unit(after=" points") if self.after == "%" else self


_BARE = Unit()


def value_text(column: Column, encoded: float) -> str:
    """Exactly an encoded value of a column, or a threshold."""
    if column.kind != "numeric":
        return column.show(encoded)
    unit = Unit.of(column)
    return unit.text(encoded, marks=bool(unit.before) or abs(encoded) >= _LEAST_MARKED)


def distance_text(column: Column, distance: float) -> str:
    """A distance between two encoded values of a numeric or date column."""
    if column.kind != "date":
        return Unit.of(column).text(distance)
    period, length = next((each for each in _PERIODS if distance % each[1] == 0), ("second", dates.SECOND))
    return period if distance == length else f"{number_text(distance / length)} {period}s"


@dataclass(frozen=True, slots=True)
class Amounts:
    """How one model's target is written."""

    unit: Unit = _BARE
    probability: bool = False
    spread: float = 0.0  # of the training targets
    stored_as_printed: bool = False  # whether predictions are stored values that were rounded when fitted
    exposed: bool = False  # whether values are rates, and weights exposure
    counts_events: bool = False

    def exact(self, value: float) -> str:
        return self.unit.text(shifted(value, 2) if self.probability else value)

    def value(self, value: float) -> str:
        """A prediction: exactly, if it was rounded when it was fitted, and else as `rounded` gives it."""
        return self.exact(self.as_printed(value))

    def as_printed(self, value: float) -> float:
        if self.stored_as_printed:
            short = to_digits(value, _STORED_DIGITS, value)
            if math.isclose(short, value, rel_tol=_ARITHMETIC_NOISE):
                return short
        return self.rounded(value)

    def rounded(self, value: float) -> float:
        """To five digits, or more where the targets differ only further on. Whole digits stay."""
        if self.probability:
            return to_digits(value, _PROBABILITY_DIGITS, min(value, max(1 - value, 0) * 10))
        scale = min(abs(value), 100 * self.spread or math.inf)
        if abs(value) < 10.0**_PLAIN_POWERS.stop:
            scale = min(scale, 10.0 ** (_DIGITS - 1))
        return to_digits(value, _DIGITS, scale)

    def about(self, value: float, scale: float | None = None) -> str:
        """An estimate, to three digits of the `scale` on which it is uncertain: by default its own."""
        return self.exact(to_digits(value, 3, scale or value))

    def span(self, low: float, high: float) -> str:
        """An interval, to three digits of its width."""
        if low == high:
            return self.value(low)
        return f"{self.about(low, high - low)} to {self.about(high, high - low)}"

    def distance(self, amount: float) -> str:
        """Exactly a difference between two values."""
        return self.unit.of_differences.text(shifted(amount, 2) if self.probability else amount)

    def change(self, amount: float) -> str:
        """A `distance`, with its sign."""
        return ("" if amount < 0 else "+") + self.distance(amount)

    def evidence(self, n_rows: int, weight: float, mean: float) -> str:
        """What stands behind a value: training rows and, for a rate, their total and their exposure."""
        rows = counted(n_rows, "row")
        if not self.exposed:
            return rows
        total, exposure = (to_digits(x, 4, min(x, 1000)) for x in (mean * weight, weight))
        if self.counts_events:
            return f"{rows}, {number_text(total)} event{'' if total == 1 else 's'}, exposure {number_text(exposure)}"
        return f"{rows}, total {self.unit.text(total)}, exposure {number_text(exposure)}"
