"""Numbers in the ways that people write them, and a column of them that shares one unit."""

import math
import re

import polars as pl

from plaintree.files.values.distinct import FEW_LEVELS, Distinct, Reading
from plaintree.files.values.labels import is_gap
from plaintree.model.columns import Spelling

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
    rf"(?:(?<space> )?(?<word>{_WORD}))?(?: ?(?<after>%|{CURRENCY}))?(?<close>[-)])?$"
)
#: The power of ten that a word after a number may stand for.
_MAGNITUDES = {
    word: power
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
#: The magnitudes that are also kelvins, metres, minutes, flats and tons.
_LETTERS = ["k", "m", "mn", "b", "tn"]
#: Words that may change a number's size or sign, so that a bare number among them is no number in that unit.
_NEVER_IMPLIED = r"(?:[kKMB]|(?i:mn|tn|cr|dr))\.?"
#: A whole number that is a code: it has a leading zero, or digits that are masked.
_CODE = r"^(?:0\d+\p{L}*|\d+[xX]{2,}|\d{4,}[xX])$"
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
    guessing = distinct.kind is None
    if not distinct.may_be(_LIKE_A_NUMBER) or (guessing and _are_codes(distinct)):
        return None
    parts = _parts(distinct.texts.str.replace(r"^([-+]?)(?i:inf|infinity)$", "${1}1e999"))
    parsed = _numbers(parts, _magnitudes(distinct, parts, expected))
    numbers, digits = parsed["."].fill_null(parsed[","]), parts["digits"]
    unit = expected.unit or _usual_unit(distinct, parsed["unit"], numbers)
    if guessing and _are_names(unit, numbers.filter(parsed["unit"] == unit)):
        return None
    foreign = _in_other_units(parsed, numbers, unit, known=bool(expected.unit))
    readings = {mark: parsed[mark].set(foreign, None) for mark in ".,"}
    if (readings[","].is_null() & readings["."].is_not_null()).any():  # Among thousands, 0,000 is zero.
        readings["."] = readings["."].fill_null(readings[","].set((readings[","] != 0).fill_null(True), None))
    commas, points = digits.str.contains(",").sum(), digits.str.contains(r"^\d+\.\d+$").sum()
    if distinct.cells.separator != ";" and 0 < 10 * commas < points and not digits.str.contains(r"\..*,").any():
        del readings[","]  # One stray comma does not turn every 1.234 into a thousand.

    fitting = distinct.fitting(readings, f"a number in {unit!r}" if unit else "a number")
    if not fitting:
        if not distinct.notices and foreign.any() and 2 * numbers.count() > distinct.present.sum() > FEW_LEVELS:
            distinct.note_labels(foreign)
        return None
    values = next(iter(fitting.values()))
    if values.is_infinite().any():
        raise distinct.refusal(values.is_infinite(), INFINITE)
    if not parts["power"].count():
        fitting = {mark: _whole(each, digits, mark) for mark, each in fitting.items()}
    lone_dots = may_be_thousands(digits)  # Pesos are written $29.500, so a dollar sign does not settle these.
    if unit in _POINT_CURRENCIES and len(fitting) > 1 and expected.decimal is None and not lone_dots:
        fitting = {".": fitting["."]}

    name, scaled = distinct.column.name, parsed.filter(values.is_not_null()).drop_nulls("magnitude")
    if scaled.height:
        words = scaled.unique("word").sort("magnitude", "word").select("word", "magnitude").rows()
        distinct.notices.append(f"in {name!r}, {', '.join(f'{word} multiplies by {10**n:,}' for word, n in words)}.")
    if lone_dots and list(fitting) == [","] and expected.decimal is None:
        distinct.notices.append(f"in {name!r}, a dot marks thousands, since other cells have a decimal comma.")
    unfit = {mark: each for mark, each in readings.items() if mark not in fitting}
    first = parts["before"].filter(parsed["unit"] == unit).count() > 0
    spelling = Spelling(unit=unit or None, unit_first=first, magnitudes=scaled.height > 0)
    return Reading({**fitting}, distinct, "decimal", spelling, unfit)  # type: ignore[dict-item]


def _are_codes(distinct: Distinct) -> bool:
    """Whether whole numbers are codes, or all look negative, as the classes `50-` and the counts `(12)` do."""
    texts = distinct.texts
    coded = texts.str.contains(_CODE) | (texts.str.extract(r"^([0-9]+)$").cast(pl.Float64) >= LARGEST_WHOLE)
    if texts.filter(distinct.present).str.contains(r"^(?:\d+-|\(\d+\))$").all():
        coded = distinct.present
    if not coded.any() or texts.str.contains(r"^[-+]?[0-9]*[.,][0-9]+\p{L}*$|^-[0-9]+$").any():
        return False
    if 2 * texts.str.contains(r"^\(?\d+\p{L}*[-)]?$").sum() > distinct.present.sum():
        distinct.note_labels(coded)
    return True


def _magnitudes(distinct: Distinct, parts: pl.DataFrame, expected: Spelling) -> pl.Series:
    """The power of ten that each number's word stands for, or null where that is a unit or a stray.

    A letter is a magnitude where it touches its number, and most cells have a magnitude or a currency sign.
    In a later file, the training file decides instead of the other cells.
    """
    words = parts["word"].str.to_lowercase().str.strip_suffix(".")
    powers = words.replace_strict(_MAGNITUDES, default=None, return_dtype=pl.Int64)
    if not powers.count():
        return powers
    money = parts["before"].is_not_null() | parts["after"].str.contains(CURRENCY).fill_null(False)
    is_unit = parts["word"] == (expected.unit or "")
    if not parts["word"].is_in(["k", "K"]).any():  # `5m` is metres, unless it is money or stands among `5k`.
        is_unit |= parts["word"].is_in(["m", "b"]) & ~money
    if not expected.magnitudes:
        letter = words.is_in(_LETTERS)
        is_unit |= letter & parts["space"].is_not_null()
        if not words.str.contains("^la[ck]").any():  # `Cr` is a credit, unless it stands among lakhs.
            is_unit |= words == "cr"
        evidence = money if expected.magnitudes is False else money | (powers.is_not_null() & ~is_unit)
        nonzero = parts["digits"].str.contains("[1-9]")
        if 2 * distinct.n_rows(evidence & nonzero) <= distinct.n_rows(nonzero):
            is_unit |= letter
    return powers.set(is_unit.fill_null(False), None)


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


def _in_other_units(parsed: pl.DataFrame, numbers: pl.Series, unit: str, known: bool) -> pl.Series:
    """A bare number is in the column's unit, unless it is a fraction among percentages: 0.15 may mean 15%.

    Nor is `950` among `1.2 K` or `80 CR`, unless that unit is `known` from training.
    """
    bare = parsed["unit"] == ""
    if bare.all():
        return ~bare
    foreign = ~bare & (_unit_keys(parsed["unit"]) != _unit_keys(pl.Series([unit]))[0])
    if unit == "%":
        foreign |= bare & (numbers.abs() < 1) & (numbers != 0)
    elif not known and re.fullmatch(_NEVER_IMPLIED, unit):
        foreign |= bare & (numbers != 0)
    elif unit and not re.match(_SIGN, unit):
        foreign |= bare & parsed["magnitude"].is_not_null()
    return (foreign & numbers.is_not_null()).fill_null(False)


def _are_names(unit: str, numbers: pl.Series) -> bool:
    """Whether single digits and a capitalised word are names, such as 4G, 1Fam or 3 Series."""
    named = unit.istitle() and unit.isalpha() and not re.match(_SIGN, unit)
    return named and ((numbers % 1 == 0) & (numbers.abs() < 10)).all()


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


def parse_numbers(texts: pl.Series) -> pl.DataFrame:
    """As `_numbers`, for a look at cells whose column is not read yet. Every possible magnitude counts."""
    parts = _parts(texts)
    return _numbers(parts, parts["word"].str.to_lowercase().replace_strict(_MAGNITUDES, default=None))


def _parts(texts: pl.Series) -> pl.DataFrame:
    """A column for each group of `_PARTS`."""
    texts = texts.str.replace_many(list(_ODD), list(_PLAIN))
    if (zero := texts.str.contains(f"^(?:{ACCOUNTING_ZERO})$")).any():
        texts = texts.str.replace("[-—]", "0").zip_with(zero.fill_null(False), texts)
    return texts.str.extract_groups(_PARTS).struct.unnest()


def _numbers(parts: pl.DataFrame, magnitudes: pl.Series) -> pl.DataFrame:
    """Each text as a number under either decimal mark, null where it is none; its `word`, `magnitude` and `unit`."""
    digits, close, magnitude = pl.col("digits"), pl.col("close").fill_null(""), pl.col("magnitude")
    bracketed = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    signs = pl.sum_horizontal(pl.col("sign", "inner").eq_missing("-"), close != "")
    ordinal = pl.col("word").is_in(["st", "nd", "rd", "th"]).fill_null(False)
    well_formed = (bracketed == (close == ")")) & (signs < 2) & ~ordinal
    exponent = "e" + magnitude.cast(pl.String)

    def reading(mark: str, other: str) -> pl.Expr:
        groups = rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
        valid = digits.str.contains(rf"^(?:\d*|{groups})(?:[{mark}]\d*)?$") & well_formed
        bare = digits.str.replace_all(f"[{other}' ]", "").str.replace(",", ".", literal=True)
        size = pl.concat_str(bare, "power", exponent, ignore_nulls=True).cast(pl.Float64, strict=False)
        return pl.when(valid).then(pl.when(signs == 1).then(-size).otherwise(size)).alias(mark)

    unit = pl.concat_str("before", pl.when(magnitude.is_null()).then("word"), "after", ignore_nulls=True)
    parts = parts.with_columns(magnitude=magnitudes)
    return parts.select(reading(".", ","), reading(",", "."), "word", magnitude, unit=unit)
