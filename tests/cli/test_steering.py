"""Given splits, round thresholds, refitting, segments and what-if."""

import json

import polars as pl
import pytest

from plaintree import load

TOWNS = ["York", "Leeds", "Hull, East"]
SALES = "Age,town,day,y\n" + "".join(
    f'{20 + n},"{TOWNS[n % 3]}",{13 + n % 15}/01/2024,{n + 50 * (n % 3)}\n' for n in range(45)
)


@pytest.mark.parametrize(
    ("split", "column", "threshold", "levels"),
    [
        ("0=age<30", "Age", 30, None),
        ("0 = AGE >= 30.5", "Age", 30.5, None),
        ("0=town=york", "town", None, ["York"]),
        ("0=town=Hull, East", "town", None, ["Hull, East"]),
        ('0=town in {Leeds, "Hull, East"}', "town", None, ["Hull, East", "Leeds"]),
        ("0=day<20/01/2024", "day", "2024-01-20 00:00:00", None),
    ],
)
def test_a_given_split(fitted, split, column, threshold, levels):
    fitted(SALES, "--split", split, "--split", "1=leaf")
    model = load("model.json")
    found = model.node(0).split
    assert (found.column, found.levels) == (column, levels)
    assert threshold in (found.threshold, str(found.threshold))
    assert model.node(1).is_leaf


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("age", "NODE=COLUMN"),
        ("0=aeg", "Did you mean 'Age'"),
        ("0=age<=30", "tests < against >="),
        ("0=age<old", "'old'"),
        ("0=town=Bath", "Bath"),
    ],
)
def test_a_split_that_cannot_be_read(command, split, message):
    assert message in command("fit", "a", "--target", "y", "--split", split, files={"a": SALES}, status=1).err


def test_round_thresholds_and_a_share_of_the_rows(fitted):
    fitted(SALES, "--split", "0=age", "--round-to", "AGE=10", "--min-samples-leaf", 0.2)
    model = load("model.json")
    assert model.node(0).split.threshold % 10 == 0
    assert min(rule.n_rows for rule in model.rules()) >= 9


def test_refit_and_segments(command, fitted):
    fitted("x,y\n" + "1,10\n2,20\n" * 30)
    files = {"new.csv": "X;actual\n" + "1;4,5\n" * 50 + "2;20\n" * 10, "bare.csv": "x\n1\n1\n1\n2\n"}
    flags = ("model.json", "new.csv", "--target", "actual")
    facts = json.loads(command("evaluate", *flags, "--segments", "--json", files=files).out)
    assert [(each["node"], each["rows"], each["actual"]) for each in facts["segments"]] == [(1, 50, 4.5), (2, 10, 20)]
    assert "75" in command("evaluate", "model.json", "bare.csv", "--segments").out

    assert "is an input" in command("refit", *flags, "--out", "model.json", status=1).err
    assert "4.5" in command("refit", *flags, "--out", "new.json").out
    assert pl.read_csv(command("predict", "new.json", "bare.csv").raw)["prediction"].to_list() == [4.5, 4.5, 4.5, 20]


def test_what_if_and_other_splits(command, fitted):
    fitted(SALES, "--max-depth", 1)
    model, town = load("model.json"), "town=York"
    assert str(model.what_if({"town": "York"})) in command("explain", "model.json", town, "--what-if").out
    changes = json.loads(command("explain", "model.json", town, "--what-if", "--json").out)["what_if"]
    assert [each["value"] for each in changes] == [each.value for each in model.what_if({"town": "York"})]
    assert "%  Age " in command("show", "model.json", "--node", 0, "--data", "train.csv").out


def test_refit_takes_the_roles_of_the_fit_from_the_file(command):
    rows = "".join(
        f"{i % 2},{1 + 19 * (i % 3 == 0)},s{i // 6},{10 * (i % 2) + 30 * (i % 3 == 0)}\n" for i in range(240)
    )
    roles, files = ("--weights", "w", "--groups", "shop"), {"a.csv": "x,w,shop,y\n" + rows}
    command("fit", "a.csv", "--target", "y", *roles, "--out", "old.json", files=files)
    assert command("refit", "old.json", "a.csv", "--out", "one.json").out == (
        command("refit", "old.json", "a.csv", *roles, "--out", "two.json").out
    )
    files = {"b.csv": "x,kg,shop,y\n" + rows}
    assert "with --weights" in command("refit", "old.json", "b.csv", "--out", "new.json", files=files, status=1).err
