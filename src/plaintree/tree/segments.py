"""A tree's segments are its leaves. Arrays have an entry for each node."""

import numpy as np

from plaintree.explain.drift import (
    BEST_BY_CHANCE,
    FEWEST_JUDGED,
    Figures,
    Segmentation,
    levels_to_choose,
    model_loss,
    unit_of,
)
from plaintree.model.fitted import Model
from plaintree.table.predictions import Predictions
from plaintree.tree.model import Tree, tree_of
from plaintree.tree.rules import rules_of

#: A quantile's variance is a few times that of a mean of as many rows.
_QUANTILE_VARIANCE = 3.0


class LeafSegmentation(Segmentation):
    overlap = False

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.tree = tree_of(model)
        self.rows, self.weight = self.tree.n_rows, self.tree.weight

    def labels(self) -> list[tuple[int, int | None, str]]:
        rules = rules_of(self.model)
        numbers = [rule.node for rule in rules]
        return list(zip(self.tree.number.searchsorted(numbers).tolist(), numbers, rules.premises(), strict=True))

    def members(self, predictions: Predictions, rows: slice) -> np.ndarray:
        return predictions.leaves[None, rows].astype(np.intp)

    def rolled_up(self, sums: np.ndarray) -> np.ndarray:
        return self.tree.summed_up((sums * self.tree.is_leaf).T).T

    def training_misses(self) -> np.ndarray:
        return self.tree.plain - self.tree.value

    def luck(self, noise: np.ndarray) -> np.ndarray:
        """Of a node's distance from the root."""
        tree = self.tree
        parents, unit = tree.parent[1::2], unit_of(tree)
        rows, variances = tree.n_rows[1:].reshape(-1, 2), np.square(tree.spread[1:] / unit).reshape(-1, 2)
        within = np.fmax((rows * variances).sum(axis=1) / rows.sum(axis=1), noise[parents])
        if not model_loss(self.model).from_sums:
            within *= _QUANTILE_VARIANCE
        differences = (tree.plain[1::2] - tree.plain[2::2]) / unit
        strength = differences**2 / (within * (1 / rows).sum(axis=1))
        strength[rows.min(axis=1) < FEWEST_JUDGED] = 0.0
        by_chance = BEST_BY_CHANCE + np.minimum(_levels_at(tree, parents), tree.n_rows[parents])
        luck = np.zeros(len(tree))
        luck[1:] = (tree.plain[1:] - tree.plain[tree.parent[1:]]) * np.fmin(by_chance / strength, 1.0).repeat(2)
        for layer in tree.layers[1:]:
            luck[layer] += luck[tree.parent[layer]]
        return luck

    def share_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """A level that a node never saw goes left.

        The share of new rows with one is about that of the node's rows whose level was theirs alone, which is at
        most `levels / rows`.
        """
        tree, (least, most) = self.tree, super().share_factors()
        parents, left_rows, right_rows = tree.parent[1::2], tree.n_rows[1::2], tree.n_rows[2::2]
        unseen = np.fmin(_levels_at(tree, parents) / tree.n_rows[parents], 1.0)
        most[1::2] = 1 + unseen * right_rows / np.maximum(left_rows, 1)
        least[2::2] = 1 - unseen
        for layer in tree.layers[1:]:
            least[layer] *= least[tree.parent[layer]]
            most[layer] *= most[tree.parent[layer]]
        return least, most

    def predicted(self, means: np.ndarray) -> np.ndarray:
        is_known = np.isnan(means) if self.tree.formulas else self.tree.is_leaf
        return np.where(is_known, self.tree.value, means)

    def usual_variance(self, new: Figures, pooled: np.ndarray) -> np.ndarray:
        trained = np.square(self.tree.spread / unit_of(self.tree)) * new.squared_cases / new.cases**2
        if self.model.exposure:
            trained *= (self.weight / self.rows) / (new.weight / new.rows)
        if self.tree.formulas:  # The spread holds what the formula explains, too.
            return np.minimum(trained, pooled)
        return np.where(self.rows >= FEWEST_JUDGED, trained, np.fmax(trained, pooled))


def _levels_at(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    return np.array([levels_to_choose(column) for column in tree.columns])[tree.column[nodes]]
