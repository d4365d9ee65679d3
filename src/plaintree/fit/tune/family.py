"""What the tuner needs of a kind of model."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from plaintree.fit.grow.grower import Progress
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rows import Rows
from plaintree.fit.source import Source
from plaintree.fit.tune.folds import Effort
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.intervals import Errors, rounded
from plaintree.model.predictor import Predictor
from plaintree.model.settings import FEWEST_ROWS

#: A model is practically as good as the best if its loss is within this share: by default, and under a budget.
_AS_GOOD, _AS_GOOD_IN_BUDGET = 0.01, 0.001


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


@dataclass(frozen=True)
class Family(ABC):
    plan: Plan
    has_budget: bool  # whether the user has limited the size

    part: ClassVar[str]  # what a model grows by
    constant_size: ClassVar[int]
    effort: ClassVar[Effort]
    #: Whether growth takes one thread, so that the final model had better grow beside the folds than after them.
    is_serial: ClassVar[bool] = False

    @property
    def as_good(self) -> float:
        return _AS_GOOD_IN_BUDGET if self.has_budget else _AS_GOOD

    @property
    def shrinkages(self) -> np.ndarray:
        return np.zeros(1)

    @property
    def finishing_matters(self) -> bool:
        """Whether `Path.cut` changes a model so much that `Path.losses` is only a guide."""
        return False

    @abstractmethod
    def grow(self, rows: Rows, share: float, size: int | None, progress: Progress | None) -> Path:
        """Grow on this `share` of the training rows, far enough to be cut to `size`, or else as far as allowed."""

    @abstractmethod
    def described_by(self, predictor: Predictor, source: Source) -> Predictor:
        """A model that was fitted to capped targets, with the statistics of the true ones."""

    def rival(self, best_size: int) -> "Family | None":
        """Another way to grow that is worth validating too, given the best size so far."""
        return None

    def recentred(self, errors: Errors) -> Errors:
        """With the final model rid of any bias that its held-out errors show."""
        return errors

    def noise(self, errors: Errors) -> tuple[np.ndarray, np.ndarray]:
        """The noise of each node, and for each row that of its node without it. Here it is all one."""
        noise = rounded(errors.sizes.mean(keepdims=True))
        return noise, np.where(noise > 0, noise, np.inf)


def plan_for_share(plan: Plan, share: float) -> Plan:
    """For growth on a share of the training rows. A large fewest rows stays the same share of them."""
    if share == 1:
        return plan
    return plan.but(in_fold=True, min_rows=max(min(plan.min_rows, FEWEST_ROWS), math.floor(plan.min_rows * share)))
