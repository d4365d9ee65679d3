import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.isotonic import isotonic_regression
from threadpoolctl import threadpool_info, threadpool_limits

from plaintree.scorecard.search.algebra import in_order, inverse, one_blas_thread


def test_blas_is_serial_until_the_last_fit_ends():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if "numpy" in each["filepath"]}

    with threadpool_limits(2, "blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() <= {1}
        second.__exit__(None, None, None)
        assert threads() == before


@given(st.integers(1, 130))
def test_inverse(size):
    rows = np.random.default_rng(size).normal(size=(2 * size + 3, size))
    assert_allclose(inverse(rows.T @ rows), np.linalg.inv(rows.T @ rows), atol=1e-9)


def test_a_matrix_that_is_not_positive_definite_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        inverse(np.array([[1.0, 2.0], [2.0, 1.0]]))


@given(st.integers(0, 1000), st.integers(2, 15))
def test_independent_values_are_put_in_order_by_isotonic_regression(seed, size):
    rng = np.random.default_rng(seed)
    values, weights = rng.normal(size=size), rng.uniform(0.1, 3, size)
    found = in_order(values, np.diag(1 / weights), np.diff(np.eye(size), axis=0))
    assert_allclose(found, isotonic_regression(values, sample_weight=weights), atol=1e-9)
