import doctest
import pickle
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import random_table, splits

from plaintree import PlaintreeError, ScorecardRegressor, TreeRegressor
from plaintree.estimators import tree


@parametrize_with_checks([TreeRegressor(), TreeRegressor(tune=False), ScorecardRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_docstring_example():
    assert doctest.testmod(tree) == (0, 3)


def test_pipeline_and_parallel_grid_search():
    X = np.random.default_rng(0).random((300, 2))
    search = GridSearchCV(
        make_pipeline(StandardScaler(), TreeRegressor(tune=False)), {"treeregressor__max_depth": [1, 2]}, n_jobs=2
    )
    search.fit(X, 2.0 * (X[:, 0] > 0.5) + (X[:, 1] > 0.5))
    assert search.best_params_ == {"treeregressor__max_depth": 2}
    assert search.best_score_ > 0.95


@pytest.mark.parametrize("leaf_model", ["constant", "linear"])
def test_pickling(leaf_model):
    X, y, _, kinds = random_table(1, 500)
    model = TreeRegressor(kinds=kinds, leaf_model=leaf_model).fit(X, y)
    intervals = model.predict_interval(X)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_interval(X), intervals)


def test_fits_from_several_threads():
    X, y, _, kinds = random_table(2, 40_000)

    def fitted(tune):
        return splits(TreeRegressor(kinds=kinds, max_depth=9, tune=tune, n_jobs=2).fit(X, y))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(fitted, [False, True] * 4)) == [fitted(False), fitted(True)] * 4


def test_accuracy_is_strict_but_counts_exact_hits():
    model = TreeRegressor(tune=False).fit([[0], [1]], [0, 75])
    assert model.accuracy([[0], [1], [1]], [0, 100, 99], within=0.25) == 2 / 3


def test_a_search_finds_the_exposure_by_its_name():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(2000), "years": rng.uniform(1, 9, 2000)})
    search = GridSearchCV(TreeRegressor(criterion="poisson"), {"max_depth": [0, 1]})
    search.fit(X, rng.poisson(X.years * (1 + 4 * (X.x > 0.5))), exposure="years")
    assert search.best_params_ == {"max_depth": 1}


def test_anything_with_an_arrow_stream_is_a_table():
    frame = pd.DataFrame({"x": np.arange(40.0), "town": ["a", "b"] * 20})
    y, relation = frame.x + 50 * (frame.town == "a"), duckdb.from_df(frame)
    assert np.array_equal(
        TreeRegressor().fit(relation, y).predict(relation), TreeRegressor().fit(frame, y).predict(frame)
    )


def test_a_notebook_shows_text_where_scikit_learn_is_set_to():
    model = TreeRegressor(tune=False).fit([[0], [1]], [0, 75])
    assert "text/html" in model._repr_mimebundle_()
    with config_context(display="text"):
        assert list(model._repr_mimebundle_()) == ["text/plain"]


def test_unfitted():
    with pytest.raises(NotFittedError):
        TreeRegressor().rules()
    assert "TreeRegressor" in TreeRegressor()._repr_html_()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"max_depth": 51}, "max_depth must be a whole number from 0 to 50"),
        ({"max_depth": 2.5}, "max_depth"),
        ({"max_leaf_nodes": 0}, "max_leaf_nodes"),
        ({"min_samples_leaf": True}, "min_samples_leaf"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"tune": "no"}, "tune must be True or False"),
        ({"kinds": ["N"]}, "1 entries for 2 columns"),
        ({"kinds": "NC"}, "must be a list"),
        ({"kinds": {"agee": "N"}}, "Did you mean 'age'"),
        ({"kinds": {"age": "numerical"}}, "Did you mean 'numeric'"),
        ({"category_splits": "all"}, "'subset', 'one'"),
        ({"criterion": "quantile", "quantile": 1}, "between 0 and 1"),
        ({"quantile": 0.9}, "criterion='quantile'"),
        ({"criterion": "poisson", "leaf_model": "linear"}, "linear.*poisson"),
        ({"criterion": "poisson"}, r"negative value \(-1\)"),
        ({"monotonic_cst": {"town": 1}}, "'town', which is categorical"),
        ({"monotonic_cst": [2, 0]}, "Use 1, 0 or -1"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(PlaintreeError, match=message):
        TreeRegressor(**parameters).fit(pd.DataFrame({"age": [1, 2], "town": ["a", "b"]}), [-1, 2])
