"""A scorecard's tables as they are printed: an entry for each band, group of levels or knot."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plaintree.model.amounts import name_text, number_text, value_text
from plaintree.model.conditions import Condition, Range, count_text, premise_text
from plaintree.model.fitted import Model
from plaintree.scorecard.model import CardTable, Line, scorecard_of
from plaintree.text import MOST_PRINTED, aligned, wrapped

if TYPE_CHECKING:
    import polars as pl

#: Characters of a label before it wraps.
_LABEL_WIDTH = 56


@dataclass(frozen=True)
class Entry:
    """One printed row. A stretch of a curve stands at its outer knot, the one further from the typical value."""

    label: str
    value: float  # an amount or a factor; of a plain slope, that for one of its steps
    limits: tuple[float, float] | None
    line: Line | None  # None at a knot where a curve only starts
    knot: float | None = None  # on a curve, the column's encoded value


class WordedTable:
    """What one column, or one pair, does to a prediction."""

    def __init__(self, model: Model, table: CardTable) -> None:
        self._model, self._card, self.stored = model, scorecard_of(model), table
        self.columns = tuple(column.name for column in table.columns)

    def effect(self, X: Any) -> np.ndarray:
        """Each row's amount or factor."""
        from plaintree.scorecard.counting import table_effects  # Printing a table starts far sooner without Numba.

        return table_effects(self._model, self.stored, X)

    @property
    def title(self) -> str:
        return " and ".join(map(name_text, self.stored.columns))

    @property
    def remark(self) -> str:
        """How to read it, where that is not plain."""
        if any(map(self._is_stretch, self.stored.lines)):
            return "at an even rate between the values" if self._card.link.multiplies else "straight between the values"
        return "" if any(line.is_counted for line in self.stored.lines) else "matters only in a pair"

    @cached_property
    def entries(self) -> list[Entry]:
        return self.entries_listing(MOST_PRINTED)

    def entries_listing(self, most_levels: int | None) -> list[Entry]:
        """A group lists up to `most_levels`, and counts the rest."""
        entries: list[Entry] = []
        for place, line in enumerate(self.stored.lines):
            if not self._is_stretch(line):
                entries.append(Entry(self.label(line, most_levels), line.number, line.limits, line))
                continue
            left, right = self._knots(line, self.stored.lines[place + 1 : place + 2])
            if entries and (entries[-1].knot, entries[-1].value) == (left.knot, left.value):
                shared = entries.pop()  # Two stretches meet here.
                left = left if left.line else shared
            entries += [left, right]
        neighbours = zip([None, *entries], entries, [*entries[1:], None], strict=False)
        return [entry for before, entry, after in neighbours if not any(_ends(entry, each) for each in (before, after))]

    def text(self, most_levels: int | None = None) -> str:
        return "\n".join(aligned(self.cells(most_levels), "><>>>"))

    def cells(self, most_levels: int | None) -> list[list[str]]:
        """The heading and the entries: a line's number, its label, value, limits and rows."""
        title = f"{self.title} ({self.remark})" if self.remark else self.title
        rows = _wrapped_row("", title, "", self.headings)
        for entry in self.entries_listing(most_levels):
            number = self._card.number_of(entry.line) if entry.line else None
            rows += _wrapped_row(str(number or ""), entry.label, "  ", self.figures(entry))
        return rows

    @property
    def headings(self) -> list[str]:
        """Of the `figures`."""
        has_limits = any(line.limits for line in self.stored.lines)
        return ["factor" if self._card.link.multiplies else "amount", "95% limits" * has_limits, "rows"]

    def figures(self, entry: Entry) -> list[str]:
        """An entry's value, limits and rows."""
        link, amounts = self._card.link, self._model.amounts
        limits = " to ".join(map(number_text if link.multiplies else amounts.distance, entry.limits or ()))
        n_rows = f"{entry.line.n_rows:,}" if entry.line and entry.line.n_rows else ""
        return [link.effect_text(entry.value, amounts), limits, n_rows]

    def to_frame(self) -> "pl.DataFrame":
        """A Polars table. `low` and `high` are 95% limits against the typical row, for these bands."""
        import polars as pl

        entries = self.entries_listing(None)
        lows, highs = zip(*(entry.limits or (None, None) for entry in entries), strict=True)
        lines = [entry.line for entry in entries]
        columns = [
            pl.Series("line", [entry.label for entry in entries], pl.String),
            pl.Series("value", [entry.value for entry in entries], pl.Float64),
            pl.Series("low", lows, pl.Float64),
            pl.Series("high", highs, pl.Float64),
            pl.Series("rows", [line.n_rows if line else 0 for line in lines], pl.Int64),
        ]
        if self._model.exposure:
            columns.append(pl.Series("events", [line and line.target_mean * line.weight for line in lines], pl.Float64))
            columns.append(pl.Series("exposure", [line and line.weight for line in lines], pl.Float64))
        return pl.DataFrame(columns)

    def __repr__(self) -> str:
        return self.text(MOST_PRINTED)

    def _is_stretch(self, line: Line) -> bool:
        return len(self.columns) == 1 and line.is_stretch

    def _typical(self) -> float:
        return self._card.typical[self._card.places[self.columns[0]]]

    def _knots(self, line: Line, following: Sequence[Line]) -> Iterator[Entry]:
        """A stretch's two ends, the lower first."""
        (condition,), ramp = line.conditions, line.ramp
        assert ramp and isinstance(condition, Range)
        joins_next = any(each.ramp and each.value_at(ramp.high) == line.value_at(ramp.high) for each in following)
        for knot in (ramp.low, ramp.high):
            label = value_text(ramp.column, knot)
            if knot == ramp.low and condition.low < knot:
                label += " or less"
            elif knot == ramp.high and condition.high > knot:
                label += " or more"
            elif knot == ramp.high and not joins_next:
                label = f"just under {label}"
            if knot == ramp.pivot:
                is_typical = knot == self._typical() and not label.startswith("just")
                yield Entry(label + " (typical)" * is_typical, line.start, line.start_limits, None, knot)
            else:
                yield Entry(label, line.number, line.limits, line, knot)

    def label(self, line: Line, most_levels: int | None) -> str:
        """That of a step or a plain slope."""
        if len(self.columns) > 1:
            parts = [premise_text(line.conditions, most_levels)] if line.conditions else []
        else:
            parts = [band_text(condition, most_levels) for condition in line.conditions]
            parts = [] if parts == ["any value"] and line.ramp else parts
        if ramp := line.ramp:
            name = f"{name_text(ramp.column)} " * (len(self.columns) > 1)
            return ": ".join([*parts, name + count_text(ramp.column, ramp.per, ramp.pivot, ramp.low, ramp.high, {})])
        if line.averaged:
            return f"{parts[0]} (the average)"
        is_typical = len(self.columns) == 1 and line.is_neutral and _holds(line.conditions[0], self._typical())
        return parts[0] + " (typical)" * is_typical


