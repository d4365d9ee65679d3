"""The values of one column at which a model's prediction can change."""

import math

import numpy as np

from plaintree.fit.rounding import to_steps
from plaintree.model import dates
from plaintree.model.columns import inputs_behind
from plaintree.model.conditions import Range
from plaintree.model.fitted import Predictor
from plaintree.model.tree import Tree

#: A slope is followed in round steps, of which its range holds at least this many.
_STEPS_ON_A_SLOPE = 50
#: Any stretch of 53 weeks holds every month with every weekday and hour.
_EVERY_PART = 53 * 7 * dates.DAY


def deciding_inputs(predictor: Predictor, leaves: np.ndarray) -> list[int]:
    """The places of the inputs that could change the prediction of one row, which in a tree is in `leaves[0]`."""
    if not isinstance(predictor, Tree):
        return inputs_behind(predictor.columns, predictor.used)
    places = predictor.column[predictor.path(leaves.item(0))].tolist()
    if predictor.formulas:
        places += predictor.formulas.column[leaves[0]].tolist()
    return inputs_behind(predictor.columns, [place for place in places if place >= 0])


class Landmarks:
    """For a column with an order, in which a row has the encoded value `x`."""

    def __init__(self, predictor: Predictor, place: int, x: float) -> None:
        self.column, self.x = predictor.columns[place], x
        thresholds, kinks = _thresholds_and_kinks(predictor, place)
        self.thresholds, self.kinks = np.unique(thresholds[np.isfinite(thresholds)]), np.unique(kinks)
        parts = (predictor.columns[used].part for used in predictor.used)
        self.parts = {part.name for part in parts if part and part.source == place}
        #: The column's values are multiples of this; 0 where they may be any number.
        self.unit = self._unit()

    def outward(self, upward: bool) -> np.ndarray:
        """Values on one side of `x`, nearest first. Between two of them the prediction is steady, or on one slope."""
        values = self._possible(np.concatenate([self._edges(upward), self.kinks, self._slopes(), self._calendar()]))
        return values[values > self.x] if upward else values[values < self.x][::-1].copy()

    def one_in_each_stretch(self) -> np.ndarray:
        """Between thresholds, at each end of a slope, and with each weekday, month and hour."""
        before = self._edges(True)[:1] - max(self.unit, 1)
        values = np.concatenate([before, self._edges(True), self.kinks, self._calendar()])
        return self._possible(values if len(values) else np.zeros(1))

    def is_edge(self, value: float, upward: bool) -> bool:
        return value in self._edges(upward)

    def _unit(self) -> int:
        column, x = self.column, 0.0 if math.isnan(self.x) else self.x
        if column.kind != "date":
            return int(column.ordered or (column.whole and x.is_integer()))
        by_day = not column.zoned and "hour" not in self.parts
        units = (dates.DAY, dates.SECOND) if by_day else (dates.SECOND,)
        return next((unit for unit in units if not (np.append(self.thresholds, x) % unit).any()), 1)

    def _edges(self, upward: bool) -> np.ndarray:
        """The first value that is met beyond each threshold, going one way."""
        first_right = np.ceil(self.thresholds / self.unit) * self.unit if self.unit else self.thresholds
        return first_right if upward else np.minimum(first_right - self.unit, np.nextafter(first_right, -np.inf))

    def _slopes(self) -> np.ndarray:
        if len(self.kinks) < 2:
            return np.empty(0)
        low, high = self.kinks[0], self.kinks[-1]
        most = high / _STEPS_ON_A_SLOPE - low / _STEPS_ON_A_SLOPE
        spread = np.linspace(low, high, 20 * _STEPS_ON_A_SLOPE)  # Two or more for each round step.
        return to_steps(spread, np.full(len(spread), most))

    def _calendar(self) -> np.ndarray:
        """Every day or hour for a year on each side of `x` and of each threshold."""
        if not self.parts:
            return np.empty(0)
        anchors = np.concatenate([self.thresholds, self.kinks, [self.x]])
        anchors = anchors[~np.isnan(anchors)]
        years = np.unique((anchors if len(anchors) else np.zeros(1))[:, None] // _EVERY_PART + (-1, 0, 1))
        within = np.arange(0, _EVERY_PART, max(self.unit, dates.HOUR))
        return (years[:, None] * _EVERY_PART + within).ravel()

    def _possible(self, values: np.ndarray) -> np.ndarray:
        """Those that the column can hold, ascending."""
        if self.unit:
            values = np.append(np.floor(values / self.unit), np.ceil(values / self.unit)) * self.unit
        if self.column.ordered:
            values = values[(values >= 0) & (values < len(self.column.levels))]
        elif self.column.kind == "date":
            values = values[(values >= dates.EARLIEST) & (values < dates.LATEST)]
        return np.unique(values[np.isfinite(values)])


def _thresholds_and_kinks(predictor: Predictor, place: int) -> tuple[np.ndarray, np.ndarray]:
    """Where the model tests a column, and where its slopes on the column start and stop."""
    if isinstance(predictor, Tree):
        thresholds = predictor.threshold[predictor.column == place]
        if predictor.formulas is None:
            return thresholds, np.empty(0)
        own = predictor.is_leaf[:, None] & (predictor.formulas.column == place)
        return thresholds, np.append(predictor.formulas.low[own], predictor.formulas.high[own])
    name, lines = predictor.columns[place].name, predictor.lines
    ranges = [
        each for line in lines for each in line.conditions if isinstance(each, Range) and each.column.name == name
    ]
    ramps = [line.ramp for line in lines if line.ramp and line.ramp.column.name == name]
    thresholds, kinks = (
        np.array([(each.low, each.high) for each in found], float).ravel() for found in (ranges, ramps)
    )
    return thresholds, kinks
