"""Connections to the databases, set up to trip a careless query."""

import os
import sqlite3
from importlib.util import find_spec
from shutil import which

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlglot
from hypothesis import reject
from sqlglot import exp
from zetasql import api as zetasql
from zetasql import types as zetatypes

REAL = ("sqlite", "duckdb", "postgres")
#: These cannot run here. Their queries are parsed by sqlglot, and run on DuckDB.
TRANSPILED = ("snowflake", "tsql")
EVERY = (*REAL, "bigquery", *TRANSPILED)
#: How they print timestamps by default, as their manuals give it, in the codes of `strftime`.
PRINTED = {
    "snowflake": {"TIMESTAMP": "%Y-%m-%d %H:%M:%S.%g", "TIMESTAMP WITH TIME ZONE": "%Y-%m-%d %H:%M:%S.%g %z00"},
    "tsql": {"TIMESTAMP": "%b %d %Y %I:%M%p", "TIMESTAMP WITH TIME ZONE": "%Y-%m-%d %H:%M:%S.%f0 %z:00"},
    "tsql style 121": {"TIMESTAMP": "%Y-%m-%d %H:%M:%S.%g", "TIMESTAMP WITH TIME ZONE": "%Y-%m-%d %H:%M:%S.%f0 %z:00"},
}
GOOGLE_TYPES = {
    "TEXT": "STRING",
    "INTEGER": "INT64",
    "BIGINT": "INT64",
    "REAL": "FLOAT64",
    "DOUBLE PRECISION": "FLOAT64",
    "DECIMAL(9, 2)": "NUMERIC",
    "TIMESTAMP": "DATETIME",
    "TIMESTAMPTZ": "TIMESTAMP",
}


