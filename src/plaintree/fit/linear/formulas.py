"""Each node's formula, in the user's units and rounded to what is printed."""

import math
from dataclasses import replace

import numpy as np

from plaintree.fit.linear.moments import Moments
from plaintree.fit.linear.select import best_terms, slopes_of
from plaintree.model.tree import Formulas, Tree

#: A node's mean is better known than its slopes, and is pulled only this share as hard.
_MEAN_PULL = 0.3


def with_formulas(
    tree: Tree, moments: list[Moments], y_unit: float, max_terms: int, directions: np.ndarray, shrinkage: float | None
) -> Tree:
    """Fit every node's formula, with slopes of the signs that `directions` allow.

    With `shrinkage`, a formula is pulled toward its parent's as if by that many rows lying exactly on it, and
    a term must earn its place. Terms are selected after the pull, so the limit on them still holds.
    """
    columns = moments[0].measured[: len(moments[0].products) - 1]
    signs, parents = directions[columns], tree.parent.tolist()
    slopes, means = np.zeros((len(tree), len(columns))), tree.plain / y_unit
    terms, ends = np.zeros((len(tree), 5, max_terms)), np.empty((len(tree), 3))
    terms[:, 0] = -1
    for index, (own, count) in enumerate(zip(moments, tree.n_rows.tolist(), strict=True)):
        if not count:
            terms[index], ends[index], means[index] = terms[parents[index]], ends[parents[index]], means[parents[index]]
            continue
        centre, width = own.centre[: len(columns)], own.width[: len(columns)]
        prior, pull = np.zeros(len(columns)), 0.0
        if index and shrinkage:
            parent, pull = parents[index], shrinkage / count
            gradient = slopes[parent] / moments[parent].width[: len(columns)]
            expected = means[parent] + gradient @ (centre - moments[parent].centre[: len(columns)])
            means[index] += (expected - means[index]) * (1 - 1 / (1 + _MEAN_PULL * pull))
            prior = gradient * width
        chosen, fitted, unexplained = _fit(_pulled(own.products, prior, pull), max_terms, signs, count, shrinkage)
        slopes[index, chosen] = fitted

        # Rounding moves a prediction by about a thousandth of the node's own noise.
        grain = tree.spread.item(index) * max(1e-3 * math.sqrt(unexplained), 1e-12)
        intercept = means[index] * y_unit
        for place, k in enumerate(chosen.tolist()):
            slope = _rounded(slopes[index, k] * y_unit / width[k], grain / width[k])
            fill = _rounded(centre[k], min(width[k] / 100, 10 * grain / abs(slope or 1e-300)))
            terms[index, :, place] = columns[k], slope, *_widened(own.low[k], own.high[k]), fill
            intercept -= slope * centre[k]
        # Between leaves, only one range for all can keep predictions in order.
        limits = _widened(*(moments[0 if directions.any() else index].y_range * y_unit))
        if len(chosen):
            ends[index] = _rounded(intercept, grain), *limits
        else:
            ends[index] = min(max(intercept, limits[0]), limits[1]), *limits
            means[index] = ends[index, 0] / y_unit
    column, *numbers = (terms[:, part].copy() for part in range(5))
    return replace(tree, value=means * y_unit, formulas=Formulas(column.astype(np.int64), *numbers, *ends.T.copy()))


def _pulled(products: np.ndarray, prior: np.ndarray, pull: float) -> np.ndarray:
    """Add, for each term, rows that vary in it alone and follow the `prior` slope."""
    added = pull * products.diagonal()[:-1]
    extra = np.diag(np.append(added, added @ prior**2))
    extra[-1, :-1] = extra[:-1, -1] = added * prior
    return products + extra


def _fit(
    products: np.ndarray, max_terms: int, signs: np.ndarray, count: int, shrinkage: float | None
) -> tuple[np.ndarray, np.ndarray, float]:
    """The terms, their slopes, and the share of the squares that they leave. `products` is used up."""
    price = 0.0
    while True:
        terms = best_terms(products, max_terms, price)
        slopes = slopes_of(products, terms)
        left = max(products[-1, -1] - slopes @ products[terms, -1], 0.0)
        if len(wrong := terms[slopes * signs[terms] < 0]):
            products[wrong[-1]] = products[:, wrong[-1]] = 0.0
        elif shrinkage is not None and not price and left:
            price = left / max(count - len(terms) - 1, 1)
        else:
            return terms, slopes, left / (products[-1, -1] or 1.0)


def _places(grain: float) -> int:
    return -math.floor(math.log10(min(max(grain, 1e-300), 1e300)))


def _rounded(value: float, grain: float) -> float:
    return round(float(value), _places(grain))


def _widened(low: float, high: float) -> tuple[float, float]:
    """A range rounded outward, by at most a hundredth of itself."""
    places = _places((high / 2 - low / 2) / 50)
    start, stop = round(float(low), places), round(float(high), places)
    start = start if start <= low else round(start - 10.0**-places, places)
    stop = stop if stop >= high else round(stop + 10.0**-places, places)
    return min(start, float(low)), max(stop, float(high))
