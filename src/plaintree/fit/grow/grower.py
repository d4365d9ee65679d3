"""The one loop that grows every tree."""

import heapq
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from plaintree.fit.grow.records import NO_SETS, Grown, Plan, depths, join, join_nodes
from plaintree.fit.grow.rounds import Finder, HistogramFinder, SortingFinder
from plaintree.fit.grow.rows import LocalRows, Rows
from plaintree.fit.losses import QUANTILE

Progress = Callable[[float], None]


def grow(rows: Rows, plan: Plan, finder: Finder | None = None, progress: Progress | None = None) -> Grown:
    """The nodes of the tree, in order of their numbers.

    Under a leaf budget the tree is the best-first one, but nodes are not taken one at a time: every node that
    could still be in that tree is split, and the surplus is cut at the end.
    """
    if finder is None and (grown := rows.whole(plan)):
        return in_order([grown], plan)
    if finder is None:
        sorting = plan.loss.code == QUANTILE and isinstance(rows, LocalRows)
        finder = SortingFinder(rows) if sorting else HistogramFinder(rows)  # type: ignore[arg-type]
    waiting: list[tuple[np.ndarray, Any]] = [(rows.root(plan), None)]
    tally = _Tally(plan, waiting[0][0], progress)
    small = []
    while waiting:
        nodes, inherited = waiting.pop()
        plan = tally.plan
        searched = (nodes["number"] <= plan.last_parent) & (nodes["loss"] > 0) & (nodes["count"] >= 2 * plan.min_rows)
        searched &= nodes["priority"] >= plan.floor
        if searched.any() and (handed := searched & finder.are_small(plan, nodes)).any():
            small.append(nodes.compress(handed))
            nodes["number"][handed] = -1  # Its subtree will bring it back.
            searched &= ~handed
        sets, found = finder.find(plan, nodes, searched, inherited) if searched.any() else (NO_SETS, None)
        tally.add(Grown(nodes, sets))
        chosen = np.flatnonzero(nodes["split"]["score"] >= (tally.plan.floor or 5e-324))
        if len(chosen):
            waiting += finder.batches(found, chosen, rows.divide(plan, Grown(nodes, sets), chosen))[::-1]
        if progress:
            tally.report([batch for batch, _ in waiting] + small)
    if small:
        nodes = join_nodes(small)
        rows.finish(lambda: tally.plan, nodes.take(np.argsort(-nodes["priority"])), tally.add_subtree)
    return in_order(tally.pieces, plan)


class _Tally:
    """The nodes so far, the floor that they set under the leaf budget, and the work that is left."""

    def __init__(self, plan: Plan, root: np.ndarray, progress: Progress | None) -> None:
        self.plan, self.progress = plan, progress
        self.pieces: list[Grown] = []
        self.best = np.empty(0) if plan.max_leaves < root["count"][0] else None
        self.work = self.left = self._work(root) if progress else 0.0
        self.lock = threading.Lock()

    def add(self, grown: Grown) -> None:
        self.pieces.append(grown)
        if self.best is None:
            return
        priorities = np.minimum(grown.nodes["priority"], grown.nodes["split"]["score"])
        self.best = np.concatenate([self.best, priorities[priorities > 0]])
        if (surplus := len(self.best) - (self.plan.max_leaves - 1)) >= 0:
            self.best = np.partition(np.append(self.best, np.inf), surplus)[surplus:]
            self.plan, self.best = (
                self.plan.but(floor=max(self.best[0], self.plan.floor)),
                self.best[np.isfinite(self.best)],
            )

    def add_subtree(self, grown: Grown) -> None:
        with self.lock:
            self.add(grown)
            if self.progress:
                self.left -= self._work(grown.nodes[:1])
                self.progress(1 - max(self.left, 0) / self.work)

    def report(self, outstanding: list[np.ndarray]) -> None:
        if self.progress:
            self.left = sum(map(self._work, outstanding))
            self.progress(1 - min(self.left / self.work, 1))

    def _work(self, nodes: np.ndarray) -> float:
        levels = np.minimum(self.plan.max_depth - depths(nodes["number"]), np.log2(nodes["count"]))
        return float(nodes["count"] @ (levels + 1))


def in_order(pieces: list[Grown], plan: Plan) -> Grown:
    """Join and sort the nodes, keep those within the leaf budget, and clear the splits that were not taken.

    This empties `pieces`, so that a large tree is not held three times over.
    """
    nodes, sets = join(pieces) if len(pieces) > 1 else pieces[0]
    pieces.clear()
    numbers = nodes["number"].copy()
    order = numbers.argsort()[np.count_nonzero(numbers < 0) :]
    numbers = numbers[order]
    left = _left_children(numbers)
    if len(order) > 2 * plan.max_leaves - 1:
        kept = _best_first(left, nodes["split"]["score"][order], nodes["priority"][order], plan.max_leaves - 1)
        order, left = order[kept], _left_children(numbers[kept])
    nodes = nodes.take(order)
    nodes["split"]["column"][left < 0] = -1
    return Grown(nodes, sets)


def _left_children(numbers: np.ndarray) -> np.ndarray:
    wanted = 2 * numbers + 1
    places = numbers.searchsorted(wanted)
    return np.where(numbers.take(places, mode="clip") == wanted, places, -1)


def _best_first(left: np.ndarray, scores: np.ndarray, priorities: np.ndarray, n_splits: int) -> np.ndarray:
    """The nodes that best-first growth reaches. Only splits tied at the last priority need taking one by one."""
    priorities = np.where(left < 0, -1.0, np.minimum(priorities, scores))
    priorities[0] = np.inf
    last = np.partition(priorities, -n_splits)[-n_splits] if n_splits else np.inf
    sure = left[priorities > last]
    kept = np.concatenate([[0], sure, sure + 1])
    late: list[int] = []
    frontier = sorted((-scores.item(node), node) for node in kept[priorities[kept] == last].tolist())
    while len(sure) + len(late) // 2 < n_splits:
        if (child := left.item(heapq.heappop(frontier)[1])) >= 0:
            late += (child, child + 1)
            heapq.heappush(frontier, (-scores.item(child), child))
            heapq.heappush(frontier, (-scores.item(child + 1), child + 1))
    return np.sort(np.append(kept, np.array(late, np.int64)))
