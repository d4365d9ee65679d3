"""From held-out errors to conformal intervals that hold in each band, at any exposure, and with a gap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from statistics import NormalDist

import numpy as np

from plaintree.fit.tune.held import HeldRows, certainty
from plaintree.fit.tune.targets import Targets
from plaintree.model.calibration import Calibration, Widening, spread_over
from plaintree.model.columns import UNSEEN, inputs_behind
from plaintree.model.predictor import Predictor
from plaintree.model.rounding import to_steps

#: Bands are tenths of the predictions, where each has enough rows to tell its coverage to within 3 points.
_MOST_BANDS, _ROWS_A_BAND = 10, 100
#: The order statistics that a band keeps, which sets coverage in steps of half a percent.
_MOST_RANKS = 400
#: Noise and scores keep three digits: enough for a bound, and too few to give a row's target away.
PRECISION = 0.01
#: With fewer held-out rows of some kind, such as in a node or with a gap, their errors say little of it.
FEWEST_ERRORS = 20
#: The rows on which a column is blanked, and the steps between the quantiles of its shifts.
_MOST_BLANKED, _SHIFT_STEPS = 1000, 200
#: A bound on a count is rounded, so it need only come this near to a count to take it in.
_ROUNDING_SLACK = 0.49
#: Errors are taken to grow faster than the root of the exposure where they show that by this many standard errors.
_BEYOND_CHANCE = 3.0


@dataclass(frozen=True)
class Errors:
    """Held-out rows, each predicted by a fold's model, which had not seen it, and by the final one, which had."""

    predictor: Predictor  # the final one
    targets: Targets
    held: HeldRows
    unseen: np.ndarray  # the folds' predictions
    seen: np.ndarray  # the final model's
    leaves: np.ndarray

    @staticmethod
    def of(predictor: Predictor, folds: Sequence[tuple[HeldRows, np.ndarray]], targets: Targets) -> "Errors":
        """From each fold's rows and its own model's predictions for them."""
        helds, predictions = zip(*folds, strict=True)
        held = reduce(HeldRows.__add__, helds)
        final = predictor.predict(held.table)
        return Errors(predictor, targets, held, np.concatenate(predictions), final.values, final.leaves)

    @cached_property
    def credible_exposure(self) -> float:
        """At most the exposure behind one of the model's numbers, since a rate is known no better than that allows.

        It is less where rates differ in ways that the model does not see, and large rows show it.
        """
        exposure, held = self.held.exposure, self.held
        if not self.targets.roles.exposure:
            return math.inf
        squares = np.square((held.y - self.unseen) / held.problem.units.y * exposure)

        def misfits(credible: float) -> np.ndarray:
            """Minus twice each error's normal log likelihood."""
            variances = spread_over(exposure, credible) ** 2
            variances *= np.mean(squares / variances) or 1.0
            return np.log(variances) + squares / variances

        most = float(exposure.mean()) * self.targets.n_rows / max(self.predictor.size, 1)
        tried = most / 2.0 ** np.arange(math.log2(max(2 * most / np.median(exposure), 2)) + 4)
        best = min(tried.tolist(), key=lambda credible: misfits(credible).sum())
        chosen = best if certainty(held.keys, misfits(most) - misfits(best)) >= _BEYOND_CHANCE else most
        return rounded(np.array([chosen])).item()

    @cached_property
    def per_unit(self) -> np.ndarray:
        """The factors that make the errors in the rates of large and small rows alike."""
        return self.held.exposure / spread_over(self.held.exposure, self.credible_exposure)

    @property
    def sizes(self) -> np.ndarray:
        """Of the folds' errors, with extreme targets capped."""
        caps = self.targets.caps
        return np.abs((self.held.y.clip(*caps) if caps else self.held.y) - self.unseen) * self.per_unit

    @property
    def weights(self) -> np.ndarray:
        """Without the exposure."""
        return self.held.weights / self.held.exposure


