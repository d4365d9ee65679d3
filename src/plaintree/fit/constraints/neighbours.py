"""Sweep a tree's leaves from the lowest side to the highest, and put each in order with its highest lower neighbour.

Here x must not lower the prediction. C and D each touch the threshold x = 5, so their lower neighbours are in the
subtree across it. C meets A; D meets both A and B.

    z
    |   B   |
    |-------|   D
    |       |-------
    |   A   |   C
    +-------5------- x
"""

from typing import NamedTuple

import numpy as np

from plaintree.fit.constraints.regions import Region, enter, is_noted, meets, narrow, rewind, step_across, whole_region
from plaintree.model.settings import DEEPEST
from plaintree.model.tree import Tree
from plaintree.runtime.jit import Record, as_int, kernel, routine
from plaintree.table.routing import term_input

#: Two neighbours. `heights[upper] - heights[lower]` must be at least `margin`, and `force` pushes them apart.
PAIR = np.dtype([("lower", "i4"), ("upper", "i4"), ("margin", "f8"), ("force", "f8")])
_NODE = np.dtype(
    [
        ("top", "f8"),  # no leaf under it that has been swept predicts more
        ("parent", "i4"),
        ("left", "i4"),  # -1 in a leaf
        ("depth", "i4"),
        ("is_upper", "i4"),  # whether it is the side of a constrained split that must not be the lower
    ]
)
#: What a sweep does about two neighbours that are out of order: stop, lift the upper one, or push both.
_STOP, _LIFT, _PUSH = 0, 1, 2
_NO_EASE = np.empty(0)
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


class _Sweep(NamedTuple):
    nodes: np.ndarray  # _NODE
    heights: np.ndarray
    remedy: int
    step: float  # if above 0, a leaf is lifted by a multiple of it
    ease: np.ndarray  # how far a unit of force pushes each leaf
    pairs: np.ndarray  # PAIR: for each leaf, the neighbour that it was out of order with; `lower` is -1 for none
    waiting: np.ndarray  # the sweep's stack of nodes
    searched: np.ndarray  # that of the search for one leaf's neighbours
    steps_before: np.ndarray  # for each node in `searched`, the steps that the region had taken at its parent


class Neighbours:
    def __init__(self, tree: Tree, directions: np.ndarray) -> None:
        self.shapes, self.region = shapes_of(tree), whole_region(tree)
        self.nodes = np.zeros(len(tree), _NODE)
        self.nodes["parent"], self.nodes["left"] = tree.parent, tree.left
        for depth, layer in enumerate(tree.layers):
            self.nodes["depth"][layer] = depth
        branches = self.region.branches[1:]
        self.nodes["is_upper"][1:] = directions[branches["column"]] == np.where(branches["right"], 1, -1)
        self.visits = 0  # to nodes, in all searches so far

    def are_in_order(self, heights: np.ndarray) -> bool:
        return not len(self._sweep(heights.copy(), _STOP))

    def lifted(self, heights: np.ndarray, step: float = 0.0) -> np.ndarray:
        """The least heights, none below those given, at which every two neighbours are in order."""
        heights = heights.copy()
        self._sweep(heights, _LIFT, step=step)
        return heights

    def push_apart(self, heights: np.ndarray, ease: np.ndarray) -> np.ndarray:
        """Move both leaves of each pair that is found out of order, and return those pairs."""
        return self._sweep(heights, _PUSH, ease=ease)

    def _sweep(self, heights: np.ndarray, remedy: int, step: float = 0.0, ease: np.ndarray = _NO_EASE) -> np.ndarray:
        pairs = np.zeros(len(heights), PAIR)
        pairs["lower"], pairs["upper"] = -1, np.arange(len(heights))
        self.nodes["top"] = -np.inf
        stacks = np.empty((3, DEEPEST + 2), np.int64)
        sweep = _Sweep(self.nodes, heights, remedy, step, ease, pairs, *stacks)
        self.visits += _sweep_leaves(sweep, self.shapes, self.region)
        return pairs[pairs["lower"] >= 0]


