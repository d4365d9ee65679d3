"""Conditions on one column, and how each reads; and how a slope on one does.

A condition's text holds for the values that training saw. It adds "or missing" where a gap meets it and
training had gaps, and "or other" where an unseen level meets it and training had rare ones. It also does so
for the row at hand, if that has a gap or an unseen level.
"""

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from itertools import islice
from types import MappingProxyType
from typing import Literal, NamedTuple

from plaintree.model import level_sets
from plaintree.model.amounts import Amounts, distance_text, name_text, value_text
from plaintree.model.columns import Column, Level

#: By column name, where the row at hand has a gap or a level that training did not keep.
Unusual = Mapping[str, Literal["missing", "other"]]
USUAL: Unusual = MappingProxyType({})


@dataclass(frozen=True, slots=True)
class Range:
    """`low <= x < high` on numbers, dates or an ordered column's codes; met by a gap if `missing`."""

    column: Column
    low: float
    high: float
    missing: bool

    @property
    def unseen(self) -> bool:
        """Whether an unseen level meets it. In an ordered column, that counts as a gap."""
        return self.column.ordered and self.missing

    @property
    def only_missing(self) -> bool:
        return self.low >= self.high

    @property
    def all_present(self) -> bool:
        return self.low == -math.inf and self.high == math.inf

    def __and__(self, other: "Range") -> "Range":
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Range(self.column, low, high, self.missing and other.missing)

    def __str__(self) -> str:
        return condition_text(self)


@dataclass(frozen=True, slots=True)
class Levels:
    """`x in codes`, or if `negated` `x not in codes`, which unseen levels meet; met by a gap if `missing`."""

    column: Column
    codes: Set[int]
    negated: bool
    missing: bool

    @property
    def unseen(self) -> bool:
        """Whether an unseen or rare level meets it."""
        return self.negated

    @property
    def levels(self) -> list[Level]:
        """Those that `codes` stand for."""
        return [self.column.levels[code] for code in level_sets.ascending(self.codes)]

    @property
    def n_met(self) -> int:
        """How many of the column's levels meet it."""
        return len(self.column.levels) - len(self.codes) if self.negated else len(self.codes)

    def met(self, most: int | None = None) -> list[int]:
        """The first codes that meet it."""
        codes = level_sets.complement(self.codes, len(self.column.levels)) if self.negated else self.codes
        return list(islice(level_sets.ascending(codes), most))

    @property
    def only_missing(self) -> bool:
        return not self.codes and not self.negated

    @property
    def all_present(self) -> bool:
        return not self.codes and self.negated

    def __and__(self, other: "Levels") -> "Levels":
        if self.negated and other.negated:
            codes = level_sets.union(self.codes, other.codes)
        elif self.negated or other.negated:
            included, excluded = (other, self) if self.negated else (self, other)
            codes = level_sets.difference(included.codes, excluded.codes)
        else:
            codes = level_sets.intersection(self.codes, other.codes)
        return Levels(self.column, codes, self.negated and other.negated, self.missing and other.missing)

    def __invert__(self) -> "Levels":
        return Levels(self.column, self.codes, not self.negated, not self.missing)

    def __str__(self) -> str:
        return condition_text(self)


Condition = Range | Levels


class Phrase(NamedTuple):
    """A condition in words."""

    comparison: str
    alternatives: tuple[str, ...] = ()  # "other" and "missing", where they meet it too and that is worth saying

    def text(self, among_others: bool = False) -> str:
        if not self.alternatives:
            return self.comparison
        text = " or ".join((self.comparison, *self.alternatives))
        return f"({text})" if among_others else text


#: Where the conditions on a path contradict one another, as they can in a model file that was edited.
_NEVER = Phrase("never")


def phrase(condition: Condition, most_levels: int | None = None, unusual: Unusual = USUAL) -> Phrase:
    """A set lists up to `most_levels`, and counts the rest."""
    if isinstance(condition, Levels):
        return set_phrase(condition, ~condition, most_levels, unusual)
    return _range_phrase(condition, unusual)


def condition_text(condition: Condition, most_levels: int | None = None) -> str:
    return phrase(condition, most_levels).text()


def premise_text(conditions: Iterable[Condition], most_levels: int | None = None, unusual: Unusual = USUAL) -> str:
    """Conditions that must all be met."""
    return joined([phrase(condition, most_levels, unusual) for condition in conditions])


