import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from tables import random_table

from plaintree import PlaintreeError, ScorecardRegressor, TreeRegressor
from plaintree.explain.drift import segment_sums
from plaintree.explain.segments import segments, segments_of
from plaintree.table.examples import Given


def sales(seed, n=2000, north=0.17, discount=1.0):
    rng = np.random.default_rng(seed)
    region = rng.choice(["north", "east", "west"], n, p=[north, (1 - north) / 2, (1 - north) / 2])
    X = pd.DataFrame({"region": region, "age": rng.uniform(18, 80, n), "noise": rng.random(n)})
    X["shop"] = rng.integers(0, 30, n).astype(str)
    price = np.where(region == "north", 200 * discount, 100 + 30 * (X["age"] > 50))
    return X, price * rng.lognormal(0, 0.2, n)


@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), n=st.integers(60, 400), leaf_model=st.sampled_from(["constant", "linear"]))
def test_a_tree_s_segments_are_a_group_by(seed, n, leaf_model):
    X, y, weights, kinds = random_table(seed, 2 * n)
    weights = np.ones(2 * n) if weights is None else weights
    model = TreeRegressor(kinds=kinds, leaf_model=leaf_model).fit(X[:n], y[:n], weights[:n])
    low, high = model.predict_interval(X[n:]).T
    rows = pd.DataFrame(
        {"actual": y[n:], "predicted": model.predict(X[n:]), "coverage": (low <= y[n:]) & (y[n:] <= high)}
    )
    nodes, trained = model.apply(X[n:]), model.apply(X[:n])
    table = model.segments(X[n:], y[n:], weights[n:])
    assert table["node"].to_list() == [rule.node for rule in model.rules()]
    assert table["rule"].to_list() == [rule.premise() for rule in model.rules()]
    for found in table.iter_rows(named=True):
        inside = nodes == found["node"]
        assert found["rows"] == inside.sum()
        assert found["share"] == pytest.approx(weights[n:][inside].sum() / weights[n:].sum())
        assert found["training_share"] == pytest.approx(weights[:n][trained == found["node"]].sum() / weights[:n].sum())
        if not inside.any():
            assert found["actual"] is found["low"] is found["coverage"] is None
            continue
        for name, values in rows[inside].items():
            assert found[name] == pytest.approx(np.average(values, weights=weights[n:][inside]), abs=1e-9)
        assert found["low"] <= found["actual"] <= found["high"]


def test_a_scorecard_s_segments_are_the_rows_of_each_band():
    X, y = sales(0)
    model = ScorecardRegressor(max_lines=2, max_depth=1, slopes=False).fit(X, y)
    card, (X, y) = model.model_.predictor, sales(1, north=0.31)
    lines, table = [line for table in card.tables for line in table.lines], model.segments(X, y)
    assert table["node"].drop_nulls().to_list() == [line.place for line in model.lines()]
    assert table["rows"].sum() == 2000 * len(card.tables)
    for line, found in zip(lines, table.iter_rows(named=True), strict=True):
        (condition,) = line.conditions
        x = X[condition.column.name]
        inside = x.between(condition.low, condition.high, "left") if x.name == "age" else x.isin(condition.levels)
        inside ^= getattr(condition, "negated", False)
        assert (found["rows"], found["training_share"]) == (inside.sum(), line.n_rows / 2000)
        if inside.any():
            means = y[inside].mean(), model.predict(X[inside]).mean()
            assert (found["actual"], found["predicted"]) == pytest.approx(means)
        assert found["share_moved"] == (x.name == "region" and inside.any())


def test_gaps_that_training_never_had_are_marked():
    model = ScorecardRegressor(max_depth=1).fit(*sales(0))
    X, y = sales(1)
    X.loc[:99, "age"] = np.nan
    found = segments(model.model_, X, Given(y))
    (gaps,) = (row for row in found.rows if row.rule == "age is missing (the average)")
    assert (gaps.node, gaps.rows, gaps.training_share, gaps.share_moved) == (None, 100, 0, True)
    assert all(row.rule in found.text() for row in found.rows)


def test_a_segment_that_grew_while_its_price_halved():
    model = TreeRegressor(max_leaf_nodes=3).fit(*sales(0))
    X, y = sales(1, north=0.31, discount=0.5)
    found = segments(model.model_, X, Given(y))
    table = found.to_frame()
    north = table.row(by_predicate=pl.col("value_moved"), named=True)
    assert north["rule"] == "region = north"
    assert north["share_moved"]
    prices = y[X["region"] == "north"]
    expected = stats.t.interval(0.95, len(prices) - 1, prices.mean(), stats.sem(prices))
    assert (north["low"], north["high"]) == pytest.approx(expected, abs=0.05)
    shares, trained = table["share"].to_numpy(), table["training_share"].to_numpy()
    assert found.stability == pytest.approx(((shares - trained) * np.log(shares / trained)).sum())
    assert "Actual is off predicted beyond chance in 1 of 3 leaves." in found.text()
    assert "actual" not in model.segments(X).columns
    assert "actual" not in segments(model.model_, X).text()


