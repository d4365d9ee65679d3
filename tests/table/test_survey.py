"""Rare levels are pooled into *other*."""

import numpy as np
import pandas as pd
import pytest
from tables import learn_examples

from plaintree import TreeRegressor
from plaintree.model.settings import Settings
from plaintree.table.examples import Given
from plaintree.table.frames import as_frame

TOWNS = ["York"] * 86 + ["Hull"] * 5 + ["Ely"] * 4 + ["Bath"] * 2 + ["Wells"] + [None] * 2


def learn(towns=TOWNS, weights=None, **settings):
    table = learn_examples(as_frame({"town": towns}), Given(np.zeros(100), weights), Settings(**settings), 1).table
    return table.columns[0], table.encoded[0].floats()


def test_other_has_the_code_after_the_levels():
    column, codes = learn()
    assert (column.levels, column.has_other) == (("Hull", "York"), True)
    assert np.array_equal(codes, [1] * 86 + [0] * 5 + [2] * 7 + [np.nan] * 2, equal_nan=True)


@pytest.mark.parametrize(
    ("settings", "kept"),
    [({"min_samples_leaf": 30}, 2), ({"min_samples_leaf": 2}, 4), ({"min_samples_leaf": 1}, 5), ({"tune": False}, 5)],
)
def test_the_fewest_rows_of_a_leaf_decide_up_to_five(settings, kept):
    column, _ = learn(**settings)
    assert (len(column.levels), column.has_other) == (kept, kept < 5)


def test_rows_of_no_weight_do_not_count_and_ordered_levels_stay():
    assert learn(weights=np.arange(100) != 88)[0].levels == ("York",)
    assert len(learn(pd.Series(pd.Categorical(TOWNS, ordered=True)))[0].levels) == 5


def test_rare_and_unseen_levels_go_together_and_are_not_named(tmp_path):
    names = ["York"] * 100 + [f"secret {row}" for row in range(300)]
    model = TreeRegressor().fit({"name": names}, [1] * 100 + [9] * 300)
    assert model.predict({"name": ["York", "secret 3", "new"]}).tolist() == [1, 9, 9]
    model.save(tmp_path / "model.json")
    assert "secret" not in (tmp_path / "model.json").read_text()


def test_a_lookup_table_keeps_its_levels():
    code = np.arange(200).repeat(6)
    model = TreeRegressor().fit({"code": code.astype(str)}, code % 4)
    assert model.predict({"code": code.astype(str)}).tolist() == (code % 4).tolist()
