"""Every split is as good as brute force, by whichever method it was found."""

import numpy as np
import pytest
from exactness import assert_exact, table_for
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier
from tables import splits

from plaintree import TreeRegressor
from plaintree.tree.grow import costs, grower, rows
from plaintree.tree.grow.blocks import slotted

SEEDS = st.integers(0, 2**32)
FROM_SUMS = [
    {"criterion": "squared_error"},
    {"criterion": "poisson"},
    {"criterion": "gamma"},
    {"criterion": "tweedie", "power": 1.7},
]
QUANTILES = [{"criterion": "absolute_error"}, {"criterion": "quantile", "quantile": 0.85}]
LOSSES = FROM_SUMS + QUANTILES


@pytest.fixture
def in_rounds(monkeypatch):
    """Send even tiny nodes through the method for large ones."""
    monkeypatch.setattr(rows.LocalRows, "whole", lambda *_: None)
    monkeypatch.setattr(rows.LocalRows, "are_small", lambda _, plan, nodes: np.zeros(len(nodes), bool))
    return monkeypatch


@pytest.mark.parametrize("loss", FROM_SUMS, ids=lambda loss: loss["criterion"])
@settings(max_examples=30)
@given(SEEDS, st.integers(1, 400), st.sampled_from([1, 1, 2, 5]), st.booleans(), st.sampled_from([1, 5, 500]))
def test_tallied_tables(monkeypatch, loss, seed, n, min_rows, one_level, most_values):
    monkeypatch.setattr(costs, "most_slotted_values", lambda *_: most_values)
    assert_exact(*table_for(loss, seed, n), 4, min_rows, one_level, **loss)


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss["criterion"])
@settings(max_examples=30)
@given(SEEDS, st.integers(1, 60), st.sampled_from([1, 1, 2, 5]), st.booleans())
def test_small_tables(loss, seed, n, min_rows, one_level):
    assert_exact(*table_for(loss, seed, n), 3, min_rows, one_level, **loss)


@pytest.mark.parametrize("loss", FROM_SUMS, ids=lambda loss: loss["criterion"])
@settings(max_examples=15)
@given(SEEDS, st.integers(300, 6000), st.sampled_from([1, 1, 30]), st.booleans())
def test_binned_tables(in_rounds, loss, seed, n, min_rows, one_level):
    table = table_for(loss, seed, n, most_levels=4)
    assert_exact(*table, 3, min_rows, one_level, **loss)


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss["criterion"])
@settings(max_examples=30)
@given(seed=SEEDS, n=st.integers(2, 3000), budget=st.sampled_from([None, 2, 9, 600]), one_level=st.booleans())
def test_all_methods_grow_the_same_tree(loss, seed, n, budget, one_level):
    X, y, weights, kinds = table_for(loss, seed, n, most_levels=14)
    depth = 12 if loss in FROM_SUMS else 4
    model = TreeRegressor(max_depth=depth, max_leaf_nodes=budget, kinds=kinds, tune=False, **loss)
    model.set_params(category_splits="one" if one_level else "subset")
    if seed % 4 == 0:
        model.set_params(round_to={place: 0.25 for place, kind in enumerate(kinds) if kind == "N"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(costs, "most_slotted_values", lambda *_: 1)
        presorted = splits(model.fit(X, y, weights))
        patch.setattr(costs, "most_slotted_values", lambda *_: [10, 400, 4000][seed % 3])
        assert splits(model.fit(X, y, weights)) == presorted
        patch.setattr(slotted, "_MOST_KEPT", seed % 500)
        assert splits(model.fit(X, y, weights)) == presorted
        patch.setattr(grower, "part_rows", lambda *_: n // 5)
        assert splits(model.fit(X, y, weights)) == presorted
        patch.setattr(rows.LocalRows, "whole", lambda *_: None)
        patch.setattr(rows.LocalRows, "are_small", lambda _, plan, nodes: nodes["count"] < seed % 50)
        assert splits(model.fit(X, y, weights)) == presorted


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_narrow_spike_inside_one_bin(weighted, gaps):
    rng = np.random.default_rng(0)
    X = rng.random((100_000, 2))
    ranks = X[:, 1].argsort().argsort()
    # Up and down again within ten rows: every bin's sum is as if there were no spike.
    y = (
        0.2 * (X[:, 0] > 0.5)
        + 4000.0 * ((ranks >= 50_010) & (ranks < 50_015))
        - 4000.0 * ((ranks >= 50_015) & (ranks < 50_020))
    )
    if gaps:
        X[ranks % 1000 > 900, 1] = np.nan
    model = assert_exact(X, y, rng.uniform(0.9, 1.1, len(y)) if weighted else None, ["N", "N"], 2)
    assert model.node(0).split.column == "x1"


@pytest.mark.parametrize("decimals", [2, 15], ids=["tallied", "binned"])
def test_an_outlier_does_not_drown_its_siblings(decimals):
    rng = np.random.default_rng(1)
    X = rng.random((50_000, 3)).round(decimals)
    y = 1e-3 * (X[:, 1] + rng.normal(size=len(X)))
    X[0, 0], y[0] = 2.0, 1e13
    assert_exact(X, y, None, ["N"] * 3, 4)


@pytest.mark.parametrize("loss", QUANTILES, ids=lambda loss: loss["criterion"])
def test_ten_levels_are_exact_under_a_quantile_loss(loss):
    rng = np.random.default_rng(2)
    X = rng.integers(0, 11, (150, 1)).astype(float)
    X[X == 10] = np.nan
    assert_exact(X, rng.lognormal(0, 2, 150), None, ["C"], 1, **loss)


def test_a_column_of_100_000_levels():
    rng = np.random.default_rng(3)
    codes = rng.permutation(200_000) % 100_000
    y = (codes % 3 == 0) * 10.0
    X = {"shop": [f"s{code}" for code in codes], "noise": rng.random(len(y))}
    model = TreeRegressor(tune=False).fit(X, y)
    assert model.get_n_leaves() == 2
    assert len(model.node(0).split.levels) == 33_334
    assert np.array_equal(model.predict(X), y)


@pytest.mark.parametrize("n", [60, 40_000])
def test_weights_that_decay_through_many_orders_of_magnitude(n):
    rng = np.random.default_rng(4)
    X = rng.random((n, 2))
    assert_exact(X, X[:, 1] + rng.normal(size=n), np.exp(-150 * X[:, 0].round(1)), ["N", "N"], 2)


@settings(max_examples=20)
@given(SEEDS, st.sampled_from([30, 500, 30_000]))
def test_a_yes_no_tree_reaches_the_gini_impurity_of_scikit_learns_classifier(seed, n):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 5000, (n, 3)).astype(float)
    y = rng.random(n) < (X[:, 0] + X[:, 1] * (X[:, 2] > 2000)) / 10_000
    y[:2] = False, True
    depth = 3 if n > 1000 else 1  # Small nodes have tied splits, under which the two trees may differ.

    def gini(shares):
        return np.mean(2 * shares * (1 - shares))

    ours = TreeRegressor(tune=False, max_depth=depth).fit(X, np.where(y, "yes", "no")).predict(X)
    theirs = DecisionTreeClassifier(max_depth=depth).fit(X, y).predict_proba(X)[:, 1]
    assert gini(ours) == pytest.approx(gini(theirs), rel=1e-9)


@pytest.mark.parametrize("loss", QUANTILES, ids=lambda loss: loss["criterion"])
@settings(max_examples=4)
@given(SEEDS)
def test_strides_pass_over_no_better_threshold(loss, seed):
    assert_exact(*table_for(loss, seed, 500, width=3, most_levels=3), 2, **loss)
