"""The round numbers at which a column may have a threshold or a knot."""

import math
from fractions import Fraction

import numpy as np

from plaintree.model.columns import Column

#: A column starts with at most this many bins. Finer ones fit little better, and the scans cost their square.
BINS = 30
#: Where the edges stand among the rows: closer together in the tails, where effects often bend.
_EVEN = np.arange(2 * BINS + 1) / (2 * BINS)
_RANKS = (_EVEN + (1 - np.cos(np.pi * _EVEN)) / 2 * 3) / 4
#: The outer knots go beyond all but this many rows, and only so far that a stray value cannot tilt a slope.
_STRAYS, _STRAY_REACH = 5, 0.5
#: To be round, an outer knot may go this share of that reach further.
_OVERHANG = 0.15
_CALENDAR_UNITS = ("ms", "s", "m", "h", "D", "M", "Y")


def column_edges(column: Column, ordered: np.ndarray, multiple: float) -> np.ndarray:
    """The ends of a column's bins, from its `ordered` values. The first and the last serve only as knots."""
    if not len(ordered) or ordered[0] == ordered[-1]:
        return np.zeros(2)
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    below, above = _windows(ordered, starts)
    (lowest, low), (high, highest) = _outer_windows(ordered)
    edges = round_within(column, np.append(below, [lowest, high]), np.append(above, [low, highest]), multiple)
    inner = _multiples_within(ordered, multiple) if multiple else None
    inner = edges[:-2] if inner is None else inner
    ranks, firsts = np.unique(ordered.searchsorted(inner), return_index=True)
    inner = inner[firsts[(ranks > 0) & (ranks < len(ordered))]]
    if not len(inner):
        return np.sort(edges[-2:])
    return np.concatenate([[min(edges[-2], inner[0])], inner, [max(edges[-1], inner[-1])]])


def _windows(ordered: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of values, such that an edge anywhere in `(below, above]` parts the rows about evenly."""
    distinct = np.append(ordered[0], ordered[starts])
    if len(distinct) <= BINS:
        return distinct[:-1], distinct[1:]
    # A frequent value counts only as much as earns it a bin of its own.
    counts = np.minimum(np.diff(starts, prepend=0, append=len(ordered)), 1.5 * len(ordered) / BINS)
    middles = counts.cumsum() - counts / 2
    places = middles.searchsorted(_RANKS[1::2] * counts.sum()).clip(0, len(distinct) - 1)
    return distinct[np.maximum(np.minimum(places[:-1], places[1:] - 1), 0)], distinct[np.maximum(places[1:], 1)]


def _outer_windows(ordered: np.ndarray) -> tuple[tuple[float, float], tuple[float, float]]:
    """Where the first and the last knot may stand."""
    strays = min(_STRAYS, len(ordered) // 4)
    lowest, low, high, highest = ordered[[0, strays, -1 - strays, -1]].tolist()
    reach = _STRAY_REACH * high - _STRAY_REACH * low or _STRAY_REACH * highest - _STRAY_REACH * lowest
    lowest, highest = max(lowest, low - reach), min(highest, high + reach)
    largest = np.finfo(float).max
    before, after = max(lowest - _OVERHANG * reach, -largest), min(highest + _OVERHANG * reach, largest)
    return (before, lowest), (math.nextafter(highest, -math.inf), after)


def _multiples_within(ordered: np.ndarray, multiple: float) -> np.ndarray | None:
    """All the multiples that part the values, if they are few."""
    first, last = float(ordered[0]) / multiple, float(ordered[-1]) / multiple
    return _times(np.floor(first) + np.arange(BINS + 2), multiple) if last - first < BINS else None


def round_within(column: Column, below: np.ndarray, above: np.ndarray, multiple: float) -> np.ndarray:
    """The roundest number or date in each `(below, above]`. Given a `multiple`, one of its multiples, there or near."""
    with np.errstate(all="ignore"):  # A value that overflows is outside its window, and so is not taken.
        if multiple:
            return _times(np.floor(above / multiple + 1e-9), multiple)
        return _round_dates(below, above) if column.kind == "date" else _round_numbers(below, above)


def _times(wholes: np.ndarray, multiple: float) -> np.ndarray:
    """Multiples as they are written: three times 0.1 is 0.3."""
    exact = Fraction(repr(float(multiple)))
    return wholes * float(exact.numerator) / float(exact.denominator)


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
