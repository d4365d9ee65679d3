import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import learn_examples, random_table

from plaintree.fit.source import LocalSource
from plaintree.model.settings import Settings
from plaintree.table.examples import Given
from plaintree.table.frames import as_frame
from plaintree.tree.draft import grow_draft
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import LocalRowSource
from plaintree.tree.restate import restated
from plaintree.tree.routing import Router

PARAMETERS = [{}, {"criterion": "poisson"}, {"criterion": "quantile", "quantile": 0.8}, {"leaf_model": "linear"}]


def training_of(seed, n, parameters):
    X, y, weights, kinds = random_table(seed, n, counts=parameters.get("criterion") == "poisson")
    asked = Settings(tune=False, kinds=kinds, max_depth=4, **parameters)
    examples = learn_examples(as_frame(X), Given(y, weights), asked, 1)
    source = LocalSource(examples, asked)
    plan = Plan.of(source.problem)
    return LocalRowSource(source, plan).training, plan, weights


@pytest.mark.parametrize("parameters", PARAMETERS, ids=str)
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), n=st.integers(1, 300))
def test_the_rows_that_a_tree_grew_on_restate_it(parameters, seed, n):
    training, plan, _ = training_of(seed, n, parameters)
    grown = grow_draft(training.rows(), plan).estimated(None)
    again = restated(grown, training.rows(), plan).estimated(None)
    for name in ("number", "column", "threshold", "missing_right", "set_start", "set_codes", "n_rows", "histogram"):
        assert np.array_equal(getattr(again, name), getattr(grown, name))
    for name in ("value", "plain", "spread", "weight", *(() if plan.max_terms else ("gain",))):
        assert getattr(again, name) == pytest.approx(getattr(grown, name), rel=1e-7, abs=1e-9)


@pytest.mark.parametrize("parameters", PARAMETERS, ids=str)
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), some=st.integers(1, 12))
def test_a_few_rows_leave_nodes_empty(parameters, seed, some):
    training, plan, weights = training_of(seed, 200, parameters)
    grown = grow_draft(training.rows(), plan).tree
    tree = restated(grown, training.rows(np.arange(some)), plan).estimated(None)
    leaves = Router(grown).leaves(training.table)[:some]
    y, weights = training.y[:some], np.ones(some) if weights is None else weights[:some]
    for index in range(len(tree)):
        inside = tree.under(index)[leaves]
        assert tree.n_rows[index] == inside.sum() == tree.histogram[index].sum()
        assert tree.weight[index] == pytest.approx(weights[inside].sum())
        if not inside.any():
            assert tree.value[index] == tree.value[tree.parent[index]]
            assert tree.spread[index] == tree.gain[index] == 0
        elif plan.loss.from_sums:
            assert tree.plain[index] == pytest.approx(np.average(y[inside], weights=weights[inside]))
        else:
            reached = weights[inside] @ plan.loss.row_losses(y[inside], tree.plain[index]) / 2
            assert reached == pytest.approx(naive.loss(y[inside], weights[inside], **parameters), abs=1e-9)
    assert np.isfinite(tree.gain).all()
