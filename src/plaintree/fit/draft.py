"""A grown tree that can still be cut to any size and shrunk by any amount, without touching rows again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plaintree.fit.constraints import made_monotone
from plaintree.fit.grow.assemble import assemble
from plaintree.fit.grow.grower import Progress, grow
from plaintree.fit.grow.records import Plan
from plaintree.fit.grow.rows import Rows
from plaintree.fit.grow.search import search
from plaintree.fit.linear.finder import LinearFinder
from plaintree.fit.linear.formulas import with_formulas
from plaintree.fit.linear.moments import Moments
from plaintree.fit.pruning import first_splits, pruning_order
from plaintree.fit.shrinkage import shrunk_values
from plaintree.model.tree import Tree


def grow_draft(rows: Rows, plan: Plan, progress: Progress | None = None) -> "Draft":
    finder = LinearFinder(rows, rows.columns, plan.max_terms, plan.term_price) if plan.max_terms else None
    grown = search(rows, plan) if plan.searched else grow(rows, plan, finder, progress)  # type: ignore[arg-type]
    tree = assemble(grown, rows.columns, plan.units)
    return Draft(plan, tree, grown.nodes["split"]["score"].copy(), finder.moments(grown.nodes) if finder else [])


@dataclass(frozen=True)
class Draft:
    plan: Plan
    tree: Tree
    scores: np.ndarray  # of each node's split, by which it is pruned
    moments: list[Moments]  # of each node; empty for constant leaves

    @cached_property
    def order(self) -> np.ndarray:
        return pruning_order(self.tree, self.scores)

    def estimated(self, shrinkage: float | None) -> Tree:
        """The whole tree with every node's value or formula. A shrinkage of None is the plain fit."""
        plan = self.plan
        if plan.max_terms:
            return with_formulas(self.tree, self.moments, plan.units.y, plan.max_terms, plan.directions, shrinkage)
        if not shrinkage:
            return self.tree
        return replace(self.tree, value=shrunk_values(self.tree, plan.criterion, np.array([shrinkage]))[:, 0])

    def cut(self, leaves: int, shrinkage: float) -> Tree:
        return self.estimated(shrinkage).pruned(first_splits(self.tree, self.order, leaves))

    def constrained(self, tree: Tree) -> Tree:
        directions = self.plan.directions
        return made_monotone(tree, directions) if directions.any() else tree
