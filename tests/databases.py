"""Connections to the three databases, set up to trip a careless query."""

import os
import sqlite3

import duckdb
import psycopg
import pytest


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

    def predictions(self, query):
        """The query runs inside another, as it would in a view or a report."""
        cursor = self.run(f"SELECT * FROM ({query}) AS scored ORDER BY place")
        assert cursor.description[-1][0].startswith("prediction")
        return [row[-1] for row in cursor.fetchall()]
