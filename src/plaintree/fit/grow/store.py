"""Hold a growing tree's nodes only once. Those of a fully grown tree take more memory than its table."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from plaintree.fit.grow.records import NO_SETS, NODE, SPLIT, Grown

#: So many nodes are cheap to copy whole. More are moved in parts.
_FEW_NODES = 2**15
#: The store grows by at least this share, so that it is seldom moved.
_GROWTH = 1 / 16
#: Many nodes are reordered so many bytes of each at a time.
_STRIPE = np.dtype(f"V{math.gcd(16, NODE.itemsize)}")
#: What a finished tree needs of a node, besides its split.
_FINAL_FIELDS = ("number", "count", "weight", "value", "squares", "histogram")


class NodeStore:
    """Nodes in the order in which they were added. No view of them may be kept while more are."""

    def __init__(self, *pieces: Grown) -> None:
        self._nodes, self.n_nodes = np.empty(0, NODE), 0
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
        added.view(np.uint8)[:] = grown.nodes.view(np.uint8)  # As records, NumPy would copy them field by field.
        if len(grown.sets):
            added["split"]["set_start"] += self._n_codes
            self._sets.append(grown.sets)
        self.n_nodes, self._n_codes = stop, self._n_codes + len(grown.sets)

    def taken(self, order: np.ndarray) -> Grown:
        """The nodes at these places, in this order. That is the end of the store."""
        nodes, sets = self._nodes, np.concatenate(self._sets)
        del self._nodes
        if len(order) <= _FEW_NODES:
            return Grown(nodes.take(order), sets)
        for stripe in nodes.view(_STRIPE).reshape(len(nodes), -1).T:
            stripe[: len(order)] = stripe[order]
        del stripe
        nodes.resize(len(order), refcheck=False)
        return Grown(nodes, sets)


def drained(grown: Grown) -> Any:
    """The fields of the nodes that a tree needs, indexed as the nodes were. Many nodes are used up as they are read."""
    if len(grown.nodes) <= _FEW_NODES:
        return grown.nodes
    count, loss = len(grown.nodes), grown.nodes["loss"][:1].copy()
    fields = {name: np.empty(count, NODE[name]) for name in _FINAL_FIELDS}
    split = {name: np.empty(count, SPLIT[name]) for name in SPLIT.names or ()}
    for start in reversed(range(0, count, _FEW_NODES)):
        _copy_fields(grown.nodes[start : start + _FEW_NODES], fields, start)
        _copy_fields(grown.nodes["split"][start : start + _FEW_NODES], split, start)
        with suppress(ValueError):  # NumPy refuses while anything else refers to the nodes.
            grown.nodes.resize(start)
    return fields | {"loss": loss, "split": split}


def _copy_fields(records: np.ndarray, arrays: dict[str, np.ndarray], start: int) -> None:
    for name, array in arrays.items():
        array[start : start + len(records)] = records[name]
