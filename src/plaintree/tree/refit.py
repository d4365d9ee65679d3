"""A tree's new values from new rows. A node with too few of them keeps its old value."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from plaintree.fit.source import Selection
from plaintree.fit.tune.family import Growth, Path
from plaintree.fit.tune.held import HeldRows
from plaintree.model.rounding import to_steps
from plaintree.tree.constraints import is_monotone, made_monotone
from plaintree.tree.draft import Draft
from plaintree.tree.family import Trees, finished, never_certain, shrunk
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import RowSource
from plaintree.tree.model import Formulas, Tree
from plaintree.tree.restate import restated
from plaintree.tree.shrinkage import rounded_values, shrunk_values

#: A mean that is rounded to this many times `spread / rows` no longer tells what one of its rows added.
_HIDING = 3.0


@dataclass(frozen=True)
class RefittedTrees(Trees):
    """The family of one tree's splits. Its folds give errors on rows that the new values were not fitted to."""

    old: Tree
    is_serial = True

    @property
    def finishing_matters(self) -> bool:
        return False  # There is no size to choose.

    def grow(self, growth: Growth) -> "RefittedTree":
        # A fold is to keep the old values that the final model keeps, though it has fewer rows.
        plan = self.plan.but(min_rows=max(math.floor(self.plan.min_rows * growth.share), 1))
        return RefittedTree.of(self.old, self.rows, growth.selection, plan, tuned=True)

    def rival(self, best_size: int) -> None:
        return None


@dataclass(frozen=True)
class RefittedTree(Path):
    """The splits of `old`, with the statistics of some new rows in `draft`."""

    old: Tree
    rows: RowSource
    draft: Draft
    tuned: bool

    @staticmethod
    def of(old: Tree, rows: RowSource, selection: Selection, plan: Plan, tuned: bool) -> "RefittedTree":
        draft = restated(old, rows.select(selection), plan)
        if old.formulas is not None:  # A leaf takes no new term, so that the model needs no new column.
            moments = list(draft.moments)
            for leaf in old.leaves.tolist():
                moments[leaf] = moments[leaf].only(old.formulas.column[leaf])
            draft = replace(draft, moments=moments)
        return RefittedTree(old, rows, draft, tuned)

    @property
    def largest(self) -> int:
        return len(self.old.leaves)

    smallest = largest

    @property
    def constant(self) -> float:
        return self.draft.tree.plain.item(0)

    def losses(self, held: HeldRows, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        draft, old = self.draft, self.old
        leaves = old.router.leaves(held.table)
        if old.formulas is not None:
            trees = (_with_old_formulas(draft.estimated(each), old, draft.plan) for each in shrinkages.tolist())
            return np.array([[held.loss(tree.router.predictions(held.table, leaves)) for tree in trees]])
        scarce = draft.tree.n_rows < draft.plan.min_rows
        values = np.where(scarce, old.value, shrunk_values(draft.tree, draft.plan, shrinkages).T)
        return np.array([[held.loss(each[leaves]) for each in values]])

    def cut(self, size: int, shrinkage: float) -> Tree:
        draft, plan = self.draft, self.draft.plan
        if self.old.formulas is not None:
            return never_certain(self._linear(shrinkage), plan) if self.tuned else self._linear(None)
        tree = shrunk(draft.tree, plan, shrinkage)
        return _with_old_values(finished(tree, draft) if self.tuned else tree, self.old, plan, self.tuned)

    def restated(self, selection: Selection) -> "RefittedTree":
        return RefittedTree.of(self.old, self.rows, selection, self.draft.plan, self.tuned)

    def _linear(self, shrinkage: float | None) -> Tree:
        """As in a fit, leaves have limits of their own only if they are in order without constraints."""
        draft, plan, old = self.draft, self.draft.plan, self.old
        assert old.formulas is not None
        had_own_limits = np.ptp(old.formulas.floor[old.leaves]) or np.ptp(old.formulas.ceiling[old.leaves])
        if had_own_limits or not plan.directions.any():
            free = _with_old_formulas(replace(draft, plan=plan.unconstrained()).estimated(shrinkage), old, plan)
            if not plan.directions.any() or is_monotone(free, plan.directions):
                return free
        bound = draft.estimated(shrinkage)
        tree = _with_old_formulas(bound, old, plan)
        assert bound.formulas and tree.formulas
        shared = replace(tree.formulas, floor=bound.formulas.floor, ceiling=bound.formulas.ceiling)
        return made_monotone(replace(tree, formulas=shared), plan.directions)


def without_lone_targets(tree: Tree, old: Tree, plan: Plan) -> Tree:
    """The tree as it is returned. It does not tell the targets of the few rows in a node that kept its value.

    They could also be had by taking a sibling's figures from an ancestor's, so those are rounded.
    """
    scarce = tree.n_rows < plan.min_rows
    if not scarce.any():
        return tree
    if not plan.loss.from_sums:  # The tuner has since moved every quantile.
        tree = _with_old_values(tree, old, plan, rounded=plan.min_rows > 1)
    above = tree.summed_up((scarce & (tree.n_rows > 0)).astype(np.int64)) > 0
    steps = np.where(above, _HIDING * tree.spread / np.maximum(tree.n_rows, 1), 0.0)
    gain = tree.gain.copy()
    gain[tree.parent[1:][scarce[1:]]] = 0.0
    return replace(
        tree,
        plain=np.where(scarce, tree.value, to_steps(tree.plain, steps)),
        spread=np.where(scarce, old.spread, to_steps(tree.spread, steps, np.ceil)),
        gain=np.where(above, to_steps(gain, gain / np.maximum(tree.n_rows, 1) * _HIDING), gain),
    )


def _with_old_values(tree: Tree, old: Tree, plan: Plan, rounded: bool) -> Tree:
    """Where a constraint and an old value disagree, the constraint holds."""
    tree = replace(tree, value=np.where(tree.n_rows < plan.min_rows, old.value, tree.value))
    if not plan.directions.any() or is_monotone(tree, plan.directions):
        return tree
    tree = made_monotone(tree, plan.directions)
    return rounded_values(tree, plan) if rounded else tree


def _with_old_formulas(tree: Tree, old: Tree, plan: Plan) -> Tree:
    scarce = tree.n_rows < plan.min_rows
    arrays = {}
    for field in fields(Formulas):
        arrays[field.name] = getattr(tree.formulas, field.name).copy()
        arrays[field.name][scarce] = getattr(old.formulas, field.name)[scarce]
    return replace(tree, value=np.where(scarce, old.value, tree.value), formulas=Formulas(**arrays))
