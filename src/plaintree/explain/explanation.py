"""Why one row gets its prediction: the row as it was given, and what the story of every kind of model has."""

import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.amounts import name_text, number_text, value_text
from plaintree.model.calibration import COVERAGE
from plaintree.model.columns import UNSEEN, Column, is_missing, show_level, text_level
from plaintree.model.conditions import Unusual
from plaintree.model.fitted import Model, target_text
from plaintree.model.kinds import implementation
from plaintree.model.rounding import to_digits
from plaintree.table.encode import find_columns
from plaintree.table.encoded import Table
from plaintree.table.examples import exposure_of
from plaintree.table.frames import Dates, Labels, as_frame, is_column, library_of
from plaintree.table.predictions import Predictions, encode_rows
from plaintree.text import SCREEN_WIDTH, aligned, wrapped

#: Digits of a product or a running total, so that a calculator gives the same prediction.
WORKING_DIGITS = 7
#: Characters of a reason before it wraps.
_REASON_WIDTH = 72


def one_row(model: Model, row: Any) -> Table:
    """Encode a dict, a sequence, a series or a one-row frame."""
    table = encode_rows(model, _as_rows(row))
    if table.n_rows != 1:
        raise PlaintreeError(f"This takes one row, not {table.n_rows:,}. Call it for each row.")
    return table


class Row:
    """A row's values in the columns that a model uses, by the column's name."""

    def __init__(self, model: Model, row: Any) -> None:
        self.given = _as_rows(row)
        self.table = one_row(model, self.given)
        self.encoded: dict[str, float] = {}
        self._strangers: dict[str, Any] = {}  # levels that the model does not know
        values, unusual = self.table.first_row(), dict[str, Literal["missing", "other"]]()
        for place in model.predictor.used:
            column, value = model.columns[place], values[place]
            self.encoded[column.name] = value
            # An ordered column encodes an unseen level as a gap.
            may_be_unseen = math.isnan(value) if column.ordered else column.splits_by_set and value == UNSEEN
            if may_be_unseen and not is_missing(label := self._label(model, place)):
                self._strangers[column.name], unusual[column.name] = label, "other"
            elif math.isnan(value):
                unusual[column.name] = "missing"
        self.unusual: Unusual = unusual

    def value(self, column: Column) -> Any:
        """A number, a datetime or a level; None for a gap."""
        if column.name in self.unusual:
            return self._strangers.get(column.name)
        return column.decode(self.encoded[column.name])

    def text(self, column: Column) -> str:
        if column.name in self._strangers:
            remark = "rare or unseen in training" if column.has_other else "unseen in training"
            return f"{show_level(text_level(self._strangers[column.name]))} ({remark})"
        return "missing" if column.name in self.unusual else value_text(column, self.encoded[column.name])

    def _label(self, model: Model, place: int) -> Any:
        """A label as the caller gave it."""
        frame = as_frame(self.given)
        values = frame.values(find_columns(frame, model.columns, [place], model.named)[place], True)
        if isinstance(values, Labels):
            return [*values.labels, None][values.codes[0]]
        if isinstance(values, Dates):
            micros = values.micros.item()
            return None if math.isnan(micros) else Column("", "date", zoned=values.zoned).decode(micros)
        return values.values.item()


def _as_rows(row: Any) -> Any:
    """`row` as something that `encode_rows` takes."""
    if isinstance(row, Mapping) or not is_column(row) or len(getattr(row, "shape", ())) > 1:
        return row
    if library_of(row) == "pandas" and row.index.tolist() != list(range(len(row))):
        return row.to_dict()
    if hasattr(row, "_asdict"):
        return row._asdict()
    is_nested = len(row) and (is_column(first := next(iter(row))) or isinstance(first, Mapping))
    return row if is_nested else [list(row)]


class Move(NamedTuple):
    """One row of the printed working."""

    reason: str
    change: str
    running: str


