"""Choose one line's factors, a column at a time, with the other lines in place."""

import math

import numpy as np

from plaintree.runtime.jit import add_four, as_int, kernel, routine, unsigned
from plaintree.scorecard.counting import SET, UNUSED
from plaintree.scorecard.search.parents import derive, gather_rows, price_under, reads
from plaintree.scorecard.search.prices import INTERACTION, KNOWN_EDGE
from plaintree.scorecard.search.records import FIRST_LINE, Candidates, Design, Parent, Room
from plaintree.scorecard.search.sample import MOST_BINS, Sample
from plaintree.scorecard.search.sets import LEVELS, best_set
from plaintree.scorecard.search.shapes import RISE, ROWS, SQUARES, WEIGHT, best_ramp, best_range
from plaintree.scorecard.search.solve import eliminate, project
from plaintree.scorecard.search.vectors import WIDTH, add_eight

#: More levels than a scan tells apart are put in this many groups by their residuals, within this many deviations.
_GROUPS, _GROUPS_REACH = 30, 2.5
#: Before that, a level's mean residual is shrunk by this share of an average level's weight.
_LEVEL_DOUBT = 0.3
#: Rows that are summed in float32, which is twice as fast, before their sums join those in float64.
_BATCH = 512
#: A line changes only for this price, so that the search does not dither.
_WORTH_A_CHANGE = 0.5


@kernel
def improve_line(
    design: Design,
    sample: Sample,
    line: int,
    jobs: np.ndarray,
    parent: Parent,
    steps: Candidates,
    ramps: Candidates,
    room: Room,
) -> bool:
    """Let the best offer of the `jobs` replace a line, or be the next one; then choose each of its factors again.

    Say whether the line changed. If so, it is yet to be entered.
    """
    state, best, record = design.state[0], room.offers[0], design.lines[line]
    pivots, depth = eliminate(design, line, room), len(parent.factors)
    score, changed, newest = -np.inf, False, -1
    if line < state.size:
        pull, left = room.triangle[pivots, pivots + 1], room.triangle[pivots + 1, pivots + 1]
        record.price = price_under(design, line, design.factors[line]) - INTERACTION
        score = pull * pull / left + state.toll * (_WORTH_A_CHANGE - record.price)
    for turn in range(len(jobs) + depth):
        if turn < len(jobs):
            source, variant, column = jobs[turn].line, jobs[turn].variant, jobs[turn].column
            if column < 0:
                continue
        else:
            source, variant = line, turn - len(jobs)
            if not (changed or line < state.size) or design.factors[line, variant].kind == UNUSED:
                break
            if variant == newest:
                continue
            column = as_int(design.factors[line, variant].column)
        if not derive(design, source, variant, parent) or reads(parent, column):
            continue
        if not gather_rows(design, sample, line, parent):
            continue
        best.score, best.gain = -np.inf, 0.0
        _scan(design, sample, line, column, pivots, parent, steps, ramps, room)
        if best.score > score and best.gain > state.noise * (parent.about[0].price + best.factor.price):
            best.factor.column = column
            newest = parent.about[0].size if turn < len(jobs) else variant
            _adopt(design, line, newest, parent, room)
            score, changed = best.score + state.toll * _WORTH_A_CHANGE * (turn >= len(jobs)), True
    record.unrest = 0.0
    return changed


@routine
def _adopt(design: Design, line: int, place: int, parent: Parent, room: Room) -> None:
    """Make a line the parent, with the best offer's factor at `place` among its own."""
    state, best, record = design.state[0], room.offers[0], design.lines[line]
    added = best.factor.kind != UNUSED
    for slot in range(len(parent.factors)):
        if added and slot == place:
            design.factors[line, slot] = best.factor
        else:
            design.factors[line, slot] = parent.factors[slot - (added and slot > place)]
    if best.factor.kind == SET and best.factor.start == state.members_used:
        state.members_used += best.factor.size + 1
    state.versions += 1
    record.price = parent.about[0].price + (best.factor.price if added else -INTERACTION)
    record.version = state.versions
    record.squared_effect, record.sign, record.gain = best.squared_effect, best.sign, best.gain


