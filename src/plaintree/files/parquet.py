"""Parquet, whose columns have their types already."""

import io
import json

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.limits import check_width


def parquet_cells(name: str, data: bytes) -> Cells:
    try:
        check_width(name, len(pl.read_parquet_schema(io.BytesIO(data))))
        frame = pl.read_parquet(data)
        from_pandas = json.loads(pl.read_parquet_metadata(io.BytesIO(data)).get("pandas", "{}"))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise PlaintreeError(f"{name} is a damaged Parquet file ({reason}). Copy or write it again.") from error
    blank = {"": f"unnamed {frame.get_column_index('')}"} if "" in frame.columns else {}
    rows = pl.int_range(1, frame.height + 1, eager=True)
    cells = Cells(name, "parquet", frame.rename(blank), rows, unnamed=tuple(blank.values()))
    for column in from_pandas.get("columns", ()):
        if (column.get("metadata") or {}).get("ordered") and column["field_name"] in frame.columns:
            _restore_order(cells, column["field_name"], data)
    return cells


def _restore_order(cells: Cells, column: str, data: bytes) -> None:
    """Polars drops the order of a pandas categorical. PyArrow, which wrote it, can read it."""
    try:
        from pyarrow import parquet
    except ImportError:
        return cells.note(f"the order of the levels in {column!r} is not used. Install pyarrow to keep it.")
    if cells.frame.schema[column] == pl.Categorical:
        stored = parquet.ParquetFile(io.BytesIO(data)).read([column]).column(0).combine_chunks()
        ordered = cells.frame[column].cast(pl.String).cast(pl.Enum(stored.dictionary.to_pylist()))
        cells.frame.replace_column(cells.frame.get_column_index(column), ordered)
