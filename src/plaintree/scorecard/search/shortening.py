"""Shorten the reference a line at a time, keeping its predictions as close as they can be kept.

Every way to lose a line is one linear constraint, `v[i] = a * v[j] + b * v[k]`: a knot falls on the straight line
between its neighbours, two groups merge, a cell turns neutral. With `c` for its coefficients and `S` for the inverse
Gram matrix, it adds `(c·v)² / c'Sc` to the squared distance from the reference. Imposing it changes `v` and `S` by
rank one, which refits all the other values. Taking the cheapest again and again gives every size.
"""

from dataclasses import dataclass

import numpy as np

from plaintree.runtime.jit import Record, as_int, inlined, kernel, routine
from plaintree.scorecard.search.algebra import in_order, inverse
from plaintree.scorecard.search.reference import Reference
from plaintree.scorecard.search.terms import Basis

#: What a cell is. Those from STEP on are one line each. A TIED knot continues the slope on the other side of the
#: ANCHOR, which is the typical value. A BLANK is for gaps or other levels; its value is its excess over the average.
GONE, BASE, ANCHOR, NEUTRAL, TIED, STEP, KNOT, PATCH, BLANK = range(9)
#: A line of a pair has at least this many rows. It is the best of very many, so it needs more than a column's.
_PAIR_ROWS = 20
#: Each value is also held to the reference's by this share of its own weight, so that no table is bent far out of
#: shape to stand in for another.
_OWN_WEIGHT = 0.01

#: A line is worth having if it gains three times the noise, as chance does for one in twelve; and in a large table also
#: this share of what the card explains or of what it leaves, whichever is less.
_LEAST_COST, _LEAST_SHARE = 3.0, 2e-4
_CELL = np.dtype(
    [
        *((name, "i8") for name in ("kind", "slot", "owner")),  # slot 0 holds zero; a GONE cell has joined its owner
        *((name, "i8") for name in ("before", "after", "side")),  # in a chain, on side -1 or 1 of its anchor
        *((name, "i8") for name in ("top", "bottom", "left", "right", "origin", "height", "width")),  # in a grid
        *((name, "f8") for name in ("x", "rows", "least_rows")),
    ]
)
#: The value of `cell` becomes `a * v[j] + b * v[k]`. An urgent move does away with a line of too few rows.
_MOVE = np.dtype(
    [
        *((name, "i8") for name in ("cell", "j", "k", "becomes", "urgent")),
        *((name, "f8") for name in ("a", "b", "cost")),
    ]
)


