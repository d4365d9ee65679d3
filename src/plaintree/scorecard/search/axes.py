"""Lay each column out in round knots and fine bins. Only inputs are read, so all the folds can share the result."""

import uuid
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np

from plaintree.fit.problem import Problem
from plaintree.fit.source import Partition, Source
from plaintree.model.columns import Column
from plaintree.model.rounding import to_steps
from plaintree.runtime.jit import kernel, unsigned

#: Knots are laid on a sample of at most so many rows and cells, in which a quantile is good to half a percent.
_SAMPLED_ROWS, _SAMPLED_CELLS = 20_000, 8_000_000
#: The detail that can be told from noise grows as the cube root of the rows. A pair starts with that many bands a side
#: and a curve with twice as many knots, within these limits: a year's months keep a knot each, and work grows fast.
_FEWEST_KNOTS, _MOST_KNOTS, _FEWEST_BANDS, _MOST_BANDS = 12, 24, 3, 8
#: A cliff can stand at about this many places.
_BINS = 200
#: So many values at each end may be strays, or in a small table one in so many. A curve follows them only for this
#: share of the others' range, and is flat beyond, so that a mistyped value cannot tilt it.
_STRAYS, _ROWS_A_STRAY, _STRAY_REACH = 3, 50, 0.2
#: In a pair, a slope is flat beyond this share of the rows at each end, since a band has too few to follow a tail.
_PAIR_TAIL = 0.03
#: Special codes are whole numbers among the few outermost, each on so many rows, and so many usual gaps off the rest.
_MOST_CODES, _CODE_ROWS, _CODE_GAPS = 5, 10, 3
#: Bins are stored in 16 bits. Rarer levels count as unseen.
_MOST_LEVELS = 60_000
#: From the roundest down, in units of the largest power of ten that fits a window.
_ROUND_STEPS = np.array([100.0, 50.0, 10.0, 5.0, 2.0, 1.0])
_CALENDAR_UNITS = ("s", "m", "h", "D", "M", "Y")
_NONE = np.empty(0)


