"""The roundest threshold between two neighbouring values."""

import math
from decimal import ROUND_FLOOR, Decimal, localcontext
from functools import lru_cache

import numpy as np

from plaintree.model.dates import DAY, SECOND
from plaintree.runtime.jit import as_int, kernel

_POWERS = np.array([float(10**exponent) for exponent in range(23)])  # Those that float64 holds exactly.


def number_thresholds(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """The decimal of fewest digits that is past the midpoint and at most `above`; of those, the lowest.

    Zero has no digits. The midpoint is that of the values as they print.
    """
    thresholds = np.empty(len(below))
    if _shortest(below, above, _POWERS, thresholds):
        for i in np.flatnonzero(np.isnan(thresholds)).tolist():
            thresholds[i] = _shortest_decimal(below.item(i), above.item(i))
    return thresholds


def date_thresholds(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """A whole day, else hour, minute or second, in `(below, above]` and next to the midpoint; else `above`."""
    low, high = below.astype(np.int64), above.astype(np.int64)
    thresholds = high
    for unit in (SECOND, 60 * SECOND, 3600 * SECOND, DAY):
        whole = np.minimum((low + high) // (2 * unit) + 1, high // unit) * unit
        thresholds = np.where(whole > low, whole, thresholds)
    return thresholds.astype(np.float64)


@kernel
def _shortest(below: np.ndarray, above: np.ndarray, powers: np.ndarray, out: np.ndarray) -> int:
    """Work in integers of 15 digits. Where those cannot decide, write NaN; return how often that was."""
    undecided = 0
    for i in range(len(out)):
        low, high = below[i], above[i]
        size = -low if -low > high else high
        places = as_int(14.0 - np.floor(math.log10(size)))
        out[i] = np.nan
        if abs(places) < len(powers):
            up, down = (powers[places], 1.0) if places >= 0 else (1.0, powers[-places])
            a, b = as_int(np.rint(low * up / down)), as_int(np.rint(high * up / down))
            doubt_high = 0 if b / up * down == high else 4
            doubt = doubt_high if a / up * down == low else 4
            twice, step = a + b, 10**15
            while step and 2 * step > abs(twice) - (twice < 0):
                step //= 10
            if twice < -doubt and high >= 0.0:
                out[i], step = 0.0, 0
            while step and abs(twice) > 100:
                whole = (twice // (2 * step) + 1) * step
                if 2 * whole - twice < doubt or twice - 2 * (whole - step) < doubt or abs(whole - b) < doubt_high:
                    break
                if whole <= b:
                    out[i] = whole / up * down
                    break
                step //= 10
        undecided += out[i] != out[i]
    return undecided


@lru_cache(maxsize=4096)
def _shortest_decimal(below: float, above: float) -> float:
    """For extreme magnitudes, and for values whose 16th and 17th digits decide."""
    with localcontext(prec=800):
        low, high = Decimal(repr(below)), Decimal(repr(above))
        middle = (low + high) / 2
        if middle < 0 <= high:
            return 0.0
        leading = (middle.next_plus() if middle else high).adjusted()
        for exponent in range(leading, leading - 17, -1):
            whole = (middle.scaleb(-exponent).to_integral_value(ROUND_FLOOR) + 1).scaleb(exponent)
            if whole <= high:
                return float(whole) if float(whole) > below else above
    return above
