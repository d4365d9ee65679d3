"""From a Dask frame to a model. The driver sees only sums, a sample for the bins, and the hold-out."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import dask
import numpy as np

from plaintree.distributed import partitions, tasks
from plaintree.distributed.cluster import Cluster
from plaintree.distributed.rows import Group, PartitionedRows
from plaintree.errors import PlaintreeError
from plaintree.fit.grow.bins import Grid, Slots, sample_size
from plaintree.fit.grow.grower import Progress
from plaintree.fit.losses import loss_of
from plaintree.fit.pipeline import check_columns, fit_tree, plain_plan
from plaintree.fit.tune.folds import MOST_HELD, PARTS, Fold, Validation
from plaintree.model.columns import Column
from plaintree.model.fitted import Model
from plaintree.model.settings import Settings
from plaintree.runtime.threads import thread_count
from plaintree.table.encoded import Table
from plaintree.table.examples import Given
from plaintree.table.frames import as_frame, is_dask
from plaintree.table.target import target_name

_MOST_SAMPLED_CELLS = 2**23


@dataclass(frozen=True)
class PartitionedSource:
    in_memory: ClassVar[bool] = False
    cluster: Cluster
    groups: list[Group]
    columns: tuple[Column, ...]
    slots: Slots
    n_rows: int

    def rows(self, hold_out: tasks.HoldOut | None = None) -> PartitionedRows:
        return PartitionedRows(self.cluster, self.groups, self.columns, self.slots, hold_out)

    def validation(self, seed: int | None) -> Validation | None:
        most = min(MOST_HELD, max(_MOST_SAMPLED_CELLS // len(self.columns), 2000))
        hold_out = tasks.HoldOut(min(1 / PARTS, most / self.n_rows), int(np.random.default_rng(seed).integers(2**62)))
        calls = [(group.loaded, group.parts, group.numbers, hold_out) for group in self.groups]
        held = tasks.Copied.joined(self.cluster.get(self.cluster.run(tasks.copy_held_out, calls)))
        if not 0 < len(held.y) < self.n_rows:
            return None
        fold = Fold(partial(self.rows, hold_out), Table.of_matrix(self.columns, held.values), held.y, held.weights)
        return Validation(f"a hold-out of {len(held.y):,} rows", [fold], len(held.y))


def with_target(X: Any, y: Any, sample_weight: Any = None) -> list[Any]:
    """The partitions of `X`, delayed, each with its share of the target and the weights."""
    given = {partitions.TARGET: y} | ({} if sample_weight is None else {partitions.WEIGHT: sample_weight})
    for what, column in zip(("y", "sample_weight"), given.values(), strict=False):
        if not is_dask(column) or column.ndim != 1 or column.npartitions != X.npartitions:
            raise PlaintreeError(
                f"With a Dask frame, {what} must be a Dask series of the same partitions, such as frame['price']."
            )
    return X.assign(**given).to_delayed()


def fit_partitioned(X: Any, given: Given, settings: Settings, progress: Progress | None = None) -> Model:
    y, sample_weight = given.y, given.sample_weight
    if not loss_of(settings).from_sums:
        raise PlaintreeError(
            f"criterion={settings.criterion!r} needs each node's rows in one place, so it does not run on Dask. "
            "Use 'squared_error' or 'poisson', or fit on a sample in memory."
        )
    frame, cluster = as_frame(X._meta), Cluster(thread_count(settings.n_jobs))
    check_columns(frame)
    load = dask.delayed(
        partial(partitions.load, kinds=settings.column_kinds(frame.names), target=target_name(y)), name="load"
    )
    loaded = cluster.hold([load(each, number) for number, each in enumerate(with_target(X, y, sample_weight))])
    homes = cluster.groups(loaded)
    by_group = [([loaded[i] for i in places],) for places in homes]
    survey = cluster.merged(partitions.agree, cluster.run(partitions.survey_of, by_group))
    if survey.units is None:
        raise PlaintreeError("X has no rows, or none of positive weight. A tree needs at least one.")
    columns, plan = survey.columns, plain_plan(survey.columns, survey.units, settings)

    share = min(sample_size(survey.n_rows), _MOST_SAMPLED_CELLS // len(columns)) / survey.n_rows
    sample = cluster.run(partial(partitions.sample, columns=columns, share=share), by_group)
    grid = Grid.of(np.hstack(cluster.get(sample)), plan.columns, survey.n_rows)
    prepare = partial(partitions.prepare, columns=columns, units=survey.units, plan=plan, grid=grid)
    parts = cluster.run(prepare, by_group)
    groups = [Group(own, prepared, places) for (own,), prepared, places in zip(by_group, parts, homes, strict=True)]
    extents = cluster.merged(np.minimum, cluster.run(partitions.extents_of, [(group.parts,) for group in groups]))

    source = PartitionedSource(cluster, groups, columns, Slots.of(grid, plan.columns, extents), survey.n_rows)
    tree, tuning, calibration = fit_tree(source, survey.n_rows, plan, settings, progress)
    return Model(tree, settings, Column(target_name(y), "numeric"), frame.named, tuning, calibration)
