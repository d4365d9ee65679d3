from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import splits

from plaintree import PlaintreeError, TreeRegressor

COLUMNS = {
    "number": [1.5, None, 3.0, 4.0, 2.0, 9.0],
    "whole": [1, 2, None, 4, 5, 6],
    "text": ["b", "é", None, "b", "a", "a"],
    "flag": [True, False, None, True, False, True],
    "day": [date(2024, 1, d) if d else None for d in (1, 5, 0, 9, 20, 2)],
    "moment": [datetime(2024, 1, 1, h, tzinfo=UTC) if h else None for h in (1, 5, 0, 9, 20, 2)],
}
Y = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0]
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "polars lazy": pl.LazyFrame,
    "pyarrow": pa.table,
    "pyarrow chunks": lambda columns: pa.concat_tables([pa.table(columns)[:2], pa.table(columns)[2:]]),
    "dicts": lambda columns: pl.DataFrame(columns).to_dicts(),
    "rows": lambda columns: pl.DataFrame(columns).rows(),
    "numpy": lambda columns: np.array(pl.DataFrame(columns).rows(), object),
}


def fit(X, y=Y, **parameters):
    return TreeRegressor(tune=False, **parameters).fit(X, y)


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("name", COLUMNS)
def test_every_library_gives_the_same_tree(frame, name):
    columns = {name: COLUMNS[name]}
    reference, model = fit(columns), fit(FRAMES[frame](columns))
    kind = {"number": "numeric", "whole": "numeric", "day": "date", "moment": "date"}.get(name, "categorical")
    assert model.model_.predictor.columns[0].kind == kind
    assert model.model_.predictor.columns[0].has_gaps
    assert splits(model) == splits(reference)
    assert model.get_n_leaves() > 2
    one_by_one = [reference.predict({name: value})[0] for value in COLUMNS[name]]
    assert reference.predict(FRAMES[frame](columns)).tolist() == one_by_one


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "g", "i1", "i2", "i4", "i8", "u1", "u4", "u8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_are_read_in_any_layout(dtype, order):
    X = np.random.default_rng(0).integers(0, 100, (50, 3))
    view = np.asarray(X, dtype, order)[::-1]
    view.flags.writeable = False
    assert splits(fit(view, X[::-1].prod(axis=1))) == splits(fit(X.astype(float), X.prod(axis=1)))


SIZES, ORDER = ["S", "L", "M", "XL", "S"], ["S", "M", "L", "XL"]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(pd.Categorical(SIZES, ORDER, ordered=True)),
        pl.Series(SIZES, dtype=pl.Enum(ORDER)),
        pa.DictionaryArray.from_arrays([ORDER.index(size) for size in SIZES], ORDER, ordered=True),
    ],
)
def test_an_ordered_column_splits_along_its_order(column):
    model = fit({"size": column}, [0, 0, 6, 9, 0], max_depth=1)
    assert [rule.premise() for rule in model.rules()] == ["size < XL", "size >= XL"]
    assert model.node(0).split.threshold == "XL"
    assert model.apply({"size": ["huge", None]}).tolist() == [1, 1]
    assert model.explain({"size": "huge"}).steps[0].unseen


def test_other_labels_are_matched_as_text():
    bands = pd.cut(pd.Series([1, 5, 9]), [0, 3, 6, 10]).cat.as_unordered()
    model = fit({"band": bands}, [0, 0, 9])
    assert model.predict({"band": ["(6, 10]", pd.Interval(6, 10), "other"]}).tolist() == [9, 9, 0]


def test_unused_levels_and_rows_of_no_weight_leave_no_levels():
    column = pd.Categorical(["a", "b", "c", None], ["z", "c", "b", "a"])
    model = TreeRegressor(tune=False).fit(pd.DataFrame({"x": column}), [1, 2, 3, 4], [1, 1, 0, 0])
    assert (model.model_.predictor.columns[0].levels, model.model_.predictor.columns[0].has_gaps) == (("a", "b"), False)


@pytest.mark.parametrize("frame", [dict, pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns, dtype="Int64")])
def test_long_codes_stay_distinct(frame):
    X = frame({"code": [2**60, 2**60 + 1, None]})
    assert fit(X, [1, 2, 3], kinds=["C"]).predict(X).tolist() == [1, 2, 3]


