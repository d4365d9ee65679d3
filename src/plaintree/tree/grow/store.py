"""Collect a growing tree's nodes, and keep those that best-first growth reaches and that lead to a gain.

They are held only once, since those of a fully grown tree take more memory than its table.
"""

import heapq
from typing import Any

import numpy as np

from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import FINISHED_NODE, HANDED_OVER, NEUTRAL, NO_SETS, NODE, SPLIT, Grown

#: So many nodes are cheap to copy whole. More are moved in parts of this size.
_FEW_NODES = 2**13
#: The store grows by at least this share, so that it is seldom moved.
_GROWTH = 1 / 16
#: Room that is not yet written to costs nothing, and past this many nodes the system enlarges it without a copy.
_MOST_RESERVED = 2**18


class NodeStore:
    """Nodes in the order in which they were added. No view of them may be kept while more are.

    Their `record` is NODE, or its first fields.
    """

    def __init__(self, *pieces: Grown, record: np.dtype = NODE, expected: int = 0) -> None:
        self._nodes, self.n_nodes = np.empty(min(expected, _MOST_RESERVED), record), 0
        self._sets, self._n_codes = [NO_SETS], 0
        for piece in pieces:
            self.add(piece)

    @property
    def nodes(self) -> np.ndarray:
        return self._nodes[: self.n_nodes]

    def add(self, grown: Grown) -> None:
        start, stop = self.n_nodes, self.n_nodes + len(grown.nodes)
        if stop > len(self._nodes):
            self._nodes.resize(stop + int(stop * _GROWTH), refcheck=False)
        added = self._nodes[start:stop]
        _bytes_of(added)[:] = _bytes_of(grown.nodes)[:, : added.itemsize]  # Records are copied field by field.
        if len(grown.sets):
            added["split"]["set_start"] += self._n_codes
            self._sets.append(grown.sets)
        self.n_nodes, self._n_codes = stop, self._n_codes + len(grown.sets)

    def taken(self, order: np.ndarray) -> Grown:
        """The nodes at these places, in this order. That is the end of the store.

        Many finished nodes come as a dict of their fields, which is indexed as records are.
        """
        nodes, sets = self._nodes, np.concatenate(self._sets)
        del self._nodes
        if len(order) <= _FEW_NODES or nodes.dtype == NODE:
            return Grown(nodes.take(order), sets)
        nodes.resize(self.n_nodes, refcheck=False)
        root_loss = nodes["loss"][order[:1]]
        fields: Any = {name: _reordered(field, order) for name, field in _drained(nodes).items()}
        split = {name: fields.pop(name) for name in SPLIT.names or ()}
        return Grown(fields | {"loss": root_loss, "split": split}, sets)


def _bytes_of(nodes: np.ndarray) -> np.ndarray:
    return nodes.view(np.uint8).reshape(len(nodes), nodes.itemsize)


def _drained(nodes: np.ndarray) -> dict[str, np.ndarray]:
    """Each field that a tree needs, of some nodes and of their splits. The nodes shrink as they are read."""
    own = {name: FINISHED_NODE[name] for name in FINISHED_NODE.names or () if name not in ("split", "priority", "loss")}
    of_split = {name: SPLIT[name] for name in SPLIT.names or ()}
    fields = {name: np.empty(len(nodes), dtype) for name, dtype in (own | of_split).items()}
    for start in reversed(range(0, len(nodes), _FEW_NODES)):
        for name, array in fields.items():
            array[start : len(nodes)] = (nodes if name in own else nodes["split"])[name][start:]
        nodes.resize(start, refcheck=False)
    return fields


def _reordered(field: np.ndarray, order: np.ndarray) -> np.ndarray:
    """In place, and a wide field a stripe at a time."""
    stripes = field.view(np.int64).T if field.ndim == 2 else [field]
    for stripe in stripes:
        stripe[: len(order)] = stripe[order]
    return field[: len(order)]


def in_order(store: NodeStore, plan: Plan) -> Grown:
    """Sort the nodes, keep those that stay, and clear the splits that were not taken. This uses up the store."""
    order, is_leaf = _staying(store.nodes, plan)
    grown = store.taken(order)
    grown.nodes["split"]["column"][is_leaf] = -1
    return grown


def _staying(nodes: np.ndarray, plan: Plan) -> tuple[np.ndarray, np.ndarray]:
    """The places of the nodes that stay, in order of their numbers, and which of those are leaves."""
    numbers, scores = nodes["number"], nodes["split"]["score"]
    n_dropped = np.count_nonzero(numbers == HANDED_OVER)  # They sort first.
    order = numbers.argsort()[n_dropped:].astype(np.int32)
    left = _left_children(numbers[order])
    if len(order) > 2 * plan.max_leaves - 1:
        order = order[_best_first(left, scores[order], nodes["priority"][order], plan.max_leaves - 1)]
        left = _left_children(numbers[order])
    # A subtree keeps its neutral splits for now: they count against the budget of the whole tree.
    is_whole_tree = numbers[order[0]] == 0
    if is_whole_tree and (scores <= NEUTRAL)[order][left >= 0].any():
        order = order[_leading_to_gains(left, scores[order])]
        left = _left_children(numbers[order])
    return order, left < 0


def _left_children(numbers: np.ndarray) -> np.ndarray:
    """Each node's left child, or -1. Siblings stand together after the root, and in the order of their parents."""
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
    last_priority = np.partition(priorities, -n_splits)[-n_splits]
    sure_lefts = left[priorities > last_priority]
    kept = np.concatenate([[0], sure_lefts, sure_lefts + 1])
    tied = kept[priorities[kept] == last_priority].tolist()
    heap = sorted((-scores.item(node), node) for node in tied)
    added: list[int] = []
    while len(sure_lefts) + len(added) // 2 < n_splits:
        _, node = heapq.heappop(heap)
        if (first_child := left.item(node)) >= 0:
            for child in (first_child, first_child + 1):
                added.append(child)
                heapq.heappush(heap, (-scores.item(child), child))
    return np.sort(np.append(kept, np.array(added, np.int64)))


def _leading_to_gains(left: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The nodes that stay when each neutral split with no gain under it is dropped."""
    parents = np.concatenate([[0], np.flatnonzero(left >= 0).repeat(2)])
    stays = (left >= 0) & (scores > NEUTRAL)
    above = parents[stays]  # Climb from each split that gains, a level at a time.
    while len(above := above[~stays[above]]):
        stays[above] = True
        above = parents[above]
    return np.concatenate([[0], 1 + np.flatnonzero(stays[parents[1:]])])
