"""What to grow: the loss, the limits and the penalties."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from plaintree.fit.grow.units import LIGHTEST, Units
from plaintree.fit.losses import Loss, loss_of
from plaintree.model.columns import Column
from plaintree.model.settings import DEEPEST, Settings
from plaintree.model.tree import BARS

NO_LIMIT = 2**62

COLUMN = np.dtype(
    [
        ("by_set", "i8"),  # whether it is split by a set of levels, and not by a threshold
        ("levels", "i8"),  # how many codes it has, that of *other* included
        ("other", "i8"),  # the code of the pooled rare levels, or -1
        ("direction", "f8"),  # 1 or -1 under a monotone constraint
        ("offered", "i8"),  # whether it may be split
    ]
)

_RULES = np.dtype(
    [(name, "i8") for name in ("loss", "weighted", "one_level", "min_rows", "last_parent", "max_leaves")]
    + [
        (name, "f8")
        for name in ("quantile", "level_penalty", "caution", "floor", "least_weight", "bar_start", "bar_scale")
    ]
)


@dataclass(frozen=True, eq=False)
class Plan:
    """Targets and weights are in the scaled units of `units`."""

    columns: np.ndarray  # COLUMN
    units: Units
    loss: Loss
    weighted: bool = False
    least_weight: float = 1.0
    bar_start: float = 0.0
    bar_scale: float = 0.0
    one_level: bool = False
    min_rows: int = 1
    max_depth: int = DEEPEST
    max_leaves: int = NO_LIMIT
    level_penalty: float = 0.0
    small_side_penalty: float = 0.0
    evidence_per_weight: float = 0.0
    zero_sides: bool = False
    floor: float = 0.0  # no split of a lower score can make it into the leaf budget
    max_terms: int = 0  # in a leaf's formula; 0 for constant leaves
    term_price: float = 0.0
    searched: bool = False  # whether to look beyond the greedy splits, which needs the rows in memory

    @staticmethod
    def of(columns: Sequence[Column], units: Units, settings: Settings, loss: Loss | None = None) -> "Plan":
        """Plain growth within the user's limits."""
        start, stop = units.target_range()
        return Plan(
            columns=np.array([_column_record(column) for column in columns], COLUMN),
            units=units,
            loss=loss or loss_of(settings),
            weighted=units.heaviest is not None,
            least_weight=max((units.lightest or 1.0) / units.weight, LIGHTEST),
            bar_start=start / units.y,
            bar_scale=BARS / ((stop - start) / units.y),
            one_level=settings.category_splits == "one",
            min_rows=min(int(settings.min_samples_leaf or 1) or 1, 2**60),
            max_depth=DEEPEST if settings.max_depth is None else settings.max_depth,
            max_leaves=settings.max_leaf_nodes or NO_LIMIT,
            max_terms=settings.max_terms if settings.leaf_model == "linear" else 0,
        )

    @cached_property
    def rules(self) -> np.ndarray:
        return np.array([tuple(self.loss.code if n == "loss" else getattr(self, n) for n in _RULES.names)], _RULES)

    @property
    def criterion(self) -> Loss:
        return self.loss

    @property
    def caution(self) -> float:
        return self.small_side_penalty

    @property
    def quantile(self) -> float:
        return self.loss.parameter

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
        if "caution" in changes:
            changes["small_side_penalty"] = changes.pop("caution")
        return replace(self, **changes)


def _column_record(column: Column) -> tuple[bool, int, int, float, bool]:
    other = len(column.levels) if column.has_other else -1
    return column.splits_by_set, len(column.levels) + column.has_other, other, 0.0, column.kind != "ignore"
