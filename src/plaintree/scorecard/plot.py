"""A picture of a scorecard: a panel for each column, with the curves on one scale and the bars on another."""

import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.dates import AutoDateLocator, num2date
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from plaintree.model import dates
from plaintree.model.amounts import Amounts, value_text
from plaintree.model.columns import Column
from plaintree.model.fitted import Model, target_text
from plaintree.model.rounding import to_digits
from plaintree.scorecard.effects import COLOURS, LEADING, Effect, effect_text, effects_of, span_of
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import scorecard_of
from plaintree.text import counted
from plaintree.views.drawing import EDGE, INK, MARGIN, MUTED, TITLE_SIZE, broken, sheet, width_of, write

_ACROSS = 3
_PANEL_WIDTH, _GAP, _HEADER, _CURVE_HEIGHT = 290.0, 30.0, 70.0, 104.0
_SMALL, _SMALL_LINE, _BAR_ROW = 7.5, 9.5, 13.0
#: Room for a panel's title, for the values under a curve, and beside a curve or the bars for their labels.
_TITLE, _UNDER_CURVE, _BESIDE_CURVE, _BESIDE_BARS = 20.0, 16.0, 50.0, 160.0


class _Scale(NamedTuple):
    """The amounts or factors that the panels span."""

    low: float
    high: float
    amounts: Amounts

    def share(self, value: Any) -> Any:
        return (value - self.low) / (self.high - self.low)


class _Panel:
    def __init__(self, effect: Effect, scale: _Scale) -> None:
        self.effect, self.scale = effect, scale
        self.labels = [broken(label, _BESIDE_BARS - 6, _SMALL, 8) or [""] for label in effect.bars]
        self.rows = [max(_BAR_ROW, _SMALL_LINE * len(label) + 3) for label in self.labels]
        self.key = [
            (colour, line)
            for colour, series in zip(COLOURS, effect.series, strict=False)
            for line in self._lines(series.label)
        ]
        self.key = self.key if len(effect.series) > 1 else []
        self.key += [(MUTED, line) for line in self._lines(effect.note)]
        self.body = sum(self.rows) + 4 if effect.bars else _CURVE_HEIGHT + _UNDER_CURVE
        self.height = _TITLE + self.body + _SMALL_LINE * len(self.key)

    def draw(self, axes: Any, left: float, top: float) -> None:
        write(axes, left, top + 5, broken(self.effect.title, 0.85 * _PANEL_WIDTH, most_lines=1)[0], weight="bold")
        (self._draw_bars if self.effect.bars else self._draw_curves)(axes, left, top + _TITLE)
        for row, (ink, line) in enumerate(self.key):
            write(axes, left, top + _TITLE + self.body + _SMALL_LINE * (row + 0.6), line, ink, size=_SMALL)

    @staticmethod
    def _lines(text: str) -> list[str]:
        return broken(text, _PANEL_WIDTH, _SMALL, 2)

    def _draw_curves(self, axes: Any, left: float, top: float) -> None:
        effect, scale = self.effect, self.scale
        start, right, bottom = left + _BESIDE_CURVE, left + _PANEL_WIDTH, top + _CURVE_HEIGHT
        x = np.array(effect.x)

        def across(value: Any) -> Any:
            return start + (value - x[0]) / (x[-1] - x[0]) * (right - start)

        for value in _ticks(scale.low, scale.high, 5):
            y = bottom - scale.share(value) * _CURVE_HEIGHT
            axes.plot([start, right], [y, y], color=MUTED if value == effect.link.neutral else EDGE, lw=0.5)
            text = effect_text(value, effect.link, scale.amounts)
            write(axes, start - 4, y, text, MUTED, size=_SMALL, ha="right")
        taken = left
        for value, text in _column_ticks(effect.column, x[0], x[-1]):
            half = width_of(text, size=_SMALL) / 2
            if taken < across(value) - half and across(value) + half < right + _GAP / 2:
                axes.plot([across(value)] * 2, [top, bottom + 2], color=EDGE, lw=0.5)
                write(axes, across(value), bottom + 9, text, MUTED, size=_SMALL, ha="center")
                taken = across(value) + half + 6
        for colour, series in reversed(list(zip(COLOURS, effect.series, strict=False))):
            heights = bottom - scale.share(np.array(series.values)) * _CURVE_HEIGHT
            axes.plot(across(x), heights, color=colour, lw=2 if colour == COLOURS[0] else 1.2)

    def _draw_bars(self, axes: Any, left: float, top: float) -> None:
        effect, start = self.effect, left + _BESIDE_BARS
        room = _PANEL_WIDTH - _BESIDE_BARS - max(width_of(text, size=_SMALL) for text in effect.bar_texts) - 8

        def across(value: float) -> float:
            return start + self.scale.share(value) * room

        neutral = across(effect.link.neutral)
        axes.plot([neutral] * 2, [top, top + sum(self.rows)], color=MUTED, lw=0.5)
        for bar, (label, height) in enumerate(zip(self.labels, self.rows, strict=True)):
            y, length = top + height / 2, across(effect.series[0].values[bar]) - neutral
            write(axes, left, y, "\n".join(label), size=_SMALL, va="center")
            axes.add_patch(Rectangle((neutral, y - 4), length, 8, fc=COLOURS[0], lw=0))
            for colour, series in zip(COLOURS[1:], effect.series[1:], strict=False):
                if series.values[bar] != effect.series[0].values[bar]:
                    axes.plot(across(series.values[bar]), y, "o", color=colour, markersize=4)
            write(axes, left + _PANEL_WIDTH, y, effect.bar_texts[bar], INK, size=_SMALL, ha="right")
            top += height


