"""Make a tree's predictions monotone for every input, by moving its leaves as little as it takes.

Two leaves are neighbours if some row passes from one to the other as a constrained column crosses a threshold.
The tree is monotone when every pair of neighbours is in order. Pairs can be very many, so only those found
out of order are collected; a weighted least-squares fit orders them; and a last pass removes what is left.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plaintree.model.settings import DEEPEST
from plaintree.model.tree import Tree
from plaintree.runtime.jit import as_int, kernel, routine

_ROUNDS = 30
_MOST_STEPS = 20_000_000


class _Shape(NamedTuple):
    left: np.ndarray
    parent: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    missing_right: np.ndarray
    set_start: np.ndarray
    set_codes: np.ndarray
    directions: np.ndarray
    words: np.ndarray  # where each column's bits start: one for each level and one for unseen; none without sets
    terms: np.ndarray  # (nodes, terms, 5): column, slope, low, high, fill


class _Region(NamedTuple):
    """The rows still in play, with what each step of a descent replaced."""

    ranges: np.ndarray  # (columns, 3): low <= x < high, and whether it may be missing
    bits: np.ndarray
    old_ranges: np.ndarray
    old_bits: np.ndarray


def is_monotone(tree: Tree, directions: np.ndarray) -> bool:
    if tree.formulas is not None:
        formulas = tree.formulas.take(tree.leaves)
        if (
            (formulas.slope * directions[formulas.column] < 0).any()
            or np.ptp(formulas.floor)
            or np.ptp(formulas.ceiling)
        ):
            return False
    return not len(_out_of_order(tree, directions, _levels(tree).copy(), False)[0])


def made_monotone(tree: Tree, directions: np.ndarray) -> Tree:
    """Formulas must already have slopes of the right sign and share one range; their intercepts move."""
    start, unit = _levels(tree), tree.spread[0] or 1.0
    levels, ease = start.copy(), tree.weight[0] / tree.weight
    pairs, margins, forces = np.empty((0, 2), np.int64), np.empty(0), np.empty(0)
    for _ in range(_ROUNDS):
        found, needed = _out_of_order(tree, directions, levels, False)
        if not (keep := levels[found[:, 0]] + needed - levels[found[:, 1]] > 1e-10 * unit).any():
            break
        pairs, margins = np.concatenate([pairs, found[keep]]), np.append(margins, needed[keep])
        forces = np.append(forces, np.zeros(keep.sum()))
        _relax(levels, ease, pairs, margins, forces, 1e-13 * unit, max(_MOST_STEPS // len(pairs), 20))
    if tree.formulas is None:
        levels = levels.clip(start.min(), start.max())
    _out_of_order(tree, directions, levels, True)
    if tree.formulas is None:
        return replace(tree, value=levels)
    formulas = replace(tree.formulas, intercept=levels)
    value = np.where(formulas.column[:, 0] < 0, levels, tree.value + (levels - start))
    return replace(tree, value=value.clip(formulas.floor, formulas.ceiling), formulas=formulas)


def _levels(tree: Tree) -> np.ndarray:
    return tree.value if tree.formulas is None else tree.formulas.intercept


def _out_of_order(tree: Tree, directions: np.ndarray, levels: np.ndarray, lift: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each leaf below a neighbour that it should top: (the worst such neighbour, the leaf), and the margin
    by which its level must exceed the neighbour's. With `lift`, leaves are raised to it as they are met."""
    sizes = [(len(column.levels) // 64 + 1) * column.splits_by_set for column in tree.columns]
    terms = np.empty((len(tree), 0, 5))
    if (formulas := tree.formulas) is not None:
        terms = np.stack([formulas.column, formulas.slope, formulas.low, formulas.high, formulas.fill], axis=2)
    arrays = (tree.left, tree.parent, tree.column, tree.threshold, tree.missing_right, tree.set_start, tree.set_codes)
    shape = _Shape(*arrays, directions.astype(np.float64), np.cumsum([0, *sizes]), terms)
    ranges, steps = np.tile([-np.inf, np.inf, 1.0], (len(sizes), 1)), 2 * DEEPEST + 4
    region = _Region(ranges, np.full(sum(sizes), -1), np.empty((steps, 3)), np.empty((steps, max(sizes)), np.int64))
    worst, margins = np.full(len(tree), -1), np.zeros(len(tree))
    _find(shape, region, levels, lift, np.empty(len(tree)), np.empty(steps, np.int64), worst, margins)
    leaves = np.flatnonzero(worst >= 0)
    return np.column_stack([worst[leaves], leaves]), margins[leaves]


@kernel
def _relax(
    levels: np.ndarray,
    ease: np.ndarray,
    pairs: np.ndarray,
    margins: np.ndarray,
    forces: np.ndarray,
    enough: float,
    sweeps: int,
) -> None:
    """Hildreth's method: push each pair apart with the least force that orders it, until nothing moves."""
    for _ in range(sweeps):
        moved = 0.0
        for i in range(len(pairs)):
            low, high = pairs[i, 0], pairs[i, 1]
            change = max((levels[low] + margins[i] - levels[high]) / (ease[low] + ease[high]), -forces[i])
            forces[i] += change
            levels[low] -= change * ease[low]
            levels[high] += change * ease[high]
            moved = max(moved, abs(change) * (ease[low] + ease[high]))
        if moved <= enough:
            return


@routine
def _enter(shape: _Shape, region: _Region, child: int, step: int) -> bool:
    """Narrow the region to the rows that go to `child`, and say whether any are left."""
    node, right = shape.parent[child], child % 2 == 0
    span = region.ranges[shape.column[node]]
    bits = region.bits[shape.words[shape.column[node]] : shape.words[shape.column[node] + 1]]
    for k in range(3):
        region.old_ranges[step, k] = span[k]
    span[2] *= shape.missing_right[node] == right
    if not len(bits):
        span[0 if right else 1] = max(span[0], shape.threshold[node]) if right else min(span[1], shape.threshold[node])
        return span[0] < span[1] or span[2] > 0.0
    for word in range(len(bits)):
        region.old_bits[step, word], bits[word] = bits[word], 0
    for code in shape.set_codes[shape.set_start[node] : shape.set_start[node + 1]]:
        bits[code >> 6] |= 1 << (code & 63)
    some = 0
    for word in range(len(bits)):
        bits[word] = region.old_bits[step, word] & (bits[word] if right else ~bits[word])
        some |= bits[word]
    return some != 0 or span[2] > 0.0


@routine
def _leave(shape: _Shape, region: _Region, child: int, step: int) -> None:
    column = shape.column[shape.parent[child]]
    for k in range(3):
        region.ranges[column, k] = region.old_ranges[step, k]
    for word in range(shape.words[column + 1] - shape.words[column]):
        region.bits[shape.words[column] + word] = region.old_bits[step, word]


@routine
def _term(terms: np.ndarray, column: float, x: float) -> float:
    for term in terms:
        if term[0] == column:
            return term[1] * (min(max(x, term[2]), term[3]) if x == x else term[4])
    return 0.0


@routine
def _margin(shape: _Shape, region: _Region, low: int, high: int, level: float) -> float:
    """The most by which the terms of leaf `low` exceed those of `high` in the region, with room for rounding.

    Each column counts on its own, and its difference peaks at a kink, at an end, or where it is missing.
    """
    margin = size = 0.0
    for owner in (low, high):
        for term in shape.terms[owner]:
            column, shared = term[0], False
            for other in shape.terms[low]:
                shared |= owner == high and other[0] == column
            if column < 0.0 or shared:
                continue
            span, peak = region.ranges[as_int(column)], -np.inf
            for either in (low, high):
                for other in shape.terms[either]:
                    for x in (other[2], other[3], span[0], span[1], np.nan):
                        if (span[0] < span[1] if x == x else span[2] > 0.0) and other[0] == column:
                            inside = min(max(x, span[0]), span[1]) if x == x else x
                            above, below = (
                                _term(shape.terms[low], column, inside),
                                _term(shape.terms[high], column, inside),
                            )
                            peak, size = (max(peak, above - below), max(size, abs(above) + abs(below) + abs(level)))
            margin += peak
    return margin + 1e-13 * size


@kernel
def _find(
    shape: _Shape,
    region: _Region,
    levels: np.ndarray,
    lift: bool,
    tops: np.ndarray,
    stack: np.ndarray,
    worst: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Visit the leaves with every lower neighbour first. `tops` is the highest level in each finished subtree."""
    node = depth = as_int(0)
    while True:
        while shape.left[node] >= 0:
            node = shape.left[node] + (shape.directions[shape.column[node]] < 0.0)
            _enter(shape, region, node, depth)
            depth += 1
        leaf, child, needed = node, node, levels[node]
        while child:
            above = shape.parent[child]
            column, cut = shape.column[above], shape.threshold[above]
            span, right = region.ranges[column], child % 2 == 0
            low, high, gap = span[0], span[1], span[2]
            if (
                shape.directions[column] == (1.0 if right else -1.0)
                and low < high
                and cut == (low if right else high) < np.inf
            ):
                span[0] = np.nextafter(cut, -np.inf) if right else cut  # The sliver just across the threshold.
                span[1], span[2] = cut if right else np.nextafter(cut, np.inf), 0.0
                stack[0], size = child - 1 if right else child + 1, 1
                fresh = True
                while size:
                    other = stack[size - 1]
                    if fresh and (size == 1 or _enter(shape, region, other, depth + size)):
                        if shape.left[other] >= 0 and (tops[other] > needed or shape.terms.shape[1]):
                            stack[size] = shape.left[other]
                            size += 1
                            continue
                        if shape.left[other] < 0:
                            margin = _margin(shape, region, other, leaf, abs(levels[other]) + abs(levels[leaf]))
                            if levels[other] + margin > needed:
                                needed, worst[leaf], margins[leaf] = levels[other] + margin, other, margin
                    if size > 1:
                        _leave(shape, region, other, depth + size)
                    fresh = size > 1 and other % 2 == 1
                    stack[size - 1] += 1
                    size -= not fresh
                span[0], span[1], span[2] = low, high, gap
            child = above
        tops[leaf] = levels[leaf] = needed if lift else levels[leaf]
        while node:
            depth -= 1
            _leave(shape, region, node, depth)
            above = shape.parent[node]
            if node == shape.left[above] + (shape.directions[shape.column[above]] < 0.0):
                node += 1 if node % 2 else -1
                break
            node, tops[above] = above, max(tops[shape.left[above]], tops[shape.left[above] + 1])
        if not node:
            return
        _enter(shape, region, node, depth)
        depth += 1
