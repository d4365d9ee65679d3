"""Slopes in words, for a scorecard's lines and for the formula of a linear leaf."""

import math
from dataclasses import dataclass
from decimal import Decimal

from plaintree.model.amounts import Amounts, distance_text, name_text, shifted, value_text
from plaintree.model.columns import Column
from plaintree.model.conditions import USUAL, Unusual
from plaintree.model.tree import Tree
from plaintree.text import aligned

#: A term whose column spans this much is given for each 1. Another is given for a power of ten that suits it.
_NARROWEST, _WIDEST = 2, 10_000


def step_text(column: Column, per: float, pivot: float) -> str:
    """As in `for each 10 above 30`."""
    beyond = "after" if column.kind == "date" else "above"
    return f"for each {distance_text(column, per)} {beyond} {value_text(column, pivot)}"


def count_text(column: Column, per: float, pivot: float, low: float, high: float, unusual: Unusual = USUAL) -> str:
    """How often a row takes a slope's number, as in `for each 10 above 30, counted from 0 to 90`."""
    text = f"{step_text(column, per, pivot)}, counted from {value_text(column, low)} to {value_text(column, high)}"
    return f"{text}, none if missing" if column.has_gaps or column.name in unusual else text


@dataclass(frozen=True, slots=True)
class Term:
    """`slope * clip(x, low, high)`, where a missing `x` counts as `fill`."""

    column: Column
    slope: float
    low: float
    high: float
    fill: float

    @property
    def per(self) -> float:
        """The step of the column for which the slope is given."""
        return shifted(1, self._power)

    @property
    def number(self) -> float:
        """What each such step adds."""
        return shifted(self.slope, self._power)

    @property
    def _power(self) -> int:
        span = self.high - self.low
        if span > _WIDEST or (0 < span < _NARROWEST and not self.column.whole):
            return math.floor(math.log10(span / _NARROWEST))
        return 0

    def effect(self, amounts: Amounts, unusual: Unusual = USUAL) -> str:
        """What it adds to the formula's typical value."""
        count = count_text(self.column, self.per, self.fill, self.low, self.high, unusual)
        return f"{amounts.change(self.number)} {count}"


@dataclass(frozen=True, slots=True)
class Formula:
    """`clip(intercept + terms, floor, ceiling)`, summed from left to right."""

    intercept: float
    terms: tuple[Term, ...]
    floor: float
    ceiling: float
    amounts: Amounts

    @property
    def typical(self) -> float:
        """The sum where every column is at its `fill`, worked out in decimals so that it has no stray digits."""
        products = (Decimal(repr(term.slope)) * Decimal(repr(term.fill)) for term in self.terms)
        return float(Decimal(repr(self.intercept)) + sum(products))

    def lines(self, unusual: Unusual = USUAL) -> list[str]:
        """What follows the typical value: a line a term, then the limits."""
        terms = [[name_text(term.column), term.effect(self.amounts, unusual)] for term in self.terms]
        return [*aligned(terms, "<<"), limits_text(self.floor, self.ceiling, self.amounts)]

    def __str__(self) -> str:
        """On one line."""
        terms = [f"{name_text(term.column)} {term.effect(self.amounts)}" for term in self.terms]
        return "; ".join([self.amounts.exact(self.typical), *terms, self.lines()[-1]])


def limits_text(floor: float, ceiling: float, amounts: Amounts) -> str:
    if ceiling == math.inf:
        return "not limited" if floor == -math.inf else f"kept at {amounts.exact(floor)} or more"
    if floor == -math.inf:
        return f"kept at {amounts.exact(ceiling)} or less"
    return f"kept within {amounts.exact(floor)} to {amounts.exact(ceiling)}"


def formula_of(tree: Tree, index: int, amounts: Amounts | None = None) -> Formula | None:
    """The formula of the node at `index`; None where it predicts the constant `tree.value[index]`."""
    formulas = tree.formulas
    if formulas is None or formulas.column[index, 0] < 0:
        return None
    arrays = (formulas.column, formulas.slope, formulas.low, formulas.high, formulas.fill)
    found = zip(*(array[index].tolist() for array in arrays), strict=True)
    terms = tuple(Term(tree.columns[column], *numbers) for column, *numbers in found if column >= 0)
    limits = formulas.floor.item(index), formulas.ceiling.item(index)
    return Formula(formulas.intercept.item(index), terms, *limits, amounts or Amounts())
