"""A date's weekday, month and hour, against the standard library's."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import learn_examples

from plaintree import PlaintreeError, TreeRegressor
from plaintree.model import dates
from plaintree.model.columns import Column, Part
from plaintree.model.settings import Settings
from plaintree.table.encoded import Encoded
from plaintree.table.examples import Given
from plaintree.table.frames import as_frame
from plaintree.table.parts import with_parts

ZONES = ["UTC", "+05:30", "-03:00", "America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "Europe/Amsterdam"]


def assert_parts(moments, zone):
    """`moments` are naive, and in UTC if there is a zone."""
    micros = np.array([dates.from_value(moment)[0] for moment in moments] + [np.nan])
    local = [moment.replace(tzinfo=UTC).astimezone(dates.tzinfo_of(zone)) if zone else moment for moment in moments]
    expected = {"weekday": datetime.weekday, "month": lambda at: at.month - 1, "hour": lambda at: at.hour}
    for part, read in expected.items():
        columns = [Column("at", "date", zone=zone), Column(part, "numeric", part=Part(0, part))]
        together = with_parts(columns, [Encoded(micros), None], [1])[1].floats()
        for found in (together, [dates.part_value(each, part, zone) for each in micros]):
            assert np.array_equal(found, [*map(read, local), np.nan], equal_nan=True)


@given(st.lists(st.datetimes(datetime(1, 1, 3), datetime(9999, 12, 29))), st.sampled_from([None, *ZONES]))
def test_any_moment(moments, zone):
    assert_parts(moments, zone)


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize(
    "start",
    ["1900-02-27", "1937-06-29", "1969-12-30", "2011-12-28", "2024-02-28", "2024-03-09", "2024-04-05", "2024-11-02"],
)
def test_across_leap_days_and_clock_changes(zone, start):
    halves = [datetime.fromisoformat(start) + timedelta(minutes=30 * step) for step in range(4 * 48)]
    assert_parts(halves + [moment - timedelta(microseconds=1) for moment in halves], zone)


def names(X, **settings):
    frame = as_frame(X)
    examples = learn_examples(frame, Given(np.zeros(frame.n_rows)), Settings(**settings), 1)
    return [column.name for column in examples.table.columns[len(frame.names) :]]


@pytest.mark.parametrize(
    ("periods", "step", "parts"),
    [
        (800, "D", ["weekday", "month"]),
        (400, "D", ["weekday"]),  # Most months come once.
        (7, "D", []),
        (200, "W", ["month"]),
        (60, "MS", ["month"]),
        (60, "YS", []),
        (100, "h", ["hour"]),
        (24, "h", []),
    ],
)
def test_only_parts_that_vary_and_recur(periods, step, parts):
    X = pd.DataFrame({"at": pd.date_range("2021-01-01", periods=periods, freq=step, tz="Europe/Paris")})
    assert names(X) == [f"{part} of at" for part in parts]


def test_no_parts_untuned_or_unasked_or_without_one_zone():
    days = pd.date_range("2021-01-01", periods=100)
    assert names({"day": days}, tune=False) == names({"day": days}, date_parts=False) == []
    assert names({"day": [day.isoformat() for day in days.tz_localize("Europe/Paris")]}, kinds=["date"]) == []


def test_a_name_that_is_taken():
    assert names({"day": pd.date_range("2021-01-01", periods=30), "Weekday of day": range(30)}) == [
        "weekday of day (2)"
    ]


def test_users_give_only_the_date_in_any_zone():
    at = pd.Series(pd.date_range("2024-03-01", periods=1500, freq="h", tz="America/New_York"))
    y = 10.0 * (at.dt.day_of_week > 4) + 3 * (at.dt.hour >= 22)
    model = TreeRegressor().fit(pd.DataFrame({"at": at}), y)
    assert model.get_n_leaves() == 4
    later = pd.Series(pd.date_range("2030-11-01", periods=100, freq="h", tz="America/New_York"))
    expected = pytest.approx((10.0 * (later.dt.day_of_week > 4) + 3 * (later.dt.hour >= 22)).tolist())
    elsewhere = later.dt.tz_convert("Asia/Tokyo")
    assert model.predict(pl.DataFrame({"at": elsewhere})).tolist() == expected
    assert model.predict([[moment] for moment in elsewhere]).tolist() == expected
    assert [model.predict({"at": moment.isoformat()})[0] for moment in elsewhere] == expected
    assert model.predict({"at": None}) == model.predict({"at": [None]})
    with pytest.raises(PlaintreeError, match="uses column 'at'"):
        model.predict({"day": date(2024, 1, 1)})


def test_an_unknown_zone():
    with pytest.raises(PlaintreeError, match="'Mars/Olympus' is not known"):
        dates.tzinfo_of("Mars/Olympus")
