"""Every export of models that were really fitted."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from databases import EVERY, Database, connect
from random_trees import predictions, probes
from runtimes import check_sql, compiled, expected, onnx_predictions

from plaintree import TreeRegressor


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "python", "onnx"])
def run(request):
    def run(estimator, rows):
        if request.param == "onnx":
            return onnx_predictions(estimator.model_, rows)
        if request.param == "python":
            return list(map(compiled(estimator.model_), rows))
        database = Database(request.param)
        database.load_for(estimator.model_, rows)
        found = database.predictions(estimator.to_sql("data", request.param))
        database.connection.close()
        return found

    return run


def fitted(X, y):
    return TreeRegressor(tune=False).fit(X, y)


def test_a_value_at_the_threshold_goes_right(run):
    rows = [{"x": x} for x in (math.nextafter(5, 0), 5.0, math.nextafter(5, 9))]
    assert run(fitted({"x": [2, 6]}, [0, 10]), rows) == [0, 10, 10]


def test_a_gap_on_the_path(run):
    assert run(fitted({"x": [1, math.nan, 8, 9]}, [2, 2, 30, 30]), [{"x": None}, {"x": math.nan}]) == [2, 2]


def test_only_missing_differs(run):
    model = fitted({"x": [7, 7, math.nan, math.nan]}, [1, 1, 9, 9])
    assert run(model, [{"x": None}, {"x": 7.0}, {"x": 1e308}]) == [9, 1, 1]


def test_one_leaf(run):
    model = fitted({"x": [1, 2]}, [5, 5])
    assert run(model, [{"x": 1.0}, {"x": None}]) == [5, 5]
    assert all(
        "always 5" in text for text in (model.to_sql("t", "sqlite"), model.to_python(), model.to_onnx().doc_string)
    )


def test_depth_fifty(run):
    model = fitted({"x": np.arange(2500)}, np.arange(2500) % 2)
    rows = [{"x": float(x)} for x in (*range(60), *range(2440, 2500))]
    assert model.get_depth() == 50 and run(model, rows) == predictions(model.model_, rows)


def test_names_are_unchanged(run):
    rows = [
        {"R&D <k>": a, "weight, kg": b, 'a"b': c} for a in (0.0, 1.0) for b in (0.0, 1.0) for c in ("O'Neil'); --", "x")
    ]
    assert run(fitted(rows, range(8)), rows) == list(range(8))


@pytest.mark.parametrize(
    "settings",
    [
        {"tune": False},
        {"tune": False, "criterion": "poisson", "max_leaf_nodes": 30},
        {"tune": False, "criterion": "quantile", "quantile": 0.9, "max_leaf_nodes": 30},
        {"leaf_model": "linear", "max_leaf_nodes": 8},
        {"monotonic_cst": {"area": 1}},
    ],
)
def test_a_mixed_table(run, settings):
    rng, n = np.random.default_rng(0), 400
    steps = rng.integers(0, 10**13, n)
    X = pd.DataFrame(
        {
            "area": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "town": rng.choice(["Leeds", "leeds", "York", None], n),
            "grade": pd.Categorical(rng.choice(["low", "mid", "high"], n), ["low", "mid", "high"], ordered=True),
            "code": pd.Categorical(rng.integers(0, 5, n)),
            "flag": rng.random(n) < 0.5,
            "day": [datetime(2024, 1, 1) + timedelta(days=int(step % 90)) for step in steps],
            "sold": [datetime(2024, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(step)) for step in steps],
        }
    )
    y = 30 + 3 * X.area.fillna(2) + 4 * (X.town == "leeds") + 2 * X.grade.cat.codes + steps / 2e12 + rng.random(n)
    model = TreeRegressor(**settings).fit(X, y)
    rows = probes(model.model_, 150)
    assert run(model, rows) == predictions(model.model_, rows)


def test_an_ordered_column_lists_its_levels_once(run):
    X = pd.DataFrame({"x": pd.Categorical([f"L{code:03}" for code in range(512)], ordered=True)})
    model = fitted(X, np.arange(512))
    rows = probes(model.model_, 200)
    assert run(model, rows) == predictions(model.model_, rows)
    assert model.to_python().count("'L") == model.to_sql("t", "duckdb").count("'L") == 512


def test_tuned_models(run, tuned):
    for estimator, rows in tuned:
        assert run(estimator, rows) == expected(estimator.model_, rows)


@pytest.mark.parametrize("dialect", EVERY)
def test_tuned_bounds(dialect, tuned):
    for estimator, rows in tuned:
        check_sql(connect(dialect), estimator.model_, rows, coverage=None if estimator.model_.positive else 0.9)
