"""Give a card's lines their limits, round numbers and counts from some rows; for a refit, new numbers first.

It works from the lines alone, so it serves any card. Each line has two cells: its `number`, then its `start`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plaintree.fit.source import Partition, Selection, Source
from plaintree.model.conditions import Range
from plaintree.model.rounding import to_steps
from plaintree.runtime.jit import add_four, as_int, kernel
from plaintree.scorecard.counting import PackedTables
from plaintree.scorecard.model import CardTable, Line, Scorecard
from plaintree.scorecard.search.algebra import in_order, inverse, one_blas_thread
from plaintree.scorecard.search.objective import Objective, RowBatch, Summable
from plaintree.scorecard.search.sums import Placed, Quadratic

#: 95% of a normal distribution is within so many standard deviations of its mean.
_LIMIT = 1.96
#: A number's last digit is worth at most its standard error with the others held or, however many rows there are,
#: this share of a row's usual error; but never more than this share of its effect.
_OF_ROW_ERROR, _OF_EFFECT = 0.02, 0.2
#: Predictions add up to the targets within this share, and the base's last digit is worth no more.
_OF_MEAN = 0.002
#: Newton's method has converged when a step gains less than this many nats. It and the base's balancing take few steps.
_CONVERGED, _MOST_STEPS = 0.01, 12


@one_blas_thread()
def refitted(card: Scorecard, source: Source, selection: Selection, min_rows: int) -> Scorecard:
    """The same lines, with numbers, limits and counts from these rows.

    A line with fewer than `min_rows` of them keeps its number, and has no limits.
    """
    finisher = _Finisher(card, source, selection)
    finisher.refit(min_rows)
    return finisher.finished(keep_order=True)


@one_blas_thread()
def finished(draft: Scorecard, source: Source, selection: Selection) -> Scorecard:
    """With its numbers rounded, and a base at which the predictions for these rows add up."""
    return _Finisher(draft, source, selection).finished(keep_order=False)


def recounted(card: Scorecard, source: Source) -> Scorecard:
    """The same numbers, with the means and the spread of the true targets in place of capped ones."""
    return _Finisher(card, source, Selection()).recounted()


@dataclass(frozen=True)
class _Census(Summable):
    """Each has an entry for all the rows, and then one for those of each line. All but `rows` are weighted sums."""

    rows: np.ndarray
    weights: np.ndarray
    targets: np.ndarray
    predictions: np.ndarray
    counts: np.ndarray  # 1 for a step
    squares: float  # of the targets, about the base's prediction


class _Counter:
    """Sums over the rows of a card's lines. Line 0 is the base."""

    def __init__(self, card: Scorecard, objective: Objective, lines: Sequence[Line | None]) -> None:
        self.objective, self.packed = objective, PackedTables(card.tables, card.columns, card.link)
        self.is_step = np.array([line is None or line.ramp is None for line in lines])
        has_number = [bool(line and (line.ramp or line.averaged or not line.is_neutral)) for line in lines[1:]]
        self.free = np.repeat([True, *has_number], 2)
        self.curved = np.array([False, *(any(line.ramp for line in table.lines) for table in card.tables)])

    def _placed(self, partition: Partition) -> Iterator[tuple[RowBatch, Placed]]:
        for batch in self.objective.batches(partition):
            lines, counts = self.packed.located(partition.examples.table, batch.rows)
            cells, shares = (
                np.zeros((len(lines) + 1, len(batch.rows)), np.uint32),
                np.ones((len(lines) + 1, len(batch.rows))),
            )
            lines += 1
            cells[1:], shares[1:] = 2 * lines, counts + self.is_step[lines]
            yield batch, Placed(cells, shares, self.curved)

    def moments(self, values: np.ndarray, partition: Partition) -> Quadratic:
        return Quadratic.of(self.objective, values, self.free, partition, self._placed(partition))

    def census(self, values: np.ndarray, partition: Partition) -> _Census:
        sums, counts, squares = np.zeros((len(self.is_step), 4)), np.zeros(len(self.is_step)), 0.0
        for batch, placed in self._placed(partition):
            predictions = self.objective.clipped_predictions(placed.totals(values[None])[0])
            _add_census(placed.cells, placed.shares, batch.weights, batch.y, predictions, sums, counts)
            squares += (batch.weights * (batch.y - self.objective.predictions(values[:1])) ** 2).sum()
        rows, weights, targets, predictions = sums.T
        return _Census(rows, weights, targets, predictions, counts, squares)


