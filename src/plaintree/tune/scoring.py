"""The held-out loss of a draft, at every size and shrinkage at once."""

from dataclasses import dataclass

import numpy as np

from plaintree.grow.records import POISSON, QUANTILE, Plan
from plaintree.predict import Router, evaluate
from plaintree.tree import Tree
from plaintree.tune.drafts import Draft
from plaintree.tune.folds import Fold


def row_losses(plan: Plan, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Squared error, Poisson deviance or twice the pinball loss, which at the median is the absolute error."""
    miss = y - predictions
    if plan.loss == QUANTILE:
        return 2 * miss * (plan.quantile - (miss < 0))
    if plan.loss == POISSON:
        return 2 * (y * np.log(np.maximum(y, 1e-300) / np.maximum(predictions, 1e-30)) - miss)
    return miss * miss


@dataclass(frozen=True)
class Trial:
    """A draft, and the fold whose other rows it grew on. Losses are sums, in scaled units."""

    draft: Draft
    fold: Fold

    def predictions(self, tree: Tree) -> np.ndarray:
        router = Router(tree)
        return router.predictions(self.fold.table, router.leaves(self.fold.table))

    def loss(self, predictions: np.ndarray) -> float:
        return float(self._losses(slice(None), predictions).sum())

    def losses(self, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        """The (sizes, shrinkages) losses. A split changes the loss by its children's less its own."""
        draft, tree = self.draft, self.draft.tree
        rows, nodes = _visits(tree, Router(tree).leaves(self.fold.table))

        def by_node(predictions: np.ndarray) -> np.ndarray:
            return np.bincount(nodes, self._losses(rows, predictions), len(tree))

        if draft.moments:
            formulas = (draft.estimated(shrinkage).formulas for shrinkage in shrinkages.tolist())
            own = np.column_stack([by_node(evaluate(each, self.fold.table, nodes, rows)) for each in formulas if each])
        elif draft.recipe.plan.loss == QUANTILE:
            own = np.column_stack([by_node(values[nodes]) for values in draft.shrunk(shrinkages).T])
        else:  # These losses part into that of the rows about their mean, and that of the mean.
            each = self.fold.weights[rows] if len(self.fold.weights) else np.ones(len(rows))
            weights, unit = np.bincount(nodes, each, len(tree)), draft.recipe.units.y
            means = np.bincount(nodes, each * (self.fold.y[rows] / unit), len(tree)) / np.maximum(weights, 1e-300)
            of_means = row_losses(draft.recipe.plan, means[:, None], draft.shrunk(shrinkages) / unit)
            own = by_node(means[nodes] * unit)[:, None] + weights[:, None] * of_means
        left = tree.left[draft.order]
        changes = np.vstack([own[:1], own[left] + own[left + 1] - own[draft.order]])
        return np.maximum(changes.cumsum(axis=0).take(sizes - 1, axis=0, mode="clip"), 0.0)

    def _losses(self, rows: np.ndarray | slice, predictions: np.ndarray) -> np.ndarray:
        recipe, fold = self.draft.recipe, self.fold
        losses = row_losses(recipe.plan, fold.y[rows] / recipe.units.y, predictions / recipe.units.y)
        return losses * fold.weights[rows] if len(fold.weights) else losses


def _visits(tree: Tree, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (row, node) on the way to each row's leaf."""
    rows, nodes = [np.arange(len(leaves), dtype=np.int32)], [leaves]
    while len(inner := np.flatnonzero(nodes[-1])):
        rows.append(rows[-1][inner])
        nodes.append(tree.parent[nodes[-1][inner]])
    return np.concatenate(rows), np.concatenate(nodes)
