"""Guess from histograms of the residuals which columns, under which parents, deserve a scan."""

import math

import numpy as np

from plaintree.runtime.jit import Record, add_four, as_int, kernel, routine
from plaintree.scorecard.counting import SET
from plaintree.scorecard.search.parents import ROOT, derive, gather_rows, reads
from plaintree.scorecard.search.prices import SECOND_END, set_price, threshold_price
from plaintree.scorecard.search.records import Design, Parent, Room
from plaintree.scorecard.search.sample import Sample

_ROWS, _WEIGHT, _PULL = 0, 1, 2
#: However few its rows, a parent costs as much to screen as this share of all the rows.
_LEAST_COST = 0.25
#: Under the root, a column is often in the lines already, which makes a guess too low by about this factor.
_ROOT_BOOST = 2.5


@kernel
def propose(
    design: Design,
    sample: Sample,
    promises: np.ndarray,
    most_rows: float,
    parent: Parent,
    room: Room,
    jobs: np.ndarray,
    digests: np.ndarray,
    likely: np.ndarray,
) -> None:
    """Fill `jobs` with the best guesses, from the most promising parents that have about `most_rows` among them.

    `promises` has each variant of each line, and last the root: its best guess when it was last screened, or a
    hope. `digests` has as many entries, by which a parent that several lines suggest is screened only once.
    Under a parent other than the root, only the `likely` columns are screened.
    """
    for job in jobs:
        job.guess, job.column = 0.0, -1
    variants = 2 * len(parent.factors) + 1
    while most_rows > 0:
        slot = len(promises) - 1
        for other in range(len(promises)):
            slot = other if promises[other] > promises[slot] else slot
        if promises[slot] <= 0:
            break
        line, variant = (slot // variants, slot % variants) if slot < len(promises) - 1 else (ROOT, 0)
        promises[slot] = 0.0
        if not derive(design, line, variant, parent) or (line != ROOT and not parent.about[0].size):
            continue
        digest, repeated = _digest(design, parent), False
        for other in range(len(promises)):
            repeated |= (digests[other] == digest) & (promises[other] != 0)
        digests[slot] = digest
        if not repeated and gather_rows(design, sample, design.state[0].size, parent):
            places = room.every_column if line == ROOT else likely
            promises[slot] = -_screen(
                design, sample, line, variant, places, parent, room, jobs
            )  # Below 0 until the end.
            most_rows -= max(parent.about[0].n_rows, _LEAST_COST * len(parent.rows))
    for slot in range(len(promises)):
        promises[slot] = abs(promises[slot])


@routine
def _digest(design: Design, parent: Parent) -> float:
    """A number that two parents share if they have the same factors, and otherwise only by a rare chance."""
    digest = 1.0
    for place in range(parent.about[0].size):
        factor = parent.factors[place]
        if factor.kind == SET:
            mark = factor.start + factor.negated / 2
        else:
            mark = math.sin(max(factor.low, -1e18)) + 2.5 * math.sin(min(factor.high, 1e18)) + factor.missing / 3
        digest += math.sin(mark + factor.column * math.e + factor.kind)
    return digest


@routine
def _screen(
    design: Design,
    sample: Sample,
    line: int,
    variant: int,
    places: np.ndarray,
    parent: Parent,
    room: Room,
    jobs: np.ndarray,
) -> float:
    """Put a parent's best guesses among the `jobs`, and return the very best."""
    state, about, histogram, slots = design.state[0], parent.about[0], room.histogram, sample.slots
    if about.n_rows < 2 * state.min_rows:
        return 0.0
    for place in places:
        column = sample.columns[place]
        for slot in range(column.offset, column.offset + column.bins + 1):
            histogram[slot, _ROWS] = histogram[slot, _WEIGHT] = histogram[slot, _PULL] = 0.0
    weight = pull = 0.0
    for i in range(about.n_rows):
        row, count = parent.rows[i], parent.counts[i]
        scale = design.weights[row] * count
        row_weight, row_pull = scale * count, scale * design.residuals[row]
        weight, pull = weight + row_weight, pull + row_pull
        for place in places:
            add_four(histogram, as_int(slots[row, place]), 1.0, row_weight, row_pull, 0.0)
    promise = state.toll  # Even a parent that offers nothing now is looked at again in time.
    for place in places:
        column = sample.columns[place]
        if reads(parent, as_int(place)) or (column.direction and about.has_ramp):
            continue
        sums = histogram[column.offset : column.offset + column.bins + 1]
        gain = _guess(state, about, column, sums, weight, pull / weight) + pull * pull / weight
        guess = gain * gain / (gain + state.toll * about.price) if gain > 0 else 0.0
        guess *= _ROOT_BOOST if about.size == 0 else 1.0
        promise = max(promise, guess)
        column.interest = max(column.interest, guess)
        spot = len(jobs)
        while spot and guess > jobs[spot - 1].guess:
            spot -= 1
            if spot + 1 < len(jobs):
                jobs[spot + 1] = jobs[spot]
        if spot < len(jobs):
            job = jobs[spot]
            job.line, job.variant, job.column, job.guess = line, variant, place, guess
    return promise


@routine
def _guess(state: Record, about: Record, column: Record, sums: np.ndarray, weight: float, mean: float) -> float:
    """The gain of a column's best condition if no other amount moved, less what chance would give it."""
    penalty, best = state.ridge * about.squared_effect, 0.0
    if column.by_set:
        levels = 0
        up_weight = up_pull = 0.0
        for slot in range(len(sums)):
            pull, side = sums[slot, _PULL] - mean * sums[slot, _WEIGHT], sums[slot, _WEIGHT]
            levels += sums[slot, _ROWS] > 0
            up_weight, up_pull = up_weight + side * (pull > 0), up_pull + max(pull, 0.0)
            if state.min_rows <= sums[slot, _ROWS] <= about.n_rows - state.min_rows:
                best = max(best, pull * pull / (side * (1 - side / weight) + penalty))
        best = max(best, up_pull * up_pull / (up_weight * (1 - up_weight / weight) + penalty))
        return best - state.toll * set_price(levels)
    rows = side = pull = most = least = most_side = least_side = 0.0
    for slot in range(len(sums)):
        rows, side = rows + sums[slot, _ROWS], side + sums[slot, _WEIGHT]
        pull += sums[slot, _PULL] - mean * sums[slot, _WEIGHT]
        if state.min_rows <= rows <= about.n_rows - state.min_rows and pull * column.direction * (slot > 0) <= 0:
            best = max(best, pull * pull / (side * (1 - side / weight) + penalty))
            most, most_side = (pull, side) if pull > most else (most, most_side)
            least, least_side = (pull, side) if pull < least else (least, least_side)
    side = abs(most_side - least_side)
    if side and not column.direction:
        best = max(best, (most - least) ** 2 / (side * (1 - side / weight) + penalty) - state.toll * SECOND_END)
    return best - state.toll * threshold_price(column.bins) / 2
