"""What a tree does and does not depend on."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import random_table, splits

from plaintree import TreeRegressor

SEEDS = st.integers(0, 2**32)
SIZES = st.sampled_from([5, 40, 300, 20_000])
CRITERIA = st.sampled_from(["squared_error", "squared_error", "poisson", "absolute_error"])


def fit(X, y, weights=None, **parameters):
    return TreeRegressor(**{"tune": False, "max_depth": 7, **parameters}).fit(X, y, weights)


@given(SEEDS, SIZES, CRITERIA)
def test_row_order_and_threads_change_nothing(seed, n, criterion):
    X, y, weights, kinds = random_table(seed, n, counts=criterion == "poisson")
    order = np.random.default_rng(seed).permutation(n)
    one = fit(X, y, weights, kinds=kinds, criterion=criterion, n_jobs=1)
    other = fit(
        X[order], y[order], None if weights is None else weights[order], kinds=kinds, criterion=criterion, n_jobs=3
    )
    assert splits(one) == splits(other)
    assert np.array_equal(one.predict(X), other.predict(X))


@pytest.mark.parametrize("n", [30_000, 200_000], ids=["one block", "rounds"])
def test_threads_do_not_change_the_last_digit_of_a_gain(n):
    X = np.random.default_rng(0).normal(size=(n, 5))
    X[:, :2] = X[:, :2].round(1)
    one, other = (fit(X, X.sum(axis=1), max_depth=13, n_jobs=threads).model_.predictor for threads in (1, 3))
    assert np.array_equal(one.gain, other.gain)


@given(SEEDS, st.sampled_from([5, 40, 300, 8000]), CRITERIA)
def test_weights_act_as_repeated_rows(seed, n, criterion):
    X, y, _, kinds = random_table(seed, n, counts=criterion == "poisson")
    times = np.random.default_rng(seed).integers(0, 4, n)
    times[0] = 1
    weighted = fit(X, y, times, kinds=kinds, criterion=criterion)
    repeated = fit(X.repeat(times, axis=0), y.repeat(times), kinds=kinds, criterion=criterion)
    assert splits(weighted)[:-1] == splits(repeated)[:-1]
    assert np.allclose(weighted.predict(X), repeated.predict(X), rtol=1e-12, atol=1e-12)


@given(SEEDS, SIZES, st.sampled_from([1e-200, 1e-9, 0.3, -1, 7e11, 1e200]), st.sampled_from([0, 1e3, 1e6]))
def test_units_do_not_change_the_partition(seed, n, scale, shift):
    X, y, _, kinds = random_table(seed, n)
    y = y.round(1)
    moved = (X.round(4) + shift) * abs(scale)
    before = fit(X.round(4), y, kinds=kinds).apply(X.round(4))
    assert np.array_equal(fit(moved, (y + shift) * scale, kinds=kinds).apply(moved), before)


@settings(max_examples=30)
@given(SEEDS, st.sampled_from([50, 2000, 30_000]), st.sampled_from([1, 2, 7, 40, 700]))
def test_a_leaf_budget_is_spent_best_first(seed, n, budget):
    X, y, _, kinds = random_table(seed, n)
    y = y + np.random.default_rng(seed).normal(size=n) / 100
    full = fit(X, y, kinds=kinds, max_depth=14).model_.predictor
    gains = {number: gain for number, gain in zip(full.number.tolist(), full.gain, strict=True) if gain}
    leaves = {0}
    while len(leaves) < budget and leaves & gains.keys():
        best = max(leaves & gains.keys(), key=gains.get)
        leaves ^= {best, 2 * best + 1, 2 * best + 2}
    assert set(fit(X, y, kinds=kinds, max_depth=14, max_leaf_nodes=budget).apply(X).tolist()) == leaves


def test_a_fully_grown_tree_fits_distinct_rows_exactly():
    rng = np.random.default_rng(0)
    X = rng.random((30_000, 4))
    y = X[:, 0] * 10 + X[:, 1] * 5 + X[:, 2]
    assert np.array_equal(fit(X, y, max_depth=None).predict(X), y)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_ties(criterion):
    same = {"a": [1, 2, 3], "b": [3, 2, 1]}
    split = fit(same, [1, 2, 1] if criterion != "absolute_error" else [1, 2, 3], criterion=criterion).node(0).split
    assert (split.column, split.threshold) == ("a", 2)
    for mode in ("subset", "one"):
        for y in ([1, 2], [2, 1]):
            assert fit({"c": ["b", "a"]}, y, category_splits=mode, criterion=criterion).node(0).split.levels == ["b"]


def test_tied_sets_put_the_last_level_on_the_right():
    for y in ([0, 1, 2], [2, 1, 0]):
        assert fit({"c": ["a", "b", "c"]}, y).node(0).split.levels == ["c"]


def test_the_set_is_the_lighter_side_and_gaps_follow_the_heavier():
    X, y = {"c": ["a", "b", "c"], "x": [1, 1, 1]}, [0, 0, 9]
    assert fit(X, y).node(0).split.levels == ["c"]
    assert fit(X, y, [1, 1, 5]).node(0).split.levels == ["a", "b"]
    assert fit([[1], [2], [3]], [0, 9, 9]).predict([[None]]).tolist() == [9]
    assert fit([[1], [2], [3]], [0, 9, 9], [3, 1, 1]).predict([[None]]).tolist() == [0]


def test_a_large_tree_is_the_same_when_its_nodes_are_moved_in_parts(monkeypatch):
    X, y, weights, kinds = random_table(5, 20_000)
    whole = fit(X, y, weights, kinds=kinds, max_depth=None)
    monkeypatch.setattr("plaintree.tree.grow.store._FEW_NODES", 100)
    in_parts = fit(X, y, weights, kinds=kinds, max_depth=None)
    assert whole.get_n_leaves() > 100
    assert splits(in_parts) == splits(whole)
    for name in ("value", "spread", "weight", "gain", "histogram"):
        assert np.array_equal(getattr(in_parts.model_.predictor, name), getattr(whole.model_.predictor, name))