def calibrate(errors: Errors, noise: np.ndarray, scales: np.ndarray) -> Calibration:
    """`noise` is each node's, and `scales` that of each row's node without the row's own error.

    Each tail reaches as far as either kind of error asks. The final model's are the smaller, except where many
    targets are equal: a bound that just took in the zeros for a fold's prediction could just miss them all.
    """
    targets, held = errors.targets, errors.held
    by_time = targets.roles.time is not None
    # The errors of one period are one draw, and whether the next will run high or low is not known.
    edges = np.empty(0) if by_time else _edges(errors.seen, len(np.unique(held.keys)))
    sizes = np.bincount(edges.searchsorted(errors.seen, "right"))
    misses = _carried_over(errors), held.y - errors.seen
    if by_time:
        misses = np.abs(misses[0]) * _drift_allowance(errors), np.abs(misses[1])
    factors = errors.per_unit / scales, _over(errors.per_unit, _noise_of_rows(noise, errors))
    slack = _ROUNDING_SLACK / held.exposure if targets.whole and targets.roles.exposure else 0.0
    # Rows are banded by the rank of the prediction that made their error, which for a fold's owes them nothing.
    orders = np.lexsort((errors.seen, errors.unseen)), errors.seen.argsort()

    def tail(sign: int) -> np.ndarray:
        by_folds, by_final = (
            _by_band(((sign * miss - slack) * factor)[order], errors.weights[order], sizes)
            for miss, factor, order in zip(misses, factors, orders, strict=True)
        )
        scores = np.maximum(by_folds, by_final)
        if targets.roles.exposure:  # Totals are skewed over short exposures and normal over long ones. Both must hold.
            squares = np.square(misses[0] * factors[0])[orders[0]]
            deviations = np.sqrt(np.add.reduceat(squares, sizes.cumsum() - sizes) / sizes)
            scores = np.maximum(scores, np.outer(deviations, _normal_scores(scores.shape[1], of_sizes=by_time)))
        return _rounded_up(scores)

    over = tail(1)
    return Calibration(
        noise,
        edges,
        under=over if by_time else tail(-1),
        over=over,
        n_rows=len(held.y),
        symmetric=by_time,
        floor=targets.floor,
        ceiling=targets.ceiling,
        whole=targets.whole,
        widenings=_widenings(errors),
        credible_exposure=errors.credible_exposure,
    )


def later_scores(errors: Errors, calibration: Calibration) -> np.ndarray:
    """From the errors on the latest rows."""
    held = errors.held
    per_unit = held.exposure / spread_over(held.exposure, calibration.credible_exposure)
    scores = _over(np.abs(held.y - errors.unseen) * per_unit, _noise_of_rows(calibration.noise, errors))
    return _rounded_up(_by_band(scores * _drift_allowance(errors), errors.weights, np.array([len(scores)])))


def rounded(values: np.ndarray) -> np.ndarray:
    return to_steps(values, PRECISION * np.abs(values))


def _carried_over(errors: Errors) -> np.ndarray:
    """The folds' errors, with a shortfall in an amount taken as the same share of the final prediction.

    An amount falls short by no more than its prediction, so its lower tail would else measure how the folds differ.
    """
    held, misses = errors.held, errors.held.y - errors.unseen
    is_share = (misses < 0) & (errors.targets.floor == 0 and held.problem.loss.from_sums)
    return misses * np.divide(errors.seen, errors.unseen, out=np.ones(len(misses)), where=is_share)


