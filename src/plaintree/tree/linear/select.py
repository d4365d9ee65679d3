"""Forward selection of terms from centred sums of products.

`products` is always square, with a row for each candidate term and the target's last.
"""

import math
from typing import NamedTuple

import numpy as np

from plaintree.runtime.jit import kernel

#: A column that earlier terms explain to within this share adds only rounding.
_COLLINEAR = 1e-7
#: A term that removes less than this share of the squares has fitted rounding.
_LEAST_GAIN = 1e-12
#: A later column must beat an earlier one by this share, so that rounding does not choose between equals.
_TIE = 1e-9


class TermScratch(NamedTuple):
    """Room to select at most `len(chosen)` terms."""

    chosen: np.ndarray
    factor: np.ndarray  # a row of the Cholesky factor for each chosen term
    variance: np.ndarray  # of each candidate, apart from the chosen terms
    covariance: np.ndarray  # the same, with the target


def new_term_scratch(candidates: int, most: int) -> TermScratch:
    return TermScratch(
        np.empty(most, np.int64), np.empty((most, candidates)), np.empty(candidates), np.empty(candidates)
    )


@kernel
def select_terms(products: np.ndarray, price: float, scratch: TermScratch) -> tuple[int, float]:
    """Add the best term while it removes more than `price`. Returns the count, and the squares that are left."""
    chosen, factor, variance, covariance = scratch
    target = len(products) - 1
    for j in range(target):
        variance[j], covariance[j] = products[j, j], products[target, j]
    left = products[target, target]
    for step in range(len(chosen)):
        best, gain = -1, max(price, _LEAST_GAIN * products[target, target])
        for j in range(target):
            is_new = variance[j] > _COLLINEAR * products[j, j]
            if is_new and covariance[j] * covariance[j] > gain * variance[j] * (1.0 + _TIE):
                best, gain = j, covariance[j] * covariance[j] / variance[j]
        if best < 0:
            return step, left
        chosen[step] = best
        left -= gain

        # Take the new term out of every candidate, and out of the target.
        scale = 1.0 / math.sqrt(variance[best])
        with_target = covariance[best] * scale
        for j in range(target):
            entry = products[best, j]
            for earlier in range(step):
                entry -= factor[earlier, best] * factor[earlier, j]
            entry *= scale
            factor[step, j] = entry
            variance[j] -= entry * entry
            covariance[j] -= entry * with_target
    return len(chosen), left


def best_terms(products: np.ndarray, most: int, price: float = 0.0) -> np.ndarray:
    """The places of the selected terms, best first."""
    scratch = new_term_scratch(len(products) - 1, most)
    count, _ = select_terms(np.ascontiguousarray(products), price, scratch)
    return scratch.chosen[:count]


def least_squares(products: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, float]:
    """The slopes of these terms, and the squares that they leave."""
    with_target = products[terms, -1]
    slopes = np.linalg.solve(products[terms][:, terms], with_target)
    return slopes, max(products[-1, -1] - slopes @ with_target, 0.0)


def squares_left(products: np.ndarray, most: int) -> float:
    """The squares that the best formula of at most `most` terms leaves."""
    return least_squares(products, best_terms(products, most))[1]
