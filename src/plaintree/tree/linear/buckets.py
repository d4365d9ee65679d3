"""Put a node's rows in buckets by one column at a time, and sum what a formula needs in each bucket.

A row's *entries* are 1, its terms' standard values, and its centred target. A bucket holds the count of its
rows, and then the weighted product of every two entries, as the rows of a lower triangle:

    count | 1·1 | a·1  a·a | b·1  b·a  b·b | y·1  y·a  y·b  y·y

From those sums comes the gain of fitting one formula on each side of every boundary between buckets.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plaintree.runtime.jit import Record, as_int, in_python, kernel, routine, unsigned
from plaintree.table.encoded import Table
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.multiples import rounded_down
from plaintree.tree.grow.rows import Totals
from plaintree.tree.linear.moments import Scales
from plaintree.tree.linear.select import TermScratch, new_term_scratch, select_terms

#: Buckets of values. One more, the last, holds the gaps.
BUCKETS = GAP_BUCKET = 32
#: Places in a bucket's sums, and in its minima.
COUNT, WEIGHT = 0, 1
LOWEST, NEGATED_HIGHEST = 0, 1

#: How values find their buckets: narrow ones near `centre` and wider ones beyond; even ones from it; or by level.
BELL, EVEN, BY_LEVEL = 0, 1, 2
BUCKETING = np.dtype(
    [
        ("column", "i8"),
        ("method", "i8"),
        ("centre", "f8"),
        ("scale", "f8"),
        ("step", "f8"),  # if above 0, values are first rounded down to it, so that only its multiples part them
        ("level_start", "i8"),  # where the column's levels start in `BucketSums.level_buckets`
        ("penalty", "f8"),  # taken from the gain of any split found this way
    ]
)
#: Just over 1, which keeps round values off the boundaries, where rounding would decide their bucket.
_OFFSET = 1.0093
#: The even buckets between two ends. The first and the last bucket are left to the values beyond those.
_BUCKETS_BETWEEN = BUCKETS - 2.5
#: Rows whose products are worked out at a time, and stay in cache while every bucketing adds them up.
_CHUNK = 128
#: Centring leaves a little rounding of a constant column. Adding this share of its squares drowns that.
_RIDGE = 1e-9
#: The right side is the whole less the left, so below this share of the weight it is only rounding.
_LIGHTEST_SIDE = 1e-9


@dataclass(frozen=True)
class BucketSums:
    """Asks for each bucket's sums and minima, under each bucketing."""

    terms: Scales
    mean: float
    bucketings: np.ndarray  # BUCKETING
    level_buckets: np.ndarray  # uint8

    def __call__(self, table: Table, part: Permutation) -> Totals:
        n_entries = len(self.terms.columns) + 2
        entries = np.ones((len(part.y), n_entries))
        entries[:, 1:-1] = self.terms.standard(table, part.rows).T
        entries[:, -1] = part.y - self.mean
        values, steps = table.matrix(part.rows, self.bucketings["column"]), self.bucketings["step"]
        for place in np.flatnonzero(steps).tolist():
            values[place] = rounded_down(values[place], steps.item(place))
        rows = _Entries(entries, part.weights_or_ones(), values)

        n_sums = in_python(product_place)(n_entries, 0)
        sums = np.zeros((len(self.bucketings), BUCKETS + 1, n_sums))
        minima = np.full((len(self.bucketings), BUCKETS + 1, 2), np.inf)
        _add_rows(rows, self.bucketings, self.level_buckets, np.empty((_CHUNK, n_sums)), sums, minima)
        return Totals(sums, minima)


class _Entries(NamedTuple):
    entries: np.ndarray  # (rows, entries)
    weights: np.ndarray
    values: np.ndarray  # (bucketings, rows)


def even_bucketing(wider: np.void, low: float, high: float) -> np.ndarray:
    """For the column of a `wider` bucketing, even buckets from `low` to `high`."""
    width = (high / 2 - low / 2) * 2 / _BUCKETS_BETWEEN
    return np.array([(wider["column"], EVEN, low, width, wider["step"], 0, 0.0)], BUCKETING)


@routine
def product_place(a: int, b: int) -> int:
    """Where a bucket keeps the product of entries `a >= b`."""
    return WEIGHT + a * (a + 1) // 2 + b


@routine
def _bucket(bucketing: Record, level_buckets: np.ndarray, x: float) -> int:
    if x != x:
        return as_int(GAP_BUCKET)
    if bucketing.method == BY_LEVEL:
        return as_int(level_buckets[bucketing.level_start + as_int(x)])
    z = (x - bucketing.centre) / bucketing.scale
    place = (_OFFSET + z / (1.0 + abs(z))) * BUCKETS / 2 if bucketing.method == BELL else z + _OFFSET
    return as_int(min(place, BUCKETS - 1.0) if place > 0.0 else 0.0)


