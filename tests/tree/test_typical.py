import numpy as np
import pytest

from plaintree import TreeRegressor


@pytest.mark.parametrize("tune", [False, True])
def test_the_typical_row_has_rounded_medians_and_the_commonest_levels(tune):
    size = np.append(np.arange(401) + 0.123, np.full(99, np.nan))
    X = {"size": size, "town": ["Hull"] * 150 + ["York"] * 200 + [None] * 150}
    assert TreeRegressor(tune=tune, max_depth=2).fit(X, np.arange(500) % 7).typical_ == {"size": 200, "town": "York"}
