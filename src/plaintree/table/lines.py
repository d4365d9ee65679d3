"""Apply a scorecard's lines to rows."""

import numpy as np

from plaintree.model.rules import Condition, Range
from plaintree.model.scorecard import Scorecard
from plaintree.table.encoded import Table


def meets(condition: Condition, values: np.ndarray) -> np.ndarray:
    """Which encoded values meet a condition."""
    if isinstance(condition, Range):
        inside = (values >= condition.low) & (values < condition.high)
    else:
        inside = np.isin(values, list(condition.codes), invert=condition.negated)
    return np.where(np.isnan(values), condition.missing, inside)


def line_counts(scorecard: Scorecard, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Two (lines, rows) arrays: whether the row meets the line's conditions, and how often it takes its number."""
    values = table.matrix(np.arange(table.n_rows, dtype=np.int32))
    applies = np.ones((len(scorecard.lines), table.n_rows), bool)
    counts = np.ones(applies.shape)
    for index, line in enumerate(scorecard.lines):
        for condition in line.conditions:
            applies[index] &= meets(condition, values[scorecard.places[condition.column.name]])
        if ramp := line.ramp:
            clipped = values[scorecard.places[ramp.column.name]].clip(ramp.low, ramp.high)
            counts[index] = np.nan_to_num((clipped - ramp.pivot) / ramp.per)
    return applies, counts * applies


def scorecard_predictions(scorecard: Scorecard, table: Table, threads: int = 1) -> np.ndarray:
    total = np.full(table.n_rows, scorecard.base)
    for line, count in zip(scorecard.lines, line_counts(scorecard, table)[1], strict=True):
        total = total + line.number * count if scorecard.link == "identity" else total * line.number**count
    if scorecard.link == "logit":
        total = total / (1 + total)
    return total.clip(scorecard.floor, scorecard.ceiling)
