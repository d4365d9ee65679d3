"""Every split is as good as brute force, by whichever method it was found."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import random_table, splits

from plaintree import TreeRegressor
from plaintree.fit.grow import rows

SEEDS = st.integers(0, 2**32)
LOSSES = [
    {"criterion": "squared_error"},
    {"criterion": "poisson"},
    {"criterion": "absolute_error"},
    {"criterion": "quantile", "quantile": 0.85},
]


def assert_exact(X, y, weights, kinds, depth, min_rows=1, one_level=False, **criterion):
    model = TreeRegressor(
        max_depth=depth,
        min_samples_leaf=min_rows,
        kinds=kinds,
        category_splits="one" if one_level else "subset",
        tune=False,
        **criterion,
    ).fit(X, y, weights)
    w = np.ones(len(y)) if weights is None else weights
    for number in model.model_.tree.number.tolist():
        node = model.node(number, X)
        at = node.rows
        own = naive.loss(y[at], w[at], **criterion)
        assert len(at) == node.n_rows >= min(min_rows, len(y))
        if number >= 2**depth - 1:
            continue
        best = naive.least_split_loss(
            X[at], y[at], w[at], [kind == "C" for kind in kinds], min_rows, one_level, **criterion
        )
        sides = [at] if node.is_leaf else [model.node(2 * number + side, X).rows for side in (1, 2)]
        reached = sum(naive.loss(y[side], w[side], **criterion) for side in sides)
        assert reached <= best + 1e-9 * own + 1e-12, f"node {number}"
        assert node.is_leaf or reached < own
    return model


@pytest.fixture
def in_rounds(monkeypatch):
    """Send even tiny nodes through the method for large ones."""
    monkeypatch.setattr(rows.LocalRows, "whole", lambda *_: None)
    monkeypatch.setattr(rows.LocalRows, "are_small", lambda _, plan, nodes: np.zeros(len(nodes), bool))
    return monkeypatch


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss["criterion"])
@given(SEEDS, st.integers(1, 60), st.sampled_from([1, 1, 2, 5]), st.booleans())
def test_small_tables(loss, seed, n, min_rows, one_level):
    assert_exact(*random_table(seed, n, counts=loss["criterion"] == "poisson"), 3, min_rows, one_level, **loss)


@pytest.mark.parametrize("loss", LOSSES[:2], ids=lambda loss: loss["criterion"])
@settings(max_examples=25)
@given(SEEDS, st.integers(300, 6000), st.sampled_from([1, 1, 30]), st.booleans())
def test_binned_tables(in_rounds, loss, seed, n, min_rows, one_level):
    table = random_table(seed, n, counts=loss["criterion"] == "poisson", most_levels=4)
    assert_exact(*table, 3, min_rows, one_level, **loss)


@pytest.mark.parametrize("loss", LOSSES, ids=lambda loss: loss["criterion"])
@given(seed=SEEDS, n=st.integers(2, 3000), budget=st.sampled_from([None, 2, 9, 600]), one_level=st.booleans())
def test_both_methods_grow_the_same_tree(loss, seed, n, budget, one_level):
    X, y, weights, kinds = random_table(seed, n, counts=loss["criterion"] == "poisson", most_levels=14)
    depth = 12 if loss["criterion"] in ("squared_error", "poisson") else 4
    model = TreeRegressor(max_depth=depth, max_leaf_nodes=budget, kinds=kinds, tune=False, **loss)
    model.set_params(category_splits="one" if one_level else "subset")
    presorted = splits(model.fit(X, y, weights))
    with pytest.MonkeyPatch.context() as patch:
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


def test_an_outlier_does_not_drown_its_siblings():
    rng = np.random.default_rng(1)
    X = rng.random((40_000, 3))
    y = 1e-3 * (X[:, 1] + rng.normal(size=len(X)))
    y[X[:, 0].argmax()] = 1e13
    assert_exact(X, y, None, ["N"] * 3, 4)


@pytest.mark.parametrize("loss", LOSSES[2:], ids=lambda loss: loss["criterion"])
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
