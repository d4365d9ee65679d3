import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plaintree import TreeRegressor


def squares_left(terms, y, weights):
    design = np.column_stack([terms, np.ones(len(y))]) * weights[:, None] ** 0.5
    misses = y * weights**0.5 - design @ np.linalg.lstsq(design, y * weights**0.5)[0]
    return misses @ misses


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32), one_level=st.booleans(), min_rows=st.sampled_from([8, 40]))
def test_the_split_is_the_best_of_all_where_every_value_has_a_bucket(seed, one_level, min_rows):
    """Subsets of more than two levels are searched only in two orders, so those are left out."""
    rng, n = np.random.default_rng(seed), 200
    terms = rng.integers(0, 6, (n, 2)).astype(float)
    levels = rng.integers(0, 7 if one_level else 2, (n, 2)).astype(float)
    levels[rng.random(n) < 0.2, 1] = np.nan
    X, weights = np.column_stack([terms, levels]), rng.uniform(0.5, 2, n)
    y = rng.normal(size=n) + terms[:, 0] * (X[:, rng.integers(4)] >= 1) * rng.choice([0, 0.3, 3])
    model = TreeRegressor(
        leaf_model="linear",
        tune=False,
        max_depth=1,
        min_samples_leaf=min_rows,
        kinds=["N", "N", "C", "C"],
        category_splits="one" if one_level else "subset",
    ).fit(X, y, weights)

    def loss(side):
        return sum(squares_left(terms[rows], y[rows], weights[rows]) for rows in (side, ~side))

    sides = [side for place, x in enumerate(X.T) for side in naive.partitions(x, place > 1, one_level)]
    least = min(loss(side) for side in sides if min_rows <= side.sum() <= n - min_rows)
    assert loss(model.apply(X) == 2) == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("step", [0.3, 5])
def test_a_rounded_threshold_is_the_best_multiple(step):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 40, 3000)
    y = np.where(x < 17.2, x, 60 - 2 * x) + rng.normal(size=3000)
    model = TreeRegressor(leaf_model="linear", tune=False, max_depth=1, round_to={"x": step}).fit({"x": x}, y)

    def loss(threshold):
        return sum(squares_left(x[rows], y[rows], np.ones(rows.sum())) for rows in (x < threshold, x >= threshold))

    assert model.node(0).split.threshold == min(np.arange(step, 39, step).round(1), key=loss)
