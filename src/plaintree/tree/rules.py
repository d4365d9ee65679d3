"""The one merged rule that leads to each node of a tree."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from plaintree.model.amounts import Amounts, name_text
from plaintree.model.columns import Column
from plaintree.model.conditions import (
    USUAL,
    Condition,
    Levels,
    Phrase,
    Unusual,
    count_text,
    joined,
    limits_text,
    phrase,
    premise_text,
    set_phrase,
)
from plaintree.model.fitted import Model
from plaintree.model.rounding import decimal, shifted
from plaintree.text import MOST_PRINTED, aligned
from plaintree.tree.model import Tree, tree_of

if TYPE_CHECKING:
    import polars as pl

#: A term whose column spans this much is given for each 1. Another is given for a power of ten that suits it.
_NARROWEST, _WIDEST = 2, 10_000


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
        products = (decimal(term.slope) * decimal(term.fill) for term in self.terms)
        return float(decimal(self.intercept) + sum(products))

    def lines(self, unusual: Unusual = USUAL) -> list[str]:
        """What follows the typical value: a line a term, then the limits."""
        terms = [[name_text(term.column), term.effect(self.amounts, unusual)] for term in self.terms]
        return [*aligned(terms, "<<"), limits_text(self.floor, self.ceiling, self.amounts)]

    def __str__(self) -> str:
        """On one line."""
        terms = [f"{name_text(term.column)} {term.effect(self.amounts)}" for term in self.terms]
        return "; ".join([self.amounts.exact(self.typical), *terms, self.lines()[-1]])


def formula_of(tree: Tree, index: int, amounts: Amounts) -> Formula | None:
    """The formula of the node at `index`; None where it predicts the constant `tree.value[index]`."""
    formulas = tree.formulas
    if formulas is None or formulas.column[index, 0] < 0:
        return None
    arrays = (formulas.column, formulas.slope, formulas.low, formulas.high, formulas.fill)
    found = zip(*(array[index].tolist() for array in arrays), strict=True)
    terms = tuple(Term(tree.columns[column], *numbers) for column, *numbers in found if column >= 0)
    limits = formulas.floor.item(index), formulas.ceiling.item(index)
    return Formula(formulas.intercept.item(index), terms, *limits, amounts)


class Branch(NamedTuple):
    """One side of a split, for the rows that reach the split."""

    test: Condition  # the split's own
    met: Condition  # merged with what the path above asks of that column
    sibling: Condition  # likewise for the other side

    @staticmethod
    def pair(tree: Tree, index: int, above: Mapping[str, Condition]) -> tuple["Branch", "Branch"]:
        """The left and right branches of the split at `index`, to which the conditions `above` lead."""
        left_test = left = tree.branch(index, False)
        right_test = right = tree.branch(index, True)
        if (earlier := above.get(left.column.name)) is not None:
            left, right = earlier & left, earlier & right  # type: ignore[operator]
        return Branch(left_test, left, right), Branch(right_test, right, left)

    def phrase(self, most_levels: int | None = None, unusual: Unusual = USUAL) -> Phrase:
        """It leaves out the levels and gaps that cannot get this far."""
        if isinstance(self.met, Levels) and isinstance(self.sibling, Levels):
            return set_phrase(self.met, self.sibling, most_levels, unusual)
        test = self.test if self.test.missing == self.met.missing else replace(self.test, missing=self.met.missing)
        return phrase(test, most_levels, unusual)

    def text(self, most_levels: int | None = None, unusual: Unusual = USUAL) -> str:
        return self.phrase(most_levels, unusual).text()


@dataclass(frozen=True, slots=True, repr=False)
class Rule:
    """The rows that reach a node, with one condition a column, and what the node predicts for them."""

    node: int
    conditions: tuple[Condition, ...]
    value: float
    n_rows: int
    formula: Formula | None
    weight: float  # of the training rows: their exposure, where the value is a rate
    plain: float  # their own mean or quantile
    amounts: Amounts

    @property
    def value_text(self) -> str:
        """The value, or a formula's typical one."""
        return self.amounts.exact(self.formula.typical) if self.formula else self.amounts.value(self.value)

    @property
    def evidence(self) -> str:
        return self.amounts.evidence(self.n_rows, self.weight, self.plain)

    def premise(self, most_levels: int | None = None, unusual: Unusual = USUAL) -> str:
        """The conditions as text."""
        return premise_text(self.conditions, most_levels, unusual)

    def text(self, most_levels: int | None = None, unusual: Unusual = USUAL) -> str:
        """One line; and under it, for a formula, a line a term."""
        return self._under(self.premise(most_levels, unusual), unusual)

    def _under(self, premise: str, unusual: Unusual = USUAL) -> str:
        lead = f"IF {premise} THEN" if self.conditions else "always"
        terms = self.formula.lines(unusual) if self.formula else []
        return "\n    ".join([f"{lead} {self.value_text} ({self.evidence})", *terms])

    def __repr__(self) -> str:
        return self.text(MOST_PRINTED)