@routine
def _multiply_out(entries: np.ndarray, weight: float, sums: np.ndarray) -> None:
    """The sums of one row."""
    sums[COUNT] = 1.0
    for a in range(len(entries)):
        start = product_place(a, as_int(0))
        for b in range(a + 1):
            sums[unsigned(start + b)] = weight * entries[a] * entries[b]


@kernel
def _add_rows(
    rows: _Entries,
    bucketings: np.ndarray,
    level_buckets: np.ndarray,
    chunk: np.ndarray,
    sums: np.ndarray,
    minima: np.ndarray,
) -> None:
    for first in range(0, len(rows.entries), _CHUNK):
        count = min(_CHUNK, len(rows.entries) - first)
        for i in range(count):
            _multiply_out(rows.entries[first + i], rows.weights[first + i], chunk[i])
        for place in range(len(bucketings)):
            for i in range(count):
                x = rows.values[place, first + i]
                bucket = _bucket(bucketings[place], level_buckets, x)
                total, least, own = sums[place, bucket], minima[place, bucket], chunk[i]
                for k in range(len(own)):
                    total[k] += own[k]
                least[LOWEST] = min(least[LOWEST], x)
                least[NEGATED_HIGHEST] = min(least[NEGATED_HIGHEST], -x)


class Limits(NamedTuple):
    min_rows: int
    max_terms: int
    term_price: float


class _SideSums(NamedTuple):
    whole: np.ndarray  # the sums of the node, laid out as a bucket's
    values_left: np.ndarray  # those of the left side, without the gaps
    left: np.ndarray
    right: np.ndarray
    products: np.ndarray
    terms: TermScratch


def boundary_gains(sums: np.ndarray, singly: np.ndarray, n_terms: int, limits: Limits) -> np.ndarray:
    """`gains[bucketing, bucket, gaps_right]`, which is minus infinity where there is no such split.

    The left side is that bucket and those before it; or, in the bucketings that `singly` marks, that bucket alone.
    """
    whole, values_left, left, right = np.empty((4, sums.shape[2]))
    products = np.empty((n_terms + 1, n_terms + 1))
    scratch = _SideSums(whole, values_left, left, right, products, new_term_scratch(n_terms, limits.max_terms))
    gains = np.full((len(sums), BUCKETS, 2), -np.inf)
    _scan_all(sums, singly, limits, scratch, gains)
    return gains


@routine
def _cost(sums: np.ndarray, limits: Limits, scratch: _SideSums) -> float:
    """The squares that a formula leaves in some rows, plus the price of its terms."""
    products = scratch.products
    target, one = len(products) - 1, as_int(0)  # Row `a` of the products is entry `a + 1`.
    for a in range(len(products)):
        mean = sums[product_place(a + 1, one)] / sums[WEIGHT]
        for b in range(a + 1):
            centred = sums[product_place(a + 1, b + 1)] - mean * sums[product_place(b + 1, one)]
            products[a, b] = products[b, a] = centred
        if a < target:
            products[a, a] += _RIDGE * sums[product_place(a + 1, a + 1)]
    count, squares = select_terms(products, limits.term_price, scratch.terms)
    return squares + count * limits.term_price


@routine
def _scan(sums: np.ndarray, singly: bool, limits: Limits, scratch: _SideSums, gains: np.ndarray) -> None:
    whole, values_left, left, right = scratch.whole, scratch.values_left, scratch.left, scratch.right
    for k in range(len(whole)):
        whole[k] = values_left[k] = 0.0
        for bucket in range(BUCKETS + 1):
            whole[k] += sums[bucket, k]
    unsplit = _cost(whole, limits, scratch)
    for bucket in range(BUCKETS):
        if not sums[bucket, COUNT]:
            continue
        for k in range(len(whole)):
            values_left[k] = sums[bucket, k] + (0.0 if singly else values_left[k])
        for gaps_right in range(2 if sums[GAP_BUCKET, COUNT] else 1):
            for k in range(len(whole)):
                left[k] = values_left[k] + (0.0 if gaps_right else sums[GAP_BUCKET, k])
                right[k] = whole[k] - left[k]
            enough_rows = min(left[COUNT], right[COUNT]) >= limits.min_rows
            if enough_rows and right[WEIGHT] > _LIGHTEST_SIDE * whole[WEIGHT]:
                gains[bucket, gaps_right] = unsplit - (_cost(left, limits, scratch) + _cost(right, limits, scratch))


@kernel
def _scan_all(sums: np.ndarray, singly: np.ndarray, limits: Limits, scratch: _SideSums, gains: np.ndarray) -> None:
    for place in range(len(sums)):
        _scan(sums[place], singly[place], limits, scratch, gains[place])
