"""Find the columns, cliffs and pairs that the residuals ask for.

Each is judged alone, from histograms, so the work grows only in step with the columns. A *gain* is in nats: the
logarithm of how much likelier the residuals are with the term than without it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from plaintree.fit.source import Partition, Source
from plaintree.runtime.jit import add_four, as_int, kernel
from plaintree.scorecard.search.axes import Axes
from plaintree.scorecard.search.objective import Objective, Summable
from plaintree.scorecard.search.terms import (
    NO_BAND,
    Basis,
    Design,
    PairSide,
    column_term,
    grid_term,
    levels_term,
    ramp_of,
    slopes_term,
)

#: The solver's work grows as the cube of the cells, so beyond so many levels or slopes, they are first put in groups.
_MOST_LEVELS, _MOST_SLOPES, _GROUPS = 256, 32, 32
#: The best variance is sought among these multiples of its estimate by moments, which is low where rows are uneven.
_VARIANCES = np.array([[0.3], [1.0], [3.0], [10.0]])


@dataclass(frozen=True, eq=False)
class Partner:
    """A column that may be paired."""

    few: PairSide  # for a grid
    many: PairSide  # for another column's slopes
    ramp: tuple[np.ndarray, np.ndarray] | None  # the shares and rises of its own slope, if it may have one

    @staticmethod
    def of(axes: Axes, term: Basis, values: np.ndarray) -> "Partner":
        """From the column's own table. Levels are banded by their values in it."""
        axis = axes.each[place := term.places[0]]
        if term.kind != "levels":
            bands = np.append(axis.pair_cuts.searchsorted(axis.starts, "right"), [NO_BAND, NO_BAND])
            bands[np.isnan(np.append(term.knots, np.nan))[term.cells]] = NO_BAND
            side = PairSide(place, bands, int(axis.pair_cuts.searchsorted(axis.typical, "right")), True)
            return Partner(side, side, ramp_of(axis) if axis.curved else None)
        n_groups = len(term.average)
        order, coarse = values[:n_groups].argsort(kind="stable"), np.arange(n_groups)
        coarse[order] = coarse.copy() if n_groups <= axes.n_bands else _even_groups(term.average[order], axes.n_bands)
        few, many = (
            PairSide(place, np.append(bands, [NO_BAND, NO_BAND])[term.cells], int(bands[term.anchor]), False)
            for bands in (coarse, np.arange(n_groups))
        )
        return Partner(few, many, None)


def _even_groups(weights: np.ndarray, most: int) -> np.ndarray:
    """Number runs of about equal weight from 0."""
    middles = (weights.cumsum() - weights / 2) / (weights.sum() or 1.0)
    return np.unique(np.floor(middles * most + 1e-9).clip(max=most - 1), return_inverse=True)[1]


@dataclass(frozen=True)
class _Histograms(Summable):
    """In `grids` and `slopes`, band 0 of each partner is for the rows that have none."""

    bins: np.ndarray  # (bins, 4): squared pull, curvature, pull, and curvature times fraction
    grids: np.ndarray  # (partners, partners, bands, bands, 4): curvature and pull
    slopes: np.ndarray  # (partners, bands of all, 4): curvature times the ramp, and its square; pull times the ramp

    @staticmethod
    def of(
        objective: Objective, design: Design, values: np.ndarray, partners: Sequence[Partner], partition: Partition
    ) -> "_Histograms":
        axes, binned, n_bands = design.axes, design.axes.binned(partition), design.axes.n_bands + 1
        firsts = _first_bands(partners)
        sums = _Histograms(
            np.zeros((axes.firsts[-1], 4)),
            np.zeros((len(partners), len(partners), n_bands, n_bands, 4)),
            np.zeros((len(partners), firsts[-1], 4)),
        )
        sloped = np.array([partner.ramp is not None for partner in partners], bool)
        lookups = [[np.maximum(side.bands + 1, 0) for side in (each.few, each.many)] for each in partners]
        for batch, placed in design.placed(objective, partition):
            pulls, curvatures = objective.newton(batch, placed.totals(values[None])[0])
            _add_bins(batch.rows, binned.bins, binned.fractions, axes.firsts, pulls, curvatures, sums.bins)
            if not partners:
                continue
            few, many = np.empty((2, len(partners), len(pulls)), np.int64)
            ramps = np.empty((len(partners), len(pulls)))
            for turn, partner in enumerate(partners):
                bins = binned.bins[partner.few.place][batch.rows].astype(np.intp)
                few[turn], many[turn] = lookups[turn][0][bins], (firsts[turn] + lookups[turn][1])[bins]
                if partner.ramp:
                    fractions = binned.fractions[partner.few.place][batch.rows]
                    ramps[turn] = partner.ramp[0][bins] + partner.ramp[1][bins] * fractions
            grids = sums.grids.reshape(len(partners), len(partners), -1, 4)
            _add_pairs(few, many, ramps, sloped, n_bands, pulls, curvatures, grids, sums.slopes)
        return sums


