"""A strong effect is always found, however coarse the table is, whatever its target, and however it is weighted."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from plaintree import ScorecardRegressor, TreeRegressor

MODELS = pytest.mark.parametrize("Model", [TreeRegressor, ScorecardRegressor])
#: For each kind of target: its parameters, the mean without the effect and with it, and how it is drawn.
TARGETS = {
    "number": ({}, (10, 16), lambda rng, mean: rng.normal(mean, 2)),
    "grade": ({}, (1.5, 3.5), lambda rng, mean: rng.binomial(5, mean / 5)),
    "yes or no": ({}, (0.15, 0.75), lambda rng, mean: rng.random(len(mean)) < mean),
    "0 or 1": ({}, (0.15, 0.75), lambda rng, mean: rng.binomial(1, mean)),
    "count": ({"criterion": "poisson"}, (0.1, 0.9), lambda rng, mean: rng.poisson(mean)),
    "cost": ({"criterion": "tweedie"}, (100, 900), lambda rng, mean: rng.gamma(2 * rng.poisson(mean / 1000), 500)),
    "amount": ({"criterion": "gamma"}, (100, 400), lambda rng, mean: rng.gamma(3, mean / 3)),
}


def inputs(rng, n, n_values, n_others, as_labels):
    """The first column has the effect in the upper half of its values."""
    X = pd.DataFrame({f"x{place}": rng.integers(n_values, size=n) for place in range(1 + n_others)})
    has_effect = (X.x0 >= n_values / 2).to_numpy()
    return X.astype(str) if as_labels else X, has_effect


def found_share(model, X, has_effect, means):
    predictions = model.predict(X)
    return (predictions[has_effect].mean() - predictions[~has_effect].mean()) / (means[1] - means[0])


@MODELS
@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([600, 2500]),
    coarseness=st.sampled_from([(2, True), (4, True), (20, True), (2, False), (6, False), (60, False), (10**6, False)]),
    n_others=st.integers(0, 3),
    target=st.sampled_from(list(TARGETS)),
    weighting=st.sampled_from(["none", "survey", "sampled", "counted", "copied"]),
)
def test_a_strong_effect_is_found(Model, seed, n, coarseness, n_others, target, weighting):
    rng, (parameters, means, draw) = np.random.default_rng(seed), TARGETS[target]
    X, has_effect = inputs(rng, n * (5 if weighting == "sampled" else 1), coarseness[0], n_others, coarseness[1])
    rows, weights = X.assign(y=draw(rng, np.take(means, has_effect))), None
    if weighting == "survey":
        weights = rng.lognormal(0, 0.7, n)
    elif weighting == "sampled":  # A tenth of the lower targets stand for all of them.
        is_high = rows.y > rows.y.astype(float).mean()
        rows = rows[is_high | (rng.random(len(rows)) < 0.1)]
        weights = np.where(is_high[rows.index], 1, 10)
    elif weighting == "counted":
        rows = rows.value_counts().reset_index()
        weights = rows.pop("count").to_numpy()
    elif weighting == "copied":
        rows = pd.concat([rows] * 3, ignore_index=True)
    model = Model(**parameters).fit(rows.drop(columns="y"), rows.y, weights)
    assert found_share(model, X, has_effect, means) > 0.5


@MODELS
@pytest.mark.parametrize("n_levels", [3, 20, 150])
@pytest.mark.parametrize("repeats", [5, 7, 12])
def test_an_experiment_of_one_label(Model, n_levels, repeats):
    rng, levels = np.random.default_rng(0), np.arange(n_levels).repeat(repeats)
    X, truth = {"plot": levels.astype(str)}, 10.0 * (levels % 2)
    assert Model().fit(X, rng.normal(truth)).score(X, truth) > 0.9


@MODELS
@pytest.mark.parametrize("scale", [1, 10**5])
def test_a_table_of_counts_is_fitted_as_its_cases(Model, scale):
    X, cured = {"dose": ["low", "low", "high", "high"]}, [True, False, True, False]
    model = Model().fit(X, cured, scale * np.array([60, 340, 280, 120]))
    assert model.predict({"dose": ["low", "high"]}) == pytest.approx([0.15, 0.7], abs=0.02)
    refitted = model.refit(X, cured, scale * np.array([200, 200, 360, 40]))
    assert refitted.predict({"dose": ["low", "high"]}) == pytest.approx([0.5, 0.9], abs=0.02)


@MODELS
@pytest.mark.parametrize("seed", range(3))
def test_rare_events_among_sampled_non_events(Model, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(120_000, 3))
    truth = 1 / (1 + np.exp(5 - 1.2 * X[:, 0]))
    y = rng.random(len(X)) < truth
    kept = y | (rng.random(len(X)) < 0.0125)
    found = Model().fit(X[kept], y[kept], np.where(y[kept], 1, 80)).predict(X)
    assert roc_auc_score(y, found) > roc_auc_score(y, truth) - 0.05
