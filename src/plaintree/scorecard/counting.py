"""Apply a scorecard's lines to rows. Fitting, predicting and explaining all count a line by the one routine here.

For the kernels, a line is a row of *factors*, one for each condition and one for its ramp. Their product is the
line's *count*: how often a row takes the line's number.
"""

from collections.abc import Sequence

import numpy as np

from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Range
from plaintree.runtime.jit import Record, as_int, kernel, routine, unsigned
from plaintree.runtime.threads import spans
from plaintree.scorecard.model import Line, Scorecard
from plaintree.table.encode import refuse_infinite
from plaintree.table.encoded import Table, gather

UNUSED, RANGE, SET, RAMP = 0, 1, 2, 3
FACTOR = np.dtype(
    [
        ("kind", "i4"),
        ("column", "i4"),
        ("low", "f8"),
        ("high", "f8"),
        ("pivot", "f8"),
        ("per", "f8"),
        ("missing", "f8"),  # the factor for a gap: 1 or 0
        ("start", "i8"),  # of a set's entries in `members`: one for each code, then one for all other levels
        ("size", "i4"),  # the codes that have an entry
        ("negated", "i4"),  # 1 if the levels whose entry is 0 meet the condition
        ("price", "f8"),  # only while lines are chosen: what the factor must gain to be worth having
    ]
)
#: Rows at a time, so few that their values stay in the cache from line to line.
_BATCH = 512
_FIRST_ROWS = np.arange(_BATCH, dtype=np.int32)


class PackedLines:
    """Lines, laid out for the kernels. A factor's column is a place in `used`."""

    def __init__(self, lines: Sequence[Line], columns: Sequence[Column]) -> None:
        places = {column.name: place for place, column in enumerate(columns)}
        self.used = np.array(sorted({places[column.name] for line in lines for column in line.columns}), np.int64)
        slots = {columns[place].name: slot for slot, place in enumerate(self.used)}
        self.numbers = np.array([line.number for line in lines], np.float64)
        self.factors = np.zeros((len(lines), 1 + max((len(line.conditions) for line in lines), default=0)), FACTOR)
        members = bytearray()
        for factors, line in zip(self.factors, lines, strict=True):
            for place, condition in enumerate(line.conditions):
                slot, missing = slots[condition.column.name], condition.missing
                if isinstance(condition, Range):
                    factors[place] = RANGE, slot, condition.low, condition.high, 0, 0, missing, 0, 0, 0, 0
                else:
                    size = max(condition.codes, default=-1) + 1
                    factors[place] = SET, slot, 0, 0, 0, 0, missing, len(members), size, condition.negated, 0
                    entries = np.zeros(size + 1, np.uint8)
                    entries[list(condition.codes)] = 1
                    members += entries.tobytes()
            if ramp := line.ramp:
                factors[-1] = RAMP, slots[ramp.column.name], ramp.low, ramp.high, ramp.pivot, ramp.per, 0, 0, 0, 0, 0
        self.members = np.frombuffer(members, np.uint8)

    def totals(self, table: Table, base: float, multiply: bool, threads: int) -> np.ndarray:
        """For each row, the base with every line's effect."""
        totals, lines = np.full(table.n_rows, base), (self.factors, self.members, self.numbers, multiply)

        def job(start: int, stop: int) -> bool:
            room = np.empty((len(self.used) + 1, min(_BATCH, stop - start)))
            return _take_lines(table.layout, self.used, *lines, start, _FIRST_ROWS, room, totals[start:stop])

        if not all(spans(job, table.n_rows, table.n_rows * len(self.numbers), threads)):
            refuse_infinite(table)
        return totals


def meets(condition: Condition, values: np.ndarray) -> np.ndarray:
    """Which encoded values meet a condition."""
    if isinstance(condition, Range):
        inside = (values >= condition.low) & (values < condition.high)
    else:
        inside = np.isin(values, list(condition.codes), invert=condition.negated)
    return np.where(np.isnan(values), condition.missing, inside)


def line_counts(scorecard: Scorecard, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Two (lines, rows) arrays: whether the row meets the line's conditions, and how often it takes its number."""
    packed = scorecard.packed
    values = table.matrix(np.arange(table.n_rows, dtype=np.int32), packed.used)
    applies = count_lines(packed.factors[:, :-1].copy(), packed.members, values) != 0
    return applies, count_lines(packed.factors, packed.members, values)


def count_lines(factors: np.ndarray, members: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The (lines, rows) counts for (lines, width) factors and (columns, rows) values."""
    counts = np.empty((len(factors), values.shape[1]))
    _count_lines(factors, members, values, counts)
    return counts


@routine
def apply_factor(factor: Record, members: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    """Multiply each row's count by the factor at that row's value."""
    low, high, missing = factor.low, factor.high, factor.missing
    if factor.kind == RANGE:
        for i in range(len(counts)):
            x = values[i]
            inside = 1.0 if (low <= x) & (x < high) else 0.0
            counts[i] *= inside if x == x else missing
    elif factor.kind == SET:
        start, other, negated = factor.start, np.float64(factor.size), factor.negated
        for i in range(len(counts)):
            x = values[i]
            code = x if (x >= 0.0) & (x < other) else other
            inside = np.float64(members[unsigned(start + as_int(code))] ^ negated)
            counts[i] *= inside if x == x else missing
    elif factor.kind == RAMP:
        pivot, per = factor.pivot, factor.per
        for i in range(len(counts)):
            x = values[i]
            clipped = low if x < low else x
            clipped = high if clipped > high else clipped
            counts[i] *= (clipped - pivot) / per if x == x else 0.0


@routine
def count_line(factors: np.ndarray, members: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    """Set `counts` to the product of one line's factors on the first rows of the (columns, rows) `values`."""
    for i in range(len(counts)):
        counts[i] = 1.0
    for place in range(len(factors)):
        if factors[place].kind != UNUSED:
            apply_factor(factors[place], members, values[factors[place].column], counts)


@kernel
def _count_lines(factors: np.ndarray, members: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    for line in range(len(factors)):
        count_line(factors[line], members, values, counts[line])


@kernel
def _take_lines(
    layout: np.ndarray,
    used: np.ndarray,
    factors: np.ndarray,
    members: np.ndarray,
    numbers: np.ndarray,
    multiply: bool,
    start: int,
    first_rows: np.ndarray,
    room: np.ndarray,
    totals: np.ndarray,
) -> bool:
    """Take the lines in order into `totals`, for the rows from `start` on. Say whether no value was infinite."""
    infinite = False
    for first in range(0, len(totals), _BATCH):
        batch = totals[first : first + _BATCH]
        counts = room[len(used)][: len(batch)]
        for slot in range(len(used)):
            gather(layout, used[slot], start + first, first_rows[: len(batch)], room[slot])
            for i in range(len(batch)):
                infinite |= abs(room[slot, i]) == np.inf
        for line in range(len(numbers)):
            number = numbers[line]
            count_line(factors[line], members, room, counts)
            if not multiply:
                for i in range(len(batch)):
                    batch[i] += number * counts[i]
            elif factors[line, factors.shape[1] - 1].kind == UNUSED:
                for i in range(len(batch)):
                    batch[i] *= number if counts[i] else 1.0
            else:
                for i in range(len(batch)):
                    if counts[i]:
                        batch[i] *= number ** counts[i]
    return not infinite
