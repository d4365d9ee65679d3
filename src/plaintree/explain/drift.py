"""How some rows stand against training in each segment, and whether the difference is more than chance could make.

Rows are first summed by segment, and the sums of separate partitions add with `+`. Segment 0 holds every row.
Training is a sample too, so every test allows for the error on both sides. Rows are taken to be independent,
unless they have the model's column of groups. Then whole groups are dealt into a few *piles*, by a hash that is the
same in every partition, and errors are judged by how much the piles differ.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple

import numpy as np

from plaintree.fit.losses import Loss, loss_of
from plaintree.model.calibration import COVERAGE
from plaintree.model.columns import Column
from plaintree.model.fitted import Model
from plaintree.model.kinds import implementation
from plaintree.model.predictor import Predictor
from plaintree.runtime.threads import each
from plaintree.table.examples import Examples, Given, examples_for
from plaintree.table.frames import as_frame
from plaintree.table.predictions import Predictions
from plaintree.table.roles import Role

#: Rows at a time, so few that their figures stay in the cache.
_CHUNK = 16_384
#: But a chunk's sums have an entry for each segment, so it has at least this many rows for each.
_ROWS_A_SEGMENT = 8
#: The best of all the thresholds tried on noise stands about this many squared standard errors from zero.
#: A set of levels adds about one for each level.
BEST_BY_CHANCE = 12.0
#: Fewer rows than this say too little of their own noise to be judged. However far off, they may be outliers.
FEWEST_JUDGED = 5
#: On unchanged data, the chance that any segment's share is marked; and as much again for the values.
_FALSE_ALARMS = 0.01
#: `low` and `high` are this many standard errors from the actual value, which is 95% confidence.
_CONFIDENT = NormalDist().inv_cdf(0.975)
#: In `low` and `high`, the noise that was expected counts as this many rows beside the segment's own.
_BORROWED_ROWS = 3
#: For the stability index, a segment without rows has this many, which keeps the logarithm finite.
_TOKEN_ROWS = 0.5
#: Enough to estimate a variance to about a fifth, and few enough to keep sums for each segment in each.
_PILES = 64
#: Weights that differ by less than this share differ only by rounding.
_ROUNDING = 1e-12


class Figures(NamedTuple):
    """For each row, or summed for each segment. A *miss* is the target less the prediction, in `unit_of`."""

    rows: np.ndarray
    weight: np.ndarray
    squared_weight: np.ndarray
    cases: np.ndarray  # the weight without the exposure
    squared_cases: np.ndarray
    predicted: np.ndarray  # times the weight, as is the next
    actual: np.ndarray
    miss: np.ndarray  # times the squared weight, as is the next
    squared_miss: np.ndarray
    expected_variance: np.ndarray  # of the weighted miss, up to one factor for all the rows
    covered: np.ndarray  # the cases within their interval


class LeafSample(NamedTuple):
    """The rows themselves, which a quantile needs."""

    leaves: np.ndarray
    y: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class SegmentSums:
    figures: Figures
    has_target: bool
    is_weighted: bool
    samples: tuple[LeafSample, ...] = ()  # only for a model of a quantile
    piles: np.ndarray | None = None  # (2, piles, segments): the weights, and the weighted misses

    def __add__(self, other: "SegmentSums") -> "SegmentSums":
        figures = Figures(*map(np.add, self.figures, other.figures))
        piles = None if self.piles is None else self.piles + other.piles
        return SegmentSums(figures, self.has_target, self.is_weighted, self.samples + other.samples, piles)


class Segmentation(ABC):
    """The segments of one model, and what it knows of them from training. Arrays have an entry for each."""

    overlap: ClassVar[bool]  # whether a row may be in several of those that are listed
    rows: np.ndarray  # in training, as is the next
    weight: np.ndarray

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def n_listed(self) -> int:
        return self.model.predictor.size

    @abstractmethod
    def labels(self) -> list[tuple[int, int | None, str]]:
        """The index, number and rule of each segment that is listed."""

    @abstractmethod
    def members(self, predictions: Predictions, rows: slice) -> np.ndarray:
        """A (k, rows) array of the segments that these `rows` are in, before `rolled_up`. One past the last is none."""

    @abstractmethod
    def training_misses(self) -> np.ndarray:
        """How far shrinkage, constraints and rounding left the training rows above their predictions."""

    @abstractmethod
    def luck(self, noise: np.ndarray) -> np.ndarray:
        """How much of each effect the search could have found in noise, whose variance is given in `unit_of`."""

    def rolled_up(self, sums: np.ndarray) -> np.ndarray:
        """With each segment that is made of others set to their sum."""
        return sums

    def share_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """By how little and how much a segment's share may be multiplied when unchanged rows are new ones."""
        return np.ones(len(self.rows)), np.ones(len(self.rows))

    def predicted(self, means: np.ndarray) -> np.ndarray:
        """What the model predicts for each segment, given the mean predictions for its new rows."""
        return means

    def usual_variance(self, new: Figures, pooled: np.ndarray) -> np.ndarray:
        """The variance to expect of the new rows' mean miss, given that which the noise of all of them implies."""
        return pooled


