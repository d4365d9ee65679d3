"""A scorecard's prediction, explained as a bill: the base, each line that applies, and the total."""

from dataclasses import dataclass, fields
from itertools import accumulate
from typing import Any

import numpy as np

from plaintree.explain.explanation import Explanation, Move, working
from plaintree.model.amounts import name_text, number_text
from plaintree.model.columns import inputs_behind
from plaintree.model.conditions import Phrase, joined, limits_text, phrase, step_text
from plaintree.model.fitted import Model
from plaintree.scorecard.counting import line_counts
from plaintree.scorecard.lines import Lines, WordedLine
from plaintree.scorecard.model import Scorecard, scorecard_of
from plaintree.table.encoded import Table
from plaintree.text import MOST_LISTED, aligned, counted, listed

#: Rows at a time, which bounds the memory for their counts of each line.
_BATCH = 16_384
#: Where a row's effects cancel to less than this, dividing by their sum would only magnify rounding.
_CANCELLED = 1e-9


@dataclass(frozen=True, slots=True, repr=False, kw_only=True)
class Item(WordedLine):
    """A line that applies to the row."""

    count: float  # how often the row takes the line's number: once for a step

    @property
    def amount(self) -> float:
        """What it adds for this row, or multiplies by."""
        return self.link.repeated(self.number, self.count)


class Bill(Explanation):
    def __init__(self, model: Model, row: Any, coverage: float) -> None:
        super().__init__(model, row, coverage)
        self._card = card = scorecard_of(model)
        self._all_lines = Lines(model)
        applies, counts = (each[:, 0].tolist() for each in line_counts(card, self._row.table))
        #: For a yes/no target these are odds, as is `total`.
        self.base: float = card.base
        self.lines = [
            Item(**{field.name: getattr(line, field.name) for field in fields(line)}, count=count)
            for line, is_met, count in zip(self._all_lines, applies, counts, strict=True)
            if is_met
        ]
        self._running = list(accumulate((item.amount for item in self.lines), card.link.combined, initial=card.base))
        #: The base with all the amounts, before it is kept within the floor and the ceiling.
        self.total: float = self._running[-1]

    @staticmethod
    def contributions_of(model: Model, table: Table, threads: int) -> np.ndarray:
        return _contributions(scorecard_of(model), len(model.inputs), table, threads)

    def _support(self) -> str:
        return f"from {len(self.lines):,} of the scorecard's {counted(len(self._all_lines), 'line')}"

    def _moves(self) -> list[Move]:
        card, amounts = self._card, self._amounts
        width = len(str(len(self._all_lines)))

        def move(place: str, reason: str, change: str, running: str) -> Move:
            return Move(f"{place:>{width}}  {reason}", change, running)

        moves = [move("", "base odds" if card.link.of_odds else "base", "", self._running_text(card.base))]
        for item, running in zip(self.lines, self._running[1:], strict=True):
            if not item.count:
                continue
            change = card.link.effect_text(working(item.amount), amounts)
            moves.append(move(str(item.place), self._reason(item), change, self._running_text(running)))
        result = card.link.result(self.total)
        if card.link.of_odds:
            moves.append(move("", "as a probability: odds / (1 + odds)", "", amounts.exact(working(result))))
        if not card.floor <= result <= card.ceiling:
            moves.append(move("", limits_text(card.floor, card.ceiling, amounts), "", amounts.exact(self.prediction)))
        return [*moves, move("", "prediction", "", amounts.value(self.prediction))]

    def _running_text(self, value: float) -> str:
        if self._card.link.of_odds:
            return number_text(working(value))
        return self._amounts.exact(working(value, 100 * self._amounts.spread))

    def _reason(self, item: Item) -> str:
        phrases = [phrase(condition, MOST_LISTED, self._row.unusual) for condition in item.conditions]
        if (ramp := item.ramp) is None:
            return joined(phrases)
        counted_as = min(max(self._row.encoded[ramp.column.name], ramp.low), ramp.high)
        slope = f"{item.number_text} {step_text(ramp.column, ramp.per, ramp.pivot)}"
        reason = self._slope_reason(ramp.column, counted_as, slope, item.count)
        return joined([*phrases, Phrase(reason)])

    def _closing(self) -> str:
        idle = [str(item.place) for item in self.lines if not item.count]
        if len(idle) > 1:
            return f"Lines {listed(idle)} apply too, but count 0 times."
        return f"Line {idle[0]} applies too, but counts 0 times." if idle else ""

    def _trace(self) -> str:
        applying = {item.place for item in self.lines}
        rows = [["line", "applies", "row's values"]]
        for line in self._all_lines:
            values = (f"{name_text(column)} ({column.kind}) is {self._row.text(column)}" for column in line.columns)
            rows.append([str(line.place), "yes" if line.place in applying else "no", "; ".join(values)])
        return "\n".join(aligned(rows, "><<"))

    def _facts(self) -> dict[str, Any]:
        lines = [
            {
                "line": item.place,
                "conditions": item.premise(unusual=self._row.unusual),
                "column": item.ramp and item.ramp.column.name,
                "effect": item.effect(self._row.unusual),
                "count": item.count,
                "amount": item.amount,
            }
            for item in self.lines
        ]
        return {"base": self.base, "lines": lines, "total": self.total}


def _contributions(card: Scorecard, n_inputs: int, table: Table, threads: int) -> np.ndarray:
    """A line gives what it adds beyond its training mean, in equal parts, to the columns that it reads.

    Factors add as logarithms. Each row's effects are then scaled to reach its prediction, which also shares out
    any clipping.
    """
    result = np.zeros((table.n_rows, n_inputs + 1))
    if not table.n_rows:
        return result
    numbers = card.link.additive([line.number for line in card.lines])
    mean_counts = np.array([line.mean_count for line in card.lines])
    mean = card.link.mean(float(card.link.additive(card.base) + numbers @ mean_counts))
    base, base_slope = min(max(mean, card.floor), card.ceiling), card.link.slope_at(mean)

    parts = np.zeros((len(card.lines), n_inputs))
    for index, line in enumerate(card.lines):
        inputs = inputs_behind(card.columns, [card.places[column.name] for column in line.columns])
        parts[index, inputs] = numbers[index] / (len(inputs) or 1)
    beyond_base = card.predict(table, threads).values - base
    effects = result[:, :-1]
    for start in range(0, table.n_rows, _BATCH):
        rows = np.arange(start, min(start + _BATCH, table.n_rows))
        counts = line_counts(card, table if len(rows) == table.n_rows else table.take(rows))[1]
        effects[rows] = (counts.T - mean_counts) @ parts
    total = effects.sum(axis=1)
    telling = np.abs(total) > _CANCELLED * np.abs(effects).sum(axis=1)
    effects *= np.divide(beyond_base, total, out=np.full(len(total), base_slope), where=telling)[:, None]
    result[:, -1] = base
    return result
