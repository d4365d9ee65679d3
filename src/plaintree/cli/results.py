"""The table that `plaintree predict` writes."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from plaintree.files.cells import Cells
from plaintree.files.matching import ModelReader
from plaintree.files.writing import with_results
from plaintree.table.encode import encode_values
from plaintree.table.outcomes import exposure_of
from plaintree.table.predictions import Predictions, predict
from plaintree.table.values import values_of
from plaintree.text import counted
from plaintree.views.view import view_of


@dataclass(frozen=True, eq=False)
class Results:
    reader: ModelReader
    coverage: float | None
    with_rule: bool
    threads: int

    def table(self, cells: Cells) -> pl.DataFrame:
        """The input's columns, then the results."""
        model, rows = self.reader.model, self.reader.scored_rows(cells)
        predictions = predict(model, rows.X, self.threads)
        _note_unfamiliar(cells, rows.X, predictions)
        columns = [pl.Series("prediction", predictions.values)]
        exposure = None if rows.given.exposure is None else exposure_of(model, rows.X, rows.given.exposure)
        if exposure is not None:
            columns.append(pl.Series("expected", predictions.values * exposure))
        if self.coverage is not None:
            if model.exposure and exposure is None:
                cells.note(f"has no column {model.exposure.name!r}, so the bounds are for one unit of exposure.")
            columns += map(pl.Series, ("lower", "upper"), predictions.interval(self.coverage, exposure).T)
        if self.with_rule:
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
