"""A tree's prediction, explained comparison by comparison and as one rule."""

import textwrap
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from plaintree.explain.explanation import Explanation, Move, working
from plaintree.fit.losses import loss_of
from plaintree.model.amounts import name_text
from plaintree.model.conditions import Condition, limits_text, step_text
from plaintree.model.fitted import Model, target_text
from plaintree.model.rounding import to_digits
from plaintree.table.encoded import Table
from plaintree.text import MOST_LISTED, SCREEN_WIDTH, aligned, counted, listed, wrapped
from plaintree.tree.model import tree_of
from plaintree.tree.nodes import split_of
from plaintree.tree.routing import term_inputs
from plaintree.tree.rules import Formula, Visit, rule_at, visits_to
from plaintree.tree.shap import shap_values

#: The difference of two printed values has no more digits than these; any further ones are noise.
_SUBTRACTED_DIGITS = 14


@dataclass(frozen=True)
class Step:
    """One comparison on the way to the leaf."""

    node: int
    column: str
    kind: str
    threshold: Any  # as in `Split`
    levels: list[Any] | None
    value: Any  # the row's; None where it is missing
    unseen: bool  # whether that is a level that training did not keep
    side: str  # "left" or "right"
    condition: Condition  # the one that the row meets
    value_text: str
    condition_text: str

    @property
    def reason(self) -> str:
        is_so = f"{name_text(self.condition.column)} is {self.value_text}"
        says_the_same = self.condition_text in (is_so, f"{name_text(self.condition.column)} = {self.value_text}")
        return self.condition_text if says_the_same else f"{is_so}, so {self.condition_text}"

    def __str__(self) -> str:
        return f"node {self.node}: {self.reason}: {self.side}"


@dataclass(frozen=True)
class Share:
    """One term of a linear leaf: `amount = slope * input`, where `input` is the row's value, clipped or filled."""

    column: str
    slope: float
    input: float
    amount: float


