"""An expression as SQL."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from plaintree.export import clocks
from plaintree.export.expression import (
    Arithmetic,
    Arm,
    Call,
    Case,
    Chain,
    Clip,
    DatePart,
    Expression,
    Meets,
    Microseconds,
    Nodes,
    Read,
    Staircase,
    Variable,
    Walk,
    WallClock,
    identifiers,
)
from plaintree.export.sql.dialect import Dialect
from plaintree.model.columns import Column
from plaintree.model.conditions import Levels, condition_text

#: The most arms in one `CASE` of a staircase. A longer one is searched in groups.
_MOST_ARMS = 50


def indented(text: str) -> str:
    """For text that continues a line. No string holds a line break, but a quoted name may: never indent one."""
    return text.replace("\n", "\n  ")


def source(dialect: Dialect, column: Column) -> str:
    """Without the table's name, SQLite would take an absent column for a string."""
    return f"t.{dialect.identifier(column.name)}"


def spells_out(dialect: Dialect, clock: WallClock) -> bool:
    """Databases disagree on offsets and on short names: PostgreSQL's CET has no summer time."""
    return dialect.in_zone is None or "/" not in clock.zone


class Printer:
    def __init__(self, dialect: Dialect, variables: Iterable[Variable]) -> None:
        self.dialect = dialect
        # The prefix keeps variables apart from keywords, and from the table's columns.
        self.names = {
            variable: f"__{word}" if word.isascii() else dialect.identifier(f"__{word}")
            for variable, word in identifiers(variables).items()
        }
        self._spellings: dict[tuple[str, int], list[str]] = {}

    def text(self, expression: Expression) -> str:
        dialect = self.dialect
        match expression:
            case int():
                return str(expression)
            case float():
                return dialect.number(expression)
            case Variable():
                return self.names[expression]
            case Read(column):
                return self._reading(column)
            case WallClock(moment) if spells_out(dialect, expression):
                return dialect.shifted.format(x=self.names[moment], seconds=self.text(clocks.seconds_ahead(expression)))
            case WallClock(moment, zone):
                return str(dialect.in_zone).format(x=self.names[moment], zone=dialect.text(zone))
            case DatePart(moment, name, column):
                code = dialect.parts[name].format(x=self.names[moment])
                arms = "".join(f" WHEN {place} THEN '{level}'" for place, level in enumerate(column.levels))
                return f"CASE {code}{arms} END" if arms else f"CAST({code} AS {dialect.double})"
            case Microseconds(moment):
                return f"CAST({dialect.microseconds.format(x=self.names[moment])} AS {dialect.double})"
            case Case((only,)) if not only.tests:
                return f"({self.typed(only.then)})"
            case Case(arms):
                return indented("\n".join(["CASE", *(self._arm(arm, arm is arms[-1]) for arm in arms)])) + "\nEND"
            case Arithmetic(float() as left, operator, float() as right):
                return f"{self.typed(left)} {operator} {self.text(right)}"
            case Arithmetic(left, operator, right):
                return f"{self._operand(left)} {operator} {self._operand(right)}"
            case Call(function, (first, *others)):
                return dialect.call(function, [self.typed(first), *map(self.text, others)])
            case Clip():
                return self._clip(expression)
            case Chain(start, operator, terms):
                lines = [self.typed(start)]
                for term in terms:
                    if term.note:
                        lines.append(dialect.comment(term.note))
                    lines.append(f"{operator} {self.text(term.value)}")
                return indented("\n".join(lines))
            case Staircase(x, edges, values):
                return self._staircase(x, edges, values)
            case Walk():
                return "\n".join(_Cases(self, expression).lines())
        raise NotImplementedError(expression)

    def typed(self, expression: Expression) -> str:
        """One double among the results of a `CASE`, or at the start of a sum, keeps decimal arithmetic out."""
        return self.dialect.typed(expression) if isinstance(expression, float) else self.text(expression)

    def _arm(self, arm: Arm, is_last: bool) -> str:
        lead = f"WHEN {self.all_of(arm.tests)} THEN" if arm.tests else "ELSE"
        comment = f"  {self.dialect.comment(arm.note)}" if arm.note else ""
        return f"{lead} {self.typed(arm.then) if is_last else self.text(arm.then)}{comment}"

    def _test(self, test: Meets, among_others: bool) -> str:
        """True for the rows that meet the condition; false or NULL for the rest."""
        x, condition = self.names[test.x], test.condition
        if condition.only_missing:
            return f"{x} IS NULL" if condition.missing else "1 = 0"
        if condition.all_present:
            return "1 = 1" if condition.missing else f"{x} IS NOT NULL"
        if isinstance(condition, Levels):
            levels = [text for code in sorted(condition.codes) for text in self._level(condition.column, code)]
            if len(levels) == 1:
                inside = f"{x} {'<>' if condition.negated else '='} {levels[0]}"
            else:
                inside = f"{x} {'NOT IN' if condition.negated else 'IN'} ({', '.join(levels)})"
        else:
            ends = [(sign, cut) for sign, cut in ((">=", condition.low), ("<", condition.high)) if math.isfinite(cut)]
            inside = " AND ".join(f"{x} {sign} {self._cut(test.x, cut)}" for sign, cut in ends)
        if not condition.missing:
            return inside
        return f"({inside} OR {x} IS NULL)" if among_others else f"{inside} OR {x} IS NULL"

    def all_of(self, tests: Sequence[Meets]) -> str:
        return " AND ".join(self._test(test, len(tests) > 1) for test in tests)

    def _operand(self, expression: Expression) -> str:
        return f"({self.text(expression)})" if isinstance(expression, Arithmetic) else self.text(expression)

    def _cut(self, x: Variable, cut: float) -> str:
        if x.column and x.column.kind == "date":
            return self.dialect.moment(cut)
        return str(int(cut)) if cut == int(cut) and abs(cut) < 2**53 else self.dialect.number(float(cut))

    def _level(self, column: Column, code: int) -> list[str]:
        if (key := (column.name, code)) not in self._spellings:
            self._spellings[key] = self.dialect.spellings(column, column.levels[code])
        return self._spellings[key]

    def _reading(self, column: Column) -> str:
        reading = self.dialect.reading(column, source(self.dialect, column))
        if not column.ordered:
            return reading
        arms = [f"WHEN {text} THEN {code}" for code in range(len(column.levels)) for text in self._level(column, code)]
        return f"CASE {reading} {' '.join(arms)} END"

    def _clip(self, clip: Clip) -> str:
        x = self.text(clip.x)
        sides = (("greatest", "<", clip.low), ("least", ">", clip.high))
        limits = [(name, sign, self.text(end)) for name, sign, end in sides if end not in (-math.inf, math.inf)]
        if clip.fill is not None:
            arms = "".join(f" WHEN {x} {sign} {limit} THEN {limit}" for _, sign, limit in limits)
            return f"CASE WHEN {x} IS NULL THEN {self.text(clip.fill)}{arms} ELSE {x} END"
        for function, _, limit in limits:
            x = self.dialect.call(function, [x, limit])
        return x

    def _staircase(self, x: Variable, edges: Sequence[float], values: Sequence[float]) -> str:
        if not edges:
            return self.typed(values[0])
        size = 1
        while size * _MOST_ARMS < len(values):
            size *= _MOST_ARMS
        lines = ["CASE"]
        for start in range(0, len(values), size):
            stop = start + size
            group = self._staircase(x, edges[start : stop - 1], values[start:stop])
            lead = f"WHEN {self.names[x]} < {self._cut(x, edges[stop - 1])} THEN" if stop < len(values) else "ELSE"
            lines.append(f"{lead} {group}")
        return indented("\n".join(lines)) + "\nEND"


