"""`plaintree predict`."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from plaintree.cli.outputs import check_outputs
from plaintree.cli.sources import ClusterFlags, TableSource, working_on
from plaintree.cli.terminal import notify, write_bytes
from plaintree.files.cells import Cells
from plaintree.files.matching import ModelReader
from plaintree.files.options import Options
from plaintree.files.rows import RoleNames
from plaintree.files.writing import csv_pieces, format_of, with_results, write_tables
from plaintree.model.file import load_model
from plaintree.model.settings import Settings
from plaintree.runtime.threads import thread_count
from plaintree.table.encode import encode_values
from plaintree.table.examples import exposure_of
from plaintree.table.frames import values_of
from plaintree.table.predictions import Predictions, predict
from plaintree.text import counted
from plaintree.views.view import view_of


def run(
    model_file: Path,
    file: str,
    out: Path | None,
    interval: float | None,
    rule: bool,
    roles: RoleNames,
    n_jobs: int | None,
    options: Options,
    cluster: ClusterFlags,
) -> None:
    out = None if str(out) == "-" else out
    source = TableSource(file, options, cluster)
    check_outputs([out], [model_file, *source.paths])
    if out:
        format_of(out)
    model, threads = load_model(model_file), thread_count(Settings(n_jobs=n_jobs).n_jobs)
    if interval is not None:
        model.calibrated.reach(interval)  # Refuses before the file is read.

    source.read_for(model)
    reader = ModelReader(model, options, roles, exposure="optional" if interval or roles.exposure else "unused")
    results = partial(_results, reader, interval, rule, 1 if source.parted else threads)
    with working_on(source):
        tables = source.each("Predicting", results)
        if out is None:
            return write_bytes(csv_pieces(tables))
        n_rows = write_tables(tables, out, from_text=not source.folder and source.cells.format != "typed")
    notify(f"Wrote {counted(n_rows, 'row')} to {out}.")


def _results(reader: ModelReader, coverage: float | None, with_rule: bool, threads: int, cells: Cells) -> pl.DataFrame:
    """The input's columns, then the results."""
    model, rows = reader.model, reader.scored_rows(cells)
    predictions = predict(model, rows.X, threads)
    _note_unfamiliar(cells, rows.X, predictions)
    columns = [pl.Series("prediction", predictions.values)]
    exposure = None if rows.given.exposure is None else exposure_of(model, rows.X, rows.given.exposure)
    if exposure is not None:
        columns.append(pl.Series("expected", predictions.values * exposure))
    if coverage is not None:
        if model.exposure and exposure is None:
            cells.note(f"has no column {model.exposure.name!r}, so the bounds are for one unit of exposure.")
        columns += map(pl.Series, ("lower", "upper"), predictions.interval(coverage, exposure).T)
    if with_rule:
        columns += view_of(model).reasons(predictions)
    return with_results(cells, columns)


def _note_unfamiliar(cells: Cells, X: pl.DataFrame, predictions: Predictions) -> None:
    model = predictions.model
    if (horizon := model.horizon) and (column := model.columns[horizon.column]).name in X.columns:
        times = encode_values(column, values_of(X[column.name], column.name, False)).floats()
        if count := np.count_nonzero(times > horizon.after):
            later = f"{counted(int(count), 'row')} had a {column.name!r} after the training rows"
            cells.note(f"{later}, where errors tend to be larger.")
    if notice := predictions.gaps_notice():
        cells.note(notice[0].lower() + notice[1:])
