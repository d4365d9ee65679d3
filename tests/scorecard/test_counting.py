"""The kernels find the lines and the predictions that a reader would, table by table."""

import numpy as np
import pytest
from cards import meets, rows_of, slow_prediction
from hypothesis import given
from hypothesis import strategies as st
from random_trees import probes, random_scorecard, scorecards

from plaintree import PlaintreeError
from plaintree.scorecard.counting import lines_taken
from plaintree.table.encoded import Table
from plaintree.table.predictions import predict


@given(scorecards(), st.sampled_from([1, 30, 600]))
def test_every_bit_agrees_with_the_tables_one_by_one(model, n_rows):
    card, given_rows = model.predictor, probes(model, n_rows)
    found = predict(model, {name: [row[name] for row in given_rows] for name in given_rows[0]})
    rows = rows_of(found.table)
    assert found.values.tolist() == [slow_prediction(card, row) for row in rows]

    def place(table, row):
        return next((place for place, line in enumerate(table.lines) if meets(line, row)), -1)

    taken, _ = lines_taken(card, found.table)
    assert taken.tolist() == [[place(table, row) for row in rows] for table in card.tables]


def test_an_infinite_value_is_refused_by_its_column():
    card = random_scorecard(0, kinds=["number"], names=["z"]).predictor
    values = np.zeros((1, 900))
    values[0, 800] = np.inf
    with pytest.raises(PlaintreeError, match="'z'"):
        card.predict(Table.of_matrix(card.columns, values))
