import math
import re
import sqlite3
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from unittest import mock
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from databases import EVERY, REAL, TRANSPILED, Database, connect, quoted
from hypothesis import given, settings
from hypothesis import strategies as st
from random_trees import (
    KINDS,
    ZONES,
    calibrated,
    dated_models,
    large_scorecards,
    models,
    part_model,
    probes,
    random_model,
    random_scorecard,
    scorecards,
    stump,
)
from runtimes import check_sql
from sqlglot import exp, parse_one

from plaintree.errors import PlaintreeError
from plaintree.export.sql import DIALECTS, to_sql
from plaintree.export.sql.sqlite import SQLite
from plaintree.model import dates
from plaintree.model.columns import Column, text_level
from plaintree.scorecard.lines import Lines

NUMBER = Column("x", "numeric")


@pytest.fixture(scope="module", params=REAL)
def database(request):
    database = Database(request.param)
    yield database
    database.close()


@pytest.fixture(scope="module", params=EVERY)
def any_database(request):
    database = connect(request.param)
    yield database
    database.close()


def sides(database, model, values, kind=None):
    database.load_for(model, [{"x": value} for value in values], kind)
    return database.predictions(to_sql(model, "data", database.dialect))


@settings(max_examples=20)
@given(model=models() | scorecards())
def test_every_row_gets_exactly_its_prediction(any_database, model):
    check_sql(any_database, model, probes(model, 40))


@settings(max_examples=12)
@given(model=models(12) | scorecards(8), seed=st.integers(0, 99), exposure=st.sampled_from([None, "years"]))
def test_nodes_and_bounds(any_database, model, seed, exposure):
    model = calibrated(model, seed, exposure)
    check_sql(any_database, model, probes(model, 30), coverage=0.8)


@pytest.mark.parametrize(("leaves", "shape"), [(1, "full"), (51, "chain"), (300, "random")])
def test_extreme_shapes(any_database, leaves, shape):
    model = random_model(5, leaves, [*KINDS], linear=leaves < 300, shape=shape)
    check_sql(any_database, model, probes(model, 100))


def test_two_thousand_leaves(any_database):
    model = random_model(5, 2000, ["number", "date", "ordered", "flag"], shape="full")
    check_sql(any_database, model, probes(model, 100))


@pytest.mark.parametrize("name", large_scorecards())
def test_the_largest_scorecards(any_database, name):
    model = large_scorecards()[name]
    assert model.predictor.size == 256
    check_sql(any_database, model, probes(model, 60))


def test_date_parts(any_database):
    for zone in ("Pacific/Apia", "-03:30") if any_database.dialect in TRANSPILED else ZONES:
        for model in dated_models(zone):
            check_sql(any_database, model, probes(model, 100))


def test_a_zone_that_is_spelt_out_gives_null_after_2099():
    moments = [datetime(year, 7, 1, tzinfo=UTC) for year in (2099, 2100)]
    assert sides(Database("sqlite"), part_model("hour", "Europe/London"), moments) == [1, None]


def test_sqlite_parses_the_deepest_query():
    model = random_model(6, 2**8, ["number", "zoned", "text"], linear=True, shape="full", zone="Europe/London")
    model = calibrated(model, 1, "years")
    check_sql(Database("sqlite"), model, probes(model, 100), coverage=0.9)


@given(model=models(100), deepest=st.integers(1, 3))
def test_a_tree_that_may_nest_less_gives_the_same(model, deepest):
    with mock.patch.object(SQLite, "deepest", deepest):
        check_sql(Database("sqlite"), model, probes(model, 50))


def test_sql_server_gets_at_most_ten_nested_cases_and_no_booleans():
    model = calibrated(random_model(6, 2**7, ["number", "text", "zoned"], linear=True, shape="full"), 1, "years")
    parsed = parse_one(to_sql(model, "data", "tsql", True, 0.9), read="tsql")

    def nesting(case):
        return 0 if case is None else 1 + nesting(case.find_ancestor(exp.Case))

    assert max(map(nesting, parsed.find_all(exp.Case))) == 10 and not parsed.find(exp.Boolean)
    deeper = to_sql(random_model(6, 2**9, ["number"], shape="full"), "data", "tsql")
    assert max(map(nesting, parse_one(deeper, read="tsql").find_all(exp.Case))) <= 7


