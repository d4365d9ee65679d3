"""From histograms to the exact best split.

Bin edges give a first best. Each bin of several values is then bounded, and only those whose bound reaches
that best, the contested ones, have their rows fetched, sorted and scanned.
"""

import math
from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.block import ranked
from plaintree.fit.grow.divide import Permutation
from plaintree.fit.grow.histograms import SUBTRACTED, find_slots, span, subtract
from plaintree.fit.grow.losses import side_gain, steepness, tolerance
from plaintree.fit.grow.records import Record, Scratch
from plaintree.fit.grow.scan import scan_levels, scan_numbers
from plaintree.fit.grow.sorting import sort_keys
from plaintree.runtime.jit import as_int, kernel, routine
from plaintree.table.encoded import gather


class Round(NamedTuple):
    """The nodes being searched together, and what is known of them."""

    rules: np.ndarray
    columns: np.ndarray
    nodes: np.ndarray
    pages: np.ndarray
    offsets: np.ndarray
    shifts: np.ndarray
    lowest: np.ndarray
    histograms: np.ndarray
    marks: np.ndarray  # by slot: a contested bin, or a level that goes right
    found: np.ndarray  # (columns, nodes) SPLIT, with a score of 0 where the column is out of the running
    wanted: np.ndarray  # (columns, nodes): the rows in contested bins
    bars: np.ndarray  # each node's best score between bins, in any column


@routine
def _offset(node: Record, page: Record) -> float:
    return node.mean - page.centre + node.drift


@routine
def _put_bin(groups: np.ndarray, count: int, sums: np.ndarray, slot: int, offset: float, value: float) -> int:
    """Append a bin to the groups, centred on the node, unless it is empty."""
    at = np.uint64(count)
    groups[at, 0], groups[at, 1] = sums[slot, 0], sums[slot, 1]
    groups[at, 2], groups[at, 3] = sums[slot, 2] - sums[slot, 1] * offset, value
    return count + (sums[slot, 0] > 0.0)


@kernel
def scan_edges(now: Round, parents: np.ndarray, start: int, stop: int, scratch: Scratch) -> None:
    """Finish the histograms of columns `start` to `stop`, and find their best splits between bins."""
    rules, bars = now.rules[0], now.bars
    for column in range(start, stop):
        about = now.columns[column]
        for k in range(len(now.nodes)):
            node, page, best = now.nodes[k], now.pages[k], now.found[column, k]
            best.column, best.score, best.other = -1, 0.0, about.other
            if not page.searched:
                continue
            sums = now.histograms[span(page.base, now.offsets, page.bits, column)]
            if page.source == SUBTRACTED:
                sibling = now.histograms[span(now.pages[k ^ 1].base, now.offsets, page.bits, column)]
                parent = parents[span(page.parent_base, now.offsets, page.parent_bits, column)]
                subtract(sums, sibling, parent, now.shifts[page.bits, column] - now.shifts[page.parent_bits, column])
            lowest, offset, count = (
                now.lowest[page.bits][now.offsets[page.bits, column] :],
                _offset(node, page),
                as_int(0),
            )
            for slot in range(len(sums)):
                count = _put_bin(scratch.groups, count, sums, slot, offset, lowest[slot])
            if count < 2 or not about.offered:
                continue
            bar = bars[k]
            best.score = max(bar - 4.0 * tolerance(rules, node, bar), 0.0)
            if about.by_set:
                scan_levels(rules, node, column, scratch, count, best)
            else:
                scan_numbers(rules, node, column, about, scratch, count, best)
            if best.column < 0:
                best.score = 0.0
            elif about.by_set:
                marks, count = now.marks[span(page.base, now.offsets, page.bits, column)], as_int(0)
                for slot in range(len(sums)):
                    marks[slot] = scratch.sides[0, count] if sums[slot, 0] > 0.0 else 0
                    count += sums[slot, 0] > 0.0
            if best.score > bars[k]:  # Threads may race here: any real score is a valid bar.
                bars[k] = best.score


