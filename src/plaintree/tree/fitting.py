"""Fit a tree, or refit one: plainly or tuned, and within its constraints."""

from dataclasses import replace
from typing import cast

from plaintree.fit.source import Fitter, Selection
from plaintree.fit.tune.tuner import tuned
from plaintree.model.fitted import Fitted, Model
from plaintree.tree.constraints import is_monotone
from plaintree.tree.draft import grow_draft
from plaintree.tree.family import Trees
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import RowSource, row_source
from plaintree.tree.model import Tree, tree_of
from plaintree.tree.refit import RefittedTree, RefittedTrees, without_lone_targets
from plaintree.tree.typical import typical_row


class TreeFitter(Fitter):
    def fit(self) -> Fitted:
        plan = Plan.of(self.source.problem)
        rows = row_source(self.source, plan)
        if not plan.directions.any():
            return self._attempt(rows, plan)
        # Constraints bar good splits too, so a tree is first fitted without them, and kept if it meets them.
        free = self._attempt(rows, plan.unconstrained())
        if is_monotone(_tree(free), plan.directions):
            return free
        if not plan.max_terms:
            return self._attempt(rows, plan)
        # Unlike formulas can be ordered across a threshold only by a wide jump, so slopes alone may do better.
        columns, offered = self.source.problem.columns, plan.columns["offered"].nonzero()[0].tolist()
        unbound = [place for place in offered if not plan.directions[place] or columns[place].kind != "numeric"]
        return max(self._attempt(rows, plan), self._attempt(rows, plan.offering(unbound)), key=_merit)

    def typical(self, fitted: Fitted) -> tuple[float, ...]:
        return typical_row(self.source)

    def refit(self, model: Model, min_rows: int) -> Fitted:
        old, plan = tree_of(model), Plan.of(self.source.problem).but(min_rows=min_rows)
        rows = row_source(self.source, plan)
        if model.settings.tune:
            trees = Trees.of(self.source, rows, plan, replace(model.settings, min_samples_leaf=min_rows))
            fitted = tuned(RefittedTrees(**vars(trees), old=old), self.progress)
        else:
            fitted = Fitted(RefittedTree.of(old, rows, Selection(), plan, tuned=False).cut(0, 0.0))
        new = without_lone_targets(_tree(fitted), old, plan)
        return fitted._replace(predictor=new, kept=tuple(new.number[new.is_leaf & (new.n_rows < min_rows)].tolist()))

    def _attempt(self, rows: RowSource, plan: Plan) -> Fitted:
        settings = self.source.problem.settings
        if settings.tune:
            return tuned(Trees.of(self.source, rows, plan, settings), self.progress)
        draft = grow_draft(rows.select(Selection()), plan, self.progress)
        return Fitted(draft.constrained(draft.estimated(None)))


def _tree(fitted: Fitted) -> Tree:
    return cast(Tree, fitted.predictor)


def _merit(fitted: Fitted) -> float:
    """The validated score, or else what the splits gained less what moving the leaves lost."""
    if fitted.tuning:
        return fitted.tuning.chosen.score
    tree = _tree(fitted)
    moves = (tree.value - tree.plain)[tree.leaves] / (tree.spread[0] or 1.0)
    return tree.gain.sum() - tree.weight[tree.leaves] @ moves**2 / tree.weight[0]
