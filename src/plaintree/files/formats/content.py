"""A file's bytes. A long file is not read whole until it must be, since Polars reads one by itself."""

import io
import os
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from plaintree.errors import PlaintreeError
from plaintree.files.limits import check_unpacked

_HEAD = 2**20  # bytes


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
