"""Make a tree's predictions monotone for every input, by moving its leaves as little as it takes.

Two leaves are *neighbours* if some row passes from one to the other as a constrained column crosses a threshold.
The tree is monotone when every two neighbours are in order. What moves is a leaf's *height*: its value, or its
formula's intercept.
"""

from dataclasses import replace

import numpy as np

from plaintree.fit.constraints.forces import balanced
from plaintree.fit.constraints.neighbours import Neighbours
from plaintree.fit.linear.rounding import decimal, decimal_places
from plaintree.model.tree import Formulas, Tree

#: An intercept moves in round steps of at most this share of the targets' spread, so that it stays short.
_STEP = 1e-3


def is_monotone(tree: Tree, directions: np.ndarray) -> bool:
    if tree.formulas is not None:
        formulas = tree.formulas.take(tree.leaves)
        if (formulas.slope * directions[formulas.column] < 0).any():
            return False
    return Neighbours(tree, directions).are_in_order(_heights(tree))


def made_monotone(tree: Tree, directions: np.ndarray) -> Tree:
    """Formulas must already have slopes of the right sign, and share one floor and ceiling."""
    neighbours, start = Neighbours(tree, directions), _heights(tree)
    heights = balanced(tree, directions, start)
    if tree.formulas is None:
        return replace(tree, value=neighbours.lifted(heights.clip(start.min(), start.max())))
    formulas = _moved(tree.formulas, neighbours, heights, decimal_places(_STEP * tree.spread[0]))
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
