import math

import numpy as np
import pytest
from cards import Rows, mixed, predict, table_of
from numpy.testing import assert_allclose

from plaintree.fit.source import Selection
from plaintree.model.conditions import Range
from plaintree.model.links import IDENTITY, LOG, LOGIT
from plaintree.scorecard.model import CardTable, Line, Ramp, Scorecard
from plaintree.scorecard.search.finishing import refitted


def refit(card, rows):
    return refitted(card, rows, Selection(), rows.problem.min_rows)


@pytest.mark.parametrize("link", [IDENTITY, LOGIT])
def test_limits_cover_the_truth_about_95_times_in_100(link):
    covered = []
    for rng in map(np.random.default_rng, range(60)):
        x, kind = rng.uniform(0, 10, 2000), rng.choice(3, 2000, p=[0.5, 0.3, 0.2])
        effects = np.array([0.0, 0.8, -1.0])
        signal = 0.3 * (x - 5) + effects[kind]
        y = signal + rng.normal(size=2000) if link == IDENTITY else rng.logistic(size=2000) < signal - 0.5
        card = Rows({"x": x, "kind": kind.astype(str)}, y).path().cut(3)
        for line in (line for table in card.tables for line in table.lines if line.is_counted):
            truth = 0.3 * line.ramp.per if line.ramp else effects[min(line.conditions[0].codes)]
            covered.append(line.limits[0] <= (truth if link == IDENTITY else math.exp(truth)) <= line.limits[1])
    assert 0.9 <= np.mean(covered) < 1


@pytest.mark.parametrize("link", [IDENTITY, LOG])
def test_a_refit_keeps_the_lines_and_follows_the_new_rows(link):
    X, signal, rng = mixed(0, 4000)
    card = Rows(X, 10 + signal + rng.normal(0, 0.1, 4000)).card(link)
    y = 20 + 2 * signal + rng.normal(0, 0.1, 4000)
    new = refit(card, Rows(X, y))
    assert np.std(predict(new, X) - y) < 0.3
    for table in card.tables:
        lines = table_of(new, *(column.name for column in table.columns)).lines
        assert [(line.conditions, line.ramp) for line in lines] == [(old.conditions, old.ramp) for old in table.lines]
        joins = [
            [a.number == b.start != a.start for a in each for b in each if a.ramp and b.ramp]
            for each in (table.lines, lines)
        ]
        assert all(after for before, after in zip(*joins, strict=True) if before)


def test_a_line_with_too_few_new_rows_keeps_its_number():
    def rows(counts, values):
        y = np.repeat(values, counts) + np.random.default_rng(0).normal(0, 0.01, sum(counts))
        return Rows({"kind": np.repeat(list("abc"), counts)}, y, min_samples_leaf=10)

    old = rows([200, 100, 100], [0, 5, 9]).card()
    new = refit(old, rows([200, 100, 6], [1, 8, 11]))
    assert_allclose(predict(new, {"kind": list("abc")}), [1, 8, 10], atol=0.05)
    assert new.tables[0].lines[2].number == old.tables[0].lines[2].number
    assert [line.limits is None for line in new.tables[0].lines if line.is_counted] == [False, True]


def test_overlapping_tables_of_one_line_are_refitted_by_least_squares():
    rng = np.random.default_rng(0)
    X = {name: rng.random(3000) for name in "abc"}
    counts = np.column_stack([np.ones(3000), X["a"] >= 0.3, np.min([*X.values()], axis=0) >= 0.2, X["b"] - 0.5])
    y = counts @ [1, 2, -3, 4] + rng.normal(0, 0.1, 3000)
    rows = Rows(X, y)
    a, b, _ = columns = rows.columns
    tables = (
        CardTable((a,), (Line((Range(a, 0.3, math.inf, False),), 1.0, None, 0.0, IDENTITY),)),
        CardTable(columns, (Line(tuple(Range(c, 0.2, math.inf, False) for c in columns), 1.0, None, 0.0, IDENTITY),)),
        CardTable((b,), (Line((), 1.0, Ramp(b, 0.0, 1.0, 0.5), 0.0, IDENTITY),)),
    )
    new = refit(Scorecard(columns, IDENTITY, 0.0, tables, (0.5,) * 3, -9.0, 9.0), rows)
    assert_allclose(predict(new, X), counts @ np.linalg.lstsq(counts, y)[0], atol=0.01)


def test_a_refit_obeys_the_constraints():
    rng = np.random.default_rng(0)
    X = {"x": np.linspace(0, 1, 2000)}
    card = Rows(X, X["x"] ** 3 + rng.normal(0, 0.01, 2000), monotonic_cst=[1]).card()
    new = refit(card, Rows(X, np.sin(3 * X["x"]) + X["x"], monotonic_cst=[1]))
    assert (np.diff(found := predict(new, X)) >= -1e-12).all() and np.ptp(found) > 0.5
