"""The one path from data and settings to a model."""

from typing import Any

from plaintree.errors import PlaintreeError
from plaintree.fit.constraints import is_monotone
from plaintree.fit.draft import grow_draft
from plaintree.fit.grow.grower import Progress
from plaintree.fit.grow.records import Plan
from plaintree.fit.grow.rows import Training
from plaintree.fit.grow.units import Units
from plaintree.fit.losses import loss_of
from plaintree.fit.tune.folds import LocalSource, Source
from plaintree.fit.tune.tuner import tuned
from plaintree.model.calibration import Calibration
from plaintree.model.columns import Column
from plaintree.model.fitted import Model
from plaintree.model.settings import Settings
from plaintree.model.tree import Tree
from plaintree.model.tuning import Tuning
from plaintree.runtime.threads import thread_count
from plaintree.table.examples import Given, learn_examples
from plaintree.table.frames import Frame, as_frame


def fit_model(X: Any, given: Given, settings: Settings, progress: Progress | None = None) -> Model:
    """Fit a model. `progress` is called, from any thread, with the share of the work that is done."""
    frame, threads = as_frame(X), thread_count(settings.n_jobs)
    if not frame.n_rows:
        raise PlaintreeError("X has no rows. A model needs at least one.")
    check_columns(frame)
    examples = learn_examples(frame, given, settings, threads)
    if not len(examples.y):
        raise PlaintreeError("Every sample_weight is zero. Give at least one row a positive weight.")
    units = Units.of(examples.y, examples.weights)
    plan = plain_plan(examples.table.columns, units, settings)
    training = Training(examples.table, examples.y, units.scale_weights(examples.weights), units.y, plan, threads)
    tree, tuning, calibration = fit_tree(LocalSource(training), len(examples.y), plan, settings, progress)
    roles = examples.exposure_column, examples.weights_column
    return Model(tree, settings, examples.target, frame.named, tuning, calibration, *roles)


def check_columns(frame: Frame) -> None:
    if not frame.names:
        raise PlaintreeError(
            f"X has 0 feature(s) (shape=({frame.n_rows}, 0)) while a minimum of 1 is required. "
            "Give at least one column besides the target."
        )


def plain_plan(columns: tuple[Column, ...], units: Units, settings: Settings) -> Plan:
    """Growth within the user's limits and nothing more, once the settings are known to suit the data."""
    loss = loss_of(settings)
    if units.lowest < loss.floor or units.highest == loss.floor:
        fault = f"a negative value ({units.lowest:g})" if units.lowest < 0 else "only zeros"
        raise PlaintreeError(
            f"criterion={settings.criterion!r} needs {loss.domain}, not all zero, but y has {fault}. "
            "Correct the target, or use another criterion."
        )
    for column, direction in zip(columns, settings.directions([each.name for each in columns]), strict=True):
        if direction and (column.splits_by_set or column.kind == "ignore"):
            raise PlaintreeError(
                f"monotonic_cst constrains column {column.name!r}, which is "
                f"{'ignored' if column.kind == 'ignore' else 'categorical and has no order'}. "
                "Make it numeric, a date or an ordered categorical, or drop the constraint."
            )
    return Plan.of(columns, units, settings)


def fit_tree(
    source: Source, n_rows: int, plan: Plan, settings: Settings, progress: Progress | None
) -> tuple[Tree, Tuning | None, Calibration | None]:
    """Fit, and only if that breaks a monotone constraint, fit again under the constraints."""

    def attempt(plan: Plan) -> tuple[Tree, Tuning | None, Calibration | None]:
        if settings.tune:
            return tuned(source, n_rows, plan, settings, progress)
        draft = grow_draft(source.rows(), plan, progress)
        return draft.constrained(draft.estimated(None)), None, None

    fitted = attempt(plan)
    if settings.monotonic_cst is None:
        return fitted
    schema = fitted[0].columns
    columns = plan.columns.copy()
    columns["direction"] = settings.directions([column.name for column in schema])
    if not columns["direction"].any() or is_monotone(fitted[0], columns["direction"]):
        return fitted
    fitted = attempt(plan.but(columns=columns))
    if not plan.max_terms:
        return fitted
    # Unlike formulas can be ordered across a threshold only by a wide jump, so slopes alone may do better.
    columns = columns.copy()
    columns["offered"] &= [
        not (each.kind == "numeric" and sign) for each, sign in zip(schema, columns["direction"], strict=True)
    ]
    return max(fitted, attempt(plan.but(columns=columns)), key=lambda each: _merit(*each[:2]))


def _merit(tree: Tree, tuning: Tuning | None) -> float:
    """The validated score, or else what the splits gained less what moving the leaves lost."""
    if tuning:
        return tuning.chosen.score
    moves = (tree.value - tree.plain)[tree.leaves] / (tree.spread[0] or 1.0)
    return tree.gain.sum() - tree.weight[tree.leaves] @ moves**2 / tree.weight[0]
