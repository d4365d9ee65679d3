from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_trees import random_scorecard
from tables import random_table

from plaintree import PlaintreeError, ScorecardRegressor, TreeRegressor
from plaintree.explain.what_if import what_if
from plaintree.model.conditions import Range
from plaintree.model.links import IDENTITY
from plaintree.scorecard.model import CardTable, Line, Ramp


def varied(model, row, place, values):
    rows = np.tile(row, (len(values), 1))
    rows[:, place] = values
    return model.predict(rows)


@pytest.mark.parametrize(
    "model",
    [
        TreeRegressor(tune=False, max_depth=6),
        TreeRegressor(tune=False, max_depth=2, leaf_model="linear"),
        ScorecardRegressor(max_lines=6, slopes=False),
        ScorecardRegressor(max_lines=6),
    ],
    ids=str,
)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_every_change_is_true_and_none_is_nearer(model, seed):
    """Along a slope any change to a fraction counts, so models with slopes get whole numbers."""
    X, y, weights, kinds = random_table(seed, 200)
    has_slopes = getattr(model, "slopes", False) or getattr(model, "leaf_model", None) == "linear"
    X = np.rint(np.arcsinh(X) * 10) if has_slopes else X
    model.set_params(kinds=kinds).fit(X, y, weights)
    for row in X[:4]:
        changes, now = model.what_if(row), model.predict(row[None])[0]
        for place, (x, column) in enumerate(zip(row, model.model_.inputs, strict=True)):
            own = [change for change in changes if change.column == column.name]
            predictions = [change.prediction for change in own]
            assert varied(model, row, place, [change.value for change in own]).tolist() == predictions
            assert now not in predictions
            seen = np.unique(X[:, place][~np.isnan(X[:, place])])
            if column.kind == "categorical":
                levels = np.array(column.levels, float)
                assert [change.value for change in own] == levels[varied(model, row, place, levels) != now].tolist()
            elif np.isnan(x):
                assert has_slopes or set(varied(model, row, place, seen)) <= {now, *predictions}
            else:
                low = max([change.value for change in own if change.value < x], default=seen[0] - 50)
                high = min([change.value for change in own if change.value > x], default=seen[-1] + 50)
                ends = np.nextafter([low, high], x)
                between = np.arange(low + 1, high) if column.whole else [*seen[(low < seen) & (seen < high)], *ends]
                assert (varied(model, row, place, between) == now).all()


def test_the_wording():
    X = pd.DataFrame({"age": [20.5, 39.5] * 12, "children": [0, 0, 1, 1] * 6, "town": np.repeat(["a", "b", "c"], 8)})
    X["size"] = pd.Categorical.from_codes(([0] * 4 + [2] * 4) * 3, ["S", "M", "L"], ordered=True)
    y = 1000 * (X["age"] > 30) + 100 * X["children"] + 10 * (X["town"] != "a") + (X["size"] == "L")
    model = TreeRegressor(tune=False).fit(X, y)
    changes = model.what_if({"age": 50, "children": 3, "town": "a", "size": "S"})
    assert [(change.column, change.value) for change in changes[1:]] == [
        ("children", 0),
        ("town", "b"),
        ("town", "c"),
        ("size", "L"),
    ]
    assert str(changes).splitlines() == [
        "The nearest changes to one column that move the prediction from 1,100:",
        "  age < 31          100",
        "  children = 0    1,000",
        "  town in {b, c}  1,110",
        "  size = L        1,101",
    ]
    assert "No change" in str(TreeRegressor().fit(X, [5] * 24).what_if(X[:1]))
    with pytest.raises(PlaintreeError, match="one row"):
        model.what_if(X)


def test_a_slope_is_followed_for_one_round_step():
    x = np.random.default_rng(0).uniform(0, 10, 500)
    model = TreeRegressor(leaf_model="linear", max_leaf_nodes=1).fit({"x": x}, 3 * x)
    assert [change.value for change in model.what_if({"x": 4.0})] == [3.9, 4.1]
    assert [change.value for change in model.what_if({"x": 25.0})] == [9.9]


def test_a_curve_with_a_cliff_and_a_special_code():
    model = random_scorecard(0, 0, ["number"], ["x"], "identity")
    (x,) = model.columns

    def line(low, high, number, ramp=None, start=0.0):
        return Line((Range(x, low, high, False),), number, ramp and Ramp(x, *ramp), start, IDENTITY)

    lines = (
        line(-np.inf, 2.0, -0.001, (0.0, 2.0, 2.0, -2.0)),
        line(2.0, 4.0, 0.0),
        line(4.0, 6.0, 2.0, (4.0, 6.0, 4.0, 2.0)),
        line(6.0, 999.0, 9.0, (6.0, 10.0, 6.0, 4.0), start=5.0),
        line(999.0, np.inf, -7.0),
    )
    model = replace(model, predictor=replace(model.predictor, base=0.0, tables=(CardTable((x,), lines),)))

    def changes(value):
        return [(change.wording, round(change.prediction, 6)) for change in what_if(model, {"x": value})]

    assert changes(3.0) == [("x = 1.9", -0.00005), ("x = 4.1", 0.1)]
    assert changes(4.0) == changes(2.0) == changes(3.0)
    assert changes(5.95) == [("x = 5.9", 1.9), ("x >= 6", 5)]
    assert changes(6.0) == [("x < 6", 2), ("x = 6.1", 5.1)]
    assert changes(50.0) == [("x = 9.9", 8.9), ("x >= 999", -7)]
    assert changes(999.0) == [("x < 999", 9)]
    assert {prediction for _, prediction in changes(None)} >= {-0.001, 5, 9, -7}


def test_a_date_moves_to_the_nearest_day_of_another_kind():
    days = pd.date_range("2021-01-01", periods=1100)
    model = TreeRegressor().fit({"day": days}, 100.0 + 50 * (days.day_of_week >= 5))
    wednesday = datetime(1960, 3, 2)
    assert [change.value - wednesday for change in model.what_if({"day": wednesday})] == [timedelta(-3), timedelta(3)]


def test_an_hour_starts_on_the_column_s_own_clock():
    times = pd.date_range("2024-01-01", periods=1500, freq="h", tz="Asia/Kolkata")
    model = TreeRegressor().fit(pd.DataFrame({"at": times}), 1.0 * (times.hour >= 9))
    before, after = model.what_if({"at": pd.Timestamp("2024-02-29 05:10", tz="Asia/Kolkata")})
    assert before.value == pd.Timestamp("2024-02-28 23:59:59", tz="Asia/Kolkata")
    assert after.value == pd.Timestamp("2024-02-29 09:00", tz="Asia/Kolkata")
