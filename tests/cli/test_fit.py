import csv
import json
import os
import re
from dataclasses import fields
from pathlib import Path

import pytest

from plaintree.model.file import load_model
from plaintree.model.settings import Settings

ROOT = Path(__file__).parents[2]
SMALL = "x,g,y\n1,a,0\n2,b,10\n3,a,4\n4,b,20\n"


def coded(name):
    """A people file as its source has it: numbers alone, under a comment."""
    codes = {"male": 0, "female": 1, "Michigan": 0, "Nebraska": 1, "Oklahoma": 2}
    codes |= {"conservative": 0, "moderate": 1, "liberal": 2}
    _, *rows = csv.reader((ROOT / "examples" / name).read_text().splitlines())
    return f"# {name}\n#\n" + "".join(
        f"{codes[sex]}, {int(age) / 100:.2f}, {codes[state]}, {int(income) / 1e5:.4f}, {codes[politics]}\n"
        for sex, age, state, income, politics in rows
    )


def test_the_published_people_tree(command):
    expected = json.loads((ROOT / "tests/data/people_expected.json").read_text())
    files = {"train": coded("people_train.csv"), "test": coded("people_test.csv")}
    flags = "--target 3 --kinds C,N,C,C --max-depth 5 --category-splits one --no-tune --test test --out m --json"
    facts = json.loads(command("fit", "train", *flags.split(), files=files).out)
    assert facts["columns"] == {"0": "categorical", "1": "numeric", "2": "categorical", "4": "categorical"}
    assert (facts["train"]["accuracy"], facts["test"]["accuracy"], facts["leaves"]) == (0.945, 0.8, 32)
    for name in files:
        rows = csv.DictReader(command("predict", "m", name).out.splitlines())
        assert [float(row["prediction"]) for row in rows] == pytest.approx(expected[f"{name}_predictions"])
    why = command("explain", "m", "0=0", "1=0.34", "2=2", "4=1", "--trace").out
    assert "Path: 0, 1, 4, 9, 19, 40" in why
    assert "THEN 0.40227 (11 rows)" in why
    assert "column 1 <" in why
    node = command("show", "m", "--node", 30, "--data", "train").out
    for key in ("source_rows", "targets"):
        assert ", ".join(map(str, expected["node_30"][key])) in node


def test_the_summary(fitted):
    out = fitted(SMALL, "--test", "train.csv", "--within", 0.2).out
    assert all(part in out for part in ("[0] all rows: 8.5", "within 20%", "RMSE", "MAE", "R²"))
    assert re.search(r"^train +4 +1.0000.*\ntest +4 +1.0000", out, re.MULTILINE)


def test_rows_without_a_target_are_left_out_and_counted(fitted):
    run = fitted(SMALL + "\n5,a,?\n6,b,\n", "--json")
    assert [json.loads(run.out)[key] for key in ("rows", "rows_used", "target_mean")] == [6, 4, 8.5]
    assert "left out 2 rows" in run.err


