"""The sheet `Predict`: input columns, then the results, then the hidden steps between them."""

from collections.abc import Sequence
from datetime import datetime, time
from typing import Any, NamedTuple

from xlsxwriter.utility import xl_range_abs

from plaintree.errors import PlaintreeError
from plaintree.export.build import statement_of
from plaintree.export.excel import inputs
from plaintree.export.excel.cells import HEADER, LONGEST_FORMULA, MOST_COLUMNS, Book, Exact, too_large, write_cell
from plaintree.export.excel.formulas import ROW, RowFormulas, cell_at
from plaintree.export.excel.sheets import Result, Sheets
from plaintree.model.columns import Column, inputs_behind
from plaintree.model.fitted import Model
from plaintree.table.encode import find_columns
from plaintree.table.frames import as_frame
from plaintree.table.predictions import Predictions, predict

#: Rows of `X`. Each takes a few dozen formulas, and a larger workbook is slow to open.
MOST_GIVEN_ROWS = 50_000
#: Rows that have formulas, at least; and empty ones after those of `X`, at least.
_FEWEST_ROWS, _SPARE_ROWS = 1_000, 100
#: Rows that are printed, at least. The rest would be twenty empty pages.
_PRINTED_ROWS = 30
_INPUT = {"align": "center", "bg_color": "#FFFBE6", "border": 1, "border_color": "#E3E3E3"}
_RESULT_HEADER = {**HEADER, "bg_color": "#1F6F5C"}


class _Input(NamedTuple):
    name: str
    column: Column | None  # None where the model does not read it
    cells: Sequence[inputs.Cell]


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

    def write(self, book: Book) -> None:
        sheet = book.workbook.add_worksheet("Predict")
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

    def _write_result(self, book: Book, sheet: Any, place: int, result: Result, n_rows: int) -> None:
        title, is_text = result.title, result.number_format == "General" and result.title != "prediction"
        while any(each.name == title for each in self.inputs):
            title += "_"
        side = {"align": "left" if is_text else "right", "indent": 1}
        look = book.look(num_format=result.number_format, bold=result.title == "prediction", **side)
        sheet.set_column(place, place, result.width)
        write_cell(sheet, 0, place, title, book.look(**_RESULT_HEADER, **side))
        for row in range(n_rows):
            is_given = row < self.n_given
            # A row of `X` that has only gaps is still a row.
            only_gaps = is_given and all(each.cells[row] is None for each in self.inputs)
            formula = self._guarded(result, not only_gaps).replace(ROW, str(row + 2))
            sheet.write_formula(row + 1, place, formula, look, result.stored[row] if is_given else "")

    def _write_input(self, book: Book, sheet: Any, place: int, given: _Input, n_rows: int) -> None:
        column, number_format = given.column, _input_format(given)
        style = _INPUT if column else {"align": "center"}
        look = book.look(num_format=number_format, **style)
        shown = [
            cell for cell in (*given.cells[:_FEWEST_ROWS], *(column.levels if column else ())) if isinstance(cell, str)
        ]
        width = max(len(given.name), len(number_format), 8, *map(len, shown))
        sheet.set_column(place, place, min(width + 3, 40))
        write_cell(sheet, 0, place, given.name, book.look(**HEADER, align="center"))
        formula_look = book.look(**style)  # In a cell for text, a formula would turn to text.
        for row, cell in enumerate([*given.cells, *[None] * (n_rows - len(given.cells))], 1):
            value = inputs.serial(cell) if isinstance(cell, datetime) else cell
            write_cell(sheet, row, place, value, formula_look if cell == "" else look)
        if column:
            sheet.data_validation(1, place, n_rows, place, _guidance(column, self.formulas.levels.get(column.name)))

    def _write_tables(self, book: Book) -> None:
        sheet = book.workbook.add_worksheet("Tables")
        for place, (name, values) in enumerate(self.formulas.tables.items()):
            for row, value in enumerate([name, *values]):
                write_cell(sheet, row, place, value)
            book.workbook.define_name(name, f"=Tables!{xl_range_abs(1, place, len(values), place)}")
        sheet.hide()


def _given(model: Model, X: Any, titles: Sequence[str]) -> tuple[list[_Input], Predictions | None]:
    """The columns of `X`, less earlier results; or without it, the columns that the model reads."""
    used = model.predictor.used
    if X is None:
        columns = [model.columns[place] for place in inputs_behind(model.columns, used)]
        return [_Input(column.name, column, []) for column in columns], None
    frame = as_frame(X)
    if frame.n_rows > MOST_GIVEN_ROWS:
        raise PlaintreeError(
            f"A workbook takes at most {MOST_GIVEN_ROWS:,} rows with live formulas, not {frame.n_rows:,}. "
            "Give fewer, or write plain predictions with `predict`."
        )
    predictions = predict(model, frame)
    read = {
        place: model.columns[index] for index, place in find_columns(frame, model.columns, used, model.named).items()
    }
    given = [
        _Input(
            read[place].name if place in read else name, read.get(place), inputs.cells_of(frame, place, read.get(place))
        )
        for place, name in enumerate(frame.names)
        if place in read or name not in titles
    ]
    return given, predictions


def _input_format(given: _Input) -> str:
    column, moments = given.column, [cell for cell in given.cells if isinstance(cell, datetime)]
    if moments or (column and column.kind == "date"):
        has_times = any(moment.time() != time() for moment in moments) or bool(column and column.zoned)
        return "yyyy-mm-dd hh:mm:ss" if has_times else "yyyy-mm-dd"
    if column and column.kind == "categorical" and inputs.matches_as_text(column):
        return "@"  # Keeps 007 and =A1 as they are typed.
    return "0.0#%" if column and inputs.is_percent(column) else "General"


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
