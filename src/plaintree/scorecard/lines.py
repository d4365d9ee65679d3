"""A scorecard's lines in words, and the whole card as text."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from plaintree.model.amounts import Amounts, name_text, value_text
from plaintree.model.conditions import USUAL, Unusual, count_text, limits_text, premise_text
from plaintree.model.fitted import Model, target_text
from plaintree.scorecard.model import Line, scorecard_of
from plaintree.scorecard.tables import WordedTable
from plaintree.text import MOST_PRINTED, aligned, counted

if TYPE_CHECKING:
    import polars as pl

#: A limit this near to 0 or 1 changes no probability as it is printed.
_UNSEEN_LIMIT = 1e-9


@dataclass(frozen=True, slots=True, repr=False, kw_only=True)
class WordedLine(Line):
    """A line that can say what it does."""

    place: int | None  # on the scorecard, from 1; None for a neutral or an averaged line
    amounts: Amounts

    @staticmethod
    def of(line: Line, model: Model) -> "WordedLine":
        stored = (getattr(line, field.name) for field in fields(Line))
        return WordedLine(*stored, place=scorecard_of(model).number_of(line), amounts=model.amounts)

    @property
    def evidence(self) -> str:
        return self.amounts.evidence(self.n_rows, self.weight, self.target_mean)

    @property
    def number_text(self) -> str:
        return self.link.effect_text(self.number, self.amounts)

    def premise(self, most_levels: int | None = None, unusual: Unusual = USUAL) -> str:
        """The conditions as text."""
        return premise_text(self.conditions, most_levels, unusual)

    def effect(self, unusual: Unusual = USUAL) -> str:
        """What it does to a row that meets the conditions. A slope's column is not named."""
        if (ramp := self.ramp) is None:
            return self.number_text
        if self.is_stretch:
            ends = [(self.value_at(knot), value_text(ramp.column, knot)) for knot in (ramp.low, ramp.high)]
            return "from " + " to ".join(f"{self.link.effect_text(value, self.amounts)} at {x}" for value, x in ends)
        return f"{self.number_text} {count_text(ramp.column, ramp.per, ramp.pivot, ramp.low, ramp.high, unusual)}"

    def text(self, most_levels: int | None = None) -> str:
        """The line by itself."""
        lead = f"IF {self.premise(most_levels)} THEN" if self.conditions else "always"
        counted = f" {name_text(self.ramp.column)}" if self.ramp and not self.is_stretch else ""
        return f"{lead}{counted} {self.effect()} ({self.evidence})"

    def __repr__(self) -> str:
        return self.text(MOST_PRINTED)


class Lines(list[WordedLine]):
    """The lines of all the tables that were fitted and are not neutral. It prints as the whole scorecard."""

    def __init__(self, model: Model) -> None:
        self._model, self._card, self._amounts = model, scorecard_of(model), model.amounts
        self.tables = [WordedTable(model, table) for table in self._card.tables]
        super().__init__(WordedLine.of(line, model) for line in self._card.lines)

    @property
    def base_text(self) -> str:
        return self._card.link.total_text(self._card.base, self._amounts)

    @property
    def method(self) -> str:
        card = self._card
        then = f", and {card.link.verb} one line of each table" if self else ""
        whose = " for the typical row" if self and card.has_typical else ""
        return f"start at {self.base_text}{whose}{then}"

    @property
    def opening(self) -> str:
        subject = target_text(self._model)
        if self._amounts.probability:
            subject = subject[0].upper() + subject[1:]
        return f"{subject}: {self.method}"

    @property
    def closing(self) -> str:
        limits = limits_text(self._card.floor, self._card.ceiling, self._amounts)
        if self._card.link.of_odds:
            is_limited = self._card.floor > _UNSEEN_LIMIT or self._card.ceiling < 1 - _UNSEEN_LIMIT
            return f"The probability is odds / (1 + odds){f', {limits}' * is_limited}."
        return f"The result is {limits}."

    def text(self, most_levels: int | None = None, most_tables: int | None = None) -> str:
        blocks = [table.cells(most_levels) for table in self.tables[:most_tables]]
        rows = [row for block in blocks for row in ([""] * len(block[0]), *block)]
        body = [row.rstrip() for row in aligned(rows, "><>>>")] + [""] if rows else []
        if len(blocks) < len(self.tables):
            body += [f"... and {counted(len(self.tables) - len(blocks), 'more table')}.", ""]
        notes = [self.closing]
        if any(len(table.columns) > 1 for table in self.tables):
            notes.append("A row that meets no line of a table takes nothing from it.")
        if any(line.is_stretch for line in self):
            notes.append("On a curve, a line's rows are those from it to the next value toward the typical one.")
        if any(line.limits for line in self):
            notes.append("Limits are against the typical row, and hold for the bands as they were chosen.")
        return "\n".join([self.opening, *body, *notes])

    def to_frame(self) -> "pl.DataFrame":
        """A Polars table. A step has a `value`; a slope has a `column` and a `slope` for each 1 of it."""
        import polars as pl

        ramps = [line.ramp for line in self]
        columns = [
            pl.Series("line", [line.place for line in self], pl.Int64),
            pl.Series("conditions", [line.premise(MOST_PRINTED) for line in self], pl.String),
            pl.Series("column", [ramp and ramp.column.name for ramp in ramps], pl.String),
            pl.Series("effect", [line.effect() for line in self], pl.String),
            pl.Series("value", [line.value for line in self], pl.Float64),
            pl.Series("slope", [line.slope for line in self], pl.Float64),
            *(
                pl.Series(name, [ramp and getattr(ramp, name) for ramp in ramps], pl.Float64)
                for name in ("pivot", "low", "high")
            ),
            pl.Series("n_rows", [line.n_rows for line in self], pl.Int64),
        ]
        if self._amounts.exposed:
            columns.append(pl.Series("events", [line.target_mean * line.weight for line in self], pl.Float64))
            columns.append(pl.Series("exposure", [line.weight for line in self], pl.Float64))
        return pl.DataFrame(columns)

    def __repr__(self) -> str:
        return self.text(MOST_PRINTED)
