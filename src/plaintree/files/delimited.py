"""Split delimited text into cells. The csv module defines the result, and `bulk` is a faster way to it."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from plaintree.files.body import tidy_cells
from plaintree.files.bulk import bulk_cells
from plaintree.files.cells import Cells
from plaintree.files.dialect import find_layout
from plaintree.files.header import Record, Start, ragged
from plaintree.files.options import Options
from plaintree.files.records import as_utf8, records

_BATCH_CELLS = 200_000


def delimited_cells(name: str, data: bytes, options: Options, known: Collection[str], as_written: bool) -> Cells:
    if cells := bulk_cells(name, data, options, known, as_written):
        return cells
    if (text := as_utf8(data)) != data and (cells := bulk_cells(name, text, options, known, as_written)):
        return cells
    return cells_by_record(name, text, *find_layout(name, text, options, known))


def cells_by_record(name: str, text: bytes, separator: str, start: Start) -> Cells:
    schema = {str(place): pl.String for place in range(start.width)}
    rows: list[list[str]] = []
    frames, lines, remarks = [], [], []
    strays: list[Record] = []  # Text alone on a line, which is a footer if no row follows.
    for line, cells in records(name, text, separator, start.line - 1):
        if len(cells) != start.width:
            filled = [cell for cell in cells if cell.strip(" \t\0\x1a")]
            if filled and cells[0].startswith(("#", "```")):
                remarks.append(line)
                continue
            if filled and not start.fits(cells):
                strays.append((line, cells))
                if len(strays) > 100:
                    break
                continue
            cells = (cells + [""] * start.width)[: start.width] if filled else [""] * start.width
        if strays and any(cells):
            raise ragged(name, strays[0], start.width)
        rows.append(cells)
        lines.append(line)
        if len(rows) * start.width > _BATCH_CELLS:
            frames.append(pl.DataFrame(rows, schema, orient="row"))
            rows = []
    frame = pl.concat([*frames, pl.DataFrame(rows, schema, orient="row")])
    table = tidy_cells(name, "text", frame, pl.Series(lines, dtype=pl.Int64), start, remarks, strays)
    return replace(table, separator=separator)
