import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import random_table

from plaintree.fit.draft import grow_draft
from plaintree.fit.grow.rows import Training
from plaintree.fit.grow.units import Units
from plaintree.fit.pipeline import plain_plan
from plaintree.fit.tune.folds import LocalSource
from plaintree.fit.tune.scoring import Trial
from plaintree.model.settings import Settings
from plaintree.table.frames import as_frame
from plaintree.table.target import learn_rows


def trial_of(seed, **parameters):
    X, y, weights, _ = random_table(seed, 150, counts=True)
    table, y, weights = learn_rows(as_frame(X), y, weights, [None] * 4, 1)
    units = Units.of(y, weights)
    plan = plain_plan(table.columns, units, Settings(max_depth=4, **parameters))
    fold = LocalSource(Training(table, y, units.scale_weights(weights), units.y, plan)).validation(0).folds[0]
    return Trial(grow_draft(fold.rows(), plan), fold)


@given(st.integers(0, 2**32), st.floats(0, 1))
def test_the_pruning_order_holds_every_cost_complexity_tree(seed, share):
    draft = trial_of(seed).draft
    price, left = share**3 * draft.scores.max(), draft.tree.left

    def best(node):
        return 0 if left[node] < 0 else max(0, draft.scores[node] - price + best(left[node]) + best(left[node] + 1))

    assert np.cumsum([0, *(draft.scores[draft.order] - price)]).max() == pytest.approx(best(0), rel=1e-6)


@pytest.mark.parametrize(
    "parameters", [{}, {"criterion": "poisson"}, {"criterion": "absolute_error"}, {"leaf_model": "linear"}]
)
@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_the_loss_at_every_size_is_that_of_the_tree_cut_to_it(parameters, seed):
    trial, sizes, shrinkages = trial_of(seed, **parameters), np.array([1, 2, 5, 99]), np.array([0.0, 4.0])
    direct = [[trial.loss(trial.predictions(trial.draft.cut(size, each))) for each in shrinkages] for size in sizes]
    assert trial.losses(sizes, shrinkages) == pytest.approx(np.array(direct))
