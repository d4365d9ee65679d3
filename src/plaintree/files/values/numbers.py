"""Numbers in the ways that people write them, and a column of them that shares one unit."""

import math
import re

import polars as pl

from plaintree.files.values.distinct import FEW_LEVELS, Distinct, Reading
from plaintree.files.values.labels import is_gap
from plaintree.model.spelling import Spelling

# These patterns serve both Python's and Polars' regular expressions.
CURRENCY = (
    r"(?:US|[ACRS]|AU|CA|NZ|HK)?\$|[€£¥₹₩₽₺₪฿₫₱₦]"
    r"|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|SEK|NOK|DKK|PLN|Rs\.?|kr\.?|zł|Kč"
)
#: How a spreadsheet's accounting format shows zero.
ACCOUNTING_ZERO = rf"(?:{CURRENCY})\s*[-–—]|[-–—]\s*(?:{CURRENCY})"
#: A number whose one dot could be a decimal point or mark thousands, as in `29.500`.
DOTTED_THOUSANDS = r"^[^0-9]*[1-9][0-9]{0,2}\.[0-9]{3}[^0-9]*$"

_WORD = r"(?i:sq\.? ?)?[°\p{L}][\p{L}/]*[²³23]?\.?"
_PARTS = (
    rf"^(?<open>\()?(?<sign>[-+])? *(?<before>{CURRENCY})? *(?<inner>[-(])?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?<power>[eE][-+]?[0-9]+)?"
    rf"(?: ?(?<word>{_WORD}))?(?: ?(?<after>%|{CURRENCY}))?(?<close>[-)])?$"
)
#: The power of ten that a word after a number stands for.
_MAGNITUDES = {
    word: f"e{power}"
    for power, words in {
        3: "k thousand tsd",
        5: "lakh lakhs lac",
        6: "m mn mio million millions",
        7: "cr crore crores",
        9: "b bn mrd billion billions",
        12: "tn trillion",
    }.items()
    for word in words.split()
}
_ODD = "−–’\u00a0\u202f\u2009０１２３４５６７８９．，－％＄"
_PLAIN = "--'   0123456789.,-%$"
#: Whole numbers from here up may lose digits as floats, so they are codes.
LARGEST_WHOLE = 2**53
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


def plain_numbers(texts: pl.Series, gaps: bool = False) -> pl.Series | None:
    """The numbers in a column that has nothing else, or only `gaps`, spelt as by a program, and no codes."""
    if (start := texts.head(100)).cast(pl.Float64, strict=False).count() < start.count() / 2:
        return None
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.count() < texts.count() and not (gaps and is_gap(texts.filter(numbers.is_null())).all()):
        return None
    if not math.isfinite(numbers.sum()) or is_long(numbers) or texts.str.contains("^0[0-9]").any():
        return None
    return whole if (whole := texts.cast(pl.Int64, strict=False)).count() == numbers.count() else numbers


def may_be_thousands(texts: pl.Series) -> bool:
    """Whether there are dots, and each could mark thousands."""
    for part in (texts.head(1000), texts):  # The first cells usually show a decimal point.
        dotted = part.filter(part.str.contains(".", literal=True))
        if not dotted.str.contains(DOTTED_THOUSANDS).all():
            return False
    return len(dotted) > 0


def is_long(numbers: pl.Series) -> bool:
    return any(abs(end or 0) >= LARGEST_WHOLE for end in (numbers.min(), numbers.max()))  # type: ignore[arg-type, operator]


def are_codes(texts: pl.Series) -> bool:
    """Whether `texts` are whole numbers, some with a leading zero or more digits than a float holds."""
    whole = texts.filter(texts.str.contains("^[0-9]+$"))
    coded = whole.str.contains("^0.").any() or is_long(whole.cast(pl.Float64))
    return bool(coded) and not texts.str.contains(r"^[-+]?[0-9]*[.,][0-9]+$|^-[0-9]+$").any()


def parse_numbers(texts: pl.Series, unit: str | None = None) -> pl.DataFrame:
    """Each text as a number under either decimal mark, null where it is none, with its `unit` and `digits`.

    `first` says that the unit stands before the number, and `scaled` that a magnitude such as `K` was applied.
    A word that is known to be the column's `unit` is no magnitude.
    """
    texts = texts.str.replace_many(list(_ODD), list(_PLAIN))
    if (zero := texts.str.contains(f"^(?:{ACCOUNTING_ZERO})$")).any():
        texts = texts.str.replace("[-—]", "0").zip_with(zero.fill_null(False), texts)
    frame = texts.str.extract_groups(_PARTS).struct.unnest()
    if frame["close"].eq_missing("-").sum() == frame["digits"].count():  # Classes such as 50-, 55-, 60-.
        frame = frame.clear(frame.height)
    frame = frame.with_columns(magnitude=_magnitudes(frame, unit))
    digits, close, magnitude = pl.col("digits"), pl.col("close").fill_null(""), pl.col("magnitude")
    bracketed = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    signs = pl.sum_horizontal(pl.col("sign", "inner").eq_missing("-"), close != "")
    ordinal = pl.col("word").is_in(["st", "nd", "rd", "th"]).fill_null(False)
    well_formed = (bracketed == (close == ")")) & (signs < 2) & ~ordinal

    def reading(mark: str, other: str) -> pl.Expr:
        groups = rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
        valid = digits.str.contains(rf"^(?:\d*|{groups})(?:[{mark}]\d*)?$") & well_formed
        bare = digits.str.replace_all(f"[{other}' ]", "").str.replace(",", ".", literal=True)
        size = pl.concat_str(bare, "power", magnitude, ignore_nulls=True).cast(pl.Float64, strict=False)
        return pl.when(valid).then(pl.when(signs == 1).then(-size).otherwise(size)).alias(mark)

    return frame.select(
        reading(".", ","),
        reading(",", "."),
        digits,
        unit=pl.concat_str("before", pl.when(magnitude.is_null()).then("word"), "after", ignore_nulls=True),
        first=pl.col("before").is_not_null(),
        scaled=magnitude.is_not_null(),
    )


def _magnitudes(parts: pl.DataFrame, unit: str | None) -> pl.Series:
    """The exponent, such as `e3`, that each number's word stands for."""
    words = parts["word"]
    if not words.count():
        return words
    of_money = parts["before"].is_not_null() | parts["after"].is_not_null()
    # Alone, `5m` is metres. It is millions beside a currency, or in a column that has `5k`.
    measure = words.is_in(["m", "b"]) & ~of_money & (not words.is_in(["k", "K"]).any())
    exponents = words.str.to_lowercase().str.strip_suffix(".").replace_strict(_MAGNITUDES, default=None)
    return exponents.set((measure | (words == (unit or ""))).fill_null(False), None)
