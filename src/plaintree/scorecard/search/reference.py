"""Fit the reference: detailed tables, each smoothed as far as the data asks, of only the columns and pairs that pay.

In each round, the terms that screening offers join those already there. All the values are solved for together, and
each block's variance moves toward that under which the targets are likeliest (MacKay's update). Then any term whose
gain, with the others refitted, is under its price leaves.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from scipy.linalg import lapack

from plaintree.fit.source import Partition, Source
from plaintree.scorecard.search.algebra import inverse_root
from plaintree.scorecard.search.axes import Axes
from plaintree.scorecard.search.objective import Objective, Summable
from plaintree.scorecard.search.screening import Partner, Screen
from plaintree.scorecard.search.sums import Quadratic
from plaintree.scorecard.search.terms import Basis, Design, column_term, ordered_term

#: The gain in nats that each must bring, which is the log of the odds against it. A pair is one of some sixty, and a
#: cliff one of 200 places in any curve. A column's price grows once there are many more than usually matter.
_COLUMN_PRICE, _PAIR_PRICE, _CLIFF_PRICE, _USUAL_COLUMNS = 1.0, 4.0, 8.0, 8
#: Screening does not refit the other tables, so it understates a gain. It offers what reaches this share of its price.
_PROMISING = 0.3
#: Twin columns can gain a little by large effects that cancel. So a column's table must also gain this share of its
#: own sum of squares; but never more than this share of the residuals', so that a true difference of twins stays.
_OF_SPREAD, _OF_RESIDUALS = 0.02, 0.25
#: The first round is for columns. Each later one finds the columns, cliffs and pairs that those before it hid.
_ROUNDS = 3
#: A new block is first expected to explain this many times the noise: enough to grow quickly if the rows ask it to.
_FIRST_SQUARES = 4
#: A new slope may have this many times the residuals' variance, which finds columns that matter only together.
_SLOPE_VARIANCE = 1e4
#: The Gram matrix takes the square of the tables a row, and solving it the cube of the cells. These bound both.
_NEW_COLUMNS, _NEW_PAIRS, _MOST_CELLS = 24, 8, 2000
#: Pairs are sought among this many of the strongest columns; and among some with no table, up to the smaller number.
_MOST_PARTNERS, _FEWEST_PARTNERS = 12, 6
#: A block keeps this share of the variance at which the data would match its prior, so that it can grow again.
_LEAST_VARIANCE = 0.3
#: Under a link, no coefficient is expected to exceed a factor of e³, which is what holds separated outcomes finite.
_MOST_LOG_VARIANCE = 9.0
#: Under a link, a round repeats until a step moves the totals by under this root mean square, or so many times.
_SETTLED, _MOST_STEPS = 0.15, 6


@dataclass(frozen=True, eq=False)
class SmoothTable:
    """A term in the reference."""

    term: Basis
    values: np.ndarray
    spread: float  # the sum of squares of its effects; for a newcomer, what screening expects
    first_gain: float = 0.0  # when it was offered
    variances: np.ndarray | None = None  # of its blocks; None for a newcomer


@dataclass(frozen=True, eq=False)
class Reference:
    """Values are on the link's scale."""

    axes: Axes
    objective: Objective
    mean: float  # the total of the best constant
    base: float
    tables: tuple[SmoothTable, ...]
    moments: Quadratic  # near the values
    noise: float
    residuals: float  # their weighted sum of squares
    freedom: float  # how many numbers it has in effect fitted
    twins: frozenset[int] = field(default_factory=frozenset)  # the columns that left for only cancelling others
    rounds: int = 0  # that it has had
    waiting: tuple[int, ...] = ()  # the columns with no table, the most promising first
    tried: frozenset[frozenset[int]] = frozenset()  # the columns of each table that has been offered

    @cached_property
    def design(self) -> Design:
        return Design(self.axes, [each.term for each in self.tables])

    @property
    def values(self) -> np.ndarray:
        return np.concatenate([[self.base], *(each.values for each in self.tables)])


