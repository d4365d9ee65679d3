"""Conformal intervals, from the errors that were made on held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.columns import UNSEEN, Column
from plaintree.model.conditions import Condition, Levels, Range
from plaintree.text import counted

#: The share of new targets that an interval is to hold, unless the user asks for another.
COVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class Widening:
    """How far a prediction is put off by a gap, or an unseen level, in a column where training had next to none."""

    column: int  # the place of an input
    unseen: bool  # whether it is for an unseen level, and not for a gap
    shifts: np.ndarray  # evenly spaced quantiles, from least to most, of the prediction with the value less without

    def applies(self, values: np.ndarray) -> np.ndarray:
        return values == UNSEEN if self.unseen else np.isnan(values)

    def condition(self, column: Column) -> Condition:
        """The same test as `applies`."""
        if self.unseen:
            return Levels(column, frozenset(range(len(column.levels))), negated=True, missing=False)
        if column.splits_by_set:
            return Levels(column, frozenset(), negated=False, missing=True)
        return Range(column, math.inf, math.inf, missing=True)

    def reach(self, coverage: float) -> np.ndarray:
        """What is added to the lower and to the upper bound."""
        beyond = math.floor(round((1 - coverage) / 2 * (len(self.shifts) - 1), 9))
        return np.array([min(self.shifts[beyond], 0.0), max(self.shifts[-1 - beyond], 0.0)])


@dataclass(frozen=True, eq=False)
class Calibration:
    """A held-out row's *score* is its target less its prediction, over the noise of its node.

    Scores are kept apart for each *band*, a stretch of the predictions, so that intervals hold in all of them.
    """

    noise: np.ndarray  # the typical held-out error in each node of a tree; a scorecard has one for all rows
    edges: np.ndarray  # a prediction's band is the count of these that it reaches
    under: np.ndarray  # (bands, ranks), ascending: evenly spaced order statistics of minus the scores
    over: np.ndarray  # and of the scores
    n_rows: int  # the held-out rows behind them
    symmetric: bool = False  # whether both are of the scores' sizes, so that the tails share the misses freely
    floor: float = -math.inf
    ceiling: float = math.inf
    whole: bool = False  # whether every target was a whole number
    later: np.ndarray | None = None  # (bands or 1, ranks): the same for the sizes of the scores on the latest rows
    widenings: tuple[Widening, ...] = ()
    #: The exposure at which an error in the rate, which grows in step with exposure, adds as much variance as chance.
    credible_exposure: float = math.inf

    def reaches(self, coverage: float) -> bool:
        """Whether there are enough held-out rows for this coverage."""
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise PlaintreeError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}.")
        return self._rank(coverage) <= self.n_rows

    def reach(self, coverage: float, is_later: bool = False) -> np.ndarray:
        """The (bands, 2) multiples of the noise that are added to a prediction to give its bounds."""
        if not self.reaches(coverage):
            raise PlaintreeError(
                f"{counted(self.n_rows, 'held-out row')} cannot calibrate a coverage of {coverage}. "
                f"Ask for at most {math.floor(1e6 * self.n_rows / (self.n_rows + 1)) / 1e6}, or fit on more rows."
            )
        share = coverage if self.symmetric else (1 + coverage) / 2
        if self._rank(share) <= self.n_rows:
            under, over = self._quantiles(self.under, share), self._quantiles(self.over, share)
        else:  # Too few rows to give each tail half of the misses. The largest error covers the two together.
            under = over = np.maximum(self.under[:, -1], self.over[:, -1])
        if is_later and self.later is not None:
            least = self._quantiles(self.later, coverage)
            under, over = np.maximum(under, least), np.maximum(over, least)
        return np.column_stack([-under, over])

    def bounds(
        self,
        predictions: np.ndarray,
        leaves: np.ndarray,
        coverage: float,
        is_later: np.ndarray | None,
        is_widened: Sequence[np.ndarray],
        exposure: np.ndarray | None,
    ) -> np.ndarray:
        """The (n, 2) intervals; for the total over each row's `exposure`, if that is given.

        `is_later` marks the rows dated after training, and `is_widened` those to which each of the `widenings`
        applies. Exports and the report repeat these steps.
        """
        bands = self.edges.searchsorted(predictions, "right")
        offsets = self.reach(coverage).take(bands, axis=0)
        if is_later is not None and is_later.any():
            offsets[is_later] = self.reach(coverage, is_later=True)[bands[is_later]]
        offsets *= self.noise.take(leaves)[:, None] if len(self.noise) > 1 else self.noise
        centre = predictions[:, None]
        starts = np.column_stack([predictions, predictions])
        for widening, marked in zip(self.widenings, is_widened, strict=True):
            starts[np.flatnonzero(marked)] += widening.reach(coverage)
        if exposure is not None:
            centre, starts = centre * exposure[:, None], starts * exposure[:, None]
            offsets *= spread_over(exposure, self.credible_exposure)[:, None]
        bounds = starts + offsets
        if self.whole:
            bounds = np.floor(bounds + 0.5)
        np.minimum(bounds[:, 0], centre[:, 0], out=bounds[:, 0])
        np.maximum(bounds[:, 1], centre[:, 0], out=bounds[:, 1])
        return bounds.clip(self.floor, self.ceiling, out=bounds)

    def _rank(self, share: float) -> int:
        """The conformal rank: a new score is at most the one of this rank, with a chance of at least `share`."""
        return max(1, math.ceil(round((self.n_rows + 1) * share, 9)))

    def _quantiles(self, scores: np.ndarray, share: float) -> np.ndarray:
        return scores[:, math.ceil(self._rank(share) * scores.shape[1] / self.n_rows) - 1]


def spread_over(exposure: np.ndarray, credible_exposure: float) -> np.ndarray:
    """How the error of a total grows with its exposure: as its root at first, and in the end in step with it."""
    return np.sqrt(exposure * (1.0 + exposure / credible_exposure))
