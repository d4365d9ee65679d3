"""Share the compiling of a first fit between two processes, since Numba compiles one kernel at a time.

The fit's own process takes the kernel that grows a subtree, which is over half of the work. A second one runs the
other kernels on a few rows, which leaves them in the cache. Nobody waits for it: a kernel that is not there in time
is compiled as usual. It ends with the fit's process, however that ends.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial

import numpy as np

from plaintree.fit.losses import SquaredError, loss_of
from plaintree.fit.problem import Problem
from plaintree.fit.units import Units
from plaintree.model.columns import Column
from plaintree.model.settings import Settings
from plaintree.runtime.jit import on_first_compile
from plaintree.runtime.threads import thread_count
from plaintree.table.encoded import Table
from plaintree.tree.draft import grow_draft
from plaintree.tree.grow.blocks.slotted import NONE_SLOTTED, slotted
from plaintree.tree.grow.blocks.subtree import Block, Presorted
from plaintree.tree.grow.costs import MOST_CELLS
from plaintree.tree.grow.divide import divide_all, new_divider
from plaintree.tree.grow.given import GivenSplit
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import NO_NODES, NO_SETS, new_root
from plaintree.tree.grow.rounds.contested import choose, mark_contested
from plaintree.tree.grow.rows import LocalRows, Training
from plaintree.tree.grow.splitters import new_round
from plaintree.tree.pruning import pruning_order
from plaintree.tree.routing import Router
from plaintree.tree.shrinkage import shrunk_values

#: A table of more cells than this is likely to need the kernels of the rounds.
_MANY_CELLS = MOST_CELLS // 2
_WITH_ROUNDS = "--with-rounds"


def share_compiling(settings: Settings, n_cells: int) -> None:
    """For the command to call before a fit. A library call never starts a process."""
    if thread_count(settings.n_jobs) < 2:
        return
    on_first_compile(partial(_start_second_process, [_WITH_ROUNDS] if n_cells > _MANY_CELLS else []))
    if settings.model == "tree" and settings.leaf_model == "constant" and loss_of(settings).from_sums:
        _rehearse_subtree()


def _start_second_process(arguments: list[str], has_cache: bool) -> None:
    if not has_cache:  # Only through the cache could it hand over a kernel.
        return
    with suppress(OSError):
        reader, _ = os.pipe()  # The other end stays open until this process ends.
        command = [sys.executable, "-P", "-m", __name__, *arguments]  # With -P, the working folder is not imported.
        subprocess.Popen(command, stdin=reader, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        os.close(reader)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # Nothing is written, so this returns when the pipe closes.
    os._exit(0)


def _few_rows() -> LocalRows:
    y, columns = np.arange(4.0), (Column("x", "numeric"),)
    units = Units.of(y, None)
    plan = Plan.of(Problem(Settings(tune=False), columns, SquaredError(), units, len(y)))
    return Training(Table.of_matrix(columns, y[None]), y, np.empty(0), plan).rows()


def _rehearse_subtree() -> None:
    """On no columns and an empty root, so that no other kernel comes first."""
    rows = _few_rows()
    none_sorted = Presorted(np.empty((0, 0)), np.empty((0, 0), np.uint32))
    block = Block(rows.permutation, NONE_SLOTTED, none_sorted, rows.training.table.layout)
    block.grow(rows.training.plan, new_root(0))


def rehearse_dividing() -> None:
    """The two kernels that `grow_subtree` calls last, so that the fit's own process finds them compiled."""
    rows = _few_rows()
    plan, divider = rows.training.plan, new_divider(rows.training.table.layout, rows.permutation, 0, 0)
    divide_all(NO_NODES, np.empty(0, np.int64), plan.columns, NO_SETS, divider, NO_NODES)
    rows.root(plan)


def rehearse_rounds() -> None:
    """All but `scan_bins`, whose routines the fit's own process has compiled by then."""
    rows = _few_rows()
    plan, slots, no_columns = rows.training.plan, rows.slots, (0, 0)
    now = new_round(plan, slots, rows.root(plan), np.zeros(1, bool))
    rows.accumulate(now.batch, no_columns, now.histograms)
    mark_contested(now, no_columns, slots.mixed, slots.any_mixed)
    rows.fetch(now.batch, now.marks, no_columns, 0)
    choose(now, NO_SETS)


def rehearse_the_rest() -> None:
    """In about the order in which a fit needs them. Given nodes need no scan."""
    rows = _few_rows()
    plan, table = rows.training.plan, rows.training.table
    table.first_row()
    slotted(table.layout, rows.permutation.rows, table.n_rows + 1)
    stump = grow_draft(rows, plan.but(max_depth=1, given={0: GivenSplit(0, 2.0)}))
    pruning_order(stump.tree, stump.scores)
    Router(stump.tree).leaves(table)
    shrunk_values(stump.tree, plan, np.zeros(1))


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    rehearse_dividing()
    if _WITH_ROUNDS in sys.argv:
        rehearse_rounds()
    rehearse_the_rest()