def test_sql_server_tells_trailing_spaces_apart_without_its_collation():
    levels = ("", " ", "a", "a ", "a |", "a|", "|")
    spelt = [DIALECTS["tsql"].spellings(Column("x", "categorical", levels), level)[0] for level in levels]
    assert len(set(spelt)) == len(levels) and not any(text.endswith((" '", "N''")) for text in spelt)
    for code in range(len(levels)):
        model = stump(Column("x", "categorical", levels), codes=[code])
        assert sides(Database("tsql"), model, levels) == [place == code for place in range(len(levels))]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_numbers_and_comments_read_as_the_rules_do(dialect):
    model = stump(Column("area", "numeric"), 232.35)
    model = replace(
        model, predictor=replace(model.predictor, value=np.array([0, 180_800, 12.5]), n_rows=np.array([9, 4, 5]))
    )
    query = to_sql(model, "data", dialect)
    assert "WHEN __area < 232.35 OR __area IS NULL THEN 180800" in query and "-- node 1: 180,800 (4 rows)" in query
    card = random_scorecard(1, 9, ["number", "flag"], ["area", "garage"])
    query, lines = to_sql(card, "data", dialect), Lines(card)
    titles = re.findall(r"-- Table: (.*)\n +[+*] CASE\n", query)
    assert titles == [table.title for table in lines.tables] and len(titles) > 1
    assert all(re.search(rf"-- line {line.place}: .*; 95% limits .*; {line.evidence}\n", query) for line in lines)


def test_a_label_s_levels_are_listed_once():
    query = to_sql(large_scorecards()["2,000 levels"], "data", "duckdb")
    assert re.sub("--.*", "", query).count("'level ") == 2000


@pytest.mark.parametrize("dialect", ["sqlite", "tsql"])
def test_size_grows_with_the_leaves(dialect):
    small, large = (
        len(
            to_sql(calibrated(random_model(0, leaves, ["number", "ordered"], shape="full"), 0), "t", dialect, True, 0.9)
        )
        for leaves in (2**8, 2**11)
    )
    assert large < 8 * 1.5 * small


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "bigquery", "snowflake"])
@pytest.mark.parametrize("kind", ["TEXT", "INTEGER"])
def test_results_replace_the_tables_columns_of_their_names(dialect, kind):
    database = connect(dialect)
    database.load(
        {"prediction": kind, "x": "REAL", "node": kind}, [{"prediction": 7, "x": x, "node": 7} for x in (1, 9)]
    )
    query = to_sql(stump(NUMBER, 5), "data", dialect, node=True)
    assert database.results(query, "x", "prediction", "node") == [[1, 0, 1], [9, 1, 2]]


def test_the_columns_stay_in_order_or_as_listed(any_database):
    model, dialect = calibrated(stump(NUMBER, 5), 0), any_database.dialect
    any_database.load({"b": "TEXT", "x": "REAL", "a": "TEXT"}, [{"b": "b", "x": x, "a": None} for x in (9, 9, 1)])
    assert any_database.predictions(to_sql(model, "data", dialect)) == [1, 1, 0]
    assert any_database.names == ["place", "b", "x", "a", "prediction"]
    any_database.results(to_sql(model, "data", dialect, True, 0.9))
    assert any_database.names == ["place", "b", "x", "a", "prediction", "lower", "upper", "node"]
    any_database.load({"prediction": "TEXT", "x": "REAL"}, [{"prediction": "old", "x": 9}])
    assert any_database.predictions(to_sql(model, "data", dialect, columns=["prediction", "x", "place"])) == [1]
    assert any_database.names == ["x", "place", "prediction"]


def test_a_missing_or_negative_exposure_gives_a_rate_without_bounds(any_database):
    model = calibrated(stump(NUMBER, 5), 0, "years")
    any_database.load_for(model, [{"x": 9.0, "years": years} for years in (None, -1.0)])
    query = to_sql(model, "data", any_database.dialect, coverage=0.9)
    assert any_database.results(query, "prediction", "lower", "upper") == [[1, None, None]] * 2


@pytest.mark.parametrize("dialect", ["duckdb", "postgres", "tsql"])
def test_single_precision_goes_where_it_prints(dialect):
    database, single = Database(dialect), float(np.float32(0.7))
    assert sides(database, stump(NUMBER, 0.7), [single, 0.69], "REAL") == [1, 0]
    assert sides(database, stump(NUMBER, 0.7), [single, 0.7], "DOUBLE PRECISION") == [0, 1]
    assert sides(database, stump(Column("x", "categorical", (0.7, 2)), codes=[0]), [single, 2], "REAL") == [1, 0]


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


def test_days_are_their_midnight(any_database):
    model = stump(Column("x", "date"), dates.from_value(date(2024, 1, 31))[0])
    assert sides(any_database, model, [date(2024, 1, 30), date(2024, 1, 31)], "DATE") == [0, 1]


