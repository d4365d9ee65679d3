"""Columns that only tell rows apart, and so leak or mislead."""

import re

import polars as pl

from plaintree.files.cells import Cells

LEAST_ROWS = 50
_INDEX = re.compile(
    r"(?i:#|№|id|idx|index|key|nr|no|obs|instant|rec(ord)?|serial|seq|row|rownames|(row|s|sl|sr|serial|record|obs)"
    r"[ ._]*(id|no|nr|num|number|index|name)|unnamed: ?\d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__|level_0|_c0"
    r"|.*[ ._-]id)\.?|.*[a-z](Id|ID)"
)


def identifier_reason(cells: Cells, column: pl.Series) -> str | None:
    """Why a typed column is an identifier, if it is one."""
    if column.count() < LEAST_ROWS:
        return None
    if column.dtype == pl.String:
        return "its text differs in every row" if _all_differ(column.drop_nulls()) else None
    named_so = column.name in cells.unnamed or _INDEX.fullmatch(column.name)
    first = not cells.named and column.name == "0"
    if not (column.dtype.is_numeric() and (named_so or first)) or column.has_nulls():
        return None
    steps = column.cast(pl.Float64).sort().diff().drop_nulls()
    if first:
        running = (steps == 1).all() and column.is_sorted() and column[0] in (0, 1)
    else:  # Rows may have been shuffled, or filtered, since they were numbered.
        kept_order = column.is_sorted() or column.name in cells.unnamed or "index" in column.name
        running = ((steps >= 1) & (steps % 1 == 0)).all() and (kept_order or (steps == 1).all())
    return "it is a running row number" if running else None


def _all_differ(column: pl.Series) -> bool:
    return all(part.n_unique() == len(part) for part in (column.head(2000), column))
