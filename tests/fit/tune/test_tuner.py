import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import random_table, splits

from plaintree import PlaintreeError, TreeRegressor


def steps(n, seed=0):
    """Four true leaves, of which those with x1 >= 0.5 are five times as noisy."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, 4))
    return X, 6.0 * (X[:, 0] > 0.5) + 3 * (X[:, 1] >= 0.5) + rng.normal(size=n) * np.where(X[:, 1] >= 0.5, 1, 0.2)


@pytest.mark.parametrize("n", [600, 30_000])
def test_it_finds_the_true_size(n):
    model = TreeRegressor().fit(*steps(n))
    assert 4 <= model.get_n_leaves() <= 6
    assert model.tuning_.chosen.score == pytest.approx(model.score(*steps(20_000, 1)), abs=0.02)
    assert [size.leaves for size in model.tuning_.sizes][:3] == [1, 2, 4]


@settings(max_examples=120)
@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 3, 6, 30, 300]),
    st.sampled_from([{}, {"leaf_model": "linear"}, {"criterion": "poisson"}, {"criterion": "absolute_error"}]),
    st.sampled_from([None, 1, 3, 6]),
    st.sampled_from([None, 4]),
    st.sampled_from(["subset", "one"]),
)
def test_limits_hold_and_the_table_is_true(seed, n, parameters, budget, min_rows, category_splits):
    X, y, weights, kinds = random_table(seed, n, counts=True)
    model = TreeRegressor(kinds=kinds, max_depth=4, max_leaf_nodes=budget, min_samples_leaf=min_rows, **parameters)
    leaves, counts = np.unique(
        model.set_params(category_splits=category_splits).fit(X, y, weights).apply(X), return_counts=True
    )
    assert {rule.node: rule.n_rows for rule in model.rules()} == dict(zip(leaves, counts, strict=True))
    assert model.get_depth() <= 4
    assert len(leaves) <= (budget or n)
    assert counts.min() >= min(min_rows or 1, n)
    assert np.isfinite(model.predict(X)).all()
    assert parameters.get("criterion") != "poisson" or model.predict(X).min() > 0
    assert n == 1 or model.tuning_.chosen.leaves == len(leaves)


@pytest.mark.parametrize("parameters", [{}, {"max_leaf_nodes": 8}, {"leaf_model": "linear", "max_leaf_nodes": 4}])
def test_threads_and_units_change_nothing(parameters):
    X, y, _, kinds = random_table(5, 3000)
    one = TreeRegressor(kinds=kinds, n_jobs=1, **parameters).fit(X, y)
    assert splits(TreeRegressor(kinds=kinds, n_jobs=3, **parameters).fit(X, y)) == splits(one)
    assert np.array_equal(
        TreeRegressor(kinds=kinds, **parameters).fit(X * 3e-20, y * 7e40).apply(X * 3e-20), one.apply(X)
    )


def test_a_shrunk_leaf_also_gives_its_plain_mean():
    rng = np.random.default_rng(0)
    X = rng.random((500, 3))
    y = X.sum(axis=1) + rng.normal(size=500) / 3
    model = TreeRegressor().fit(X, y)
    explanation = model.explain(X[0])
    assert explanation.plain == pytest.approx(model.node(explanation.path[-1], X, y).targets.mean())
    assert explanation.plain != explanation.prediction
    assert "before shrinkage" in str(explanation)


def test_search_finds_what_greedy_growth_misses():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (2000, 3))
    y = (X[:, 0] ^ X[:, 1]) + 0.1 * X[:, 0] + 0.3 * X[:, 2] + rng.normal(size=2000) / 10
    model = TreeRegressor(max_leaf_nodes=4).fit(X, y)
    assert model.tuning_.searched
    assert model.score(X, y) > 0.85 > 0.6 > TreeRegressor(max_leaf_nodes=4, tune=False).fit(X, y).score(X, y)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_and_are_wider_in_noisier_leaves(coverage):
    X, y = steps(20_000, 1)
    low, high = TreeRegressor().fit(*steps(3000)).predict_interval(X, coverage).T
    noisy = X[:, 1] >= 0.5
    for rows in (noisy, ~noisy):
        assert ((low <= y) & (y <= high))[rows].mean() == pytest.approx(coverage, abs=0.04)
    assert np.median((high - low)[noisy]) > 3 * np.median((high - low)[~noisy])


def test_intervals_with_nothing_to_calibrate_on():
    X, y = steps(5)
    with pytest.raises(PlaintreeError, match="no held-out errors"):
        TreeRegressor(tune=False).fit(X, y).predict_interval(X)
    with pytest.raises(PlaintreeError, match="5 held-out rows cannot calibrate"):
        TreeRegressor().fit(X, y).predict_interval(X)
    with pytest.raises(PlaintreeError, match="between 0 and 1"):
        TreeRegressor().fit(X, y).predict_interval(X, 90)


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_tuned_quantile_is_calibrated(quantile):
    rng = np.random.default_rng(0)
    X = rng.random((24_000, 3))
    y = 10 * X.prod(axis=1) + rng.lognormal(size=len(X)) * X[:, 0] / 5
    model = TreeRegressor(criterion="quantile", quantile=quantile).fit(X[:4000], y[:4000])
    assert (y[4000:] <= model.predict(X[4000:])).mean() == pytest.approx(quantile, abs=0.02)


@pytest.mark.parametrize("n", [8, 10, 500])
def test_a_step_without_noise_is_not_shrunk(n):
    x = np.arange(n)
    model = TreeRegressor().fit({"x": x}, 1 + 8 * (x >= n / 2))
    assert [rule.value for rule in model.rules()] == [1, 9]
