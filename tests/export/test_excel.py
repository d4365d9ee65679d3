import io
import math
import re
import subprocess
import zipfile
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from shutil import which
from unittest import mock

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import random_trees
from databases import absent, arrow_type
from random_trees import KINDS, dated_models, part_model, probes, random_model, random_scorecard, stump

from plaintree import TreeRegressor
from plaintree.errors import PlaintreeError
from plaintree.export.excel import predict as predict_sheet
from plaintree.export.excel import to_excel, workbook_bytes
from plaintree.model.columns import Column, Spelling
from plaintree.scorecard.lines import Lines
from plaintree.table.predictions import predict
from plaintree.tree.rules import rules_of

NUMBER = Column("x", "numeric")
#: Levels that Excel would take for one another, for wildcards or for formulas.
TRICKY = ("*", "=1+1", "?ork", "@SUM(A1)", "YORK", "York", "york", "~*", "<r>a</r>", "_x0041_", "http://a.b")
#: What a person might type, and the prediction due.
TYPED = {
    "number": (stump(NUMBER, 0.7, missing_right=True), [0.69, 0.7, True, "7 kg", "#N/A"], [0, 1, 1, "#N/A", "#N/A"]),
    "percent": (stump(replace(NUMBER, spelling=Spelling(unit="%")), 29), [0.28, 0.29], [0, 1]),
    "text": (stump(Column("x", "categorical", ("7", "York")), codes=[0, 1]), ["York", "york", "Y*", 7], [1, 0, 0, 1]),
    "flag": (stump(Column("x", "categorical", (False, True)), codes=[0]), [False, 0, "FALSE", 1, "z"], [1, 1, 1, 0, 0]),
    "code": (stump(Column("x", "categorical", (0, 2)), codes=[0]), [0, "0", 2, "z"], [1, 1, 0, 0]),
    "days as levels": (stump(Column("x", "categorical", ("2024-01-31",)), codes=[0]), [date(2024, 1, 31)], [1]),
    "date": (
        part_model("month", None),
        [date(2024, 2, 29), "1848-12-31 23:59", "2024-03-01", "2024-02-30", "31/01/2024", 7],
        [1, 11, 2, "#N/A", "#N/A", "#N/A"],
    ),
    "after 2099": (part_model("hour", "Europe/London"), [date(2099, 7, 1), date(2100, 7, 1)], [1, "#N/A"]),
}


@pytest.fixture(scope="module", autouse=True)
def few_spare_rows():
    with mock.patch.multiple(predict_sheet, _FEWEST_ROWS=8, _SPARE_ROWS=2):
        yield


def table_of(model, rows):
    return pa.table({each.name: pa.array([row[each.name] for row in rows], arrow_type(each)) for each in model.inputs})


def fitted(estimator):
    rng, days = np.random.default_rng(0), pd.date_range("2021-01-01", periods=800, freq="29h", tz="Europe/Paris")
    X = pd.DataFrame({"id": range(800), "sold": days, "area": rng.normal(size=800).round(1).astype("float32")})
    X["town"] = rng.choice(["Leeds", "leeds", "York", None, "rare"], 800, p=[0.3, 0.3, 0.3, 0.097, 0.003])
    y = 9 * (days.day_of_week > 4) + 3 * X.area + 4 * (X.town == "leeds") + rng.random(800)
    return estimator.set_params(kinds={"id": "ignore"}).fit(X, y).model_, X[:150]


