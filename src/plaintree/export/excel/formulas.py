"""An expression as the formulas of one row, which use only functions that Excel 2016 has.

Each variable, level of a tree and few lines of a scorecard get cells of their own, and nodes are looked up in tables.
So a formula neither grows nor nests with the model.
A gap is "", a level is its code, and a moment its microseconds.
"""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from plaintree.errors import PlaintreeError
from plaintree.export import clocks
from plaintree.export.excel.cells import DIGITS, MOST_ROWS, too_large
from plaintree.export.expression import (
    Arithmetic,
    Arm,
    Call,
    Case,
    Chain,
    Clip,
    DatePart,
    Expression,
    InputOfLeaf,
    Meets,
    Microseconds,
    NumberOfLeaf,
    Read,
    Staircase,
    Variable,
    Walk,
    WallClock,
    variables_of,
)
from plaintree.model import dates
from plaintree.model.columns import Column, Level
from plaintree.model.conditions import Levels
from plaintree.text import exact_text

#: Stands for the row's number in a formula. No user's text is ever part of one.
ROW = "~"
#: Stands for infinity, which a sheet lacks.
_HUGE = 1e307
#: The arms of a `Case` in one formula, which may nest 64 functions and hold 8,192 characters.
_ARMS_A_CELL = 16
_FUNCTIONS = {"floor": "INT", "mod": "MOD", "power": "POWER"}
#: Excel keeps a time to the millisecond, as days since the end of 1899.
MILLISECOND = dates.SECOND // 1000
SERIAL_OF_1970 = 25_569
#: Excel has no earlier dates, and takes 1900 for a leap year.
FIRST_DATE, _FIRST_SERIAL = datetime(1900, 3, 1), 61

#: DATE knows only years from 1900, so the year moves by whole cycles of the calendar: 400 years, or 146,097 days.
_DAY_IN_CYCLE = "DATE(MOD(LEFT(@,4),400)+2000,MID(@,6,2),MID(@,9,2))"
_DAYS = f"{_DAY_IN_CYCLE}+(INT(LEFT(@,4)/400)-5)*146097-{SERIAL_OF_1970}"
_SECONDS = f'({_DAYS})*86400+("0"&MID(@,12,2))*3600+("0"&MID(@,15,2))*60+("0"&MID(@,18,2))'
#: The marks and the length of an ISO date to the day, the minute, the second or the millisecond.
_MARKS = '"/"&MID(@,5,1)&MID(@,8,1)&MID(@,14,1)&MID(@,17,1)&MID(@,20,1)&LEN(@)&"/"'
_IS_ISO = f'AND(FIND({_MARKS},"/--10/--:16/--::19/--::.23/"),MONTH({_DAY_IN_CYCLE})=MID(@,6,2)*1)'
_FROM_TEXT = f'IF({_IS_ISO},({_SECONDS})*1000000+("0"&MID(@,21,3))*1000,NA())'
_FROM_SERIAL = f"IF(@<{_FIRST_SERIAL},NA(),ROUND((@-{SERIAL_OF_1970})*86400000,0)*1000)"
_DAY_AS_TEXT = 'IF(ISNUMBER(@),TEXT(YEAR(@),"0000-")&TEXT(MONTH(@),"00-")&TEXT(DAY(@),"00"),@)'


class WorkingColumn(NamedTuple):
    title: str
    formula: str


def cell_at(column: int) -> str:
    return f"${xl_col_to_name(column)}{ROW}"


