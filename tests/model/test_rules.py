"""Rules, explanations and predictions send every row to the same leaf."""

import math
import re

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from tables import random_table

from plaintree import TreeRegressor


def meets(premise, row):
    """Read a rule as a person would, from its text alone."""
    for part in [] if premise == "always" else premise.split(" AND "):
        part = part.removeprefix("(").removesuffix(")")
        x = row[re.search(r"x\d", part)[0]]
        if math.isnan(x):
            holds = part.endswith(("or missing", "is missing"))
        else:
            python = (
                part.removesuffix(" or missing").replace("is not missing", "< 1e999").replace("is missing", "> 1e999")
            )
            holds = eval(python.replace(" = ", " == "), row.copy())
        if not holds:
            return False
    return True


@given(st.integers(0, 2**32), st.integers(1, 200), st.sampled_from(["subset", "one"]), st.booleans())
def test_one_truth(seed, n, category_splits, ordered):
    X, y, weights, kinds = random_table(seed, n, most_levels=80)
    frame = pd.DataFrame(X, columns=["x0", "x1", "x2", "x3"])
    training = frame.astype(
        {f"x{i}": pd.CategoricalDtype(ordered=ordered) for i, kind in enumerate(kinds) if kind == "C"}
    )
    model = TreeRegressor(tune=False, max_depth=5, category_splits=category_splits).fit(training, y, weights)
    rules = model.rules()
    assert sum(rule.n_rows for rule in rules) == n == rules.to_frame()["n_rows"].sum()

    rng = np.random.default_rng(seed)
    mixed = frame.apply(lambda column: rng.choice([*column, 999.0] if n > 1 else column, 15))
    gappy = mixed.mask(rng.random(mixed.shape) < 0.3)
    for queries, as_trained in ((frame[:15], True), (mixed, True), (gappy, False)):
        for row, leaf, prediction in zip(
            queries.to_dict("records"), model.apply(queries), model.predict(queries), strict=True
        ):
            explanation = model.explain(row)
            assert (explanation.path[-1], explanation.prediction) == (leaf, prediction)
            assert meets(re.sub(r"^IF | THEN .*|(?<=always).*", "", explanation.rule), row)
            if as_trained:
                assert [rule.node for rule in rules if meets(rule.premise(), row)] == [leaf]


def test_a_rule_lists_only_levels_that_reach_it():
    model = TreeRegressor(tune=False).fit({"c": list("aaaabbc")}, [0, 0, 0, 0, 8, 8, 9])
    assert [rule.premise() for rule in model.rules()] == ["c not in {b, c}", "c = b", "c = c"]
    assert model.rules().to_frame()["missing"].to_list() == [["c"], [], []]


def test_text_that_could_mislead_is_quoted_or_escaped():
    model = TreeRegressor(tune=False).fit(
        {"a\x1b[31m": ["x, y", "missing", "", "z", "z", "z", "z"]}, [9, 9, 9, 0, 0, 0, 0]
    )
    assert model.rules()[1].premise() == 'a\\x1b[31m in {"", "missing", "x, y"}'
