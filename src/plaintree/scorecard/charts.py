"""The chart of each table, for the report and the picture to draw. It is made of the table's own lines.

A table with slopes is a `Curves`, the steps of a pair are a `Grid`, and any other table is `Points`.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

from plaintree.model import dates
from plaintree.model.amounts import name_text, value_text
from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Levels, Range
from plaintree.model.fitted import Model
from plaintree.scorecard.model import Line, Ramp, Scorecard, scorecard_of
from plaintree.scorecard.tables import WordedTable, band_text
from plaintree.views.scales import Scale, column_ticks, effect_scale

#: For the slopes of a pair, in turn. All other marks take the first.
COLOURS = ("#2f7fc1", "#d9730d", "#2e9367", "#b04fc4", "#d43f5e", "#17a2b0", "#a08a1c", "#7a6ff0", "#9c6b4e")
#: In spans of a curve's knots: how far a band that has no end is drawn, and the widest that is drawn whole.
_OVERHANG, _WIDEST_BAND = 0.12, 2.0
#: In the same unit: the room for each point that stands beside a curve.
_BESIDE = 0.2
#: The levels that a heading of a grid lists. The table beside it has them all.
_GRID_LEVELS = 3


class Point(NamedTuple):
    """An effect with its 95% limits, which equal it where there are none."""

    effect: float
    low: float
    high: float
    x: float = 0.0  # on a curve


@dataclass(frozen=True)
class Points:
    """One for each of the table's entries."""

    kind: ClassVar[str] = "points"
    scale: Scale
    points: list[Point]


class Piece(NamedTuple):
    """One line of a table, which is straight between its points on the chart's scale.

    A gap or a special code has a single point, which stands beside the curve under a `label`.
    """

    line: Line
    points: list[Point]
    colour: str
    label: str = ""


@dataclass(frozen=True)
class Curves:
    kind: ClassVar[str] = "curve"
    scale: Scale
    column: Column
    across: Scale
    ends: tuple[float, float]  # of the values that are drawn; beyond them is the room for single points
    pieces: list[Piece]  # one for each line
    has_groups: bool  # whether its lines are for different rows at the same value, and so differ in colour

    @property
    def title(self) -> str:
        return name_text(self.column)

    @property
    def bars(self) -> list[tuple[float, float, float]]:
        """For the rows of each piece along the curve: its ends, and its height as a share of the greatest."""
        along = [piece for piece in self.pieces if piece.line.n_rows and not piece.label]
        if self.has_groups or len(along) < 2:
            return []
        most = max(piece.line.n_rows for piece in along)
        return [(piece.points[0].x, piece.points[-1].x, piece.line.n_rows / most) for piece in along]


class Cell(NamedTuple):
    line: Line | None
    text: str
    strength: float  # its effect as a share of the largest, from -1 to 1


@dataclass(frozen=True)
class Grid:
    kind: ClassVar[str] = "grid"
    titles: tuple[str, str]  # of the columns that run down and across
    headings: list[str]
    rows: list[tuple[str, list[Cell]]]


Chart = Points | Curves | Grid


def chart_of(model: Model, table: WordedTable) -> Chart:
    lines, card = table.stored.lines, scorecard_of(model)

    def scale_for(points: list[Point]) -> Scale:
        return effect_scale([value for point in points for value in point[:3]], card.link, model.amounts)

    if ramps := [line.ramp for line in lines if line.ramp]:
        column = ramps[0].column
        ends = _drawn_ends(lines, ramps, card.typical[card.places[column.name]])
        has_groups = len(table.columns) > 1 and len(lines) > 1
        pieces = _pieces(lines, column, ends, has_groups)
        points = [point for piece in pieces for point in piece.points]
        taken = [*ends, *(point.x for point in points)]
        across = Scale(min(taken), max(taken), column_ticks(column, *ends))
        return Curves(scale_for(points), column, across, ends, pieces, has_groups)
    if len(table.columns) == 2:
        return _grid(model, table)
    points = [Point(entry.value, *(entry.limits or (entry.value, entry.value))) for entry in table.entries]
    return Points(scale_for(points), points)


def span_of(line: Line, column: Column) -> tuple[float, float]:
    """The values of a column with an order that the line takes. Where it takes only gaps, both are infinite."""
    own = next((each for each in line.conditions if each.column.name == column.name), None)
    return (own.low, own.high) if isinstance(own, Range) else (-math.inf, math.inf)


def point_at(line: Line, x: float) -> Point:
    """A slope's limits widen from those of its start to those of its number, as its effect does."""
    limits = line.limits or (line.number, line.number)
    if (ramp := line.ramp) is None:
        return Point(line.number, *limits, x)
    count = 0.0 if math.isnan(x) else (min(max(x, ramp.low), ramp.high) - ramp.pivot) / ramp.per
    starts, link = (line.start, *(line.start_limits or (line.start, line.start))), line.link
    effect, low, high = (
        link.combined(link.repeated(start, 1 - count), link.repeated(number, count))
        for start, number in zip(starts, (line.number, *limits), strict=True)
    )
    return Point(effect, min(low, high), max(low, high), x)


