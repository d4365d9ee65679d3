"""The one path from data and settings to a model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.cases import MOST_CELLS, counted_cases
from plaintree.fit.draft import grow_draft
from plaintree.fit.grow.grower import Progress
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rows import Training
from plaintree.fit.grow.units import Units
from plaintree.fit.losses import loss_of
from plaintree.fit.source import LocalSource, Selection, Source
from plaintree.fit.tune.folds import possible_copies
from plaintree.model.columns import Column
from plaintree.model.fitted import Fitted, Model, RoleColumns
from plaintree.model.settings import Settings
from plaintree.runtime.threads import thread_count
from plaintree.table.examples import Examples, Given, read_examples
from plaintree.table.frames import Frame, as_frame
from plaintree.table.survey import Survey
from plaintree.tree.model import Tree

#: Gives the training rows, coded by a model's target and columns, and the plan of plain growth for them.
Coder = Callable[[Column, tuple[Column, ...]], tuple[Source, Plan]]
#: No table is held to have more copies of a record than this.
_MOST_COPIES = 7


def fit_model(X: Any, given: Given, settings: Settings, progress: Progress | None = None) -> Model:
    """Fit a model. `progress` is called, from any thread, with the share of the work that is done."""
    frame, threads = as_frame(X), thread_count(settings.n_jobs)
    if not frame.n_rows:
        raise PlaintreeError("X has no rows. A model needs at least one.")
    check_columns(frame)
    examples = read_examples(frame, given, settings, threads)
    coder = partial(_coded, examples, settings)
    return fit_surveyed(examples.survey(settings), coder, examples.roles, frame.named, settings, progress)


def fit_surveyed(
    survey: Survey, coder: Coder, roles: RoleColumns, named: bool, settings: Settings, progress: Progress | None
) -> Model:
    """The rest of a fit, wherever its rows are."""
    target = survey.model_target(settings)
    if may_count_cases(roles, survey.n_rows, settings) and (cases := counted_cases(coder(target, survey.columns)[0])):
        survey, coder = cases.survey(settings), partial(_coded, cases, settings)
    source, plan = coder(target, survey.model_columns(settings))
    # Copies of a record, as after a join, do not make its levels frequent.
    n_rare = survey.count_rare(settings)
    if survey.count_rare(settings, _MOST_COPIES) > n_rare and (census := possible_copies(source, survey.n_rows)):
        copies = int(np.median(census.counts))
        if survey.count_rare(settings, copies) > n_rare:
            source, plan = coder(target, survey.model_columns(settings, copies))
    fitted = fit_predictor(source, source.columns, plan, settings, progress)
    return Model(settings=settings, target=target, named=named, roles=roles, **fitted._asdict())


def may_count_cases(roles: RoleColumns, n_rows: int, settings: Settings) -> bool:
    return settings.tune and n_rows <= MOST_CELLS and list(roles.names) == ["sample_weight"]


def _coded(examples: Examples, settings: Settings, target: Column, columns: tuple[Column, ...]) -> tuple[Source, Plan]:
    return local_source(examples.coded_by(columns, target), settings, thread_count(settings.n_jobs))


def local_source(examples: Examples, settings: Settings, threads: int) -> tuple[LocalSource, Plan]:
    """Rows in memory, ready to grow on, and the plan of plain growth for them."""
    if not len(examples.y):
        raise PlaintreeError("Every sample_weight or exposure is zero. Give at least one row a positive one.")
    check_targets(examples, settings)
    units = Units.of(examples.y, examples.weights)
    plan = plain_plan(examples.table.columns, examples.target, units, len(examples.y), settings)
    training = Training(examples.table, examples.y, units.scale_weights(examples.weights), units.y, plan, threads)
    return LocalSource(examples, training), plan


def check_columns(frame: Frame) -> None:
    if not frame.names:
        raise PlaintreeError(
            f"X has 0 feature(s) (shape=({frame.n_rows}, 0)) while a minimum of 1 is required. "
            "Give at least one column besides the target."
        )


def check_targets(examples: Examples, settings: Settings) -> None:
    """Refuse the first target that the criterion does not accept."""
    loss = loss_of(settings, bool(examples.target.levels))
    if (refused := loss.refuses(examples.y)).any():
        first = int(refused.argmax())
        row = first if examples.positions is None else examples.positions[first]
        value = examples.y[first] * (1 if examples.exposure is None else examples.exposure[first])
        raise PlaintreeError(
            f"criterion={settings.criterion!r} needs {loss.domain}, but the target {examples.target.name!r} has "
            f"{f'a negative value ({value:g})' if value else 'a zero'} in row {row} (counting from 0). "
            "Correct it, or use another criterion."
        )


def plain_plan(columns: tuple[Column, ...], target: Column, units: Units, n_rows: int, settings: Settings) -> Plan:
    """Growth within the user's limits and nothing more, once the settings are known to suit the data."""
    loss = loss_of(settings, bool(target.levels))
    if loss.link.scales and not units.highest:
        raise PlaintreeError(
            f"criterion={settings.criterion!r} needs a target above zero, but {target.name!r} has only zeros. "
            "Correct the target, or use another criterion."
        )
    for column, direction in zip(columns, _directions(columns, settings), strict=True):
        if direction and (column.splits_by_set or column.kind == "ignore"):
            raise PlaintreeError(
                f"monotonic_cst constrains column {column.name!r}, which is "
                f"{'ignored' if column.kind == 'ignore' else 'categorical and has no order'}. "
                "Make it numeric, a date or an ordered categorical, or drop the constraint."
            )
    return Plan.of(columns, units, settings, loss, settings.fewest_rows(n_rows))


