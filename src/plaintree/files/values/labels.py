"""Labels and gaps as a file spells them, and the levels that labels stand for."""

import unicodedata
from collections.abc import Iterable, Sequence

import polars as pl

#: What may surround a cell without being part of it.
PADDING = " \t\r\n\0\x1a\u00a0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
#: The words for a missing value, in a pattern that serves both Python and Polars.
GAP = (
    r"|[-–—−?*._/#]+|n\.? ?/?[ad]\.?|<na>|[-+]?nan|nat|null|\\n|none|nil"
    r"|\(?(?:blank|empty|null|missing)\)?|unknown|unk|undefined"
    r"|not (?:available|applicable|known|reported|recorded|provided|given|stated|specified|measured)"
    r"|no (?:data|value|answer|response|info|information)|unavailable|tb[acd]"
    r"|k\. ?a\.|#n/a|#nv|#[a-z/0]+[!?]|0000-00-00(?: 00:00:00)?"
)


def is_gap(texts: pl.Series) -> pl.Series:
    return texts.str.contains(f"^(?i:{GAP})$").fill_null(True)


def clean(texts: pl.Series) -> pl.Series:
    """Without padding, in one Unicode form, and null where nothing is left."""
    texts = texts.str.strip_chars(PADDING)
    if (texts.str.len_bytes() != texts.str.len_chars()).any():
        texts = texts.str.normalize("NFC")
    return texts.set(texts == "", None) if (texts == "").any() else texts


def spread(column: pl.Series, distinct: pl.Series, values: pl.Series) -> pl.Series:
    """`column`, with each of its `distinct` texts replaced by the value at the same place."""
    if values.dtype == pl.String and values.equals(distinct):
        return column
    return column.replace_strict(distinct, values, default=None, return_dtype=values.dtype)


def nearest_levels(labels: Iterable[str], levels: Sequence[str]) -> list[str | None]:
    """For each label the one level that it equals, at worst but for padding, form or case; else itself."""
    exact = set(levels)
    tidy: dict[str, list[str]] = {}
    caseless: dict[str, list[str]] = {}
    for level in levels:
        tidy.setdefault(key := _tidy(level), []).append(level)
        caseless.setdefault(key.casefold(), []).append(level)

    def nearest(label: str) -> str | None:
        if label in exact:
            return label
        key = _tidy(label)
        # A CSV file that we wrote has an apostrophe before what would run as a formula.
        found = tidy.get(key) or caseless.get(key.casefold()) or tidy.get(key.removeprefix("'"), [])
        return None if not key else found[0] if len(found) == 1 else key

    return list(map(nearest, labels))


def _tidy(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip(PADDING))
