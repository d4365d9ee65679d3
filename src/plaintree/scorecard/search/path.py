"""What the tuner calls: prepare once, fit a path on each selection of rows, score its sizes, and cut one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, pairwise

import numpy as np

from plaintree.fit.source import Partition, Selection, Source
from plaintree.fit.tune.choice import threads_for_fits
from plaintree.fit.tune.held import HeldRows
from plaintree.model import dates
from plaintree.model.columns import Column
from plaintree.model.conditions import Condition, Levels, Range
from plaintree.model.links import IDENTITY, LOG, Link
from plaintree.runtime.threads import each
from plaintree.scorecard.model import CardTable, Line, Ramp, Scorecard
from plaintree.scorecard.search.algebra import one_blas_thread
from plaintree.scorecard.search.axes import Axes, Axis, lay_axes
from plaintree.scorecard.search.finishing import finished
from plaintree.scorecard.search.objective import Objective
from plaintree.scorecard.search.reference import Reference, constant_reference, fit_reference
from plaintree.scorecard.search.shortening import BLANK, GONE, KNOT, PATCH, TIED, Shortening, shorten
from plaintree.scorecard.search.terms import Basis, Design, PairSide

#: The most lines where the user sets no budget: about two pages.
DEFAULT_LINES = 128


@dataclass(frozen=True, eq=False)
class Preparation:
    """What all the folds of a fit share. No target has gone into it."""

    source: Source
    axes: Axes
    with_pairs: bool
    most_lines: int

    @staticmethod
    def of(source: Source) -> "Preparation":
        axes, settings = lay_axes(source), source.problem.settings
        most_lines = DEFAULT_LINES if settings.max_lines is None else settings.max_lines
        return Preparation(source, axes, settings.max_depth != 1, most_lines)

    def start(self, selection: Selection, link: Link) -> Reference:
        """A constant. `link` is the loss's own or, for squared error, the logarithm."""
        return constant_reference(self.source, self.axes, Objective.of(self.source.problem, link, selection))

    @one_blas_thread()
    def better_start(self, selection: Selection) -> Reference:
        """Under squared error with no negative target: the columns' own tables, added or multiplied as fits better.

        Pairs can make up for the wrong choice, which would leave it to chance, so they have no say.
        """

        def tried(link: Link) -> tuple[float, Reference]:
            reference = fit_reference(self.source, self.start(selection, link), with_pairs=False, rounds=1)
            loss = self.source.summed(partial(_losses, reference.objective, reference.design, reference.values[None]))
            # Generalised cross-validation raises the rows' own loss to that expected of new ones.
            return loss.item() / max(1 - reference.freedom / reference.moments.rows[0], 1e-3) ** 2, reference

        return min(each(tried, [IDENTITY, LOG], threads_for_fits(self.source)), key=lambda found: found[0])[1]

    @one_blas_thread()
    def path(self, start: Reference, min_rows: int) -> "Shortened":
        reference = fit_reference(self.source, start, self.with_pairs)
        return Shortened(self.source, reference, shorten(reference, min_rows, self.most_lines))