MODELS = {
    "default": TreeRegressor(),
    "overgrown": TreeRegressor(tune=False, max_depth=6),
    "median": TreeRegressor(criterion="absolute_error", tune=False, max_depth=3),
    "scorecard": ScorecardRegressor(),
}


@pytest.mark.parametrize("name", MODELS)
def test_unchanged_data_is_seldom_marked(name):
    marked = 0
    for seed in range(10):
        table = MODELS[name].fit(*sales(2 * seed, n=1000)).segments(*sales(2 * seed + 1, n=5000))
        marked += (table["share_moved"] | table["value_moved"]).any()
    assert marked <= 1


def orders(seed, n_customers=300, **changes):
    """Twenty orders of each customer, who has one region, one age and one taste."""
    X, y = sales(seed, n_customers, **changes)
    X = X[["region", "age"]].assign(customer=[f"{seed}-{number}" for number in range(n_customers)])
    noise = np.random.default_rng(seed).normal(0, 5, 20 * n_customers)
    return X.loc[X.index.repeat(20)].reset_index(drop=True), y.repeat(20) + noise


@pytest.mark.parametrize(
    "model", [TreeRegressor(), TreeRegressor(criterion="absolute_error"), ScorecardRegressor()], ids=str
)
def test_clustered_rows_are_judged_by_their_groups(model):
    def is_marked(X, y):
        table = model.segments(X, y)
        return (table["share_moved"] | table["value_moved"]).any()

    by_group = by_row = 0
    for seed in range(6):
        model.fit(*orders(2 * seed), groups="customer")
        X, y = orders(2 * seed + 1)
        by_group += is_marked(X, y)
        by_row += is_marked(X.drop(columns="customer"), y)
    assert by_group <= 1 and by_row >= 5
    changed = model.segments(*orders(99, north=0.5, discount=0.5))
    assert changed["share_moved"].any() and changed["value_moved"].any()


def test_a_group_may_span_parts_or_be_missing():
    model = TreeRegressor().fit(*orders(0), groups="customer")
    X, y = orders(1)
    X.loc[:30, "customer"] = None
    first, empty, rest = (segment_sums(model.model_, X[at], Given(y[at])) for at in np.s_[::2, :0, 1::2])
    parted = segments_of(model.model_, first + empty + rest).to_frame()
    pd.testing.assert_frame_equal(parted.to_pandas(), model.segments(X, y).to_pandas())


@pytest.mark.parametrize("kind", [TreeRegressor, ScorecardRegressor])
def test_rates_are_per_exposure_and_yes_no_is_a_share(kind):
    rng = np.random.default_rng(0)
    X, y = sales(0, n=4000)
    X["years"], north = rng.uniform(0.1, 2, 4000), X["region"] == "north"
    model = kind(criterion="poisson").fit(X, rng.poisson(y / 300 * X["years"]), exposure="years")
    claims = rng.poisson(y / 300 * X["years"] * (1 + north))
    found = segments(model.model_, X, Given(claims))
    assert found.overall.actual == pytest.approx(claims.sum() / X["years"].sum())
    assert any(row.value_moved for row in found.rows)
    assert not any(row.share_moved for row in found.rows)

    labels = np.where(rng.random(4000) < y / 900, "left", "stayed")
    found = segments(kind().fit(X, labels).model_, X[:40], Given(labels[:40]))
    assert found.overall.actual == pytest.approx(np.mean(labels[:40] == "left"))
    assert all(0 <= row.low <= row.high <= 1 for row in found.rows if row.rows)


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
def test_parts_add_up_to_the_whole(criterion):
    model = TreeRegressor(criterion=criterion).fit(*sales(0))
    X, y = sales(1, discount=0.8)
    first, empty, rest = (segment_sums(model.model_, X[at], Given(y[at])) for at in np.s_[:700, :0, 700:])
    whole = model.segments(X, y)
    pd.testing.assert_frame_equal(
        segments_of(model.model_, first + empty + rest).to_frame().to_pandas(), whole.to_pandas()
    )
    expected = pd.Series(y).groupby(model.apply(X)).agg("mean" if criterion == "squared_error" else "median")
    assert whole["actual"].to_list() == pytest.approx(expected[whole["node"].to_list()].tolist())
    assert whole["value_moved"].any()


def test_no_rows_are_refused():
    X, y = sales(0, n=100)
    with pytest.raises(PlaintreeError, match="no rows"):
        TreeRegressor().fit(X, y).segments(X[:0])