class RowFormulas:
    """The `steps` fill the columns from `first` on. They read the `tables`, which are ranges by name."""

    def __init__(self, prediction: Variable, places: Mapping[str, int], first: int) -> None:
        """`places` has the sheet's column for each input, by name."""
        self.places, self.first = places, first
        self.steps: list[WorkingColumn] = []
        self.tables: dict[str, Sequence[Any]] = {}
        self.levels: dict[str, str] = {}  # the table of each categorical input
        self._taken: list[str] = []  # for each `Case`, the cell that counts to the arm which holds
        self._columns: dict[Variable, int] = {}
        self._last_input = -1
        for variable in variables_of([prediction]):
            self._step(variable.name, self.text(variable.value))
            self._columns[variable] = first + len(self.steps) - 1
            if variable.column:
                self._last_input = self._columns[variable]
        self.prediction = self.text(prediction)
        #: The column of a step whose input cannot be read, or 0.
        self.fault = "0"
        if self._last_input >= 0:
            self.fault = self._step("fault", f"SUMPRODUCT(MAX(ISERROR({self._inputs})*COLUMN({self._inputs})))")

    @property
    def fault_text(self) -> str:
        """A formula that names the input at `fault`."""
        return f'"Cannot read "&INDEX($1:$1,{self.fault})'

    def text(self, expression: Expression) -> str:
        text = self.text
        match expression:
            case float() | int():
                return self._number(expression)
            case Variable():
                return cell_at(self._columns[expression])
            case Read(column):
                return self._reading(column)
            case WallClock(moment):
                known = f"{text(moment)}<{text(clocks.known_until(expression))}"
                return (
                    f"IF(ISNUMBER({text(moment)}),IF({known},{text(clocks.shifted(expression))},NA()),{text(moment)})"
                )
            case DatePart(moment):
                return f'IF(ISNUMBER({text(moment)}),{text(clocks.part_code(expression))},"")'
            case Microseconds(moment):
                return text(moment)
            case Arithmetic(left, operator, right):
                return f"({text(left)}{operator}{text(right)})"
            case Call(function, arguments):
                return f"{_FUNCTIONS[function]}({','.join(map(text, arguments))})"
            case Clip(x, low, high, fill):
                value = text(x)
                clipped = f"MIN(MAX({value},{text(low)}),{text(high)})"
                return clipped if fill is None else f"IF(ISNUMBER({value}),{clipped},{text(fill)})"
            case Case((*arms, last)) if not last.tests:
                return self._arms(arms, last)
            case Chain(start, operator, terms):
                return operator.join([text(start), *(text(term.value) for term in terms)])
            case Staircase(x, edges, values):
                stair = f"MATCH({text(x)},{self._table('edges', [-_HUGE, *edges])},1)"
                return f"INDEX({self._table('stairs', values)},{stair})"
            case Walk():
                return self._walk(expression)
            case NumberOfLeaf(numbers):
                return self.of_leaf("number", numbers.clip(-_HUGE, _HUGE).tolist())
            case InputOfLeaf(places):
                return f"INDEX({self._inputs},{self.of_leaf('input', self._slots(places))})"
        raise NotImplementedError(expression)

    def of_leaf(self, title: str, values: Sequence[Any]) -> str:
        """The entry for the row's leaf, of `values` that have one for each node."""
        return f"INDEX({self._table(title, values)},{self._leaf})"

    def of_arm(self, case: int, title: str, values: Sequence[Any]) -> str:
        """The entry for the arm that holds, of `values` that have one for each. Cases are numbered from 0."""
        return f"INDEX({self._table(title, values)},{self._taken[case]})"

    @property
    def _inputs(self) -> str:
        return f"{cell_at(self.first)}:{cell_at(self._last_input)}"

    def _step(self, title: str, formula: str) -> str:
        self.steps.append(WorkingColumn(title, formula))
        return cell_at(self.first + len(self.steps) - 1)

    def _arms(self, arms: Sequence[Arm], last: Arm) -> str:
        """One step finds the arm that holds, and one its value. Each group of arms falls back on the next."""
        taken, value = str(len(arms) + 1), self.text(last.then)
        for start in reversed(range(0, len(arms), _ARMS_A_CELL)):
            group = list(enumerate(arms[start : start + _ARMS_A_CELL], start + 1))
            closing = ")" * len(group)
            tests = "".join(f"IF(AND({','.join(map(self._test, arm.tests))}),{place}," for place, arm in group)
            taken = self._step("line taken", tests + taken + closing)
            values = "".join(f"IF({taken}={place},{self.text(arm.then)}," for place, arm in group)
            value = self._step("its effect", values + value + closing)
        self._taken.append(taken)
        return value

    def _table(self, title: str, values: Sequence[Any]) -> str:
        if len(values) >= MOST_ROWS:
            raise too_large(f"one of its tables needs {len(values):,} rows")
        name = f"{title}_{len(self.tables) + 1}"
        self.tables[name] = values
        return name

    def _number(self, number: float) -> str:
        number = min(max(number, -_HUGE), _HUGE)
        if float(f"{number:.{DIGITS}g}") != number:  # A formula would drop the last digits, but a cell keeps them.
            return self._table("number", [number])
        text = exact_text(number).upper()
        return f"({text})" if number < 0 else text

    def _reading(self, column: Column) -> str:
        if column.levels:
            self.levels[column.name] = self._table("levels", level_cells(column))
        formula = _reading_formula(column, cell_at(self.places[column.name]), self.levels.get(column.name))
        if not column.ordered:
            return formula
        code = self._step(column.name, formula)
        return f'IF({code}=-1,"",{code})'

    def _test(self, test: Meets) -> str:
        x, condition = self.text(test.x), test.condition
        if condition.only_missing or condition.all_present:
            inside = str(condition.all_present).upper()
        elif isinstance(condition, Levels):
            codes = self._table("codes", sorted(condition.codes))
            inside = f"{'ISNA' if condition.negated else 'ISNUMBER'}(MATCH({x},{codes},0))"
        else:
            ends = [(cut, side) for cut, side in ((condition.low, 1), (condition.high, 0)) if math.isfinite(cut)]
            _check_cuts(condition.column, [cut for cut, _ in ends])
            inside = f"AND({','.join(f'GESTEP({x},{self.text(cut)})={side}' for cut, side in ends)})"
        return f"IF(ISNUMBER({x}),{inside},{str(condition.missing).upper()})"

    def _slots(self, places: np.ndarray) -> list[int]:
        """Where each of a tree's columns stands among the `_inputs`. A leaf takes the first."""
        slots = {place: self._columns[x] - self.first + 1 for place, x in self._walk_inputs.items()}
        return [slots.get(place, 1) for place in places.tolist()]

    def _walk(self, walk: Walk) -> str:
        """A step for each level of the tree gives the row of the next node. A leaf leads to itself."""
        tree, self._walk_inputs = walk.tree, walk.inputs
        for place in walk.inputs:
            _check_cuts(tree.columns[place], tree.threshold[tree.column == place].tolist())
        rows, sizes = np.arange(1, len(tree) + 1), np.diff(tree.set_start)
        left = self._table("left", np.where(tree.is_leaf, rows, tree.left + 1).tolist())
        slot = self._table("input", self._slots(tree.column))
        threshold = self._table("threshold", tree.threshold.clip(-_HUGE, _HUGE).tolist())
        gap = self._table("missing_right", (tree.missing_right & ~tree.is_leaf).astype(int).tolist())
        # >= takes numbers that share 15 digits for equal. LibreOffice's GESTEP does not.
        right = f"GESTEP(@x,INDEX({threshold},@node))"
        if len(tree.set_codes):  # A level's key is its node's start plus its code. The stride leaves room for -1.
            starts = np.where(sizes > 0, rows * (max(len(tree.columns[each].levels) for each in walk.inputs) + 1), 0)
            start = f"INDEX({self._table('set_start', starts.tolist())},@node)"
            keys = self._table("set_keys", [0, *(starts.repeat(sizes) + tree.set_codes).tolist()])
            right = f"IF({start}>0,IF(LOOKUP({start}+@x,{keys})={start}+@x,1,0),{right})"
        step = f"INDEX({left},@node)+IF(ISNUMBER(@x),{right},INDEX({gap},@node))"
        step = step.replace("@x", f"INDEX({self._inputs},INDEX({slot},@node))")
        self._leaf = "1"
        for depth in range(1, tree.depth + 1):
            self._leaf = self._step(f"depth {depth}", step.replace("@node", self._leaf))
        return self.text(walk.outcome(None))


