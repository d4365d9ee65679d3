"""Sums of products bucket by bucket, and the boundary between buckets at which two formulas fit best."""

from dataclasses import dataclass

import numpy as np

from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.rows import Totals
from plaintree.fit.linear.moments import standard, weights_of
from plaintree.fit.linear.select import select_terms
from plaintree.runtime.jit import as_int, kernel, routine
from plaintree.table.encoded import Table

#: Buckets in a view; one more holds the gaps.
BUCKETS = 32
#: How a view puts values in buckets: a bell around `centre`, even steps from it, or levels by a table.
BELL, STEPS, LEVELS = 0, 1, 2
VIEW = np.dtype([("column", "i8"), ("shape", "i8"), ("centre", "f8"), ("scale", "f8"), ("table", "i8")])


@dataclass(frozen=True)
class BucketSums:
    """Asks, for each view and bucket, for the count and the packed products of (1, terms, target)."""

    terms: np.ndarray
    centre: np.ndarray
    width: np.ndarray
    mean: float
    views: np.ndarray
    tables: np.ndarray

    def __call__(self, table: Table, held: Permutation) -> Totals:
        size = len(self.terms) + 2
        entries = np.ones((len(held.y), size))
        entries[:, 1:-1] = standard(table.matrix(held.rows, self.terms), self.centre, self.width).T
        entries[:, -1] = held.y - self.mean
        sums = np.zeros((len(self.views), BUCKETS + 1, 1 + size * (size + 1) // 2))
        minima = np.full((len(self.views), BUCKETS + 1, 2), np.inf)
        values, room = table.matrix(held.rows, self.views["column"]), np.empty((128, sums.shape[2]))
        _add_rows(entries, weights_of(held), values, self.views, self.tables, room, sums, minima)
        return Totals(sums, minima)


@kernel
def _add_rows(
    entries: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    views: np.ndarray,
    tables: np.ndarray,
    packed: np.ndarray,
    sums: np.ndarray,
    minima: np.ndarray,
) -> None:
    for first in range(0, len(entries), len(packed)):
        count = min(len(packed), len(entries) - first)
        for i in range(count):
            row, out, place = entries[first + i], packed[i], 1
            out[0] = 1.0
            for a in range(len(row)):
                for b in range(a + 1):
                    out[np.uint64(place + b)] = weights[first + i] * row[a] * row[b]
                place += a + 1
        for v in range(len(views)):
            view = views[v]
            for i in range(count):
                x, bucket = values[v, first + i], BUCKETS
                if x == x and view.shape == LEVELS:
                    bucket = tables[view.table + as_int(x)]
                elif x == x:
                    z = (x - view.centre) / view.scale
                    # The odd offsets keep round values off the boundaries, where rounding would decide.
                    z = (1.0093 + z / (1.0 + abs(z))) * BUCKETS / 2 if view.shape == BELL else z + 1.0093
                    bucket = as_int(min(z, BUCKETS - 1.0) if z > 0.0 else 0.0)
                total, out = sums[v, bucket], packed[i]
                for k in range(len(out)):
                    total[k] += out[k]
                minima[v, bucket, 0], minima[v, bucket, 1] = (
                    min(minima[v, bucket, 0], x),
                    min(minima[v, bucket, 1], -x),
                )


@routine
def _cost(
    packed: np.ndarray, most: int, price: float, products: np.ndarray, factor: np.ndarray, chosen: np.ndarray
) -> float:
    """The squares that a formula leaves in some rows, plus the price of its terms."""
    for a in range(len(products)):
        row = 1 + (a + 1) * (a + 2) // 2
        mean = packed[row] / packed[1]
        for b in range(a + 1):
            products[a, b] = products[b, a] = packed[row + b + 1] - mean * packed[1 + (b + 1) * (b + 2) // 2]
        products[a, a] += (
            1e-9 * packed[row + a + 1] * (a < len(products) - 1)
        )  # Drowns what rounding leaves of a constant.
    count, left = select_terms(products, most, price, factor, chosen)
    return left + count * price


@kernel
def score_boundaries(
    sums: np.ndarray,
    singly: np.ndarray,
    min_rows: int,
    most: int,
    price: float,
    sides: np.ndarray,
    products: np.ndarray,
    factor: np.ndarray,
    chosen: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Set `gains[view, bucket, gaps_right]`: the left side is that bucket and, unless `singly`, those before it."""
    whole, before, left, right = sides[0], sides[1], sides[2], sides[3]
    for v in range(len(sums)):
        for k in range(len(whole)):
            whole[k] = before[k] = 0.0
            for bucket in range(BUCKETS + 1):
                whole[k] += sums[v, bucket, k]
        cost = _cost(whole, most, price, products, factor, chosen)
        for bucket in range(BUCKETS):
            if not sums[v, bucket, 0]:
                continue
            for k in range(len(whole)):
                before[k] = sums[v, bucket, k] + (0.0 if singly[v] else before[k])
            for gaps_right in range(2 if sums[v, BUCKETS, 0] else 1):
                for k in range(len(whole)):
                    left[k] = before[k] + (1 - gaps_right) * sums[v, BUCKETS, k]
                    right[k] = whole[k] - left[k]
                if min(left[0], right[0]) >= min_rows and right[1] > 1e-9 * whole[1]:
                    both = _cost(left, most, price, products, factor, chosen) + _cost(
                        right, most, price, products, factor, chosen
                    )
                    gains[v, bucket, gaps_right] = cost - both
