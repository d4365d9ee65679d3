"""The training rows as the grower sees them: in memory here, or in partitions elsewhere."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, cast

import numpy as np

from plaintree.fit.source import LocalSource, Partition, Selection, Source
from plaintree.model.columns import Column
from plaintree.runtime.threads import each, spans
from plaintree.table.encoded import CHUNK, Table
from plaintree.tree.grow import costs
from plaintree.tree.grow.blocks.slotted import NONE_SLOTTED, Slotted, slotted
from plaintree.tree.grow.blocks.subtree import Block
from plaintree.tree.grow.divide import Permutation, divide_all, new_divider
from plaintree.tree.grow.multiples import rounded_table
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import NO_NODES, NODE, Grown, new_root, one_by_one
from plaintree.tree.grow.rounds.bins import BinGrid, Slots, sample_rows, sample_size
from plaintree.tree.grow.rounds.contested import FETCHED, Marks, fetch
from plaintree.tree.grow.rounds.histograms import Batch, accumulate, new_slots
from plaintree.tree.grow.summaries import summarise_all

#: Under a quantile loss a node is sorted anew until it is a block, so blocks are large: at least this many rows.
_QUANTILE_BLOCK_ROWS = 16_384
#: Nor does such a block hold more than this many times one thread's even share of the rows.
_SHARE_A_THREAD = 1.3
#: Questions are put to pieces of this many rows, or fewer in a wide table; and to this many pieces at once.
_MOST_ASKED, _FEWEST_ASKED, _WAVE = 16_384, 256, 64
#: In a sample of so many rows, a column that could be slotted has fewer values than the second figure.
_PROBED_ROWS, _MOST_PROBED_VALUES = 512, 490
#: Rows that are at least this share of a small table take their slots from the table's.
_SHARING_SLOTS = 1 / 8


@dataclass(frozen=True)
class Totals:
    """What some rows answer to a question: figures that add up, and figures of which the least counts."""

    sums: np.ndarray
    minima: np.ndarray = field(default_factory=lambda: np.empty(0))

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

    def root(self, plan: Plan) -> np.ndarray: ...

    def spans(self, job: Callable[[int, int], Any], count: int, cells: float) -> list[Any]:
        """Run `job` over pieces of `range(count)`."""

    def accumulate(self, batch: Batch, columns: tuple[int, int], histograms: np.ndarray) -> None:
        """Fill a range of columns in the histograms of the SUMMED nodes."""

    def fetch(self, batch: Batch, marks: Marks, columns: tuple[int, int], count: int) -> np.ndarray:
        """The `count` rows in the contested bins of a range of columns."""

    def divide(self, plan: Plan, grown: Grown, chosen: np.ndarray) -> np.ndarray:
        """Apply the splits of the `chosen` nodes, and return their children."""

    def are_small(self, plan: Plan, nodes: np.ndarray) -> np.ndarray:
        """Which nodes are better finished at once than in rounds."""

    def finish(self, plan: Callable[[], Plan], nodes: np.ndarray, deliver: Callable[[Grown], None]) -> None:
        """Grow the subtree of each node under the latest `plan`, and `deliver` it."""

    def totals(self, nodes: np.ndarray, questions: Sequence[Question]) -> list[Totals]:
        """Each question's answer over all the rows of its node."""