def _first_bands(partners: Sequence[Partner]) -> np.ndarray:
    return np.cumsum([0, *(partner.many.size + 1 for partner in partners)])


class Screen:
    """The residuals of some values, in every bin of every column and in the cells of the partners' pairs."""

    def __init__(
        self, source: Source, objective: Objective, design: Design, values: np.ndarray, partners: Sequence[Partner]
    ) -> None:
        self.axes, self.partners = design.axes, partners
        self.sums = source.summed(partial(_Histograms.of, objective, design, values, partners))

    def _bins(self, place: int) -> np.ndarray:
        return self.sums.bins[self.axes.firsts[place] : self.axes.firsts[place + 1]].T

    def column_gains(self, places: Sequence[int], noise: float) -> np.ndarray:
        """The better of what each column's bands, or levels, and its slope would gain."""
        cells = []
        for place in places:
            axis, (_, curvatures, pulls, _) = self.axes.each[place], self._bins(place)
            bands, slope = axis.screening
            total = curvatures.sum()
            pulls = pulls - curvatures * (pulls.sum() / total)
            slope = slope - curvatures @ slope / total
            cells.append((np.bincount(bands, curvatures), np.bincount(bands, pulls)))
            cells.append((np.array([curvatures @ slope**2]), np.array([pulls @ slope])))
        return _gains(cells, noise)[0].reshape(-1, 2).max(axis=1)

    def column_term(self, place: int, noise: float) -> Basis:
        axis = self.axes.each[place]
        if len(axis.levels) <= _MOST_LEVELS:
            return column_term(place, axis)
        _, curvatures, pulls, _ = self._bins(place)[:, :-2]
        return levels_term(place, axis, *_grouped(curvatures, pulls, noise))

    def cliff(self, term: Basis, noise: float) -> tuple[float, float]:
        """The gain and the place of the best new jump in a curve or bands, once the term's own values are refitted."""
        axis = self.axes.each[term.places[0]]
        squares, curvatures, pulls, fractions = self._bins(term.places[0])[:, :-2]
        shares = term.shares[:-2] + term.rises[:-2] * fractions / np.where(curvatures > 0, curvatures, 1.0)
        taken, bins = np.zeros((len(shares), term.size)), np.arange(len(shares))
        taken[bins, term.cells[:-2]], taken[bins, term.cells[:-2] + 1] = shares, 1 - shares
        weighted, least = taken * curvatures[:, None], 1e-9 * curvatures.sum()
        overlaps = weighted.cumsum(axis=0)[:-1]  # of the rows below each edge, with each cell
        refits = overlaps @ np.linalg.inv(taken.T @ weighted + least * np.eye(term.size))
        unexplained = curvatures.cumsum()[:-1] - (refits * overlaps).sum(axis=1)
        gains = (
            (pulls.cumsum()[:-1] - refits @ (pulls @ taken)) ** 2 / np.maximum(unexplained, 1e3 * least) / (2 * noise)
        )
        gains *= (axis.edges > axis.knots[0]) & (axis.edges <= axis.knots[-1]) & (unexplained > 1e3 * least)
        best = gains.astype(np.float32).argmax()
        # A few wild rows can fake a cliff, so its gain is judged against the noise of the rows that it rests on.
        jump = (bins <= best) - taken @ refits[best]
        wildness = (squares @ jump**2) / (noise * max(unexplained[best], least))
        return float(gains[best] / max(wildness, 1.0)), float(axis.edges[best])

    def pairs(
        self, is_wanted: Callable[[frozenset[int], float], bool], noise: float, most: int
    ) -> list[tuple[float, Basis]]:
        """The best pairs with their gains, each in the form that gains most: a grid, or either column's slopes."""
        partners, firsts = self.partners, _first_bands(self.partners)
        slopes = []
        for turn, partner in enumerate(partners):
            bands = np.maximum(partner.many.bands + 1, 0)
            curvatures, pulls = (np.bincount(bands, each)[1:] for each in self._bins(partner.many.place)[1:3])
            ramps, squares, ramp_pulls, _ = self.sums.slopes[:, firsts[turn] + 1 : firsts[turn + 1]].transpose(2, 0, 1)
            means = ramps / np.where(curvatures > 0, curvatures, 1.0)  # A band's own table refits its mean.
            slopes.append(((squares - means * ramps).clip(0), ramp_pulls - means * pulls))
        forms, cells = [], []
        for a, b in combinations(range(len(partners)), 2):
            for sloped, banded in ((a, b), (b, a)):
                if partners[sloped].ramp:
                    forms.append((sloped, banded, True))
                    cells.append((slopes[banded][0][sloped], slopes[banded][1][sloped]))
            forms.append((a, b, False))
            cells.append((self.sums.grids[a, b, 1:, 1:, 0].ravel(), self.sums.grids[a, b, 1:, 1:, 1].ravel()))
        gains = _gains(cells, noise)[0]
        found: dict[frozenset[int], tuple[float, Basis]] = {}
        for best in (-gains).argsort(kind="stable").tolist():
            a, b, is_sloped = forms[best]
            key = frozenset((partners[a].few.place, partners[b].few.place))
            if gains[best] <= 0 or len(found) >= most:
                break
            if key not in found and is_wanted(key, gains[best]):
                place = partners[a].few.place
                if is_sloped:
                    side, variance = partners[b].many, None
                    if side.size > _MOST_SLOPES:
                        curvatures, pulls = cells[best]
                        groups, variance = _grouped(curvatures, pulls, noise)
                        side = side.grouped(groups)
                    term = slopes_term(place, self.axes.each[place], side, variance)
                else:
                    term = grid_term(partners[a].few, partners[b].few)
                found[key] = float(gains[best]), term
        return list(found.values())