def segmentation_of(model: Model) -> Segmentation:
    return implementation(Segmentation, model.settings.model)(model)


def segment_sums(model: Model, X: Any, given: Given | None = None, threads: int = 1) -> SegmentSums:
    given = given or Given()
    examples, segmentation = examples_for(model, X, given, threads), segmentation_of(model)
    n_rows, has_target = examples.table.n_rows, given.y is not None
    predictions = Predictions.of(model, examples.table, threads)
    covered = np.zeros(n_rows, bool)
    if has_target and model.has_interval(COVERAGE):
        covered = predictions.covers(COVERAGE, examples.y, examples.exposure)
    chunk = max(_CHUNK, _ROWS_A_SEGMENT * len(segmentation.rows))
    pile_of = _pile_of(model, X, examples)

    def of_chunk(start: int) -> np.ndarray:
        rows = slice(start, min(start + chunk, n_rows))
        figures = _row_figures(model, examples, predictions.values, covered, rows)
        members, size = segmentation.members(predictions, rows), len(segmentation.rows) + 1
        sums = _sums(figures, members, size)
        if pile_of is not None:
            misses = (figures.actual - figures.predicted) / unit_of(model.predictor)
            by_pile = _sums([figures.weight, misses], members + size * pile_of[rows], size * _PILES)
            sums = np.vstack([sums, by_pile.reshape(-1, size)])
        return sums[:, :-1]

    sums = segmentation.rolled_up(np.sum(each(of_chunk, range(0, max(n_rows, 1), chunk), threads), axis=0))
    figures, piles = np.split(np.asarray(sums, float), [len(Figures._fields)])
    samples: tuple[LeafSample, ...] = ()
    if has_target and not model_loss(model).from_sums:
        weights = np.ones(n_rows) if examples.weights is None else examples.weights
        samples = (LeafSample(predictions.leaves, examples.y, weights),)
    by_pile = None if pile_of is None else piles.reshape(2, _PILES, -1)
    return SegmentSums(Figures(*figures), has_target, examples.weights is not None, samples, by_pile)


def _sums(figures: Sequence[np.ndarray], members: np.ndarray, size: int) -> np.ndarray:
    """Without weights, several figures are one array, which is summed once."""
    distinct = {id(figure): figure for figure in figures}
    sums = {key: sum(np.bincount(own, figure, size) for own in members) for key, figure in distinct.items()}
    return np.array([sums[id(figure)] for figure in figures])


def _pile_of(model: Model, X: Any, examples: Examples) -> np.ndarray | None:
    """For each row that counts; None unless their groups are known. Rows without one count as one group."""
    frame, name, groups = as_frame(X), model.roles.names.get("groups"), examples.groups
    if groups is None and name in frame.names:
        groups = Role.of("groups", name, frame).digests(with_gaps=True)
        groups = groups if examples.positions is None else groups[examples.positions]
    return None if groups is None else (groups % np.uint64(_PILES)).astype(np.intp)


def model_loss(model: Model) -> Loss:
    return loss_of(model.settings, model.positive is not None)


def unit_of(predictor: Predictor) -> float:
    """A size by which to divide misses before they are squared."""
    return predictor.training_spread or 1.0


def levels_to_choose(column: Column) -> int:
    return max(len(column.levels) - 2, 0) if column.splits_by_set else 0


