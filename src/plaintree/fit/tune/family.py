"""What the tuner needs of a kind of model. `trees` and `scorecards` each provide it."""

import math
from typing import ClassVar, Literal, Protocol, Self

import numpy as np

from plaintree.fit.grow.grower import Progress
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rows import Rows
from plaintree.fit.tune.folds import Effort
from plaintree.fit.tune.held import HeldRows
from plaintree.model.fitted import Predictor
from plaintree.model.settings import FEWEST_ROWS


class Path(Protocol):
    """The models of every size that one growth gives."""

    @property
    def smallest(self) -> int:
        """The size of the constant, or of what the user gave."""

    @property
    def largest(self) -> int: ...

    @property
    def constant(self) -> float:
        """The best single value for the rows that it was grown on."""

    def losses(self, held: HeldRows, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        """The (sizes, shrinkages) losses on held-out rows, found without finishing each model."""

    def cut(self, size: int, shrinkage: float) -> Predictor:
        """The finished model of at most this size."""

    def restated(self, rows: Rows) -> "Path":
        """The same splits or lines, with their numbers fitted to these rows."""


class Family(Protocol):
    unit: ClassVar[Literal["leaf", "line"]]
    effort: ClassVar[Effort]
    #: Whether growth takes one thread, so that the final model had better grow beside the folds than after them.
    is_serial: ClassVar[bool]

    @property
    def plan(self) -> Plan: ...

    @property
    def shrinkages(self) -> np.ndarray: ...

    @property
    def finishing_matters(self) -> bool:
        """Whether `Path.cut` changes a model so much that `Path.losses` is only a guide."""

    def grow(self, rows: Rows, share: float, size: int | None, progress: Progress | None) -> Path:
        """Grow on this `share` of the training rows, far enough to be cut to `size`, or else as far as allowed."""

    def thorough(self, best_size: int) -> Self | None:
        """A slower way to grow that is worth validating too, given the best size so far."""

    def size_of(self, predictor: Predictor) -> int: ...

    def described_by(self, predictor: Predictor, rows: Rows) -> Predictor:
        """A model that was fitted to capped targets, with the statistics of the true ones in these rows."""


def plan_for_share(plan: Plan, share: float) -> Plan:
    """For growth on a share of the training rows. A large fewest rows stays the same share of them."""
    if share == 1:
        return plan
    return plan.but(in_fold=True, min_rows=max(min(plan.min_rows, FEWEST_ROWS), math.floor(plan.min_rows * share)))