def _grouped(curvatures: np.ndarray, pulls: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
    """Number cells from 0 by even steps of their shrunk values, and give the variance of single cells' values.

    Groups that the residuals chose cannot testify to their own variance, so it must be held at that.
    """
    variance = _gains([(curvatures, pulls)], noise)[1].item()
    shrunk = pulls / (curvatures * variance + noise)
    steps = np.rint((shrunk - shrunk.min()) / (np.ptp(shrunk) or 1.0) * (_GROUPS - 1))
    return np.unique(steps, return_inverse=True)[1], variance


def _gains(tables: Sequence[tuple[np.ndarray, ...]], noise: float) -> tuple[np.ndarray, np.ndarray]:
    """The best gain of each table of independent cells, and its variance, from their curvatures and pulls."""
    if not tables:
        return np.empty(0), np.empty(0)
    sizes = np.array([len(each[0]) for each in tables])
    firsts = sizes.cumsum() - sizes
    information, scores = (np.concatenate(each) / noise for each in zip(*tables, strict=True))
    excess = np.add.reduceat(scores**2 - information, firsts).clip(0)
    variances = _VARIANCES * excess / np.maximum(np.add.reduceat(information**2, firsts), 1e-300)
    each = variances.repeat(sizes, axis=1)
    gains = np.add.reduceat(each * scores**2 / (1 + each * information) - np.log1p(each * information), firsts, axis=1)
    # Sums differ in their last digits with the partitioning, which must not settle a tie.
    return (gains.max(axis=0) / 2).clip(max=1e30).astype(np.float32).astype(float), variances[
        gains.argmax(axis=0), np.arange(len(sizes))
    ]


@kernel
def _add_bins(
    rows: np.ndarray,
    bins: np.ndarray,
    fractions: np.ndarray,
    firsts: np.ndarray,
    pulls: np.ndarray,
    curvatures: np.ndarray,
    sums: np.ndarray,
) -> None:
    for column in range(len(bins)):
        own, fraction, first = bins[column], fractions[column], firsts[column]
        for i in range(len(rows)):
            row = np.uint32(rows[i])
            pull, curvature = pulls[i], curvatures[i]
            add_four(sums, first + as_int(own[row]), pull * pull, curvature, pull, curvature * fraction[row])


@kernel
def _add_pairs(
    few: np.ndarray,
    many: np.ndarray,
    ramps: np.ndarray,
    sloped: np.ndarray,
    n_bands: int,
    pulls: np.ndarray,
    curvatures: np.ndarray,
    grids: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for a in range(len(few)):
        for b in range(len(few)):
            if a < b:
                grid, first, second = grids[a, b], few[a], few[b]
                for i in range(len(pulls)):
                    add_four(grid, first[i] * n_bands + second[i], curvatures[i], pulls[i], 0.0, 0.0)
            if sloped[a] and a != b:
                sums, ramp, bands = slopes[a], ramps[a], many[b]
                for i in range(len(pulls)):
                    moment = curvatures[i] * ramp[i]
                    add_four(sums, bands[i], moment, moment * ramp[i], pulls[i] * ramp[i], 0.0)
