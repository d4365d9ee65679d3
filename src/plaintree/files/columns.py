"""Decide, on the whole column, whether cells are numbers, dates, booleans or labels."""

import math
import re
from dataclasses import dataclass, field

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.dates import PIVOT, parse_dates, plain_dates, spelt_out
from plaintree.files.labels import clean
from plaintree.files.numbers import CURRENCY, are_codes, is_gap, is_long, parse_numbers, plain_numbers
from plaintree.model.columns import Kind
from plaintree.model.spelling import Spelling

#: A label that stands for a range of numbers, such as `3+`, `<1` or `5-9`.
_RANGE = r"(?i)^(?:[<>≤≥]=? ?[\d.,]+|[\d.,]+ ?(?:\+|(?:or |and )?(?:more|over|less|plus))|\d+ ?(?:[-–]|to) ?\d+)$"
_FEW_NUMBERS = 30


@dataclass(frozen=True, eq=False)
class Reading:
    """A column's values under each convention that fits it, or under None where no convention matters."""

    values: dict[str | None, pl.Series]  # of each of `distinct`, or else of each row
    distinct: pl.Series | None = None
    topic: str | None = None  # the field of `Spelling` that names the convention
    unit: str | None = None
    unfit: dict[str, pl.Series] = field(default_factory=dict)  # under the conventions that fail on some cell


def read_column(cells: Cells, name: str, kind: Kind | None, expected: Spelling) -> Reading:
    """What a column can be. A `kind` of None is decided here."""
    column = cells.frame[name]
    if kind == "ignore":
        return Reading({None: column})
    if column.dtype == pl.Categorical or _is_mistyped(cells, column, kind):
        column = column.cast(pl.String)
    if column.dtype != pl.String:
        return _typed(cells, column)
    guess = kind is None and cells.format != "parquet"
    if guess or kind == "numeric":
        numbers = plain_numbers(column, gaps=True)
        if numbers is not None and numbers.count() and (expected.decimal != "," or cells.format == "xlsx"):
            return _typed(cells, numbers)
    if (guess or kind == "date") and (dates := plain_dates(column)) is not None:
        return Reading({None: dates})

    distinct = column.unique().drop_nulls()
    texts = clean(distinct)
    if kind in ("numeric", "date") or (guess and texts.str.contains(r"\d|^(?i:-?inf)$").any()):
        tally = _Tally(cells, column, distinct, texts, kind)
        if (kind == "numeric" or (guess and not are_codes(texts))) and (found := tally.numbers(expected)):
            return found
        if kind != "numeric" and (found := tally.dates(expected)):
            return found
    if cells.format != "parquet":
        texts = _as_levels(texts, kind)
    return Reading({None: texts}, distinct)


def _is_mistyped(cells: Cells, column: pl.Series, kind: Kind | None) -> bool:
    if column.dtype.is_integer() and kind is None and cells.format == "text":
        return is_long(column)
    if kind == "date":
        return column.dtype.is_numeric() or column.dtype == pl.Enum
    return kind == "numeric" and (column.dtype.is_temporal() or column.dtype == pl.Enum)


def _typed(cells: Cells, column: pl.Series) -> Reading:
    if column.dtype.is_float() and not math.isfinite(column.sum()):
        if (infinite := column.is_infinite()).any():
            raise cells.refusal(column.name, infinite, "which is infinite. Correct it, or leave it empty.")
        column = column.fill_nan(None)
    if column.dtype.is_float() and cells.format == "text":
        return Reading({".": column}, topic="decimal")
    return Reading({None: column})


def _as_levels(texts: pl.Series, kind: Kind | None) -> pl.Series:
    """Labels, as booleans or numbers where they are all that and stay apart."""
    lower = texts.str.to_lowercase()
    if (known := lower.is_in(["true", "false"])).any() and (known.fill_null(False) | is_gap(texts)).all():
        return lower.replace_strict({"true": True, "false": False}, default=None)
    if kind == "categorical" and (numbers := plain_numbers(texts)) is not None:
        return numbers if numbers.n_unique() == texts.n_unique() else texts
    return texts if texts.count() else texts.cast(pl.Float64)


