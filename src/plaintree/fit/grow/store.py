"""Hold a growing tree's nodes only once. Those of a fully grown tree take more memory than its table."""

from typing import Any

import numpy as np

from plaintree.fit.grow.records import FINISHED_NODE, NO_SETS, NODE, SPLIT, Grown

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
