"""A tree as a Python function that needs only the standard library."""

import builtins
import inspect
import keyword
import math
import re
import unicodedata
from collections.abc import Iterator

from plaintree.export import readers
from plaintree.export.branches import tested_branch
from plaintree.model import dates
from plaintree.model.columns import Column
from plaintree.model.fitted import Model
from plaintree.model.rules import Condition, Range, formula_of
from plaintree.model.tree import Tree
from plaintree.text import counted

#: Each import, after a pattern for the code that needs it.
_IMPORTS = {
    r"\bmath\.": "import math",
    r"\bdatetime\.": "from datetime import date, datetime, time, timezone",
    r"\bNumber\b": "from numbers import Number",
    r"\bAny\b": "from typing import Any",
}
_TAKEN = {"row", "math", "datetime", "timezone", *keyword.kwlist, *vars(builtins)}


def to_python(model: Model) -> str:
    """The source of a module that defines `predict(row: dict) -> float`."""
    tree = model.tree
    columns = [tree.columns[place] for place in tree.used]
    names = _variables(columns)
    calls = {column.name: _call(column) for column in columns}
    needed = [call.partition("(")[0] for call in calls.values()] + ["_value"] * bool(calls)
    needed += ["_clip"] * (tree.formulas is not None)
    sources = [inspect.getsource(getattr(readers, name)) for name in dict.fromkeys(needed)]
    carried = re.sub(r"  # (type|noqa):.*", "", "".join(f"\n\n{source}" for source in sources))
    imports = [f"{line}\n" for pattern, line in _IMPORTS.items() if re.search(pattern, carried)]
    lines = [
        f'"""A regression tree of {counted(len(tree.leaves), "leaf")}, exported by plaintree."""',
        "\n" * bool(imports) + "".join(imports),
        "",
        "def predict(row: dict) -> float:",
        '    """The prediction for one row, given by column name. None and NaN are missing values."""',
        f"    # Target: {model.target.name!r}",
        *(f"    {names[name]} = {call}" for name, call in calls.items()),
        *_statements(tree, names),
        carried,
    ]
    return "\n".join(lines)


def _variables(columns: list[Column]) -> dict[str, str]:
    """A distinct variable for each column, as near to its name as Python allows."""
    names, taken = {}, set(_TAKEN)
    for column in columns:
        letters = unicodedata.normalize("NFKC", column.name)  # Python compares names in this form.
        stem = re.sub("_+", "_", "".join(c if f"x{c}".isidentifier() else "_" for c in letters)).strip("_")
        stem = stem if stem.isidentifier() else f"x{stem}"
        name, count = stem, 1
        while name in taken:
            name = f"{stem}_{(count := count + 1)}"
        taken.add(name)
        names[column.name] = name
    return names


def _call(column: Column) -> str:
    if column.kind == "date":
        return f"_date(row, {column.name!r}{', zoned=True' * column.zoned})"
    if column.kind == "numeric":
        return f"_number(row, {column.name!r})"
    if column.level_type == "text":
        return f"_text(row, {column.name!r})"
    return f"_code(row, {column.name!r}{', boolean=True' * (column.level_type == 'boolean')})"


def _statements(tree: Tree, names: dict[str, str]) -> Iterator[str]:
    """One side of each split returns inside an `if`, and the other follows it."""
    waiting = [(0, "    ")]
    while waiting:
        index, indent = waiting.pop()
        if (left := tree.left.item(index)) < 0:
            about = f"node {tree.number[index]}" if tree.used else f"always {tree.show_value(tree.value[0])}"
            rows = counted(tree.n_rows.item(index), "row")
            yield f"{indent}return {_outcome(tree, names, index, indent)}  # {about} ({rows})"
            continue
        condition = tested_branch(tree, index, False)
        if isinstance(condition, Range) or not condition.negated:
            inside, after = left, left + 1
        else:
            condition, inside, after = tested_branch(tree, index, True), left + 1, left
        yield f"{indent}if {_test(condition, names[condition.column.name])}:"
        waiting += [(after, indent), (inside, indent + "    ")]


def _test(condition: Condition, x: str) -> str:
    """A test for a branch that is an upper bound, or a set of levels."""
    column = condition.column
    if isinstance(condition, Range):
        if condition.all_present:
            return "True" if condition.missing else f"{x} is not None"
        bound = _moment(condition.high, column.zoned) if column.kind == "date" else repr(condition.high)
        return f"{x} is None or {x} < {bound}" if condition.missing else f"{x} is not None and {x} < {bound}"
    levels = [repr(level) for level in [*condition.levels, *[None] * condition.missing]]
    if not levels:
        return "False"
    if len(levels) == 1:
        return f"{x} {'is' if condition.missing else '=='} {levels[0]}"
    return f"{x} in {{{', '.join(levels)}}}"


def _moment(micros: float, zoned: bool) -> str:
    return repr(dates.to_datetime(micros, zoned)).replace("datetime.", "")


def _outcome(tree: Tree, names: dict[str, str], index: int, indent: str) -> str:
    if (formula := formula_of(tree, index)) is None:
        return repr(tree.value.item(index))
    total = repr(formula.intercept)
    for term in formula.terms:
        x = f"_clip({names[term.column.name]}, {_bounds(term.low, term.high)}, fill={term.fill!r})"
        total += f"\n{indent}    {'-' if term.slope < 0 else '+'} {abs(term.slope)!r} * {x}"
    return f"_clip(\n{indent}    {total},\n{indent}    {_bounds(formula.floor, formula.ceiling)},\n{indent})"


def _bounds(*bounds: float) -> str:
    return ", ".join(repr(x) if math.isfinite(x) else repr(x).replace("inf", "math.inf") for x in bounds)
