"""Trees, as the tuner sees them."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from plaintree.fit.source import Selection, Source
from plaintree.fit.tune.curve import Curve
from plaintree.fit.tune.family import Family, Growth, Path
from plaintree.fit.tune.folds import Effort
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.intervals import FEWEST_ERRORS, Errors, rounded
from plaintree.fit.tune.targets import Targets
from plaintree.model.predictor import Predictor
from plaintree.model.rounding import to_steps
from plaintree.model.settings import Settings
from plaintree.tree.constraints import made_monotone
from plaintree.tree.draft import Draft, grow_draft
from plaintree.tree.grow.plan import NO_LIMIT, Plan
from plaintree.tree.grow.rows import RowSource
from plaintree.tree.grow.search import MOST_SEARCHED
from plaintree.tree.model import Tree
from plaintree.tree.pruning import first_splits
from plaintree.tree.restate import restated
from plaintree.tree.routing import Router, evaluate
from plaintree.tree.shrinkage import balanced, near_own_means, rounded_values, shrunk_values

#: The most leaves that tuning considers where the user sets no budget: constant, and linear.
MOST_LEAVES, MOST_LINEAR_LEAVES = 16_384, 128
#: A tree is practically as good as the best if its loss is within this share: by default, and under a budget.
_AS_GOOD, _AS_GOOD_IN_BUDGET = 0.01, 0.001
_SHRINKAGES = np.array([0, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 256])
_LINEAR_SHRINKAGES = np.array([0.0, 3, 10, 30, 100, 300])
#: The penalties of a tuned tree, which docs/tuning.md explains.
_LEVEL_PENALTY, _SMALL_SIDE_PENALTY, _TERM_PRICE = 1.0, 3.0, 6.0
#: The default fewest rows for a formula: three for each of its five terms.
_FEWEST_LINEAR_ROWS = 15
#: Pruning seldom keeps a split that best-first growth reaches only after this many times as many leaves, and 32 more.
_OVERGROWTH, _LINEAR_OVERGROWTH = 8, 2
#: A node counts its parent's noise as this many errors of its own.
_BORROWED_ERRORS = 10
#: Without its own error, a row's noise is still at least this share of its node's.
_LEAST_NOISE = 1e-3


@dataclass(frozen=True)
class Trees(Family):
    rows: RowSource
    plan: Plan

    part = "split"
    constant_size = 1
    effort = Effort(enough_held=4_000, most_repeats=3)

    @staticmethod
    def of(source: Source, rows: RowSource, plain: Plan, settings: Settings) -> "Trees":
        """From the plan of plain growth."""
        targets = Targets.of(source)
        min_rows, most_leaves = plain.min_rows, MOST_LINEAR_LEAVES if plain.max_terms else MOST_LEAVES
        if plain.max_terms and settings.min_samples_leaf is None and not plain.given:
            min_rows = max(min_rows, min(_FEWEST_LINEAR_ROWS, targets.n_rows // 5))
        plan = plain.but(
            level_penalty=_LEVEL_PENALTY,
            small_side_penalty=_SMALL_SIDE_PENALTY,
            term_price=_TERM_PRICE,
            zero_sides=True,
            evidence_per_weight=_evidence_per_weight(targets, plain),
            min_rows=min_rows,
            max_leaves=most_leaves if plain.max_leaves == NO_LIMIT else plain.max_leaves,
        )
        return Trees(source, targets, rows, plan)

    @property
    def min_rows(self) -> int:
        return self.plan.min_rows

    @property
    def is_searched(self) -> bool:
        return self.plan.searched

    @property
    def shrinkages(self) -> np.ndarray:
        return _LINEAR_SHRINKAGES if self.plan.max_terms else _SHRINKAGES

    @property
    def finishing_matters(self) -> bool:
        return bool(self.plan.directions.any())

    def grow(self, growth: Growth) -> Path:
        plan = self.plan.but(in_fold=growth.share < 1, min_rows=growth.fewest_rows(self.plan.min_rows))
        if growth.size is not None:
            overgrown = 32 + growth.size * (_LINEAR_OVERGROWTH if plan.max_terms else _OVERGROWTH)
            plan = plan.but(max_leaves=min(plan.max_leaves, overgrown))
        draft = grow_draft(self.rows.select(growth.selection, growth.alone), plan, growth.progress)
        if plan.loss.ceiling == 1 and not plan.max_terms:
            # Yes or no is judged by log loss, in which a gain counts for more the rarer either outcome is.
            variances = draft.tree.plain * (1 - draft.tree.plain)
            draft = replace(draft, scores=draft.scores / np.where(variances > 0, variances, 1.0))
        return TreePath(draft, self)

    def best_place(self, curve: Curve) -> int:
        """That of the smallest tree that is practically as good as the best."""
        return curve.choice(_AS_GOOD if self.problem.settings.max_leaf_nodes is None else _AS_GOOD_IN_BUDGET)

    def rival(self, best_size: int) -> "Trees | None":
        """Search pays only where the budget binds."""
        can_search = self.rows.in_memory and not self.plan.max_terms and 2 < self.plan.max_leaves <= MOST_SEARCHED
        binds = 2 * best_size > self.plan.max_leaves
        return replace(self, plan=self.plan.but(searched=True)) if can_search and binds else None

    def recentred(self, errors: Errors) -> Errors:
        """Small leaves and shrinkage bias a quantile. Each node moves in step with its noise, until the share of
        held-out rows below the predictions is within half a standard error of the quantile."""
        tree, plan, targets = cast(Tree, errors.predictor), self.plan, errors.targets
        if plan.loss.from_sums or len(tree) == 1:
            return errors
        (noise, scales), quantile = self.noise(errors), plan.loss.parameter
        slack = 0.5 * np.sqrt(quantile * (1 - quantile) / len(scales))
        shares, scores = np.clip([quantile - slack, quantile + slack], 0, 1), (errors.held.y - errors.unseen) / scales
        low, high = np.quantile(scores, shares, method="inverted_cdf", weights=errors.held.weights)
        tree = replace(tree, value=(tree.value + np.clip(0.0, low, high) * noise).clip(targets.floor, targets.ceiling))
        tree = rounded_values(made_monotone(tree, plan.directions) if plan.directions.any() else tree, plan)
        seen = tree.value[errors.leaves]
        return replace(errors, predictor=tree, unseen=errors.unseen + (seen - errors.seen), seen=seen)

    def noise(self, errors: Errors) -> tuple[np.ndarray, np.ndarray]:
        """A node's is the mean size of its errors, blended with its parent's."""
        tree, leaves, sizes = cast(Tree, errors.predictor), errors.leaves, errors.sizes

        def summed(at: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
            return tree.summed_up(np.bincount(at, values, len(tree)))

        counts = summed(leaves)
        own_share = np.where(counts >= FEWEST_ERRORS, counts / (counts + _BORROWED_ERRORS), 0.0)
        # How much of a node's noise one unit of error in one of its rows makes.
        influence = own_share / np.maximum(counts, 1)
        means = summed(leaves, sizes) * influence
        means[0], influence[0] = sizes.mean(), 1 / (len(sizes) + 1)
        for layer in tree.layers[1:]:
            for values in (means, influence):
                values[layer] += (1 - own_share[layer]) * values[tree.parent[layer]]
        noise = rounded(means)
        without = (means[leaves] - influence[leaves] * sizes) / (1 - influence[leaves])
        return noise, np.maximum(without, np.where(noise[leaves] > 0, _LEAST_NOISE * noise[leaves], np.inf))

    def described_by(self, predictor: Predictor) -> Tree:
        predictor = cast(Tree, predictor)
        draft = restated(predictor, self.rows.select(Selection()), self.plan.but(max_terms=0))
        tree = replace(draft.tree, value=predictor.value, gain=predictor.gain, formulas=predictor.formulas)
        if tree.formulas:
            return tree
        # One extreme target is within its node's standard error. Several that agree are not, and so count.
        has_extremes = tree.spread > predictor.spread * (1 + 1e-9)
        return finished(replace(tree, value=near_own_means(tree, tree.value, self.plan, has_extremes)), draft)


@dataclass(frozen=True)
class TreePath(Path):
    draft: Draft
    family: Trees

    @property
    def smallest(self) -> int:
        return self.draft.least_leaves

    @property
    def largest(self) -> int:
        return len(self.draft.tree.leaves)

    @property
    def constant(self) -> float:
        return self.draft.tree.plain.item(0)

    def losses(self, held: HeldRows, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        """A split changes the loss by its children's less its own, so the sizes' losses are running sums."""
        order, own = self.draft.order, self._node_losses(held, shrinkages)
        left = self.draft.tree.left[order]
        changes = np.vstack([own[:1], own[left] + own[left + 1] - own[order]])
        return np.maximum(changes.cumsum(axis=0).take(sizes - 1, axis=0, mode="clip"), 0.0)

    def cut(self, size: int, shrinkage: float) -> Tree:
        draft = self.draft
        splits = first_splits(draft.tree, draft.order, size) & self._large_enough()
        if draft.moments:
            return never_certain(draft.constrained(draft.estimated(shrinkage).pruned(splits)), draft.plan)
        return finished(shrunk(draft.tree.pruned(splits), draft.plan, shrinkage), draft)

    def restated(self, selection: Selection) -> "TreePath":
        draft = restated(self.draft.tree, self.family.rows.select(selection), self.family.plan)
        return TreePath(replace(draft, scores=self.draft.scores), self.family)

    def _large_enough(self) -> np.ndarray:
        """Marks the nodes whose splits, and those above, leave the fewest rows. A fold's splits may not."""
        tree = self.draft.tree
        allowed = np.ones(len(tree), bool)
        allowed[tree.parent[1:][tree.n_rows[1:] < self.draft.plan.min_rows]] = False
        allowed[self.draft.order[: self.smallest - 1]] = True  # The user's own are never pruned.
        if not allowed.all():
            for layer in tree.layers[1:]:
                allowed[layer] &= allowed[tree.parent[layer]]
        return allowed

    def _node_losses(self, held: HeldRows, shrinkages: np.ndarray) -> np.ndarray:
        """The (nodes, shrinkages) loss of each node on the held-out rows that pass through it."""
        draft, tree, plan = self.draft, self.draft.tree, self.draft.plan
        leaves = Router(tree).leaves(held.table)
        if plan.loss.from_sums and not draft.moments:
            return _deviances(tree, held, leaves, shrunk_values(tree, plan, shrinkages))
        rows, nodes = _visits(tree, leaves)

        def by_node(predictions: np.ndarray) -> np.ndarray:
            return np.bincount(nodes, held.row_losses(predictions, rows), len(tree))

        if draft.moments:
            formulas = (draft.estimated(shrinkage).formulas for shrinkage in shrinkages.tolist())
            return np.column_stack([by_node(evaluate(each, held.table, nodes, rows)) for each in formulas if each])
        return np.column_stack([by_node(each[nodes]) for each in shrunk_values(tree, plan, shrinkages).T])


