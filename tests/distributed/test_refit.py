"""A refit and the segments on partitions are those in memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from polars.testing import assert_frame_equal

from plaintree import ScorecardRegressor, TreeRegressor


def quarter(seed, n=1500):
    """Later quarters have a new town, gaps in `x`, and higher rates."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "town": np.sort(rng.choice(["Hull", "Leeds", "York", "Ely"][: 3 + seed], n)),
            "x": np.where(rng.random(n) < seed / 10, np.nan, rng.random(n)),
            "day": pd.date_range("2020-01-01", periods=n),
            "years": rng.uniform(0.5, 2, n),
        }
    )
    rate = (1 + seed) * (1 + 2 * (frame.town == "York")) * (1 + (frame.x > 0.5)) * (1 + (frame.day.dt.day_of_week > 4))
    return frame, pd.Series(rng.poisson(rate * frame.years), name="claims")


@pytest.mark.parametrize(
    "estimator",
    [
        TreeRegressor(tune=False, max_depth=3),
        TreeRegressor(criterion="poisson"),
        ScorecardRegressor(criterion="poisson"),
    ],
    ids=["untuned", "tree", "scorecard"],
)
def test_the_next_quarter(estimator):
    model = estimator.fit(*quarter(0), exposure="years")
    X, y = quarter(1)
    parts = dd.from_pandas(X.assign(claims=y), npartitions=3)
    here, there = model.refit(X, y), model.refit(parts, parts.claims)
    assert there.predict(X) == pytest.approx(here.predict(X))
    assert there.predict(X).mean() > 1.5 * model.predict(X).mean()
    if here.tuning_:
        assert there.predict_interval(X) == pytest.approx(here.predict_interval(X))
    assert_frame_equal(model.segments(parts, parts.claims), model.segments(X, y))
    assert_frame_equal(model.segments(parts), model.segments(X))


def test_groups_that_span_partitions_count_once():
    X, y = quarter(0)
    X["customer"] = np.arange(len(X)) % 90
    y += X["customer"] % 3
    model = TreeRegressor().fit(X, y, groups="customer")
    parts = dd.from_pandas(X.assign(claims=y), npartitions=3)
    assert_frame_equal(model.segments(parts, parts.claims), model.segments(X, y))
    assert not model.segments(X, y).equals(model.segments(X.drop(columns="customer"), y))
