"""Numbers in the ways that people write them."""

import polars as pl

# These patterns serve both Python's and Polars' regular expressions.
GAP = (
    r"|[-–—−?*._/#]+|n\.? ?/?[ad]\.?|<na>|[-+]?nan|nat|null|\\n|none|nil"
    r"|\(?(?:blank|empty|null|missing)\)?|unknown|unk|undefined"
    r"|not (?:available|applicable|known|reported|recorded|provided|given|stated|specified|measured)"
    r"|no (?:data|value|answer|response|info|information)|unavailable|tb[acd]"
    r"|k\. ?a\.|#n/a|#nv|#[a-z/0]+[!?]|[$€£] ?-"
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
#: Whole numbers past this lose digits as floats, so they are codes.
LARGEST_WHOLE = 2**53


def is_gap(texts: pl.Series) -> pl.Series:
    return texts.str.contains(f"^(?i:{GAP})$").fill_null(True)


def plain_numbers(texts: pl.Series) -> pl.Series | None:
    """The numbers in a column that has nothing else, in the spelling of programs, and no codes."""
    if (start := texts.head(20)).cast(pl.Float64, strict=False).null_count() > start.null_count():
        return None
    for dtype in (pl.Int64, pl.Float64):
        if start.cast(dtype, strict=False).null_count() == start.null_count():
            numbers = texts.cast(dtype, strict=False)
            if numbers.null_count() == texts.null_count():
                break
    else:
        return None
    padded = texts.filter(texts.str.starts_with("0") & (numbers >= 1) | texts.str.starts_with("00"))
    if not numbers.is_finite().all() or len(padded) or is_long(numbers):
        return None
    return numbers


def is_long(numbers: pl.Series) -> bool:
    return any(abs(end or 0) > LARGEST_WHOLE for end in (numbers.min(), numbers.max()))  # type: ignore[arg-type, operator]


def are_codes(texts: pl.Series) -> bool:
    """Whether `texts` are whole numbers, some with a leading zero or more digits than a float holds."""
    whole = texts.filter(texts.str.contains("^[0-9]+$"))
    coded = whole.str.contains("^0.").any() or is_long(whole.cast(pl.Float64))
    return bool(coded) and not texts.str.contains(r"^[-+]?[0-9]*[.,][0-9]+$|^-[0-9]+$").any()


def parse_numbers(texts: pl.Series) -> pl.DataFrame:
    """Each text as a number under either decimal mark, null where it is none, with its unit and digits."""
    frame = texts.str.replace_many(list(_ODD), list(_PLAIN)).str.extract_groups(_PARTS).struct.unnest()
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