@pytest.mark.parametrize("kind", ["TIMESTAMP", "TIMESTAMPTZ"])
def test_a_day_as_a_level_matches_its_midnight_alone(any_database, kind):
    days = stump(Column("x", "categorical", ("2024-01-30", "2024-01-31")), codes=[1])
    midnight = datetime(2024, 1, 31, tzinfo=ZoneInfo("Pacific/Auckland") if kind == "TIMESTAMPTZ" else None)
    later = [midnight + timedelta(seconds=seconds) for seconds in (0.001, 0.5, 10, 600, 36_000, 86_400)]
    assert sides(any_database, days, [midnight, *later, None], kind) == [1] + [0] * 7


def test_a_day_as_a_level_matches_a_date_and_its_text(any_database):
    days = stump(Column("x", "categorical", ("2024-01-30", "2024-01-31")), codes=[1])
    assert sides(any_database, days, [date(2024, 1, 30), date(2024, 1, 31)], "DATE") == [0, 1]
    assert sides(any_database, days, ["2024-01-30", "2024-01-31", "2024-01-311", "soon"]) == [0, 1, 0, 0]


def test_times_of_day_as_levels_match_a_timestamp_and_their_text(any_database):
    stamps = [datetime(2024, 1, 31), datetime(2024, 1, 31, 9, 30), datetime(2024, 1, 31, 9, 30, 5)]
    column = Column("x", "categorical", tuple(map(text_level, stamps)))
    for code in range(3):
        model, wanted = stump(column, codes=[code]), [place == code for place in range(3)]
        assert sides(any_database, model, stamps, "TIMESTAMP") == sides(any_database, model, column.levels) == wanted


def test_two_spellings_of_a_day_stay_two_levels(any_database):
    levels = ("2024-01-31", "2024-01-31 00:00:00")
    assert sides(any_database, stump(Column("x", "categorical", levels), codes=[0]), levels) == [1, 0]


def test_days_as_levels_whatever_the_date_style_or_padding():
    database, days = Database("postgres"), stump(Column("x", "categorical", ("2024-01-30", "2024-01-31")), codes=[1])
    database.run("SET DateStyle = 'German'")
    for kind in ("DATE", "TIMESTAMP", "CHAR(12)"):
        assert sides(database, days, ["2024-01-30", "2024-01-31"], kind) == [0, 1]


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
@pytest.mark.parametrize("level", ["2024-01-31 09:30+00:00", "2024-01-31 09:30:00.500000"])
def test_a_level_with_a_zone_or_a_fraction_matches_only_its_text(dialect, level):
    database, model = Database(dialect), stump(Column("x", "categorical", ("2024-01-30", level)), codes=[1])
    assert sides(database, model, [level]) == [1]
    assert sides(database, model, [level], "TIMESTAMPTZ") == [None]


def test_sql_server_converts_no_constant_to_a_columns_type_of_money():
    """A whole number that meets SMALLMONEY becomes one, and overflows past 214,748. A decimal stays a decimal."""
    model = stump(NUMBER, 16_777_217)
    parsed = parse_one(to_sql(model, "data", "tsql"), read="tsql")
    beside = [column.parent for column in parsed.find_all(exp.Column) if column.table == "t" and column.name == "x"]
    constants = [each for parent in beside for each in parent.iter_expressions() if isinstance(each, exp.Literal)]
    assert constants and not any(constant.is_int for constant in constants)
    amounts = [214_748.3646, 214_748.3647]
    assert sides(Database("tsql"), stump(NUMBER, amounts[1]), amounts, "DECIMAL(10, 4)") == [0, 1]


