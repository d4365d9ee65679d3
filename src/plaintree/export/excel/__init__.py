"""A model as a workbook: its rules, and a sheet whose plain formulas predict for any rows."""

import io
import os
from typing import Any

import xlsxwriter

from plaintree.export.excel.predict import PredictSheet
from plaintree.export.excel.sheets import Sheets, write_rules
from plaintree.model.fitted import Model
from plaintree.model.kinds import implementation
from plaintree.runtime.atomic import replacing


def to_excel(model: Model, path: str | os.PathLike[str], X: Any = None) -> None:
    """Write the workbook, whole or not at all. The rows of `X` start the sheet `Predict`."""
    with replacing(path) as draft:
        draft.write_bytes(workbook_bytes(model, X))


def workbook_bytes(model: Model, X: Any = None) -> bytes:
    sheets = implementation(Sheets, model.settings.model)(model)
    predict_sheet, buffer = PredictSheet(sheets, X), io.BytesIO()
    book = xlsxwriter.Workbook(buffer, {"in_memory": True})
    write_rules(book, sheets.fields())
    predict_sheet.write(book)
    book.close()
    return buffer.getvalue()
