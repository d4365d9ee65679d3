"""A scorecard's prediction, explained as a bill: the typical row, the line taken in each table, and the total."""

import textwrap
from dataclasses import dataclass, fields
from itertools import accumulate
from typing import Any

import numpy as np

from plaintree.explain.explanation import Explanation, Move, working
from plaintree.model.amounts import name_text, number_text, value_text
from plaintree.model.columns import Column, inputs_behind
from plaintree.model.conditions import Condition, limits_text, step_text
from plaintree.model.fitted import Model
from plaintree.scorecard.counting import lines_taken
from plaintree.scorecard.lines import WordedLine
from plaintree.scorecard.model import Line, Ramp, Scorecard, scorecard_of
from plaintree.scorecard.tables import WordedTable, band_text
from plaintree.table.encoded import Table
from plaintree.text import SCREEN_WIDTH, aligned, counted

#: Rows at a time, which bounds the memory for their lines in each table.
_BATCH = 16_384
#: Where a row's effects cancel to less than this, dividing by their sum would only magnify rounding.
_CANCELLED = 1e-9


@dataclass(frozen=True, slots=True, repr=False, kw_only=True)
class Item(WordedLine):
    """The line that a row takes in one table."""

    count: float  # 1 for a step; on a stretch of a curve, the share of the way from its inner knot to its outer one

    @property
    def amount(self) -> float:
        """What it adds for this row, or multiplies by."""
        return self.link.combined(self.start, self.link.repeated(self.change, self.count))


class Bill(Explanation):
    def __init__(self, model: Model, row: Any, coverage: float) -> None:
        super().__init__(model, row, coverage)
        self._card = card = scorecard_of(model)
        places, counts = (each[:, 0].tolist() for each in lines_taken(card, self._row.table))
        #: Each table, with its item unless the row takes a neutral line or none.
        self._taken = [
            (WordedTable(model, table), self._item(table.lines[place], count) if place >= 0 else None)
            for table, place, count in zip(card.tables, places, counts, strict=True)
        ]
        #: The typical row's. For a yes/no target these are odds, as is `total`.
        self.base: float = card.base
        self.lines = [item for _, item in self._taken if item]
        self._running = list(accumulate((item.amount for item in self.lines), card.link.combined, initial=card.base))
        #: The base with all the amounts, before it is kept within the floor and the ceiling.
        self.total: float = self._running[-1]

    @staticmethod
    def contributions_of(model: Model, table: Table, threads: int) -> np.ndarray:
        return _contributions(scorecard_of(model), len(model.inputs), table, threads)

    def _item(self, line: Line, count: float) -> Item | None:
        if line.is_neutral and not line.averaged:
            return None
        worded = WordedLine.of(line, self._model)
        members = {field.name: getattr(worded, field.name) for field in fields(worded)}
        return Item(**members, count=count if line.ramp else 1.0)

    def _is_printed(self, item: Item | None) -> bool:
        return item is not None and (item.averaged or item.amount != self._card.link.neutral)

    def _support(self) -> str:
        n_printed = sum(map(self._is_printed, self.lines))
        return f"from {n_printed:,} of the scorecard's {counted(len(self._taken), 'table')}"

    def _moves(self) -> list[Move]:
        card, amounts = self._card, self._amounts
        width = len(str(card.size))

        def move(place: int | None, reason: str, change: str, running: str) -> Move:
            return Move(f"{place or '':>{width}}  {reason}", change, running)

        start = "the typical row" if card.tables and card.has_typical else "base"
        moves = [move(None, f"{start}, as odds" if card.link.of_odds else start, "", self._running_text(card.base))]
        for item, running in zip(self.lines, self._running[1:], strict=True):
            if self._is_printed(item):
                change = card.link.effect_text(working(item.amount), amounts)
                moves.append(move(item.place, self._reason(item), change, self._running_text(running)))
        result = card.link.result(self.total)
        if card.link.of_odds:
            moves.append(move(None, "as a probability: odds / (1 + odds)", "", amounts.exact(working(result))))
        if not card.floor <= result <= card.ceiling:
            moves.append(move(None, limits_text(card.floor, card.ceiling, amounts), "", amounts.exact(self.prediction)))
        return [*moves, move(None, "prediction", "", amounts.value(self.prediction))]

    def _running_text(self, value: float) -> str:
        if self._card.link.of_odds:
            return number_text(working(value))
        return self._amounts.exact(working(value, 100 * self._amounts.spread))

    def _value(self, column: Column) -> str:
        return f"{name_text(column)} is {self._row.text(column)}"

    def _reason(self, item: Item) -> str:
        """The row's values, by which to find its line in the table."""
        if item.averaged:
            return f"{self._value(item.columns[0])}: the table's average"
        ramp = item.ramp
        parts = [self._in_band(each) for each in item.conditions if not (ramp and each.column == ramp.column)]
        return " AND ".join([*parts, self._on_ramp(item, ramp)] if ramp else parts)

    def _in_band(self, condition: Condition) -> str:
        """A group of levels may be long, and is left to the table."""
        column = condition.column
        if column.kind == "categorical" or column.name in self._row.unusual:
            return self._value(column)
        return f"{self._value(column)} ({band_text(condition, None)})"

    def _on_ramp(self, item: Item, ramp: Ramp) -> str:
        column, x = ramp.column, self._row.encoded[ramp.column.name]
        counted_as = min(max(x, ramp.low), ramp.high)
        if not _is_on_curve(item):
            slope = f"{item.number_text} {step_text(column, ramp.per, ramp.pivot)}"
            return self._slope_reason(column, counted_as, slope, item.count)
        if counted_as in (ramp.low, ramp.high):
            return self._value(column) + f", counted as {value_text(column, counted_as)}" * (counted_as != x)
        inner, outer = (
            f"{item.link.effect_text(item.value_at(knot), self._amounts)} at {value_text(column, knot)}"
            for knot in ((ramp.low, ramp.high) if ramp.per > 0 else (ramp.high, ramp.low))
        )
        return f"{self._value(column)}, {number_text(working(item.count))} of the way from {inner} to {outer}"

    def _closing(self) -> str:
        notes = []
        if self._card.link.multiplies and any(_is_on_curve(item) and 0 < item.count < 1 for item in self.lines):
            notes.append("A share s of the way from ×a to ×b is a × (b / a)^s.")
        # A card of format 2 may have several tables of one title.
        active = {table.title for table, item in self._taken if self._is_printed(item)}
        if idle := list(dict.fromkeys(table.title for table, _ in self._taken if table.title not in active)):
            notes.append(f"Tables that change nothing for this row: {'; '.join(idle)}.")
        return "\n".join(textwrap.fill(note, SCREEN_WIDTH, break_on_hyphens=False) for note in notes)

    def _trace(self) -> str:
        rows = [["line", "row's values"]]
        for table, item in self._taken:
            taken = "neutral" if item is None else "average" if item.averaged else str(item.place)
            values = (
                f"{name_text(column)} ({column.kind}) is {self._row.text(column)}" for column in table.stored.columns
            )
            rows.append([taken, "; ".join(values)])
        return "\n".join(aligned(rows, "><"))

    def _facts(self) -> dict[str, Any]:
        lines = [
            {
                "line": item.place,
                "conditions": item.premise(unusual=self._row.unusual),
                "column": item.ramp and item.ramp.column.name,
                "effect": item.effect(self._row.unusual),
                "averaged": item.averaged,
                "count": item.count,
                "amount": item.amount,
            }
            for item in self.lines
        ]
        return {"base": self.base, "lines": lines, "total": self.total}


