"""What to grow: the loss, the limits and the penalties."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from plaintree.fit.losses import Loss
from plaintree.fit.problem import Problem
from plaintree.fit.units import LIGHTEST, Units
from plaintree.model.settings import DEEPEST
from plaintree.tree.grow.given import GivenSplit, given_splits
from plaintree.tree.model import BARS

NO_LIMIT = 2**62

COLUMN = np.dtype(
    [
        ("index", "i8"),  # its place in the table
        ("by_set", "i8"),  # whether it is split by a set of levels, and not by a threshold
        ("levels", "i8"),  # how many codes it has, that of *other* included
        ("other", "i8"),  # the code of the pooled rare levels, or -1
        ("step", "f8"),  # its thresholds are multiples of this; 0 where they may be anything
        ("direction", "f8"),  # 1 or -1 under a monotone constraint
        ("offered", "i8"),  # whether it may be split
    ]
)

_COPIED = [
    ("weighted", "i8"),
    ("one_level", "i8"),
    ("zeros_barred", "i8"),
    ("min_rows", "i8"),
    ("last_parent", "i8"),
    ("max_leaves", "i8"),
    ("level_penalty", "f8"),
    ("small_side_penalty", "f8"),
    ("evidence_per_weight", "f8"),
    ("least_score", "f8"),
    ("least_weight", "f8"),
    ("bar_start", "f8"),
    ("bar_scale", "f8"),
]
#: A plan as kernels see it: its loss, then its attributes of the same names.
PARAMS = np.dtype([("loss", "i8"), ("parameter", "f8"), ("log_link", "i8"), *_COPIED])


@dataclass(frozen=True, eq=False)
class Plan:
    """Targets and weights are in the scaled units of `units`."""

    columns: np.ndarray  # COLUMN
    units: Units
    loss: Loss
    weighted: bool = False
    least_weight: float = 1.0  # of any row
    bar_start: float = 0.0  # a target counts in bar `(y - bar_start) * bar_scale` of its node's histogram
    bar_scale: float = 0.0
    one_level: bool = False  # whether a set is a single level
    min_rows: int = 1
    max_depth: int = DEEPEST
    max_leaves: int = NO_LIMIT
    least_score: float = 0.0  # no split of a lower score can make it into the leaf budget
    level_penalty: float = 0.0  # the share of a set's gain by chance that is taken off its score
    small_side_penalty: float = 0.0  # in rows: see `gains.discount`
    evidence_per_weight: float = 0.0  # how many rows a unit of weight counts as in that discount; 0 to count rows
    zero_sides: bool = False  # whether a loss with a log link may part off only zeros, and so predict zero
    max_terms: int = 0  # in a leaf's formula; 0 for constant leaves
    term_price: float = 0.0
    searched: bool = False  # whether to look beyond the greedy splits, which needs the rows in memory
    given: Mapping[int, GivenSplit | None] = field(default_factory=dict)  # by node number; None for a leaf
    in_fold: bool = False  # whether the rows are a part, which a given split need not suit

    @staticmethod
    def of(problem: Problem) -> "Plan":
        """Plain growth within the user's limits and constraints."""
        settings, columns, units = problem.settings, problem.columns, problem.units
        start, stop = units.target_range(BARS)
        return Plan(
            columns=_column_records(problem),
            units=units,
            loss=problem.loss,
            weighted=units.heaviest is not None,
            least_weight=max((units.lightest or 1.0) / units.weight, LIGHTEST),
            bar_start=start / units.y,
            bar_scale=BARS / ((stop - start) / units.y),
            one_level=settings.category_splits == "one",
            min_rows=min(problem.min_rows, NO_LIMIT // 4),
            max_depth=DEEPEST if settings.max_depth is None else settings.max_depth,
            max_leaves=settings.max_leaf_nodes or NO_LIMIT,
            max_terms=settings.max_terms if settings.leaf_model == "linear" else 0,
            given=given_splits(settings, columns),
        )

    @cached_property
    def params(self) -> np.ndarray:
        """An array of one PARAMS record."""
        copied = (getattr(self, name) for name, _ in _COPIED)
        return np.array([(self.loss.code, self.loss.parameter, self.loss.link.scales, *copied)], PARAMS)

    @property
    def directions(self) -> np.ndarray:
        return self.columns["direction"]

    @property
    def zeros_barred(self) -> bool:
        """Whether a side of only zeros can occur, and is not allowed."""
        return self.loss.link.scales and not self.zero_sides and not self.loss.refuses(np.zeros(1))[0]

    @property
    def last_parent(self) -> int:
        """The highest node number that may be split."""
        return 2**self.max_depth - 2

    @cached_property
    def most_levels(self) -> int:
        return int(self.columns["levels"].max())

    def most_leaves(self, n_rows: int) -> int:
        return min(2**self.max_depth, self.max_leaves, n_rows // self.min_rows or 1)

    def but(self, **changes: Any) -> "Plan":
        return replace(self, **changes)

    def unconstrained(self) -> "Plan":
        columns = self.columns.copy()
        columns["direction"] = 0
        return self.but(columns=columns)

    def offering(self, places: Sequence[int] | np.ndarray) -> "Plan":
        """The same plan, but one that may split only the columns at these places."""
        columns = self.columns.copy()
        columns["offered"] = np.isin(columns["index"], places)
        return self.but(columns=columns)


def _column_records(problem: Problem) -> np.ndarray:
    records, steps = [], problem.steps
    for index, (column, *facts) in enumerate(
        zip(problem.columns, steps, problem.directions, problem.offered, strict=True)
    ):
        levels = len(column.levels) + column.has_other
        records.append((index, column.splits_by_set, levels, levels - 1 if column.has_other else -1, *facts))
    return np.array(records, COLUMN)