def joined(phrases: list[Phrase]) -> str:
    among_others = len(phrases) > 1
    return " AND ".join([each.text(among_others) for each in phrases]) or "always"


def _alternatives(condition: Condition, unusual: Unusual) -> tuple[str, ...]:
    column, at_hand = condition.column, unusual.get(condition.column.name)
    other = condition.unseen and (column.has_other or at_hand == "other")
    missing = condition.missing and (column.has_gaps or at_hand == "missing")
    return ("other",) * other + ("missing",) * missing


def _range_phrase(condition: Range, unusual: Unusual) -> Phrase:
    column, low, high = condition.column, condition.low, condition.high
    name, alternatives = name_text(column), _alternatives(condition, unusual)
    if condition.only_missing and not condition.missing:
        return _NEVER
    if condition.only_missing:
        return Phrase(f"{name} is missing", ("other",) * ("other" in alternatives))
    if condition.all_present:
        return Phrase(f"{name} is not missing", alternatives)
    if low == -math.inf:
        return Phrase(f"{name} < {value_text(column, high)}", alternatives)
    if high == math.inf:
        return Phrase(f"{name} >= {value_text(column, low)}", alternatives)
    if column.ordered and high == low + 1:
        return Phrase(f"{name} = {value_text(column, low)}", alternatives)
    return Phrase(f"{value_text(column, low)} <= {name} < {value_text(column, high)}", alternatives)


def set_phrase(condition: Levels, rest: Levels, most_levels: int | None, unusual: Unusual) -> Phrase:
    """By the levels that meet `condition`, unless it is shorter to exclude those that meet `rest`."""
    column = condition.column
    name, alternatives = name_text(column), _alternatives(condition, unusual)
    if not (condition.n_met or condition.missing or condition.unseen):
        return _NEVER
    if not condition.n_met:
        first, *others = alternatives or ("missing" if condition.missing else "other",)
        return Phrase(f"{name} is {first}", tuple(others))
    if condition.n_met <= rest.n_met:
        return Phrase(_membership(name, _listed(condition, most_levels), negated=False), alternatives)
    # A rare level is not among those listed either, so it is named where it does not meet the condition.
    without_other = rest.unseen and column.has_other
    if not rest.n_met:
        if rest.missing and not without_other:
            return Phrase(f"{name} is not missing")
        return Phrase(f"{name} is not other", alternatives)
    excluded = _listed(rest, most_levels) + ["other"] * without_other
    return Phrase(_membership(name, excluded, negated=True), alternatives)


def _listed(condition: Levels, most_levels: int | None) -> list[str]:
    """A count never stands in for a single level."""
    count = condition.n_met
    if most_levels is None or count <= most_levels + 1:
        return list(map(condition.column.show, condition.met()))
    return [*map(condition.column.show, condition.met(most_levels)), f"... {count - most_levels:,} more"]


def _membership(name: str, levels: list[str], negated: bool) -> str:
    if len(levels) == 1:
        return f"{name} {'!=' if negated else '='} {levels[0]}"
    return f"{name} {'not in' if negated else 'in'} {{{', '.join(levels)}}}"


def step_text(column: Column, per: float, pivot: float) -> str:
    """As in `for each 10 above 30`."""
    beyond = "after" if column.kind == "date" else "above"
    return f"for each {distance_text(column, per)} {beyond} {value_text(column, pivot)}"


def count_text(column: Column, per: float, pivot: float, low: float, high: float, unusual: Unusual = USUAL) -> str:
    """How often a row takes a slope's number, as in `for each 10 above 30, counted from 0 to 90`."""
    text = f"{step_text(column, per, pivot)}, counted from {value_text(column, low)} to {value_text(column, high)}"
    return f"{text}, none if missing" if column.has_gaps or column.name in unusual else text


def limits_text(floor: float, ceiling: float, amounts: Amounts) -> str:
    if ceiling == math.inf:
        return "not limited" if floor == -math.inf else f"kept at {amounts.exact(floor)} or more"
    if floor == -math.inf:
        return f"kept at {amounts.exact(ceiling)} or less"
    return f"kept within {amounts.exact(floor)} to {amounts.exact(ceiling)}"
