"""The sheet `Predict`: input columns, then the results, then the hidden steps between them."""

import math
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from xlsxwriter import Workbook
from xlsxwriter.utility import xl_range_abs

from plaintree.errors import PlaintreeError
from plaintree.export.build import statement_of
from plaintree.export.excel.cells import HEADER, LONGEST_FORMULA, MOST_COLUMNS, Exact, too_large, write_cell
from plaintree.export.excel.formulas import (
    FIRST_DATE,
    MILLISECOND,
    ROW,
    SERIAL_OF_1970,
    RowFormulas,
    cell_at,
    is_percent,
    matches_as_text,
)
from plaintree.export.excel.sheets import Result, Sheets
from plaintree.model import dates
from plaintree.model.columns import (
    BOOLEANS,
    Column,
    as_float,
    is_missing,
    is_number_type,
    text_level,
)
from plaintree.model.fitted import Model
from plaintree.model.rounding import shifted
from plaintree.table.encode import find_columns
from plaintree.table.frames import Frame, as_frame, labels_of
from plaintree.table.predictions import Predictions, predict

#: Rows of `X`. Each takes a few dozen formulas, and a larger workbook is slow to open.
MOST_GIVEN_ROWS = 50_000
#: Rows that have formulas, at least; and empty ones after those of `X`, at least.
_FEWEST_ROWS, _SPARE_ROWS = 1_000, 100
#: Rows that are printed, at least. The rest would be twenty empty pages.
_PRINTED_ROWS = 30
_INPUT = {"align": "center", "bg_color": "#FFFBE6", "border": 1, "border_color": "#E3E3E3"}
_RESULT_HEADER = {**HEADER, "bg_color": "#1F6F5C"}


Cell = str | float | datetime | None


class _Input(NamedTuple):
    name: str
    column: Column | None  # None where the model does not read it
    cells: Sequence[Cell]


class PredictSheet:
    def __init__(self, sheets: Sheets, X: Any) -> None:
        model, titles = sheets.model, ("prediction", *sheets.titles)
        self.inputs, self.predictions = _given(model, X, titles)
        self.n_given = len(self.predictions.values) if self.predictions else 0
        places = {each.column.name: place for place, each in enumerate(self.inputs) if each.column}
        self.formulas = RowFormulas(statement_of(model).prediction, places, len(self.inputs) + len(titles))
        stored = list(map(Exact, self.predictions.values.tolist())) if self.predictions else []
        self.results = [Result("prediction", self.formulas.prediction, "NA()", stored, 16, sheets.prediction_format())]
        self.results += sheets.results(self.formulas, self.predictions)
        self._check_size()

    def write(self, book: Workbook) -> None:
        sheet = book.add_worksheet("Predict")
        n_rows = max(self.n_given + _SPARE_ROWS, _FEWEST_ROWS) if self.inputs else 1
        for place, each in enumerate(self.inputs):
            self._write_input(book, sheet, place, each, n_rows)
        for place, result in enumerate(self.results, len(self.inputs)):
            self._write_result(book, sheet, place, result, n_rows)
        first, steps = self.formulas.first, self.formulas.steps
        for place, step in enumerate(steps, first):
            write_cell(sheet, 0, place, step.title)
            for row in range(1, n_rows + 1):  # Without a stored result, every program calculates one.
                sheet.write_formula(row, place, step.formula.replace(ROW, str(row + 1)), None, "")
        sheet.set_column(first, first + len(steps) - 1, None, None, {"hidden": True, "level": 1})
        sheet.set_column(first + len(steps), first + len(steps), None, None, {"collapsed": True})
        sheet.freeze_panes(1, 0)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.repeat_rows(0)
        sheet.print_area(0, 0, max(self.n_given, _PRINTED_ROWS), first - 1)
        self._write_tables(book)

    def _check_size(self) -> None:
        formulas = self.formulas
        if max(formulas.first + len(formulas.steps), len(formulas.tables)) >= MOST_COLUMNS:
            raise too_large(f"it needs more than {MOST_COLUMNS:,} columns")
        texts = [step.formula for step in formulas.steps] + [self._guarded(each, True) for each in self.results]
        if max(len(text.replace(ROW, str(2 * MOST_GIVEN_ROWS))) for text in texts) >= LONGEST_FORMULA:
            raise too_large(f"a formula would be longer than {LONGEST_FORMULA:,} characters")

    def _guarded(self, result: Result, blank_if_empty: bool) -> str:
        formula = f"IF({self.formulas.fault}>0,{result.at_fault},{result.formula})"
        if not blank_if_empty or not self.inputs:
            return formula
        return f'IF(COUNTA({cell_at(0)}:{cell_at(len(self.inputs) - 1)})=0,"",{formula})'

    def _write_result(self, book: Workbook, sheet: Any, place: int, result: Result, n_rows: int) -> None:
        title, is_text = result.title, result.number_format == "General" and result.title != "prediction"
        while any(each.name == title for each in self.inputs):
            title += "_"
        side = {"align": "left" if is_text else "right", "indent": 1}
        look = book.add_format({"num_format": result.number_format, "bold": result.title == "prediction", **side})
        sheet.set_column(place, place, result.width)
        write_cell(sheet, 0, place, title, book.add_format({**_RESULT_HEADER, **side}))
        for row in range(n_rows):
            is_given = row < self.n_given
            # A row of `X` that has only gaps is still a row.
            only_gaps = is_given and all(each.cells[row] is None for each in self.inputs)
            formula = self._guarded(result, not only_gaps).replace(ROW, str(row + 2))
            sheet.write_formula(row + 1, place, formula, look, result.stored[row] if is_given else "")

    def _write_input(self, book: Workbook, sheet: Any, place: int, given: _Input, n_rows: int) -> None:
        column, number_format = given.column, _input_format(given)
        style = _INPUT if column else {"align": "center"}
        look = book.add_format({"num_format": number_format, **style})
        shown = [
            cell for cell in (*given.cells[:_FEWEST_ROWS], *(column.levels if column else ())) if isinstance(cell, str)
        ]
        width = max(len(given.name), len(number_format), 8, *map(len, shown))
        sheet.set_column(place, place, min(width + 3, 40))
        write_cell(sheet, 0, place, given.name, book.add_format({**HEADER, "align": "center"}))
        formula_look = book.add_format(style)  # In a cell for text, a formula would turn to text.
        for row, cell in enumerate([*given.cells, *[None] * (n_rows - len(given.cells))], 1):
            value = _serial(cell) if isinstance(cell, datetime) else cell
            write_cell(sheet, row, place, value, formula_look if cell == "" else look)
        if column:
            sheet.data_validation(1, place, n_rows, place, _guidance(column, self.formulas.levels.get(column.name)))

    def _write_tables(self, book: Workbook) -> None:
        sheet = book.add_worksheet("Tables")
        for place, (name, values) in enumerate(self.formulas.tables.items()):
            for row, value in enumerate([name, *values]):
                write_cell(sheet, row, place, value)
            book.define_name(name, f"=Tables!{xl_range_abs(1, place, len(values), place)}")
        sheet.hide()


