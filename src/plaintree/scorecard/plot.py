"""A picture of a scorecard: its leading tables, each beside its chart."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from plaintree.model.fitted import Model, target_text
from plaintree.scorecard.charts import COLOURS, Curves, Grid, Points, chart_of
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import scorecard_of
from plaintree.scorecard.tables import WordedTable
from plaintree.text import counted
from plaintree.views.drawing import EDGE, INK, MARGIN, MUTED, TITLE_SIZE, broken, sheet, width_of, write
from plaintree.views.view import FIT_LEVELS

#: The tables that are drawn, the entries of each, and the lines of text that an entry's label may take.
_LEADING, _MOST_ENTRIES, _LABEL_LINES = 6, 24, 6
_SMALL, _SMALL_LINE, _PADDING = 7.5, 9.5, 4.0
_LABEL_WIDTH, _CHART_WIDTH, _GAP = 230.0, 330.0, 16.0
#: The heights of the picture's heading, a table's heading, a low curve, its bars, and the labels of an axis.
_HEADER, _HEADING, _CURVE, _BARS, _TICKS = 62.0, 18.0, 96.0, 12.0, 14.0
_GRID_ROW, _GRID_LABELS = 2 * _SMALL_LINE + _PADDING, 90.0
#: The opacity of the limits about a curve, and of a grid's strongest cell.
_BAND, _STRONGEST = 0.16, 0.5


class _Panel:
    def __init__(self, model: Model, table: WordedTable) -> None:
        self.table, self.chart = table, chart_of(model, table)
        self.neutral = scorecard_of(model).link.neutral
        self.entries = table.entries_listing(FIT_LEVELS)[:_MOST_ENTRIES]
        self.labels = [broken(entry.label, _LABEL_WIDTH, _SMALL, _LABEL_LINES) for entry in self.entries]
        self.figures = [table.headings, *map(table.figures, self.entries)]
        #: Of each entry, and the foot of the last, from the top of the panel.
        self.tops = list(accumulate((_SMALL_LINE * len(label) + _PADDING for label in self.labels), initial=_HEADING))
        self.curve_height = min(max(self.tops[-1] - _HEADING - _BARS - _TICKS, _CURVE), 2 * _CURVE)
        chart_height = 0.0
        if isinstance(self.chart, Curves):
            chart_height = self.curve_height + _BARS + 2 * _TICKS
        elif isinstance(self.chart, Grid):
            chart_height = _GRID_ROW * (len(self.chart.rows) + 1) + _PADDING
        self.height = max(self.tops[-1] + _TICKS, _HEADING + chart_height) + _GAP

    def draw(self, axes: Any, top: float, edges: list[float]) -> None:
        """`edges` are where the values, the limits and the rows end."""
        self._draw_table(axes, top, edges)
        left = edges[-1] + 2 * _GAP
        if isinstance(self.chart, Points):
            self._draw_points(axes, self.chart, left, top)
        elif isinstance(self.chart, Curves):
            self._draw_curve(axes, self.chart, left, top + _HEADING)
        else:
            _draw_grid(axes, self.chart, left, top + _HEADING)

    def _middles(self, top: float) -> list[float]:
        return [top + (upper + lower) / 2 for upper, lower in pairwise(self.tops)]

    def _draw_table(self, axes: Any, top: float, edges: list[float]) -> None:
        write(axes, MARGIN, top + 6, broken(self.table.title, 0.9 * _LABEL_WIDTH, most_lines=1)[0], weight="bold")
        axes.plot([MARGIN, edges[-1]], [top + _HEADING - 3] * 2, color=EDGE, lw=0.5)
        middles = self._middles(top)
        for y, figures, ink in zip([top + 6, *middles], self.figures, [MUTED, *[INK] * len(middles)], strict=True):
            for edge, text, own in zip(edges, figures, (ink, MUTED, MUTED), strict=True):
                write(axes, edge, y, text, own, size=_SMALL, ha="right")
        is_keyed = isinstance(self.chart, Curves) and self.chart.has_groups
        for place, (y, label) in enumerate(zip(middles, self.labels, strict=True)):
            write(axes, MARGIN, y, "\n".join(label), size=_SMALL, va="center")
            if is_keyed:
                axes.plot(MARGIN - 7, y, "s", color=COLOURS[place % len(COLOURS)], markersize=5)
        if n_hidden := len(self.table.entries) - len(self.entries):
            write(axes, MARGIN, top + self.tops[-1] + 6, f"... and {n_hidden:,} more", MUTED, size=_SMALL)

    def _draw_points(self, axes: Any, chart: Points, left: float, top: float) -> None:
        def across(value: float) -> float:
            return left + chart.scale.share(value) * (_CHART_WIDTH - _GAP)

        for value, _ in chart.scale.ticks:
            ink = MUTED if value == self.neutral else EDGE
            axes.plot([across(value)] * 2, [top + _HEADING - 3, top + self.tops[-1]], color=ink, lw=0.5)
        _write_along(axes, left - _GAP, [(across(value), text) for value, text in chart.scale.ticks], top + 6)
        for y, point in zip(self._middles(top), chart.points, strict=False):
            axes.plot([across(point.low), across(point.high)], [y, y], color=COLOURS[0], lw=1.2)
            axes.plot(across(point.effect), y, "o", color=COLOURS[0], markersize=4.5)

    def _draw_curve(self, axes: Any, chart: Curves, left: float, top: float) -> None:
        start = left + max(width_of(text, size=_SMALL) for _, text in chart.scale.ticks)
        right, bottom = left + _CHART_WIDTH - _GAP, top + self.curve_height

        def across(value: float) -> float:
            return start + _PADDING + chart.across.share(value) * (right - start - _PADDING)

        def up(value: float) -> float:
            return bottom - chart.scale.share(value) * self.curve_height

        for value, text in chart.scale.ticks:
            axes.plot([start, right], [up(value)] * 2, color=MUTED if value == self.neutral else EDGE, lw=0.5)
            write(axes, start - _PADDING, up(value), text, MUTED, size=_SMALL, ha="right")
        for value, _ in chart.across.ticks:
            axes.plot([across(value)] * 2, [top, bottom + _BARS + _PADDING], color=EDGE, lw=0.5)
        for low, high, height in chart.bars:
            corner = across(low), bottom + _BARS + _PADDING
            axes.add_patch(Rectangle(corner, across(high) - across(low), -height * _BARS, fc=EDGE, ec="white", lw=0.5))
        for piece in chart.pieces:
            x = [across(point.x) for point in piece.points]
            effects, lows, highs = zip(*(map(up, point[:3]) for point in piece.points), strict=True)
            if piece.label:
                axes.plot(x * 2, [*lows, *highs], color=piece.colour, lw=1.2)
                axes.plot(x, effects, "o", color=piece.colour, markersize=4.5)
            else:
                axes.fill_between(x, lows, highs, color=piece.colour, alpha=_BAND, lw=0)
                axes.plot(x, effects, color=piece.colour, lw=1.8)
        _write_along(
            axes,
            left - _GAP,
            sorted((across(each.points[0].x), each.label) for each in chart.pieces if each.label),
            top - 12,
        )
        _write_along(
            axes, left - _GAP, [(across(value), text) for value, text in chart.across.ticks], bottom + _BARS + 12
        )
        title = broken(chart.title, right - start, _SMALL, 1)[0]
        write(axes, (start + right) / 2, bottom + _BARS + 23, title, MUTED, size=_SMALL, ha="center")


def _draw_grid(axes: Any, grid: Grid, left: float, top: float) -> None:
    width = (_CHART_WIDTH - _GRID_LABELS) / len(grid.headings)

    def label(text: str, x: float, row: float, room: float, ink: str = INK, most_lines: int = 2) -> None:
        lines = "\n".join(broken(text, room - _PADDING, _SMALL, most_lines))
        write(axes, x + room / 2, top + _GRID_ROW * (row + 0.5), lines, ink, size=_SMALL, ha="center", va="center")

    label(grid.titles[0], left, 0, _GRID_LABELS, MUTED)
    label(grid.titles[1], left + _GRID_LABELS, -1, _CHART_WIDTH - _GRID_LABELS, MUTED, 1)
    for place, heading in enumerate(grid.headings):
        label(heading, left + _GRID_LABELS + place * width, 0, width)
    for row, (heading, cells) in enumerate(grid.rows, 1):
        label(heading, left, row, _GRID_LABELS)
        for place, cell in enumerate(cells):
            x, fill = left + _GRID_LABELS + place * width, COLOURS[cell.strength < 0]
            corner, wash = (x, top + _GRID_ROW * row), to_rgba(fill, _STRONGEST * abs(cell.strength))
            axes.add_patch(Rectangle(corner, width, _GRID_ROW, fc=wash, ec=EDGE, lw=0.5))
            label(cell.text, x, row, width, INK if cell.line else MUTED)


def _write_along(axes: Any, taken: float, labels: Iterable[tuple[float, str]], y: float) -> None:
    """Rightward from `taken`, leaving out any that would run into the one before, or off the sheet."""
    edge = axes.get_xlim()[1]
    for x, text in labels:
        half = width_of(text, size=_SMALL) / 2 + _PADDING / 2
        if taken < x - half and x + half < edge:
            write(axes, x, y, text, MUTED, size=_SMALL, ha="center")
            taken = x + half


def plot_tables(model: Model) -> Figure:
    lines = Lines(model)
    panels = [_Panel(model, table) for table in lines.tables[:_LEADING]]
    figures = [row for panel in panels for row in panel.figures] or [["", "", ""]]
    widths = [_GAP + max(width_of(text, size=_SMALL) for text in texts) for texts in zip(*figures, strict=True)]
    edges = list(accumulate(widths, initial=MARGIN + _LABEL_WIDTH))[1:]
    width = edges[-1] + 2 * _GAP + _CHART_WIDTH + MARGIN
    tops = list(accumulate((panel.height for panel in panels), initial=_HEADER))

    figure, axes = sheet(width, tops[-1])
    tables = counted(len(lines.tables), "table")
    if len(panels) < len(lines.tables):
        tables = f"the first {len(panels)} of {tables}"
    title = broken(target_text(model), 0.8 * width, TITLE_SIZE, 1) or [""]
    write(axes, MARGIN, MARGIN + 4, title[0], weight="bold", size=TITLE_SIZE)
    write(axes, MARGIN, MARGIN + 22, f"{lines.method}  ·  {tables}", MUTED)
    for panel, top in zip(panels, tops, strict=False):
        panel.draw(axes, top, edges)
    return figure