def plot_effects(model: Model) -> Figure:
    effects, lines = effects_of(model), Lines(model)
    shown = effects[:LEADING]
    scales = {bars: _Scale(*span_of(shown, bars), model.amounts) for bars in (False, True)}
    panels = [_Panel(effect, scales[bool(effect.bars)]) for effect in shown]
    across = 2 if len(panels) in (0, 1, 2, 4) else _ACROSS
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    heights = [max(panel.height for panel in row) + 18 for row in rows]

    width = 2 * MARGIN + across * _PANEL_WIDTH + (across - 1) * _GAP
    figure, axes = sheet(width, _HEADER + sum(heights) + 6)
    combined = scorecard_of(model).link.verb
    parts = [counted(len(lines), "line"), f"start at {lines.base_text}" + f", and {combined} each effect" * bool(shown)]
    if len(effects) > len(shown):
        parts.append(f"the {len(shown)} most important of {len(effects):,} columns")
    title = broken(target_text(model), 0.8 * width, TITLE_SIZE, 1) or [""]
    write(axes, MARGIN, MARGIN + 4, title[0], weight="bold", size=TITLE_SIZE)
    write(axes, MARGIN, MARGIN + 22, "  ·  ".join(parts), MUTED)
    for number, row in enumerate(rows):
        for place, panel in enumerate(row):
            panel.draw(axes, MARGIN + place * (_PANEL_WIDTH + _GAP), _HEADER + sum(heights[:number]))
    return figure


def _ticks(low: float, high: float, most: int, whole: bool = False) -> list[float]:
    found = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
    return [to_digits(value, 6, high - low) + 0.0 for value in found if low <= value <= high]


def _column_ticks(column: Column, low: float, high: float) -> list[tuple[float, str]]:
    if column.kind != "date":
        return [(value, value_text(column, value)) for value in _ticks(low, high, 5, column.whole)]
    ends = (dates.to_datetime(end, zoned=True) for end in (low, high))
    try:
        days = AutoDateLocator(minticks=2, maxticks=6).tick_values(*ends)
        ticks = [dates.from_value(num2date(day))[0] for day in days]
    except (ValueError, OverflowError):  # A round date beside the range lies beyond the years 1 to 9999.
        ticks = [float(math.ceil(low / dates.DAY) * dates.DAY)]
    return [(tick, dates.date_text(tick)) for tick in ticks if low <= tick <= high]