def _given(model: Model, X: Any, titles: Sequence[str]) -> tuple[list[_Input], Predictions | None]:
    """The columns of `X`, less earlier results; or without it, the columns that the model reads."""
    if X is None:
        columns = [model.columns[place] for place in model.used_inputs]
        return [_Input(column.name, column, []) for column in columns], None
    frame = as_frame(X)
    if frame.n_rows > MOST_GIVEN_ROWS:
        raise PlaintreeError(
            f"A workbook takes at most {MOST_GIVEN_ROWS:,} rows with live formulas, not {frame.n_rows:,}. "
            "Give fewer, or write plain predictions with `predict`."
        )
    predictions = predict(model, frame)
    places = find_columns(frame, model.columns, model.predictor.used, model.named)
    read, given = {place: model.columns[index] for index, place in places.items()}, []
    for place, name in enumerate(frame.names):
        column = read.get(place)
        if column or name not in titles:
            given.append(_Input(column.name if column else name, column, _cells_of(frame, place, column)))
    return given, predictions


def _input_format(given: _Input) -> str:
    column, moments = given.column, [cell for cell in given.cells if isinstance(cell, datetime)]
    if moments or (column and column.kind == "date"):
        has_times = any(moment.time() != time() for moment in moments) or bool(column and column.zoned)
        return "yyyy-mm-dd hh:mm:ss" if has_times else "yyyy-mm-dd"
    if column and column.kind == "categorical" and matches_as_text(column):
        return "@"  # Keeps 007 and =A1 as they are typed.
    return "0.0#%" if column and is_percent(column) else "General"


def _guidance(column: Column, levels: str | None) -> dict[str, Any]:
    """A drop-down of the levels, or a hint on what to type."""
    if levels:
        warning = "Training did not keep this level. It will count as any other unseen one."
        return {"validate": "list", "source": f"={levels}", "error_type": "information", "error_message": warning}
    if column.kind == "date":
        hint = "A date and time, in UTC" if column.zoned else "A date"
    else:
        hint = "Any text" if column.kind == "categorical" else "A number of hours" if column.duration else "A number"
    return {"validate": "any", "input_message": f"{hint}. Leave it empty if it is missing."}


def _serial(moment: datetime) -> float:
    return SERIAL_OF_1970 + dates.from_value(moment)[0] / dates.DAY


def _cells_of(frame: Frame, place: int, column: Column | None) -> list[Cell]:
    """A column of `frame`, which the model reads as `column`; or not at all, if that is None."""
    try:
        values = labels_of(frame.values(place, column is None or column.kind == "categorical"))
    except PlaintreeError:  # A type that no model reads, such as lists.
        return [None if is_missing(value) else str(value) for value in frame.native(place)]
    cells = [None if is_missing(label) else _cell(label, column) for label in values.labels] + [None]
    return [cells[code] for code in values.codes.tolist()]


def _cell(label: Any, column: Column | None) -> Cell:
    if column is None:
        return _plain_cell(label)
    if column.kind == "categorical" and column.level_type == "text":
        return text_level(label)
    try:
        encoded = column.encode(label)
    except PlaintreeError:  # A label that no row has, since `predict` took them all.
        return None
    if column.kind == "categorical":
        level = column.levels[int(encoded)] if encoded >= 0 else _plain_cell(label)
        return text_level(level) if matches_as_text(column) else level
    if math.isnan(encoded):
        return None
    if column.kind == "date":
        return _date_cell(encoded)
    return shifted(encoded, -2) if is_percent(column) else encoded


def _plain_cell(label: Any) -> Cell:
    if isinstance(label, BOOLEANS):
        return bool(label)
    if isinstance(label, int):
        return label
    if is_number_type(type(label)) and math.isfinite(label):
        return as_float(label)
    if isinstance(label, date) and not getattr(label, "tzinfo", None):
        return _date_cell(dates.from_value(label)[0])
    return text_level(label)


def _date_cell(micros: float) -> Cell:
    """In UTC, rounded down to the millisecond; as text, if it is too early for a sheet."""
    moment = dates.to_datetime(micros)
    moment -= timedelta(microseconds=moment.microsecond % MILLISECOND)
    if moment >= FIRST_DATE:
        return moment
    return moment.isoformat(" ", "milliseconds" if moment.microsecond else "seconds").removesuffix(" 00:00:00")
