"""Lay variables out as one query: a subquery for each stage, with the reading of the table's columns innermost."""

import math
import re
from collections.abc import Sequence
from itertools import groupby

from plaintree.errors import PlaintreeError
from plaintree.export import clocks
from plaintree.export.expression import Read, Variable, WallClock, columns_read, variables_of
from plaintree.export.sql.dialect import Dialect
from plaintree.export.sql.printer import Printer, indented, source, spells_out
from plaintree.model.fitted import Model

_NAME_PART = r'"(?:[^"]|"")+"|[^."]+'


class Select:
    """The table's columns, then the `outputs`, each of which takes the place of any column of its name."""

    def __init__(self, dialect: Dialect, table: str, outputs: Sequence[Variable], model: Model) -> None:
        self.dialect, self.outputs, self.model = dialect, outputs, model
        self.table = ".".join(map(dialect.identifier, _name_parts(table)))
        self.variables = variables_of(outputs)
        self.columns = columns_read(self.variables)
        self.unreadable = Variable("unreadable", 0)
        self.printer = Printer(dialect, [*self.variables, self.unreadable])
        self.refusals = self._refusals()
        self._check_names()

    def _check_names(self) -> None:
        """Refuse a column that is read, if the database would take another of the model's columns for it."""
        folded = self.dialect.folded
        read = {folded(column.name): column.name for column in self.columns}
        for column in self.model.inputs:
            if (other := read.get(folded(column.name), column.name)) != column.name:
                raise PlaintreeError(
                    f"{self.dialect.title} cannot tell the column {column.name!r} from {other!r}. "
                    "Rename one, and fit again."
                )

    def text(self, columns: Sequence[str] | None) -> str:
        """`columns` are those of the table to keep; None stands for all."""
        dialect, kept = self.dialect, None
        if columns is not None:
            replaced = {dialect.folded(output.name) for output in self.outputs}
            kept = [dialect.identifier(name) for name in columns if dialect.folded(name) not in replaced]
        if dialect.exclude:
            return self._excluding(kept)
        own = ["t.*"] if kept is None else [f"t.{name}" for name in kept]
        if dialect.lateral:
            steps = self._steps([self._result(output) for output in self.outputs], self.variables)
            return _select([*own, "results.*"], f"{self.table} AS t {dialect.lateral} (\n{steps}\n) AS results")
        # SQLite has neither, so each result is a subquery of its own.
        results = [
            f"(\n{self._steps([self._result(output)], variables_of([output]))}\n) AS {output.name}"
            for output in self.outputs
        ]
        return self._renaming(results) if kept is None else _select([*own, *results], f"{self.table} AS t")

    def _excluding(self, kept: list[str] | None) -> str:
        """The steps add their variables to the table, and the result leaves them out again."""
        dialect, table = self.dialect, self.table
        if kept is None:
            hidden = [output.name for output in self.outputs] + [self.printer.names[each] for each in self.variables]
            if self.refusals:
                hidden.append(self.printer.names[self.unreadable])
            kept = [f"* {dialect.exclude} ({', '.join(hidden)})"]
            present = {dialect.folded(column.name) for column in self.columns}
            # Unquoted names fold to upper case where case counts.
            absent = [output for output in self.outputs if dialect.folded(output.name.upper()) not in present]
            if absent:
                table = f"({dialect.padded.format(table=table, nulls=_nulls(absent))})"
        return self._steps([*kept, *map(self._result, self.outputs)], self.variables, table)

    def _renaming(self, results: list[str]) -> str:
        """All of a SQLite table's columns, of which none keeps the name of a result."""
        table, nulls = self.table, _nulls(self.outputs)
        if any(column.name.lower() in ("true", "false") for column in (*self.model.inputs, self.model.target)):
            # These two names survive no subquery. The join makes a clash with a result an "ambiguous column" error.
            no_clash = " AND ".join(f"{output.name} IS NULL" for output in self.outputs)
            return _select(["t.*", *results], f"{table} AS t JOIN (SELECT {nulls}) ON {no_clash}")
        # A subquery renames the later of two columns of one name, so the results come first. Joining by name to an
        # empty table restores the order. Both sides start from `SELECT *`, so they give `true` the same new name.
        scored = _select([*results, "t.*"], f"(SELECT * FROM {table}) AS t")
        empty = f"SELECT * FROM {table} NATURAL LEFT JOIN (SELECT {nulls}) LIMIT 0"
        note = self.dialect.comment("The empty table only orders the columns.")
        return _select(["*"], f"({empty})  {note}\nNATURAL RIGHT JOIN (\n{scored}\n)")

    def _steps(self, results: list[str], variables: list[Variable], table: str | None = None) -> str:
        """A query for `results`. Without a `table`, it reads the row `t` of the query around it."""
        query = ""
        for stage, group in groupby(variables, lambda variable: variable.stage):
            items = [self._definition(variable) for variable in group]
            if query:
                query = _select(["*", *items], query)
            else:
                items += self._unreadable()
                query = _select(["t.*", *items], f"{table} AS t") if table else _select(items, None)
            query = f"(\n{query}{self.dialect.fence}\n) AS step_{stage}"
        return _select(results, query)

    def _definition(self, variable: Variable) -> str:
        text = self.printer.text(variable.value) if variable.needs else self.printer.typed(variable.value)
        if variable.note:
            text = f"{self.dialect.comment(variable.note)}\n{text}"
        return f"{text if isinstance(variable.value, Read) else indented(text)} AS {self.printer.names[variable]}"

    def _result(self, output: Variable) -> str:
        value = self.printer.names[output]
        if self.refusals:
            value = f"CASE WHEN {self.printer.names[self.unreadable]} = 0 THEN {value} END"
        return f"{value} AS {output.name}"

    def _unreadable(self) -> list[str]:
        arms = "".join(f"    WHEN {test} THEN 1\n" for test in self.refusals)
        note = self.dialect.comment("A row with a value that the model cannot read gets no result.")
        return [f"{note}\n  CASE\n{arms}    ELSE 0\n  END AS {self.printer.names[self.unreadable]}"] if arms else []

    def _refusals(self) -> list[str]:
        """Tests for the rows that get no result."""
        dialect = self.dialect
        tests = [dialect.refused(column, source(dialect, column)) for column in self.columns]
        for clock in (variable.value for variable in self.variables):
            if isinstance(clock, WallClock) and spells_out(dialect, clock) and clocks.known_until(clock) < math.inf:
                tests.append(f"{self.printer.text(clock.moment.value)} >= {dialect.moment(clocks.known_until(clock))}")
        return list(filter(None, tests))


def _select(items: list[str], origin: str | None) -> str:
    return "SELECT\n  " + ",\n  ".join(items) + (f"\nFROM {origin}" if origin else "")


def _nulls(outputs: Sequence[Variable]) -> str:
    return ", ".join(f"NULL AS {output.name}" for output in outputs)


def _name_parts(table: str) -> list[str]:
    """A dot follows a schema's name, unless it stands in double quotes."""
    if not re.fullmatch(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART}))*", table):
        return [table]
    return [part[1:-1].replace('""', '"') if part[0] == '"' else part for part in re.findall(_NAME_PART, table)]
