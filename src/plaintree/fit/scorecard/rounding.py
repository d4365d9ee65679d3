"""Round a scorecard's numbers to the digits that the noise supports."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from plaintree.fit.grow.units import Units
from plaintree.fit.scorecard.amounts import Amounts, signed_step
from plaintree.fit.scorecard.links import unlinked
from plaintree.model.scorecard import Link

#: An amount's last digit is worth at most this share of its standard error, or, however many rows there are, moves
#: predictions by this share of a row's usual error. It is never worth more than a fifth of the amount.
_OF_STANDARD_ERROR, _OF_ROW_ERROR, _OF_AMOUNT = 0.7, 0.01, 0.2
#: The errors of an exact fit count as this share of a constant's, which leaves about seven digits.
_LEAST_ERROR = 1e-5
#: The base's last digit is worth at most this share of the mean, so that predictions add up to the targets.
_OF_MEAN = 0.002
_MOST_BALANCINGS = 4


def target_limits(link: Link, units: Units) -> tuple[float, float]:
    """The targets' range, rounded outward so far that it gives away neither end."""
    if link == "logit":
        return 0.0, 1.0
    reach = (units.highest / 2 - units.lowest / 2) / 2
    if not reach:
        return units.lowest, units.highest

    def outward(end: float, rounding: str) -> float:
        place = Decimal(1).scaleb(math.floor(math.log10(min(reach, abs(end) or reach))))
        rounded = float((Decimal(repr(end)) / place).to_integral_value(rounding) * place)
        return rounded + 0.0 if math.isfinite(rounded) else end

    return outward(units.lowest, ROUND_FLOOR), outward(units.highest, ROUND_CEILING)


def round_numbers(fit: Amounts, unit: float, signs: np.ndarray, free: np.ndarray) -> list[float]:
    """The base and each line's number, as printed. `fit.amounts` moves to match.

    Lines are rounded one by one, and those still to come make up for each change. The base comes last.
    """
    hessian, free = fit.hessian, free.copy()
    first, sums = fit.first, fit.sums
    row_error = math.sqrt(max(sums.loss, _LEAST_ERROR**2 * first.loss) / sums.curvatures[0, 0])
    error = max(_OF_STANDARD_ERROR * math.sqrt(sums.noise / sums.curvatures[0, 0]), _OF_ROW_ERROR * row_error)
    moments = hessian / hessian[0, 0]
    deviations = np.sqrt((moments.diagonal() - moments[0] ** 2).clip(np.finfo(float).tiny))
    numbers = [0.0] * len(free)
    for line in np.argsort(np.abs(fit.amounts) * deviations).tolist():
        if line and free[line]:
            amount = fit.amounts[line]
            tolerance = min(error / deviations[line], _OF_AMOUNT * abs(amount))
            numbers[line], fit.amounts[line] = _rounded(fit.link, amount, tolerance, unit)
            free[line] = False
            fit.amounts += signed_step(hessian, hessian[line] * (amount - fit.amounts[line]), fit.amounts, signs, free)
    numbers[0] = _rounded_base(fit, row_error, unit)
    return numbers


def _rounded_base(fit: Amounts, row_error: float, unit: float) -> float:
    if fit.link == "identity":
        base = fit.mean - fit.amounts[1:] @ fit.mean_counts[1:]
        tolerance = min(_OF_ROW_ERROR * row_error, _OF_MEAN * max(abs(fit.mean), row_error / 100))
        return _rounded(fit.link, base, tolerance, unit)[0]
    actual = fit.first.census[2, 0]
    for _ in range(_MOST_BALANCINGS):  # The floor and the ceiling, and a loss other than Poisson's, upset the total.
        predicted = fit.sums_at(fit.amounts).predicted
        if not actual or abs(predicted - actual) <= _OF_MEAN / 2 * actual:
            break
        fit.amounts[0] += math.log(actual / predicted)
    base = float(unlinked("log", fit.amounts[:1])[0]) * unit
    return _to_digit(base, base * min(_OF_MEAN, row_error * _OF_ROW_ERROR))


def _rounded(link: Link, amount: float, tolerance: float, unit: float) -> tuple[float, float]:
    """A line's number as printed, and the amount that it stands for."""
    if link == "identity":
        number = _to_digit(amount * unit, tolerance * unit)
        return number, number / unit
    factor = float(unlinked("log", np.array(amount)))
    number = _to_digit(factor, factor * min(tolerance, _OF_AMOUNT))
    return number, math.log(number)


def _to_digit(number: float, tolerance: float) -> float:
    """Round to the highest decimal place that is worth at most `tolerance`."""
    return round(float(number), -math.floor(math.log10(tolerance))) + 0.0 if tolerance > 0 else float(number)
