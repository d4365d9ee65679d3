"""Given splits, and thresholds at multiples."""

from datetime import datetime
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from exactness import assert_exact, table_for
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from plaintree import PlaintreeError, TreeRegressor
from plaintree.tree.grow import rows

SEEDS = st.integers(0, 2**32)
LOSSES = st.sampled_from([{"criterion": name} for name in ("squared_error", "gamma", "absolute_error")])


@pytest.fixture(scope="module")
def shops():
    rng = np.random.default_rng(0)
    n = 600
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n),
            "town": rng.choice(["Hull", "Leeds", "York"], n),
            "size": pd.Categorical.from_codes(rng.integers(0, 3, n), ["small", "medium", "large"], ordered=True),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 100, n), "D"),
            "noise": rng.random(n),
        }
    )
    return X, 10 + X.age.to_numpy() / 10 + rng.normal(size=n)


@settings(max_examples=40)
@given(SEEDS, st.sampled_from([60, 150, 2500]), LOSSES, st.integers(0, 3))
def test_the_tree_is_brute_force_around_given_splits(seed, n, loss, place):
    X, y, weights, kinds = table_for(loss, seed, n if loss["criterion"] != "absolute_error" else 60, most_levels=4)
    values = np.unique(X[:, place][~np.isnan(X[:, place])])
    assume(len(values) > 1)
    test = values[len(values) // 2].item()
    right = X[:, place] == test if kinds[place] == "C" else X[:, place] >= test
    other = (place + 1) % 4
    assume(len(np.unique(X[right, other])) > 1 and np.ptp(y[right]))
    splits = {0: (place, [test] if kinds[place] == "C" else test), 1: None, 2: other}
    model = assert_exact(X, y, weights, kinds, 4, splits=splits, **loss)
    tree, present = model.model_.predictor, ~np.isnan(X[:, place])
    assert tree.given == {0, 1, 2}
    assert tree.column[:3].tolist() == [place, -1, other]
    assert np.array_equal((model.apply(X) != 1)[present], right[present])


@pytest.mark.parametrize(
    "parameters",
    [
        {"tune": False, "max_leaf_nodes": 9},
        {},
        {"max_leaf_nodes": 7},
        {"leaf_model": "linear"},
        {"criterion": "quantile"},
    ],
)
def test_useless_splits_are_kept_as_given(shops, parameters):
    splits = {0: "noise", 1: ("town", ["Hull", "York"]), 2: ("day", "2024-02-10"), 3: None, 5: ("size", "large")}
    model = TreeRegressor(splits=splits, **parameters).fit(*shops)
    assert model.model_.predictor.given == set(splits)
    assert model.node(0).split.column == "noise"
    assert model.node(1).split.levels == ["Hull", "York"]
    assert model.node(2).split.threshold == datetime(2024, 2, 10)
    assert model.node(3).is_leaf
    assert model.node(5).split.column == "size"


def test_the_splits_above_a_given_node_are_the_best_and_stay(shops):
    X, y = shops
    free = TreeRegressor(tune=False, max_depth=2).fit(X, y)
    model = TreeRegressor(tune=False, max_leaf_nodes=4, splits={6: ("noise", 0.123)}).fit(X, y)
    assert [model.node(number).split for number in (0, 2)] == [free.node(number).split for number in (0, 2)]
    assert model.node(6).split.threshold == 0.123
    step = TreeRegressor(splits={2: ("noise", 0.5)}).fit(X, y + 20 * (X.age > 50))
    assert [step.node(number).split.column for number in (0, 2)] == ["age", "noise"]


def test_a_given_split_need_not_suit_a_fold():
    rng = np.random.default_rng(1)
    X, y = np.arange(200.0)[:, None], rng.normal(size=200)
    assert TreeRegressor(splits={0: (0, 199)}, min_samples_leaf=1).fit(X, y).node(2).n_rows == 1
    assert TreeRegressor(splits={0: (0, 195)}).fit(X, y).node(2).n_rows == 5


def test_gaps_take_the_better_side_unless_the_set_names_them():
    X, y = {"x": [1, 2, None, None], "c": ["a", "b", None, None]}, np.array([0, 9, 1, 1])
    for targets, expected in ((y, 1), (y[[1, 0, 2, 3]], 2)):
        assert TreeRegressor(tune=False, max_depth=1, splits={0: ("x", 2)}).fit(X, targets).apply(X)[3] == expected
    assert TreeRegressor(tune=False, max_depth=1, splits={0: ("c", ["b", None])}).fit(X, y).apply(X)[3] == 2


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"splits": ["age"]}, "dict by node number"),
        ({"splits": {-1: "age"}}, "node -1"),
        ({"splits": {0: "aeg"}}, "no column 'aeg', for node 0"),
        ({"splits": {0: ("town", ["Yrok"])}}, "level 'Yrok' for node 0, but column 'town'"),
        ({"splits": {0: ("age", "old")}}, "'old' for node 0, but column 'age' needs a number"),
        ({"splits": {0: ("age", [30])}}, "column 'age' has an order"),
        ({"splits": {0: "age"}, "kinds": {"age": "ignore"}}, "not an input"),
        ({"splits": {1: None, 4: "age"}}, "node 4, which cannot exist, since node 1"),
        ({"splits": {3: "age"}, "max_depth": 2}, "depth of 3 for node 3"),
        ({"splits": {3: "age"}, "max_leaf_nodes": 3}, "4 leaves to reach node 3"),
        ({"splits": {0: ("age", 30), 1: ("age", 40)}}, "node 1: .* 'age' leaves its right side empty"),
        ({"splits": {0: ("age", 19)}, "min_samples_leaf": 50}, "node 0: .* min_samples_leaf"),
        ({"splits": {0: ("town", "York"), 2: "town"}}, "node 2: .* no split on column 'town'"),
        ({"splits": {0: ("age", 40)}, "monotonic_cst": {"age": -1}}, "node 0: .* monotonic_cst for column 'age'"),
        ({"round_to": {"town": 5}}, "'town', which is categorical"),
        ({"round_to": {"age": 0}}, "0 for column 'age'"),
        ({"round_to": {"aeg": 5}}, "no column 'aeg'"),
    ],
)
@pytest.mark.parametrize("tune", [False, True])
def test_errors_name_the_fault(shops, parameters, message, tune):
    with pytest.raises(PlaintreeError, match=message):
        TreeRegressor(tune=tune, **parameters).fit(*shops)


