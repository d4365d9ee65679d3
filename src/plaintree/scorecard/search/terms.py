"""Tables in full detail, before they are shortened: their cells, and what is believed of their values beforehand.

A term's values are `basis @ coefficients`. The coefficients are independent and normal, with one variance for each
*block* of them, which the data chooses. A block whose variance is near zero is smoothed away.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from plaintree.fit.source import Partition
from plaintree.runtime.jit import kernel
from plaintree.scorecard.search.axes import Axes, Axis
from plaintree.scorecard.search.objective import Objective, RowBatch
from plaintree.scorecard.search.sums import Placed

#: A curve's first few waves are its broad shape, and the rest its detail. Each kind has a variance of its own.
_BROAD_WAVES = 3
#: In a pair, the band of a bin that has none. It sends the row to the neutral cell 0.
NO_BAND = -(2**20)


@dataclass(frozen=True, eq=False)
class Basis:
    """A row in bin `a` of the first axis, and `b` of the last, has the cell `max(cells[a] + bands[b], 0)`.

    Its share is `shares[a] + rises[a] * fraction`. The cells are, by kind:
    - "curve" and "bands": in order of value; then one for gaps.
    - "levels": groups of levels; then one for other levels, and one for gaps.
    - "slopes": a neutral one; then the first axis's slope in each band of the second.
    - "grid": a neutral one; then the bands of the second axis within each band of the first.
    """

    kind: Literal["curve", "bands", "levels", "slopes", "grid"]
    places: tuple[int, ...]  # of its axes
    cells: np.ndarray
    bands: np.ndarray
    shares: np.ndarray
    rises: np.ndarray
    basis: np.ndarray  # (cells, coefficients)
    blocks: np.ndarray  # for each coefficient, from 0 up
    anchor: int = 0  # the typical value's cell
    average: np.ndarray = field(default_factory=lambda: np.empty(0))  # each cell's weight in it, up to the blanks
    knots: np.ndarray = field(default_factory=lambda: np.empty(0))  # of a curve's cells; NaN for special codes
    cliffs: tuple[float, ...] = ()
    sides: tuple["PairSide", ...] = ()  # those of a pair that have bands
    variance: float | None = None  # where it is known, and not to be fitted

    @property
    def is_pair(self) -> bool:
        return len(self.places) == 2

    @property
    def size(self) -> int:
        return len(self.basis)


_column_terms: WeakKeyDictionary[Axis, Basis] = WeakKeyDictionary()


def column_term(place: int, axis: Axis) -> Basis:
    """A column's term as it first is, which all the folds share."""
    if axis not in _column_terms:
        by_set = axis.column.splits_by_set
        _column_terms[axis] = (
            levels_term(place, axis, np.arange(len(axis.levels))) if by_set else ordered_term(place, axis)
        )
    return _column_terms[axis]


