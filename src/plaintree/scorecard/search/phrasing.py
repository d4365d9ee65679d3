"""Put the lines that the search found in the terms, and the order, that are easiest to read."""

import math
from collections import Counter, namedtuple
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Levels, Range
from plaintree.model.dates import DAY, SECOND
from plaintree.runtime.jit import Record
from plaintree.scorecard.counting import FACTOR, RAMP, SET, UNUSED
from plaintree.scorecard.model import Line, Ramp, Scorecard
from plaintree.scorecard.search.records import BASE, FIRST_LINE
from plaintree.scorecard.search.rounding import number_of
from plaintree.scorecard.search.sample import Named
from plaintree.scorecard.search.search import Found
from plaintree.tree.grow.plan import Plan

#: A slope counts in steps of 1 if it can, but a step should make this share of the slope's whole rise, and under a
#: link at least the second as a logarithm.
_LEAST_OF_RISE, _LEAST_LOG_FACTOR = 1e-4, 0.005
_SHORT_TIMES = (SECOND, 60 * SECOND, 3600 * SECOND)
_Key = tuple[Any, ...]
_Factor: Any = namedtuple("_Factor", FACTOR.names or ())  # type: ignore[misc]


@dataclass(frozen=True)
class Phrasebook:
    """What the search's factors mean."""

    columns: Sequence[Column]
    named: Named
    members: np.ndarray
    edges: np.ndarray  # of the sample's bins
    plan: Plan

    def lines(self, found: Found, amounts: np.ndarray, prices: np.ndarray) -> tuple[float, list[Line]]:
        """The base's amount, and the lines with rough numbers and no counts."""
        factors: list[list[Record]] = [
            [_Factor(*each) for each in line if each[0] != UNUSED] for line in found.factors.tolist()
        ]
        conditions = [tuple(self._condition(each) for each in line if each.kind != RAMP) for line in factors]
        pairs = zip(conditions, factors, strict=True)
        nested = Counter(_identity(condition) for own, line in pairs if len(line) > 1 for condition in own)
        base, *numbers = amounts.tolist()
        means = (found.gram[BASE, FIRST_LINE:] / found.gram[BASE, BASE]).tolist()  # Of each line's count.
        shares = found.lines["share"].tolist()
        ramps = [next((each for each in line if each.kind == RAMP), None) for line in factors]
        for place, own in enumerate(conditions):
            if len(own) == 1 and not ramps[place] and (opposite := _better_opposite(own[0], shares[place], nested)):
                base += numbers[place]
                conditions[place], numbers[place], means[place] = (opposite,), -numbers[place], 1 - means[place]

        # Under a step, a slope counts from a typical value, so that the step is what a typical row gets.
        keys = [frozenset(map(_identity, own)) for own in conditions]
        steps = {key: place for place, key in enumerate(keys) if not ramps[place]}
        for place, ramp in enumerate(ramps):
            if ramp and (step := steps.get(keys[place])) is not None and not self.columns[ramp.column].has_gaps:
                pivot = self._pivot_near(ramp, ramp.pivot + ramp.per * means[place] / means[step])
                numbers[step] += numbers[place] * (pivot - ramp.pivot) / ramp.per
                ramps[place] = ramp._replace(pivot=pivot)
        return base, list(map(self._line, conditions, ramps, numbers, prices.tolist()))

    def _line(self, conditions: tuple[Condition, ...], counted: Record, amount: float, price: float) -> Line:
        ramp, link = counted and self._ramp(counted, amount / counted.per), self.plan.loss.link
        number = number_of(link, amount * (ramp.per / counted.per if ramp else 1.0), self.plan.units.y)
        return Line(conditions, number, ramp, link, 0, 0.0, 0.0, 0.0, price=float(f"{price:.2g}"))

    def _pivot_near(self, ramp: Record, mean: float) -> float:
        edges = self.edges[ramp.column]
        edges = edges[(ramp.low <= edges) & (edges <= ramp.high)]
        return edges.item(np.abs(edges - mean).argmin())

    def _condition(self, factor: Record) -> Condition:
        """Where training had no gaps, a gap meets no range, and goes with unseen levels."""
        column, missing = self.columns[factor.column], bool(factor.missing)
        if factor.kind == SET:
            entries = self.members[factor.start : factor.start + factor.size]
            codes, negated = self.named[factor.column][entries == 1].tolist(), bool(factor.negated)
            return Levels(column, frozenset(codes), negated, missing if column.has_gaps else negated)
        low, high = (factor.low, factor.high) if factor.low < factor.high else (math.inf, math.inf)
        return Range(column, low, high, missing and column.has_gaps)

    def _ramp(self, factor: Record, slope: float) -> Ramp:
        column, low, high = self.columns[factor.column], factor.low, factor.high
        least = _LEAST_OF_RISE * (high - low)
        if self.plan.loss.link.multiplies and slope:
            least = max(least, _LEAST_LOG_FACTOR / abs(slope))
        unit = DAY if column.kind == "date" else 1.0
        longest = math.floor(math.log10((high - low) / unit))
        per = unit * float(f"1e{min(max(math.ceil(math.log10(min(least, high - low) / unit)), 0), longest)}")
        if column.kind == "date" and longest < 0:
            per = max(time for time in _SHORT_TIMES if time <= max(high - low, SECOND))
        return Ramp(column, low, high, factor.pivot, float(per))


