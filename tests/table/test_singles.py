"""A float32 that prints as 0.7 is 0.7."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables import splits

from plaintree import TreeRegressor
from plaintree.table.singles import as_printed, single_thresholds

TENTHS = np.arange(1, 31) / 10
SINGLES = {
    "numpy": lambda x: x.astype("f4"),
    "scalars": lambda x: list(x.astype("f4")),
    "pandas": lambda x: pd.Series(x, dtype="float32"),
    "pandas nullable": lambda x: pd.Series(x, dtype="Float32"),
    "polars": lambda x: pl.Series(x).cast(pl.Float32),
    "pyarrow": lambda x: pa.array(x.astype("f4")),
    "half": lambda x: x.astype("f2"),
}


def printed(singles):
    return np.array([float(str(single)) for single in singles])


def test_every_magnitude_is_read_as_it_prints():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 0x7F80_0000, 30_000).astype("u4").view("f4")
    powers = np.ldexp(np.float32(1), np.arange(-149, 128))
    typed = (rng.integers(-(10**6), 10**6, 20_000) / 10.0 ** rng.integers(-6, 12, 20_000)).astype("f4")
    ends = np.array([0, np.nan, np.inf, -np.inf], "f4")
    singles = np.concatenate([any_bits, powers, np.nextafter(powers, 0), typed, ends])
    assert np.array_equal(as_printed(singles), printed(singles), equal_nan=True)


def test_a_single_threshold_parts_the_same_values():
    rng = np.random.default_rng(0)
    thresholds = np.concatenate([TENTHS, -TENTHS, TENTHS.astype("f4"), rng.normal(size=300), [0, 1e-60, -1e-60]])
    least = single_thresholds(thresholds)
    assert (printed(least) >= thresholds).all()
    assert (printed(np.nextafter(least, -np.inf)) < thresholds).all()
    assert single_thresholds(np.array([1e60, np.inf])).tolist() == [np.inf, np.inf]


@pytest.mark.parametrize("single", SINGLES)
@pytest.mark.parametrize("kind", ["numeric", "categorical"])
def test_training_and_prediction_see_the_printed_number(single, kind):
    X, narrow, y = {"x": TENTHS}, {"x": SINGLES[single](TENTHS)}, np.arange(30.0)
    model = TreeRegressor(tune=False, kinds=[kind]).fit(X, y)
    assert model.predict(narrow).tolist() == y.tolist()
    assert np.array_equal(model.contributions(narrow), model.contributions(X))
    assert model.explain({"x": np.float32(0.7)}).prediction == 6
    from_narrow = TreeRegressor(tune=False, kinds=[kind]).fit(narrow, y)
    assert splits(from_narrow) == splits(model)
    assert from_narrow.model_.columns == model.model_.columns


def test_only_the_narrow_columns_take_single_thresholds():
    model = TreeRegressor(tune=False).fit({"a": [0.6, 0.7, 0.6, 0.7], "b": [0.6, 0.6, 0.7, 0.7]}, [0, 1, 2, 3])
    seven = np.array([0.7], "f4")
    assert model.predict({"a": seven, "b": seven.astype(float)}).tolist() == [1]
    assert model.predict({"a": seven.astype(float), "b": seven}).tolist() == [2]
