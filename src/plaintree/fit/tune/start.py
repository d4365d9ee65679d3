"""From the plan of plain growth to a tuned fit: the family of models, its folds, and the margin."""

from functools import partial

from plaintree.fit.grow.grower import Progress
from plaintree.fit.grow.plan import Plan
from plaintree.fit.source import Selection, Source
from plaintree.fit.tune.choice import AS_GOOD, AS_GOOD_IN_BUDGET, Chooser
from plaintree.fit.tune.family import Family
from plaintree.fit.tune.folds import validation_of
from plaintree.fit.tune.stages import Stages
from plaintree.fit.tune.targets import Targets
from plaintree.fit.tune.trees import Trees
from plaintree.fit.tune.tuner import tuned
from plaintree.model.fitted import Fitted
from plaintree.model.settings import Settings


def tuned_fit(source: Source, plan: Plan, settings: Settings, progress: Progress | None) -> Fitted:
    targets = source.summed(partial(Targets.of, plan.units))
    family = _family(plan, targets, settings, source.in_memory)
    has_budget = settings.max_leaf_nodes is not None or settings.max_lines is not None
    as_good = AS_GOOD_IN_BUDGET if has_budget else AS_GOOD
    return validated_fit(source, targets, family, settings.random_state, as_good, progress)


def validated_fit(
    source: Source, targets: Targets, family: Family, seed: int | None, as_good: float, progress: Progress | None
) -> Fitted:
    """The family's best model; or its smallest, where the rows are too few to hold any out."""
    validation = validation_of(source, family.plan, targets, seed, family.effort)
    if validation is None:
        path = family.grow(source.rows(Selection()), 1.0, 0, None)
        return Fitted(path.cut(path.smallest, 0.0))
    return tuned(Chooser(source, targets, family, validation, as_good, Stages(progress)))


def _family(plan: Plan, targets: Targets, settings: Settings, in_memory: bool) -> Family:
    if settings.model == "tree":
        return Trees.of(plan, targets, settings, in_memory)
    from plaintree.fit.tune.scorecards import Scorecards  # A tree's fit need not load the scorecard's kernels.

    return Scorecards.of(plan, settings)
