"""SQLite, which has no type for dates and does not always read a decimal as the nearest double."""

import math
from decimal import Decimal
from typing import ClassVar

from plaintree.export.sql.dialect import SHORT_DIGITS, Dialect
from plaintree.model.columns import Column

#: SQLite rounds a decimal twice, and errs by up to this share of a step between doubles before the second time.
_PARSING_ERROR = 1 / 64
#: Powers of ten up to this are exact on every platform.
_MOST_DECIMALS = 18
_TO_THE_SECOND = "SUBSTR({x}, 1, 19)"  # Date functions would round a fraction up.
#: ISO text in UTC, without its fraction of a second; and that fraction, in six digits.
_WHOLE_SECONDS = f"DATETIME({_TO_THE_SECOND} || LTRIM(SUBSTR({{x}}, 20), '.0123456789'))"
_FRACTION = "PRINTF('.%06d', ROUND(1e6 * CAST('0' || SUBSTR({x}, 20, 7) AS REAL)))"


class SQLite(Dialect):
    title, double = "SQLite", "REAL"
    functions: ClassVar = {"least": "MIN", "greatest": "MAX"}
    naive_date = zoned_date = f"{_WHOLE_SECONDS} || {_FRACTION}"
    parts: ClassVar = {
        "weekday": f"(STRFTIME('%w', {_TO_THE_SECOND}) + 6) % 7",
        "month": "SUBSTR({x}, 6, 2) - 1",
        "hour": "CAST(SUBSTR({x}, 12, 2) AS INTEGER)",
    }
    microseconds = f"STRFTIME('%s', {_TO_THE_SECOND}) * 1000000 + SUBSTR({{x}}, 21)"
    timestamp = "'{stamp}'"
    shifted = f"DATETIME({_TO_THE_SECOND}, {{seconds}} || ' seconds')"
    in_zone = None
    exact_text = "{x} COLLATE BINARY"
    character = "CHAR({code})"
    without_nan = "{x}"  # It stores NaN as NULL.
    #: Before 3.46 the parser has 100 places. This leaves room for the steps, a formula and a query around it all.
    deepest = 4
    fence = "\nLIMIT 1 OFFSET 0"

    def number(self, number: float) -> str:
        """As it prints, where every version reads that exactly; otherwise as exact arithmetic."""
        return _short(number) or _corrected(number) or _binary(number)

    def typed(self, number: float) -> str:
        return self.number(number)

    def read_code(self, column: Column, x: str) -> str:
        if any(abs(level) >= 2**63 for level in column.levels if isinstance(level, int)):
            raise self.too_long(column)
        return f"IIF({x} = CAST({x} AS NUMERIC), CAST({x} AS NUMERIC), {x})"

    def refused(self, column: Column, x: str) -> str | None:
        if column.kind == "categorical":
            return None
        if column.kind == "numeric":
            return f"{x} <> CAST({x} AS NUMERIC) OR ABS({self.read_number(x)}) = 9e999"
        zone = f"SUBSTR({x}, 11) {'' if column.zoned else 'NOT '}GLOB '*[Z+-]*'"
        is_date = f"{x} IS NULL OR {_WHOLE_SECONDS.format(x=x)} NOTNULL"
        return f"NOT ({x} GLOB '????-??-??*' AND {zone} AND ({is_date}))"


def _short(number: float) -> str | None:
    """A number of few digits: as a decimal, or as a division if it lies nearly halfway between two doubles."""
    text = repr(float(number))
    if number == int(number):
        return text if abs(number) < 2**53 else None
    decimals = -int(Decimal(text).as_tuple().exponent)
    if float(f"{number:.{SHORT_DIGITS}g}") != number or decimals > _MOST_DECIMALS:
        return None
    distance = abs(Decimal(text) - Decimal(number))
    step = math.ulp(math.nextafter(number, 0))
    if distance < (0.5 - _PARSING_ERROR) * step:
        return text
    return f"({int(Decimal(text).scaleb(decimals))} / 1e{decimals})"


def _corrected(number: float) -> str | None:
    """A short number plus a small correction, whose own error is far too small to show in the sum."""
    decimals = min(SHORT_DIGITS - 1 - Decimal(number).adjusted(), _MOST_DECIMALS)
    near = round(number, max(decimals, 0))
    start, correction = _short(near), float(f"{number - near:.4g}")
    if not (near and start) or near + correction != number:
        return None
    return f"({start} {'+' if correction > 0 else '-'} {abs(correction):.4g})"


def _binary(number: float) -> str:
    """The 53-bit significand, scaled by powers of two that each fit a 64-bit integer."""
    fraction, exponent = math.frexp(number)
    text, exponent = f"{int(fraction * 2**53)}.0", exponent - 53
    for done in range(0, abs(exponent), 62):
        text += f" {'*' if exponent > 0 else '/'} (1 << {min(62, abs(exponent) - done)})"
    return f"({text})"
