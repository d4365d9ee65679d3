"""The sums over rows from which values are fitted.

A model is a list of values, one for each *cell* of each table. In each table a row has one cell, and takes a *share*
of its value. In a curved table it takes the rest of the next cell's, which makes a straight line between two knots.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from plaintree.fit.source import Partition
from plaintree.runtime.jit import kernel, unsigned
from plaintree.scorecard.search.objective import Objective, RowBatch, Summable

#: Rows with equal inputs are pooled by a hash of this range, which measures their noise to within 5%.
_POOLS = 1021
#: Pools measure the noise only with so many degrees of freedom, and where they show it to be so many times less.
_SPARE_POOLS, _CLEARLY_LESS = 6, 10
#: Even for exact targets, the mean's variance is this share of theirs, which keeps the equations well conditioned.
_LEAST_NOISE = 1e-11


class Placed(NamedTuple):
    """Where some rows are in each table. The first table is the base, whose one cell all the rows share."""

    cells: np.ndarray  # (tables, rows) uint32, numbered through all the tables
    shares: np.ndarray  # (tables, rows)
    curved: np.ndarray  # (tables,)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """The (models, rows) totals under (models, cells) values."""
        totals = np.zeros((len(values), self.cells.shape[1]))
        _add_values(*self, np.column_stack([values, np.zeros(len(values))]), totals)
        return totals


@dataclass(frozen=True)
class Quadratic(Summable):
    """The loss near some values, as a quadratic; and what tells its noise."""

    gram: np.ndarray  # (cells, cells) curvatures
    pulls: np.ndarray  # (cells,) minus half the gradient
    rows: np.ndarray  # (cells,) how many have each cell as their own
    squares: float  # the height of the quadratic: the weighted sum of squared residuals on the link's scale
    squared_pulls: float  # of single rows
    pool_pulls: np.ndarray  # only for weighted rows
    pool_curvatures: np.ndarray

    @staticmethod
    def of(
        objective: Objective,
        values: np.ndarray,
        free: np.ndarray,
        partition: Partition,
        placed: Iterable[tuple[RowBatch, Placed]],
    ) -> "Quadratic":
        """Cells that are not `free` are always neutral. They are the commonest, so only their rows are counted."""
        size, free = len(values), np.append(free, False)
        gram = np.zeros((size + 1, size + 1))  # Even the last cell has a next one.
        cell_pulls, rows = np.zeros((2, size + 1))
        squares, squared_pulls, pools = 0.0, 0.0, np.zeros((2, _POOLS))
        for batch, places in placed:
            pulls, curvatures = objective.newton(batch, places.totals(values[None])[0])
            room = np.empty(2 * len(places.cells), np.uint32), np.empty(2 * len(places.cells))
            _add_moments(*places, free, pulls, curvatures, *room, gram, cell_pulls, rows)
            squares += float((pulls * (pulls / curvatures)).sum())
            squared_pulls += float(np.square(pulls).sum())
            if partition.examples.weights is not None:
                pool = _pools(places)
                pools += np.bincount(pool, pulls, _POOLS), np.bincount(pool, curvatures, _POOLS)
        gram = gram[:size, :size]
        return Quadratic(gram + gram.T, cell_pulls[:size], rows[:size], squares, squared_pulls, *pools)

    def noise(self, objective: Objective, n_fitted: float, left: float = 1.0) -> float:
        """The variance of a sum of pulls, for each unit of its curvature, once `left` of the squares are left.

        It is measured from the weighted pulls themselves, so it does not matter what the weights stand for. Only rows
        that are the outcomes of one cell, weighted by their counts, would mislead it. Their pulls cancel in the pool.
        """
        n_rows = self.rows[0]
        noise = self.squared_pulls / self.gram[0, 0] * left * n_rows / max(n_rows - n_fitted, 1.0)
        if objective.link.of_odds:  # Outcomes that happen to be separated are no less random.
            noise = max(noise, (objective.units.lightest or 1.0) / objective.units.weight)
        filled = self.pool_curvatures > 0
        if n_fitted + _SPARE_POOLS <= filled.sum() < n_rows:
            pooled = (self.pool_pulls[filled] ** 2 / self.pool_curvatures[filled]).sum() / (filled.sum() - n_fitted)
            noise = pooled if pooled * _CLEARLY_LESS < noise else noise
        return float(max(noise, _LEAST_NOISE * objective.variance * self.gram[0, 0]))

    def of_cells(self, cells: np.ndarray) -> "Quadratic":
        """Without the other cells, which keep their values."""
        if len(cells) == len(self.rows):
            return self
        gram = self.gram.take(cells, 0).take(cells, 1)
        return replace(self, gram=gram, pulls=self.pulls[cells], rows=self.rows[cells])

    def spread(self, cells: slice, values: np.ndarray) -> float:
        """The weighted sum of squares, about their mean, of the effects that these cells' values have on the rows."""
        return max(
            float(values @ self.gram[cells, cells] @ values - (self.gram[0, cells] @ values) ** 2 / self.gram[0, 0]),
            0.0,
        )


def _pools(places: Placed) -> np.ndarray:
    """A number for each row, shared by the rows that have the same cells."""
    keys = np.zeros(places.cells.shape[1], np.uint64)
    for cells in places.cells:
        keys = (keys ^ cells) * np.uint64(0x9E3779B97F4A7C15)
    return (keys % np.uint64(_POOLS)).astype(np.intp)


@kernel
def _add_values(
    cells: np.ndarray, shares: np.ndarray, curved: np.ndarray, values: np.ndarray, totals: np.ndarray
) -> None:
    for table in range(len(cells)):
        cell, share = cells[table], shares[table]
        for model in range(len(values)):
            value, following, total = values[model], values[model, 1:], totals[model]
            if curved[table]:
                for i in range(len(cell)):
                    total[i] += share[i] * value[cell[i]] + (1.0 - share[i]) * following[cell[i]]
            else:
                for i in range(len(cell)):
                    total[i] += share[i] * value[cell[i]]


@kernel
def _add_moments(
    cells: np.ndarray,
    shares: np.ndarray,
    curved: np.ndarray,
    free: np.ndarray,
    pulls: np.ndarray,
    curvatures: np.ndarray,
    own_cells: np.ndarray,
    own_shares: np.ndarray,
    gram: np.ndarray,
    cell_pulls: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Each product goes to one side of the diagonal, so the Gram matrix is `gram + gram.T`."""
    for i in range(len(pulls)):
        n_own = 0  # the row's free cells with a share that is not zero
        for table in range(len(cells)):
            cell, share = cells[table, i], shares[table, i]
            rows[cell] += 1.0
            own_cells[unsigned(n_own)], own_shares[unsigned(n_own)] = cell, share
            n_own += free[cell] & (share != 0.0)
            own_cells[unsigned(n_own)], own_shares[unsigned(n_own)] = cell + 1, 1.0 - share
            n_own += curved[table] & free[unsigned(cell + 1)] & (share != 1.0)
        for first in range(n_own):
            cell, share = own_cells[first], own_shares[first]
            products, weight = gram[cell], curvatures[i] * share
            cell_pulls[cell] += pulls[i] * share
            products[cell] += 0.5 * weight * share
            for second in range(first):
                products[own_cells[second]] += weight * own_shares[second]
