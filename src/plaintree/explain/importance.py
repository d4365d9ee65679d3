"""How much of the fit each input column accounts for."""

import numpy as np

from plaintree.model.fitted import Model, Predictor
from plaintree.model.tree import Formulas, Tree

#: Few real targets are explained this well, and by one column to this share, unless it is the target in other terms.
_LEAK_SCORE, _LEAK_SHARE = 0.95, 0.995


def leak_text(model: Model) -> str | None:
    """A sentence, where one column among several gives the target by itself."""
    if not model.tuning or model.tuning.chosen.score < _LEAK_SCORE:
        return None
    shares, offered = importances(model.predictor), sum(column.kind != "ignore" for column in model.inputs)
    if offered < 2 or shares.max() < _LEAK_SHARE:
        return None
    return (
        f"{model.inputs[shares.argmax()].name!r} alone all but gives the target, so it may be a leak. "
        "If it is worked out from the target, or is not known in advance, leave it out."
    )


def importances(predictor: Predictor) -> np.ndarray:
    """Each input's share of the loss that the model removes, with its date parts'. All zero for a constant."""
    columns = predictor.columns
    credit = _tree_credit(predictor) if isinstance(predictor, Tree) else np.array(predictor.importances)
    sources = [column.part.source if column.part else place for place, column in enumerate(columns)]
    by_input = np.bincount(sources, credit)
    return by_input / (by_input.sum() or 1.0)


def _tree_credit(tree: Tree) -> np.ndarray:
    column, credit = tree.column, tree.gain
    if tree.formulas is not None and tree.spread[0]:
        formulas = tree.formulas.take(tree.leaves)
        column = np.append(column, formulas.column)
        credit = np.append(np.maximum(credit, _between_children(tree)), _within_leaves(tree, formulas))
    return np.bincount(column + 1, credit, len(tree.columns) + 1)[1:]


def _between_children(tree: Tree) -> np.ndarray:
    """The share of the targets' variance that lies between the means of each node's children."""
    shifts = (tree.plain[1:] - tree.plain[tree.parent[1:]]) / tree.spread[0]
    return np.bincount(tree.parent[1:], tree.weight[1:] / tree.weight[0] * shifts**2, len(tree))


def _within_leaves(tree: Tree, formulas: Formulas) -> np.ndarray:
    """Each term's share of the targets' variance. Terms that offset one another share what their leaf has."""
    by_term = np.square(formulas.slope * formulas.deviation / tree.spread[0])
    claimed, available = by_term.sum(axis=1), np.square(tree.spread[tree.leaves] / tree.spread[0])
    granted = np.divide(available, claimed, out=np.ones(len(claimed)), where=claimed > available)
    return by_term * (granted * tree.weight[tree.leaves] / tree.weight[0])[:, None]
