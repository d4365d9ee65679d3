from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plaintree import PlaintreeError
from plaintree.files.formats.content import Content
from plaintree.files.formats.delimited import delimited_cells
from plaintree.files.options import Needs, Options
from plaintree.files.values.conventions import typed_table

DAYS = [
    "2024-01-31", "2024/1/31", "2024.01.31", "31/01/2024", "1/31/2024", "31.01.2024", "31-01-24", "1/31/24",
    "31 Jan 2024", "31-JAN-24", "January 31, 2024", "Jan. 31st 2024", "Wed, 31 January 2024",
    "31. Januar 2024", "2024年1月31日", "2024-01-31 00:00:00", "31JAN2024",
]  # fmt: skip


@pytest.mark.parametrize("text", DAYS)
def test_days(column, text):
    assert column(text, "n/a", "0000-00-00") == [date(2024, 1, 31), None, None]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2024-03", date(2024, 3, 1)),
        ("Mar 2024", date(2024, 3, 1)),
        ("03/2024", date(2024, 3, 1)),
        ("31/01/85", date(1985, 1, 31)),
        ("2024-01-31T13:05:09", datetime(2024, 1, 31, 13, 5, 9)),
        ("2024-01-31 13:05:09.25", datetime(2024, 1, 31, 13, 5, 9, 250_000)),
        ("1/31/2024 1:05 PM", datetime(2024, 1, 31, 13, 5)),
        ("1/31/2024 12:05 am", datetime(2024, 1, 31, 0, 5)),
        ("2024-01-31T13:05:09Z", datetime(2024, 1, 31, 13, 5, 9, tzinfo=UTC)),
        ("2024-01-31 13:05 UTC", datetime(2024, 1, 31, 13, 5, tzinfo=UTC)),
        ("2024-01-31T23:00:00-03:30", datetime(2024, 2, 1, 2, 30, tzinfo=UTC)),
    ],
)
def test_months_times_and_zones(column, text, moment):
    assert column(text, text) == [moment, moment]


def test_day_and_month_are_settled_by_the_column_the_file_or_an_option(read, column):
    with pytest.raises(PlaintreeError, match=r"line 3: column 'x' has '01/02/2024'.*--date-order"):
        column("03/03/2024", "01/02/2024")
    assert column("01/02/2024", "13/02/2024")[0] == date(2024, 2, 1)
    assert column("01/02/2024", "02/13/2024")[0] == date(2024, 1, 2)
    assert column("01/02/2024", date_order="mdy") == [date(2024, 1, 2)]
    assert read("a,b\n01/02/2024,25/02/2024\n")["a"][0] == date(2024, 2, 1)


def test_the_place_of_a_short_year_is_announced(column, caplog):
    assert column("24/01/31", "25/02/28")[0] == date(2031, 1, 24)
    assert "as standing last. --date-order" in caplog.text


def test_a_short_year_in_front_is_not_taken_for_a_day(column):
    cells = [f"24-01-{day}" for day in range(20, 30)]
    with pytest.raises(PlaintreeError, match="--date-order"):
        column(*cells)
    assert column(*cells, date_order="ymd")[0] == date(2024, 1, 20)


@pytest.mark.parametrize(
    "cells",
    [("13/02/2024", "14/02/2024", "02/15/2024"), ("2024-01-31 10:00Z", "2024-01-30 10:00Z", "2024-01-31 10:00")],
)
def test_mixed_orders_and_zones_are_refused(column, cells):
    with pytest.raises(PlaintreeError, match="line 4"):
        column(*cells)


@given(
    st.lists(st.datetimes(datetime(1950, 1, 1), datetime(2049, 12, 31)), max_size=6),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]),
    st.sampled_from(["", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %H:%M:%S+0530"]),
)
def test_round_trip(moments, day, time):
    texts = [moment.strftime(day + time) for moment in (*moments, datetime(2024, 1, 31, 1, 1, 1))]
    data = ("x;k\n" + "".join(f"{text};a\n" for text in texts)).encode()
    table = typed_table(delimited_cells("f", Content(data), Options(), Needs()), {"x": None}, Options())[0]
    expected = [datetime.strptime(text, day + time.replace("+0530", "%z")) for text in texts]
    if "%y" in day:  # strptime turns the century at 69.
        expected = [each.replace(year=each.year - 100 * (each.year > 2049)) for each in expected]
    assert table["x"].to_list() == [each if time else each.date() for each in expected]