@dataclass(frozen=True, eq=False)
class Training:
    """One encoding of a table, on which any number of trees can grow."""

    table: Table
    y: np.ndarray
    weights: np.ndarray  # scaled; empty without weights
    plan: Plan
    threads: int = 1
    given_codes: np.ndarray | None = None  # for a partition, its bins on the grid of the whole table

    @property
    def codes(self) -> np.ndarray:
        return self.binned[0] if self.given_codes is None else self.given_codes

    @cached_property
    def rounded(self) -> Table:
        """The table that splits are searched on: under `round_to`, its values are rounded down."""
        return rounded_table(self.table, self.plan.columns["step"])

    @cached_property
    def binned(self) -> tuple[np.ndarray, Slots]:
        n_rows, columns = self.table.n_rows, self.plan.columns
        grid = BinGrid.of(self.table.matrix(sample_rows(n_rows, sample_size(n_rows))), columns, n_rows)
        codes, extents = grid.encode(self.table, columns, self.threads)
        return codes, Slots.of(grid, columns, extents)

    def block_of_node(self, own: Permutation, columns: slice) -> Block:
        """Only under a quantile loss may it have fewer than all the `columns`."""
        return Block.of(self.table, self.rounded, own, self.plan.columns[columns], self._slotted(own.rows), 1)

    def block_of_tree(self, own: Permutation, threads: int) -> Block | None:
        """None where rounds are faster. The user's limits decide, so a tuned fit's growths need the same kernels."""
        width, most_sorted = len(self.table.columns), costs.most_sorted_columns(self.plan, len(own.rows))
        if most_sorted < 0 or (most_sorted < width and self._n_many_valued > most_sorted):
            return None
        few_valued = self._slotted(own.rows)
        if width - len(few_valued.columns) > most_sorted:
            return None
        return Block.of(self.table, self.rounded, own, self.plan.columns, few_valued, threads)

    def _slotted(self, rows: np.ndarray) -> Slotted:
        """Under a quantile loss no column is slotted, since a scan needs the rows themselves in order."""
        if not self.plan.loss.from_sums:
            return NONE_SLOTTED
        is_small = self.table.n_rows * len(self.table.columns) <= costs.MOST_CELLS
        if is_small and len(rows) >= _SHARING_SLOTS * self.table.n_rows:
            return self._all_slotted.take(rows)
        return slotted(self.rounded.layout, rows, costs.most_slotted_values(len(rows)))

    @cached_property
    def _all_slotted(self) -> Slotted:
        rows = np.arange(self.table.n_rows, dtype=np.int32)
        return slotted(self.rounded.layout, rows, costs.most_slotted_values(len(rows)), self.threads)

    @cached_property
    def _n_many_valued(self) -> int:
        """The columns that a sample shows cannot be slotted."""
        sample, layout = sample_rows(self.table.n_rows, _PROBED_ROWS), self.rounded.layout
        return len(layout) - len(slotted(layout, sample, _MOST_PROBED_VALUES).columns)

    def permutation(self, positions: np.ndarray | None = None) -> Permutation:
        if not self.plan.loss.from_sums:
            positions = self.y.argsort() if positions is None else positions[self.y[positions].argsort()]
        unit = self.plan.units.y
        if positions is None:
            return Permutation(np.arange(len(self.y), dtype=np.int32), self.y / unit, self.weights.copy())
        weights = self.weights[positions] if len(self.weights) else self.weights
        return Permutation(positions.astype(np.int32), self.y[positions] / unit, weights)

    def rows(self, positions: np.ndarray | None = None) -> "LocalRows":
        """All the rows, or those at `positions`, ready to grow one tree."""
        return LocalRows(self, self.permutation(positions), self.threads)

    def selected(self, selection: Selection, partition: Partition) -> "LocalRows":
        """Those rows of the partition, of which this is the encoding."""
        rows = self.rows(np.flatnonzero(selection.hold_out.grown(partition)) if selection.hold_out else None)
        if caps := selection.caps:
            np.clip(rows.permutation.y, *np.divide(caps, self.plan.units.y), out=rows.permutation.y)
        return rows


