"""Delimited text as cells. The csv module defines the result, and Polars is a faster way to it for a long file."""

import re
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.formats.content import Content, as_utf8, refuse_foreign
from plaintree.files.formats.dialect import UNSPLIT, find_layout, records
from plaintree.files.layout.body import tidy_cells
from plaintree.files.layout.header import Record, Start, ragged
from plaintree.files.limits import LONGEST_CELL
from plaintree.files.options import Needs, Options
from plaintree.files.values.numbers import DOTTED_THOUSANDS
from plaintree.runtime.threads import each, thread_count

_BATCH_CELLS = 200_000
#: A file of more lines than this is long.
HEAD_LINES = 1000
#: Bytes that are checked at a time. With fewer, threads mostly wait for one another.
_PIECE = 2**20
#: Polars unpacks whatever starts as a zlib stream does, such as a header `x^2,y`.
_LIKE_ZLIB = (b"x^", b"x\x01", b"x\xda")

Dtypes = list[type[pl.DataType]]
Result = TypeVar("Result")


def delimited_cells(name: str, content: Content, options: Options, needs: Needs) -> Cells:
    if options.encoding is None and (cells := bulk_cells(name, content, options, needs)):
        return cells
    data = content.whole
    text, assumed = as_utf8(name, data, options.encoding)
    refuse_foreign(name, text[:1000])
    cells = bulk_cells(name, Content(text), options, needs) if options.encoding or text != data else None
    cells = cells or cells_by_record(name, text, *find_layout(name, text, options, needs.known), needs)
    if assumed:
        cells.note(f"not Unicode, so read as {assumed}. If letters look wrong, give --encoding.")
    return cells


def cells_by_record(name: str, text: bytes, separator: str, start: Start, needs: Needs) -> Cells:
    schema = {str(place): pl.String for place in range(start.width)}
    rows: list[list[str]] = []
    frames, lines, remarks = [], [], []
    misfits: list[Record] = []  # Text alone on a line, which is a footer if no row follows.
    for line, cells in records(name, text, separator, start.line - 1):
        if len(cells) != start.width:
            filled = [cell for cell in cells if cell.strip(" \t\0\x1a")]
            if not filled and start.width > 1:
                continue
            if filled and cells[0].startswith(("#", "```")):
                remarks.append(line)
                continue
            if filled and not start.fits(cells):
                misfits.append((line, cells))
                if len(misfits) > 100:
                    break
                continue
            cells = (cells + [""] * start.width)[: start.width] if filled else [""] * start.width
        if misfits and any(cells):
            raise ragged(name, misfits[0], start.width)
        rows.append(cells)
        lines.append(line)
        if len(rows) * start.width > _BATCH_CELLS:
            frames.append(pl.DataFrame(rows, schema, orient="row"))
            rows = []
    frame = pl.concat([*frames, pl.DataFrame(rows, schema, orient="row")])
    body = Cells(name, "text", frame, pl.Series(lines, dtype=pl.Int64), separator=separator)
    return tidy_cells(body, start, needs, remarks, misfits)


