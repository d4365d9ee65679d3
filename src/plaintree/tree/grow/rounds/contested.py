"""From histograms to the exact best split.

Bin edges give a first best. Each bin of several values is then bounded, and only those whose bound reaches
that best, the contested ones, have their rows fetched, sorted and scanned. Rounding may only loosen a bound.
"""

import math
from typing import NamedTuple

import numpy as np

from plaintree.fit.losses import side_gain
from plaintree.runtime.jit import Record, as_int, greater, kernel, lesser, routine, unsigned
from plaintree.table.encoded import CHUNK, gather
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.records import Scratch
from plaintree.tree.grow.rounds.histograms import SUBTRACTED, Batch, find_slots, slots_of, subtract
from plaintree.tree.grow.split.gains import LEAST_WEIGHT_SHARE, ranked, tolerance
from plaintree.tree.grow.split.scan import scan_column
from plaintree.tree.grow.split.sorting import sort_keys

#: A row of a contested bin.
FETCHED = np.dtype([("value", "f8"), ("y", "f8"), ("weight", "f8"), ("slot", "i8")])
#: A column stays in the running while it is within this many tolerances of the best, since ties go by column order.
_TIES = 4.0
#: A bound need only come within this share of the score to beat, which covers the rounding of its own arithmetic.
_MARGIN = 1e-6
#: The most that rounding takes from a bin's squares, as a share of all the squares that went into its histogram.
_SQUARES_ROUNDING = 1e-14
#: The most that rounding adds to the weight after a bin, as a share of the node's.
_WEIGHT_ROUNDING = 1e-13


class Marks(NamedTuple):
    by_slot: np.ndarray  # 1 for a contested bin, or for a level that goes right
    n_contested: np.ndarray  # (columns, nodes): the rows in contested bins


class Round(NamedTuple):
    """A batch of nodes, and what is known of their splits."""

    params: np.ndarray
    columns: np.ndarray
    batch: Batch
    histograms: np.ndarray
    marks: Marks
    found: np.ndarray  # (columns, nodes) SPLIT, with a score of 0 where the column is out of the running
    best_scores: np.ndarray  # each node's best so far, in any column


class Contested(NamedTuple):
    """The rows of contested bins. Without any, a scan tries only the bins' edges."""

    rows: np.ndarray  # FETCHED
    order: np.ndarray  # room for their places, bin by bin
    ends: np.ndarray  # by slot: room for where its rows end in `order`


@routine
def _score_to_beat(params: Record, node: Record, best_score: float) -> float:
    return greater(best_score - _TIES * tolerance(params, node, best_score), 0.0)


@kernel
def scan_bins(
    now: Round,
    columns: tuple[int, int],
    parents: np.ndarray,
    lowest: np.ndarray,
    contested: Contested,
    scratch: Scratch,
) -> None:
    """Find each node's best split in each of a range of columns.

    The first scan finishes the histograms, from those of the `parents`. A second one takes the columns that have
    contested bins, with those bins replaced by their values. `lowest` is that of `Slots`.
    """
    params, (nodes, headers, offsets, shifts) = now.params[0], now.batch
    second_scan = len(contested.rows) > 0
    if second_scan:
        _order_by_slot(now.batch, now.histograms, now.marks, columns, contested)
    for place in range(columns[0], columns[1]):
        column = now.columns[place]
        for k in range(len(nodes)):
            node, header, best = nodes[k], headers[k], now.found[place, k]
            if not header.searched or (second_scan and not now.marks.n_contested[place, k]):
                continue
            own = slots_of(header.base, offsets, header.bits, place)
            sums, marks = now.histograms[own], now.marks.by_slot[own]
            if header.source == SUBTRACTED and not second_scan:
                other = k - 1 if k % 2 else k + 1
                sibling = now.histograms[slots_of(headers[other].base, offsets, header.bits, place)]
                parent = parents[slots_of(header.parent_base, offsets, header.parent_bits, place)]
                subtract(sums, sibling, parent, shifts[header.bits, place] - shifts[header.parent_bits, place])

            values, offset = lowest[header.bits][offsets[header.bits, place] :], node.mean - header.centre + node.drift
            count = as_int(0)
            for slot in range(len(sums)):
                if second_scan and marks[slot]:
                    end = contested.ends[own.start + slot]
                    members = contested.order[end - as_int(sums[slot].count) : end]
                    count = _append_values(node, contested.rows, members, scratch, count)
                else:
                    count = _append_bin(sums[slot], offset, values[slot], scratch.groups, count)

            best.column, best.score = -1, _score_to_beat(params, node, now.best_scores[k])
            if count > 1 and column.offered:
                scan_column(params, node, column, scratch.groups[:count], scratch, best, None)
            if best.column < 0:
                best.score = 0.0
            elif column.by_set:
                _mark_levels(sums, scratch.goes_right, marks)
            if best.score > now.best_scores[k]:  # Threads may race here, but any real score will do.
                now.best_scores[k] = best.score


