"""What each kind of model puts in the workbook, and the sheet `Rules`, which is for a person to read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from xlsxwriter import Workbook

from plaintree.export.excel.cells import HEADER, MOST_ROWS, too_large, write_row
from plaintree.export.excel.formulas import RowFormulas
from plaintree.model.fitted import Model
from plaintree.table.predictions import Predictions

#: Characters across a column of text, before it wraps.
_WIDEST = 80
#: Characters on either side of a cell's content, which leave room for a filter's button.
_MARGIN = 2
#: In points. Excel allows no taller row.
_LINE_HEIGHT, _TALLEST = 15, 409


class Field(NamedTuple):
    title: str
    cells: Sequence[Any]
    number_format: str | None = None  # None for text

    @property
    def width(self) -> int:
        if self.number_format:
            return max(len(self.title), len(self.number_format) + 5)
        lines = (line for cell in (self.title, *self.cells) if cell for line in cell.split("\n"))
        return min(max(map(len, lines)), _WIDEST)

    @property
    def style(self) -> dict[str, Any]:
        if self.number_format:
            return {"num_format": self.number_format, "align": "right"}
        return {"text_wrap": True, "align": "left", "indent": 2}


class Result(NamedTuple):
    title: str
    formula: str
    at_fault: str  # the formula's stand-in where an input cannot be read
    stored: Sequence[Any]  # for each row of `X`, for viewers that do not calculate
    width: int
    number_format: str = "General"


class Sheets(ABC):
    """What the workbook asks of each kind of model."""

    titles: ClassVar[tuple[str, ...]]  # of its `results`

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def prediction_format(self) -> str:
        """One number format for every prediction."""

    @abstractmethod
    def fields(self) -> list[Field]:
        """The columns of the sheet `Rules`."""

    @abstractmethod
    def results(self, formulas: RowFormulas, predictions: Predictions | None) -> list[Result]:
        """The columns that follow the prediction on the sheet `Predict`, with their values for any rows given."""

    def exposure_fields(self, rates: Sequence[tuple[float, float] | None]) -> list[Field]:
        """From the mean rate and the exposure of each rule's rows."""
        if not self.model.exposure:
            return []
        title = "events" if self.model.amounts.counts_events else "total"
        return [
            Field(title, [each and each[0] * each[1] for each in rates], "#,##0"),
            Field("exposure", [each and each[1] for each in rates], "#,##0.0"),
        ]


def write_rules(book: Workbook, fields: list[Field]) -> None:
    if len(fields[0].cells) >= MOST_ROWS:
        raise too_large(f"it has {len(fields[0].cells):,} rules")
    sheet, widths = book.add_worksheet("Rules"), [field.width for field in fields]
    looks = [book.add_format({**field.style, "valign": "vcenter"}) for field in fields]
    for place, width in enumerate(widths):
        sheet.set_column(place, place, width + 2 * _MARGIN)
    write_row(
        sheet, 0, [field.title for field in fields], [book.add_format({**HEADER, **field.style}) for field in fields]
    )
    for row, cells in enumerate(zip(*(field.cells for field in fields), strict=True), 1):
        write_row(sheet, row, cells, looks)
        # Not every program fits a row to its wrapped text.
        if (n_lines := max(map(_lines_taken, cells, widths))) > 1:
            sheet.set_row(row, min(n_lines * _LINE_HEIGHT, _TALLEST))
    sheet.autofilter(0, 0, len(fields[0].cells), len(fields) - 1)
    sheet.freeze_panes(1, 0)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)


def _lines_taken(cell: Any, width: int) -> int:
    return sum(math.ceil(len(line) / width) for line in cell.split("\n")) if isinstance(cell, str) else 1