def _row_figures(
    model: Model, examples: Examples, predictions: np.ndarray, covered: np.ndarray, rows: slice
) -> Figures:
    predicted, unit = predictions[rows], unit_of(model.predictor)
    y, ones = examples.y[rows] if len(examples.y) else predicted, np.ones(len(predicted))
    miss, shape = (y - predicted) / unit, _variance_function(model, predicted)
    if examples.weights is None:
        return Figures(ones, ones, ones, ones, ones, predicted, y, miss, miss * miss, shape, covered[rows])
    weight = examples.weights[rows]
    cases = weight if examples.exposure is None else weight / examples.exposure[rows]
    squared = weight * weight
    return Figures(
        rows=ones,
        weight=weight,
        squared_weight=squared,
        cases=cases,
        squared_cases=cases * cases,
        predicted=weight * predicted,
        actual=weight * y,
        miss=squared * miss,
        squared_miss=squared * miss * miss,
        expected_variance=weight * cases * shape,  # A rate's variance falls as its exposure grows.
        covered=cases * covered[rows],
    )


def _variance_function(model: Model, predicted: np.ndarray) -> np.ndarray:
    """How the variance of a target goes with its mean."""
    if model.positive is not None:
        return predicted * (1 - predicted)
    loss = model_loss(model)
    return (predicted / unit_of(model.predictor)) ** loss.parameter if loss.link.scales else np.ones(len(predicted))


