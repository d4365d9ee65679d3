"""The least-squares problem of the lines so far: its sums, its solution, and what it leaves of other functions."""

import numpy as np

from plaintree.runtime.jit import as_int, kernel, routine, unsigned
from plaintree.scorecard.counting import count_line
from plaintree.scorecard.search.records import BASE, FIRST_LINE, RESPONSE, Candidates, Design, Parent, Room
from plaintree.scorecard.search.sample import Sample
from plaintree.scorecard.search.shrinkage import JITTER, ridge_penalty
from plaintree.scorecard.search.vectors import WIDTH, add_eight


@routine
def eliminate(design: Design, left_out: int, room: Room) -> int:
    """Gaussian elimination of the base and all lines but one, and the number of those pivots.

    In `room.order` the pivots are followed by the response, and then by the line `left_out` if there is such a line.
    """
    state, order, triangle = design.state[0], room.order, room.triangle
    order[0], pivots = BASE, 1
    for place in range(state.size):
        order[pivots] = FIRST_LINE + place
        pivots += place != left_out
    order[pivots], size = RESPONSE, FIRST_LINE + state.size
    if pivots + 1 < size:
        order[pivots + 1] = FIRST_LINE + left_out
    for i in range(size):
        for j in range(i - i % WIDTH, size):
            triangle[i, j] = design.gram[order[i], order[j]]
        for j in range(size, size + -size % WIDTH):
            triangle[i, j] = 0.0
        if order[i] >= FIRST_LINE:
            line = design.lines[order[i] - FIRST_LINE]
            # The line left out is to be compared with offers, which have no amount yet.
            penalty = ridge_penalty(state.ridge, state.usual_effect, line.squared_effect, line.amount * (i < pivots))
            triangle[i, i] += penalty + JITTER * triangle[i, i]
    for pivot in range(pivots):
        inverse = 1.0 / triangle[pivot, pivot]
        for i in range(pivot + 1, size):
            for j in range(i - i % WIDTH, size, WIDTH):
                add_eight(triangle, (i, j), -triangle[pivot, i] * inverse, triangle, (pivot, j))
    return pivots


@routine
def project(family: Candidates, size: int, pivots: int, room: Room) -> None:
    """From the `crosses` of a family's first `size` functions, find the rest of it."""
    triangle, eliminated, explained = room.triangle, family.eliminated, family.explained
    width = size + -size % WIDTH
    for place in range(pivots + 1):
        for function in range(width):
            eliminated[place, function] = family.crosses[function, room.order[place]] if function < size else 0.0
    for function in range(size):
        for other in range(width):
            explained[function, other] = 0.0
    for pivot in range(pivots):
        inverse = 1.0 / triangle[pivot, pivot]
        for start in range(0, size, WIDTH):
            for later in range(pivot + 1, pivots + 1):
                add_eight(eliminated, (later, start), -triangle[pivot, later] * inverse, eliminated, (pivot, start))
            for function in range(min(start + WIDTH, size)):
                scale = eliminated[pivot, function] * inverse
                add_eight(explained, (function, start), scale, eliminated, (pivot, start))
    for function in range(size):
        family.pulls[function] = eliminated[pivots, function]
        for other in range(function):
            explained[function, other] = explained[other, function]


@kernel
def solve(design: Design, room: Room, with_residuals: bool) -> None:
    """Fit the amounts, and find each line's gain."""
    state, triangle = design.state[0], room.triangle
    pivots = eliminate(design, as_int(-1), room)
    # Row i of the inverse of the unit triangle gives pivot i's amount and the variance of it. It overwrites the row.
    for i in range(pivots):
        inverse = 1.0 / triangle[i, i]
        for j in range(i + 1, pivots + 1):
            triangle[i, j] *= inverse
    for i in range(pivots):
        variance = 1.0 / triangle[i, i]
        for j in range(i + 1, pivots):
            entry = triangle[i, j]
            variance += entry * entry / triangle[j, j]
            for later in range(j + 1, pivots + 1):
                triangle[i, later] -= entry * triangle[j, later]
        amount = triangle[i, pivots]
        if i:
            line = design.lines[i - 1]
            line.unrest += (amount - line.amount) ** 2 / variance
            line.amount, line.gain = amount, amount * amount / variance
        else:
            state.base = amount
    state.loss = triangle[pivots, pivots]
    if with_residuals:
        _find_residuals(design, triangle[0])
        for place in range(state.size):
            if not design.lines[place].noisiness:
                design.lines[place].noisiness = _noisiness(design, FIRST_LINE + place)


