"""Turn grown nodes into a tree, in the user's units and with real thresholds."""

import numpy as np

from plaintree.fit.grow.levels import EQUAL_WEIGHTS
from plaintree.fit.grow.multiples import multiples_between
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.records import GAPS_RIGHT, NO_GAPS, Grown
from plaintree.fit.grow.thresholds import code_thresholds, date_thresholds, number_thresholds
from plaintree.fit.grow.units import Units
from plaintree.model.columns import Column
from plaintree.model.tree import Tree

_PLACERS = {"numeric": number_thresholds, "date": date_thresholds, "categorical": code_thresholds}


def assemble(grown: Grown, columns: tuple[Column, ...], units: Units) -> Tree:
    """A tree whose thresholds are still the lowest value on each right side. `place_thresholds` moves them.

    This uses up the nodes: a field that is an array of its own is changed in place.
    """
    nodes, split = grown.nodes, grown.nodes["split"]
    column, weight = split["column"].astype(np.int64), nodes["weight"]
    is_split = column >= 0
    inner = np.flatnonzero(is_split)

    gaps, missing_right = split["gaps"][inner], np.zeros(len(column), bool)
    heavier_right = weight[2::2] > weight[1::2] * (1 + EQUAL_WEIGHTS)
    missing_right[inner] = np.where(gaps == NO_GAPS, heavier_right, gaps == GAPS_RIGHT)

    sizes, set_start = split["set_size"][inner], np.zeros(len(column) + 1, np.int64)
    set_start[inner + 1] = sizes
    set_start.cumsum(out=set_start)
    code_places = np.repeat(split["set_start"][inner] - set_start[inner], sizes) + np.arange(set_start[-1])

    value, spread, weight = (np.ascontiguousarray(nodes[name]) for name in ("value", "squares", "weight"))
    threshold, gain = np.ascontiguousarray(split["cut"]), np.ascontiguousarray(split["gain"])
    value *= units.y
    spread /= weight
    np.sqrt(spread, out=spread)
    spread *= units.y
    weight *= units.weight
    threshold[~is_split], gain[~is_split] = np.inf, 0.0
    gain /= nodes["loss"][0] or 1.0
    return Tree(
        columns=columns,
        number=np.ascontiguousarray(nodes["number"]),
        column=column,
        threshold=threshold,
        missing_right=missing_right,
        set_start=set_start,
        set_codes=grown.sets[code_places],
        value=value,
        plain=value,
        spread=spread,
        n_rows=np.ascontiguousarray(nodes["count"]),
        weight=weight,
        gain=gain,
        histogram=np.ascontiguousarray(nodes["histogram"]),
        target_range=units.target_range,
    )


def place_thresholds(tree: Tree, below: np.ndarray, plan: Plan) -> None:
    """Move each threshold of a tree just assembled to a round value, given the highest value on each left side."""
    thresholds, steps = tree.threshold, plan.columns["step"]
    nodes = np.flatnonzero(thresholds < np.inf)
    columns = tree.column[nodes]
    kinds = np.array([column.kind for column in tree.columns])
    for kind in _PLACERS.keys() & set(kinds.tolist()):
        if len(own := nodes[((kinds == kind) & (steps == 0))[columns]]):
            thresholds[own] = _PLACERS[kind](below[own], thresholds[own])
    for column in np.flatnonzero(steps):
        own = nodes[columns == column]
        thresholds[own] = multiples_between(below[own], thresholds[own], steps[column])
    for number in tree.given:
        given, index = plan.given[number], tree.index(number)
        if given and given.threshold is not None:
            thresholds[index] = given.threshold
