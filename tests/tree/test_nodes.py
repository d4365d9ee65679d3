import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import random_table

from plaintree import TreeRegressor


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_each_other_split_is_the_best_of_its_column(criterion, seed):
    X, y, weights, kinds = random_table(seed, 80, counts=criterion == "poisson")
    weights = np.ones(80) if weights is None else weights
    model = TreeRegressor(tune=False, max_depth=2, kinds=kinds, criterion=criterion).fit(X, y, weights)
    node = model.node(1 if model.get_n_leaves() > 1 else 0, X, y, weights)
    X, y, weights = X[node.rows], y[node.rows], weights[node.rows]
    if not np.ptp(y):
        assert not node.other_splits
        return
    before = naive.loss(y, weights, criterion)
    after = [naive.least_split_loss(X[:, [j]], y, weights, [kinds[j] == "C"], criterion=criterion) for j in range(4)]
    expected = {f"x{j}": 1 - loss / before for j, loss in enumerate(after) if loss < before * (1 - 1e-9)}
    listed = [*([node.split] if node.split else []), *node.other_splits]
    assert {split.column: split.gain for split in listed if split.gain > 1e-9} == pytest.approx(expected, abs=1e-7)
    assert [split.gain for split in node.other_splits] == sorted(
        (each.gain for each in node.other_splits), reverse=True
    )


def test_new_rows_with_unseen_levels_and_absent_columns():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 80, 600), "town": rng.choice(["a", "b"], 600), "spare": rng.random(600)})
    model = TreeRegressor().fit(X, 10 * (X["age"] >= 50) + rng.normal(size=600))
    X.loc[:99, "town"] = "new"
    node = model.node(0, X.drop(columns="spare"), 10 * (X["town"] == "a") + 3 * (X["age"] >= 30))
    town, age = node.other_splits
    assert (town.levels, age.threshold) == (["a"], 30)
    assert town.gain > age.gain > node.split.gain
    assert "town = a" in repr(node)
    assert model.node(0, X).other_splits == ()
