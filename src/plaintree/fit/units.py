"""Scale targets and weights by powers of two, which is exact, so that no sum of squares leaves float64."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

#: A scaled weight is at least this, so that its products stay in range.
LIGHTEST = 1e-100
#: The usual targets are within this many standard deviations of their mean.
_USUAL_DEVIATIONS = 4
#: A bar is at least as wide as the last digit of the largest target, and as the least float that keeps its digits.
_LAST_DIGIT, _LEAST_WIDTH = 1e-15, 1e-300
_ROUND_WIDTHS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15)


@dataclass(frozen=True)
class Units:
    """The extremes of the training targets and weights, and the scales that follow from them."""

    lowest: float
    highest: float
    usual: tuple[float, float]  # the targets' range without outliers
    lightest: float | None = None
    heaviest: float | None = None

    @staticmethod
    def of(y: np.ndarray, weights: np.ndarray | None) -> "Units":
        lowest, highest = float(y.min()), float(y.max())
        unit = _power_below(max(-lowest, highest))
        scaled = y / unit
        mean = float(scaled.sum()) / len(y)
        scaled -= mean
        reach = _USUAL_DEVIATIONS * math.sqrt(np.einsum("i,i", scaled, scaled) / len(y))
        usual = max(lowest, (mean - reach) * unit), min(highest, (mean + reach) * unit)
        extremes = () if weights is None else (float(weights.min()), float(weights.max()))
        return Units(lowest, highest, usual, *extremes)

    def __or__(self, other: "Units") -> "Units":
        usual = min(self.usual[0], other.usual[0]), max(self.usual[1], other.usual[1])
        lightest = self.lightest and other.lightest and min(self.lightest, other.lightest)
        heaviest = self.heaviest and other.heaviest and max(self.heaviest, other.heaviest)
        return Units(min(self.lowest, other.lowest), max(self.highest, other.highest), usual, lightest, heaviest)

    @cached_property
    def y(self) -> float:
        return _power_below(max(-self.lowest, self.highest))

    @property
    def weight(self) -> float:
        return _power_below(self.heaviest or 1.0)

    def scale_weights(self, weights: np.ndarray | None) -> np.ndarray:
        return np.empty(0) if weights is None else np.maximum(weights / self.weight, LIGHTEST)

    def target_range(self, n_bars: int) -> tuple[float, float]:
        """Round limits for a histogram of the targets."""
        size = max(-self.lowest, self.highest)
        span = self.usual[1] - self.usual[0] or size or 1.0
        # Rounding the start down takes up to one bar, and the highest target must fall inside the last.
        least = max(span / (n_bars - 1.1), size * _LAST_DIGIT, _LEAST_WIDTH)
        power = math.floor(math.log10(least))
        digit = next(digit for digit in _ROUND_WIDTHS if digit * 10.0**power >= least)
        first = math.floor(self.usual[0] / (digit * 10.0**power))
        return float(f"{first * digit:f}e{power}"), float(f"{(first + n_bars) * digit:f}e{power}")


def _power_below(size: float) -> float:
    return math.ldexp(1.0, math.frexp(size or 1.0)[1] - 1)