def _ends(entry: Entry, other: Entry | None) -> bool:
    """Whether an entry only repeats the value at one end of the `other`, a flat band."""
    if entry.line or not (other and other.line and not other.line.ramp and other.value == entry.value):
        return False
    (band,) = other.line.conditions
    return isinstance(band, Range) and entry.knot in (band.low, band.high)


def _holds(condition: Condition, value: float) -> bool:
    if isinstance(condition, Range):
        return condition.low <= value < condition.high
    return value == value and (int(value) in condition.codes) != condition.negated


def band_text(condition: Condition, most_levels: int | None) -> str:
    """The values that meet a condition, without the column's name."""
    column = condition.column
    if isinstance(condition, Range) and not column.ordered:
        names = [] if condition.only_missing else [_range_text(condition)]
    else:
        if isinstance(condition, Range):
            codes = [code for code in range(len(column.levels)) if condition.low <= code < condition.high]
            n_met = len(codes)
        else:
            codes, n_met = condition.met(most_levels), condition.n_met
        listed = [column.show(code) for code in codes[:most_levels]]
        more = [f"... {n_met - len(listed):,} more"] * (n_met > len(listed))
        names = [", ".join(listed + more)] * bool(n_met)
    unseen = "other" if column.has_other else "unseen"
    return " or ".join(names + ["missing"] * condition.missing + [unseen] * condition.unseen)


def _range_text(condition: Range) -> str:
    column, low, high = condition.column, condition.low, condition.high
    if condition.all_present:
        return "any value"
    if low == -math.inf:
        return f"under {value_text(column, high)}"
    if high == math.inf:
        return f"{value_text(column, low)} or more"
    return f"{value_text(column, low)} to under {value_text(column, high)}"


def _wrapped_row(number: str, label: str, indent: str, figures: list[str]) -> list[list[str]]:
    first, *rest = wrapped(label, _LABEL_WIDTH, indent, indent + "  ")
    return [[number, first, *figures], *(["", text, "", "", ""] for text in rest)]
