"""Read the files that people really have, and write results. See docs/files.md."""

import logging
import os
from collections.abc import Mapping, Sequence

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells, typed_cells
from plaintree.files.formats.content import open_content, refuse_foreign
from plaintree.files.formats.delimited import delimited_cells
from plaintree.files.formats.parquet import ParquetFile, is_folder, is_parquet, open_folder
from plaintree.files.formats.statistical import program_of, statistical_cells
from plaintree.files.names import find_name
from plaintree.files.options import Needs, Options
from plaintree.files.values.conventions import typed_table
from plaintree.files.values.labels import clean
from plaintree.model.settings import Settings
from plaintree.text import printable

#: The processes that have read a table. A fork inherits the set, but not the threads that Polars then waits for.
_readers: set[int] = set()


def read_table(
    path: str | os.PathLike[str],
    *,
    kinds: Mapping[str, str] | Sequence[str] | None = None,
    separator: str | None = None,
    header: bool | None = None,
    skip: int = 0,
    sheet: str | int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
    on_stray: str = "error",
) -> pl.DataFrame:
    """Read delimited text, gzip, xlsx, SPSS, Stata, SAS, Parquet or a folder of it as a Polars frame.

    `"-"` is standard input. No keyword is needed unless the file is ambiguous, and then the error names the one that
    settles it. Skipped lines, and readings that change a number's size, are warnings of the `plaintree` logger.

    Parameters
    ----------
    kinds : "numeric", "categorical", "date" or "ignore" (left as written), by name or for every column.
    separator : One character, "tab", or "space" for runs of spaces.
    header : Whether the table starts with names. Without them, columns are named "0", "1", ...
    skip : Lines to pass over at the top.
    sheet : A workbook's sheet, by name or by number from 1.
    decimal : "." or ",", for numbers such as `1,234`.
    date_order : "dmy", "mdy" or "ymd", for dates such as `01/02/2024`.
    encoding : Such as "windows-1251", for text that is neither Unicode nor Windows-1252.
    on_stray : "gap" reads a cell that does not fit its column of numbers or dates as missing, and counts it.
    """
    if _readers - {os.getpid()}:
        raise PlaintreeError(
            "read_table would hang in a process forked from one that has read a table, as Polars does. "
            "Start the processes with multiprocessing.get_context('spawn')."
        )
    _readers.add(os.getpid())
    sheet = None if sheet is None else str(sheet)
    options = Options(separator, header, skip, sheet, decimal, date_order, encoding, on_stray)
    cells = read_cells(path, options, Needs(as_written=bool(kinds or decimal)))
    names = cells.column_names()
    if isinstance(kinds, Mapping):
        kinds = {find_name(str(name), names, cells.name): kind for name, kind in kinds.items()}
    asked = Settings(kinds=kinds).column_kinds(names)
    frame = typed_table(cells, dict(zip(names, asked, strict=True)), options)[0]
    for notice in cells.notices:
        logging.getLogger("plaintree").warning(printable(notice))
    for place, kind in enumerate(asked):
        if kind == "categorical" and frame.dtypes[place].is_numeric():  # As text, a fit sees labels.
            frame.replace_column(place, clean(cells.frame[names[place]].cast(pl.String)))
    return frame


def read_cells(path: str | os.PathLike[str], options: Options, needs: Needs) -> Cells:
    """The table in a file or a folder, or in standard input for `-`. Its first bytes tell the format."""
    name = "standard input" if path == "-" else os.fspath(path)
    if is_folder(name):
        return open_folder(name).cells()
    content = open_content(path, name)
    if content.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from plaintree.files.formats.workbook import workbook_cells  # Slow to import.

        return workbook_cells(name, content.whole, options, needs)
    if is_parquet(content.head):
        file = ParquetFile(name, content.path or content.whole)
        return typed_cells(name, file.read(), file.notices)
    if program := program_of(content.head):
        return statistical_cells(name, program, content.whole, options.encoding)
    refuse_foreign(name, content.head)
    return delimited_cells(name, content, options, needs)
