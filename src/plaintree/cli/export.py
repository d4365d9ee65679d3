"""`plaintree export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from plaintree.cli import flags
from plaintree.cli.outputs import check_outputs, write_file
from plaintree.cli.terminal import notify, write_bytes
from plaintree.errors import PlaintreeError

if TYPE_CHECKING:
    from plaintree.model.fitted import Model


def export(
    model_file: flags.ModelFile,
    to: Annotated[Literal["sql", "python", "onnx", "html", "svg", "png"], typer.Option(help="The format.")],
    out: Annotated[Path | None, typer.Option(help="Write it here.", show_default="stdout")] = None,
    table: Annotated[str, typer.Option(help="For SQL: the table to select from.")] = "data",
    dialect: Annotated[str, typer.Option(help="For SQL: sqlite, duckdb or postgres.")] = "sqlite",
) -> None:
    """Write a model as a query, a function, an ONNX model, a report or a picture."""
    from plaintree.model.file import load_model

    out = None if str(out) == "-" else out
    check_outputs([out], [model_file])
    if out is None and to in ("onnx", "png") and sys.stdout.isatty():
        raise PlaintreeError(f"{to} is not text. Give --out a file to write it to.")
    content = _exported(load_model(model_file), to, table, dialect)
    if isinstance(content, str):
        content = (content.rstrip("\n") + "\n").encode()
    if out is None:
        return write_bytes([content])
    write_file(out, content)
    notify(f"Wrote {out}.")


def _exported(model: "Model", to: str, table: str, dialect: str) -> str | bytes:
    if to == "sql":
        from plaintree.export.sql import to_sql

        return to_sql(model, table, dialect)
    if to == "python":
        from plaintree.export.python import to_python

        return to_python(model)
    if to == "onnx":
        from plaintree.export.onnx import to_onnx

        return to_onnx(model).SerializeToString()
    if to == "html":
        from plaintree.views.report import to_html

        return to_html(model)
    from plaintree.views.plot import picture

    return picture(model, to)
