"""Round numbers to decimal places, so that each can be stored as it is printed."""

import math
from decimal import Decimal

import numpy as np

from plaintree.text import exact_text

#: Powers of ten up to this one are exact in float64.
EXACT_POWER = 22
#: Those that rounding uses, from 1 up. To look one up is far faster than to raise it.
_POWERS = 10.0 ** np.arange(301)


def decimal_places(step: float) -> int:
    """The places of the largest power of ten that is at most `step`."""
    return -math.floor(math.log10(step))


def to_digits(number: float, digits: int, scale: float) -> float:
    """`number`, rounded where `scale` has its last of so many significant digits."""
    if not scale or not math.isfinite(scale):
        return float(number)
    return round(float(number), decimal_places(abs(scale)) + digits - 1)


def to_steps(values: np.ndarray, steps: np.ndarray, rounding: np.ufunc = np.rint) -> np.ndarray:
    """Each value as a multiple of the largest power of ten that is at most its step; as it is, for a step of 0."""
    is_rounded = steps > np.abs(values) * 1e-15
    exponents = np.floor(np.log10(np.where(is_rounded, steps, 1.0))).clip(-300, 300).astype(np.intp)
    up, down = _POWERS.take(-exponents, mode="clip"), _POWERS.take(exponents, mode="clip")
    wholes = rounding(values * up / down)
    rounded = wholes / up * down
    for place in np.flatnonzero(np.abs(exponents) > EXACT_POWER).tolist():
        rounded[place] = float(f"{wholes[place]:.0f}e{exponents[place]}")
    return np.where(is_rounded, rounded + 0.0, values)


def decimal(number: float) -> Decimal:
    """A number as it prints."""
    return Decimal(repr(float(number)))


def shifted(number: float, places: int) -> float:
    """`number` with its decimal point moved right, which adds no stray digits as a product would."""
    return float(Decimal(exact_text(number)).scaleb(places))
