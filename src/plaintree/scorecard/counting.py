"""Apply a card's tables to rows. Fitting, predicting and explaining all find a row's line by the one routine here.

Each column of a table is a *key*, which sorts the column's values into classes that no line tells apart. The classes
of a row's values name an entry of the table's *index*, which holds the line.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Levels, Range
from plaintree.model.fitted import Model
from plaintree.model.links import Link
from plaintree.runtime.jit import as_int, kernel, routine, unsigned
from plaintree.runtime.threads import spans
from plaintree.scorecard.model import CardTable, Line, Scorecard, scorecard_of
from plaintree.table.encode import encode_columns, refuse_infinite
from plaintree.table.encoded import Table, gather
from plaintree.table.frames import as_frame

_KEY = np.dtype(
    [
        ("column", "i8"),  # a place in `used`
        ("by_set", "i8"),
        ("first", "i8"),  # of its entries in `marks`: ascending edges, or each level's class and then that of any other
        ("size", "i8"),  # how many edges or levels
        ("gap", "i8"),  # the class of a gap, which is the last
    ]
)
#: `ramp` is the place in `used` of the column that its lines slope on, or -1.
_TABLE = np.dtype([("first_key", "i8"), ("n_keys", "i8"), ("first_entry", "i8"), ("ramp", "i8")])
_LINE = np.dtype([(name, "f8") for name in ("start", "change", "low", "high", "pivot", "per")])
#: Rows at a time, so few that their values stay in the cache from table to table.
_BATCH = 512
_FIRST_ROWS = np.arange(_BATCH, dtype=np.int32)


class PackedTables:
    """Tables, laid out for the kernels. Lines are numbered through all the tables, each table's followed by one more
    for the rows that meet none."""

    def __init__(self, tables: Sequence[CardTable], columns: Sequence[Column], link: Link) -> None:
        places = {column.name: place for place, column in enumerate(columns)}
        self.used = np.array(sorted({places[column.name] for table in tables for column in table.columns}), np.int64)
        slots = {columns[place].name: slot for slot, place in enumerate(self.used)}
        self.multiply = link.multiplies
        self.first_lines = np.cumsum([0, *(len(table.lines) + 1 for table in tables)])
        heads = []
        keys: list[tuple[int, ...]] = []
        lines: list[tuple[float, ...]] = []
        marks: list[float] = []
        index: list[int] = []
        for table in tables:
            ramp = next((slots[line.ramp.column.name] for line in table.lines if line.ramp), -1)
            heads.append((len(keys), len(table.columns), len(index), ramp))
            met = np.ones((len(table.lines) + 1, 1), bool)  # by line and entry
            for column in table.columns:
                conditions = [
                    next((c for c in line.conditions if c.column.name == column.name), None) for line in table.lines
                ]
                own_marks, classes = (_level_classes if column.splits_by_set else _range_classes)([*conditions, None])
                size = len(own_marks) - column.splits_by_set
                keys.append((slots[column.name], column.splits_by_set, len(marks), size, classes.shape[1] - 1))
                marks += own_marks
                met = (met[:, :, None] & classes[:, None, :]).reshape(len(met), -1)
            index += (len(lines) + met.argmax(axis=0)).tolist()
            lines += [*map(self._record, table.lines), (link.neutral, link.neutral, 0, 0, 0, 1)]
        self.arrays = (
            np.array(heads, _TABLE),
            np.array(keys, _KEY),
            np.array(marks, np.float64),
            np.array(index, np.int64),
            np.array(lines, _LINE),
        )

    def _record(self, line: Line) -> tuple[float, ...]:
        if (ramp := line.ramp) is None:
            return line.number, line.link.neutral, 0, 0, 0, 1
        return line.start, line.change, ramp.low, ramp.high, ramp.pivot, ramp.per

    def totals(self, base: float, rows: Table, threads: int = 1) -> np.ndarray:
        """Each row's `base` after all the tables."""
        totals = np.full(rows.n_rows, float(base))

        def job(start: int, stop: int) -> bool:
            size = min(_BATCH, stop - start)
            room = np.empty((len(self.used), size)), np.empty(size, np.int64), np.empty(size)
            tables = *self.arrays, self.multiply
            return _take_tables(rows.layout, self.used, *tables, start, _FIRST_ROWS, *room, totals[start:stop])

        if not all(spans(job, rows.n_rows, rows.n_rows * int(self.first_lines[-1]), threads)):
            refuse_infinite(rows)
        return totals

    def located(self, rows: Table, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Two (tables, rows) arrays for the rows at these int32 positions: the line's number, and its ramp's count."""
        shape = len(self.first_lines) - 1, len(positions)
        found, counts = np.empty(shape, np.int64), np.empty(shape)
        _locate_all(*self.arrays, rows.matrix(positions, self.used), found, counts)
        return found, counts


def _range_classes(conditions: list[Condition | None]) -> tuple[list[float], np.ndarray]:
    """The edges, and the (conditions, classes) that meet."""
    bounds = [
        (each.low, each.high, each.missing) if isinstance(each, Range) else (-math.inf, math.inf, True)
        for each in conditions
    ]
    edges = sorted({end for low, high, _ in bounds for end in (low, high) if math.isfinite(end)})
    lows, highs, missing = np.array(bounds).T[:, :, None]
    starts = np.array([-math.inf, *edges])
    return edges, np.hstack([(lows <= starts) & (starts < highs), missing > 0])


def _level_classes(conditions: list[Condition | None]) -> tuple[list[float], np.ndarray]:
    """The class of each level to the last one named, then of any other; and the (conditions, classes) that meet."""
    sets = {place: each for place, each in enumerate(conditions) if isinstance(each, Levels)}
    n_named = max((max(each.codes, default=-1) for each in sets.values()), default=-1) + 1
    met = np.ones((len(conditions), n_named + 2), bool)
    for place, each in sets.items():
        met[place] = each.negated
        met[place, list(each.codes)] = not each.negated
        met[place, -1] = each.missing
    signatures = np.ascontiguousarray(np.packbits(met[:, :-1], axis=0).T)
    _, examples, classes = np.unique(signatures.view(f"V{signatures.shape[1]}").ravel(), True, True)
    return classes.tolist(), met[:, [*examples, -1]]


def table_effects(model: Model, table: CardTable, X: Any) -> np.ndarray:
    """Each row's amount or factor from one table. `X` needs only that table's columns."""
    card, frame = scorecard_of(model), as_frame(X)
    places = [card.places[column.name] for column in table.columns]
    rows = Table(card.columns, encode_columns(frame, card.columns, places, model.named, 1), frame.n_rows)
    return PackedTables([table], card.columns, card.link).totals(card.link.neutral, rows)


def lines_taken(card: Scorecard, rows: Table) -> tuple[np.ndarray, np.ndarray]:
    """Two (tables, rows) arrays: the place in its table of the line that a row takes, or -1; and its ramp's count."""
    tables = card.packed
    found, counts = tables.located(rows, np.arange(rows.n_rows, dtype=np.int32))
    firsts = tables.first_lines[:, None]
    return np.where(found == firsts[1:] - 1, -1, found - firsts[:-1]), counts


@routine
def _locate(
    table: int,
    heads: np.ndarray,
    keys: np.ndarray,
    marks: np.ndarray,
    index: np.ndarray,
    lines: np.ndarray,
    values: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Set the line and the count in one table of the first rows of the (columns, rows) `values`."""
    head, n_rows = heads[table], len(found)
    for i in range(n_rows):
        found[i] = 0
    for key in keys[head.first_key : head.first_key + head.n_keys]:
        x, first, gap, other = values[key.column], key.first, key.gap, np.float64(key.size)
        if key.by_set:
            for i in range(n_rows):
                code = x[i] if (x[i] >= 0.0) & (x[i] < other) else other
                own = as_int(marks[unsigned(first + as_int(code))])
                found[i] = found[i] * (gap + 1) + (own if x[i] == x[i] else gap)
        else:
            for i in range(n_rows):
                found[i] = found[i] * (gap + 1) + (0 if x[i] == x[i] else gap)
            for edge in marks[first : first + key.size]:
                for i in range(n_rows):
                    found[i] += x[i] >= edge
    entries = index[head.first_entry :]
    for i in range(n_rows):
        found[i] = entries[unsigned(found[i])]
        counts[i] = 0.0
    if head.ramp >= 0:
        x = values[head.ramp]
        for i in range(n_rows):
            line = lines[unsigned(found[i])]
            clipped = line.low if x[i] < line.low else x[i]
            clipped = line.high if clipped > line.high else clipped
            counts[i] = (clipped - line.pivot) / line.per if x[i] == x[i] else 0.0


@kernel
def _locate_all(
    heads: np.ndarray,
    keys: np.ndarray,
    marks: np.ndarray,
    index: np.ndarray,
    lines: np.ndarray,
    values: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
) -> None:
    for table in range(len(heads)):
        _locate(table, heads, keys, marks, index, lines, values, found[table], counts[table])


@kernel
def _take_tables(
    layout: np.ndarray,
    used: np.ndarray,
    heads: np.ndarray,
    keys: np.ndarray,
    marks: np.ndarray,
    index: np.ndarray,
    lines: np.ndarray,
    multiply: bool,
    start: int,
    first_rows: np.ndarray,
    values: np.ndarray,
    found: np.ndarray,
    counts: np.ndarray,
    totals: np.ndarray,
) -> bool:
    """Take the tables in order into `totals`, for the rows from `start` on. Say whether no value was infinite."""
    infinite = False
    for first in range(0, len(totals), _BATCH):
        batch = totals[first : first + _BATCH]
        for slot in range(len(used)):
            gather(layout, used[slot], start + first, first_rows[: len(batch)], values[slot])
            for i in range(len(batch)):
                infinite |= abs(values[slot, i]) == np.inf
        for table in range(len(heads)):
            _locate(table, heads, keys, marks, index, lines, values, found[: len(batch)], counts)
            for i in range(len(batch)):
                line = lines[unsigned(found[i])]
                if not multiply:
                    batch[i] += line.start + line.change * counts[i]
                elif counts[i]:
                    batch[i] *= line.start * line.change ** counts[i]
                else:
                    batch[i] *= line.start
    return not infinite
