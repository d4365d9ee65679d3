"""Dates in the ways that people write them, with or without times."""

import re

import polars as pl

from plaintree.files.values.distinct import Distinct, Reading
from plaintree.model.columns import Spelling

_LIKE_A_DATE = r"\d[-/. ,年]+\w|[\pL\W]\d{4}"
_NAMES = (
    "jan january januar janvier janv enero ene",
    "feb february februar février févr febrero",
    "mar march märz mär mrz mars marzo",
    "apr april avril avr abril abr",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juillet juil julio",
    "aug august août agosto ago",
    "sep sept september septembre septiembre",
    "oct october okt oktober octobre octubre",
    "nov november novembre noviembre",
    "dec december dez dezember décembre déc diciembre dic",
)
_MONTHS = {name: str(number) for number, names in enumerate(_NAMES, 1) for name in names.split()}
MONTH = r"(?:[adefjmnos][a-zäéû]{2,9}\.?)"

_PARTS = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"(?<a>[0-9]{{1,4}}|{MONTH})(?:st|nd|rd|th)?(?<mark>[-/. 年]|\. |, )"
    rf"(?<b>[0-9]{{1,4}}|{MONTH})(?:st|nd|rd|th)?"
    r"(?:(?:[-/. 月]|\. |, )(?<c>[0-9]{1,4})日?)?"
    r"(?:(?:t|,? +| at )(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})"
    r"(?::(?<second>[0-9]{2})(?:[.,](?<fraction>[0-9]+))?)?"
    r"\s?(?<half>am|pm)? ?(?<zone>z|utc|gmt)? ?(?:(?<ahead>[-+][0-9]{2}):?(?<minutes>[0-9]{2})?)?)?$"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d:\d\d(Z?))?")
ORDERS = ("dmy", "mdy", "ymd")
#: A two-digit year below this is in the 2000s.
PIVOT = 50
_UNIX_DAY = 25_569  # A spreadsheet's number for 1970-01-01.


def read_moments(distinct: Distinct, expected: Spelling) -> Reading | None:
    """None where the column holds labels."""
    texts, guessing = distinct.texts, distinct.kind is None
    if not distinct.may_be(_LIKE_A_DATE) or (guessing and _are_seasons(texts.filter(distinct.present))):
        return None
    parsed = parse_dates(texts if guessing else spelt_out(texts))
    readings = {order: parsed[order] for order in ORDERS}
    if not (fitting := distinct.fitting(readings, "a date like the rest" if guessing else "a date such as 2024-01-31")):
        return None
    if len(fitting) > 1 and "ymd" in fitting and expected.date_order != "ymd":
        # 24-01-31 also reads as a day in 2031. That is in doubt only if the "years" vary like days.
        n_years = [each.dt.year().n_unique() for each in fitting.values()]
        if n_years[0] <= 2 * n_years[-1]:
            del fitting["ymd"]
    zoned, read = parsed["zoned"], next(iter(fitting.values())).is_not_null()
    if (zoned & read).any():
        if (naive := read & ~zoned).any():
            raise distinct.refusal(naive, "which has no time zone, unlike other cells. Give all or none a zone.")
        fitting = {order: each.dt.replace_time_zone("UTC") for order, each in fitting.items()}
    elif all((each.dt.truncate("1d") == each).all() for each in fitting.values()):
        fitting = {order: each.dt.date() for order, each in fitting.items()}
    if guessing and not texts.filter(read).str.contains(r"\d{4}").all():
        place = "first" if list(fitting) == ["ymd"] else "last"
        years = f"two-digit years in {distinct.column.name!r} are read as {1900 + PIVOT} to {1999 + PIVOT}"
        distinct.notices.append(f"{years}, and as standing {place}. --date-order overrides that.")
    unfit = {order: values for order, values in readings.items() if order not in fitting}
    return Reading({**fitting}, distinct, "date_order", unfit=unfit)  # type: ignore[dict-item]


def _are_seasons(texts: pl.Series) -> bool:
    """Whether several texts are each a year and the next, as in `2009-10`, which is not October."""
    years = texts.str.extract_groups(r"^(\d{4})[-/](\d\d)$").struct.unnest().cast(pl.Int64)
    return len(texts) > 1 and ((years[:, 0] + 1) % 100 == years[:, 1]).fill_null(False).all()


