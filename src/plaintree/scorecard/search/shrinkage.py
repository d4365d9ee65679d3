"""How firmly amounts are held to zero, and the least of a quadratic under that and the monotone constraints.

*Noise* is the sum of the rows' squared pulls over the sum of their curvatures, both weighted: the loss that one
useless line removes. For counts it is the same whether a row holds one case or thousands, so that evidence is measured
in events and exposure, not in rows.
"""

from typing import Any

import numpy as np

from plaintree.model.links import Link
from plaintree.runtime.jit import routine

#: A line's effect is a step's height, or a slope's whole rise. Before the data is seen, it is expected to be about this
#: large: in standard deviations of the targets where amounts add, and as a logarithm where factors multiply.
_USUAL_AMOUNT, _USUAL_LOG_FACTOR = 1.5, 1.0
#: Effects are expected to follow Student's distribution with this many degrees of freedom: a large one is believed.
_FREEDOM = 3.0
#: Under a link, a perfect fit would need infinite amounts. So this share of a constant's noise is taken to remain.
#: Yes and no are as noisy as their probability says, however well they are foretold.
_LEAST_NOISE = {"identity": 0.0, "log": 0.02, "logit": 0.7}
#: A line that was the best of many looks stronger than it is. With a gain of `g` times its price, it keeps about
#: `g / (g + _SELECTION)` of its amount, and never less than `1 / (1 + _MOST_SELECTION)`.
_SELECTION, _MOST_SELECTION = 1.6, 5.0
#: Keeps lines that repeat one another solvable, as a share of each one's own sum of squares.
JITTER = 1e-10


def usual_effect(link: Link, deviation: float) -> float:
    """Given the standard deviation of the targets."""
    return _USUAL_AMOUNT * (deviation or 1.0) if not link.multiplies else _USUAL_LOG_FACTOR


def least_noise(link: Link, first_noise: float) -> float:
    """Given the noise of a constant."""
    return _LEAST_NOISE[link.name] * first_noise


@routine
def ridge_penalty(ridge: float, usual: float, squared_effect: Any, amount: Any) -> Any:
    """The penalty on the square of an amount, where `ridge` is the noise over the square of the `usual` effect."""
    return ridge * squared_effect / (1 + squared_effect * (amount / usual) ** 2 / _FREEDOM)


def selection_penalties(amounts: np.ndarray, gains: np.ndarray, chance_gains: np.ndarray) -> np.ndarray:
    """Further penalties, given the loss that each line removes and what chance could have given it."""
    return np.minimum(_SELECTION * chance_gains, _MOST_SELECTION * gains) / np.where(amounts**2 > 0, amounts**2, 1.0)


def signed_step(
    hessian: np.ndarray, pulls: np.ndarray, amounts: np.ndarray, signs: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """The move of the `free` amounts to the least of a quadratic at which none opposes its entry in `signs`.

    This is Lawson and Hanson's method of active sets.
    """
    if free.all() and not signs.any():
        return np.linalg.solve(hessian, pulls)
    step, moving = np.zeros(len(pulls)), free.copy()
    for _ in range(4 * len(pulls)):
        move = np.zeros(len(pulls))
        move[moving] = np.linalg.solve(hessian[moving][:, moving], (pulls - hessian @ step)[moving])
        crossing = np.flatnonzero(moving & (signs * (amounts + step + move) < 0))
        if len(crossing):
            shares = -(amounts + step)[crossing] / move[crossing]
            stopped = crossing[shares.argmin()]
            step += shares.min() * move
            step[stopped], moving[stopped] = -amounts[stopped], False
            continue
        step += move
        wishes = np.where(free & ~moving, signs * (pulls - hessian @ step), 0.0)
        if wishes.max() <= JITTER * np.abs(pulls).max():
            break
        moving[wishes.argmax()] = True
    return step
