"""Forward selection of terms from centred sums of products."""

import math

import numpy as np

from plaintree.runtime.jit import kernel

#: A column that earlier terms explain to within this share adds only rounding.
_COLLINEAR = 1e-7


@kernel
def select_terms(
    products: np.ndarray, most: int, price: float, factor: np.ndarray, chosen: np.ndarray
) -> tuple[int, float]:
    """Add the best term, up to `most`, while it removes more than `price`. Returns the count and the squares left.

    `products` is square, with the target last. `factor` is room for `most + 2` rows of a Cholesky factor.
    """
    target = len(products) - 1
    variance, covariance = factor[most], factor[most + 1]
    for j in range(target):
        variance[j], covariance[j] = products[j, j], products[target, j]
    left = products[target, target]
    for step in range(most):
        best, gain = -1, max(price, 1e-12 * products[target, target])
        for j in range(target):
            if variance[j] > _COLLINEAR * products[j, j] and covariance[j] * covariance[j] > gain * variance[j] * (
                1.0 + 1e-9
            ):
                best, gain = j, covariance[j] * covariance[j] / variance[j]
        if best < 0:
            return step, left
        chosen[step], left = best, left - gain
        scale = 1.0 / math.sqrt(variance[best])
        along = covariance[best] * scale
        for j in range(target):
            entry = products[best, j]
            for earlier in range(step):
                entry -= factor[earlier, best] * factor[earlier, j]
            factor[step, j] = entry = entry * scale
            variance[j] -= entry * entry
            covariance[j] -= entry * along
    return most, left


def best_terms(products: np.ndarray, most: int, price: float) -> np.ndarray:
    """The places of the selected terms, best first."""
    chosen = np.empty(most, np.int64)
    count, _ = select_terms(np.ascontiguousarray(products), most, price, np.empty((most + 2, len(products))), chosen)
    return chosen[:count]


def slopes_of(products: np.ndarray, terms: np.ndarray) -> np.ndarray:
    return np.linalg.solve(products[terms][:, terms], products[terms, -1])


def squares_left(products: np.ndarray, most: int) -> float:
    """The sum of squares that the best formula of at most `most` terms leaves."""
    terms = best_terms(products, most, 0.0)
    return max(products[-1, -1] - slopes_of(products, terms) @ products[terms, -1], 0.0)
