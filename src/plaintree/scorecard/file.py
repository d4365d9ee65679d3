"""A scorecard in the model file: its record, and what must hold of it before any kernel sees it."""

import math
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct

from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Levels, Range
from plaintree.model.file.document import (
    are_dates,
    built,
    finite,
    or_infinity,
    record_of,
    require,
)
from plaintree.model.file.records import Amount, Number, Place, PredictorRecord, Whole
from plaintree.model.fitted import Model
from plaintree.model.links import LINKS, Link
from plaintree.scorecard.model import CardTable, Line, Ramp, Scorecard, scorecard_of

#: In the one line of a table that comes from format 2.
_MOST_COLUMNS = 5


class RangeRecord(Struct, tag_field="test", tag="range"):
    column: Place
    low: float | None
    high: float | None
    only_missing: bool
    missing: bool


class LevelsRecord(Struct, tag_field="test", tag="levels"):
    column: Place
    codes: list[Place]
    negated: bool
    missing: bool


class RampRecord(Struct):
    column: Place
    low: Number
    high: Number
    pivot: Number
    per: Number


class LineRecord(Struct):
    conditions: list[RangeRecord | LevelsRecord]
    number: Number
    ramp: RampRecord | None
    start: Number
    averaged: bool
    limits: tuple[float, float] | None
    start_limits: tuple[float, float] | None
    n_rows: Whole
    weight: Amount
    target_mean: float
    mean_count: float
    predicted_mean: float


class ScorecardRecord(PredictorRecord):
    link: str
    base: Number
    tables: list[list[LineRecord]]
    typical: list[float | None]
    floor: float
    ceiling: float
    n_rows: Annotated[int, Meta(gt=0, le=2**62)]
    weight: Annotated[float, Meta(gt=0)]
    target_mean: float
    spread: Amount
    importances: tuple[Amount, ...]

    @classmethod
    def of(cls, model: Model) -> Self:
        card = scorecard_of(model)
        return record_of(
            cls,
            card,
            link=card.link.name,
            tables=[[_line_record(line, card.places) for line in table.lines] for table in card.tables],
            typical=list(map(finite, card.typical)),
            importances=tuple(map(float, card.importances)),
        )

    def read(self, columns: tuple[Column, ...]) -> Scorecard:
        require(self.link in LINKS, f"it has the unknown link {self.link!r:.40}")
        link, typical = LINKS[self.link], tuple(np.array(self.typical, float).tolist())
        tables = tuple(_table([_line(line, link, columns) for line in lines]) for lines in self.tables)
        scorecard = built(Scorecard, self, columns=columns, link=link, tables=tables, typical=typical)
        _check_scorecard(scorecard)
        return scorecard


def _line_record(line: Line, places: dict[str, int]) -> LineRecord:
    return record_of(
        LineRecord,
        line,
        conditions=[_condition_record(condition, places[condition.column.name]) for condition in line.conditions],
        ramp=line.ramp and record_of(RampRecord, line.ramp, column=places[line.ramp.column.name]),
    )


def _condition_record(condition: Condition, place: int) -> RangeRecord | LevelsRecord:
    if isinstance(condition, Range):
        low, high = finite(condition.low), finite(condition.high)
        return record_of(RangeRecord, condition, column=place, low=low, high=high)
    return record_of(LevelsRecord, condition, column=place, codes=sorted(map(int, condition.codes)))


def _table(lines: list[Line]) -> CardTable:
    """A table of pairs that slopes on one of its columns names that one first."""
    ramps = [line.ramp.column for line in lines if line.ramp]
    columns = {column.name: column for column in (*ramps, *(each.column for line in lines for each in line.conditions))}
    require(len(lines) and len({column.name for column in ramps}) < 2, "a table has no lines, or slopes on two columns")
    require(len(columns) <= (2 if len(lines) > 1 else _MOST_COLUMNS), "a table has too many columns")
    return CardTable(tuple(columns.values()), tuple(lines))


def _line(record: LineRecord, link: Link, columns: tuple[Column, ...]) -> Line:
    places = [each.column for each in (*record.conditions, record.ramp) if each]
    require(max(places, default=-1) < len(columns), "a line's column is out of range")
    conditions = tuple(_condition(each, columns[each.column]) for each in record.conditions)
    ramp = record.ramp and built(Ramp, record.ramp, column=columns[record.ramp.column])
    return built(Line, record, conditions=conditions, ramp=ramp, link=link)


def _condition(record: RangeRecord | LevelsRecord, column: Column) -> Condition:
    if isinstance(record, LevelsRecord):
        return Levels(column, frozenset(record.codes), record.negated, record.missing)
    if record.only_missing:
        return Range(column, math.inf, math.inf, record.missing)
    return Range(column, or_infinity(record.low, -math.inf), or_infinity(record.high, math.inf), record.missing)


def _check_scorecard(scorecard: Scorecard) -> None:
    require(scorecard.floor <= scorecard.ceiling, "a range is reversed")
    require(
        len(scorecard.importances) == len(scorecard.typical) == len(scorecard.columns), "a list has the wrong length"
    )
    lines = [line for table in scorecard.tables for line in table.lines]
    numbers = np.array([scorecard.base, *(number for line in lines for number in (line.number, line.start))])
    require(not scorecard.link.multiplies or numbers > 0, "a factor is not positive")
    for line in lines:
        require(bool(line.conditions or line.ramp), "a line has neither a condition nor a slope")
        for condition in line.conditions:
            _check_condition(condition)
        if ramp := line.ramp:
            require(ramp.column.kind in ("numeric", "date"), "a slope's column is not a number or a date")
            require(ramp.low <= ramp.high and ramp.per != 0, "a range is reversed, or a step is 0")
            require(
                ramp.column.kind != "date" or are_dates([ramp.low, ramp.high, ramp.pivot]), "a date is out of range"
            )
            most = max(abs(ramp.high - ramp.pivot), abs(ramp.low - ramp.pivot)) / abs(ramp.per)
            require(math.isfinite(most * line.change), "a slope overflows")


def _check_condition(condition: Condition) -> None:
    column = condition.column
    if isinstance(condition, Range):
        require(column.kind != "ignore" and not column.splits_by_set, "a condition does not suit its column")
        ends = [end for end in (condition.low, condition.high) if math.isfinite(end)]
        require(column.kind != "date" or are_dates(ends), "a date is out of range")
        require(not column.ordered or all(end in range(len(column.levels)) for end in ends), "a level is out of range")
    else:
        require(column.splits_by_set, "a condition does not suit its column")
        require(max(condition.codes, default=-1) < len(column.levels), "a level is out of range")
