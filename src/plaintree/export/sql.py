"""A tree as one SELECT."""

import math
import re
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from plaintree.errors import PlaintreeError, suggestion
from plaintree.export.branches import tested_branch
from plaintree.export.dialects import DIALECTS, Dialect
from plaintree.model import dates
from plaintree.model.fitted import Model
from plaintree.model.rules import Condition, Range, formula_of
from plaintree.model.tree import Tree
from plaintree.text import counted

_PART = r'"(?:[^"]|"")+"|[^."]+'


def to_sql(model: Model, table: str, dialect: str) -> str:
    """A query for every column of `table`, then `prediction`. A dot in `table` follows a schema's name."""
    if not isinstance(dialect, str) or dialect.lower() not in DIALECTS:
        raise PlaintreeError(f"There is no SQL dialect {dialect!r}. {suggestion(str(dialect), DIALECTS)}")
    if not isinstance(table, str):
        raise PlaintreeError(f"table must be the name of a table, not a {type(table).__name__}.")
    database = DIALECTS[dialect.lower()]()
    source = ".".join(map(database.identifier, _name_parts(table)))
    prediction = "\n".join(_Query(model.tree, database).lines())
    return f"SELECT t.*, CAST(\n{prediction}\nAS {database.double}) AS prediction\nFROM {source} AS t\n"


def _name_parts(table: str) -> list[str]:
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", table):
        return [table]
    return [part[1:-1].replace('""', '"') if part[0] == '"' else part for part in re.findall(_PART, table)]


class _Query:
    """Of a split's two sides, one continues the `CASE` and the other opens a new one.

    Continuing with the side that needs more nesting keeps the depth under the logarithm of the leaves.
    Where even that is too deep, one `CASE` follows the top splits to a node's number, and another
    carries on from there.
    """

    def __init__(self, tree: Tree, dialect: Dialect) -> None:
        self.tree, self.dialect = tree, dialect
        _check_names(tree, dialect)
        self.level = cache(lambda name, code: dialect.level(self.columns[name], self.columns[name].levels[code]))
        self.columns = {tree.columns[place].name: tree.columns[place] for place in tree.used}
        self.readings: dict[str, str] = {}
        self.refusals: list[str] = []
        for place in tree.used:
            # Without the table's name, SQLite would take an absent column for a string.
            column, x = tree.columns[place], "t." + dialect.identifier(tree.columns[place].name)
            cuts = tree.threshold[(tree.column == place) & np.isfinite(tree.threshold)]
            self.readings[column.name] = dialect.reading(column, x, bool((cuts % dates.SECOND).any()))
            if refused := dialect.refused(column, x):
                self.refusals.append(f"  WHEN {refused} THEN NULL")

    def lines(self) -> Iterator[str]:
        tree = self.tree
        if not tree.used:
            yield f"  {self._outcome(0)}  -- always {tree.show_value(tree.value[0])}"
            return
        checks = ["  -- Values that the model cannot read", *self.refusals, "  -- The tree"]
        yield from self._case(~tree.is_leaf, self._leaf, checks if self.refusals else [])

    def _case(self, splits: np.ndarray, result: Callable[[int], str], first: list[str]) -> Iterator[str]:
        """After the `first` arms, follow the marked `splits` and give the `result` of the node reached."""
        tree, nesting = self.tree, [0] * len(self.tree)
        for index in np.flatnonzero(splits)[::-1].tolist():
            low, high = sorted(nesting[(left := tree.left.item(index)) : left + 2])
            nesting[index] = max(low + 1, high)

        def arm(test: str, index: int, indent: str) -> Iterator[str]:
            if not nesting[index]:
                yield f"{indent}WHEN {test} THEN {result(index)}"
                return
            yield f"{indent}WHEN {test} THEN CASE"
            yield from arms(index, indent + "  ")
            yield f"{indent}END"

        def arms(index: int, indent: str) -> Iterator[str]:
            while nesting[index]:
                left = tree.left.item(index)
                right = nesting[left + 1] < nesting[left]
                yield from arm(self._test(tested_branch(tree, index, right)), left + right, indent)
                index = left + (not right)
            yield f"{indent}ELSE {result(index)}"

        top = np.array(nesting) > self.dialect.deepest
        yield from ("CASE", *first)
        if top[0]:
            yield "ELSE CASE" if first else "-- The node that a row reaches, then the tree below it"
            yield from self._case(top, lambda index: str(tree.number[index]), [])
            for index in np.flatnonzero(~top & top[tree.parent]).tolist():
                yield from arm(str(tree.number[index]), index, "  ")
        else:
            yield from arms(0, "  ")
        yield "END END" if top[0] and first else "END"

    def _leaf(self, index: int) -> str:
        tree = self.tree
        value, rows = tree.show_value(tree.value.item(index)), counted(tree.n_rows.item(index), "row")
        return f"{self._outcome(index)}  -- node {tree.number[index]}: {value} ({rows})"

    def _test(self, condition: Condition) -> str:
        """True for the rows that meet a branch's condition; false or NULL for the rest."""
        column, x = condition.column, self.readings[condition.column.name]
        if condition.only_missing:
            return f"{x} IS NULL" if condition.missing else "1 = 0"
        if condition.all_present:
            return "1 = 1" if condition.missing else f"{x} IS NOT NULL"
        if isinstance(condition, Range):
            sign, cut = ("<", condition.high) if condition.low == -math.inf else (">=", condition.low)
            test = f"{x} {sign} {self.dialect.threshold(column, cut)}"
        else:
            levels = ", ".join(self.level(column.name, code) for code in sorted(condition.codes))
            test = f"{x} {'NOT IN' if condition.negated else 'IN'} ({levels})"
        return f"COALESCE({test}, TRUE)" if condition.missing else test

    def _outcome(self, index: int) -> str:
        number, formula = self.dialect.number, formula_of(self.tree, index)
        if formula is None:
            return number(self.tree.value.item(index))
        total = number(formula.intercept)
        for term in formula.terms:
            x = self.readings[term.column.name]
            fill, clipped = number(term.fill), self._clip(x, term.low, term.high)
            total += f" + {number(term.slope)} * CASE WHEN {x} IS NULL THEN {fill} ELSE {clipped} END"
        return self._clip(total, formula.floor, formula.ceiling)

    def _clip(self, x: str, low: float, high: float) -> str:
        for function, bound in ((self.dialect.greatest, low), (self.dialect.least, high)):
            if math.isfinite(bound):
                x = f"{function}({x}, {self.dialect.number(bound)})"
        return x


def _check_names(tree: Tree, dialect: Dialect) -> None:
    used = {dialect.folded(tree.columns[place].name): tree.columns[place].name for place in tree.used}
    for column in tree.columns:
        if (other := used.get(dialect.folded(column.name), column.name)) != column.name:
            raise PlaintreeError(
                f"{dialect.title} cannot tell the column {column.name!r} from {other!r}. Rename one, and fit again."
            )