def absent(what):
    """Skip on a user's machine, and fail in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def connect(dialect):
    return GoogleSQL() if dialect == "bigquery" else Database(dialect)


class Database:
    def __init__(self, dialect):
        self.dialect = dialect
        if dialect == "sqlite":
            self.connection, self.loose_text = sqlite3.connect(":memory:"), "TEXT COLLATE NOCASE"
        elif dialect == "duckdb":
            self.connection, self.loose_text = duckdb.connect(), "TEXT COLLATE NOCASE.NOACCENT"
            self.run("SET TimeZone = 'Pacific/Auckland'")
        elif dialect in TRANSPILED:
            self.connection, self.loose_text = duckdb.connect(), "TEXT"
            self.run("SET TimeZone = 'Pacific/Auckland'")
            if dialect == "tsql":
                self.loose_text = "TEXT COLLATE NOCASE.NOACCENT"
        else:
            address = os.environ.get("PLAINTREE_TEST_POSTGRES") or absent("PLAINTREE_TEST_POSTGRES")
            self.connection = psycopg.connect(address, autocommit=True, cursor_factory=psycopg.RawCursor)
            self.loose_text = "TEXT COLLATE pg_temp.loose"
            self.run("SET TimeZone = 'Pacific/Auckland'; SET standard_conforming_strings = off; SET jit = off")
            self.run("CREATE COLLATION pg_temp.loose (provider=icu, locale='und-u-ks-level1', deterministic=false)")

    def run(self, query):
        return self.connection.execute(query)

    def close(self):
        self.connection.close()

    def type_of(self, column):
        if column.kind == "date":
            return "TEXT" if self.dialect == "sqlite" else "TIMESTAMPTZ" if column.zoned else "TIMESTAMP"
        if column.kind == "categorical" and column.level_type != "number":
            return self.loose_text if column.level_type == "text" else "BOOLEAN"
        whole = column.levels and all(isinstance(level, int) for level in column.levels)
        return "BIGINT" if whole else "DOUBLE PRECISION"

    def load(self, types, rows, table="data"):
        """Make a temporary table of dicts, with their positions in a first column."""
        self.run(f"DROP TABLE IF EXISTS {'pg_temp.' * (self.dialect == 'postgres')}{quoted(table)}")
        declared = "".join(f", {quoted(name)} {kind}" for name, kind in types.items())
        self.run(f"CREATE TEMPORARY TABLE {quoted(table)} (place INTEGER{declared})")
        cells = [cell for place, row in enumerate(rows) for cell in (place, *(row[name] for name in types))]
        if self.dialect == "sqlite":
            cells = [cell.isoformat() if hasattr(cell, "isoformat") else cell for cell in cells]
        marks = ["?" if self.dialect == "sqlite" else f"${place + 1}" for place in range(len(cells))]
        width = len(types) + 1
        tuples = ", ".join(f"({', '.join(marks[at : at + width])})" for at in range(0, len(marks), width))
        self.connection.execute(f"INSERT INTO {quoted(table)} VALUES {tuples}", cells)

    def load_for(self, model, rows, kind=None):
        columns = table_columns(model)
        self.load({column.name: kind or self.type_of(column) for column in columns}, rows)

    def results(self, query, *names):
        """These columns, by name. The query runs inside another, as it would in a view or a report."""
        query = for_duckdb(query, self.dialect) if self.dialect in TRANSPILED else query
        cursor = self.run(f"SELECT * FROM ({query}) AS scored ORDER BY place")
        self.names, rows = [column[0] for column in cursor.description], cursor.fetchall()
        # Only these two cannot replace a column of the table, and give the new one after it.
        ordered = list(enumerate(self.names))[:: 1 if self.dialect in ("postgres", "tsql") else -1]
        places = {name.partition("_")[0] if self.dialect == "tsql" else name: place for place, name in ordered}
        return [[row[places[name]] for name in names] for row in rows]

    def predictions(self, query):
        return [row[0] for row in self.results(query, "prediction")]


def for_duckdb(query, dialect):
    """Transpiled, and mended where sqlglot leaves what DuckDB lacks."""
    parsed = sqlglot.parse_one(query, read=dialect)
    for collate in parsed.find_all(exp.Collate):
        if collate.expression.name == "Latin1_General_BIN2":
            collate.set("expression", exp.to_identifier("C", quoted=True))
    for call in parsed.find_all(exp.Anonymous):
        if call.name == "NCHAR":
            call.set("this", "CHR")
    if applied := parsed.find(exp.Lateral):
        uncorrelate(parsed, applied.this.this)
    for cast in list(parsed.find_all(exp.Cast, exp.Convert)):
        is_cast = isinstance(cast, exp.Cast)
        value, kind = (cast.this, cast.to) if is_cast else (cast.expression, cast.this)
        if isinstance(value, exp.Column) and kind.is_type(*exp.DataType.TEXT_TYPES):
            cast.replace(printed(value, PRINTED[dialect if is_cast else f"{dialect} style {cast.args['style']}"]))
    return parsed.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)


def uncorrelate(query, results):
    """Make CROSS APPLY a join on `place`. DuckDB runs out of memory planning deep steps that read an outer row."""
    innermost = next(each for each in results.find_all(exp.Select) if not each.find(exp.From))
    innermost.select("t.place", copy=False).from_(query.args["from_"].this.copy(), copy=False)
    query.expressions[-1].replace(sqlglot.parse_one("results.* EXCLUDE (place)", read="duckdb"))
    query.join(results.select("place").subquery("results"), using="place", append=False, copy=False)


def printed(column, formats):
    x = column.sql("duckdb")
    arms = " ".join(
        f"WHEN '{kind}' THEN STRFTIME(TRY_CAST(CAST({x} AS TEXT) AS {kind}), '{form}')"
        for kind, form in formats.items()
    )
    return sqlglot.parse_one(f"CASE TYPEOF({x}) {arms} ELSE CAST({x} AS TEXT) END", read="duckdb")


class GoogleSQL(Database):
    """ZetaSQL, the open analyser and reference evaluator of BigQuery's language. This build has no collations."""

    dialect, loose_text = "bigquery", "TEXT"

    def __init__(self):
        self.language = zetatypes.LanguageOptions.maximum_features()
        self.language.product_mode = zetatypes.ProductMode.PRODUCT_EXTERNAL
        self.language.enabled_language_features.append(zetatypes.LanguageFeature.FEATURE_COLLATION_SUPPORT)

    def close(self):
        pass

    def load(self, types, rows):
        """The cells go in as text, and a WITH clause casts them to make the table `data`."""
        types = {"place": "INTEGER", **types}
        table, casts = zetasql.TableBuilder("cells"), []
        for place, (name, kind) in enumerate(types.items()):
            if name.startswith("$"):  # ZetaSQL keeps such names for its own use.
                reject()
            table.add_column(f"c{place}", zetatypes.TypeKind.TYPE_STRING)
            escaped = "".join(f"\\U{ord(letter):08x}" for letter in name)
            casts.append(f"CAST(c{place} AS {GOOGLE_TYPES.get(kind, kind)}) AS `{escaped}`")
        self.clause = f"WITH data AS (SELECT {', '.join(casts)} FROM cells)"
        functions = zetatypes.ZetaSQLBuiltinFunctionOptions(language_options=self.language)
        self.catalog = zetasql.CatalogBuilder("test").add_table(table.build()).with_builtin_functions(functions).build()
        cells = [[{"place": place, **row}[name] for name in types] for place, row in enumerate(rows)]
        self.cells = [[None if cell is None else str(cell) for cell in row] for row in cells]

    def results(self, query, *names):
        options = zetatypes.AnalyzerOptions(language_options=self.language, default_timezone="Pacific/Auckland")
        builder = zetasql.PreparedQuery.builder().set_analyzer_options(options).set_catalog(self.catalog)
        builder.set_table_content({"cells": zetasql.create_table_content(self.cells)})
        with builder.set_sql(f"{self.clause} SELECT * FROM ({query}) ORDER BY place").prepare() as prepared:
            self.names, rows = [column.name for column in prepared.columns], prepared.execute().content.table_data.row
        return [[plain(row.cell[self.names.index(name)]) for name in names] for row in rows]


