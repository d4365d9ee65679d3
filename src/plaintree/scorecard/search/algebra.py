"""The little linear algebra that NumPy lacks."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from threadpoolctl import ThreadpoolController

#: This share of the diagonal outweighs the rounding errors of sums, so that a matrix stays positive definite.
_JITTER = 1e-13


class _Serial:
    """The limit on BLAS is one for the process, so fits that run side by side share it."""

    lock, users = threading.Lock(), 0
    limit: Any = None


_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On matrices this small, BLAS's threads gain little, and on a busy machine they take ten times as long."""
    with _Serial.lock:
        if not _Serial.users:
            _Serial.limit = _controller().limit(limits=1, user_api="blas")
        _Serial.users += 1
    try:
        yield
    finally:
        with _Serial.lock:
            _Serial.users -= 1
            if not _Serial.users:
                _Serial.limit.restore_original_limits()


def inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix, in a third of the time that `np.linalg.inv` takes."""
    root = inverse_root(matrix.copy())
    return root.T @ root


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The triangle `R` for which the inverse is `R.T @ R`. It changes `matrix` by the jitter."""
    matrix.flat[:: len(matrix) + 1] *= 1 + _JITTER * len(matrix)
    root = np.triu(matrix).T
    _lapack("dpotrf", root, b"L")
    _lapack("dtrtri", root, b"L", b"N")
    return root


@cache
def _routine(name: str) -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None)(get_cython_function_address("scipy.linalg.cython_lapack", name))


def _lapack(name: str, matrix: np.ndarray, *options: bytes) -> None:
    """Change a column-major square matrix in place. SciPy's wrappers hold the GIL, which stalls the other folds."""
    size, failure = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int()
    _routine(name)(*options, size, ctypes.c_void_p(matrix.ctypes.data), size, ctypes.byref(failure))
    if failure.value:
        raise np.linalg.LinAlgError("a matrix is not positive definite")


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
