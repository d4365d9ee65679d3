import numpy as np
import pandas as pd
import polars as pl
import pytest

from plaintree import PlaintreeError, TreeRegressor

X = {"area": [50, 60, 70, 110, 130, 140], "town": ["Hull", "York", "Hull", "Hull", "Leeds", "Hull"]}
Y = [100, 100, 100, 200, 260, 200]


@pytest.fixture(scope="module")
def model():
    return TreeRegressor(tune=False).fit(X, Y)


@pytest.mark.parametrize(
    "row",
    [
        {"town": "Leeds", "area": 120},
        [120, "Leeds"],
        np.array([120, "Leeds"], object),
        pd.Series({"town": "Leeds", "area": 120}),
        pd.DataFrame({"town": ["Leeds"], "area": [120]}),
        pl.DataFrame({"town": ["Leeds"], "area": [120]}),
    ],
)
def test_any_form_of_row(model, row):
    explanation = model.explain(row)
    assert explanation.rule == "IF area >= 100 AND town = Leeds THEN 260 (1 row)"
    assert [(s.node, s.column, s.kind, s.threshold, s.levels, s.value, s.side) for s in explanation.steps] == [
        (0, "area", "numeric", 100, None, 120, "right"),
        (2, "town", "categorical", None, ["Leeds"], "Leeds", "right"),
    ]


def test_it_tells_one_story(model):
    explanation = model.explain({"area": None, "town": "Hull"})
    assert [" ".join(line.split()) for line in str(explanation).splitlines()] == [
        "The predicted y is 100, from 3 similar training rows.",
        "",
        "all rows 160",
        "area is missing, so area < 100 or missing -60 100",
        "",
        "IF area < 100 or missing THEN 100 (3 rows)",
    ]
    more = " ".join(explanation.text(trace=True, contributions=True).split())
    assert "0 area numeric missing area < 100 or missing left" in more
    assert "from a base of 160: area -5" in more


def test_an_unseen_level_is_other(model):
    explanation = model.explain({"area": 120, "town": "Bath"})
    assert "town is Bath (unseen in training), so town != Leeds or other" in str(explanation)
    assert (explanation.steps[1].value, explanation.steps[1].unseen) == ("Bath", True)


def test_too_few_rows_give_no_interval():
    explanation = TreeRegressor().fit(X, Y).explain([120, "Leeds"])
    assert explanation.interval is None and "interval" not in str(explanation)


@pytest.mark.parametrize("tune", [False, True])
def test_a_constraint_that_moved_the_value_is_named(tune):
    a, b = np.repeat([[0, 0, 1, 1], [0, 1, 0, 1]], 100, axis=1)
    y = np.repeat([0.0, 10, 30, 6], 100) + np.tile([-1, 1], 200) * np.arange(400) / 400
    model = TreeRegressor(tune=tune, monotonic_cst={"a": 1}, splits={0: "a"}).fit({"a": a, "b": b}, y)
    moved = [each for each in map(model.explain, ([0, 1], [1, 1])) if abs(each.plain - each.prediction) > 1]
    assert moved and all(
        "the constraint that y never falls as a rises" in " ".join(str(each).split()) for each in moved
    )


def test_a_linear_leaf_has_a_line_a_term():
    x = np.arange(11.0)
    explanation = TreeRegressor(tune=False, leaf_model="linear", max_depth=0).fit({"x": x}, 100 + 2 * x).explain([14])
    assert explanation.rule.splitlines()[:2] == [
        "always 110 (11 rows)",
        "    x  +2 for each 1 above 5, counted from 0 to 10",
    ]
    assert "x is 14, counted as 10: +2 for each 1 above 5, 5 times +10 120" in " ".join(str(explanation).split())


def test_one_row_only(model):
    with pytest.raises(PlaintreeError, match="one row, not 6"):
        model.explain(pl.DataFrame(X))


def test_node(model):
    node = model.node(2, X, Y)
    assert (node.value, node.n_rows, node.split.column, node.rows.tolist()) == (220, 3, "town", [3, 4, 5])
    assert "Targets: 200, 260, 200" in str(node)
    with pytest.raises(PlaintreeError, match="no node 3"):
        model.node(3)


def test_importances_are_shares_of_the_loss_removed(model):
    assert model.feature_importances_ == pytest.approx([21600 / 24000, 2400 / 24000])
