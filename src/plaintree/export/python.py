"""A model as a Python function that needs only the standard library."""

import builtins
import inspect
import keyword
import math
import re
from collections.abc import Iterator
from zoneinfo import ZoneInfo

from plaintree.export import readers
from plaintree.export.build import statement_of, title_of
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
    Read,
    Variable,
    Walk,
    WallClock,
    identifiers,
    variables_of,
)
from plaintree.model import dates
from plaintree.model.columns import Column
from plaintree.model.conditions import Levels, Range, condition_text
from plaintree.model.fitted import Model

#: Each import, by the module and the names that it may bring.
_IMPORTS = {
    "datetime": ("date", "datetime", "time", "timedelta", "timezone"),
    "numbers": ("Number",),
    "typing": ("Any",),
    "zoneinfo": ("ZoneInfo",),
}
_RESERVED = {"row", "math", "datetime", "timedelta", "timezone", "ZoneInfo", *keyword.kwlist, *vars(builtins)}
_INDENT = "    "


def to_python(model: Model) -> str:
    """The source of a module that defines `predict(row: dict) -> float`."""
    *steps, prediction = variables_of([statement_of(model).prediction])
    printer = _SourcePrinter(identifiers(steps, _RESERVED))
    body = [line for variable in steps for line in printer.assignment(variable)]
    body += printer.returned(prediction)
    carried = "".join(f"\n\n{inspect.getsource(getattr(readers, name))}" for name in sorted(printer.readers))
    carried = re.sub(r"  # (type|noqa):.*", "", carried)
    opening = "\n".join(_imports({*re.findall(r"\w+", carried), *printer.imported}))
    lines = [
        f"# {title_of(model)}",
        *(f"\n{block}" for block in (opening, "\n".join(printer.constants)) if block),
        "\n",
        "def predict(row: dict) -> float:",
        '    """The prediction for one row, given by column name. None and NaN are missing values."""',
        *(line and _INDENT + line for line in body),
        carried,
    ]
    # On a file's first two lines, a comment that held "coding:" would name its encoding.
    return '"""A model, as a function of one row."""\n\n' + "\n".join(lines)


def _imports(words: set[str]) -> Iterator[str]:
    if "math" in words:
        yield "import math"
    for module, names in _IMPORTS.items():
        if needed := [name for name in names if name in words]:
            yield f"from {module} import {', '.join(needed)}"