def _identity(condition: Condition) -> Hashable:
    """The same for equal conditions, and far quicker to hash, since it leaves out the column's levels."""
    if isinstance(condition, Range):
        return condition.column.name, condition.low, condition.high, condition.missing
    return condition.column.name, frozenset(condition.codes), condition.negated, condition.missing


def _better_opposite(condition: Condition, share: float, nested: Counter[Hashable]) -> Condition | None:
    """A step on its own can name either side. Prefer that which other lines nest under, then fewer levels or rows."""
    opposite: Condition
    if isinstance(condition, Levels):
        opposite = ~condition
        is_plainer = (condition.n_met, share) > (opposite.n_met, 0.5)
    else:
        missing = condition.column.has_gaps and not condition.missing
        if condition.low == -math.inf:
            opposite = Range(condition.column, condition.high, math.inf, missing)
        elif condition.high == math.inf:
            opposite = Range(condition.column, -math.inf, condition.low, missing)
        else:
            return None
        is_plainer = share > 0.5
    more_nested = nested[_identity(opposite)] - nested[_identity(condition)]
    return opposite if more_nested > 0 or (more_nested == 0 and is_plainer) else None


def in_reading_order(scorecard: Scorecard) -> tuple[Line, ...]:
    """The lines grouped by column, the most important first, and nested under the conditions that they share."""
    importance = dict(zip((column.name for column in scorecard.columns), scorecard.importances, strict=True))

    def column_key(column: Column) -> tuple[float, int]:
        return -importance[column.name], scorecard.places[column.name]

    def condition_key(condition: Condition) -> _Key:
        if isinstance(condition, Range):
            return *column_key(condition.column), 1, condition.low, condition.high, condition.missing
        return *column_key(condition.column), 1, condition.negated, tuple(sorted(condition.codes)), condition.missing

    keyed = [{condition_key(condition): condition for condition in line.conditions} for line in scorecard.lines]
    steps = {frozenset(keys) for keys, line in zip(keyed, scorecard.lines, strict=True) if not line.ramp}
    uses = Counter(key for keys in keyed for key in keys)
    placed = []
    for keys, line in zip(keyed, scorecard.lines, strict=True):
        # A line's conditions take the order that follows other lines furthest.
        order: list[_Key] = []
        while rest := [key for key in keys if key not in order]:
            order.append(min((frozenset([*order, key]) not in steps, -uses[key], key) for key in rest)[2])
        nested = replace(line, conditions=tuple(keys[key] for key in order)) if len(order) > 1 else line
        if ramp := line.ramp:
            order.append((*column_key(ramp.column), 0, ramp.low, ramp.high))
        placed.append((order, nested))
    return tuple(line for _, line in sorted(placed, key=lambda pair: pair[0]))
