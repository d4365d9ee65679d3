"""How close predictions are."""

from numbers import Real

import numpy as np

from plaintree.errors import PlaintreeError


def accuracy(y: np.ndarray, predictions: np.ndarray, within: float = 0.10) -> float:
    """The share of rows predicted to within this fraction of their target. An exact hit always counts."""
    if not isinstance(within, Real) or not within >= 0:
        raise PlaintreeError(f"within must be a fraction of zero or more, such as 0.10, not {within!r}.")
    if not len(y):
        raise PlaintreeError("There are no rows to score. Give at least one with a target.")
    miss = np.abs(predictions - y)
    return float(np.mean((miss < np.abs(within * y)) | (miss == 0)))


def scores(y: np.ndarray, predictions: np.ndarray, within: float = 0.10) -> dict[str, float]:
    """Accuracy, RMSE, MAE and R². As in scikit-learn, R² of a constant target is 1 if exact and else 0."""
    share = accuracy(y, predictions, within)
    miss = np.abs(predictions - y)
    rmse, spread = _root_mean_square(miss), _root_mean_square(y - y.mean()) * (y.min() < y.max())
    r2 = 1 - (rmse / spread) * (rmse / spread) if spread else float(not rmse)
    return {"accuracy": share, "rmse": rmse, "mae": float(miss.mean()), "r2": r2}


def _root_mean_square(values: np.ndarray) -> float:
    largest = float(np.abs(values).max())
    return largest and largest * float(np.sqrt(np.mean(np.square(values / largest))))
