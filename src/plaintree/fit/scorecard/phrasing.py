"""Put the lines that the search found in the terms, and the order, that are easiest to read."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from plaintree.fit.grow.plan import Plan
from plaintree.fit.scorecard.records import BASE, FIRST_LINE, Record
from plaintree.fit.scorecard.rounding import number_of
from plaintree.fit.scorecard.sample import Named
from plaintree.fit.scorecard.search import Found
from plaintree.model.columns import Column
from plaintree.model.dates import DAY, SECOND
from plaintree.model.rules import Condition, Levels, Range
from plaintree.model.scorecard import Line, Ramp, Scorecard
from plaintree.table.lines import RAMP, RANGE, SET

#: A slope counts in steps of 1 if it can, but a step should make this share of the slope's whole rise, and under a
#: link at least the second as a logarithm.
_LEAST_OF_RISE, _LEAST_LOG_FACTOR = 1e-4, 0.005
_SHORT_TIMES = (SECOND, 60 * SECOND, 3600 * SECOND)


@dataclass(frozen=True)
class Phrasebook:
    """What the search's factors mean."""

    columns: Sequence[Column]
    named: Named
    members: np.ndarray
    plan: Plan

    def lines(self, found: Found, amounts: np.ndarray, prices: np.ndarray) -> tuple[float, list[Line]]:
        """The base's amount, and the lines with rough numbers and no counts."""
        conditions = [tuple(self._condition(f) for f in line if f["kind"] in (RANGE, SET)) for line in found.factors]
        nested = Counter(
            each for own, line in zip(conditions, found.factors, strict=True) for each in own if _width(line) > 1
        )
        shares = found.gram[BASE, FIRST_LINE:] / found.gram[BASE, BASE]
        base, lines, link = float(amounts[0]), [], self.plan.loss.link
        for own, factors, amount, share, price in zip(
            conditions, found.factors, amounts[1:], shares, prices, strict=True
        ):
            ramp = None
            for factor in factors[factors["kind"] == RAMP]:
                ramp = self._ramp(factor, amount / factor["per"])
                amount *= ramp.per / factor["per"]
            if len(own) == 1 and not ramp and (opposite := _better_opposite(own[0], share, nested)):
                own, base, amount = (opposite,), base + amount, -amount
            number = number_of(link, amount, self.plan.units.y)
            lines.append(Line(own, number, ramp, link, 0, 0.0, 0.0, 0.0, price=float(f"{price:.2g}")))
        return base, lines

    def _condition(self, factor: Record) -> Condition:
        """Where training had no gaps, a gap meets no range, and goes with unseen levels."""
        column, missing = self.columns[factor["column"]], bool(factor["missing"])
        if factor["kind"] == SET:
            entries = self.members[factor["start"] : factor["start"] + factor["size"]]
            codes, negated = self.named[factor["column"]][entries == 1].tolist(), bool(factor["negated"])
            return Levels(column, frozenset(codes), negated, missing if column.has_gaps else negated)
        low, high = float(factor["low"]), float(factor["high"])
        return Range(column, *((low, high) if low < high else (math.inf, math.inf)), missing and column.has_gaps)

    def _ramp(self, factor: Record, slope: float) -> Ramp:
        column, low, high = self.columns[factor["column"]], float(factor["low"]), float(factor["high"])
        least = _LEAST_OF_RISE * (high - low)
        if self.plan.loss.link != "identity" and slope:
            least = max(least, _LEAST_LOG_FACTOR / abs(slope))
        unit = DAY if column.kind == "date" else 1.0
        longest = math.floor(math.log10((high - low) / unit))
        per = unit * float(f"1e{min(max(math.ceil(math.log10(min(least, high - low) / unit)), 0), longest)}")
        if column.kind == "date" and longest < 0:
            per = max(time for time in _SHORT_TIMES if time <= max(high - low, SECOND))
        return Ramp(column, low, high, float(factor["pivot"]), float(per))


def _width(factors: np.ndarray) -> int:
    return np.count_nonzero(factors["kind"])


def _better_opposite(condition: Condition, share: float, nested: Counter[Condition]) -> Condition | None:
    """A step on its own can name either side. Prefer that which other lines nest under, then named or fewer rows."""
    opposite: Condition
    if isinstance(condition, Levels):
        opposite = replace(condition, negated=not condition.negated, missing=not condition.missing)
        is_plainer = condition.negated
    else:
        missing = condition.column.has_gaps and not condition.missing
        if condition.low == -math.inf:
            opposite = Range(condition.column, condition.high, math.inf, missing)
        elif condition.high == math.inf:
            opposite = Range(condition.column, -math.inf, condition.low, missing)
        else:
            return None
        is_plainer = share > 0.5
    return opposite if (nested[opposite], is_plainer) > (nested[condition], not is_plainer) else None


def in_reading_order(scorecard: Scorecard) -> tuple[Line, ...]:
    """The lines grouped by column, the most important first, and nested under the conditions that they share."""
    importance = dict(zip((column.name for column in scorecard.columns), scorecard.importances, strict=True))

    def column_key(column: Column) -> tuple[float, int]:
        return -importance[column.name], scorecard.places[column.name]

    def condition_key(condition: Condition) -> tuple[object, ...]:
        if isinstance(condition, Range):
            return *column_key(condition.column), 1, condition.low, condition.high, condition.missing
        return *column_key(condition.column), 1, condition.negated, sorted(condition.codes), condition.missing

    def line_key(line: Line) -> list[tuple[object, ...]]:
        ramp = [(*column_key(line.ramp.column), 0, line.ramp.low, line.ramp.high)] if line.ramp else []
        return [*map(condition_key, line.conditions), *ramp]

    steps = {frozenset(line.conditions) for line in scorecard.lines if not line.ramp}
    uses = Counter(condition for line in scorecard.lines for condition in line.conditions)

    def nested(line: Line) -> Line:
        """With its conditions in the order that follows other lines furthest."""
        outer: list[Condition] = []
        while rest := [condition for condition in line.conditions if condition not in outer]:
            outer.append(min(rest, key=lambda c: (frozenset([*outer, c]) not in steps, -uses[c], condition_key(c))))
        return replace(line, conditions=tuple(outer))

    return tuple(sorted(map(nested, scorecard.lines), key=line_key))