class Explanation(ABC):
    """Why one row gets its prediction. Printing it tells the story."""

    def __init__(self, model: Model, row: Any, coverage: float) -> None:
        self._model, self._coverage, self._row = model, coverage, Row(model, row)
        self._amounts = model.amounts
        self._predictions = Predictions.of(model, self._row.table)
        self.prediction: float = self._predictions.values.item()

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """None where too few rows were held out. For a rate it is on the total over the row's exposure."""
        if not self._model.has_interval(self._coverage):
            return None
        low, high = self._predictions.interval(self._coverage, self._exposure)[0].tolist()
        return low, high

    @cached_property
    def contributions(self) -> dict[str, float]:
        """By input column, those that are not zero, largest first."""
        values = self.contributions_of(self._model, self._row.table, 1)[0, :-1]
        order = np.argsort(-abs(values), kind="stable")
        return {self._model.columns[place].name: values.item(place) for place in order if values[place]}

    def text(self, trace: bool = False, contributions: bool = False) -> str:
        """`trace` adds each test that the row met or failed, and `contributions` what each column adds."""
        parts = [textwrap.fill(self._opening(), SCREEN_WIDTH), _moves_text(self._moves()), self._closing()]
        if trace:
            parts.append(self._trace())
        if contributions:
            parts.append(self._contributions_text())
        return "\n\n".join(filter(None, parts))

    def as_dict(self) -> dict[str, Any]:
        """For JSON."""
        facts = {"prediction": self.prediction, "interval": self.interval}
        return facts | self._facts() | {"contributions": self.contributions}

    def __repr__(self) -> str:
        return self.text()

    @staticmethod
    @abstractmethod
    def contributions_of(model: Model, table: Table, threads: int) -> np.ndarray:
        """An (n, inputs + 1) array whose rows add up to the predictions. The base value is last.

        The parts of a date count towards that date.
        """

    @abstractmethod
    def _moves(self) -> list[Move]:
        """From where every row starts to this row's prediction."""

    @abstractmethod
    def _support(self) -> str:
        """What stands behind the prediction, as the end of a sentence."""

    @abstractmethod
    def _closing(self) -> str: ...

    @abstractmethod
    def _trace(self) -> str: ...

    @abstractmethod
    def _facts(self) -> dict[str, Any]: ...

    @cached_property
    def _exposure(self) -> np.ndarray | None:
        return exposure_of(self._model, self._row.given)

    def _opening(self) -> str:
        model, amounts = self._model, self._amounts
        subject = target_text(model) if amounts.probability else f"predicted {target_text(model)}"
        opening = f"{subject[0].upper()}{subject[1:]}" if amounts.probability else f"The {subject}"
        opening += f" is {amounts.value(self.prediction)}"
        is_later = self._predictions.is_later
        remark = " The row is dated after training." * (is_later is not None and bool(is_later.any()))
        if self.interval is None or amounts.probability:  # The outcome is yes or no, whatever its interval.
            return f"{opening}, {self._support()}.{remark}"
        interval = f"{100 * self._coverage:g}% interval of {amounts.span(*self.interval)}"
        if model.exposure is None:
            return f"{opening}, with a {interval}, {self._support()}.{remark}"
        exposure = 1.0 if self._exposure is None else self._exposure.item()
        opening += f", {self._support()}. For an exposure of {number_text(exposure)}, the expected total is "
        return f"{opening}{amounts.value(self.prediction * exposure)}, with a {interval}.{remark}"

    def _slope_reason(self, column: Column, counted_as: float, slope: str, count: float) -> str:
        """As in `area is 4,000, counted as 3,100: +55 for each 1 above 1,500, 1,600 times`."""
        reason = f"{name_text(column)} is {self._row.text(column)}"
        if column.name in self._row.unusual:
            return reason
        if counted_as != self._row.encoded[column.name]:
            reason += f", counted as {value_text(column, counted_as)}"
        return f"{reason}: {slope}, {'once' if count == 1 else f'{number_text(working(count))} times'}"

    def _contributions_text(self) -> str:
        amounts = self._amounts
        base = self.prediction - sum(self.contributions.values())
        names = {column.name: name_text(column) for column in self._model.inputs}
        rows = [["", names[name], amounts.change(amounts.rounded(x))] for name, x in self.contributions.items()]
        heading = f"Contributions, from a base of {amounts.exact(amounts.rounded(base))}:"
        return "\n".join([heading, *aligned(rows, "<<>")]) if rows else "No column contributes."


def explain_row(model: Model, row: Any, coverage: float = COVERAGE) -> Explanation:
    """Explain a row given as a dict, a sequence or a one-row frame."""
    return implementation(Explanation, model.settings.model)(model, row, coverage)


def contributions(model: Model, X: Any, threads: int = 1) -> np.ndarray:
    """What each input adds to each prediction, and last the base value."""
    explanation = implementation(Explanation, model.settings.model)
    return explanation.contributions_of(model, encode_rows(model, X, threads), threads)


def working(number: float, scale: float = 0.0) -> float:
    """A step of a calculation, to the digits worth copying: its own, or those of `scale` where that is smaller."""
    return to_digits(number, WORKING_DIGITS, min(abs(number), scale or abs(number), 10.0 ** (WORKING_DIGITS - 1)))


def _moves_text(moves: list[Move]) -> str:
    rows = []
    for move in moves:
        *first, last = wrapped(move.reason, _REASON_WIDTH, "  ", "      ")
        rows += [*([line, "", ""] for line in first), [last, move.change, move.running]]
    return "\n".join(aligned(rows, "<>>")) if len(rows) > 1 else ""
