"""The round numbers at which a column may have a threshold or a knot."""

import math

import numpy as np

from plaintree.model.columns import Column
from plaintree.tree.grow.multiples import multiples_between, rounded_down

#: A column starts with at most this many bins. Finer ones fit little better, and the scans cost their square.
BINS = 22
#: Where the edges stand among the rows: closer together in the tails, where effects often bend.
_EVEN = np.arange(2 * BINS + 1) / (2 * BINS)
_RANKS = (_EVEN + (1 - np.cos(np.pi * _EVEN)) / 2 * 3) / 4
#: The outer knots go beyond all but this many rows, and only so far that a stray value cannot tilt a slope.
_STRAYS, _STRAY_REACH = 5, 0.5
#: A small table has fewer: one in this many rows.
_ROWS_A_STRAY = 15
#: To be round, an outer knot may go this share of that reach further.
_OVERHANG = 0.15
_CALENDAR_UNITS = ("ms", "s", "m", "h", "D", "M", "Y")


def column_edges(column: Column, ordered: np.ndarray, multiple: float) -> np.ndarray:
    """The ends of a column's bins, from its `ordered` values. The first and the last serve only as knots."""
    rounded = rounded_down(ordered, multiple) if multiple else ordered
    if not len(ordered) or rounded[0] == rounded[-1]:
        return np.zeros(2)
    below, above = _windows(rounded)
    (lowest, low), (high, highest) = _outer_windows(ordered, column.whole)
    if multiple:
        edges = np.append(
            multiples_between(below, above, multiple), [1, -1] * rounded_down(np.array([low, -high]), multiple)
        )
    else:
        edges = round_within(column, np.append(below, [lowest, high]), np.append(above, [low, highest]), 0.0)
    ranks = ordered.searchsorted(edges[:-2])
    inner = edges[:-2][np.append(True, ranks[1:] > np.maximum.accumulate(ranks)[:-1])]
    return np.concatenate([[min(edges[-2], inner[0])], inner, [max(edges[-1], inner[-1])]]) + 0.0


def _windows(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of values, such that an edge anywhere in `(below, above]` parts the rows about evenly."""
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    distinct = ordered[starts[:-1]]
    if len(distinct) <= BINS:
        return distinct[:-1], distinct[1:]
    # A frequent value counts only as much as earns it a bin of its own.
    counts = np.minimum(starts[1:] - starts[:-1], 1.5 * len(ordered) / BINS)
    middles = counts.cumsum() - counts / 2
    places = middles.searchsorted(_RANKS[1::2] * counts.sum())
    uppers = np.minimum(np.maximum(places[1:], 1), len(distinct) - 1)
    return distinct[np.minimum(places[:-1], uppers - 1)], distinct[uppers]


def _outer_windows(ordered: np.ndarray, whole: bool) -> tuple[tuple[float, float], tuple[float, float]]:
    """Where the first and the last knot may stand."""
    strays = min(_STRAYS, len(ordered) // _ROWS_A_STRAY)
    lowest, low, high, highest = ordered[[0, strays, -1 - strays, -1]].tolist()
    reach = _STRAY_REACH * high - _STRAY_REACH * low or _STRAY_REACH * highest - _STRAY_REACH * lowest
    lowest, highest = max(lowest, low - reach), min(highest, high + reach)
    if whole:
        lowest, highest = float(math.floor(lowest)), float(math.ceil(highest))
    largest = np.finfo(float).max
    before, after = max(lowest - _OVERHANG * reach, -largest), min(highest + _OVERHANG * reach, largest)
    return (before, lowest), (math.nextafter(highest, -math.inf), after)


def round_within(column: Column, below: np.ndarray, above: np.ndarray, multiple: float) -> np.ndarray:
    """The roundest number or date in each `(below, above]`. Given a `multiple`, the ends are multiples of it."""
    if multiple:
        return multiples_between(below, above, multiple)
    with np.errstate(all="ignore"):  # A value that overflows is outside its window, and so is not taken.
        return _round_dates(below, above) if column.kind == "date" else _round_numbers(below, above)


def _round_numbers(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    exponents = np.floor(np.log10(above - below)) - 1
    up, down = 10.0 ** np.maximum(exponents, 0), 10.0 ** np.maximum(-exponents, 0)
    steps = np.array([[1.0], [10.0], [20.0], [50.0], [100.0]])  # No window holds two multiples of the last.
    wholes = np.floor((below / 2 + above / 2) / up * down / steps + 0.5)
    wholes += wholes * steps * up / down <= below
    wholes -= wholes * steps * up / down > above
    return _last_within(wholes * steps * up / down + 0.0, below, above)


def _round_dates(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    moments = above.astype(np.int64).astype("M8[us]")
    starts = [moments.astype(f"M8[{unit}]").astype("M8[us]").astype(np.int64) for unit in _CALENDAR_UNITS]
    return _last_within(np.array(starts, np.float64), below, above)


def _last_within(trials: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    chosen = above
    for trial, inside in zip(trials, (below < trials) & (trials <= above), strict=True):
        chosen = np.where(inside, trial, chosen)
    return chosen
