"""How much of the fit each column accounts for."""

import numpy as np

from plaintree.tree import Tree


def importances(tree: Tree) -> np.ndarray:
    """Each column's share of the loss that the tree removes; all zero for a tree of one constant leaf.

    Under linear leaves the splits count for the differences between leaves, and the terms for the rest.
    """
    removed = np.bincount(tree.column + 1, tree.gain, len(tree.columns) + 1)[1:]
    if formulas := tree.formulas and tree.formulas.take(tree.leaves):
        # The training rows are gone, so a leaf's variation is shared out by how far each term can swing.
        unit = tree.spread[0] or 1.0
        swings = np.square(formulas.slope / unit * (formulas.high - formulas.low)) * (formulas.column >= 0)
        variation = tree.weight[tree.leaves] / tree.weight[0] * np.square(tree.spread[tree.leaves] / unit)
        credit = (
            swings
            * np.minimum(
                variation / np.maximum(swings.sum(axis=1), 1e-300),
                tree.weight[tree.leaves] / tree.weight[0] / 16,
            )[:, None]
        )
        removed += np.bincount(formulas.column.ravel() + 1, credit.ravel(), len(removed) + 1)[1:]
    return removed / (removed.sum() or 1.0)
