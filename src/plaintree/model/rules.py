"""Conditions on columns, and the one merged rule that leads to each leaf."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from plaintree.model.columns import Column
from plaintree.model.tree import Tree
from plaintree.text import counted, exact_text, printable

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, slots=True)
class Range:
    """`low <= x < high` on a numeric or date column; met by a missing value if `missing`."""

    column: Column
    low: float
    high: float
    missing: bool

    @property
    def only_missing(self) -> bool:
        return self.low >= self.high

    @property
    def all_present(self) -> bool:
        return self.low == -math.inf and self.high == math.inf

    def __and__(self, other: "Range") -> "Range":
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Range(self.column, low, high, self.missing and other.missing)

    def comparison(self, most_levels: int | None = None) -> str:
        name, show = printable(self.column.name), self.column.show
        if self.low == -math.inf:
            return f"{name} < {show(self.high)}"
        if self.high == math.inf:
            return f"{name} >= {show(self.low)}"
        return f"{show(self.low)} <= {name} < {show(self.high)}"

    def __str__(self) -> str:
        return condition_text(self)


@dataclass(frozen=True, slots=True)
class Levels:
    """`x in codes`, or if `negated` `x not in codes`, which unseen levels meet; met by a gap if `missing`."""

    column: Column
    codes: frozenset[int]
    negated: bool
    missing: bool

    @property
    def levels(self) -> list[str | int | float]:
        return [self.column.levels[code] for code in sorted(self.codes)]

    @property
    def only_missing(self) -> bool:
        return not self.codes and not self.negated

    @property
    def all_present(self) -> bool:
        return not self.codes and self.negated

    def __and__(self, other: "Levels") -> "Levels":
        if self.negated:
            codes = self.codes | other.codes if other.negated else other.codes - self.codes
        else:
            codes = self.codes - other.codes if other.negated else self.codes & other.codes
        return Levels(self.column, codes, self.negated and other.negated, self.missing and other.missing)

    def comparison(self, most_levels: int | None = None) -> str:
        name = printable(self.column.name)
        shown = [self.column.show(code) for code in sorted(self.codes)[:most_levels]]
        if len(self.codes) == 1:
            return f"{name} {'!=' if self.negated else '='} {shown[0]}"
        if len(shown) < len(self.codes):
            shown.append(f"... {len(self.codes) - len(shown):,} more")
        return f"{name} {'not in' if self.negated else 'in'} {{{', '.join(shown)}}}"

    def __str__(self) -> str:
        return condition_text(self)


Condition = Range | Levels


def condition_text(condition: Condition, most_levels: int | None = None, gap: bool = False) -> str:
    """A condition in the user's terms. It speaks of gaps if training had any, or the row at hand has a `gap`."""
    column = condition.column
    if condition.only_missing:
        return f"{printable(column.name)} is missing"
    if condition.all_present:
        return f"{printable(column.name)} is not missing"
    return condition.comparison(most_levels) + (" or missing" if condition.missing and (column.has_gaps or gap) else "")


def branch(tree: Tree, index: int, right: bool) -> Condition:
    """What it takes to go to one side of the split at `index`."""
    column, threshold = tree.columns[tree.column.item(index)], tree.threshold.item(index)
    missing = tree.missing_right.item(index) == right
    if column.splits_by_set:
        return Levels(column, frozenset(tree.level_set(index).tolist()), not right, missing)
    if column.ordered:
        # Unseen levels go with missing ones, so that side is named by the levels that it excludes.
        codes = range(len(column.levels))
        cut = int(min(threshold, len(codes)))
        return Levels(column, frozenset(codes[cut:] if right != missing else codes[:cut]), missing, missing)
    return Range(column, threshold, math.inf, missing) if right else Range(column, -math.inf, threshold, missing)


@dataclass(frozen=True, slots=True)
class Term:
    """`slope * clip(x, low, high)`, where a missing `x` counts as `fill`."""

    column: Column
    slope: float
    low: float
    high: float
    fill: float


@dataclass(frozen=True, slots=True)
class Formula:
    """`clip(intercept + terms, floor, ceiling)`, summed from left to right."""

    intercept: float
    terms: tuple[Term, ...]
    floor: float
    ceiling: float

    def text(self, gaps: Collection[str] = ()) -> str:
        total = exact_text(self.intercept)
        for term in self.terms:
            x = printable(term.column.name)
            if term.column.has_gaps or term.column.name in gaps:
                x = f"fill({x}, {exact_text(term.fill)})"
            clipped = f"clip({x}, {exact_text(term.low)}, {exact_text(term.high)})"
            total += f" {'-' if term.slope < 0 else '+'} {exact_text(abs(term.slope))} * {clipped}"
        return f"clip({total}, {exact_text(self.floor)}, {exact_text(self.ceiling)})"

    def __str__(self) -> str:
        return self.text()


