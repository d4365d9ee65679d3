"""How each segment stands against training, and whether the difference is more than chance could make.

Training is a sample too, so every test allows for the error on both sides. Rows are taken to be independent.
Arrays have an entry for each segment of `sums`, and are NaN where a segment has no rows to tell from.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from plaintree.explain.segments.sums import FEWEST_JUDGED, LeafSample, Segmentation, SegmentSums, model_loss, unit_of
from plaintree.model.fitted import Model

#: On unchanged data, the chance that any segment's share is marked; and as much again for the values.
_FALSE_ALARMS = 0.01
#: `low` and `high` are this many standard errors from the actual value, which is 95% confidence.
_CONFIDENT = NormalDist().inv_cdf(0.975)
#: In `low` and `high`, the noise that was expected counts as this many rows beside the segment's own.
_BORROWED_ROWS = 3
#: For the stability index, a segment without rows has this many, which keeps the logarithm finite.
_TOKEN_ROWS = 0.5
#: Weights that differ by less than this share differ only by rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Drift:
    """Read it under `np.errstate(all="ignore")`."""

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
        """By the likelihood ratio of two shares against one. Unequal weights make the rows count as fewer."""
        new, now, then = self.sums.figures, self.share, self.training_share
        mean_weight, n_trained = new.weight[0] / new.rows[0], self.segmentation.rows[0]
        heaviness = new.squared_weight / new.weight / mean_weight
        heaviness = np.fmax(np.fmax(heaviness, heaviness[0]), then * n_trained / self.segmentation.rows)
        n_now, n_then = new.rows[0] / heaviness, n_trained / heaviness
        least, most = self.segmentation.share_factors()
        then = np.clip(now, then * least, then * most)
        pooled = (n_now * now + n_then * then) / (n_now + n_then)
        statistic = 2 * (n_now * _divergence(now, pooled) + n_then * _divergence(then, pooled))
        return statistic > self._critical**2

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
        reach = _widened(_CONFIDENT, own + _BORROWED_ROWS) * np.sqrt(variance) * unit_of(self.model.predictor)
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
            variance = np.fmax(self._own_variance, self._usual_variance) * (1 + size_ratio)
            reach = _widened(self._critical, self._effective_rows + trained.rows - 2) * np.sqrt(variance) * unit
            reach += _ROUNDING * np.abs(self.actual)
            low, high = self.actual - reach, self.actual + reach
        beyond = (low > self.predicted + most) | (high < self.predicted + least)
        return beyond & (self._effective_rows >= FEWEST_JUDGED)

    def _misses_from_the_start(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the most by which unchanged targets may, in the long run, be above the predictions.

        A value was moved off its training rows' own. And that is itself off the truth, since a split or a line is
        chosen where its rows happened to differ most.
        """
        trained, luck = self.segmentation.training_misses(), self.segmentation.luck(self._noise)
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
        return NormalDist().inv_cdf(1 - _FALSE_ALARMS / (2 * max(self.model.predictor.size, 1)))

    @cached_property
    def _effective_rows(self) -> np.ndarray:
        return self.sums.figures.weight**2 / self.sums.figures.squared_weight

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
        angle = np.arcsin(np.sqrt(model_loss(self.model).parameter))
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
