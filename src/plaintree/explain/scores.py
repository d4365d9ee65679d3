"""How close predictions are."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from plaintree.errors import PlaintreeError


@dataclass(frozen=True)
class Tally:
    """Figures for some rows, which combine with those for other rows."""

    n_rows: int = 0
    hits: int = 0
    mean: float = 0.0  # of the targets
    spread: float = 0.0
    rmse: float = 0.0
    mae: float = 0.0

    @staticmethod
    def of(y: np.ndarray, predictions: np.ndarray, within: float) -> "Tally":
        """A hit is a prediction within this fraction of its target. An exact one always counts."""
        check_within(within)
        if not len(y):
            return Tally()
        miss, mean = np.abs(predictions - y), float(np.clip(y.mean(), y.min(), y.max()))
        hits = np.count_nonzero((miss < np.abs(within * y)) | (miss == 0))
        return Tally(len(y), int(hits), mean, _root_mean_square(y - mean), _root_mean_square(miss), float(miss.mean()))

    def __add__(self, other: "Tally") -> "Tally":
        if not (self.n_rows and other.n_rows):
            return self if self.n_rows else other
        share, step = other.n_rows / (self.n_rows + other.n_rows), other.mean - self.mean
        a, b = math.sqrt(1 - share), math.sqrt(share)
        return Tally(
            self.n_rows + other.n_rows,
            self.hits + other.hits,
            self.mean + share * step,
            math.hypot(a * self.spread, b * other.spread, a * b * step),
            math.hypot(a * self.rmse, b * other.rmse),
            self.mae + share * (other.mae - self.mae),
        )

    def scores(self) -> dict[str, float]:
        """Accuracy, RMSE, MAE and R². As in scikit-learn, R² of a constant target is 1 if exact and else 0."""
        if not self.n_rows:
            raise PlaintreeError("There are no rows to score. Give at least one with a target.")
        r2 = 1 - (self.rmse / self.spread) * (self.rmse / self.spread) if self.spread else float(not self.rmse)
        return {"accuracy": self.hits / self.n_rows, "rmse": self.rmse, "mae": self.mae, "r2": r2}


def check_within(within: float) -> None:
    if not isinstance(within, Real) or not within >= 0:
        raise PlaintreeError(f"within must be a fraction of zero or more, such as 0.10, not {within!r}.")


def scores(y: np.ndarray, predictions: np.ndarray, within: float = 0.10) -> dict[str, float]:
    return Tally.of(y, predictions, within).scores()


def _root_mean_square(values: np.ndarray) -> float:
    largest = float(np.abs(values).max())
    return largest and largest * float(np.sqrt(np.mean(np.square(values / largest))))
