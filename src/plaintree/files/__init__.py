"""Read the files that people really have, and write results. See docs/files.md."""

import logging
import os
from collections.abc import Mapping, Sequence

import polars as pl

from plaintree.files.conventions import typed_table
from plaintree.files.labels import clean
from plaintree.files.options import Options
from plaintree.files.source import read_cells
from plaintree.files.training import column_names, with_file_names
from plaintree.model.settings import Settings
from plaintree.text import printable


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
) -> pl.DataFrame:
    """Read delimited text, gzip, Parquet or xlsx, or standard input for `"-"`, as a typed Polars frame.

    No keyword is needed unless the file is ambiguous, and then the error names the one that settles it.
    Skipped lines are reported as warnings of the `plaintree` logger.

    Parameters
    ----------
    kinds : "numeric", "categorical", "date" or "ignore" (left as written), by name or for every column.
    separator : One character, "tab", or "space" for runs of spaces.
    header : Whether the table starts with names. Without them, columns are named "0", "1", ...
    skip : Lines to pass over at the top.
    sheet : A workbook's sheet, by name or by number from 1.
    decimal : "." or ",", for numbers such as `1,234`.
    date_order : "dmy", "mdy" or "ymd", for dates such as `01/02/2024`.
    """
    options = Options(separator, header, skip, None if sheet is None else str(sheet), decimal, date_order)
    cells = read_cells(path, options, as_written=bool(kinds or decimal))
    names = column_names(cells)
    asked = with_file_names(Settings(kinds=kinds), names, cells.name).column_kinds(names)
    frame = typed_table(cells, dict(zip(names, asked, strict=True)), options)[0]
    for notice in cells.notices:
        logging.getLogger("plaintree").warning(printable(notice))
    for place, kind in enumerate(asked):
        if kind == "categorical" and frame.dtypes[place].is_numeric():  # As text, a fit sees labels.
            frame.replace_column(place, clean(cells.frame[names[place]].cast(pl.String)))
    return frame
