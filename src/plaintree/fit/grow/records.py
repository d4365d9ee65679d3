"""The records that the grower and its kernels pass around."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from plaintree.fit.grow.units import LIGHTEST, Units
from plaintree.fit.losses import Loss, loss_of
from plaintree.model.columns import Column
from plaintree.model.settings import DEEPEST, Settings
from plaintree.model.tree import BARS

#: One element of a structured array, as a kernel sees it.
Record = Any

NO_GAPS, GAPS_LEFT, GAPS_RIGHT = 0, 1, 2
#: Levels up to this many, and the missing one, are searched subset by subset where no order of them is optimal.
FEW_LEVELS = 10

SPLIT = np.dtype(
    [
        ("column", "i4"),  # -1 for none
        ("gaps", "i4"),
        ("gain", "f8"),  # the loss removed
        ("score", "f8"),  # the gain after penalties, by which splits compete
        ("below", "f8"),  # the highest value on the left, known once the rows are divided
        ("cut", "f8"),  # values below it go left; once the rows are divided, the lowest on the right
        ("set_start", "i8"),  # where the codes that go right stand in the accompanying array
        ("set_size", "i8"),
    ]
)

NODE = np.dtype(
    [
        ("number", "i8"),
        ("start", "i8"),  # the node's span in the permuted rows
        ("stop", "i8"),
        ("count", "i8"),
        ("weight", "f8"),
        ("total", "f8"),
        ("weight_error", "f8"),  # what rounding took from the two sums above
        ("total_error", "f8"),
        ("mean", "f8"),
        ("drift", "f8"),  # the true mean less `mean`, which matters under a large offset
        ("squares", "f8"),  # about the mean
        ("lowest", "f8"),
        ("highest", "f8"),
        ("value", "f8"),  # the mean or the quantile
        ("loss", "f8"),  # the scale against which gains are judged; 0 in a pure node
        ("slack", "f8"),  # rounding moves a gain g by at most slack * sqrt(g)
        ("priority", "f8"),  # the least score on the path here, which decides the order of best-first growth
        ("split", SPLIT),
        ("bars", "u4", (BARS,)),
    ]
)

COLUMN = np.dtype([("by_set", "i8"), ("levels", "i8"), ("direction", "f8"), ("offered", "i8")])

_RULES = np.dtype(
    [(name, "i8") for name in ("loss", "weighted", "one_level", "min_rows", "last_parent", "max_leaves")]
    + [
        (name, "f8")
        for name in ("quantile", "level_penalty", "caution", "floor", "least_weight", "bar_start", "bar_scale")
    ]
)


@dataclass(frozen=True, eq=False)
class Plan:
    """What to grow. Targets and weights are in the scaled units of `grow.units`."""

    columns: np.ndarray  # COLUMN; only those `offered` may be split
    units: Units
    criterion: Loss
    weighted: bool = False
    least_weight: float = 1.0
    bar_start: float = 0.0
    bar_scale: float = 0.0
    one_level: bool = False
    min_rows: int = 1
    max_depth: int = DEEPEST
    max_leaves: int = 2**62
    level_penalty: float = 0.0
    caution: float = 0.0  # discounts a split that parts off few rows; see `losses.discount`
    floor: float = 0.0  # no split of a lower score can make it into the leaf budget
    max_terms: int = 0  # in a leaf's formula; 0 for constant leaves
    term_price: float = 0.0
    searched: bool = False  # whether to look beyond the greedy splits, which needs the rows in memory
    rules: np.ndarray = field(init=False)  # the above as one record, for kernels

    def __post_init__(self) -> None:
        values = tuple(getattr(self, name) for name in _RULES.names or ())
        object.__setattr__(self, "rules", np.array([values], _RULES))

    @staticmethod
    def of(columns: Sequence[Column], units: Units, settings: Settings) -> "Plan":
        """Plain growth within the user's limits."""
        about = [(each.splits_by_set, len(each.levels), 0.0, each.kind != "ignore") for each in columns]
        start, stop = units.target_range()
        return Plan(
            columns=np.array(about, COLUMN),
            units=units,
            criterion=loss_of(settings),
            weighted=units.heaviest is not None,
            least_weight=max((units.lightest or 1.0) / units.weight, LIGHTEST),
            bar_start=start / units.y,
            bar_scale=BARS / ((stop - start) / units.y),
            one_level=settings.category_splits == "one",
            min_rows=min(settings.min_samples_leaf or 1, 2**60),
            max_depth=DEEPEST if settings.max_depth is None else settings.max_depth,
            max_leaves=settings.max_leaf_nodes or 2**62,
            max_terms=settings.max_terms if settings.leaf_model == "linear" else 0,
        )

    @property
    def loss(self) -> int:
        return self.criterion.code

    @property
    def quantile(self) -> float:
        return self.criterion.parameter

    @property
    def directions(self) -> np.ndarray:
        return self.columns["direction"]

    @property
    def last_parent(self) -> int:
        """The highest node number that may be split."""
        return 2**self.max_depth - 2

    @cached_property
    def most_levels(self) -> int:
        return int(self.columns["levels"].max())

    def but(self, **changes: Any) -> "Plan":
        return replace(self, **changes)


class Grown(NamedTuple):
    """Nodes, and the level codes that their splits point into."""

    nodes: np.ndarray
    sets: np.ndarray


NO_SETS = np.empty(0, np.int32)


def new_root(n_rows: int, number: int = 0, priority: float = np.inf, room: int = 1) -> np.ndarray:
    """An array with `room` for nodes, the first of which spans `n_rows`."""
    nodes = np.empty(room, NODE)
    nodes.view(np.uint8)[: NODE.itemsize] = 0
    root = nodes[0]
    root["number"], root["stop"], root["priority"] = number, n_rows, priority
    return nodes


def depths(numbers: np.ndarray) -> np.ndarray:
    return np.frexp(numbers + 1.0)[1] - 1


def join_nodes(arrays: list[np.ndarray]) -> np.ndarray:
    """`np.concatenate` of NODE arrays, without its slow copy field by field."""
    return np.concatenate([array.view(np.uint8) for array in arrays]).view(NODE)


def join(pieces: list[Grown]) -> Grown:
    nodes = join_nodes([piece.nodes for piece in pieces])
    sets = np.concatenate([piece.sets for piece in pieces])
    if len(sets) and len(pieces) > 1:
        offsets = np.cumsum([0] + [len(piece.sets) for piece in pieces[:-1]])
        nodes["split"]["set_start"] += np.repeat(offsets, [len(piece.nodes) for piece in pieces])
    return Grown(nodes, sets)


class Scratch(NamedTuple):
    """Room for a kernel to scan one column of one node."""

    groups: np.ndarray  # (count, weight, centred sum, value) of each distinct value; the missing one is last, as inf
    keys: np.ndarray
    order: np.ndarray
    sides: np.ndarray  # for each group, 1 if it goes right: in the best split so far, and in a trial


def new_scratch(size: int) -> Scratch:
    size += 2
    return Scratch(
        np.empty((size, 4)), np.empty((2, size)), np.empty((2, size), np.uint32), np.empty((2, size), np.uint8)
    )
