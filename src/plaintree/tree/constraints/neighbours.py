"""Sweep a tree's leaves from the lowest side to the highest, and put each in order with its highest lower neighbour.

Here x must not lower the prediction. C and D each touch the threshold x = 5, so their lower neighbours are in the
subtree across it. C meets A; D meets both A and B.

    z
    |   B   |
    |-------|   D
    |       |-------
    |   A   |   C
    +-------5------- x

A *region* is all the inputs that can take a path down the tree. It is narrowed step by step, and restored on the way
back. A *margin* is how far one linear leaf's intercept must stand above its neighbour's, never to predict less.
"""

from typing import NamedTuple

import numpy as np

from plaintree.model.settings import DEEPEST
from plaintree.runtime.jit import Record, as_int, greater, kernel, lesser, routine
from plaintree.tree.model import Tree
from plaintree.tree.routing import term_input

#: Two neighbours. `heights[upper] - heights[lower]` is held to at least `margin` by a Lagrange `multiplier`.
PAIR = np.dtype([("lower", "i4"), ("upper", "i4"), ("margin", "f8"), ("multiplier", "f8")])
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
_NO_WEIGHTS = np.empty(0)
_TERM = np.dtype([("column", "i8"), ("slope", "f8"), ("low", "f8"), ("high", "f8"), ("fill", "f8")])
#: Adding up a formula rounds by less than this share of its largest part.
_ROUNDING = 1e-13
#: The values of one column that are still in play: `low <= x < high`, and a gap if `missing`.
EXTENT = np.dtype([("low", "f8"), ("high", "f8"), ("missing", "i8")])
#: The test that leads into a node from its parent.
BRANCH = np.dtype(
    [
        ("threshold", "f8"),
        ("set_start", "i8"),
        ("set_stop", "i8"),
        ("column", "i4"),
        ("right", "i2"),
        ("missing", "i2"),  # whether a gap takes it
        ("extent", EXTENT),  # of its column, after the whole path to it; see `_enter`
    ]
)
#: A path to a leaf, a step across a threshold, and a path to a leaf on its far side.
_MOST_STEPS = 2 * DEEPEST + 1
#: Each node notes the levels that reach it, if they fit in so many words.
_MOST_NOTED_WORDS = 4


class Shapes(NamedTuple):
    """What each node's formula adds to its height. Constants have no terms and no limits."""

    terms: np.ndarray  # _TERM, (nodes, terms); unused ones have column -1
    floor: np.ndarray
    ceiling: np.ndarray
    rounding: np.ndarray  # the most by which adding up the formula errs
    rise: np.ndarray  # the most by which its prediction can be above its height
    fall: np.ndarray  # and below it


class Region(NamedTuple):
    branches: np.ndarray  # BRANCH, one for each node
    set_codes: np.ndarray
    extents: np.ndarray  # EXTENT, one for each column
    words: np.ndarray  # for the columns split by sets: a bit for each level that is in play, and one for unseen ones
    word_start: np.ndarray  # (columns + 1,)
    noted_words: np.ndarray  # for each node, the `words` of its branch's column; see `_enter`
    n_steps: np.ndarray  # (1,): the steps taken so far. For each, the column that it narrowed and its state before:
    saved_columns: np.ndarray
    saved_extents: np.ndarray
    saved_words: np.ndarray


class _Sweep(NamedTuple):
    nodes: np.ndarray  # _NODE
    heights: np.ndarray
    remedy: int
    step: float  # if above 0, a leaf is lifted by a multiple of it
    inv_weight: np.ndarray  # how far a unit of a multiplier pushes each leaf
    pairs: np.ndarray  # PAIR: for each leaf, the neighbour that it was out of order with; `lower` is -1 for none
    waiting: np.ndarray  # the sweep's stack of nodes
    searched: np.ndarray  # that of the search for one leaf's neighbours
    steps_before: np.ndarray  # for each node in `searched`, the steps that the region had taken at its parent