@dataclass(frozen=True)
class _Mean(Summable):
    weight: float
    total: float

    @staticmethod
    def of(objective: Objective, partition: Partition) -> "_Mean":
        sums = [(batch.weights.sum(), (batch.weights * batch.y).sum()) for batch in objective.batches(partition)]
        return _Mean(*np.sum([(0.0, 0.0), *sums], axis=0))


def _moments(objective: Objective, design: Design, values: np.ndarray, partition: Partition) -> Quadratic:
    return Quadratic.of(objective, values, design.free, partition, design.placed(objective, partition))


def constant_reference(source: Source, axes: Axes, objective: Objective) -> Reference:
    """The selection must have at least one row."""
    sums = source.summed(partial(_Mean.of, objective))
    mean = objective.total(sums.total / sums.weight)
    moments = source.summed(partial(_moments, objective, Design(axes, []), np.array([mean])))
    return Reference(axes, objective, mean, mean, (), moments, moments.noise(objective, 1), moments.squares, 1.0)


def fit_reference(source: Source, reference: Reference, with_pairs: bool, rounds: int = _ROUNDS) -> Reference:
    """Carry on from a reference until it has had so many rounds."""
    objective = reference.objective
    for round_ in range(reference.rounds, rounds):
        offers = _Offers(source, reference)
        tables = offers.tables(with_pairs and round_ > 0)
        if round_ > 1 and all(each.variances is not None for each in tables):
            break
        reference = replace(
            reference, tables=tables, rounds=round_ + 1, waiting=offers.waiting, tried=frozenset(offers.tried)
        )
        for _ in range(_MOST_STEPS if tables else 0):
            moments = source.summed(partial(_moments, objective, reference.design, reference.values))
            reference, is_settled = _improved(reference, moments)
            if is_settled or not reference.tables:
                break
    return reference


def _price(axes: Axes, n_columns: int) -> float:
    """Of a table of so many columns."""
    return _PAIR_PRICE if n_columns == 2 else max(_COLUMN_PRICE, math.log(len(axes.each) / _USUAL_COLUMNS))


