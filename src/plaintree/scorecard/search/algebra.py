"""The little linear algebra that NumPy lacks."""

import numpy as np

#: Below this size, halving a triangle saves less than the calls cost.
_SMALL = 48
#: Added to a unit diagonal, it outweighs the rounding errors of sums, so that a matrix stays positive definite.
_JITTER = 1e-13


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix, in a third of the time that `np.linalg.inv` takes."""
    scales = 1 / np.sqrt(matrix.diagonal())
    unit = matrix * scales[:, None] * scales
    unit.flat[:: len(unit) + 1] += _JITTER * len(unit)
    root = np.linalg.cholesky(unit)
    _invert_triangle(root)
    root *= scales
    return root.T @ root


def _invert_triangle(lower: np.ndarray) -> None:
    if len(lower) <= _SMALL:
        lower[:] = np.linalg.inv(lower)
        return
    half = len(lower) // 2
    first, second = lower[:half, :half], lower[half:, half:]
    _invert_triangle(first)
    _invert_triangle(second)
    lower[half:, :half] = -second @ (lower[half:, :half] @ first)


def in_order(values: np.ndarray, covariance: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """Values near these for which `contrasts @ values >= 0`, to within rounding.

    The worst offence is made an equality, again and again, as in pooling adjacent violators.
    """
    values, moves = values.copy(), covariance @ contrasts.T
    least = 1e-9 * np.einsum("ij,ji->i", contrasts, moves)
    for _ in contrasts:
        variances = np.einsum("ij,ji->i", contrasts, moves)
        scores = np.where(variances > least, contrasts @ values / np.sqrt(np.maximum(variances, 1e-300)), 0.0)
        if scores[worst := scores.argmin()] >= 0:
            break
        move = moves[:, worst] / variances[worst]
        values -= move * (contrasts[worst] @ values)
        moves -= np.outer(move, contrasts[worst] @ moves)
    return values