@pytest.fixture(scope="module")
def cases(tuned):
    """Models, each with a table of rows. Their dates are cut at whole milliseconds, as a sheet needs."""
    with mock.patch.object(random_trees, "DATES", [cut // 1000 * 1000 for cut in random_trees.DATES]):
        models = {
            "linear leaves": random_model(5, 60, [*KINDS], linear=True),
            "2,000 leaves": random_model(5, 2000, ["gappy", "date", "text", "ordered"], shape="full"),
            "depth 50": random_model(5, 51, ["number", "text"], shape="chain"),
            "one leaf": random_model(5, 1, ["number"]),
            "no lines": random_scorecard(5, 0, ["number"]),
            "parts in a tree": dated_models("Europe/London")[0],
            "parts in a scorecard": dated_models("-03:30")[1],
            "format 2": random_scorecard(2, 30, [*KINDS], format_2=True),
            **random_trees.large_scorecards(),
            **{link: random_scorecard(1, 30, [*KINDS], link=link) for link in random_trees.LINKS},
        }
    models |= {f"tuned {place}": estimator.model_ for place, (estimator, _) in enumerate(tuned)}
    found = {}
    for name, model in models.items():
        rows = [{key: to_the_millisecond(value) for key, value in row.items()} for row in probes(model, 60)]
        found[name] = model, table_of(model, [*rows, dict.fromkeys(rows[0])])
    for code in (0, 5):
        found[f"tricky {code}"] = stump(Column("x", "categorical", TRICKY), codes=[code]), {"x": [*TRICKY, "zz"]}
    found["fitted tree"] = fitted(TreeRegressor(leaf_model="linear"))
    return found


def to_the_millisecond(value):
    return value - timedelta(microseconds=value.microsecond % 1000) if isinstance(value, datetime) else value


def columns_of(file, sheet="Predict"):
    """The stored values under each title. A hidden step may repeat a title, and comes later."""
    rows = openpyxl.load_workbook(file, data_only=True, read_only=True)[sheet].values
    return {title: cells for title, *cells in reversed(list(zip(*rows, strict=True)))}


def results_of(columns, n_rows):
    titles = [title + "_" * (title + "_" in columns) for title in ("prediction", "node", "rule", "lines")]
    return [
        [cell or None if isinstance(cell, str) else cell for cell in columns[title][:n_rows]]
        for title in titles
        if title in columns
    ]


@pytest.fixture(scope="module")
def books(cases):
    return {name: workbook_bytes(model, X) for name, (model, X) in cases.items()}


@pytest.fixture(scope="module")
def recalculated(books, tmp_path_factory):
    """Every workbook after one run of LibreOffice, which finds no stored result to go by."""
    office = which("soffice") or absent("LibreOffice")
    folder = tmp_path_factory.mktemp("excel")
    for name, content in books.items():
        with zipfile.ZipFile(io.BytesIO(content)) as book, zipfile.ZipFile(folder / f"{name}.xlsx", "w") as bare:
            for part in book.namelist():
                bare.writestr(part, re.sub(rb"</f><v>[^<]*</v>", b"</f>", book.read(part)))
    (folder / "as written.xlsx").write_bytes(books["linear leaves"])
    for name, (model, values, _) in TYPED.items():
        book = openpyxl.load_workbook(io.BytesIO(workbook_bytes(model)))
        for row, value in enumerate(values, 2):
            book["Predict"].cell(row, 1, value)
        book.save(folder / f"typed {name}.xlsx")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [
        office,
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        folder / "out",
        *folder.glob("*.xlsx"),
    ]
    subprocess.run(command, check=True, capture_output=True, timeout=600)
    return {path.stem: columns_of(path) for path in (folder / "out").iterdir()}


def test_stored_results_are_the_predictions(cases, books):
    for name, (model, X) in cases.items():
        made = predict(model, X)
        stored = results_of(columns_of(io.BytesIO(books[name])), len(made.values))
        assert stored[0] == made.values.tolist(), name
        if len(made.leaves):
            premises = {rule.node: rule.premise(100) for rule in rules_of(model)}
            assert stored[1] == model.predictor.number[made.leaves].tolist(), name
            assert stored[2] == [premises[node] for node in stored[1]], name


def test_libreoffice_calculates_the_stored_results(cases, books, recalculated):
    for name, (model, X) in cases.items():
        n_rows = len(predict(model, X).values)
        stored = results_of(columns_of(io.BytesIO(books[name])), n_rows)
        found = results_of(recalculated[name], n_rows + 1)
        assert found[0][:-1] == pytest.approx(stored[0], rel=1e-13), name  # It saves 15 digits.
        assert [cells[:-1] for cells in found[1:]] == stored[1:], name
        assert [cells[-1] for cells in found] == [None] * len(found), name


def test_libreoffice_calculates_the_steps_on_opening(recalculated):
    assert recalculated["as written"]["depth 3"] == recalculated["linear leaves"]["depth 3"]
    assert len(set(recalculated["as written"]["depth 3"])) > 4


@pytest.mark.parametrize("name", TYPED)
def test_typed_values(recalculated, name):
    _, values, due = TYPED[name]
    prediction, *_, explanation = results_of(recalculated[f"typed {name}"], len(values))
    assert prediction == due
    assert [str(text).startswith("Cannot read") for text in explanation] == [value == "#N/A" for value in due]


def test_users_text_never_becomes_a_formula(books):
    book = openpyxl.load_workbook(io.BytesIO(books["tricky 5"]))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert not any(level in cell.value for cell in cells if cell.data_type == "f" for level in TRICKY[1:])
    assert not any(cell.hyperlink for cell in cells)
    assert [cell.value for cell in book["Predict"]["A"][1:10]] == list(TRICKY[:9])


def test_formulas_are_plain_and_do_not_grow_with_the_leaves(books):
    functions, longest = set(), {}
    for name, content in books.items():
        sheet = zipfile.ZipFile(io.BytesIO(content)).read("xl/worksheets/sheet2.xml").decode()
        formulas = re.findall("<f>(.*?)</f>", sheet)
        functions |= set(re.findall(r"([\w.]+)\(", " ".join(formulas)))
        longest[name] = max(map(len, formulas))
    assert not {name for name in functions if "." in name} and longest["2,000 leaves"] < 1000


def test_without_rows_it_has_the_used_columns_and_drop_downs():
    with mock.patch.object(random_trees, "DATES", [0]):
        model = random_model(1, 30, ["number", "text", "zoned"], ["area", "town", "sold"], zone="UTC")
    book = openpyxl.load_workbook(io.BytesIO(workbook_bytes(model)))
    assert [sheet.title for sheet in book if sheet.sheet_state == "visible"] == ["Rules", "Predict"]
    assert [cell.value for cell in book["Predict"][1][:6]] == ["area", "town", "sold", "prediction", "node", "rule"]
    assert [each.type for each in book["Predict"].data_validations.dataValidation].count("list") == 1
    assert [row[:2] for row in book["Rules"].values][1:] == [(rule.node, rule.premise(100)) for rule in rules_of(model)]


def test_the_rules_of_a_scorecard_are_its_tables():
    model = random_scorecard(2, 12, ["number", "ordered", "flag"], ["area", "grade", "garage"], "log")
    header, first, *rows, last = openpyxl.load_workbook(io.BytesIO(workbook_bytes(model)))["Rules"].values
    assert header == ("line", "table", "rule", "factor", "95% low", "95% high", "rows", "share")
    lines = Lines(model)
    assert (first[2:4], last[2]) == ((lines.opening, 0.12), lines.closing)
    assert [row[0] for row in rows if row[0]] == [line.place for line in lines]
    expected = [(table.title, *entry) for table in lines.tables for entry in table.to_frame().rows()]
    assert [(row[1].split(" (")[0], *row[2:6], row[6] or 0) for row in rows] == expected


def test_other_columns_are_kept_and_old_results_are_not():
    X = {"id": [2**60], "when": [datetime(2024, 1, 1, tzinfo=UTC)], "x": [9], "prediction": [7], "z": [math.inf]}
    columns = columns_of(io.BytesIO(workbook_bytes(stump(NUMBER, 5), X)))
    assert [columns[name][0] for name in X] == [str(2**60), "2024-01-01 00:00+00:00", 9, 1, "inf"]


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (stump(Column("x", "date"), 1.0), None, "to the millisecond"),
        (stump(Column("x", "categorical", ("a" * 40_000, "b")), codes=[1]), None, "at most 32,767 characters"),
        (stump(Column("x", "categorical", ("\ud800", "b")), codes=[1]), None, "Unicode"),
        (random_scorecard(0, 600, ["number"], format_2=True), None, "longer than 8,192"),
        (stump(NUMBER, 5), {"x": np.zeros(50_001)}, "at most 50,000 rows"),
        (stump(NUMBER, 5), {"y": [1]}, "column 'x'"),
    ],
)
def test_an_error_leaves_the_old_file(tmp_path, model, X, message):
    (path := tmp_path / "model.xlsx").write_text("old")
    with pytest.raises(PlaintreeError, match=message):
        to_excel(model, path, X)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
