"""Each node's formula, in the user's units and rounded to what is printed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from plaintree.model.rounding import decimal, decimal_places
from plaintree.tree.linear.moments import Moments
from plaintree.tree.linear.select import best_terms, least_squares
from plaintree.tree.model import Formulas, Tree

#: A node's mean is better known than its slopes, and is pulled only this share as hard.
_MEAN_PULL = 0.3
#: The share of a node's noise by which rounding one number may move a prediction: in a plain fit; and at most
#: in a tuned one, where it is otherwise the standard error of the node's mean.
_PLAIN_PRECISION, _TUNED_PRECISION = 1e-3, 0.05
#: The noise of an exact fit counts as this share of the targets' spread.
_LEAST_NOISE = 1e-9
#: A fill moves only the rows with gaps, if there are any, so it is rounded this many times more coarsely.
_FILL_COARSENESS = 10
#: A range is widened in round steps, of which it spans at least this many. Finer ones would show the value of
#: the row at its end, and coarser ones would let a formula run far beyond its rows.
_STEPS_IN_RANGE = 8
#: Grains beyond these have no power of ten in float64.
_FINEST, _COARSEST = 1e-300, 1e300


@dataclass(frozen=True)
class _Fit:
    """A node's formula before rounding, on standard values and scaled targets."""

    moments: Moments
    mean: float
    terms: np.ndarray  # places among the candidates, best first
    slopes: np.ndarray  # one for each candidate
    unexplained: float  # the share of the squares that it leaves


class _PrintedTerm(NamedTuple):
    column: int = -1
    slope: float = 0.0
    low: float = 0.0
    high: float = 0.0
    fill: float = 0.0
    deviation: float = 0.0


class _Printed(NamedTuple):
    terms: list[_PrintedTerm]
    intercept: float
    floor: float
    ceiling: float
    mean: float


def with_formulas(
    tree: Tree, moments: list[Moments], y_unit: float, max_terms: int, directions: np.ndarray, shrinkage: float | None
) -> Tree:
    """Fit every node's formula, with slopes of the signs that `directions` allow. An empty node has its parent's.

    With `shrinkage`, a formula is pulled toward its parent's as if by that many rows lying exactly on it, and
    a term must earn its place. Terms are selected after the pull, so the limit on them still holds.
    """
    fitter = _Fitter(max_terms, directions[moments[0].candidates.columns], shrinkage)
    fits: list[_Fit] = []
    printed: list[_Printed] = []
    for index, (parent, count) in enumerate(zip(tree.parent.tolist(), tree.n_rows.tolist(), strict=True)):
        if not count:
            fits.append(fits[parent])
            printed.append(printed[parent])
            continue
        fit = fitter.fit(moments[index], tree.plain.item(index) / y_unit, count, fits[parent] if index else None)
        noise = tree.spread.item(index) * max(math.sqrt(fit.unexplained), _LEAST_NOISE)
        precision = _PLAIN_PRECISION if shrinkage is None else min(_TUNED_PRECISION, 1 / math.sqrt(count))
        # Moving intercepts can put leaves in order only if one range clips them all.
        y_range = moments[0 if directions.any() else index].y_range * y_unit
        fits.append(fit)
        printed.append(_printed(fit, y_unit, noise, precision, widened(*y_range)))
    return replace(tree, value=np.array([each.mean for each in printed]), formulas=_as_arrays(printed, max_terms))


@dataclass(frozen=True)
class _Fitter:
    max_terms: int
    signs: np.ndarray  # for each candidate: the sign that its slope must have, or 0
    shrinkage: float | None

    def fit(self, own: Moments, mean: float, count: int, parent: _Fit | None) -> _Fit:
        products = own.products.copy()
        if parent and self.shrinkage:
            here, there, pull = own.candidates, parent.moments.candidates, self.shrinkage / count
            gradient = parent.slopes / there.width
            expected = parent.mean + gradient @ (here.centre - there.centre)
            mean += (expected - mean) * (1 - 1 / (1 + _MEAN_PULL * pull))
            products += _prior_products(products, gradient * here.width, pull)

        terms, slopes, squares = self._select(products, 0.0)
        if self.shrinkage is not None and squares:
            residual_variance = squares / max(count - len(terms) - 1, 1)
            terms, slopes, squares = self._select(products, residual_variance)
        every_slope = np.zeros(own.n_candidates)
        every_slope[terms] = slopes
        return _Fit(own, mean, terms, every_slope, squares / (products[-1, -1] or 1.0))

    def _select(self, products: np.ndarray, price: float) -> tuple[np.ndarray, np.ndarray, float]:
        """Terms, slopes and the squares left. A column whose slope runs the wrong way is struck out of `products`."""
        while True:
            terms = best_terms(products, self.max_terms, price)
            slopes, squares = least_squares(products, terms)
            wrong = terms[slopes * self.signs[terms] < 0]
            if not len(wrong):
                return terms, slopes, squares
            products[wrong[-1]] = products[:, wrong[-1]] = 0.0


