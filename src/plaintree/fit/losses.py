"""All that is known about each criterion."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from plaintree.model.links import IDENTITY, LOG, LOGIT, Link
from plaintree.model.metrics import METRICS
from plaintree.model.settings import Settings
from plaintree.runtime.jit import Record, routine

#: How kernels tell the losses apart.
SQUARED, POISSON, QUANTILE, GAMMA, TWEEDIE = range(5)
#: Keeps a logarithm finite where it is then multiplied by zero.
_TINY = 1e-300
#: The least prediction that a deviance is taken at, so that a prediction of zero is very bad but not infinitely so.
_LEAST_PREDICTION = 1e-30


@dataclass(frozen=True)
class Loss(ABC):
    """One criterion. Arrays of targets and predictions may be in any one unit."""

    parameter: float = 0.0  # the quantile, or Tweedie's power

    code: ClassVar[int]
    metric: ClassVar[str]  # the name of `error`
    score_name: ClassVar[str] = METRICS["d2"].label  # the name of the share of a constant's loss that a model removes
    link: ClassVar[Link] = IDENTITY
    from_sums: ClassVar[bool] = True  # whether a node's weight and sum of targets decide its value and its splits
    counts_events: ClassVar[bool] = False  # whether a target times its weight is a number of events
    floor: ClassVar[float] = -math.inf  # no target or prediction is below it
    ceiling: ClassVar[float] = math.inf  # nor above this
    in_target_units: ClassVar[bool] = False  # whether `error` is, rather than growing as a square
    domain: ClassVar[str] = "any numbers"  # the targets that it accepts, in words
    scores: ClassVar[tuple[str, ...]] = ()  # the scores that suit it, beyond accuracy, RMSE, MAE and R²

    @property
    def statistic(self) -> str:
        """The constant that has the least loss, in words."""
        return "mean"

    def refuses(self, y: np.ndarray) -> np.ndarray:
        """Marks the targets outside its domain."""
        return y < self.floor

    @abstractmethod
    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Each row's loss, which is 0 for an exact prediction."""

    def error(self, mean_loss: np.ndarray, unit: float = 1.0) -> np.ndarray:
        """The reported figure, from the mean loss of targets that were divided by `unit`."""
        return unit * mean_loss


