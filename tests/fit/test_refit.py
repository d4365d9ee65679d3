import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tables import random_table, splits

from plaintree import PlaintreeError, ScorecardRegressor, TreeRegressor
from plaintree.fit.refit import kept_text

pytestmark = pytest.mark.filterwarnings("ignore:.*old value")

TREES = [{}, {"criterion": "poisson"}, {"criterion": "quantile", "quantile": 0.8}, {"leaf_model": "linear"}]
MODELS = [TreeRegressor(), TreeRegressor(leaf_model="linear"), ScorecardRegressor(max_lines=8)]


def sales(seed, n=1500, north=40.0, noise=5.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"region": rng.choice(["east", "north", "west"], n), "age": rng.uniform(18, 80, n)})
    return X, 100 + north * (X["region"] == "north") + 30 * (X["age"] > 50) + noise * rng.normal(size=n)


def shape(model):
    if isinstance(model, TreeRegressor):
        return splits(model)[:-1]
    return [(line.conditions, line.ramp) for line in model.model_.predictor.lines]


@pytest.mark.parametrize("parameters", TREES, ids=str)
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), n=st.integers(1, 200), constrained=st.booleans())
@example(seed=0, n=1, constrained=True)  # Its targets have no spread.
def test_a_plain_tree_refitted_on_its_training_rows_is_unchanged(parameters, seed, n, constrained):
    X, y, weights, kinds = random_table(seed, n, counts=parameters.get("criterion") == "poisson")
    signs = [int(kind == "N") for kind in kinds] if constrained else None
    old = TreeRegressor(tune=False, max_depth=3, kinds=kinds, monotonic_cst=signs, **parameters).fit(X, y, weights)
    new = old.refit(X, y, weights)
    assert splits(new) == splits(old)
    assert not new.model_.kept
    assert new.predict(X) == pytest.approx(old.predict(X), rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_values_scores_and_intervals_follow_the_new_rows(model):
    old = model.fit(*sales(0))
    before = old.predict(sales(0)[0])
    new = old.refit(*sales(1, north=-20, noise=15))
    X, y = sales(2, n=4000, north=-20, noise=15)
    assert shape(new) == shape(old)
    assert np.array_equal(old.predict(sales(0)[0]), before)
    assert new.tuning_.chosen.error == pytest.approx(np.sqrt(np.mean((new.predict(X) - y) ** 2)), rel=0.07)
    assert new.tuning_.chosen.error == pytest.approx(15, rel=0.07)
    low, high = new.predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.03)


def test_the_score_is_on_rows_that_the_values_were_not_fitted_on():
    """With some six rows a leaf, the leaves' own means would explain a sixth of pure noise."""
    rng = np.random.default_rng(0)
    X = rng.random((1200, 1))
    old = TreeRegressor().fit(X, X[:, 0].round(3))
    assert old.get_n_leaves() > 10
    new = old.refit(X[: 6 * old.get_n_leaves()], rng.normal(size=6 * old.get_n_leaves()))
    assert new.tuning_.chosen.score < 0.02


@pytest.mark.parametrize("parameters", TREES, ids=str)
@pytest.mark.parametrize("left", [0, 1])
def test_a_leaf_with_too_few_rows_keeps_its_value_and_hides_theirs(parameters, left, tmp_path):
    old = TreeRegressor(max_leaf_nodes=4, **parameters).fit(*sales(0))
    X, y = sales(1)
    leaves = old.apply(X)
    rows = np.append(np.flatnonzero(leaves != leaves[0]), np.zeros(left, int))
    y[0] = 77.123456
    with pytest.warns(UserWarning, match=f"1 leaf had fewer than .* node {leaves[0]}"):
        new = old.refit(X.iloc[rows], 2 * y.iloc[rows])
    assert new.model_.kept == (leaves[0],)
    assert new.node(leaves[0]).n_rows == left
    assert np.array_equal(new.predict(X[leaves == leaves[0]]), old.predict(X[leaves == leaves[0]]))
    assert new.predict(X[leaves != leaves[0]]) == pytest.approx(2 * old.predict(X[leaves != leaves[0]]), rel=0.05)
    tree = new.model_.predictor
    index = tree.index(leaves[0])
    parent, sibling = tree.parent[index], index + 1 if index % 2 else index - 1
    assert abs(tree.plain[parent] * tree.n_rows[parent] - tree.plain[sibling] * tree.n_rows[sibling] - 154.2469) > 1e-3
    new.save(tmp_path / "new.json")
    assert "154.24" not in json.dumps(json.loads((tmp_path / "new.json").read_text()))
    assert kept_text(TreeRegressor.load(tmp_path / "new.json").model_) == kept_text(new.model_)
    assert new.contributions(X).sum(axis=1) == pytest.approx(new.predict(X))


