"""The one merged rule that leads to each node of a tree."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from plaintree.model.amounts import Amounts
from plaintree.model.conditions import USUAL, Branch, Condition, Phrase, Unusual, joined, phrase, premise_text
from plaintree.model.slopes import Formula, formula_of
from plaintree.model.tree import Tree
from plaintree.text import MOST_PRINTED

if TYPE_CHECKING:
    import polars as pl

    from plaintree.model.fitted import Model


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


def rule_of(model: "Model", index: int) -> Rule:
    """The rule that leads to the node at `index`."""
    return rule_at(model.tree, visits_to(model.tree, index)[-1], Amounts.of(model))


def rules_of(model: "Model") -> Rules:
    tree, amounts = model.tree, Amounts.of(model)
    return Rules(rule_at(tree, visit, amounts) for visit in walk(tree) if tree.is_leaf[visit.index])