@kernel
def _add_census(
    cells: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    y: np.ndarray,
    predictions: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    for table in range(len(cells)):
        for i in range(len(y)):
            line, weight = as_int(cells[table, i]) // 2, weights[i]
            add_four(sums, line, 1.0, weight, weight * y[i], weight * predictions[i])
            counts[line] += weight * shares[table, i]


class _Finisher:
    """A card's numbers as values on the link's scale, which are `ties @ unknowns` where they are not held fixed."""

    def __init__(self, card: Scorecard, source: Source, selection: Selection) -> None:
        objective, directions = Objective.of(source.problem, card.link, selection), source.problem.directions.tolist()
        self.card, self.source, self.objective = card, source, objective
        self.lines: list[Line | None] = [None, *(line for table in card.tables for line in (*table.lines, None))]
        self.counter = _Counter(card, objective, self.lines)
        self.firsts = (1 + self.counter.packed.first_lines).tolist()  # of each table's lines
        neutral = card.link.neutral
        self.numbers = np.array(
            [(line.number, line.start) if line else (neutral, neutral) for line in self.lines]
        ).ravel()
        self.values = np.array([objective.base_total(card.base), *map(objective.value, self.numbers[1:].tolist())])
        #: For each cell, the cell whose unknown it takes, or -1.
        self.unknown = np.full(len(self.values), -1)
        self.unknown[0] = 0
        self.orders = []  # of cells that must not fall, times a direction
        for table, first in zip(card.tables, self.firsts, strict=False):
            self._tie(table, first)
            self.orders += [
                (directions[card.places[column.name]], _ascending_cells(table, first, column.name))
                for column in table.columns
                if directions[card.places[column.name]]
            ]
        self.moments = self._moments()

    def _tie(self, table: CardTable, first: int) -> None:
        """A stretch starts from the number of the one before it, unless there is a cliff."""
        ends = {}
        for place, line in enumerate(table.lines, first):
            if line.is_counted:
                self.unknown[2 * place] = 2 * place
                if ramp := line.ramp:
                    ends[ramp.high if ramp.per > 0 else ramp.low, line.number] = 2 * place
        for place, line in enumerate(table.lines, first):
            if line.ramp and len(table.columns) == 1:
                own = -1 if line.start == line.link.neutral else 2 * place + 1
                self.unknown[2 * place + 1] = ends.get((line.ramp.pivot, line.start), own)

    def _moments(self) -> Quadratic:
        return self.source.summed(partial(self.counter.moments, self.values))

    def _census(self) -> _Census:
        return self.source.summed(partial(self.counter.census, self.values))

    def _equations(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """The ties, the Gram matrix of the unknowns, what holds each of them back, and the noise.

        Each is believed beforehand to change its rows' totals by about as much as totals vary. That is too weak to
        matter, but for lines that the rows cannot tell apart or whose outcomes are separated.
        """
        own = np.unique(self.unknown[self.unknown >= 0])
        ties, by_cell = 1.0 * (self.unknown[:, None] == own), self.moments.gram
        gram, noise = ties.T @ by_cell @ ties, self.moments.noise(self.objective, len(own))
        self.squared_counts = np.ones(len(own))
        for turn, cell in enumerate(own.tolist()):
            if (
                (line := self.lines[cell // 2])
                and line.ramp
                and line.ramp.low < line.ramp.pivot + line.ramp.per < line.ramp.high
            ):
                self.squared_counts[turn] = ((line.ramp.high - line.ramp.low) / line.ramp.per / 4) ** 2
        ridges = noise / self.objective.variance * self.squared_counts
        ridges[0] = 0.0
        return ties, gram, ridges, noise

    def _contrasts(self) -> np.ndarray:
        cells = np.arange(len(self.values))
        rows = [np.diff(direction * (order[:, None] == cells), axis=0) for direction, order in self.orders]
        return np.vstack(rows)

    def _step(self, change: np.ndarray, ties: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """The values after a change in the unknowns, or as near as the monotone constraints let them come."""
        values = self.values + ties @ change
        return in_order(values, ties @ covariance @ ties.T, self._contrasts()) if self.orders else values

    def refit(self, min_rows: int) -> None:
        rows, old = self.moments.rows[::2], self.values.copy()
        too_few = (rows < min_rows) | (self.counter.is_step & (rows[0] - rows < min_rows))
        self.unknown[(self.unknown > 0) & too_few[self.unknown // 2]] = -1
        for _ in range(_MOST_STEPS):
            ties, gram, ridges, noise = self._equations()
            covariance = inverse(gram + np.diag(ridges))
            moved = (self.values - old)[ties.argmax(axis=0)]
            change = covariance @ (self.moments.pulls @ ties - ridges * moved)
            step = self.objective.bounded(self._step(change, ties, covariance) - self.values)
            self.values = self.values + step
            self.moments = self._moments()
            if step @ self.moments.gram @ step < 2 * _CONVERGED * noise:
                break

    def recounted(self) -> Scorecard:
        card = self.card
        limits = [each for line in self.lines for each in ((line.limits, line.start_limits) if line else (None, None))]
        return replace(
            self._card(card.base, self._census(), limits, keep_order=True), floor=card.floor, ceiling=card.ceiling
        )

    def finished(self, keep_order: bool) -> Scorecard:
        objective, moments = self.objective, self.moments
        ties, gram, ridges, noise = self._equations()
        covariance = inverse(gram + np.diag(ridges))
        self.values = self._step(np.zeros(len(gram)), ties, covariance)
        row_error = math.sqrt(max(moments.squares, noise) / gram[0, 0])
        steps = np.maximum(
            np.sqrt(noise / (gram.diagonal() + ridges)), _OF_ROW_ERROR * row_error / np.sqrt(self.squared_counts)
        )
        steps = np.minimum(ties @ steps, _OF_EFFECT * np.abs(self.values))
        reaches = ties @ (_LIMIT * np.sqrt(noise * covariance.diagonal()))

        exact = self.values
        # Smoothing pulls a value away from that of a plain fit to these lines. The limits reach as far past both.
        plain = exact + ties @ (covariance @ (moments.pulls @ ties))
        self.numbers = np.where(self.unknown > 0, self._rounded(exact, steps), self.numbers)
        self._keep_orders()
        self.values = np.array([exact[0], *map(objective.value, self.numbers[1:].tolist())])
        self.values[0] -= moments.gram[0] @ (self.values - exact) / gram[0, 0]
        base, census = self._balanced(steps, _OF_ROW_ERROR * row_error)
        limit_steps = np.minimum(steps, reaches)
        lows = self._rounded(np.minimum(self.values, plain) - reaches, limit_steps, np.floor)
        highs = self._rounded(np.maximum(self.values, plain) + reaches, limit_steps, np.ceil)
        pairs = zip(lows.tolist(), highs.tolist(), strict=True)
        limits = [pair if own > 0 else None for pair, own in zip(pairs, self.unknown, strict=True)]
        return self._card(base, census, limits, keep_order)

    def _rounded(self, values: np.ndarray, steps: np.ndarray, rounding: np.ufunc = np.rint) -> np.ndarray:
        """The numbers for these values, to steps on the link's scale."""
        numbers = np.array(list(map(self.objective.number, values.tolist())))
        if not self.card.link.multiplies:
            return to_steps(numbers, steps * self.objective.units.y, rounding)
        return to_steps(numbers, numbers * np.minimum(steps, _OF_EFFECT / 2), rounding)

    def _keep_orders(self) -> None:
        """Undo what rounding has put out of order, working outward from the typical value."""
        for direction, cells in self.orders:
            signed = direction * self.numbers[cells]
            middle = int(((self.unknown[cells] < 0) & (self.numbers[cells] == self.card.link.neutral)).argmax())
            signed[middle:] = np.maximum.accumulate(signed[middle:])
            signed[middle::-1] = np.minimum.accumulate(signed[middle::-1])
            self.numbers[cells] = direction * signed + 0.0

    def _balanced(self, steps: np.ndarray, base_step: float) -> tuple[float, _Census]:
        """The base at which predictions add up to the targets, which clipping and most losses upset; and the census."""
        objective, total, census = self.objective, self.values[0], self._census()
        self._average_blanks(census, steps)
        for _ in range(_MOST_STEPS):
            mean = census.targets[0] / census.weights[0]
            total = self.values[0] + objective.total(mean) - objective.total(census.predictions[0] / census.weights[0])
            base = objective.base(total)
            if not self.card.link.multiplies:
                slack = _OF_MEAN * max(abs(mean), base_step)
                step = min(base_step, slack) * objective.units.y
            else:
                slack, step = _OF_MEAN * mean, base * min(base_step, _OF_MEAN)
            base = to_steps(np.array([base]), np.array([step])).item()
            self.values[0] = objective.base_total(base)
            census = self._census()
            if abs(census.predictions[0] - census.targets[0]) <= slack * census.weights[0]:
                break
        return base, census

    def _average_blanks(self, census: _Census, steps: np.ndarray) -> None:
        """Give each averaged line the mean effect of its table on the rows that have a value."""
        effects = census.counts * self.values[::2] + (census.weights - census.counts) * self.values[1::2]
        for table, first in zip(self.card.tables, self.firsts, strict=False):
            averaged = [2 * place for place, line in enumerate(table.lines, first) if line.averaged]
            valued = [place for place, line in enumerate(table.lines, first) if not _is_blank(line)]
            if averaged and (weight := census.weights[valued].sum()):
                own = steps[2 * np.array(valued)]
                step = own[own > 0].min(initial=own.max())
                self.numbers[averaged] = number = self._rounded(
                    effects[valued].sum(keepdims=True) / weight, np.array([step])
                ).item()
                self.values[averaged] = self.objective.value(number)

    def _card(
        self, base: float, census: _Census, limits: list[tuple[float, float] | None], keep_order: bool
    ) -> Scorecard:
        card, units, numbers = self.card, self.objective.units, self.numbers.tolist()
        means = np.array([census.targets, census.predictions]) / np.where(census.weights > 0, census.weights, 1.0)
        target_means, predicted_means = (means * units.y).tolist()

        def stated(place: int, line: Line) -> Line:
            return replace(
                line,
                number=numbers[2 * place],
                start=numbers[2 * place + 1],
                limits=limits[2 * place],
                start_limits=limits[2 * place + 1],
                n_rows=int(census.rows[place]),
                weight=float(census.weights[place] * units.weight),
                target_mean=target_means[place],
                predicted_mean=predicted_means[place],
                mean_count=float(census.counts[place] / census.weights[0]),
            )

        tables, importances = [], np.zeros(len(card.columns))
        paired = {column.name for table in card.tables if len(table.columns) > 1 for column in table.columns}
        for table, first, end in zip(card.tables, self.firsts, self.firsts[1:], strict=False):
            lines = tuple(stated(place, line) for place, line in enumerate(table.lines, first))
            if any(line.is_counted for line in lines) or (len(table.columns) == 1 and table.columns[0].name in paired):
                spread = self.moments.spread(slice(2 * first, 2 * end), self.values[2 * first : 2 * end])
                tables.append((spread, CardTable(table.columns, lines)))
                importances[[card.places[column.name] for column in table.columns]] += spread / len(table.columns)
        if not keep_order:
            tables.sort(key=lambda each: -np.float32(each[0]))  # Rounding errors must not settle a tie.
        off_centre = means[0, 0] - self.objective.predictions(self.values[:1]).item()
        return Scorecard(
            card.columns,
            card.link,
            base,
            tuple(table for _, table in tables),
            card.typical,
            *self.objective.limits,
            n_rows=int(census.rows[0]),
            weight=float(census.weights[0] * units.weight),
            target_mean=target_means[0],
            spread=math.sqrt(max(census.squares / census.weights[0] - off_centre**2, 0.0)) * units.y,
            importances=tuple((importances / (importances.sum() or 1.0)).tolist()),
        )


def _is_blank(line: Line) -> bool:
    return any(each.only_missing or each.unseen for each in line.conditions)


def _ascending_cells(table: CardTable, first: int, name: str) -> np.ndarray:
    """A table's cells in the order of one column's values. A lone step is ordered against its own neutral start."""
    cells = []
    for place, line in enumerate(table.lines, first):
        number, start = 2 * place, 2 * place + 1
        own = next((each for each in line.conditions if each.column.name == name), None)
        if line.ramp and line.ramp.column.name == name:
            cells += [start, number] if line.ramp.per > 0 else [number, start]
        elif isinstance(own, Range) and not own.only_missing:
            is_alone = len(table.lines) == 1
            cells += (
                [start] * (is_alone and own.low > -math.inf) + [number] + [start] * (is_alone and own.high < math.inf)
            )
    return np.array(cells or [2 * first + 1])
