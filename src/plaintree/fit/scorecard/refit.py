"""Turn lines into a scorecard: their amounts from all the rows, in round numbers, with the counts that it reports."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rows import Rows
from plaintree.fit.grow.units import Units
from plaintree.fit.scorecard.amounts import Amounts
from plaintree.fit.scorecard.rounding import round_numbers, target_limits
from plaintree.model.columns import Column
from plaintree.model.rules import Condition, Range
from plaintree.model.scorecard import Line, Scorecard


def refit_lines(scorecard: Scorecard, rows: Rows, plan: Plan) -> Scorecard:
    """The same lines, with amounts and counts from these rows.

    The lines that `kept_lines` finds in the result have kept their numbers.
    """
    return fitted_scorecard(scorecard.lines, rows, plan)


def kept_lines(scorecard: Scorecard, min_rows: int) -> list[int]:
    """The places of the lines that have too few rows on one side for an amount of their own."""
    return [
        place
        for place, line in enumerate(scorecard.lines)
        if not _has_enough(line, line.n_rows, scorecard.n_rows, min_rows)
    ]


def _has_enough(line: Line, meeting: int, n_rows: int, min_rows: int) -> bool:
    return meeting >= min_rows and (line.ramp is not None or n_rows - meeting >= min_rows)


def fitted_scorecard(lines: Sequence[Line], rows: Rows, plan: Plan) -> Scorecard:
    link, units = plan.loss.link, plan.units
    floor, ceiling = target_limits(link, units)
    fit = Amounts(lines, rows, plan, (floor / units.y, ceiling / units.y))
    n_rows, weights, totals = fit.first.census
    enough = (_has_enough(line, n_rows[place], n_rows[0], plan.min_rows) for place, line in enumerate(lines, 1))
    free = np.array([True, *enough])
    if not free.all():
        fit.amounts[~free] = np.array([0.0, *(_amount(line, units) for line in lines)])[~free]
        fit.sums = fit.sums_at(fit.amounts)
    directions = dict(zip((column.name for column in rows.columns), plan.directions.tolist(), strict=True))
    signs = np.array([0.0, *(_sign(line, directions) for line in lines)])
    fit.fit(signs, free)
    base, *numbers = round_numbers(fit, units.y, signs, free)
    means = (totals / np.maximum(weights, np.finfo(float).tiny) * units.y).tolist()
    fitted = tuple(
        replace(
            line,
            number=number if free[place] else line.number,
            n_rows=int(n_rows[place]),
            weight=float(weights[place] * units.weight),
            target_mean=means[place],
            mean_count=float(fit.mean_counts[place]),
        )
        for place, (line, number) in enumerate(zip(lines, numbers, strict=True), 1)
    )
    return Scorecard(
        columns=rows.columns,
        link=link,
        base=base,
        lines=fitted,
        floor=floor,
        ceiling=ceiling,
        n_rows=int(n_rows[0]),
        weight=float(weights[0] * units.weight),
        target_mean=fit.mean * units.y,
        spread=math.sqrt(fit.variance) * units.y,
        importances=_importances(fitted, rows.columns, fit),
    )


def _amount(line: Line, units: Units) -> float:
    return line.number / units.y if line.link == "identity" else math.log(line.number)


def _sign(line: Line, directions: dict[str, float]) -> float:
    """The sign that the line's amount needs if the line alone is to obey the constraints; 0 for either."""
    wishes = [directions[each.column.name] * _rise(each) for each in line.conditions]
    if line.ramp:
        wishes.append(directions[line.ramp.column.name])
    return next((wish for wish in wishes if wish), 0.0)


def _rise(condition: Condition) -> int:
    """1 if a condition holds for the high values of its column, -1 if for the low ones, 0 if for all or none."""
    if condition.only_missing or condition.all_present:
        return 0
    if isinstance(condition, Range):
        return 1 if condition.high == math.inf else -1
    return -1 if (0 in condition.codes) != condition.negated else 1


def _importances(lines: Sequence[Line], columns: Sequence[Column], fit: Amounts) -> tuple[float, ...]:
    """Shares of the variances of the columns' effects. A line's effect is shared equally among its columns."""
    places = {column.name: place for place, column in enumerate(columns)}
    shares = np.zeros((len(columns), len(lines) + 1))
    for index, line in enumerate(lines, 1):
        shares[[places[column.name] for column in line.columns], index] = fit.amounts[index] / len(line.columns)
    variances = (shares @ fit.covariance * shares).sum(axis=1).clip(0)
    return tuple((variances / (variances.sum() or 1.0)).tolist())
