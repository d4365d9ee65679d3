"""Choose the size, the shrinkage and whether to search; then grow that tree on all the rows."""

import math
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from plaintree.fit.draft import grow_draft
from plaintree.fit.grow.grower import Progress
from plaintree.fit.grow.records import Plan
from plaintree.fit.grow.search import MOST_SEARCHED
from plaintree.fit.tune.folds import Fold, Source, Validation
from plaintree.fit.tune.intervals import Errors
from plaintree.fit.tune.scoring import Trial
from plaintree.model.calibration import Calibration
from plaintree.model.settings import Settings
from plaintree.model.tree import Tree
from plaintree.model.tuning import Size, Tuning
from plaintree.runtime.threads import each
from plaintree.table.routing import Router

#: The most leaves that tuning considers where the user sets no budget: constant, and linear.
MOST_LEAVES, MOST_LINEAR_LEAVES = 16_384, 128
#: A tree is practically as good as the best if its loss is within this share: by default, and under a budget.
_AS_GOOD, _AS_GOOD_IN_BUDGET = 0.01, 0.001
_SHRINKAGES = np.array([0, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64])
_LINEAR_SHRINKAGES = np.array([0.0, 3, 10, 30, 100, 300])
_LEVEL_PENALTY, _CAUTION, _TERM_PRICE = 1.0, 3.0, 6.0


@dataclass(frozen=True)
class _Outcome:
    """How one plan did. `losses` is for each of `sizes`, at the best shrinkage for that size."""

    plan: Plan
    trials: list[Trial]
    sizes: np.ndarray
    shrinkages: np.ndarray
    losses: np.ndarray


def tuned(
    source: Source, n_rows: int, plan: Plan, settings: Settings, progress: Progress | None
) -> tuple[Tree, Tuning | None, Calibration | None]:
    validation = source.validation(settings.random_state)
    if validation is None:
        return grow_draft(source.rows(), plan.but(max_leaves=1)).estimated(0.0), None, None
    plan, stages = _regularised(plan, n_rows, settings), _Stages(progress, len(validation.folds) + 1)
    outcome = _validated(plan, validation, stages)
    budget = settings.max_leaf_nodes or 0
    if (
        2 < budget <= MOST_SEARCHED
        and source.in_memory
        and not plan.max_terms
        and _chosen(outcome, validation, 0) * 2 > len(outcome.sizes)
    ):
        stages.extend(len(validation.folds))
        searched = _validated(replace(plan, searched=True), validation, stages)
        outcome = searched if searched.losses.min() < outcome.losses.min() else outcome
    place = _chosen(outcome, validation, _AS_GOOD_IN_BUDGET if budget else _AS_GOOD)
    leaves, shrinkage = int(outcome.sizes[place]), float(outcome.shrinkages[place])

    # Pruning seldom keeps a split that best-first growth reaches only after many times as many leaves.
    most = min(plan.max_leaves, 1 if leaves == 1 else 32 + (2 if plan.max_terms else 8) * leaves)
    draft = grow_draft(source.rows(), outcome.plan.but(max_leaves=most), stages.next())
    tree = draft.cut(leaves, shrinkage)
    if not tree.spread[tree.leaves].any() and tree.n_rows.min() > 1:  # There is no noise to shrink.
        tree = draft.cut(leaves, shrinkage := 0.0)
        outcome.shrinkages[place] = 0.0
    errors = _errors(outcome.trials, tree, leaves, shrinkage)
    if not plan.criterion.from_sums and len(tree) > 1:
        tree, errors = errors.recentred(tree, plan.quantile)
    tree = draft.constrained(tree)
    return (
        tree,
        _report(outcome, place, len(tree.leaves), validation, settings),
        replace(errors.calibration(tree), floor=plan.criterion.floor),
    )


class _Stages:
    """Progress over several trees, which may grow side by side."""

    def __init__(self, progress: Progress | None, total: int) -> None:
        self.progress, self.total, self.numbers = progress, total, count()
        self.done: dict[int, float] = {}

    def extend(self, more: int) -> None:
        self.total += more

    def next(self) -> Progress | None:
        number = next(self.numbers)

        def report(share: float) -> None:
            self.done[number] = share
            self.progress(sum(self.done.copy().values()) / self.total)  # type: ignore[misc]

        return self.progress and report