class _Offers:
    """Adds to a reference's tables what screening finds."""

    def __init__(self, source: Source, reference: Reference) -> None:
        self.source, self.reference, self.axes = source, reference, reference.axes
        self.waiting, self.tried = reference.waiting, set(reference.tried)

    def tables(self, with_pairs: bool) -> tuple[SmoothTable, ...]:
        reference = self.reference
        noise, partners = reference.noise, self._partners() if with_pairs else {}
        banded = [Partner.of(self.axes, each.term, each.values) for each in partners.values()]
        screen = Screen(self.source, reference.objective, reference.design, reference.values, banded)
        tables = {frozenset(each.term.places): self._with_cliff(each, screen, noise) for each in reference.tables}

        def is_wanted(key: frozenset[int], gain: float) -> bool:
            """One that failed before must show its whole price. At first, columns may gain only together."""
            price = _price(self.axes, len(key))
            least = price if key in self.tried else _PROMISING * price * bool(self.tried)
            return key not in tables and gain >= least

        places = [
            place for place, axis in enumerate(self.axes.each) if axis.varies and frozenset([place]) not in tables
        ]
        gains = dict(zip(places, screen.column_gains(places, noise).clip(0).tolist(), strict=True))
        self.waiting = tuple(sorted(gains.keys() - reference.twins, key=lambda place: (-gains[place], place)))
        wanted = [place for place in self.waiting if is_wanted(frozenset([place]), gains[place])]
        offers = [(gains[place], screen.column_term(place, noise)) for place in wanted[:_NEW_COLUMNS]]
        offers += screen.pairs(is_wanted, noise, _NEW_PAIRS)
        room = _MOST_CELLS - sum(each.term.size for each in tables.values())
        for gain, term in offers:
            is_proven = term.variance is None or gain >= _price(self.axes, len(term.places))
            if is_proven and len(term.blocks) and term.size <= room:
                room -= term.size
                self.tried.add(frozenset(term.places))
                tables[frozenset(term.places)] = SmoothTable(term, np.zeros(term.size), 2 * gain * noise, gain)
                for place in term.places if term.is_pair else ():
                    tables.setdefault(frozenset([place]), replace(partners[place], spread=2 * gain * noise))
        return tuple(tables.values())

    def _partners(self) -> dict[int, SmoothTable]:
        """A column under a monotone constraint is in no pair, so its own table alone has to keep the order."""
        reference = self.reference
        strongest = sorted((each for each in reference.tables if not each.term.is_pair), key=lambda each: -each.spread)
        found = {each.term.places[0]: each for each in strongest}
        for place in self.waiting[:_FEWEST_PARTNERS]:
            axis = self.axes.each[place]
            if len(found) < _FEWEST_PARTNERS and place not in reference.twins and len(axis.levels) <= self.axes.n_bands:
                term = column_term(place, axis)
                if len(term.blocks):
                    found.setdefault(place, SmoothTable(term, np.zeros(term.size), 0.0))
        return dict([each for each in found.items() if not self.axes.each[each[0]].direction][:_MOST_PARTNERS])

    def _with_cliff(self, fitted: SmoothTable, screen: Screen, noise: float) -> SmoothTable:
        term, values = fitted.term, fitted.values
        axis = self.axes.each[place := term.places[0]]
        if term.is_pair or len(axis.edges) <= len(axis.knots) + len(axis.code_cuts):
            return fitted
        gain, edge = screen.cliff(term, noise)
        if gain < _CLIFF_PRICE or edge in term.cliffs:
            return fitted
        wider = ordered_term(place, axis, (*term.cliffs, edge))
        above = axis.edges.searchsorted(edge, "right")
        cell, share = term.cells[above], term.shares[above]
        there = share * values[cell] + (1 - share) * values[cell + 1]
        values = np.insert(values, term.cells[above - 1] + 1, [there] * (wider.size - term.size))
        return SmoothTable(wider, values, fitted.spread + 2 * gain * noise, fitted.first_gain)


def _improved(reference: Reference, moments: Quadratic) -> tuple[Reference, bool]:
    """One Newton step from the values at which the moments were taken; and whether that is enough."""
    objective, old = reference.objective, reference.values
    posterior = _Posterior(reference, moments)
    posterior.solve()
    step = posterior.step()
    is_settled = not objective.link.multiplies or step @ moments.gram @ step < _SETTLED**2 * moments.gram[0, 0]
    posterior.update_variances()
    if is_settled:  # Until then, the quadratic is too far from the loss to judge a term by.
        posterior.solve(with_idle=False)
        posterior.update_variances()
        posterior.solve(with_idle=False)
    variances = posterior.likeliest_variances()
    kept, twins = posterior.drop_unpaid() if is_settled else (list(range(len(reference.tables))), set())
    step = posterior.step()
    trusted = objective.bounded(step)
    new, spans, tables = old + trusted, reference.design.spans, []
    for turn in kept:
        values = new[spans[turn]]
        spread = moments.spread(spans[turn], values)
        tables.append(replace(reference.tables[turn], values=values, spread=spread, variances=variances[turn]))
    improved = replace(
        reference,
        base=new[0],
        tables=tuple(tables),
        moments=moments.of_cells(np.r_[(0, *(spans[turn] for turn in kept))]),
        noise=posterior.noise,
        residuals=posterior.residuals,
        freedom=1.0 + sum(posterior.freedom[posterior.spans[turn]].sum() for turn in kept),
        twins=reference.twins | twins,
    )
    return improved, is_settled and np.array_equal(trusted, step)


