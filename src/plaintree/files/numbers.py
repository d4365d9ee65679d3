"""Numbers in the ways that people write them."""

import math

import polars as pl

# These patterns serve both Python's and Polars' regular expressions.
GAP = (
    r"|[-–—−?*._/#]+|n\.? ?/?[ad]\.?|<na>|[-+]?nan|nat|null|\\n|none|nil"
    r"|\(?(?:blank|empty|null|missing)\)?|unknown|unk|undefined"
    r"|not (?:available|applicable|known|reported|recorded|provided|given|stated|specified|measured)"
    r"|no (?:data|value|answer|response|info|information)|unavailable|tb[acd]"
    r"|k\. ?a\.|#n/a|#nv|#[a-z/0]+[!?]|[$€£] ?-|0000-00-00(?: 00:00:00)?"
)
CURRENCY = (
    r"(?:US|[ACRS]|AU|CA|NZ|HK)?\$|[€£¥₹₩₽₺₪฿₫₱₦]"
    r"|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|SEK|NOK|DKK|PLN|Rs\.?|kr\.?|zł|Kč"
)
UNIT = r"[kcm]?m[²³23]?|[km]?g|ml|lbs?|oz|ft|sq ?ft|mph|km/h|kwh?|hp|cc|min|sec|hrs?|yrs?|°[cf]?"

_PARTS = (
    rf"^(?<open>\()?(?<sign>[-+])? ?(?<before>{CURRENCY})? ?(?<inner>[-(])?"
    r"(?<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?<power>[eE][-+]?[0-9]+)?"
    rf"(?<after> ?(?:%|{CURRENCY}|(?i:{UNIT}))| \p{{L}}[\p{{L}}/]*)?(?<close>[-)])?$"
)
_ODD = "−–’\u00a0\u202f\u2009０１２３４５６７８９．，－％＄"
_PLAIN = "--'   0123456789.,-%$"
#: Whole numbers from here up may lose digits as floats, so they are codes.
LARGEST_WHOLE = 2**53


def is_gap(texts: pl.Series) -> pl.Series:
    return texts.str.contains(f"^(?i:{GAP})$").fill_null(True)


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
    """Whether there are dots, and each could mark thousands, as in `29.500`."""
    dotted = texts.filter(texts.str.contains(r"[0-9]\.[0-9]"))
    return len(dotted) > 0 and dotted.str.contains(r"^[^0-9]*[1-9][0-9]{0,2}\.[0-9]{3}[^0-9]*$").all()


def is_long(numbers: pl.Series) -> bool:
    return any(abs(end or 0) >= LARGEST_WHOLE for end in (numbers.min(), numbers.max()))  # type: ignore[arg-type, operator]


def are_codes(texts: pl.Series) -> bool:
    """Whether `texts` are whole numbers, some with a leading zero or more digits than a float holds."""
    whole = texts.filter(texts.str.contains("^[0-9]+$"))
    coded = whole.str.contains("^0.").any() or is_long(whole.cast(pl.Float64))
    return bool(coded) and not texts.str.contains(r"^[-+]?[0-9]*[.,][0-9]+$|^-[0-9]+$").any()


def parse_numbers(texts: pl.Series) -> pl.DataFrame:
    """Each text as a number under either decimal mark, null where it is none, with its unit and digits."""
    frame = texts.str.replace_many(list(_ODD), list(_PLAIN)).str.extract_groups(_PARTS).struct.unnest()
    if frame["close"].eq_missing("-").sum() == frame["digits"].count():  # Classes such as 50-, 55-, 60-.
        frame = frame.clear(frame.height)
    digits, close = pl.col("digits"), pl.col("close").fill_null("")
    bracketed = pl.col("open").is_not_null() | pl.col("inner").eq_missing("(")
    signs = pl.sum_horizontal(pl.col("sign", "inner").eq_missing("-"), close != "")

    def reading(mark: str, other: str) -> pl.Expr:
        groups = rf"[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
        valid = digits.str.contains(rf"^(?:\d*|{groups})(?:[{mark}]\d*)?$") & (bracketed == (close == ")"))
        bare = digits.str.replace_all(f"[{other}' ]", "").str.replace(",", ".", literal=True)
        size = (bare + pl.col("power").fill_null("")).cast(pl.Float64, strict=False)
        return pl.when(valid & (signs < 2)).then(pl.when(signs == 1).then(-size).otherwise(size)).alias(mark)

    unit = pl.concat_str("before", pl.col("after").str.strip_chars(), ignore_nulls=True).alias("unit")
    return frame.select(reading(".", ","), reading(",", "."), unit, "digits")
