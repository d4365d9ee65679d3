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


def test_printing(model):
    printed = " ".join(str(model.explain({"area": None, "town": "Hull"})).split())
    assert "0 area numeric missing area < 100 or missing left" in printed
    assert "Rule: IF area < 100 or missing THEN 100 (3 rows)" in printed
    assert "from a base of 160: area -5" in printed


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
