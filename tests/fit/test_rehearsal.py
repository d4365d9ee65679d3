import numpy as np

from plaintree import TreeRegressor
from plaintree.fit import pruning, rehearsal
from plaintree.fit.grow import bins, block, contest, divide, histograms, summaries
from plaintree.model.settings import Settings

KERNELS = [
    *(bins._lay_grid, bins._encode, summaries.summarise_all, histograms.lay_out, histograms.accumulate),
    *(contest.mark_contested, contest.fetch, contest.choose, divide.divide_all, pruning._collapse, block._grow),
]


def test_a_real_fit_needs_no_other_signature_than_the_rehearsal(monkeypatch):
    monkeypatch.setattr(rehearsal, "on_first_compile", lambda _: None)
    rehearsal.share_compiling(Settings(n_jobs=2))
    rehearsal.rehearse_all_but_scans()
    rehearsed = [len(kernel.signatures) for kernel in KERNELS]
    X = np.random.default_rng(0).normal(size=(30_000, 3))
    TreeRegressor().fit(X, X[:, 0] + np.sin(9 * X[:, 1]))
    assert all(rehearsed)
    assert [len(kernel.signatures) for kernel in KERNELS] == rehearsed