def _regularised(plan: Plan, n_rows: int, settings: Settings) -> Plan:
    linear = plan.max_terms > 0
    return plan.but(
        term_price=_TERM_PRICE,
        level_penalty=_LEVEL_PENALTY,
        caution=_CAUTION,
        min_rows=plan.min_rows if settings.min_samples_leaf or not linear else max(min(15, n_rows // 5), 1),
        max_leaves=settings.max_leaf_nodes or (MOST_LINEAR_LEAVES if linear else MOST_LEAVES),
    )


def _validated(plan: Plan, validation: Validation, stages: _Stages) -> _Outcome:
    def grown(fold: Fold) -> Trial:
        progress = stages.next()
        trial = Trial(grow_draft(fold.rows(), plan, progress), fold)
        if progress:
            progress(1.0)
        return trial

    trials = each(grown, validation.folds, validation.threads)
    most = max(len(trial.draft.tree.leaves) for trial in trials)
    steps = 32 * 1.1 ** np.arange(math.ceil(math.log(most, 1.1)))
    sizes = np.unique(np.concatenate([np.arange(1, 33), steps, 2 ** np.arange(5, 31)]).clip(1, most).astype(np.int64))
    shrinkages = _LINEAR_SHRINKAGES if plan.max_terms else _SHRINKAGES
    losses = np.sum(each(lambda trial: trial.losses(sizes, shrinkages), trials, validation.threads), axis=0)
    best = np.argmax(losses <= losses.min(axis=1, keepdims=True) * (1 + 1e-9) + 1e-13 * losses[0].max(), axis=1)
    outcome = _Outcome(plan, trials, sizes, shrinkages[best], losses[np.arange(len(sizes)), best])
    return _constrained(outcome, validation) if plan.columns["direction"].any() else outcome


def _constrained(outcome: _Outcome, validation: Validation) -> _Outcome:
    """Each size must be made monotone on its own, so score a few of them again that way."""
    top = _chosen(outcome, validation, _AS_GOOD)
    places = np.array(
        [place for place in range(top + 1) if place == top or _is_listed(outcome.sizes[place]) or place < 8]
    )
    sizes, shrinkages = outcome.sizes[places], outcome.shrinkages[places]

    def losses(trial: Trial) -> list[float]:
        return [
            trial.loss(_predictions(trial, *choice)) for choice in zip(sizes.tolist(), shrinkages.tolist(), strict=True)
        ]

    return _Outcome(
        outcome.plan,
        outcome.trials,
        sizes,
        shrinkages,
        np.sum(each(losses, outcome.trials, validation.threads), axis=0),
    )


def _is_listed(leaves: Any) -> Any:
    return leaves & (leaves - 1) == 0


def _chosen(outcome: _Outcome, validation: Validation, as_good: float) -> int:
    """The smallest size that is practically as good as the best; one leaf unless that beats it by more than chance."""
    losses = outcome.losses
    if losses.min() >= losses[0] * (1 - min(6 / validation.n_rows, 0.25)):
        return 0
    return int(np.argmax(losses <= losses.min() * (1 + as_good) + 1e-13 * losses[0]))


def _predictions(trial: Trial, leaves: int, shrinkage: float) -> np.ndarray:
    return trial.predictions(trial.draft.constrained(trial.draft.cut(leaves, shrinkage)))


def _errors(trials: list[Trial], tree: Tree, leaves: int, shrinkage: float) -> Errors:
    router, found = Router(tree), []
    for trial in trials:
        if not (fold := trial.fold).repeat:
            weights = fold.weights if len(fold.weights) else np.ones(len(fold.y))
            found.append((fold.y - _predictions(trial, leaves, shrinkage), router.leaves(fold.table), weights))
    return Errors(*map(np.concatenate, zip(*found, strict=True)))


def _report(outcome: _Outcome, place: int, leaves: int, validation: Validation, settings: Settings) -> Tuning:
    plan, folds = outcome.plan, validation.folds
    mean = outcome.losses / sum(fold.weights.sum() or len(fold.y) for fold in folds)
    errors = plan.criterion.error(mean, plan.units.y)
    baseline = sum(trial.loss(np.full(len(trial.fold.y), trial.draft.tree.plain[0])) for trial in outcome.trials)
    scores = 1 - outcome.losses / baseline if baseline else np.ones(len(mean))
    chosen = Size(leaves, float(errors[place]), float(scores[place]))
    others = {0, int(mean.argmin()), len(mean) - 1, *np.flatnonzero(_is_listed(outcome.sizes)).tolist()}
    sizes = {int(outcome.sizes[k]): Size(int(outcome.sizes[k]), float(errors[k]), float(scores[k])) for k in others}
    table = tuple(size for _, size in sorted({**sizes, leaves: chosen}.items()))
    shrinkage, metric = float(outcome.shrinkages[place]), plan.criterion.metric
    return Tuning(
        validation.method, metric, table, chosen, shrinkage, plan.min_rows, plan.searched, plan.criterion.score_name
    )