@pytest.mark.parametrize(
    ("dialect", "leaves", "message"),
    [("tsql", 800, "SQL Server takes at most 65,535"), ("bigquery", 3000, "BigQuery takes at most 1,048,576")],
)
def test_a_query_that_the_database_would_refuse_is_an_error(dialect, leaves, message):
    small, large = (random_model(0, size, ["number"] * 3, linear=True) for size in (leaves // 2, 2 * leaves))
    assert to_sql(small, "data", dialect).startswith("SELECT")
    with pytest.raises(PlaintreeError, match=message):
        to_sql(large, "data", dialect)


def test_sql_servers_terms_are_counted_as_a_parser_counts_them():
    model = random_model(0, 200, ["number", "text", "date"], ["it's -- 1", "a]b", "面积"], linear=True)
    query = to_sql(model, "data", "tsql")
    n_terms = len(list(parse_one(query, read="tsql").find_all(exp.Column, exp.Literal, exp.National)))
    with mock.patch("plaintree.export.sql.engines._MOST_TERMS", round(1.02 * n_terms)):
        assert to_sql(model, "data", "tsql") == query
    with mock.patch("plaintree.export.sql.engines._MOST_TERMS", n_terms - 1), pytest.raises(PlaintreeError):
        to_sql(model, "data", "tsql")


def test_sql_server_states_the_tree_once_for_the_prediction_and_its_bounds():
    query = to_sql(calibrated(stump(NUMBER, 5), 0), "data", "tsql", coverage=0.9)
    assert query.count("-- node 1:") == 1


@pytest.mark.parametrize("name", ["true", "FALSE"])
@pytest.mark.parametrize("role", ["input", "target"])
def test_sqlite_keeps_a_column_named_as_a_boolean(name, role):
    database, model = Database("sqlite"), stump(Column(name if role == "input" else "x", "numeric"), 5)
    model = replace(model, target=Column(name if role == "target" else "y", "numeric"))
    database.load({name: "REAL", "x": "REAL"}, [{name: 9, "x": 8}, {name: 1, "x": 2}])
    cursor = database.run(to_sql(model, "data", "sqlite", node=True))
    assert [column[0] for column in cursor.description] == ["place", name, "x", "prediction", "node"]
    assert cursor.fetchall() == [(0, 9, 8, 1, 2), (1, 1, 2, 0, 1)]

    database.load({name: "REAL", "x": "REAL", "prediction": "REAL"}, [{name: 9, "x": 8, "prediction": 7}])
    with pytest.raises(sqlite3.OperationalError, match="ambiguous column name: prediction"):
        database.run(to_sql(model, "data", "sqlite"))
    assert database.run(to_sql(model, "data", "sqlite", columns=[name, "prediction"])).fetchall() == [(9, 1)]


def test_sqlite_keeps_the_values_of_such_a_column_that_the_model_never_saw():
    database = Database("sqlite")
    database.load({"true": "TEXT", "x": "REAL"}, [{"true": "kept", "x": 9}])
    assert database.run(to_sql(stump(NUMBER, 5), "data", "sqlite")).fetchall() == [(0, "kept", 9, 1)]


@pytest.mark.parametrize(("dialect", "kind"), [("sqlite", "TEXT"), ("duckdb", "TIMESTAMP_NS")])
def test_nanoseconds_are_rounded_down(dialect, kind):
    model = stump(Column("x", "date"), dates.from_value(date(2024, 1, 31))[0])
    assert sides(Database(dialect), model, ["2024-01-30 23:59:59.9999999", "2024-01-31 00:00:00"], kind) == [0, 1]


def test_what_predict_refuses_gives_null(database):
    assert sides(database, stump(NUMBER, 5), [math.inf, -math.inf, 1e308]) == [None, None, 1]
    naive, zoned = Column("x", "date"), Column("x", "date", zoned=True)
    assert sides(database, stump(naive, 0), [datetime(2024, 1, 1, tzinfo=UTC)], database.type_of(zoned)) == [None]
    assert sides(database, stump(zoned, 0), [datetime(2024, 1, 1)], database.type_of(naive)) == [None]


def test_bigquery_reads_nan_infinity_and_other_number_types():
    database, model = connect("bigquery"), stump(NUMBER, 0.43, missing_right=True)
    assert sides(database, model, [math.nan, math.inf, -math.inf, 0.0]) == [1, None, None, 0]
    assert sides(database, model, [0.42, 0.43], "DECIMAL(9, 2)") == sides(database, model, [0, 1], "INTEGER") == [0, 1]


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
        ("bigquery", [Column("x", "categorical", ("a\0", "b"))], "cannot hold the level"),
        ("spark", [Column("${env:HOME}", "numeric")], "column named"),
        ("postgress", [NUMBER], "Did you mean 'postgres'"),
    ],
)
def test_what_cannot_be_expressed_is_an_error(dialect, columns, message):
    model = stump(columns[0], codes=[0] * bool(columns[0].levels))
    with pytest.raises(PlaintreeError, match=message):
        to_sql(replace(model, predictor=replace(model.predictor, columns=tuple(columns))), "data", dialect)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (random_scorecard(0), {"node": True}, "scorecard has no nodes"),
        (stump(NUMBER, 5), {"coverage": 0.9}, "no held-out errors"),
        (calibrated(stump(NUMBER, 5), 0), {"coverage": 90}, "between 0 and 1"),
        (stump(NUMBER, 5), {"columns": "x"}, "must be a list"),
    ],
)
def test_a_bad_option_is_an_error(model, options, message):
    with pytest.raises(PlaintreeError, match=message):
        to_sql(model, "data", "sqlite", **options)
