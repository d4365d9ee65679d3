"""Read a long file with Polars, where it is regular enough to give what the csv module would."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.body import tidy_cells
from plaintree.files.cells import Cells
from plaintree.files.dialect import find_layout
from plaintree.files.header import Start
from plaintree.files.limits import LONGEST_CELL
from plaintree.files.numbers import may_be_thousands
from plaintree.files.options import Options
from plaintree.files.records import UNSPLIT, as_utf8
from plaintree.runtime.threads import each, thread_count

#: A file of more lines than this is long.
HEAD_LINES = 1000
_PIECE = 2**18  # bytes that stay in the cache

Dtypes = list[type[pl.DataType]]


def bulk_cells(name: str, data: bytes, options: Options, known: Collection[str], as_written: bool) -> Cells | None:
    """The table of a long and regular UTF-8 file, or None."""
    end = 0
    for _ in range(HEAD_LINES):
        if not (end := data.find(b"\n", end) + 1):
            return None
    head = data[:end]
    if head.count(b"\r") != head.count(b"\r\n") or b"\0" in head or as_utf8(head) != head:
        return None
    try:
        separator, start = find_layout(name, head, options, known)
    except PlaintreeError:  # The whole file may show otherwise.
        return None
    if separator in (" ", UNSPLIT) or len(start.sample) < 100:
        return None

    quoted = b'"' in data
    texts: Dtypes = [pl.String] * start.width
    dtypes = texts if as_written else _plain_dtypes(data, separator, start)
    frame = _parsed(data, separator, quoted, start, dtypes)
    if frame is None and dtypes != texts:
        frame = _parsed(data, separator, quoted, start, texts)
    if frame is None:
        return None
    ending = data[-200:]
    blank_lines = ending[len(ending.rstrip(b"\r\n")) :].count(b"\n") - 1
    if blank_lines > 0 and not any(frame.tail(blank_lines).count().row(0)):
        frame = frame.head(-blank_lines)

    text = pl.col(pl.String)
    if frame[:, -1].has_nulls():  # Polars pads a short row, so count the separators.
        above = b"".join(head.split(b"\n")[: start.line - 1]).count(separator.encode())
        inside = _total(frame, text.str.count_matches(separator, literal=True)) if quoted else 0
        if data.count(separator.encode()) - above - inside != frame.height * (start.width - 1):
            return None
    if (quoted or _has_long_line(data)) and _total(frame, text.str.len_bytes() > LONGEST_CELL):
        return None
    lines = pl.int_range(start.line, start.line + frame.height, eager=True)
    if quoted and _total(frame, text.str.contains('^ +"|[\r\n]')):
        if _total(frame, text.str.contains('^ +"|\r[^\n]|\r$')):
            return None
        frame = frame.with_columns(text.str.replace_all("\r\n", "\n", literal=True))
        breaks = frame.select(pl.sum_horizontal(text.str.count_matches("\n", literal=True))).to_series()
        lines += breaks.cum_sum() - breaks
    return replace(tidy_cells(name, "text", frame, lines, start), separator=separator)


def _parsed(data: bytes, separator: str, quoted: bool, start: Start, dtypes: Dtypes) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            data,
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


def _plain_dtypes(data: bytes, separator: str, start: Start) -> Dtypes:
    """A numeric dtype for each column that starts with plain numbers, and cannot turn out to hold codes."""
    dtypes: Dtypes = []
    for column in zip(*start.sample, strict=True):
        joined = "\n".join(filter(None, column)) + "\n"
        plain = re.fullmatch(r"(?:-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?\n)++", joined, re.ASCII)
        if plain and separator != "," and "." in joined and may_be_thousands(pl.Series(column)):
            plain = None
        dtypes.append(pl.String if not plain else pl.Float64 if "." in joined else pl.Int64)
    if pl.Int64 in dtypes and _has_leading_zero(data, separator):
        return [pl.String if dtype == pl.Int64 else dtype for dtype in dtypes]
    return dtypes


def _has_leading_zero(data: bytes, separator: str) -> bool:
    """Whether any cell may start with a zero and another digit."""
    codes = np.frombuffer(data, np.uint8)

    def found(first: int) -> bool:
        piece = codes[first : first + _PIECE + 2]
        opens = piece[:-2] <= ord(",")  # A line end, a space, a quotation mark or a comma.
        if separator > ",":
            opens |= piece[:-2] == ord(separator)
        opens &= piece[1:-1] == ord("0")
        opens &= piece[2:] >= ord("0")
        return bool(opens.any() and (piece[2:][opens] <= ord("9")).any())

    return any(each(found, range(0, len(codes), _PIECE), thread_count(None)))


def _has_long_line(data: bytes) -> bool:
    """False only if every line is shorter than the longest cell."""
    half = LONGEST_CELL // 2
    return any(data.find(b"\n", first, first + half) < 0 for first in range(0, len(data) - half, half))
