"""`plaintree predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plaintree.cli import flags
from plaintree.cli.data import read_for
from plaintree.cli.outputs import check_outputs
from plaintree.cli.terminal import notify, prepare_kernels, progress_bar, report, write_bytes
from plaintree.text import counted

if TYPE_CHECKING:
    import polars as pl

    from plaintree.model import Model


def predict(
    model_file: flags.ModelFile,
    file: flags.DataFile,
    out: Annotated[
        Path | None,
        typer.Option(help="Write .csv, .tsv, .parquet or .xlsx here.", show_default="CSV on stdout"),
    ] = None,
    interval: Annotated[
        float | None, typer.Option(help="Add the bounds of an interval with this coverage, such as 0.9.")
    ] = None,
    n_jobs: flags.Jobs = None,
    separator: flags.Separator = None,
    header: flags.Header = None,
    skip: flags.Skip = 0,
    sheet: flags.Sheet = None,
    decimal: flags.Decimal = None,
    date_order: flags.DateOrder = None,
) -> None:
    """Write a file's columns, then a prediction for every row."""
    options = flags.reading_options(locals())
    import numpy as np

    from plaintree.files.writing import csv_pieces, format_of, with_results, write_table
    from plaintree.settings import Settings
    from plaintree.store import load_model

    out = None if str(out) == "-" else out
    check_outputs([out], [model_file, file])
    if out:
        format_of(out)
    model, n_jobs = load_model(model_file), Settings(n_jobs=n_jobs).n_jobs
    if interval is not None:
        model.interval(np.zeros(0), np.zeros(0, int), interval)  # Refuses before the file is read.

    cells, data = read_for(model, file, options)
    table = with_results(cells, results(model, data.X, interval, n_jobs))
    report(cells.notices)
    if out is None:
        return write_bytes(csv_pieces(table))
    with progress_bar("Writing"):
        write_table(table, out, from_text=cells.format != "parquet")
    notify(f"Wrote {counted(table.height, 'row')} to {out}.")


def results(
    model: "Model", X: "pl.DataFrame", coverage: float | None, n_jobs: int | None
) -> list["pl.Series"]:
    """The columns that follow the input's."""
    import polars as pl

    from plaintree.predict import predict as predict_rows
    from plaintree.threads import thread_count

    prepare_kernels()
    predictions, leaves = predict_rows(model, X, thread_count(n_jobs))
    columns = [pl.Series("prediction", predictions)]
    if coverage is not None:
        columns += map(pl.Series, ("lower", "upper"), model.interval(predictions, leaves, coverage).T)
    return columns