class _SourcePrinter:
    """Notes the readers, imports and constants that the printed code needs."""

    def __init__(self, names: dict[Variable, str]) -> None:
        self.names = names
        self.readers: set[str] = set()
        self.imported: set[str] = set()
        self.constants: list[str] = []

    def assignment(self, variable: Variable) -> Iterator[str]:
        name, value = self.names[variable], variable.value
        if not isinstance(value, Chain):
            yield f"{name} = {self.text(value)}"
            return
        yield f"# {variable.note}"
        yield f"{name} = {self.text(value.start)}"
        for term in value.terms:
            yield from ("", f"# {term.note}")
            assert isinstance(term.value, Case)
            yield from self._arms(term.value.arms, f"{name} {value.operator}=")
        yield ""

    def _arms(self, arms: tuple[Arm, ...], lead: str) -> Iterator[str]:
        for arm in arms:
            step = f"{lead} {self.text(arm.then)}" + f"  # {arm.note}" * bool(arm.note)
            if arm.tests:
                yield from (f"{'if' if arm is arms[0] else 'elif'} {self._all(arm.tests)}:", _INDENT + step)
            else:
                yield from [step] if arm is arms[0] else ["else:", _INDENT + step]

    def returned(self, variable: Variable) -> Iterator[str]:
        if isinstance(variable.value, Walk):
            yield from self._walk(variable.value)
        else:
            yield f"return {self.text(variable.value)}  # {variable.note}"

    def text(self, expression: Expression) -> str:
        match expression:
            case float() | int():
                return repr(expression) if math.isfinite(expression) else f"float('{expression}')"
            case Variable():
                return self.names[expression]
            case Read(column):
                return self._reading(column)
            case WallClock(moment, zone):
                return f"{self.names[moment]} and {self.names[moment]}.astimezone({self._zone(zone)})"
            case DatePart(moment, name, column):
                x = self.names[moment]
                code = {"weekday": f"{x}.weekday()", "month": f"{x}.month - 1", "hour": f"{x}.hour"}[name]
                return f"{x} and {column.levels!r}[{code}]" if column.levels else f"{x} and {code}"
            case Microseconds(moment):
                return self._call("_microseconds", self.names[moment])
            case Arithmetic(left, operator, right):
                return f"{self._operand(left)} {operator} {self._operand(right)}"
            case Call("power", (base, exponent)):
                return f"{self._operand(base)} ** {self._operand(exponent)}"
            case Clip(x, low, high, None) if low == -math.inf or high == math.inf:
                function, limit = ("min", high) if low == -math.inf else ("max", low)
                return f"{function}({self.text(x)}, {self.text(limit)})"
            case Clip(x, low, high, fill):
                filled = [] if fill is None else [f"fill={self.text(fill)}"]
                return self._call("_clip", *map(self.text, (x, low, high)), *filled)
            case Chain(start, operator, terms):
                return f"\n{_INDENT}{operator} ".join(map(self.text, (start, *(term.value for term in terms))))
        raise NotImplementedError(expression)

    def _operand(self, expression: Expression) -> str:
        return f"({self.text(expression)})" if isinstance(expression, Arithmetic) else self.text(expression)

    def _call(self, reader: str, *arguments: str) -> str:
        self.readers.add(reader)
        return f"{reader}({', '.join(arguments)})"

    def _reading(self, column: Column) -> str:
        options = []
        if column.kind == "date":
            reader, options = "_date", ["zoned=True"] * column.zoned
        elif column.kind == "numeric":
            reader = "_hours" if column.duration else "_number"
            self.readers.add("_number")
        elif column.level_type == "text":
            reader = "_text"
        else:
            reader, options = "_code", ["boolean=True"] * (column.level_type == "boolean")
        self.readers.add("_value")
        reading = self._call(reader, "row", repr(column.name), *options)
        if not column.ordered:
            return reading
        ranks = f"_RANKS_{len(self.constants) + 1}"
        by_level = {level: rank for rank, level in enumerate(column.levels)}
        self.constants.append(f"{ranks} = {by_level!r}")
        return f"{ranks}.get({reading})"

    def _zone(self, zone: str) -> str:
        rules = dates.tzinfo_of(zone)
        if isinstance(rules, ZoneInfo):
            self.imported.add("ZoneInfo")
            return f"ZoneInfo({rules.key!r})"
        self.imported |= {"timezone", "timedelta"}
        return repr(rules).replace("datetime.", "")

    def _walk(self, walk: Walk) -> Iterator[str]:
        """One side of each split returns inside an `if`, and the other follows it."""
        tree, waiting = walk.tree, [(0, "")]
        while waiting:
            index, indent = waiting.pop()
            if (left := tree.left.item(index)) < 0:
                outcome = f"return {self.text(walk.outcome(index))}  # {walk.note(index)}"
                yield from (indent + line for line in outcome.split("\n"))
                continue
            column = tree.columns[tree.column.item(index)]
            right = column.splits_by_set  # That side names its levels, rather than excluding them.
            condition = tree.branch(index, right)
            note = f"  # {condition_text(condition)}" if column.ordered else ""
            yield f"{indent}if {self._test(Meets(walk.inputs[tree.column.item(index)], condition))}:{note}"
            inside, after = (left + 1, left) if right else (left, left + 1)
            waiting += [(after, indent), (inside, indent + _INDENT)]

    def _all(self, tests: tuple[Meets, ...]) -> str:
        if len(tests) == 1:
            return self._test(tests[0])
        return " and ".join(f"({self._test(test)})" for test in tests)

    def _test(self, test: Meets) -> str:
        x, condition = self.names[test.x], test.condition
        if condition.only_missing:
            return f"{x} is None" if condition.missing else "False"
        if condition.all_present:
            return "True" if condition.missing else f"{x} is not None"
        if isinstance(condition, Levels):
            lists_gap = condition.missing != condition.negated  # To let a gap in, or under `not in` to keep it out.
            levels = [*condition.levels, None] if lists_gap else condition.levels
            if len(levels) == 1:
                return f"{x} {'!=' if condition.negated else '=='} {levels[0]!r}"
            return f"{x} {'not in' if condition.negated else 'in'} {{{', '.join(map(repr, levels))}}}"
        inside = self._inside(x, condition)
        return f"{x} is None or {inside}" if condition.missing else f"{x} is not None and {inside}"

    def _inside(self, x: str, span: Range) -> str:
        def end(cut: float) -> str:
            if span.column.kind == "date":
                return repr(dates.to_datetime(cut, span.column.zoned)).replace("datetime.", "")
            return repr(int(cut) if span.column.ordered else float(cut))

        if span.high == math.inf:
            return f"{x} >= {end(span.low)}"
        return f"{x} < {end(span.high)}" if span.low == -math.inf else f"{end(span.low)} <= {x} < {end(span.high)}"
