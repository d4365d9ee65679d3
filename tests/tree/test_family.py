import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import learn_examples, random_table

from plaintree.fit.source import LocalSource, Selection
from plaintree.fit.tune.family import Growth
from plaintree.fit.tune.folds import hold_out
from plaintree.model.settings import Settings
from plaintree.table.examples import Given
from plaintree.table.frames import as_frame
from plaintree.tree.family import Trees
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import LocalRowSource


def path_and_held_rows(seed, **parameters):
    X, y, weights, _ = random_table(seed, 150, counts=True)
    chosen = Settings(max_depth=4, **parameters)
    source = LocalSource(learn_examples(as_frame(X), Given(y, weights), chosen, 1), chosen)
    plan = Plan.of(source.problem)
    row_source = LocalRowSource(source, plan)
    family = Trees.of(source, row_source, plan, chosen)
    fold = hold_out(source, family.targets, family.effort).folds[0]
    return family.grow(Growth(Selection(fold.hold_out), 0.8)), fold.held


@given(st.integers(0, 2**32), st.floats(0, 1))
def test_the_pruning_order_holds_every_cost_complexity_tree(seed, share):
    draft = path_and_held_rows(seed)[0].draft
    price, left = share**3 * draft.scores.max(), draft.tree.left

    def best(node):
        return 0 if left[node] < 0 else max(0, draft.scores[node] - price + best(left[node]) + best(left[node] + 1))

    assert np.cumsum([0, *(draft.scores[draft.order] - price)]).max() == pytest.approx(best(0), rel=1e-6)


@pytest.mark.parametrize(
    "parameters",
    [{}, {"criterion": "poisson"}, {"criterion": "tweedie"}, {"criterion": "absolute_error"}, {"leaf_model": "linear"}],
)
@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_the_loss_at_every_size_is_that_of_the_tree_cut_to_it(monkeypatch, parameters, seed):
    monkeypatch.setattr("plaintree.tree.family.finished", lambda tree, draft: tree)
    (path, held), sizes, shrinkages = path_and_held_rows(seed, **parameters), np.array([1, 2, 5, 99]), [0.0, 4.0]
    direct = [[held.loss(held.predictions(path.cut(size, each))) for each in shrinkages] for size in sizes]
    assert path.losses(held, sizes, np.array(shrinkages)) == pytest.approx(np.array(direct))
