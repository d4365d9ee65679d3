"""A scorecard as an expression, for the exports: a sum or a product, with one `Case` for each table."""

import math
from functools import cached_property

from plaintree.export.build import Statement
from plaintree.export.expression import (
    Arithmetic,
    Arm,
    Call,
    Case,
    Chain,
    Clip,
    Expression,
    Meets,
    Microseconds,
    Operand,
    Variable,
)
from plaintree.model.amounts import number_text
from plaintree.model.conditions import Levels, Range
from plaintree.model.fitted import Model
from plaintree.scorecard.lines import Lines, WordedLine
from plaintree.scorecard.model import CardTable, Line, Ramp, scorecard_of
from plaintree.scorecard.tables import WordedTable

#: Levels that a comment lists. The test beside it has them all.
_LEVELS_IN_A_NOTE = 4


class ScorecardStatement(Statement):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.card = scorecard_of(model)
        self._counts: dict[int, Variable] = {}

    @cached_property
    def prediction(self) -> Variable:
        card, lines = self.card, Lines(self.model)
        chain = Chain(float(card.base), card.link.operator, tuple(map(self._table, lines.tables)))
        total: Expression = Variable("odds" if card.link.of_odds else "total", chain, note=lines.opening)
        if card.link.of_odds:
            total = Arithmetic(total, "/", Arithmetic(1.0, "+", total))
        return Variable("prediction", Clip(total, float(card.floor), float(card.ceiling)), note=lines.closing)

    def _table(self, table: WordedTable) -> Operand:
        *tested, rest = arm_lines(table.stored)
        arms = [Arm(self._tests(line), self._effect(line), self._note(table, line)) for line in tested if line]
        last = Arm((), self._effect(rest), self._note(table, rest)) if rest else Arm((), self.card.link.neutral)
        return Operand(Case((*arms, last)), f"Table: {table.title}")

    def _tests(self, line: Line) -> tuple[Meets, ...]:
        return tuple(Meets(self.inputs[self.card.places[each.column.name]], each) for each in line.conditions)

    def _note(self, table: WordedTable, line: Line) -> str:
        """As in `line 3: 3,800 or more, 95% limits 1.88 to 2.06, 1,174 rows`."""
        worded = WordedLine.of(line, self.model)
        parts = [worded.effect() if line.is_stretch else table.label(line, _LEVELS_IN_A_NOTE)]
        if line.limits:
            limit_text = number_text if line.link.multiplies else self.model.amounts.distance
            parts.append(f"95% limits {' to '.join(map(limit_text, line.limits))}")
        if line.n_rows:
            parts.append(worded.evidence)
        return f"line {worded.place}: " * line.is_counted + "; ".join(parts)

    def _effect(self, line: Line) -> Expression:
        """The amount or factor of a row that meets the line."""
        number, start = float(line.number), float(line.start)
        if line.ramp is None:
            return number
        count, from_neutral = self._count(line, line.ramp), start == line.link.neutral
        change = number if from_neutral else Arithmetic(number, "/" if line.link.multiplies else "-", start)
        effect = Call("power", (change, count)) if line.link.multiplies else Arithmetic(change, "*", count)
        return effect if from_neutral else Arithmetic(start, line.link.operator, effect)

    def _count(self, line: Line, ramp: Ramp) -> Expression:
        """It clips and fills only where the line's own condition leaves a need."""
        place = self.card.places[ramp.column.name]
        x, pivot = self.inputs[place], float(ramp.pivot)
        if ramp.column.kind == "date":
            x = self._counts.setdefault(place, Variable(f"microseconds of {x.name}", Microseconds(x)))
        own = (each for each in line.conditions if isinstance(each, Range) and each.column == ramp.column)
        span = next(own, Range(ramp.column, -math.inf, math.inf, True))
        count: Expression = x
        if span.missing or span.low < ramp.low or span.high > ramp.high:
            low = float(ramp.low) if span.low < ramp.low else -math.inf
            high = float(ramp.high) if span.high > ramp.high else math.inf
            count = Clip(x, low, high, pivot if span.missing else None)
        if pivot:
            count = Arithmetic(count, "-", pivot)
        return count if ramp.per == 1 else Arithmetic(count, "/", float(ramp.per))


def arm_lines(table: CardTable) -> list[Line | None]:
    """The line of each arm of a table's `Case`. The last takes all the rows that are left, and is None if neutral."""
    rest = next((line for line in table.lines if _takes_the_rest(line, table)), None)
    return [*(line for line in table.lines if line is not rest), rest]


def _takes_the_rest(line: Line, table: CardTable) -> bool:
    """Then it needs no test, which for unseen levels would list every level again."""
    if not line.conditions:
        return True
    own = line.conditions[0]
    if len(table.columns) > 1 or not (isinstance(own, Levels) and own.negated):
        return False
    sets = [each for other in table.lines for each in other.conditions if isinstance(each, Levels)]
    named = {code for each in sets if each is not own for code in each.codes}
    return named == set(own.codes) and any(each.missing for each in sets)
