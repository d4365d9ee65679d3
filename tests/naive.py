"""Slow, obvious references. Nothing here calls the code under test."""

from fractions import Fraction
from itertools import combinations

import numpy as np


def loss(y, w, criterion="squared_error", quantile=0.5, power=1.5):
    """The least loss of one constant; infinite where a deviance would have to predict zero."""
    if criterion in ("absolute_error", "quantile"):
        order = np.argsort(y)
        value = y[order][np.searchsorted(np.cumsum(w[order]), quantile * w.sum() * (1 - 1e-14))]
        return float(w @ np.maximum(quantile * (y - value), (quantile - 1) * (y - value)))
    mean = w @ y / w.sum()
    if criterion == "squared_error":
        return float(w @ (y - mean) ** 2)
    if not mean:
        return np.inf
    if criterion == "gamma":
        return 2 * float(w @ np.log(mean / y))
    if criterion == "tweedie":
        return 2 * float(w @ (y ** (2 - power) - mean ** (2 - power))) / ((1 - power) * (2 - power))
    return 2 * float(w[y > 0] @ (y[y > 0] * np.log(y[y > 0] / mean)))


def partitions(x, categorical, one_level=False):
    """Every way that one column may part its rows, as masks."""
    gaps = np.isnan(x)
    values = np.unique(x[~gaps])
    if not categorical:
        sides = [x >= value for value in values[1:]]
    else:
        sizes = [1] if one_level else range(1, len(values))
        sides = [np.isin(x, chosen) for size in sizes for chosen in combinations(values, size)]
    return [*sides, *(side | gaps for side in sides if gaps.any()), gaps]


def least_split_loss(X, y, w, categorical, min_rows=1, one_level=False, **criterion):
    """The lowest loss that any one split reaches; infinite where there is none."""
    best = np.inf
    for x, by_set in zip(X.T, categorical, strict=True):
        if len(y) > 200 and not by_set and criterion.get("criterion") not in ("absolute_error", "quantile"):
            sides = [_best_threshold(x, y, w, min_rows, gap, **criterion) for gap in (-np.inf, np.inf)]
        else:
            sides = partitions(x, by_set, one_level)
        for side in sides:
            if min_rows <= side.sum() <= len(y) - min_rows:
                best = min(best, loss(y[side], w[side], **criterion) + loss(y[~side], w[~side], **criterion))
    return best


def _best_threshold(x, y, w, min_rows, gap, criterion="squared_error", power=1.5):
    """The best of all thresholds by a full sort and running sums, with gaps sorted to one end."""
    x = np.where(np.isnan(x), gap, x)
    order = np.argsort(x)
    y = y[order].astype(np.longdouble) - (y.mean() if criterion == "squared_error" else 0)
    w = w[order].astype(np.longdouble)
    weights, totals = ([np.cumsum(a)[:-1], np.cumsum(a[::-1])[::-1][1:]] for a in (w, w * y))
    term = {
        "squared_error": lambda c, s: s * s / c,
        "poisson": lambda c, s: s * np.log(s / c),
        "gamma": lambda c, s: -c * np.log(s / c),
        "tweedie": lambda c, s: np.where(s > 0, -c * (s / c) ** (2 - power), np.nan),
    }[criterion]
    with np.errstate(all="ignore"):
        terms = list(map(term, weights, totals))
    score, counts = terms[0] + terms[1], np.arange(1, len(y))
    allowed = (x[order][1:] > x[order][:-1]) & (counts >= min_rows) & (len(y) - counts >= min_rows) & ~np.isnan(score)
    return x >= x[order][1 + np.argmax(np.where(allowed, score, -np.inf))]


def threshold(low, high):
    """The decimal of fewest digits in (midpoint, high], nearest the midpoint, in exact fractions."""
    top = Fraction(repr(high))
    middle = (Fraction(repr(low)) + top) / 2
    if low + 1 == high and low == int(low):
        return high
    if middle < 0 <= top:
        return 0.0
    near = int(np.floor(np.log10(abs(float(middle)) or high)))
    for digits in range(1, 18):
        found = []
        for exponent in range(near - digits - (1 if middle else -1), near - digits + 4):
            whole = middle // Fraction(10) ** exponent + 1
            if abs(whole) <= 10**digits and whole * Fraction(10) ** exponent <= top:
                found.append(whole * Fraction(10) ** exponent)
        if found:
            return float(min(found)) if float(min(found)) > low else high
    return high


def steps_in(x, step):
    """How many whole steps each value holds as it prints, in exact fractions."""
    return np.array(
        [value if value != value else Fraction(repr(value)) // Fraction(repr(step)) for value in x.tolist()]
    )
