"""The weighted least-squares heights at which neighbours are in order, by Hildreth's method.

Each pair of neighbours is pushed apart by a force, which is zero unless they would otherwise be out of order.
Pairs can be very many, so each round finds some that are out of order now, balances the forces of those known,
and forgets those left with none.
"""

from dataclasses import replace

import numpy as np

from plaintree.fit.constraints.neighbours import PAIR, Neighbours
from plaintree.model.tree import Tree
from plaintree.runtime.jit import kernel

#: Pairs are in order, and forces in balance, within these shares of the targets' spread.
_IN_ORDER, _BALANCED = 1e-10, 1e-13
#: The rounds, and the passes over its pairs in each, that leave a large tree's R² within about 0.001 of the best.
_ROUNDS, _PASSES = 7, 30
#: A smaller tree goes on until it is settled, within this many rounds, visits to nodes, and pushes in a round.
_MOST_ROUNDS, _VISITS, _PUSHES = 40, 1_000_000, 1_000_000
#: Pushing further than one pair needs carries a force through a chain of leaves in fewer passes.
_OVERSHOOT = 1.5


def balanced(tree: Tree, directions: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Heights near `start` that are in order, but for what is left when the rounds run out."""
    unit, heights = tree.spread[0] or 1.0, start.copy()
    ease = tree.weight[0] / np.maximum(tree.weight, tree.weight[tree.weight > 0].min())
    upright, mirrored = Neighbours(tree, directions), Neighbours(_mirrored(tree), -directions)
    pairs = np.empty(0, PAIR)
    for done in range(_MOST_ROUNDS):
        if done >= _ROUNDS and upright.visits + mirrored.visits > _VISITS:
            break
        # A sweep finds one lower neighbour for each leaf. A leaf that is too low for many needs the mirror image.
        before = heights.copy()
        found = _push_mirrored(mirrored, heights, ease) if done % 2 else upright.push_apart(heights, ease)
        if np.abs(heights - before).max() <= _IN_ORDER * unit:
            break
        pairs = _merged(pairs[pairs["force"] > 0], found)
        _balance(heights, ease, pairs, max(_PASSES, _PUSHES // len(pairs)), _BALANCED * unit)
    return heights


def _mirrored(tree: Tree) -> Tree:
    """The tree whose formulas predict the opposite."""
    if (own := tree.formulas) is None:
        return tree
    opposite = replace(own, slope=-own.slope, intercept=-own.intercept, floor=-own.ceiling, ceiling=-own.floor)
    return replace(tree, formulas=opposite)


def _push_mirrored(mirrored: Neighbours, heights: np.ndarray, ease: np.ndarray) -> np.ndarray:
    opposite = -heights
    pairs = mirrored.push_apart(opposite, ease)
    heights[:] = -opposite
    pairs["lower"], pairs["upper"] = pairs["upper"].copy(), pairs["lower"].copy()
    return pairs


def _merged(known: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Each pair once, with its forces added up."""
    pairs = np.concatenate([known, found])
    keys = pairs["upper"].astype(np.int64) << 32 | pairs["lower"]
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    merged = pairs[firsts]
    merged["force"] = np.bincount(places, pairs["force"])
    return merged


@kernel
def _balance(heights: np.ndarray, ease: np.ndarray, pairs: np.ndarray, passes: int, enough: float) -> None:
    """Give each pair in turn the force that just orders it, until no pair moves by more than `enough`."""
    for _ in range(passes):
        moved = 0.0
        for pair in pairs:
            lower, upper = pair.lower, pair.upper
            give = ease[lower] + ease[upper]
            change = max(_OVERSHOOT * (heights[lower] + pair.margin - heights[upper]) / give, -pair.force)
            pair.force += change
            heights[lower] -= change * ease[lower]
            heights[upper] += change * ease[upper]
            moved = max(moved, abs(change) * give)
        if moved <= enough:
            return
