"""The search's kernels, against least squares on the whole design."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import learn_examples, random_table

from plaintree.fit.source import LocalSource
from plaintree.model.columns import Column
from plaintree.model.settings import Settings
from plaintree.scorecard.counting import count_lines
from plaintree.scorecard.search.edges import column_edges, round_within
from plaintree.scorecard.search.parents import ROOT
from plaintree.scorecard.search.records import JOB
from plaintree.scorecard.search.sample import binned_sample
from plaintree.scorecard.search.search import Search
from plaintree.table.examples import Given
from plaintree.table.frames import as_frame
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import LocalRowSource

MIN_ROWS = 5


def searched(X, y, weights, kinds, lines):
    """The working lines after a few have been added."""
    asked = Settings(model="scorecard", kinds=kinds, max_depth=3, min_samples_leaf=MIN_ROWS)
    source = LocalSource(learn_examples(as_frame(X), Given(y, weights), asked, 1), asked)
    plan = Plan.of(source.problem)
    row_source = LocalRowSource(source, plan)
    table = row_source.training.table
    sample, _ = binned_sample(table.matrix(np.arange(len(y), dtype=np.int32)), table.columns, plan, slopes=True)
    search = Search(sample, y, np.empty(0) if weights is None else weights, plan.but(max_leaves=20), table.columns)
    for _ in range(lines):
        search._add_line(0)
    return search.working


def counts_of(working):
    return count_lines(working.design.factors[: working.size], working.design.members, working.sample.values)


def least_loss(working, counts):
    root = np.sqrt(working.weights)
    design = np.column_stack([root, *(counts * root)])
    response = (working.y - working.centre) / working.unit * root
    return np.sum((response - design @ np.linalg.lstsq(design, response, rcond=1e-9)[0]) ** 2)


def without_penalties(working):
    working.state["ridge"] = working.state["toll"] = working.state["noise"] = 0.0
    working.solve()


@settings(max_examples=25)
@given(st.integers(0, 10**6))
def test_each_line_gains_what_dropping_it_and_refitting_loses(seed):
    working = searched(*random_table(seed, 700), lines=12)
    without_penalties(working)
    counts = counts_of(working)
    loss = least_loss(working, counts)
    assert working.state["loss"] == pytest.approx(loss, rel=1e-3, abs=1e-4)
    for line in range(working.size):
        lost = least_loss(working, np.delete(counts, line, axis=0)) - loss
        assert working.lines["gain"][line] == pytest.approx(lost, rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_a_scan_finds_the_best_range_or_ramp_once_all_lines_are_refitted(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.integers(12, size=600), rng.normal(size=600)]
    X[:, 1] += X[:, 0] / 4
    y = np.sin(X[:, 0] / rng.uniform(1, 4)) + X[:, 1] ** 2 / 4 + rng.normal(size=600)
    X[rng.random(600) < 0.1 * (seed % 2), 0] = np.nan
    working = searched(X, y, rng.lognormal(size=600) if seed > 3 else None, ["N", "N"], lines=2)
    without_penalties(working)
    counts, x = counts_of(working), X[:, 0]
    before, gaps = least_loss(working, counts), np.isnan(x)
    ranges = [((low <= x) & (x < high)) | (gaps & way) for low, high in combinations(range(13), 2) for way in (0, 1)]
    ramps = []
    for low, high in combinations(range(12), 2):
        clipped = x.clip(low, high)
        ramps.append(np.nan_to_num(clipped - np.average(clipped[~gaps], weights=working.weights[~gaps]).round()))
    best = min(least_loss(working, np.vstack([counts, each])) for each in ranges + ramps)

    assert working.improve(working.size, np.array([(ROOT, 0, 0, 0.0)], JOB))
    gain = before - least_loss(working, counts_of(working))
    assert working.lines["gain"][-1] == pytest.approx(gain, rel=1e-3)
    assert gain == pytest.approx(before - best, rel=0.02 if gaps.any() else 1e-3)  # Pivots are rounded after knots.


@pytest.mark.parametrize("seed", range(6))
def test_no_single_level_can_improve_a_set(seed):
    rng = np.random.default_rng(seed)
    level = rng.integers(9, size=500)
    y = rng.normal(size=9)[level] + rng.normal(size=500)
    working = searched(np.c_[level, level + rng.normal(size=500)], y, None, ["C", "N"], lines=1)
    without_penalties(working)
    counts = counts_of(working)
    before = least_loss(working, counts)
    assert working.improve(working.size, np.array([(ROOT, 0, 0, 0.0)], JOB))
    inside = counts_of(working)[-1] > 0
    loss = least_loss(working, np.vstack([counts, inside]))
    assert working.lines["gain"][-1] == pytest.approx(before - loss, rel=1e-3)
    assert all(least_loss(working, np.vstack([counts, inside ^ (level == k)])) > loss - 1e-2 for k in range(9))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=80), st.sampled_from([0.0, 0.1, 5.0]))
def test_edges_rise_and_leave_no_bin_empty(values, multiple):
    ordered = np.sort(np.array(values, float))
    edges = column_edges(Column("x", "numeric"), ordered, multiple)
    assert np.isfinite(edges).all() and (edges[1:] >= edges[:-1]).all()
    if len(edges) > 2:
        assert np.bincount(edges[1:-1].searchsorted(ordered, "right"), minlength=len(edges) - 1).all()


@pytest.mark.parametrize(
    ("below", "above", "edge"),
    [(0, 1, 1), (1437, 1562, 1500), (0.281, 0.312, 0.3), (-3.5, 7.25, 0), (-0.77, -0.71, -0.75), (7, 8, 8)],
)
def test_an_edge_is_the_roundest_number_in_its_window(below, above, edge):
    assert round_within(Column("x", "numeric"), np.array([below], float), np.array([above], float), 0.0) == edge