@dataclass(frozen=True, eq=False)
class LocalRows:
    training: Training
    permutation: Permutation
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

    def grow_block(self, plan: Plan, root: np.ndarray, columns: slice = slice(None)) -> Grown:
        """The subtree of one node, from a copy of its rows. A plan for a quantile loss may have few `columns`."""
        own = self.permutation.span(root["start"].item(), root["stop"].item())
        block, root = self.training.block_of_node(own, columns), root.copy()
        root["start"], root["stop"] = 0, len(own.rows)
        return block.grow(plan, root)

    def whole(self) -> Block | None:
        """All the rows as one block, if that is faster than rounds."""
        return self.training.block_of_tree(self.permutation, self.threads)

    def root(self, plan: Plan) -> np.ndarray:
        nodes = new_root(len(self.permutation.y), self.number, self.priority)
        summarise_all(plan.params, nodes, NO_NODES, self.permutation)
        return nodes

    def spans(self, job: Callable[[int, int], Any], count: int, cells: float) -> list[Any]:
        return spans(job, count, cells, self.threads)

    def accumulate(self, batch: Batch, columns: tuple[int, int], histograms: np.ndarray, fresh: bool = True) -> None:
        accumulate(batch, self.training.codes, self.permutation, columns, fresh, new_slots(), histograms)

    def fetch(self, batch: Batch, marks: Marks, columns: tuple[int, int], count: int) -> np.ndarray:
        layout, codes, fetched = self.training.rounded.layout, self.training.codes, np.empty(count, FETCHED)
        room = np.empty(CHUNK, np.uint32), np.empty(CHUNK, np.int32), np.empty(CHUNK)
        return fetched[: fetch(batch, marks, columns, (layout, codes, self.permutation), room, fetched)]

    def divide(self, plan: Plan, grown: Grown, chosen: np.ndarray) -> np.ndarray:
        nodes, sets = grown
        children, sizes = np.empty(2 * len(chosen), NODE), (nodes["stop"] - nodes["start"])[chosen]
        ends = sizes.cumsum()

        def job(first_row: int, last_row: int) -> None:
            """Divide the nodes that end among these rows. The first job also takes empty ones that end at 0."""
            start, stop = ends.searchsorted((first_row or -1, last_row), "right")
            if start < stop:
                own, pairs = chosen[start:stop], children[2 * start : 2 * stop]
                layout, most_rows = self.training.table.layout, sizes[start:stop].max()
                divider = new_divider(layout, self.permutation, most_rows, plan.most_levels)
                divide_all(nodes, own, plan.columns, sets, divider, pairs)
                summarise_all(plan.params, pairs, nodes.take(own), self.permutation)

        n_rows = int(ends[-1])
        shared_cells = 2 * n_rows if len(chosen) > 1 else 0  # Threads cannot share one node.
        self.spans(job, n_rows or 1, shared_cells)
        return children

    def are_small(self, plan: Plan, nodes: np.ndarray) -> np.ndarray:
        if plan.loss.from_sums:
            return costs.cheaper_as_blocks(plan, self.slots, nodes)
        # Subtrees are the only work that threads can share from here on, so there must be enough of them.
        for_every_thread = len(self.permutation.y) * min(_SHARE_A_THREAD / self.threads, 1.0)
        return nodes["count"] <= max(_QUANTILE_BLOCK_ROWS, min(for_every_thread, costs.MOST_CELLS // len(plan.columns)))

    def finish(self, plan: Callable[[], Plan], nodes: np.ndarray, deliver: Callable[[Grown], None]) -> None:
        each(lambda root: deliver(self.grow_block(plan(), root)), one_by_one(nodes), self.threads, in_turn=True)

    def totals(self, nodes: np.ndarray, questions: Sequence[Question]) -> list[Totals]:
        table = self.training.table
        step = max(_FEWEST_ASKED, min(_MOST_ASKED, costs.MOST_CELLS // len(table.columns)))
        pieces = [
            (place, self.permutation.span(first, min(first + step, stop)))
            for place, (start, stop) in enumerate(nodes[["start", "stop"]].tolist())
            for first in range(start, stop, step)
        ]
        totals = [Totals(np.zeros(1), np.full(1, np.inf))] * len(nodes)
        for first in range(0, len(pieces), _WAVE):
            wave = pieces[first : first + _WAVE]
            answers = each(lambda piece: questions[piece[0]](table, piece[1]), wave, self.threads)
            for (place, _), answer in zip(wave, answers, strict=True):
                totals[place] += answer
        return totals

    def part(self, node: np.void) -> "LocalRows":
        """A copy of one node's rows, ready to grow its subtree."""
        permutation = self.permutation.span(node["start"], node["stop"]).copy()
        return LocalRows(self.training, permutation, self.threads, int(node["number"]))


class RowSource(Protocol):
    """All the training rows, ready for trees to grow on."""

    in_memory: ClassVar[bool]

    def select(self, selection: Selection, alone: bool = True) -> Rows:
        """Unless `alone`, other trees grow at the same time, so these rows take one thread."""


class RemoteSource(Source, Protocol):
    def binned(self, plan: Plan) -> RowSource: ...


class LocalRowSource:
    in_memory: ClassVar[bool] = True

    def __init__(self, source: LocalSource, plan: Plan) -> None:
        self.partition, examples = source.partition, source.partition.examples
        weights = plan.units.scale_weights(examples.weights)
        self.training = Training(examples.table, examples.y, weights, plan, source.threads)

    def select(self, selection: Selection, alone: bool = True) -> LocalRows:
        rows = self.training.selected(selection, self.partition)
        return rows if alone else replace(rows, threads=1)


def row_source(source: Source, plan: Plan) -> RowSource:
    return LocalRowSource(source, plan) if isinstance(source, LocalSource) else cast(RemoteSource, source).binned(plan)
