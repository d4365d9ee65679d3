"""Whether a table's equal rows are copies of one record, as after a join, or rows that happen to agree.

Copies must be held out together, or a model is scored on rows that it has seen. Rows that agree by chance must
not be, since new rows will agree with them too.
"""

from dataclasses import dataclass

import numpy as np

from plaintree.fit.source import Partition
from plaintree.fit.tune.keys import lowest_keys

#: The distinct records that are examined.
_MOST_RECORDS = 1024
#: Repeated rows up to this share of all can move no figure by much.
_HARMLESS_SHARE = 0.02
#: Equal rows are beyond chance if they are this many times as many as chance would give.
_BEYOND_CHANCE = 4.0
#: Holding chance twins together costs less than parting true copies, so this share of the repeated rows decides.
_SUSPECT_SHARE = 0.25
#: A lookup table has at least this many rows for each entry, on average.
_ROWS_AN_ENTRY = 4
#: Any table of this few distinct records may be a lookup table, and any column of this few values one of its keys.
_FEW = 64
#: A larger lookup table has an entry for at least this share of the combinations of its keys.
_FILLED = 0.25


@dataclass(frozen=True)
class Records:
    """The distinct records of the lowest keys: a random sample of them, each with all its copies counted."""

    keys: np.ndarray
    counts: np.ndarray
    values: np.ndarray  # (inputs + 1, records), with the target last; infinite where missing
    n_rows: int

    @staticmethod
    def of(partition: Partition) -> "Records":
        examples, keys = partition.examples, partition.record_keys
        distinct, counts = lowest_keys(keys, _MOST_RECORDS)
        sampled = np.flatnonzero(keys <= distinct[-1])
        rows = np.empty(len(distinct), np.int32)
        rows[distinct.searchsorted(keys[sampled])] = sampled
        inputs = np.flatnonzero([column.part is None for column in examples.table.columns])
        values = np.vstack([examples.table.matrix(rows, inputs), examples.y[rows]])
        return Records(distinct, counts, np.fmin(values, np.inf), len(keys))

    def __add__(self, other: "Records") -> "Records":
        keys, firsts, owners = np.unique(np.append(self.keys, other.keys), return_index=True, return_inverse=True)
        counts = np.bincount(owners, np.append(self.counts, other.counts)).astype(np.int64)
        values = np.hstack([self.values, other.values])[:, firsts[:_MOST_RECORDS]]
        return Records(keys[:_MOST_RECORDS], counts[:_MOST_RECORDS], values, self.n_rows + other.n_rows)

    def are_copied(self) -> bool:
        counts = self.counts
        if counts[counts > 1].sum() <= _HARMLESS_SHARE * counts.sum() or len(counts) == 1:
            return False
        inputs = np.ascontiguousarray(self.values[:-1].T + 0.0)
        in_same_cell = self._others_alike(inputs.view(f"V{inputs.shape[1] * inputs.itemsize}").ravel())
        if not in_same_cell.any() and self._could_be_a_lookup_table():
            return False
        if np.gcd.reduce(counts) == np.median(counts) > 1:  # The whole table was repeated.
            return True
        *input_shares, target_share = map(self._others_alike, self.values)
        by_chance = self.n_rows * np.maximum(np.prod(input_shares, axis=0), in_same_cell) * target_share
        repeated = counts > 1
        suspect = repeated & (counts > _BEYOND_CHANCE * by_chance)
        # Among many records that are each unlikely to recur, some will.
        suspect_by_chance = by_chance[by_chance * _BEYOND_CHANCE < 2].sum()
        least = max(_SUSPECT_SHARE * counts[repeated].sum(), _BEYOND_CHANCE * suspect_by_chance)
        return bool(counts[suspect].sum() > least)

    def _others_alike(self, values: np.ndarray) -> np.ndarray:
        """For each record, the share of the other records' rows that have its value."""
        kinds = np.unique(values, return_inverse=True)[1]
        alike = np.bincount(kinds, self.counts)[kinds]
        return (alike - self.counts) / (self.counts.sum() - self.counts)

    def _could_be_a_lookup_table(self) -> bool:
        """Whether each record has many rows, and the records are few or fill a grid of whole numbers and levels."""
        if self.counts.mean() < _ROWS_AN_ENTRY:
            return False
        if len(self.counts) <= _FEW:
            return True
        inputs = self.values[:-1]
        sizes = np.array([len(np.unique(values)) for values in inputs])
        are_keys = (sizes <= _FEW) | (inputs == np.floor(inputs)).all(axis=1)
        n_records = self.n_rows / self.counts.mean()
        return bool(are_keys.all() and np.log(sizes).sum() <= np.log(n_records / _FILLED))
