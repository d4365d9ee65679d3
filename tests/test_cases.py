"""Small inputs that tree libraries are known to get wrong. Exports and files have theirs beside their own tests."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from plaintree import PlaintreeError, TreeRegressor, load

ROOT = Path(__file__).parent.parent
NAN = float("nan")


def fit(x, y, weights=None, **parameters):
    return TreeRegressor(tune=False, **parameters).fit(x if isinstance(x, dict) else {"x": x}, y, weights)


def texts(model):
    return [str(rule) for rule in model.rules()]


def coded_people(part):
    """The people data as it was published: codes for labels, age / 100 and income / 100,000."""
    frame = pd.read_csv(ROOT / "examples" / f"people_{part}.csv")
    labels = [["male", "female"], ["Michigan", "Nebraska", "Oklahoma"], ["conservative", "moderate", "liberal"]]
    sex, state, politics = (
        frame[name].map(known.index) for name, known in zip(("sex", "state", "politics"), labels, strict=True)
    )
    return pd.DataFrame(
        {"sex": sex, "age": frame.age / 100, "state": state, "politics": politics}
    ), frame.income / 100_000


def test_the_published_people_tree():
    expected = json.loads((ROOT / "tests" / "data" / "people_expected.json").read_text())
    (X, y), (X_test, y_test) = coded_people("train"), coded_people("test")
    model = TreeRegressor(kinds=["C", "N", "C", "C"], max_depth=5, category_splits="one", tune=False).fit(X, y)
    assert model.predict(X) == pytest.approx(expected["train_predictions"], abs=1e-11)
    assert model.predict(X_test) == pytest.approx(expected["test_predictions"], abs=1e-11)
    assert (model.accuracy(X, y), model.accuracy(X_test, y_test), model.get_n_leaves()) == (0.945, 0.8, 32)
    explanation = model.explain(expected["query"]["row"])
    assert explanation.path == [0, 1, 4, 9, 19, 40]
    assert explanation.rule == "IF 0.32 <= age < 0.38 AND sex = 0 THEN 0.40227 (11 rows)"
    node = model.node(30, X, y)
    assert node.rows.tolist() == expected["node_30"]["source_rows"]
    assert node.targets.tolist() == expected["node_30"]["targets"]
    assert (node.value, model.node(0).value) == pytest.approx((0.759, 0.518295))


def test_precision():
    model = fit([20250312, 20250313], [0, 10])
    assert model.predict({"x": [20250312, 20250313]}).tolist() == [0, 10]
    assert texts(model)[0] == "IF x < 20,250,313 THEN 0 (1 row)"


def test_scale():
    assert fit([1e-9, 3e-9], [0, 10]).predict([[1e-9], [3e-9]]).tolist() == [0, 10]


def test_offset():
    model = fit([1, 2, 3, 4, 5, 6], 1e9 + np.array([0, 0, 0, 0, 1, 1]))
    assert texts(model) == ["IF x < 5 THEN 1,000,000,000 (4 rows)", "IF x >= 5 THEN 1,000,000,001 (2 rows)"]
    assert model.model_.predictor.spread == pytest.approx([2**0.5 / 3, 0, 0])


def test_printed_rules_select_their_rows():
    x = [0.001, 0.002, 0.003]
    selected = [[value for value in x if eval(rule.premise(), {"x": value})] for rule in fit(x, [0, 5, 20]).rules()]
    assert selected == [[0.001], [0.002], [0.003]]


def test_equality():
    model = fit([2, 6], [0, 10])
    for x, leaf in ((np.nextafter(5, 0), 1), (5, 2), (np.nextafter(5, 9), 2)):
        assert model.apply([[x]]).tolist() == model.explain([x]).path[-1:] == [leaf]


@pytest.mark.parametrize("present", [7, "a", np.datetime64("2024-01-01")])
def test_only_missing_differs(present):
    model = fit([present, present, NAN, None], [1, 1, 9, 9])
    assert texts(model) == ["IF x is not missing THEN 1 (2 rows)", "IF x is missing THEN 9 (2 rows)"]


def test_missing_on_the_path():
    model = fit([1, NAN, 8, 9], [2, 2, 30, 30])
    assert model.predict({"x": NAN}).tolist() == model.predict({"x": None}).tolist() == [2]
    assert model.explain({"x": NAN}).rule == "IF x < 5 or missing THEN 2 (2 rows)"


def test_codes_are_not_labels():
    model = fit({"x": pd.Categorical(list("abcdef"))}, [0, 9, 0, 9, 0, 9])
    assert model.predict(pd.DataFrame({"x": pd.Categorical(["b", "c"], ["c", "b"])})).tolist() == [9, 0]


@pytest.mark.parametrize("given", [2, 2.0, "2", "2.0", np.int8(2)])
def test_label_type(given):
    model = fit([1, 1, 2], [0, 0, 9], kinds=["C"])
    assert model.predict({"x": given}).tolist() == model.predict(pd.DataFrame({"x": [given]})).tolist() == [9]


def test_unseen_level():
    model, query = fit(["a", "a", "b"], [0, 0, 9]), pd.DataFrame({"x": pd.Categorical(["zz"])})
    before = query.copy()
    assert model.predict(query).tolist() == [0]
    assert model.explain(query).steps[0].unseen
    assert "zz (unseen in training)" in str(model.explain(query))
    pd.testing.assert_frame_equal(query, before)


def test_column_order():
    model = fit({"a": [0, 1], "b": [5, 5]}, [0, 10])
    assert model.predict({"b": 5, "a": 0}).tolist() == model.predict(pd.DataFrame({"b": [5], "a": [0]})).tolist() == [0]


def test_leaf_budget():
    assert fit([0, 1, 2, 3], [0, 1, 10, 11], max_depth=1, max_leaf_nodes=10).get_n_leaves() == 2


def test_one_leaf():
    model = fit([1, 2, 3], [5, 5, 5])
    assert texts(model) == ["always 5 (3 rows)"]
    assert "always 5" in model.to_text()
    assert model.feature_importances_.tolist() == [0]
    assert model.predict({}).tolist() == [5]


def test_depth(tmp_path):
    x = np.arange(2500)
    model = fit(x, x % 2)
    assert model.get_depth() == 50
    assert f"[{model.apply({'x': x}).max()}]" in model.to_text()
    model.save(tmp_path / "deep.json")
    assert np.array_equal(load(tmp_path / "deep.json").apply({"x": x}), model.apply({"x": x}))


@pytest.mark.parametrize(("weights", "cause"), [([2, -1], "negative"), ([0, 0], "zero")])
def test_bad_weights(weights, cause):
    with pytest.raises(PlaintreeError, match=cause):
        fit([1, 2], [1, 2], weights)


@pytest.mark.parametrize("seed", range(10))
def test_noise_identifier(seed):
    rng = np.random.default_rng(seed)
    X = {"id": [f"i{code}" for code in rng.integers(0, 200, 400)], "x": rng.random(400)}
    assert TreeRegressor().fit(X, (X["x"] > 0.5) + rng.normal(size=400)).node(0).split.column == "x"


@pytest.mark.parametrize("seed", range(10))
def test_pure_noise(seed):
    rng = np.random.default_rng(seed)
    assert TreeRegressor().fit(rng.random((1000, 5)), rng.normal(size=1000)).get_n_leaves() <= 2


def test_weighted_median():
    assert fit([1, 2, 3], [1, 4, 20], [1, 1, 5], criterion="absolute_error").node(0).value == 20


def test_levels_under_absolute_error():
    x, y = np.repeat(list("ABCD"), 3), np.array([0, 0, 90, 10, 10, 10, 1, 1, 1, 11, 11, 11])
    model = fit(x, y, criterion="absolute_error", max_depth=1)
    assert model.node(0).split.levels == ["B", "D"]
    assert np.abs(model.predict({"x": x}) - y).sum() == 94


def test_needless_clipping():
    X = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}
    assert fit(X, [0, 28, 30, 50], monotonic_cst=[1, 0]).predict(X).tolist() == [0, 28, 30, 50]
