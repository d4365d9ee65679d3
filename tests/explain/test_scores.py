"""Every score, against scikit-learn's or a formula written out."""

import numpy as np
import pytest
from sklearn import metrics

from plaintree import PlaintreeError
from plaintree.explain.scores import Ranking, Scores, score_rows, scores_table
from plaintree.fit.pipeline import fit_model
from plaintree.model.settings import Settings
from plaintree.table.examples import Given
from plaintree.table.predictions import predict

N = 600
RNG = np.random.default_rng(0)
X = RNG.random((N, 2))
WEIGHTS = RNG.choice([0, 0.5, 3], N)
YEARS = RNG.uniform(0.1, 2, N)
AMOUNTS = RNG.gamma(9, 1 + 3 * X[:, 0])
COUNTS = RNG.poisson(YEARS * (0.1 + X[:, 0])).astype(float)
EVENTS = RNG.random(N) < X[:, 0]
LABELS = np.where(EVENTS, "yes", "no")


def fit(y, exposure=None, **settings):
    return fit_model(X, Given(y, exposure=exposure), Settings(**{"tune": False, "max_depth": 2} | settings))


def scored(model, y, weights=None, exposure=None):
    """The scores, which must also be the sum of those of uneven parts."""
    whole = score_rows(model, X, Given(y, weights, exposure)).as_dict()
    parts = np.split(np.argsort(y), [0, 1, 40, 41, 500])
    given = ([each if each is None else each[rows] for each in (X, y, weights, exposure)] for rows in parts)
    assert sum((score_rows(model, x, Given(*rest)) for x, *rest in given), Scores()).as_dict() == pytest.approx(
        whole, rel=1e-10
    )
    return whole


def shown(model, y, exposure=None):
    return [figure.key for figure in score_rows(model, X, Given(y, exposure=exposure)).figures()]


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_amounts(weights):
    model = fit(AMOUNTS, tune=True)
    predictions = predict(model, X)
    values, (low, high) = predictions.values, predictions.interval(0.9).T
    assert scored(model, AMOUNTS, weights) == pytest.approx(
        {
            "accuracy": np.average(abs(values - AMOUNTS) < AMOUNTS / 10, weights=weights),
            "rmse": metrics.root_mean_squared_error(AMOUNTS, values, sample_weight=weights),
            "mae": metrics.mean_absolute_error(AMOUNTS, values, sample_weight=weights),
            "r2": metrics.r2_score(AMOUNTS, values, sample_weight=weights),
            "coverage": np.average((low <= AMOUNTS) & (high >= AMOUNTS), weights=weights),
            "rows": N if weights is None else np.count_nonzero(weights),
        }
    )
    assert shown(model, AMOUNTS) == ["accuracy", "rmse", "mae", "r2", "coverage"]


@pytest.mark.parametrize(
    ("criterion", "power", "y"), [("poisson", 1, COUNTS), ("tweedie", 1.5, COUNTS), ("gamma", 2, AMOUNTS)]
)
def test_rates_and_costs(criterion, power, y):
    model = fit(y, YEARS, criterion=criterion, min_samples_leaf=50)
    rates, scores = predict(model, X).values, scored(model, y, WEIGHTS, YEARS)
    by_exposure = {"y_true": y / YEARS, "y_pred": rates, "sample_weight": WEIGHTS * YEARS, "power": power}
    assert scores["deviance"] == pytest.approx(metrics.mean_tweedie_deviance(**by_exposure))
    assert scores["deviance_explained"] == pytest.approx(metrics.d2_tweedie_score(**by_exposure))
    assert scores["actual_to_expected"] == pytest.approx((WEIGHTS @ y) / (WEIGHTS @ (rates * YEARS)))
    assert shown(model, y, YEARS) == ["accuracy"] * (y is AMOUNTS) + [
        "deviance",
        "deviance_explained",
        "actual_to_expected",
    ]


def test_coverage_under_exposure_is_of_totals():
    model = fit(COUNTS, YEARS, criterion="poisson", tune=True)
    low, high = predict(model, X).interval(0.9, YEARS).T
    inside = (low <= COUNTS) & (high >= COUNTS)
    assert scored(model, COUNTS, exposure=YEARS)["coverage"] == pytest.approx(np.average(inside, weights=YEARS))


@pytest.mark.parametrize("y", [LABELS, EVENTS, EVENTS * 1.0])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_yes_and_no(y, weights):
    model = fit(y)
    chances, scores = predict(model, X).values, scored(model, y, weights)
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(EVENTS, chances, sample_weight=weights))
    assert scores["brier"] == pytest.approx(metrics.brier_score_loss(EVENTS, chances, sample_weight=weights))
    assert {"auc", "brier"} <= set(shown(model, y))
    assert "accuracy" not in shown(model, y)


def test_pooling_a_long_ranking_barely_moves_its_area(monkeypatch):
    monkeypatch.setattr("plaintree.explain.scores._MOST_PREDICTIONS", 100)
    halves = (Ranking.of(EVENTS[rows] * 1.0, X[rows, 0], None) for rows in (slice(300), slice(300, None)))
    both = next(halves) + next(halves)
    assert len(both.predictions) <= 100
    assert both.auc == pytest.approx(metrics.roc_auc_score(EVENTS, X[:, 0]), abs=0.003)


def test_a_quantile():
    model = fit(AMOUNTS, criterion="quantile", quantile=0.8)
    values, scores = predict(model, X).values, scored(model, AMOUNTS, WEIGHTS)
    expected = metrics.mean_pinball_loss(AMOUNTS, values, sample_weight=WEIGHTS, alpha=0.8)
    assert scores["pinball_loss"] == pytest.approx(expected)
    assert scores["share_below"] == pytest.approx(np.average(values >= AMOUNTS, weights=WEIGHTS))
    assert shown(model, AMOUNTS) == ["pinball_loss", "share_below"]


def test_huge_and_constant_targets():
    r2 = scored(fit(AMOUNTS), AMOUNTS)["r2"]
    assert scored(fit(AMOUNTS * 1e290), AMOUNTS * 1e290)["r2"] == pytest.approx(r2)
    constant = np.full(N, 0.1)
    assert scored(fit(constant), constant, WEIGHTS)["r2"] == 1
    assert scored(fit(AMOUNTS), constant, WEIGHTS)["r2"] == 0


def test_the_table_marks_a_figure_that_cannot_be_had():
    model = fit(LABELS)
    table = scores_table(
        {"train": score_rows(model, X, Given(LABELS)), "test": score_rows(model, X[:2], Given(["no", "no"]))}
    )
    assert table[0] == ["", "rows", "AUC", "Brier score", "actual / expected"]
    assert (table[1][:2], table[1][-1], table[2][2]) == (["train", "600"], "1.0000", "n/a")


def test_refusals():
    with pytest.raises(PlaintreeError, match=r"is 0 in row 1 .*gamma"):
        score_rows(fit(AMOUNTS, criterion="gamma"), X[:2], Given([1, 0]))
    with pytest.raises(PlaintreeError, match="no rows to score"):
        score_rows(fit(AMOUNTS), X, Given(AMOUNTS, 0)).as_dict()
    with pytest.raises(PlaintreeError, match="within must be"):
        score_rows(fit(AMOUNTS), X, Given(AMOUNTS), within=-1)
