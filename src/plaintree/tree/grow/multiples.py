"""`round_to=`: thresholds that are multiples of a step.

No multiple parts two values that round down to the same one. So a search for the best multiple is the usual search
on the rounded values, and a row goes the same way by its own value as by its rounded one.
"""

import numpy as np

from plaintree.model.rounding import EXACT_POWER, decimal
from plaintree.table.encoded import Encoded, Table


def rounded_down(values: np.ndarray, step: float) -> np.ndarray:
    """The highest multiple of `step` that is at most each value. Gaps stay gaps."""
    with np.errstate(over="ignore"):
        multiples = _multiples(_steps_in(values, step), step)
    # Where a step is finer than a value's last digit, the value is as good as a multiple.
    return np.where(np.isfinite(multiples), np.minimum(multiples, values), values)


def multiples_between(below: np.ndarray, above: np.ndarray, step: float) -> np.ndarray:
    """The multiple in `(below, above]` that is first past the midpoint, or else the highest. There must be one."""
    with np.errstate(over="ignore"):
        past_middle = _multiples(_steps_in(below / 2 + above / 2, step) + 1, step)
    highest = rounded_down(above, step)
    chosen = np.where((below < past_middle) & (past_middle < highest), past_middle, highest)
    return np.where(chosen > below, chosen, above) + 0.0  # Adding zero turns -0 into 0.


def rounded_table(table: Table, steps: np.ndarray) -> Table:
    """The table with each column that has a step rounded down to it."""
    if not steps.any():
        return table
    encoded = [
        Encoded(rounded_down(column.floats(), step)) if column and step else column
        for column, step in zip(table.encoded, steps.tolist(), strict=True)
    ]
    return Table(table.columns, encoded, table.n_rows)


def _steps_in(values: np.ndarray, step: float) -> np.ndarray:
    """How many whole steps each value holds. Division alone would find 2 steps of 0.1 in 0.3."""
    counts = np.floor(values / step)
    counts += _multiples(counts + 1, step) <= values
    counts -= _multiples(counts, step) > values
    return counts


def _multiples(counts: np.ndarray, step: float) -> np.ndarray:
    """`counts * step` as it is written: 3 steps of 0.1 are 0.3, not 0.30000000000000004."""
    written = decimal(step)
    places = -int(written.as_tuple().exponent)
    if not 0 < places <= EXACT_POWER:
        return counts * step
    return counts * float(written.scaleb(places)) / 10.0**places
