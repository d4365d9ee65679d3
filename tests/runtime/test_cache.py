"""A kernel is compiled again exactly when it has to be."""

import errno
import importlib
import inspect
import sys

import numba
import pytest
from numba.core.caching import FunctionCache, IndexDataCacheFile

CALLER = """
from plaintree.runtime.jit import kernel
from cached_callee import Pair, scaled

@kernel
def first_scaled(pair: Pair):
    return scaled(pair.first)
"""
CALLEE = """
from typing import NamedTuple
from plaintree.runtime.jit import routine

FACTOR = 2

class Pair(NamedTuple):
    first: int
    second: int

@routine
def scaled(x):
    return x * FACTOR
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import both modules afresh and call the kernel. Gives its result, and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "cached_caller.py").write_text(CALLER)

    def run(callee=CALLEE):
        (tmp_path / "cached_callee.py").write_text(callee)
        importlib.invalidate_caches()
        caller = importlib.import_module("cached_caller")
        result = caller.first_scaled(caller.Pair(first=10, second=7))
        del sys.modules["cached_caller"], sys.modules["cached_callee"]
        return result, bool(caller.first_scaled.stats.cache_hits)

    return run


def test_only_an_edit_that_reaches_the_kernel_compiles_it_again(run):
    assert run() == (20, False)
    assert run("# A comment.\nUNUSED = 1\n" + CALLEE) == (20, True)
    assert run(CALLEE.replace("x * FACTOR", "x + FACTOR")) == (12, False)
    assert run(CALLEE.replace("FACTOR = 2", "FACTOR = 3")) == (30, False)
    assert run(CALLEE.replace("first: int\n    second: int", "second: int\n    first: int")) == (20, False)


def test_a_kernel_may_call_one_that_comes_from_the_cache(run, tmp_path):
    callee = CALLEE.replace("routine", "kernel")
    assert run(callee) == (20, False)
    (tmp_path / "cached_caller.py").write_text(CALLER.replace("pair.first", "pair.second"))
    assert run(callee) == (14, False)
    assert run(callee) == (14, True)
    assert run(callee.replace("FACTOR = 2", "FACTOR = 3")) == (21, False)


@pytest.mark.parametrize("kept", [0, 40])
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_replaced(run, tmp_path, pattern, kept):
    run()
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(file.read_bytes()[:kept])
    assert run() == (20, False)
    assert run() == (20, True)


def test_a_full_disk_only_costs_the_cache(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    assert run() == run() == (20, False)


def test_a_run_that_checks_bounds_shares_no_kernel_with_one_that_does_not(run, monkeypatch):
    for checks, cached in [(None, False), (1, False), (None, True), (1, True)]:
        monkeypatch.setattr("numba.core.config.BOUNDSCHECK", checks)
        assert run() == (20, cached)


def test_numba_still_has_what_the_cache_replaces():
    """`KernelCache` takes any error in loading for a damaged file, so a renamed method would only slow it down."""
    plain = numba.njit(cache=True)(has_a_file)
    assert isinstance(plain._cache, FunctionCache)
    assert isinstance(plain._cache._cache_file, IndexDataCacheFile)
    assert list(inspect.signature(FunctionCache._load_overload).parameters) == ["self", "sig", "target_context"]


def has_a_file():
    pass
