"""One sheet of a spreadsheet, read as it is shown but with every digit."""

import io
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any
from xml.etree import ElementTree

import fastexcel
import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.layout.body import table_places, tidy_cells
from plaintree.files.layout.header import find_start, head_of
from plaintree.files.limits import MOST_SHEET_CELLS, check_unpacked
from plaintree.files.names import match_names
from plaintree.files.options import Needs, Options
from plaintree.files.values.numbers import may_be_thousands

_EXTENT = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_DAMAGE = (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError, RuntimeError)
#: By column and then by row, both from 0, the number that a cell holds.
Numbers = dict[int, dict[int, float]]

#: The built-in formats that matter here, from ECMA-376, part 1, 18.8.30.
_BUILT_IN = {"9": "0%", "10": "0.00%", "46": "[h]:mm:ss"}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')
_ELAPSED = r"(?i)\[(?:h+|m+|s+)\]"
_PREFIX = rb"(?:\w+:)?"
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA = rb"<%bf\b[^>]*?(?:/>|>[^<]*</%bf>)\s*" % (_PREFIX, _PREFIX)
_PLACED = rb'<%bc\s(?=[^>]*?\br="([A-Z]+)(\d+)")' % _PREFIX
_ERROR_CELL = re.compile(rb'(\bt="e"[^>]*>\s*(?:%b)?<%bv>)[^<]*<' % (_FORMULA, _PREFIX))


def workbook_cells(name: str, data: bytes, options: Options, needs: Needs) -> Cells:
    sheet = _open_sheet(name, data, options.sheet)
    frame = pl.DataFrame([sheet.shown(place) for place in range(sheet.texts.width)]).slice(options.skip)
    rows = ([cell or "" for cell in row] for row in frame.iter_rows())
    start = find_start(name, head_of(enumerate(rows, options.skip + 1)), options.header, needs.known)
    frame = frame.slice(start.line - options.skip - 1)
    body = Cells(name, "xlsx", frame, pl.int_range(frame.height, eager=True) + start.line)
    cells = tidy_cells(body, start, needs)
    if options.sheet is None and len(titles := sheet.book.sheet_names) > 1:
        cells.note(f"read sheet {sheet.title!r} of {titles}. Choose another with --sheet.")

    columns, fractions, kept = [], {}, cells.lines - 1
    for column, place in zip(cells.frame, table_places(body, start), strict=True):
        if may_be_thousands(column):
            column = _with_clear_points(column, sheet.holds_numbers(place).gather(kept))
        if sheet.positions[place] in sheet.percentages:
            held = sheet.stored(place).gather(kept).alias(column.name)
            if not held.equals(column):
                fractions[column.name] = _with_clear_points(held, sheet.holds_numbers(place).gather(kept))
        if sheet.positions[place] in sheet.durations:
            cells.note(f"elapsed times in {column.name!r} are read as hours.")
        columns.append(column)
    return replace(cells.with_columns(columns), fractions=fractions)


class _Sheet:
    """Its columns have an entry for every row from the first. A `place` counts from the first column in use."""

    def __init__(self, book: Any, title: str, xml: bytes = b"", formats: Sequence[str] = ()) -> None:
        """fastexcel leaves out merged cells and number formats, so these come from the sheet's `xml`, if it is xlsx."""
        self.book, self.title = book, title
        self.percentages, self.durations = _formatted(xml, formats, "%"), _formatted(xml, formats, _ELAPSED)
        self.merged = defaultdict(list)  # by column, the rows that share their first cell
        for at, top, bottom in _MERGED.findall(xml, xml.rfind(b"sheetData")):
            self.merged[_column_number(at)].append(range(int(top) - 1, int(bottom)))
        loaded = self._load("string")
        self.positions = [column.absolute_index for column in loaded.selected_columns]
        self.texts, self.numbers = loaded.to_polars(), self._load("float").to_polars()

    def stored(self, place: int) -> pl.Series:
        """Cells as text, with the digits that fastexcel rounds away, and durations in hours."""
        texts, numbers = self.texts[:, place], self.numbers[:, place]
        rounded = texts.cast(pl.Float64, strict=False) != numbers
        texts = numbers.cast(pl.String).zip_with(rounded.fill_null(False), texts)
        texts = self._rewritten(texts, self.durations.get(self.positions[place]), 24, "")
        return self._merged_down(_unpadded_times(texts), place)

    def shown(self, place: int) -> pl.Series:
        percentages = self.percentages.get(self.positions[place])
        return self._merged_down(self._rewritten(self.stored(place), percentages, 100, "%"), place)

    def holds_numbers(self, place: int) -> pl.Series:
        return self._merged_down(self._truths[:, place].is_not_null(), place)

    @cached_property
    def _truths(self) -> pl.DataFrame:
        """fastexcel makes a float of text too, but a boolean only of a number."""
        return self._load("boolean").to_polars()

    def _load(self, dtype: str) -> Any:
        return self.book.load_sheet(self.title, header_row=None, skip_rows=0, dtypes=dtype)

    def _merged_down(self, column: pl.Series, place: int) -> pl.Series:
        spans = self.merged.get(self.positions[place])
        if not spans:
            return column
        sources = list(range(len(column)))
        for span in spans:
            sources[span.start : span.stop] = [span.start] * len(range(len(column))[span.start : span.stop])
        return column.gather(sources)

    @staticmethod
    def _rewritten(texts: pl.Series, numbers: dict[int, float] | None, factor: int, sign: str) -> pl.Series:
        """A spreadsheet shows 15 digits, which also hides the rounding error of the product."""
        if not numbers:
            return texts
        return texts.clone().scatter(list(numbers), [f"{factor * number:.15g}{sign}" for number in numbers.values()])


