import math
import sqlite3
from dataclasses import replace
from datetime import UTC, date, datetime
from unittest import mock

import numpy as np
import pytest
from databases import Database, quoted
from hypothesis import given, settings
from hypothesis import strategies as st
from random_trees import KINDS, models, predictions, probes, random_model, stump

from plaintree.errors import PlaintreeError
from plaintree.export.dialects import SQLite
from plaintree.export.sql import to_sql
from plaintree.model import dates
from plaintree.model.columns import Column

NUMBER = Column("x", "numeric")


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def database(request):
    database = Database(request.param)
    yield database
    database.connection.close()


def exported(database, model, rows, kind=None):
    database.load({column.name: kind or database.type_of(column) for column in model.tree.columns}, rows)
    return database.predictions(to_sql(model, "data", database.dialect))


def sides(database, model, values, kind=None):
    return exported(database, model, [{"x": value} for value in values], kind)


@given(model=models())
def test_every_row_gets_exactly_its_prediction(database, model):
    rows = probes(model, 50)
    assert exported(database, model, rows) == predictions(model, rows)


@pytest.mark.parametrize(("leaves", "shape"), [(1, "full"), (51, "chain"), (600, "full"), (600, "random")])
def test_extreme_shapes(database, leaves, shape):
    model = random_model(5, leaves, [*KINDS], linear=leaves < 600, shape=shape)
    rows = probes(model, 200)
    assert exported(database, model, rows) == predictions(model, rows)


def test_sqlite_parses_a_tree_that_is_deep_on_every_side():
    model = random_model(6, 2**11, ["number", "date", "text"], linear=True, shape="full")
    rows = probes(model, 200)
    assert exported(Database("sqlite"), model, rows) == predictions(model, rows)


@given(model=models(100), deepest=st.integers(1, 3))
def test_a_tree_cut_into_stages_gives_the_same(model, deepest):
    rows = probes(model, 50)
    with mock.patch.object(SQLite, "deepest", deepest):
        assert exported(Database("sqlite"), model, rows) == predictions(model, rows)


def test_a_set_of_very_many_levels(database):
    column = Column("x", "categorical", tuple(f"{code:06}" for code in range(100_000)))
    model = stump(column, codes=range(0, 100_000, 2))
    assert sides(database, model, ["099998", "099999", "zz", None]) == [1, 0, 0, 0]


@settings(max_examples=500)
@given(st.floats(allow_nan=False, allow_infinity=False) | st.integers(1, 10**7).map(lambda n: n / 1e6))
def test_sqlite_reads_every_number_exactly(number):
    with sqlite3.connect(":memory:") as connection:
        assert connection.execute(f"SELECT {SQLite().number(number)}").fetchone() == (number,)
    connection.close()


@pytest.mark.parametrize("missing_right", [False, True])
def test_nan_is_missing(database, missing_right):
    assert sides(database, stump(NUMBER, 5, missing_right=missing_right), [math.nan]) == [missing_right]
    codes = stump(Column("x", "categorical", (1, 2)), codes=[1], missing_right=missing_right)
    assert sides(database, codes, [math.nan, 2.0], "DOUBLE PRECISION") == [missing_right, 1]


def test_other_number_types_are_compared_as_doubles(database):
    assert sides(database, stump(NUMBER, 0.7), [float(np.float32(0.7)), 0.75], "REAL") == [0, 1]
    assert sides(database, stump(NUMBER, 2.5), [2, 3], "INTEGER") == [0, 1]
    assert sides(database, stump(NUMBER, 2.0**54), [2**54 - 3, 2**54 - 1], "BIGINT") == [0, 1]
    assert sides(database, stump(NUMBER, 0.43), [0.42, 0.43], "DECIMAL(9, 2)") == [0, 1]
    assert sides(database, stump(NUMBER, 9), ["8", "10"], "TEXT") == [0, 1]


def test_levels_match_across_types(database):
    assert sides(database, stump(Column("x", "categorical", (1, 2)), codes=[0]), ["1", "1.0", "2"], "TEXT") == [1, 1, 0]
    assert sides(database, stump(Column("x", "categorical", ("1", "2")), codes=[0]), [1, 2], "INTEGER") == [1, 0]
    flag = stump(Column("x", "categorical", (False, True)), codes=[1])
    assert (
        sides(database, flag, [1, 0, 2], "INTEGER")
        == sides(database, flag, ["True", "false", "z"], "TEXT")
        == [1, 0, 0]
    )


