"""Write a table as CSV, Parquet or xlsx, so that no text runs as a formula."""

import codecs
import gzip
import io
import mmap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.values.dates import plain_dates
from plaintree.files.values.numbers import CURRENCY, plain_numbers
from plaintree.runtime.atomic import replacing

_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx", ".tsv": "tsv", ".tab": "tsv"}
_FORMULA = r"^\s*[-+=@]"
_HARMLESS = rf"^\s*(?:[-+=]+|[-+] ?(?:{CURRENCY})? ?[\d.,'’\s]+(?:[eE][-+]?\d+)? ?(?:%|{CURRENCY})?)\s*$"
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767
_TOO_LARGE = (
    f"A sheet holds at most {_SHEET_ROWS:,} rows, {_SHEET_COLUMNS:,} columns and {_SHEET_CELL:,} characters a cell. "
    "Write CSV or Parquet instead."
)
_BATCH_ROWS = 50_000


def format_of(path: Path) -> str:
    """The format that a file's name asks for: CSV unless it says otherwise."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    found = _FORMATS.get(suffix, "csv")
    packed = path.suffix.lower() == ".gz" and found in ("parquet", "xlsx")
    if packed or suffix in (".xls", ".xlsm", ".ods", ".json", ".jsonl", ".html", ".feather", ".arrow", ".zip"):
        raise PlaintreeError(f"Cannot write {str(path)!r}. End its name in .csv, .csv.gz, .tsv, .parquet or .xlsx.")
    return found


def with_results(cells: Cells, results: Sequence[pl.Series]) -> pl.DataFrame:
    """The input's columns, then `results`. An input column of the same name is renamed."""
    taken = {*cells.frame.columns, *(result.name for result in results)}
    renamed = {cells.unnamed[0]: ""} if cells.named and cells.unnamed else {}
    for result in results:
        if (name := result.name) in cells.frame.columns:
            while name in taken:
                name += "_input"
            renamed[result.name] = name
            cells.note(f"its column {result.name!r} is written as {name!r}.")
    return cells.frame.rename(renamed).hstack(list(results))


def write_tables(frames: Iterable[pl.DataFrame], path: Path, from_text: bool = False) -> int:
    """Write the parts of one table, all or nothing, and count their rows.

    With `from_text`, columns of plain numbers and dates get those types.
    """
    format, n_rows = format_of(path), 0

    def parts() -> Iterator[pl.DataFrame]:
        nonlocal n_rows
        for frame in frames:
            n_rows += frame.height
            if format == "xlsx" and n_rows > _SHEET_ROWS:
                raise PlaintreeError(_TOO_LARGE)
            typed = from_text and format in ("parquet", "xlsx")
            yield pl.DataFrame({column.name: _typed(column) for column in frame}) if typed else frame

    with replacing(path) as draft, draft.open("w+b") as stream:
        if format == "parquet":
            _write_parquet(parts(), stream)
        elif format == "xlsx":
            stream.write(_workbook(pl.concat(parts())))
        else:
            _write_text(csv_pieces(parts(), "\t" if format == "tsv" else ","), stream, path.suffix.lower() == ".gz")
    return n_rows


def _write_text(pieces: Iterable[bytes], stream: BinaryIO, packed: bool) -> None:
    """Excel garbles the accents of UTF-8 that lacks a byte-order mark, so a file that has any gets one."""
    if packed:
        return stream.writelines(map(gzip.compress, pieces))
    marked = False
    for piece in pieces:
        if not (marked or piece.isascii()):
            _prepend(stream, codecs.BOM_UTF8)
            marked = True
        stream.write(piece)


def _prepend(stream: BinaryIO, start: bytes) -> None:
    written = stream.tell()
    stream.write(start)
    stream.flush()
    with mmap.mmap(stream.fileno(), 0) as content:
        content.move(len(start), 0, written)
        content[: len(start)] = start


def _write_parquet(frames: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    first = next(frames)
    if (second := next(frames, None)) is None:
        first.write_parquet(buffer := io.BytesIO())  # Polars would hide a full disk in an error of its own.
        stream.write(buffer.getbuffer())
        return
    from pyarrow.parquet import ParquetWriter  # Only Dask makes several parts, and it brings PyArrow.

    with ParquetWriter(stream, first.to_arrow().schema) as writer:
        for frame in chain([first, second], frames):
            writer.write_table(frame.to_arrow().cast(writer.schema))


def csv_pieces(frames: Iterable[pl.DataFrame], separator: str = ",") -> Iterator[bytes]:
    """UTF-8 CSV, in which an apostrophe stands before any text that a spreadsheet would run."""
    for number, frame in enumerate(frames):
        header = [] if number else [pl.DataFrame([_disarmed(pl.Series(frame.columns))]).transpose()]
        for piece in (*header, *frame.iter_slices(_BATCH_ROWS)):
            buffer = io.BytesIO()
            safe = pl.DataFrame({column.name: _disarmed(_flat(column)) for column in piece})
            safe.write_csv(buffer, include_header=False, separator=separator)
            yield buffer.getvalue()


def _disarmed(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    column = column.set(column == "", None) if (column == "").any() else column
    if not (risky := column.str.contains(_FORMULA)).any():
        return column
    return (
        ("'" + column).zip_with((risky & ~column.str.contains(_HARMLESS)).fill_null(False), column).alias(column.name)
    )


def _flat(column: pl.Series) -> pl.Series:
    """Text for what neither CSV nor a sheet has a type for."""
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series(column.name, [cell if cell is None else str(cell) for cell in column.to_list()], pl.String)
    return column


def _typed(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String or not (texts := column.set(column == "", None)).count():
        return column
    numbers = plain_numbers(texts)
    if numbers is not None and not texts.str.starts_with("+").any() and numbers.n_unique() == texts.n_unique():
        return numbers
    return texts if (dates := plain_dates(texts)) is None else dates


def _workbook(frame: pl.DataFrame) -> bytes:
    import xlsxwriter  # Slow to import.

    columns = [_for_sheet(_flat(column)) for column in frame]
    texts = [pl.Series(frame.columns), *(column for column in columns if column.dtype == pl.String)]
    too_long = any((text.str.len_chars() > _SHEET_CELL).any() for text in texts)
    if frame.width > _SHEET_COLUMNS or too_long:
        raise PlaintreeError(_TOO_LARGE)
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        styles = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
        for place, column in enumerate(columns):
            style = styles.get(column.dtype.base_type())
            look = style and book.add_format({"num_format": style})
            sheet.set_column(place, place, min(40, max(len(column.name), len(style or ""), 8) + 2))
            sheet.write_string(0, place, column.name)
            write = sheet.write_string if column.dtype == pl.String else sheet.write
            for row, cell in enumerate(column, 1):
                if cell is not None:
                    write(row, place, cell, look)
        sheet.freeze_panes(1, 0)
    return buffer.getvalue()


def _for_sheet(column: pl.Series) -> pl.Series:
    """Text for what a sheet would change: time zones, dates before March 1900 and integers past 15 digits."""
    if column.dtype in (pl.Date, pl.Datetime):
        changed = getattr(column.dtype, "time_zone", None) or (column.dt.year() <= 1900).any()
    else:
        changed = column.dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any()
    return column.cast(pl.String) if changed else column.fill_nan(None) if column.dtype.is_float() else column