class _Tally:
    """A column's distinct texts, weighed as numbers and as dates."""

    def __init__(
        self, cells: Cells, column: pl.Series, distinct: pl.Series, texts: pl.Series, kind: Kind | None
    ) -> None:
        self.cells, self.column, self.distinct, self.texts, self.kind = cells, column, distinct, texts, kind
        self.present = ~is_gap(texts)

    def numbers(self, expected: Spelling) -> Reading | None:
        if self.kind is None and not self._may_be(
            r"^\W*\w{0,3}\W*\d[\d\W]*([eE]\W?\d+)?\s?[^\d\s]*[23]?$|^\W*(?i:inf)"
        ):
            return None
        parsed = parse_numbers(self.texts.str.replace(r"^([-+]?)(?i:inf|infinity)$", "${1}1e999"))
        readings = {mark: parsed[mark] for mark in ".,"}
        units = parsed["unit"].filter(readings["."].is_not_null() | readings[","].is_not_null())
        signs = sorted(set(units.unique()) - {""})
        words = [unit for unit in signs if not re.fullmatch(f"%|{CURRENCY}", unit)]
        if words and words != [expected.unit] and not self._is_unit(words[0], units):
            worded = parsed["unit"].is_in(words)
            readings = {mark: values.set(worded, None) for mark, values in readings.items()}
            signs = [unit for unit in signs if unit not in words]
        digits = parsed["digits"]
        if 0 < 10 * int(digits.str.contains(",").sum()) < int(digits.str.contains(r"^\d+\.\d+$").sum()):
            del readings[","]  # One stray comma does not turn every 1.234 into a thousand.
        if not (fitting := self._fitting(readings, "a number")):
            return None
        values = next(iter(fitting.values()))
        if (infinite := values.is_infinite()).any():
            raise self._refusal(infinite, "which is infinite. Correct it, or leave it empty.")
        self._check_units(parsed["unit"], signs, values, expected)
        if not self.texts.filter(self.present).str.contains(r"\d[eE]").any():
            fitting = {mark: _whole(each, digits, mark) for mark, each in fitting.items()}
        if set(signs) & {"$", "£", "US$", "¥", "₹"} and len(fitting) > 1 and expected.decimal is None:
            fitting = {".": fitting["."]}
        return self._reading(fitting, readings, "decimal", signs[0] if signs else None)

    def dates(self, expected: Spelling) -> Reading | None:
        if self.kind is None and not self._may_be(r"\d[-/. ,年]+\w|[\pL\W]\d{4}"):
            return None
        parsed = parse_dates(spelt_out(self.texts) if self.kind else self.texts)
        readings = {order: parsed[order] for order in ("dmy", "mdy", "ymd")}
        if not (fitting := self._fitting(readings, "a date")):
            return None
        if len(fitting) > 1 and "ymd" in fitting and expected.date_order != "ymd":
            # 24-01-31 also reads as a day in 2031. That is in doubt only if the "years" vary like days.
            years = [each.dt.year().n_unique() for each in fitting.values()]
            if years[0] <= 2 * years[-1]:
                del fitting["ymd"]
        zoned, read = parsed["zoned"], next(iter(fitting.values())).is_not_null()
        if zoned.any():
            if (naive := read & ~zoned).any():
                raise self._refusal(naive, "which has no time zone, unlike other cells. Give all or none a zone.")
            fitting = {order: each.dt.replace_time_zone("UTC") for order, each in fitting.items()}
        elif all((each.dt.truncate("1d") == each).all() for each in fitting.values()):
            fitting = {order: each.dt.date() for order, each in fitting.items()}
        if self.kind is None and not self.texts.filter(read).str.contains(r"\d{4}").all():
            self.cells.note(f"two-digit years in {self.column.name!r} are read as {1900 + PIVOT} to {1999 + PIVOT}.")
        return self._reading(fitting, readings, "date_order", None)

    def _is_unit(self, word: str, units: pl.Series) -> bool:
        """A word is a unit only beside every number and, unless numbers are asked for, beside many."""
        many = len(units) > max(3, min(10, self.column.count() / 2), 0.9 * int(self.present.sum()))
        return (many or self.kind is not None) and (units == word).all()

    def _may_be(self, pattern: str) -> bool:
        """A quick test, which spares a column of words the full parse."""
        return 20 * self.texts.str.contains(pattern).sum() >= self.present.sum()

    def _reading(
        self, fitting: dict[str, pl.Series], every: dict[str, pl.Series], topic: str, unit: str | None
    ) -> Reading:
        unfit = {choice: values for choice, values in every.items() if choice not in fitting}
        return Reading({**fitting}, self.distinct, topic, unit, unfit)  # type: ignore[dict-item]

    def _fitting(self, readings: dict[str, pl.Series], what: str) -> dict[str, pl.Series]:
        """The readings that leave no cell unread; none where the column holds labels."""
        unread = {choice: self.present & values.is_null() for choice, values in readings.items()}
        if fitting := {choice: readings[choice] for choice in readings if not unread[choice].any()}:
            return fitting
        stray = min(unread.values(), key=lambda marked: marked.sum())
        if self.kind is None and self._are_labels(stray):
            return {}
        name = self.column.name
        remedy = f"or give --kinds {name + '=categorical'!r}" if self.kind is None else "or leave it empty"
        example = " such as 2024-01-31" if what == "a date" else ""
        raise self._refusal(
            stray, f"which is not {what}{' like the rest' if not self.kind else example}. Correct it, {remedy}."
        )

    def _are_labels(self, stray: pl.Series) -> bool:
        """Whether the unread cells are too many, or too regular, to be typos."""
        labels, values = self.texts.filter(stray), int((self.present & ~stray).sum())
        if not values or len(labels) > max(5, values / 8):
            return True
        label_rows, value_rows = (self._rows(each).sum() for each in (stray, self.present & ~stray))
        if label_rows >= value_rows and (len(labels) >= values or values <= _FEW_NUMBERS):
            return True
        if values > _FEW_NUMBERS:
            return False
        repeated = label_rows >= max(2 * len(labels), value_rows / 50) and value_rows >= 2 * values
        return bool(repeated or (labels.str.contains(_RANGE).all() and (values <= 10 or value_rows >= 2 * values)))

    def _check_units(self, units: pl.Series, signs: list[str], values: pl.Series, expected: Spelling) -> None:
        usual = expected.unit or (signs[0] if signs else "")
        odd = (units != "") & (units != usual)
        if usual == "%" and signs:  # 0.15 among percentages may mean 15%.
            odd |= (units == "") & (values.abs() < 1) & (values != 0)
        if (odd := (odd & values.is_not_null()).fill_null(False)).any():
            raise self._refusal(odd, f"but the column is in {usual!r}. Write all of it in one unit.")

    def _rows(self, marked: pl.Series) -> pl.Series:
        return self.column.is_in(self.distinct.filter(marked).implode())

    def _refusal(self, marked: pl.Series, fault: str) -> PlaintreeError:
        return self.cells.refusal(self.column.name, self._rows(marked), fault)


def _whole(values: pl.Series, digits: pl.Series, mark: str) -> pl.Series:
    """`values` as integers if none was written with decimals."""
    return values if digits.str.contains(mark, literal=True).any() or is_long(values) else values.cast(pl.Int64)
