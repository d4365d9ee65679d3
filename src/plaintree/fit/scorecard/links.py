"""Between predictions and the scale on which lines add up."""

import math

import numpy as np

from plaintree.model.scorecard import Link

#: A logarithm or log-odds is kept within this, so that no prediction overflows or reaches 0 or 1.
_FARTHEST = {"log": 200.0, "logit": 30.0}
#: The most that one step of Newton's method changes a logarithm, since its quadratic holds only nearby.
LONGEST_STEP = 2.0


def linked(link: Link, mean: float) -> float:
    """The sum that predicts `mean`."""
    if link == "identity":
        return mean
    least = math.exp(-_FARTHEST[link])
    return math.log(max(mean if link == "log" else mean / max(1 - mean, least), least))


def unlinked(link: Link, sums: np.ndarray) -> np.ndarray:
    """The predictions for these sums of lines."""
    if link == "identity":
        return sums
    ratios = np.exp(sums.clip(-_FARTHEST[link], _FARTHEST[link]))
    return ratios if link == "log" else ratios / (1 + ratios)
