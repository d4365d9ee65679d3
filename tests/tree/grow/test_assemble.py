from datetime import datetime

import naive
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from plaintree import TreeRegressor
from plaintree.tree.grow.assemble import number_thresholds

SHORT = st.builds(lambda digits, power: float(f"{digits}e{power}"), st.integers(-2000, 2000), st.integers(-4, 3))
VALUES = st.one_of(SHORT, SHORT.map(lambda x: x * 0.1 * 3), st.floats(-1e6, 1e6), st.floats(-1e300, 1e300))


def threshold(low, high):
    return number_thresholds(np.array([low], float), np.array([high], float))[0]


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.29, 0.31, 0.31),
        (0.42, 0.43, 0.43),
        (2, 6, 5),
        (0, 1, 1),
        (0, 0.9, 0.5),
        (10, 30, 30),
        (0, 10, 6),
        (-5, 1, 0),
        (-15, -5, -9),
        (-1, 1, 1),
    ],
)
def test_examples(low, high, expected):
    assert threshold(low, high) == expected


@settings(max_examples=800)
@given(VALUES, VALUES, st.sampled_from([0, 0, 1, 3]))
def test_against_exact_fractions(a, b, steps):
    low, high = sorted((a + 0.0, b + 0.0))
    for step in range(steps):
        high = float(np.nextafter(high if step else low, np.inf))
    assume(low < high)
    assert threshold(low, high) == naive.threshold(low, high)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        ("2024-01-01", "2024-01-02", "2024-01-02"),
        ("2024-01-01", "2024-01-09", "2024-01-06"),
        ("2024-01-01 23:59", "2024-01-02 20:00", "2024-01-02"),
        ("1960-01-01 10:10", "1960-01-01 11:05", "1960-01-01 11:00"),
        ("2024-01-01 10:10:10", "2024-01-01 10:11:50", "2024-01-01 10:11"),
        ("2024-01-01 10:10:10.2", "2024-01-01 10:10:11.5", "2024-01-01 10:10:11"),
        ("2024-01-01 10:10:10.000001", "2024-01-01 10:10:10.000002", "2024-01-01 10:10:10.000002"),
        ("9999-12-30", "9999-12-31 23:59:59.999999", "9999-12-31"),
    ],
)
def test_dates(low, high, expected):
    X = {"when": [datetime.fromisoformat(low), datetime.fromisoformat(high)]}
    model = TreeRegressor(tune=False).fit(X, [0, 1])
    assert model.node(0).split.threshold == datetime.fromisoformat(expected)
    assert model.predict(X).tolist() == [0, 1]
    assert str(model.rules()[0]) == f"IF when < {expected} THEN 0 (1 row)"
