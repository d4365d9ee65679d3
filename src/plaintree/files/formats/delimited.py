"""Split delimited text into cells. The csv module defines the result, and `bulk` is a faster way to it."""

from dataclasses import replace

import polars as pl

from plaintree.files.cells import Cells
from plaintree.files.formats.bulk import bulk_cells
from plaintree.files.formats.content import Content
from plaintree.files.formats.decoding import as_utf8
from plaintree.files.formats.dialect import find_layout
from plaintree.files.formats.foreign import refuse_foreign
from plaintree.files.formats.records import records
from plaintree.files.layout.body import Grid, tidy_cells
from plaintree.files.layout.header import Record, Start, ragged
from plaintree.files.options import Needs, Options

_BATCH_CELLS = 200_000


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
    grid = Grid(name, "text", frame, pl.Series(lines, dtype=pl.Int64), remarks, misfits)
    return replace(tidy_cells(grid, start, needs), separator=separator)
