"""A split that gains nothing stays exactly where a split under it gains."""

import itertools

import numpy as np
import pytest

from plaintree import TreeRegressor


def parity(width, copies, values=2):
    """Every combination of the columns' values, and 1 or 2 by the parity of their sum."""
    X = np.array(list(itertools.product(range(values), repeat=width)), float).repeat(copies, axis=0)
    return X, 1 + X.sum(axis=1) % 2


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gamma", "absolute_error"])
@pytest.mark.parametrize("kind", ["N", "C"])
@pytest.mark.parametrize("copies", [1, 4000])
def test_exact_parity_is_learnt(criterion, kind, copies):
    X, y = parity(3, copies)
    model = TreeRegressor(tune=False, criterion=criterion, kinds=[kind] * 3).fit(X, y)
    assert model.get_n_leaves() == 8
    assert np.array_equal(model.predict(X), y)


def test_a_neutral_split_inside_a_bin_is_the_middle_one():
    x = np.random.default_rng(0).normal(size=20_000).repeat(2)
    flag = np.tile([0.0, 1.0], 20_000)
    middle = np.median(x)
    X, y = np.column_stack([x, flag]), (x > middle) ^ (flag > 0)
    model = TreeRegressor(tune=False).fit(X, 5.0 * y)
    assert model.get_n_leaves() == 4
    assert np.array_equal(model.predict(X), 5.0 * y)


@pytest.mark.parametrize("copies", [1, 20_000])
@pytest.mark.parametrize("limit", [{"max_depth": 1}, {"max_leaf_nodes": 2}])
def test_it_is_dropped_where_nothing_under_it_gains(copies, limit):
    X, y = parity(2, copies)
    assert TreeRegressor(tune=False, **limit).fit(X, y).get_n_leaves() == 1
    assert TreeRegressor(tune=False).fit(X[:, :1], y).get_n_leaves() == 1


@pytest.mark.parametrize("mode", ["subset", "one"])
def test_levels_and_gaps(mode):
    X, y = parity(2, 3, values=4)
    X[X == 3] = np.nan
    model = TreeRegressor(tune=False, kinds=["C", "C"], category_splits=mode).fit(X, y)
    assert np.array_equal(model.predict(X), y)
