"""What each column of a scorecard does to a prediction, as points for a curve or as bars.

A line belongs to the last column that it reads, and its other conditions are its *context*. A column's first
series sums the lines that have no context. Each further series adds those of one context, for the few
contexts that hold the most rows.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plaintree.model import dates
from plaintree.model.amounts import Amounts, name_text
from plaintree.model.columns import UNSEEN, Column
from plaintree.model.conditions import Condition, Levels, premise_text
from plaintree.model.fitted import Model
from plaintree.model.links import Link
from plaintree.model.rounding import to_digits
from plaintree.scorecard.counting import meets
from plaintree.scorecard.lines import Lines, WordedLine
from plaintree.scorecard.model import scorecard_of
from plaintree.text import listed

#: One for each series of an effect.
COLOURS = ("#2469a0", "#d9730d", "#2e9367")
#: The effects that are shown first, and set the scale.
LEADING = 6
_MOST_BARS = 13
#: Characters of levels that the bars of one effect share for their names, before the rest are counted.
_BAR_LABELS = 520
#: A curve goes on by this share of its span on either side, to show that it stays level.
_OVERHANG = 0.12
#: Points along a curve of factors, which bends between its knots.
_BENDS = 40


class Series(NamedTuple):
    label: str
    values: list[float]  # amounts or factors: one for each of the effect's `x` or `bars`


@dataclass(frozen=True)
class Effect:
    column: Column
    title: str
    x: list[float]  # for a curve, ascending; otherwise empty
    bars: list[str]  # the levels that each bar stands for; empty for a curve
    bar_texts: list[str]  # of the first series
    series: list[Series]
    link: Link
    note: str  # on gaps, and on the lines that read the column but are not drawn


def effects_of(model: Model) -> list[Effect]:
    """For each column that ends a line, the most important first."""
    card, lines = scorecard_of(model), Lines(model)
    ending = {_last_column(line).name for line in lines if line.columns}
    places = sorted((card.places[name] for name in ending), key=lambda place: (-card.importances[place], place))
    return [_effect(card.columns[place], lines, model.amounts) for place in places]


def effect_text(value: float, link: Link, amounts: Amounts) -> str:
    if link.multiplies:
        return link.effect_text(to_digits(value, 3, value), amounts)
    return amounts.change(amounts.as_printed(value)) if value else "0"


def span_of(effects: list[Effect], bars: bool) -> tuple[float, float]:
    """The scale that all the curves share, or all the bars."""
    alike = [effect for effect in effects if bool(effect.bars) == bars]
    values = [value for effect in alike for series in effect.series for value in (effect.link.neutral, *series.values)]
    low, high = min(values, default=0.0), max(values, default=0.0)
    return low, high if high > low else low + 1


def _last_column(line: WordedLine) -> Column:
    return line.ramp.column if line.ramp else line.conditions[-1].column


def _context(line: WordedLine) -> tuple[Condition, ...]:
    return line.conditions if line.ramp else line.conditions[:-1]


def _effect(column: Column, lines: list[WordedLine], amounts: Amounts) -> Effect:
    reading = [line for line in lines if column.name in (each.name for each in line.columns)]
    own = [line for line in reading if _last_column(line).name == column.name]
    widest_first = sorted(own, key=lambda line: -line.n_rows)
    contexts = list(dict.fromkeys([(), *map(_context, widest_first)]))[: len(COLOURS)]
    groups = [[line for line in own if _context(line) == context[: len(_context(line))]] for context in contexts]
    drawn = [line for line in own if _context(line) in contexts]
    link = own[0].link

    def values_at(x: np.ndarray) -> np.ndarray:
        return np.array([_combined(group, x, link) for group in groups])

    x, notes = np.empty(0), []
    bars: list[str] = []
    if column.kind == "categorical":
        codes = np.array([*range(len(column.levels)), *[UNSEEN] * column.has_other, *[np.nan] * column.has_gaps])
        bars, values, n_hidden = _bars(column, codes, values_at(codes))
        notes += [f"{n_hidden:,} more groups lie in between."] * bool(n_hidden)
    else:
        values = values_at(x := _points(column, drawn, bends=link.multiplies))
        if column.has_gaps:
            notes.append(f"If missing: {effect_text(values_at(np.array([np.nan])).item(0), link, amounts)}.")
    shown = {line.place for line in drawn}
    if others := [str(line.place) for line in reading if line.place not in shown]:
        notes.append(f"Also in {'lines' if others[1:] else 'line'} {listed(others)}.")
    labels = [f"where {premise_text(context, 2)}" if context else "by itself" for context in contexts]
    texts = [effect_text(value, link, amounts) for value in values[0].tolist()] if bars else []
    series = list(map(Series, labels, values.tolist()))
    return Effect(column, name_text(column), x.tolist(), bars, texts, series, link, " ".join(notes))


def _combined(lines: list[WordedLine], x: np.ndarray, link: Link) -> np.ndarray:
    """What the lines do together at each encoded value of their last column."""
    total = np.full(len(x), link.neutral)
    for line in lines:
        if ramp := line.ramp:
            counts = np.nan_to_num((x.clip(ramp.low, ramp.high) - ramp.pivot) / ramp.per)
        else:
            counts = meets(line.conditions[-1], x).astype(float)
        total = link.combined(total, link.repeated(line.number, counts))
    return total


def _points(column: Column, lines: list[WordedLine], bends: bool) -> np.ndarray:
    """Each knot and the value just before it, so that a step is upright."""
    spans = [line.ramp or line.conditions[-1] for line in lines]
    ends = [end for span in spans if not isinstance(span, Levels) for end in (span.low, span.high)]
    knots = np.unique([end for end in ends if math.isfinite(end)] or [0.0])
    margin = _OVERHANG * knots[-1] - _OVERHANG * knots[0]
    if not margin:
        margin = 365 * dates.DAY if column.kind == "date" else max(abs(knots[0]) / 4, column.whole) or 1.0
    low, high = knots[0] - margin, knots[-1] + margin
    if low < 0 <= knots[0] and column.kind == "numeric":  # Most such columns hold nothing below zero.
        low = 0.0 if knots[0] or all(line.ramp for line in lines) else low
    along = np.linspace(low, high, _BENDS if bends else 2)
    x = np.unique(np.concatenate([along, knots, np.nextafter(knots[knots > low], -np.inf)]))
    return x.clip(dates.EARLIEST, dates.LATEST - dates.DAY) if column.kind == "date" else x


def _bars(column: Column, codes: np.ndarray, values: np.ndarray) -> tuple[list[str], np.ndarray, int]:
    """The labels and the (series, bars) values, and how many bars were left out. Levels that do alike share one."""

    def name(code: float) -> str:
        return "missing" if math.isnan(code) else "other" if code == UNSEEN else column.show(code)

    if (column.ordered or column.part) and len(codes) <= _MOST_BARS:
        return list(map(name, codes.tolist())), values, 0
    distinct, group = np.unique(values, axis=1, return_inverse=True)
    order = list(range(distinct.shape[1]))[::-1]
    kept = order if len(order) <= _MOST_BARS else order[: _MOST_BARS // 2] + order[-(_MOST_BARS // 2) :]
    labels, room = [], _BAR_LABELS // max(len(kept), 3)
    for index in kept:
        members = codes[group.ravel() == index]
        names = list(map(name, members[:room].tolist()))
        fitting = max(1, int(np.searchsorted(np.cumsum([len(each) + 2 for each in names]), room)))
        rest = len(members) - fitting
        labels.append(", ".join(names) if rest <= 1 else f"{', '.join(names[:fitting])} and {rest:,} more")
    return labels, distinct[:, kept], len(order) - len(kept)
