"""The one path from data and settings to a model."""

from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.grow.assemble import assemble
from plaintree.grow.grower import Progress, grow
from plaintree.grow.rows import Training
from plaintree.grow.units import Units
from plaintree.model import Model
from plaintree.schema import Column
from plaintree.settings import Settings
from plaintree.table.encode import learn_table
from plaintree.table.frames import as_frame
from plaintree.table.target import as_target, as_weights, target_name
from plaintree.threads import thread_count


def fit_model(
    X: Any, y: Any, settings: Settings, sample_weight: Any = None, progress: Progress | None = None
) -> Model:
    """Fit a model. `progress` is called, from any thread, with the share of the work that is done."""
    frame, threads = as_frame(X), thread_count(settings.n_jobs)
    if not frame.n_rows:
        raise PlaintreeError("X has no rows. A tree needs at least one.")
    if not frame.names:
        raise PlaintreeError(
            f"X has 0 feature(s) (shape=({frame.n_rows}, 0)) while a minimum of 1 is required. "
            "Give at least one column besides the target."
        )
    target, weights, kept = as_target(y, frame.n_rows), as_weights(sample_weight, frame.n_rows), None
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        if not len(kept):
            raise PlaintreeError("Every sample_weight is zero. Give at least one row a positive weight.")
        target, weights = target[kept], weights[kept]
    table = learn_table(frame, settings.column_kinds(frame.names), threads, kept)
    extremes = () if weights is None else (float(weights.min()), float(weights.max()))
    units = Units(float(target.min()), float(target.max()), *extremes)
    plan = units.plan(table.columns, settings)
    training = Training(table, target, units.scale_weights(weights), units.y, plan, threads)
    tree = assemble(grow(training.rows(), plan, progress=progress), table.columns, units)
    return Model(tree, settings, Column(target_name(y), "numeric"), frame.named)
