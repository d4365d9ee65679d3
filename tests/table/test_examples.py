"""Targets, weights, exposure, groups and time, as a fit and later data read them."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import learn_examples

from plaintree import PlaintreeError
from plaintree.fit.pipeline import fit_model
from plaintree.model.columns import Spelling
from plaintree.model.settings import Settings
from plaintree.table.examples import Given, examples_for, exposure_of, read_outcomes
from plaintree.table.frames import as_frame
from plaintree.table.predictions import predict

X = {"x": [1, 2, 3, 4], "years": [0.5, 0.0, 2.0, 1.0], "shop": ["a", "b", "a", "c"]}
CLAIMS = [1, 0, 6, 2]


def learn(y=CLAIMS, X=X, positive=None, criterion="squared_error", **roles):
    settings = Settings(tune=False, positive=positive, criterion=criterion)
    return learn_examples(as_frame(X), Given(y, **roles), settings, 1)


def fit(y=CLAIMS, X=X, **roles):
    return fit_model(X, Given(y, **roles), Settings(tune=False))


@pytest.mark.parametrize("exposure", ["years", X["years"], pl.Series("years", X["years"])])
def test_exposure_makes_rates_and_weights(exposure):
    examples = learn(exposure=exposure, sample_weight=[2, 1, 1, 3])
    assert examples.y.tolist() == [2, 3, 2]
    assert examples.weights.tolist() == [1, 2, 3]
    assert examples.exposure.tolist() == [0.5, 2, 1]
    assert examples.positions.tolist() == [0, 2, 3]
    assert examples.target.whole
    assert examples.table.columns[1].kind == ("ignore" if isinstance(exposure, str) else "numeric")


def test_a_named_group_is_no_input_and_a_named_time_is():
    examples = learn(groups="shop", time="x")
    assert [column.kind for column in examples.table.columns] == ["numeric", "numeric", "ignore"]
    assert examples.time.tolist() == [1, 2, 3, 4]
    assert examples.groups[0] == examples.groups[2]
    assert len(set(examples.groups)) == 3


def test_a_group_has_one_hash_whatever_its_dtype_and_neighbours():
    first = learn(groups=np.array([-7, 2**40, 3, 3])).groups[:2].tolist()
    for groups in (
        np.array([-7.0, 2.0**40, 0.5, 9]),
        [-7, 2**40, "text", True],
        pd.Series([-7, 2**40, 1, 1], dtype="category"),
        pl.Series([-7, 2**40, 0, 0]),
        [Decimal(-7), Decimal(2**40), 1, 1],
    ):
        assert learn(groups=groups).groups[:2].tolist() == first
    assert len(set(learn(groups=pd.array([2**60, 2**60 + 1, 0, 0], "Int64")).groups)) == 3


@pytest.mark.parametrize(
    "time",
    [
        [date(2024, 1, day) for day in (3, 1, 4, 2)],
        ["2024-01-03", "2024-01-01", "2024-01-04", "2024-01-02"],
        pd.to_datetime(["2024-01-03", "2024-01-01", "2024-01-04", "2024-01-02"], utc=True),
        pd.PeriodIndex(["2024Q3", "2024Q1", "2024Q4", "2024Q2"], freq="Q"),
        pd.Series(pd.Categorical(list("AWBS"), list("WSAB"), ordered=True)),
        pd.Series([2023, 2021, 2024, 2022], dtype="category"),
    ],
)
def test_anything_with_an_order_is_a_time(time):
    assert learn(time=time).time.argsort().tolist() == [1, 3, 0, 2]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"exposure": [1, 1, -2, 1]}, r"exposure is negative \(-2\) in row 2"),
        ({"exposure": [1, None, 1, 1]}, "exposure is missing .* row 1"),
        ({"exposure": [1, 1, 0, 1]}, "exposure is 0, but the target is 6, in row 2"),
        ({"exposure": [1, 1, 1e-320, 1]}, "divided by the exposure, is infinite .* row 2"),
        ({"exposure": 1}, "exposure must be a column"),
        ({"exposure": "shop"}, "exposure 'shop' has the text 'a' in row 0"),
        ({"exposure": "yaers"}, "exposure names no column 'yaers'. Did you mean 'years'"),
        ({"sample_weight": [1, -1, 1, 1]}, "sample_weight is negative .* row 1"),
        ({"groups": ["a", "b", None, "c"]}, "groups is missing .* row 2"),
        ({"groups": [1, 2, 3, np.nan]}, "groups is missing .* row 3"),
        ({"groups": [1, 2]}, "groups has 2 values, but X has 4 rows"),
        ({"groups": 3}, "groups must be a column"),
        ({"time": "shop"}, "time 'shop' must hold dates or numbers.* Row 0"),
        ({"time": pd.to_datetime(["2024-01-01", None, "2024-01-01", None])}, "time is missing .* row 1"),
        ({"time": [1, 2, np.inf, 3]}, "time is infinite .* row 2"),
        ({"y": ["a", "b", "c", "a"]}, "3 labels .* classification"),
        ({"y": pd.Series([0, 1, 2, 1], dtype="category")}, "3 labels .* classification"),
        ({"y": ["a", "b", None, "a"]}, "missing .* row 2"),
        ({"y": [True, None, False, True]}, "missing .* row 1"),
        ({"y": ["a"] * 4}, "only the label 'a'"),
        ({"y": list("abab"), "positive": "B"}, "positive='B' is not a label .* Did you mean 'b'"),
        ({"y": list("abab"), "criterion": "poisson"}, "probability.*poisson"),
        ({"y": list("abab"), "exposure": "x"}, "probability.*exposure"),
        ({"positive": 1}, "4 labels"),
    ],
)
def test_bad_values_are_named(given, message):
    with pytest.raises(PlaintreeError, match=message):
        learn(**given)


@pytest.mark.parametrize(
    ("y", "positive", "levels"),
    [
        (["Yes", "Yes", "No", "Yes"], None, ("No", "Yes")),
        (["Y", "Y", "N", "Y"], None, ("N", "Y")),
        (["stay", "churn", "stay", "stay"], None, ("stay", "churn")),
        (["stay", "churn", "stay", "stay"], "stay", ("churn", "stay")),
        ([True, True, False, True], None, (False, True)),
        ([True, True, False, True], "false", (True, False)),
        ([False] * 4, None, (False, True)),
        (pl.Series([True, True, False, True]), None, (False, True)),
        (pd.Series([True, True, False, True], dtype="boolean"), None, (False, True)),
        (pd.Series([1, 1, 0, 1], dtype="category"), None, (0, 1)),
        (pl.Series(["b", "b", "c", "b"], dtype=pl.Enum(["c", "b", "a"])), None, ("b", "c")),
        (np.array([1.0, 2.0, 2.0, 1.0]), "1", (2, 1)),
    ],
)
def test_the_positive_label(y, positive, levels):
    examples = learn(y, positive=positive)
    assert examples.target.levels == levels
    assert examples.y.tolist() == [label == levels[1] for label in y]


def test_the_rarer_label_is_rarer_by_weight():
    assert learn(list("abbb"), sample_weight=[9, 1, 1, 1]).target.levels == ("a", "b")


def test_numbers_and_counted_booleans_are_not_labels():
    assert learn([0, 1, 1, 0]).target.kind == "numeric"
    assert learn([True, False, True, True], exposure="x").y.tolist() == [1, 0, 1 / 3, 1 / 4]
    assert learn([True, False, True, True], criterion="poisson").target.kind == "numeric"


@pytest.mark.parametrize("role", ["y", "sample_weight", "exposure", "groups", "time"])
def test_an_index_in_another_order_is_refused(role):
    frame = pd.DataFrame(X)
    with pytest.raises(PlaintreeError, match=f"X and {role} have the same index labels"):
        learn(X=frame, **{role: frame.x[::-1]})
    learn(X=frame, **{role: frame.x.set_axis([5, 6, 7, 8])})  # Other labels say nothing about the order.
    learn(X=frame[::-1], **{role: frame.x[::-1]})


def test_later_data_has_its_index_checked_too():
    frame = pd.DataFrame(X)
    with pytest.raises(PlaintreeError, match="X and y"):
        read_outcomes(fit(), frame, Given(frame.x[::-1]))
    with pytest.raises(PlaintreeError, match="y and sample_weight"):
        read_outcomes(fit(), frame.to_numpy(), Given(frame.x, frame.x[::-1]))


def test_later_labels_are_read_as_in_training():
    model = fit(["stay", "churn", "stay", "stay"])
    assert read_outcomes(model, X, Given(pa.array(["churn"] * 3 + ["stay"]))).y.tolist() == [1, 1, 1, 0]
    with pytest.raises(PlaintreeError, match=r"'left' in row 2.*'stay' and 'churn'"):
        read_outcomes(model, X, Given(["stay", "churn", "left", "stay"]))
    assert read_outcomes(fit([True, False, True, True]), X, Given([0, 0, 1, 0])).y.tolist() == [0, 0, 1, 0]


def test_later_exposure_is_found_by_name_by_position_or_given():
    model = fit(exposure="years")
    assert read_outcomes(model, X, Given(CLAIMS)).y.tolist() == [2, 0, 3, 2]
    assert exposure_of(model, pl.DataFrame(X).rows()).tolist() == X["years"]
    assert exposure_of(model, {"x": 1}, 3).tolist() == [3]
    assert exposure_of(model, {"x": 1}) is None
    assert predict(model, {"x": 3}).values.tolist() == [3]
    with pytest.raises(PlaintreeError, match="Add the column 'years'"):
        read_outcomes(model, {"x": X["x"]}, Given(CLAIMS))
    with pytest.raises(PlaintreeError, match="fitted without exposure"):
        exposure_of(fit(), X, "years")


def test_an_input_of_the_same_name_but_other_values_is_not_taken_for_the_exposure():
    frame = pd.DataFrame(X)
    assert exposure_of(fit(X=frame, exposure=frame.years), frame).tolist() == X["years"]
    assert exposure_of(fit(X=frame, exposure=frame.years * 12), frame) is None
    sunlit = {"exposure": [10, 20, 30, 40]}
    assert exposure_of(fit(X=sunlit, exposure=X["years"]), sunlit) is None


def test_later_examples_leave_out_rows_that_do_not_count():
    model = fit(exposure="years")
    examples = examples_for(model, X, Given(CLAIMS, groups="shop"))
    assert examples.table.encoded[0].floats().tolist() == [1, 3, 4]
    assert (examples.y.tolist(), len(examples.groups)) == ([2, 3, 2], 3)
    assert examples_for(model, {"x": [1, 2]}, Given(None)).table.n_rows == 2


def test_whole_columns_and_spellings():
    columns = {"a": [1.0, None, 3.0, 4.0], "b": [1, 2, 3, 4.5], "years": X["years"]}
    spellings = {name: Spelling(unit=name) for name in ("a", "y", "years")}
    examples = learn(X=columns, exposure="years", spellings=spellings)
    assert [column.whole for column in examples.table.columns[:2]] == [True, False]
    spelt = examples.table.columns[0], examples.target, examples.roles.exposure
    assert [column.spelling.unit for column in spelt] == ["a", "y", "years"]