def _edges(predictions: np.ndarray, n_units: int) -> np.ndarray:
    """Round numbers between the predictions, near their tenths, but never within a tie."""
    ordered, n_bands = np.sort(predictions), min(_MOST_BANDS, max(n_units // _ROWS_A_BAND, 1))
    marks = ordered[np.arange(1, n_bands) * len(ordered) // n_bands]
    fewest, starts = len(ordered) / n_bands / 2, [0]
    for start in np.union1d(ordered.searchsorted(marks, "left"), ordered.searchsorted(marks, "right")).tolist():
        if start - starts[-1] >= fewest and len(ordered) - start >= fewest:
            starts.append(start)
    above = np.array(starts[1:], np.intp)
    gaps = ordered[above] - ordered[above - 1]
    edges = to_steps(ordered[above] - gaps / 2, gaps / 2)
    return np.where(edges > ordered[above - 1], edges, ordered[above])


def _by_band(scores: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The (bands, ranks) order statistics, evenly spaced by weight, of consecutive bands of these sizes.

    Past the highest rank that a band's own rows can vouch for, it also takes that of all rows, at its own scale.
    """
    n_rows, n_ranks = len(scores), min(len(scores), _MOST_RANKS)
    shares, stops = np.arange(1, n_ranks + 1) / n_ranks, sizes.cumsum()
    scales = np.add.reduceat(np.abs(scores), stops - sizes) / sizes
    pooled = _quantiles(_over(scores, scales.repeat(sizes)), weights, shares)
    bands = []
    for (start, stop), scale in zip(pairwise([0, *stops.tolist()]), scales, strict=True):
        own_shares = shares * (1 + 1 / (stop - start)) / (1 + 1 / n_rows)  # Fewer rows need a higher conformal rank.
        own = _quantiles(scores[start:stop], weights[start:stop], np.minimum(own_shares, 1.0))
        bands.append(np.where(own_shares > 1, np.maximum(own, pooled * scale), own))
    return np.array(bands)


def _quantiles(scores: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    if weights.min() == weights.max():  # To sort is several times as fast as to find the order.
        ordered, passed = np.sort(scores), np.arange(1.0, len(scores) + 1)
    else:
        order = scores.argsort()
        ordered, passed = scores[order], weights[order].cumsum()
    return ordered[passed.searchsorted(shares * passed[-1] * (1 - 1e-12))]


def _rounded_up(scores: np.ndarray) -> np.ndarray:
    """The nudge keeps a target that is exactly on a bound inside it."""
    flat = scores.ravel()
    ceilings = to_steps(flat + 1e-9 * np.abs(flat), PRECISION * np.abs(flat), np.ceil)
    return np.maximum.accumulate(ceilings.reshape(scores.shape), axis=1)


def _widenings(errors: Errors) -> tuple[Widening, ...]:
    """Blank each column that the model reads, or give it an unseen level, and see how far the predictions shift."""
    predictor, table = errors.predictor, errors.held.table
    rows = np.arange(0, table.n_rows, math.ceil(table.n_rows / _MOST_BLANKED))
    sample, widenings = table.take(rows), []
    ranks = np.linspace(0, len(rows) - 1, _SHIFT_STEPS + 1).round().astype(np.intp)
    for place in inputs_behind(predictor.columns, predictor.used):
        column = predictor.columns[place]
        affected = [each for each in predictor.used if inputs_behind(predictor.columns, [each]) == [place]]
        for unseen in (False, True) if column.splits_by_set else (False,):
            if column.has_other if unseen else column.has_gaps:
                values = table.floats(place)  # In training, rare levels stand for unseen ones, under the last code.
                if np.count_nonzero(values == len(column.levels) if unseen else np.isnan(values)) >= FEWEST_ERRORS:
                    continue
            blanked = predictor.predict(sample.with_value(affected, UNSEEN if unseen else np.nan))
            shifts = np.sort(errors.seen[rows] - blanked.values)[ranks]
            if shifts.any():
                widenings.append(Widening(place, unseen, rounded(shifts)))
    return tuple(widenings)


def _drift_allowance(errors: Errors) -> float:
    """The factor by which errors on later rows are widened: 1 if they are scatter, and up to 2 if they are drift.

    The part that all the rows of a period share is one draw, however many they are, so its size is less certain.
    """
    misses = (errors.held.y - errors.unseen) * errors.per_unit
    misses /= np.abs(misses).max() or 1.0
    periods = np.unique(errors.held.periods, return_inverse=True)[1]
    shared = np.bincount(periods, misses) ** 2 / np.bincount(periods)
    return 1 + float(shared.sum() / (misses @ misses or 1.0)) / math.sqrt(len(shared))


def _normal_scores(count: int, of_sizes: bool) -> np.ndarray:
    """Evenly spaced order statistics of the standard normal distribution, or of its sizes."""
    shares = np.arange(1, count + 1) / (count + 1)
    return np.array(list(map(NormalDist().inv_cdf, ((1 + shares) / 2 if of_sizes else shares).tolist())))


def _noise_of_rows(noise: np.ndarray, errors: Errors) -> np.ndarray:
    return noise[errors.leaves] if len(noise) > 1 else noise


def _over(errors: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.divide(errors, noise, out=np.zeros(len(errors)), where=noise > 0)
