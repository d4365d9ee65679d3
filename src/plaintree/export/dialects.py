"""How each database reads a column as `Column.encode` does, and spells a value exactly."""

import math
import re
from decimal import Decimal

from plaintree.errors import PlaintreeError, import_extra
from plaintree.model import dates
from plaintree.model.columns import Column, Level
from plaintree.text import exact_text, printable

_BOOLEANS = {False: "'false', '0', '0.0'", True: "'true', '1', '1.0'"}
_DAY = r"\d{4}-\d\d-\d\d"
_LARGEST = "1.7976931348623157e308"


class Dialect:
    """What the databases share. An instance serves one query."""

    name: str
    title: str
    double = "DOUBLE PRECISION"
    least, greatest, character, type_of = "LEAST", "GREATEST", "CHR", "TYPEOF"
    #: Overrides a collation that ignores case, accents or trailing spaces.
    collation = '"C"'
    #: How many `CASE`s may nest.
    deepest = 50

    def __init__(self) -> None:
        self._syntax = import_extra("sqlglot.expressions", "sql")
        self._generator = import_extra("sqlglot", "sql").Dialect.get_or_raise(self.name).generator()

    def identifier(self, name: str) -> str:
        if not name or re.search("[\0\ud800-\udfff]", name):
            raise PlaintreeError(f"{self.title} cannot have a table or column named {name!r}. Rename it.")
        return self._generator.sql(self._syntax.to_identifier(name, quoted=True))

    def folded(self, name: str) -> bytes:
        """What the database keeps of a name to tell it from others."""
        return name.encode(errors="surrogatepass").lower()

    def text(self, text: str) -> str:
        """A string. Backslashes, and what an editor or a terminal would act on, are written by code."""
        if printable(text) == text and "\\" not in text:
            return self._generator.sql(self._syntax.Literal.string(text))
        if len(text) == 1:
            return f"{self.character}({ord(text)})"
        # Halving keeps the expression shallow; a long text of line breaks would pass SQLite's depth limit.
        odd = [place for place, letter in enumerate(text) if letter == "\\" or printable(letter) != letter]
        middle = odd[len(odd) // 2] or 1
        return f"({self.text(text[:middle])} || {self.text(text[middle:])})"

    def number(self, number: float) -> str:
        """A double. Without an exponent, DuckDB would read a decimal type."""
        text = exact_text(number)
        return text if "e" in text or (text.lstrip("-").isdigit() and abs(number) < 2**31) else f"{text}e0"

    def level(self, column: Column, level: Level) -> str:
        """The value, or list of values, that `reading` gives for a level."""
        if isinstance(level, bool):
            return _BOOLEANS[level]
        if not isinstance(level, str):
            return str(level) if isinstance(level, int) and abs(level) < 2**63 else self.number(level)
        if re.search("[\ud800-\udfff]", level) or ("\0" in level and self.name == "postgres"):
            raise PlaintreeError(
                f"{self.title} cannot hold the level {level!r} of column {column.name!r}. Rename that level."
            )
        return self.text(level)

    def threshold(self, column: Column, threshold: float) -> str:
        if column.kind == "numeric":
            return self.number(threshold)
        return self.moment(column, dates.to_datetime(threshold).isoformat(" "))

    def moment(self, column: Column, stamp: str) -> str:
        return f"TIMESTAMP '{stamp}'"

    def reading(self, column: Column, x: str, precise: bool) -> str:
        """The column `x` in the form that is compared, NULL where it is missing.

        `precise` says whether some threshold of a date column falls inside a second.
        """
        if column.kind == "date":
            return self.read_date(x, precise)
        if column.kind == "numeric":
            return self.read_number(x)
        if column.level_type == "number":
            return self.read_code(column, x)
        if column.level_type == "boolean":
            return f"NULLIF(LOWER(CAST({x} AS TEXT)), 'nan')"
        text = f"CAST({x} AS TEXT)"
        if _all_match(column, _DAY):  # Days used as levels, which a database may keep as timestamps.
            text = f"REPLACE(REPLACE({text}, ' 00:00:00', ''), 'T00:00:00', '')"
        return f"{text} COLLATE {self.collation}"

    def read_number(self, x: str) -> str:
        return f"NULLIF(CAST({x} AS {self.double}), 'NaN')"

    def read_code(self, column: Column, x: str) -> str:
        if all(abs(level) < 2**53 for level in column.levels if isinstance(level, int)):
            return self.read_number(x)
        if not all(isinstance(level, int) and abs(level) < 2**63 for level in column.levels):
            raise _too_long(self, column)
        return f"CASE WHEN {self.read_number(x)} IS NOT NULL THEN {x} END"  # A double would merge levels.

    def read_date(self, x: str, precise: bool) -> str:
        return x

    def refused(self, column: Column, x: str) -> str | None:
        """A test for the values that `predict` would refuse, or that cannot be matched as it would."""
        if column.kind == "numeric":
            return f"ABS({self.read_number(x)}) > {_LARGEST}"
        kind = f"{x} IS NOT NULL AND LOWER(CAST({self.type_of}({x}) AS TEXT))"
        if column.kind == "date":
            return f"{kind} {'<>' if column.zoned else '='} 'timestamp with time zone'"
        timed = _all_match(column, _DAY + r"( \d\d:.*)?") and not _all_match(column, _DAY)
        return f"{kind} LIKE 'timestamp%'" if timed else None


class Postgres(Dialect):
    name, title, type_of = "postgres", "PostgreSQL", "PG_TYPEOF"

    def folded(self, name: str) -> bytes:
        return name.encode(errors="surrogatepass")[:63].decode(errors="ignore").encode()

    def moment(self, column: Column, stamp: str) -> str:
        return f"TIMESTAMPTZ '{stamp}+00'" if column.zoned else super().moment(column, stamp)


class DuckDB(Dialect):
    name, title, double = "duckdb", "DuckDB", "DOUBLE"

    def read_date(self, x: str, precise: bool) -> str:
        return f"MAKE_TIMESTAMP(EPOCH_US({x}))"  # A cast would round nanoseconds up, and use the session's zone.


class SQLite(Dialect):
    name, title, double = "sqlite", "SQLite", "REAL"
    least, greatest, character, collation = "MIN", "MAX", "CHAR", "BINARY"
    #: Before 3.46 the parser has 100 places. This leaves room for a formula, and for a query around this one.
    deepest = 7

    def number(self, number: float) -> str:
        """Exact arithmetic on whole numbers, since SQLite reads some decimals as a neighbouring double."""
        if number == int(number) and abs(number) < 2**53:
            return repr(float(number))
        sign, figures, power = Decimal(repr(number)).as_tuple()
        digits = int("".join(map(str, figures)))
        if -18 <= int(power) < 0 and digits < 2**53:
            return f"{'-' * sign}{digits} / 1e{-int(power)}"
        fraction, exponent = math.frexp(number)
        text, exponent = f"{int(fraction * 2**53)}.0", exponent - 53
        for done in range(0, abs(exponent), 62):
            text += f" {'*' if exponent > 0 else '/'} (1 << {min(62, abs(exponent) - done)})"
        return text

    def moment(self, column: Column, stamp: str) -> str:
        return f"'{stamp}'"

    def read_number(self, x: str) -> str:
        return f"CAST({x} AS REAL)"

    def read_code(self, column: Column, x: str) -> str:
        if any(abs(level) >= 2**63 for level in column.levels if isinstance(level, int)):
            raise _too_long(self, column)
        return f"IIF({x} = CAST({x} AS NUMERIC), CAST({x} AS NUMERIC), {x})"

    def read_date(self, x: str, precise: bool) -> str:
        """ISO text, in UTC. The fraction of a second is kept apart, since DATETIME would round it."""
        seconds = f"DATETIME(SUBSTR({x}, 1, 19) || LTRIM(SUBSTR({x}, 20), '.0123456789'))"
        fraction = f"PRINTF('.%06d', ROUND(1e6 * CAST('0' || SUBSTR({x}, 20, 7) AS REAL)))"
        return f"{seconds} || {fraction}" if precise else seconds

    def refused(self, column: Column, x: str) -> str | None:
        if column.kind == "categorical":
            return None
        if column.kind == "numeric":
            return f"{x} <> CAST({x} AS NUMERIC) OR ABS({self.read_number(x)}) = 9e999"
        zone = f"SUBSTR({x}, 11) {'' if column.zoned else 'NOT '}GLOB '*[Z+-]*'"
        return f"NOT ({x} GLOB '????-??-??*' AND {zone} AND ({x} IS NULL OR {self.read_date(x, False)} NOTNULL))"


def _all_match(column: Column, pattern: str) -> bool:
    return bool(column.levels) and all(re.fullmatch(pattern, str(level)) for level in column.levels)


def _too_long(dialect: Dialect, column: Column) -> PlaintreeError:
    return PlaintreeError(
        f"No number type of {dialect.title} holds every level of column {column.name!r} exactly. "
        "Convert the column to text, and fit again."
    )


DIALECTS: dict[str, type[Dialect]] = {"sqlite": SQLite, "duckdb": DuckDB, "postgres": Postgres, "postgresql": Postgres}
