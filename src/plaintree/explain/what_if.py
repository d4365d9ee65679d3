"""For each column of a row, the nearest values that would change its prediction."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

import numpy as np

from plaintree.explain.explanation import one_row
from plaintree.model import dates
from plaintree.model.amounts import name_text, value_text
from plaintree.model.columns import Column, inputs_behind
from plaintree.model.fitted import Model
from plaintree.model.predictor import Predictor
from plaintree.model.rounding import to_steps
from plaintree.table.encoded import Encoded, Table
from plaintree.table.parts import with_parts
from plaintree.text import MOST_LISTED, aligned

Side = Literal["above", "below", "other"]
#: The predictions for a row, with each of some encoded values in one of its columns.
Probe = Callable[[np.ndarray], np.ndarray]
#: A slope is followed in round steps, of which its range holds at least this many.
_STEPS_ON_A_SLOPE = 50
#: Any stretch of 53 weeks holds every month with every weekday and hour.
_EVERY_PART = 53 * 7 * dates.DAY


@dataclass(frozen=True)
class Change:
    column: str
    value: Any  # a number, a datetime or a level
    prediction: float
    side: Side  # of the row's own value; "other" for a level without order, or in place of a gap
    wording: str  # for example "age < 30", where `value` is the last number below 30


class WhatIf(list[Change]):
    """The changes to one row, column by column. It prints as a table."""

    def __init__(self, model: Model, prediction: float, changes: Iterable[Change]) -> None:
        super().__init__(changes)
        self.prediction, self._model = prediction, model

    def text(self) -> str:
        amounts = self._model.amounts
        now = amounts.value(self.prediction)
        if not self:
            return f"No change to a single column moves the prediction from {now}."
        table = []
        for _, changes in groupby(self, lambda change: change.column):
            lines = self._merged(list(changes))
            table += [[wording, amounts.value(prediction)] for wording, prediction in lines[:MOST_LISTED]]
            if len(lines) > MOST_LISTED:
                table.append([f"... {len(lines) - MOST_LISTED:,} more", ""])
        heading = f"The nearest changes to one column that move the prediction from {now}:"
        return "\n".join([heading, *(f"  {line}" for line in aligned(table, "<>"))])

    def __repr__(self) -> str:
        return self.text()

    def _merged(self, changes: list[Change]) -> list[tuple[str, float]]:
        """One column's wordings and predictions, with the levels that predict alike in one set."""
        column = next(column for column in self._model.inputs if column.name == changes[0].column)
        if not column.splits_by_set:
            return [(change.wording, change.prediction) for change in changes]
        alike: dict[float, list[Change]] = {}
        for change in changes:
            alike.setdefault(change.prediction, []).append(change)
        return [(_set_wording(column, group), prediction) for prediction, group in alike.items()]


def what_if(model: Model, row: Any) -> WhatIf:
    table = one_row(model, row)
    predictor, values = model.predictor, table.first_row()
    routed = predictor.predict(table)
    prediction, changes = routed.values.item(), []
    for place in inputs_behind(model.columns, predictor.deciding(routed)):
        column, probe = model.columns[place], _probe(predictor, values, place)
        if column.splits_by_set:
            changes += _other_levels(column, probe, prediction)
        else:
            changes += _other_values(Landmarks(predictor, place, values[place]), probe, prediction)
    return WhatIf(model, prediction, changes)


def _probe(predictor: Predictor, values: list[float], place: int) -> Probe:
    columns, row = predictor.columns, np.array(values)
    needed = inputs_behind(columns, predictor.used)

    def predictions(trials: np.ndarray) -> np.ndarray:
        encoded: list[Encoded | None] = [None] * len(columns)
        for index in needed:
            encoded[index] = Encoded(trials if index == place else np.broadcast_to(row[index], len(trials)))
        return predictor.predict(Table(columns, with_parts(columns, encoded, predictor.used), len(trials)))[0]

    return predictions


def _other_levels(column: Column, probe: Probe, now: float) -> list[Change]:
    """Without an order, every level is as near as any other."""
    predictions = probe(np.arange(len(column.levels), dtype=float))
    codes = np.flatnonzero(predictions != now).tolist()
    return [_exactly(column, code, predictions.item(code), "other") for code in codes]


def _other_values(landmarks: "Landmarks", probe: Probe, now: float) -> list[Change]:
    if not math.isnan(landmarks.x):
        nearest = (_nearest(landmarks, probe, now, side) for side in ("below", "above"))
        return [change for change in nearest if change]
    # Nothing is near a gap, so each prediction that can be had gets one value.
    trials = landmarks.one_in_each_stretch()
    predictions = probe(trials)
    firsts = np.sort(np.unique(predictions, return_index=True)[1])
    found = zip(trials[firsts].tolist(), predictions[firsts].tolist(), strict=True)
    return [_exactly(landmarks.column, value, prediction, "other") for value, prediction in found if prediction != now]


def _nearest(landmarks: "Landmarks", probe: Probe, now: float, side: Side) -> Change | None:
    trials = landmarks.outward(side == "above")
    differs = probe(trials) != now
    if not differs.any():
        return None
    first = int(differs.argmax())
    value = trials.item(first)
    if landmarks.unit:
        value = _bisected(probe, now, trials.item(first - 1) if first else landmarks.x, value, landmarks.unit)
    column, prediction = landmarks.column, probe(np.array([value])).item()
    if landmarks.unit or not landmarks.is_edge(value, side == "above"):
        return _exactly(column, value, prediction, side)
    sign, threshold = (">=", value) if side == "above" else ("<", math.nextafter(value, math.inf))
    return Change(column.name, value, prediction, side, f"{name_text(column)} {sign} {value_text(column, threshold)}")


def _bisected(probe: Probe, now: float, same: float, changed: float, unit: int) -> float:
    """The first multiple of `unit`, on the way from `same` to `changed`, at which the prediction is not `now`."""
    near, far = int(same) // unit, int(changed) // unit
    while abs(far - near) > 1:
        middle = (near + far) // 2
        if probe(np.array([float(middle * unit)])).item() == now:
            near = middle
        else:
            far = middle
    return float(far * unit)


def _exactly(column: Column, encoded: float, prediction: float, side: Side) -> Change:
    value = column.decode(encoded)
    if column.kind == "numeric" and column.whole and value.is_integer():
        value = int(value)
    return Change(column.name, value, prediction, side, f"{name_text(column)} = {value_text(column, encoded)}")


def _set_wording(column: Column, changes: list[Change]) -> str:
    if len(changes) == 1:
        return changes[0].wording
    levels = [column.show(column.codes[change.value]) for change in changes[:MOST_LISTED]]
    if len(changes) > MOST_LISTED:
        levels.append(f"... {len(changes) - MOST_LISTED:,} more")
    return f"{name_text(column)} in {{{', '.join(levels)}}}"


class Landmarks:
    """For a column with an order, in which a row has the encoded value `x`."""

    def __init__(self, predictor: Predictor, place: int, x: float) -> None:
        self.column, self.x = predictor.columns[place], x
        thresholds, kinks = predictor.landmarks(place)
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
