"""The kernel that applies lines, against the lines taken one by one in plain Python."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plaintree import PlaintreeError
from plaintree.model.columns import UNSEEN, Column
from plaintree.model.conditions import Levels, Range
from plaintree.model.links import IDENTITY, LOG, LOGIT
from plaintree.scorecard.counting import line_counts
from plaintree.scorecard.model import Line, Ramp, Scorecard
from plaintree.table.encoded import Table

X, Z, TOWN = Column("x", "numeric"), Column("z", "numeric"), Column("town", "categorical", tuple("abcdef"))
COLUMNS = (X, Column("unused", "numeric"), Z, TOWN)


def random_scorecard(rng, link):
    lines = []
    for _ in range(rng.integers(8)):
        low, high = np.sort(rng.choice([-math.inf, -1, 0, 0.5, 1, math.inf], 2)).tolist()
        codes = frozenset(np.flatnonzero(rng.random(6) < 0.3).tolist())
        both = Range(X, low, high, rng.random() < 0.5), Levels(TOWN, codes, rng.random() < 0.5, rng.random() < 0.5)
        conditions = tuple(each for each in both if rng.random() < 0.6)
        ramp = Ramp(Z, -1.0, 1.5, 0.3, 0.1) if not conditions or rng.random() < 0.5 else None
        lines.append(Line(conditions, round(rng.uniform(0.9, 1.1), 3), ramp, link, 1, 1.0, 0.0, 0.0))
    return Scorecard(COLUMNS, link, 0.7, tuple(lines), 0.2, 9.0, 1, 1.0, 0.0, 1.0, (0.0,) * 4)


def meets(condition, value):
    if math.isnan(value):
        return condition.missing
    if isinstance(condition, Range):
        return condition.low <= value < condition.high
    return (value in condition.codes) != condition.negated


def by_hand(scorecard, row):
    total, applied, counts = scorecard.base, [], []
    for line in scorecard.lines:
        applied.append(all(meets(each, row[COLUMNS.index(each.column)]) for each in line.conditions))
        count = float(applied[-1])
        if ramp := line.ramp:
            count *= 0 if math.isnan(row[2]) else (min(max(row[2], ramp.low), ramp.high) - ramp.pivot) / ramp.per
        total = total + line.number * count if scorecard.link == IDENTITY else total * line.number**count
        counts.append(count)
    total = total / (1 + total) if scorecard.link == LOGIT else total
    return min(max(total, scorecard.floor), scorecard.ceiling), applied, counts


@given(st.integers(0, 10**6), st.sampled_from([IDENTITY, LOG, LOGIT]), st.sampled_from([0, 1, 30, 600]))
def test_every_bit_agrees_with_the_lines_one_by_one(seed, link, n_rows):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(4, n_rows)).round(1)
    values[3] = rng.choice([UNSEEN, *range(7)], n_rows)
    values[rng.random(values.shape) < 0.1] = np.nan
    scorecard, table = random_scorecard(rng, link), Table.of_matrix(COLUMNS, values)
    expected = [by_hand(scorecard, row) for row in values.T.tolist()]
    applies, counts = line_counts(scorecard, table)
    found = scorecard.predict(table).values.tolist(), applies.T.tolist(), counts.T.tolist()
    assert list(zip(*found, strict=True)) == expected


def test_an_infinite_value_is_refused_by_its_column():
    line = Line((), 2.0, Ramp(Z, 0.0, 1.0, 0.0), IDENTITY, 1, 1.0, 0.0, 0.0)
    scorecard = Scorecard(COLUMNS, IDENTITY, 0.0, (line,), 0.0, 9.0, 1, 1.0, 0.0, 1.0, (0.0,) * 4)
    values = np.zeros((4, 900))
    values[2, 800] = np.inf
    with pytest.raises(PlaintreeError, match="'z'"):
        scorecard.predict(Table.of_matrix(COLUMNS, values))