def plain_dates(texts: pl.Series) -> pl.Series | None:
    """The dates in a column that has nothing else, in one ISO spelling."""
    first = texts.head(100).drop_nulls().first()
    if not (found := _ISO.fullmatch(str(first))) or (texts.str.len_bytes() != len(found[0])).any():
        return None
    if found[1] is None:
        dates = texts.str.to_date("%Y-%m-%d", strict=False)
    else:
        form = f"%Y-%m-%d{found[1]}%H:%M:%S{found[2]}"
        dates = texts.str.to_datetime(form, time_unit="us", time_zone="UTC" if found[2] else None, strict=False)
    return dates if dates.null_count() == texts.null_count() else None


def spelt_out(texts: pl.Series) -> pl.Series:
    """In a column known to hold dates, ISO text for `20240131` and for a spreadsheet's `45322`."""
    days = texts.str.extract(r"^([1-7][0-9]{4}(?:\.[0-9]+)?)$").cast(pl.Float64) - _UNIX_DAY
    moments = ((days * 86_400).round().cast(pl.Int64) * 1000).cast(pl.Datetime("ms")).cast(pl.String)
    return moments.fill_null(texts.str.replace(r"^([0-9]{4})([0-9]{2})([0-9]{2})$", "$1-$2-$3"))


def parse_dates(texts: pl.Series) -> pl.DataFrame:
    """Each text as a moment under each of `ORDERS`, null where it is none, and whether it is `zoned`.

    A text that shows its own order, by a month's name or a leading year, reads the same under all of them.
    """
    parts = (
        texts.str.to_lowercase()
        .str.replace(r"^(\d\d)([a-z]{3})(\d+)", "$1-$2-$3")
        .str.extract_groups(_PARTS)
        .struct.unnest()
    )
    a, b, c = (pl.col(name) for name in "abc")
    named_a, named_b = (part.str.contains("^[a-z]") for part in (a, b))
    year_first = ~named_a & (a.str.len_bytes() == 4)
    # Such as 1.5 or 2024.10, which are numbers, and 1.2.10, which is a version.
    short = (c.str.len_bytes() < 4) & ~year_first & ((a.str.len_bytes() < 2) | (b.str.len_bytes() < 2))
    doubtful = ~named_a & ~named_b & pl.col("mark").is_in([".", " "]) & short.fill_null(True)
    doubtful |= c.is_null() & ~(year_first | (b.str.len_bytes() == 4))
    doubtful |= c.is_null() & ~named_a & ~named_b & ((a.str.len_bytes() < 2) | (b.str.len_bytes() < 2))

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    hour = (
        pl.when(pl.col("half").is_null())
        .then(number("hour"))
        .when(number("hour") <= 12)
        .then(number("hour") % 12 + 12 * (pl.col("half") == "pm"))
    )
    ahead = 60 * number("ahead") + number("minutes") * (1 - 2 * pl.col("ahead").str.starts_with("-").cast(int))
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    seconds = (60 * hour + number("minute") - ahead.fill_null(0)) * 60 + number("second")
    on_clock = (hour <= 24) & (number("minute") < 60) & (number("second") <= 60)
    parts = parts.with_columns(
        time=pl.when(on_clock & ~doubtful).then(seconds * 1_000_000 + micros).cast(pl.Duration("us")),
        own=pl.when(year_first).then(pl.lit("ymd"))
        .when(c.is_null()).then(pl.lit("myd"))
        .when(named_a).then(pl.lit("mdy"))
        .when(named_b).then(pl.lit("dmy")),
        a=a.str.strip_suffix(".").replace(_MONTHS),
        b=b.str.strip_suffix(".").replace(_MONTHS),
        c=c.fill_null("1"),
    )  # fmt: skip

    def under(order: str) -> pl.Expr:
        year, month, day = (pl.col("abc"[order.index(field)]) for field in "ymd")
        century = pl.when(year < str(PIVOT)).then(pl.lit("20")).otherwise(pl.lit("19"))
        full = pl.when(year.str.len_bytes() == 2).then(century + year).when(year.str.len_bytes() == 4).then(year)
        text = pl.concat_str(full, month, day, separator="-")
        return text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us")) + pl.col("time")

    parts = parts.with_columns(under(order).alias(order) for order in (*ORDERS, "myd"))
    own = pl.coalesce(pl.when(pl.col("own") == order).then(order) for order in (*ORDERS, "myd"))
    return parts.select(
        *(pl.when(pl.col("own").is_null()).then(order).otherwise(own).alias(order) for order in ORDERS),
        zoned=pl.col("zone").is_not_null() | pl.col("ahead").is_not_null(),
    )
