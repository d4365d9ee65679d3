"""The grower's view of partitioned rows: each request is one round of tasks."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from plaintree.distributed import tasks
from plaintree.distributed.cluster import Cluster
from plaintree.fit.source import Selection
from plaintree.model.columns import Column
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import Grown, depths
from plaintree.tree.grow.rounds.bins import Slots
from plaintree.tree.grow.rounds.contested import Marks
from plaintree.tree.grow.rounds.histograms import BIN, SUMMED, Batch
from plaintree.tree.grow.rows import Question, Totals
from plaintree.tree.grow.summaries import settle_all

#: A node is finished on one worker if it has at most this many cells and many leaves to come, or is tiny.
_BUNDLE_CELLS = 2**22
_MANY_LEAVES, _TINY = 256, 500


@dataclass(frozen=True)
class Group:
    """Handles to the partitions that one thread of one worker serves."""

    loaded: list[Any]
    parts: Any


@dataclass(eq=False)
class PartitionedRows:
    """A `RowSource`, and the `Rows` that are selected from it."""

    cluster: Cluster
    groups: list[Group]
    columns: tuple[Column, ...]
    slots: Slots
    selection: Selection = field(default_factory=Selection)
    states: Sequence[Any] = ()  # a handle to each group's `State`, from `root` on
    n_nodes: int = 0
    in_memory: ClassVar[bool] = False
    most_slots: ClassVar[int] = 2**20

    def select(self, selection: Selection, alone: bool = True) -> "PartitionedRows":
        return replace(self, selection=selection)

    def root(self, plan: Plan) -> np.ndarray:
        self.n_nodes = 0
        calls = [(group.loaded, group.parts, self.selection, plan) for group in self.groups]
        return self._advance(plan, self.cluster.run(tasks.start, calls))[1]

    def spans(self, job: Callable[[int, int], Any], count: int, cells: float) -> list[Any]:
        return [job(0, count)]

    def accumulate(self, batch: Batch, columns: tuple[int, int], histograms: np.ndarray) -> None:
        """Only the histograms that are summed travel, packed together."""
        summed = batch.headers["source"] == SUMMED
        headers = batch.headers.compress(summed)
        sizes, bases = batch.offsets[headers["bits"], -1], headers["base"].tolist()
        headers["base"] = sizes.cumsum() - sizes
        packed = batch._replace(nodes=batch.nodes.compress(summed), headers=headers)
        sums = self.cluster.merged(operator.add, self._run(tasks.accumulate, packed, columns, int(sizes.sum())))
        for base, first, size in zip(bases, headers["base"].tolist(), sizes.tolist(), strict=True):
            histograms[base : base + size] = sums.view(BIN)[first : first + size]

    def fetch(self, batch: Batch, marks: Marks, columns: tuple[int, int], count: int) -> np.ndarray:
        return np.concatenate(self.cluster.get(self._run(tasks.fetch, batch, marks, columns, count)))

    def divide(self, plan: Plan, grown: Grown, chosen: np.ndarray) -> np.ndarray:
        parents, children = self._advance(
            plan, self._run(tasks.divide, plan, Grown(grown.nodes.take(chosen), grown.sets))
        )
        grown.nodes["split"][chosen] = parents["split"]
        return children

    def are_small(self, plan: Plan, nodes: np.ndarray) -> np.ndarray:
        leaves = np.minimum(np.exp2(plan.max_depth - depths(nodes["number"])), plan.max_leaves)
        return (nodes["count"] <= _TINY) | (
            (nodes["count"] * len(self.columns) <= _BUNDLE_CELLS) & (leaves > _MANY_LEAVES)
        )

    def finish(self, plan: Callable[[], Plan], nodes: np.ndarray, deliver: Callable[[Grown], None]) -> None:
        bundle_of = (nodes["count"].cumsum() - 1) * len(self.columns) // _BUNDLE_CELLS
        bundles = np.split(nodes, 1 + np.flatnonzero(np.diff(bundle_of)))
        for first in range(0, len(bundles), len(self.groups)):
            wave = bundles[first : first + len(self.groups)]
            calls = [(self._run(tasks.copy_nodes, bundle), self.columns, plan(), bundle) for bundle in wave]
            for subtrees in self.cluster.get(self.cluster.run(tasks.finish, calls)):
                for subtree in subtrees:
                    deliver(subtree)

    def totals(self, nodes: np.ndarray, questions: Sequence[Question]) -> list[Totals]:
        return self.cluster.merged(tasks.add_totals, self._run(tasks.totals, nodes, list(questions)))

    def _run(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        calls = [(group.loaded, group.parts, state) for group, state in zip(self.groups, self.states, strict=True)]
        return self.cluster.run(partial(_on_held, task, arguments), calls)

    def _advance(self, plan: Plan, states: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        self.states = states
        reports = self.cluster.run(operator.attrgetter("report"), [(state,) for state in states])
        parents, children = self.cluster.merged(tasks.merge_reports, reports)
        children = children.copy()
        settle_all(plan.params, children)
        children["start"] = self.n_nodes + np.arange(len(children))
        self.n_nodes += len(children)
        return parents, children


def _on_held(task: Callable[..., Any], arguments: tuple[Any, ...], *held: Any) -> Any:
    """Arguments bound to the task are not searched by Dask for tasks of its own."""
    return task(tasks.Held(*held), *arguments)