class Rules(list[Rule]):
    """One rule a leaf, from left to right."""

    def premises(self) -> Iterator[str]:
        """Each rule's, with long sets folded. A condition is worded once, however many rules share it."""
        phrases: dict[int, Phrase] = {}
        for rule in self:
            for condition in rule.conditions:
                if id(condition) not in phrases:
                    phrases[id(condition)] = phrase(condition, MOST_PRINTED)
            yield joined([phrases[id(condition)] for condition in rule.conditions])

    def to_frame(self) -> "pl.DataFrame":
        """A Polars table. `missing` and `unseen` list the columns in which a gap or an unseen level meets the rule."""
        import polars as pl

        table = {
            "node": [rule.node for rule in self],
            "conditions": list(self.premises()),
            "value": [rule.value for rule in self],
            "n_rows": [rule.n_rows for rule in self],
            "missing": [[each.column.name for each in rule.conditions if each.missing] for rule in self],
            "unseen": [[each.column.name for each in rule.conditions if each.unseen] for rule in self],
        }
        if any(rule.formula for rule in self):
            table["formula"] = [str(rule.formula or rule.value_text) for rule in self]
        if any(rule.amounts.exposed for rule in self):
            table["events"] = [rule.plain * rule.weight for rule in self]
            table["exposure"] = [rule.weight for rule in self]
        return pl.DataFrame(table, schema_overrides=dict.fromkeys(("missing", "unseen"), pl.List(pl.String)))

    def __repr__(self) -> str:
        return "\n".join(map(Rule._under, self, self.premises()))


class Visit(NamedTuple):
    """A node, as it is reached from the root."""

    index: int  # type: ignore[assignment]
    branch: Branch | None  # the last one taken; None at the root
    conditions: Mapping[str, Condition]  # by column name

    def children(self, tree: Tree) -> list["Visit"]:
        """Left, then right; none for a leaf."""
        if (left := tree.left.item(self.index)) < 0:
            return []
        return [
            Visit(left + side, taken, {**self.conditions, taken.met.column.name: taken.met})
            for side, taken in enumerate(Branch.pair(tree, self.index, self.conditions))
        ]


ROOT = Visit(0, None, {})


def walk(tree: Tree, top: Visit = ROOT) -> Iterator[Visit]:
    """Each node from `top` down, parents first and from left to right."""
    waiting = [top]
    while waiting:
        yield (visit := waiting.pop())
        waiting += reversed(visit.children(tree))


def visits_to(tree: Tree, index: int) -> list[Visit]:
    """The nodes from the root down to the one at `index`."""
    visits = [ROOT]
    for parent, child in pairwise(tree.path(index)):
        visits.append(visits[-1].children(tree)[child - tree.left.item(parent)])
    return visits


def rule_at(tree: Tree, visit: Visit, amounts: Amounts) -> Rule:
    index = visit.index
    return Rule(
        node=tree.number.item(index),
        conditions=tuple(visit.conditions.values()),
        value=tree.value.item(index),
        n_rows=tree.n_rows.item(index),
        formula=formula_of(tree, index, amounts) if tree.is_leaf[index] else None,
        weight=tree.weight.item(index),
        plain=tree.plain.item(index),
        amounts=amounts,
    )


def rule_of(model: Model, index: int) -> Rule:
    """The rule that leads to the node at `index`."""
    return rule_at(tree_of(model), visits_to(tree_of(model), index)[-1], model.amounts)


def rules_of(model: Model) -> Rules:
    tree, amounts = tree_of(model), model.amounts
    return Rules(rule_at(tree, visit, amounts) for visit in walk(tree) if tree.is_leaf[visit.index])
