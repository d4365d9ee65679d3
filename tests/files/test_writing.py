import codecs
import csv
from datetime import UTC, date, datetime, timedelta

import openpyxl
import polars as pl
import pytest

from plaintree import PlaintreeError
from plaintree.files.writing import write_tables

RISKY = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =1", "\t=1"]
HARMLESS = ["-5", "+1.5e3", "-$1,200.50", "-", "a=b", "{=1}", "http://example.org"]


def test_csv_marks_what_would_run_as_text(tmp_path):
    write_tables([pl.DataFrame({"=name": RISKY + HARMLESS})], tmp_path / "out.csv")
    cells = [row[0] for row in csv.reader((tmp_path / "out.csv").read_text().splitlines())]
    assert cells == ["'=name", *(f"'{text}" for text in RISKY), *HARMLESS]


def test_csv_with_accents_is_marked_as_utf8_for_excel(tmp_path):
    plain, accented = pl.DataFrame({"town": ["Bern"]}), pl.DataFrame({"town": ["Zürich"]})
    write_tables([plain, accented, accented], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == codecs.BOM_UTF8 + "town\nBern\nZürich\nZürich\n".encode()
    write_tables([plain], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == b"town\nBern\n"


def test_a_sheet_holds_text_as_text(tmp_path):
    write_tables([pl.DataFrame({"=name": RISKY + HARMLESS})], tmp_path / "out.xlsx", from_text=True)
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ["=name", *RISKY, *HARMLESS]]


def test_only_plain_text_becomes_numbers_and_dates(tmp_path):
    texts = {"n": ["1.5", ""], "day": ["2024-01-31", None], "code": ["007", "7"], "phone": ["+441", "+442"]}
    write_tables([pl.DataFrame(texts)], tmp_path / "out.parquet", from_text=True)
    assert pl.read_parquet(tmp_path / "out.parquet").row(0) == (1.5, date(2024, 1, 31), "007", "+441")


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_values_that_the_format_has_no_type_for(tmp_path, name):
    moment = datetime(2024, 1, 31, tzinfo=UTC)
    row = {"id": 2**60 + 1, "list": [1, 2], "span": timedelta(1), "at": moment, "old": date(1850, 1, 2)}
    write_tables([pl.DataFrame([row])], tmp_path / name)
    if name.endswith("csv"):
        cells = list(csv.reader((tmp_path / name).read_text().splitlines()))[1]
    else:
        cells = [cell.value for cell in openpyxl.load_workbook(tmp_path / name).active[2]]
    assert cells[:3] == [str(2**60 + 1), "[1, 2]", "1 day, 0:00:00"]
    assert (datetime.fromisoformat(cells[3]), cells[4]) == (moment, "1850-01-02")


def test_too_much_for_a_sheet_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(PlaintreeError, match="A sheet holds at most"):
        write_tables([pl.DataFrame({"a": ["x" * 40_000]})], path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