class Story(Explanation):
    def __init__(self, model: Model, row: Any, coverage: float) -> None:
        super().__init__(model, row, coverage)
        self._tree = tree = tree_of(model)
        self._visits = visits_to(tree, self._predictions.leaves.item())
        self._rule = rule_at(tree, self._visits[-1], self._amounts)
        self.path: list[int] = [tree.number.item(visit.index) for visit in self._visits]
        self.rule: str = self._rule.text(unusual=self._row.unusual)
        self.n_rows: int = self._rule.n_rows
        #: The mean (or quantile) of the leaf's training rows, before shrinkage and constraints.
        self.plain: float = self._rule.plain

    @cached_property
    def steps(self) -> list[Step]:
        return [self._step(parent, child) for parent, child in pairwise(self._visits)]

    @cached_property
    def terms(self) -> list[Share]:
        formula, formulas = self._rule.formula, self._tree.formulas
        if formula is None or formulas is None:
            return []
        inputs = term_inputs(formulas, self._row.table, self._predictions.leaves)[0].tolist()
        pairs = zip(formula.terms, inputs, strict=False)
        return [Share(term.column.name, term.slope, x, term.slope * x) for term, x in pairs]

    @staticmethod
    def contributions_of(model: Model, table: Table, threads: int) -> np.ndarray:
        values, n_inputs = shap_values(tree_of(model), table, threads), len(model.inputs)
        if n_inputs == len(model.columns):
            return values
        for place, column in enumerate(model.columns):
            if column.part:
                values[:, column.part.source] += values[:, place]
        return np.delete(values, np.s_[n_inputs:-1], axis=1)

    def _step(self, parent: Visit, child: Visit) -> Step:
        assert child.branch is not None
        tree, row, split = self._tree, self._row, split_of(self._tree, parent.index)
        column = child.branch.test.column
        return Step(
            node=tree.number.item(parent.index),
            column=column.name,
            kind=column.kind,
            threshold=split.threshold,
            levels=split.levels,
            value=row.value(column),
            unseen=row.unusual.get(column.name) == "other",
            side="left" if child.index == tree.left.item(parent.index) else "right",
            condition=child.branch.test,
            value_text=row.text(column),
            condition_text=child.branch.text(MOST_LISTED, row.unusual),
        )

    def _support(self) -> str:
        return f"from {counted(self.n_rows, 'similar training row')}"

    def _moves(self) -> list[Move]:
        tree, amounts, formula = self._tree, self._amounts, self._rule.formula
        values = [amounts.as_printed(tree.value.item(visit.index)) for visit in self._visits]
        if formula:
            values[-1] = formula.typical
        moves = [Move("all rows", "", amounts.exact(values[0]))]
        for step, (before, after) in zip(self.steps, pairwise(values), strict=True):
            change = to_digits(after - before, _SUBTRACTED_DIGITS, max(abs(before), abs(after)))
            moves.append(Move(step.reason, amounts.change(change), amounts.exact(after)))
        return moves + (self._formula_moves(formula) if formula else [])

    def _formula_moves(self, formula: Formula) -> list[Move]:
        amounts, total, moves = self._amounts, formula.typical, []
        scale = 100 * amounts.spread
        for term, share in zip(formula.terms, self.terms, strict=True):
            slope = f"{amounts.change(term.number)} {step_text(term.column, term.per, term.fill)}"
            reason = self._slope_reason(term.column, share.input, slope, (share.input - term.fill) / term.per)
            total += (amount := term.slope * (share.input - term.fill))
            moves.append(Move(reason, amounts.change(working(amount)), amounts.exact(working(total, scale))))
        if not formula.floor <= total <= formula.ceiling:
            limits, change = limits_text(formula.floor, formula.ceiling, amounts), working(self.prediction - total)
            moves.append(Move(limits, amounts.change(change), amounts.exact(self.prediction)))
        return moves

    def _closing(self) -> str:
        rule, *terms = self._rule.text(MOST_LISTED, self._row.unusual).split("\n")
        lines = [*wrapped(rule, SCREEN_WIDTH, "", "  "), *terms]
        return "\n".join(lines + textwrap.wrap(self._why_not_plain(), SCREEN_WIDTH))

    def _why_not_plain(self) -> str:
        """A sentence, where the leaf's value is not that of its own rows."""
        model, amounts = self._model, self._amounts
        if self.path[-1] in model.kept:
            return "The leaf had too few rows when the model was refitted, and kept its earlier value."
        plain = amounts.rounded(self.plain)
        if self._rule.formula or plain == amounts.rounded(self.prediction):
            return ""
        causes = self._constraints()
        if model.tuning:
            causes += ["shrinkage toward the groups above"] * bool(model.tuning.shrinkage) + ["rounding"]
        own = f"The plain {loss_of(model.settings).statistic} of these rows is {amounts.exact(plain)}"
        return f"{own}, before {listed(causes or ['rounding'])}."

    def _constraints(self) -> list[str]:
        """Only a split on a constrained column, above the leaf, can set a bound on its value."""
        model, tested = self._model, {step.column for step in self.steps}
        directions = model.settings.directions([column.name for column in model.inputs])
        return [
            f"the constraint that {target_text(model)} never {'falls' if direction > 0 else 'rises'} "
            f"as {name_text(column)} rises"
            for column, direction in zip(model.inputs, directions, strict=True)
            if direction and column.name in tested
        ]

    def _trace(self) -> str:
        rows = [["node", "column", "kind", "row's value", "condition met", "side"]]
        for step in self.steps:
            name = name_text(step.condition.column)
            rows.append([str(step.node), name, step.kind, step.value_text, step.condition_text, step.side])
        return "\n".join([*aligned(rows, "><<<<<"), f"Path: {', '.join(map(str, self.path))}"])

    def _facts(self) -> dict[str, Any]:
        shown = ("node", "column", "kind", "threshold", "levels", "value", "unseen", "side")
        return {
            "path": self.path,
            "rule": self.rule,
            "rows": self.n_rows,
            "steps": [{key: getattr(step, key) for key in shown} for step in self.steps],
            "terms": list(map(asdict, self.terms)),
        }
