"""One table gives one model, in whatever format it comes."""

import json
import shutil
from datetime import date
from pathlib import Path

import polars as pl
import pyreadstat
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

ROW = st.fixed_dictionaries(
    {
        "x": st.none() | st.integers(-9999, 99_999).map(lambda thousandths: thousandths / 1000),
        "town": st.sampled_from([None, "Zürich", "St Ives", "a,b", "NA"]),
        "day": st.dates(date(2023, 12, 1), date(2024, 3, 1)),
        "ok": st.booleans(),
        "y": st.integers(0, 50),
        "year": st.integers(2018, 2020),
    }
)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ROW, min_size=4, max_size=20))
def test_every_format_gives_the_same_tree_and_predictions(command, rows):
    first = {"x": 1.234, "town": "Hull", "day": date(2024, 1, 2), "ok": True, "y": 7, "year": 2018}
    frame = pl.DataFrame([first, *rows]).sort("year", maintain_order=True)
    frame.write_csv("table.csv")
    frame.write_excel("table.xlsx")
    frame.write_parquet("table.parquet")
    for folder in ("folder", "hive"):
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder).mkdir()
    for number, part in enumerate(frame.iter_slices(3)):
        part.write_parquet(f"folder/{number}.parquet")
    for (year,), part in frame.partition_by("year", as_dict=True, include_key=False).items():
        Path(f"hive/year={year}").mkdir()
        part.write_parquet(f"hive/year={year}/0.parquet")

    results = []
    for name in ("table.csv", "table.xlsx", "table.parquet", "folder", "hive"):
        command("fit", name, "--target", "y", "--out", "model.json", "--no-tune")
        predictions = pl.read_csv(command("predict", "model.json", name).raw)["prediction"].to_list()
        results.append((command("show", "model.json").out, predictions))
    assert results == results[:1] * 5


def predicted(command, name):
    return pl.read_csv(command("predict", "model.json", name).raw)["prediction"].to_list()


def test_training_decides_whether_a_letter_is_a_magnitude(command, fitted):
    later = {"later.csv": "x\n950\n900\n1.2M\n"}
    assert "M multiplies by 1,000,000" in fitted("x,y\n1.5K,1\n2.5M,2\n1.1M,2\n800,1\n").err
    command("predict", "model.json", "later.csv", files=later)
    assert predicted(command, "later.csv") == [1, 1, 2]
    assert "M multiplies" in command("explain", "model.json", "x=1.2M").err
    fitted("x,y\n15,1\n250,2\n")
    assert "line 4: column 'x' has '1.2M'" in command("predict", "model.json", "later.csv", status=1).err
    assert "'221B'" in command("explain", "model.json", "x=221B", status=1).err


def test_a_released_model_keeps_the_magnitudes_that_it_was_fitted_with(command, fitted):
    fitted("x,y\n270000,1\n300000,2\n")
    saved = json.loads(Path("model.json").read_text())
    del saved["columns"][0]["spelling"]["magnitudes"]
    Path("model.json").write_text(json.dumps(saved))
    assert "K multiplies" in command("predict", "model.json", "k.csv", files={"k.csv": "x\n271 K\n305 K\n"}).err
    assert predicted(command, "k.csv") == [1, 2]


def test_explain_advises_no_flag_that_it_lacks(command, fitted):
    fitted("x,y\n1,1\n2,2\n")
    assert command("explain", "model.json", "x=4..5", status=1).err.strip().endswith("Correct it, or leave it empty.")
    command("explain", "model.json", "x=")


def write_survey(name, **columns):
    labels = {"school": {1: "primary", 2: "secondary", 3: "college"}, "age": {99: "99 or more"}}
    pyreadstat.write_sav(pl.DataFrame(columns), name, variable_value_labels=labels)


@pytest.mark.parametrize(
    "training", [["train.sav"], ["codes.csv"], ["codes.csv", "--kinds", "school=categorical"], ["labels.csv"]]
)
def test_a_model_takes_labels_or_codes_as_it_was_trained(command, training):
    columns = {"school": [1, 2, 3] * 2, "age": [30] * 3 + [99] * 3, "y": [1, 2, 3, 11, 12, 13]}
    write_survey("train.sav", **columns)
    pl.DataFrame(columns).write_csv("codes.csv")
    pl.DataFrame(columns | {"school": ["primary", "secondary", "college"] * 2}).write_csv("labels.csv")
    command("fit", *training, "--target", "y", "--no-tune", "--out", "model.json")
    write_survey("later.sav", school=[3, 2, 7], age=[99] * 3)  # Now every age has a label, and one school has none.
    assert predicted(command, "later.sav")[:2] == [13, 12]


def test_a_labelled_target_is_yes_or_no_or_else_asks_for_its_codes(command):
    write_survey("two.sav", x=[1, 2, 3, 4], school=[1, 1, 1, 3])
    facts = command("fit", "two.sav", "--target", "school", "--no-tune", "--positive", "college", "--json").out
    assert json.loads(facts)["target_mean"] == 0.25
    write_survey("three.sav", x=[1, 2, 3], school=[1, 2, 3])
    fit = ("fit", "three.sav", "--target", "school", "--no-tune", "--json")
    assert "--kinds 'school=numeric'" in command(*fit, status=1).err
    assert json.loads(command(*fit, "--kinds", "school=numeric").out)["target_mean"] == 2
