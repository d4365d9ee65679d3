"""Conformal intervals, from the errors that were made on held-out rows."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.text import counted


class Reach(NamedTuple):
    """For each band, what is added to a prediction to give its bounds."""

    below: np.ndarray
    above: np.ndarray


@dataclass(frozen=True, eq=False)
class Future:
    """Rows dated after training, whose errors are larger."""

    column: int  # the place of a date column that the model uses
    after: float  # a row is in the future if its date is above this
    scores: np.ndarray  # ascending: evenly spaced order statistics of |error| / noise on the latest training rows


@dataclass(frozen=True, eq=False)
class Calibration:
    """Rows fall into *bands* of like noise: a tree's nodes, or for a scorecard the stretches between `edges`.

    A held-out row's *score* is its target less its prediction, over its band's noise.
    """

    noise: np.ndarray  # (bands,): the typical held-out error
    under: np.ndarray  # ascending: evenly spaced order statistics of minus the scores
    over: np.ndarray  # and of the scores
    n_rows: int  # the held-out rows behind them
    symmetric: bool = False  # whether both are of the scores' sizes, so that the tails share the misses freely
    floor: float = -math.inf
    ceiling: float = math.inf
    whole: bool = False  # whether every target was a whole number
    edges: np.ndarray | None = None  # a prediction's band is the count of these that it reaches
    future: Future | None = None

    def reaches(self, coverage: float) -> bool:
        """Whether there are enough held-out rows for this coverage."""
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise PlaintreeError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}.")
        return self._rank(coverage) <= self.n_rows

    def reach(self, coverage: float, future: bool = False) -> Reach:
        if not self.reaches(coverage):
            raise PlaintreeError(
                f"{counted(self.n_rows, 'held-out row')} cannot calibrate a coverage of {coverage}. "
                f"Ask for at most {math.floor(1e6 * self.n_rows / (self.n_rows + 1)) / 1e6}, or fit on more rows."
            )
        share = coverage if self.symmetric else (1 + coverage) / 2
        if self._rank(share) <= self.n_rows:
            under, over = self._quantile(self.under, share), self._quantile(self.over, share)
        else:  # Too few rows to give each tail half of the misses. The largest error covers the two together.
            under = over = max(self.under[-1], self.over[-1])
        if future and self.future:
            least = self._quantile(self.future.scores, coverage)
            under, over = max(under, least), max(over, least)
        return Reach(-under * self.noise, over * self.noise)

    def bands(self, predictions: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        return leaves if self.edges is None else self.edges.searchsorted(predictions, "right")

    def bounds(
        self,
        predictions: np.ndarray,
        bands: np.ndarray,
        coverage: float,
        future: np.ndarray | None = None,
        exposure: np.ndarray | None = None,
    ) -> np.ndarray:
        """The (n, 2) intervals; for the total over each row's `exposure`, if that is given.

        `future` marks the rows dated after training. Exports and the report repeat these steps.
        """
        offsets = np.column_stack(self.reach(coverage))[bands]
        if future is not None and future.any():
            offsets[future] = np.column_stack(self.reach(coverage, future=True))[bands[future]]
        centre = predictions[:, None]
        if exposure is not None:
            centre = centre * exposure[:, None]
            offsets = offsets * np.sqrt(exposure)[:, None]
        bounds = centre + offsets
        if self.whole:
            bounds = np.floor(bounds + 0.5)
        bounds[:, 0] = np.minimum(bounds[:, 0], centre[:, 0])
        bounds[:, 1] = np.maximum(bounds[:, 1], centre[:, 0])
        return bounds.clip(self.floor, self.ceiling)

    def _rank(self, share: float) -> int:
        """The conformal rank: a new score is at most the one of this rank, with a chance of at least `share`."""
        return max(1, math.ceil(round((self.n_rows + 1) * share, 9)))

    def _quantile(self, scores: np.ndarray, share: float) -> float:
        return float(scores[math.ceil(self._rank(share) * len(scores) / self.n_rows) - 1])