def _check_cuts(column: Column, cuts: list[float]) -> None:
    for cut in cuts:
        if column.kind == "date" and math.isfinite(cut) and cut % MILLISECOND:
            raise PlaintreeError(
                f"Excel keeps times to the millisecond, but the model cuts column {column.name!r} at "
                f"{column.show(cut)}. Round that column to milliseconds, and fit again."
            )


def is_percent(column: Column) -> bool:
    """The model takes 12% as 12, and a cell holds it as 0.12."""
    return column.kind == "numeric" and column.spelling is not None and column.spelling.unit == "%"


def matches_as_text(column: Column) -> bool:
    """A sheet would merge numbers of too many digits."""
    return column.level_type == "text" or any(abs(float(level)) >= 10**DIGITS for level in column.levels)


def level_cells(column: Column) -> list[Level]:
    return list(map(str, column.levels)) if matches_as_text(column) else list(column.levels)


def _reading_formula(column: Column, cell: str, levels: str | None) -> str:
    """A formula for the cell as `Column.encode` gives it, but with "" for a gap and an error where that refuses.

    `levels` names the range of the `level_cells`. An unseen level gives -1, in an ordered column too.
    """
    if column.kind == "date":
        formula = f'IF(@="","",IF(ISTEXT(@),{_FROM_TEXT},{_FROM_SERIAL}))'
    elif column.kind == "numeric":
        formula = f'IF(@="","",IF(ISTEXT(@),NA(),{"ROUND(@*100,12)" if is_percent(column) else "@*1"}))'
    elif levels is None:
        formula = 'IF(ISBLANK(@),"",-1)'
    elif matches_as_text(column):  # MATCH and = would ignore case, and MATCH would take * and ? for wildcards.
        are_days = all(re.fullmatch(r"\d{4}-\d\d-\d\d", str(level)) for level in column.levels)
        text = _DAY_AS_TEXT if are_days else "@"
        formula = f'IF(ISBLANK(@),"",SUMPRODUCT(EXACT({text},{levels})*(ROW({levels})-1))-1)'
    elif column.level_type == "boolean":
        value = 'IF(ISTEXT(@),IF(LOWER(@)="true",1,IF(LOWER(@)="false",0,@*1)),@*1)'
        formula = f'IF(@="","",IFERROR(SUMPRODUCT(({levels}*1={value})*(ROW({levels})-1))-1,-1))'
    else:
        formula = f'IF(@="","",IFERROR(MATCH(@*1,{levels},0)-1,-1))'
    return formula.replace("@", cell)
