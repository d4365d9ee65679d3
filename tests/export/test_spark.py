"""The Spark dialect on a local Spark. A query takes a second or more there, so each covers many cases."""

import math
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from databases import Spark
from random_trees import (
    KINDS,
    calibrated,
    dated_models,
    large_scorecards,
    probes,
    random_model,
    random_scorecard,
    stump,
)
from runtimes import check_sql

from plaintree.export.sql import to_sql
from plaintree.model.columns import Column

CASES = {
    "linear leaves on every kind": lambda: calibrated(random_model(5, 30, [*KINDS], linear=True), 1),
    "2,000 leaves": lambda: random_model(5, 2000, ["gappy", "date", "text", "ordered"], shape="full"),
    "a tariff": lambda: calibrated(random_scorecard(1, 30, [*KINDS], link="log"), 3, "years"),
    "256 lines": lambda: large_scorecards()["many tables"],
    "a long curve": lambda: large_scorecards()["one long curve"],
    "2,000 levels": lambda: large_scorecards()["2,000 levels"],
    "odds": lambda: random_scorecard(2, 20, [*KINDS], link="logit"),
    "date parts in a zone": lambda: dated_models("Europe/London")[1],
    "date parts in a zone spelt out": lambda: dated_models("CET")[0],
}


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    spark = Spark(tmp_path_factory.mktemp("spark"))
    yield spark
    spark.session.stop()


@pytest.mark.parametrize("case", CASES)
def test_every_row_gets_its_prediction(spark, case):
    model = CASES[case]()
    check_sql(spark, model, probes(model, 300), coverage=model.calibration and 0.9)


def test_tuned_models(spark, tuned):
    for estimator, rows in tuned:
        check_sql(spark, estimator.model_, rows, coverage=None if estimator.model_.positive else 0.9)


def test_single_precision_nan_infinity_and_an_old_prediction(spark):
    values = np.array([0.7, 0.69, math.nan, math.inf], np.float32)
    spark.load({"prediction": pa.array(["old"] * 4), "x": pa.array(values)})
    query = to_sql(stump(Column("x", "numeric"), 0.7, missing_right=True), "data", "spark")
    assert spark.results(query, "prediction") == [[1], [0], [1], [None]]
    assert sorted(spark.names) == ["place", "prediction", "x"]


def test_days_and_times_as_levels_match_a_timestamp(spark):
    stamps = [datetime(2024, 1, 31), datetime(2024, 1, 31, 9, 30), datetime(2024, 1, 31, 0, 0, 0, 500)]
    spark.load({"x": pa.array(stamps)})
    model = stump(Column("x", "categorical", ("2024-01-30", "2024-01-31", "2024-01-31 09:30")), codes=[1, 2])
    assert spark.results(to_sql(model, "data", "spark"), "prediction") == [[1], [1], [0]]


def test_text_is_never_taken_for_a_setting_or_an_escape(spark):
    levels = ("${spark.master}", "\\u0041", "a\0b", "it's \u2028", "z\\")
    spark.load({"x": pa.array([*levels, "local[1]", "A"])})
    query = to_sql(stump(Column("x", "categorical", levels, ordered=True), 4), "data", "spark", node=True)
    assert spark.results(query, "node") == [[1]] * 4 + [[2]] + [[1]] * 2
    query = to_sql(stump(Column("x", "categorical", levels), codes=range(5)), "data", "spark")
    assert spark.results(query, "prediction") == [[1]] * 5 + [[0]] * 2
    assert spark.names == ["place", "x", "prediction"]
