import numpy as np

from plaintree import TreeRegressor
from plaintree.fit import pruning, rehearsal
from plaintree.fit.grow import divide, summaries
from plaintree.fit.grow.blocks import slotted, subtree
from plaintree.fit.grow.rounds import bins, contested, histograms
from plaintree.model.settings import Settings

KERNELS = [
    *(bins._lay_grid, bins._encode, summaries.summarise_all, histograms.lay_out, histograms.accumulate),
    *(contested.mark_contested, contested.fetch, contested.choose, divide.divide_all, pruning._collapse),
    *(slotted._find_distinct, slotted._number_slots, subtree.grow_subtree),
]


def test_a_real_fit_needs_no_other_signature_than_the_rehearsal(monkeypatch):
    monkeypatch.setattr(rehearsal, "on_first_compile", lambda _: None)
    rehearsal.share_compiling(Settings(n_jobs=2), 1)
    rehearsal.rehearse_dividing()
    rehearsal.rehearse_rounds()
    rehearsal.rehearse_the_rest()
    rehearsed = [len(kernel.signatures) for kernel in KERNELS]
    X = np.random.default_rng(0).normal(size=(30_000, 3))
    y = X[:, 0] + np.sin(9 * X[:, 1])
    TreeRegressor().fit(X.round(1), y)
    TreeRegressor(tune=False, max_depth=9).fit(np.hstack([X, X**2]), y)
    assert all(rehearsed)
    assert [len(kernel.signatures) for kernel in KERNELS] == rehearsed
