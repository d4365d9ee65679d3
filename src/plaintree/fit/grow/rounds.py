"""Find the best splits of a batch of large nodes."""

from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from plaintree.fit.grow.bins import Slots
from plaintree.fit.grow.contest import Round, choose, mark_contested, scan_contested, scan_edges
from plaintree.fit.grow.histograms import PAGE, SUMMED, lay_pages, new_histograms
from plaintree.fit.grow.losses import tolerance
from plaintree.fit.grow.records import NO_SETS, SPLIT, Grown, Plan, join, new_scratch
from plaintree.fit.grow.rows import LocalRows, Rows


class Finder(Protocol):
    """One way to search nodes."""

    def find(self, plan: Plan, nodes: np.ndarray, searched: np.ndarray, inherited: Any) -> tuple[np.ndarray, Any]:
        """Give the `searched` nodes their splits. Returns the level codes, and something to pass on."""

    def batches(self, found: Any, chosen: np.ndarray, children: np.ndarray) -> list[tuple[np.ndarray, Any]]:
        """The children of the `chosen` nodes in batches, each with what it inherits."""

    def are_small(self, plan: Plan, nodes: np.ndarray) -> np.ndarray: ...


class _Sums(NamedTuple):
    pages: np.ndarray
    histograms: np.ndarray


class HistogramFinder:
    """For losses that need only sums."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.most_slots, self.are_small = rows, rows.most_slots, rows.are_small

    def find(
        self, plan: Plan, nodes: np.ndarray, searched: np.ndarray, inherited: _Sums | None
    ) -> tuple[np.ndarray, _Sums]:
        rows, slots, width = self.rows, self.rows.slots, len(plan.columns)
        pages = np.zeros(len(nodes), PAGE)
        pages["searched"] = searched
        parents = inherited or _Sums(pages[:0], new_histograms(0))
        size = lay_pages(plan.rules, nodes, parents.pages, slots.offsets, pages)
        now = Round(
            *(plan.rules, plan.columns, nodes, pages, slots.offsets, slots.shifts, slots.lowest, new_histograms(size)),
            marks=np.empty(size, np.uint8),
            found=np.empty((width, len(nodes)), SPLIT),
            wanted=np.empty((width, len(nodes)), np.int64),
            bars=np.zeros(len(nodes)),
        )

        def between_bins(first_pair: int, last_pair: int) -> None:
            start, stop = 2 * first_pair, min(2 * last_pair, width)
            rows.accumulate(now, start, stop)
            scan_edges(now, parents.histograms, start, stop, new_scratch(slots.widest))

        counts = nodes["count"]
        rows.spans(between_bins, (width + 1) // 2, counts @ (pages["source"] == SUMMED) * width + 4 * size)
        rows.spans(
            lambda start, stop: self._inside_bins(now, slots, start, stop), width, 2 * counts @ searched + 2 * size
        )
        sets = np.empty(min(size, len(nodes) * plan.most_levels) + 1, np.int32)
        return sets[: choose(now, sets)].copy(), _Sums(pages, now.histograms)

    def _inside_bins(self, now: Round, slots: Slots, start: int, stop: int) -> None:
        count = mark_contested(now, slots.mixed, slots.any_mixed, start, stop)
        pieces = [(start, stop, count)]
        if count > 2 * self.most_slots:  # Fetch a few columns at a time, to bound memory.
            counts = now.wanted[start:stop].sum(axis=1)
            ends = [0, *(1 + np.flatnonzero(np.diff(counts.cumsum() // (2 * self.most_slots)))).tolist(), len(counts)]
            pieces = [(start + a, start + b, int(counts[a:b].sum())) for a, b in pairwise(ends)]
        for first, last, count in pieces:
            if count:
                fetched = self.rows.fetch(now, first, last, count)
                room = (
                    np.empty(len(now.marks), np.int64),
                    np.empty(count, np.int64),
                    new_scratch(count + slots.widest),
                )
                scan_contested(now, fetched, first, last, *room)

    def batches(self, found: Any, chosen: np.ndarray, children: np.ndarray) -> list[tuple[np.ndarray, Any]]:
        pages = found.pages.take(chosen)
        step = len(chosen)
        if 2 * len(found.histograms) > self.most_slots:
            needed = 1.5 * self.rows.slots.offsets[pages["bits"], -1].sum()
            step = -int(-step // np.ceil(needed / self.most_slots))
        return [
            (children[2 * start : 2 * (start + step)], _Sums(pages[start : start + step], found.histograms))
            for start in range(0, len(chosen), step)
        ]


class Unbatched:
    """For finders whose nodes inherit nothing."""

    def batches(self, found: Any, chosen: np.ndarray, children: np.ndarray) -> list[tuple[np.ndarray, Any]]:
        return [(children, None)]


class SortingFinder(Unbatched):
    """For losses that need the rows themselves: sort a few columns of a node at a time."""

    def __init__(self, rows: LocalRows) -> None:
        self.rows, self.are_small = rows, rows.are_small

    def find(self, plan: Plan, nodes: np.ndarray, searched: np.ndarray, inherited: None) -> tuple[np.ndarray, None]:
        winners = join([self._best(plan, nodes[index]) for index in np.flatnonzero(searched)])
        nodes["split"][searched] = winners.nodes["split"]
        return winners.sets, None

    def _best(self, plan: Plan, node: np.void) -> Grown:
        def job(start: int, stop: int) -> Grown:
            block = self.rows.block(node["start"], node["stop"], slice(start, stop))
            grown = block.grow(plan.but(columns=plan.columns[start:stop], max_leaves=1), int(node["number"]))
            grown.nodes["split"]["column"] += start * (grown.nodes["split"]["column"] >= 0)
            return grown

        best = Grown(np.array([node]), NO_SETS)
        record = best.nodes.view(np.recarray)[0]
        for grown in self.rows.spans(job, len(plan.columns), 100 * node["count"] * len(plan.columns)):
            score = best.nodes["split"]["score"][0]
            blur = tolerance.py_func(plan.rules.view(np.recarray)[0], record, score)  # type: ignore[attr-defined]
            if grown.nodes["split"]["score"][0] > score + blur:
                best = grown
        return best
