"""Weights, exposure, two labels, groups and time, from a file."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from plaintree import TreeRegressor, load, read_table


@pytest.fixture
def claims(command):
    rng, n = np.random.default_rng(0), 600
    young, years = rng.integers(0, 2, n), rng.uniform(0.5, 3, n).round(2)
    frame = pl.DataFrame({"young": young, "Years": years, "claims": rng.poisson(years * (0.3 + young))})
    frame.write_csv("claims.csv")
    return frame


def test_exposure(command, claims):
    flags = ("--target", "claims", "--exposure", "years", "--criterion", "poisson", "--out", "model.json")
    assert "deviance explained" in command("fit", "claims.csv", *flags).out
    library = TreeRegressor(criterion="poisson").fit(claims.drop("claims"), claims["claims"], exposure="Years")
    table = pl.read_csv(command("predict", "model.json", "claims.csv", "--interval", 0.9).raw)
    assert table["prediction"].to_list() == library.predict(claims).tolist()
    assert table["expected"].sum() == pytest.approx(claims["claims"].sum(), rel=0.005)
    assert (table["lower", "upper"].to_numpy() == library.predict_interval(claims, 0.9)).all()

    claims.rename({"Years": "span"}).write_csv("new.csv")
    assert "--exposure" in command("evaluate", "model.json", "new.csv", status=1).err
    assert "one unit" in command("predict", "model.json", "new.csv", "--interval", 0.9).err
    scores = json.loads(command("evaluate", "model.json", "new.csv", "--exposure", "span", "--json").out)
    assert scores["actual_to_expected"] == pytest.approx(1, rel=0.005)
    assert scores["coverage"] == pytest.approx(0.93, abs=0.05)
    assert scores.keys() >= {"accuracy", "rmse", "mae", "r2", "rows", "rows_used"}


def test_scores_are_weighted(command, fitted):
    facts = json.loads(fitted("x,w,y\n1,1,0\n1,3,8\n", "--weights", "w", "--test", "train.csv", "--json").out)
    assert facts["train"]["mae"] == facts["test"]["mae"] == 3
    for flags, mae in (((), 4), (("--weights", "W"), 3)):
        assert json.loads(command("evaluate", "model.json", "train.csv", "--json", *flags).out)["mae"] == mae


@pytest.mark.parametrize(
    ("cells", "flags", "positive", "chances"),
    [
        (["Yes", "No", "no", "No", "n/a"], (), "Yes", [0.5, 0]),
        (["Yes", "No", "No", "No", ""], ("--positive", "NO"), "No", [0.5, 1]),
        (["TRUE", "false", "False", "false", "NA"], (), True, [0.5, 0]),
        ([">50K", "<=50K", "<=50K", "<=50K", "?"], (), ">50K", [0.5, 0]),
        (["2", "1", "1", "1", ""], ("--positive", "2"), 2, [0.5, 0]),
    ],
)
def test_a_target_of_two_labels(command, fitted, cells, flags, positive, chances):
    text = "x,y\n" + "".join(f"{x},{cell}\n" for x, cell in zip([1, 1, 2, 2, 2], cells, strict=True))
    facts = json.loads(fitted(text, "--json", *flags).out)
    assert (facts["positive"], facts["rows_used"], facts["train"]["brier"]) == (positive, 4, pytest.approx(0.125))
    assert load("model.json").predict({"x": [1, 2]}).tolist() == chances
    assert "AUC" in command("evaluate", "model.json", "train.csv").out
    run = command("evaluate", "model.json", "new.csv", files={"new.csv": f"x,y\n1,{cells[0]}\n2,7\n"}, status=1)
    assert "line 3: column 'y' has '7', which is neither" in run.err


@pytest.fixture
def walk(command):
    rng, n = np.random.default_rng(1), 400
    days = [date(2023, 1, 1) + timedelta(day) for day in range(n)]
    frame = pl.DataFrame({"day": days, "shop": rng.integers(0, 40, n), "y": rng.normal(size=n).cumsum().round(2)})
    frame.write_csv("walk.csv")
    return read_table("walk.csv")


@pytest.mark.parametrize("role", [{"groups": "shop"}, {"time": "day"}])
def test_groups_and_time_are_the_librarys(command, walk, role):
    ((flag, name),) = role.items()
    facts = json.loads(command("fit", "walk.csv", "--target", "y", f"--{flag}", name.upper(), "--json").out)
    library = TreeRegressor().fit(walk.drop("y"), walk["y"], **role)
    assert facts["tuning"] == json.loads(json.dumps(library.tuning_.as_dict()))


def test_later_rows_are_scored_and_counted(command, walk):
    out = command("fit", "walk.csv", "--target", "y", "--out", "model.json").out
    assert "latest" in out
    new = "day,shop\n2023-05-01,1\n2025-01-01,1\n2025-01-02,1\n"
    assert "2 rows had a 'day' after" in command("predict", "model.json", "new.csv", files={"new.csv": new}).err


def test_the_row_that_holds_most_of_the_loss_is_named_by_its_line(command):
    rows = [f"{n % 9},{n % 9 + n % 2}\n" for n in range(300)]
    rows[5], rows[100] = "1,\n", "1,9999999\n"
    run = command("fit", "data.csv", "--target", "y", files={"data.csv": "Sales\nx,y\n" + "".join(rows)})
    assert "data.csv, line 103" in " ".join(run.out.split())
