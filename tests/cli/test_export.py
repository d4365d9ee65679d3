from pathlib import Path

import pytest

from plaintree import load


def test_exports_are_the_librarys(command, people):
    model = load("model.json")
    sql = command("export", "model.json", "--to", "sql", "--table", "people", "--dialect", "duckdb")
    assert sql.out.strip() == model.to_sql("people", "duckdb").strip()
    assert command("export", "model.json", "--to", "python").out.strip() == model.to_python().strip()
    assert command("export", "model.json", "--to", "onnx").raw == model.to_onnx().SerializeToString()


@pytest.mark.parametrize(("format", "mark"), [("html", b"<html"), ("svg", b"<svg"), ("png", b"\x89PNG")])
def test_pages_and_pictures(command, fitted, format, mark):
    fitted("x,y\n1,0\n2,1\n", "--report", "report.html")
    command("export", "model.json", "--to", format, "--out", "result")
    assert mark in Path("result").read_bytes()[:500]
    assert b"<html" in Path("report.html").read_bytes()


def test_a_damaged_model_and_an_output_over_the_model(command, fitted):
    fitted("x,y\n1,0\n2,1\n")
    assert "is an input" in command("export", "model.json", "--to", "sql", "--out", "model.json", status=1).err
    assert "not a plaintree model" in command("export", "train.csv", "--to", "sql", status=1).err
