"""What the databases share: how each reads a column as `Column.encode` does, and spells a value exactly."""

import re
from collections.abc import Sequence
from typing import ClassVar

from plaintree.errors import PlaintreeError
from plaintree.model import dates
from plaintree.model.columns import Column, Level
from plaintree.text import exact_text, printable

_BOOLEANS = {False: ("false", "0", "0.0"), True: ("true", "1", "1.0")}
#: A level that spells a day, or a moment to the minute or the second.
_DATE_LEVEL = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?")
#: One with a fraction of a second or a zone, which no two databases print alike.
_PRECISE_LEVEL = re.compile(r"\d{4}-\d\d-\d\d \d\d:[\d:]+[.+-][\d:+-]+")
_MIDNIGHT = "0001-01-01 00:00:00"
#: A decimal of this many digits becomes the nearest double by one division, which is how databases convert it.
SHORT_DIGITS = 15
#: What Spark and SQL Server's sqlcmd take for a variable, even inside a string or a comment.
_VARIABLE = re.compile(r"\$(?=[{(])")


class Dialect:
    """Standard SQL, near enough. The attributes are templates, in which `{x}` stands for a value."""

    title: str
    double, string = "DOUBLE", "TEXT"
    functions: ClassVar[dict[str, str]] = {}  # where a name differs from the expression's own
    #: A date column as a timestamp without a zone, in UTC where it had one. The other templates take this form.
    naive_date: str
    zoned_date: str
    #: The code of each part of the moment `{x}`, and its microseconds since 1970.
    parts: ClassVar[dict[str, str]] = {
        "weekday": "EXTRACT(ISODOW FROM {x}) - 1",
        "month": "EXTRACT(MONTH FROM {x}) - 1",
        "hour": "EXTRACT(HOUR FROM {x})",
    }
    microseconds: str
    timestamp = "TIMESTAMP '{stamp}'"
    shifted = "{x} + {seconds} * INTERVAL '1 second'"
    #: The wall clock of an IANA zone; None where the database does not know these.
    in_zone: str | None = "{x} AT TIME ZONE 'UTC' AT TIME ZONE {zone}"
    #: Overrides a collation that ignores case, accents or trailing spaces.
    exact_text = '{x} COLLATE "C"'
    #: A string as it is, and a date or a timestamp in ISO 8601. None where a cast gives that.
    iso_text: str | None = None
    character = "CHR({code})"
    joined = "({left} || {right})"
    escaped_quote = "''"
    without_nan = "NULLIF({x}, 'NaN')"
    #: Whether `{x}` is of single precision; None where there is no such type.
    is_single: str | None = None
    #: The name of the type of `{x}`, where that shows whether a timestamp has a zone.
    type_name: str | None = None
    holds_nul = True
    #: How many `CASE`s of a tree may nest.
    deepest = 50
    #: The word that leaves columns out of `*`.
    exclude: str | None = None
    #: The table with each of the columns `nulls` that it lacks, so that `exclude` may name them all.
    padded = "SELECT * FROM {table} UNION ALL BY NAME SELECT {nulls} WHERE FALSE"
    #: Without `exclude`: the join to a subquery that reads the table's row.
    lateral: str | None = None
    #: Ends a step, to keep the planner from copying it into every place that mentions it.
    fence = ""

    def identifier(self, name: str) -> str:
        if not name or re.search("[\0\ud800-\udfff]", name):
            raise self.unfit_name(name)
        return self.quoted_name(name)

    def quoted_name(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def unfit_name(self, name: str) -> PlaintreeError:
        return PlaintreeError(f"{self.title} cannot have a table or column named {name!r}. Rename it.")

    def folded(self, name: str) -> bytes:
        """What the database keeps of a name to tell it from others."""
        return name.encode(errors="surrogatepass").lower()

    def check_size(self, query: str) -> None:
        """Refuse a query that is over the database's limit, if it has one."""

    def too_large(self, size: int, limit: int, unit: str) -> PlaintreeError:
        return PlaintreeError(
            f"The query has {size:,} {unit}, and {self.title} takes at most {limit:,}. "
            "Fit a smaller model, leave out the node and the bounds, or export to Python or ONNX."
        )

    def comment(self, text: str) -> str:
        text = _VARIABLE.sub("$ ", printable(text))
        return f"-- {text}." if text.endswith("\\") else f"-- {text}"  # In Spark, that would join the next line.

    def text(self, text: str) -> str:
        """A string. Backslashes, and what an editor or a terminal would act on, are written by code."""
        if printable(text) == text and "\\" not in text and not _VARIABLE.search(text):
            return self.quoted_text(text)
        if len(text) == 1:
            return self.character.format(code=ord(text))
        # Halving keeps the expression shallow; a long text of line breaks would pass SQLite's depth limit.
        coded = [place for place, letter in enumerate(text) if letter in "\\{(" or printable(letter) != letter]
        middle = coded[len(coded) // 2] or 1
        return self.joined.format(left=self.text(text[:middle]), right=self.text(text[middle:]))

    def quoted_text(self, text: str) -> str:
        return "'" + text.replace("'", self.escaped_quote) + "'"

    def number(self, number: float) -> str:
        """A number that becomes exactly this double when it meets one."""
        text = exact_text(number)
        is_whole = text.lstrip("-").isdigit() and abs(number) < 2**53
        return text if is_whole or len(text.lstrip("-0.").replace(".", "")) <= SHORT_DIGITS else self.typed(number)

    def typed(self, number: float) -> str:
        """A number that is a double by itself. Without an exponent it would be a decimal."""
        text = exact_text(number)
        return text if "e" in text else f"{text}e0"

    def call(self, function: str, arguments: Sequence[str]) -> str:
        return f"{self.functions.get(function, function.upper())}({', '.join(arguments)})"

    def moment(self, micros: float) -> str:
        stamp = dates.to_datetime(micros).isoformat(" ").removesuffix(" 00:00:00")
        return self.timestamp.format(stamp=stamp)

    def spellings(self, column: Column, level: Level) -> list[str]:
        """The values that `reading` may give for a level."""
        if isinstance(level, bool):
            return [f"'{text}'" for text in _BOOLEANS[level]]
        if not isinstance(level, str):
            return [str(level) if isinstance(level, int) and abs(level) < 2**63 else self.number(level)]
        if re.search("[\ud800-\udfff]", level) or ("\0" in level and not self.holds_nul):
            raise PlaintreeError(
                f"{self.title} cannot hold the level {level!r} of column {column.name!r}. Rename that level."
            )
        to_the_second = level + _MIDNIGHT[len(level) :]  # A timestamp prints the zeros that a level leaves off.
        if _DATE_LEVEL.fullmatch(level) and to_the_second not in column.codes:
            return [self.text(level), self.text(to_the_second)]
        return [self.text(level)]

    def reading(self, column: Column, x: str) -> str:
        """The column `x` in the form that is compared, NULL where it is missing."""
        if column.kind == "date":
            return (self.zoned_date if column.zoned else self.naive_date).format(x=x)
        if column.kind == "numeric":
            return self.read_number(x)
        if column.level_type == "number":
            return self.read_code(column, x)
        text = f"CAST({x} AS {self.string})"
        if column.level_type == "boolean":
            return f"NULLIF(LOWER({text}), 'nan')"
        if all(_DATE_LEVEL.fullmatch(str(level)) for level in column.levels):
            return self.read_date_level(self.iso_text.format(x=x) if self.iso_text else text)
        return self.exact_text.format(x=text)

    def read_date_level(self, text: str) -> str:
        """ISO text, cut after its seconds where only a fraction of zero or a zone follows them."""
        text = self.exact_text.format(x=text)
        rest = f"REPLACE(REPLACE(SUBSTRING({text}, 20, 10), '.', ''), '0', '')"
        cut = f"REPLACE(SUBSTRING({text}, 1, 19), 'T', ' ')"
        return f"CASE WHEN SUBSTRING({rest}, 1, 1) IN ('', ' ', '+', '-', 'Z') THEN {cut} ELSE {text} END"

    def read_number(self, x: str) -> str:
        """A number of single precision counts as it prints, so that 0.7 goes where 0.7 goes."""
        number = f"CAST({x} AS {self.double})"
        if self.is_single:
            printed = f"CAST(CAST({x} AS {self.string}) AS {self.double})"
            number = f"CASE WHEN {self.is_single.format(x=x)} THEN {printed} ELSE {number} END"
        return self.without_nan.format(x=number)

    def read_code(self, column: Column, x: str) -> str:
        if all(abs(level) < 2**53 for level in column.levels if isinstance(level, int)):
            return self.read_number(x)
        if not all(isinstance(level, int) and abs(level) < 2**63 for level in column.levels):
            raise self.too_long(column)
        return f"CASE WHEN {self.read_number(x)} IS NOT NULL THEN {x} END"  # A double would merge levels.

    def refused(self, column: Column, x: str) -> str | None:
        """A test for the values that `predict` would refuse, or that cannot be matched as it would."""
        if column.kind == "numeric":
            return f"ABS(CAST({x} AS {self.double})) = CAST('inf' AS {self.double})"
        if self.type_name is None:
            return None
        has_type = f"{x} IS NOT NULL AND {self.type_name.format(x=x)}"
        if column.kind == "date":
            return f"{has_type} {'<>' if column.zoned else '='} 'timestamp with time zone'"
        if any(_PRECISE_LEVEL.fullmatch(str(level)) for level in column.levels):
            return f"{has_type} LIKE 'timestamp%'"
        return None

    def too_long(self, column: Column) -> PlaintreeError:
        return PlaintreeError(
            f"No number type of {self.title} holds every level of column {column.name!r} exactly. "
            "Convert the column to text, and fit again."
        )
