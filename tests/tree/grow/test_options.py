"""What only tuned fits ask of growth: pooled levels, sides of only zeros, and evidence by weight."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plaintree.fit.losses import loss_of
from plaintree.fit.problem import Problem
from plaintree.fit.units import Units
from plaintree.model.columns import Column
from plaintree.model.settings import Settings
from plaintree.table.encoded import Table
from plaintree.tree.draft import grow_draft
from plaintree.tree.grow import rows
from plaintree.tree.grow.plan import Plan

NUMBER = Column("x", "numeric")


def tree_of(column, x, y, weights=None, in_rounds=False, options=None, **parameters):
    asked, units = Settings(tune=False, **parameters), Units.of(y, weights)
    plan = Plan.of(Problem(asked, (column,), loss_of(asked), units, len(y))).but(**options or {})
    training = rows.Training(Table.of_matrix([column], x[None]), y, units.scale_weights(weights), plan)
    with pytest.MonkeyPatch.context() as patch:
        if in_rounds:
            patch.setattr(rows.LocalRows, "whole", lambda *_: None)
        return grow_draft(training.rows(), plan).tree


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.sampled_from(["squared_error", "absolute_error"]),
    st.sampled_from(["subset", "one"]),
    st.booleans(),
)
def test_other_is_a_level_that_is_never_in_a_set(seed, criterion, mode, in_rounds):
    rng = np.random.default_rng(seed)
    column = Column("c", "categorical", ("a", "b", "c"), has_other=True)
    codes = rng.choice(5, 80, p=rng.dirichlet(np.full(5, 3)))
    x, y = np.where(codes == 4, np.nan, codes), rng.normal(size=5)[codes] + rng.normal(size=80) / 100
    tree = tree_of(column, x, y, None, in_rounds, criterion=criterion, category_splits=mode)
    assert 3 not in tree.set_codes
    assert len(tree.leaves) == len(np.unique(codes))


@pytest.mark.parametrize("in_rounds", [False, True])
@pytest.mark.parametrize("loss", [{"criterion": "poisson"}, {"criterion": "tweedie", "power": 1.9}])
def test_a_side_of_only_zeros(loss, in_rounds):
    rng = np.random.default_rng(0)
    x = rng.random(3000)
    y = np.where(x < 0.3, 0, rng.gamma(9, size=len(x)))
    barred, allowed = (
        tree_of(NUMBER, x, y, None, in_rounds, {"zero_sides": sides}, max_depth=1, **loss) for sides in (False, True)
    )
    assert barred.value.min() > 0
    assert (allowed.value[1], allowed.n_rows[1]) == (0, np.count_nonzero(x < 0.3))
    ones, rest = np.ones(len(y)), y > 0
    removed = naive.loss(y, ones, **loss) - naive.loss(y[rest], ones[rest], **loss)
    scale = ((y - y.mean()) ** 2).sum() / y.mean() ** loss.get("power", 1)
    assert allowed.gain[0] * scale == pytest.approx(removed)


def test_evidence_by_weight_treats_a_row_as_the_rows_behind_it():
    rng = np.random.default_rng(1)
    x, y, times = np.arange(40.0), rng.normal(size=40), rng.integers(1, 9, 40)
    penalty = {"small_side_penalty": 30.0}
    by_weight = penalty | {"evidence_per_weight": Units.of(y, times).weight}
    aggregated = tree_of(NUMBER, x, y, times.astype(float), options=by_weight, max_depth=3)
    repeated = tree_of(NUMBER, x.repeat(times), y.repeat(times), options=penalty, max_depth=3)
    assert aggregated.threshold.tolist() == repeated.threshold.tolist()
    assert aggregated.gain == pytest.approx(repeated.gain)
