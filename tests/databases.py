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
from sqlglot import exp

REAL = ("sqlite", "duckdb", "postgres")
#: These cannot run here. Their queries are parsed by sqlglot, and run on DuckDB.
TRANSPILED = ("bigquery", "snowflake", "tsql")


def absent(what):
    """Skip on a user's machine, and fail in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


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
    for column in [each for each in parsed.find_all(exp.Column) if each.db]:  # It splits BigQuery's `a.b` in two.
        column.replace(exp.column(f"{column.table}.{column.name}", column.db, quoted=True))
    return parsed.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)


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
