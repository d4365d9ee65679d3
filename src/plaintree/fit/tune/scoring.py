"""The held-out loss of a draft, at every size and shrinkage at once."""

from dataclasses import dataclass

import numpy as np

from plaintree.fit.draft import Draft
from plaintree.fit.shrinkage import shrunk_values
from plaintree.fit.tune.folds import Fold
from plaintree.model.tree import Tree
from plaintree.table.routing import Router, evaluate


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
        draft, tree, loss = self.draft, self.draft.tree, self.draft.plan.criterion
        rows, nodes = _visits(tree, Router(tree).leaves(self.fold.table))

        def by_node(predictions: np.ndarray) -> np.ndarray:
            return np.bincount(nodes, self._losses(rows, predictions), len(tree))

        if draft.moments:
            formulas = (draft.estimated(shrinkage).formulas for shrinkage in shrinkages.tolist())
            own = np.column_stack([by_node(evaluate(each, self.fold.table, nodes, rows)) for each in formulas if each])
        elif not loss.from_sums:
            own = np.column_stack([by_node(values[nodes]) for values in shrunk_values(tree, loss, shrinkages).T])
        else:  # These losses part into that of the rows about their mean, and that of the mean.
            each = self.fold.weights[rows] if len(self.fold.weights) else np.ones(len(rows))
            weights, unit = np.bincount(nodes, each, len(tree)), draft.plan.units.y
            means = np.bincount(nodes, each * (self.fold.y[rows] / unit), len(tree)) / np.maximum(weights, 1e-300)
            of_means = loss.row_losses(means[:, None], shrunk_values(tree, loss, shrinkages) / unit)
            own = by_node(means[nodes] * unit)[:, None] + weights[:, None] * of_means
        left = tree.left[draft.order]
        changes = np.vstack([own[:1], own[left] + own[left + 1] - own[draft.order]])
        return np.maximum(changes.cumsum(axis=0).take(sizes - 1, axis=0, mode="clip"), 0.0)

    def _losses(self, rows: np.ndarray | slice, predictions: np.ndarray) -> np.ndarray:
        plan, fold = self.draft.plan, self.fold
        losses = plan.criterion.row_losses(fold.y[rows] / plan.units.y, predictions / plan.units.y)
        return losses * fold.weights[rows] if len(fold.weights) else losses


def _visits(tree: Tree, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (row, node) on the way to each row's leaf."""
    rows, nodes = [np.arange(len(leaves), dtype=np.int32)], [leaves]
    while len(inner := np.flatnonzero(nodes[-1])):
        rows.append(rows[-1][inner])
        nodes.append(tree.parent[nodes[-1][inner]])
    return np.concatenate(rows), np.concatenate(nodes)
