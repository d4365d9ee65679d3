"""Partitions grow the tree that memory does."""

import numpy as np
import pandas as pd
import pytest
from exactness import table_for
from tables import splits

from plaintree import PlaintreeError, TreeRegressor

dd = pytest.importorskip("dask.dataframe")


def both(X, y, weights=None, **parameters):
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, w=1.0 if weights is None else weights)
    for rows in (frame, dd.from_pandas(frame, npartitions=3)):
        yield TreeRegressor(tune=False, **parameters).fit(rows.drop(columns=["y", "w"]), rows.y, rows.w)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("loss", [{"criterion": "gamma"}, {"criterion": "tweedie", "power": 1.3}])
def test_gamma_and_tweedie(loss, seed):
    X, y, weights, kinds = table_for(loss, seed, 5000)
    local, partitioned = both(X, y, weights, kinds=kinds, max_depth=6, **loss)
    assert splits(local) == splits(partitioned)
    assert np.array_equal(local.model_.predictor.value, partitioned.model_.predictor.value)
    assert np.array_equal(partitioned.model_.predictor.histogram.sum(axis=1), local.model_.predictor.n_rows)


@pytest.mark.parametrize("rows", [400, 8000])
def test_exact_parity(rows):
    X = (np.arange(rows)[:, None] >> np.arange(3) & 1).astype(float)
    local, partitioned = both(X, X.sum(axis=1) % 2)
    assert partitioned.get_n_leaves() == 8
    assert splits(local) == splits(partitioned)


def test_given_splits_and_multiples():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3)) * 10
    X[:, 2], X[::7, 1] = rng.integers(0, 4, len(X)), np.nan
    y = np.sin(X[:, 0] / 5) + rng.normal(size=len(X))
    asked = {"splits": {0: ("x1", 1.25), 1: ("x2", [1, 3]), 2: "x2", 3: None}, "round_to": {"x0": 0.3}}
    local, partitioned = both(X, y, kinds={"x2": "C"}, max_depth=7, **asked)
    assert splits(local) == splits(partitioned)
    assert partitioned.model_.predictor.given == {0, 1, 2, 3}
    frame = dd.from_pandas(pd.DataFrame({"x": X[:, 0], "y": y}), npartitions=2)
    with pytest.raises(PlaintreeError, match="right side empty"):
        TreeRegressor(tune=False, splits={0: ("x", 99)}).fit(frame[["x"]], frame.y)
