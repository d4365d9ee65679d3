"""A tree's new values from new rows. A node with too few of them keeps its old value."""

from dataclasses import dataclass, fields, replace

import numpy as np

from plaintree.fit.constraints import is_monotone, made_monotone
from plaintree.fit.draft import Draft
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rows import Rows
from plaintree.fit.restate import restated
from plaintree.fit.rounding import rounded_values
from plaintree.fit.shrinkage import shrunk_values
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.trees import finished, never_certain, shrunk
from plaintree.model.rounding import to_steps
from plaintree.tree.model import Formulas, Tree

#: A mean that is rounded to this many times `spread / rows` no longer tells what one of its rows added.
_HIDING = 3.0


@dataclass(frozen=True)
class RefittedTree:
    """A `Path` of one tree: the splits of `old`, with the statistics of some new rows in `draft`."""

    old: Tree
    draft: Draft
    tuned: bool

    @staticmethod
    def of(old: Tree, rows: Rows, plan: Plan, tuned: bool) -> "RefittedTree":
        draft = restated(old, rows, plan)
        if old.formulas is not None:  # A leaf takes no new term, so that the model needs no new column.
            moments = list(draft.moments)
            for leaf in old.leaves.tolist():
                moments[leaf] = moments[leaf].only(old.formulas.column[leaf])
            draft = replace(draft, moments=moments)
        return RefittedTree(old, draft, tuned)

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

    def restated(self, rows: Rows) -> "RefittedTree":
        return RefittedTree.of(self.old, rows, self.draft.plan, self.tuned)

    def _linear(self, shrinkage: float | None) -> Tree:
        """As in a fit, leaves have limits of their own only if they are in order without constraints."""
        draft, plan, old = self.draft, self.draft.plan, self.old
        assert old.formulas is not None
        had_own_limits = np.ptp(old.formulas.floor[old.leaves]) or np.ptp(old.formulas.ceiling[old.leaves])
        if had_own_limits or not plan.directions.any():
            columns = plan.columns.copy()
            columns["direction"] = 0
            free = _with_old_formulas(replace(draft, plan=plan.but(columns=columns)).estimated(shrinkage), old, plan)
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
