"""Partitions as the `Source` of a fit. The driver sees only sums, a sample for the bins, and held-out rows."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import dask
import numpy as np

from plaintree.distributed import partitions
from plaintree.distributed.cluster import Cluster
from plaintree.distributed.frames import DelayedRows, in_partition
from plaintree.distributed.partitions import Loaded, StoredExamples
from plaintree.distributed.rows import Group, PartitionedRows
from plaintree.errors import PlaintreeError
from plaintree.fit.losses import loss_of
from plaintree.fit.problem import Problem, check_targets
from plaintree.fit.source import Partition, Summed
from plaintree.fit.units import Units
from plaintree.model.columns import Column
from plaintree.model.settings import Settings
from plaintree.runtime.threads import thread_count
from plaintree.table.examples import Examples, Given
from plaintree.table.frames import Frame, as_frame
from plaintree.table.survey import Survey
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rounds.bins import BinGrid, Slots, sample_size

#: The sample on which the bins are laid is copied to the driver.
_MOST_SAMPLED_CELLS = 2**23

#: How a partition becomes examples.
Reader = Callable[[Frame, Given], Examples]


class PartitionedSource:
    """The rows of a table, coded by a model's target and columns."""

    threads = 1  # Each fold takes the whole cluster.

    def __init__(self, table: "LoadedTable", target: Column, columns: tuple[Column, ...]) -> None:
        self.table, self.cluster = table, table.cluster
        self.coding = partial(Examples.coded_by, columns=columns, target=target)
        self.roles, n_rows = table.common.roles, int(table.sizes[:, 0].sum())
        share = min(sample_size(n_rows), _MOST_SAMPLED_CELLS // len(columns)) / n_rows
        sampled = self.cluster.run(partial(partitions.sample, self.coding, share), [(each,) for each in table.loaded])
        units, self._samples = zip(*self.cluster.get(sampled), strict=True)
        self.problem = Problem.of(table.settings, columns, target, reduce(Units.__or__, units), n_rows)
        self._groups: list[Group] = []  # prepared once it is known whether they need bins

    def summed(self, summarise: Callable[[Partition], Summed]) -> Summed:
        self._groups = self._groups or self._prepared(None)
        calls = [(group.loaded, group.parts) for group in self._groups]
        found = self.cluster.get(self.cluster.run(partial(partitions.summaries, summarise), calls))
        return _sum(_in_order(self.table.homes, found))

    def binned(self, plan: Plan) -> PartitionedRows:
        cluster, grid = self.cluster, BinGrid.of(np.hstack(self._samples), plan.columns, self.problem.n_rows)
        self._groups = self._prepared((plan, grid))
        extents = cluster.merged(
            np.minimum, cluster.run(partitions.extents_of, [(each.parts,) for each in self._groups])
        )
        return PartitionedRows(cluster, self._groups, self.problem.columns, Slots.of(grid, plan.columns, extents))

    def _prepared(self, binning: tuple[Plan, BinGrid] | None) -> list[Group]:
        table = self.table
        firsts = table.sizes.cumsum(axis=0) - table.sizes
        calls = [(each, firsts[numbers].tolist()) for each, numbers in zip(table.loaded, table.homes, strict=True)]
        return list(
            map(Group, table.loaded, self.cluster.run(partial(partitions.prepare, self.coding, binning), calls))
        )


class LoadedTable:
    """All the partitions of a table, read and left on the workers."""

    def __init__(self, rows: list[DelayedRows], read: Reader, settings: Settings) -> None:
        if not loss_of(settings).from_sums:
            raise PlaintreeError(
                f"criterion={settings.criterion!r} needs each node's rows in one place, so it does not run on Dask. "
                "Use another criterion, or fit on a sample in memory."
            )
        self.settings, self.cluster = settings, Cluster(thread_count(settings.n_jobs))
        cluster, load = self.cluster, dask.delayed(partial(_load, read, settings), name="load")
        handles = cluster.hold([load(each, number) for number, each in enumerate(rows)])
        homes = cluster.groups(handles)
        by_home = [([handles[number] for number in numbers],) for numbers in homes]

        #: For each partition, its training rows and all the rows given.
        self.sizes = np.array(_in_order(homes, cluster.get(cluster.run(_sizes, by_home))))
        if not self.sizes[:, 0].any():
            raise PlaintreeError("X has no rows, or none with weight and exposure. A model needs at least one.")
        #: The numbers of the partitions that have rows, by the thread that serves them.
        self.homes = [kept for numbers in homes if (kept := [number for number in numbers if self.sizes[number, 0]])]
        self.loaded = [[handles[number] for number in numbers] for numbers in self.homes]
        #: What the partitions have in common: `Examples` without rows, and whether the columns have names.
        self.common, self.named = cluster.get(cluster.run(_common, [(self.loaded[0][0],)]))[0]

    def survey(self) -> Survey:
        surveys = self.cluster.run(partial(_survey, self.settings), [(each,) for each in self.loaded])
        return self.cluster.merged(operator.or_, surveys)


def _load(read: Reader, settings: Settings, rows: tuple[Any, Given], number: int) -> Loaded:
    X, given = rows
    with in_partition(number):
        frame = as_frame(X)
        examples = read(frame, given)
        check_targets(examples, settings)
    return Loaded(StoredExamples(examples), frame.n_rows, frame.named)


def _sizes(loaded: list[Loaded]) -> list[tuple[int, int]]:
    return [(each.stored.n_rows, each.n_given) for each in loaded]


def _survey(settings: Settings, loaded: list[Loaded]) -> Survey:
    return _sum([each.stored.examples().survey(settings) for each in loaded], operator.or_)


def _common(loaded: Loaded) -> tuple[Examples, bool]:
    return loaded.stored.rest, loaded.named


def _in_order(homes: list[list[int]], found: list[list[Any]]) -> list[Any]:
    """What each thread found for its partitions, as one list in the order of the partitions' numbers."""
    by_number: dict[int, Any] = {}
    for numbers, results in zip(homes, found, strict=True):
        by_number.update(zip(numbers, results, strict=True))
    return [by_number[number] for number in sorted(by_number)]


def _sum(terms: list[Any], add: Callable[[Any, Any], Any] = operator.add) -> Any:
    """In order, but by halves, since sums that grow with their terms would else take quadratic time."""
    middle = len(terms) // 2
    return add(_sum(terms[:middle], add), _sum(terms[middle:], add)) if middle else terms[0]