@routine
def _append_bin(sums: Record, offset: float, value: float, groups: np.ndarray, count: int) -> int:
    """Append a bin to the groups, centred on the node, unless it is empty. Returns their new count."""
    group = groups[unsigned(count)]
    group.count, group.weight, group.value = sums.count, sums.weight, value
    group.total = sums.total - sums.weight * offset
    return count + (sums.count > 0.0)


@routine
def _append_values(node: Record, rows: np.ndarray, members: np.ndarray, scratch: Scratch, count: int) -> int:
    """Append a group for each distinct value among these `members` of the fetched rows."""
    for i in range(len(members)):
        scratch.keys[0, i] = rows[members[i]].value
    order = scratch.order[sort_keys(scratch.keys, scratch.order, len(members))]
    previous = np.nan
    for i in range(len(members)):
        row = rows[members[order[i]]]
        if row.value != previous:
            new = scratch.groups[count]
            new.count = new.weight = new.total = 0.0
            new.value = previous = row.value
            count += 1
        group = scratch.groups[unsigned(count - 1)]
        group.count += 1.0
        group.weight += row.weight
        group.total += row.weight * (row.y - node.mean - node.drift)
    return count


@routine
def _mark_levels(sums: np.ndarray, goes_right: np.ndarray, marks: np.ndarray) -> None:
    group = 0
    for slot in range(len(sums)):
        occupied = sums[slot].count > 0.0
        marks[slot] = goes_right[unsigned(group)] & occupied
        group += occupied


@routine
def _order_by_slot(
    batch: Batch, histograms: np.ndarray, marks: Marks, columns: tuple[int, int], contested: Contested
) -> None:
    """A counting sort of the fetched rows, which come in any order. The histograms hold the counts."""
    start = 0
    for column in range(columns[0], columns[1]):
        for k in range(len(batch.headers)):
            if marks.n_contested[column, k]:
                own = slots_of(batch.headers[k].base, batch.offsets, batch.headers[k].bits, column)
                for slot in range(own.start, own.stop):
                    if marks.by_slot[slot]:
                        contested.ends[slot] = start
                        start += as_int(histograms[slot].count)
    for i in range(len(contested.rows)):
        slot = contested.rows[i].slot
        contested.order[contested.ends[slot]] = i
        contested.ends[slot] += 1


@kernel
def mark_contested(now: Round, columns: tuple[int, int], mixed: np.ndarray, any_mixed: np.ndarray) -> int:
    """Mark the contested bins in a range of columns, and return how many rows they hold. See `Slots` for `mixed`."""
    params, (nodes, headers, offsets, _) = now.params[0], now.batch
    in_all = 0
    for place in range(columns[0], columns[1]):
        column = now.columns[place]
        for k in range(len(nodes)):
            node, header, count = nodes[k], headers[k], 0
            if header.searched and column.offered and any_mixed[header.bits, place]:
                own = slots_of(header.base, offsets, header.bits, place)
                bins = now.histograms[own], mixed[header.bits][offsets[header.bits, place] :], now.marks.by_slot[own]
                to_beat = _score_to_beat(params, node, now.best_scores[k])
                count = mark_bins(params, node, header, column.direction, to_beat, bins)
            now.marks.n_contested[place, k] = count
            in_all += count
    return in_all


@kernel
def fetch(
    batch: Batch,
    marks: Marks,
    columns: tuple[int, int],
    source: tuple[np.ndarray, np.ndarray, Permutation],
    room: tuple[np.ndarray, np.ndarray, np.ndarray],
    fetched: np.ndarray,
) -> int:
    """Write the rows of the contested bins in a range of columns to `fetched`, and count them.

    The `source` is the table's layout, its bins and the permutation of its rows.
    """
    slots, places, values = room
    layout, codes, permutation = source
    done = 0
    for column in range(columns[0], columns[1]):
        for k in range(len(batch.nodes)):
            if not marks.n_contested[column, k]:
                continue
            node, header = batch.nodes[k], batch.headers[k]
            own = slots_of(header.base, batch.offsets, header.bits, column)
            for first in range(node.start, node.stop, CHUNK):
                rows = permutation.rows[first : first + CHUNK if first + CHUNK < node.stop else node.stop]
                find_slots(codes[column], rows, batch.shifts[header.bits, column], own, slots)
                count = 0
                for i in range(len(rows)):
                    places[unsigned(count)] = i
                    count += marks.by_slot[slots[i]]
                for i in range(count):
                    row, place = fetched[done + i], places[i]
                    row.y, row.slot = permutation.y[first + place], slots[place]
                    row.weight = permutation.weights[first + place] if len(permutation.weights) else 1.0
                    places[i] = rows[place]
                gather(layout, column, as_int(0), places[:count], values)
                for i in range(count):
                    fetched[done + i].value = values[i]
                done += count
    return done