@routine
def _scan(
    design: Design,
    sample: Sample,
    line: int,
    place: int,
    pivots: int,
    parent: Parent,
    steps: Candidates,
    ramps: Candidates,
    room: Room,
) -> None:
    """Put the best factor in the column at `place` in `room.offers`."""
    state, about, column, edges = design.state[0], parent.about[0], sample.columns[place], sample.edges[place]
    size = column.bins + 1
    if column.bins > MOST_BINS:
        size = _GROUPS + 2
        _group_levels(design, sample, line, place, parent, room)
    else:
        for slot in range(size):
            room.groups[slot] = slot
    # A ramp has both signs, so under a constrained condition it would move rows both ways.
    sloped = column.sloped != 0 and not about.has_ramp and not about.sign
    _accumulate(design, sample, place, size, sloped, parent, steps.crosses, ramps.crosses, room)
    if column.by_set:
        for group in range(size if column.bins <= MOST_BINS else 1):
            room.flips[LEVELS, group] = room.tallies[group, ROWS] > 0
    else:
        _mark_novelty(design, line, place, edges[:size], room.novelty)
        _cumulate(edges, size, sloped, FIRST_LINE + state.size, steps.crosses, ramps.crosses, room.tallies)
    project(steps, size, pivots, room)
    if column.by_set:
        best_set(design, line, about, place, column.bins, size, steps, room)
    else:
        best_range(state, about, column, edges, steps, room)
    if sloped:
        project(ramps, size + 1, pivots, room)
        best_ramp(state, about, column, edges, ramps, room)


@routine
def _mark_novelty(design: Design, line: int, place: int, edges: np.ndarray, novelty: np.ndarray) -> None:
    """The outer edges cost nothing, and those that other lines use cost less."""
    for edge in range(len(edges)):
        novelty[edge] = 0 < edge < len(edges) - 1
    for other in range(design.state[0].size):
        for known in design.factors[other]:
            for edge in range(
                1, len(edges) - 1 if other != line and known.kind != UNUSED and known.column == place else 0
            ):
                if edges[edge] == known.low or edges[edge] == known.high:
                    novelty[edge] = KNOWN_EDGE


@routine
def _accumulate(
    design: Design,
    sample: Sample,
    place: int,
    size: int,
    sloped: bool,
    parent: Parent,
    steps: np.ndarray,
    ramps: np.ndarray,
    room: Room,
) -> None:
    """Sum the lanes of the parent's rows by group; if `sloped`, also times each value's rise within its bin."""
    lanes, weights, tallies, groups, batch = design.lanes, design.weights, room.tallies, room.groups, room.batch
    values, edges, slots = sample.values[place], sample.edges[place], sample.slots
    blocks, offset = (FIRST_LINE + design.state[0].size + WIDTH - 1) // WIDTH, sample.columns[place].offset
    for group in range(size + 1):
        tallies[group, ROWS] = tallies[group, WEIGHT] = tallies[group, RISE] = tallies[group, SQUARES] = 0.0
        for lane in range(blocks * WIDTH):
            steps[group, lane] = ramps[group, lane] = 0.0
    lowest, highest, n_rows = edges[0], edges[size - 1], parent.about[0].n_rows
    unit = 1.0 / (highest - lowest)
    for first in range(0, n_rows, _BATCH):
        rows, counts = parent.rows[first : min(first + _BATCH, n_rows)], parent.counts[first:]
        for i in range(len(rows)):
            row = rows[i]
            group, scale, rise = groups[unsigned(slots[row, unsigned(place)] - offset)], weights[row] * counts[i], 0.0
            if sloped and group:
                rise = (min(max(values[row], lowest), highest) - edges[unsigned(group - 1)]) * unit
                for block in range(blocks):
                    add_eight(batch, (0, group, block * WIDTH), scale, lanes, (block, row, 0))
                    add_eight(batch, (1, group, block * WIDTH), scale * rise, lanes, (block, row, 0))
            else:
                for block in range(blocks):
                    add_eight(batch, (0, group, block * WIDTH), scale, lanes, (block, row, 0))
            weight = scale * counts[i]
            add_four(tallies, as_int(group), 1.0, weight, weight * rise, weight * rise * rise)
        for group in range(size):
            for start in range(0, blocks * WIDTH, WIDTH):
                add_eight(steps, (group, start), 1.0, batch, (0, group, start))
                add_eight(ramps, (group, start), 1.0, batch, (1, group, start))
                add_eight(batch, (0, group, start), -1.0, batch, (0, group, start))  # To zero.
                add_eight(batch, (1, group, start), -1.0, batch, (1, group, start))


