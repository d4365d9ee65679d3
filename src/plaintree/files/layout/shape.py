"""Tell rows of data from titles, comments and names, by the look of their cells."""

import re
from functools import lru_cache
from itertools import pairwise

from plaintree.files.values.dates import MONTH
from plaintree.files.values.labels import GAP
from plaintree.files.values.numbers import ACCOUNTING_ZERO, CURRENCY

_MEASURE = (
    r"[kcm]?m[²³23]?|[km]?g|ml|lbs?|oz|ft|sq ?ft|mph|kwh?|hp|cc|min|sec|hrs?|yrs?|(?:°|deg ?)[cf]?|years?|days?|hours?"
)
_NUMBER = (
    rf"[-+−–(]*(?:{CURRENCY})?\s?[-−(]?[.,]?\d(?:[\d.,'’]|\s\d{{3}}\b)*"
    rf"(?:e[-+]?\d+)?\s?(?:%|{CURRENCY})?[-)]?"
    rf"|\d[\d.,]* (?:{_MEASURE}|[a-z]+/[a-z]+)|\d+[.,]\d+(?-i:[KMB])|{ACCOUNTING_ZERO}"
)
_DATE = (
    rf"(?:\d{{1,4}}[-/.](?:\d\d?|{MONTH})[-/.]|\d\d?\.? {MONTH},? |{MONTH} \d\d?,? )\d{{1,4}}"
    r"(?:[t ][\d:. +apmzutc-]+)?"
)
_VALUE = re.compile(f"{_NUMBER}|{_DATE}", re.IGNORECASE)
_GAP = re.compile(GAP, re.IGNORECASE)
_UNIT = re.compile(rf"[(\[].+[)\]]|(?:in )?(?:{_MEASURE}|{CURRENCY}|%)|\w+/\w+", re.IGNORECASE)
_REMARK = re.compile(r"#+(\s|$)|```")


@lru_cache(maxsize=4096)  # Each of the first cells is judged several times.
def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date, in any spelling."""
    return bool(_VALUE.fullmatch(cell))


def is_text(cell: str) -> bool:
    return not _GAP.fullmatch(cell) and not is_value(cell)


class Shape:
    """What the rows of a table look like, judged from the later of its first rows."""

    def __init__(self, rows: list[list[str]], row_names: bool) -> None:
        self.row_names = row_names
        self.rows = rows[len(rows) // 2 :][:40]
        self.columns = list(zip(*self.rows, strict=True))
        self.width = len(self.columns)
        self.used = sum(map(any, self.columns))
        self.valued = [
            place for place, column in enumerate(self.columns) if sum(map(is_value, column)) > sum(map(is_text, column))
        ]

    def counts(self, cells: list[str]) -> tuple[int, int]:
        """How many values, and how many texts, a row has in the columns of values."""
        found = [cells[place] for place in self.valued if place < len(cells)]
        return sum(map(is_value, found)), sum(map(is_text, found))

    def is_data(self, cells: list[str]) -> bool:
        values, texts = self.counts(cells)
        full = 2 * filled(cells) > min(map(filled, self.rows))
        return len(cells) == self.width and values >= max(1, texts) and full and not is_remark(cells)

    def is_title(self, cells: list[str]) -> bool:
        alone = filled(cells) == 1 and self.used > 1 and not self.counts(cells)[0]
        return alone and (self.used > 2 or bool(cells[0]))

    def opens_table(self, cells: list[str]) -> bool:
        remark = is_remark(cells) and not self.counts(cells)[0]
        return len(cells) == self.width and not remark and not self.is_title(cells)

    def has_units(self, cells: list[str]) -> bool:
        return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > filled(cells)

    def is_subheading(self, cells: list[str]) -> bool:
        """Whether a row under the header holds units, descriptions or a ruled line."""
        values, texts = self.counts(cells)
        if len(cells) > self.width or values or self.recurring(cells):
            return False
        if len(cells) < self.width:  # Between runs of spaces, a column without a unit has no cell.
            return any(map(_UNIT.fullmatch, cells))
        named = any(_UNIT.fullmatch(cells[place]) and is_text(cells[place]) for place in self.valued)
        ruled = all(re.fullmatch("(:?-+:?)?", cell) for cell in cells) and self.used > len(self.valued)
        return texts > 2 or named or ruled or all(re.fullmatch("(:?---+:?)?", cell) for cell in cells)

    def recurring(self, cells: list[str]) -> int:
        """How many of a row's texts occur again below it."""
        return sum(is_text(cell) and cell in column for cell, column in zip(cells, self.columns, strict=False)) * all(
            cells is not row for row in self.rows
        )

    def could_name(self, cells: list[str]) -> bool:
        """Whether a row is as wide as a header, and neither a title nor only a comment."""
        if self.is_title(cells) or any(cells[self.width :]) or (is_remark(cells) and filled(cells) == 1):
            return False
        if not any(map(any, self.columns[len(cells) :])):
            return True
        labels = self.columns[0]
        counting = all(map(str.isdecimal, labels)) and all(int(a) < int(b) for a, b in pairwise(labels))
        distinct = len(set(labels)) == len(labels) > 2 and (counting or all(map(is_text, labels)))
        return len(cells) == self.width - 1 and self.row_names and distinct and not is_remark(cells)

    def could_share_names(self, cells: list[str]) -> bool:
        """Whether a row may be one of several that name the columns. A title or a ruled line is not."""
        return not is_remark(cells) and any(cell.strip(":-") for cell in cells[1:]) and not any(cells[self.width :])

    def naming_faults(self, names: list[str]) -> int:
        """How many of the columns that hold anything `names` leave out, or name as they do another."""
        return self.used - len(
            {name for name, column in zip(names, self.columns, strict=False) if name and any(column)}
        )

    def is_series(self, cells: list[str]) -> bool:
        """Whether the values in a row are names: years, dates or even steps above values of another sort."""
        places = [place for place in self.valued if is_value(cells[place])]
        names, under = [cells[place] for place in places], [self.rows[-1][place] for place in places]
        if len(set(names)) < max(2, len(names)) or cells is self.rows[-1]:
            return False
        for sort in (_DATE, r"(1[89]|20)\d\d"):
            if all(re.fullmatch(sort, name, re.IGNORECASE) for name in names):
                below = [row[place] for row in self.rows for place in places]
                return sum(bool(re.fullmatch(sort, cell, re.IGNORECASE)) for cell in below) < len(below) / 4
        if not _evenly_spaced(names) or _evenly_spaced(under):
            return False
        from_zero = names[:3] == ["0", "1", "2"] and not all(map(str.isdecimal, under[:3]))
        return len(names) > 5 or from_zero or bool(self.counts(cells)[1])


def _evenly_spaced(cells: list[str]) -> bool:
    if not all(re.fullmatch(r"-?\d{1,15}(\.\d+)?", cell) for cell in cells):
        return False
    return len({round(float(b) - float(a), 6) for a, b in pairwise(cells)}) == 1


def filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def is_remark(cells: list[str]) -> bool:
    return bool(_REMARK.match(cells[0]))
