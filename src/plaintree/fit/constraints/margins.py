"""How far one linear leaf's intercept must stand above its neighbour's, for its formula never to be the lower."""

from typing import NamedTuple

import numpy as np

from plaintree.model.tree import Tree
from plaintree.runtime.jit import Record, routine
from plaintree.table.routing import term_input

_TERM = np.dtype([("column", "i8"), ("slope", "f8"), ("low", "f8"), ("high", "f8"), ("fill", "f8")])
#: Adding up a formula rounds by less than this share of its largest part.
_ROUNDING = 1e-13


class Shapes(NamedTuple):
    """What each node's formula adds to its height. Constants have no terms and no limits."""

    terms: np.ndarray  # _TERM, (nodes, terms); unused ones have column -1
    floor: np.ndarray
    ceiling: np.ndarray
    rounding: np.ndarray  # the most by which adding up the formula errs
    rise: np.ndarray  # the most by which its prediction can be above its height
    fall: np.ndarray  # and below it


def shapes_of(tree: Tree) -> Shapes:
    formulas = tree.formulas
    if formulas is None:
        zeros, unlimited = np.zeros(len(tree)), np.full(len(tree), np.inf)
        return Shapes(np.empty((len(tree), 0), _TERM), -unlimited, unlimited, zeros, zeros, zeros)
    terms = np.empty(formulas.column.shape, _TERM)
    for name in _TERM.names or ():
        terms[name] = getattr(formulas, name)
    extremes = formulas.slope * np.array([formulas.low, formulas.high, formulas.fill])
    size = np.abs(extremes).max(axis=0).sum(axis=1) + np.abs([formulas.floor, formulas.ceiling]).max(axis=0)
    rounding = np.where(formulas.column[:, 0] < 0, 0.0, _ROUNDING * size)
    rise = np.maximum(extremes.max(axis=0).sum(axis=1), formulas.floor - formulas.intercept) + rounding
    fall = np.maximum(-extremes.min(axis=0).sum(axis=1), formulas.intercept - formulas.ceiling) + rounding
    return Shapes(terms, formulas.floor, formulas.ceiling, rounding, rise, fall)


@routine
def _amount(terms: np.ndarray, column: int, x: float) -> float:
    """What a formula adds for the value `x` of one column."""
    for term in terms:
        if term.column == column:
            return term.slope * term_input(x, term.low, term.high, term.fill)
    return 0.0


@routine
def _peak(these: np.ndarray, those: np.ndarray, term: Record, extent: Record) -> float:
    """The most by which `these` terms exceed `those` in the column of `term`: for a gap, or at an end or its kinks."""
    column, peak = term.column, -np.inf
    if extent.missing:
        peak = _amount(these, column, np.nan) - _amount(those, column, np.nan)
    if extent.low < extent.high:
        for point in (extent.low, extent.high, term.low, term.high):
            x = min(max(point, extent.low), extent.high)
            peak = max(peak, _amount(these, column, x) - _amount(those, column, x))
    return peak


@routine
def _excess(these: np.ndarray, those: np.ndarray, extents: np.ndarray) -> float:
    """The most by which the sum of `these` terms exceeds that of `those`. Each column peaks on its own."""
    excess = 0.0
    for term in these:
        if term.column >= 0:
            peak = _peak(these, those, term, extents[term.column])
            for twin in those:
                if twin.column == term.column:
                    peak = max(peak, _peak(these, those, twin, extents[term.column]))
            excess += peak
    for term in those:
        counted = term.column < 0
        for twin in these:
            counted |= twin.column == term.column
        if not counted:
            excess += _peak(these, those, term, extents[term.column])
    return excess


@routine
def margin(shapes: Shapes, extents: np.ndarray, heights: np.ndarray, lower: int, upper: int) -> float:
    """The least `heights[upper] - heights[lower]` that keeps two neighbours in order within the `extents`.

    Where their limits differ, those can settle it: minus infinity means in order, and infinity that they may not be.
    """
    below, above, floor, ceiling = shapes.terms[lower], shapes.terms[upper], shapes.floor, shapes.ceiling
    if floor[lower] != floor[upper] or ceiling[lower] != ceiling[upper]:
        highest = heights[lower] + _excess(below, above[:0], extents) + shapes.rounding[lower]
        lowest = heights[upper] - _excess(below[:0], above, extents) - shapes.rounding[upper]
        highest = min(max(highest, floor[lower]), ceiling[lower])
        lowest = min(max(lowest, floor[upper]), ceiling[upper])
        if highest <= lowest:
            return -np.inf
        if floor[lower] > lowest or highest > ceiling[upper]:
            return np.inf
    return _excess(below, above, extents) + shapes.rounding[lower] + shapes.rounding[upper]
