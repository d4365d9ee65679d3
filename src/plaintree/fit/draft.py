"""A grown tree that can still be cut to any size, without touching rows again."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plaintree.fit.constraints import made_monotone
from plaintree.fit.grow.assemble import assemble, place_thresholds
from plaintree.fit.grow.grower import Progress, grow
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.records import FINISHED_NODE, NODE, PINNED
from plaintree.fit.grow.rows import Rows
from plaintree.fit.grow.search import search
from plaintree.fit.linear.finder import LinearFinder
from plaintree.fit.linear.formulas import with_formulas
from plaintree.fit.linear.moments import Moments
from plaintree.fit.pruning import pruning_order
from plaintree.model.tree import Tree


def grow_draft(rows: Rows, plan: Plan, progress: Progress | None = None) -> "Draft":
    finder = LinearFinder(rows) if plan.max_terms else None
    record = NODE if finder else FINISHED_NODE
    grown = search(rows.in_memory(), plan) if plan.searched else grow(rows, plan, finder, progress, record)
    moments = finder.moments(grown.nodes) if finder else []
    splits = grown.nodes["split"]
    tree = assemble(grown, rows.columns, plan.units)
    if plan.given:
        tree = replace(tree, given=_followed(plan, tree, splits["score"]))
    place_thresholds(tree, splits["below"], plan)
    return Draft(plan, tree, np.ascontiguousarray(splits["score"]), moments)


def _followed(plan: Plan, tree: Tree, scores: np.ndarray) -> frozenset[int]:
    """The given nodes that the tree has as they were given. Only in a fold may some be missing."""
    pinned = set(tree.number[scores == PINNED].tolist())
    leaves = {number for number, split in plan.given.items() if split is None}
    return frozenset((pinned & plan.given.keys()) | {leaf for leaf in leaves if not leaf or (leaf - 1) // 2 in pinned})


@dataclass(frozen=True)
class Draft:
    plan: Plan
    tree: Tree
    scores: np.ndarray  # of each node's split, by which it is pruned
    moments: list[Moments]  # of each node; empty for constant leaves

    @cached_property
    def order(self) -> np.ndarray:
        return pruning_order(self.tree, self.scores)

    @property
    def least_leaves(self) -> int:
        """The size of the tree of the given splits and those above them, which are first in `order`."""
        return 1 + int(np.count_nonzero(self.scores == PINNED))

    def estimated(self, shrinkage: float | None) -> Tree:
        """The whole tree, with every node's formula if its leaves are linear. A shrinkage of None is the plain fit."""
        plan = self.plan
        if not plan.max_terms:
            return self.tree
        return with_formulas(self.tree, self.moments, plan.units.y, plan.max_terms, plan.directions, shrinkage)

    def constrained(self, tree: Tree) -> Tree:
        directions = self.plan.directions
        return made_monotone(tree, directions) if directions.any() else tree
