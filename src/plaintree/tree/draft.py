"""A grown tree that can still be cut to any size, without touching rows again.

Linear leaves, search and constraints are imported where they are used, which lets a plain fit start sooner.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plaintree.fit.source import Progress
from plaintree.tree.grow.assemble import assemble, place_thresholds
from plaintree.tree.grow.grower import grow
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import FINISHED_NODE, PINNED
from plaintree.tree.grow.rows import LocalRows, Rows
from plaintree.tree.model import Tree
from plaintree.tree.pruning import pruning_order

if TYPE_CHECKING:
    from plaintree.tree.linear.moments import Moments


def grow_draft(rows: Rows, plan: Plan, progress: Progress | None = None) -> "Draft":
    moments = []
    if plan.max_terms:
        from plaintree.tree.linear.splitter import LinearSplitter

        splitter = LinearSplitter(rows)
        grown = grow(rows, plan, splitter, progress)
        moments = splitter.moments(grown.nodes)
    elif plan.searched:
        from plaintree.tree.grow.search import search

        assert isinstance(rows, LocalRows)
        grown = search(rows, plan)
    else:
        grown = grow(rows, plan, None, progress, FINISHED_NODE)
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
    moments: "list[Moments]"  # of each node; empty for constant leaves
    _estimates: dict[float | None, Tree] = field(default_factory=dict, init=False)  # by shrinkage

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
        from plaintree.tree.linear.formulas import with_formulas

        if shrinkage not in self._estimates:
            tree = with_formulas(self.tree, self.moments, plan.units.y, plan.max_terms, plan.directions, shrinkage)
            self._estimates[shrinkage] = tree
        return self._estimates[shrinkage]

    def constrained(self, tree: Tree) -> Tree:
        if not self.plan.directions.any():
            return tree
        from plaintree.tree.constraints import made_monotone

        return made_monotone(tree, self.plan.directions)
