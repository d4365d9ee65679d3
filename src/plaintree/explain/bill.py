"""A scorecard's prediction, explained as a bill: the base, each line that applies, and the total."""

from dataclasses import dataclass, fields
from typing import Any

from plaintree.explain.reasons import Explanation, Move, working
from plaintree.model.amounts import name_text, number_text
from plaintree.model.conditions import Phrase, joined, phrase
from plaintree.model.fitted import Model
from plaintree.model.lines import WordedLine, factor_text, lines_of
from plaintree.model.slopes import limits_text, step_text
from plaintree.table.lines import line_counts
from plaintree.text import MOST_LISTED, aligned, counted, listed


@dataclass(frozen=True, slots=True, repr=False, kw_only=True)
class Item(WordedLine):
    """A line that applies to the row."""

    count: float  # how often the row takes the line's number: once for a step

    @property
    def amount(self) -> float:
        """What it adds for this row, or multiplies by."""
        return self.number * self.count if self.link == "identity" else self.number**self.count


class Bill(Explanation):
    def __init__(self, model: Model, row: Any, coverage: float) -> None:
        super().__init__(model, row, coverage)
        card, self._all_lines = model.scorecard, lines_of(model)
        applies, counts = (each[:, 0].tolist() for each in line_counts(card, self._row.table))
        #: For a yes/no target these are odds, as is `total`.
        self.base: float = card.base
        self.lines = [
            Item(**{field.name: getattr(line, field.name) for field in fields(line)}, count=count)
            for line, is_met, count in zip(self._all_lines, applies, counts, strict=True)
            if is_met
        ]
        self._running = [card.base]
        for item in self.lines:
            last = self._running[-1]
            self._running.append(last + item.amount if card.link == "identity" else last * item.amount)
        #: The base with all the amounts, before it is kept within the floor and the ceiling.
        self.total: float = self._running[-1]

    def _support(self) -> str:
        return f"from {len(self.lines):,} of the scorecard's {counted(len(self._all_lines), 'line')}"

    def _moves(self) -> list[Move]:
        card, amounts = self._model.scorecard, self._amounts
        width = len(str(len(self._all_lines)))

        def move(place: str, reason: str, change: str, running: str) -> Move:
            return Move(f"{place:>{width}}  {reason}", change, running)

        moves = [move("", "base odds" if card.link == "logit" else "base", "", self._running_text(card.base))]
        for item, running in zip(self.lines, self._running[1:], strict=True):
            if not item.count:
                continue
            amount = working(item.amount)
            change = amounts.change(amount) if card.link == "identity" else factor_text(amount)
            moves.append(move(str(item.place), self._reason(item), change, self._running_text(running)))
        result = self.total
        if card.link == "logit":
            result = self.total / (1 + self.total)
            moves.append(move("", "as a probability: odds / (1 + odds)", "", amounts.exact(working(result))))
        if not card.floor <= result <= card.ceiling:
            moves.append(move("", limits_text(card.floor, card.ceiling, amounts), "", amounts.exact(self.prediction)))
        return [*moves, move("", "prediction", "", amounts.value(self.prediction))]

    def _running_text(self, value: float) -> str:
        if self._model.scorecard.link == "logit":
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
