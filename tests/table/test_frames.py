"""Dtypes that need more than a view of their memory."""

from datetime import datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from tables import splits

from plaintree import PlaintreeError, TreeRegressor
from plaintree.table.frames import values_of

WAITS = [timedelta(minutes=6), None, timedelta(hours=2), timedelta(days=3)]


def fit(X, y=(1, 2, 4, 8), **parameters):
    return TreeRegressor(tune=False, **parameters).fit(X, y)


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, pa.array, lambda waits: np.array(waits, "m8[s]")])
def test_durations_count_in_hours(column):
    model, in_hours = fit({"wait": column(WAITS)}), {"wait": [0.1, None, 2, 72]}
    assert splits(model) == splits(fit(in_hours))
    assert model.predict({"wait": column(WAITS)}).tolist() == model.predict(in_hours).tolist() == [1, 2, 4, 8]
    assert [model.predict({"wait": wait})[0] for wait in (WAITS[2], np.timedelta64(3, "D"))] == [4, 8]
    with pytest.raises(PlaintreeError, match=r"'wait'.*not a number"):
        fit(in_hours).predict({"wait": column(WAITS)})


@pytest.mark.parametrize("column", [list, pd.Series])
def test_a_target_of_durations_is_in_hours(column):
    assert fit([[0], [1]], column(WAITS[2:])).predict([[0], [1]]).tolist() == [2, 72]


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array, sparse.dok_array])
def test_a_sparse_matrix_is_its_dense_form(kind):
    X = np.array([[0, 1.5], [2, 0], [0, 0], [np.nan, -1]])
    model = fit(kind(X))
    assert splits(model) == splits(fit(X))
    assert model.predict(kind(X)).tolist() == [1, 2, 4, 8]


def test_a_vast_sparse_matrix_is_refused_at_once():
    with pytest.raises(PlaintreeError, match=r"sparse .* limit"):
        fit(sparse.coo_array((10**6, 10**4)))


def test_arrow_chunks_with_more_labels_than_their_index_can_count():
    def chunk(prefix):
        return pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), [f"{prefix}{i}" for i in range(100)])

    X, y = pa.table({"code": pa.chunked_array([chunk("a"), chunk("b")])}), np.arange(200) % 3
    model = fit(X, y)
    assert len(model.model_.columns[0].levels) == 200
    assert model.predict(X).tolist() == y.tolist()


@pytest.mark.parametrize(
    "frame", [lambda table: table, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype), pa.Table.to_pandas]
)
def test_arrow_fixed_zones_and_wide_decimals(frame):
    india = timezone(timedelta(hours=5, minutes=30))
    moments = [datetime(2024, 1, 1, hour, tzinfo=india) if hour else None for hour in (1, 2, 0, 9)]
    X = frame(pa.table({"at": pa.array(moments, pa.timestamp("s", "+05:30"))}))
    assert splits(fit(X)) == splits(fit({"at": moments}))
    assert fit(X).model_.columns == fit({"at": moments}).model_.columns
    assert fit(X).model_.columns[0].zone == "+05:30"
    prices = [Decimal("0.7"), Decimal("0.6"), None, Decimal("232.35")]
    X = frame(pa.table({"price": pa.array(prices, pa.decimal256(60, 30))}))
    assert splits(fit(X)) == splits(fit({"price": [0.7, 0.6, None, 232.35]}))


def test_many_distinct_nan_objects_are_gaps_and_not_labels():
    cells = np.array(["a", *(float("nan") for _ in range(1000)), "b", 1.5, "a"], object)
    values = values_of(cells, "c")
    assert values.labels == ["a", "b", 1.5]
    assert values.codes.tolist() == [0, *[-1] * 1000, 1, 2, 0]
