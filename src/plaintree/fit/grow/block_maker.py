"""Make blocks of one table's rows, sharing between them what is known of its columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from plaintree.fit.grow import costs
from plaintree.fit.grow.bins import sample_rows
from plaintree.fit.grow.block import Block
from plaintree.fit.grow.distinct import NONE_SLOTTED, Slotted, slotted
from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.plan import Plan
from plaintree.table.encoded import Table

#: In a sample of so many rows, a column that could be slotted has fewer values than the second figure.
_PROBED_ROWS, _MOST_PROBED_VALUES = 512, 490
#: Rows that are at least this share of a small table take their slots from the table's.
_SHARING_SLOTS = 1 / 8


@dataclass(frozen=True, eq=False)
class BlockMaker:
    table: Table
    rounded: Table  # as in `Training`
    plan: Plan  # of the user's limits
    threads: int

    def of_node(self, own: Permutation, columns: slice) -> Block:
        """Only under a quantile loss may it have fewer than all the `columns`."""
        return self._block(own, np.arange(len(self.table.columns))[columns], self._slotted(own.rows), 1)

    def of_whole_tree(self, own: Permutation, threads: int) -> Block | None:
        """None where rounds are faster. The user's limits decide, so a tuned fit's growths need the same kernels."""
        width, most_sorted = len(self.table.columns), costs.most_sorted_columns(self.plan, len(own.rows))
        if most_sorted < 0 or (most_sorted < width and self._n_many_valued > most_sorted):
            return None
        few_valued = self._slotted(own.rows)
        if width - len(few_valued.columns) > most_sorted:
            return None
        return self._block(own, np.arange(width), few_valued, threads)

    def _block(self, own: Permutation, columns: np.ndarray, few_valued: Slotted, threads: int) -> Block:
        block = Block.of(self.rounded, own, columns, few_valued, threads)
        if self.rounded is self.table:
            return block
        stepped = np.flatnonzero(self.plan.columns["step"][columns])
        return block.with_unrounded(stepped, self.table.matrix(own.rows, columns[stepped]))

    def _slotted(self, rows: np.ndarray) -> Slotted:
        """Under a quantile loss no column is slotted, since a scan needs the rows themselves in order."""
        if not self.plan.loss.from_sums:
            return NONE_SLOTTED
        is_small = self.table.n_rows * len(self.table.columns) <= costs.MOST_CELLS
        if is_small and len(rows) >= _SHARING_SLOTS * self.table.n_rows:
            return self._all_slotted.take(rows)
        return slotted(self.rounded.layout, rows, costs.most_slotted_values(len(rows)))

    @cached_property
    def _all_slotted(self) -> Slotted:
        rows = np.arange(self.table.n_rows, dtype=np.int32)
        return slotted(self.rounded.layout, rows, costs.most_slotted_values(len(rows)), self.threads)

    @cached_property
    def _n_many_valued(self) -> int:
        """The columns that a sample shows cannot be slotted."""
        sample, layout = sample_rows(self.table.n_rows, _PROBED_ROWS), self.rounded.layout
        return len(layout) - len(slotted(layout, sample, _MOST_PROBED_VALUES).columns)