def ordered_term(place: int, axis: Axis, cliffs: tuple[float, ...] = ()) -> Basis:
    """A curve or bands: a straight line, waves that fade as they shorten, and a jump at each cliff or special code.

    A cliff is two knots at one place.
    """
    starts, code_cuts = axis.starts, axis.code_cuts
    n_low, n_high = int((code_cuts <= axis.typical).sum()), int((code_cuts > axis.typical).sum())
    if axis.curved:
        knots = np.sort(np.append(np.union1d(axis.knots, cliffs), cliffs))
    else:
        knots = np.union1d(axis.knots, cliffs)
    inner = (knots.searchsorted(starts, "right") - 1).clip(0)
    codes = code_cuts.searchsorted(starts, "right")
    is_usual = codes == n_low
    cells = np.where(is_usual, n_low + inner, np.where(codes < n_low, codes, codes + len(knots) - 1))
    n_valued = n_low + len(knots) + n_high
    shares, rises = np.ones(axis.n_bins), np.zeros(axis.n_bins)
    if axis.curved:
        between = np.flatnonzero((starts >= knots[0]) & (starts < knots[-1]) & is_usual)
        low, high = knots[inner[between]], knots[inner[between] + 1]
        shares[between] = (high - starts[between]) / (high - low)
        rises[between] = -axis.widths[between] / (high - low)
    cells = np.append(cells, [n_valued, n_valued])

    padded = np.concatenate([np.full(n_low, knots[0]), knots, np.full(n_high, knots[-1])])
    distinct = np.unique(knots)
    along = (padded - knots[0]) / ((knots[-1] - knots[0]) or 1.0)
    ranks = distinct.searchsorted(padded) / max(len(distinct) - 1, 1)
    waves = np.arange(1, len(distinct) if len(distinct) > 2 else 1)
    cell_numbers = np.arange(n_valued)[:, None]
    jumps = cell_numbers >= n_low + knots.searchsorted(cliffs, "right") - 1
    own = cell_numbers == np.r_[:n_low, n_valued - n_high : n_valued]
    basis = np.column_stack([along, np.cos(np.pi * ranks[:, None] * waves) / waves, jumps, own])
    blocks = np.concatenate([[0], 1 + (waves > _BROAD_WAVES), 3 + np.arange(jumps.shape[1] + own.shape[1])])

    anchor = n_low + int(knots.searchsorted(axis.typical, "right")) - 1
    taken = axis.weights * (shares + rises * axis.fractions)
    weights = np.bincount(cells, taken, n_valued + 2) + np.bincount(cells + 1, axis.weights - taken, n_valued + 2)
    average = weights[:n_valued] / (weights[:n_valued].sum() or 1.0)
    basis, blocks = _with_blanks(
        basis - basis[anchor], blocks, average, np.array([axis.column.has_gaps or axis.column.has_other])
    )
    padded[:n_low] = padded[n_valued - n_high :] = np.nan
    kind: Literal["curve", "bands"] = "curve" if axis.curved else "bands"
    bands = np.zeros(axis.n_bins, np.int64)
    return Basis(kind, (place,), cells, bands, shares, rises, basis, blocks, anchor, average, padded, cliffs)


def levels_term(place: int, axis: Axis, groups: np.ndarray, variance: float | None = None) -> Basis:
    """Levels are drawn independently about a common mean, which is credibility weighting. `groups` numbers them."""
    n_groups = int(groups.max()) + 1
    cells = np.append(groups, [n_groups, n_groups + 1])
    anchor = int(groups[axis.levels.searchsorted(axis.typical)])
    weights = np.bincount(cells, axis.weights)
    average = weights[:n_groups] / (weights[:n_groups].sum() or 1.0)
    basis = np.diag(np.bincount(groups) ** -0.5)  # A group's value is the mean of its levels'.
    have_rows = np.array([axis.column.has_other, axis.column.has_gaps])
    basis, blocks = _with_blanks(basis - basis[anchor], np.zeros(n_groups, int), average, have_rows)
    bands, shares, rises = np.zeros(axis.n_bins, np.int64), np.ones(axis.n_bins), np.zeros(axis.n_bins)
    return Basis("levels", (place,), cells, bands, shares, rises, basis, blocks, anchor, average, variance=variance)


