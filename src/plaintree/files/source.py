"""Open a folder, or a file of any supported format, which its first bytes tell."""

import os

from plaintree.files.cells import Cells
from plaintree.files.formats.content import open_content, refuse_foreign
from plaintree.files.formats.delimited import delimited_cells
from plaintree.files.formats.folder import is_folder, open_folder
from plaintree.files.formats.parquet import ParquetFile, is_parquet, parquet_cells
from plaintree.files.options import Needs, Options


def read_cells(path: str | os.PathLike[str], options: Options, needs: Needs) -> Cells:
    """The table in a file or a folder, or in standard input for `-`."""
    name = "standard input" if path == "-" else os.fspath(path)
    if is_folder(name):
        return open_folder(name).cells()
    content = open_content(path, name)
    if content.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from plaintree.files.formats.workbook import workbook_cells

        return workbook_cells(name, content.whole, options, needs)
    if is_parquet(content.head):
        file = ParquetFile(name, content.path or content.whole)
        return parquet_cells(name, file.read(), file.notices)
    refuse_foreign(name, content.head)
    return delimited_cells(name, content, options, needs)
