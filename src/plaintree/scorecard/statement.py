"""A scorecard as an expression, for the exports."""

from functools import cached_property

from plaintree.export.build import Statement
from plaintree.export.expression import (
    Arithmetic,
    Call,
    Chain,
    Clip,
    Expression,
    If,
    Meets,
    Microseconds,
    Operand,
    Variable,
)
from plaintree.model.fitted import Model
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import Line, Ramp, scorecard_of
from plaintree.text import MOST_LISTED


class ScorecardStatement(Statement):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.card = scorecard_of(model)
        self._counts: dict[int, Variable] = {}

    @cached_property
    def prediction(self) -> Variable:
        scorecard, lines = self.card, Lines(self.model)
        terms = tuple(Operand(self._line(line), f"line {line.place}: {line.text(MOST_LISTED)}") for line in lines)
        chain = Chain(float(scorecard.base), scorecard.link.operator, terms)
        total: Expression = Variable("odds" if scorecard.link.of_odds else "total", chain, note=lines.opening)
        if scorecard.link.of_odds:
            total = Arithmetic(total, "/", Arithmetic(1.0, "+", total))
        return Variable("prediction", Clip(total, float(scorecard.floor), float(scorecard.ceiling)), note=lines.closing)

    def _line(self, line: Line) -> Expression:
        """The line's amount or factor for a row."""
        link, places = line.link, self.card.places
        effect: Expression = float(line.number)
        if line.ramp:
            count = self._count(line.ramp)
            effect = Call("power", (effect, count)) if link.multiplies else Arithmetic(effect, "*", count)
        tests = tuple(Meets(self.inputs[places[each.column.name]], each) for each in line.conditions)
        return If(tests, effect, link.neutral) if tests else effect

    def _count(self, ramp: Ramp) -> Expression:
        place = self.card.places[ramp.column.name]
        x, pivot = self.inputs[place], float(ramp.pivot)
        if ramp.column.kind == "date":
            x = self._counts.setdefault(place, Variable(f"microseconds of {x.name}", Microseconds(x)))
        count: Expression = Clip(x, float(ramp.low), float(ramp.high), fill=pivot)
        if pivot:
            count = Arithmetic(count, "-", pivot)
        return count if ramp.per == 1 else Arithmetic(count, "/", float(ramp.per))
