"""The weighted least-squares heights at which neighbours are in order, by Hildreth's method.

Each pair of neighbours is pushed apart by a force, which is zero unless they would otherwise be out of order.
Pairs can be very many, so each round finds some that are out of order now, balances the forces of those known,
and forgets those left with none.
"""

import numpy as np

from plaintree.fit.constraints.neighbours import PAIR, Neighbours
from plaintree.model.tree import Tree
from plaintree.runtime.jit import kernel

_MOST_ROUNDS = 30
#: Pairs are in order, and forces in balance, within these shares of the targets' spread.
_IN_ORDER, _BALANCED = 1e-10, 1e-13
#: Effort is bounded, so that time grows with the leaves: the visits to nodes that all searches may make for each
#: leaf, and the passes that a round makes over its pairs. A small tree gets the least amounts, which settle it.
_VISITS_A_LEAF, _LEAST_VISITS = 200, 2_000_000
_PASSES, _LEAST_PUSHES = 30, 1_000_000
#: Pushing further than one pair needs carries a force through a chain of leaves in fewer passes.
_OVERSHOOT = 1.5


def balanced(tree: Tree, neighbours: Neighbours, start: np.ndarray) -> np.ndarray:
    """Heights near `start` that are in order, but for what is left when the effort runs out."""
    unit, heights = tree.spread[0] or 1.0, start.copy()
    ease = tree.weight[0] / np.maximum(tree.weight, tree.weight[tree.weight > 0].min())
    most_visits = max(_VISITS_A_LEAF * len(tree.leaves), _LEAST_VISITS)
    pairs = np.empty(0, PAIR)
    for _ in range(_MOST_ROUNDS):
        before = heights.copy()
        found = neighbours.push_apart(heights, ease)
        if np.abs(heights - before).max() <= _IN_ORDER * unit:
            break
        pairs = _merged(pairs[pairs["force"] > 0], found)
        _balance(heights, ease, pairs, max(_PASSES, _LEAST_PUSHES // len(pairs)), _BALANCED * unit)
        if neighbours.visits > most_visits:
            break
    return heights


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
