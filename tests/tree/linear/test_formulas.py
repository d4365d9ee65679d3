import math
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import random_table

from plaintree import PlaintreeError, TreeRegressor
from plaintree.tree.linear.formulas import widened
from plaintree.tree.linear.select import best_terms


def fit(X, y, weights=None, **parameters):
    return TreeRegressor(leaf_model="linear", **parameters).fit(X, y, weights)


@pytest.mark.parametrize("tune", [False, True])
def test_a_split_is_chosen_for_the_linear_fit(tune):
    """The two kinds have equal means, so no constant split would part them."""
    rng = np.random.default_rng(0)
    X = {"x": rng.uniform(-1, 1, 2000), "noise": rng.random(2000), "kind": rng.choice(["a", "b"], 2000)}
    model = fit(X, np.where(X["kind"] == "a", 2.5, -2.5) * X["x"] + 7, tune=tune)
    assert model.node(0).split.column == "kind"
    formulas = [rule.formula for rule in model.rules()]
    assert sorted((each.intercept, *(term.slope for term in each.terms)) for each in formulas) == [(7, -2.5), (7, 2.5)]
    assert model.feature_importances_[1] == 0


def test_a_break_is_found_between_the_right_two_rows():
    x = np.random.default_rng(0).lognormal(0, 2, 20_000)
    y = np.where(x < 3.7, 2 * x, 9 + x / 100)
    assert fit({"x": x}, y, tune=False, max_depth=1).predict({"x": x}) == pytest.approx(y, abs=1e-6)


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(2, 400), st.booleans(), st.integers(1, 3))
def test_a_formula_is_its_typical_value_and_its_terms(seed, n, tune, max_terms):
    X, y, weights, kinds = random_table(seed, n)
    model = fit(X, y, weights, kinds=kinds, tune=tune, max_terms=max_terms, max_depth=3)
    formulas = {rule.node: rule.formula for rule in model.rules()}
    queries = np.vstack([X[:5], X[:5] * np.random.default_rng(seed).choice([np.nan, -1e9, 1e9, 1], X[:5].shape)])
    for row, node, prediction in zip(queries, model.apply(queries), model.predict(queries), strict=True):
        assert y.min() - np.ptp(y) / 8 <= prediction <= y.max() + np.ptp(y) / 8
        if formula := formulas[node]:
            assert len(formula.terms) <= max_terms
            total = formula.intercept
            for term in formula.terms:
                x = row[int(term.column.name[1:])]
                total += term.slope * (term.fill if math.isnan(x) else min(max(x, term.low), term.high))
            assert min(max(total, formula.floor), formula.ceiling) == prediction


@pytest.mark.parametrize("signs", [None, {"area": 1, "age": 1}])
def test_a_tuned_formula_is_short_and_shows_no_row(signs):
    rng = np.random.default_rng(0)
    X = {"area": rng.lognormal(7, 0.4, 1500), "age": rng.uniform(1900, 2020, 1500)}
    y = X["area"] * np.where(X["age"] < 1980, 90, 150) * rng.lognormal(0, 0.2, 1500)
    model = fit(X, y, monotonic_cst=signs)
    formulas = [rule.formula for rule in model.rules() if rule.formula]
    assert formulas
    for formula in formulas:
        at_fills = sum(Decimal(repr(term.slope)) * Decimal(repr(term.fill)) for term in formula.terms)
        assert len((Decimal(repr(formula.intercept)) + at_fills).normalize().as_tuple().digits) <= 5
        assert np.abs(y[:, None] - [formula.floor, formula.ceiling]).min() > 0
        assert formula.floor >= 0
        for term in formula.terms:
            assert not {term.low, term.high} & set(X[term.column.name])
            assert all(float(f"{number:.4g}") == number for number in (term.slope, term.fill, term.low, term.high))


@given(st.floats(-1e300, 1e300), st.floats(-1e300, 1e300))
def test_limits_are_widened_a_little_and_never_past_zero(a, b):
    low, high = sorted((a, b))
    start, stop = widened(low, high)
    slack = max((high - low) / 7.9, 1e-299, 1e-15 * max(-low, high))
    assert low - slack <= start <= low
    assert high <= stop <= high + slack
    assert start >= 0 or low < 0
    assert stop <= 1 or high > 1 or low < 0


def test_one_leaf_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 3)) * [1, 1e-4, 1e5] + [0, 5, 1e9], rng.uniform(0.1, 3, 300)
    y = X @ [1, 2e4, -3e-5] + rng.normal(size=300)
    design = np.column_stack([(X - X.mean(axis=0)) / X.std(axis=0), np.ones(300)])
    fitted = design @ np.linalg.lstsq(design * weights[:, None] ** 0.5, y * weights**0.5)[0]
    assert fit(X, y, weights, tune=False, max_depth=0).predict(X) == pytest.approx(fitted, abs=0.01)


def test_terms_are_found_among_many_columns():
    X = np.random.default_rng(0).normal(size=(500, 300))
    terms = fit(X, X[:, 250] - 2 * X[:, 7], max_leaf_nodes=2).rules()[0].formula.terms
    assert [(term.column.name, term.slope) for term in terms] == [("x7", -2), ("x250", 1)]


@given(st.integers(0, 2**32))
def test_forward_selection_against_refitting(seed):
    rng = np.random.default_rng(seed)
    data, chosen = rng.normal(size=(30, 7)) @ rng.normal(size=(7, 7)), []
    for _ in range(4):
        others = [j for j in range(6) if j not in chosen]
        chosen.append(min(others, key=lambda j: np.linalg.lstsq(data[:, [*chosen, j]], data[:, 6])[1][0]))
    assert best_terms(data.T @ data, 4, 0.0).tolist() == chosen


@pytest.mark.parametrize("scale", [1e-320, 1e300])
def test_a_slope_that_float64_might_not_hold_is_refused(scale):
    with pytest.raises(PlaintreeError, match=r"column 'x1' .*Rescale"):
        fit([[1, scale], [2, -scale]], [1, 2])