def shrunk(tree: Tree, plan: Plan, shrinkage: float) -> Tree:
    """A tree of constant leaves, shrunk unless each leaf holds several equal targets and so there is no noise."""
    if not tree.spread[tree.leaves].any() and tree.n_rows.min() > 1:
        shrinkage = 0.0
    return replace(tree, value=shrunk_values(tree, plan, np.array([shrinkage]))[:, 0])


def finished(tree: Tree, draft: Draft) -> Tree:
    """A tree of constant leaves as it is returned: its totals right, within its constraints, and rounded."""
    return rounded_values(draft.constrained(balanced(tree, draft.plan)), draft.plan)


def never_certain(tree: Tree, plan: Plan) -> Tree:
    """A tree of linear leaves, whose probabilities stay about half a row away from 0 and 1."""
    if plan.loss.ceiling != 1 or (formulas := tree.formulas) is None:
        return tree
    half_a_row = np.array([0.5 / (tree.n_rows[0] + 1)])
    least = to_steps(half_a_row, half_a_row, np.floor).item()
    floor, ceiling, value = (each.clip(least, 1 - least) for each in (formulas.floor, formulas.ceiling, tree.value))
    return replace(tree, value=value, formulas=replace(formulas, floor=floor, ceiling=ceiling))


def _evidence_per_weight(targets: Targets, plan: Plan) -> float:
    """Under exposure, a row may stand for one case or for thousands. Evidence is then counted in events if the
    totals are counts, and otherwise in rows of the mean exposure."""
    if not targets.roles.exposure:
        return 0.0
    if targets.whole and plan.loss.counts_events:
        return targets.mean * plan.units.weight
    return targets.n_rows / targets.weight


