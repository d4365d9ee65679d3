"""Grow a tree: in rounds over batches of large nodes, and in blocks of rows for the rest."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np

from plaintree.fit.source import Progress
from plaintree.runtime.threads import each
from plaintree.tree.grow.blocks.subtree import Block
from plaintree.tree.grow.costs import part_rows
from plaintree.tree.grow.pinned import Top, grow_pinned
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import (
    HANDED_OVER,
    NEUTRAL,
    NO_SETS,
    NODE,
    PINNED,
    Grown,
    depths,
    join_nodes,
    one_by_one,
)
from plaintree.tree.grow.rows import LocalRows, Rows
from plaintree.tree.grow.splitters import Splitter, constant_splitter
from plaintree.tree.grow.store import NodeStore, in_order


def grow(
    rows: Rows, plan: Plan, splitter: Splitter | None = None, progress: Progress | None = None, record: np.dtype = NODE
) -> Grown:
    """The nodes of the tree, in order of their numbers. As a `record` of FINISHED_NODE, they take less memory.

    Under a leaf budget the tree is the best-first one, but nodes are not taken one at a time: every node that
    could still be in that tree is split, and the surplus is cut at the end.
    """
    root = rows.root(plan)
    if splitter is None and not plan.given and isinstance(rows, LocalRows) and (block := rows.whole()):
        return in_order(_grow_block(block, root, plan, rows.threads, progress, record), plan)
    splitter = splitter or constant_splitter(rows, plan)
    top = grow_pinned(rows, plan, splitter, root)
    if plan.given:
        plan = plan.but(given={}, max_leaves=max(plan.max_leaves, top.n_splits + 1))
    return in_order(_grow_in_rounds(rows, splitter, top, _Growth(plan, root, progress, record)), plan)


class Regrower:
    """Grows many small trees on the same rows, which it prepares once and leaves in their order."""

    def __init__(self, rows: LocalRows, plan: Plan) -> None:
        self.rows, self.root, self.whole = rows, rows.root(plan), rows.whole()

    def grow(self, plan: Plan, first: Grown | None = None, threads: int = 1) -> Grown:
        """The best-first tree, under the split of `first` if that is given, whose score it takes to be PINNED.

        The root is first and its children next. The rest may be in any order.
        """
        root = Grown(self.root.copy(), first.sets if first else NO_SETS)
        if first:
            root.nodes["split"] = first.nodes["split"]
            root.nodes["split"]["score"] = PINNED
        if self.whole:
            return self.whole.copy().grow(plan, *root)
        rows = replace(self.rows, permutation=self.rows.permutation.copy(), threads=threads)
        top = Top([root], rows.divide(plan, root, np.zeros(1, np.int64)), 1) if first else Top([], root.nodes, 0)
        growth = _Growth(plan, root.nodes, None, NODE)
        return in_order(_grow_in_rounds(rows, constant_splitter(rows, plan), top, growth), plan)


def _grow_in_rounds(rows: Rows, splitter: Splitter, top: Top, growth: "_Growth") -> NodeStore:
    """Split the large nodes a batch at a time, and then finish the small ones under them as blocks."""
    for piece in top.pieces:
        growth.add(piece)
    waiting: list[tuple[np.ndarray, Any]] = [(top.frontier, None)] if len(top.frontier) else []
    small = []
    while waiting:
        nodes, inherited = waiting.pop()
        plan = growth.plan
        searched = _may_split(plan, nodes)
        if searched.any() and (is_small := searched & splitter.are_small(plan, nodes)).any():
            small.append(nodes.compress(is_small))
            nodes["number"][is_small] = HANDED_OVER
            searched &= ~is_small
        sets, found = splitter.find(plan, nodes, searched, inherited) if searched.any() else (NO_SETS, None)
        grown = Grown(nodes, sets)
        growth.count_in_budget(nodes)
        chosen = np.flatnonzero(nodes["split"]["score"] >= max(growth.plan.least_score, NEUTRAL))
        if len(chosen):
            children = rows.divide(plan, grown, chosen)
            waiting += reversed(splitter.batches(found, chosen, children))
        growth.store.add(grown)
        if growth.progress:
            growth.report([batch for batch, _ in waiting] + small)
    if small:
        rows.finish(lambda: growth.plan, growth.in_growing_order(join_nodes(small)), growth.add_subtree)
    return growth.store


def _grow_block(
    block: Block, root: np.ndarray, plan: Plan, threads: int, progress: Progress | None, record: np.dtype
) -> NodeStore:
    """Grow the top of one block, and then the parts under it side by side."""
    most_rows = part_rows(plan, root["count"].item(), len(block.presorted.values), len(block.slotted.values))
    top = block.grow(plan, root, rows_left_over=most_rows)
    if not most_rows:
        return NodeStore(top, record=record)
    growth = _Growth(plan, root, progress, record)
    left_over = _may_split(plan, top.nodes) & (top.nodes["count"] <= most_rows)
    parts = growth.in_growing_order(top.nodes.compress(left_over))
    top.nodes["number"][left_over] = HANDED_OVER
    growth.add(top)
    growth.report([parts])
    each(lambda part: growth.add_subtree(block.grow(growth.plan, part)), one_by_one(parts), threads, in_turn=True)
    return growth.store


def _may_split(plan: Plan, nodes: np.ndarray) -> np.ndarray:
    last_parent = plan.last_parent if plan.max_leaves > 1 else -1
    may_split = (nodes["number"] <= last_parent) & (nodes["loss"] > 0)
    if plan.min_rows > 1:
        may_split &= nodes["count"] >= 2 * plan.min_rows
    if plan.least_score:
        may_split &= nodes["priority"] >= plan.least_score
    return may_split


class _Growth:
    """The nodes so far, what they leave of the leaf budget, and the share of the work that is done."""

    def __init__(self, plan: Plan, root: np.ndarray, progress: Progress | None, record: np.dtype) -> None:
        n_rows = int(root["count"][0])
        self.store = NodeStore(record=record, expected=2 * plan.most_leaves(n_rows))
        self.plan, self.progress = plan, progress
        self.has_budget = 1 < plan.max_leaves < n_rows
        self.priorities = np.empty(0)  # of the best splits so far, as many as the budget allows
        self.all_work = self.work_left = self._work(root) if progress else 0.0
        self.lock = threading.Lock()

    def count_in_budget(self, nodes: np.ndarray) -> None:
        """Once the best splits so far fill the leaf budget, no lower one can enter: raise the plan's `least_score`."""
        if not self.has_budget:
            return
        new = np.minimum(nodes["priority"], nodes["split"]["score"])
        self.priorities = np.concatenate([self.priorities, new[new > 0]])
        n_splits = self.plan.max_leaves - 1
        if len(self.priorities) >= n_splits:
            self.priorities = np.partition(self.priorities, -n_splits)[-n_splits:]
            if self.priorities[0] > self.plan.least_score:
                self.plan = self.plan.but(least_score=self.priorities[0])

    def in_growing_order(self, nodes: np.ndarray) -> np.ndarray:
        """The order in which their subtrees soonest fill the leaf budget, or else keep the threads evenly busy."""
        return nodes.take(np.argsort(-nodes["priority" if self.has_budget else "count"]))

    def add(self, grown: Grown) -> None:
        self.store.add(grown)
        self.count_in_budget(grown.nodes)

    def add_subtree(self, grown: Grown) -> None:
        """May be called from any thread."""
        with self.lock:
            self.add(grown)
            if self.progress:
                self.work_left -= self._work(grown.nodes[:1])
                self.progress(1 - max(self.work_left, 0) / self.all_work)

    def report(self, outstanding: list[np.ndarray]) -> None:
        if self.progress:
            self.work_left = sum(map(self._work, outstanding))
            self.progress(1 - min(self.work_left / self.all_work, 1))

    def _work(self, nodes: np.ndarray) -> float:
        """Rows, times the levels of the tree that they have yet to pass."""
        levels = np.minimum(self.plan.max_depth - depths(nodes["number"]), np.log2(nodes["count"]))
        return float(nodes["count"] @ (levels + 1))
