"""A Dask frame and what goes with it, as delayed partitions that are each an `(X, Given)` in memory."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.dataframe as dd
import pandas as pd

from plaintree.errors import PlaintreeError
from plaintree.model.columns import DATES, DURATIONS, NUMBERS, is_number_type
from plaintree.model.settings import Settings
from plaintree.table.examples import Given
from plaintree.table.frames import as_frame, is_dask
from plaintree.table.roles import check_indexes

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
    paired = partial(_paired, list(series))
    meta = paired(X._meta, *(column._meta for column in series.values()))
    joined = dd.map_partitions(paired, X, *series.values(), meta=meta, align_dataframes=False) if series else X
    emptied: dict[str, Any] = dict.fromkeys(series)
    return joined, partial(_split, replace(given, **emptied), names)


def _paired(roles: list[str], partition: Any, *columns: Any) -> Any:
    """By position, as in memory. Dask's own `assign` pairs by the index, which partitions often repeat."""
    by_role = dict(zip(roles, columns, strict=True))
    for role, column in by_role.items():
        if len(column) != len(partition):
            raise PlaintreeError(
                f"A partition of X has {len(partition):,} rows, but that of {role} has {len(column):,}. "
                "Take both from one Dask frame, after any filter."
            )
    check_indexes(as_frame(partition), by_role)
    return partition.assign(**{_label(role): column.array for role, column in by_role.items()})


def _label(role: str) -> str:
    return f"<plaintree {role}>"


def _split(given: Given, names: Mapping[str, Any], partition: Any) -> tuple[Any, Given]:
    columns = {role: partition[_label(role)].rename(name) for role, name in names.items()}
    return partition.drop(columns=list(map(_label, names))), replace(given, **columns)


def check_converted(X: Any, settings: Settings) -> None:
    """Dask turns Python objects into text. Refuse numbers and dates that would so pass for labels."""
    names = list(map(str, X.columns))
    kinds = dict(zip(names, settings.column_kinds(names), strict=True))
    texts = {str(name) for name, dtype in X.dtypes.items() if isinstance(dtype, pd.StringDtype)}
    for name, cell in _cells_before_conversion(X):
        if (
            name in texts
            and kinds[name] is None
            and (is_number_type(type(cell)) or isinstance(cell, DATES + DURATIONS))
        ):
            raise PlaintreeError(
                f"Dask has turned the {type(cell).__name__} objects of column {name!r} into text, which would count "
                "as labels. Convert the column first, with astype(float), pd.to_datetime or pd.to_timedelta, "
                "or set its kind with `kinds`."
            )


def _cells_before_conversion(X: Any) -> Iterator[tuple[str, Any]]:
    """The name and one value of each column of objects that `X` was made from."""
    for step in X.expr.walk():
        if type(step).__name__ == "FromPandas":
            original = step.operand("frame")
        elif type(step).__name__ == "ArrowStringConversion" and step.ndim == 2 and _objects(step.frame._meta):
            original = dd.dask_expr.new_collection(step.frame).partitions[0].compute()
        else:
            continue
        for name in _objects(original):
            for cell in original.loc[:, name].dropna().iloc[:1]:
                yield str(name), cell


def _objects(frame: Any) -> list[Any]:
    return [name for name, dtype in frame.dtypes.items() if dtype.name == "object"] if frame.ndim == 2 else []


@contextmanager
def in_partition(number: int) -> Iterator[None]:
    """Say in an error which partition its row is in."""
    try:
        yield
    except PlaintreeError as error:
        raise PlaintreeError(f"In partition {number}: {error}") from None