@routine
def _search(sweep: _Sweep, shapes: Shapes, region: Region, start: int, leaf: int) -> int:
    """Look under `start` for a neighbour in the region that `leaf` must stand higher for. Returns the visits."""
    nodes, stack, steps_before, pair = sweep.nodes, sweep.searched, sweep.steps_before, sweep.pairs[leaf]
    needed, has_terms = _needed(sweep, leaf), shapes.terms.shape[1] > 0
    stack[0], steps_before[0], size, visits = start, region.n_steps[0], 1, 0
    while size:
        size -= 1
        node = stack[size]
        if nodes[node].top <= needed - shapes.fall[leaf]:
            continue
        visits += 1
        if region.n_steps[0] > steps_before[size]:
            rewind(region, steps_before[size])
        if node != start:
            must_narrow = has_terms or not is_noted(region, node)  # Formulas need to know where two leaves meet.
            if not (narrow(region, node) if must_narrow else meets(region, node)):
                continue
        left = as_int(nodes[node].left)
        if left >= 0:  # The higher child is taken first, which often rules out the other.
            right_is_higher = as_int(nodes[left + 1].top > nodes[left].top)
            stack[size], stack[size + 1] = left + 1 - right_is_higher, left + right_is_higher
            steps_before[size] = steps_before[size + 1] = region.n_steps[0]
            size += 2
            continue
        apart = margin(shapes, region.extents, sweep.heights, node, leaf) if has_terms else 0.0
        if sweep.heights[node] + apart > needed:
            needed, pair.lower, pair.margin = sweep.heights[node] + apart, node, apart
    return visits


@routine
def _needed(sweep: _Sweep, leaf: int) -> float:
    """The height that the neighbours found so far ask of a leaf."""
    pair = sweep.pairs[leaf]
    return sweep.heights[leaf] if pair.lower < 0 else sweep.heights[pair.lower] + pair.margin


@routine
def _find_highest_neighbour(sweep: _Sweep, shapes: Shapes, region: Region, leaf: int) -> int:
    """Search across each constrained threshold that the leaf's region touches from above. Returns the visits."""
    nodes, node, visits = sweep.nodes, leaf, 0
    while node:
        sibling = node + 1 if node % 2 else node - 1
        if nodes[node].is_upper and step_across(region, node):
            visits += _search(sweep, shapes, region, sibling, leaf)
            rewind(region, as_int(nodes[leaf].depth))
        node = as_int(nodes[node].parent)
    return visits


@routine
def _set_height(sweep: _Sweep, shapes: Shapes, leaf: int, height: float) -> None:
    """Move a leaf, and bring the tops of its ancestors up to date."""
    nodes, node, top = sweep.nodes, leaf, height + shapes.rise[leaf]
    sweep.heights[leaf] = height
    while nodes[node].top != top:
        nodes[node].top = top
        if not node:
            return
        node = as_int(nodes[node].parent)
        top = max(nodes[nodes[node].left].top, nodes[nodes[node].left + 1].top)


@routine
def _put_in_order(sweep: _Sweep, shapes: Shapes, leaf: int) -> None:
    heights, ease, pair = sweep.heights, sweep.ease, sweep.pairs[leaf]
    height, lower = _needed(sweep, leaf), as_int(pair.lower)
    if lower >= 0 and sweep.remedy == _PUSH:
        pair.force = (height - heights[leaf]) / (ease[lower] + ease[leaf])
        _set_height(sweep, shapes, lower, heights[lower] - pair.force * ease[lower])
        height = heights[leaf] + pair.force * ease[leaf]
    elif sweep.step > 0.0:
        height = heights[leaf] + np.ceil((height - heights[leaf]) / sweep.step) * sweep.step
    _set_height(sweep, shapes, leaf, height)


@kernel
def _sweep_leaves(sweep: _Sweep, shapes: Shapes, region: Region) -> int:
    """Walk the tree with the lower side of each split first, so that a leaf comes after its lower neighbours."""
    nodes, stack = sweep.nodes, sweep.waiting
    stack[0], size, visits = 0, 1, 0
    while size:
        size -= 1
        node = stack[size]
        if node:
            rewind(region, as_int(nodes[node].depth - 1))
            enter(region, node)
        left = as_int(nodes[node].left)
        if left >= 0:
            left_is_upper = nodes[left].is_upper
            stack[size], stack[size + 1] = left + 1 - left_is_upper, left + left_is_upper
            size += 2
        else:
            visits += _find_highest_neighbour(sweep, shapes, region, node)
            if sweep.remedy == _STOP and sweep.pairs[node].lower >= 0:
                break
            _put_in_order(sweep, shapes, node)
    rewind(region, as_int(0))
    return visits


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
