"""Numba's bounds checking reaches kernels, though they have a pipeline of their own and no runtime."""

import os

import numpy as np
import pytest

from plaintree.runtime.jit import add_four, inlined, kernel, routine, unsigned
from plaintree.tree.grow.records import NODE
from plaintree.tree.grow.summaries import merge_nodes


@pytest.mark.parametrize("callee", [routine, inlined, kernel])
@pytest.mark.parametrize("access", ["read", "write", "unsigned", "add_four"])
def test_an_index_past_the_end_raises_when_bounds_are_checked(monkeypatch, tmp_path, callee, access):
    monkeypatch.setattr("numba.core.config.BOUNDSCHECK", 1)
    monkeypatch.setattr("numba.core.config.CACHE_DIR", str(tmp_path))
    inner = callee(globals()[f"by_{access}"])

    @kernel
    def outer(table, row):
        inner(table, row)

    table = np.zeros((3, 4))[:2]  # If the check fails, the third row takes the harm.
    outer(table, 1)
    with pytest.raises(IndexError):
        outer(table, 2)


def by_read(table, row):
    return table[row, 0]


def by_write(table, row):
    table[row, 0] = 1.0


def by_unsigned(table, row):
    table[unsigned(row)][0] = 1.0


def by_add_four(table, row):
    add_four(table, row, 1.0, 1.0, 1.0, 1.0)


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="For the run that checks bounds.")
def test_this_run_checks_the_kernels_of_the_package():
    children = np.zeros(2, NODE)
    with pytest.raises(IndexError):
        merge_nodes(children, children.copy()[:1])