def bulk_cells(name: str, content: Content, options: Options, needs: Needs) -> Cells | None:
    """The table of a long and regular UTF-8 file, or None."""
    head = _first_lines(content)
    if head is None or head.count(b"\r") != head.count(b"\r\n") or b"\0" in head or head.startswith(_LIKE_ZLIB):
        return None
    try:
        separator, start = find_layout(name, head, options, needs.known)
    except (PlaintreeError, UnicodeDecodeError):  # The whole file, once decoded, may show otherwise.
        return None
    if separator in (" ", UNSPLIT) or len(start.sample) < 100:
        return None

    texts: Dtypes = [pl.String] * start.width
    dtypes = texts if needs.as_written else _plain_dtypes(separator, start)
    integers = pl.Int64 in dtypes
    found = _by_piece(content, lambda piece: (b'"' in piece, integers and _has_leading_zero(piece, separator)))
    quoted, leading_zeros = map(any, zip(*found, strict=True))  # Most files have neither, and need no check of cells.
    if leading_zeros:
        dtypes = [pl.String if dtype == pl.Int64 else dtype for dtype in dtypes]
    frame = _parsed(content, separator, quoted, start, dtypes)
    if frame is None and dtypes != texts:
        frame = _parsed(content, separator, quoted, start, texts)
    if frame is None:
        return None
    ending = content.piece(max(0, content.size - 200), 200)
    blank_lines = ending[len(ending.rstrip(b"\r\n")) :].count(b"\n") - 1
    if blank_lines > 0 and not any(frame.tail(blank_lines).count().row(0)):
        frame = frame.head(-blank_lines)

    text = pl.col(pl.String)
    if frame[:, -1].has_nulls():  # Polars pads a short row, so count the separators.
        above = b"".join(head.split(b"\n")[: start.line - 1]).count(separator.encode())
        inside = _total(frame, text.str.count_matches(separator, literal=True)) if quoted else 0
        in_all = sum(_by_piece(content, lambda piece: piece[:_PIECE].count(separator.encode())))
        if in_all - above - inside != frame.height * (start.width - 1):
            return None
    if _total(frame, text.str.len_bytes() > LONGEST_CELL):
        return None
    lines = pl.int_range(start.line, start.line + frame.height, eager=True)
    if quoted and _total(frame, text.str.contains('^ +"|[\r\n]')):
        if _total(frame, text.str.contains('^ +"|\r[^\n]|\r$')):
            return None
        frame = frame.with_columns(text.str.replace_all("\r\n", "\n", literal=True))
        breaks = frame.select(pl.sum_horizontal(text.str.count_matches("\n", literal=True))).to_series()
        lines += breaks.cum_sum() - breaks
    return tidy_cells(Cells(name, "text", frame, lines, separator=separator), start, needs)


def _first_lines(content: Content) -> bytes | None:
    """The first `HEAD_LINES`, or None if there are no more."""
    data = content.head if content.head.count(b"\n", 0, 2**20) >= HEAD_LINES else content.whole
    end = 0
    for _ in range(HEAD_LINES):
        if not (end := data.find(b"\n", end) + 1):
            return None
    return data[:end]


def _parsed(content: Content, separator: str, quoted: bool, start: Start, dtypes: Dtypes) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            content.path or content.whole,
            glob=False,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            skip_lines=start.line - 1,
            schema={str(place): dtype for place, dtype in enumerate(dtypes)},
        )
    except pl.exceptions.PolarsError:
        return None


def _total(frame: pl.DataFrame, counts: pl.Expr) -> int:
    return sum(column[0] for column in frame.select(counts.sum()))


def _plain_dtypes(separator: str, start: Start) -> Dtypes:
    """A numeric dtype for each column that starts with plain numbers, and cannot turn out to hold codes."""
    dtypes: Dtypes = []
    doubtful = []  # the columns whose dots could mark thousands
    for place, column in enumerate(zip(*start.sample, strict=True)):
        joined = "\n".join(filter(None, column)) + "\n"
        plain = re.fullmatch(r"(?:-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?\n)++", joined, re.ASCII)
        if plain and "." in joined and all(re.match(DOTTED_THOUSANDS, cell) for cell in column if "." in cell):
            doubtful.append(place)
        dtypes.append(pl.String if not plain else pl.Float64 if "." in joined else pl.Int64)
    if separator == ";" or len(doubtful) == dtypes.count(pl.Float64):  # Else another column shows a decimal point.
        dtypes = [pl.String if place in doubtful else dtype for place, dtype in enumerate(dtypes)]
    return dtypes


def _by_piece(content: Content, job: Callable[[bytes], Result]) -> list[Result]:
    """`job` of each piece, which runs on two bytes into the next."""
    starts = range(0, content.size, _PIECE)
    return each(lambda start: job(content.piece(start, _PIECE + 2)), starts, thread_count(None))


def _has_leading_zero(piece: bytes, separator: str) -> bool:
    """Whether any cell may start with a zero and another digit."""
    codes = np.frombuffer(piece, np.uint8)
    before, first, second = codes[:-2], codes[1:-1], codes[2:]
    opens = (before <= ord(",")) | (before == ord(separator))  # A line end, a space or a quotation mark too.
    return bool((opens & (first == ord("0")) & (second >= ord("0")) & (second <= ord("9"))).any())
