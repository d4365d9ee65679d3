"""A model's predictions for some rows, and their intervals. Every interface takes them from here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plaintree.model.fitted import Model, Predictor
from plaintree.model.tree import Tree
from plaintree.table.encode import encode_table, find_columns
from plaintree.table.encoded import Table
from plaintree.table.frames import as_frame, is_column
from plaintree.table.lines import scorecard_predictions
from plaintree.table.routing import router_of


@dataclass(frozen=True, eq=False)
class Predictions:
    model: Model
    table: Table
    values: np.ndarray
    leaves: np.ndarray  # the index of each row's leaf; empty for a scorecard

    @cached_property
    def future(self) -> np.ndarray | None:
        """Marks the rows dated after training; None where the model does not tell them apart."""
        future = self.model.calibration and self.model.calibration.future
        dates = future and self.table.encoded[future.column]
        return dates.floats() > future.after if future and dates else None

    def interval(self, coverage: float, exposure: np.ndarray | None = None) -> np.ndarray:
        """An (n, 2) array of bounds: on the target, which under `exposure` is the row's total."""
        calibration = self.model.calibrated
        bands = self.leaves if calibration.edges is None else calibration.edges.searchsorted(self.values, "right")
        return calibration.bounds(self.values, bands, coverage, self.future, exposure)


def predict(model: Model, X: Any, threads: int = 1) -> Predictions:
    table = encode_rows(model, X, threads)
    return Predictions(model, table, *predict_encoded(model.predictor, table, threads))


def predict_encoded(predictor: Predictor, table: Table, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The `values` and `leaves` of `Predictions`."""
    if not isinstance(predictor, Tree):
        return scorecard_predictions(predictor, table, threads), np.empty(0, np.int32)
    router = router_of(predictor)
    leaves = router.leaves(table, threads)
    return router.predictions(table, leaves), leaves


def encode_rows(model: Model, X: Any, threads: int = 1) -> Table:
    """Encode the columns of `X` that the model uses."""
    predictor = model.predictor
    if isinstance(X, Mapping) and (row := _encode_dict(predictor, X)):
        return row
    frame = as_frame(X)
    places = find_columns(frame, predictor.columns, predictor.used, model.named)
    return encode_table(frame, predictor.columns, places, threads)


def _encode_dict(predictor: Predictor, row: Mapping[Any, Any]) -> Table | None:
    """One row, without the cost of a frame; None where the dict is not plainly one row."""
    values = np.full(len(predictor.columns), np.nan)
    for index in predictor.used:
        column = predictor.columns[index]
        value = row.get(column.name, ())
        if type(value) not in (float, str, int) and is_column(value):
            return None
        values[index] = column.encode(value)
    return Table.of_row(predictor.columns, values) if predictor.used else None
