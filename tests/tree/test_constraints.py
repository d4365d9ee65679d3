from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression
from tables import random_table, splits

from plaintree import TreeRegressor
from plaintree.tree.constraints import is_monotone, made_monotone


def every_region(model, place):
    """Values of a column on both sides of every threshold and kink, and missing: with them, all the input space."""
    tree = model.model_.predictor
    if tree.columns[place].kind == "categorical":
        return [*tree.columns[place].levels, -1.0, np.nan]
    points = [0.0, *tree.threshold[tree.column == place]]
    if formulas := tree.formulas and tree.formulas.take(tree.leaves):
        points += [*formulas.low[formulas.column == place], *formulas.high[formulas.column == place]]
    points = np.array([point for point in points if np.isfinite(point)])
    return [*np.unique([*points, *np.nextafter(points, -np.inf)]), np.nan]


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"criterion": "poisson"},
        {"criterion": "quantile", "quantile": 0.8},
        {"leaf_model": "linear"},
        {"max_leaf_nodes": 7},
    ],
    ids=str,
)
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), n=st.integers(5, 400), tune=st.booleans())
def test_monotone_over_the_whole_input_space(parameters, seed, n, tune):
    X, y, weights, kinds = random_table(seed, n, width=3, counts=parameters.get("criterion") == "poisson")
    signs = [
        int(sign) * (kind == "N")
        for sign, kind in zip(np.random.default_rng(seed).integers(-1, 2, 3), kinds, strict=True)
    ]
    depth = 3 if "leaf_model" in parameters else 6
    model = TreeRegressor(monotonic_cst=signs, kinds=kinds, tune=tune, max_depth=depth, **parameters).fit(X, y, weights)
    axes = [every_region(model, place) for place in range(3)]
    predictions = model.predict(np.array(list(product(*axes)))).reshape(list(map(len, axes)))
    for place, sign in enumerate(signs):
        assert (sign * np.diff(np.delete(predictions, -1, axis=place), axis=place) >= 0).all()
    assert parameters.get("criterion") != "poisson" or predictions.min() > 0


@pytest.mark.parametrize("n_levels", [40, 150, 400], ids=["one word", "a few words", "too many to note"])
def test_monotone_beside_a_column_of_many_levels(n_levels):
    rng = np.random.default_rng(n_levels)
    X = np.column_stack([rng.random(3000), rng.integers(0, n_levels, 3000)])
    X[rng.random(3000) < 0.05, 1] = np.nan
    y = X[:, 0] + rng.normal(size=3000)
    model = TreeRegressor(tune=False, max_depth=7, kinds=["N", "C"], monotonic_cst=[1, 0]).fit(X, y)
    xs, levels = every_region(model, 0)[:-1], every_region(model, 1)
    predictions = model.predict(np.array(list(product(xs, levels)))).reshape(len(xs), len(levels))
    assert (np.diff(predictions, axis=0) >= 0).all()
    assert not np.array_equal(model.model_.predictor.value, model.model_.predictor.plain)


def test_leaves_move_as_little_as_possible():
    rng = np.random.default_rng(0)
    x, y, weights = np.arange(40.0), np.arange(40) / 10 + rng.normal(size=40), rng.uniform(1, 3, 40)
    model = TreeRegressor(tune=False).fit({"x": x}, y, weights)
    tree = model.model_.predictor
    moved = made_monotone(tree, np.array([1.0])).value[np.searchsorted(tree.number, model.apply({"x": x}))]
    assert moved == pytest.approx(isotonic_regression(y, weights=weights).x, abs=1e-8)


@pytest.mark.parametrize("tune", [False, True])
def test_a_monotone_fit_is_left_alone(tune):
    """Each of 200 shops rises with x, though some at low x sell more than others at high x."""
    shop, x = np.arange(200).repeat(10), np.tile([0, 1], 1000)
    X, y = {"x": x, "shop": shop.astype(str)}, 30.0 * x + 14 * (shop % 4) - x * (shop % 3)
    free, constrained = (TreeRegressor(tune=tune, monotonic_cst=signs).fit(X, y) for signs in (None, {"x": 1}))
    assert free.node(0).split.column == "x"
    assert splits(constrained) == splits(free)
    assert np.array_equal(constrained.predict(X), free.predict(X))


def test_dates_and_ordered_levels():
    rng = np.random.default_rng(1)
    days, sizes = pd.date_range("2024-01-01", periods=20), pd.CategoricalDtype(["S", "M", "L"], ordered=True)
    X = pd.DataFrame(product(days, sizes.categories), columns=["day", "size"]).astype({"size": sizes})
    model = TreeRegressor(tune=False, monotonic_cst={"day": -1, "size": 1}).fit(
        X, rng.normal(size=60) + X["size"].cat.codes
    )
    grid = model.predict(X).reshape(20, 3)
    assert (np.diff(grid, axis=0) <= 0).all()
    assert (np.diff(grid, axis=1) >= 0).all()
    assert np.ptp(grid) > 1


@pytest.mark.parametrize("tune", [False, True])
def test_constrained_linear_leaves_stay_accurate(tune):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(2000, 6))
    model = TreeRegressor(leaf_model="linear", max_terms=3, max_leaf_nodes=8, monotonic_cst=[1] * 5 + [0], tune=tune)
    for y, least in ((X.sum(axis=1), 0.5), (9.0 * (X[:, 0] > 0) + X[:, 1], 0.99)):
        assert model.fit(X, y + rng.normal(size=2000) / 10).score(X, y) > least


@pytest.mark.parametrize("tune", [False, True])
def test_linear_leaves_that_are_in_order_are_kept_with_their_own_limits(tune):
    rng = np.random.default_rng(0)
    X = {"x": rng.random(3000), "kind": rng.choice(["a", "b"], 3000)}
    y = np.where(X["kind"] == "a", 3, 20) * X["x"] + 30 * (X["x"] > 0.5) + rng.normal(size=3000) / 10
    free, constrained = (
        TreeRegressor(leaf_model="linear", max_leaf_nodes=4, tune=tune, monotonic_cst=signs).fit(X, y)
        for signs in (None, {"x": 1})
    )
    assert len({rule.formula.floor for rule in free.rules()}) > 1
    assert [rule.formula for rule in constrained.rules()] == [rule.formula for rule in free.rules()]


def test_limits_alone_can_put_linear_leaves_out_of_order():
    x = np.arange(100.0)
    model = TreeRegressor(leaf_model="linear", max_depth=1, tune=False).fit({"x": x}, x + 20 * (x >= 50))
    tree, rising = model.model_.predictor, np.array([1.0])
    assert is_monotone(tree, rising)
    low_ceiling = replace(tree.formulas, floor=np.zeros(3), ceiling=np.array([200.0, 200.0, 30.0]))
    assert not is_monotone(replace(tree, formulas=low_ceiling), rising)