class _Cases:
    """A tree as nested `CASE`s.

    Of a split's two sides, one opens a new `CASE` in a `WHEN` arm, and the other supplies the remaining arms.
    Opening the side that nests less keeps the depth under the logarithm of the leaves. Where even that is too deep
    for the database, each `CASE` does the work of `stride` levels, by joining their tests with `AND`.
    """

    def __init__(self, printer: Printer, walk: Walk) -> None:
        self.printer, self.walk, self.tree = printer, walk, walk.tree
        self.nesting = _nesting(walk.tree)
        self.stride = math.ceil(self.nesting[0] / printer.dialect.deepest)

    def lines(self, index: int = 0, lead: str = "", indent: str = "", notes: Sequence[str] = ()) -> Iterator[str]:
        """The subtree at `index`, after the `lead` of its arm: `WHEN ... THEN` or `ELSE`."""
        printer = self.printer
        if self.nesting[index]:
            yield f"{indent}{lead}CASE{self._comment(notes)}"
            yield from self._arms(index, [], self.nesting[index] - self.stride, indent + "  ")
            yield f"{indent}END"
            return
        outcome = self.walk.outcome(index)
        text = printer.text(outcome) if lead.startswith("WHEN") else printer.typed(outcome)
        comment = self._comment([*notes, self.walk.note(index)])
        ending = "" if index else "\n"  # The column's name comes next.
        yield indent + lead + text.replace("\n", "\n" + indent) + comment + ending

    def _arms(self, index: int, given: list[Meets], deepest: int, indent: str) -> Iterator[str]:
        """The arms for the rows that meet the `given` tests. Each one's result may nest `deepest` levels."""
        tree, nesting = self.tree, self.nesting
        # The ELSE arm must end at a leaf. A WHEN arm may stop at a subtree that is shallow enough.
        while nesting[index] > (max(deepest, 0) if given else 0):
            left, place = tree.left.item(index), tree.column.item(index)
            opens_right = nesting[left + 1] < nesting[left]
            if nesting[left + 1] == nesting[left]:  # Name a set's levels, rather than excluding them.
                opens_right = tree.columns[place].splits_by_set
            opened, other = (left + 1, left) if opens_right else (left, left + 1)
            test = Meets(self.walk.inputs[place], tree.branch(index, opens_right))
            yield from self._arms(opened, [*given, test], deepest, indent)
            index = other
        lead = f"WHEN {self.printer.all_of(given)} THEN " if given else "ELSE "
        notes = [condition_text(test.condition) for test in given if test.condition.column.ordered]
        yield from self.lines(index, lead, indent, notes)

    def _comment(self, notes: Sequence[str]) -> str:
        text = "; ".join(filter(None, notes))
        return f"  {self.printer.dialect.comment(text)}" if text else ""


def _nesting(tree: Nodes) -> list[int]:
    """For each node, how many `CASE`s its subtree nests: its Strahler number, less one."""
    nesting = [0] * len(tree)
    for index in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        left = tree.left.item(index)
        low, high = sorted(nesting[left : left + 2])
        nesting[index] = max(low + 1, high)
    return nesting
