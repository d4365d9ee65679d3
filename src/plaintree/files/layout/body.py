"""Name the columns, and take out the rows that are not data: empty rows, comments, totals and footnotes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells, Format
from plaintree.files.layout.header import Record, Start, ragged
from plaintree.files.layout.shape import filled, is_text, is_value
from plaintree.files.layout.totals import total_lines
from plaintree.files.options import Needs
from plaintree.files.values.labels import PADDING

_NOTE = re.compile(r"(sources?|notes?|quelle)\s*:|©|\(\d+ rows?\b|\*+ ?\w|```", re.IGNORECASE)
_LONGEST_FOOTER = 30  # rows


@dataclass(frozen=True, eq=False)
class Body:
    """The cells of a file from its first row of data down."""

    name: str
    format: Format
    frame: pl.DataFrame
    lines: pl.Series
    remarks: Sequence[int] = ()  # the lines of comments that did not fit in the frame
    misfits: Sequence[Record] = ()  # last lines that did not fit in it


def tidy_cells(body: Body, start: Start, needs: Needs) -> Cells:
    places = table_places(body, start)
    whole = _named(body, start, places)
    if not places:
        return whole
    valued = [count for count, place in enumerate(places) if place in start.valued]

    empty = _empty_rows(whole)
    cells = whole.filter(~empty)
    comments = _comment_lines(cells, valued)
    cells = cells.without(comments)
    if body.misfits and not _is_footer(cells, cells.frame.height, body.misfits):
        raise ragged(body.name, body.misfits[0], start.width)
    footer = _footer_lines(cells)
    cells = cells.without(footer)
    totals = total_lines(cells, valued)
    cells = cells.without(totals)

    if start.header is None:
        cells.note("found no header, so columns are numbered from 0. --header takes the first row for one.")
    cells.note_skipped(start.above, "above the table")
    if len(start.name_lines) > 1:
        cells.note(f"joined the names in {cells.listed(start.name_lines)}.")
    cells.note_skipped(start.units, "units under the header")
    cells.note_skipped([*body.remarks, *comments], "comment or repeated header")
    cells.note_skipped(totals, "totals")
    cells.note_skipped([*footer, *(line for line, _ in body.misfits)], "notes below the table")
    return _with_empty_rows(whole, cells, empty) if needs.every_row and empty.any() else cells


def table_places(body: Body, start: Start) -> list[int]:
    """The body's columns that belong to the table. Without a header they are known by place, so empty ones stay."""
    titles = _titles(start)
    kept = [place for place, title in enumerate(titles) if title or not _blank(body.frame[:, place]).all()]
    if start.header is None and kept:
        return list(range(kept[0] if body.format == "xlsx" else 0, start.width))
    return kept


def _titles(start: Start) -> list[str]:
    titles = [unicodedata.normalize("NFC", cell.strip(PADDING)) for cell in start.header or []]
    return (titles + [""] * start.width)[: start.width]


def _named(body: Body, start: Start, places: list[int]) -> Cells:
    table, titles = body.frame[:, places], _titles(start)
    if start.header is None:
        names = list(map(str, range(len(places))))
        used = len(names)
        while used and _blank(table[:, used - 1]).all():
            used -= 1
        unnamed = names[used:]
    else:
        names = [titles[place] or f"unnamed {place}" for place in places]
        unnamed = [name for name, place in zip(names, places, strict=True) if not titles[place]]
    for twice, times in Counter(names).most_common(1):
        if times > 1:
            raise PlaintreeError(
                f"{body.name} has {times} columns named {twice!r}. Rename or drop the duplicate, "
                "or give --no-header if that line is data."
            )
    table.columns = names
    return Cells(body.name, body.format, table, body.lines, start.header is not None, tuple(unnamed))


def _blank(column: pl.Series) -> pl.Series:
    return column.str.strip_chars(PADDING).fill_null("") == "" if column.dtype == pl.String else column.is_null()


def _texts(row: Sequence[object]) -> list[str]:
    return ["" if cell is None else str(cell).strip(PADDING) for cell in row]


def _empty_rows(cells: Cells) -> pl.Series:
    """In a table of one column, an empty line between rows is a missing value."""
    columns = sorted(cells.frame, key=lambda column: column.dtype == pl.String)  # Typed ones are quicker to test.
    empty = _blank(columns[0])
    if len(columns) == 1 and not empty.all():
        empty = empty.cum_min(reverse=True)
    for column in columns[1:]:
        if not empty.any():
            break
        empty &= _blank(column)
    return empty


def _with_empty_rows(whole: Cells, data: Cells, empty: pl.Series) -> Cells:
    """The rows of `data`, and the empty rows among them. One may end the file; more are a spreadsheet's padding."""
    below = whole.lines > (data.lines[-1] if len(data.lines) else 0)
    padding = empty & below if below.sum() > 1 or whole.frame.width == 1 else empty & False
    if whole.frame.width > 1:
        whole.note_skipped(whole.lines.filter(padding).to_list(), "empty, below the table")
    return whole.filter(whole.lines.is_in(data.lines.implode()) | (empty & ~padding))


def _comment_lines(cells: Cells, valued: list[int]) -> list[int]:
    """A line that starts with `#` is a row if it has values where the rows have them."""
    first = cells.frame[:, 0]
    if first.dtype != pl.String:
        return []
    suspect = (first.str.starts_with("#") | first.str.starts_with("```") | (first == first.name)).fill_null(False)
    others = [place for place in valued if place]
    comments = []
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
            comments.append(line)
    return comments


def _footer_lines(cells: Cells) -> list[int]:
    """The last rows, where they are notes: one cell each, or a few cells of text under such a row."""
    height, width = cells.frame.shape
    last = zip(cells.lines[-_LONGEST_FOOTER:], cells.frame[-_LONGEST_FOOTER:].rows(), strict=True)
    tail = [(line, _texts(row)) for line, row in last]
    footer: list[Record] = []
    for count in range(1, len(tail) if width > 1 else 0):
        texts = tail[-count][1]
        if filled(texts) > 1 and (2 * filled(texts) > width or any(map(is_value, texts))):
            break
        if filled(texts) == 1 and _is_footer(cells, height - count, tail[-count:]):
            footer = tail[-count:]
    return [line for line, _ in footer]


def _is_footer(cells: Cells, n_rows: int, records: Sequence[Record]) -> bool:
    """Whether the `records` after the first `n_rows` are prose: set apart by an empty line, or opening like a note."""
    if not n_rows:
        return False
    line, opening = records[0][0], next(filter(None, records[0][1]))
    end = cells.lines[n_rows - 1] + "".join(_texts(cells.frame.row(n_rows - 1))).count("\n")
    prose = len(records) <= 100 and not any(sum(map(is_value, row)) > 1 for _, row in records)
    return prose and bool(_NOTE.match(opening) or (line > end + 1 and " " in opening and is_text(opening)))
