"""`plaintree export`.

The workbook, the report, the picture and the reader of `--data` are imported on use. Each loads Numba, without which
the other formats start far sooner.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from plaintree.cli.outputs import check_outputs, write_file
from plaintree.cli.terminal import notify, write_bytes
from plaintree.errors import PlaintreeError
from plaintree.export.onnx import to_onnx
from plaintree.export.python import to_python
from plaintree.export.sql import to_sql
from plaintree.files.options import Options
from plaintree.model.file import load_model
from plaintree.model.fitted import Model

if TYPE_CHECKING:
    from plaintree.cli.sources import TableSource


@dataclass(frozen=True)
class SqlFlags:
    table: str
    dialect: str
    node: bool
    coverage: float | None
    keep: str | None


def run(model_file: Path, to: str, out: Path | None, data: str | None, query: SqlFlags, options: Options) -> None:
    if to != "sql" and (query.node or query.coverage is not None or query.keep):
        raise PlaintreeError(f"--node, --coverage and --keep are for SQL, not {to}. Leave them out.")
    source = None
    if data is not None:
        from plaintree.cli.sources import TableSource

        if to not in ("xlsx", "html"):
            raise PlaintreeError(f"--data is for xlsx and html, not {to}. Leave it out.")
        source = TableSource(data, options)
    out = None if str(out) == "-" else out
    check_outputs([out], [model_file, *(source.paths if source else ())])
    if out is None and to in ("onnx", "xlsx", "png") and sys.stdout.isatty():
        raise PlaintreeError(f"{to} is not text. Give --out a file to write it to.")
    content = _exported(load_model(model_file), to, query, source)
    if isinstance(content, str):
        content = (content.rstrip("\n") + "\n").encode()
    if out is None:
        return write_bytes([content])
    write_file(out, content)
    notify(f"Wrote {out}.")


def _exported(model: Model, to: str, query: SqlFlags, source: "TableSource | None") -> str | bytes:
    if to == "sql":
        columns = None if query.keep is None else [name.strip() for name in query.keep.split(",")]
        return to_sql(model, query.table, query.dialect, query.node, query.coverage, columns)
    if to == "python":
        return to_python(model)
    if to == "onnx":
        return to_onnx(model).SerializeToString()
    if to == "xlsx":
        return _workbook(model, source)
    if to == "html":
        return _report(model, source)
    from plaintree.views.drawing import picture

    return picture(model, to)


def _workbook(model: Model, source: "TableSource | None") -> bytes:
    from plaintree.export.excel import workbook_bytes

    if source is None:
        return workbook_bytes(model)
    from plaintree.files.matching import ModelReader

    source.read_for(model)
    return workbook_bytes(model, source.read(ModelReader(model, source.options).rows).X)


def _report(model: Model, source: "TableSource | None") -> str:
    from plaintree.views.report import to_html

    if source is None:
        return to_html(model)
    from plaintree.cli.scoring import Labelled
    from plaintree.files.matching import ModelReader

    reader = ModelReader(model, source.options, target="optional", exposure="optional")
    return Labelled.of(source, reader).report(model, "the file")