@dataclass(frozen=True, eq=False)
class Shortening:
    """The reference at each number of lines, from 0 to `largest`."""

    values: np.ndarray  # (sizes, cells)
    first_kinds: np.ndarray
    moves: np.ndarray  # _MOVE: the last leaves no line

    @property
    def largest(self) -> int:
        return len(self.values) - 1

    def cells(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's kind, and the cell that it has joined, or else itself."""
        moves = self.moves[: len(self.moves) - size]
        kinds, owners = self.first_kinds.copy(), np.arange(len(self.first_kinds))
        for cell, j, becomes in moves[["cell", "j", "becomes"]].tolist()[::-1]:
            if kinds[cell] >= STEP:
                kinds[cell] = becomes
                owners[cell] = owners[j] if becomes == GONE else cell
        return kinds, owners


def shorten(reference: Reference, min_rows: int, most_lines: int) -> Shortening:
    """Sizes stop short of the lines that have too few rows, or that change predictions by less than their noise."""
    moments, values, design = reference.moments, reference.values, reference.design
    cells = np.zeros(len(values), _CELL)
    cells["kind"][0], cells["before"], cells["after"] = BASE, -1, -1
    gram, blanks = moments.gram.copy(), []
    for table, span in zip(reference.tables, design.spans, strict=True):
        term = table.term
        cells["rows"][span] = moments.rows[span]
        cells["least_rows"][span] = max(min_rows, _PAIR_ROWS) if term.is_pair else min_rows
        (_lay_grid if term.kind == "grid" else _lay_chain)(cells[span], span.start, term, table.values)
        if not term.is_pair:
            valued = slice(span.start, span.start + len(term.average))
            blanks.append((valued, slice(valued.stop, span.stop), term.average))
    for valued, blank, average in blanks:
        values[blank] -= average @ values[valued]
        if moments.rows[blank].any():
            gram[valued] += np.outer(average, gram[blank].sum(axis=0))
            gram[:, valued] += np.outer(gram[:, blank].sum(axis=1), average)

    free = np.append(0, np.flatnonzero(cells["kind"] >= STEP))
    gram = gram[free][:, free]
    gram.flat[len(free) + 1 :: len(free) + 1] += _OWN_WEIGHT * gram.diagonal()[1:] + 1e-9 * gram[0, 0]
    covariance, slotted = np.pad(inverse(gram), (1, 0)), np.append(0.0, values[free])
    cells["slot"][free] = np.arange(1, len(free) + 1)
    if len(contrasts := _monotone_contrasts(reference, cells["slot"], len(slotted))):
        slotted = in_order(slotted, covariance, contrasts)

    kinds, moves = cells["kind"].copy(), np.zeros(len(free) - 1, _MOVE)
    by_size = np.zeros((min(most_lines, len(moves)) + 1, len(cells)))
    _shorten(cells, np.append(0, free), covariance, slotted, np.empty(len(slotted)), moves, by_size)
    n_urgent = np.flatnonzero(moves["urgent"]).max(initial=-1) + 1
    residuals, explained = reference.residuals, moves["cost"].sum()
    least_cost = max(_LEAST_COST * reference.noise, _LEAST_SHARE * min(residuals, explained))
    n_needless = n_urgent + np.append(moves["cost"][n_urgent:] >= least_cost, True).argmax()
    by_size = by_size[: len(moves) - n_needless + 1]
    by_cell = np.ascontiguousarray(by_size.T)
    for size, (cell, j, k, _, _, a, b, _) in enumerate(moves.tolist()[::-1], 1):
        by_cell[cell, :size] = a * by_cell[j, :size] + b * by_cell[k, :size]
    for valued, blank, average in blanks:
        by_cell[blank] += average @ by_cell[valued]
    by_cell[0, 0] = reference.mean
    return Shortening(np.ascontiguousarray(by_cell.T), kinds, moves)


def _lay_chain(cells: np.ndarray, first: int, term: Basis, values: np.ndarray) -> None:
    """Link a table's cells in their own order, or where they have none in that of their values."""
    chain = np.arange(1, term.size) if term.is_pair else np.arange(len(term.average))
    if term.kind == "levels" or (term.is_pair and not term.sides[0].ordered):
        chain = chain[values[chain].astype(np.float32).argsort(kind="stable")]
    cells["kind"] = NEUTRAL if term.is_pair else np.where(cells["rows"] > 0, BLANK, GONE)
    cells["kind"][chain] = STEP
    cells["before"][chain[1:]], cells["after"][chain[:-1]] = first + chain[:-1], first + chain[1:]
    cells["side"][chain] = np.sign(np.arange(len(chain)) - (chain == term.anchor).argmax())
    if term.kind == "curve":
        knots = np.flatnonzero(~np.isnan(term.knots))
        cells["kind"][knots], cells["x"][knots] = KNOT, term.knots[knots]
        # A knot answers for the rows between it and the next one inward, and the outermost for all beyond.
        rows, above = cells["rows"], knots[knots > term.anchor]
        beyond, rows[above] = rows[knots[-1]], rows[above - 1]
        rows[knots[-1]] += beyond
        rows[term.anchor] = np.inf
    cells["kind"][term.anchor] = ANCHOR


def _lay_grid(cells: np.ndarray, first: int, term: Basis, _: np.ndarray) -> None:
    down, across = term.sides
    tops, lefts = np.divmod(np.arange(term.size - 1), across.size)
    cells["kind"][0], patches = NEUTRAL, cells[1:]
    patches["kind"] = np.where(
        (tops == down.typical) | (lefts == across.typical) | (patches["rows"] == 0), NEUTRAL, PATCH
    )
    patches["top"], patches["bottom"], patches["left"], patches["right"] = tops, tops + 1, lefts, lefts + 1
    patches["origin"], patches["height"], patches["width"] = first + 1, down.size, across.size


def _monotone_contrasts(reference: Reference, slots: np.ndarray, n_slots: int) -> np.ndarray:
    contrasts = []
    for table, span in zip(reference.tables, reference.design.spans, strict=True):
        if direction := reference.axes.each[table.term.places[0]].direction:
            ordered = slots[span][: len(table.term.average)]
            contrasts += list(np.diff(direction * (ordered[:, None] == np.arange(n_slots)), axis=0))
    return np.array(contrasts)


@kernel
def _shorten(
    cells: np.ndarray,
    slotted: np.ndarray,
    covariance: np.ndarray,
    values: np.ndarray,
    room: np.ndarray,
    moves: np.ndarray,
    by_size: np.ndarray,
) -> None:
    """`slotted` is the cell in each slot of `values` and `covariance`, of which only the lower triangle is kept."""
    n_slots = len(slotted)
    for turn in range(len(moves) + 1):
        size = len(moves) - turn
        if size < len(by_size):
            for slot in range(1, n_slots):
                by_size[size, slotted[slot]] = values[slot]
        if not size:
            return
        move = moves[turn]
        move.cost = np.inf
        for slot in range(2, n_slots):
            _weigh_moves(move, cells, covariance, values, slotted[slot])
        _impose(move, cells, covariance, values, room[:n_slots])
        _rearrange(move, cells)
        if move.becomes != TIED:  # The last slot takes the place of the one that is freed.
            n_slots -= 1
            freed = cells[move.cell].slot
            for slot in range(n_slots):
                covariance[max(freed, slot), min(freed, slot)] = covariance[n_slots, slot]
            covariance[freed, freed] = covariance[n_slots, n_slots]
            values[freed], slotted[freed] = values[n_slots], slotted[n_slots]
            cells[slotted[freed]].slot = freed
            cells[move.cell].slot = 0


@inlined
def _weigh_moves(best: Record, cells: np.ndarray, covariance: np.ndarray, values: np.ndarray, i: int) -> None:
    """Make `best` the cheapest of itself and the moves of cell `i`."""
    cell = cells[i]
    if cell.kind < STEP:
        return
    is_small = cell.rows < cell.least_rows
    if cell.kind == BLANK:
        _weigh(best, cells, covariance, values, i, i, i, 0.0, 0.0, as_int(GONE), is_small)
        return
    if cell.kind == PATCH:
        _weigh(best, cells, covariance, values, i, i, i, 0.0, 0.0, as_int(NEUTRAL), is_small)
        for is_below in range(2):
            other = _next_patch(cells, cell, is_below)
            if other >= 0:
                urgent = min(cell.rows, cells[other].rows) < cell.least_rows
                _weigh(best, cells, covariance, values, i, other, other, 1.0, 0.0, as_int(GONE), urgent)
        return
    j, k = (cell.before, cell.after) if cell.side > 0 else (cell.after, cell.before)
    inner = cells[j]
    if cell.kind == STEP:
        is_small |= inner.rows < inner.least_rows
        _weigh(best, cells, covariance, values, i, j, j, 1.0, 0.0, as_int(GONE), is_small)
    elif k >= 0 and cells[k].kind == KNOT:
        is_small &= cell.x != inner.x  # A cliff has no width, and needs no rows.
        outward = (cell.x - inner.x) / (cells[k].x - inner.x)
        _weigh(best, cells, covariance, values, i, j, k, 1.0 - outward, outward, as_int(GONE), is_small)
        if inner.kind != KNOT and cell.x != inner.x:
            _weigh(best, cells, covariance, values, i, j, j, 0.0, 0.0, as_int(NEUTRAL), is_small)
    else:
        _weigh(best, cells, covariance, values, i, j, j, 1.0, 0.0, as_int(GONE), is_small)
        if cell.side < 0 and inner.kind == ANCHOR and inner.after >= 0 and cell.x != inner.x:
            opposite = cells[inner.after]
            if opposite.kind == KNOT and (opposite.after < 0 or cells[opposite.after].kind != KNOT):
                ratio = (cell.x - inner.x) / (opposite.x - inner.x)
                _weigh(best, cells, covariance, values, i, inner.after, j, ratio, 0.0, as_int(TIED), is_small)


@inlined
def _next_patch(cells: np.ndarray, cell: Record, is_below: int) -> int:
    """The patch below a patch, or to its right, that would make a rectangle with it; or -1."""
    top, left = (cell.bottom, cell.left) if is_below else (cell.top, cell.right)
    if top == cell.height or left == cell.width:
        return -1
    found = as_int(cell.origin + top * cell.width + left)
    while cells[found].kind == GONE:
        found = cells[found].owner
    other = cells[found]
    if is_below:
        fits = other.left == cell.left and other.right == cell.right
    else:
        fits = other.top == cell.top and other.bottom == cell.bottom
    return found if fits and other.kind == PATCH else -1


@inlined
def _weigh(
    best: Record,
    cells: np.ndarray,
    covariance: np.ndarray,
    values: np.ndarray,
    i: int,
    j: int,
    k: int,
    a: float,
    b: float,
    becomes: int,
    urgent: bool,
) -> None:
    p, q, r = cells[i].slot, cells[j].slot, cells[k].slot
    variance = covariance[p, p] + a * (a * covariance[q, q] - 2.0 * covariance[max(p, q), min(p, q)])
    if b:
        variance += b * (b * covariance[r, r] - 2.0 * covariance[max(p, r), min(p, r)])
        variance += 2.0 * a * b * covariance[max(q, r), min(q, r)]
    miss = values[p] - a * values[q] - b * values[r]
    cost = miss * miss / max(variance, 1e-300)
    # Sums differ in their last digits with the partitioning, which must not settle a tie.
    if urgent > best.urgent or (urgent == best.urgent and cost < best.cost * (1.0 - 1e-7)):
        best.cell, best.j, best.k, best.a, best.b = i, j, k, a, b
        best.becomes, best.urgent, best.cost = becomes, urgent, cost


@routine
def _impose(move: Record, cells: np.ndarray, covariance: np.ndarray, values: np.ndarray, column: np.ndarray) -> None:
    p, q, r, a, b = cells[move.cell].slot, cells[move.j].slot, cells[move.k].slot, move.a, move.b
    for s in range(len(column)):
        column[s] = covariance[max(p, s), min(p, s)] - a * covariance[max(q, s), min(q, s)]
        column[s] -= b * covariance[max(r, s), min(r, s)]
    variance = column[p] - a * column[q] - b * column[r]
    miss = values[p] - a * values[q] - b * values[r]
    for s in range(len(column) if variance > 0.0 else 0):
        share, row = column[s] / variance, covariance[s]
        values[s] -= share * miss
        for t in range(s + 1):
            row[t] -= share * column[t]


@routine
def _rearrange(move: Record, cells: np.ndarray) -> None:
    cell, heir = cells[move.cell], cells[move.k]
    kind, cell.kind, cell.owner = cell.kind, move.becomes, move.j
    if move.becomes == TIED:
        cells[move.j].rows += cell.rows
    if move.becomes != GONE or kind == BLANK:
        return
    heir.rows += cell.rows
    if kind == PATCH:
        heir.top, heir.left = cell.top, cell.left
    if cell.before >= 0:
        cells[cell.before].after = cell.after
    if cell.after >= 0:
        cells[cell.after].before = cell.before