@dataclass(frozen=True)
class Drift:
    """Arrays are NaN where a segment has no rows to tell from, so read them under `np.errstate(all="ignore")`."""

    model: Model
    segmentation: Segmentation
    sums: SegmentSums

    @cached_property
    def share(self) -> np.ndarray:
        weight = self.sums.figures.weight
        return np.minimum(weight / weight[0], 1.0)

    @cached_property
    def training_share(self) -> np.ndarray:
        """By weight if the new rows are weighted, and else by rows, so that like is set against like."""
        sizes = self.segmentation.weight if self.sums.is_weighted else self.segmentation.rows
        return np.minimum(sizes / sizes[0], 1.0)

    @cached_property
    def stability(self) -> np.ndarray:
        """Each one's part of the population stability index; where they overlap, that of its rows against the rest."""

        def part(now: np.ndarray, then: np.ndarray) -> np.ndarray:
            both_empty = np.maximum(now, then) < _ROUNDING
            now = np.where(now < _ROUNDING, _TOKEN_ROWS / self.sums.figures.rows[0], now)
            then = np.where(then < _ROUNDING, _TOKEN_ROWS / self.segmentation.rows[0], then)
            return np.where(both_empty, 0.0, (now - then) * np.log(now / then))

        inside = part(self.share, self.training_share)
        if not self.segmentation.overlap:
            return inside
        return inside + part(1 - self.share, 1 - self.training_share)

    @cached_property
    def share_moved(self) -> np.ndarray:
        """By the likelihood ratio of two shares against one. Unequal weights, and groups, make rows count as fewer."""
        new, now, then = self.sums.figures, self.share, self.training_share
        mean_weight, n_trained = new.weight[0] / new.rows[0], self.segmentation.rows[0]
        heaviness = new.squared_weight / new.weight / mean_weight
        heaviness = np.fmax(np.fmax(heaviness, heaviness[0]), then * n_trained / self.segmentation.rows)
        critical: Any = self._critical
        if self.sums.piles is not None:
            weights = self.sums.piles[0]
            inflation = self._between_piles(weights, weights[:, :1]) * new.rows[0] / (now * (1 - now))
            inflation[~np.isfinite(inflation)] = np.nan
            # A segment without new rows may be as clustered as any other.
            heaviness = np.fmax(heaviness, np.where(np.isnan(inflation), np.fmax.reduce(inflation), inflation))
            critical = _widened(critical, self._effective_piles[0] - 1)
        n_now, n_then = new.rows[0] / heaviness, n_trained / heaviness
        least, most = self.segmentation.share_factors()
        then = np.clip(now, then * least, then * most)
        pooled = (n_now * now + n_then * then) / (n_now + n_then)
        statistic = 2 * (n_now * _divergence(now, pooled) + n_then * _divergence(then, pooled))
        return statistic > critical**2

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.segmentation.predicted(self.sums.figures.predicted / self.sums.figures.weight)

    @cached_property
    def actual(self) -> np.ndarray:
        """The targets' weighted mean, or the quantile that the model predicts."""
        if self.sums.samples:
            return self._quantiles.at(np.full(len(self.share), model_loss(self.model).parameter))
        return self.sums.figures.actual / self.sums.figures.weight

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the actual value: where it would lie with very many rows like these."""
        if self.sums.samples:
            return self._quantile_bounds(_CONFIDENT / np.sqrt(self._effective_rows))
        own = np.maximum(self._effective_rows - 1, 0)
        variance = (own * self._own_variance + _BORROWED_ROWS * self._usual_variance) / (own + _BORROWED_ROWS)
        freedom = np.minimum(own, self._effective_piles - 1) + _BORROWED_ROWS
        reach = _widened(_CONFIDENT, freedom) * np.sqrt(variance * self._design_effect) * unit_of(self.model.predictor)
        floor, ceiling = self._limits
        low, high = np.maximum(self.actual - reach, floor), np.minimum(self.actual + reach, ceiling)
        return np.minimum(low, self.actual), np.maximum(high, self.actual)

    @cached_property
    def value_moved(self) -> np.ndarray:
        """Whether the actual value is out of reach of every miss that the model may have had from the start."""
        new, trained, unit = self.sums.figures, self.segmentation, unit_of(self.model.predictor)
        least, most = self._misses_from_the_start()
        size_ratio = new.weight / trained.weight if self.model.exposure else new.rows / trained.rows
        if self.sums.samples:
            low, high = self._quantile_bounds(self._critical * np.sqrt((1 + size_ratio) / self._effective_rows))
        else:
            variance = np.fmax(self._own_variance, self._usual_variance) * self._design_effect * (1 + size_ratio)
            freedom = np.minimum(self._effective_rows + trained.rows - 2, self._effective_piles - 1)
            reach = _widened(self._critical, freedom) * np.sqrt(variance) * unit
            reach += _ROUNDING * np.abs(self.actual)
            low, high = self.actual - reach, self.actual + reach
        beyond = (low > self.predicted + most) | (high < self.predicted + least)
        return beyond & (np.minimum(self._effective_rows, self._effective_piles) >= FEWEST_JUDGED)

    def _misses_from_the_start(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most by which unchanged targets may, in the long run, be above the predictions.

        A value was moved off its training rows' own. And that is itself off the truth, since a split or a line is
        chosen where its rows happened to differ most.
        """
        trained, luck = self.segmentation.training_misses(), self.segmentation.luck(self._noise * self._design_effect)
        candidates = np.array([np.zeros(len(trained)), trained, trained - luck])
        return candidates.min(axis=0), candidates.max(axis=0)

    @property
    def _limits(self) -> tuple[float, float]:
        """Of any target."""
        if self.model.positive is not None:
            return 0.0, 1.0
        calibration = self.model.calibration
        return calibration.floor if calibration else model_loss(self.model).floor, math.inf

    @cached_property
    def _critical(self) -> float:
        """The standard errors that no segment's difference exceeds by chance, by Bonferroni's bound."""
        return NormalDist().inv_cdf(1 - _FALSE_ALARMS / (2 * max(self.segmentation.n_listed, 1)))

    @cached_property
    def _effective_rows(self) -> np.ndarray:
        return self.sums.figures.weight**2 / self.sums.figures.squared_weight

    @cached_property
    def _effective_piles(self) -> np.ndarray:
        if self.sums.piles is None:
            return np.full(len(self.share), np.inf)
        return self.sums.figures.weight**2 / np.square(self.sums.piles[0]).sum(axis=0)

    def _between_piles(self, totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The variance of the ratio of two sums over the piles."""
        weight, n_piles = weights.sum(axis=0), np.count_nonzero(weights, axis=0)
        squares = np.square(totals - weights * totals.sum(axis=0) / weight).sum(axis=0)
        return squares / weight**2 * n_piles / np.maximum(n_piles - 1, 1)

    @cached_property
    def _design_effect(self) -> np.ndarray:
        """By how much groups multiply the variance of the mean miss."""
        if self.sums.piles is None:
            return np.ones(len(self.share))
        weights, misses = self.sums.piles
        effect = np.nan_to_num(self._between_piles(misses, weights) / self._own_variance, posinf=1.0)
        # So few piles say little of their own spread, so all their rows may be alike.
        effect = np.where(self._effective_piles < FEWEST_JUDGED, self._effective_rows / self._effective_piles, effect)
        return np.fmax(effect, 1.0)

    @cached_property
    def _squares(self) -> np.ndarray:
        """Of the weighted misses, about their segment's mean."""
        new = self.sums.figures
        mean = (new.actual - new.predicted) / new.weight / unit_of(self.model.predictor)
        return np.fmax(new.squared_miss - 2 * mean * new.miss + mean**2 * new.squared_weight, 0.0)

    @cached_property
    def _pooled_squares(self) -> np.ndarray:
        """As `_squares`, but about the means of a segment's parts, so that a part that moved adds no noise."""
        rows = self.sums.figures.rows
        return self.segmentation.rolled_up(self._squares * rows / np.maximum(rows - 1, 1))

    @cached_property
    def _noise(self) -> np.ndarray:
        """The variance of one new row's miss."""
        return np.nan_to_num(self._pooled_squares / self.sums.figures.squared_weight)

    @cached_property
    def _own_variance(self) -> np.ndarray:
        """Of the mean miss, as the segment's new rows show it."""
        new = self.sums.figures
        return self._squares / new.weight**2 * new.rows / np.maximum(new.rows - 1, 1)

    @cached_property
    def _usual_variance(self) -> np.ndarray:
        """The same, as it was to be expected. It counts where the new rows happen to lack the rare large targets."""
        new = self.sums.figures
        dispersion = np.nan_to_num(self._pooled_squares[0] / new.expected_variance[0])
        return self.segmentation.usual_variance(new, dispersion * new.expected_variance / new.weight**2)

    @cached_property
    def _quantiles(self) -> "_Quantiles":
        return _Quantiles(LeafSample(*map(np.concatenate, zip(*self.sums.samples, strict=True))), len(self.share))

    def _quantile_bounds(self, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A share's arcsine root has the standard error `1 / (2 sqrt(n))`, so `reach` is `z / sqrt(n)`."""
        angle, reach = np.arcsin(np.sqrt(model_loss(self.model).parameter)), reach * np.sqrt(self._design_effect)
        lower, upper = angle - reach / 2, angle + reach / 2
        low = np.where(lower > 0, self._quantiles.at(np.sin(lower) ** 2), self._limits[0])
        high = np.where(upper < np.pi / 2, self._quantiles.at(np.sin(upper) ** 2), self._limits[1])
        return np.minimum(low, self.actual), np.maximum(high, self.actual)


class _Quantiles:
    """The weighted quantiles of each leaf's rows, and of all the rows at the root."""

    def __init__(self, sample: LeafSample, n_nodes: int) -> None:
        by_target = sample.y.argsort()
        order = by_target[sample.leaves[by_target].argsort(kind="stable")]
        counts = np.bincount(sample.leaves, minlength=n_nodes)
        if n_nodes > 1:
            order, counts[0] = np.append(by_target, order), len(order)
        self.y, self.passed = sample.y[order], np.append(0.0, sample.weights[order].cumsum())
        self.stop = counts.cumsum()
        self.start = self.stop - counts

    def at(self, shares: np.ndarray) -> np.ndarray:
        """One quantile for each node, midway where a whole stretch qualifies."""
        before, weight = self.passed[self.start], self.passed[self.stop] - self.passed[self.start]
        wanted, slack = before + shares * weight, _ROUNDING * self.passed[self.stop]
        ends = [self.passed.searchsorted(wanted + side * slack) - 1 for side in (-1, 1)]
        low, high = (self.y.take(np.clip(end, self.start, self.stop - 1), mode="clip") for end in ends)
        return np.where(self.stop > self.start, low / 2 + high / 2, np.nan)


def _divergence(share: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Kullback and Leibler's, between two coins."""
    sides = ((share, expected), (1 - share, 1 - expected))
    return sum(np.where(p > _ROUNDING, p * np.log(p / q), 0.0) for p, q in sides)  # type: ignore[return-value]


def _widened(z: float, freedom: np.ndarray) -> np.ndarray:
    """About the quantile of Student's t that matches a normal one of `z`."""
    freedom = np.maximum(freedom, 2)
    return np.sqrt(freedom * np.expm1(z * z / (freedom - 0.5)))
