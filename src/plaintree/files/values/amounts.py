"""Read a column as numbers that share one unit."""

import re

import polars as pl

from plaintree.files.values.distinct import FEW_LEVELS, Distinct, Reading
from plaintree.files.values.numbers import CURRENCY, are_codes, is_long, parse_numbers
from plaintree.model.spelling import Spelling

INFINITE = "which is infinite. Correct it, or leave it empty."
_LIKE_A_NUMBER = r"^\W*\w{0,3}\W*\d[\d\W]*([eE]\W?\d+)?(\s?[^\d\s]*){1,2}[23]?$|^\W*(?i:inf)"
_SIGN = f"^(?:%|{CURRENCY})$"
_POINT_CURRENCIES = ("$", "£", "US$", "¥", "₹")


def read_amounts(distinct: Distinct, expected: Spelling) -> Reading | None:
    """None where the column holds labels or dates."""
    if not distinct.may_be(_LIKE_A_NUMBER):
        return None
    texts, guessing = distinct.texts, distinct.kind is None
    if guessing and are_codes(texts):
        if 2 * texts.str.contains(r"^\d+$").sum() > distinct.present.sum():
            distinct.note_labels(texts.str.contains(r"^(?:0\d+|\d{16,})$"))
        return None
    parsed = parse_numbers(texts.str.replace(r"^([-+]?)(?i:inf|infinity)$", "${1}1e999"), expected.unit)
    numbers = parsed["."].fill_null(parsed[","])
    unit = expected.unit or _usual_unit(distinct, parsed["unit"], numbers)
    if guessing and _are_names(unit, numbers.filter(parsed["unit"] == unit)):
        return None
    foreign = _in_other_units(parsed, numbers, unit)
    readings = {mark: parsed[mark].set(foreign, None) for mark in ".,"}
    if (readings[","].is_null() & readings["."].is_not_null()).any():  # Among thousands, 0,000 is zero.
        readings["."] = readings["."].fill_null(readings[","].set((readings[","] != 0).fill_null(True), None))
    digits = parsed["digits"]
    commas, points = digits.str.contains(",").sum(), digits.str.contains(r"^\d+\.\d+$").sum()
    if distinct.cells.separator != ";" and 0 < 10 * commas < points and not digits.str.contains(r"\..*,").any():
        del readings[","]  # One stray comma does not turn every 1.234 into a thousand.

    fitting = distinct.fitting(readings, f"a number in {unit!r}" if unit else "a number")
    if not fitting:
        if not distinct.notices and foreign.any() and 2 * numbers.count() > distinct.present.sum() > FEW_LEVELS:
            distinct.note_labels(foreign)
        return None
    if (infinite := next(iter(fitting.values())).is_infinite()).any():
        raise distinct.refusal(infinite, INFINITE)
    if not texts.filter(distinct.present).str.contains(r"\d[eE][-+]?\d").any():
        fitting = {mark: _whole(values, digits, mark) for mark, values in fitting.items()}
    if unit in _POINT_CURRENCIES and len(fitting) > 1 and expected.decimal is None:
        fitting = {".": fitting["."]}
    unfit = {mark: values for mark, values in readings.items() if mark not in fitting}
    first = parsed["first"].filter(parsed["unit"] == unit).any()
    return Reading({**fitting}, distinct, "decimal", unit or None, first, unfit)  # type: ignore[dict-item]


def _usual_unit(distinct: Distinct, units: pl.Series, numbers: pl.Series) -> str:
    """The commonest word, if it is beside half of the numbers but for zeros; or else any sign, however rare."""
    written = (units != "") & numbers.is_not_null()
    if not written.any():
        return ""
    keys = _unit_keys(units)
    usual = written & (keys == keys.filter(written).mode().sort()[0])
    if 2 * distinct.n_rows(usual) < distinct.n_rows(numbers != 0):
        usual = written & units.str.contains(_SIGN)
    return units.filter(usual).mode().sort()[-1] if usual.any() else ""


def _unit_keys(units: pl.Series) -> pl.Series:
    """Units without case, plural or full stop, so that `Kg` is `kgs.`. Milli and mega stay apart."""
    folded = units.str.to_lowercase().zip_with(~units.str.contains(r"^[mM]\p{Lu}"), units)
    return folded.str.replace_all(r"[. ]", "").str.replace(r"^(\w{2,})s$", "$1")


def _in_other_units(parsed: pl.DataFrame, numbers: pl.Series, unit: str) -> pl.Series:
    """A bare number is in the column's unit, unless it is a fraction among percentages: 0.15 may mean 15%."""
    bare = parsed["unit"] == ""
    if bare.all():
        return ~bare
    foreign = ~bare & (_unit_keys(parsed["unit"]) != _unit_keys(pl.Series([unit]))[0])
    if unit == "%":
        foreign |= bare & (numbers.abs() < 1) & (numbers != 0)
    elif unit and not re.match(_SIGN, unit):
        foreign |= bare & parsed["scaled"]
    return (foreign & numbers.is_not_null()).fill_null(False)


def _are_names(unit: str, numbers: pl.Series) -> bool:
    """Whether a few whole numbers and a capitalised word are names, such as 4G, 1Fam or 3 Series."""
    named = unit.istitle() and unit.isalpha() and not re.match(_SIGN, unit)
    return named and numbers.count() <= FEW_LEVELS and (numbers % 1 == 0).all()


def _whole(values: pl.Series, digits: pl.Series, mark: str) -> pl.Series:
    """`values` as integers if none was written with decimals."""
    return values if digits.str.contains(mark, literal=True).any() or is_long(values) else values.cast(pl.Int64)
