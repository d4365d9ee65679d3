import math
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from random_trees import (
    KINDS,
    ZONES,
    dated_models,
    large_scorecards,
    models,
    predictions,
    probes,
    random_model,
    scorecards,
    stump,
)
from runtimes import compiled, expected

from plaintree.errors import PlaintreeError
from plaintree.export.python import to_python
from plaintree.model.columns import Column

ODD_VALUES = [
    *(None, math.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s"), Decimal("NaN"), np.float32("nan"), math.inf),
    *(1, 1.0, 2.5, True, False, np.True_, np.int8(1), np.float32(0.1), Decimal("0.1"), Decimal("1.0"), 2**53 + 1),
    *("1", "1.0", " 1", "0.1", "TRUE", "True", "nan", "inf", "", "zz", "2024-01-31", "2024-01-31T09:30Z"),
    *(date(2024, 1, 31), datetime(2024, 1, 31), datetime(2024, 1, 31, 9, 30), datetime(2024, 1, 31, tzinfo=UTC)),
    *(pd.Timestamp("2024-01-30 23:59:59.9999999"), np.datetime64("2024-01-31", "us"), pd.Interval(0, 1)),
]
LABELS = ("(0, 1]", "0.1", "1", "2024-01-31", "2024-01-31 00:00+00:00", "2024-01-31 09:30", "True")


@given(models() | scorecards())
def test_every_row_gets_exactly_its_prediction(model):
    rows = probes(model)
    assert list(map(compiled(model), rows)) == expected(model, rows)


def test_the_largest_scorecards():
    for model in large_scorecards().values():
        rows = probes(model)
        assert list(map(compiled(model), rows)) == expected(model, rows)


@pytest.mark.parametrize("zone", ZONES)
def test_date_parts(zone):
    for model in dated_models(zone):
        rows = probes(model, 300)
        assert list(map(compiled(model), rows)) == expected(model, rows)


def test_durations_count_in_hours():
    model = stump(Column("x", "numeric", duration=True), 1.5)
    values = [timedelta(minutes=89), pd.Timedelta(minutes=90), np.timedelta64(5400 * 10**9, "ns"), 1.4, None]
    assert [compiled(model)({"x": value}) for value in values] == [0, 1, 1, 0, 0]


def test_single_precision_goes_where_it_prints():
    assert compiled(stump(Column("x", "numeric"), 0.7))({"x": np.float32(0.7)}) == 1


def test_a_name_cannot_set_the_encoding():
    model = replace(stump(Column("é", "numeric"), 5), target=Column("coding: latin-1", "numeric"))
    exec(to_python(model).encode(), namespace := {})
    assert namespace["predict"]({"é": 9}) == 1


@pytest.mark.parametrize(("leaves", "shape"), [(1, "full"), (51, "chain"), (600, "full")])
def test_extreme_shapes(leaves, shape):
    model = random_model(5, leaves, [*KINDS], linear=True, shape=shape)
    rows = probes(model, 200)
    assert list(map(compiled(model), rows)) == predictions(model, rows)


@pytest.mark.parametrize("missing_right", [False, True])
@pytest.mark.parametrize(
    ("column", "split"),
    [
        (Column("x", "numeric"), {"threshold": 1}),
        *((Column("x", "date", zoned=zoned), {"threshold": 1706659200e6}) for zoned in (False, True)),
        *((Column("x", "categorical", LABELS), {"codes": [code]}) for code in range(len(LABELS))),
        *((Column("x", "categorical", (0.1, 1, 2**53)), {"codes": [code]}) for code in range(3)),
        (Column("x", "categorical", (False, True)), {"codes": [1]}),
        (Column("x", "categorical", ("1", "zz"), ordered=True), {"threshold": 1}),
    ],
)
def test_any_value_is_read_or_refused_as_predict_does(column, split, missing_right):
    model = stump(column, **split, missing_right=missing_right)
    predict = compiled(model)
    for value in ODD_VALUES:
        try:
            column.encode(value)
        except PlaintreeError:
            with pytest.raises(ValueError, match="Column 'x'"):
                predict({"x": value})
        else:
            assert [predict({"x": value})] == predictions(model, [{"x": value}]), repr(value)


def test_names_that_collide_as_variables():
    names = ["a b", "a-b", "a_b_2", "ﬁ", "fi", "_clip", "datetime", "None", "", "1", "x1", "e\u0301", "é"]
    model = random_model(1, 200, ["number", "date"] * 6 + ["zoned"], names, linear=True, shape="full")
    rows = probes(model, 300)
    assert list(map(compiled(model), rows)) == predictions(model, rows)


def test_it_runs_without_any_package(tmp_path):
    model = random_model(2, 60, [*KINDS], linear=True)
    row = dict.fromkeys(column.name for column in model.predictor.columns)
    source = to_python(model)
    assert source.replace("\n", "").isprintable()
    (tmp_path / "tree.py").write_text(f"{source}\nprint(predict({row!r}))", encoding="utf-8")
    printed = subprocess.check_output([sys.executable, "-I", "-S", tmp_path / "tree.py"])
    assert [float(printed)] == predictions(model, [row])