def formula_of(tree: Tree, index: int) -> Formula | None:
    """The formula of the node at `index`; None where it predicts the constant `tree.value[index]`."""
    formulas = tree.formulas
    if formulas is None or formulas.column[index, 0] < 0:
        return None
    arrays = (formulas.column, formulas.slope, formulas.low, formulas.high, formulas.fill)
    found = zip(*(array[index].tolist() for array in arrays), strict=True)
    terms = tuple(Term(tree.columns[column], *numbers) for column, *numbers in found if column >= 0)
    return Formula(formulas.intercept.item(index), terms, formulas.floor.item(index), formulas.ceiling.item(index))


@dataclass(frozen=True, slots=True, repr=False)
class Rule:
    """The rows that reach a node, with one condition a column, and what the node predicts for them."""

    node: int
    conditions: tuple[Condition, ...]
    value: float
    n_rows: int
    formula: Formula | None
    value_text: str

    def premise(self, most_levels: int | None = None, gaps: Collection[str] = ()) -> str:
        """The conditions as text. `gaps` names the columns that are missing in the row at hand."""
        parts = [condition_text(each, most_levels, each.column.name in gaps) for each in self.conditions]
        if len(parts) > 1:
            parts = [f"({part})" if part.endswith(" or missing") else part for part in parts]
        return " AND ".join(parts) or "always"

    def outcome(self, gaps: Collection[str] = ()) -> str:
        return self.formula.text(gaps) if self.formula else self.value_text

    def text(self, most_levels: int | None = None, gaps: Collection[str] = ()) -> str:
        lead = f"IF {self.premise(most_levels, gaps)} THEN" if self.conditions else "always"
        return f"{lead} {self.outcome(gaps)} ({counted(self.n_rows, 'row')})"

    def __repr__(self) -> str:
        return self.text()


class Rules(list[Rule]):
    """One rule a leaf, from left to right."""

    def to_frame(self) -> "pl.DataFrame":
        """A Polars table. `missing` lists the tested columns in which a gap still meets the rule."""
        import polars as pl

        table = {
            "node": [rule.node for rule in self],
            "conditions": [rule.premise() for rule in self],
            "value": [rule.value for rule in self],
            "n_rows": [rule.n_rows for rule in self],
            "missing": [[each.column.name for each in rule.conditions if each.missing] for rule in self],
        }
        frame = pl.DataFrame(table, schema_overrides={"missing": pl.List(pl.String)})
        if any(rule.formula for rule in self):
            return frame.with_columns(formula=pl.Series([rule.outcome() for rule in self]))
        return frame

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


def merged(conditions: dict[str, Condition], new: Condition) -> dict[str, Condition]:
    """`conditions`, by column name, with one more."""
    old = conditions.get(new.column.name)
    return {**conditions, new.column.name: new if old is None else old & new}  # type: ignore[operator]


def rule_of(tree: Tree, index: int, branches: Iterable[Condition] | None = None) -> Rule:
    """The rule that leads to the node at `index`, given or not the `branches` on its path."""
    conditions: dict[str, Condition] = {}
    for condition in branches_to(tree, index) if branches is None else branches:
        conditions = merged(conditions, condition)
    return _rule(tree, index, conditions)


def branches_to(tree: Tree, index: int) -> list[Condition]:
    """The branches taken from the root to the node at `index`. A right child has an even index."""
    path = tree.path(index)
    return [branch(tree, parent, child % 2 == 0) for parent, child in pairwise(path)]


def walk(tree: Tree) -> Iterator[tuple[int, dict[str, Condition]]]:
    """Each node's index with its merged conditions, parents first and from left to right."""
    waiting: list[tuple[int, dict[str, Condition]]] = [(0, {})]
    while waiting:
        index, conditions = waiting.pop()
        yield index, conditions
        if (left := tree.left.item(index)) >= 0:
            waiting += [(left + right, merged(conditions, branch(tree, index, right))) for right in (True, False)]


def rules_of(tree: Tree) -> Rules:
    return Rules(_rule(tree, index, conditions) for index, conditions in walk(tree) if tree.is_leaf[index])


def _rule(tree: Tree, index: int, conditions: dict[str, Condition]) -> Rule:
    value, n_rows = tree.value.item(index), tree.n_rows.item(index)
    formula = formula_of(tree, index)
    return Rule(tree.number.item(index), tuple(conditions.values()), value, n_rows, formula, tree.show_value(value))
