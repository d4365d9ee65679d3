"""Amounts and counts from all the rows, against scikit-learn's models and plain sums."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression, LogisticRegression, TweedieRegressor
from tables import learn_examples

from plaintree import ScorecardRegressor
from plaintree.fit.source import LocalSource
from plaintree.scorecard.counting import line_counts
from plaintree.scorecard.search.refit import kept_lines, refit_lines
from plaintree.scorecard.search.shrinkage import signed_step
from plaintree.table.examples import Given
from plaintree.table.frames import as_frame
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import LocalRowSource

POWERS = {"poisson": 1, "gamma": 2, "tweedie": 1.5}


def drawn(kind, seed, n=6000):
    rng = np.random.default_rng(seed)
    X, weights = rng.random((n, 3)), rng.integers(1, 4, n) * 1.0
    signal = X[:, 0] + (X[:, 1] > 0.6) * (2 * X[:, 2] - 0.2)
    targets = {
        "squared_error": lambda: signal + rng.normal(0, 0.3, n),
        "poisson": lambda: rng.poisson(3 * np.exp(signal)) * 1.0,
        "gamma": lambda: rng.gamma(8, 100 * np.exp(signal)),
        "tweedie": lambda: rng.gamma(rng.poisson(4 * np.exp(signal)), 50),
        "yes/no": lambda: rng.random(n) < 1 / (1 + np.exp(2 - 3 * signal)),
    }
    return X, targets[kind](), weights


def refitted(model, scorecard, X, y, weights=None):
    settings = model.model_.settings
    source = LocalSource(learn_examples(as_frame(X), Given(y, weights), settings, 1), settings)
    plan = Plan.of(source.problem)
    row_source = LocalRowSource(source, plan)
    return refit_lines(scorecard, row_source.training.rows(), plan), row_source.training.table


@pytest.mark.parametrize("kind", ["squared_error", *POWERS, "yes/no"])
def test_amounts_are_those_of_the_unpenalised_model_and_counts_are_plain_sums(kind):
    model = ScorecardRegressor(criterion="squared_error" if kind == "yes/no" else kind, max_lines=3)
    old = model.fit(*drawn(kind, 0)).model_.predictor
    X, y, weights = drawn(kind, 1)
    new, table = refitted(
        model, replace(old, lines=tuple(replace(each, price=0.0) for each in old.lines)), X, y, weights
    )
    (applies, counts), predictions = line_counts(new, table), new.predict(table).values
    if kind == "yes/no":
        expected = (
            LogisticRegression(tol=1e-9, max_iter=500).fit(counts.T, y, 1e6 * weights).predict_proba(counts.T)[:, 1]
        )
    else:
        glm = TweedieRegressor(power=POWERS.get(kind), alpha=0, solver="newton-cholesky")
        expected = (glm if kind in POWERS else LinearRegression()).fit(counts.T, y, weights).predict(counts.T)
    assert len(new.lines) >= 2 and np.std(predictions - expected) < 0.02 * expected.std()
    assert weights @ predictions == pytest.approx(weights @ y, rel=0.003)
    for line, met, count in zip(new.lines, applies, counts, strict=True):
        means = [np.average(each[met], weights=weights[met]) for each in (y, predictions)]
        assert (line.n_rows, line.weight) == (met.sum(), weights[met].sum())
        assert [line.target_mean, line.predicted_mean] == pytest.approx(means)
        assert line.mean_count == pytest.approx(np.average(count, weights=weights))


@pytest.mark.parametrize("kind", ["squared_error", "poisson"])
def test_a_line_without_enough_rows_keeps_its_number(kind):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 2)) * 1.0
    model = ScorecardRegressor(criterion=kind).fit(X, rng.poisson(5 * (1 + X[:, 0]) * (1 + X[:, 1])))
    old = model.model_.predictor
    X[2:, 0] = 0
    new, _ = refitted(model, old, X, rng.poisson(5 + 30 * X[:, 1]))
    kept = kept_lines(new, 5)
    assert kept and len(kept) < len(old.lines)
    assert [place for place, line in enumerate(new.lines) if line.number == old.lines[place].number] == kept


@given(st.integers(0, 10**6))
def test_a_signed_step_is_the_best_of_all_choices_of_amounts_to_hold_at_zero(seed):
    rng = np.random.default_rng(seed)
    design, pulls, signs = rng.normal(size=(7, 5)), rng.normal(size=5), rng.choice([-1.0, 0, 1], 5)
    hessian, start = design.T @ design, signs * rng.random(5) * rng.integers(2, size=5)
    values = []
    for held in map(np.array, product([False, True], repeat=5)):
        step = -start * held
        step[~held] = np.linalg.solve(hessian[~held][:, ~held], (pulls - hessian @ step)[~held])
        if (signs * (start + step) >= 0).all():
            values.append(step @ hessian @ step / 2 - pulls @ step)
    step = signed_step(hessian, pulls, start, signs, np.ones(5, bool))
    assert (signs * (start + step) >= 0).all()
    assert step @ hessian @ step / 2 - pulls @ step == pytest.approx(min(values))
