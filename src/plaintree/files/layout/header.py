"""Find where a table starts and what its columns are called, by the look of the cells in its first rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, zip_longest

from plaintree.errors import PlaintreeError
from plaintree.files.limits import check_width
from plaintree.files.names import match_names
from plaintree.files.values.dates import MONTH
from plaintree.files.values.labels import GAP
from plaintree.files.values.numbers import ACCOUNTING_ZERO, CURRENCY
from plaintree.text import counted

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
_YEAR = r"(1[89]|20)\d\d"
_REMARK = re.compile(r"#+(\s|$)|```")
#: A line's number, from 1, and its cells.
Record = tuple[int, list[str]]

_SAMPLE = 200
_MOST_SUBHEADINGS = 3  # rows of years, units or rules
#: Where a header of two or three rows may start and stop, counted from the row that names most columns.
_HEADING_SPANS = ((-1, 1), (0, 2), (-1, 2), (-2, 1), (0, 3))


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

    def is_subheading(self, cells: list[str]) -> bool:
        """Whether a row under the header holds units, descriptions or a ruled line."""
        values, texts = self.counts(cells)
        if len(cells) > self.width or values or self.recurring(cells):
            return False
        if len(cells) < self.width:  # Between runs of spaces, a column without a unit has no cell.
            return any(map(_UNIT.fullmatch, cells))
        named = any(_UNIT.fullmatch(cells[place]) and is_text(cells[place]) for place in self.valued)
        ruled = all(re.fullmatch("(:?-+:?)?", cell) for cell in cells) and self.used > len(self.valued)
        described = texts > 2 or (texts == len(self.valued) == 2 and not cells[0])
        return described or named or ruled or all(re.fullmatch("(:?---+:?)?", cell) for cell in cells)

    def has_years(self, cells: list[str], below: list[str]) -> bool:
        """Whether a row under the header dates the columns: years above other values, with no label or with units."""
        places = [place for place in self.valued if place < len(cells) and is_value(cells[place])]
        if not places or not self._stand_out(_YEAR, cells, places):
            return False
        return self.is_subheading(below) or (len(places) > 1 and cells[0].lower() in ("", "year"))

    def _stand_out(self, pattern: str, cells: list[str], places: list[int]) -> bool:
        """Whether the `cells` at these `places` all match, and few of those below them do."""
        matches = re.compile(pattern, re.IGNORECASE).fullmatch
        below = [row[place] for row in self.rows for place in places]
        return all(matches(cells[place]) for place in places) and 4 * sum(map(bool, map(matches, below))) < len(below)

    def recurring(self, cells: list[str]) -> int:
        """How many of a row's texts occur again below it."""
        if any(cells is row for row in self.rows):
            return 0
        return sum(is_text(cell) and cell in column for cell, column in zip(cells, self.columns, strict=False))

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
        if any(self._stand_out(pattern, cells, places) for pattern in (_DATE, _YEAR)):
            return True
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


@dataclass(frozen=True)
class Start:
    header: list[str] | None
    line: int  # where the rows begin
    width: int
    valued: list[int]  # the columns of numbers or dates
    sample: list[list[str]]  # the first rows
    above: list[int]  # the lines of titles and comments
    name_lines: list[int]  # the lines of the header
    units: list[int]  # the lines between the header and the rows
    titled: bool  # whether anything but comments stands above

    def fits(self, cells: list[str]) -> bool:
        """Whether a row of another width differs only by empty cells at the end that the header lacks too."""
        header = self.header or []
        named = max((place + 1 for place, name in enumerate(header) if name), default=self.width)
        return named <= len(cells) <= max(len(header), self.width) and not any(cells[self.width :])


def ragged(name: str, record: Record, width: int) -> PlaintreeError:
    line, cells = record
    return PlaintreeError(
        f"{name}, line {line} has {counted(len(cells), 'cell')}, "
        f"but the table has {counted(width, 'column')}. "
        "Correct it, and quote any cell that holds the separator. --skip N passes over lines at the top."
    )


def head_of(records: Iterable[Record], head: list[Record] | None = None) -> list[Record]:
    """Enough of the first records to tell the table's shape, with their cells stripped, added to `head`."""
    head, rows, size = [] if head is None else head, 0, 0
    for line, cells in records:
        if any(stripped := [cell.strip() for cell in cells]):
            head.append((line, stripped))
            rows, size = rows + (not is_remark(cells)), size + len(cells)
        if rows >= _SAMPLE or size > 2_000_000:
            break
    return head


