"""Which of the grown nodes stay: those that best-first growth reaches, and that lead to a gain."""

import heapq

import numpy as np

from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.records import NEUTRAL, Grown
from plaintree.fit.grow.store import NodeStore


class Budget:
    """The priorities of the best splits so far. Once they fill the leaf budget, no lower one can enter it."""

    def __init__(self, plan: Plan, n_rows: int) -> None:
        self.plan, self.binds = plan, plan.max_leaves < n_rows
        self.priorities = np.empty(0)

    def add(self, nodes: np.ndarray) -> None:
        """Count these nodes' splits, and raise the plan's `least_score` as far as they allow."""
        if not self.binds:
            return
        new = np.minimum(nodes["priority"], nodes["split"]["score"])
        self.priorities = np.concatenate([self.priorities, new[new > 0]])
        n_splits = self.plan.max_leaves - 1
        if len(self.priorities) >= n_splits > 0:
            self.priorities = np.partition(self.priorities, -n_splits)[-n_splits:]
            if self.priorities[0] > self.plan.least_score:
                self.plan = self.plan.but(least_score=self.priorities[0])


def in_order(store: NodeStore, plan: Plan) -> Grown:
    """Sort the nodes, keep those that stay, and clear the splits that were not taken. This uses up the store."""
    order, is_leaf = _staying(store.nodes, plan)
    grown = store.taken(order)
    grown.nodes["split"]["column"][is_leaf] = -1
    return grown


def _staying(nodes: np.ndarray, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """The places of the nodes that stay, in order of their numbers, and which of those are leaves."""
    numbers, scores = nodes["number"], nodes["split"]["score"]
    order = numbers.argsort()[np.count_nonzero(numbers < 0) :].astype(np.int32)
    left = _left_children(numbers[order])
    if len(order) > 2 * plan.max_leaves - 1:
        order = order[_best_first(left, scores[order], nodes["priority"][order], plan.max_leaves - 1)]
        left = _left_children(numbers[order])
    # A subtree keeps its neutral splits for now: they count against the budget of the whole tree.
    if numbers[order[0]] == 0 and (scores <= NEUTRAL)[order][left >= 0].any():
        order = order[_leading_to_gains(left, scores[order])]
        left = _left_children(numbers[order])
    return order, left < 0


def _left_children(numbers: np.ndarray) -> np.ndarray:
    """Siblings stand together after the root, and in the order of their parents."""
    left = np.full(len(numbers), -1, np.int32)
    left[numbers.searchsorted(numbers[1::2] // 2)] = np.arange(1, len(numbers), 2, dtype=np.int32)
    return left


def _best_first(left: np.ndarray, scores: np.ndarray, priorities: np.ndarray, n_splits: int) -> np.ndarray:
    """The nodes that best-first growth reaches.

    It takes splits in falling order of priority, so only those tied at the last priority need taking one by one.
    """
    if not n_splits:
        return np.zeros(1, np.int64)
    priorities = np.where(left < 0, -1.0, np.minimum(priorities, scores))
    priorities[0] = np.inf  # Search may put a weak split above subtrees that were grown without it.
    last = np.partition(priorities, -n_splits)[-n_splits]
    sure = left[priorities > last]
    kept = np.concatenate([[0], sure, sure + 1])
    late: list[int] = []
    frontier = sorted((-scores.item(node), node) for node in kept[priorities[kept] == last].tolist())
    while len(sure) + len(late) // 2 < n_splits:
        _, node = heapq.heappop(frontier)
        if (first_child := left.item(node)) >= 0:
            for child in (first_child, first_child + 1):
                late.append(child)
                heapq.heappush(frontier, (-scores.item(child), child))
    return np.sort(np.append(kept, np.array(late, np.int64)))


def _leading_to_gains(left: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The nodes that stay when each neutral split with no gain under it is dropped."""
    parents = np.concatenate([[0], np.flatnonzero(left >= 0).repeat(2)])
    stays = (left >= 0) & (scores > NEUTRAL)
    above = parents[stays]
    while len(above := above[~stays[above]]):
        stays[above] = True
        above = parents[above]
    return np.concatenate([[0], 1 + np.flatnonzero(stays[parents[1:]])])
