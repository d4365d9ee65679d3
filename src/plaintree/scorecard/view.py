"""A scorecard as text, and its part of the report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from plaintree.model.amounts import share_text
from plaintree.model.conditions import Condition, Range, limits_text, step_text
from plaintree.model.fitted import Model
from plaintree.scorecard.counting import lines_taken
from plaintree.scorecard.effects import COLOURS, LEADING, effects_of, span_of
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import scorecard_of
from plaintree.table.predictions import Predictions
from plaintree.text import MOST_PRINTED
from plaintree.views.view import FIT_LEVELS, LEAST_GROUP, LEVELS_IN_A_SENTENCE, Slots, View, condition_wording

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

#: `fit` prints the tables that start within this many rows, so as to stay near one screen.
_FIT_ROWS = 24
#: Finding the lines that apply takes 16 bytes for each table and row.
_BATCH_ROWS = 100_000


class ScorecardView(View):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.card, self.lines = scorecard_of(model), Lines(model)

    def text(self, node: int = 0, levels: int | None = None) -> str:
        return str(self.lines)

    def listing(self, node: int = 0) -> str:
        return "\n".join(f"[{line.place}] {line}" for line in self.lines)

    def top_text(self) -> str:
        heights = [len(table.cells(FIT_LEVELS)) + 1 for table in self.lines.tables]
        n_tables = sum(start < _FIT_ROWS for start in np.cumsum([0, *heights])[:-1].tolist())
        rest = "\nplaintree show MODEL prints every table." * (n_tables < len(heights))
        return self.lines.text(FIT_LEVELS, n_tables) + rest

    def extremes(self) -> list[str]:
        card = self.card
        steps = [line for line in self.lines if line.conditions and not line.ramp]
        steps = [line for line in steps if line.n_rows >= LEAST_GROUP * card.n_rows] or steps
        steps.sort(key=lambda line: line.number)
        largest = [("Up", line) for line in steps[-1:] if line.number > card.link.neutral]
        largest += [("Down", line) for line in steps[:1] if line.number < card.link.neutral]
        return [
            f"{word}: {'odds ' * card.link.of_odds}{line.number_text} where {line.premise(LEVELS_IN_A_SENTENCE)} "
            f"({share_text(line.n_rows / card.n_rows)} of rows)."
            for word, line in largest
        ]

    def reasons(self, predictions: Predictions) -> "list[pl.Series]":
        """For each row, the numbers of the lines that apply to it, as in `1, 4, 7`."""
        import polars as pl

        card, table = self.card, predictions.table
        if not card.lines:
            return [pl.repeat(None, table.n_rows, dtype=pl.String, eager=True).alias("lines")]
        pieces = []
        numbers = [pl.Series([*map(card.number_of, each.lines), None], dtype=pl.Int32) for each in card.tables]
        for start in range(0, max(table.n_rows, 1), _BATCH_ROWS):
            taken, _ = lines_taken(card, table.take(np.arange(start, min(start + _BATCH_ROWS, table.n_rows))))
            found = [pl.lit(own.gather(places)) for own, places in zip(numbers, taken, strict=True)]
            pieces.append(pl.select(lines=pl.concat_str(found, separator=", ", ignore_nulls=True)))
        return [pl.concat(pieces).to_series()]

    def plot(self) -> "Figure":
        from plaintree.scorecard.plot import plot_effects

        return plot_effects(self.model)

    def template_data(self) -> dict[str, Any]:
        return {"lines": self.lines, "effects": effects_of(self.model), "colours": COLOURS, "most_levels": MOST_PRINTED}

    def script_data(self, slots: Slots) -> dict[str, Any]:
        card, lines, effects = self.card, self.lines, effects_of(self.model)

        def test(condition: Condition) -> dict[str, Any]:
            common = {
                "slot": slots[condition.column.name],
                "missing": bool(condition.missing),
                "wording": condition_wording(condition),
            }
            if isinstance(condition, Range):
                ends = {"low": float(condition.low), "high": float(condition.high)}
                return common | ends | {"only_missing": bool(condition.only_missing)}
            return common | {"codes": sorted(map(int, condition.codes)), "negated": bool(condition.negated)}

        described = []
        for line in lines:
            entry = {"conditions": list(map(test, line.conditions)), "number": float(line.number), "ramp": None}
            if ramp := line.ramp:
                step = f"{line.number_text} {step_text(ramp.column, ramp.per, ramp.pivot)}"
                numbers = {name: float(getattr(ramp, name)) for name in ("low", "high", "pivot", "per")}
                entry["ramp"] = {"slot": slots[ramp.column.name], "step": step, **numbers}
            described.append(entry)
        curves = [
            {
                "slot": slots[effect.column.name],
                "x": effect.x,
                "series": [series.values for series in effect.series],
                "span": span_of([*effects[:LEADING], effect], bool(effect.bars)),
            }
            for effect in effects
        ]
        return {
            **{name: float(getattr(card, name)) for name in ("base", "floor", "ceiling")},
            "link": card.link.name,
            "base_text": lines.base_text,
            "limits": limits_text(card.floor, card.ceiling, self.model.amounts),
            "lines": described,
            "effects": curves,
            "colours": COLOURS,
        }