def find_start(
    name: str, head: list[Record], has_header: bool | None, known: Collection[str], row_names: bool = False
) -> Start:
    """The start of the table in `head`. A row that holds `known` names is taken for the header.

    With `row_names`, the header may lack a first name, as R writes it. Between commas that is far more
    often a number such as 1,234 without its quotes.
    """
    if not head:
        raise PlaintreeError(f"{name} is empty. Give a file with a table in it.")
    rows = [cells for _, cells in head]
    body = [cells for cells in rows if not is_remark(cells)] or rows
    widths = Counter(map(len, body))
    width = max(widths, key=lambda each: (each > 1, widths[each], each))
    check_width(name, width)
    shape = Shape([cells for cells in body if len(cells) == width], row_names)

    first = _first_data_place(head, shape)
    at = _header_place(head, first, shape, known)
    if has_header is False and at is not None and is_remark(rows[at]):
        at = None
    if at is None:
        at = next((place for place, cells in enumerate(rows) if shape.opens_table(cells)), 0)
        for record in head[:at]:
            if not is_remark(record[1]) and filled(record[1]) > max(1, shape.used / 2):
                raise ragged(name, record, width)
        has_header = bool(has_header)
    header = None if has_header is False else rows[at]
    span = range(at, at + bool(header))
    below = span.stop
    if header and first is not None:
        years = None
        if at < first < len(rows) - 1 and shape.has_years(rows[first], rows[first + 1]):
            years, first = first, first + 1 + (_first_data_place(head[first + 1 :], shape) or 0)
        span, header = _heading(head[:first], at, shape, known) or (span, header)
        below, last = span.stop, min(first, span.stop + _MOST_SUBHEADINGS)
        while below < last and (below == years or shape.is_subheading(rows[below])):
            below += 1
    if header and len(header) < width and any(any(cells[len(header) :]) for cells in shape.rows):
        header = ["", *header]  # R leaves its row names without a heading.
    return Start(
        header,
        head[below - 1][0] + 1 + sum(cell.count("\n") for cell in rows[below - 1]) if header else head[at][0],
        width,
        shape.valued,
        [cells for cells in rows[below:] if len(cells) == width],
        [line for line, _ in head[: span.start]],
        [head[place][0] for place in span],
        [line for line, _ in head[span.stop : below]],
        not all(map(is_remark, rows[: span.start])),
    )


def _heading(above: list[Record], at: int, shape: Shape, known: Collection[str]) -> tuple[range, list[str]] | None:
    """The rows around the one `at` which, joined, name the columns better than it does alone; and those names."""
    if at >= len(above):
        return None
    best, fewest = None, shape.naming_faults(above[at][1])
    for start, stop in _HEADING_SPANS:
        span = range(at + start, at + stop)
        if not fewest or span.start < 0 or span.stop > len(above):
            continue
        records = above[span.start : span.stop]
        adjacent = all(lower[0] == line + 1 + "".join(cells).count("\n") for (line, cells), lower in pairwise(records))
        if adjacent and all(shape.could_share_names(cells) for _, cells in records):
            names = joined_names([cells for _, cells in records], known)
            if (faults := shape.naming_faults(names)) < fewest:
                best, fewest = (span, names), faults
    return best


def _first_data_place(head: list[Record], shape: Shape) -> int | None:
    """The place of the first row of data, passing over details such as `Year,2024` above a fuller header."""
    begin = fullest = 0
    for place, ((before, above), (line, cells)) in enumerate(pairwise(head[:50]), 1):
        fullest = max(fullest, filled(above))
        all_text, after_blank = shape.counts(cells)[1] == len(shape.valued), line > before + 1
        if all_text and filled(cells) > fullest and (len(shape.valued) > 2 or after_blank):
            begin = place
    return next((place for place in range(begin, len(head)) if shape.is_data(head[place][1])), None)


def _header_place(head: list[Record], first: int | None, shape: Shape, known: Collection[str]) -> int | None:
    """The place of the row that best names the columns, if any does. The first row of data is at `first`."""
    ranks: dict[int, tuple[int, ...]] = {}
    opening = True  # In a table of text alone, only the first full row can be the header.
    for place, (line, cells) in enumerate(head[: 30 if first is None else first + 1]):
        if not shape.could_name(cells) or (place == first and ranks):
            continue
        matches, remark = len(match_names(known, cells)), is_remark(cells)
        if first is None:
            full = 2 * filled(cells) > shape.used
            names = opening and full and 2 * shape.recurring(cells) < shape.used
            opening = opening and (remark or not full)
        elif place == first:
            names = shape.is_series(cells)
        else:
            values, texts = shape.counts(cells)
            names = (texts > 0 or (shape.valued == [0] and not cells[0])) and not (remark and values)
        if names or matches:
            mostly_units = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > filled(cells)
            ranks[place] = (  # An earlier entry outweighs all later ones.
                matches,  # It has the names that the user or the model gave.
                not (ranks and mostly_units),  # It is no row of units under another candidate.
                len(set(cells) - {""}),  # It names the most columns.
                not remark,
                first is None or head[first][0] - line == first - place,  # No empty line parts it from the rows.
                place if remark else -place,  # It is the first such row, or the last such comment.
            )
    return max(ranks, key=ranks.__getitem__, default=None)


def joined_names(rows: list[list[str]], known: Collection[str]) -> list[str]:
    """One name a column, from the top row down.

    Where the last row names every column, only the names that it repeats take their group's. A `known` name,
    which the user or the model gave, is kept in whichever form it has.
    """
    columns = [list(cells) for cells in zip_longest(*rows, fillvalue="")]
    _carry_groups_across(columns)
    joined = [" ".join(dict.fromkeys(filter(None, cells))) for cells in columns]
    own = [cells[-1] for cells in columns]
    complete = all(name or not whole for name, whole in zip(own, joined, strict=True))
    times = Counter(own)
    asked = set(match_names(known, [*joined, *own]).values())

    def stands_alone(name: str, whole: str) -> bool:
        return bool(name) and times[name] == 1 and whole not in asked and (complete or name in asked)

    return [name if stands_alone(name, whole) else whole for name, whole in zip(own, joined, strict=True)]


def _carry_groups_across(columns: list[list[str]]) -> None:
    """A group's name is in the first of its columns, and holds until another starts at its level or above."""
    for place, cells in enumerate(columns[1:], 1):
        first_named = next((level for level, cell in enumerate(cells) if cell), 0)
        left = columns[place - 1]
        if any(left[first_named:]):
            cells[:first_named] = left[:first_named]
