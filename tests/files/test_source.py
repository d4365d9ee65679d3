import gzip
import io
import os
import subprocess
import sys
import zipfile
from datetime import date, datetime, time

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from plaintree import PlaintreeError
from plaintree.files import limits, read_table


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for (row, place), cells in rows.items():
                sheet.write_row(row, place, cells)
    return buffer.getvalue()


def parquet(frame):
    buffer = io.BytesIO()
    frame.to_parquet(buffer) if isinstance(frame, pd.DataFrame) else frame.write_parquet(buffer)
    return buffer.getvalue()


def test_gzip_and_standard_input(read, monkeypatch):
    assert read(gzip.compress(b"a,b\n1,2\n")).rows() == [(1, 2)]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a;b\n1;2\n")))
    assert read_table("-").rows() == [(1, 2)]


def test_parquet_keeps_its_types_and_order(read):
    frame = pl.DataFrame({"code": ["1", "2 "], "x": [1.5, None], "day": [date(2024, 1, 31), None]})
    assert read(parquet(frame)).equals(frame.with_columns(code=pl.Series(["1", "2"])))
    sizes = pd.DataFrame({"size": pd.Categorical(["L", "S", None], ["S", "M", "L"], ordered=True)})
    assert read(parquet(sizes))["size"].dtype == pl.Enum(["S", "M", "L"])


def test_a_sheet_keeps_every_digit_and_type(read):
    rows = {
        (0, 0): ["Sales"],
        (2, 1): ["x", "code", "day", "at", "ok", "time", 2024],
        (3, 1): [1 / 3, "007", date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), True, time(9, 30), 1e-20],
        (4, 1): ["n/a", "NA", date(2024, 2, 1), datetime(2024, 1, 3), False, time(10), 1.234],
    }
    assert read(workbook(data=rows), header=True).rows() == [
        (1 / 3, "007", date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), True, "09:30:00", 1e-20),
        (None, "NA", date(2024, 2, 1), datetime(2024, 1, 3), False, "10:00:00", 1.234),
    ]


def test_sheets(read, caplog):
    content = workbook(
        cover={(0, 0): ["About"]}, first={(0, 0): "ab", (1, 0): [1, 2]}, Second={(0, 0): "cd", (1, 0): [3, 4]}
    )
    assert read(content).columns == ["a", "b"]
    assert "--sheet" in caplog.text
    assert read(content, sheet="second").columns == read(content, sheet=3).columns == ["c", "d"]
    with pytest.raises(PlaintreeError, match="no sheet 'third'"):
        read(content, sheet="third")


def test_a_typo_in_a_sheet_is_named_by_its_row(read):
    rows = {(2, 0): "ab", **{(row, 0): [row, 1.5] for row in range(3, 9)}, (9, 0): [1, "1.5o"]}
    with pytest.raises(PlaintreeError, match="row 10: column 'b'"):
        read(workbook(data=rows))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"a,b\n1,2\n")[:-9], "damaged gzip"),
        (parquet(pl.DataFrame({"a": [1]}))[:-9], "damaged Parquet"),
        (workbook(data={})[:-99], "not a readable workbook"),
        (workbook(data={}), "is empty"),
        (bytes(range(256)), "not a table"),
        (b'[{"a": 1, "b": 2}]', "JSON"),
        (workbook(data={(0, 0): "ab", (1_000_000, 16_000): "x"}), "past the limit"),
        (b"a," * 20_000 + b"a\n" + b"1," * 20_000 + b"1\n", "the limit is 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, content, message):
    with pytest.raises(PlaintreeError, match=message):
        read(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(PlaintreeError, match=r"Cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap on memory.")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory(tmp_path):
    (tmp_path / "packed").write_bytes(gzip.compress(b"1,2\n" * 2**22) * (limits.MOST_UNPACKED // 2**24 + 1))
    (tmp_path / "wide").write_bytes(b"1," * 3_000_000 + b"\n")
    (tmp_path / "line").write_bytes(b"1," * limits.LONGEST_LINE)
    (tmp_path / "cell").write_bytes(b'a,b\n1,"' + b"x\n" * 20_000_000)
    with zipfile.ZipFile(tmp_path / "book", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", " ")
        book.infolist()[0].file_size = limits.MOST_UNPACKED + 1
    program = """if True:
        import pathlib, resource, sys
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        from plaintree import PlaintreeError, read_table
        for path in pathlib.Path(sys.argv[1]).iterdir():
            try:
                read_table(path)
            except PlaintreeError as error:
                print(error)
    """
    few_threads = os.environ | {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    run = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True, env=few_threads)
    assert ["limit" in line for line in run.stdout.splitlines()] == [True] * 5, run.stdout + run.stderr