@routine
def _find_residuals(design: Design, scales: np.ndarray) -> None:
    state, residuals = design.state[0], design.residuals
    for lane in range(len(scales)):
        line = lane - FIRST_LINE
        scales[lane] = -design.lines[line].amount if 0 <= line < state.size else 0.0
    scales[RESPONSE], scales[BASE] = 1.0, -state.base
    for row in range(len(residuals)):
        residuals[row] = 0.0
    for start in range(0, FIRST_LINE + state.size, WIDTH):
        block = design.lanes[start // WIDTH]
        a, b, c, d = scales[start], scales[start + 1], scales[start + 2], scales[start + 3]
        e, f, g, h = scales[start + 4], scales[start + 5], scales[start + 6], scales[start + 7]
        for row in range(len(residuals)):
            first = a * block[row, 0] + b * block[row, 1] + (c * block[row, 2] + d * block[row, 3])
            second = e * block[row, 4] + f * block[row, 5] + (g * block[row, 6] + h * block[row, 7])
            residuals[row] += first + second
    squares = 0.0
    for row in range(len(residuals)):
        squares += (design.weights[row] * residuals[row]) ** 2
    state.squared_pulls = squares


@routine
def _noisiness(design: Design, lane: int) -> float:
    """The noise of the rows that decide a line's amount, over that of all rows."""
    gram, counts = design.gram, design.lanes[lane // WIDTH]
    mean, place = gram[BASE, lane] / gram[BASE, BASE], unsigned(lane % WIDTH)
    squares = 0.0
    for row in range(len(design.residuals)):
        squares += (design.weights[row] * design.residuals[row] * (counts[row, place] - mean)) ** 2
    share = squares / (gram[lane, lane] - mean * gram[BASE, lane]) * gram[BASE, BASE] / design.state[0].squared_pulls
    return share if share > 0 else 1.0


@kernel
def enter_line(design: Design, sample: Sample, line: int, parent: Parent, sums: np.ndarray) -> None:
    """Bring a line's lane and its sums up to date with its factors. `sums` is room for a few rows of sums."""
    state, lanes, counts, rows = design.state[0], design.lanes, parent.counts, parent.rows
    lane, n_lanes = FIRST_LINE + line, FIRST_LINE + state.size
    count_line(design.factors[line], design.members, sample.values, counts)
    block, place, size = lanes[lane // WIDTH], unsigned(lane % WIDTH), unsigned(0)
    for row in range(len(counts)):
        block[row, place], rows[size] = counts[row], row
        size += unsigned(counts[row] != 0.0)
    for turn in range(4):  # Rows take turns among four sums, so that no addition waits for the one before it.
        for other in range(sums.shape[1]):
            sums[turn, other] = 0.0
    for i in range(as_int(size)):
        row = rows[i]
        scale = design.weights[row] * block[row, place]
        for start in range(0, n_lanes, WIDTH):
            add_eight(sums, (i & 3, start), scale, lanes, (start >> 3, row, 0))
    design.lines[line].share = size / len(counts)
    design.lines[line].noisiness = 0.0  # Unknown until there are new residuals.
    for other in range(n_lanes):
        total = sums[0, other] + sums[1, other] + sums[2, other] + sums[3, other]
        design.gram[lane, other] = design.gram[other, lane] = total
