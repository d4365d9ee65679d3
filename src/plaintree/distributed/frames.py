"""A Dask frame and what goes with it, as delayed partitions that are each an `(X, Given)` in memory."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import dask

from plaintree.errors import PlaintreeError
from plaintree.model.columns import NUMBERS
from plaintree.table.examples import Given
from plaintree.table.frames import is_dask

#: A `dask.delayed` that gives `(X, Given)`.
DelayedRows = Any


def partitions_of(X: Any, given: Given) -> list[DelayedRows]:
    joined, split = joined_with(X, given)
    return list(map(dask.delayed(split, name="rows"), joined.to_delayed()))


def joined_with(X: Any, given: Given) -> tuple[Any, "partial[tuple[Any, Given]]"]:
    """`X` with a column for each Dask series in `given`, and a function that takes a partition of that apart again."""
    series = {}
    for role, column in ({"y": given.y} | given.roles).items():
        if column is None or (role != "y" and isinstance(column, (str, *NUMBERS))):
            continue
        if not is_dask(column) or column.ndim != 1 or column.npartitions != X.npartitions:
            raise PlaintreeError(
                f"With a Dask frame, {role} must be a Dask series of the same partitions, such as frame['price']."
            )
        series[role] = column
    names = {role: column.name for role, column in series.items()}
    joined = X.assign(**{_label(role): column for role, column in series.items()}) if series else X
    return joined, partial(_split, replace(given, **dict.fromkeys(series)), names)


def _label(role: str) -> str:
    return f"<plaintree {role}>"


def _split(given: Given, names: Mapping[str, Any], partition: Any) -> tuple[Any, Given]:
    columns = {role: partition[_label(role)].rename(name) for role, name in names.items()}
    return partition.drop(columns=list(map(_label, names))), replace(given, **columns)


@contextmanager
def in_partition(number: int) -> Iterator[None]:
    """Say in an error which partition its row is in."""
    try:
        yield
    except PlaintreeError as error:
        raise PlaintreeError(f"In partition {number}: {error}") from None
