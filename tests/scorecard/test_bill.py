import math
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from random_trees import calibrated, predictions, probes, random_scorecard, scorecards
from reader import AMOUNT, amount

from plaintree import ScorecardRegressor
from plaintree.explain.explanation import contributions, explain_row
from plaintree.model.links import IDENTITY, LOGIT
from plaintree.table.predictions import predict


def finished(card, total):
    return min(max(total / (1 + total) if card.link == LOGIT else total, card.floor), card.ceiling)


@settings(max_examples=30)
@given(scorecards())
def test_the_amounts_and_their_print_give_the_prediction(model):
    card, rows = model.predictor, probes(model, 6)
    combine = sum if card.link == IDENTITY else math.prod
    for row, prediction in zip(rows, predictions(model, rows), strict=True):
        bill = explain_row(model, row)
        assert bill.prediction == prediction
        assert finished(card, combine([bill.base, *(line.amount for line in bill.lines)])) == pytest.approx(prediction)
        printed = re.findall(rf"  ((?=[-+×]){AMOUNT})  +{AMOUNT}$", str(bill), re.MULTILINE)
        assert finished(card, combine([card.base, *map(amount, printed)])) == pytest.approx(prediction, 1e-5, 1e-4)
        assert ("kept within" in str(bill)) == (prediction in (card.floor, card.ceiling))


def test_the_interval_of_a_rate_is_for_the_rows_exposure():
    model = calibrated(random_scorecard(1, 5, ["number"], ["x"], "log"), 1, exposure="years")
    bill = explain_row(model, {"x": 0.2, "years": 37.5})
    assert list(bill.interval) == predict(model, {"x": 0.2}).interval(0.9, np.array([37.5]))[0].tolist()
    assert "For an exposure of 37.5" in " ".join(bill.text(trace=True, contributions=True).split())
    assert bill.as_dict()["lines"][0]["amount"] == bill.lines[0].amount


@settings(max_examples=30)
@given(scorecards())
def test_contributions_add_up_to_the_prediction(model):
    rows = probes(model, 6)
    found = np.vstack([contributions(model, row) for row in rows])
    np.testing.assert_allclose(found.sum(axis=1), predictions(model, rows), atol=1e-7)
    assert not np.delete(found[:, :-1], model.predictor.used, axis=1).any()


def test_without_interactions_a_contribution_is_the_columns_effect_beyond_its_mean():
    rng = np.random.default_rng(0)
    X = rng.random((400, 2))
    model = ScorecardRegressor(max_depth=1).fit(X, 10 * X[:, 0] + 5 * (X[:, 1] > 0.5) + rng.normal(size=400)).model_
    model = replace(model, predictor=replace(model.predictor, floor=-99.0, ceiling=99.0))
    alone = predict(model, X * [1, 0]).values
    np.testing.assert_allclose(contributions(model, X)[:, 0], alone - alone.mean(), atol=1e-5)
    assert contributions(model, X[:0]).shape == (0, 3)