def _deviances(tree: Tree, held: HeldRows, leaves: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each node's loss at each of its `values`, from the sums of its rows.

    A deviance parts into that of the rows about their mean, and that of the mean. So the first of those is, in
    turn, the children's own and that of their means about their parent's.
    """
    loss, unit = held.problem.loss, held.problem.units.y
    by_leaf = [np.bincount(leaves, terms, len(tree)) for terms in (held.weights, held.weights * (held.y / unit))]
    weights, totals = tree.summed_up(np.column_stack(by_leaf)).T
    means = np.divide(totals, weights, out=tree.plain / unit, where=weights > 0)
    in_leaves = np.bincount(leaves, held.row_losses(means[leaves] * unit), len(tree))
    parents = tree.parent[1:]
    between_children = np.bincount(parents, weights[1:] * loss.row_losses(means[1:], means[parents]), len(tree))
    about_means = tree.summed_up(in_leaves + between_children)
    return about_means[:, None] + weights[:, None] * loss.row_losses(means[:, None], values / unit)


def _visits(tree: Tree, leaves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (row, node) on the way to each row's leaf."""
    rows, nodes = [np.arange(len(leaves), dtype=np.int32)], [leaves]
    while len(inner := np.flatnonzero(nodes[-1])):
        rows.append(rows[-1][inner])
        nodes.append(tree.parent[nodes[-1][inner]])
    return np.concatenate(rows), np.concatenate(nodes)
