"""The area under the ROC curve, from sums that add up over partitions."""

import math
from dataclasses import dataclass

import numpy as np

#: Adding rankings pools neighbouring predictions beyond this many, which moves the area by about one part in as many.
_MOST_PREDICTIONS = 2**17


@dataclass(frozen=True, eq=False)
class Ranking:
    """The weight of the noes and of the yeses at each distinct prediction, in ascending order."""

    predictions: np.ndarray
    noes: np.ndarray
    yeses: np.ndarray

    @staticmethod
    def of(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> "Ranking":
        yeses = y if weights is None else y * weights
        return _summed(predictions, (1.0 if weights is None else weights) - yeses, yeses)

    def __add__(self, other: "Ranking") -> "Ranking":
        both = _summed(
            np.append(self.predictions, other.predictions),
            np.append(self.noes, other.noes),
            np.append(self.yeses, other.yeses),
        )
        if len(both.predictions) <= _MOST_PREDICTIONS:
            return both
        # Cut the weight into equal steps. A prediction joins the first of those whose middles are in its step.
        weights = both.noes + both.yeses
        steps = np.floor((weights.cumsum() - weights / 2) / weights.sum() * _MOST_PREDICTIONS)
        return _summed(both.predictions[steps.searchsorted(steps)], both.noes, both.yeses)

    @property
    def auc(self) -> float:
        """The chance that a yes outranks a no, where a tie counts as half. It is NaN without both."""
        if not (self.noes.any() and self.yeses.any()):
            return math.nan
        noes, yeses = self.noes / self.noes.sum(), self.yeses / self.yeses.sum()
        return min(float(yeses @ (noes.cumsum() - noes / 2)), 1.0)


def _summed(predictions: np.ndarray, noes: np.ndarray, yeses: np.ndarray) -> Ranking:
    distinct, places = np.unique(predictions, return_inverse=True)
    return Ranking(distinct, np.bincount(places, noes), np.bincount(places, yeses))
