"""What a column means: its kind and its levels, apart from any dtype."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, Literal

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model import dates
from plaintree.text import exact_text, printable

Kind = Literal["numeric", "categorical", "date", "ignore"]
Level = str | bool | int | float

MOST_COLUMNS = 20_000
MOST_LEVELS = 1_000_000
MOST_ROWS = 2**31 - 1

#: The code of a level that training did not see. A missing value of any kind is NaN.
UNSEEN = -1.0

NUMBERS = (int, float, np.integer, np.floating, Decimal)
BOOLEANS = (bool, np.bool_)
DATES = (date, np.datetime64)
DURATIONS = (timedelta, np.timedelta64)


def is_missing(value: Any) -> bool:
    """Whether `value` is None, or any library's NaN, NaT or NA."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, (float, np.floating, Decimal, np.datetime64, np.timedelta64)) and bool(value != value)


def is_number_type(of: type) -> bool:
    """Whether values of this type are numbers. Booleans and NumPy's durations only pass for integers."""
    return issubclass(of, NUMBERS) and not issubclass(of, BOOLEANS + DURATIONS)


def as_float(value: Any) -> float:
    """`float(value)`, but a single-precision number is taken as it prints: 0.7, not 0.699999988."""
    return float(str(value) if isinstance(value, (np.float32, np.float16)) else value)


def number_level(value: Any) -> int | float:
    """A number as a level: an int where it is whole, so that 1, 1.0 and "1" agree."""
    if isinstance(value, str):
        try:
            return int(value)
        except ValueError:
            value = float(value)
    return int(value) if math.isfinite(value) and value == int(value) else as_float(value)


def text_level(value: Any) -> str:
    """Any label as the text by which it is matched and saved."""
    if isinstance(value, DATES):
        return dates.date_text(*dates.from_value(value))
    if is_number_type(type(value)):
        return str(number_level(value))
    return str(value)


@dataclass(frozen=True)
class Spelling:
    """What it takes to read a later file, even of one row, as the training file was read."""

    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    unit: str | None = None  # the sign or word beside the numbers, such as "$", "%" or "kg"
    place: int | None = None  # of the target among the file's columns, for a later file without a header
    unit_first: bool = False  # whether the unit stood before the number
    headless: bool = False  # whether the file had no header, so that the column's name is only its place
    magnitudes: bool | None = None  # whether a word multiplied numbers, as in `1.2M`; None if no file has shown


@dataclass(frozen=True)
class Part:
    """A part of a date. A weekday's code is 0 for Monday, a month's 0 for January; an hour is a number."""

    source: int  # the date column's place
    name: dates.PartName