def _drawn_ends(lines: tuple[Line, ...], ramps: list[Ramp], typical: float) -> tuple[float, float]:
    """The outer knots, or beyond them the bands that join on. A card does not know how far the last band's rows go."""
    column, low, high = ramps[0].column, min(ramp.low for ramp in ramps), max(ramp.high for ramp in ramps)
    span = high - low
    bands = sorted(span_of(line, column) for line in lines if line.conditions and not line.ramp)
    bands = [band for band in bands if math.isfinite(band[0]) or math.isfinite(band[1])]
    for start, end in bands:
        if start == high:
            high = end if end - start <= _WIDEST_BAND * span else high + _OVERHANG * span
    for start, end in reversed(bands):
        if end == low:
            overhung = low - _OVERHANG * span
            # Most columns hold nothing below zero but special codes.
            low = start if end - start <= _WIDEST_BAND * span else max(overhung, 0.0) if low >= 0 else overhung
    if low - _WIDEST_BAND * span <= typical <= high + _WIDEST_BAND * span:
        low, high = min(low, typical), max(high, typical)
    if column.kind == "date":
        return max(low, dates.EARLIEST), min(high, dates.LATEST - dates.DAY)
    return low, high


def _pieces(lines: tuple[Line, ...], column: Column, ends: tuple[float, float], has_groups: bool) -> list[Piece]:
    low, high = ends
    room = _BESIDE * (high - low) or 1.0
    n_before, n_after = sum(span_of(line, column)[1] <= low for line in lines), 0
    pieces = []
    for place, line in enumerate(lines):
        colour = COLOURS[place % len(COLOURS) if has_groups else 0]
        start, end = span_of(line, column)
        if end <= low:
            point = point_at(line, low)._replace(x=low - n_before * room)
            pieces.append(Piece(line, [point], colour, f"< {value_text(column, end)}"))
            n_before -= 1
        elif start >= high:
            n_after += 1
            point = point_at(line, math.nan if start >= end else start)._replace(x=high + n_after * room)
            pieces.append(Piece(line, [point], colour, "missing" if start >= end else f"≥ {value_text(column, start)}"))
        else:
            start, end = max(start, low), min(end, high)
            bends = (line.ramp.low, line.ramp.pivot, line.ramp.high) if line.ramp else ()
            along = sorted({start, end, *(bend for bend in bends if start < bend < end)})
            pieces.append(Piece(line, [point_at(line, x) for x in along], colour))
    return pieces


def _grid(model: Model, table: WordedTable) -> Grid:
    """The column with more bands runs down."""
    card = scorecard_of(model)
    lines, link = table.stored.lines, card.link
    down, across = sorted((_bands(card, lines, column) for column in table.stored.columns), key=len, reverse=True)
    largest = max(abs(link.additive(line.number)) for line in lines) or 1.0

    def cell(*bands: Condition) -> Cell:
        line = next((line for line in lines if all(_takes(line, band) for band in bands)), None)
        number = line.number if line else link.neutral
        return Cell(line, link.effect_text(number, model.amounts), float(link.additive(number) / largest))

    return Grid(
        (name_text(down[0].column), name_text(across[0].column)),
        [band_text(band, _GRID_LEVELS) for band in across],
        [(band_text(row, _GRID_LEVELS), [cell(row, band) for band in across]) for row in down],
    )


def _bands(card: Scorecard, lines: tuple[Line, ...], column: Column) -> list[Any]:
    """The fewest conditions on a column that between them hold all its values, and that no line divides."""
    own = [each for line in lines for each in line.conditions if each.column.name == column.name]
    has_gap = any(each.missing for each in own)
    if not column.splits_by_set:
        edges = sorted({end for line in lines for end in span_of(line, column)} | {-math.inf, math.inf})
        ranges = [Range(column, low, high, False) for low, high in pairwise(edges)]
        ranges += [Range(column, math.inf, math.inf, True)] * has_gap
        return [band for band in ranges if band_text(band, 1)]  # None of an ordered column is before its first level.
    groups = [Levels(column, frozenset(), True, has_gap)]
    for each in own:
        assert isinstance(each, Levels)
        groups = [part for group in groups for part in (group & each, group & ~each) if not _is_empty(part)]
    groups = [group for group in groups if group.n_met or any(_takes(line, group) for line in lines)]
    # Groups stand in the order of the column's own table.
    in_order = next((table.lines for table in card.tables if table.columns == (column,)), ())
    return sorted(groups, key=lambda group: [not _takes(line, group) for line in in_order])


def _takes(line: Line, band: Any) -> bool:
    return not any(_is_empty(band & each) for each in line.conditions if each.column.name == band.column.name)


def _is_empty(condition: Condition) -> bool:
    return condition.only_missing and not condition.missing
