"""One prediction, explained comparison by comparison and as one rule."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.explain.nodes import split_of
from plaintree.fit.losses import loss_of
from plaintree.model.columns import UNSEEN, Column, is_missing, show_level, text_level
from plaintree.model.fitted import Model
from plaintree.model.rules import Condition, Rule, condition_text, rule_of
from plaintree.table.encode import find_columns
from plaintree.table.encoded import Table
from plaintree.table.frames import Dates, Labels, as_frame, is_column, library_of
from plaintree.table.predictions import Predictions, encode_rows
from plaintree.table.routing import router_of, term_inputs
from plaintree.text import MOST_LISTED, aligned, counted, exact_text, printable

_LARGEST_SHOWN = 5


@dataclass(frozen=True)
class Step:
    """One comparison on the way to the leaf."""

    node: int
    column: str
    kind: str
    threshold: Any  # as in `Split`
    levels: list[Any] | None
    value: Any  # the row's; None where it is missing
    unseen: bool  # whether that is a level that training did not see
    side: str  # "left" or "right"
    condition: Condition  # the one that the row meets
    value_text: str

    def cells(self) -> list[str]:
        gap = self.value is None
        met = condition_text(self.condition, MOST_LISTED, {self.column: "missing"} if gap else {})
        return [str(self.node), printable(self.column), self.kind, self.value_text, met, self.side]

    def __str__(self) -> str:
        node, column, kind, value, met, side = self.cells()
        return f"node {node}: {column} ({kind}) is {value}, so {met}: {side}"


@dataclass(frozen=True)
class Share:
    """One term of a linear leaf: `amount = slope * input`, where `input` is the row's value, clipped or filled."""

    column: str
    slope: float
    input: float
    amount: float


