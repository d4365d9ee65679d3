"""A scorecard as text, and its part of the report."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plaintree.model.amounts import name_text, share_text, value_text
from plaintree.model.conditions import Condition, Phrase, Range, joined, limits_text, phrase, step_text
from plaintree.model.fitted import Model
from plaintree.model.rounding import to_digits
from plaintree.scorecard.charts import Chart, Curves, chart_of, point_at, span_of
from plaintree.scorecard.counting import lines_taken
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import Line, scorecard_of
from plaintree.scorecard.tables import WordedTable, band_text
from plaintree.table.predictions import Predictions
from plaintree.text import counted
from plaintree.views.view import FIT_LEVELS, LEAST_GROUP, LEVELS_IN_A_SENTENCE, Slots, View

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

#: `fit` prints the first table and those that end within this many rows, so as to stay on one screen.
_FIT_ROWS = 20
#: Finding the lines that apply takes 16 bytes for each table and row.
_BATCH_ROWS = 100_000


class _Reach(NamedTuple):
    """What a step does, or a slope at one of its ends."""

    effect: float
    table: WordedTable
    line: Line
    x: float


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
        n_tables = max(1, int((np.cumsum(heights) <= _FIT_ROWS).sum()))
        rest = "\nplaintree show MODEL prints every table." * (n_tables < len(heights))
        return self.lines.text(FIT_LEVELS, n_tables) + rest

    def make_up(self) -> list[str]:
        tables = self.lines.tables
        if not (tables and self.card.has_typical):
            return []
        effects = [self.card.link.neutral, *(reach.effect for reach in self._reaches(tables[0]))]
        span = f"runs from {self._effect_text(min(effects))} to {self._effect_text(max(effects))}"
        if len(tables) == 1:
            return [f"Its one table, of {tables[0].title}, {span}."]
        return [f"Of its {counted(len(tables), 'table')}, that of {tables[0].title} matters most: it {span}."]

    def extremes(self) -> list[str]:
        """A pair only corrects the tables of its columns, so it is named where there is nothing else."""
        card = self.card
        reaches = [reach for table in self.lines.tables for reach in self._reaches(table)]
        reaches = [reach for reach in reaches if len(reach.table.columns) == 1] or reaches
        reaches = [reach for reach in reaches if reach.line.n_rows >= LEAST_GROUP * card.n_rows] or reaches
        reaches.sort(key=lambda reach: reach.effect)
        largest = [("Up", reach) for reach in reaches[-1:] if reach.effect > card.link.neutral]
        largest += [("Down", reach) for reach in reaches[:1] if reach.effect < card.link.neutral]
        return [
            f"{word}: the table of {reach.table.title} gives {self._effect_text(reach.effect)} "
            f"where {self._where(reach)}."
            for word, reach in largest
        ]

    @staticmethod
    def _reaches(table: WordedTable) -> list[_Reach]:
        reaches = []
        for line in table.stored.lines:
            ends = [0.0]
            if ramp := line.ramp:
                ends = np.clip([ramp.low, ramp.high], *span_of(line, ramp.column)).tolist()
            reaches += [_Reach(point_at(line, x).effect, table, line, x) for x in ends if np.isfinite(x)]
        return [reach for reach in reaches if reach.line.is_counted]

    def _effect_text(self, effect: float) -> str:
        """A number of the card is exact, and one along a slope has the digits of a prediction."""
        link, amounts = self.card.link, self.model.amounts
        stored = {number for line in self.card.lines for number in (line.start, line.number)}
        if effect not in stored:
            effect = to_digits(effect, 3, effect) if link.multiplies else amounts.rounded(effect)
        return "odds " * link.of_odds + link.effect_text(effect, amounts)

    def _where(self, reach: _Reach) -> str:
        line, ramp = reach.line, reach.line.ramp
        others = [each for each in line.conditions if not ramp or each.column.name != ramp.column.name]
        phrases = [phrase(condition, LEVELS_IN_A_SENTENCE) for condition in others]
        share = share_text(line.n_rows / self.card.n_rows)
        if ramp is None:
            return f"{joined(phrases)} ({share} of rows)"
        is_cliff = any(
            span_of(other, ramp.column)[0] == reach.x and point_at(other, reach.x).effect != reach.effect
            for other in reach.table.stored.lines
        )
        value = "just under " * is_cliff + value_text(ramp.column, reach.x)
        where = joined([*phrases, Phrase(f"{name_text(ramp.column)} is {value}")])
        return f"{where} (a stretch with {share} of rows)" if line.is_stretch else where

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
        from plaintree.scorecard.plot import plot_tables

        return plot_tables(self.model)

    def template_data(self) -> dict[str, Any]:
        places = {id(line): place for table in self.card.tables for place, line in enumerate(table.lines)}
        return {
            "card": self.card,
            "lines": self.lines,
            "charts": [(table, chart_of(self.model, table)) for table in self.lines.tables],
            "place_of": lambda line: places[id(line)] if line else -1,
        }

    def script_data(self, slots: Slots) -> dict[str, Any]:
        card = self.card
        tables = [
            {
                "lines": [self._line_data(line, slots) for line in table.stored.lines],
                "curve": _curve_data(chart_of(self.model, table), slots),
            }
            for table in self.lines.tables
        ]
        return {
            **{name: float(getattr(card, name)) for name in ("base", "floor", "ceiling")},
            **{name: getattr(card.link, name) for name in ("multiplies", "of_odds", "neutral")},
            "has_typical": card.has_typical,
            "limits": limits_text(card.floor, card.ceiling, self.model.amounts),
            "tables": tables,
        }

    def _line_data(self, line: Line, slots: Slots) -> dict[str, Any]:
        data = {
            "place": self.card.number_of(line),
            "conditions": [_condition_data(condition, slots) for condition in line.conditions],
            "number": float(line.number),
            "averaged": line.averaged,
        }
        if (ramp := line.ramp) is None:
            return data
        numbers = {name: float(getattr(ramp, name)) for name in ("low", "high", "pivot", "per")}
        numbers |= {"start": float(line.start), "change": float(line.change)}
        link, amounts = self.card.link, self.model.amounts
        if line.is_stretch and len(line.columns) == 1:
            inner, outer = (
                f"{link.effect_text(line.value_at(knot), amounts)} at {value_text(ramp.column, knot)}"
                for knot in ((ramp.low, ramp.high) if ramp.per > 0 else (ramp.high, ramp.low))
            )
            wording = {"way": f"from {inner} to {outer}"}
        else:
            wording = {
                "step": f"{link.effect_text(line.number, amounts)} {step_text(ramp.column, ramp.per, ramp.pivot)}"
            }
        return data | {"ramp": {"slot": slots[ramp.column.name], **numbers, **wording}}


def _condition_data(condition: Condition, slots: Slots) -> dict[str, Any]:
    common = {
        "slot": slots[condition.column.name],
        "missing": bool(condition.missing),
        "band": None if condition.column.kind == "categorical" else band_text(condition, None),
    }
    if isinstance(condition, Range):
        ends = {"low": float(condition.low), "high": float(condition.high)}
        return common | ends | {"only_missing": bool(condition.only_missing)}
    return common | {"codes": sorted(map(int, condition.codes)), "negated": bool(condition.negated)}


def _curve_data(chart: Chart, slots: Slots) -> dict[str, Any] | None:
    """What it takes to mark a row on a curve."""
    if not isinstance(chart, Curves):
        return None
    return {
        "slot": slots[chart.column.name],
        "ends": chart.ends,
        "beside": [piece.points[0].x if piece.label else None for piece in chart.pieces],
        "across": asdict(chart.across),
        "up": asdict(chart.scale),
    }
