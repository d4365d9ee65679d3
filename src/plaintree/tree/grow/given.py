"""Read and check `splits=`: the splits and the leaves that the user sets by node number."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from plaintree.errors import PlaintreeError, suggestion
from plaintree.model.columns import Column, is_missing
from plaintree.model.settings import DEEPEST, Settings

_EXAMPLE = "{0: 'region', 2: ('age', 30), 1: ('town', ['York']), 5: None}"


@dataclass(frozen=True)
class GivenSplit:
    """With neither a threshold nor a set, it stands for the best split on its column."""

    column: int
    threshold: float | None = None  # encoded
    codes: tuple[int, ...] | None = None  # of the levels that go right, ascending
    gaps_right: bool = False  # whether the set names the gaps too


def given_splits(settings: Settings, columns: Sequence[Column]) -> dict[int, GivenSplit | None]:
    """The splits by node number, and None for each node that is to be a leaf."""
    if settings.splits is None:
        return {}
    if not isinstance(settings.splits, Mapping):
        raise PlaintreeError(f"splits must be a dict by node number, such as {_EXAMPLE}, not {settings.splits!r}.")
    given = {}
    for number, entry in settings.splits.items():
        if isinstance(number, bool) or not isinstance(number, Integral) or int(number) < 0:
            raise PlaintreeError(
                f"splits names a node {number!r}, which cannot exist. "
                "The root is 0, and node i has children 2i + 1 and 2i + 2."
            )
        given[int(number)] = None if entry is None else _read_split(int(number), entry, columns)
    _check_shape(given, settings)
    return given


def pinned_nodes(given: Mapping[int, GivenSplit | None]) -> set[int]:
    """The nodes that must be split: those with a given split, and those above any given node."""
    pinned = {number for number, split in given.items() if split}
    return pinned.union(*map(_ancestors, given))


def _ancestors(number: int) -> Iterable[int]:
    while number:
        number = (number - 1) // 2
        yield number


def _check_shape(given: Mapping[int, GivenSplit | None], settings: Settings) -> None:
    max_depth = DEEPEST if settings.max_depth is None else settings.max_depth
    for number, split in given.items():
        depth = (number + 1).bit_length() - 1
        if depth + bool(split) > max_depth:
            raise PlaintreeError(
                f"splits needs a depth of {depth + bool(split)} for node {number}, but max_depth is {max_depth}. "
                "Raise max_depth, or leave that node out."
            )
        for above in _ancestors(number):
            if above in given and given[above] is None:
                raise PlaintreeError(
                    f"splits names node {number}, which cannot exist, since node {above} above it is given as a leaf. "
                    "Leave one of them out."
                )
    leaves = len(pinned_nodes(given)) + 1
    if leaves > (settings.max_leaf_nodes or leaves):
        raise PlaintreeError(
            f"splits needs {leaves} leaves to reach node {max(given)}, but max_leaf_nodes is "
            f"{settings.max_leaf_nodes}. Raise max_leaf_nodes, or give fewer splits."
        )


def _read_split(number: int, entry: Any, columns: Sequence[Column]) -> GivenSplit:
    if not isinstance(entry, (tuple, list)):
        return GivenSplit(_column_place(number, entry, columns))
    if len(entry) != 2:
        raise PlaintreeError(
            f"splits has {entry!r} for node {number}. Give a column, (column, threshold), (column, levels) or None."
        )
    place, test = _column_place(number, entry[0], columns), entry[1]
    column = columns[place]
    several = isinstance(test, Collection) and not isinstance(test, (str, bytes))
    if column.splits_by_set:
        levels = list(test) if several else [test]
        codes = {_level_code(number, column, level) for level in levels if not is_missing(level)}
        return GivenSplit(place, codes=tuple(sorted(codes)), gaps_right=any(map(is_missing, levels)))
    if several or is_missing(test):
        raise PlaintreeError(
            f"splits has {test!r} for node {number}, but column {column.name!r} has an order. "
            "Give one threshold: the lowest value that goes right."
        )
    if column.ordered:
        return GivenSplit(place, float(_level_code(number, column, test)))
    return GivenSplit(place, _threshold(number, column, test))


def _column_place(number: int, name: Any, columns: Sequence[Column]) -> int:
    names = [column.name for column in columns]
    if str(name) in names:
        place = names.index(str(name))
    elif isinstance(name, Integral) and 0 <= int(name) < len(names):
        place = int(name)
    else:
        raise PlaintreeError(f"splits names no column {name!r}, for node {number}. {suggestion(str(name), names)}")
    if columns[place].kind == "ignore":
        raise PlaintreeError(
            f"splits has column {names[place]!r} for node {number}, but that column is not an input. Choose another."
        )
    return place


def _level_code(number: int, column: Column, level: Any) -> int:
    code = column.encode(level)
    if not code >= 0:
        rare = ", or too few rows of it to keep its name" if column.has_other else ""
        raise PlaintreeError(
            f"splits has the level {level!r} for node {number}, but column {column.name!r} has no such level{rare}. "
            f"{suggestion(str(level), [str(known) for known in column.levels])}"
        )
    return int(code)


def _threshold(number: int, column: Column, value: Any) -> float:
    try:
        threshold = column.encode(value)
    except PlaintreeError:
        threshold = math.nan
    if math.isnan(threshold):
        expected = "a number"
        if column.kind == "date":
            expected = f"a date such as 2024-01-31{'T00:00+01:00, with a zone' if column.zoned else ''}"
        raise PlaintreeError(
            f"splits has the threshold {value!r} for node {number}, but column {column.name!r} needs {expected}."
        )
    return threshold
