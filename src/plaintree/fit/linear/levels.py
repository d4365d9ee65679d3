"""Put a column's levels in order, and so in buckets, by their mean residual or their mean target."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.rows import Totals
from plaintree.fit.linear.buckets import BUCKETS, GAP_BUCKET
from plaintree.fit.linear.moments import NO_MINIMA, Scales, weights_of
from plaintree.table.encoded import Table

#: Where a split tests one level, this bucket holds all those that are not tried.
UNTRIED = BUCKETS // 2
#: Means within this share of the node's spread differ only by rounding, and keep the levels' own order.
_EQUAL_MEANS = 1e-7


class LevelTotals(NamedTuple):
    """One column's weighted sums, level by level."""

    weight: np.ndarray
    residual: np.ndarray
    target: np.ndarray


@dataclass(frozen=True)
class LevelSums:
    """Asks for the `LevelTotals` of some columns, under the node's own formula."""

    columns: np.ndarray
    sizes: np.ndarray  # the count of each column's codes
    terms: Scales
    slopes: np.ndarray
    mean: float

    def __call__(self, table: Table, part: Permutation) -> Totals:
        weights, target = weights_of(part), part.y - self.mean
        residual = target - np.einsum("i,ij", self.slopes, self.terms.standard(table, part.rows))
        # The columns' levels stand end to end, and one more place takes every gap.
        n_levels, starts = self.sizes.sum(), self.sizes.cumsum() - self.sizes
        places = np.fmin(table.matrix(part.rows, self.columns) + starts[:, None], n_levels).astype(np.intp).ravel()
        figures = (weights, weights * residual, weights * target)
        sums = [np.bincount(places, np.tile(figure, len(self.columns)), n_levels + 1)[:-1] for figure in figures]
        return Totals(np.array(sums), NO_MINIMA)

    def by_column(self, answer: Totals) -> list[LevelTotals]:
        return [LevelTotals(*own) for own in np.split(answer.sums, self.sizes.cumsum()[:-1], axis=1)]


def ranked_levels(weights: np.ndarray, totals: np.ndarray, spread: float) -> np.ndarray:
    """The codes of the levels that have any weight, in order of their means."""
    present = np.flatnonzero(weights)
    means = totals[present] / weights[present]
    return present[np.argsort(np.rint(means / (_EQUAL_MEANS * spread)), kind="stable")]


def subset_buckets(ranked: np.ndarray, n_codes: int) -> np.ndarray:
    """A bucket for each code, with the ranked levels spread evenly. A level that is absent gets the gaps'."""
    buckets = np.full(n_codes, GAP_BUCKET, np.uint8)
    buckets[ranked] = np.arange(len(ranked)) * BUCKETS // len(ranked)
    return buckets


def single_buckets(ranked: np.ndarray, n_codes: int, other: int) -> np.ndarray:
    """A bucket of its own for each of the most extreme levels. *Other* cannot be named, so it is never tried."""
    buckets = np.full(n_codes, GAP_BUCKET, np.uint8)
    buckets[ranked] = UNTRIED
    named = ranked[ranked != other]
    lowest = named[:UNTRIED]
    highest = named[UNTRIED:][::-1][: BUCKETS - 1 - UNTRIED]
    buckets[lowest] = np.arange(len(lowest))
    buckets[highest] = BUCKETS - 1 - np.arange(len(highest))
    return buckets
