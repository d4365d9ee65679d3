"""The records that the grower and its kernels pass around."""

from typing import NamedTuple

import numpy as np

from plaintree.tree.model import BARS

NO_GAPS, GAPS_LEFT, GAPS_RIGHT = 0, 1, 2
#: The score of a split that gains nothing itself. It is taken after all others, in case a split under it gains.
NEUTRAL = 2.0**-1000
#: The score of a split that the user gave, or that leads to one. It is taken first and never pruned.
PINNED = np.inf
#: Replaces the number of a node that will come back as the root of its subtree. This copy of it is then dropped.
HANDED_OVER = -1
_CACHE_LINE = 64

SPLIT = np.dtype(
    [
        ("column", "i4"),  # -1 for none
        ("gaps", "i4"),
        ("gain", "f8"),  # the loss removed
        ("score", "f8"),  # the gain after penalties, by which splits compete; 0 for none
        ("below", "f8"),  # the highest value on the left, known once the rows are divided
        ("cut", "f8"),  # values below it go left; once the rows are divided, the lowest on the right
        ("set_start", "i4"),  # where the codes that go right stand in the accompanying array
        ("set_size", "i4"),
    ]
)

#: What is kept of a node once its children have grown.
_KEPT = [
    ("number", "i8"),
    ("count", "i8"),
    ("weight", "f8"),
    ("value", "f8"),  # the mean or the quantile
    ("squares", "f8"),  # about the mean
    ("loss", "f8"),  # the scale against which gains are judged; 0 in a pure node
    ("priority", "f8"),  # the least score on the path here, which decides the order of best-first growth
    ("split", SPLIT),
    ("histogram", "u4", (BARS,)),  # of the targets
]
FINISHED_NODE = np.dtype(_KEPT)
NODE = np.dtype(
    [
        *_KEPT,
        ("start", "i8"),  # the node's span in the permuted rows
        ("stop", "i8"),
        ("total", "f8"),
        ("weight_error", "f8"),  # what rounding took from `weight` and from `total`
        ("total_error", "f8"),
        ("mean", "f8"),
        ("drift", "f8"),  # the true mean less `mean`, which matters under a large offset
        ("lowest", "f8"),
        ("highest", "f8"),
        ("steepness", "f8"),  # see `losses.steepness`
        ("slack", "f8"),  # rounding moves a gain g by at most slack * sqrt(g)
    ]
)

#: A node's rows that share one value of a column, or one bin. The group of the gaps is last, with the value inf.
GROUP = np.dtype(
    [
        ("count", "f8"),
        ("weight", "f8"),
        ("total", "f8"),  # of the weighted targets, centred on the node's mean
        ("value", "f8"),  # the lowest
    ]
)


class Grown(NamedTuple):
    """Nodes, and the level codes that their splits point into."""

    nodes: np.ndarray
    sets: np.ndarray


NO_SETS = np.empty(0, np.int32)
NO_NODES = np.empty(0, NODE)


def new_root(n_rows: int, number: int = 0, priority: float = np.inf) -> np.ndarray:
    """An array of one node, which spans `n_rows`."""
    alone = np.zeros(1, NODE)
    root = alone[0]
    root["number"], root["stop"], root["priority"] = number, n_rows, priority
    return alone


def one_by_one(nodes: np.ndarray) -> list[np.ndarray]:
    """Each node as an array of its own."""
    return [nodes[place : place + 1] for place in range(len(nodes))]


def aligned(size: int, record: np.dtype) -> np.ndarray:
    """Uninitialised, and placed so that no record of 32 bytes straddles two cache lines."""
    raw = np.empty(size * record.itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(size, record, raw, -raw.ctypes.data % _CACHE_LINE)


def depths(numbers: np.ndarray) -> np.ndarray:
    return np.frexp(numbers + 1.0)[1] - 1


def join_nodes(arrays: list[np.ndarray]) -> np.ndarray:
    """`np.concatenate` of NODE arrays, without its slow copy field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(NODE)


class Scratch(NamedTuple):
    """Room for a kernel to scan one column of one node."""

    groups: np.ndarray  # GROUP
    keys: np.ndarray  # two rows, for `sort_keys`
    order: np.ndarray
    trial: np.ndarray  # for each group, 1 if it is in the set being tried
    goes_right: np.ndarray  # for each group, 1 if it goes right in the best split so far


def new_scratch(size: int) -> Scratch:
    size += 2
    keys, order = np.empty((2, size)), np.empty((2, size), np.uint32)
    return Scratch(np.empty(size, GROUP), keys, order, np.empty(size, np.uint8), np.empty(size, np.uint8))