@dataclass(frozen=True, eq=False)
class Shortened:
    """A card at every size. A size beyond `largest` stands for that one."""

    source: Source
    reference: Reference
    shortening: Shortening

    @property
    def objective(self) -> Objective:
        return self.reference.objective

    @property
    def largest(self) -> int:
        return self.shortening.largest

    def losses(self, held: HeldRows, sizes: np.ndarray) -> np.ndarray:
        """The loss of the held-out rows at each size."""
        distinct, places = np.unique(np.minimum(sizes, self.largest), return_inverse=True)
        values = self.shortening.values[distinct]
        return _losses(self._unselected, self.reference.design, values, held.partition)[places]

    def predictions(self, held: HeldRows, size: int) -> np.ndarray:
        objective, values = self._unselected, self.shortening.values[min(size, self.largest), None]
        totals = [placed.totals(values)[0] for _, placed in self.reference.design.placed(objective, held.partition)]
        return objective.clipped_predictions(np.concatenate(totals)) * objective.units.y

    @property
    def constant(self) -> float:
        return self.objective.clipped_predictions(self.shortening.values[0, :1]).item() * self.objective.units.y

    @property
    def _unselected(self) -> Objective:
        return replace(self.objective, selection=Selection(caps=self.objective.selection.caps))

    def draft(self, size: int) -> Scorecard:
        """The card before rounding, with no limits or counts. It takes no pass over the rows."""
        size, axes, objective = min(size, self.largest), self.reference.axes, self.objective
        values, (kinds, owners) = self.shortening.values[size], self.shortening.cells(size)
        terms = list(zip(self.reference.tables, self.reference.design.spans, strict=True))
        # Each column of a pair keeps a table of its own, even if all its lines are neutral.
        standing = [fitted.term.places for fitted, span in terms if (kinds[span] > TIED).any()]
        shown = {*standing, *((place,) for places in standing for place in places)}
        tables = []
        for fitted, span in terms:
            if fitted.term.places in shown:
                writer = _Writer(axes, objective, fitted.term, values[span], kinds[span], owners[span] - span.start)
                tables.append(CardTable(tuple(axes.each[place].column for place in fitted.term.places), writer.lines()))
        columns, typical = (tuple(getattr(axis, name) for axis in axes.each) for name in ("column", "typical"))
        return Scorecard(columns, objective.link, objective.base(values[0]), tuple(tables), typical, *objective.limits)

    def cut(self, size: int) -> Scorecard:
        """The finished card of at most so many lines."""
        return finished(self.draft(size), self.source, self.objective.selection)


def _losses(objective: Objective, design: Design, values: np.ndarray, partition: Partition) -> np.ndarray:
    losses = np.zeros(len(values))
    for batch, placed in design.placed(objective, partition):
        predictions = objective.clipped_predictions(placed.totals(values))
        losses += np.einsum("sr,r->s", objective.loss.row_losses(batch.y, predictions), batch.weights)
    return losses


