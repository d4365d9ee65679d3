"""Partitions as the `Source` of a fit. The driver sees only sums, a sample for the bins, and held-out rows."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, ClassVar

import dask
import numpy as np

from plaintree.distributed import partitions
from plaintree.distributed.cluster import Cluster
from plaintree.distributed.frames import DelayedRows, in_partition
from plaintree.distributed.partitions import Coding, Loaded, StoredExamples
from plaintree.distributed.rows import Group, PartitionedRows
from plaintree.errors import PlaintreeError
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rounds.bins import BinGrid, Slots, sample_size
from plaintree.fit.grow.units import Units
from plaintree.fit.losses import loss_of
from plaintree.fit.pipeline import check_targets, plain_plan
from plaintree.fit.source import Partition, Selection, Summed
from plaintree.model.columns import Column
from plaintree.model.settings import Settings
from plaintree.runtime.threads import thread_count
from plaintree.table.examples import Examples, Given
from plaintree.table.frames import Frame, as_frame
from plaintree.table.survey import Survey

#: The sample on which the bins are laid is copied to the driver.
_MOST_SAMPLED_CELLS = 2**23

#: How a partition becomes examples.
Reader = Callable[[Frame, Given], Examples]


@dataclass
class PartitionedSource:
    in_memory: ClassVar[bool] = False
    cluster: Cluster
    groups: list[Group]
    columns: tuple[Column, ...]
    slots: Slots
    threads: int = 1  # Each fold takes the whole cluster.

    def rows(self, selection: Selection, alone: bool = True) -> PartitionedRows:
        return PartitionedRows(self.cluster, self.groups, self.columns, self.slots, selection)

    def summed(self, summarise: Callable[[Partition], Summed]) -> Summed:
        calls = [(group.loaded, group.parts) for group in self.groups]
        found = self.cluster.get(self.cluster.run(partial(partitions.summaries, summarise), calls))
        return _sum(_in_order([group.numbers for group in self.groups], found))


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

    def source(self, target: Column, columns: tuple[Column, ...]) -> tuple[PartitionedSource, Plan]:
        """The rows, coded and binned by a model's columns; and the plan of plain growth for them."""
        cluster, loaded = self.cluster, self.loaded
        coding, n_rows = Coding(columns, target), int(self.sizes[:, 0].sum())
        share = min(sample_size(n_rows), _MOST_SAMPLED_CELLS // len(columns)) / n_rows
        sampled = cluster.run(partial(partitions.sample, coding, share), [(each,) for each in loaded])
        units, samples = zip(*cluster.get(sampled), strict=True)
        plan = plain_plan(columns, target, reduce(Units.__or__, units), n_rows, self.settings)
        grid = BinGrid.of(np.hstack(samples), plan.columns, n_rows)

        firsts = self.sizes.cumsum(axis=0) - self.sizes
        calls = [(each, firsts[numbers].tolist()) for each, numbers in zip(loaded, self.homes, strict=True)]
        parts = cluster.run(partial(partitions.prepare, coding, plan, grid), calls)
        extents = cluster.merged(np.minimum, cluster.run(partitions.extents_of, [(each,) for each in parts]))
        groups = list(map(Group, loaded, parts, self.homes))
        return PartitionedSource(cluster, groups, columns, Slots.of(grid, plan.columns, extents)), plan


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