class Neighbours:
    def __init__(self, tree: Tree, directions: np.ndarray) -> None:
        self.shapes, self.region = _shapes_of(tree), _whole_region(tree)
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

    def push_apart(self, heights: np.ndarray, inv_weight: np.ndarray) -> np.ndarray:
        """Move both leaves of each pair that is found out of order, and return those pairs."""
        return self._sweep(heights, _PUSH, inv_weight=inv_weight)

    def _sweep(
        self, heights: np.ndarray, remedy: int, step: float = 0.0, inv_weight: np.ndarray = _NO_WEIGHTS
    ) -> np.ndarray:
        pairs = np.zeros(len(heights), PAIR)
        pairs["lower"], pairs["upper"] = -1, np.arange(len(heights))
        self.nodes["top"] = -np.inf
        stacks = np.empty((3, DEEPEST + 2), np.int64)
        sweep = _Sweep(self.nodes, heights, remedy, step, inv_weight, pairs, *stacks)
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
            _rewind(region, steps_before[size])
        if node != start:
            must_narrow = has_terms or not _is_noted(region, node)  # Formulas need to know where two leaves meet.
            if not (_narrow(region, node) if must_narrow else _meets(region, node)):
                continue
        left = as_int(nodes[node].left)
        if left >= 0:  # The higher child is taken first, which often rules out the other.
            right = left + 1
            stack[size], stack[size + 1] = (left, right) if nodes[right].top > nodes[left].top else (right, left)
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
        if nodes[node].is_upper and _step_across(region, node):
            visits += _search(sweep, shapes, region, sibling, leaf)
            _rewind(region, as_int(nodes[leaf].depth))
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
    heights, inv_weight, pair = sweep.heights, sweep.inv_weight, sweep.pairs[leaf]
    height, lower = _needed(sweep, leaf), as_int(pair.lower)
    if lower >= 0 and sweep.remedy == _PUSH:
        pair.multiplier = (height - heights[leaf]) / (inv_weight[lower] + inv_weight[leaf])
        _set_height(sweep, shapes, lower, heights[lower] - pair.multiplier * inv_weight[lower])
        height = heights[leaf] + pair.multiplier * inv_weight[leaf]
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
            _rewind(region, as_int(nodes[node].depth - 1))
            _enter(region, node)
        left = as_int(nodes[node].left)
        if left >= 0:
            right = left + 1
            stack[size], stack[size + 1] = (left, right) if nodes[left].is_upper else (right, left)
            size += 2
        else:
            visits += _find_highest_neighbour(sweep, shapes, region, node)
            if sweep.remedy == _STOP and sweep.pairs[node].lower >= 0:
                break
            _put_in_order(sweep, shapes, node)
    _rewind(region, as_int(0))
    return visits


def _shapes_of(tree: Tree) -> Shapes:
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


