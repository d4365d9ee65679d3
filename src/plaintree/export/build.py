"""State a model as an expression, repeating the arithmetic of `predict` and of `Calibration.bounds`."""

import math
from abc import ABC, abstractmethod

from plaintree.errors import PlaintreeError
from plaintree.export.expression import (
    Arithmetic,
    Arm,
    Call,
    Case,
    Chain,
    Clip,
    DatePart,
    Expression,
    Meets,
    Operand,
    Read,
    Staircase,
    Variable,
    WallClock,
)
from plaintree.model.conditions import Range
from plaintree.model.fitted import Model, target_text
from plaintree.model.kinds import implementation
from plaintree.text import counted, plural


def title_of(model: Model) -> str:
    """One line on what an export holds."""
    predictor = model.predictor
    size = f"A {predictor.title} of {counted(predictor.size, predictor.unit)}"
    return f"{size} that predicts {target_text(model)}, exported by plaintree."


class Statement(ABC):
    """What an export may give for a row. The results share their variables."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._variables: dict[int, Variable] = {}
        self._clocks: dict[int, Variable] = {}
        self.inputs = {place: self._input(place) for place in model.predictor.used}

    @property
    @abstractmethod
    def prediction(self) -> Variable:
        """The same variable each time."""

    @property
    def node(self) -> Variable:
        """The number of the row's leaf."""
        title, many = self.model.predictor.title, plural(self.model.predictor.unit)
        raise PlaintreeError(f"A {title} has no nodes, since a row takes many {many}. Leave out `node`.")

    def bounds(self, coverage: float) -> tuple[Variable, Variable]:
        """The interval: for a rate, on the total over the row's exposure."""
        calibration, column = self.model.calibrated, self.model.exposure
        calibration.reach(coverage)  # Refuses what it cannot give.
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
                end = Case((Arm((Meets(exposure, Range(column, 0.0, math.inf, False)),), end),))
            return Variable(name, end)

        return bound("lower", 0), bound("upper", 1)

    def _noise(self) -> Expression:
        return self.model.calibrated.noise.item()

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
        return Case.either(later, by_band(True), by_band(False))

    def _widened(self, name: str, coverage: float, side: int) -> Expression:
        """The prediction, moved outward for each gap or unseen level of a kind that training did not have."""
        terms = []
        for widening in self.model.calibrated.widenings:
            if reach := widening.reach(coverage).item(side):
                test = Meets(self._input(widening.column), widening.condition(self.model.columns[widening.column]))
                terms.append(Operand(Case.either(test, reach, 0.0)))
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


def statement_of(model: Model) -> Statement:
    return implementation(Statement, model.settings.model)(model)
