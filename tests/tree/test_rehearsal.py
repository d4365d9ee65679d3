import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from plaintree import TreeRegressor
from plaintree.model.settings import Settings
from plaintree.tree import pruning, rehearsal
from plaintree.tree.grow import divide, summaries
from plaintree.tree.grow.blocks import slotted, subtree
from plaintree.tree.grow.rounds import bins, contested, histograms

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


# The command, which says when it has started a process, and lets that inherit its standard output.
COMMAND = """
import os, subprocess
from plaintree import cli
start = subprocess.Popen
def announced(arguments, **streams):
    start(arguments, **streams | {"stdout": None})
    os.write(1, b"started")
subprocess.Popen = announced
cli.main()
"""
posix = pytest.mark.skipif(os.name != "posix", reason="Needs signals and limits.")


def first_fit(folder, cache, prelude=""):
    (folder / "data.csv").write_text("x,y\n1,0\n2,1\n")
    only_there = {"NUMBA_CACHE_DIR": str(cache), "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
    command = [sys.executable, "-c", prelude + COMMAND, "fit", "data.csv", "--target", "y", "--n-jobs", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*command, "--no-tune"], cwd=folder, env=os.environ | only_there, **pipes)


@posix
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_the_second_process_ends_with_the_fit(tmp_path, stop):
    with first_fit(tmp_path, tmp_path / "cache") as fit:
        assert fit.stderr.readline() == b"Compiling kernels; later runs skip this.\n"
        assert fit.stdout.read(7) == b"started"
        fit.send_signal(getattr(signal, stop))
        assert fit.stdout.read() == b""  # This waits for both processes.
    assert not list(tmp_path.rglob("_collapse*"))  # Left to itself, the second would have compiled it.


@posix
@pytest.mark.parametrize("cause", ["no folder", "no room"])
def test_without_a_cache_nothing_is_promised_and_no_process_starts(tmp_path, cause):
    if cause == "no folder":
        fit = first_fit(tmp_path, tmp_path / "data.csv" / "cache")
    else:
        limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
        fit = first_fit(tmp_path, tmp_path / "cache", limit)
    out, err = fit.communicate()
    assert err.startswith(b"Compiling kernels, with nowhere to keep them. Set NUMBA_CACHE_DIR")
    assert b"started" not in out
    assert fit.returncode == 0
