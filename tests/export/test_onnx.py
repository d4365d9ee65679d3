import math
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from random_trees import (
    KINDS,
    ZONES,
    dated_models,
    large_scorecards,
    models,
    part_model,
    predictions,
    probes,
    random_model,
    scorecards,
    stump,
)
from runtimes import expected, onnx_predictions

from plaintree.errors import PlaintreeError
from plaintree.export.onnx import to_onnx
from plaintree.model.columns import Column


def sides(model, values):
    return onnx_predictions(model, [{"x": value} for value in values])


@settings(max_examples=40)
@given(models() | scorecards())
def test_every_row_gets_exactly_its_prediction(model):
    rows = probes(model)
    assert onnx_predictions(model, rows) == expected(model, rows)


def test_the_largest_scorecards():
    for model in large_scorecards().values():
        rows = probes(model)
        assert onnx_predictions(model, rows) == expected(model, rows)


@pytest.mark.parametrize("zone", ZONES)
def test_date_parts(zone):
    for model in dated_models(zone):
        rows = probes(model, 300)
        assert onnx_predictions(model, rows) == expected(model, rows)


def test_the_month_of_every_day_in_four_centuries():
    days = [datetime(1699, 1, 1) + timedelta(days) for days in range(146_097 + 400)]
    model = part_model("month", None)
    assert onnx_predictions(model, [{"x": day} for day in days]) == [day.month - 1 for day in days]


def test_a_zone_that_still_changes_is_known_to_the_end_of_2099():
    rows = [{"x": datetime(year, 7, 1, tzinfo=UTC)} for year in (2099, 2100)]
    known, unknown = onnx_predictions(part_model("hour", "Europe/London"), rows)
    assert known == 1 and math.isnan(unknown)
    assert onnx_predictions(part_model("hour", "Asia/Tokyo"), rows) == [9, 9]


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize(("leaves", "shape"), [(1, "full"), (51, "chain"), (600, "full")])
def test_extreme_shapes(leaves, shape, linear):
    model = random_model(5, leaves, [*KINDS], linear=linear, shape=shape)
    rows = probes(model, 200)
    assert onnx_predictions(model, rows) == predictions(model, rows)
    assert onnx_predictions(model, []) == []


def test_a_set_of_very_many_levels():
    column = Column("x", "categorical", tuple(f"{code:06}" for code in range(100_000)))
    assert sides(stump(column, codes=range(0, 100_000, 2)), ["099998", "099999", "zz", None]) == [1, 0, 0, 0]


@pytest.mark.parametrize("levels", [(-1, 0, 1), (False, True), ("", "1", "a\0b")])
def test_spellings_of_a_level_match_as_in_predict(levels):
    values = ["1", "1.0", "+01", "1e0", "0", "-0.0", "true", "True", "FALSE", "1e999", "1x", "", "a", "a\0b", None]
    for code in range(len(levels)):
        model = stump(Column("x", "categorical", levels), codes=[code], missing_right=True)
        assert sides(model, values) == predictions(model, [{"x": value} for value in values])


def test_column_names_never_meet_the_graphs_own():
    model = random_model(0, 30, ["number"] * 4, ["prediction", "prediction_", "/constant0", "//Unsqueeze1"])
    rows = probes(model)
    assert onnx_predictions(model, rows) == predictions(model, rows)


def test_an_infinite_value_gives_nan():
    first, second = sides(stump(Column("x", "numeric"), 5), [math.inf, 9.0])
    assert math.isnan(first) and second == 1


@pytest.mark.parametrize("column", [Column("", "numeric"), Column("x", "categorical", ("\ud800",))])
def test_what_cannot_be_expressed_is_an_error(column):
    with pytest.raises(PlaintreeError, match="ONNX cannot"):
        to_onnx(stump(column))
