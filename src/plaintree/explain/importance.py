"""How much of the fit each column accounts for."""

import numpy as np

from plaintree.model.tree import Formulas, Tree


def importances(tree: Tree) -> np.ndarray:
    """Each column's share of the loss that the tree removes; all zero for a tree of one constant leaf."""
    column, credit = tree.column, tree.gain
    if tree.formulas is not None and tree.spread[0]:
        formulas = tree.formulas.take(tree.leaves)
        column = np.append(column, formulas.column)
        credit = np.append(np.maximum(credit, _between_children(tree)), _within_leaves(tree, formulas))
    removed = np.bincount(column + 1, credit, len(tree.columns) + 1)[1:]
    return removed / (removed.sum() or 1.0)


def _between_children(tree: Tree) -> np.ndarray:
    shifts = (tree.plain[1:] - tree.plain[tree.parent[1:]]) / tree.spread[0]
    return np.bincount(tree.parent[1:], tree.weight[1:] / tree.weight[0] * shifts**2, len(tree))


def _within_leaves(tree: Tree, formulas: Formulas) -> np.ndarray:
    """Each term's share of the variance. The rows are gone, so a quarter of its range stands for its deviation."""
    swings = np.square(formulas.slope * (formulas.high / 4 - formulas.low / 4) / tree.spread[0])
    variance = np.square(tree.spread[tree.leaves] / tree.spread[0])
    shares = tree.weight[tree.leaves] / tree.weight[0] * np.minimum(variance / (swings.sum(axis=1) + 1e-300), 1)
    return swings * shares[:, None]