@settings(max_examples=40)
@given(SEEDS, st.sampled_from([40, 1500]), LOSSES, st.sampled_from([0.001, 0.1, 0.3, 2.5, 5]), st.booleans())
def test_rounded_thresholds_are_the_best_multiples(seed, n, loss, step, in_rounds):
    X, y, weights, kinds = table_for(loss, seed, n if loss["criterion"] != "absolute_error" else 40, most_levels=3)
    round_to = {place: step for place, kind in enumerate(kinds) if kind == "N"}
    with pytest.MonkeyPatch.context() as patch:
        if in_rounds:
            patch.setattr(rows.LocalRows, "whole", lambda *_: None)
        tree = assert_exact(X, y, weights, kinds, 3, round_to=round_to, **loss).model_.predictor
    for threshold in tree.threshold[np.isfinite(tree.threshold)].tolist():
        assert Fraction(repr(threshold)) % Fraction(repr(step)) == 0


@pytest.mark.parametrize("parameters", [{}, {"max_leaf_nodes": 5}, {"leaf_model": "linear"}])
def test_tuned_fits_keep_to_multiples(shops, parameters):
    X, y = shops
    tree = TreeRegressor(round_to={"age": 5}, **parameters).fit(X, y + 5 * (X.age > 41)).model_.predictor
    thresholds = tree.threshold[tree.column == 0]
    assert len(thresholds)
    assert not (thresholds % 5).any()


@pytest.mark.parametrize("in_rounds", [False, True])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_a_multiple_is_placed_between_the_rows_own_values(monkeypatch, in_rounds, criterion):
    """The midpoint of 9 and 59 is 34. That of 0 and 50, as they are rounded down, is 25."""
    if in_rounds:
        monkeypatch.setattr("plaintree.tree.grow.rows.LocalRows.whole", lambda *_: None)
        monkeypatch.setattr("plaintree.tree.grow.rows.LocalRows.are_small", lambda _, plan, nodes: nodes["count"] < 0)
    model = TreeRegressor(tune=False, criterion=criterion, round_to={"x": 10}).fit({"x": [1, 9, 59, 61]}, [0, 0, 5, 5])
    assert model.node(0).split.threshold == 40
