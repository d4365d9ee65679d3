"""Round a scorecard's numbers to the digits that the noise supports."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from plaintree.fit.units import Units
from plaintree.model.links import LOG, Link
from plaintree.model.rounding import decimal_places
from plaintree.scorecard.search.amounts import LineAmounts
from plaintree.scorecard.search.shrinkage import JITTER

#: An amount's last digit is worth at most this share of its standard error, or, however many rows there are, moves
#: predictions by this share of a row's usual error. It is never worth more than a fifth of the amount.
_OF_STANDARD_ERROR, _OF_ROW_ERROR, _OF_AMOUNT = 0.7, 0.01, 0.2
#: The errors of an exact fit count as this share of a constant's, which leaves about seven digits.
_LEAST_ERROR = 1e-5
#: The base's last digit is worth at most this share of the mean, so that predictions add up to the targets.
OF_MEAN = 0.002


def target_limits(link: Link, units: Units) -> tuple[float, float]:
    """The targets' range, rounded outward so far that it gives away neither end."""
    if link.of_odds:
        return 0.0, 1.0
    reach = (units.highest / 2 - units.lowest / 2) / 2
    if not reach:
        return units.lowest, units.highest

    def outward(end: float, rounding: str) -> float:
        place = Decimal(1).scaleb(math.floor(math.log10(min(reach, abs(end) or reach))))
        rounded = float((Decimal(repr(end)) / place).to_integral_value(rounding) * place)
        return rounded + 0.0 if math.isfinite(rounded) else end

    return outward(units.lowest, ROUND_FLOOR), outward(units.highest, ROUND_CEILING)


def number_of(link: Link, amount: float, unit: float) -> float:
    """A line's number, from its amount on the link's scale and in the plan's units."""
    return float(amount * unit if not link.multiplies else LOG.inverse(np.array(amount)))


def amount_of(link: Link, number: float, unit: float) -> float:
    return number / unit if not link.multiplies else math.log(number)


def round_lines(fit: LineAmounts, unit: float) -> list[float]:
    """The number of each free line as it is printed, after a 0 for the base. `fit.amounts` moves to match.

    Lines are rounded from the weakest up, and those still to come, with the base, make up for each change.
    """
    moments = fit.hessian / fit.hessian[0, 0]
    deviations = np.sqrt((moments.diagonal() - moments[0] ** 2).clip(JITTER * moments.diagonal()))
    error = max(_OF_STANDARD_ERROR * math.sqrt(fit.noise / fit.hessian[0, 0]), _OF_ROW_ERROR * _row_error(fit))
    strengths = np.abs(fit.amounts) * deviations
    strengths[0] = np.inf
    order = [line for line in strengths.argsort(kind="stable").tolist() if fit.free[line]]
    # Row i of this triangle tells how the later amounts best follow a change in amount i.
    upper = np.linalg.cholesky(fit.hessian[np.ix_(order, order)][::-1, ::-1])[::-1, ::-1]
    follow = np.linalg.inv(upper) * upper.diagonal()[:, None]
    numbers, amounts = [0.0] * len(strengths), fit.amounts[order]
    for turn, line in enumerate(order[:-1]):
        amount = amounts.item(turn) if amounts[turn] * fit.signs[line] >= 0 else 0.0
        tolerance = min(error / deviations[line], _OF_AMOUNT * abs(amount))
        number = number_of(fit.link, amount, unit)
        step = tolerance * unit if not fit.link.multiplies else number * min(tolerance, _OF_AMOUNT)
        numbers[line] = _to_digit(number, step)
        amounts += follow[turn] * (amount_of(fit.link, numbers[line], unit) - amounts[turn])
    fit.amounts[order] = amounts
    return numbers


def round_base(fit: LineAmounts, amount: float, unit: float) -> float:
    """The base as it is printed."""
    step = _OF_ROW_ERROR * _row_error(fit)
    if not fit.link.multiplies:
        return _to_digit(amount * unit, unit * min(step, OF_MEAN * max(abs(fit.mean), step)))
    base = number_of(fit.link, amount, unit) * unit
    return _to_digit(base, base * min(step, OF_MEAN))


def _row_error(fit: LineAmounts) -> float:
    """How far a row usually is from its prediction, on the link's scale."""
    least = _LEAST_ERROR * (fit.deviation if not fit.link.multiplies else 1.0)
    return max(math.sqrt(fit.loss / fit.hessian[0, 0]), least)


def _to_digit(number: float, step: float) -> float:
    """Round to the highest decimal place that is worth at most `step`."""
    return round(float(number), decimal_places(step)) + 0.0 if step > 0 else float(number)
