import math
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_trees import LINKS, calibrated, predictions, probes, random_scorecard, scorecards
from reader import AMOUNT, amount

from plaintree import ScorecardRegressor
from plaintree.explain.explanation import contributions, explain_row
from plaintree.model.conditions import Levels, Range
from plaintree.model.links import IDENTITY, LOGIT
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import CardTable, Line, Ramp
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
        assert bill.prediction == finished(card, bill.total) == prediction
        assert len(bill.lines) <= len(card.tables)
        assert finished(card, combine([bill.base, *(line.amount for line in bill.lines)])) == pytest.approx(prediction)
        printed = re.findall(rf"  ((?=[-+×]){AMOUNT})  +{AMOUNT}$", str(bill), re.MULTILINE)
        assert finished(card, combine([card.base, *map(amount, printed)])) == pytest.approx(prediction, 1e-5, 1e-4)
        assert ("kept within" in str(bill)) == (prediction in (card.floor, card.ceiling))


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from(LINKS))
def test_a_step_on_a_curve_follows_from_its_two_knots(seed, link):
    model = random_scorecard(seed, 8, ["number"], ["x"], link)
    for x in (-2.0, -0.4, 0.1, 0.7, 2.0):
        bill = explain_row(model, {"x": x})
        stretch = rf"({AMOUNT}) of the way from ({AMOUNT}) at ({AMOUNT}) to ({AMOUNT}) at ({AMOUNT}) +({AMOUNT})"
        found = re.search(stretch, " ".join(str(bill).split()))
        assert bool(found) == any(line.is_stretch and 0 < line.count < 1 for line in bill.lines)
        if found:
            share, start, inner, end, outer, printed = map(amount, found.groups())
            assert share == pytest.approx((x - inner) / (outer - inner), 1e-6)
            by_hand = start + (end - start) * share if link == "identity" else start * (end / start) ** share
            assert printed == pytest.approx(by_hand, 1e-5, 1e-5)


def test_the_wording_of_a_yes_no_bill():
    model = random_scorecard(0, 0, ["number", "gappy", "ordered", "flag"], ["age", "pay", "grade", "owner"], "logit")
    age, pay, grade, owner = model.columns
    lines = [
        Line((Range(age, 40.0, math.inf, False),), 4.0, Ramp(age, 40.0, 60.0, 40.0, 20.0), 1.0, LOGIT),
        Line((Range(pay, math.inf, math.inf, True),), 1.25, None, 1.0, LOGIT, averaged=True),
        Line((Range(grade, -math.inf, 2.0, False),), 0.5, None, 1.0, LOGIT),
        Line((Levels(owner, frozenset([1]), False, False),), 3.0, None, 1.0, LOGIT),
    ]
    tables = tuple(CardTable(line.columns, (line,)) for line in lines)
    model = replace(model, predictor=replace(model.predictor, tables=tables))
    bill = explain_row(model, {"age": 50, "pay": None, "grade": "mid", "owner": False})
    assert [(line.place, line.averaged, line.amount) for line in bill.lines] == [
        (1, False, 2.0),
        (None, True, 1.25),
        (2, False, 0.5),
    ]
    assert [" ".join(row.split()) for row in str(bill).split("\n\n", 1)[1].splitlines()] == [
        "the typical row, as odds 0.4",
        "1 age is 50, 0.5 of the way from ×1 at 40 to ×4 at 60 ×2 0.8",
        "pay is missing: the table's average ×1.25 1",
        "2 grade is mid ×0.5 0.5",
        "as a probability: odds / (1 + odds) 33.33333%",
        "prediction 33.3%",
        "",
        "A share s of the way from ×a to ×b is a × (b / a)^s.",
        "Tables that change nothing for this row: owner.",
    ]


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
    model = (
        ScorecardRegressor(max_depth=1, combine="add")
        .fit(X, 10 * X[:, 0] + 5 * (X[:, 1] > 0.5) + rng.normal(size=400))
        .model_
    )
    model = replace(model, predictor=replace(model.predictor, floor=-99.0, ceiling=99.0))
    alone = predict(model, X * [1, 0]).values
    np.testing.assert_allclose(contributions(model, X)[:, 0], alone - alone.mean(), atol=1e-5)
    assert contributions(model, X[:0]).shape == (0, 3)


def test_a_column_gets_its_own_table_and_half_of_each_pair():
    rng = np.random.default_rng(0)
    X = {name: rng.random(3000) for name in "abc"}
    y = 4 * X["a"] + X["c"] + 5 * (X["a"] > 0.7) * (X["b"] > 0.7) + rng.normal(0, 0.3, 3000)
    model = ScorecardRegressor(combine="add").fit(X, y).model_
    model = replace(model, predictor=replace(model.predictor, floor=-99.0, ceiling=99.0))
    tables = Lines(model).tables
    assert any(len(table.columns) == 2 for table in tables)
    for name, found in zip(X, contributions(model, X).T, strict=False):
        part = sum(table.effect(X) / len(table.columns) for table in tables if name in table.columns)
        np.testing.assert_allclose(found, part - part.mean(), atol=1e-5)