class _Posterior:
    """What the moments and the variances say of the coefficients of all the terms. The first is the base's change."""

    def __init__(self, reference: Reference, moments: Quadratic) -> None:
        self.tables, self.moments, self.noise = reference.tables, moments, reference.noise
        self.axes, self.objective = reference.axes, reference.objective
        self.terms = terms = [each.term for each in self.tables]
        self.cells = reference.design.spans
        self.spans = _spans([len(term.blocks) for term in terms], 1)
        self.block_spans = _spans([int(term.blocks[-1]) + 1 for term in terms], 0)
        self.blocks = np.concatenate(
            [np.empty(0, int), *(t.blocks + s.start for t, s in zip(terms, self.block_spans, strict=True))]
        )

        self.start = values = np.append(0.0, reference.values[1:])
        targets = moments.pulls + moments.gram @ values  # the pulls if all the values were zero
        self.squares = moments.squares + values @ (moments.pulls + targets)
        self.gram, self.pulls = self._on_basis(self._on_basis(moments.gram).T), self._on_basis(targets)

        centred = (self.gram.diagonal() - self.gram[0] ** 2 / self.gram[0, 0])[1:]
        self.curvatures = np.maximum(np.bincount(self.blocks, centred), 1e-9 * self.gram[0, 0])  # of each block
        self.known, self.variances = np.full((2, len(self.curvatures)), np.nan)
        for each, span in zip(self.tables, self.block_spans, strict=True):
            self.known[span.start] = np.nan if each.term.variance is None else each.term.variance
            is_new = each.variances is None
            self.variances[span] = self._first_variances(each, self.curvatures[span]) if is_new else each.variances
        self.variances = self._allowed(self.variances)

    def _first_variances(self, newcomer: SmoothTable, curvatures: np.ndarray) -> np.ndarray:
        """Enough for the effect that screening saw. But a curve starts straight, and bends as the rows ask it to."""
        least = _FIRST_SQUARES * self.noise
        squares = np.full(len(curvatures), least + newcomer.spread)
        if newcomer.term.kind == "curve":
            squares[0], squares[1:3] = _SLOPE_VARIANCE * self.moments.squares, least
        return squares / curvatures

    def _on_basis(self, by_cell: np.ndarray) -> np.ndarray:
        found = np.empty((1 + len(self.blocks), *by_cell.shape[1:]))
        found[0] = by_cell[0]
        for term, cells, span in zip(self.terms, self.cells, self.spans, strict=True):
            np.matmul(term.basis.T, by_cell[cells], out=found[span])
        return found

    def _allowed(self, variances: np.ndarray) -> np.ndarray:
        variances = np.where(np.isnan(self.known), variances, self.known)
        variances = np.maximum(variances, _LEAST_VARIANCE * self.noise / self.curvatures)
        return variances if not self.objective.link.multiplies else np.minimum(variances, _MOST_LOG_VARIANCE)

    def solve(self, with_idle: bool = True) -> None:
        """Blocks at their least variance are idle. To hold them at zero saves most of the work."""
        self.priors = np.append(np.inf, self.variances[self.blocks])
        is_busy = (
            with_idle
            | (self.variances > _LEAST_VARIANCE * self.noise / self.curvatures)
            | (self.variances == _MOST_LOG_VARIANCE)
        )
        busy = np.flatnonzero(np.append(True, is_busy[self.blocks]))
        gram = self.gram.copy() if len(busy) == len(self.gram) else self.gram.take(busy, 0).take(busy, 1)
        gram.flat[:: len(busy) + 1] += self.noise / self.priors[busy]
        self.root = root = inverse_root(gram)
        self.means = root @ self.pulls[busy] @ root
        self.means += root @ (self.pulls[busy] - gram @ self.means) @ root  # Exact targets need this.
        self.busy = busy
        self.freedom = np.full(len(self.priors), 1e-12)  # how far the data settles each
        self.freedom[busy] += (1 - np.einsum("ij,ij->j", root, root) * self.noise / self.priors[busy]).clip(0)
        coefficients = self.coefficients
        self.residuals = max(self.squares - coefficients @ (2 * self.pulls - self.gram @ coefficients), 0.0)

    @property
    def coefficients(self) -> np.ndarray:
        """The means of them all."""
        return np.bincount(self.busy, self.means, len(self.priors))

    def _busy_span(self, turn: int) -> slice:
        """Where a term is in `means` and `covariance`."""
        return slice(*self.busy.searchsorted([self.spans[turn].start, self.spans[turn].stop]))

    def likeliest_variances(self) -> list[np.ndarray]:
        freedom = np.bincount(self.blocks, self.freedom[1:])
        # One more degree of freedom, or twice as many if that is less, lets a block that chance could explain die away.
        found = np.bincount(self.blocks, self.coefficients[1:] ** 2) / (freedom + np.minimum(freedom, 1.0))
        return [found[span] for span in self.block_spans]

    def update_variances(self) -> None:
        left = self.residuals / (self.moments.squares or 1.0)
        self.noise = self.moments.noise(self.objective, self.freedom.sum(), left)
        self.variances = self._allowed(np.concatenate([[], *self.likeliest_variances()]))

    def values(self, turn: int) -> np.ndarray:
        return self.terms[turn].basis @ self.coefficients[self.spans[turn]]

    def step(self) -> np.ndarray:
        """The change in each cell's value."""
        return np.concatenate([self.means[:1], *map(self.values, range(len(self.terms)))]) - self.start

    def drop_unpaid(self) -> tuple[list[int], set[int]]:
        """Take out the terms that do not pay, the worst first. Gives those kept, and the columns that were twins.

        Of twins, each adds little to the other, so what it gained when offered counts too.
        """
        self.covariance = self.root.T @ self.root
        self.covariance *= self.noise
        kept = set(range(len(self.terms)))
        twins: set[int] = set()
        profits = {turn: self._profit(turn) for turn in kept}
        doubtful = {turn for turn in kept if sum(profits[turn]) < 0}
        while doubtful:
            turn = min(
                doubtful,
                key=lambda turn: (
                    not self.terms[turn].is_pair,
                    np.float32(profits[turn][0] + self.tables[turn].first_gain),
                    -turn,
                ),
            )
            doubtful.remove(turn)
            term, span = self.terms[turn], self._busy_span(turn)
            if any({*term.places} < {*self.terms[other].places} for other in kept):
                continue
            profit, twin_cost = self._profit(turn)
            if profit + twin_cost >= 0:
                continue
            kept.remove(turn)
            moves = self.covariance[:, span] @ np.linalg.inv(self.covariance[span, span])
            self.means -= moves @ self.means[span]
            self.covariance -= moves @ self.covariance[span]
            if profit >= 0:  # Its twins have taken on its part, which changes their standing.
                twins.update(term.places)
                doubtful |= {other for other in kept if not self.terms[other].is_pair}
                profits |= {other: self._profit(other) for other in doubtful}
                doubtful = {other for other in doubtful if sum(profits[other]) < 0}
        return sorted(kept), twins

    def _profit(self, turn: int) -> tuple[float, float]:
        """A term's gain (by the Savage-Dickey ratio) less its price; and less than zero, its price as a twin."""
        term, span = self.terms[turn], self._busy_span(turn)
        covariance, means = self.covariance[span, span], self.means[span]
        factors, _, solved, _ = lapack.dgesv(covariance, means) if len(means) else (covariance, None, means, None)
        narrowing = np.log(np.abs(factors.diagonal()) / self.priors[self.busy[span]]).sum()
        gain = float(means @ solved + narrowing) / 2
        profit = gain - _price(self.axes, len(term.places))
        if term.is_pair:
            return profit, 0.0
        spread = self.moments.spread(self.cells[turn], self.values(turn))
        return profit, -min(_OF_SPREAD * spread, _OF_RESIDUALS * self.residuals) / (2 * self.noise)


def _spans(sizes: Sequence[int], first: int) -> list[slice]:
    ends = np.cumsum([first, *sizes]).tolist()
    return list(map(slice, ends[:-1], ends[1:]))
