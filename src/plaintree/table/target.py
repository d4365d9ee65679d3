"""The target and the sample weights, as checked float64 arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.columns import BOOLEANS, NUMBERS, Kind, is_missing
from plaintree.table.encode import learn_table
from plaintree.table.encoded import Table
from plaintree.table.frames import Frame, Labels, Numbers, as_frame, is_column, library_of, values_of

LARGEST = 1e300


def target_name(y: Any) -> str:
    name = getattr(y, "name", None)
    return name if isinstance(name, str) and name else "y"


def learn_rows(
    frame: Frame, y: Any, sample_weight: Any, kinds: Sequence[Kind | None], threads: int
) -> tuple[Table, np.ndarray, np.ndarray | None]:
    """The encoded table, targets and weights, without the rows of zero weight."""
    target, weights, kept = as_target(y, frame.n_rows), as_weights(sample_weight, frame.n_rows), None
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        target, weights = target[kept], weights[kept]
    return learn_table(frame, kinds, threads, kept), target, weights


def as_target(y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise PlaintreeError("A fit requires y to be passed, but the target y is None.")
    return _as_numbers(y, n_rows, f"The target {target_name(y)!r}")


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, NUMBERS):
        sample_weight = np.full(n_rows, sample_weight, float)
    weights = _as_numbers(sample_weight, n_rows, "sample_weight")
    if (negative := np.flatnonzero(weights < 0)).size:
        raise PlaintreeError(
            f"sample_weight is negative ({weights[negative[0]]:g}) in row {negative[0]}. Weights must be zero or more."
        )
    return weights


def _as_numbers(given: Any, n_rows: int, what: str) -> np.ndarray:
    if library_of(given) not in ("pandas", "polars", "pyarrow", "numpy", "builtins"):
        given = np.asarray(given)
    if not hasattr(given, "__len__") or isinstance(given, (str, dict, set)) or getattr(given, "ndim", 1) == 0:
        raise PlaintreeError(f"{what} must be a column of numbers, not a {type(given).__name__}.")
    if len(getattr(given, "shape", ())) > 1 or (isinstance(given, (list, tuple)) and given and is_column(given[0])):
        frame = as_frame(given)
        if len(frame.names) != 1:
            raise PlaintreeError(f"{what} has {len(frame.names)} columns. Give one.")
        given = frame.native(0)
    if len(given) != n_rows:
        raise PlaintreeError(f"{what} has {len(given):,} values, but X has {n_rows:,} rows. Give one for each row.")
    values = values_of(given, what)
    if isinstance(values, Numbers):
        numbers = values.values.astype(np.float64, copy=False)
    elif isinstance(values, Labels):
        for code, label in enumerate(values.labels):
            if not (is_missing(label) or isinstance(label, NUMBERS + BOOLEANS)) and code in values.codes:
                row = int(np.argmax(values.codes == code))
                raise PlaintreeError(f"{what} has the text {str(label)!r:.80} in row {row}. It must be numeric.")
        lookup = [float(label) if isinstance(label, NUMBERS + BOOLEANS) else np.nan for label in values.labels]
        numbers = np.array([*lookup, np.nan])[values.codes]
    else:
        raise PlaintreeError(f"{what} holds dates. Convert it to numbers, such as days since a start.")
    if n_rows and not -LARGEST <= numbers.min() <= numbers.max() <= LARGEST:
        row = int(np.argmin(np.abs(numbers) <= LARGEST))
        fault = "missing (NaN)" if np.isnan(numbers[row]) else f"infinite or too large ({numbers[row]:g})"
        raise PlaintreeError(f"{what} is {fault} in row {row}. Correct it, or leave that row out.")
    return numbers
