import csv
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from plaintree import TreeRegressor, load, read_table


@pytest.fixture
def predictions(command):
    def predictions(text, *flags):
        out = command("predict", "model.json", "new.csv", *flags, files={"new.csv": text}).out
        return [float(row["prediction"]) for row in csv.DictReader(out.splitlines())]

    return predictions


@pytest.fixture
def refusal(command):
    return lambda text: command("predict", "model.json", "new.csv", files={"new.csv": text}, status=1).err


def test_the_input_comes_back_as_written(command, fitted):
    fitted("x;y\n1,5;0\n2,5;10\n")
    text = ";code;X;prediction\n0;007;1,50;a\n1;NA;?;b\n2;;2,500;c\n"
    run = command("predict", "model.json", "new.csv", files={"new.csv": text})
    header, first, _, last = run.out.splitlines()
    assert (header, first, last) == (",code,X,prediction_input,prediction", '0,007,"1,50",a,0.0', '2,,"2,500",c,10.0')


@pytest.mark.parametrize(
    ("low", "high", "cell", "expected"),
    [
        ("2,5", "900,5", "1,234", 0),
        ("2.5", "900.5", "1,234", 10),
        ("2,5", "1.000,5", "1.234", 10),
        ("13/01/2024", "14/01/2024", "01/02/2024", 10),
        ("01/13/2024", "01/14/2024", "01/02/2024", 0),
        ("13/01/2024", "14/01/2024", "2024-01-02", 0),
        ("2024-01-13", "2024-01-14", "45305", 10),
        ("2024-01-13", "2024-01-14", "45304.99", 0),
        ("7", "007", "007", 10),
        ("EU", "NA", "NA", 10),
        ("5%", "20%", "20", 10),
        ("false", "true", "TRUE", 10),
        ("Bern", "Zürich", " ZU\u0308RICH ", 10),
        ("aB", "Ab", "Ab", 10),
        ("aB", "Ab", "ab", 0),
    ],
)
def test_one_row_is_read_as_the_training_file_was(fitted, predictions, low, high, cell, expected):
    fitted(f"x;y\n{low};0\n{low};0\n{high};10\n")
    assert predictions(f"x\n{cell}\n") == [expected]


@pytest.mark.parametrize(
    ("low", "high", "cells", "message"),
    [
        ("1", "2", "abc", "line 2: column 'x' has 'abc'"),
        ("1", "2", "1,234", "--decimal"),
        ("$1", "$2", "€2", "not a number in '$'"),
        ("0.1", "0.2", "15%", "had no '%'"),
        ("1", "2", "3 kg", "had no 'kg'"),
        ("1", "2", "1\n3 kg", "line 3"),
        ("13/01/2024", "14/01/2024", "01/02/2024\n01/31/2024", "--date-order"),
        ("2024-01-13", "2024-01-14", "453", "not a date"),
    ],
)
def test_other_spellings_are_refused(fitted, refusal, low, high, cells, message):
    fitted(f"x;y\n{low};0\n{high};10\n")
    assert message in refusal(f"x\n{cells}\n")


def test_numbers_in_a_sheet_do_not_take_the_training_files_decimal_comma(command, fitted):
    fitted("x;y\n2,5;0\n900,5;10\n")
    pl.DataFrame({"x": [1.234]}).write_excel("new.xlsx")
    assert command("predict", "model.json", "new.xlsx").out == "x,prediction\n1.234,0.0\n"


def percent_sheet(*fractions):
    pl.DataFrame({"x": fractions}).write_excel("new.xlsx", column_formats={"x": "0%"})
    return "new.xlsx"


@pytest.mark.parametrize("train", ["x,y\n5%,0\n11%,3\n13%,7\n20%,9\n", "x,y\n0.05,0\n0.11,3\n0.13,7\n0.2,9\n"])
def test_a_cell_shown_as_a_percentage_is_on_the_training_files_scale(command, fitted, train):
    fitted(train)
    table = pl.read_csv(command("predict", "model.json", percent_sheet(0.11, 0.13)).raw)
    assert table.rows() == [("11%", 3), ("13%", 7)]


@pytest.mark.parametrize("rows", [",\n1,a\n2,b\n", "1,a\n,\n\n2,b\n", "1,a\n2,b\n,\n", "1,a\n,\n2,b\n,\n,\n"])
def test_a_row_of_empty_cells_gets_a_prediction(fitted, predictions, rows):
    fitted("x,g,y\n1,a,0\n2,a,10\n,a,4\n")
    expected = [{"1,a": 0, "2,b": 10, ",": 4}[row] for row in rows.split()]
    assert predictions("x,g\n" + rows) == expected[:3]


