"""A scorecard as text, and its part of the report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from plaintree.model.amounts import share_text
from plaintree.model.conditions import Condition, Range, limits_text, step_text
from plaintree.model.fitted import Model
from plaintree.scorecard.counting import line_counts
from plaintree.scorecard.effects import COLOURS, LEADING, effects_of, span_of
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import scorecard_of
from plaintree.table.predictions import Predictions
from plaintree.text import MOST_PRINTED
from plaintree.views.view import FIT_LEVELS, LEAST_GROUP, LEVELS_IN_A_SENTENCE, Slots, View, condition_wording

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

#: The lines that `fit` prints, so as to stay on one screen.
_FIT_LINES = 20
#: Finding the lines that apply takes nine bytes for each line and row.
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
        rest = "\nplaintree show MODEL prints every line." * (len(self.lines) > _FIT_LINES)
        return self.lines.text(FIT_LEVELS, _FIT_LINES) + rest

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

        scorecard, table = self.card, predictions.table
        if not scorecard.lines:
            return [pl.repeat(None, table.n_rows, dtype=pl.String, eager=True).alias("lines")]
        pieces = []
        for start in range(0, table.n_rows, _BATCH_ROWS):
            applies = line_counts(scorecard, table.take(np.arange(start, min(start + _BATCH_ROWS, table.n_rows))))[0]
            numbers = [pl.when(pl.Series(marks)).then(pl.lit(str(line))) for line, marks in enumerate(applies, 1)]
            pieces.append(pl.select(lines=pl.concat_str(numbers, separator=", ", ignore_nulls=True)))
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
