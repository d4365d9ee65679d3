"""One tree of each peer, from the same frame that plaintree gets. Any conversion is part of the call."""

import os

import lightgbm
import xgboost
from data import with_categories
from sklearn.tree import DecisionTreeRegressor

THREADS = len(os.sched_getaffinity(0))


def _converted(X):
    has_text = hasattr(X, "select_dtypes") and any(dtype.name in ("str", "object") for dtype in set(X.dtypes))
    return with_categories(X) if has_text else X


def fit_lightgbm(X, y, depth=8, leaves=256, min_rows=1, objective="regression"):
    settings = {
        "objective": objective,
        "max_depth": depth,
        "num_leaves": leaves,
        "min_data_in_leaf": min_rows,
        "learning_rate": 1,
    }
    return lightgbm.train({**settings, "num_threads": THREADS, "verbose": -1}, lightgbm.Dataset(_converted(X), y), 1)


def fit_xgboost(X, y, depth=8):
    rows = xgboost.QuantileDMatrix(_converted(X), y, enable_categorical=True, nthread=THREADS)
    return xgboost.train({"max_depth": depth, "eta": 1, "lambda": 0, "nthread": THREADS}, rows, 1)


def fit_ydf(X, y, **settings):
    import ydf

    learner = ydf.CartLearner(label="target", task=ydf.Task.REGRESSION, num_threads=THREADS, **settings)
    return learner.train(X.assign(target=y), verbose=0)


def coded(X):
    """Levels as their codes: the cheapest form that scikit-learn takes."""
    X = _converted(X)
    return X.assign(**{name: X[name].cat.codes for name in X.select_dtypes("category")})


def fit_sklearn(X, y, **settings):
    return DecisionTreeRegressor(random_state=0, **settings).fit(coded(X), y)
