"""Where each database differs from the rest."""

from collections.abc import Sequence
from typing import ClassVar

from plaintree.export.sql.dialect import Dialect
from plaintree.model.columns import Column, Level
from plaintree.text import exact_text


class Postgres(Dialect):
    title, double = "PostgreSQL", "DOUBLE PRECISION"
    microseconds = "EXTRACT(EPOCH FROM {x}) * 1000000"
    is_single = "PG_TYPEOF({x}) = 'real'::REGTYPE"
    type_name = "CAST(PG_TYPEOF({x}) AS TEXT)"
    holds_nul = False
    lateral, fence = True, "\nOFFSET 0"

    def folded(self, name: str) -> bytes:
        return name.encode(errors="surrogatepass")[:63].decode(errors="ignore").encode()

    def typed(self, number: float) -> str:
        return f"{exact_text(number)}::FLOAT8" if number >= 0 else f"({exact_text(number)})::FLOAT8"

    def number(self, number: float) -> str:
        return exact_text(number)  # Its decimals keep every digit.

    def read_date(self, x: str, zoned: bool) -> str:
        return f"{x} AT TIME ZONE 'UTC'" if zoned else f"CAST({x} AS TIMESTAMP)"


class DuckDB(Dialect):
    title, exclude = "DuckDB", "EXCLUDE"
    microseconds = "EPOCH_US({x})"
    is_single = "TYPEOF({x}) = 'FLOAT'"
    type_name = "LOWER(TYPEOF({x}))"

    def read_date(self, x: str, zoned: bool) -> str:
        return f"MAKE_TIMESTAMP(EPOCH_US({x}))"  # A cast would round nanoseconds up, and use the session's zone.


class Spark(Dialect):
    title, string, exclude = "Spark", "STRING", "EXCEPT"
    parts: ClassVar = {**Dialect.parts, "weekday": "WEEKDAY({x})"}
    microseconds = "TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {x})"
    timestamp = "TIMESTAMP_NTZ '{stamp}'"
    in_zone = "CONVERT_TIMEZONE('UTC', {zone}, {x})"
    exact_text = "{x} COLLATE UTF8_BINARY"
    is_single = "TYPEOF({x}) = 'float'"

    def quoted_name(self, name: str) -> str:
        if "${" in name:  # Spark would put a setting's value there, and a name has no escapes.
            raise self.unfit_name(name)
        return "`" + name.replace("`", "``") + "`"

    def padded(self, table: str, nulls: str) -> str:
        return f"SELECT * FROM {table} NATURAL LEFT JOIN (SELECT {nulls} WHERE FALSE)"

    def quoted_text(self, text: str) -> str:
        return "'" + text.replace("'", "\\'") + "'"

    def character(self, code: int) -> str:
        return f"'\\u{code:04x}'"  # CHR stops at 255.

    def without_nan(self, number: str) -> str:
        return f"NANVL({number}, NULL)"

    def read_date(self, x: str, zoned: bool) -> str:
        if zoned:  # A cast would use the session's zone.
            return f"TIMESTAMP_NTZ '1970-01-01' + UNIX_MICROS({x}) * INTERVAL '0.000001' SECOND"
        return f"CAST({x} AS TIMESTAMP_NTZ)"


class BigQuery(Dialect):
    title, double, string, exclude = "BigQuery", "FLOAT64", "STRING", "EXCEPT"
    parts: ClassVar = {**Dialect.parts, "weekday": "MOD(DATE_DIFF(CAST({x} AS DATE), DATE '0001-01-01', DAY), 7)"}
    microseconds = "DATETIME_DIFF({x}, DATETIME '1970-01-01', MICROSECOND)"
    timestamp = "DATETIME '{stamp}'"
    shifted = "DATETIME_ADD({x}, INTERVAL {seconds} SECOND)"
    in_zone = "DATETIME(TIMESTAMP({x}, 'UTC'), {zone})"
    exact_text = "COLLATE({x}, '')"
    holds_nul = False  # CHR(0) is empty.

    def quoted_name(self, name: str) -> str:
        escapes = {"\\": "\\\\", "`": "\\`", "\n": "\\n", "\r": "\\r"}
        return f"`{name.translate(str.maketrans(escapes))}`"

    def padded(self, table: str, nulls: str) -> str:
        return f"SELECT *, {nulls} FROM {table}"  # EXCEPT leaves out every column of a name.

    def quoted_text(self, text: str) -> str:
        return "'" + text.replace("'", "\\'") + "'"

    def without_nan(self, number: str) -> str:
        return f"IF(IS_NAN({number}), NULL, {number})"

    def read_date(self, x: str, zoned: bool) -> str:
        return f"DATETIME({x}, 'UTC')" if zoned else f"CAST({x} AS DATETIME)"


