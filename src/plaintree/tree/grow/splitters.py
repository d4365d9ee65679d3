"""The splitters, which find the best splits of a batch of large nodes: from histograms, or by sorting."""

from abc import ABC, abstractmethod
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from plaintree.runtime.jit import as_record, in_python
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import NO_SETS, SPLIT, Grown, new_scratch, one_by_one
from plaintree.tree.grow.rounds.bins import Slots
from plaintree.tree.grow.rounds.contested import FETCHED, Contested, Marks, Round, choose, mark_contested, scan_bins
from plaintree.tree.grow.rounds.histograms import HEADER, SUMMED, Batch, lay_out, new_histograms
from plaintree.tree.grow.rows import LocalRows, Rows
from plaintree.tree.grow.split.gains import tolerance
from plaintree.tree.grow.store import NodeStore


class Splitter(ABC):
    """One way to search large nodes for their splits."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    @abstractmethod
    def find(self, plan: Plan, nodes: np.ndarray, searched: np.ndarray, inherited: Any) -> tuple[np.ndarray, Any]:
        """Give the `searched` nodes their splits. Returns the level codes, and something to pass on."""

    def batches(self, found: Any, chosen: np.ndarray, children: np.ndarray) -> list[tuple[np.ndarray, Any]]:
        """The children of the `chosen` nodes in batches, each with what it inherits."""
        return [(children, None)]

    def are_small(self, plan: Plan, nodes: np.ndarray) -> np.ndarray:
        return self.rows.are_small(plan, nodes)


def constant_splitter(rows: Rows, plan: Plan) -> Splitter:
    """The splitter for leaves that predict one value."""
    return HistogramSplitter(rows) if plan.loss.from_sums else SortingSplitter(rows)


class _Inherited(NamedTuple):
    headers: np.ndarray
    histograms: np.ndarray


_NO_PARENTS = _Inherited(np.empty(0, HEADER), new_histograms(0))
_NONE_CONTESTED = Contested(np.empty(0, FETCHED), np.empty(0, np.int64), np.empty(0, np.int64))
#: What a slot costs to scan and to bound, and a row to fetch, in the cells by which threads are dealt work.
_SCAN_COST, _BOUND_COST, _FETCH_COST = 4, 2, 4


def new_round(
    plan: Plan, slots: Slots, nodes: np.ndarray, searched: np.ndarray, parents: np.ndarray = _NO_PARENTS.headers
) -> Round:
    """Lay out the histograms of some nodes, given their parents' headers, and make room for what is found."""
    batch = Batch(nodes, np.zeros(len(nodes), HEADER), slots.offsets, slots.shifts)
    batch.headers["searched"] = searched
    size, shape = lay_out(plan.params, batch, parents), (len(plan.columns), len(nodes))
    marks, found = Marks(np.empty(size, np.uint8), np.empty(shape, np.int64)), np.empty(shape, SPLIT)
    return Round(plan.params, plan.columns, batch, new_histograms(size), marks, found, np.zeros(len(nodes)))


class HistogramSplitter(Splitter):
    """For losses that need only sums."""

    def find(
        self, plan: Plan, nodes: np.ndarray, searched: np.ndarray, inherited: _Inherited | None
    ) -> tuple[np.ndarray, _Inherited]:
        rows, slots, width = self.rows, self.rows.slots, len(plan.columns)
        parents = inherited or _NO_PARENTS
        now = new_round(plan, slots, nodes, searched, parents.headers)
        batch, size = now.batch, len(now.histograms)

        def between_bins(first_pair: int, last_pair: int) -> None:
            """Threads are dealt the columns in pairs."""
            columns = 2 * first_pair, min(2 * last_pair, width)
            rows.accumulate(batch, columns, now.histograms)
            scan_bins(now, columns, parents.histograms, slots.lowest, _NONE_CONTESTED, new_scratch(slots.widest))

        summed = int(nodes["count"] @ (batch.headers["source"] == SUMMED))
        rows.spans(between_bins, (width + 1) // 2, summed * width + _SCAN_COST * size)
        if np.count_nonzero(slots.any_mixed):
            # Which bins are contested sets the order of some sums, so it must not depend on what other threads find.
            at_edges = now._replace(best_scores=now.best_scores.copy())
            rows.spans(partial(self._inside_bins, now, at_edges), width, _FETCH_COST * summed + _BOUND_COST * size)
        sets = np.empty(min(size, len(nodes) * plan.most_levels) + 1, np.int32)
        return sets[: choose(now, sets)].copy(), _Inherited(batch.headers, now.histograms)

    def _inside_bins(self, now: Round, at_edges: Round, start: int, stop: int) -> None:
        slots = self.rows.slots
        in_all = mark_contested(at_edges, (start, stop), slots.mixed, slots.any_mixed)
        pieces = [((start, stop), in_all)]
        if in_all > (most := 2 * self.rows.most_slots):  # Fetch a few columns at a time, to bound memory.
            counts = now.marks.n_contested[start:stop].sum(axis=1)
            ends = [0, *(1 + np.flatnonzero(np.diff(counts.cumsum() // most))).tolist(), len(counts)]
            pieces = [((start + a, start + b), int(counts[a:b].sum())) for a, b in pairwise(ends)]
        for columns, count in pieces:
            if count:
                fetched = self.rows.fetch(now.batch, now.marks, columns, count)
                contested = Contested(fetched, np.empty(count, np.int64), np.empty(len(now.histograms), np.int64))
                scan_bins(
                    now, columns, _NO_PARENTS.histograms, slots.lowest, contested, new_scratch(count + slots.widest)
                )

    def batches(self, found: _Inherited, chosen: np.ndarray, children: np.ndarray) -> list[tuple[np.ndarray, Any]]:
        headers, step = found.headers.take(chosen), len(chosen)
        if 2 * len(found.histograms) > self.rows.most_slots:
            # Two children take about one and a half times their parent's slots.
            needed = 1.5 * self.rows.slots.offsets[headers["bits"], -1].sum()
            step = int(np.ceil(step / np.ceil(needed / self.rows.most_slots)))
        return [
            (children[2 * start : 2 * (start + step)], _Inherited(headers[start : start + step], found.histograms))
            for start in range(0, len(chosen), step)
        ]


class SortingSplitter(Splitter):
    """For losses that need the rows themselves: sort a few columns of a node at a time."""

    #: What a row of a column costs to sort and scan, in the cells by which threads are dealt work.
    _COST = 100
    rows: LocalRows  # Such a loss is refused on Dask.

    def find(self, plan: Plan, nodes: np.ndarray, searched: np.ndarray, inherited: None) -> tuple[np.ndarray, None]:
        winners = NodeStore(*(self._best(plan, alone) for alone in one_by_one(nodes.compress(searched))))
        found, sets = winners.taken(np.arange(winners.n_nodes))
        nodes["split"][searched] = found["split"]
        return sets, None

    def _best(self, plan: Plan, alone: np.ndarray) -> Grown:
        params, node = as_record(plan.params), as_record(alone)

        def job(start: int, stop: int) -> Grown:
            unsplit = plan.but(columns=plan.columns[start:stop], max_leaves=1)
            return self.rows.grow_block(unsplit, alone, slice(start, stop))

        best, to_beat = Grown(alone, NO_SETS), 0.0
        for grown in self.rows.spans(job, len(plan.columns), self._COST * node.count * len(plan.columns)):
            if (score := grown.nodes["split"]["score"][0]) > to_beat:
                best, to_beat = grown, score + in_python(tolerance)(params, node, score)
        return best