def test_a_line_with_too_few_rows_keeps_its_amount():
    old = ScorecardRegressor(max_lines=2, slopes=False).fit(*sales(0))
    X, y = sales(1)
    new = old.refit(X[X["region"] != "north"], 2 * y[X["region"] != "north"])
    (kept,) = new.model_.kept
    assert new.lines()[kept - 1].conditions[0].column.name == "region"
    assert new.lines()[kept - 1].value == old.lines()[kept - 1].value
    assert abs(new.lines()[2 - kept].value) == pytest.approx(60, abs=2)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_constraints_hold_against_the_new_rows(model):
    old = type(model)(**model.get_params() | {"monotonic_cst": {"age": 1}}).fit(*sales(0))
    X, y = sales(1)
    new = old.refit(X, y - X["age"])
    for region in ("east", "north", "south"):
        assert (np.diff(new.predict({"region": [region] * 200, "age": np.linspace(0, 99, 200)})) >= 0).all()


@pytest.mark.parametrize("kind", [TreeRegressor, ScorecardRegressor])
def test_rates_and_probabilities(kind):
    rng = np.random.default_rng(0)
    X, y = sales(0, n=4000)
    X["years"] = rng.uniform(0.1, 2, len(X))
    rates = kind(criterion="poisson").fit(X, rng.poisson(y / 100 * X["years"]), exposure="years")
    claims = rng.poisson(y / 50 * X["years"])
    assert rates.refit(X, claims).predict(X) @ X["years"] == pytest.approx(claims.sum(), rel=0.005)

    # The second time, "left" is no longer the rarer label, and it stays the one that is predicted.
    early, late = (np.where(rng.random(len(X)) < y / scale, "left", "stayed") for scale in (600, 180))
    chances = kind().fit(X, early).refit(X, late).predict(X)
    assert chances.mean() == pytest.approx(np.mean(late == "left"), abs=0.01)
    assert 0 <= chances.min() <= chances.max() <= 1


def test_weights_unseen_levels_and_unused_columns():
    X, y = sales(0)
    old = TreeRegressor(tune=False, max_depth=2).fit(X.assign(unused=0.0), y)
    X, y = sales(1)
    X.loc[:200, "region"], weights = "south", np.random.default_rng(0).integers(0, 4, len(X))
    means = (y * weights).groupby(old.apply(X)).sum() / pd.Series(weights).groupby(old.apply(X)).sum()
    assert {rule.node: rule.value for rule in old.refit(X, y, weights).rules()} == pytest.approx(means.to_dict())


def test_a_fraction_of_the_rows_does_not_freeze_a_segment_that_shrank():
    old = TreeRegressor(min_samples_leaf=0.2).fit(*sales(0))
    X, y = sales(1)
    rows = (X["region"] != "north") | (np.arange(len(X)) < 200)
    assert not old.refit(X[rows], y[rows]).model_.kept


def test_data_that_cannot_refit_a_model_is_refused():
    X, y = sales(0, n=100)
    model = TreeRegressor(criterion="poisson").fit(X, y)
    for arguments, message in [
        ((X[:0], y[:0]), "no rows"),
        ((X, None), "target"),
        ((X[["age"]], y), "'region'"),
        ((X, -y), "negative value .* row 0"),
    ]:
        with pytest.raises(PlaintreeError, match=message):
            model.refit(*arguments)
    assert model.refit(X[:1], y[:1]).predict(X) == pytest.approx(model.predict(X))


@pytest.mark.parametrize("kind", [TreeRegressor, ScorecardRegressor])
@pytest.mark.parametrize("role", ["sample_weight", "groups", "time"])
def test_the_roles_of_the_fit_are_kept_or_asked_for(kind, role, tmp_path):
    (X, y), (new_X, new_y) = sales(0), sales(1, noise=9)
    X["own"] = new_X["own"] = 1 + np.arange(len(X)) // 30
    kind().fit(X, y, **{role: "own"}).save(tmp_path / "model.json")
    named = kind.load(tmp_path / "model.json")
    assert named.refit(new_X, new_y).tuning_ == named.refit(new_X, new_y, **{role: "own"}).tuning_
    assert named.refit(new_X, new_y).model_.roles.names == {role: "own"}
    with pytest.raises(PlaintreeError, match=f"fitted with {role}"):
        kind().fit(X, y, **{role: X["own"].to_numpy()}).refit(new_X, new_y)


def test_a_refit_on_the_rows_that_chose_the_splits_claims_no_more_than_the_fit():
    rng = np.random.default_rng(0)
    X = rng.random((9000, 4))
    y = np.sin(6 * X).sum(axis=1) + rng.normal(0, 0.3, 9000)
    old = TreeRegressor().fit(X[:2000], y[:2000])
    new = old.refit(X[:2000], y[:2000])
    assert new.tuning_.chosen.score <= old.tuning_.chosen.score < new.score(X[2000:], y[2000:]) + 0.02
    low, high = new.predict_interval(X[2000:]).T
    assert np.mean((low <= y[2000:]) & (y[2000:] <= high)) > 0.88


def test_a_refit_in_another_unit_has_errors_in_that_unit():
    X, y = sales(1)
    assert TreeRegressor().fit(*sales(0)).refit(X, y / 100).tuning_.chosen.error == pytest.approx(0.05, rel=0.1)
