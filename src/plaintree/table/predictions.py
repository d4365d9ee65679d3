"""A model's predictions for some rows, and their intervals. Every interface takes them from here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plaintree.model.columns import inputs_behind
from plaintree.model.dates import part_value
from plaintree.model.fitted import Model
from plaintree.model.predictor import Predictor
from plaintree.table.encode import encode_columns
from plaintree.table.encoded import OneRow, Table
from plaintree.table.frames import as_frame, is_column
from plaintree.text import counted


@dataclass(frozen=True, eq=False)
class Predictions:
    model: Model
    stored: Table  # it may keep float32 columns as they are
    values: np.ndarray
    leaves: np.ndarray
    has_nan: np.ndarray | None = None

    @staticmethod
    def of(model: Model, table: Table, threads: int = 1) -> "Predictions":
        return Predictions(model, table, *model.predictor.predict(table, threads))

    @cached_property
    def table(self) -> Table:
        """The encoded rows."""
        stored = self.stored
        return stored if stored.singles is None else Table(stored.columns, stored.encoded, stored.n_rows)

    @cached_property
    def is_later(self) -> np.ndarray | None:
        """Marks the rows dated after training; None where the model does not tell them apart."""
        horizon = self.model.horizon
        times = horizon and self.stored.encoded[horizon.column]
        return times.floats() > horizon.after if horizon and times else None

    def interval(self, coverage: float, exposure: np.ndarray | None = None) -> np.ndarray:
        """An (n, 2) array of bounds: on the target, which under `exposure` is the row's total."""
        calibration = self.model.calibrated
        is_widened = [each.applies(self.stored.floats(each.column)) for each in calibration.widenings]
        return calibration.bounds(self.values, self.leaves, coverage, self.is_later, is_widened, exposure)

    def covers(self, coverage: float, y: np.ndarray, exposure: np.ndarray | None) -> np.ndarray:
        """Marks the rows whose interval holds `y`, which under `exposure` is a rate."""
        low, high = self.interval(coverage, exposure).T
        if exposure is not None:  # A rate times its exposure would give the total back only to within rounding.
            low, high = (bound / np.where(exposure > 0, exposure, 1.0) for bound in (low, high))
        return (low <= y) & (y <= high)

    def gaps_notice(self) -> str | None:
        """A sentence on the gaps in columns that the model reads, and that had none in training."""
        counts = self.stored.count_gaps(self.model.complete_inputs, self.has_nan)
        if not counts:
            return None
        found = [f"{self.model.columns[place].name!r} in {counted(n, 'row')}" for place, n in counts.items()]
        return (
            f"Training had no gaps in some columns that are missing here: {', '.join(found)}. "
            "The predictions for those rows are less sure."
        )


def predict(model: Model, X: Any, threads: int = 1) -> Predictions:
    return Predictions.of(model, encode_rows(model, X, threads, keep_singles=model.predictor.is_lookup), threads)


def encode_rows(model: Model, X: Any, threads: int = 1, keep_singles: bool = False) -> Table:
    """Encode the columns of `X` that the model uses, and derive the parts of dates that it uses."""
    predictor = model.predictor
    if isinstance(X, Mapping) and not hasattr(X, "tocsc") and (row := _encode_dict(predictor, X)):
        return row
    frame = as_frame(X)
    encoded = encode_columns(frame, predictor.columns, predictor.used, model.named, threads)
    return Table(predictor.columns, encoded, frame.n_rows, keep_singles)


def _encode_dict(predictor: Predictor, row: Mapping[Any, Any]) -> Table | None:
    """One row, without the cost of a frame; None where the dict is not plainly one row."""
    columns, used = predictor.columns, predictor.used
    if not used:
        return None
    has_parts = columns[used[-1]].part is not None  # Parts come last.
    values = [np.nan] * len(columns)
    for index in inputs_behind(columns, used) if has_parts else used:
        column = columns[index]
        value = row.get(column.name, ())
        if type(value) not in (float, str, int) and is_column(value):
            return None
        values[index] = column.encode(value)
    if has_parts:
        for index in used:
            if part := columns[index].part:
                values[index] = part_value(values[part.source], part.name, columns[part.source].zone)
    return OneRow(columns, np.array(values, np.float64))