def _open_sheet(name: str, data: bytes, wanted: str | None) -> _Sheet:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(b"PK") else None
        if archive:
            _check_size(name, archive)
        book = fastexcel.read_excel(data)
        title = _chosen_sheet(name, book, wanted)
        if not archive or "xl/workbook.xml" not in archive.namelist():
            return _Sheet(book, title)
        index = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        xml = archive.read(_sheet_path(archive, index, title))
        _check_calculated(name, xml, index)
        return _Sheet(book, title, xml, _cell_formats(archive))
    except _DAMAGE as error:
        if "Unsupported cell error value" in str(error) and (plainer := _with_common_errors(data)) != data:
            return _open_sheet(name, plainer, wanted)
        raise PlaintreeError(
            f"{name} is not a readable workbook. Unpack it if it is a zip archive, "
            "or save it again as xlsx, without a password."
        ) from error


def _with_common_errors(data: bytes) -> bytes:
    """The workbook with `#N/A` in each error cell, since fastexcel stops at `#SPILL!` and others."""
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for part in old.namelist():
            new.writestr(zipfile.ZipInfo(part), _ERROR_CELL.sub(rb"\1#N/A<", old.read(part)))
    return buffer.getvalue()


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    check_unpacked(name, sum(part.file_size for part in archive.infolist()), "Save the sheet as CSV.")
    for part in archive.namelist():
        if "worksheets/" in part and (extent := _EXTENT.search(archive.open(part).read(4096))):
            width = _column_number(extent[1]) + 1
            if width * int(extent[2]) > MOST_SHEET_CELLS:
                raise PlaintreeError(
                    f"{name} has a sheet that reaches {(extent[1] + extent[2]).decode()}, past the limit of "
                    f"{MOST_SHEET_CELLS:,} cells. Delete the stray cells, or save the table as CSV."
                )


def _chosen_sheet(name: str, book: Any, wanted: str | None) -> str:
    """The sheet of that name or number, from 1; by default the first visible one that holds a table."""
    sheets = book.sheet_names
    if wanted is None:
        loaded = (book.load_sheet(sheet, header_row=None) for sheet in sheets if len(sheets) > 1)
        tables = (each.name for each in loaded if each.visible == "visible" and min(each.width, each.height) > 1)
        return next(tables, sheets[0])
    numbered = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    if sheet := (numbered | match_names([wanted], sheets)).get(wanted):
        return sheet
    raise PlaintreeError(f"{name} has no sheet {wanted!r}. Its sheets are {sheets}.")


def _unpadded_times(texts: pl.Series) -> pl.Series:
    """Without the day that fastexcel gives a time, or the midnight that it gives a column of days."""
    texts = texts.str.replace(r"^1899-12-3[01] (\d\d:)", "$1")
    if texts.str.contains(r"^\d{4}-\d\d-\d\d [\d:.]*[1-9]").any():
        return texts
    return texts.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")


def _with_clear_points(texts: pl.Series, is_number: pl.Series) -> pl.Series:
    """The dot of a number cell never marks thousands. Among text, a fourth decimal shows that."""
    numbers = texts.cast(pl.Float64, strict=False)
    if (is_number | texts.is_null()).all() and numbers.count() == texts.count():
        return numbers
    return texts.str.replace(r"(\.\d{3})(%?)$", "${1}0$2").zip_with(is_number, texts)


def _column_number(letters: bytes) -> int:
    """0 for A."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def _sheet_path(archive: zipfile.ZipFile, book: ElementTree.Element, sheet: str) -> str:
    entry = next(each for each in book.iterfind("{*}sheets/{*}sheet") if each.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _cell_formats(archive: zipfile.ZipFile) -> list[str]:
    """The number format of each style, without its literal text."""
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = {each.get("numFmtId", ""): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    codes = _BUILT_IN | own
    return [_LITERALS.sub("", codes.get(each.get("numFmtId", ""), "")) for each in styles.iterfind("{*}cellXfs/{*}xf")]


def _formatted(xml: bytes, formats: Sequence[str], wanted: str) -> Numbers:
    """The number cells whose format matches `wanted`."""
    styles = "|".join(str(style) for style, code in enumerate(formats) if re.search(wanted, code)).encode()
    numbers: Numbers = defaultdict(dict)
    if styles:
        cell = _PLACED + rb'(?=[^>]*?\bs="(?:%b)")(?![^>]*?\bt="[^n])[^>]*+(?<!/)>\s*' % styles
        for at, row, value in re.findall(cell + rb"(?:%b)?<%bv>([-+\d.eE]+)<" % (_FORMULA, _PREFIX), xml):
            numbers[_column_number(at)][int(row) - 1] = float(value)
    return dict(numbers)


def _check_calculated(name: str, xml: bytes, index: ElementTree.Element) -> None:
    """A program that writes a formula stores no result, or stores 0 for all and asks for them on opening."""
    if b"f>" not in xml:
        return
    formulas = re.findall(_PLACED + rb"([^>]*+)(?<!/)>\s*%b(?:<%bv>([^<]*))?" % (_FORMULA, _PREFIX), xml)
    awaited = any(each.get("fullCalcOnLoad") in ("1", "true") for each in index.iterfind("{*}calcPr"))
    placeholders = awaited and all(result in (b"", b"0") for *_, result in formulas)
    for at, row, attributes, result in formulas:
        if placeholders or not (result or b't="str"' in attributes):
            raise PlaintreeError(
                f"{name}, cell {(at + row).decode()} has a formula that was never calculated. "
                "Open the workbook in a spreadsheet, and save it again."
            )