class Snowflake(Dialect):
    title, exclude = "Snowflake", "EXCLUDE"
    parts: ClassVar = {**Dialect.parts, "weekday": "DAYOFWEEKISO({x}) - 1"}
    microseconds = "DATE_PART(EPOCH_MICROSECOND, {x})"
    timestamp = "CAST('{stamp}' AS TIMESTAMP_NTZ)"
    shifted = "DATEADD(SECOND, {seconds}, {x})"
    in_zone = "CONVERT_TIMEZONE('UTC', {zone}, {x})"
    exact_text = "COLLATE({x}, '')"

    def folded(self, name: str) -> bytes:
        return name.encode(errors="surrogatepass")

    def typed(self, number: float) -> str:
        return f"CAST('{exact_text(number)}' AS DOUBLE)"  # Even with an exponent, a number would be a decimal.

    def number(self, number: float) -> str:
        return self.typed(number) if "e" in exact_text(number) else super().number(number)

    def read_date(self, x: str, zoned: bool) -> str:
        return f"CAST(CONVERT_TIMEZONE('UTC', {x}) AS TIMESTAMP_NTZ)" if zoned else f"CAST({x} AS TIMESTAMP_NTZ)"


class SQLServer(Dialect):
    title, double, string = "SQL Server", "DOUBLE PRECISION", "NVARCHAR(MAX)"
    parts: ClassVar = {
        "weekday": "DATEDIFF(DAY, CAST('0001-01-01' AS DATE), {x}) % 7",  # DATEPART's depends on the language.
        "month": "MONTH({x}) - 1",
        "hour": "DATEPART(HOUR, {x})",
    }
    microseconds = "DATEDIFF_BIG(MICROSECOND, CAST('1970-01-01' AS DATETIME2), {x})"
    timestamp = "CAST('{stamp}' AS DATETIME2)"
    shifted = "DATEADD(SECOND, {seconds}, {x})"
    in_zone = None  # It knows Windows' zones, whose history is short.
    #: Every collation ignores trailing spaces. A bar after them makes them count, as `spellings` expects.
    exact_text = (
        "CASE WHEN RIGHT({x} COLLATE Latin1_General_BIN2, 1) IN (N'', N' ', N'|') THEN CONCAT({x}, N'|') "
        "ELSE {x} END COLLATE Latin1_General_BIN2"
    )
    #: Only a REAL gives COALESCE a type that rounds 2**24 + 1. It prints six digits, which must be enough.
    is_single = (
        "CAST(COALESCE(16777217, {x}) AS DOUBLE PRECISION) = 16777216 "
        "AND CAST(CAST({x} AS NVARCHAR(MAX)) AS REAL) = CAST({x} AS REAL)"
    )
    #: Ten `CASE`s may nest, and a linear leaf takes three.
    deepest = 7

    def quoted_name(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    def quoted_text(self, text: str) -> str:
        return "N" + super().quoted_text(text)

    def character(self, code: int) -> str:
        return f"CHAR({code})" if code < 128 else f"NCHAR({code})"

    def joined(self, left: str, right: str) -> str:
        return f"CONCAT({left}, {right})"

    def call(self, function: str, arguments: Sequence[str]) -> str:
        if function not in ("least", "greatest"):  # These came only in 2022.
            return super().call(function, arguments)
        x, limit = arguments
        return f"CASE WHEN {x} {'>' if function == 'least' else '<'} {limit} THEN {limit} ELSE {x} END"

    def spellings(self, column: Column, level: Level) -> list[str]:
        is_marked = isinstance(level, str) and level[-1:] in ("", " ", "|")
        return super().spellings(column, f"{level}|" if is_marked else level)

    def without_nan(self, number: str) -> str:
        return number  # It has neither NaN nor infinity.

    def is_infinite(self, x: str) -> None:
        return None

    def read_date(self, x: str, zoned: bool) -> str:
        return f"CAST({x} AT TIME ZONE 'UTC' AS DATETIME2)" if zoned else f"CAST({x} AS DATETIME2)"
