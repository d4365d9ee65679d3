"""A search's trials are the trees that plain growth gives under the same first split."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import random_table, splits

from plaintree import TreeRegressor
from plaintree.fit.source import LocalSource, Selection
from plaintree.model.settings import Settings
from plaintree.table.examples import Given, read_examples
from plaintree.table.frames import as_frame
from plaintree.tree.grow import rows
from plaintree.tree.grow.grower import Regrower, grow
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import Grown
from plaintree.tree.grow.rows import LocalRowSource
from plaintree.tree.grow.store import NodeStore, in_order

SEEDS = st.integers(0, 2**32)


def shape_of(grown):
    return grown.nodes[["number", "count"]].tolist(), grown.nodes["split"]["column"].tolist()


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error"])
@pytest.mark.parametrize("in_rounds", [False, True])
@settings(max_examples=20)
@given(seed=SEEDS, n=st.integers(50, 2000), budget=st.integers(2, 20))
def test_a_trial_is_best_first_under_its_first_split(monkeypatch, criterion, in_rounds, seed, n, budget):
    if in_rounds:
        monkeypatch.setattr(rows.LocalRows, "whole", lambda *_: None)
    X, y, weights, kinds = random_table(seed, n)
    X[:, 0] = np.random.default_rng(seed).integers(0, 5, n)
    y = y + np.random.default_rng(seed).normal(size=n) + X[:, 0] ** 2
    asked = Settings(tune=False, kinds=kinds, criterion=criterion, max_leaf_nodes=budget, splits={0: "x0"})
    source = LocalSource(read_examples(as_frame(X), Given(y, weights), asked, 1), asked)
    plan = Plan.of(source.problem)
    row_source = LocalRowSource(source, plan)
    expected = grow(row_source.select(Selection()), plan)
    regrower, free = Regrower(row_source.select(Selection()), plan), plan.but(given={})
    for _ in range(2):  # One trial must not disturb the next.
        trial = regrower.grow(free, Grown(expected.nodes[:1], expected.sets))
        assert shape_of(in_order(NodeStore(trial), free)) == shape_of(expected)


@settings(max_examples=5)
@given(SEEDS)
def test_a_search_finds_the_same_tree_in_a_block_and_in_rounds(seed):
    X, y, weights, kinds = random_table(seed, 6000)
    model = TreeRegressor(max_leaf_nodes=6, kinds=kinds)
    in_a_block = splits(model.fit(X, y, weights))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows.LocalRows, "whole", lambda *_: None)
        assert splits(model.fit(X, y, weights)) == in_a_block