def test_kinds_convert_and_ignore():
    X = {"a": ["1.5", "10", "2"], "b": ["2024-01-01", "2024-03-01", None], "c": [[1], [2], [3]], "d": [Decimal(1)] * 3}
    model = fit(X, [1, 9, 2], kinds={"a": "N", "b": "date", "c": "ignore"})
    assert [column.kind for column in model.model_.predictor.columns] == ["numeric", "date", "ignore", "numeric"]
    assert model.predict({"a": 7}).tolist() == [9]


def test_zoned_dates_are_compared_in_utc():
    model = fit({"t": [datetime(2024, 1, 1, 10, tzinfo=UTC), datetime(2024, 1, 1, 11, tzinfo=UTC)]}, [0, 1])
    paris = datetime(2024, 1, 1, 11, 30, tzinfo=timezone(timedelta(hours=1)))
    assert model.predict({"t": paris}).tolist() == model.predict(pd.DataFrame({"t": [paris]})).tolist() == [0]
    for naive in ({"t": datetime(2024, 1, 1)}, pd.DataFrame({"t": [datetime(2024, 1, 1)]})):
        with pytest.raises(PlaintreeError, match="time zone"):
            model.predict(naive)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (pd.DataFrame({"a": []}), [], "no rows"),
        ([], [], "no rows"),
        ([[1], [2]], [1], "1 values, but X has 2 rows"),
        ([[1, 2], [3]], [1, 2], "Row 1 does not have 2 values"),
        ({"a": [1, 2], "b": [1]}, [1, 2], "'b' has 1 values"),
        ([[1], [2]], pd.Series([1, "x"], name="price"), "'price' has the text 'x' in row 1"),
        ([[1], [2]], [1, None], r"missing \(NaN\) in row 1"),
        ([[1], [2]], [np.inf, 1], "infinite .* row 0"),
        ([[1], [2]], [[1, 2], [3, 4]], "has 2 columns"),
        ({"a": [1, -np.inf]}, [1, 2], "Row 1 .*'a' has -inf"),
        ({"a": [1, 2, "3o"]}, [1, 2, 3], "Row 2 .*'a' has '3o', which is not a number"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [1], "2 columns named 'a'"),
        ({"t": [datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)]}, [1, 2], "time zone"),
        (pl.DataFrame({"l": [[1], [2]]}), [1, 2], "'l' holds List"),
        ([1, 2], [1, 2], "Reshape"),
        (np.zeros((1, 20_001)), [1], "20,000 columns"),
    ],
)
def test_bad_training_data(X, y, message):
    with pytest.raises(PlaintreeError, match=message):
        fit(X, y)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"aera": 1}, "'area'.*Did you mean 'aera'"),
        (pd.DataFrame({"Area": [1], "other": [2]}), "Did you mean 'Area'"),
        ({"area": "big"}, "'area' has 'big'"),
        (pl.DataFrame({"area": ["1", "big"]}), "Row 1 .*'big'"),
        ({"area": np.inf}, "not finite"),
        (np.array([[1, 0], [np.inf, 0]]), "Row 1 .*not finite"),
        (pd.DataFrame({"area": pd.to_datetime(["2024-01-01"])}), "not a number"),
        ({"area": np.datetime64(5, "ns")}, "not a number"),
        ([[1]], "expecting 2 features"),
    ],
)
def test_bad_prediction_data(X, message):
    with pytest.raises(PlaintreeError, match=message):
        fit({"area": [1, 2], "other": [0, 0]}, [1, 2]).predict(X)


def test_predicting_no_rows():
    assert fit({"a": [1, 2]}, [1, 2]).predict(pl.DataFrame({"a": []})).shape == (0,)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("row", [0, 9000, 19_999])
def test_an_infinite_value_is_found_in_the_columns_that_are_used(dtype, order, row):
    model = fit([[0, 0, 0, 0], [0, 0, 0, 1], [0, 1, 0, 1]], [0, 1, 9])
    for column in range(4):
        X = np.zeros((20_000, 4), dtype, order)
        X[row, column] = np.inf
        if column % 2:
            with pytest.raises(PlaintreeError, match=f"Row {row} .*'x{column}'"):
                model.predict(X)
        else:
            assert not model.predict(X).any()
