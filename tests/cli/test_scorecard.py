import json
from pathlib import Path

import polars as pl
import pytest

from plaintree import ScorecardRegressor, load, read_table

TRAIN = Path(__file__).parents[2] / "examples" / "people_train.csv"
ROW = {"sex": "male", "age": 34, "state": "Oklahoma", "politics": "moderate"}


@pytest.fixture
def card(command):
    flags = ("--target", "income", "--model", "scorecard", "--max-lines", 6, "--out", "card.json", "--json")
    return json.loads(command("fit", TRAIN, *flags).out)


def test_it_is_the_librarys_scorecard(command, card):
    table = read_table(TRAIN)
    library = ScorecardRegressor(max_lines=6).fit(table.drop("income"), table["income"])
    assert (card["model"], card["lines"], load("card.json").max_depth) == ("scorecard", len(library.lines()), 2)
    written = pl.read_csv(command("predict", "card.json", TRAIN, "--rule", "--interval", 0.8).raw, infer_schema=False)
    assert written["prediction"].cast(float).to_list() == library.predict(table).tolist()
    for row, numbers in zip(table.head(20).to_dicts(), written["lines"], strict=False):
        assert (numbers or "") == ", ".join(str(line.place) for line in library.explain(row).lines)


def test_every_command_takes_it(command, card):
    model, pairs = load("card.json"), [f"{name}={value}" for name, value in ROW.items()]
    assert command("explain", "card.json", *pairs).out == f"{model.explain(ROW)}\n"
    why = json.loads(command("explain", "card.json", *pairs, "--what-if", "--contributions", "--json").out)
    assert why["prediction"] == model.predict(ROW)[0]
    assert model.to_text() in command("show", "card.json").out
    assert "scorecard" in command("show", "card.json", "--node", 1, status=1).err
    scores = json.loads(command("evaluate", "card.json", TRAIN, "--segments", "--json").out)
    assert scores["rmse"] == card["train"]["rmse"]
    assert json.loads(command("refit", "card.json", TRAIN, "--out", "new.json", "--json").out)["lines"] == card["lines"]
    for format, mark in {"sql": b"SELECT", "python": b"def predict", "xlsx": b"PK", "html": b"<html"}.items():
        assert mark in command("export", "card.json", "--to", format).raw


@pytest.mark.parametrize(("combine", "words"), [("add", "and add one line"), ("multiply", "and multiply by one line")])
def test_combine(command, combine, words):
    flags = ("--target", "income", "--model", "scorecard", "--combine", combine, "--out", "card.json")
    assert words in command("fit", TRAIN, *flags).out
    assert load("card.json").combine_ == combine


def test_segments_are_judged_by_the_groups_of_the_fit(command):
    table = pl.read_csv(TRAIN).with_row_index("person")
    pl.concat([table] * 9).write_csv("repeated.csv")
    pl.concat([table] * 9).drop("person").write_csv("anonymous.csv")
    command(
        "fit", "repeated.csv", "--target", "income", "--model", "scorecard", "--groups", "person", "--out", "m.json"
    )
    grouped, plain = (
        pl.DataFrame(json.loads(command("evaluate", "m.json", file, "--segments", "--json").out)["segments"])
        for file in ("repeated.csv", "anonymous.csv")
    )
    assert ((grouped["high"] - grouped["low"]) / (plain["high"] - plain["low"])).median() == pytest.approx(3, abs=0.6)
