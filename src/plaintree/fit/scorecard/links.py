"""Between predictions and the scale on which lines add up, and how firmly amounts are held to zero there."""

import math

import numpy as np

from plaintree.model.scorecard import Link

#: A logarithm or log-odds is kept within this, so that no prediction overflows or reaches 0 or 1.
_FARTHEST = {"log": 200.0, "logit": 30.0}
#: Before the data is seen, a line's effect is expected to be about this large: as a share of the targets' standard
#: deviation where amounts add, and as a logarithm where factors multiply.
_USUAL_AMOUNT, _USUAL_LOG_FACTOR = 0.3, 0.5
#: Under a link, a perfect fit would need infinite amounts. So this share of a constant's noise is taken to remain.
_LEAST_NOISE = 0.02
#: Keeps lines that repeat one another solvable, as a share of each one's own sum of squares.
JITTER = 1e-10


def linked(link: Link, mean: float) -> float:
    """The sum that predicts `mean`."""
    if link == "identity":
        return mean
    ratio = mean if link == "log" else mean / max(1 - mean, math.exp(-_FARTHEST[link]))
    return math.log(max(ratio, math.exp(-_FARTHEST[link])))


def unlinked(link: Link, sums: np.ndarray) -> np.ndarray:
    """The predictions for these sums of lines."""
    if link == "identity":
        return sums
    ratios = np.exp(sums.clip(-_FARTHEST[link], _FARTHEST[link]))
    return ratios if link == "log" else ratios / (1 + ratios)


def ridge(link: Link, noise: float, first_noise: float, variance: float) -> float:
    """The penalty on the square of a line's effect: the noise over the variance expected of an effect.

    `noise` is the sum of the rows' squared pulls over the sum of their curvatures, both weighted; `first_noise` is
    the same for a constant, and `variance` is the targets'. The noise of counts is the same whether a row holds one
    case or thousands, so evidence is measured in events, not in rows.
    """
    if link == "identity":
        return noise / (_USUAL_AMOUNT**2 * variance) if variance else 1.0
    return max(noise, _LEAST_NOISE * first_noise) / _USUAL_LOG_FACTOR**2
