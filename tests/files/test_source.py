import gzip
import io
import os
import subprocess
import sys
import zipfile

import pytest

from plaintree import PlaintreeError
from plaintree.files import limits, read_table


def test_gzip_and_standard_input(read, monkeypatch):
    assert read(gzip.compress(b"a,b\n1,2\n")).rows() == [(1, 2)]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a;b\n1;2\n")))
    assert read_table("-").rows() == [(1, 2)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"a,b\n1,2\n")[:-9], "damaged gzip"),
        (bytes(range(256)), "not a table"),
        (b'[{"a": 1, "b": 2}]', "JSON"),
        (b'{"a": 1}\n{"a": 2}\n', "JSON"),
        (b"[[1, 2],\n [3, 4]]", "JSON"),
        (b"% Iris\n\n@RELATION iris\n@ATTRIBUTE a REAL\n@DATA\n1,2\n3,4\n", "ARFF"),
        (b"ARROW1\0\0", "Feather"),
        (b"SQLite format 3\0", "SQLite"),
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


def test_an_address_is_not_a_local_path():
    with pytest.raises(PlaintreeError, match="local paths"):
        read_table("s3://bucket/*.parquet")


@pytest.mark.skipif(os.name != "posix", reason="Needs fork.")
def test_a_fork_after_reading_gets_an_error_and_does_not_hang(tmp_path):
    (tmp_path / "table").write_text("a,b\n1,2\n")
    program = """if True:
        import multiprocessing
        from plaintree import read_table
        read_table("table")
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map_async(read_table, ["table"]).get(60)
    """
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path)
    assert "get_context('spawn')" in run.stderr.splitlines()[-1]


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
