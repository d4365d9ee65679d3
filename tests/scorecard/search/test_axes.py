import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plaintree.model.columns import Column
from plaintree.scorecard.search.axes import Axis

HALVES = st.integers(-20, 20).map(lambda n: n / 2)


@given(st.sets(HALVES, min_size=1), st.lists(HALVES | st.floats(-11, 11) | st.just(np.nan)))
def test_bins_and_fractions_are_those_of_a_scan(edges, values):
    edges = sorted(edges)
    axis = Axis(Column("x", "numeric"), 0.0, np.array(edges), curved=True)

    def scanned(x):
        n_below = sum(edge <= x for edge in edges)
        if not 0 < n_below < len(edges):
            return axis.n_bins - 1 if np.isnan(x) else n_below, 0.0
        low, high = edges[n_below - 1 : n_below + 1]
        return n_below, (x - low) / (high - low)

    assert list(zip(*axis.binned(np.array(values)), strict=True)) == list(map(scanned, values))
