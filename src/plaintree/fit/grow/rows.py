"""The training rows as the grower sees them: in memory here, or in partitions elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from plaintree.fit.grow.bins import COARSEST, Grid, Slots, sample_rows, sample_size
from plaintree.fit.grow.block import Block
from plaintree.fit.grow.contest import Round, fetch
from plaintree.fit.grow.divide import Permutation, divide_all, new_spare, summarise_all
from plaintree.fit.grow.histograms import accumulate, new_slots
from plaintree.fit.grow.records import NODE, Grown, Plan, depths, new_root
from plaintree.fit.losses import QUANTILE
from plaintree.model.columns import Column
from plaintree.runtime.threads import each, spans
from plaintree.table.encoded import Table

_QUANTILE_BLOCK = 16_384
_WHOLE_BLOCK_CELLS = 60_000


@dataclass(frozen=True)
class Totals:
    """What some rows answer to a question: figures that add up, and figures of which the least counts."""

    sums: np.ndarray
    minima: np.ndarray

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.sums + other.sums, np.fmin(self.minima, other.minima))


Question = Callable[[Table, Permutation], Totals]


class Rows(Protocol):
    """What growth needs of the rows. Every result adds up, or joins up, across partitions."""

    most_slots: ClassVar[int]  # in one batch's histograms, at 32 bytes each

    @property
    def columns(self) -> tuple[Column, ...]: ...

    @property
    def slots(self) -> Slots: ...

    def whole(self, plan: Plan) -> Grown | None:
        """The entire tree, if the rows are too few for rounds."""

    def root(self, plan: Plan) -> np.ndarray: ...

    def spans(self, job: Callable[[int, int], Any], count: int, cells: float) -> list[Any]:
        """Run `job` over pieces of `range(count)`."""

    def accumulate(self, now: Round, start: int, stop: int) -> None:
        """Fill these columns of the SUMMED pages."""

    def fetch(self, now: Round, start: int, stop: int, count: int) -> np.ndarray:
        """The `count` rows in the contested bins of these columns."""

    def divide(self, plan: Plan, grown: Grown, chosen: np.ndarray) -> np.ndarray:
        """Apply the splits of the `chosen` nodes, and return their children."""

    def are_small(self, plan: Plan, nodes: np.ndarray) -> np.ndarray:
        """Which nodes are better finished at once than in rounds."""

    def finish(self, plan: Callable[[], Plan], nodes: np.ndarray, deliver: Callable[[Grown], None]) -> None:
        """Grow the subtree of each node under the latest `plan`, and `deliver` it."""

    def totals(self, nodes: np.ndarray, questions: Sequence[Question]) -> list[Totals]:
        """Each question's answer over all the rows of its node."""

    def sample(self, most_rows: int) -> "LocalRows":
        """All the rows, or about `most_rows` spread evenly over them, in memory and ready to grow a tree."""


@dataclass(frozen=True, eq=False)
class Training:
    """One encoding of a table, on which any number of trees can grow."""

    table: Table
    y: np.ndarray
    weights: np.ndarray  # scaled; empty without weights
    y_unit: float
    plan: Plan
    threads: int = 1
    given_codes: np.ndarray | None = None  # for a partition, its bins on the grid of the whole table

    @property
    def codes(self) -> np.ndarray:
        return self.binned[0] if self.given_codes is None else self.given_codes

    @cached_property
    def binned(self) -> tuple[np.ndarray, Slots]:
        n_rows, columns = self.table.n_rows, self.plan.columns
        grid = Grid.of(self.table.matrix(sample_rows(n_rows, sample_size(n_rows))), columns, n_rows)
        codes, extents = grid.encode(self.table, columns, self.threads)
        return codes, Slots.of(grid, columns, extents)

    def permutation(self, positions: np.ndarray | None = None) -> Permutation:
        if self.plan.loss.code == QUANTILE:
            y = self.y if positions is None else self.y[positions]
            positions = y.argsort() if positions is None else positions[y.argsort()]
        if positions is None:
            return Permutation(np.arange(len(self.y), dtype=np.int32), self.y / self.y_unit, self.weights.copy())
        weights = self.weights[positions] if len(self.weights) else self.weights
        return Permutation(positions.astype(np.int32), self.y[positions] / self.y_unit, weights)

    def rows(self, positions: np.ndarray | None = None) -> "LocalRows":
        """All the rows, or those at `positions`, ready to grow one tree."""
        return LocalRows(self, self.permutation(positions), self.threads)


