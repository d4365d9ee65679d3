"""Intervals hold for each kind of row, and not only on average."""

import numpy as np
import pandas as pd
import pytest

from plaintree import PlaintreeError, ScorecardRegressor, TreeRegressor

MODELS = pytest.mark.parametrize("Model", [TreeRegressor, ScorecardRegressor])
pytestmark = pytest.mark.filterwarnings("ignore:Training had no gaps")


def is_covered(model, X, y, **more):
    low, high = model.predict_interval(X, **more).T
    return np.asarray((low <= y) & (y <= high))


@MODELS
def test_each_tenth_holds_where_the_errors_change_shape(Model):
    """Low predictions are mostly zero with a long tail, middling ones even, and high ones pile up at a limit."""
    rng = np.random.default_rng(0)
    X = rng.random((26_000, 2))
    y = (rng.standard_t(3, len(X)) * 8 + 160 * X[:, 0] - 30).clip(0, 100)
    model = Model().fit(X[:6000], y[:6000])
    covered = is_covered(model, X[6000:], y[6000:])[model.predict(X[6000:]).argsort(kind="stable")]
    assert min(tenth.mean() for tenth in np.array_split(covered, 10)) > 0.85


def costs(rng, n, years):
    X = pd.DataFrame({"young": rng.random(n) < 0.2, "years": years})
    return X, rng.gamma(2 * rng.poisson(np.where(X.young, 0.2, 0.08) * X.years), 700)


@MODELS
def test_a_cost_is_covered_at_any_exposure(Model):
    rng = np.random.default_rng(0)
    model = Model(criterion="tweedie").fit(*costs(rng, 20_000, rng.uniform(0.1, 1, 20_000)), exposure="years")
    for years in (0.05, 1, 3, 30, 1000):
        assert is_covered(model, *costs(rng, 4000, years)).mean() > 0.84, years


@MODELS
def test_large_rows_are_covered_where_rates_differ_by_more_than_chance(Model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(9000), "people": 10 ** rng.uniform(2, 6, 9000)})
    y = rng.poisson(X.people * 0.01 * (1 + X.x) * rng.lognormal(0, 0.2, 9000))
    model = Model(criterion="poisson").fit(X[:3000], y[:3000], exposure="people")
    by_size = pd.Series(is_covered(model, X[3000:], y[3000:])).groupby(np.log10(X.people[3000:].to_numpy()) // 1).mean()
    assert 0.85 < by_size.min() <= by_size.max() < 0.99


def houses(seed, n):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"area": rng.uniform(40, 200, n), "town": rng.choice(list("abcd"), n), "noise": rng.random(n)})
    X["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1400, size=n), "D")
    return X, X.area + 30 * X.town.map(ord) + 40 * (X.sold.dt.month > 6) + rng.normal(0, 4, n)


@MODELS
@pytest.mark.parametrize("names", [["area"], ["town"], ["sold"], ["area", "town"]])
def test_a_gap_where_training_had_none(Model, names):
    model, (X, y) = Model().fit(*houses(0, 3000)), houses(1, 2000)
    blank = X.assign(**{name: X[name].mask(np.ones(len(X), bool)) for name in names})
    assert is_covered(model, blank, y).mean() > 0.87
    assert np.diff(model.predict_interval(X)).mean() < np.diff(model.predict_interval(blank)).mean() / 2


@MODELS
def test_an_unseen_level_where_training_had_no_rare_ones(Model):
    X, y = houses(1, 2000)
    assert is_covered(Model().fit(*houses(0, 3000)), X.assign(town="z"), y).mean() > 0.87


@MODELS
def test_predict_tells_of_gaps_where_training_had_none(Model, recwarn):
    X, y = houses(0, 1000)
    X.loc[:99, "town"] = None
    model = Model().fit(X, y)
    model.predict(X)
    assert not recwarn.list
    X.loc[:2, "area"] = np.nan
    for rows, count in ((X, "3 rows"), (X.iloc[0].to_dict(), "1 row")):
        with pytest.warns(UserWarning, match=f"here: 'area' in {count}\\."):
            model.predict(rows)


@MODELS
def test_yes_or_no_has_no_interval_and_no_accuracy(Model):
    X, y = houses(0, 500)
    model = Model().fit(X, y > y.median())
    assert model.explain(X[:1]).interval is None
    for ask in (lambda: model.predict_interval(X), lambda: model.to_sql("houses", coverage=0.9)):
        with pytest.raises(PlaintreeError, match="yes or a no, so it has no interval"):
            ask()
    with pytest.raises(PlaintreeError, match="AUC"):
        model.accuracy(X, y > y.median())