@pytest.mark.parametrize("trained", [["", "a", None, "a "], ["b", "b", None, "a"]])
def test_empty_text_in_parquet_is_what_it_is_to_the_library(command, trained):
    pl.DataFrame({"g": trained, "y": [1, 2, 30, 4]}).write_parquet("train.parquet")
    (new := pl.DataFrame({"g": ["", "a", None]})).write_parquet("new.parquet")
    command("fit", "train.parquet", "--target", "y", "--no-tune", "--out", "model.json")
    expected = TreeRegressor(tune=False).fit({"g": trained}, [1, 2, 30, 4]).predict(new).tolist()
    assert pl.read_csv(command("predict", "model.json", "new.parquet").raw)["prediction"].to_list() == expected


def test_the_node_and_its_rule(command, people):
    table, model = pl.read_csv(command("predict", "model.json", people.test, "--rule").raw), load("model.json")
    premises = {rule.node: rule.premise() for rule in model.rules()}
    assert table.columns[-3:] == ["prediction", "node", "rule"]
    assert table[:, -2:].rows() == [(node, premises[node]) for node in model.apply(table)]


def test_unseen_levels_are_counted(command, fitted):
    fitted("g,y\na,0\na,0\nb,9\n")
    run = command("predict", "model.json", "new.csv", files={"new.csv": "g,k\nzz,1\nB,2\n,3\nzz,4\n"})
    assert "2 rows had unseen levels, such as 'zz' in 'g'" in run.err
    assert [line.split(",")[1:] for line in run.out.split()[1:]] == [
        ["1", "0.0"],
        ["2", "9.0"],
        ["3", "0.0"],
        ["4", "0.0"],
    ]


@pytest.mark.parametrize("header", ["y,a,b\n", ""])
def test_without_a_header_columns_go_by_place_with_or_without_the_target(fitted, predictions, refusal, header):
    fitted(header + "0,1,5\n10,2,5\n", target="y" if header else "0")
    assert predictions("1,7\n2,0\n") == predictions("9,1,7\n9,2,0\n") == [0, 10]
    assert "no header" in refusal("1\n2\n")
    assert "unclear" in refusal("9,1,\n9,2,\n")


def test_only_the_columns_in_use_are_needed(fitted, predictions, refusal):
    fitted("area,b,y\n1,5,0\n2,5,10\n")
    assert predictions("other,AREA\nx,2\n") == [10]
    assert "Did you mean 'aera'?" in refusal("aera,b\n1,5\n")
    fitted("area,y\n1,5\n2,5\n")
    assert predictions("other\nx\nz\n") == [5, 5]


def test_a_model_from_python(predictions):
    TreeRegressor(tune=False).fit(np.array([[1, 5], [2, 5]]), [0, 10]).save("model.json")
    assert predictions("a,b\n2,0\n") == predictions("2,0\n") == predictions("x1,x0\n0,2\n") == [10]
    TreeRegressor(tune=False).fit({"g": ["a", "a", "b "]}, [0, 0, 10]).save("model.json")
    assert predictions("g\nb\n") == [10]


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.csv.gz", "out.parquet", "out.xlsx"])
def test_each_format_reads_back(command, people, name):
    command("predict", "model.json", people.test, "--out", name)
    table, written = read_table(people.test), read_table(name)
    assert written.drop("prediction").equals(table)
    assert written["prediction"].to_list() == pytest.approx(load("model.json").predict(table), rel=1e-14)


def test_intervals(command, people):
    assert "tuning on" in command("predict", "model.json", people.test, "--interval", 0.9, status=1).err
    run = command("fit", people.train, "--target", "income", "--out", "model.json", "--json")
    assert json.loads(run.out)["tuning"]["chosen"]["leaves"] == json.loads(run.out)["leaves"]
    table = pl.read_csv(command("predict", "model.json", people.test, "--interval", 0.8).raw)
    assert table.columns[-3:] == ["prediction", "lower", "upper"]
    assert (table[:, -2:].to_numpy() == load("model.json").predict_interval(table, 0.8)).all()


@pytest.mark.parametrize("out", ["model.json", "train.csv", "out.xls"])
def test_bad_outputs_are_refused(command, fitted, out):
    fitted("x,y\n1,0\n2,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "Cannot write" in command("predict", "model.json", "train.csv", "--out", out, status=1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("trend", [0, 1])
def test_later_dates_are_counted_after_a_fit_by_time(command, trend):
    rows = "".join(f"2024-{1 + i // 28:02}-{1 + i % 28:02},{i % 2},{trend * i + 90 * (i % 2)}\n" for i in range(200))
    command("fit", "a.csv", "--target", "y", "--time", "day", "--out", "m.json", files={"a.csv": "day,x,y\n" + rows})
    later = {"b.csv": "day,x\n2024-02-01,1\n2025-01-01,0\n2025-01-02,\n"}
    notices = command("predict", "m.json", "b.csv", files=later).err
    assert "2 rows had a 'day' after the training rows" in notices
    assert "missing here: 'x' in 1 row" in notices
