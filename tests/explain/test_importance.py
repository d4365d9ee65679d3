from dataclasses import replace

import numpy as np
import pytest

from plaintree import TreeRegressor
from plaintree.explain.importance import importances
from plaintree.model.columns import Column, Part


@pytest.mark.parametrize("tune", [False, True])
def test_a_skewed_term_counts_for_the_variance_that_it_explains(tune):
    rng = np.random.default_rng(0)
    skewed, plain = rng.lognormal(0, 1.5, 5000), rng.normal(size=5000)
    y = 0.08**0.5 * skewed / skewed.std() + 0.92**0.5 * plain + rng.normal(size=5000) / 20
    model = TreeRegressor(leaf_model="linear", max_leaf_nodes=1, tune=tune).fit({"skewed": skewed, "plain": plain}, y)
    assert model.feature_importances_ == pytest.approx([0.08, 0.92], abs=0.01)


def test_a_date_part_counts_for_its_date():
    X = np.random.default_rng(0).normal(size=(200, 3))
    tree = TreeRegressor(tune=False, max_depth=4).fit(X, X.sum(axis=1)).model_.predictor
    first, second, third = importances(tree)
    columns = Column("day", "date"), tree.columns[1], Column("hour of day", "numeric", part=Part(0, "hour"))
    assert importances(replace(tree, columns=columns)) == pytest.approx([first + third, second])
