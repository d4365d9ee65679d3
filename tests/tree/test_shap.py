import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from random_trees import models, predictions, probes, random_model

from plaintree.errors import PlaintreeError
from plaintree.explain.explanation import contributions


def expected_value(tree, row, known, index=0):
    """The mean prediction when only the `known` columns steer the row, and the rest follow the weights."""
    place, left = tree.column[index], tree.left[index]
    if place < 0:
        return tree.value[index]
    if place not in known:
        sides = (tree.weight[child] * expected_value(tree, row, known, child) for child in (left, left + 1))
        return sum(sides) / tree.weight[index]
    column = tree.columns[place]
    x = column.encode(row[column.name])
    right = x in tree.level_set(index) if column.splits_by_set else x >= tree.threshold[index]
    return expected_value(tree, row, known, left + (tree.missing_right[index] if math.isnan(x) else right))


def shapley(tree, row):
    n = len(tree.columns)
    worth = {
        frozenset(known): expected_value(tree, row, known)
        for size in range(n + 1)
        for known in combinations(range(n), size)
    }
    gains = [
        [(worth[s | {i}] - worth[s]) / (n * math.comb(n - 1, len(s))) for s in worth if i not in s] for i in range(n)
    ]
    return [*map(sum, gains), worth[frozenset()]]


def values(model, rows, threads=1):
    return contributions(model, rows, threads)


@given(models())
def test_values_equal_brute_force(model):
    model = replace(model, predictor=replace(model.predictor, formulas=None))
    for row in probes(model, 4):
        np.testing.assert_allclose(values(model, row)[0], shapley(model.predictor, row), atol=1e-11)


def test_a_deep_path_over_many_columns_equals_brute_force():
    model = random_model(1, 51, ["number", "text", "wide"] * 3, shape="chain")
    assert model.predictor.depth == 50
    rows = probes(model, 3)
    np.testing.assert_allclose(values(model, rows), [shapley(model.predictor, row) for row in rows], atol=1e-11)


@given(models(60))
def test_values_add_up_to_the_prediction(model):
    rows = probes(model, 20)
    found = np.vstack([values(model, row) for row in rows])
    np.testing.assert_allclose(found.sum(axis=1), predictions(model, rows), atol=1e-10)
    assert len(set(found[:, -1])) == 1
    assert not np.delete(found[:, :-1], model.predictor.used, axis=1).any()


def test_fifty_columns_on_one_path_add_up():
    model = random_model(2, 51, ["number"] * 400, list(map(str, range(400))), shape="chain")
    rows = probes(model, 30)
    np.testing.assert_allclose(values(model, rows).sum(axis=1), predictions(model, rows), atol=1e-10)


def test_a_term_gets_its_slope_times_its_distance_from_the_fill():
    model = random_model(0, 1, ["number", "number"], ["a", "b"], linear=True)
    terms = {"column": [1, 0], "slope": [2.0, -3], "low": [-9.0, -9], "high": [9.0, 9], "fill": [1.0, 2]}
    whole = {"intercept": 10.0, "floor": -99.0, "ceiling": 99.0}
    formulas = replace(model.predictor.formulas, **{k: np.array([v]) for k, v in (terms | whole).items()})
    model = replace(model, predictor=replace(model.predictor, formulas=formulas, value=np.array([6.0])))
    assert values(model, [{"a": 3, "b": 20}, {"a": None, "b": 0}]).tolist() == [[-3, 16, 6], [0, -2, 6]]


def test_batches_and_threads_change_nothing():
    model = random_model(3, 200, ["number", "text", "gappy", "ordered"], linear=True)
    rows = probes(model, 700)
    one_by_one = np.vstack([values(model, row) for row in rows])
    np.testing.assert_array_equal(values(model, rows, threads=3), one_by_one)


def test_an_offset_costs_no_digits():
    model = random_model(4, 30, ["number", "text", "gappy"])
    model = replace(model, predictor=replace(model.predictor, value=model.predictor.value.round()))
    shifted = replace(model, predictor=replace(model.predictor, value=model.predictor.value + 1e12))
    rows = probes(model, 20)
    np.testing.assert_allclose(values(shifted, rows)[:, :-1], values(model, rows)[:, :-1], atol=1e-11)


def test_infinite_input_is_refused():
    with pytest.raises(PlaintreeError, match="'x' has inf"):
        values(random_model(0, 4, ["number"], ["x"]), np.array([[1.0], [np.inf]]))


def test_no_rows_give_an_empty_array():
    assert values(random_model(0, 4, ["number"], ["x"]), np.empty((0, 1))).shape == (0, 2)


def test_the_parts_of_a_date_count_towards_it():
    model = random_model(1, 12, ["date", "number"], ["day", "x"], zone="UTC")
    rows = probes(model, 10)
    found = values(model, rows)
    assert found.shape == (10, 3) and max(model.predictor.used) > 1
    np.testing.assert_allclose(found.sum(axis=1), predictions(model, rows), atol=1e-10)


def test_a_branch_that_a_refit_left_empty_still_adds_up():
    model = random_model(0, 8, ["number", "text"], shape="full")
    weight = model.predictor.summed_up(
        np.where(model.predictor.is_leaf & model.predictor.under(2), model.predictor.weight, 0)
    )
    model = replace(model, predictor=replace(model.predictor, weight=weight))
    rows = probes(model, 20)
    np.testing.assert_allclose(values(model, rows).sum(axis=1), predictions(model, rows), atol=1e-10)
