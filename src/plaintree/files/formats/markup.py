"""What fastexcel leaves out of an xlsx sheet: merged cells, number formats and formulas that have no result."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from xml.etree import ElementTree
from zipfile import ZipFile

#: By column and then by row, both from 0, the number that a cell holds.
Numbers = dict[int, dict[int, float]]

#: The built-in formats that matter here, from ECMA-376, part 1, 18.8.30.
_BUILT_IN = {"9": "0%", "10": "0.00%", "46": "[h]:mm:ss"}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')
_ELAPSED = re.compile(r"\[(?:h+|m+|s+)\]", re.IGNORECASE)
_PREFIX = rb"(?:\w+:)?"
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA = rb"<%bf\b[^>]*?(?:/>|>[^<]*</%bf>)\s*" % (_PREFIX, _PREFIX)
_PLACED = rb'<%bc\s(?=[^>]*?\br="([A-Z]+)(\d+)")' % _PREFIX


@dataclass(frozen=True)
class Markup:
    merged: dict[int, list[range]] = field(default_factory=dict)  # by column, the rows that share their first cell
    percentages: Numbers = field(default_factory=dict)
    durations: Numbers = field(default_factory=dict)  # in days
    uncalculated: str | None = None  # the first such cell, such as C2


def column_number(letters: bytes) -> int:
    """0 for A."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def read_markup(archive: ZipFile, sheet: str) -> Markup:
    """Nothing, for a workbook that is not xlsx."""
    if "xl/workbook.xml" not in archive.namelist():
        return Markup()
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    xml = archive.read(_sheet_path(archive, book, sheet))
    formats = _cell_formats(archive)
    merged = defaultdict(list)
    for at, top, bottom in _MERGED.findall(xml, xml.rfind(b"sheetData")):
        merged[column_number(at)].append(range(int(top) - 1, int(bottom)))
    return Markup(
        dict(merged),
        _formatted(xml, formats, lambda code: "%" in code),
        _formatted(xml, formats, lambda code: bool(_ELAPSED.search(code))),
        _uncalculated(xml, any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))),
    )


def _sheet_path(archive: ZipFile, book: ElementTree.Element, sheet: str) -> str:
    entry = next(each for each in book.iterfind("{*}sheets/{*}sheet") if each.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _cell_formats(archive: ZipFile) -> list[str]:
    """The number format of each style, without its literal text."""
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = {each.get("numFmtId", ""): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    codes = _BUILT_IN | own
    return [_LITERALS.sub("", codes.get(each.get("numFmtId", ""), "")) for each in styles.iterfind("{*}cellXfs/{*}xf")]


def _formatted(xml: bytes, formats: list[str], is_wanted: Callable[[str], bool]) -> Numbers:
    """The number cells whose format is wanted."""
    styles = "|".join(str(style) for style, code in enumerate(formats) if is_wanted(code)).encode()
    numbers: Numbers = defaultdict(dict)
    if styles:
        cell = _PLACED + rb'(?=[^>]*?\bs="(?:%b)")(?![^>]*?\bt="[^n])[^>]*+(?<!/)>\s*' % styles
        for at, row, value in re.findall(cell + rb"(?:%b)?<%bv>([-+\d.eE]+)<" % (_FORMULA, _PREFIX), xml):
            numbers[column_number(at)][int(row) - 1] = float(value)
    return dict(numbers)


def _uncalculated(xml: bytes, awaits_calculation: bool) -> str | None:
    """A program that writes a formula stores no result, or stores 0 for all and asks for them on opening."""
    if b"f>" not in xml:
        return None
    formulas = re.findall(_PLACED + rb"([^>]*+)(?<!/)>\s*%b(?:<%bv>([^<]*))?" % (_FORMULA, _PREFIX), xml)
    placeholders = awaits_calculation and all(result in (b"", b"0") for *_, result in formulas)
    for at, row, attributes, result in formulas:
        if placeholders or not (result or b't="str"' in attributes):
            return (at + row).decode()
    return None
