from dataclasses import replace

import numpy as np
import pytest
from random_trees import random_model, random_scorecard

from plaintree import TreeRegressor
from plaintree.model.tuning import Extreme, Later
from plaintree.views.findings import fit_text
from plaintree.views.view import view_of


def test_a_small_tree_is_whole():
    model = TreeRegressor(tune=False).fit({"x": [1, 2, 3]}, [0, 1, 8])
    assert model.to_text().splitlines() == [
        "[0] all rows: 3 (3 rows)",
        "|- [1] x < 3: 0.5 (2 rows)",
        "|  |- [3] x < 2 -> 0 (1 row)",
        "|  `- [4] x >= 2 -> 1 (1 row)",
        "`- [2] x >= 3 -> 8 (1 row)",
    ]


def test_a_large_tree_folds_and_says_how_to_see_the_rest():
    model = TreeRegressor(tune=False).fit({"x": np.arange(1024)}, np.arange(1024))
    text = model.to_text()
    assert text.count("32 leaves folded") == 32
    assert "to_text(node=31)" in text
    assert "to_text(levels=10)" in text
    assert model.to_text(node=31).count("->") == 32
    assert model.to_text(levels=10).count("->") == 1024


def test_a_branch_leaves_out_the_levels_that_cannot_reach_it():
    X = {"c": [*"aaaabbbbccccdde"]}
    text = TreeRegressor(tune=False).fit(X, [0] * 12 + [50, 50, 60]).to_text()
    assert "c not in {d, e} -> 0" in text and "c = d -> 50" in text


def test_given_splits_are_marked():
    model = TreeRegressor(tune=False, splits={0: ("x", 2), 2: None}).fit({"x": [1, 2, 3]}, [0, 1, 8])
    marks = [line.partition(") ")[2] for line in model.to_text().splitlines()]
    assert marks == ["[split given]", "", "[leaf given]"]


@pytest.mark.parametrize("make", [random_model, random_scorecard])
def test_fit_stays_on_a_screen(make):
    kinds = ["number"] * 150 + ["flag"] * 49 + ["date"]
    model = make(0, 300, kinds, [f"name{place}" for place in range(200)])
    lines = fit_text(model, "SCORES").splitlines()
    assert len(lines) < 50 and lines.index("SCORES") < 10
    assert "name199 (date)" in " ".join(lines) or any(line.startswith("name199 ") for line in lines)
    assert len(view_of(model).listing().splitlines()) == 300


def test_fit_says_how_it_holds_later_and_names_an_extreme_row():
    model = random_model(0, 80, ["date"], ["day"], tuned=True)
    tuning = replace(model.tuning, later=Later("day", 40, 2.5, -0.2), extreme=Extreme(7, 0.93))
    text = " ".join(fit_text(replace(model, tuning=tuning), extreme_place="a.csv, line 9").split())
    assert "On the latest 40 rows by day" in text and "does no better than one value for all (R² -0.200)" in text
    assert "One row (a.csv, line 9) holds 93%" in text and "A scorecard may be shorter" in text


def test_a_constant_says_why():
    rng = np.random.default_rng(0)
    model = TreeRegressor().fit({"x": rng.random(200)}, rng.random(200)).model_
    assert model.tuning.why_constant in " ".join(fit_text(model).split())
