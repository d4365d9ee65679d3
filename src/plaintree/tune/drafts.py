"""A grown tree that can still be cut to any size and shrunk by any amount, without touching rows again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plaintree.grow.assemble import assemble
from plaintree.grow.grower import Progress, grow
from plaintree.grow.records import POISSON, Plan
from plaintree.grow.rows import LocalRows, Rows
from plaintree.grow.units import Units
from plaintree.jit import kernel
from plaintree.linear.finder import LinearFinder
from plaintree.linear.formulas import with_formulas
from plaintree.linear.moments import Moments
from plaintree.monotone import made_monotone
from plaintree.schema import Column
from plaintree.tree import Tree
from plaintree.tune.search import search


@dataclass(frozen=True)
class Recipe:
    """How to grow a draft."""

    columns: tuple[Column, ...]
    units: Units
    plan: Plan
    max_terms: int = 0  # 0 for constant leaves
    term_price: float = 0.0
    searched: bool = False

    def but(self, **changes: object) -> "Recipe":
        return replace(self, plan=self.plan.but(**changes))

    def grow(self, rows: Rows, progress: Progress | None = None) -> "Draft":
        finder = LinearFinder(rows, self.columns, self.max_terms, self.term_price) if self.max_terms else None
        if self.searched and isinstance(rows, LocalRows):
            grown = search(rows, self.plan)
        else:
            grown = grow(rows, self.plan, finder, progress)
        tree = assemble(grown, self.columns, self.units)
        return Draft(self, tree, grown.nodes["split"]["score"].copy(), finder.moments(grown.nodes) if finder else [])


@dataclass(frozen=True)
class Draft:
    recipe: Recipe
    tree: Tree
    scores: np.ndarray
    moments: list[Moments]

    @cached_property
    def order(self) -> np.ndarray:
        """The splits, last to be pruned first. Every prefix is a tree, and cost-complexity's trees are among them."""
        tree = self.tree
        complexity = np.zeros(len(tree))
        _collapse(tree.left, self.scores, complexity, np.empty(len(tree) + 1, np.int64))
        inner = np.flatnonzero(~tree.is_leaf)
        return inner[np.argsort(-complexity[inner].astype(np.float32), kind="stable")]

    def shrunk(self, shrinkages: np.ndarray) -> np.ndarray:
        """The (nodes, shrinkages) constant values.

        Each split's step away from its parent is kept in the proportion `evidence / (evidence + shrinkage)`,
        where the evidence is `left rows * right rows / rows`. A split that parts off one row has little.
        """
        tree, parents = self.tree, self.tree.parent
        evidence = (tree.n_rows[1::2] * (tree.n_rows[2::2] / tree.n_rows[parents[1::2]])).repeat(2)
        kept = 1 / (1 + shrinkages / np.append(1.0, evidence)[:, None])
        by_ratio = self.recipe.plan.loss == POISSON  # which keeps every value positive
        steps = (tree.plain - tree.plain[parents]) / (np.maximum(tree.plain[parents], 5e-324) if by_ratio else 1.0)
        values = steps[:, None] * kept + by_ratio
        values[0] = tree.plain[0]
        for layer in tree.layers[1:]:
            (np.multiply if by_ratio else np.add)(values[layer], values.take(parents[layer], axis=0), values[layer])
        values[:, shrinkages == 0] = tree.plain[:, None]
        return values.clip(tree.plain.min(), tree.plain.max(), values)

    def estimated(self, shrinkage: float | None) -> Tree:
        """The whole tree with every node's value or formula. A shrinkage of None is the plain fit."""
        recipe = self.recipe
        if recipe.max_terms:
            directions = recipe.plan.columns["direction"]
            return with_formulas(self.tree, self.moments, recipe.units.y, recipe.max_terms, directions, shrinkage)
        return replace(self.tree, value=self.shrunk(np.array([shrinkage]))[:, 0]) if shrinkage else self.tree

    def cut(self, leaves: int, shrinkage: float) -> Tree:
        splits = np.zeros(len(self.tree), bool)
        splits[self.order[: leaves - 1]] = True
        return self.estimated(shrinkage).pruned(splits)

    def constrained(self, tree: Tree) -> Tree:
        directions = self.recipe.plan.columns["direction"]
        return made_monotone(tree, directions) if directions.any() else tree


@kernel
def _collapse(left: np.ndarray, scores: np.ndarray, complexity: np.ndarray, stack: np.ndarray) -> None:
    """The price of a leaf at which each split goes: the best mean score of a subtree on it, capped by its parent's."""
    for node in range(len(left) - 1, -1, -1):
        price, last = scores[node], -np.inf
        while left[node] >= 0 and price > last:
            total, count, stack[0], size = 0.0, 0, node, 1
            while size:
                size -= 1
                taken = stack[size]
                total, count = total + scores[taken], count + 1
                for child in range(left[taken], left[taken] + 2):
                    if left[child] >= 0 and complexity[child] > price:
                        stack[size] = child
                        size += 1
            complexity[node], last, price = price, price, total / count
    for node in range(len(left)):
        for child in range(left[node], left[node] + 2 * (left[node] >= 0)):
            complexity[child] = complexity[child] if complexity[child] < complexity[node] else complexity[node]
