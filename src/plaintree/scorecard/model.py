"""A fitted scorecard: a base, and lines of which a row takes every one that it meets."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Range
from plaintree.model.fitted import Model
from plaintree.model.links import Link
from plaintree.model.predictor import Predictor, Routed

if TYPE_CHECKING:
    from plaintree.scorecard.counting import PackedLines
    from plaintree.table.encoded import Table


@dataclass(frozen=True, slots=True)
class Ramp:
    """The count `(clip(x, low, high) - pivot) / per` of a numeric or date column, which is 0 for a gap."""

    column: Column
    low: float
    high: float
    pivot: float
    per: float = 1.0  # a round step, such as 1,000 or one day


@dataclass(frozen=True, slots=True)
class Line:
    """A step, or with a `ramp` a slope, for the rows that meet all the `conditions`.

    A step adds `number`, or multiplies by it. A slope does so once for each count of its ramp:
    `number * count`, or `number ** count`. Every number is stored as it is printed.
    """

    conditions: tuple[Condition, ...]  # outermost first, one a column; lines that share the first ones stand together
    number: float
    ramp: Ramp | None
    link: Link
    n_rows: int  # the training rows that meet the conditions
    weight: float  # their weight, or exposure
    target_mean: float  # their targets' weighted mean
    mean_count: float  # over all training rows: the share that takes the step, or the ramp's count
    predicted_mean: float = 0.0  # the weighted mean of the scorecard's predictions for the rows that meet it
    price: float = 0.0  # the gain that chance could have given it, in rows' noise, by which its number is shrunk

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that the line reads, each once."""
        parts = (*self.conditions, self.ramp) if self.ramp else self.conditions
        return tuple({part.column.name: part.column for part in parts}.values())

    @property
    def value(self) -> float | None:
        """A step's amount or factor; None for a slope."""
        return None if self.ramp else self.number

    @property
    def slope(self) -> float | None:
        """A slope's amount or factor for one unit of its column; None for a step."""
        if self.ramp is None:
            return None
        return self.number ** (1 / self.ramp.per) if self.link.multiplies else self.number / self.ramp.per


@dataclass(frozen=True, eq=False)
class Scorecard(Predictor):
    """A row starts at `base` and takes the `lines` in order. The result is clipped to `[floor, ceiling]`.

    Under a link of odds, `base` and the running product are odds, and `odds / (1 + odds)` is what is clipped.
    """

    columns: tuple[Column, ...]
    link: Link
    base: float
    lines: tuple[Line, ...]
    floor: float
    ceiling: float
    n_rows: int
    weight: float
    target_mean: float
    spread: float  # the standard deviation of the training targets
    importances: tuple[float, ...]  # for each column; they add up to 1 unless there is no line

    title, unit, numbered = "scorecard", "line", "line"

    @property
    def size(self) -> int:
        return len(self.lines)

    @cached_property
    def places(self) -> dict[str, int]:
        """The place of each column, by name."""
        return {column.name: place for place, column in enumerate(self.columns)}

    @cached_property
    def used(self) -> list[int]:
        return sorted({self.places[column.name] for line in self.lines for column in line.columns})

    @property
    def training_rows(self) -> int:
        return self.n_rows

    @property
    def training_spread(self) -> float:
        return self.spread

    @property
    def constant(self) -> float:
        return min(max(self.link.result(self.base), self.floor), self.ceiling)

    @cached_property
    def packed(self) -> "PackedLines":
        from plaintree.scorecard.counting import PackedLines  # It loads Numba, which an export does without.

        return PackedLines(self.lines, self.columns)

    def predict(self, table: "Table", threads: int = 1) -> Routed:
        values = self.link.result(self.packed.totals(table, float(self.base), self.link.multiplies, threads))
        np.minimum(np.maximum(values, self.floor, out=values), self.ceiling, out=values)
        return Routed(values, np.empty(0, np.int32))

    def credit(self) -> np.ndarray:
        return np.array(self.importances)

    def landmarks(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        def ends(spans: list[Range] | list[Ramp]) -> np.ndarray:
            own = [span for span in spans if span.column.name == self.columns[place].name]
            return np.array([(span.low, span.high) for span in own], float).ravel()

        ranges = [each for line in self.lines for each in line.conditions if isinstance(each, Range)]
        return ends(ranges), ends([line.ramp for line in self.lines if line.ramp])


def scorecard_of(model: Model) -> Scorecard:
    """The predictor, for work that only a scorecard allows."""
    if not isinstance(model.predictor, Scorecard):
        raise PlaintreeError("This needs a scorecard, with its lines, but the model is a tree.")
    return model.predictor
