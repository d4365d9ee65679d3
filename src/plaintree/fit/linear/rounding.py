"""Round a formula's numbers to those that are printed."""

import math
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

#: A range is widened in round steps, of which it spans at least this many. Finer ones would show the value of
#: the row at its end, and coarser ones would let a formula run far beyond its rows.
_STEPS_IN_RANGE = 8
#: Grains beyond these have no power of ten in float64.
_FINEST, _COARSEST = 1e-300, 1e300


def decimal(number: float) -> Decimal:
    """A number as it prints."""
    return Decimal(repr(float(number)))


def decimal_places(grain: float) -> int:
    """The places of the largest power of ten that is at most `grain`."""
    return -math.floor(math.log10(min(max(grain, _FINEST), _COARSEST)))


def rounded(value: float, grain: float) -> float:
    return round(float(value), decimal_places(grain))


@lru_cache(maxsize=4096)  # A node has the same ranges under every shrinkage.
def widened(low: float, high: float) -> tuple[float, float]:
    """A range rounded outward to multiples of a step. So it never crosses zero, nor 1 if it lies within 0 and 1."""
    if low == high:
        return float(low) + 0.0, float(high) + 0.0
    most = high / _STEPS_IN_RANGE - low / _STEPS_IN_RANGE
    power = Decimal(1).scaleb(-decimal_places(most))
    step = power * (5 if most >= 5 * float(power) else 2 if most >= 2 * float(power) else 1)
    return float(math.floor(decimal(low) / step) * step) + 0.0, float(math.ceil(decimal(high) / step) * step) + 0.0


def intercept_of(typical: float, slopes: Iterable[float], fills: Iterable[float]) -> float:
    """The intercept that makes a formula `typical + slope * (x - fill) + ...`, exactly as those numbers print."""
    at_fills = sum(decimal(slope) * decimal(fill) for slope, fill in zip(slopes, fills, strict=True))
    return float(decimal(typical) - at_fills)