def test_every_parameter_has_a_flag(command, fitted, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    help = command("fit", "--help").out
    assert [field.name for field in fields(Settings) if f"--{field.name.replace('_', '-')}" not in help] == []
    flags = "--max-leaf-nodes 3 --max-depth 2 --min-samples-leaf 1 --criterion quantile --quantile 0.9"
    fitted(SMALL, *flags.split(), "--max-terms", 2, "--monotonic-cst", "X=1", "--n-jobs", 1, "--random-state", 7)
    assert load_model("model.json").settings == Settings(
        3, 2, 1, False, None, "subset", "constant", 2, "quantile", 0.9, {"x": 1}, 1, 7
    )


def test_names_match_whatever_their_case_and_spacing(fitted):
    text = '"weight, kg",Zip Code,Sale  Price\n1,10,5\n2,20,6\n'
    run = fitted(text, "--kinds", "Weight, KG=C,zipcode=ignore", "--json", target="sale price")
    assert json.loads(run.out)["columns"] == {"weight, kg": "categorical", "Zip Code": "ignore"}


@pytest.mark.parametrize("kinds", [(), ("--kinds", "N"), ("--kinds", "N,N")])
def test_weights_weigh_rows_and_are_no_input(fitted, kinds):
    fitted("x,w,y\n1,1,0\n1,3,8\n", "--weights", "w", *kinds)
    assert load_model("model.json").predictor.value.tolist() == [6]


def test_identifiers_are_ignored_from_50_rows_unless_asked_for(fitted):
    def kinds(count, *flags):
        rows = "".join(f"{n},{n + 1},n{n},{n},{1900 + n},{n % 7}\n" for n in range(count))
        run = fitted(",PassengerId,name,x,year,y\n" + rows, "--json", *flags)
        ignored = [name for name, kind in json.loads(run.out)["columns"].items() if kind == "ignore"]
        assert run.err.count("ignored column") == len(ignored)
        return ignored

    assert kinds(49) == []
    assert kinds(50) == ["unnamed 0", "PassengerId", "name"]
    assert kinds(50, "--kinds", "name=C", "--kinds", "passengerid=N") == ["unnamed 0"]


def test_dates_are_shown_as_dates(fitted):
    assert "day < 2024-" in fitted("day,y\n13/01/2024,0\n15/01/2024,9\n").out


def test_numbers_that_may_be_dates_get_a_notice(fitted):
    text = "sale_date,y\n45304,0\n45305,9\n"
    assert "--kinds 'sale_date=date'" in fitted(text).err
    assert "sale_date < 2024-01-14" in fitted(text, "--kinds", "sale_date=date").out


def test_users_text_stays_text(fitted):
    run = fitted("[red]x\x1b[2J,y\n[/b]\x1b]0;t\x07,0\nb,9\nb,9\n")
    assert "\x1b" not in run.out + run.err
    assert "[red]x\\x1b[2J" in run.out


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (SMALL, "--target yy", "Did you mean 'y'"),
        (SMALL, "--target x --on-stray gap --max-lines 3", "--max-lines belongs to a scorecard"),
        (SMALL, "--target y --model scorecard --no-tune", "--no-tune belongs to a tree"),
        (SMALL, "--target y --model scorecard --max-terms 5", "--max-terms belongs to a tree"),
        (SMALL, "--target y --min-samples-leaf 1.5", "or a fraction"),
        (SMALL, "--target y --round-to x=five", "--round-to has 'five'"),
        (SMALL, "--target y --groups y", "both the target and the group"),
        (SMALL, "--target y --time g", "line 2: column 'g' has 'a', but a time"),
        (SMALL + "5,,1\n", "--target y --groups g", "line 6: column 'g' has no value"),
        (SMALL + "5,c,1\n", "--target g", "line 6: column 'g' has 'c', a third label .* classification"),
        (SMALL, "--target y --kinds y=C", "classification"),
        (SMALL, "--target g --positive z", "not a label"),
        ("x,y\n\n1,4\n2,0\n", "--target y --criterion gamma", "line 4: column 'y' has '0'"),
        ("x,y\n1,4\n2,-1\n", "--target y --criterion poisson", "line 3: column 'y' has '-1'"),
        ("x,e,y\n1,1,4\n2,-1,1\n", "--target y --exposure e", "line 3: column 'e' has '-1'"),
        ("x,e,y\n1,1,4\n2,,1\n", "--target y --exposure e", "line 3: column 'e' has no value"),
        ("x,e,y\n1,0,0\n2,0,1\n", "--target y --exposure e", "line 3: column 'e' has '0'"),
        (SMALL + "5,a,3 or 4\n", "--target y", "line 6: column 'y'"),
        (SMALL, "--target y --kinds N", "1 entries for 2 columns"),
        (SMALL, "--target y --kinds Q,N", "--kinds has 'Q'"),
        (SMALL, "--target y --kinds g=N", "column 'g' has 'a'"),
        (SMALL, "--target y --max-depth 51", "max_depth must be"),
        (SMALL, "--target y --within -1", "within must be"),
        (SMALL, "--target y --test absent", "Cannot read 'absent'"),
        (SMALL, "--target y --out no/folder", "folder does not exist"),
        (SMALL, "--target y --out a --report a", "two outputs"),
        ("x,w,y\n1,1,1\n2,-1,2\n", "--target y --weights w", "line 3: column 'w'"),
        ("Ab,aB,y\n1,2,3\n", "--target ab", "could be 'Ab' or 'aB'"),
        ("x,y\n1,\n2,NA\n", "--target y", "no row with a value of 'y'"),
        ("x,y\n", "--target y", "no rows"),
        ("y\n1\n", "--target y", "no column to predict"),
    ],
)
def test_refusals(command, text, flags, message):
    run = command("fit", "data", *flags.split(), files={"data": text}, status=1)
    assert re.search(message, run.err)
    assert (run.out, os.listdir()) == ("", ["data"])


def test_a_test_file_without_the_target_is_refused_before_the_fit(command, monkeypatch):
    monkeypatch.delattr("plaintree.fit.pipeline.fit_model")
    files = {"train": SMALL, "test": "x,g\n1,a\n"}
    run = command("fit", "train", "--target", "y", "--test", "test", files=files, status=1)
    assert "test has no column 'y'" in run.err


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("flag", ["--out", "--report"])
@pytest.mark.parametrize("source", ["train", "test"])
def test_no_input_is_written_over(command, link, flag, source):
    for name in ("train", "test"):
        Path(name).write_text(SMALL)
    if link:
        link(source, "other")
    run = command("fit", "train", "--target", "y", "--test", "test", flag, "other" if link else source, status=1)
    assert "is an input" in run.err
    assert Path(source).read_text() == SMALL
