"""Copy some rows out of their table, in the form from which one kernel grows a whole subtree."""

from dataclasses import dataclass, replace

import numpy as np

from plaintree.fit.grow.distinct import Slotted
from plaintree.fit.grow.divide import Permutation, new_divider
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.presorted import TERM, Presorted, presorted
from plaintree.fit.grow.ranks import new_ranks
from plaintree.fit.grow.records import NO_SETS, NODE, Grown, new_scratch
from plaintree.fit.grow.subtree import BEST_FIRST, Columns, Subtree, grow_subtree
from plaintree.fit.grow.tally import new_tally
from plaintree.table.encoded import Table, coded_layout, matrix_layout


@dataclass(frozen=True)
class Block:
    """Growing permutes the rows, so each span of them grows once. Spans that do not overlap may grow side by side."""

    permutation: Permutation  # of the rows' places in the block
    slotted: Slotted
    presorted: Presorted
    layout: np.ndarray  # of the values by which rows are divided
    unrounded: np.ndarray | None = None  # the columns under `round_to`, which the layout points into

    @staticmethod
    def of(table: Table, own: Permutation, columns: np.ndarray, slotted: Slotted, threads: int = 1) -> "Block":
        """Those of the `columns` that are not `slotted` are sorted."""
        is_sorted = np.ones(len(columns), bool)
        is_sorted[slotted.columns] = False
        others = presorted(table, own.rows, columns[is_sorted], threads)
        layout = table.layout[columns]
        layout[is_sorted] = matrix_layout(others.values)
        layout[slotted.columns] = coded_layout(slotted.slots, len(slotted.columns), slotted.values)
        places = np.arange(len(own.rows), dtype=np.int32)
        return Block(Permutation(places, own.y.copy(), own.weights.copy()), slotted, others, layout)

    def with_unrounded(self, places: np.ndarray, values: np.ndarray) -> "Block":
        """These columns are searched rounded down, but a threshold is placed between their own `values`."""
        layout = self.layout.copy()
        layout[places] = matrix_layout(values)
        return replace(self, layout=layout, unrounded=values)

    def copy(self) -> "Block":
        """One that can grow while this one stays as it is."""
        others = self.presorted._replace(order=self.presorted.order.copy())
        return replace(self, permutation=self.permutation.copy(), presorted=others)

    def grow(self, plan: Plan, root: np.ndarray, sets: np.ndarray = NO_SETS, rows_left_over: int = 0) -> Grown:
        """The subtree under a summarised node, that node first. It may already have a split, with codes in `sets`.

        Nodes of at most `rows_left_over` are not searched: they are the roots of later calls.
        """
        size, levels = root["count"].item(), plan.most_levels
        depth = plan.max_depth + 1 - (root["number"].item() + 1).bit_length()
        most_leaves = min(size // plan.min_rows or 1, 2**depth)
        if plan.max_leaves <= BEST_FIRST:
            most_leaves = min(most_leaves, plan.max_leaves)
        nodes = np.empty(2 * most_leaves - 1, NODE)
        nodes[:1].view(np.uint8)[:] = root.view(np.uint8)
        most_codes = min(size * (depth + 1), len(nodes) * levels) + min(size, levels)
        subtree = Subtree(nodes, np.empty(most_codes, np.int32), np.empty(len(nodes), np.int64), rows_left_over)
        if len(sets):
            split = nodes[0]["split"]
            subtree.sets[: split["set_size"]] = sets[split["set_start"] :][: split["set_size"]]
        n_rows = len(self.permutation.y)
        n_nodes, n_codes = grow_subtree(
            plan.params,
            Columns(plan.columns, self.slotted, self.presorted, np.empty(n_rows, TERM)),
            subtree,
            new_divider(self.layout, self.permutation, size, levels),
            new_tally(self.slotted, len(nodes)),
            new_scratch(n_rows),
            None if plan.loss.from_sums else new_ranks(n_rows),
        )
        return Grown(nodes[:n_nodes], subtree.sets[:n_codes].copy())
