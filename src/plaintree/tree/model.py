"""A fitted tree, as immutable arrays with one entry a node."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Levels, Range
from plaintree.model.fitted import Model
from plaintree.model.predictor import Predictor, Routed

if TYPE_CHECKING:
    from plaintree.table.encoded import Table
    from plaintree.tree.routing import Router

#: Bars in each node's histogram of the target.
BARS = 16


@dataclass(frozen=True, eq=False)
class Formulas:
    """A linear formula for each node. Arrays are (nodes, terms), but `intercept`, `floor` and `ceiling` are (nodes,).

    A node predicts `clip(intercept + slope[0] * x0 + slope[1] * x1 + ..., floor, ceiling)`, summed from left
    to right, where each `x` is its column clipped to `[low, high]`, or `fill` where it is missing. Unused
    terms come last and have column -1. Every number is stored as it is printed.
    """

    column: np.ndarray
    slope: np.ndarray
    low: np.ndarray
    high: np.ndarray
    fill: np.ndarray
    intercept: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    deviation: np.ndarray  # of each term's input among the node's rows

    def take(self, nodes: np.ndarray) -> "Formulas":
        return Formulas(*(getattr(self, field.name)[nodes] for field in fields(self)))


@dataclass(frozen=True, eq=False)
class Tree(Predictor):
    """Nodes stand in order of their numbers. A node's *index* is its place in these arrays.

    A missing value goes right where `missing_right` is set. Otherwise, in a column that `splits_by_set`,
    a level goes right if its code is in `level_set(index)`; in any other, a value goes left if it is below
    `threshold` (for an ordered column, a code). Missing against present is an empty set or an infinite
    threshold.
    """

    columns: tuple[Column, ...]
    number: np.ndarray  # int64; node i has children 2i + 1 and 2i + 2
    column: np.ndarray  # int64; -1 in a leaf
    threshold: np.ndarray  # infinite where none applies
    missing_right: np.ndarray  # bool
    set_start: np.ndarray  # int64, (nodes + 1,): where each node's codes start in `set_codes`
    set_codes: np.ndarray  # int32, ascending within a node
    value: np.ndarray  # the prediction; with `formulas`, their mean over the node's rows
    plain: np.ndarray  # the rows' own mean or quantile, before shrinkage and constraints
    spread: np.ndarray  # the standard deviation of the rows' targets
    n_rows: np.ndarray  # int64
    weight: np.ndarray
    gain: np.ndarray  # the loss that the split removes, as a share of the root's loss
    histogram: np.ndarray  # int64, (nodes, BARS): rows in equal steps across `target_range`
    target_range: tuple[float, float]  # outliers beyond it count in the end bars
    formulas: Formulas | None = None
    given: frozenset[int] = frozenset()  # the numbers of the nodes whose split, or lack of one, the user set

    title, unit, numbered = "regression tree", "leaf", "node"
    stores_predictions = True

    @property
    def size(self) -> int:
        return len(self.leaves)

    @property
    def n_nodes(self) -> int:
        return len(self)

    @property
    def dimensions(self) -> dict[str, int]:
        return super().dimensions | {"depth": self.depth}

    @property
    def size_text(self) -> str:
        return f"{super().size_text}, depth {self.depth}"

    @property
    def training_rows(self) -> int:
        return self.n_rows.item(0)

    @property
    def training_spread(self) -> float:
        return self.spread.item(0)

    @property
    def constant(self) -> float:
        return self.value.item(0)

    @property
    def is_lookup(self) -> bool:
        return self.formulas is None

    def __len__(self) -> int:
        return len(self.number)

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.column < 0

    @cached_property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.is_leaf)

    @cached_property
    def left(self) -> np.ndarray:
        """The index of each left child, or -1. The right child follows it."""
        return np.where(self.is_leaf, -1, 2 * np.cumsum(~self.is_leaf) - 1)

    @cached_property
    def parent(self) -> np.ndarray:
        """The index of each parent; -1 for the root."""
        return np.concatenate([[-1], np.repeat(np.flatnonzero(~self.is_leaf), 2)])

    @property
    def depth(self) -> int:
        return (int(self.number[-1]) + 1).bit_length() - 1

    @cached_property
    def layers(self) -> list[slice]:
        """The nodes at each depth, from the root down."""
        starts = np.searchsorted(self.number, 2 ** np.arange(self.depth + 2) - 1).tolist()
        return list(map(slice, starts[:-1], starts[1:]))

    @cached_property
    def used(self) -> list[int]:
        terms = self.formulas.column[self.leaves].ravel() if self.formulas else self.column[:0]
        counts = np.bincount(np.concatenate([self.column, terms]) + 1)
        return np.flatnonzero(counts[1:]).tolist()

    @cached_property
    def router(self) -> "Router":
        from plaintree.tree.routing import Router  # It loads Numba, without which an export starts far sooner.

        return Router(self)

    def predict(self, table: "Table", threads: int = 1) -> Routed:
        leaves, has_nan = self.router.route(table, threads)
        return Routed(self.router.predictions(table, leaves), leaves, has_nan)

    def credit(self) -> np.ndarray:
        column, credit = self.column, self.gain
        if self.formulas is not None and self.spread[0]:
            formulas = self.formulas.take(self.leaves)
            column = np.append(column, formulas.column)
            credit = np.append(np.maximum(credit, _between_children(self)), _within_leaves(self, formulas))
        return np.bincount(column + 1, credit, len(self.columns) + 1)[1:]

    def landmarks(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        thresholds = self.threshold[self.column == place]
        if self.formulas is None:
            return thresholds, np.empty(0)
        own = self.is_leaf[:, None] & (self.formulas.column == place)
        return thresholds, np.append(self.formulas.low[own], self.formulas.high[own])

    def deciding(self, routed: Routed) -> list[int]:
        leaf = routed.leaves.item(0)
        places = self.column[self.path(leaf)].tolist()
        if self.formulas:
            places += self.formulas.column[leaf].tolist()
        return [place for place in places if place >= 0]

    def branch(self, index: int, right: bool) -> Condition:
        """What it takes to go to one side of the split at `index`."""
        column, threshold = self.columns[self.column.item(index)], self.threshold.item(index)
        missing = self.missing_right.item(index) == right
        if column.splits_by_set:
            return Levels(column, frozenset(self.level_set(index).tolist()), not right, missing)
        return Range(column, threshold, math.inf, missing) if right else Range(column, -math.inf, threshold, missing)

    def level_set(self, index: int) -> np.ndarray:
        return self.set_codes[self.set_start[index] : self.set_start[index + 1]]

    def index(self, number: int) -> int:
        """The index of the node with this number."""
        if isinstance(number, Integral) and 0 <= number <= self.number[-1]:
            index = int(np.searchsorted(self.number, number))
            if self.number[index] == number:
                return index
        raise PlaintreeError(
            f"The tree has no node {number!r}. The root is 0, and node i has children 2i + 1 and 2i + 2."
        )

    def path(self, index: int) -> list[int]:
        """The indexes from the root down to `index`."""
        path = [index]
        while path[-1]:
            path.append(self.parent.item(path[-1]))
        return path[::-1]

    def under(self, index: int) -> np.ndarray:
        """Marks the node at `index` and its descendants."""
        marked = np.zeros(len(self), bool)
        marked[index] = True
        for layer in self.layers[1:]:
            marked[layer] |= marked[self.parent[layer]]
        return marked

    def summed_up(self, values: np.ndarray) -> np.ndarray:
        """For each node, the sum of `values` over itself and its descendants."""
        sums = values.copy()
        for layer in self.layers[:0:-1]:
            left, right = slice(layer.start, layer.stop, 2), slice(layer.start + 1, layer.stop, 2)
            sums[self.parent[left]] += sums[left] + sums[right]
        return sums

    def pruned(self, splits: np.ndarray) -> "Tree":
        """The tree of the splits marked in `splits`, whose ancestors are marked too."""
        kept = np.concatenate([[0], 1 + np.flatnonzero(splits[self.parent[1:]])])
        stays, sizes = splits[kept], np.diff(self.set_start)
        same = ("number", "value", "plain", "spread", "n_rows", "weight", "histogram")
        return replace(
            self,
            column=np.where(stays, self.column[kept], -1),
            threshold=np.where(stays, self.threshold[kept], np.inf),
            missing_right=stays & self.missing_right[kept],
            gain=stays * self.gain[kept],
            set_start=np.concatenate([[0], np.cumsum(stays * sizes[kept])]),
            set_codes=self.set_codes[np.repeat(splits, sizes)],
            formulas=self.formulas and self.formulas.take(kept),
            **{name: getattr(self, name)[kept] for name in same},
        )


def tree_of(model: Model) -> Tree:
    """The predictor, for work that only a tree allows."""
    if not isinstance(model.predictor, Tree):
        raise PlaintreeError("This needs a tree, with its nodes and rules, but the model is a scorecard of lines.")
    return model.predictor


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
