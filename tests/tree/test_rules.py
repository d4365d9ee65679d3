"""How rules read."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from random_trees import random_scorecard, stump

from plaintree import TreeRegressor
from plaintree.model import level_sets
from plaintree.model.amounts import Amounts, Unit, share_text
from plaintree.model.columns import Column, Spelling
from plaintree.model.conditions import Levels
from plaintree.scorecard.lines import Lines
from plaintree.tree.rules import rules_of


def premises(X, y, **parameters):
    return [rule.premise() for rule in TreeRegressor(tune=False, **parameters).fit(X, y).rules()]


def test_sets_are_named_positively_and_still_record_where_the_unusual_goes():
    rules = TreeRegressor(tune=False).fit({"c": list("aaaabbc")}, [0, 0, 0, 0, 8, 8, 9]).rules()
    assert [rule.premise() for rule in rules] == ["c = a", "c = b", "c = c"]
    assert [rule.conditions[0].unseen for rule in rules] == [True, False, False]
    assert rules.to_frame()["missing"].to_list() == rules.to_frame()["unseen"].to_list() == [["c"], [], []]


def test_rare_levels_are_other():
    column = Column("c", "categorical", ("a", "b", "c", "other"), has_other=True)
    texts = {
        ((0, 1, 2), True): 'c = "other" or other',
        ((0,), True): "c != a or other",
        ((1, 2, 3), False): "c not in {a, other}",
        ((0, 1, 2, 3), True): "c is other",
        ((0, 1, 2, 3), False): "c is not other",
    }
    assert {key: str(Levels(column, frozenset(key[0]), key[1], False)) for key in texts} == texts


def test_an_ordered_column_is_compared():
    sizes = ["tiny", "small", "medium", "large", "huge"]
    X = pd.DataFrame({"size": pd.Categorical(sizes, sizes, ordered=True)})
    assert premises(X, [0, 4, 4, 9, 30]) == ["size < small", "small <= size < large", "size = large", "size >= huge"]


def test_whole_thresholds_and_bare_numbers_as_names():
    assert premises({"children": [0, 1]}, [0, 1])[0] == "children < 1"
    assert premises({"1": [0.3, 0.5]}, [0, 1])[0] == "column 1 < 0.5"


def test_text_that_could_mislead_is_quoted_or_escaped():
    X = {"a\x1b[31m": ["x, y", "missing", "", *"wxyz"]}
    assert 'a\\x1b[31m in {"", "missing", "x, y"}' in premises(X, [9, 9, 9, 0, 0, 0, 0])


@pytest.mark.parametrize(
    ("amounts", "value", "text"),
    [
        (Amounts(Unit("$"), spread=80_000), 348_147.4, "$348,147"),
        (Amounts(Unit("$"), spread=5), -12.5, "-$12.50"),
        (Amounts(Unit(after="%"), spread=5), 12.345678, "12.346%"),
        (Amounts(spread=5, stored_as_printed=True), 12.345678, "12.345678"),
        (Amounts(spread=0.001), 1e9 + 0.00123456, "1,000,000,000.00123"),
        (Amounts(Unit(after="%"), probability=True), 0.07, "7%"),
        (Amounts(Unit(after="%"), probability=True), 0.999712, "99.971%"),
        (Amounts(spread=1e-200), 1.234567e-200, "1.2346e-200"),
    ],
)
def test_amounts(amounts, value, text):
    assert amounts.value(value) == text


def test_a_share_is_none_or_all_only_if_it_is():
    texts = {0: "0%", 1e-6: "<0.1%", 0.004: "0.4%", 0.5: "50%", 0.996: "99.6%", 0.99999: ">99.9%", 1: "100%"}
    assert {share: share_text(share) for share in texts} == texts


def test_the_files_signs_stand_in_conditions_and_values():
    model = stump(Column("pay", "numeric", spelling=Spelling(unit="$", unit_first=True)), 4500)
    model = replace(model, target=Column("rate", "numeric", spelling=Spelling(unit="%")))
    assert str(rules_of(model)[1]).startswith("IF pay >= $4,500 THEN 1% (")
    assert rules_of(stump(Column("year", "numeric"), 1985))[0].premise() == "year < 1985"


def test_probabilities_are_percentages_and_rates_show_events_and_exposure():
    X = {"x": [1, 1, 1, 1, 2, 2]}
    labelled = TreeRegressor(tune=False).fit(X, ["no", "no", "no", "yes", "yes", "yes"])
    assert str(labelled.rules()[0]) == "IF x < 2 THEN 25% (4 rows)"
    rates = TreeRegressor(tune=False, criterion="poisson").fit(
        X, [1, 0, 2, 0, 9, 9], exposure=[500, 500, 250, 250, 1, 1]
    )
    assert str(rates.rules()[0]) == "IF x < 2 THEN 0.002 (4 rows, 3 events, exposure 1,500)"
    assert rates.rules().to_frame()["events"].to_list() == pytest.approx([3, 18])


def test_lines_as_a_table():
    lines = Lines(model := random_scorecard(3, 12, ["number", "text", "date"]))
    frame = lines.to_frame()
    assert frame["line"].to_list() == list(range(1, 13))
    assert frame["value"].to_list() == [line.value for line in model.predictor.lines]
    assert frame["slope"].to_list() == [line.slope for line in model.predictor.lines]
    assert Lines(random_scorecard(3, 0)).to_frame().schema == frame.schema


def test_large_sets_share_their_parts_and_equal_plain_ones():
    rng, n = np.random.default_rng(0), 3000
    shared = plain = frozenset(rng.choice(n, 1500).tolist())
    for step in range(12):
        change = frozenset(rng.choice(n, 40).tolist())
        shared = level_sets.union(shared, change) if step % 2 else level_sets.difference(shared, change)
        plain = plain | change if step % 2 else plain - change
        assert isinstance(shared, level_sets.Amended) and len(shared.change) <= 40
        assert (list(shared), len(shared), hash(shared)) == (sorted(plain), len(plain), hash(plain))
        assert list(level_sets.complement(shared, n)) == sorted(set(range(n)) - plain)


def test_a_long_set_folds_in_text_but_not_in_its_condition():
    column = Column("x", "categorical", tuple(f"{code:06}" for code in range(100_000)))
    rule = rules_of(stump(column, codes=range(40_000)))[1]
    assert "000099, ... 39,900 more}" in str(rule)
    assert len(rule.conditions[0].levels) == rule.text().count(",") + 1 == 40_000