@dataclass(frozen=True, eq=False)
class LocalRows:
    training: Training
    held: Permutation
    threads: int
    number: int = 0  # of the node that these rows make up
    priority: float = np.inf
    most_slots: ClassVar[int] = 2**17

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.training.table.columns

    @property
    def slots(self) -> Slots:
        return self.training.binned[1]

    def block(self, start: int, stop: int, columns: slice | np.ndarray = slice(None)) -> Block:
        held = self.held.span(start, stop)
        return Block.of(self.training.table.matrix(held.rows, columns), held.y, held.weights)

    def whole(self, plan: Plan) -> Grown | None:
        size = len(self.held.y)
        if size * len(plan.columns) > _WHOLE_BLOCK_CELLS:
            return None
        return self.block(0, size).grow(plan, self.number, self.priority)

    def root(self, plan: Plan) -> np.ndarray:
        nodes = new_root(len(self.held.y), self.number, self.priority)
        summarise_all(plan.rules, nodes, self.held)
        return nodes

    def spans(self, job: Callable[[int, int], Any], count: int, cells: float) -> list[Any]:
        return spans(job, count, cells, self.threads)

    def accumulate(self, now: Round, start: int, stop: int, fresh: bool = True) -> None:
        where = (now.nodes, now.pages, now.offsets, now.shifts)
        accumulate(*where, self.training.codes, self.held, start, stop, fresh, new_slots(), now.histograms)

    def fetch(self, now: Round, start: int, stop: int, count: int) -> np.ndarray:
        fetched, room = np.empty((4, count)), (new_slots()[0], new_slots()[0].view(np.int32))
        where = (now.nodes, now.pages, now.offsets, now.shifts, now.marks, now.wanted)
        source = (self.training.table.layout, self.training.codes, self.held)
        return fetched[:, : fetch(*where, *source, start, stop, *room, fetched)]

    def divide(self, plan: Plan, grown: Grown, chosen: np.ndarray) -> np.ndarray:
        nodes, sets = grown
        children, sizes = np.empty(2 * len(chosen), NODE), (nodes["stop"] - nodes["start"])[chosen]
        ends, layout = sizes.cumsum(), self.training.table.layout
        total = int(ends[-1])

        def job(first_row: int, last_row: int) -> None:
            start, stop = ends.searchsorted((first_row or -1, last_row), "right")
            if start < stop:
                spare = new_spare(sizes[start:stop].max(), plan.most_levels, plan.weighted)
                pairs = children[2 * start : 2 * stop]
                divide_all(plan.rules, layout, plan.columns, nodes, chosen[start:stop], sets, self.held, spare, pairs)

        self.spans(job, total or 1, 4 * total if len(chosen) > 1 else 0)
        return children

    def are_small(self, plan: Plan, nodes: np.ndarray) -> np.ndarray:
        """Weigh the two methods' costs, in rough nanoseconds. The tree is the same either way."""
        size, width = nodes["count"], len(plan.columns)
        if plan.loss.code == QUANTILE:
            return size <= _QUANTILE_BLOCK
        slots = int(self.slots.offsets[COARSEST, -1])
        most_rows = max(min(4096, 2**21 // width), 128, slots // width // 2)
        if min(2**plan.max_depth, plan.max_leaves) * (500 + 4 * slots) < 4e5 or size.min() > most_rows:
            return np.zeros(len(nodes), bool)
        leaves = np.minimum(np.exp2(plan.max_depth - depths(nodes["number"])), size / plan.min_rows)
        leaves = np.minimum(leaves, plan.max_leaves)
        as_block = 80_000 + size * width * (10 + 3 * np.log2(leaves))
        return (size <= most_rows) & (as_block < leaves * (500 + 4 * slots))

    def finish(self, plan: Callable[[], Plan], nodes: np.ndarray, deliver: Callable[[Grown], None]) -> None:
        def job(node: tuple[int, int, int, float]) -> None:
            start, stop, number, priority = node
            deliver(self.block(start, stop).grow(plan(), number, priority))

        each(job, nodes[["start", "stop", "number", "priority"]].tolist(), self.threads)

    def totals(self, nodes: np.ndarray, questions: Sequence[Question]) -> list[Totals]:
        table = self.training.table
        step = max(256, min(16_384, 2**21 // len(table.columns)))
        pieces = [
            (place, first, min(first + step, stop))
            for place, (start, stop) in enumerate(nodes[["start", "stop"]].tolist())
            for first in range(start, stop, step)
        ]
        totals = [Totals(np.zeros(1), np.full(1, np.inf))] * len(nodes)
        for first in range(0, len(pieces), 64):
            wave = pieces[first : first + 64]
            answers = each(lambda piece: questions[piece[0]](table, self.held.span(*piece[1:])), wave, self.threads)
            for (place, _, _), answer in zip(wave, answers, strict=True):
                totals[place] += answer
        return totals

    @property
    def permutation(self) -> Permutation:
        return self.held

    def sample(self, most_rows: int) -> "LocalRows":
        positions = np.sort(self.held.rows)
        return replace(self, held=self.training.permutation(positions[sample_rows(len(positions), most_rows)]))

    def part(self, node: np.void) -> "LocalRows":
        """A copy of one node's rows, ready to grow its subtree."""
        held = self.held.span(node["start"], node["stop"]).copy()
        return LocalRows(self.training, held, self.threads, int(node["number"]))
