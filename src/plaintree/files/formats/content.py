"""A file's bytes: unpacked, decoded, or refused where they are of a format that is not read."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from plaintree.errors import PlaintreeError
from plaintree.files.limits import check_unpacked

_HEAD = 2**20  # bytes
#: Left free, chardet takes one degree sign in a header for Big5.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_REMEDY = "Save the file as UTF-8, or name its encoding, as in --encoding windows-1251 or --encoding shift_jis."
_SIGNATURES = {
    "an Arrow or Feather file": rb"ARROW1|FEA1",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC.{0,200}\0",
    "a SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK[@-G]\0",
    "a PDF document": rb"%PDF-",
    "an HDF5 file": rb"\x89HDF",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a SAS transport file": rb"HEADER RECORD\*{7}",
    "an R data file": rb"RD[AX][23]\n|X\n\0\0\0",
    "packed with bzip2": rb"BZh\d1AY",
    "packed with xz": rb"\xfd7zXZ",
    "packed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "a 7-Zip or RAR archive": rb"7z\xbc\xaf|Rar!\x1a",
    "JSON": rb'\s*(?:(?:\[\s*)?\{\s*"|\[\s*\[\s*[-\d"])',
    "HTML or XML": rb"(?i)\s*<(?:!doctype|html|table|\?xml)\b",
    "ARFF": rb"(?i)(?:\s|%[^\r\n]*+)*+@relation\s",
}


@dataclass(frozen=True, eq=False)
class Content:
    head: bytes  # enough to tell the format by; or everything, where there is no `path`
    path: str | None = None

    @property
    def size(self) -> int:
        return os.path.getsize(self.path) if self.path else len(self.head)

    @cached_property
    def whole(self) -> bytes:
        return self.piece(0, self.size) if self.path else self.head

    def piece(self, start: int, length: int) -> bytes:
        if self.path is None:
            return self.head[start : start + length]
        with open(self.path, "rb") as stream:
            stream.seek(start)
            return stream.read(length)


def check_local(name: str) -> None:
    if re.match(r"[a-z][a-z0-9+.-]+://", name, re.IGNORECASE):
        raise PlaintreeError(f"Cannot read {name!r}: plaintree takes local paths. Download the data first.")


def open_content(path: str | os.PathLike[str], name: str) -> Content:
    """The bytes of a file, or of standard input for `-`, unpacked if they are gzip."""
    check_local(name)
    if path == "-" and sys.stdin is None:
        raise PlaintreeError("Standard input is closed. Give the path of a file.")
    try:
        content = Content(sys.stdin.buffer.read()) if path == "-" else _of_file(Path(path).expanduser())
    except OSError as error:
        raise PlaintreeError(f"Cannot read {name!r}: {error.strerror}. Give the path of a file.") from error
    return Content(_unpacked(name, content.whole)) if content.head.startswith(b"\x1f\x8b") else content


def _of_file(path: Path) -> Content:
    with path.open("rb") as stream:
        if os.fstat(stream.fileno()).st_size <= _HEAD:  # A pipe has no size.
            return Content(stream.read())
        return Content(stream.read(_HEAD), str(path.absolute()))


def _unpacked(name: str, packed: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(packed)) as stream:
            size = 0
            while piece := stream.read(2**20):  # Measured first, so that a refusal takes no memory.
                check_unpacked(name, size := size + len(piece), "Unpack it first.")
            stream.seek(0)
            return stream.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise PlaintreeError(f"{name} is a damaged gzip file ({error}). Copy or pack it again.") from error


def as_utf8(name: str, data: bytes, encoding: str | None) -> tuple[bytes, str | None]:
    """The text, and the encoding that was assumed for it where that is not Unicode."""
    if encoding is None and data.isascii():  # There is nothing to decode, and chardet takes 0.1 s to start.
        return data, None
    import chardet

    used = encoding or chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    if used is None:
        raise not_a_table(name)
    assumed = None if encoding or used.lower().startswith("utf") else used
    try:
        if assumed and not data.decode(errors="ignore").isascii():
            data.decode()  # Every detector takes UTF-8 with one stray byte for Windows-1252: refuse that byte.
        return data.decode(used).encode(errors="replace"), assumed
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(used, "replace")
        line = 1 + max(before.count("\n"), before.count("\r"))
        raise PlaintreeError(
            f"{name}, line {line} is cut short, or has a byte that is not {encoding or error.encoding}. {_REMEDY}"
        ) from None


def refuse_foreign(name: str, head: bytes) -> None:
    head = head.removeprefix(codecs.BOM_UTF8)
    for what, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            raise PlaintreeError(f"{name} is {what}, which plaintree does not read. Give it as CSV, Parquet or xlsx.")


def not_a_table(name: str) -> PlaintreeError:
    return PlaintreeError(f"{name} is not a table in text, Parquet, xlsx or gzip. Save it as CSV in UTF-8.")


def refuse_controls(name: str, text: bytes) -> None:
    """Refuse `text` that is so full of control characters that it must be binary."""
    head = text[:2000]
    if len(re.findall(rb"[\x01-\x08]|\0[^\0]\0", head)) > 2 + len(head) / 100:
        raise not_a_table(name)