def constrained_plan(plan: Plan, columns: tuple[Column, ...], settings: Settings) -> Plan:
    """With the monotone constraints. The parts of a constrained date rise and fall with it, so they are not offered."""
    directions, records = _directions(columns, settings), plan.columns.copy()
    records["direction"] = directions
    records["offered"] &= [not (column.part and directions[column.part.source]) for column in columns]
    return plan.but(columns=records)


def fit_predictor(
    source: Source, columns: tuple[Column, ...], plan: Plan, settings: Settings, progress: Progress | None
) -> Fitted:
    constrained = constrained_plan(plan, columns, settings) if settings.monotonic_cst is not None else plan
    attempt = partial(_attempt, source, settings, progress)
    if settings.model == "scorecard" or not constrained.directions.any():
        return attempt(constrained)

    from plaintree.fit.constraints import is_monotone

    # Constraints bar good splits too, so a tree is first fitted without them, and kept if it meets them.
    records = constrained.columns.copy()
    records["direction"] = 0
    free = attempt(plan.but(columns=records))
    if isinstance(free.predictor, Tree) and is_monotone(free.predictor, constrained.directions):
        return free
    if not plan.max_terms:
        return attempt(constrained)
    # Unlike formulas can be ordered across a threshold only by a wide jump, so slopes alone may do better.
    records = constrained.columns.copy()
    records["offered"] &= (constrained.directions == 0) | [column.kind != "numeric" for column in columns]
    return max(attempt(constrained), attempt(plan.but(columns=records)), key=_merit)


def _directions(columns: tuple[Column, ...], settings: Settings) -> list[int]:
    directions = settings.directions([column.name for column in columns if column.part is None])
    return directions + [0] * (len(columns) - len(directions))


def _attempt(source: Source, settings: Settings, progress: Progress | None, plan: Plan) -> Fitted:
    if not settings.tune:
        draft = grow_draft(source.rows(Selection()), plan, progress)
        return Fitted(draft.constrained(draft.estimated(None)))
    # A plain fit need not load the tuner, nor a tree's fit the scorecard's kernels.
    from plaintree.fit.tune.targets import Targets
    from plaintree.fit.tune.trees import Trees
    from plaintree.fit.tune.tuner import tuned

    targets = source.summed(partial(Targets.of, plan.units))
    if settings.model == "tree":
        return tuned(
            source, targets, Trees.of(plan, targets, settings, source.in_memory), settings.random_state, progress
        )
    from plaintree.fit.tune.scorecards import Scorecards

    return tuned(source, targets, Scorecards.of(plan, settings), settings.random_state, progress)


def _merit(fitted: Fitted) -> float:
    """The validated score, or else what the splits gained less what moving the leaves lost."""
    if fitted.tuning:
        return fitted.tuning.chosen.score
    tree = fitted.predictor
    assert isinstance(tree, Tree)
    moves = (tree.value - tree.plain)[tree.leaves] / (tree.spread[0] or 1.0)
    return tree.gain.sum() - tree.weight[tree.leaves] @ moves**2 / tree.weight[0]
