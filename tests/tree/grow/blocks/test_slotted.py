"""Slots stand for exactly the values that they replace."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plaintree.table.encoded import matrix_layout
from plaintree.tree.grow.blocks.slotted import slotted

VALUES = st.floats(allow_infinity=False) | st.sampled_from([0.0, -0.0, 1.0, 5e-324, np.nan])


@given(st.lists(VALUES, min_size=1, max_size=40), st.integers(1, 3000), st.integers(1, 30))
def test_slots_lead_back_to_the_values_in_order(values, n, most_values):
    rng = np.random.default_rng(n)
    matrix = np.array([rng.choice(values[:some], n) for some in (40, 1, 3, 10, 20)])
    rows = rng.permutation(n).astype(np.int32)[: 1 + n // 2]
    found = slotted(matrix_layout(matrix), rows, most_values)
    expected = np.fmin(matrix[:, rows], np.inf)
    distinct = [np.unique(np.append(column, np.inf)) for column in expected]
    assert found.columns.tolist() == [place for place, own in enumerate(distinct) if len(own) <= most_values]
    for place, column in enumerate(found.columns):
        assert np.array_equal(found.values[found.slots[:, place]], expected[column])
        assert np.array_equal(found.values[found.in_order[found.owners == place]], distinct[column])


def test_columns_past_the_last_slot_are_left_out():
    matrix = np.random.default_rng(0).random((12, 4000))
    found = slotted(matrix_layout(matrix), np.arange(4000, dtype=np.int32), 4096)
    assert found.columns.tolist() == list(range(8))
    assert np.array_equal(found.values[found.slots[:, :8]].T, matrix[:8])


@given(st.permutations(range(4)), st.integers(1, 4))
def test_taken_rows_have_their_own_slots(order, count):
    matrix, rows = np.array([[3.0, 1.0, 2.0, 0.0]]), np.array(order[:count], np.int32)
    taken = slotted(matrix_layout(matrix), np.arange(4, dtype=np.int32), 5).take(rows)
    assert taken.values[taken.slots[:, 0]].tolist() == matrix[0, rows].tolist()
