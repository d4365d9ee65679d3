"""Turn lines into a scorecard: their amounts from all the rows, in round numbers, with the counts that it reports."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Range
from plaintree.scorecard.model import Line, Scorecard
from plaintree.scorecard.search.amounts import LineAmounts
from plaintree.scorecard.search.rounding import OF_MEAN, amount_of, round_base, round_lines, target_limits
from plaintree.scorecard.search.sums import LineCensus, LineSums
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import Rows

_MOST_BALANCINGS = 6


def refit_lines(scorecard: Scorecard, rows: Rows, plan: Plan) -> Scorecard:
    """The same lines, with amounts and counts from these rows.

    The lines that `kept_lines` finds in the result have kept their numbers and means.
    """
    base = scorecard.base / plan.units.y
    return fitted_scorecard(base if not scorecard.link.multiplies else math.log(base), scorecard.lines, rows, plan)


def with_means_of(scorecard: Scorecard, rows: Rows, plan: Plan) -> Scorecard:
    """The same scorecard on the same rows, reporting these targets in place of those that it was fitted to."""
    sums, unit = LineSums(scorecard.lines, rows, plan), plan.units.y
    census, root = sums.census(np.zeros(len(scorecard.lines) + 1), (0.0, 0.0)), sums.root[0]
    means = (census.targets / census.weights * unit).tolist()
    lines = tuple(replace(line, target_mean=mean) for line, mean in zip(scorecard.lines, means[1:], strict=True))
    return replace(
        scorecard, lines=lines, target_mean=means[0], spread=math.sqrt(root["squares"] / root["weight"]) * unit
    )


def kept_lines(scorecard: Scorecard, min_rows: int) -> list[int]:
    """The places of the lines that have too few rows on one side for an amount of their own."""
    n_rows = np.array([scorecard.n_rows, *(line.n_rows for line in scorecard.lines)])
    return np.flatnonzero(~_have_enough(scorecard.lines, n_rows, min_rows)[1:]).tolist()


def _have_enough(lines: Sequence[Line], n_rows: np.ndarray, min_rows: int) -> np.ndarray:
    """For the base and each line, given the rows that meet each."""
    is_slope = np.array([line.ramp is not None for line in lines], bool)
    return np.append(True, (n_rows[1:] >= min_rows) & (is_slope | (n_rows[0] - n_rows[1:] >= min_rows)))


def fitted_scorecard(base: float, lines: Sequence[Line], rows: Rows, plan: Plan) -> Scorecard:
    """The fit starts from the amount `base` and the lines' numbers."""
    link, units = plan.loss.link, plan.units
    sums, (floor, ceiling) = LineSums(lines, rows, plan), target_limits(link, units)
    directions = dict(zip((column.name for column in rows.columns), plan.directions.tolist(), strict=True))
    signs = np.array([0.0, *(_sign(line, directions) for line in lines)])
    start = np.array([base, *(amount_of(link, line.number, units.y) for line in lines)])
    start[start * signs < 0] = 0.0
    if not link.multiplies or not lines:
        start[0] = link.transform(float(sums.root["mean"][0]))
    free = np.ones(len(start), bool)
    while True:  # A second round is needed only where the census shows a line of too few rows.
        start[free & (not link.multiplies) & (np.arange(len(start)) > 0)] = 0.0
        fit = LineAmounts(lines, sums, start, signs, free)
        numbers = round_lines(fit, units.y)
        numbers[0], census = _balanced_base(fit, sums, plan, (floor / units.y, ceiling / units.y))
        if (free == (enough := _have_enough(lines, census.n_rows, plan.min_rows))).all():
            break
        free, start[1:] = enough, [amount_of(link, line.number, units.y) for line in lines]

    def restated(place: int, line: Line) -> Line:
        weight = float(census.weights[place])
        counted = replace(
            line,
            n_rows=int(census.n_rows[place]),
            weight=weight * units.weight,
            mean_count=float(census.counts[place] / census.weights[0]),
        )
        if not free[place]:
            return counted
        actual, predicted = (float(each[place]) / weight * units.y for each in (census.targets, census.predictions))
        return replace(counted, number=numbers[place], target_mean=actual, predicted_mean=predicted)

    return Scorecard(
        columns=rows.columns,
        link=link,
        base=numbers[0],
        lines=tuple(restated(place, line) for place, line in enumerate(lines, 1)),
        floor=floor,
        ceiling=ceiling,
        n_rows=int(census.n_rows[0]),
        weight=float(census.weights[0] * units.weight),
        target_mean=fit.mean * units.y,
        spread=fit.deviation * units.y,
        importances=_importances(lines, rows.columns, fit),
    )


def _balanced_base(
    fit: LineAmounts, sums: LineSums, plan: Plan, limits: tuple[float, float]
) -> tuple[float, LineCensus]:
    """The base as it is printed, and the census under it.

    Rates and costs must add up to their total, which the floor, the ceiling and all losses but Poisson's upset.
    """
    link, unit, amounts = fit.link, plan.units.y, fit.amounts.copy()
    must_add_up = link.multiplies or (plan.weighted and plan.units.lowest >= 0)
    for _ in range(_MOST_BALANCINGS):
        base = round_base(fit, amounts[0], unit)
        amounts[0] = amount_of(link, base / unit, 1.0)
        census = sums.census(amounts, limits)
        predicted = census.predictions[0] / census.weights[0]
        if not must_add_up or not fit.mean or abs(predicted - fit.mean) <= OF_MEAN * fit.mean:
            break
        amounts[0] += link.transform(fit.mean) - link.transform(predicted)
    return base, census


def _sign(line: Line, directions: dict[str, float]) -> float:
    """The sign that the line's amount needs if the line alone is to obey the constraints; 0 for either."""
    wishes = [directions[each.column.name] * _rise(each) for each in line.conditions]
    if line.ramp:
        wishes.append(directions[line.ramp.column.name])
    return next((wish for wish in wishes if wish), 0.0)


def _rise(condition: Condition) -> int:
    """1 if a condition holds for the high values of its column, -1 if for the low ones, else 0."""
    if not isinstance(condition, Range) or condition.only_missing:
        return 0
    return (condition.high == math.inf) - (condition.low == -math.inf)


def _importances(lines: Sequence[Line], columns: Sequence[Column], fit: LineAmounts) -> tuple[float, ...]:
    """Shares of the variances of the columns' effects. A line's effect is shared equally among its columns."""
    places = {column.name: place for place, column in enumerate(columns)}
    shares = np.zeros((len(columns), len(lines) + 1))
    for index, line in enumerate(lines, 1):
        shares[[places[column.name] for column in line.columns], index] = fit.amounts[index] / len(line.columns)
    moments = fit.quadratic.curvatures / fit.quadratic.curvatures[0, 0]
    variances = (shares @ (moments - np.outer(moments[0], moments[0])) * shares).sum(axis=1).clip(0)
    return tuple((variances / (variances.sum() or 1.0)).tolist())
