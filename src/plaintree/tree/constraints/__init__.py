"""Make a tree's predictions monotone for every input, by moving its leaves as little as it takes.

Two leaves are *neighbours* if some row passes from one to the other as a constrained column crosses a threshold.
The tree is monotone when every two neighbours are in order. What moves is a leaf's *height*: its value, or its
formula's intercept.
"""

from dataclasses import replace

import numpy as np

from plaintree.model.rounding import decimal, decimal_places
from plaintree.runtime.jit import kernel
from plaintree.tree.constraints.neighbours import PAIR, Neighbours
from plaintree.tree.model import Formulas, Tree

#: An intercept moves in round steps of at most this share of the targets' spread, so that it stays short.
_STEP = 1e-3
#: Pairs are in order, and multipliers have converged, within these shares of the targets' spread.
_IN_ORDER, _CONVERGED = 1e-10, 1e-13
#: The rounds, and the passes over its pairs in each, that leave a large tree's R² within about 0.001 of the best.
_ROUNDS, _PASSES = 7, 30
#: A smaller tree goes on until it is settled, within this many rounds, visits to nodes, and pushes in a round.
_MOST_ROUNDS, _VISITS, _PUSHES = 40, 1_000_000, 1_000_000
#: Pushing further than one pair needs carries a change through a chain of leaves in fewer passes.
_OVERSHOOT = 1.5


def is_monotone(tree: Tree, directions: np.ndarray) -> bool:
    if tree.formulas is not None:
        formulas = tree.formulas.take(tree.leaves)
        if (formulas.slope * directions[formulas.column] < 0).any():
            return False
    return Neighbours(tree, directions).are_in_order(_heights(tree))


def made_monotone(tree: Tree, directions: np.ndarray) -> Tree:
    """Formulas must already have slopes of the right sign, and share one floor and ceiling."""
    neighbours, start = Neighbours(tree, directions), _heights(tree)
    heights = _isotonic_heights(tree, directions, start)
    if tree.formulas is None:
        return replace(tree, value=neighbours.lifted(heights.clip(start.min(), start.max())))
    formulas = _moved(tree.formulas, neighbours, heights, decimal_places(_STEP * (tree.spread[0] or 1.0)))
    constant = formulas.column[:, 0] < 0
    value = np.where(constant, formulas.intercept, tree.value + (formulas.intercept - start))
    return replace(tree, value=value.clip(formulas.floor, formulas.ceiling), formulas=formulas)


def _heights(tree: Tree) -> np.ndarray:
    return tree.value if tree.formulas is None else tree.formulas.intercept


def _moved(formulas: Formulas, neighbours: Neighbours, heights: np.ndarray, places: int) -> Formulas:
    """Formulas that are in order, with intercepts near `heights`, and moved by amounts of so many decimal places."""
    start, step = formulas.intercept, 10.0**-places
    moves = neighbours.lifted(start + np.rint((heights - start) / step) * step, step) - start
    printed = [decimal(old) + decimal(round(move, places)) for old, move in zip(start, moves.tolist(), strict=True)]
    return replace(formulas, intercept=neighbours.lifted(np.array(printed, float)))


def _isotonic_heights(tree: Tree, directions: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The heights in order that are nearest `start` by weighted least squares, as far as the rounds get.

    This is Hildreth's method. Each pair of neighbours is pushed apart by its Lagrange multiplier, which is zero unless
    they would otherwise be out of order. Pairs can be very many, so each round finds some that are out of order now,
    solves for those known, and forgets those whose multiplier is zero.
    """
    unit, heights = tree.spread[0] or 1.0, start.copy()
    inv_weight = tree.weight[0] / np.maximum(tree.weight, tree.weight[tree.weight > 0].min())
    upright, mirrored = Neighbours(tree, directions), Neighbours(_mirrored(tree), -directions)
    pairs = np.empty(0, PAIR)
    for done in range(_MOST_ROUNDS):
        if done >= _ROUNDS and upright.visits + mirrored.visits > _VISITS:
            break
        # A sweep finds one lower neighbour for each leaf. A leaf that is too low for many needs the mirror image.
        before = heights.copy()
        found = _push_mirrored(mirrored, heights, inv_weight) if done % 2 else upright.push_apart(heights, inv_weight)
        if np.abs(heights - before).max() <= _IN_ORDER * unit:
            break
        pairs = _merged(pairs[pairs["multiplier"] > 0], found)
        _hildreth_passes(heights, inv_weight, pairs, max(_PASSES, _PUSHES // len(pairs)), _CONVERGED * unit)
    return heights


def _mirrored(tree: Tree) -> Tree:
    """The tree whose formulas predict the opposite."""
    if (own := tree.formulas) is None:
        return tree
    opposite = replace(own, slope=-own.slope, intercept=-own.intercept, floor=-own.ceiling, ceiling=-own.floor)
    return replace(tree, formulas=opposite)


def _push_mirrored(mirrored: Neighbours, heights: np.ndarray, inv_weight: np.ndarray) -> np.ndarray:
    opposite = -heights
    pairs = mirrored.push_apart(opposite, inv_weight)
    heights[:] = -opposite
    pairs["lower"], pairs["upper"] = pairs["upper"].copy(), pairs["lower"].copy()
    return pairs


def _merged(known: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Each pair once, with its multipliers added up."""
    pairs = np.concatenate([known, found])
    keys = pairs["upper"].astype(np.int64) << 32 | pairs["lower"]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    merged = pairs[firsts]
    merged["multiplier"] = np.bincount(places, pairs["multiplier"])
    return merged


@kernel
def _hildreth_passes(
    heights: np.ndarray, inv_weight: np.ndarray, pairs: np.ndarray, passes: int, enough: float
) -> None:
    """Give each pair in turn the multiplier that just orders it, until no pair moves by more than `enough`."""
    for _ in range(passes):
        moved = 0.0
        for pair in pairs:
            lower, upper = pair.lower, pair.upper
            mobility = inv_weight[lower] + inv_weight[upper]  # how far a unit of the multiplier parts them
            violation = heights[lower] + pair.margin - heights[upper]
            change = max(_OVERSHOOT * violation / mobility, -pair.multiplier)
            pair.multiplier += change
            heights[lower] -= change * inv_weight[lower]
            heights[upper] += change * inv_weight[upper]
            moved = max(moved, abs(change) * mobility)
        if moved <= enough:
            return