@routine
def _cumulate(
    edges: np.ndarray, size: int, sloped: bool, n_lanes: int, steps: np.ndarray, ramps: np.ndarray, tallies: np.ndarray
) -> None:
    """Turn sums by bin into those of the functions that `best_range` and `best_ramp` describe."""
    bins = size - 1
    for group in range(1, size):
        tallies[group, ROWS] += tallies[group - 1, ROWS]
        tallies[group, WEIGHT] += tallies[group - 1, WEIGHT]
        for start in range(0, n_lanes, WIDTH):
            add_eight(steps, (group, start), 1.0, steps, (group - 1, start))
    if not sloped:
        return
    unit = 1.0 / (edges[bins] - edges[0])
    for lane in range(n_lanes):
        ramps[size, lane] = steps[bins, lane] - steps[0, lane]
    for group in range(1, size):
        # Across a bin, the rows in it rise by their own amount, and the rows above it by its whole width.
        height, width = (edges[group - 1] - edges[0]) * unit, (edges[group] - edges[group - 1]) * unit
        above = tallies[bins, WEIGHT] - tallies[group, WEIGHT]
        rise = tallies[group, RISE] + width * above
        tallies[group, SQUARES] += tallies[group - 1, SQUARES] + width * width * above + 2 * height * rise
        tallies[group, RISE] = tallies[group - 1, RISE] + rise
        for lane in range(n_lanes):
            ramps[group, lane] += ramps[group - 1, lane] + width * (steps[bins, lane] - steps[group, lane])


@routine
def _group_levels(design: Design, sample: Sample, line: int, place: int, parent: Parent, room: Room) -> None:
    """Group a column's levels by their shrunk mean residuals without `line`.

    Gaps stay in group 0, and levels without rows go to the last group.
    """
    state, column, sums = design.state[0], sample.columns[place], room.histogram
    lane, amount = FIRST_LINE + line, design.lines[line].amount if line < state.size else 0.0
    for slot in range(column.bins + 1):
        sums[slot, 0] = sums[slot, 1] = 0.0
    weight = pull = 0.0
    for i in range(parent.about[0].n_rows):
        row, count = parent.rows[i], parent.counts[i]
        residual = design.residuals[row] + amount * design.lanes[lane // WIDTH, row, lane % WIDTH]
        scale = design.weights[row] * count
        add_four(sums, sample.slots[row, place] - column.offset, scale * count, scale * residual, 0.0, 0.0)
        weight, pull = weight + scale * count, pull + scale * residual
    levels, squares = 0, 0.0
    for slot in range(1, column.bins + 1):
        levels += sums[slot, 0] > 0
    for slot in range(1, column.bins + 1):
        sums[slot, 1] = (sums[slot, 1] - sums[slot, 0] * pull / weight) / (
            sums[slot, 0] + _LEVEL_DOUBT * weight / levels
        )
        squares += sums[slot, 1] ** 2
    reach = _GROUPS_REACH * math.sqrt(squares / levels)
    room.groups[0] = 0
    for group in range(_GROUPS + 2):
        room.flips[LEVELS, group] = 0.0
    for slot in range(1, column.bins + 1):
        share = (sums[slot, 1] / reach + 1) / 2 if reach > 0 else 0.0
        group = 1 + as_int(min(max(share * _GROUPS, 0.0), _GROUPS - 1.0))
        room.groups[slot] = group if sums[slot, 0] > 0 else _GROUPS + 1
        room.flips[LEVELS, group] += sums[slot, 0] > 0