@dataclass(frozen=True)
class _Writer:
    """Writes one shortened term as lines. Its arrays have an entry for each of the term's cells."""

    axes: Axes
    objective: Objective
    term: Basis
    values: np.ndarray
    kinds: np.ndarray
    owners: np.ndarray

    @property
    def axis(self) -> Axis:
        return self.axes.each[self.term.places[0]]

    def lines(self) -> tuple[Line, ...]:
        writers = {"curve": self._curve, "bands": self._bands, "levels": self._levels}
        if self.term.is_pair:
            return tuple(self._grid() if self.term.kind == "grid" else self._slopes())
        return (*writers[self.term.kind](), *self._blanks())

    def _line(
        self, *conditions: Condition, value: float, ramp: Ramp | None = None, start: float = 0.0, averaged: bool = False
    ) -> Line:
        number = self.objective.number
        return Line(conditions, number(value), ramp, number(start), self.objective.link, averaged)

    def _condition(self, axis: Axis, bins: np.ndarray) -> Condition:
        """That a value is in one of these bins, which in an ordered column are a run."""
        if axis.column.splits_by_set:
            return Levels(axis.column, frozenset(axis.levels[bins].tolist()), False, False)
        return Range(axis.column, float(axis.starts[bins[0]]), float(np.append(axis.edges, np.inf)[bins[-1]]), False)

    def _steps(self, cells: np.ndarray) -> Iterator[Line]:
        """A line for each of these cells, with those that have joined it."""
        owners = self.owners[self.term.cells[:-2]]
        for cell in cells.tolist():
            yield self._line(self._condition(self.axis, np.flatnonzero(owners == cell)), value=self.values[cell])

    def _standing(self, start: int, stop: int) -> np.ndarray:
        return start + np.flatnonzero(self.kinds[start:stop] != GONE)

    def _bands(self) -> Iterator[Line]:
        return self._steps(self._standing(0, len(self.term.average)))

    def _levels(self) -> Iterator[Line]:
        cells = self._standing(0, len(self.term.average))
        return self._steps(cells[self.values[cells].argsort(kind="stable")])

    def _blanks(self) -> Iterator[Line]:
        column, gap = self.axis.column, self.term.size - 1
        is_averaged = (self.kinds != BLANK).tolist()
        if not column.splits_by_set:
            yield self._line(Range(column, math.inf, math.inf, True), value=self.values[gap], averaged=is_averaged[gap])
            return
        other, together = gap - 1, is_averaged[gap] and is_averaged[gap - 1]
        named = frozenset(self.axis.levels[self.term.cells[:-2] != other].tolist())
        yield self._line(Levels(column, named, True, together), value=self.values[other], averaged=is_averaged[other])
        if not together:
            yield self._line(
                Levels(column, frozenset(), False, True), value=self.values[gap], averaged=is_averaged[gap]
            )

    def _curve(self) -> Iterator[Line]:
        """The special codes that have kept their own values stand on either side of it."""
        first, last = np.flatnonzero(~np.isnan(self.term.knots))[[0, -1]]
        owners = self.owners[self.term.cells[:-2]]
        span = self._condition(self.axis, np.flatnonzero((owners >= first) & (owners <= last)))
        assert isinstance(span, Range)
        yield from self._steps(self._standing(0, first))
        knots = self._standing(first, last + 1)
        if self.kinds[knots[0]] == TIED and self.kinds[knots[-1]] == KNOT:
            low, high = self.term.knots[knots[[0, -1]]].tolist()
            yield self._slope(span, low, high, self.values[knots[-1]] / (high - self.axis.typical))
        else:
            yield from self._stretches(span, knots)
        yield from self._steps(self._standing(last + 1, len(self.term.average)))

    def _slope(self, condition: Condition, low: float, high: float, slope: float) -> Line:
        axis = self.axis
        per = _round_step(axis.column, high - low)
        return self._line(condition, value=slope * per, ramp=Ramp(axis.column, low, high, axis.typical, per))

    def _stretches(self, span: Range, knots: np.ndarray) -> Iterator[Line]:
        column, typical = self.axis.column, self.axis.typical
        points = list(
            zip(
                self.term.knots[knots].tolist(),
                (self.values[knots] * (self.kinds[knots] == KNOT)).tolist(),
                strict=True,
            )
        )
        # The outermost stretch runs on flat, unless the curve ends in a cliff, or in a neutral band that has rows.
        if points[0][0] > self.axis.knots[0] and (not points[0][1] or points[0][0] == points[1][0]):
            points.insert(0, (span.low, points[0][1]))
        if not points[-1][1] or points[-1][0] == points[-2][0]:
            points.append((span.high, points[-1][1]))
        pieces = [(left, right) for left, right in pairwise(points) if left[0] < right[0]]
        for is_neutral, run in groupby(pieces, lambda piece: not (piece[0][1] or piece[1][1])):
            stretches = list(run)
            for left, right in [(stretches[0][0], stretches[-1][1])] if is_neutral else stretches:
                low = span.low if left == pieces[0][0] else left[0]
                condition = Range(column, low, span.high if right == pieces[-1][1] else right[0], False)
                inner, outer = (left, right) if left[0] >= typical else (right, left)
                if left[1] == right[1]:
                    yield self._line(condition, value=left[1])
                else:
                    ramp = Ramp(column, left[0], right[0], inner[0], outer[0] - inner[0])
                    yield self._line(condition, value=outer[1], ramp=ramp, start=inner[1])

    def _side(self, side: PairSide, bands: np.ndarray) -> Condition:
        return self._condition(self.axes.each[side.place], np.flatnonzero(np.isin(side.bands, bands)))

    def _slopes(self) -> Iterator[Line]:
        (side,), cells = self.term.sides, self._standing(1, self.term.size)
        low, high = self.axis.pair_span
        for cell in cells if side.ordered else cells[self.values[cells].argsort(kind="stable")]:
            condition = self._side(side, np.flatnonzero(self.owners[1:] == cell))
            if cell == self.term.anchor:
                yield self._line(condition, value=0.0)
            else:
                yield self._slope(condition, low, high, self.values[cell] / (high - low))

    def _grid(self) -> Iterator[Line]:
        down, across = self.term.sides
        for cell in np.flatnonzero(self.kinds == PATCH):
            rows, columns = np.divmod(np.flatnonzero(self.owners[1:] == cell), across.size)
            yield self._line(self._side(down, rows), self._side(across, columns), value=self.values[cell])


def _round_step(column: Column, span: float) -> float:
    """The `per` of a plain slope: a power of ten, of days for a date, that goes into its span 3 to 30 times."""
    unit = (
        next((unit for unit in (dates.DAY, dates.HOUR) if span >= unit), dates.SECOND) if column.kind == "date" else 1
    )
    exponent = math.floor(math.log10(span / unit / 3))
    return unit * float(f"1e{max(exponent, 0) if column.whole or column.kind == 'date' else exponent}")