def _with_blanks(
    basis: np.ndarray, blocks: np.ndarray, average: np.ndarray, have_rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add the cells for other levels and gaps: the table's average, and where they have rows, a value of their own."""
    blanks = np.tile(average @ basis, (len(have_rows), 1))
    own = np.eye(len(basis) + len(have_rows))[:, len(basis) :][:, have_rows]
    basis = np.hstack([np.vstack([basis, blanks]), own])
    blocks = np.append(blocks, blocks.max() + 1 + np.arange(own.shape[1]))
    matters = basis.any(axis=0)
    return basis[:, matters], np.unique(blocks[matters], return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class PairSide:
    """One axis as a side of a pair."""

    place: int
    bands: np.ndarray  # for each bin, or NO_BAND
    typical: int  # the neutral band
    ordered: bool
    members: np.ndarray | float = 1.0  # how many levels each band's value is the mean of

    def grouped(self, groups: np.ndarray) -> "PairSide":
        bands = np.where(self.bands < 0, NO_BAND, groups[self.bands.clip(0)])
        return PairSide(self.place, bands, int(groups[self.typical]), False, np.bincount(groups))

    @cached_property
    def size(self) -> int:
        return int(self.bands.max()) + 1

    @cached_property
    def basis(self) -> np.ndarray:
        """Ordered bands walk at random away from the typical one. Others are independent."""
        bands = np.arange(self.size)
        walk = (bands[:, None] >= bands[1:]) * 1.0 if self.ordered else np.eye(self.size) / np.sqrt(self.members)
        return walk - walk[self.typical]


def ramp_of(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """The shares and rises of a slope through the typical value, which grows by 1 over its span in a pair."""
    low, high = axis.pair_span
    shares = (axis.starts.clip(low, high) - axis.typical) / (high - low)
    rises = np.where((axis.starts >= low) & (axis.starts < high), axis.widths / (high - low), 0.0)
    return np.append(shares, [0.0, 0.0]), np.append(rises, [0.0, 0.0])


def slopes_term(place: int, axis: Axis, side: PairSide, variance: float | None = None) -> Basis:
    basis = np.vstack([np.zeros(side.basis.shape[1]), side.basis])
    cells, blocks = np.ones(axis.n_bins, np.int64), np.zeros(basis.shape[1], int)
    return Basis(
        "slopes",
        (place, side.place),
        cells,
        side.bands,
        *ramp_of(axis),
        basis,
        blocks,
        1 + side.typical,
        sides=(side,),
        variance=variance,
    )


def grid_term(first: PairSide, second: PairSide) -> Basis:
    product = np.kron(first.basis, second.basis)
    basis = np.vstack([np.zeros(product.shape[1]), product])
    cells, blocks = 1 + first.bands * second.size, np.zeros(basis.shape[1], int)
    shares, rises = np.ones(len(cells)), np.zeros(len(cells))
    return Basis(
        "grid", (first.place, second.place), cells, second.bands, shares, rises, basis, blocks, sides=(first, second)
    )


class Design:
    """Places rows in the cells of a base and some terms. It holds only what a worker needs for that."""

    def __init__(self, axes: Axes, terms: Sequence[Basis]) -> None:
        self.axes = axes
        self.firsts = np.cumsum([1, *(term.size for term in terms)])  # of each term's cells, and the end of the last
        self.spans = list(map(slice, self.firsts[:-1].tolist(), self.firsts[1:].tolist()))
        self.curved = np.array([False, *(term.kind == "curve" for term in terms)])
        self.free = np.concatenate([[True], *(term.basis.any(axis=1) for term in terms)])  # the cells that can move
        self.lookups = [(term.places, (term.cells, term.bands, term.shares, term.rises)) for term in terms]

    def placed(self, objective: Objective, partition: Partition) -> Iterator[tuple[RowBatch, Placed]]:
        binned = self.axes.binned(partition)
        for batch in objective.batches(partition):
            shape = len(self.curved), len(batch.rows)
            cells, shares = np.empty(shape, np.uint32), np.empty(shape)
            cells[0], shares[0] = 0, 1.0
            for table, (places, lookups) in enumerate(self.lookups, 1):
                inputs = binned.bins[places[0]], binned.fractions[places[0]], binned.bins[places[-1]]
                _place(batch.rows, *inputs, *lookups, self.firsts[table - 1], cells[table], shares[table])
            yield batch, Placed(cells, shares, self.curved)


@kernel
def _place(
    rows: np.ndarray,
    bins: np.ndarray,
    fractions: np.ndarray,
    second_bins: np.ndarray,
    cells: np.ndarray,
    bands: np.ndarray,
    shares: np.ndarray,
    rises: np.ndarray,
    first_cell: int,
    row_cells: np.ndarray,
    row_shares: np.ndarray,
) -> None:
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        own = bins[row]
        row_cells[i] = first_cell + max(cells[own] + bands[second_bins[row]], 0)
        row_shares[i] = shares[own] + rises[own] * fractions[row]
