"""Turn grown nodes into a tree, in the user's units and with real thresholds."""

import numpy as np

from plaintree.fit.grow.records import GAPS_RIGHT, NO_GAPS, SPLIT, Grown
from plaintree.fit.grow.thresholds import date_thresholds, number_thresholds
from plaintree.fit.grow.units import Units
from plaintree.model.columns import Column
from plaintree.model.tree import Tree


def assemble(grown: Grown, columns: tuple[Column, ...], units: Units) -> Tree:
    nodes, split = grown.nodes, grown.nodes["split"]
    column, weight = split["column"].astype(np.int64), nodes["weight"].copy()
    inner = np.flatnonzero(column >= 0)
    threshold, missing_right = np.full(len(nodes), np.inf), np.zeros(len(nodes), bool)
    gain, set_start = np.zeros(len(nodes)), np.zeros(len(nodes) + 1, np.int64)

    taken = split.view(f"V{SPLIT.itemsize}")[inner].view(SPLIT)
    threshold[inner] = _thresholds(columns, taken)
    heavier_right = weight[2::2] > weight[1::2] * (1 + 1e-12)
    missing_right[inner] = np.where(taken["gaps"] == NO_GAPS, heavier_right, taken["gaps"] == GAPS_RIGHT)
    gain[inner] = taken["gain"] / (nodes["loss"][0] or 1.0)
    sizes = taken["set_size"]
    set_start[inner + 1] = sizes
    set_start = set_start.cumsum()
    places = np.repeat(taken["set_start"] - set_start[inner], sizes) + np.arange(set_start[-1])
    value = nodes["value"] * units.y
    return Tree(
        columns=columns,
        number=nodes["number"].copy(),
        column=column,
        threshold=threshold,
        missing_right=missing_right,
        set_start=set_start,
        set_codes=grown.sets[places],
        value=value,
        plain=value,
        spread=np.sqrt(nodes["squares"] / weight) * units.y,
        n_rows=nodes["count"].copy(),
        weight=weight * units.weight,
        gain=gain,
        histogram=nodes["bars"].astype(np.int64),
        target_range=units.target_range(),
    )


def _thresholds(columns: tuple[Column, ...], splits: np.ndarray) -> np.ndarray:
    below, thresholds = splits["below"], splits["cut"].copy()
    kinds = np.array([_KINDS.index(column.kind) for column in columns])[splits["column"]]
    kinds[thresholds == np.inf] = -1
    for kind, rounding in enumerate(_ROUNDINGS):
        if len(places := np.flatnonzero(kinds == kind)):
            thresholds[places] = rounding(below[places], thresholds[places])
    return thresholds


def _code_thresholds(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    return (below + above) // 2 + 1


_KINDS = ("numeric", "date", "categorical", "ignore")
_ROUNDINGS = (number_thresholds, date_thresholds, _code_thresholds)
