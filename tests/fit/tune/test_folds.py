"""Which rows are held out together, and what is then reported."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, mean_pinball_loss, mean_poisson_deviance, root_mean_squared_error

from plaintree import PlaintreeError, ScorecardRegressor, TreeRegressor
from plaintree.fit.tune.curve import Trial

MODELS = pytest.mark.parametrize("Model", [TreeRegressor, ScorecardRegressor])


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


@MODELS
@pytest.mark.parametrize(
    ("inputs", "times"), [("fine", 2), ("fine", 7), ("one column", 2), ("one column", 7), ("coarse", 2)]
)
def test_copies_do_not_fool_validation(Model, times, inputs):
    rng = np.random.default_rng(0)
    X = {"fine": rng.random((300, 5)), "one column": rng.random((300, 1)), "coarse": rng.integers(4, size=(300, 4))}
    model = Model().fit(X[inputs].repeat(times, axis=0), rng.normal(size=300).repeat(times))
    assert "equal rows kept together" in model.tuning_.method
    assert model.tuning_.chosen.score < 0.03


def test_copies_of_only_some_records():
    rng = np.random.default_rng(0)
    rows = np.arange(600).repeat(rng.geometric(0.5, 600))
    model = TreeRegressor().fit(rng.random((600, 4))[rows], rng.integers(2, size=600)[rows])
    assert "equal rows kept together" in model.tuning_.method


def test_rows_that_agree_by_chance_are_not_copies():
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(5000, 4))
    model = TreeRegressor().fit(X, rng.poisson(0.3 + X[:, 0]))
    assert "equal rows" not in model.tuning_.method
    assert model.get_n_leaves() == 3


def test_folds_do_not_depend_on_the_target(monkeypatch):
    rng = np.random.default_rng(0)
    X, held, predictions = rng.integers(8, size=(900, 3)), [], Trial.predictions

    def recorded(trial, size, shrinkage):
        held.append(trial.fold.held.table.floats(0).tobytes())
        return predictions(trial, size, shrinkage)

    monkeypatch.setattr(Trial, "predictions", recorded)
    TreeRegressor().fit(X, X[:, 0] + rng.integers(2, size=900))
    first = set(held)
    held.clear()
    TreeRegressor().fit(X, X[:, 1] > 3)
    assert set(held) == first


def test_copies_do_not_make_a_level_frequent():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"owner": [f"person {i}" for i in range(300)], "x": rng.random(300)})
    rows = np.arange(300).repeat(6)
    model = TreeRegressor().fit(X.iloc[rows], (X.x + rng.normal(0, 0.1, 300)).iloc[rows])
    assert "person" not in model.to_text()
    assert model.tuning_.chosen.score > 0.8


@pytest.mark.parametrize("sizes", [(6,), (3, 4), (150,), (5, 6, 4)])
def test_a_lookup_table_is_learnt_exactly(sizes):
    rng = np.random.default_rng(0)
    table = rng.normal(size=sizes)
    X = rng.integers(sizes, size=(40 * table.size, len(sizes)))
    y = table[tuple(X.T)]
    model = TreeRegressor().fit(X, y)
    assert model.predict(X).tolist() == y.tolist()
    assert coverage(model, X, y) == 1


def customers(seed, count):
    rng = np.random.default_rng(seed)
    customer = np.arange(count).repeat(12)
    X = pd.DataFrame(rng.random((count, 3))[customer], columns=list("abc")).assign(x=rng.random(len(customer)))
    y = rng.normal(size=count)[customer] + 2 * X.x + rng.normal(0, 0.2, len(customer))
    return X.assign(customer=customer), y


@MODELS
def test_groups_are_held_out_whole(Model):
    model = Model().fit(*customers(0, 200), groups="customer")
    X, y = customers(1, 1000)
    assert model.tuning_.chosen.score == pytest.approx(model.score(X, y), abs=0.12)
    assert coverage(model, X, y) > 0.84


def walk(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=720), "offer": rng.integers(2, size=720)})
    return X, 50 + rng.normal(size=720).cumsum() + 5 * X.offer.to_numpy()


@MODELS
@pytest.mark.parametrize("time", [None, "day"])
def test_later_rows_get_the_score_and_interval_of_later_rows(Model, time):
    covered, scores = [], []
    for X, y in map(walk, range(10)):
        model = Model().fit(X[:600], y[:600], time=time)
        covered.append(coverage(model, X[600:], y[600:]))
        assert (model.tuning_.later is None) == bool(time)
        scores.append((model.tuning_.later or model.tuning_.chosen).score)
    assert np.mean(covered) > 0.7
    assert np.median(scores) < 0.5


def test_only_rows_after_training_take_the_wider_interval():
    X, y = walk(0)
    low, high = TreeRegressor().fit(X[:600], y[:600]).predict_interval(X[598:602].assign(offer=0)).T
    assert (high - low)[2:].min() > 1.5 * (high - low)[:2].max()


def test_groups_and_time_together():
    X, y = customers(0, 100)
    model = TreeRegressor().fit(X, y, groups="customer", time=np.arange(len(y)) % 12)
    assert model.tuning_.method.endswith("later rows, groups kept whole")
    assert model.tuning_.chosen.score < 0.4


@pytest.mark.parametrize("role", ["groups", "time"])
def test_one_group_or_one_time_is_refused(role):
    with pytest.raises(PlaintreeError, match=role):
        TreeRegressor().fit(np.arange(40)[:, None], np.arange(40), **{role: np.ones(40)})


@pytest.mark.parametrize(
    ("parameters", "metric"),
    [
        ({}, root_mean_squared_error),
        ({"criterion": "poisson"}, mean_poisson_deviance),
        ({"criterion": "absolute_error"}, mean_absolute_error),
        ({"criterion": "quantile", "quantile": 0.8}, lambda *a, **k: mean_pinball_loss(*a, alpha=0.8, **k)),
    ],
)
def test_the_reported_error_is_scikit_learns_on_the_held_out_rows(monkeypatch, parameters, metric):
    rng = np.random.default_rng(0)
    X, weights = rng.random((3000, 3)), rng.uniform(1, 9, 3000)
    y = rng.poisson(300 + 200 * X[:, 0])
    made, predictions = [], Trial.predictions

    def recorded(trial, size, shrinkage):
        made.append((trial.fold.held.keys.astype(int), predictions(trial, size, shrinkage)))
        return made[-1][1]

    monkeypatch.setattr(Trial, "predictions", recorded)
    tuning = TreeRegressor(**parameters).fit(X, y, weights).tuning_
    rows, predicted = map(np.concatenate, zip(*made, strict=True))
    assert sorted(rows) == list(range(3000))
    assert tuning.chosen.error == pytest.approx(metric(y[rows], predicted, sample_weight=weights[rows]))
