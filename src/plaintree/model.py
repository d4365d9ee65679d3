"""Everything that a fit produces and a model file holds."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.schema import Column
from plaintree.settings import Settings
from plaintree.text import counted
from plaintree.tree import Tree


@dataclass(frozen=True)
class Size:
    """How a tree of one size did on rows that it had not seen."""

    leaves: int
    error: float  # in the unit that `Tuning.metric` names
    score: float  # the share of a single leaf's loss that it removes: R² under squared error


@dataclass(frozen=True)
class Tuning:
    """What validation chose, and the size-against-error table behind it."""

    method: str  # for example "5-fold validation"
    metric: str  # for example "RMSE"
    sizes: tuple[Size, ...]  # ascending, with `chosen` among them
    chosen: Size
    shrinkage: float
    min_samples_leaf: int
    searched: bool  # whether splits beyond the greedy ones were used


@dataclass(frozen=True, eq=False)
class Calibration:
    """Conformal intervals: `prediction ± multiplier(coverage) * noise[leaf]`, not below `Model.least`."""

    noise: np.ndarray  # (nodes,): the typical held-out error
    scores: np.ndarray  # ascending: evenly spaced order statistics of |held-out error| / noise
    n_rows: int  # the held-out rows behind the scores

    def reaches(self, coverage: float) -> bool:
        """Whether there are enough held-out rows for this coverage."""
        return self._rank(coverage) <= self.n_rows

    def _rank(self, coverage: float) -> int:
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise PlaintreeError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}.")
        return max(1, math.ceil(round((self.n_rows + 1) * coverage, 9)))

    def multiplier(self, coverage: float) -> float:
        if (rank := self._rank(coverage)) > self.n_rows:
            raise PlaintreeError(
                f"{counted(self.n_rows, 'held-out row')} cannot calibrate a coverage of {coverage}. "
                f"Ask for at most {math.floor(1e6 * self.n_rows / (self.n_rows + 1)) / 1e6}, or fit on more rows."
            )
        return float(self.scores[math.ceil(rank * len(self.scores) / self.n_rows) - 1])


@dataclass(frozen=True, eq=False)
class Model:
    tree: Tree
    settings: Settings
    target: Column
    named: bool  # whether the training columns had names of their own
    tuning: Tuning | None = None
    calibration: Calibration | None = None

    @property
    def statistic(self) -> str:
        """What `tree.plain` holds, in words."""
        quantile = f"{self.settings.quantile:g} quantile"
        return {"absolute_error": "median", "quantile": quantile}.get(self.settings.criterion, "mean")

    @property
    def least(self) -> float:
        """The lowest target that the criterion allows."""
        return 0.0 if self.settings.criterion == "poisson" else -math.inf

    def interval(self, predictions: np.ndarray, leaves: np.ndarray, coverage: float) -> np.ndarray:
        """The (n, 2) intervals around `predictions`, which were made in the nodes at `leaves`."""
        if self.calibration is None:
            raise PlaintreeError(
                "This model has no held-out errors to calibrate an interval on. "
                "Fit it with tuning on, and on more than one row."
            )
        reach = self.calibration.multiplier(coverage) * self.calibration.noise[leaves]
        return np.column_stack([np.maximum(predictions - reach, self.least), predictions + reach])
