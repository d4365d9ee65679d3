"""What is gained by fitting one formula on each side of every boundary between buckets."""

from typing import NamedTuple

import numpy as np

from plaintree.fit.linear.buckets import BUCKETS, COUNT, GAP_BUCKET, WEIGHT, product_place
from plaintree.fit.linear.select import Selection, new_selection, select_terms
from plaintree.runtime.jit import as_int, kernel, routine

#: Centring leaves a little rounding of a constant column. Adding this share of its squares drowns that.
_RIDGE = 1e-9
#: The right side is the whole less the left, so below this share of the weight it is only rounding.
_LIGHTEST_SIDE = 1e-9


class Limits(NamedTuple):
    min_rows: int
    max_terms: int
    term_price: float


class _Scratch(NamedTuple):
    whole: np.ndarray  # the sums of the node, laid out as a bucket's
    values_left: np.ndarray  # those of the left side, without the gaps
    left: np.ndarray
    right: np.ndarray
    products: np.ndarray
    selection: Selection


def boundary_gains(sums: np.ndarray, singly: np.ndarray, n_terms: int, limits: Limits) -> np.ndarray:
    """`gains[bucketing, bucket, gaps_right]`, which is minus infinity where there is no such split.

    The left side is that bucket and those before it; or, in the bucketings that `singly` marks, that bucket alone.
    """
    whole, values_left, left, right = np.empty((4, sums.shape[2]))
    products = np.empty((n_terms + 1, n_terms + 1))
    scratch = _Scratch(whole, values_left, left, right, products, new_selection(n_terms, limits.max_terms))
    gains = np.full((len(sums), BUCKETS, 2), -np.inf)
    _scan_all(sums, singly, limits, scratch, gains)
    return gains


@routine
def _cost(sums: np.ndarray, limits: Limits, scratch: _Scratch) -> float:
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
    count, squares = select_terms(products, limits.term_price, scratch.selection)
    return squares + count * limits.term_price


@routine
def _scan(sums: np.ndarray, singly: bool, limits: Limits, scratch: _Scratch, gains: np.ndarray) -> None:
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
def _scan_all(sums: np.ndarray, singly: np.ndarray, limits: Limits, scratch: _Scratch, gains: np.ndarray) -> None:
    for place in range(len(sums)):
        _scan(sums[place], singly[place], limits, scratch, gains[place])