@dataclass(frozen=True)
class Column:
    """One input column.

    `levels` are all text, all numbers or all booleans, sorted unless the column is `ordered`, where they
    keep the user's order. A level's code is its place in `levels`.
    """

    name: str
    kind: Kind
    levels: tuple[Level, ...] = ()
    ordered: bool = False
    zoned: bool = False
    has_gaps: bool = False
    spelling: Spelling | None = None
    has_other: bool = False  # whether training pooled rare levels, which go where unseen ones go
    whole: bool = False  # whether every training value was a whole number
    zone: str | None = None  # of a zoned date, for its parts: an IANA name, or an offset such as +05:30
    part: Part | None = None  # set where the column is derived from a date
    duration: bool = False  # whether the values were durations, which count in hours

    @property
    def splits_by_set(self) -> bool:
        """Whether a split tests a set of levels. Any other column is compared with a threshold."""
        return self.kind == "categorical" and not self.ordered

    @cached_property
    def level_type(self) -> Literal["text", "number", "boolean"]:
        if not self.levels or isinstance(self.levels[0], str):
            return "text"
        return "boolean" if isinstance(self.levels[0], bool) else "number"

    @cached_property
    def codes(self) -> dict[Level, float]:
        return dict(zip(self.levels, count(0.0), strict=False))

    def with_facts(self, has_gaps: bool, whole: bool) -> "Column":
        """As `replace` would give, which takes a twentieth of a small fit."""
        column = object.__new__(Column)
        vars(column).update(vars(self), has_gaps=has_gaps, whole=whole)
        return column

    def encode(self, value: Any) -> float:
        """One value as the tree sees it: a number, microseconds, a level's code, UNSEEN or NaN."""
        if type(value) is not str and is_missing(value):
            return math.nan
        if self.kind == "date":
            return self._micros(value)
        if self.kind == "categorical":
            return self.codes.get(self._level(value), math.nan if self.ordered else UNSEEN)
        if self.duration and isinstance(value, DURATIONS):
            return float(dates.hours_of(np.array(value, "timedelta64[us]")))
        try:
            number = as_float(str(value) if isinstance(value, (np.datetime64, np.timedelta64)) else value)
        except (TypeError, ValueError, OverflowError):
            raise self.refusal(value, "a number", "make the column categorical with `kinds`") from None
        if math.isinf(number):
            raise self.refusal(value, "finite", "leave it missing")
        return number

    def decode(self, encoded: float) -> Any:
        """An encoded value, or a threshold, as a number, a datetime or a level."""
        if self.kind == "date":
            return dates.to_datetime(encoded, self.zoned)
        return self.levels[int(encoded)] if self.kind == "categorical" else encoded

    def show(self, encoded: float) -> str:
        """An encoded value, or a threshold, in full and in the user's terms."""
        if self.kind == "date":
            return dates.date_text(encoded, self.zoned)
        return show_level(self.levels[int(encoded)]) if self.kind == "categorical" else exact_text(encoded)

    def refusal(self, value: Any, expected: str, remedy: str) -> PlaintreeError:
        shown = value.item() if isinstance(value, np.generic) else value
        return PlaintreeError(
            f"Column {self.name!r} has {shown!r:.80}, which is not {expected}. Correct it, or {remedy}."
        )

    def check_zone(self, zoned: bool) -> None:
        if zoned != self.zoned:
            raise PlaintreeError(
                f"Column {self.name!r} mixes dates with and without a time zone. "
                f"Give them all {'with' if self.zoned else 'without'} one."
            )

    def _level(self, value: Any) -> Level:
        if self.level_type == "text":
            return value if type(value) is str else text_level(value)
        if self.level_type == "boolean" and isinstance(value, str) and value.lower() in ("true", "false"):
            return value.lower() == "true"
        try:
            return number_level(value)
        except (TypeError, ValueError, OverflowError):
            return str(value)

    def _micros(self, value: Any) -> float:
        try:
            micros, zoned = dates.from_value(datetime.fromisoformat(value) if isinstance(value, str) else value)
        except (AttributeError, ValueError):
            raise self.refusal(value, "a date such as 2024-01-31", "leave it missing") from None
        self.check_zone(zoned)
        if not dates.EARLIEST <= micros <= dates.LATEST:
            raise self.refusal(value, "within the years 1 to 9999", "leave it missing")
        return micros


def inputs_behind(columns: Sequence[Column], places: Iterable[int]) -> list[int]:
    """The places of the given columns that these columns are, or are derived from, in order."""
    return sorted({part.source if (part := columns[place].part) else place for place in places})


@lru_cache(maxsize=4096, typed=True)  # A large tree lists the same few levels again and again.
def show_level(level: Level) -> str:
    """A level as it stands in a rule, quoted where it could be misread."""
    if not isinstance(level, str):
        return str(level)
    plain = level == level.strip() and level not in ("", "missing", "other") and set(level).isdisjoint(',{}"<>=')
    if plain and not any(words in level for words in (" AND ", " THEN ", " or missing", " or other")):
        return printable(level)
    return '"' + printable(level.replace("\\", "\\\\").replace('"', '\\"')) + '"'
