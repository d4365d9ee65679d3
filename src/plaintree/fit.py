"""The one path from data and settings to a model."""

from typing import Any

from plaintree.errors import PlaintreeError
from plaintree.grow.grower import Progress
from plaintree.grow.rows import Training
from plaintree.grow.units import Units
from plaintree.model import Calibration, Model, Tuning
from plaintree.monotone import is_monotone
from plaintree.schema import Column
from plaintree.settings import Settings
from plaintree.table.frames import Frame, as_frame
from plaintree.table.target import learn_rows, target_name
from plaintree.threads import thread_count
from plaintree.tree import Tree
from plaintree.tune.drafts import Recipe
from plaintree.tune.folds import LocalSource, Source
from plaintree.tune.tuner import tuned


def fit_model(X: Any, y: Any, settings: Settings, sample_weight: Any = None, progress: Progress | None = None) -> Model:
    """Fit a model. `progress` is called, from any thread, with the share of the work that is done."""
    frame, threads = as_frame(X), thread_count(settings.n_jobs)
    if not frame.n_rows:
        raise PlaintreeError("X has no rows. A tree needs at least one.")
    check_columns(frame)
    table, target, weights = learn_rows(frame, y, sample_weight, settings.column_kinds(frame.names), threads)
    if not len(target):
        raise PlaintreeError("Every sample_weight is zero. Give at least one row a positive weight.")
    units = Units.of(target, weights)
    recipe = plain_recipe(table.columns, units, settings)
    training = Training(table, target, units.scale_weights(weights), units.y, recipe.plan, threads)
    tree, tuning, calibration = fit_tree(LocalSource(training), len(target), recipe, settings, progress)
    return Model(tree, settings, Column(target_name(y), "numeric"), frame.named, tuning, calibration)


def check_columns(frame: Frame) -> None:
    if not frame.names:
        raise PlaintreeError(
            f"X has 0 feature(s) (shape=({frame.n_rows}, 0)) while a minimum of 1 is required. "
            "Give at least one column besides the target."
        )


def plain_recipe(columns: tuple[Column, ...], units: Units, settings: Settings) -> Recipe:
    """Growth within the user's limits and nothing more, once the settings are known to suit the data."""
    if settings.criterion == "poisson" and (units.lowest < 0 or units.highest == 0):
        fault = f"a negative value ({units.lowest:g})" if units.lowest < 0 else "only zeros"
        raise PlaintreeError(
            f"criterion='poisson' needs targets of zero or more, not all zero, but y has {fault}. "
            "Correct the target, or use another criterion."
        )
    for column, direction in zip(columns, settings.directions([each.name for each in columns]), strict=True):
        if direction and (column.splits_by_set or column.kind == "ignore"):
            raise PlaintreeError(
                f"monotonic_cst constrains column {column.name!r}, which is "
                f"{'ignored' if column.kind == 'ignore' else 'categorical and has no order'}. "
                "Make it numeric, a date or an ordered categorical, or drop the constraint."
            )
    return Recipe(columns, units, units.plan(columns, settings), settings.max_terms * (settings.leaf_model == "linear"))


def fit_tree(
    source: Source, n_rows: int, recipe: Recipe, settings: Settings, progress: Progress | None
) -> tuple[Tree, Tuning | None, Calibration | None]:
    """Fit, and only if that breaks a monotone constraint, fit again under the constraints."""

    def attempt(recipe: Recipe) -> tuple[Tree, Tuning | None, Calibration | None]:
        if settings.tune:
            return tuned(source, n_rows, recipe, settings, progress)
        draft = recipe.grow(source.rows(), progress)
        return draft.constrained(draft.estimated(None)), None, None

    fitted = attempt(recipe)
    if settings.monotonic_cst is None:
        return fitted
    columns = recipe.plan.columns.copy()
    columns["direction"] = settings.directions([column.name for column in recipe.columns])
    if not columns["direction"].any() or is_monotone(fitted[0], columns["direction"]):
        return fitted
    fitted = attempt(recipe.but(columns=columns))
    if not recipe.max_terms:
        return fitted
    # Unlike formulas can be ordered across a threshold only by a wide jump, so slopes alone may do better.
    columns = columns.copy()
    columns["offered"] &= [
        not (each.kind == "numeric" and sign) for each, sign in zip(recipe.columns, columns["direction"], strict=True)
    ]
    return max(fitted, attempt(recipe.but(columns=columns)), key=lambda each: _merit(*each[:2]))


def _merit(tree: Tree, tuning: Tuning | None) -> float:
    """The validated score, or else what the splits gained less what moving the leaves lost."""
    if tuning:
        return tuning.chosen.score
    moves = (tree.value - tree.plain)[tree.leaves] / (tree.spread[0] or 1.0)
    return tree.gain.sum() - tree.weight[tree.leaves] @ moves**2 / tree.weight[0]