def _is_on_curve(line: Line) -> bool:
    return line.is_stretch and len(line.columns) == 1


def _contributions(card: Scorecard, n_inputs: int, table: Table, threads: int) -> np.ndarray:
    """A table gives what it adds beyond its training mean, in equal parts, to its columns.

    Factors add as logarithms. Each row's effects are then scaled to reach its prediction, which also shares out
    any clipping.
    """
    result, link = np.zeros((table.n_rows, n_inputs + 1)), card.link
    if not table.n_rows:
        return result
    means = [card.mean_effects(each).sum() for each in card.tables]
    mean = link.mean(float(link.additive(card.base) + sum(means)))
    base, base_slope = min(max(mean, card.floor), card.ceiling), link.slope_at(mean)

    effects = result[:, :-1]
    for start in range(0, table.n_rows, _BATCH):
        rows = np.arange(start, min(start + _BATCH, table.n_rows))
        taken = lines_taken(card, table if len(rows) == table.n_rows else table.take(rows))
        for each, own_mean, places, counts in zip(card.tables, means, *taken, strict=True):
            # The last entry is for the rows that meet no line. A step's count is 0.
            starts = link.additive([*(line.start if line.ramp else line.number for line in each.lines), link.neutral])
            changes = link.additive([*(line.change for line in each.lines), link.neutral])
            beyond_mean = starts[places] + changes[places] * counts - own_mean
            inputs = inputs_behind(card.columns, [card.places[column.name] for column in each.columns])
            effects[start : start + _BATCH, inputs] += beyond_mean[:, None] / len(inputs)
    beyond_base = card.predict(table, threads).values - base
    total = effects.sum(axis=1)
    telling = np.abs(total) > _CANCELLED * np.abs(effects).sum(axis=1)
    effects *= np.divide(beyond_base, total, out=np.full(len(total), base_slope), where=telling)[:, None]
    result[:, -1] = base
    return result
