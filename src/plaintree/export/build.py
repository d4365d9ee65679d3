"""State a model as an expression, repeating the arithmetic of `predict` and of `Calibration.bounds`."""

import math
from functools import partial

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.export.expression import (
    Arithmetic,
    Call,
    Chain,
    Clip,
    DatePart,
    Expression,
    If,
    InputOfLeaf,
    Meets,
    Microseconds,
    NumberOfLeaf,
    Read,
    Staircase,
    Term,
    Variable,
    Walk,
    WallClock,
)
from plaintree.model.amounts import Amounts, target_text
from plaintree.model.conditions import Range
from plaintree.model.fitted import Model
from plaintree.model.lines import lines_of
from plaintree.model.scorecard import Line, Ramp
from plaintree.model.slopes import formula_of
from plaintree.model.tree import Formulas, Tree
from plaintree.text import MOST_LISTED, counted


def title_of(model: Model) -> str:
    """One line on what an export holds."""
    predictor = model.predictor
    if isinstance(predictor, Tree):
        size = f"A regression tree of {counted(len(predictor.leaves), 'leaf')}"
    else:
        size = f"A scorecard of {counted(len(predictor.lines), 'line')}"
    return f"{size} that predicts {target_text(model)}, exported by plaintree."


class Results:
    """What an export may give for a row. The results share their variables."""

    def __init__(self, model: Model) -> None:
        self.model, self.amounts = model, Amounts.of(model)
        self._variables: dict[int, Variable] = {}
        self._clocks: dict[int, Variable] = {}
        self._counts: dict[int, Variable] = {}
        self.inputs = {place: self._input(place) for place in model.predictor.used}
        if isinstance(model.predictor, Tree):
            self.prediction = self._tree_prediction(model.predictor)
            self._node = self._tree_node(model.predictor)
        else:
            self.prediction = self._scorecard_prediction()

    @property
    def node(self) -> Variable:
        """The number of the row's leaf."""
        if not isinstance(self.model.predictor, Tree):
            raise PlaintreeError("A scorecard has no nodes, since a row takes many lines. Leave out `node`.")
        return self._node

    def bounds(self, coverage: float) -> tuple[Variable, Variable]:
        """The interval: for a rate, on the total over the row's exposure."""
        calibration, column = self.model.calibrated, self.model.exposure
        exposure = Variable(column.name, Read(column), column) if column else None
        noise = Variable("noise", self._noise())
        centre: Expression = Arithmetic(self.prediction, "*", exposure) if exposure else self.prediction

        def bound(name: str, side: int) -> Variable:
            start = self._widened(name, coverage, side)
            offset: Expression = Arithmetic(Variable(f"to {name}", self._reach(coverage, side)), "*", noise)
            if exposure:
                start, offset = Arithmetic(start, "*", exposure), Arithmetic(offset, "*", self._spread(exposure))
            end: Expression = Arithmetic(start, "+", offset)
            if calibration.whole:
                end = Call("floor", (Arithmetic(end, "+", 0.5),))
            end = Clip(Call("greatest" if side else "least", (end, centre)), calibration.floor, calibration.ceiling)
            if column and exposure:
                end = If((Meets(exposure, Range(column, 0.0, math.inf, False)),), end, None)
            return Variable(name, end)

        return bound("lower", 0), bound("upper", 1)

    def _noise(self) -> Expression:
        noise = self.model.calibrated.noise
        if len(noise) == 1:
            return noise.item()
        tree = self.model.tree
        return Staircase(self.node, tree.number[tree.leaves][1:].tolist(), noise[tree.leaves].tolist())

    def _reach(self, coverage: float, side: int) -> Expression:
        """The multiple of the noise that is added to the prediction for its lower bound (side 0) or its upper one."""
        calibration, horizon = self.model.calibrated, self.model.horizon

        def by_band(is_later: bool) -> Expression:
            reach = calibration.reach(coverage, is_later)[:, side].tolist()
            return Staircase(self.prediction, calibration.edges.tolist(), reach) if len(reach) > 1 else reach[0]

        if horizon is None or calibration.later is None:
            return by_band(False)
        first = max(math.floor(horizon.after) + 1.0, math.nextafter(horizon.after, math.inf))
        later = Meets(self._input(horizon.column), Range(self.model.columns[horizon.column], first, math.inf, False))
        return If((later,), by_band(True), by_band(False))

    def _widened(self, name: str, coverage: float, side: int) -> Expression:
        """The prediction, moved outward for each gap or unseen level of a kind that training did not have."""
        terms = []
        for widening in self.model.calibrated.widenings:
            if reach := widening.reach(coverage).item(side):
                test = Meets(self._input(widening.column), widening.condition(self.model.columns[widening.column]))
                terms.append(Term(If((test,), reach, 0.0)))
        return Variable(f"start of {name}", Chain(self.prediction, "+", tuple(terms))) if terms else self.prediction

    def _spread(self, exposure: Variable) -> Expression:
        credible = self.model.calibrated.credible_exposure
        if math.isinf(credible):
            return Call("sqrt", (exposure,))
        growth = Arithmetic(1.0, "+", Arithmetic(exposure, "/", credible))
        return Call("sqrt", (Arithmetic(exposure, "*", growth),))

    def _input(self, place: int) -> Variable:
        if place not in self._variables:
            column = self.model.columns[place]
            part = column.part
            value = DatePart(self._clock(part.source), part.name, column) if part else Read(column)
            self._variables[place] = Variable(column.name, value, column)
        return self._variables[place]

    def _clock(self, place: int) -> Variable:
        """A date column in its own time zone."""
        column, moment = self.model.columns[place], self._input(place)
        if column.zone in (None, "UTC"):
            return moment
        return self._clocks.setdefault(place, Variable(f"local {column.name}", WallClock(moment, str(column.zone))))

    def _tree_prediction(self, tree: Tree) -> Variable:
        if not self.inputs:
            return Variable("prediction", tree.value.item(0), note=f"always {self._leaf_text(0)}")
        outcome = partial(self._formula, tree.formulas) if tree.formulas else partial(_of_leaf, tree.value)
        walk = Walk(tree, self.inputs, outcome, lambda leaf: f"node {tree.number[leaf]}: {self._leaf_text(leaf)}")
        return Variable("prediction", walk)

    def _tree_node(self, tree: Tree) -> Variable:
        walk = Walk(tree, self.inputs, partial(_of_leaf, tree.number), lambda leaf: "")
        return Variable("node", walk if self.inputs else 0)

    def _leaf_text(self, leaf: int) -> str:
        tree, amounts = self.model.tree, self.amounts
        evidence = amounts.evidence(tree.n_rows.item(leaf), tree.weight.item(leaf), tree.plain.item(leaf))
        return f"{formula_of(tree, leaf, amounts) or amounts.value(tree.value.item(leaf))} ({evidence})"

    def _formula(self, formulas: Formulas, leaf: int | None) -> Expression:
        terms = []
        for term, places in enumerate(formulas.column.T):
            arrays = [array[:, term] for array in (formulas.slope, formulas.low, formulas.high, formulas.fill)]
            x: Expression
            if leaf is None:  # Where a leaf lacks this term, it adds 0 times any input.
                x = InputOfLeaf(np.where(np.isin(places, list(self.inputs)), places, min(self.inputs)))
                arrays = [np.where(places >= 0, array, 0.0) for array in arrays]
            elif places.item(leaf) >= 0:
                x = self.inputs[places.item(leaf)]
            else:
                break
            slope, low, high, fill = (_of_leaf(array, leaf) for array in arrays)
            terms.append(Term(Arithmetic(slope, "*", Clip(x, low, high, fill))))
        if leaf is not None and not terms:
            return self.model.tree.value.item(leaf)
        total = Chain(_of_leaf(formulas.intercept, leaf), "+", tuple(terms))
        return Clip(total, _of_leaf(formulas.floor, leaf), _of_leaf(formulas.ceiling, leaf))

    def _scorecard_prediction(self) -> Variable:
        scorecard, lines = self.model.scorecard, lines_of(self.model)
        terms = tuple(Term(self._line(line), f"line {line.place}: {line.text(MOST_LISTED)}") for line in lines)
        chain = Chain(float(scorecard.base), "+" if scorecard.link == "identity" else "*", terms)
        total: Expression = Variable("odds" if scorecard.link == "logit" else "total", chain, note=lines.opening)
        if scorecard.link == "logit":
            total = Arithmetic(total, "/", Arithmetic(1.0, "+", total))
        return Variable("prediction", Clip(total, float(scorecard.floor), float(scorecard.ceiling)), note=lines.closing)

    def _line(self, line: Line) -> Expression:
        """The line's amount or factor for a row."""
        adds, places = line.link == "identity", self.model.scorecard.places
        effect: Expression = float(line.number)
        if line.ramp:
            count = self._count(line.ramp)
            effect = Arithmetic(effect, "*", count) if adds else Call("power", (effect, count))
        tests = tuple(Meets(self.inputs[places[each.column.name]], each) for each in line.conditions)
        return If(tests, effect, 0.0 if adds else 1.0) if tests else effect

    def _count(self, ramp: Ramp) -> Expression:
        place = self.model.scorecard.places[ramp.column.name]
        x, pivot = self.inputs[place], float(ramp.pivot)
        if ramp.column.kind == "date":
            x = self._counts.setdefault(place, Variable(f"microseconds of {x.name}", Microseconds(x)))
        count: Expression = Clip(x, float(ramp.low), float(ramp.high), fill=pivot)
        if pivot:
            count = Arithmetic(count, "-", pivot)
        return count if ramp.per == 1 else Arithmetic(count, "/", float(ramp.per))


def _of_leaf(numbers: np.ndarray, leaf: int | None) -> Expression:
    return NumberOfLeaf(numbers) if leaf is None else numbers.item(leaf)
