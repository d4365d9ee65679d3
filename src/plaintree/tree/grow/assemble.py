"""Turn grown nodes into a tree, in the user's units and with the roundest thresholds between neighbouring values."""

import math
from decimal import ROUND_FLOOR, localcontext
from functools import lru_cache

import numpy as np

from plaintree.fit.units import Units
from plaintree.model.columns import Column
from plaintree.model.dates import DAY, SECOND
from plaintree.model.rounding import EXACT_POWER, decimal
from plaintree.runtime.jit import as_int, greater, kernel, routine
from plaintree.tree.grow.multiples import multiples_between
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import GAPS_RIGHT, NO_GAPS, Grown
from plaintree.tree.grow.split.gains import EQUAL_WEIGHTS
from plaintree.tree.model import BARS, Tree

_POWERS = np.array([float(10**exponent) for exponent in range(EXACT_POWER + 1)])
#: Every decimal of this many digits survives a trip through a float.
_DIGITS = 15
#: How far, in units of the last of those digits, a value that has more of them may be from its rounded integer.
_DOUBT = 4
#: A doubled midpoint this near zero, in the same units, has lost its own leading digits.
_CANCELLED = 100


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
        target_range=units.target_range(BARS),
    )


def place_thresholds(tree: Tree, below: np.ndarray, plan: Plan) -> None:
    """Move each threshold of a tree just assembled to a round value, given the highest value on each left side."""
    thresholds, steps = tree.threshold, plan.columns["step"]
    nodes = np.flatnonzero(thresholds < np.inf)
    columns = tree.column[nodes]
    kinds = np.array([column.kind for column in tree.columns])
    placers = {"numeric": number_thresholds, "date": date_thresholds, "categorical": code_thresholds}
    for kind in placers.keys() & set(kinds.tolist()):
        if len(own := nodes[((kinds == kind) & (steps == 0))[columns]]):
            thresholds[own] = placers[kind](below[own], thresholds[own])
    for column in np.flatnonzero(steps):
        own = nodes[columns == column]
        thresholds[own] = multiples_between(below[own], thresholds[own], steps[column])
    for number in tree.given:
        given, index = plan.given[number], tree.index(number)
        if given and given.threshold is not None:
            thresholds[index] = given.threshold


def number_thresholds(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """The decimal of fewest digits that is past the midpoint and at most `above`; of those, the lowest.

    Zero has no digits. The midpoint is that of the values as they print. Between whole numbers it is whole too.
    """
    thresholds = np.empty(len(below))
    _shortest_all(below, above, _POWERS, thresholds)
    for i in np.flatnonzero(np.isnan(thresholds)).tolist():
        thresholds[i] = _shortest_decimal(below.item(i), above.item(i))
    whole = (np.floor(below) == below) & (np.floor(above) == above)
    return np.where(whole, np.ceil(thresholds), thresholds)


def date_thresholds(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """A whole day, else hour, minute or second, in `(below, above]` and next to the midpoint; else `above`."""
    low, high = below.astype(np.int64), above.astype(np.int64)
    thresholds = high
    for unit in (SECOND, 60 * SECOND, 3600 * SECOND, DAY):
        whole = np.minimum((low + high) // (2 * unit) + 1, high // unit) * unit
        thresholds = np.where(whole > low, whole, thresholds)
    return thresholds.astype(np.float64)


def code_thresholds(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """The first level of an ordered column that is past the midpoint."""
    return (below + above) // 2 + 1


@kernel
def _shortest_all(below: np.ndarray, above: np.ndarray, powers: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = _shortest(below[i], above[i], powers)


@routine
def _shortest(below: float, above: float, powers: np.ndarray) -> float:
    """Work in integers of 15 digits, and give NaN where those cannot decide."""
    places = as_int(_DIGITS - 1 - np.floor(math.log10(greater(-below, above))))
    if not abs(places) < len(powers):
        return np.nan
    up, down = (powers[places], 1.0) if places >= 0 else (1.0, powers[-places])
    low, high = as_int(np.rint(below * up / down)), as_int(np.rint(above * up / down))
    doubt_in_high = 0 if high / up * down == above else _DOUBT
    doubt = doubt_in_high if low / up * down == below else _DOUBT
    twice_middle = low + high  # Doubled, so that it stays whole.
    if twice_middle < -doubt and above >= 0.0:
        return 0.0
    if abs(twice_middle) <= _CANCELLED:
        return np.nan

    step = 10**_DIGITS  # Start from the midpoint's leading digit, and add digits until a decimal fits.
    while 2 * step > abs(twice_middle) - (twice_middle < 0):
        step //= 10
    while step:
        candidate = (twice_middle // (2 * step) + 1) * step
        past_middle = 2 * candidate - twice_middle
        too_close_to_middle = past_middle < doubt or 2 * step - past_middle < doubt
        if too_close_to_middle or abs(candidate - high) < doubt_in_high:
            break
        if candidate <= high:
            return candidate / up * down
        step //= 10
    return np.nan


@lru_cache(maxsize=4096)
def _shortest_decimal(below: float, above: float) -> float:
    """For extreme magnitudes, and for values whose 16th and 17th digits decide."""
    with localcontext(prec=800):
        low, high = decimal(below), decimal(above)
        middle = (low + high) / 2
        if middle < 0 <= high:
            return 0.0
        leading = (middle.next_plus() if middle else high).adjusted()
        for exponent in range(leading, leading - 17, -1):
            whole = (middle.scaleb(-exponent).to_integral_value(ROUND_FLOOR) + 1).scaleb(exponent)
            if whole <= high:
                return float(whole) if float(whole) > below else above
    return above
