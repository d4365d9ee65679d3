"""What a model knows of each segment from training, and how far off it may have been from the start."""

import math
from dataclasses import dataclass

import numpy as np

from plaintree.explain.segments.sums import model_loss, unit_of
from plaintree.model.columns import Column
from plaintree.model.fitted import Model
from plaintree.model.scorecard import Scorecard
from plaintree.model.tree import Tree

#: The best of all the thresholds tried on noise stands about this many squared standard errors from zero.
#: A set of levels adds about one for each level.
_BEST_BY_CHANCE = 12.0
#: A quantile's variance is a few times that of a mean of as many rows.
_QUANTILE_VARIANCE = 3.0
#: Fewer rows than this say too little of their own noise to be judged. However far off, they may be outliers.
FEWEST_JUDGED = 5


@dataclass(frozen=True)
class Standing:
    """Arrays have an entry for each segment of `sums`."""

    model: Model
    rows: np.ndarray
    weight: np.ndarray
    listed: np.ndarray  # the segments that are reported: the leaves, or the lines

    @staticmethod
    def of(model: Model) -> "Standing":
        fitted = model.predictor
        if isinstance(fitted, Tree):
            return Standing(model, fitted.n_rows, fitted.weight, fitted.leaves)
        rows = np.array([fitted.n_rows, *(line.n_rows for line in fitted.lines)])
        weight = np.array([fitted.weight, *(line.weight for line in fitted.lines)])
        return Standing(model, rows, weight, np.arange(1, len(rows)))

    @property
    def limits(self) -> tuple[float, float]:
        """Of any target."""
        if self.model.positive is not None:
            return 0.0, 1.0
        calibration = self.model.calibration
        return calibration.floor if calibration else model_loss(self.model).floor, math.inf

    def share_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """By how little and how much a segment's share may be multiplied when unchanged rows are new ones.

        A level that a node never saw goes left. The share of new rows with one is about that of the node's
        rows whose level was theirs alone, which is at most `levels / rows`.
        """
        tree, least, most = self.model.predictor, np.ones(len(self.rows)), np.ones(len(self.rows))
        if isinstance(tree, Tree):
            parents = tree.parent[1::2]
            unseen = np.fmin(_levels_at(tree, parents) / tree.n_rows[parents], 1.0)
            most[1::2], least[2::2] = 1 + unseen * tree.n_rows[2::2] / np.maximum(tree.n_rows[1::2], 1), 1 - unseen
            for layer in tree.layers[1:]:
                least[layer] *= least[tree.parent[layer]]
                most[layer] *= most[tree.parent[layer]]
        return least, most

    def misses(self, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most by which unchanged targets may, in the long run, be above the predictions.

        Shrinkage, constraints and rounding moved a value off its training rows' own. And that is itself off the
        truth, since a split or a line is chosen where its rows happened to differ most.
        `noise` is the variance of a new row's miss, in `unit_of`.
        """
        fitted = self.model.predictor
        if isinstance(fitted, Tree):
            trained, luck = fitted.plain - fitted.value, self._luck_of_splits(fitted, noise)
        else:
            trained = np.array([0.0, *(line.target_mean - line.predicted_mean for line in fitted.lines)])
            luck = self._luck_of_lines(fitted, noise)
        candidates = np.array([np.zeros(len(trained)), trained, trained - luck])
        return candidates.min(axis=0), candidates.max(axis=0)

    def _luck_of_splits(self, tree: Tree, noise: np.ndarray) -> np.ndarray:
        """For each node, how much of its distance from the root the search could have found in noise."""
        parents, unit = tree.parent[1::2], unit_of(tree)
        rows, variances = tree.n_rows[1:].reshape(-1, 2), np.square(tree.spread[1:] / unit).reshape(-1, 2)
        within = np.fmax((rows * variances).sum(axis=1) / rows.sum(axis=1), noise[parents])
        if not model_loss(self.model).from_sums:
            within *= _QUANTILE_VARIANCE
        differences = (tree.plain[1::2] - tree.plain[2::2]) / unit
        strength = differences**2 / (within * (1 / rows).sum(axis=1))
        strength[rows.min(axis=1) < FEWEST_JUDGED] = 0.0
        by_chance = _BEST_BY_CHANCE + np.minimum(_levels_at(tree, parents), tree.n_rows[parents])
        luck = np.zeros(len(tree))
        luck[1:] = (tree.plain[1:] - tree.plain[tree.parent[1:]]) * np.fmin(by_chance / strength, 1.0).repeat(2)
        for layer in tree.layers[1:]:
            luck[layer] += luck[tree.parent[layer]]
        return luck

    def _luck_of_lines(self, card: Scorecard, noise: np.ndarray) -> np.ndarray:
        """For each step, how much of what it does to its rows the search could have found in noise."""
        luck = np.zeros(len(self.rows))
        for number, line in enumerate(card.lines, 1):
            if line.ramp or not 0 < line.n_rows < card.n_rows:
                continue
            mean, rest = line.predicted_mean, 1 - line.n_rows / card.n_rows
            per_log = mean * (1 - mean) if line.link == "logit" else mean
            step = line.number if line.link == "identity" else math.log(line.number) * per_log
            strength = np.square(step / unit_of(card)) * line.n_rows * rest / noise[number]
            by_chance = _BEST_BY_CHANCE + sum(_levels_to_choose(each.column) for each in line.conditions)
            luck[number] = step * rest * np.fmin(by_chance / strength, 1.0)
        return luck


def _levels_at(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    return np.array([_levels_to_choose(column) for column in tree.columns])[tree.column[nodes]]


def _levels_to_choose(column: Column) -> int:
    return max(len(column.levels) - 2, 0) if column.splits_by_set else 0
