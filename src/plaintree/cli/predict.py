"""`plaintree predict`."""

from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from plaintree.cli import flags
from plaintree.cli.data import read_for
from plaintree.cli.folders import Folder, on_cluster
from plaintree.cli.outputs import check_outputs
from plaintree.cli.terminal import notify, prepare_kernels, progress_bar, report, write_bytes
from plaintree.text import counted

if TYPE_CHECKING:
    import polars as pl

    from plaintree.files.cells import Cells
    from plaintree.model.fitted import Model


def predict(
    model_file: flags.ModelFile,
    file: flags.DataFile,
    out: Annotated[
        Path | None, typer.Option(help="Write .csv, .tsv, .parquet or .xlsx here.", show_default="CSV on stdout")
    ] = None,
    interval: Annotated[
        float | None, typer.Option(help="Add the bounds of an interval with this coverage, such as 0.9.")
    ] = None,
    n_jobs: flags.Jobs = None,
    scheduler: flags.Scheduler = None,
    workers: flags.Workers = None,
    separator: flags.Separator = None,
    header: flags.Header = None,
    skip: flags.Skip = 0,
    sheet: flags.Sheet = None,
    decimal: flags.Decimal = None,
    date_order: flags.DateOrder = None,
) -> None:
    """Write a file's columns, then a prediction for every row."""
    options = flags.reading_options(locals())

    from plaintree.files.matching import model_input
    from plaintree.files.writing import csv_pieces, format_of, with_results, write_tables
    from plaintree.model.file import load_model
    from plaintree.model.settings import Settings

    out = None if str(out) == "-" else out
    folder = Folder.of(file, bool(scheduler or workers))
    check_outputs([out], [model_file, file, *(folder.files if folder else ())])
    if out:
        format_of(out)
    model, n_jobs = load_model(model_file), Settings(n_jobs=n_jobs).n_jobs
    if interval is not None:
        model.calibrated.reach(interval)  # Refuses before the file is read.

    def predicted(cells: "Cells") -> "pl.DataFrame":
        return with_results(cells, results(model, model_input(cells, model, options).X, interval, 1))

    with on_cluster(scheduler, workers) if folder else nullcontext():
        tables: Iterable[pl.DataFrame]
        if folder:
            tables, from_text = folder.stream("Predicting", predicted), False
        else:
            cells, data = read_for(model, file, options)
            tables, from_text = (
                [with_results(cells, results(model, data.X, interval, n_jobs))],
                cells.format != "parquet",
            )
            report(cells.notices)
        if out is None:
            return write_bytes(csv_pieces(tables))
        with nullcontext() if folder else progress_bar("Writing"):
            n_rows = write_tables(tables, out, from_text)
    notify(f"Wrote {counted(n_rows, 'row')} to {out}.")


def results(model: "Model", X: "pl.DataFrame", coverage: float | None, n_jobs: int | None) -> list["pl.Series"]:
    """The columns that follow the input's."""
    import polars as pl

    from plaintree.runtime.threads import thread_count
    from plaintree.table.predictions import predict as predict_rows

    prepare_kernels()
    predictions = predict_rows(model, X, thread_count(n_jobs))
    columns = [pl.Series("prediction", predictions.values)]
    if coverage is not None:
        columns += map(pl.Series, ("lower", "upper"), predictions.interval(coverage).T)
    return columns
