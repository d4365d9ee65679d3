"""One row, however the caller gave it."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from plaintree.errors import PlaintreeError
from plaintree.model.amounts import value_text
from plaintree.model.columns import UNSEEN, Column, is_missing, show_level, text_level
from plaintree.model.conditions import Unusual
from plaintree.model.fitted import Model
from plaintree.table.encode import find_columns
from plaintree.table.encoded import Table
from plaintree.table.frames import as_frame, is_column
from plaintree.table.predictions import encode_rows
from plaintree.table.values import Dates, Labels, library_of


def one_row(model: Model, row: Any) -> Table:
    """Encode a dict, a sequence, a series or a one-row frame."""
    table = encode_rows(model, _as_rows(row))
    if table.n_rows != 1:
        raise PlaintreeError(f"This takes one row, not {table.n_rows:,}. Call it for each row.")
    return table


class Row:
    """A row's values in the columns that a model uses, by the column's name."""

    def __init__(self, model: Model, row: Any) -> None:
        self.given = _as_rows(row)
        self.table = one_row(model, self.given)
        self.encoded: dict[str, float] = {}
        self._strangers: dict[str, Any] = {}  # levels that the model does not know
        values, unusual = self.table.first_row(), dict[str, Literal["missing", "other"]]()
        for place in model.predictor.used:
            column, value = model.columns[place], values[place]
            self.encoded[column.name] = value
            # An ordered column encodes an unseen level as a gap.
            may_be_unseen = math.isnan(value) if column.ordered else column.splits_by_set and value == UNSEEN
            if may_be_unseen and not is_missing(label := self._label(model, place)):
                self._strangers[column.name], unusual[column.name] = label, "other"
            elif math.isnan(value):
                unusual[column.name] = "missing"
        self.unusual: Unusual = unusual

    def value(self, column: Column) -> Any:
        """A number, a datetime or a level; None for a gap."""
        if column.name in self.unusual:
            return self._strangers.get(column.name)
        return column.decode(self.encoded[column.name])

    def text(self, column: Column) -> str:
        if column.name in self._strangers:
            remark = "rare or unseen in training" if column.has_other else "unseen in training"
            return f"{show_level(text_level(self._strangers[column.name]))} ({remark})"
        return "missing" if column.name in self.unusual else value_text(column, self.encoded[column.name])

    def _label(self, model: Model, place: int) -> Any:
        """A label as the caller gave it."""
        frame = as_frame(self.given)
        values = frame.values(find_columns(frame, model.columns, [place], model.named)[place], True)
        if isinstance(values, Labels):
            return [*values.labels, None][values.codes[0]]
        if isinstance(values, Dates):
            micros = values.micros.item()
            return None if math.isnan(micros) else Column("", "date", zoned=values.zoned).decode(micros)
        return values.values.item()


def _as_rows(row: Any) -> Any:
    """`row` as something that `encode_rows` takes."""
    if isinstance(row, Mapping) or not is_column(row) or len(getattr(row, "shape", ())) > 1:
        return row
    if library_of(row) == "pandas" and row.index.tolist() != list(range(len(row))):
        return row.to_dict()
    if hasattr(row, "_asdict"):
        return row._asdict()
    is_nested = len(row) and (is_column(first := next(iter(row))) or isinstance(first, Mapping))
    return row if is_nested else [list(row)]
