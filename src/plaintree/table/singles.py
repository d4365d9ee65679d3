"""Single-precision numbers count as they print: the float32 nearest to 0.7 is 0.7, not 0.699999988."""

import math
from functools import cache

import numpy as np

from plaintree.model.rounding import EXACT_POWER
from plaintree.runtime.jit import kernel

#: So few numbers go through text sooner than a kernel is loaded.
_FEW = 2048
_FRACTION_BITS, _EXPONENT_BIAS, _EXPONENTS = 23, 127, 256


def as_printed(singles: np.ndarray) -> np.ndarray:
    """For each number, the float64 of the shortest decimal that reads back as it."""
    if len(singles) <= _FEW or singles.dtype != np.float32:
        return _through_text(singles)
    doubles = np.empty(len(singles))
    if _shortest(np.require(singles, requirements=["C", "W"]), _scales(), doubles):
        undecided = np.isnan(doubles)
        doubles[undecided] = _through_text(singles[undecided])
    return doubles


def single_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """For each threshold, the least float32 that prints as at least that.

    So `x >= single_thresholds(t)` on a float32 `x` is `as_printed(x) >= t`.
    """
    with np.errstate(over="ignore"):
        nearest = thresholds.astype(np.float32)
        return np.where(_through_text(nearest) >= thresholds, nearest, np.nextafter(nearest, np.float32(np.inf)))


def _through_text(singles: np.ndarray) -> np.ndarray:
    distinct, places = np.unique(singles, return_inverse=True)
    return np.array([float(str(number)) for number in distinct])[places]


@cache
def _scales() -> np.ndarray:
    """For each binary exponent, the *step*: the largest power of ten that is at most the gap between two float32.

    A step of 0.01 is held as 100, and one of 100 as -100, so that it is exact. Where it cannot be, it is NaN.
    """
    scales = np.full(_EXPONENTS, np.nan)
    for exponent in range(1, _EXPONENTS - 1):
        power = math.floor((exponent - _EXPONENT_BIAS - _FRACTION_BITS) * math.log10(2))
        if abs(power) <= EXACT_POWER:
            scales[exponent] = -(10**power) if power > 0 else 10**-power
    return scales


@kernel
def _shortest(singles: np.ndarray, scales: np.ndarray, doubles: np.ndarray) -> bool:
    """Fill `doubles`, with NaN where this cannot decide; return whether that happened.

    At most one multiple of ten steps reads back as the number, so any shorter decimal is that one. Failing it, the
    nearest multiple of one step does.
    """
    for i in range(len(singles)):  # The look-ups come first, so that the second loop vectorises.
        exponent = np.float32(singles[i]).view(np.int32) >> _FRACTION_BITS & (_EXPONENTS - 1)
        doubles[i] = scales[np.uint64(exponent)]
    undecided = False
    for i in range(len(singles)):
        single, scale = singles[i], doubles[i]
        up, down = (1.0, -scale) if scale < 0 else (scale, 1.0)
        steps = single * up / down
        coarse = 10.0 * np.rint(steps * 0.1) * down / up
        fine = np.rint(steps) * down / up
        shortest = coarse if np.float32(coarse) == single else fine
        reads_back = np.float32(shortest) == single
        is_plain = (single == 0.0) | (single != single)
        doubles[i] = shortest if reads_back else np.float64(single) if is_plain else np.nan
        undecided |= not (reads_back | is_plain)
    return undecided
