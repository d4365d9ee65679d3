"""Where each database differs from the rest."""

import re
from collections.abc import Sequence
from typing import ClassVar

from plaintree.export.sql.dialect import Dialect
from plaintree.model.columns import Column, Level
from plaintree.text import exact_text

#: BigQuery's limit, which counts comments and white space.
_MOST_BYTES = 2**20
#: SQL Server's limit on the identifiers and constants in one expression, which it takes a whole SELECT list to be.
_MOST_TERMS = 65_535
#: A comment; or, in the group, a term: a string, a quoted name, a variable or a number.
_TERM = re.compile(r"--.*|('(?:[^']|'')*'|\[(?:[^]]|]])*]|\b__\w+|\b\d[\w.+-]*)")


class Postgres(Dialect):
    title, double = "PostgreSQL", "DOUBLE PRECISION"
    naive_date, zoned_date = "CAST({x} AS TIMESTAMP)", "{x} AT TIME ZONE 'UTC'"
    iso_text = "RTRIM(TO_JSON({x}) #>> '{{}}')"  # A cast would follow the session's DateStyle.
    microseconds = "EXTRACT(EPOCH FROM {x}) * 1000000"
    is_single = "PG_TYPEOF({x}) = 'real'::REGTYPE"
    type_name = "CAST(PG_TYPEOF({x}) AS TEXT)"
    holds_nul = False
    lateral, fence = "CROSS JOIN LATERAL", "\nOFFSET 0"

    def folded(self, name: str) -> bytes:
        return name.encode(errors="surrogatepass")[:63].decode(errors="ignore").encode()

    def typed(self, number: float) -> str:
        return f"{exact_text(number)}::FLOAT8" if number >= 0 else f"({exact_text(number)})::FLOAT8"

    def number(self, number: float) -> str:
        return exact_text(number)  # Its decimals keep every digit.


class DuckDB(Dialect):
    title, exclude = "DuckDB", "EXCLUDE"
    #: A cast would round nanoseconds up, and use the session's zone.
    naive_date = zoned_date = "MAKE_TIMESTAMP(EPOCH_US({x}))"
    microseconds = "EPOCH_US({x})"
    is_single = "TYPEOF({x}) = 'FLOAT'"
    type_name = "LOWER(TYPEOF({x}))"


class Spark(Dialect):
    title, string, exclude = "Spark", "STRING", "EXCEPT"
    padded = "SELECT * FROM {table} NATURAL LEFT JOIN (SELECT {nulls} WHERE FALSE)"
    naive_date = "CAST({x} AS TIMESTAMP_NTZ)"
    #: A cast would use the session's zone.
    zoned_date = "TIMESTAMP_NTZ '1970-01-01' + UNIX_MICROS({x}) * INTERVAL '0.000001' SECOND"
    parts: ClassVar = {**Dialect.parts, "weekday": "WEEKDAY({x})"}
    microseconds = "TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {x})"
    timestamp = "TIMESTAMP_NTZ '{stamp}'"
    in_zone = "CONVERT_TIMEZONE('UTC', {zone}, {x})"
    exact_text = "{x} COLLATE UTF8_BINARY"
    character = "'\\u{code:04x}'"  # CHR stops at 255.
    escaped_quote = "\\'"
    without_nan = "NANVL({x}, NULL)"
    is_single = "TYPEOF({x}) = 'float'"

    def quoted_name(self, name: str) -> str:
        if "${" in name:  # Spark would put a setting's value there, and a name has no escapes.
            raise self.unfit_name(name)
        return "`" + name.replace("`", "``") + "`"


class BigQuery(Dialect):
    title, double, string, exclude = "BigQuery", "FLOAT64", "STRING", "EXCEPT"
    padded = "SELECT *, {nulls} FROM {table}"  # EXCEPT leaves out every column of a name.
    naive_date, zoned_date = "CAST({x} AS DATETIME)", "DATETIME({x}, 'UTC')"
    parts: ClassVar = {**Dialect.parts, "weekday": "MOD(DATE_DIFF(CAST({x} AS DATE), DATE '0001-01-01', DAY), 7)"}
    microseconds = "DATETIME_DIFF({x}, DATETIME '1970-01-01', MICROSECOND)"
    timestamp = "DATETIME '{stamp}'"
    shifted = "DATETIME_ADD({x}, INTERVAL {seconds} SECOND)"
    in_zone = "DATETIME(TIMESTAMP({x}, 'UTC'), {zone})"
    exact_text = "COLLATE({x}, '')"
    escaped_quote = "\\'"
    without_nan = "IF(IS_NAN({x}), NULL, {x})"
    holds_nul = False  # CHR(0) is empty.

    def quoted_name(self, name: str) -> str:
        escapes = {"\\": "\\\\", "`": "\\`", "\n": "\\n", "\r": "\\r"}
        return f"`{name.translate(str.maketrans(escapes))}`"

    def check_size(self, query: str) -> None:
        if (size := len(query.encode())) > _MOST_BYTES:
            raise self.too_large(size, _MOST_BYTES, "bytes")


class Snowflake(Dialect):
    title, exclude = "Snowflake", "EXCLUDE"
    naive_date, zoned_date = "CAST({x} AS TIMESTAMP_NTZ)", "CAST(CONVERT_TIMEZONE('UTC', {x}) AS TIMESTAMP_NTZ)"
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


class SQLServer(Dialect):
    title, double, string = "SQL Server", "DOUBLE PRECISION", "NVARCHAR(MAX)"
    lateral = "CROSS APPLY"
    naive_date, zoned_date = "CAST({x} AS DATETIME2)", "CAST({x} AT TIME ZONE 'UTC' AS DATETIME2)"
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
    iso_text = "CONVERT(NVARCHAR(MAX), {x}, 121)"  # A cast prints a DATETIME as Jan 31 2024 12:00AM.
    character, joined = "NCHAR({code})", "CONCAT({left}, {right})"
    without_nan = "{x}"  # It has neither NaN nor infinity.
    #: COALESCE gives 0.1 the column's type only if that is REAL or FLOAT; a decimal outranks the other number types.
    #: A REAL prints six digits, so the second test asks whether those identify it.
    is_single = (
        "CAST(COALESCE(0.1, {x}) AS DOUBLE PRECISION) = CAST(CAST(0.1 AS REAL) AS DOUBLE PRECISION) "
        "AND CAST(CAST({x} AS NVARCHAR(MAX)) AS REAL) = CAST({x} AS REAL)"
    )
    #: Ten `CASE`s may nest, and a linear leaf takes three.
    deepest = 7

    def quoted_name(self, name: str) -> str:
        return "[" + name.replace("]", "]]") + "]"

    def quoted_text(self, text: str) -> str:
        return "N" + super().quoted_text(text)

    def call(self, function: str, arguments: Sequence[str]) -> str:
        if function not in ("least", "greatest"):  # These came only in 2022.
            return super().call(function, arguments)
        x, limit = arguments
        return f"CASE WHEN {x} {'>' if function == 'least' else '<'} {limit} THEN {limit} ELSE {x} END"

    def spellings(self, column: Column, level: Level) -> list[str]:
        is_marked = isinstance(level, str) and level[-1:] in ("", " ", "|")
        return super().spellings(column, f"{level}|" if is_marked else level)

    def refused(self, column: Column, x: str) -> None:
        return None

    def check_size(self, query: str) -> None:
        if (size := sum(map(bool, _TERM.findall(query)))) > _MOST_TERMS:
            raise self.too_large(size, _MOST_TERMS, "names and constants")
