"""What is printed is true: a reader who has only the text gets the leaf and the value that `predict` does."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_trees import KINDS, predictions, probes, random_model, random_scorecard
from reader import Reader, parts

from plaintree import ScorecardRegressor, TreeRegressor
from plaintree.explain.explanation import explain_row
from plaintree.model.conditions import Levels
from plaintree.scorecard.lines import Lines
from plaintree.table.predictions import predict
from plaintree.tree.rules import rules_of

NAMES = ["aa", "bb", "cc", "7"]
seeds = st.integers(0, 2**32)


def some_kinds(seed):
    """A zoned date's parts are tested with the exports. Levels that are numbers match by value, not by text."""
    return [*random.Random(seed).choices([kind for kind in KINDS if kind != "zoned"], k=3), "gappy"]


def known_levels(model):
    return {column.name: list(column.levels) for column in model.columns if column.levels}


def as_in_training(model, row):
    """Whether a rule must speak for this row unasked."""
    return all(
        column.has_gaps
        if (x := row[column.name]) is None
        else not column.levels or x in column.levels or column.has_other
        for column in model.inputs
    )


@settings(max_examples=40)
@given(seeds, st.integers(1, 20), st.booleans(), st.booleans())
def test_printed_rules_give_the_leaf_and_the_value(seed, leaves, linear, pooled):
    model = random_model(seed, leaves, some_kinds(seed), NAMES, linear, zone="UTC")
    columns = [replace(each, has_other=pooled and each.splits_by_set and not each.part) for each in model.columns]
    tree = replace(model.predictor, columns=tuple(columns))
    model = replace(model, predictor=tree)
    rules = rules_of(model)
    printed = "\n".join(rule.text() for rule in rules)
    for row in probes(model, 12):
        reader, predicted = Reader(row, known_levels(model)), predict(model, row)
        value = pytest.approx(predicted.values[0], rel=1e-4, abs=1e-9)
        assert reader.outcome(explain_row(model, row).rule) == value
        if as_in_training(model, row):
            place, read = reader.leaf(printed)
            assert (rules[place].node, read) == (tree.number[predicted.leaves[0]], value)


@settings(max_examples=40)
@given(seeds, st.integers(0, 40), st.booleans())
def test_a_printed_scorecard_gives_the_prediction(seed, n_lines, format_2):
    model = random_scorecard(seed, n_lines, some_kinds(seed), NAMES, zone="UTC", format_2=format_2)
    rows, printed = [row for row in probes(model, 25) if as_in_training(model, row)], Lines(model).text()
    read = [Reader(row, known_levels(model)).scorecard(printed) for row in rows]
    assert read == pytest.approx(
        np.multiply(predictions(model, rows), 100 if model.positive else 1), rel=1e-9, abs=1e-12
    )


@pytest.mark.parametrize("estimator", [TreeRegressor(), TreeRegressor(leaf_model="linear"), ScorecardRegressor()])
def test_a_tuned_model_is_printed_exactly(estimator):
    rng = np.random.default_rng(0)
    towns = rng.choice([*"ABCDEFG" * 40, *"uvwxyz"], 600).tolist()
    area = np.where(rng.random(600) < 0.1, np.nan, rng.integers(400, 30_000, 600))
    y = 9 * np.nan_to_num(area, nan=9000) + [40_000 * (ord(town) % 3) for town in towns] + rng.normal(0, 9000, 600)
    estimator.fit({"area": area, "town": towns}, y)
    assert estimator.model_.columns[1].has_other
    for town, x in zip([*towns[:30], "u", "new"], area, strict=False):
        row = {"area": None if np.isnan(x) else x, "town": town}
        reader = Reader(row, known_levels(estimator.model_))
        is_tree = isinstance(estimator, TreeRegressor)
        read = reader.leaf(str(estimator.rules()))[1] if is_tree else reader.scorecard(str(estimator.lines()))
        assert read == pytest.approx(estimator.predict(row)[0], rel=1e-12)


@settings(max_examples=25)
@given(seeds)
def test_a_set_is_named_by_its_shorter_side(seed):
    model = random_model(seed, 16, ["codes", "text", "flag"], ["aa", "bb", "cc"])
    for condition in (each for rule in rules_of(model) for each in rule.conditions if isinstance(each, Levels)):
        met = sum((code in condition.codes) != condition.negated for code in range(len(condition.column.levels)))
        rest, text = len(condition.column.levels) - met, str(condition)
        if met and rest:
            assert len(parts(text, ", ")) == min(met, rest)
            assert bool(re.match(r"\w+ (=|in) ", text)) == (met <= rest)