@routine
def _may_reach(
    rules: Record,
    node: Record,
    direction: float,
    before: float,
    start: float,
    weight: float,
    total: float,
    squares: float,
    bar: float,
) -> bool:
    """Whether a split inside a bin might gain `bar`, with weight `before` and sum `start` left of the bin.

    Two bounds must both allow it. First, parting the bin's rows one by one gains no less. Second, the left
    side's (weight, sum) stays in a parallelogram, and a convex gain peaks at one of its corners.
    """
    after = node.weight * (1.0 - 1e-13) - before - weight  # Rounding may only loosen a bound.
    apart = steepness(rules, node) * squares
    apart += side_gain(rules, node, before, start) if before > 0.0 else 0.0
    apart += side_gain(rules, node, max(after, rules.least_weight), -start - total)
    if apart < bar:  # Outside its domain a gain is NaN, which rules nothing out.
        return False
    stray = math.sqrt(abs(weight * squares - total * total)) / 2.0
    for corner in range(4):
        part = rules.least_weight if corner & 1 else weight - rules.least_weight
        moved = start + part * total / weight + (stray if corner & 2 else -stray)
        if moved * direction <= 0.0:
            right = max(after + weight - part, rules.least_weight)
            if not side_gain(rules, node, before + part, moved) + side_gain(rules, node, right, -moved) < bar:
                return True
    return False


@kernel
def mark_contested(now: Round, mixed: np.ndarray, any_mixed: np.ndarray, start: int, stop: int) -> int:
    """Mark the contested bins of columns `start` to `stop`, and return how many rows they hold."""
    rules, bars, needed = now.rules[0], now.bars, 0
    least = rules.least_weight
    for column in range(start, stop):
        about = now.columns[column]
        for k in range(len(now.nodes)):
            node, page = now.nodes[k], now.pages[k]
            now.wanted[column, k] = 0
            if not page.searched or not any_mixed[page.bits, column] or not about.offered:
                continue
            sums = now.histograms[span(page.base, now.offsets, page.bits, column)]
            marks = now.marks[span(page.base, now.offsets, page.bits, column)]
            several, offset, gap = (
                mixed[page.bits][now.offsets[page.bits, column] :],
                _offset(node, page),
                len(sums) - 1,
            )
            bar = (bars[k] - 4.0 * tolerance(rules, node, bars[k])) * (1.0 - 1e-6)
            reach, blur, whole = steepness(rules, node) * node.weight, 1e-14 * page.magnitude, node.weight
            for slot in range(len(sums)):
                marks[slot] = 0
            for gaps_left in range(1 + (sums[gap, 0] > 0.0)):
                before, passed = gaps_left * sums[gap, 1], gaps_left * (sums[gap, 2] - sums[gap, 1] * offset)
                for slot in range(gap):
                    weight, total = sums[slot, 1], sums[slot, 2] - sums[slot, 1] * offset
                    scatter = abs(weight * (sums[slot, 3] + blur) - sums[slot, 2] * sums[slot, 2])
                    # The second bound at its loosest, which clears most bins without a division.
                    far = max(abs(passed), abs(passed + total)) + math.sqrt(scatter) / 2.0
                    first, last = before + least, before + weight - least
                    near = far * far * reach >= bar * min(first * (whole - first), last * (whole - last))
                    if near & several[slot] & (sums[slot, 0] > 1.0) and not marks[slot]:
                        squares = (scatter + total * total) / weight
                        if _may_reach(rules, node, about.direction, before, passed, weight, total, squares, bar):
                            marks[slot] = 1
                            now.wanted[column, k] += as_int(sums[slot, 0])
                    before += weight
                    passed += total
            needed += now.wanted[column, k]
    return needed


@kernel
def fetch(
    nodes: np.ndarray,
    pages: np.ndarray,
    offsets: np.ndarray,
    shifts: np.ndarray,
    marks: np.ndarray,
    wanted: np.ndarray,
    layout: np.ndarray,
    codes: np.ndarray,
    held: Permutation,
    start: int,
    stop: int,
    slots: np.ndarray,
    places: np.ndarray,
    fetched: np.ndarray,
) -> int:
    """Write (value, target, weight, slot) of the rows in contested bins to the rows of `fetched`; count them."""
    done = 0
    for column in range(start, stop):
        for k in range(len(nodes)):
            if not wanted[column, k]:
                continue
            node, page = nodes[k], pages[k]
            own = span(page.base, offsets, page.bits, column)
            contested = marks[own]
            for first in range(node.start, node.stop, len(slots)):
                rows, count = held.rows[first : min(first + len(slots), node.stop)], 0
                find_slots(codes[column], rows, shifts[page.bits, column], len(contested) - 1, slots)
                for i in range(len(rows)):
                    if contested[slots[i]]:
                        fetched[1, done + count] = held.y[first + i]
                        fetched[2, done + count] = held.weights[first + i] if len(held.weights) else 1.0
                        fetched[3, done + count], places[count] = own.start + slots[i], rows[i]
                        count += 1
                gather(layout, column, as_int(0), places[:count], fetched[0][done:])
                done += count
    return done


