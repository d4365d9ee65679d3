"""From held-out errors: how noisy each node is, conformal intervals, and the offset that calibrates a quantile."""

from dataclasses import dataclass, replace

import numpy as np

from plaintree.model.calibration import Calibration
from plaintree.model.tree import Tree

#: A node with fewer held-out rows takes its parent's noise. One with more still counts its parent's as this many.
_FEWEST, _BORROWED = 20, 10
_MOST_SCORES = 2000


@dataclass(frozen=True)
class Errors:
    """Each held-out row's error, made by a tree that had not seen it, and its leaf in the final tree."""

    misses: np.ndarray
    leaves: np.ndarray
    weights: np.ndarray

    def noise(self, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        """Each node's mean absolute error; and for each row, its leaf's without that row."""
        sizes = np.abs(self.misses)
        counts = tree.summed_up(np.bincount(self.leaves, minlength=len(tree)))
        totals = tree.summed_up(np.bincount(self.leaves, sizes, len(tree)))
        own = np.where(counts >= _FEWEST, 1 / (counts + _BORROWED), 0.0)
        # The noise, and how much of it one unit of error in one of the node's rows makes.
        both, borrowed = np.column_stack([totals * own, own]), np.where(own, _BORROWED * own, 1.0)[:, None]
        both[0] = totals[0] / counts[0], 1 / (counts[0] + 1)
        for layer in tree.layers[1:]:
            both[layer] += borrowed[layer] * both[tree.parent[layer]]
        noise, influence = both.T.copy()
        without = (noise[self.leaves] - influence[self.leaves] * sizes) / (1 - influence[self.leaves])
        return noise, np.maximum(without, 1e-3 * noise[self.leaves] + 1e-300)

    def calibration(self, tree: Tree) -> Calibration:
        noise, scales = self.noise(tree)
        scores, kept = np.sort(np.abs(self.misses) / scales), min(len(scales), _MOST_SCORES)
        ranked = scores[-(-np.arange(1, kept + 1) * len(scores) // kept) - 1]
        return Calibration(noise, ranked, ranked, len(scores), symmetric=True)

    def recentred(self, tree: Tree, quantile: float) -> tuple[Tree, "Errors"]:
        """Small leaves and shrinkage bias a quantile. Move the values, each by its noise, until the share of
        held-out rows below them is within half a standard error of `quantile`."""
        noise, scales = self.noise(tree)
        slack = 0.5 * np.sqrt(quantile * (1 - quantile) / len(scales))
        shares = np.clip([quantile - slack, quantile + slack], 0, 1)
        offset = np.clip(0.0, *np.quantile(self.misses / scales, shares, method="inverted_cdf", weights=self.weights))
        value = tree.value + offset * noise
        return replace(tree, value=value), replace(self, misses=self.misses - offset * scales)