class Explanation:
    """Why one row gets its prediction. Printing it shows everything."""

    def __init__(self, model: Model, row: Any, coverage: float) -> None:
        tree, row = model.tree, _one_row(row)
        self._model, self._coverage, self._row = model, coverage, row
        self._table: Table = encode_rows(model, row)
        if self._table.n_rows != 1:
            raise PlaintreeError(f"explain takes one row, not {self._table.n_rows}. Call it for each row.")
        router = router_of(tree)
        self._leaves = router.leaves(self._table)
        self._leaf: int = self._leaves.item()
        self._values = self._table.first_row()
        self._gaps = {tree.columns[index].name: "missing" for index in tree.used if math.isnan(self._values[index])}
        indexes = tree.path(self._leaf)
        self.prediction: float = router.predictions(self._table, self._leaves).item()
        self.path: list[int] = tree.number[indexes].tolist()
        self.steps = [self._step(index, child % 2 == 0) for index, child in pairwise(indexes)]
        self._rule: Rule = rule_of(model, self._leaf)
        self.rule: str = self._rule.text(unusual=self._gaps)
        self.n_rows: int = self._rule.n_rows
        #: The mean (or quantile) of the leaf's training rows, before shrinkage and constraints.
        self.plain: float = tree.plain.item(self._leaf)

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        if self._model.calibration is None:
            return None
        low, high = (
            Predictions(self._model, self._table, np.array([self.prediction]), self._leaves)
            .interval(self._coverage)[0]
            .tolist()
        )
        return low, high

    @cached_property
    def terms(self) -> list[Share]:
        formula, formulas = self._rule.formula, self._model.tree.formulas
        if formula is None or formulas is None:
            return []
        inputs = term_inputs(formulas, self._table, self._leaves)[0].tolist()
        return [
            Share(term.column.name, term.slope, x, term.slope * x)
            for term, x in zip(formula.terms, inputs, strict=False)
        ]

    @cached_property
    def contributions(self) -> dict[str, float]:
        """The SHAP values that are not zero, largest first."""
        from plaintree.explain.shap import contributions

        tree = self._model.tree
        values = contributions(tree, self._table)[0, :-1]
        return {
            tree.columns[index].name: values.item(index)
            for index in np.argsort(-abs(values), kind="stable")
            if values[index]
        }

    def _step(self, index: int, right: bool) -> Step:
        tree, split = self._model.tree, split_of(self._model, index)
        place = tree.column.item(index)
        column, encoded = tree.columns[place], self._values[place]
        value, text, unseen = None, "missing", False
        if column.kind == "categorical" and (math.isnan(encoded) or encoded == UNSEEN):
            if unseen := not is_missing(given := self._given(place)):
                value, text = given, f"{show_level(text_level(given))} (unseen in training)"
        elif not math.isnan(encoded):
            value, text = column.decode(encoded), column.show(encoded)
        side, condition = ("right", split.right) if right else ("left", split.left)
        number = tree.number.item(index)
        return Step(
            number, column.name, column.kind, split.threshold, split.levels, value, unseen, side, condition, text
        )

    def _given(self, place: int) -> Any:
        """A label as the caller gave it."""
        frame = as_frame(self._row)
        values = frame.values(
            find_columns(frame, self._model.tree.columns, self._model.tree.used, self._model.named)[place], True
        )
        if isinstance(values, Labels):
            return [*values.labels, None][values.codes[0]]
        if isinstance(values, Dates):
            return (
                None
                if math.isnan(micros := values.micros.item())
                else Column("", "date", zoned=values.zoned).decode(micros)
            )
        return values.values.item()

    def __repr__(self) -> str:
        model, show = self._model, self._model.tree.show_value
        lines = [f"Prediction: {show(self.prediction)}"]
        if model.calibration and model.calibration.reaches(self._coverage) and self.interval:
            lines.append(f"{100 * self._coverage:g}% interval: {show(self.interval[0])} to {show(self.interval[1])}")
        if self.steps:
            head = ["node", "column", "kind", "row's value", "condition met", "side"]
            lines += ["", *aligned([head, *(step.cells() for step in self.steps)], "><<<<<")]
        lines += ["", f"Path: {', '.join(map(str, self.path))}", f"Rule: {self._rule.text(MOST_LISTED, self._gaps)}"]
        if self._rule.formula:
            lines += ["", *self._formula_lines(self._rule.formula.intercept)]
        elif self.plain != self.prediction:
            cause = "shrinkage" if model.tuning else "the monotone constraints"
            rows, statistic = counted(self.n_rows, "row"), loss_of(model.settings).statistic
            lines.append(f"The plain {statistic} of the leaf's {rows} is {show(self.plain)}, before {cause}.")
        if largest := list(self.contributions.items())[:_LARGEST_SHOWN]:
            base = self.prediction - sum(self.contributions.values())
            lines += ["", f"Largest contributions, from a base of {show(base)}:"]
            lines += aligned(
                [["", printable(name), "+" * (amount > 0) + show(amount)] for name, amount in largest], "<<>"
            )
        return "\n".join(lines)

    def _formula_lines(self, intercept: float) -> list[str]:
        show = self._model.tree.show_value
        rows, total = [["term", "slope", "input", "share"], ["intercept", "", "", show(intercept)]], intercept
        for term in self.terms:
            rows.append([printable(term.column), exact_text(term.slope), exact_text(term.input), show(term.amount)])
            total += term.amount
        if total != self.prediction:
            rows.append(["clipping", "", "", show(self.prediction - total)])
        return [
            *aligned(rows, "<>>>"),
            f"The plain mean of the leaf's {counted(self.n_rows, 'row')} is {show(self.plain)}.",
        ]


def explain_row(model: Model, row: Any, coverage: float = 0.9) -> Explanation:
    """Explain a row given as a dict, a sequence or a one-row frame."""
    return Explanation(model, row, coverage)


def _one_row(row: Any) -> Any:
    """`row` as something that `encode_rows` takes."""
    if isinstance(row, Mapping) or not is_column(row) or len(getattr(row, "shape", ())) > 1:
        return row
    if library_of(row) == "pandas" and row.index.tolist() != list(range(len(row))):
        return row.to_dict()
    if hasattr(row, "_asdict"):
        return row._asdict()
    return row if len(row) and (is_column(next(iter(row))) or isinstance(next(iter(row)), Mapping)) else [list(row)]
