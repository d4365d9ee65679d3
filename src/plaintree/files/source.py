"""Open a file of any supported format, which its first bytes tell."""

import io
import os
import sys
from collections.abc import Collection
from pathlib import Path

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.delimited import delimited_cells
from plaintree.files.limits import check_unpacked
from plaintree.files.options import Options
from plaintree.files.parquet import parquet_cells
from plaintree.files.workbook import workbook_cells


def read_cells(
    path: str | os.PathLike[str], options: Options, known: Collection[str] = (), as_written: bool = False
) -> Cells:
    """The table in a file, or in standard input for `-`.

    `known` are names that the header may hold. With `as_written`, no text is turned into numbers.
    """
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
    except OSError as error:
        raise PlaintreeError(f"Cannot read {name!r}: {error.strerror}. Give the path of a file.") from error
    if data.startswith(b"\x1f\x8b"):
        data = _unpacked(name, data)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return workbook_cells(name, data, options, known)
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:200]):
        return parquet_cells(name, data)
    return delimited_cells(name, data, options, known, as_written)


def _unpacked(name: str, packed: bytes) -> bytes:
    import gzip
    import zlib

    try:
        with gzip.open(io.BytesIO(packed)) as stream:
            size = 0
            while piece := stream.read(2**20):  # Measured first, so that a refusal takes no memory.
                check_unpacked(name, size := size + len(piece), "Unpack it first.")
            stream.seek(0)
            return stream.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise PlaintreeError(f"{name} is a damaged gzip file ({error}). Copy or pack it again.") from error
