"""From held-out errors: how noisy each band of rows is, conformal intervals, and the offset that centres a quantile."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from plaintree.fit.rounding import to_steps
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.targets import Targets
from plaintree.model.calibration import Calibration, Future
from plaintree.model.fitted import Predictor
from plaintree.model.tree import Tree
from plaintree.table.predictions import predict_encoded

#: A band with fewer held-out rows takes its parent's noise. One with more still counts its parent's as this many.
_FEWEST, _BORROWED = 20, 10
#: A scorecard has at most this many bands, each of at least this many held-out rows.
_MOST_BANDS, _ROWS_A_BAND = 10, 50
_MOST_SCORES = 2000
#: A bound on a count is rounded, so it need only come this near to a count to take it in.
_ROUNDING_SLACK = 0.49
#: A prediction that rests on this many rows owes little to any one of them.
_STEADY_ROWS = 100
#: Noise and scores keep three digits: enough for a bound, and too few to give a row's target away.
_PRECISION = 0.01
#: Without its own error, a row's noise is still at least this share of its band's.
_LEAST_NOISE = 1e-3


@dataclass(frozen=True)
class Errors:
    """Held-out rows, each predicted by a model that had not seen it, and by the final one, which had.

    Errors are multiplied by the root of the exposure, which makes those of large and small rows alike.
    """

    predictor: Predictor  # the final one
    unseen: np.ndarray  # the errors of the folds' models
    sizes: np.ndarray  # their sizes, with extreme targets capped
    seen: np.ndarray  # the errors of the final model
    predictions: np.ndarray  # the final model's
    leaves: np.ndarray
    weights: np.ndarray  # without the exposure
    keys: np.ndarray  # shared by the rows that were held out as one
    periods: np.ndarray  # under `time`, the start of the stretch that each row was scored in; else 0
    exposure: np.ndarray
    are_counts: bool  # whether the targets count events over an exposure

    @staticmethod
    def of(predictor: Predictor, folds: Sequence[tuple[HeldRows, np.ndarray]], targets: Targets) -> "Errors":
        """From each fold's rows and its own model's predictions for them."""
        pieces = []
        for held, predictions in folds:
            final, leaves = predict_encoded(predictor, held.table)
            root = np.sqrt(held.exposure)
            unseen, seen = (held.y - predictions) * root, (held.y - final) * root
            if targets.floor == 0 and held.plan.loss.from_sums:
                unseen *= _rescaling(held.y, predictions, final, _rows_behind(predictor, leaves))
            sizes = np.abs((held.y.clip(*targets.caps) if targets.caps else held.y) - predictions) * root
            pieces.append(
                {
                    "unseen": unseen,
                    "sizes": sizes,
                    "seen": seen,
                    "predictions": final,
                    "leaves": leaves,
                    "weights": held.weights / held.exposure,
                    "keys": held.keys,
                    "periods": np.full(len(held.y), held.period),
                    "exposure": held.exposure,
                }
            )
        arrays = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        return Errors(predictor, are_counts=targets.counts_events(folds[0][0].plan.loss), **arrays)

    def calibration(self, targets: Targets) -> Calibration:
        """Each tail reaches as far as either kind of error asks.

        The final model's errors are the smaller, except where many targets are equal, such as zeros: a bound that
        just took those in for a fold's prediction could just miss them all for the final one.
        """
        edges, bands = self._bands()
        noise, scales = self._noise(bands, edges)
        unseen = self.unseen * self._drift_allowance() if targets.has_time else self.unseen
        slack = _ROUNDING_SLACK / np.sqrt(self.exposure) if self.are_counts else 0.0

        def tail(side: np.ufunc) -> np.ndarray:
            by_folds = self._ranked((side(unseen) - slack) / scales)
            scores = np.maximum(by_folds, self._ranked(_over(side(self.seen) - slack, noise[bands])))
            # Counts over short exposures are skewed, and those over long ones are not: the interval must hold both.
            return np.maximum(scores, _normal_scores(len(scores), side is np.abs)) if self.are_counts else scores

        # Whether the future will run high or low is not known from how it ran before.
        symmetric = targets.has_time
        return Calibration(
            noise,
            under=tail(np.abs if symmetric else np.negative),
            over=tail(np.abs if symmetric else np.positive),
            n_rows=len(scales),
            symmetric=symmetric,
            floor=targets.floor,
            ceiling=targets.ceiling,
            whole=targets.whole,
            edges=edges,
        )

    def future(self, calibration: Calibration, column: int, last: float) -> Future:
        """For these errors on the latest rows."""
        bands = calibration.bands(self.predictions, self.leaves)
        scores = _over(np.abs(self.unseen), calibration.noise[bands])
        return Future(column, last, self._ranked(scores * self._drift_allowance()))

    def quantile_shift(self, quantile: float) -> np.ndarray:
        """Small leaves and shrinkage bias a quantile. This is how far to move each node, in step with its noise,
        until the share of held-out rows below the predictions is within half a standard error of `quantile`."""
        noise, scales = self._noise(self.leaves, None)
        slack = 0.5 * np.sqrt(quantile * (1 - quantile) / len(scales))
        shares = np.clip([quantile - slack, quantile + slack], 0, 1)
        low, high = np.quantile(self.unseen / scales, shares, method="inverted_cdf", weights=self.weights)
        return np.clip(0.0, low, high) * noise

    def moved_to(self, tree: Tree) -> "Errors":
        """The errors if every prediction moved as its leaf's value does, to that in `tree`."""
        shifts = tree.value[self.leaves] - self.predictions
        unseen, seen = self.unseen - shifts, self.seen - shifts
        return replace(self, predictor=tree, unseen=unseen, seen=seen, predictions=self.predictions + shifts)

    def _drift_allowance(self) -> float:
        """The factor by which errors on later rows are widened: 1 if they are scatter, and up to 2 if they are drift.

        The part that all the rows of a period share is one draw, however many they are, so its size is less certain.
        """
        errors = self.unseen / (np.abs(self.unseen).max() or 1.0)
        periods = np.unique(self.periods, return_inverse=True)[1]
        shared = np.bincount(periods, errors) ** 2 / np.bincount(periods)
        return 1 + float(shared.sum() / (errors @ errors or 1.0)) / math.sqrt(len(shared))

    def _bands(self) -> tuple[np.ndarray | None, np.ndarray]:
        """A scorecard's edges, or None for a tree; and each row's band."""
        if isinstance(self.predictor, Tree):
            return None, self.leaves
        n_bands = min(_MOST_BANDS, max(len(self.predictions) // _ROWS_A_BAND, 1))
        marks = np.quantile(self.predictions, np.linspace(0, 1, n_bands + 1))
        gaps = np.diff(marks)
        # Off the predictions themselves, of which many may be equal, and round.
        edges = np.unique(to_steps(marks[1:-1], _PRECISION * np.maximum(gaps[:-1], gaps[1:]), np.floor))
        return edges, edges.searchsorted(self.predictions, "right")

    def _noise(self, bands: np.ndarray, edges: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Each band's mean absolute error, blended with its parent's; and for each row, its band's without that row."""
        tree = self.predictor if isinstance(self.predictor, Tree) else None
        n_bands = len(tree) if tree else 1 + (0 if edges is None else len(edges))

        def summed(at: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
            sums = np.bincount(at, values, n_bands)
            return tree.summed_up(sums) if tree else sums

        # The mean size of a rare event's error depends on the exposure, where its mean square does not.
        power = 2 if self.are_counts else 1
        sizes = self.sizes**power
        counts, totals = summed(bands), summed(bands, sizes)
        evidence = self._evidence(bands, summed)
        own_share = np.where(evidence >= _FEWEST, evidence / (evidence + _BORROWED), 0.0)
        share_a_row, borrowed = own_share / np.maximum(counts, 1), 1 - own_share[:, None]
        # Side by side: the noise, and how much of it one unit of error in one of the band's rows makes.
        both = np.column_stack([totals * share_a_row, share_a_row])
        overall = sizes.mean(), 1 / (len(sizes) + 1)
        if tree:
            both[0] = overall
            for layer in tree.layers[1:]:
                both[layer] += borrowed[layer] * both[tree.parent[layer]]
        else:
            both += borrowed * overall
        means, influence = both[:, 0], both[bands, 1]
        without = np.maximum((means[bands] - influence * sizes) / (1 - influence), 0.0) ** (1 / power)
        noise = means ** (1 / power)
        noise = to_steps(noise, _PRECISION * noise)
        return noise, np.maximum(without, np.where(noise[bands] > 0, _LEAST_NOISE * noise[bands], np.inf))

    def _evidence(self, bands: np.ndarray, counted: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """How many independent errors each band has.

        The rows of one group err together, and so do those of one period: a band that lies in only one of them
        says nothing of how noisy it will be in the next.
        """
        periods = np.unique(self.periods)
        by_period = len(periods) * np.min([counted(bands[self.periods == each]) for each in periods], axis=0)
        distinct, units = np.unique(self.keys, return_inverse=True)
        if len(distinct) == len(units):
            return by_period
        by_unit = counted(np.unique(bands.astype(np.int64) * len(distinct) + units) // len(distinct))
        return np.minimum(by_period, np.minimum(by_unit, len(distinct)))

    def _ranked(self, scores: np.ndarray) -> np.ndarray:
        """Order statistics, evenly spaced by weight, and rounded up."""
        order, n_kept = scores.argsort(), min(len(scores), _MOST_SCORES)
        passed = self.weights[order].cumsum()
        wanted = np.arange(1, n_kept + 1) / n_kept * passed[-1] * (1 - 1e-12)
        ranked = scores[order[passed.searchsorted(wanted)]]
        # The nudge keeps a target that is exactly on a bound inside it.
        return np.maximum.accumulate(to_steps(ranked + 1e-9 * np.abs(ranked), _PRECISION * np.abs(ranked), np.ceil))


def _rescaling(y: np.ndarray, predictions: np.ndarray, final: np.ndarray, n_rows: np.ndarray | float) -> np.ndarray:
    """Factors that carry a shortfall to the final model as a share of the prediction; 1 for any other error.

    An amount can fall short of a prediction by no more than the prediction, so without this the lower tail would
    measure how the folds' models differ. It is done only where one row can hardly have moved the final prediction.
    """
    is_carried = (y > 0) & (y < predictions) & (n_rows >= _STEADY_ROWS)
    return np.divide(final, predictions, out=np.ones(len(y)), where=is_carried)


def _rows_behind(predictor: Predictor, leaves: np.ndarray) -> np.ndarray | float:
    """About how many training rows each prediction rests on."""
    return predictor.n_rows[leaves] if isinstance(predictor, Tree) else predictor.n_rows / (len(predictor.lines) + 1)


def _normal_scores(count: int, of_sizes: bool) -> np.ndarray:
    """Evenly spaced order statistics of the standard normal distribution, or of its sizes, rounded up."""
    shares = np.arange(1, count + 1) / (count + 1)
    scores = np.array(list(map(NormalDist().inv_cdf, ((1 + shares) / 2 if of_sizes else shares).tolist())))
    return np.ceil(scores / _PRECISION) / (1 / _PRECISION)


def _over(errors: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return np.divide(errors, noise, out=np.zeros(len(errors)), where=noise > 0)