def test_days_are_their_midnight(database):
    model = stump(Column("x", "date"), dates.from_value(date(2024, 1, 31))[0])
    assert sides(database, model, [date(2024, 1, 30), date(2024, 1, 31)], "DATE") == [0, 1]


def test_dates_as_levels(database):
    days = stump(Column("x", "categorical", ("2024-01-30", "2024-01-31")), codes=[1])
    stamps = [datetime(2024, 1, 30), datetime(2024, 1, 31), datetime(2024, 1, 31, 9, 30)]
    assert sides(database, days, stamps, "TIMESTAMP") == [0, 1, 0]
    assert sides(database, days, [stamp.date() for stamp in stamps], "DATE") == [0, 1, 1]
    times = stump(Column("x", "categorical", ("2024-01-30", "2024-01-31 09:30")), codes=[1])
    assert sides(database, times, ["2024-01-31 09:30"], "TEXT") == [1]
    if database.dialect != "sqlite":
        assert sides(database, times, stamps, "TIMESTAMP") == [None] * 3


@pytest.mark.parametrize(("dialect", "kind"), [("sqlite", "TEXT"), ("duckdb", "TIMESTAMP_NS")])
def test_nanoseconds_are_rounded_down(dialect, kind):
    model = stump(Column("x", "date"), dates.from_value(date(2024, 1, 31))[0])
    assert sides(Database(dialect), model, ["2024-01-30 23:59:59.9999999", "2024-01-31 00:00:00"], kind) == [0, 1]


def test_what_predict_refuses_gives_null(database):
    assert sides(database, stump(NUMBER, 5), [math.inf, -math.inf, 1e308]) == [None, None, 1]
    naive, zoned = Column("x", "date"), Column("x", "date", zoned=True)
    assert sides(database, stump(naive, 0), [datetime(2024, 1, 1, tzinfo=UTC)], database.type_of(zoned)) == [None]
    assert sides(database, stump(zoned, 0), [datetime(2024, 1, 1)], database.type_of(naive)) == [None]


def test_sqlite_gives_null_for_text_that_it_cannot_read():
    assert sides(Database("sqlite"), stump(NUMBER, 5), ["", "NA", "7 kg", "7"]) == [None, None, None, 1]
    values = ["31/01/2024", "2024-13-01", 1706659200, "now", "2024-01-31T09:30", None]
    assert sides(Database("sqlite"), stump(Column("x", "date"), 0), values) == [None] * 4 + [1, 0]


def test_an_absent_column_is_an_error(database):
    database.load({"other": "TEXT"}, [{"other": "x"}])
    with pytest.raises(Exception, match="column"):
        database.run(to_sql(stump(Column("x", "categorical", ("x",)), codes=[0]), "data", database.dialect))


@pytest.mark.parametrize("table", ["order", "My Table", 'a"b', "x; DROP TABLE y; --", "a.b"])
def test_table_names_stay_names(database, table):
    database.load({"x": "REAL"}, [{"x": 9}], table)
    schema = "pg_temp" if database.dialect == "postgres" else "temp"
    for name in (f"{schema}.{quoted(table)}", quoted(table) if "." in table else table):
        assert database.predictions(to_sql(stump(NUMBER, 5), name, database.dialect)) == [1]


def test_control_characters_in_levels_are_written_by_their_codes(database):
    level = "\x1b[2J" + "a\r\n" * 600
    model = stump(Column("x", "categorical", (level, "b")), codes=[0])
    assert not {"\x1b", "\r"} & set(to_sql(model, "data", database.dialect))
    assert sides(database, model, [level, "b"]) == [1, 0]


@pytest.mark.parametrize(
    ("dialect", "columns", "message"),
    [
        ("sqlite", [NUMBER, Column("X", "numeric")], "cannot tell the column 'X' from 'x'"),
        ("postgresql", [Column("x" * 63 + end, "numeric") for end in "ab"], "cannot tell"),
        ("duckdb", [Column("", "numeric")], "column named ''"),
        ("postgres", [Column("x", "categorical", ("a\0", "b"))], "cannot hold the level"),
        ("sqlite", [Column("x", "categorical", (1, 2**64 + 1))], "Convert the column to text"),
        ("duckdb", [Column("x", "categorical", (0.5, 2**53 + 1))], "Convert the column to text"),
        ("postgress", [NUMBER], "Did you mean 'postgres'"),
    ],
)
def test_what_cannot_be_expressed_is_an_error(dialect, columns, message):
    model = stump(columns[0], codes=[0] * bool(columns[0].levels))
    with pytest.raises(PlaintreeError, match=message):
        to_sql(replace(model, predictor=replace(model.tree, columns=tuple(columns))), "data", dialect)