def plain(cell):
    """A ZetaSQL value has one field set, or none if it is NULL."""
    return next((value for _, value in cell.to_proto().ListFields()), None)


class Spark:
    """A local session, on loopback. Tables go through Parquet, which needs no Python workers."""

    dialect = "spark"

    def __init__(self, folder):
        if not (find_spec("pyspark") and which("java")):
            absent("pyspark and Java")
        from pyspark.sql import SparkSession

        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        settings = {
            "spark.master": "local[1]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # A short run starts faster.
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.session.timeZone": "Pacific/Auckland",
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
        }
        self.session, self.folder, self.n_loaded = SparkSession.builder.config(map=settings).getOrCreate(), folder, 0
        self.session.sparkContext.setLogLevel("OFF")

    def load(self, columns):
        """Make the table `data` of Arrow arrays, with text that compares without case."""
        self.n_loaded += 1
        path = self.folder / f"{self.n_loaded}.parquet"
        n_rows = len(next(iter(columns.values())))
        pq.write_table(pa.table({"place": range(n_rows), **columns}), path)
        frame = self.session.read.parquet(str(path))
        loose = [
            f"`{name}` COLLATE UTF8_LCASE AS `{name}`" if kind == "string" else f"`{name}`"
            for name, kind in frame.dtypes
        ]
        frame.selectExpr(*loose).createOrReplaceTempView("data")

    def load_for(self, model, rows):
        columns = table_columns(model)
        self.load({each.name: pa.array([row[each.name] for row in rows], arrow_type(each)) for each in columns})

    def results(self, query, *names):
        scored = self.session.sql(query)
        self.names = scored.columns
        return [list(row[1:]) for row in sorted(scored.select("place", *names).collect())]


def table_columns(model):
    return list({column.name: column for column in (*model.inputs, model.exposure) if column}.values())


def arrow_type(column):
    if column.kind == "date":
        return pa.timestamp("us", "UTC" if column.zoned else None)
    if column.kind == "categorical" and column.level_type != "number":
        return pa.string() if column.level_type == "text" else pa.bool_()
    return pa.int64() if column.levels and all(isinstance(level, int) for level in column.levels) else pa.float64()