def _prior_products(products: np.ndarray, slopes: np.ndarray, pull: float) -> np.ndarray:
    """The products of imagined rows that each vary in one term alone, along its prior slope."""
    squares = pull * products.diagonal()[:-1]
    prior = np.diag(np.append(squares, squares @ slopes**2))
    prior[-1, :-1] = prior[:-1, -1] = squares * slopes
    return prior


def _printed(fit: _Fit, y_unit: float, noise: float, precision: float, limits: tuple[float, float]) -> _Printed:
    """Round the slopes, the fills, and the *typical* value, which the formula has at its fills."""
    own, grain = fit.moments, noise * precision
    terms, mean = [], float(fit.mean * y_unit)
    typical = mean
    for k in fit.terms.tolist():
        centre, width = own.scales.centre.item(k), own.scales.width.item(k)
        slope = rounded(fit.slopes.item(k) * y_unit / width, grain / width)
        if not slope:
            continue
        low, high = widened(own.low.item(k), own.high.item(k))
        fill_grain = min(precision * width, grain / abs(slope) if own.has_gaps[k] else math.inf)
        fill = min(max(rounded(centre, _FILL_COARSENESS * fill_grain), low), high)
        deviation = width * math.sqrt(own.products.item(k, k) / own.weight)
        terms.append(_PrintedTerm(own.scales.columns.item(k), slope, low, high, fill, deviation))
        typical += slope * (fill - centre)
    if not terms:
        mean = min(max(rounded(mean, grain), limits[0]), limits[1])
        return _Printed([], mean, *limits, mean)
    intercept = intercept_of(rounded(typical, grain), (term.slope for term in terms), (term.fill for term in terms))
    return _Printed(terms, intercept, *limits, mean)


def _as_arrays(printed: list[_Printed], max_terms: int) -> Formulas:
    padded = np.array([each.terms + [_PrintedTerm()] * (max_terms - len(each.terms)) for each in printed])
    by_term = {name: padded[:, :, place].copy() for place, name in enumerate(_PrintedTerm._fields)}
    by_term["column"] = by_term["column"].astype(np.int64)
    by_node = {name: np.array([getattr(each, name) for each in printed]) for name in ("intercept", "floor", "ceiling")}
    return Formulas(**by_term, **by_node)


def grain_places(grain: float) -> int:
    """The places of the largest power of ten that is at most `grain`."""
    return decimal_places(min(max(grain, _FINEST), _COARSEST))


def rounded(value: float, grain: float) -> float:
    return round(float(value), grain_places(grain))


@lru_cache(maxsize=4096)  # A node has the same ranges under every shrinkage.
def widened(low: float, high: float) -> tuple[float, float]:
    """A range rounded outward to multiples of a step. So it never crosses zero, nor 1 if it lies within 0 and 1."""
    if low == high:
        return float(low) + 0.0, float(high) + 0.0
    most = high / _STEPS_IN_RANGE - low / _STEPS_IN_RANGE
    power = Decimal(1).scaleb(-grain_places(most))
    step = power * (5 if most >= 5 * float(power) else 2 if most >= 2 * float(power) else 1)
    return float(math.floor(decimal(low) / step) * step) + 0.0, float(math.ceil(decimal(high) / step) * step) + 0.0


def intercept_of(typical: float, slopes: Iterable[float], fills: Iterable[float]) -> float:
    """The intercept that makes a formula `typical + slope * (x - fill) + ...`, exactly as those numbers print."""
    at_fills = sum(decimal(slope) * decimal(fill) for slope, fill in zip(slopes, fills, strict=True))
    return float(decimal(typical) - at_fills)