def _whole_region(tree: Tree) -> Region:
    parents, branches = tree.parent, np.zeros(len(tree), BRANCH)
    branches["column"], branches["threshold"] = tree.column[parents], tree.threshold[parents]
    branches["set_start"], branches["set_stop"] = tree.set_start[parents], tree.set_start[parents + 1]
    branches["right"][2::2] = 1
    branches["missing"] = tree.missing_right[parents] == branches["right"]
    n_words = [(len(column.levels) // 64 + 1) * column.splits_by_set for column in tree.columns]
    return Region(
        branches,
        tree.set_codes,
        extents=np.array([(-np.inf, np.inf, True)] * len(tree.columns), EXTENT),
        words=np.full(sum(n_words), -1),
        word_start=np.cumsum([0, *n_words]),
        noted_words=np.empty((len(tree), min(max(n_words), _MOST_NOTED_WORDS)), np.int64),
        n_steps=np.zeros(1, np.int64),
        saved_columns=np.empty(_MOST_STEPS, np.int64),
        saved_extents=np.empty(_MOST_STEPS, EXTENT),
        saved_words=np.empty((_MOST_STEPS, max(n_words)), np.int64),
    )


@routine
def _save(region: Region, column: int) -> int:
    """Begin a step that narrows `column`, and return its number."""
    step, start = region.n_steps[0], region.word_start[column]
    region.n_steps[0] = step + 1
    region.saved_columns[step] = column
    region.saved_extents[step] = region.extents[column]
    for word in range(region.word_start[column + 1] - start):
        region.saved_words[step, word] = region.words[start + word]
    return step


@routine
def _rewind(region: Region, n_steps: int) -> None:
    """Undo all but the first `n_steps`."""
    for step in range(region.n_steps[0] - 1, n_steps - 1, -1):
        column = region.saved_columns[step]
        start = region.word_start[column]
        region.extents[column] = region.saved_extents[step]
        for word in range(region.word_start[column + 1] - start):
            region.words[start + word] = region.saved_words[step, word]
    region.n_steps[0] = n_steps


@routine
def _narrow(region: Region, node: int) -> bool:
    """Keep the inputs that go to `node` from its parent, and say whether any are left."""
    branch = region.branches[node]
    column = as_int(branch.column)
    step, extent = _save(region, column), region.extents[column]
    extent.missing &= branch.missing
    words = region.words[region.word_start[column] : region.word_start[column + 1]]
    if not len(words):
        if branch.right:
            extent.low = max(extent.low, branch.threshold)
        else:
            extent.high = min(extent.high, branch.threshold)
        return extent.low < extent.high or extent.missing != 0

    for word in range(len(words)):
        words[word] = 0
    for code in region.set_codes[branch.set_start : branch.set_stop]:
        words[code >> 6] |= 1 << (code & 63)
    any_left = extent.missing != 0
    for word in range(len(words)):
        words[word] = region.saved_words[step, word] & (words[word] if branch.right else ~words[word])
        any_left |= words[word] != 0
    return any_left


@routine
def _enter(region: Region, node: int) -> None:
    """Narrow the region of a node's parent to the node's own, and note for `_meets` what is left of that column."""
    _narrow(region, node)
    branch = region.branches[node]
    left_over, noted = region.extents[branch.column], branch.extent
    noted.low, noted.high, noted.missing = left_over.low, left_over.high, left_over.missing
    words = region.words[region.word_start[branch.column] : region.word_start[branch.column + 1]]
    for word in range(len(words) if _is_noted(region, node) else 0):
        region.noted_words[node, word] = words[word]


@routine
def _is_noted(region: Region, node: int) -> bool:
    column = region.branches[node].column
    return region.word_start[column + 1] - region.word_start[column] <= _MOST_NOTED_WORDS


@routine
def _meets(region: Region, node: int) -> bool:
    """What `_narrow` would say of a node that has been entered and noted, without a step that must be undone."""
    branch = region.branches[node]
    extent, noted = region.extents[branch.column], branch.extent
    words = region.words[region.word_start[branch.column] : region.word_start[branch.column + 1]]
    shared = extent.missing & noted.missing
    for word in range(len(words)):
        shared |= words[word] & region.noted_words[node, word]
    return shared != 0 or (not len(words) and greater(extent.low, noted.low) < lesser(extent.high, noted.high))


@routine
def _step_across(region: Region, node: int) -> bool:
    """If the region touches the threshold that leads to `node`, move it to the sliver just across, and say so."""
    branch = region.branches[node]
    column, threshold = as_int(branch.column), branch.threshold
    extent = region.extents[column]
    edge = extent.low if branch.right else extent.high
    if edge != threshold or threshold == np.inf or extent.low >= extent.high:
        return False
    _save(region, column)
    extent.low = np.nextafter(threshold, -np.inf) if branch.right else threshold
    extent.high = threshold if branch.right else np.nextafter(threshold, np.inf)
    extent.missing = 0
    return True
