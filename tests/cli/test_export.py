from pathlib import Path

import polars as pl
import pytest

from plaintree import load, read_table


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


def test_a_query_with_nodes_and_bounds(command, people):
    command("fit", people.train, "--target", "income", "--out", "model.json")
    flags = ("--dialect", "spark", "--node", "--coverage", 0.8)
    expected = load("model.json").to_sql("data", "spark", node=True, coverage=0.8)
    assert command("export", "model.json", "--to", "sql", *flags).out.strip() == expected.strip()
    assert "for SQL" in command("export", "model.json", "--to", "python", *flags, status=1).err


def test_a_workbook_with_rows(command, people):
    command("export", "model.json", "--to", "xlsx", "--data", people.test, "--out", "model.xlsx")
    written = pl.read_excel("model.xlsx", sheet_name="Predict")["prediction"].head(40).cast(float)
    assert written.to_list() == pytest.approx(load("model.json").predict(read_table(people.test)))
