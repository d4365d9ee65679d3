"""A scorecard's lines in words, each nested under the conditions that it shares with the one before."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, NamedTuple

from plaintree.model.amounts import Amounts, name_text
from plaintree.model.conditions import USUAL, Condition, Unusual, condition_text, count_text, limits_text, premise_text
from plaintree.model.fitted import Model, target_text
from plaintree.scorecard.model import Line, scorecard_of
from plaintree.text import MOST_PRINTED, aligned, wrapped

if TYPE_CHECKING:
    import polars as pl

#: Characters of a condition before its set wraps.
_CONDITION_WIDTH = 52


@dataclass(frozen=True, slots=True, repr=False, kw_only=True)
class WordedLine(Line):
    """A line that can say what it does."""

    place: int  # on the scorecard, from 1
    amounts: Amounts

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
        return f"{self.number_text} {count_text(ramp.column, ramp.per, ramp.pivot, ramp.low, ramp.high, unusual)}"

    def text(self, most_levels: int | None = None) -> str:
        """The line by itself."""
        lead = f"IF {self.premise(most_levels)} THEN" if self.conditions else "always"
        counted = f" {name_text(self.ramp.column)}" if self.ramp else ""
        return f"{lead}{counted} {self.effect()} ({self.evidence})"

    def __repr__(self) -> str:
        return self.text(MOST_PRINTED)


class Entry(NamedTuple):
    """One row of a printed scorecard. It applies together with the rows under which it is nested."""

    depth: int
    condition: Condition | None  # None for a slope, which names its column instead
    line: WordedLine | None  # None for a condition that only heads other lines

    def subject(self, most_levels: int | None = None) -> str:
        if self.condition:
            text = condition_text(self.condition, most_levels)
        else:
            text = name_text(self.line.ramp.column) if self.line and self.line.ramp else "always"
        return f"and {text}" if self.depth else text


class Lines(list[WordedLine]):
    """The lines of a scorecard, in order. It prints as the whole scorecard."""

    def __init__(self, model: Model) -> None:
        self._model, self._card, self._amounts = model, scorecard_of(model), model.amounts
        super().__init__(
            WordedLine(*(getattr(line, field.name) for field in fields(Line)), place=place, amounts=model.amounts)
            for place, line in enumerate(self._card.lines, 1)
        )

    @property
    def base_text(self) -> str:
        return self._card.link.total_text(self._card.base, self._amounts)

    @property
    def opening(self) -> str:
        then = f", and {self._card.link.verb} every line that applies" if self else ""
        subject = target_text(self._model)
        if self._amounts.probability:
            subject = subject[0].upper() + subject[1:]
        return f"{subject}: start at {self.base_text}{then}"

    @property
    def closing(self) -> str:
        limits = limits_text(self._card.floor, self._card.ceiling, self._amounts)
        if self._card.link.of_odds:
            return f"The probability is odds / (1 + odds), {limits}."
        return f"The result is {limits}."

    def entries(self) -> Iterator[Entry]:
        above: tuple[Condition, ...] = ()
        for line in self:
            heads = line.conditions if line.ramp else line.conditions[:-1]
            shared = 0
            while shared < min(len(heads), len(above)) and heads[shared] == above[shared]:
                shared += 1
            for depth in range(shared, len(heads)):
                yield Entry(depth, heads[depth], None)
            is_step = line.conditions and not line.ramp
            yield Entry(len(heads), line.conditions[-1] if is_step else None, line)
            above = line.conditions

    def text(self, most_levels: int | None = None, most_lines: int | None = None) -> str:
        rows = []
        for entry in self.entries():
            indent, line = "  " * entry.depth, entry.line
            *first, last = wrapped(entry.subject(most_levels), _CONDITION_WIDTH, indent, indent + "      ")
            block = [["", text, ""] for text in (*first, last)]
            if line:
                block[0][0] = str(line.place)
                block[-1][2] = line.effect() + (f" ({line.evidence})" if line.conditions else "")
            rows += block
            if line and line.place == most_lines and most_lines < len(self):
                rows.append(["", f"... {len(self) - most_lines:,} more", ""])
                break
        table = [f" {row}" for row in aligned(rows, "><<")] if rows else []
        return "\n".join([self.opening, *table, self.closing])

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
