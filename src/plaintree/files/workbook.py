"""One sheet of a spreadsheet."""

import io
import re
from collections.abc import Collection
from typing import Any

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.body import tidy_cells
from plaintree.files.cells import Cells
from plaintree.files.header import find_start, head_of
from plaintree.files.limits import MOST_SHEET_CELLS, check_unpacked
from plaintree.files.names import match_names
from plaintree.files.options import Options

_EXTENT = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')


def workbook_cells(name: str, data: bytes, options: Options, known: Collection[str]) -> Cells:
    import zipfile
    import zlib

    import fastexcel

    try:
        if data.startswith(b"PK"):
            _check_size(name, zipfile.ZipFile(io.BytesIO(data)))
        book = fastexcel.read_excel(data)
        sheet = _chosen_sheet(name, book, options.sheet)
        texts, numbers = (
            book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
            for dtype in ("string", "float")
        )
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise PlaintreeError(
            f"{name} is not a readable workbook. Unpack it if it is a zip archive, "
            "or save it again as xlsx, without a password."
        ) from error
    frame = pl.DataFrame(list(map(_as_text, texts, numbers))).slice(options.skip)
    rows = ([cell or "" for cell in row] for row in frame.iter_rows())
    start = find_start(name, head_of(enumerate(rows, options.skip + 1)), options.header, known)
    body = frame.slice(start.line - options.skip - 1)
    cells = tidy_cells(name, "xlsx", body, pl.int_range(body.height, eager=True) + start.line, start)
    if options.sheet is None and len(book.sheet_names) > 1:
        cells.note(f"read sheet {sheet!r} of {book.sheet_names}. Choose another with --sheet.")
    return cells


def _check_size(name: str, archive: Any) -> None:
    check_unpacked(name, sum(part.file_size for part in archive.infolist()), "Save the sheet as CSV.")
    for part in archive.namelist():
        if "worksheets/" in part and (extent := _EXTENT.search(archive.open(part).read(4096))):
            width = sum((letter - 64) * 26**place for place, letter in enumerate(extent[1][::-1]))
            if width * int(extent[2]) > MOST_SHEET_CELLS:
                raise PlaintreeError(
                    f"{name} has a sheet that reaches {(extent[1] + extent[2]).decode()}, past the limit of "
                    f"{MOST_SHEET_CELLS:,} cells. Delete the stray cells, or save the table as CSV."
                )


def _chosen_sheet(name: str, book: Any, wanted: str | None) -> str:
    """The sheet of that name or number, from 1; by default the first visible one that holds a table."""
    sheets = book.sheet_names
    if wanted is None:
        loaded = (book.load_sheet(sheet, header_row=None) for sheet in sheets if len(sheets) > 1)
        tables = (each.name for each in loaded if each.visible == "visible" and min(each.width, each.height) > 1)
        return next(tables, sheets[0])
    numbered = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    if sheet := (numbered | match_names([wanted], sheets)).get(wanted):
        return sheet
    raise PlaintreeError(f"{name} has no sheet {wanted!r}. Its sheets are {sheets}.")


def _as_text(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """Cells as text, with the digits that fastexcel rounds away, and dates and times unpadded."""
    rounded = texts.cast(pl.Float64, strict=False) != numbers
    texts = numbers.cast(pl.String).zip_with(rounded.fill_null(False), texts)
    texts = texts.str.replace(r"^1899-12-3[01] (\d\d:)", "$1")
    if texts.str.contains(r"^\d{4}-\d\d-\d\d [\d:.]*[1-9]").any():
        return texts
    return texts.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