@dataclass(frozen=True, eq=False)
class Axis:
    """One column's bins: its levels, or the spans around its `edges`; then one for other levels, and one for gaps."""

    column: Column
    typical: float
    edges: np.ndarray = field(default_factory=_NONE.copy)  # they include all the knots and cuts
    knots: np.ndarray = field(default_factory=_NONE.copy)  # they include the typical value
    code_cuts: np.ndarray = field(default_factory=_NONE.copy)  # these part special codes from each other and the rest
    pair_cuts: np.ndarray = field(default_factory=_NONE.copy)  # these part the few bands that it has in a pair
    levels: np.ndarray = field(default_factory=_NONE.copy)  # the codes that have a bin, ascending
    curved: bool = False  # whether its lines may slope
    direction: float = 0.0  # 1 or -1 under a monotone constraint
    pair_span: tuple[float, float] = (0.0, 0.0)  # the knots between which it slopes in a pair
    weights: np.ndarray = field(default_factory=_NONE.copy)  # of each bin of values; in the sample, but for levels
    fractions: np.ndarray = field(default_factory=_NONE.copy)  # how far through each bin its rows are, on average

    @property
    def n_bins(self) -> int:
        return (len(self.levels) if self.column.splits_by_set else len(self.edges) + 1) + 2

    @property
    def varies(self) -> bool:
        """Whether a table could tell any of its rows apart."""
        n_values = len(self.levels) + self.column.has_other + len(self.knots) + len(self.code_cuts)
        return n_values + self.column.has_gaps > 1 and not np.isnan(self.typical)

    @cached_property
    def starts(self) -> np.ndarray:
        """The least value in each bin of values."""
        return np.append(-np.inf, self.edges)

    @cached_property
    def widths(self) -> np.ndarray:
        """Of each bin of values; 0 for the outer two."""
        return np.diff(self.edges, prepend=self.edges[:1], append=self.edges[-1:])

    @cached_property
    def screening(self) -> tuple[np.ndarray, np.ndarray]:
        """For a first look at the column: each bin's broad band, or level, and its place along a slope."""
        if self.column.splits_by_set:
            return np.arange(self.n_bins), np.zeros(self.n_bins)
        cuts = np.union1d(np.append(self.pair_cuts, self.code_cuts), self.knots[1::2])
        bands = np.append(cuts.searchsorted(self.starts, "right"), [len(cuts) + 1] * 2)
        along = (self.starts.clip(self.knots[0], self.knots[-1]) - self.typical) / (np.ptp(self.knots) or 1.0)
        return bands, np.append(along, [0.0, 0.0])

    def binned(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """Each value's bin, and how far through the bin it is."""
        if self.column.splits_by_set:
            bins, gaps = np.full(len(self.column.levels) + 2, self.n_bins - 2), np.isnan(values)
            bins[self.levels] = np.arange(len(self.levels))
            return np.where(gaps, self.n_bins - 1, bins[np.where(gaps, 0, values).astype(np.intp)]), 0.0
        bins, fractions = np.empty(len(values), np.int64), np.empty(len(values))
        _find_bins(np.array(values, np.float64), self.edges, self.n_bins - 1, bins, fractions)
        return bins, fractions if self.curved else 0.0


@kernel
def _find_bins(values: np.ndarray, edges: np.ndarray, gap: int, bins: np.ndarray, fractions: np.ndarray) -> None:
    """A bisection without branches, which on unsorted values is several times as fast as `searchsorted`."""
    for i in range(len(values)):
        x, below, left = values[i], 0, len(edges)
        while left > 1:
            half = left >> 1
            below += half * (edges[unsigned(below + half)] <= x)
            left -= half
        bins[i] = below + (edges[below] <= x) if x == x else gap
        is_inside = edges[0] <= x < edges[len(edges) - 1]
        fractions[i] = (x - edges[below]) / (edges[below + 1] - edges[below]) if is_inside else 0.0


@dataclass(frozen=True, eq=False)
class Binned:
    """A partition's inputs, as (columns, rows) arrays."""

    bins: np.ndarray
    fractions: np.ndarray


_binned: WeakKeyDictionary[Partition, tuple[uuid.UUID, Binned]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Axes:
    """An axis for each column."""

    each: tuple[Axis, ...]
    n_bands: int  # the most that a column has in a pair's grid
    identity: uuid.UUID = field(default_factory=uuid.uuid4)  # by which a worker knows a copy

    @cached_property
    def firsts(self) -> np.ndarray:
        """Where each axis starts, and the last ends, when the bins of all are numbered through."""
        return np.cumsum([0, *(axis.n_bins for axis in self.each)])

    def binned(self, partition: Partition) -> Binned:
        """It is kept for as long as the partition is."""
        identity, binned = _binned.get(partition, (None, None))
        if binned is None or identity != self.identity:
            table = partition.examples.table
            shape = len(self.each), table.n_rows
            binned = Binned(np.zeros(shape, np.uint16), np.zeros(shape, np.float32))
            for place, (axis, encoded) in enumerate(zip(self.each, table.encoded, strict=True)):
                if axis.varies and encoded:
                    binned.bins[place], binned.fractions[place] = axis.binned(encoded.floats())
            _binned[partition] = self.identity, binned
        return binned


@dataclass(frozen=True)
class _Inputs:
    values: np.ndarray  # (columns, rows) of the sample
    weights: np.ndarray
    level_weights: dict[int, np.ndarray]  # of all the rows, by the column's place

    @staticmethod
    def of(problem: Problem, share: float, seed: int, partition: Partition) -> "_Inputs":
        table, given = partition.examples.table, partition.examples.weights
        weights = np.ones(table.n_rows) if given is None else problem.units.scale_weights(given)
        level_weights = {}
        for place, (column, encoded) in enumerate(zip(table.columns, table.encoded, strict=True)):
            if column.splits_by_set and encoded:
                codes = encoded.floats()
                named = (codes >= 0) & (codes < len(column.levels))
                level_weights[place] = np.bincount(codes[named].astype(np.intp), weights[named], len(column.levels))
        rows = np.flatnonzero(partition.lots("row", seed) < share).astype(np.int32)
        return _Inputs(table.matrix(rows), weights[rows], level_weights)

    def __add__(self, other: "_Inputs") -> "_Inputs":
        level_weights = {place: own + other.level_weights[place] for place, own in self.level_weights.items()}
        return _Inputs(np.hstack([self.values, other.values]), np.append(self.weights, other.weights), level_weights)


def lay_axes(source: Source) -> Axes:
    problem = source.problem
    columns, n_rows, settings, offered = problem.columns, problem.n_rows, problem.settings, problem.offered
    share = min(_SAMPLED_ROWS, _SAMPLED_CELLS // len(columns)) / n_rows
    inputs = source.summed(partial(_Inputs.of, problem, share, settings.random_state or 0))
    n_knots = int(np.clip(round(2 * n_rows ** (1 / 3)), _FEWEST_KNOTS, _MOST_KNOTS))
    n_bands = int(np.clip(round(n_rows ** (1 / 3)), _FEWEST_BANDS, _MOST_BANDS))
    axes = []
    for place, column in enumerate(columns):
        present = ~np.isnan(inputs.values[place])
        if column.splits_by_set and len(weights := inputs.level_weights.get(place, _NONE)):
            # Sums of weights differ in their last digits with the partitioning, which must not settle a tie.
            commonest = np.argsort(-weights.astype(np.float32), kind="stable")[:_MOST_LEVELS]
            axis = Axis(
                column,
                float(commonest[0]),
                levels=(levels := np.sort(commonest)),
                weights=np.append(weights[levels], [0.0, 0.0]),
            )
        elif column.splits_by_set or not present.any():
            axis = Axis(column, np.nan)
        else:
            ruler = _Ruler(column, problem.steps[place], inputs.values[place][present], inputs.weights[present])
            axis = ruler.axis(n_knots, n_bands, settings.slopes, float(problem.directions[place]))
        axes.append(axis if offered[place] else Axis(column, axis.typical))
    return Axes(tuple(axes), n_bands)


class _Ruler:
    """Finds round numbers among the sampled values of a numeric, date or ordered column."""

    def __init__(self, column: Column, step: float, values: np.ndarray, weights: np.ndarray) -> None:
        order = values.argsort()
        self.column, self.step, self.values, self.weights = column, step, values[order], weights[order]

    def axis(self, n_knots: int, n_bands: int, slopes: bool, direction: float) -> Axis:
        distinct, counts = np.unique(self.values, return_counts=True)
        if len(distinct) <= n_knots:
            middle = self._weighted_quantiles(0.5)
            typical, code_cuts, usual = self._multiples(middle), _NONE, self.values
            knots = self._multiples(np.unique(_without_strays(usual)) if len(distinct) > 2 else distinct)
        else:
            typical = self.roundest(self._weighted_quantiles(0.49), self._weighted_quantiles(0.51))
            code_cuts = _NONE if direction or self.step else self._code_cuts(distinct, counts, typical.item())
            is_usual = code_cuts.searchsorted(self.values, "right") == code_cuts.searchsorted(typical, "right")
            usual = self.values[is_usual]
            knots = self._knots(usual, n_knots, typical.item())
        knots = np.union1d(knots, typical)
        if len(distinct) > _BINS:
            distinct = np.unique(_quantiles(usual, np.linspace(0, 1, _BINS)))
        edges = self.roundest(np.nextafter(distinct[:-1], np.inf), distinct[1:])
        is_new = knots.searchsorted(distinct[:-1], "right") == knots.searchsorted(distinct[1:], "right")
        edges = edges[is_new & (edges > knots[0]) & (edges < knots[-1])]
        curved = slopes and not self.column.ordered and len(knots) > 2
        pair_cuts = self._pair_cuts(knots, n_bands)
        edges = np.unique(np.concatenate([edges, knots, code_cuts]))
        span = self._pair_span(knots, usual)
        axis = Axis(self.column, typical.item(), edges, knots, code_cuts, pair_cuts, _NONE, curved, direction, span)
        bins, fractions = axis.binned(self.values)
        weights, moments = (np.bincount(bins, self.weights * each, axis.n_bins) for each in (1.0, fractions))
        return replace(axis, weights=weights, fractions=moments / np.where(weights > 0, weights, 1.0))

    @staticmethod
    def _pair_span(knots: np.ndarray, usual: np.ndarray) -> tuple[float, float]:
        low, high = _quantiles(usual, np.array([_PAIR_TAIL, 1 - _PAIR_TAIL]))
        first, last = np.abs(knots - low).argmin(), np.abs(knots - high).argmin()
        return (knots.item(first), knots.item(last)) if first < last else (knots.item(0), knots.item(-1))

    def _weighted_quantiles(self, share: float) -> np.ndarray:
        cumulative = self.weights.cumsum()
        return self.values[cumulative.searchsorted([share * cumulative[-1] * (1 - 1e-12)])]

    def _code_cuts(self, distinct: np.ndarray, counts: np.ndarray, typical: float) -> np.ndarray:
        gaps = np.diff(distinct)
        usual_gap, whole = np.median(gaps), distinct == np.rint(distinct)

        def n_codes(gaps: np.ndarray, counts: np.ndarray, eligible: np.ndarray) -> int:
            shared = np.logical_and.accumulate((counts >= _CODE_ROWS) & eligible)[:_MOST_CODES]
            # In a thinning tail, values are apart from the rest but no more so than from each other.
            beyond = np.array([np.median(gaps[n + 1 : n + 1 + _MOST_CODES]) for n in range(shared.sum())])
            apart = gaps[: len(beyond)] > _CODE_GAPS * np.maximum(beyond, usual_gap)
            return int(np.flatnonzero(apart).max(initial=-1)) + 1

        low = distinct[: n_codes(gaps, counts, whole & (distinct < typical))]
        high = distinct[len(distinct) - n_codes(gaps[::-1], counts[::-1], (whole & (distinct > typical))[::-1]) :]
        # A long tail has far values that are real, so a high code must be well past the rest: 99, say, after 20.
        rest = distinct[len(low) : len(distinct) - len(high)]
        high = high[high > rest[-1] + _STRAY_REACH * np.ptp(rest)]
        after = np.minimum(np.minimum(low + usual_gap, distinct[1 : len(low) + 1]), typical)
        return np.append(self.roundest(np.nextafter(low, np.inf), np.maximum(after, np.nextafter(low, np.inf))), high)

    def _knots(self, usual: np.ndarray, n_knots: int, typical: float) -> np.ndarray:
        """Each is the roundest number near its quantile. They are closer together in the tails, where curves bend."""
        bulk = _without_strays(usual)
        reach = _STRAY_REACH * (bulk[-1] - bulk[0])
        usual = usual[(usual >= bulk[0] - reach) & (usual <= bulk[-1] + reach)]
        # A value that fills many quantiles needs but one knot, so half the say goes to the distinct values.
        distinct = np.unique(usual)
        pooled = np.sort(np.append(usual, _quantiles(distinct, np.linspace(0, 1, len(usual)))))
        even = np.linspace(0, 1, 2 * n_knots - 1)
        marks = _quantiles(pooled, (even + (1 - np.cos(np.pi * even)) / 2) / 2)
        lows, highs = marks[1:-2:2], marks[3::2]
        inner = self.roundest(lows, highs)[(typical < lows) | (typical > highs)]
        overhangs = (marks[[2, -1]] - marks[[0, -3]]) / 2
        ends = self.roundest(marks[[0, -1]] - [overhangs[0], 0], marks[[0, -1]] + [0, overhangs[1]])
        return np.append(inner, ends)

    def _pair_cuts(self, knots: np.ndarray, n_bands: int) -> np.ndarray:
        """Those of the knots that come nearest to parting the rows evenly."""
        if len(knots) <= n_bands:
            return knots[1:]
        below = self.values.searchsorted(knots[1:]) / len(self.values)
        return np.unique(knots[1:][np.abs(below - np.arange(1, n_bands)[:, None] / n_bands).argmin(axis=1)])

    def roundest(self, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
        """The roundest number or date in each closed window."""
        if self.column.kind == "date":
            found = highs
            moments = highs.astype(np.int64).astype("M8[us]")
            for unit in _CALENDAR_UNITS:
                start = moments.astype(f"M8[{unit}]").astype("M8[us]").astype(np.int64).astype(float)
                found = np.where(start >= lows, start, found)
            return found
        widths = highs - lows
        powers = 10.0 ** np.floor(np.log10(np.maximum(widths, 1e-300)))
        if self.column.whole or self.column.ordered:
            powers = np.maximum(powers, 1.0)
        powers = np.maximum(powers, np.abs(highs) * 1e-14)
        steps = powers[:, None] * _ROUND_STEPS
        multiples = np.rint((lows + widths / 2)[:, None] / steps) * steps
        multiples = to_steps(multiples.ravel(), powers.repeat(len(_ROUND_STEPS)) * 1.5).reshape(steps.shape)
        choices = np.column_stack([multiples, highs])
        fits = (lows[:, None] <= choices) & (choices <= highs[:, None])
        return self._multiples(choices[np.arange(len(lows)), fits.argmax(axis=1)])

    def _multiples(self, values: np.ndarray) -> np.ndarray:
        """The nearest multiples of the user's step as they are written: 0.3, not 0.30000000000000004."""
        if not self.step:
            return values + 0.0
        multiples = np.rint(values / self.step) * self.step
        return to_steps(multiples, np.abs(multiples) * 1e-13)


def _without_strays(ordered: np.ndarray) -> np.ndarray:
    strays = min(_STRAYS, len(ordered) // _ROWS_A_STRAY)
    return ordered[strays : len(ordered) - strays]


def _quantiles(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return ordered[np.rint(shares * (len(ordered) - 1)).astype(np.intp)]
