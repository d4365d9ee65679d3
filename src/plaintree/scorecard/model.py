"""A fitted scorecard: a base, and tables of which a row takes one line each."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Range
from plaintree.model.fitted import Model
from plaintree.model.links import Link
from plaintree.model.predictor import Predictor, Routed

if TYPE_CHECKING:
    from plaintree.scorecard.counting import PackedTables
    from plaintree.table.encoded import Table


@dataclass(frozen=True, slots=True)
class Ramp:
    """The count `(clip(x, low, high) - pivot) / per` of a numeric or date column, which is 0 for a gap."""

    column: Column
    low: float
    high: float
    pivot: float
    per: float = 1.0  # a round step; or in a stretch of a curve, the way to its outer knot, which may be negative


@dataclass(frozen=True, slots=True)
class Line:
    """A step, or with a `ramp` a slope, for the rows that meet all the `conditions`.

    A step's effect is `number`. A slope's is `start` at a count of 0 and `number` at a count of 1:
    `start + (number - start) * count`, or `start * (number / start) ** count`. Every number is stored as it is printed.
    """

    conditions: tuple[Condition, ...]  # at most one a column
    number: float
    ramp: Ramp | None
    start: float  # neutral in a step
    link: Link
    averaged: bool = False  # whether it was not fitted, but gives gaps or unseen levels the table's average
    limits: tuple[float, float] | None = None  # the 95% limits of `number`, where that was fitted
    start_limits: tuple[float, float] | None = None
    n_rows: int = 0  # the training rows that meet the conditions
    weight: float = 0.0  # their weight, or exposure
    target_mean: float = 0.0  # their targets' weighted mean
    predicted_mean: float = 0.0  # the weighted mean of the card's predictions for them
    mean_count: float = 0.0  # over all training rows: the share that takes the step, or the ramp's count

    @property
    def is_neutral(self) -> bool:
        return self.number == self.start == self.link.neutral

    @property
    def is_counted(self) -> bool:
        """Whether it is one of the card's numbered `lines`."""
        return not (self.is_neutral or self.averaged)

    @property
    def is_stretch(self) -> bool:
        """Whether it runs from one knot of a curve to the next."""
        ramp = self.ramp
        return bool(
            ramp and self.conditions and ramp.pivot in (ramp.low, ramp.high) and abs(ramp.per) == ramp.high - ramp.low
        )

    @property
    def change(self) -> float:
        """What a slope adds, or multiplies by, for each count."""
        return self.number / self.start if self.link.multiplies else self.number - self.start

    def value_at(self, knot: float) -> float:
        """A stretch's effect at one of its ends."""
        return self.start if self.ramp and knot == self.ramp.pivot else self.number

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
        return self.change ** (1 / self.ramp.per) if self.link.multiplies else self.change / self.ramp.per


@dataclass(frozen=True, slots=True)
class CardTable:
    """Lines that never overlap, in reading order. A row that meets none of them is neutral."""

    columns: tuple[Column, ...]  # all that its lines read
    lines: tuple[Line, ...]

    def jumps(self, column: Column) -> set[float]:
        """The edges of its bands of one column, but for those at which a curve only bends."""
        ranges = [(line, each) for line in self.lines for each in line.conditions if isinstance(each, Range)]
        edges = {end for _, span in ranges if span.column == column for end in (span.low, span.high)}
        for (left, below), (right, above) in pairwise(ranges if len(self.columns) == 1 else ()):
            is_curve = all(line.is_stretch or not line.ramp for line in (left, right))
            if is_curve and below.high == above.low and left.value_at(above.low) == right.value_at(above.low):
                edges.discard(above.low)
        return edges


@dataclass(frozen=True, eq=False)
class Scorecard(Predictor):
    """A row starts at `base` and takes the `tables` in order. The result is clipped to `[floor, ceiling]`.

    Under a link of odds, `base` and the running product are odds, and `odds / (1 + odds)` is what is clipped.
    """

    columns: tuple[Column, ...]
    link: Link
    base: float  # the typical row's
    tables: tuple[CardTable, ...]  # the largest effect first
    typical: tuple[float, ...]  # for each column, encoded; NaN where it is not known
    floor: float
    ceiling: float
    n_rows: int = 0
    weight: float = 0.0
    target_mean: float = 0.0
    spread: float = 0.0  # the standard deviation of the training targets
    importances: tuple[float, ...] = ()  # for each column; they add up to 1 unless there is no table

    title, unit, numbered = "scorecard", "line", "line"

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        """Those that were fitted and are not neutral. They are numbered from 1."""
        return tuple(line for table in self.tables for line in table.lines if line.is_counted)

    def number_of(self, line: Line) -> int | None:
        return self._numbers.get(id(line))

    @cached_property
    def _numbers(self) -> dict[int, int]:
        return {id(line): number for number, line in enumerate(self.lines, 1)}

    def mean_effects(self, table: CardTable) -> np.ndarray:
        """Each line's part of the table's mean effect on the training rows, on the scale on which effects add."""
        additive = self.link.additive
        starts = [additive(line.start) * line.weight / self.weight for line in table.lines]
        return np.add(starts, [additive(line.change) * line.mean_count for line in table.lines])

    @property
    def has_typical(self) -> bool:
        """A card of format 2 has no typical row, and its tables are in the order in which they were found."""
        return not np.isnan(self.typical).all()

    @property
    def size(self) -> int:
        return len(self.lines)

    @cached_property
    def places(self) -> dict[str, int]:
        """The place of each column, by name."""
        return {column.name: place for place, column in enumerate(self.columns)}

    @cached_property
    def used(self) -> list[int]:
        return sorted({self.places[column.name] for table in self.tables for column in table.columns})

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
    def packed(self) -> "PackedTables":
        from plaintree.scorecard.counting import PackedTables  # It loads Numba, which an export does without.

        return PackedTables(self.tables, self.columns, self.link)

    def predict(self, table: "Table", threads: int = 1) -> Routed:
        totals = self.packed.totals(self.base, table, threads)
        values = self.link.result(np.minimum(totals, np.finfo(float).max, out=totals))
        np.minimum(np.maximum(values, self.floor, out=values), self.ceiling, out=values)
        return Routed(values, np.empty(0, np.int32))

    def credit(self) -> np.ndarray:
        return np.array(self.importances)

    def landmarks(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        column, tables = self.columns[place], self.tables
        ramps = [line.ramp for table in tables for line in table.lines if line.ramp and line.ramp.column == column]
        jumps = [edge for table in tables if column in table.columns for edge in table.jumps(column)]
        return np.array(jumps, float), np.array([(ramp.low, ramp.high) for ramp in ramps], float).ravel()


def scorecard_of(model: Model) -> Scorecard:
    """The predictor, for work that only a scorecard allows."""
    if not isinstance(model.predictor, Scorecard):
        raise PlaintreeError("This needs a scorecard, with its lines, but the model is a tree.")
    return model.predictor