@kernel
def scan_contested(
    now: Round, fetched: np.ndarray, start: int, stop: int, cursors: np.ndarray, binned: np.ndarray, scratch: Scratch
) -> None:
    """Scan again each column with contested bins, those bins replaced by their values, given in any order."""
    rules, groups, place = now.rules[0], scratch.groups, 0
    for column in range(start, stop):
        for k in range(len(now.nodes)):
            first = now.pages[k].base + now.offsets[now.pages[k].bits, column]
            last = now.pages[k].base + now.offsets[now.pages[k].bits, column + 1]
            for slot in range(first, last if now.wanted[column, k] else first):
                if now.marks[slot]:
                    cursors[slot] = place
                    place += as_int(now.histograms[slot, 0])
    for i in range(len(binned)):
        slot = as_int(fetched[3, i])
        binned[cursors[slot]] = i
        cursors[slot] += 1
    place = 0
    for column in range(start, stop):
        for k in range(len(now.nodes)):
            if not now.wanted[column, k]:
                continue
            node, page, best = now.nodes[k], now.pages[k], now.found[column, k]
            sums = now.histograms[span(page.base, now.offsets, page.bits, column)]
            marks = now.marks[span(page.base, now.offsets, page.bits, column)]
            lowest, offset, count = (
                now.lowest[page.bits][now.offsets[page.bits, column] :],
                _offset(node, page),
                as_int(0),
            )
            for slot in range(len(sums)):
                if not marks[slot]:
                    count = _put_bin(groups, count, sums, slot, offset, lowest[slot])
                    continue
                members = binned[place : place + as_int(sums[slot, 0])]
                place += len(members)
                for i in range(len(members)):
                    scratch.keys[0, i] = fetched[0, members[i]]
                order = scratch.order[sort_keys(scratch.keys, scratch.order, len(members))]
                for i in range(len(members)):
                    row = members[order[i]]
                    if i == 0 or fetched[0, row] != groups[count - 1, 3]:
                        groups[count, 0] = groups[count, 1] = groups[count, 2] = 0.0
                        groups[count, 3] = fetched[0, row]
                        count += 1
                    groups[count - 1, 0] += 1.0
                    groups[count - 1, 1] += fetched[2, row]
                    groups[count - 1, 2] += fetched[2, row] * (fetched[1, row] - node.mean - node.drift)
            bar = now.bars[k]
            best.column, best.score = -1, max(bar - 4.0 * tolerance(rules, node, bar), 0.0)
            scan_numbers(rules, node, column, now.columns[column], scratch, count, best)
            best.score *= best.column >= 0


@kernel
def choose(now: Round, sets: np.ndarray) -> int:
    """Give each node the best of its columns' splits. Returns how many level codes it wrote to `sets`."""
    n_codes = 0
    for k in range(len(now.nodes)):
        node, page, split = now.nodes[k], now.pages[k], now.nodes[k].split
        if not page.searched:
            continue
        for column in range(len(now.columns)):
            best = now.found[column, k]
            if best.score > split.score and best.score > split.score + tolerance(now.rules[0], node, split.score):
                split.column, split.gaps, split.cut = column, best.gaps, best.cut
                split.gain, split.score = best.gain, best.score
        split.score, split.set_start = ranked(split.score), n_codes
        if split.column >= 0 and now.columns[split.column].by_set:
            marks = now.marks[span(page.base, now.offsets, page.bits, as_int(split.column))]
            for code in range(len(marks) - 1):
                sets[n_codes] = code
                n_codes += marks[code]
        split.set_size = n_codes - split.set_start
    return n_codes