@kernel
def choose(now: Round, sets: np.ndarray) -> int:
    """Give each node the best of its columns' splits. Returns how many level codes it wrote to `sets`."""
    params, (nodes, headers, offsets, _) = now.params[0], now.batch
    n_codes = 0
    for k in range(len(nodes)):
        node, header, split = nodes[k], headers[k], nodes[k].split
        if not header.searched:
            continue
        for column in range(len(now.columns)):
            found = now.found[column, k]
            if found.score <= split.score:
                continue
            if split.column < 0 or found.score > split.score + tolerance(params, node, split.score):
                split.column, split.gaps, split.cut = column, found.gaps, found.cut
                split.gain, split.score = found.gain, found.score
        split.score, split.set_start = ranked(split.score), n_codes
        if split.column >= 0 and now.columns[split.column].by_set:
            goes_right = now.marks.by_slot[slots_of(header.base, offsets, header.bits, as_int(split.column))]
            for code in range(len(goes_right) - 1):
                sets[n_codes] = code
                n_codes += goes_right[code]
        split.set_size = n_codes - split.set_start
    return n_codes


class _BinSums(NamedTuple):
    """A bin's sums and those of the rows to its left, centred on the node's mean."""

    weight_before: float
    total_before: float
    weight: float
    total: float
    swing: float  # how far the total of some of its rows can be from their share of `total`


@routine
def mark_bins(
    params: Record,
    node: Record,
    header: Record,
    direction: float,
    to_beat: float,
    bins: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Mark the bins inside which a split might reach `to_beat`, with the gaps on either side, and count their rows.

    `bins` are one column's sums, whether each may hold several values, and the marks.
    """
    sums, mixed, marks = bins
    gap, n_rows = len(sums) - 1, 0
    offset = node.mean - header.centre + node.drift
    whole, least, curvature = node.weight, params.least_weight, node.steepness * node.weight
    rounding, to_reach = _SQUARES_ROUNDING * header.magnitude, to_beat * (1.0 - _MARGIN)
    for slot in range(len(sums)):
        marks[slot] = 0
    for gaps_left in range(2 if sums[gap].count > 0.0 else 1):
        weight_before = gaps_left * sums[gap].weight
        total_before = gaps_left * (sums[gap].total - sums[gap].weight * offset)
        for slot in range(gap):
            own = sums[slot]
            weight, total = own.weight, own.total - own.weight * offset
            # By Cauchy-Schwarz, from the squares about the bin's own mean.
            swing = math.sqrt(abs(weight * (own.squares + rounding) - own.total * own.total)) / 2.0
            # The second bound of `_may_reach` at its loosest, which clears most bins without a division.
            farthest = greater(abs(total_before), abs(total_before + total)) + swing
            first, last = weight_before + least, weight_before + weight - least
            near = farthest * farthest * curvature >= to_reach * lesser(first * (whole - first), last * (whole - last))
            if near & mixed[slot] & (own.count > 1.0) and not marks[slot]:
                about = _BinSums(weight_before, total_before, weight, total, swing)
                if to_reach == 0.0 or _may_reach(params, node, direction, about, to_reach):
                    marks[slot] = 1
                    n_rows += as_int(own.count)
            weight_before += weight
            total_before += total
    return n_rows


@routine
def _may_reach(params: Record, node: Record, direction: float, about: _BinSums, score: float) -> bool:
    """Whether a split inside a bin might gain `score`.

    Two bounds must both allow it. First, parting the bin's rows one by one gains no less. Second, the left
    side's (weight, total) stays in a parallelogram, and a convex gain peaks at one of its corners.
    Outside its domain a gain is NaN, which rules nothing out.
    """
    weight_before, total_before, weight, total, swing = about
    least = params.least_weight
    weight_after = node.weight * (1.0 - _WEIGHT_ROUNDING) - weight_before - weight
    one_by_one = node.steepness * (4.0 * swing * swing + total * total) / weight
    one_by_one += _gain(params, node, weight_before, total_before) if weight_before > 0.0 else 0.0
    one_by_one += _gain(params, node, greater(weight_after, least), -total_before - total)
    if one_by_one < score:
        return False
    for corner in range(4):
        takes_least, swings_up = corner & 1, corner & 2
        taken = least if takes_least else weight - least
        left_total = total_before + taken * total / weight + (swing if swings_up else -swing)
        if left_total * direction <= 0.0:
            gain = _gain(params, node, weight_before + taken, left_total)
            gain += _gain(params, node, greater(weight_after + weight - taken, least), -left_total)
            if not gain < score:
                return True
    return False


@routine
def _gain(params: Record, node: Record, weight: float, total: float) -> float:
    return side_gain(params, node, greater(weight, LEAST_WEIGHT_SHARE * node.weight), total)
