"""Name the columns, and take out the rows that are not data: empty rows, comments, totals and footnotes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.header import Record, Start, ragged
from plaintree.files.labels import PADDING
from plaintree.files.numbers import parse_numbers
from plaintree.files.shape import is_text, is_value

_TOTAL = re.compile(
    r"(grand |sub-?)?(totals?|totaal|totale|sum|summe|somme|suma|gesamt\w*|insgesamt"
    r"|average|avg|mean|all)\b|合计|合計",
    re.IGNORECASE,
)
_NOTE = re.compile(r"(sources?|notes?|quelle)\s*:|©|\(\d+ rows?\b|\*+ ?\w|```", re.IGNORECASE)


def tidy_cells(
    name: str,
    format: str,
    frame: pl.DataFrame,
    lines: pl.Series,
    start: Start,
    remarks: Sequence[int] = (),
    strays: Sequence[Record] = (),
) -> Cells:
    """The table in `frame`. `remarks` are comments, and `strays` last lines, that did not fit in it."""
    header = [unicodedata.normalize("NFC", cell.strip(PADDING)) for cell in start.header or []]
    header = (header + [""] * start.width)[: start.width]
    kept = [place for place, title in enumerate(header) if title or not _blank(frame[:, place]).all()]
    unnamed = [place for place in kept if not header[place]]
    if start.header is None and kept:  # Columns are known by their places, so empty ones stay.
        unnamed = list(range(kept[-1] + 1, start.width))
        kept = list(range(kept[0] if format == "xlsx" else 0, start.width))
    names = [header[at] or (f"unnamed {at}" if start.header else str(count)) for count, at in enumerate(kept)]
    for twice, times in Counter(names).most_common(1):
        if times > 1:
            raise PlaintreeError(
                f"{name} has {times} columns named {twice!r}. Rename or drop the duplicate, "
                "or give --no-header if that line is data."
            )
    table = frame[:, kept]
    table.columns = names
    blank = tuple(names[kept.index(place)] for place in unnamed)
    cells = Cells(name, format, table, lines, start.header is not None, blank)
    if not kept:
        return cells
    valued = [count for count, place in enumerate(kept) if place in start.valued]

    cells = _without_empty_rows(cells)
    cells, comments = _without_comments(cells, valued)
    if strays and not _is_footer(cells, strays):
        raise ragged(name, strays[0], start.width)
    cells, footer = _without_footer(cells)
    if start.header is None:
        cells.note("found no header, so columns are numbered from 0. --header takes the first row for one.")
    cells.note_skipped(start.above, "above the table")
    cells.note_skipped(start.units, "units under the header")
    cells.note_skipped(sorted([*remarks, *comments]), "comment or repeated header")
    cells.note_skipped(footer + [line for line, _ in strays], "totals or notes below the table")
    return cells


def _blank(column: pl.Series) -> pl.Series:
    return column.str.strip_chars(PADDING).fill_null("") == "" if column.dtype == pl.String else column.is_null()


def _texts(row: Sequence[object]) -> list[str]:
    return ["" if cell is None else str(cell).strip(PADDING) for cell in row]


def _without_empty_rows(cells: Cells) -> Cells:
    """In a table of one column, an empty line between rows is a missing value."""
    columns = sorted(cells.frame, key=lambda column: column.dtype == pl.String)
    empty = _blank(columns[0])
    if len(columns) == 1 and not empty.all():
        empty = empty.cum_min(reverse=True)
    for column in columns[1:]:
        if not empty.any():
            break
        empty &= _blank(column)
    return cells.filter(~empty)


def _without_comments(cells: Cells, valued: list[int]) -> tuple[Cells, list[int]]:
    """A line that starts with `#` is a row if it has values where the rows have them."""
    first = cells.frame[:, 0]
    if first.dtype != pl.String:
        return cells, []
    suspect = (first.str.starts_with("#") | first.str.starts_with("```") | (first == first.name)).fill_null(False)
    others = [place for place in valued if place]
    dropped = []
    for line, row in zip(cells.lines.filter(suspect), cells.frame.filter(suspect).iter_rows(), strict=True):
        if any(is_value(str(row[place]).strip()) for place in others) and list(row) != cells.frame.columns:
            continue
        texts = _texts(row)
        if texts[0] == first.name:
            comment = cells.named and len(texts) > 1 and texts == cells.frame.columns
        else:
            alone = not any(texts[1:]) and not re.fullmatch(r"#\S+", texts[0])
            spoken = texts[0].startswith("# ") and (0 in valued or any(is_text(texts[at]) for at in others))
            comment = alone or spoken
        if comment:
            dropped.append(line)
    return cells.filter(~cells.lines.is_in(dropped)) if dropped else cells, dropped


def _is_footer(cells: Cells, records: Sequence[Record]) -> bool:
    """Whether the last lines are prose: set apart by an empty line, or opening like a note."""
    line, opening = records[0][0], next(filter(None, records[0][1]))
    if not cells.frame.height:
        return False
    end = cells.lines[-1] + "".join(_texts(cells.frame.row(-1))).count("\n")
    prose = len(records) <= 100 and not any(sum(map(is_value, row)) > 1 for _, row in records)
    return prose and bool(_NOTE.match(opening) or (line > end + 1 and " " in opening and is_text(opening)))


def _without_footer(cells: Cells) -> tuple[Cells, list[int]]:
    last = zip(cells.lines[-30:], cells.frame[-30:].rows(), strict=True)
    tail = [(line, _texts(row)) for line, row in last]
    alone = 0
    while alone < len(tail) - 1 and cells.frame.width > 1 and sum(map(bool, tail[-1 - alone][1])) == 1:
        alone += 1
    notes = next((count for count in range(alone, 0, -1) if _is_footer(_head(cells, -count), tail[-count:])), 0)
    count = notes + _total_rows(_head(cells, cells.frame.height - notes))
    return (_head(cells, -count), [line for line, _ in tail[-count:]]) if count else (cells, [])


def _total_rows(cells: Cells) -> int:
    """How many of the last rows are totals: each with a label of its own, or one without any."""
    frame, count = cells.frame, 0
    while count < min(3, frame.height - 2) and _has_total_label(frame, frame.height - count - 1):
        count += 1
    if count:
        if _sums_up(frame.head(-count), row := _texts(frame.row(-count)), labelled=True):
            return count
        cells.note(f"kept the row {_label(row)!r} as data, since it does not add up the rows above it.")
        return 0
    if frame.height <= 5 or (row := _texts(frame.row(-1)))[0] or any(map(is_text, row)):
        return 0
    return int(_sums_up(frame.head(-1), row, labelled=False))


def _has_total_label(frame: pl.DataFrame, place: int) -> bool:
    row = _texts(frame.row(place))
    if not _TOTAL.match(label := _label(row)):
        return False
    return (frame[:, row.index(label)].str.strip_chars(PADDING) == label).sum() == 1


def _head(cells: Cells, count: int) -> Cells:
    return replace(cells, frame=cells.frame.head(count), lines=cells.lines.head(count))


def _label(row: list[str]) -> str:
    return next(filter(None, row), "")


def _sums_up(above: pl.DataFrame, row: list[str], labelled: bool) -> bool:
    """Whether `row` holds the sum of a column or, under a label that says so, its mean."""
    label = _label(row).casefold()
    hits = []
    for column, cell in [pair for pair in zip(above, row, strict=True) if is_value(pair[1])][:20]:
        texts = column.cast(pl.String).str.strip_chars(PADDING).append(pl.Series([cell]))
        parsed = parse_numbers(texts)
        hit = False
        for numbers in (parsed["."], parsed[","]):
            last, rest = numbers[-1], numbers.head(-1).drop_nulls()
            if last and (rest != 0).sum() > 1:
                total = float(rest.sum())
                hit |= abs(last - total) <= (5e-3 if labelled else 1e-9) * abs(last)
                hit |= label.startswith(("av", "mean")) and abs(last - total / len(rest)) <= 0.02 * abs(last)
        hits.append(hit)
    return any(hits) if labelled else bool(hits) and all(hits)
