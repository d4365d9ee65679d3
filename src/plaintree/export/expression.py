"""The small language in which a model is stated once, for every export to print.

Numbers are doubles, and each operation is done in the order given, so that an export rounds as `predict` does.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from plaintree.model.columns import Column
from plaintree.model.conditions import Condition

#: PostgreSQL keeps 63 bytes of a name. This leaves room for a prefix and a count.
_LONGEST_NAME = 48


@dataclass(frozen=True, eq=False)
class Variable:
    """A value that is worked out once, under a name."""

    name: str
    value: "Expression"
    column: Column | None = None  # set where it holds a value of that column
    note: str = ""

    @cached_property
    def needs(self) -> list["Variable"]:
        """The variables that its value mentions."""
        return list(dict.fromkeys(_mentioned(self.value)))

    @cached_property
    def stage(self) -> int:
        """Variables of one stage need only those of earlier ones."""
        return 1 + max((other.stage for other in self.needs), default=0)


@dataclass(frozen=True)
class Read:
    """The row's value, as `Column.encode` understands it. A level of an ordered column gives its code."""

    column: Column


@dataclass(frozen=True)
class WallClock:
    """A moment in UTC, as the clocks of a time zone show it."""

    moment: Variable
    zone: str


@dataclass(frozen=True)
class DatePart:
    """The value of a `column` that is a part of a date."""

    moment: Variable
    name: Literal["weekday", "month", "hour"]
    column: Column


@dataclass(frozen=True)
class Microseconds:
    """A moment as a number, counted from 1970."""

    moment: Variable


@dataclass(frozen=True)
class Meets:
    x: Variable
    condition: Condition


@dataclass(frozen=True)
class Arm:
    """`then` where all the `tests` hold. With none, it always does."""

    tests: tuple[Meets, ...]
    then: "Expression"
    note: str = ""


@dataclass(frozen=True)
class Case:
    """The first of the `arms` that holds. Unless the last has no tests, a row may get no result."""

    arms: tuple[Arm, ...]

    @staticmethod
    def either(test: Meets, then: "Expression", otherwise: "Expression") -> "Case":
        return Case((Arm((test,), then), Arm((), otherwise)))


@dataclass(frozen=True)
class Arithmetic:
    left: "Expression"
    operator: Literal["+", "-", "*", "/"]
    right: "Expression"


@dataclass(frozen=True)
class Call:
    function: Literal["floor", "mod", "power", "sqrt", "least", "greatest"]
    arguments: tuple["Expression", ...]


@dataclass(frozen=True)
class Clip:
    """`x` held between two limits, which may be infinite; or `fill`, if that is given and `x` is missing."""

    x: "Expression"
    low: "Expression"
    high: "Expression"
    fill: "Expression | None" = None


@dataclass(frozen=True)
class Operand:
    value: "Expression"
    note: str = ""


@dataclass(frozen=True)
class Chain:
    """A sum or a product, from left to right."""

    start: "Expression"
    operator: Literal["+", "*"]
    terms: tuple[Operand, ...]


@dataclass(frozen=True)
class Staircase:
    """`values[i]`, where `x` reaches `i` of the ascending `edges`."""

    x: Variable
    edges: Sequence[float]
    values: Sequence[float]


class Nodes(Protocol):
    """What a printer reads of a tree. `plaintree.tree.model.Tree` says what each of these means."""

    columns: tuple[Column, ...]
    column: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    set_start: np.ndarray
    set_codes: np.ndarray
    is_leaf: np.ndarray
    left: np.ndarray
    used: list[int]
    depth: int

    def __len__(self) -> int: ...

    def branch(self, index: int, right: bool) -> Condition: ...


@dataclass(frozen=True)
class Walk:
    """The outcome of the leaf that a row reaches.

    A printer that nests tests asks for the `outcome` of each leaf's index. One that looks nodes up in tables asks
    for that of None, which is one expression for all leaves, in terms of `NumberOfLeaf` and `InputOfLeaf`.
    """

    tree: Nodes
    inputs: Mapping[int, Variable]  # by the place of each used column
    outcome: Callable[[int | None], "Expression"]
    note: Callable[[int], str]


@dataclass(frozen=True, eq=False)
class NumberOfLeaf:
    numbers: np.ndarray  # one for each node


@dataclass(frozen=True, eq=False)
class InputOfLeaf:
    places: np.ndarray  # for each node, a key of the walk's inputs


#: An int is a count, such as a node's number, and is printed as a whole number.
Expression = (
    float
    | Variable
    | Read
    | WallClock
    | DatePart
    | Microseconds
    | Case
    | Arithmetic
    | Call
    | Clip
    | Chain
    | Staircase
    | Walk
    | NumberOfLeaf
    | InputOfLeaf
)


def variables_of(results: Iterable[Variable]) -> list[Variable]:
    """The `results` and all that they need, in an order in which they can be worked out."""
    found = dict.fromkeys(results)
    waiting = list(found)
    for variable in waiting:
        new = [other for other in variable.needs if other not in found]
        found.update(dict.fromkeys(new))
        waiting += new
    return sorted(found, key=lambda variable: variable.stage)


def columns_read(variables: Iterable[Variable]) -> list[Column]:
    return [variable.value.column for variable in variables if isinstance(variable.value, Read)]


def identifiers(variables: Iterable[Variable], reserved: Collection[str] = ()) -> dict[Variable, str]:
    """A word for each variable, as near to its name as a program allows. No two differ only in case."""
    words, taken = {}, set()
    for variable in variables:
        letters = unicodedata.normalize("NFKC", variable.name)  # Python compares names in this form.
        stem = "".join(letter if f"x{letter}".isidentifier() else "_" for letter in letters)
        stem = re.sub("_+", "_", stem.encode()[:_LONGEST_NAME].decode(errors="ignore")).strip("_")
        stem = stem if stem.isidentifier() else f"x{stem}"
        word, count = stem, 1
        while word in reserved or word.casefold() in taken:
            count += 1
            word = f"{stem}_{count}"
        taken.add(word.casefold())
        words[variable] = word
    return words


def _mentioned(part: Any) -> Iterator[Variable]:
    if isinstance(part, Variable):
        yield part
    elif isinstance(part, Walk):
        yield from part.inputs.values()
    elif isinstance(part, tuple):
        for each in part:
            yield from _mentioned(each)
    elif is_dataclass(part) and not isinstance(part, Column):
        for field in fields(part):
            yield from _mentioned(getattr(part, field.name))