class Deviance(Loss):
    """A loss whose best constant is the mean, and which is smooth in the link of a prediction."""

    @abstractmethod
    def newton(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's pull (minus the gradient of half its loss) and expected curvature, on the link's scale."""


class SquaredError(Deviance):
    code = SQUARED
    metric = METRICS["rmse"].label
    score_name = METRICS["r2"].label
    in_target_units: ClassVar[bool] = True

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.square(y - predictions)

    def newton(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y - predictions, np.ones(len(y))

    def error(self, mean_loss: np.ndarray, unit: float = 1.0) -> np.ndarray:
        return unit * np.sqrt(mean_loss)


class Brier(SquaredError):
    """Squared error on a yes/no target, which is half the Gini impurity."""

    metric = METRICS["brier"].label
    in_target_units = False
    floor, ceiling = 0.0, 1.0
    domain = "two labels"
    scores = ("auc", "brier")

    def error(self, mean_loss: np.ndarray, unit: float = 1.0) -> np.ndarray:
        return unit**2 * mean_loss


class Tweedie(Deviance):
    """For targets whose variance grows as their mean to the power `parameter`, which is between 1 and 2."""

    code = TWEEDIE
    metric = METRICS["deviance"].label
    link = LOG
    floor = 0.0
    domain = "targets of zero or more"
    scores = ("deviance", "deviance_explained", "actual_to_expected")

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        mean, a, b = np.maximum(predictions, _LEAST_PREDICTION), 1 - self.parameter, 2 - self.parameter
        return 2 * np.maximum(y**b / (a * b) - mean**a * (y / a - mean / b), 0.0) * (y != predictions)

    def newton(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scale = np.maximum(predictions, _LEAST_PREDICTION) ** (1 - self.parameter)
        return (y - predictions) * scale, predictions * scale

    def error(self, mean_loss: np.ndarray, unit: float = 1.0) -> np.ndarray:
        return unit ** (2 - self.parameter) * mean_loss


@dataclass(frozen=True)
class Poisson(Tweedie):
    parameter: float = 1.0
    code = POISSON
    counts_events = True

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        ratio = np.maximum(y, _TINY) / np.maximum(predictions, _LEAST_PREDICTION)
        return 2 * (y * np.log(ratio) - (y - predictions))

    def newton(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y - predictions, predictions


@dataclass(frozen=True)
class Gamma(Tweedie):
    parameter: float = 2.0
    code = GAMMA
    domain = "targets above zero"

    def refuses(self, y: np.ndarray) -> np.ndarray:
        return y <= 0

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        ratio = np.maximum(y / np.maximum(predictions, _LEAST_PREDICTION), _TINY)
        return 2 * (ratio - 1 - np.log(ratio))


class LogLoss(Deviance):
    """For a scorecard of a yes/no target. A tree of one uses squared error, which is the Gini impurity."""

    code = SQUARED  # Kernels only summarise its rows, which they do as for squared error.
    metric = METRICS["log_loss"].label
    link = LOGIT
    floor, ceiling = 0.0, 1.0
    domain = "two labels"
    scores = ("auc", "brier")

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """A target may also be a share of yeses."""
        return Poisson().row_losses(y, predictions) + Poisson().row_losses(1 - y, 1 - predictions)

    def newton(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y - predictions, predictions * (1 - predictions)

    def error(self, mean_loss: np.ndarray, unit: float = 1.0) -> np.ndarray:
        return mean_loss / 2


class Quantile(Loss):
    """Rows lose twice the pinball loss, which at the median is the absolute error."""

    code = QUANTILE
    metric = METRICS["pinball_loss"].label
    from_sums = False
    in_target_units = True
    scores: ClassVar[tuple[str, ...]] = ("pinball",)

    @property
    def statistic(self) -> str:
        return f"{self.parameter:g} quantile"

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        miss = y - predictions
        return 2 * miss * (self.parameter - (miss < 0))

    def error(self, mean_loss: np.ndarray, unit: float = 1.0) -> np.ndarray:
        return unit * (mean_loss / 2)


@dataclass(frozen=True)
class AbsoluteError(Quantile):
    parameter: float = 0.5
    metric = METRICS["mae"].label
    scores: ClassVar[tuple[str, ...]] = ()

    @property
    def statistic(self) -> str:
        return "median"

    def error(self, mean_loss: np.ndarray, unit: float = 1.0) -> np.ndarray:
        return unit * mean_loss


def loss_of(settings: Settings, two_labels: bool = False) -> Loss:
    if two_labels and settings.model == "scorecard":
        return LogLoss()
    losses = {
        "squared_error": Brier() if two_labels else SquaredError(),
        "absolute_error": AbsoluteError(),
        "quantile": Quantile(float(settings.quantile)),
        "poisson": Poisson(),
        "gamma": Gamma(),
        "tweedie": Tweedie(float(settings.power)),
    }
    return losses[settings.criterion]


# The same losses for kernels, which know a loss by `params.loss` and `params.parameter`, and a node by its NODE record.


@routine
def node_loss(params: Record, node: Record) -> float:
    """The scale against which a node's gains are judged: its squares, over the variance function at its mean."""
    return node.squares if params.loss == SQUARED else node.squares / node.mean**params.parameter


@routine
def side_gain(params: Record, node: Record, weight: float, total: float) -> float:
    """The loss removed by giving some of a node's rows their own mean. `total` is centred on the node's mean.

    It is convex in (weight, total), and NaN where their mean is outside the loss's domain.
    """
    if params.loss == SQUARED:
        return total * total / weight
    scale = node.loss / node.squares * node.mean * node.mean  # mean ** (2 - power), without taking a power
    return weight * scale * _deviance_from_one(params, total / (weight * node.mean))


@routine
def steepness(params: Record, node: Record) -> float:
    """A factor `f` with `side_gain <= f * total**2 / weight` for any of the node's rows, which clears most splits."""
    if params.loss == SQUARED:
        return 1.0
    # The deviance is steepest toward the lowest target. A smaller fall than this one would lose digits.
    fall = node.lowest / node.mean - 1.0
    fall = fall if fall < -0.1 else -0.1
    return _deviance_from_one(params, fall) / (fall * fall) * node.loss / node.squares


@routine
def _deviance_from_one(params: Record, rise: float) -> float:
    """The Tweedie deviance of a target of `1 + rise` from a prediction of 1."""
    log_ratio = math.log1p(rise)
    if params.loss == POISSON:
        return 2.0 if rise == -1.0 else 2.0 * ((1.0 + rise) * log_ratio - rise)
    if params.loss == GAMMA:
        return 2.0 * (rise - log_ratio)
    exponent = 2.0 - params.parameter
    return 2.0 * (math.expm1(exponent * log_ratio) - exponent * rise) / (exponent * (exponent - 1.0))


@routine
def pinball(
    quantile: float, value: float, weight: float, total: float, weight_under: float, total_under: float
) -> float:
    """The loss of predicting `value` for rows of this weight and total, given those of the rows under it."""
    return quantile * (total - value * weight) + (value * weight_under - total_under)
