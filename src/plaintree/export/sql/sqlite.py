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


class SQLite(Dialect):
    title, double = "SQLite", "REAL"
    functions: ClassVar = {"least": "MIN", "greatest": "MAX"}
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
    #: Before 3.46 the parser has 100 places. This leaves room for the steps, a formula and a query around it all.
    deepest = 4
    renames, fence = True, "\nLIMIT 1 OFFSET 0"

    def character(self, code: int) -> str:
        return f"CHAR({code})"

    def number(self, number: float) -> str:
        """As it prints, where every version reads that exactly; otherwise as exact arithmetic."""
        if exact := _short(number):
            return exact
        decimals = min(SHORT_DIGITS - 1 - Decimal(number).adjusted(), _MOST_DECIMALS)
        near = round(number, max(decimals, 0))
        rest = f"{abs(number - near):.4g}"  # Its own error is far too small to show in the sum.
        if near and (start := _short(near)) and near + math.copysign(float(rest), number - near) == number:
            return f"({start} {'+' if number > near else '-'} {rest})"
        fraction, exponent = math.frexp(number)
        text, exponent = f"{int(fraction * 2**53)}.0", exponent - 53
        for done in range(0, abs(exponent), 62):
            text += f" {'*' if exponent > 0 else '/'} (1 << {min(62, abs(exponent) - done)})"
        return f"({text})"

    def typed(self, number: float) -> str:
        return self.number(number)

    def read_number(self, x: str) -> str:
        return f"CAST({x} AS REAL)"

    def read_code(self, column: Column, x: str) -> str:
        if any(abs(level) >= 2**63 for level in column.levels if isinstance(level, int)):
            raise self.too_long(column)
        return f"IIF({x} = CAST({x} AS NUMERIC), CAST({x} AS NUMERIC), {x})"

    def read_date(self, x: str, zoned: bool) -> str:
        """ISO text to the microsecond."""
        return f"{_seconds(x)} || PRINTF('.%06d', ROUND(1e6 * CAST('0' || SUBSTR({x}, 20, 7) AS REAL)))"

    def refused(self, column: Column, x: str) -> str | None:
        if column.kind == "categorical":
            return None
        if column.kind == "numeric":
            return f"{x} <> CAST({x} AS NUMERIC) OR ABS({self.read_number(x)}) = 9e999"
        zone = f"SUBSTR({x}, 11) {'' if column.zoned else 'NOT '}GLOB '*[Z+-]*'"
        return f"NOT ({x} GLOB '????-??-??*' AND {zone} AND ({x} IS NULL OR {_seconds(x)} NOTNULL))"


def _seconds(x: str) -> str:
    """ISO text, in UTC, without its fraction of a second."""
    return f"DATETIME({_TO_THE_SECOND.format(x=x)} || LTRIM(SUBSTR({x}, 20), '.0123456789'))"


def _short(number: float) -> str | None:
    """An exact spelling of a number of few digits."""
    text = repr(float(number))
    if number == int(number):
        return text if abs(number) < 2**53 else None
    if float(f"{number:.{SHORT_DIGITS}g}") != number:
        return None
    decimals = -int(Decimal(text).as_tuple().exponent)
    if decimals > _MOST_DECIMALS:
        return None
    digits = int(Decimal(text.lstrip("-")).scaleb(decimals))
    numerator, denominator = abs(number).as_integer_ratio()
    distance = abs(digits * denominator - numerator * 10**decimals) / (denominator * 10**decimals)
    is_safe = distance < (0.5 - _PARSING_ERROR) * math.ulp(math.nextafter(number, 0))
    return text if is_safe else f"({'-' * (number < 0)}{digits} / 1e{decimals})"
