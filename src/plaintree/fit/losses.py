"""All that is known about each criterion."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from plaintree.model.scorecard import Link
from plaintree.model.settings import Settings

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
    score_name: ClassVar[str] = "D²"  # the name of the share of a constant's loss that a model removes
    link: ClassVar[Link] = "identity"
    from_sums: ClassVar[bool] = True  # whether a node's weight and sum of targets decide its value and its splits
    counts_events: ClassVar[bool] = False  # whether a target times its weight is a number of events
    floor: ClassVar[float] = -math.inf  # no target or prediction is below it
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


@dataclass(frozen=True)
class Deviance(Loss):
    """A loss whose best constant is the mean, and which is smooth in the link of a prediction."""

    @abstractmethod
    def newton(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's pull (minus the gradient of half its loss) and expected curvature, on the link's scale."""


@dataclass(frozen=True)
class SquaredError(Deviance):
    code = SQUARED
    metric = "RMSE"
    score_name = "R²"

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.square(y - predictions)

    def newton(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y - predictions, np.ones(len(y))

    def error(self, mean_loss: np.ndarray, unit: float = 1.0) -> np.ndarray:
        return unit * np.sqrt(mean_loss)


@dataclass(frozen=True)
class Brier(SquaredError):
    """Squared error on a yes/no target, which is half the Gini impurity."""

    metric = "Brier score"
    floor = 0.0
    domain = "two labels"
    scores = ("auc", "brier")

    def error(self, mean_loss: np.ndarray, unit: float = 1.0) -> np.ndarray:
        return unit**2 * mean_loss


@dataclass(frozen=True)
class Tweedie(Deviance):
    """For targets whose variance grows as their mean to the power `parameter`, which is between 1 and 2."""

    parameter: float = 1.5
    code = TWEEDIE
    metric = "deviance"
    link = "log"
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


@dataclass(frozen=True)
class LogLoss(Deviance):
    """For a scorecard of a yes/no target. A tree of one uses squared error, which is the Gini impurity."""

    metric = "log loss"
    link = "logit"
    floor = 0.0
    domain = "two labels"
    scores = ("auc", "brier")

    def row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        likelihood = np.where(y > 0, predictions, 1 - predictions)
        return -2 * np.log(np.maximum(likelihood, _LEAST_PREDICTION))

    def newton(self, y: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return y - predictions, predictions * (1 - predictions)

    def error(self, mean_loss: np.ndarray, unit: float = 1.0) -> np.ndarray:
        return mean_loss / 2


@dataclass(frozen=True)
class Quantile(Loss):
    """Rows lose twice the pinball loss, which at the median is the absolute error."""

    code = QUANTILE
    metric = "pinball loss"
    from_sums = False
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
    metric = "MAE"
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
        "tweedie": {1: Poisson(), 2: Gamma()}.get(settings.power, Tweedie(float(settings.power))),
    }
    return losses[settings.criterion]
