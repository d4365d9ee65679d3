"""What the tuner needs of a kind of model."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from plaintree.fit.problem import Problem
from plaintree.fit.source import Progress, Selection, Source
from plaintree.fit.tune.folds import Effort
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.intervals import Errors, rounded
from plaintree.fit.tune.targets import Targets
from plaintree.model.predictor import Predictor
from plaintree.model.settings import FEWEST_ROWS

if TYPE_CHECKING:
    from plaintree.fit.tune.curve import Curve


@dataclass(frozen=True)
class Growth:
    """One path to grow."""

    selection: Selection
    share: float = 1.0  # of the training rows that are selected
    size: int | None = None  # to which it will be cut; None to grow as far as allowed
    alone: bool = True  # whether it has every thread to itself
    progress: Progress | None = None

    def fewest_rows(self, min_rows: int) -> int:
        """A large fewest rows stays the same share of the rows."""
        return max(min(min_rows, FEWEST_ROWS), math.floor(min_rows * self.share))


class Path(ABC):
    """The models of every size that one growth gives."""

    @property
    @abstractmethod
    def smallest(self) -> int:
        """The size of the constant, or of what the user gave."""

    @property
    @abstractmethod
    def largest(self) -> int: ...

    @property
    @abstractmethod
    def constant(self) -> float:
        """The best single value for the rows that it was grown on."""

    @abstractmethod
    def losses(self, held: HeldRows, sizes: np.ndarray, shrinkages: np.ndarray) -> np.ndarray:
        """The (sizes, shrinkages) losses on held-out rows, found without finishing each model."""

    @abstractmethod
    def cut(self, size: int, shrinkage: float) -> Predictor:
        """The finished model of at most this size."""

    def predictions(self, held: HeldRows, size: int, shrinkage: float) -> np.ndarray:
        return held.predictions(self.cut(size, shrinkage))

    @abstractmethod
    def restated(self, selection: Selection) -> "Path":
        """The same splits or lines, with their numbers fitted to the selected rows."""


@dataclass(frozen=True)
class Family(ABC):
    """The models of one kind that can be fitted to a source."""

    source: Source
    targets: Targets

    part: ClassVar[str]  # what a model grows by
    constant_size: ClassVar[int]
    effort: ClassVar[Effort]
    #: Whether growth takes one thread, so that the final model had better grow beside the folds than after them.
    is_serial: ClassVar[bool] = False

    @property
    def problem(self) -> Problem:
        return self.source.problem

    @property
    def min_rows(self) -> int:
        return self.problem.min_rows

    @property
    def is_searched(self) -> bool:
        """Whether growth looks beyond the greedy choices."""
        return False

    @property
    def shrinkages(self) -> np.ndarray:
        return np.zeros(1)

    @property
    def finishing_matters(self) -> bool:
        """Whether `Path.cut` changes a model so much that `Path.losses` is only a guide."""
        return False

    @abstractmethod
    def grow(self, growth: Growth) -> Path: ...

    @abstractmethod
    def described_by(self, predictor: Predictor) -> Predictor:
        """A model that was fitted to capped targets, with the statistics of the true ones."""

    def best_place(self, curve: "Curve") -> int:
        return curve.choice(0.0)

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
