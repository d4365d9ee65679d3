"""Find where between two edges a strong step really is, and give its column an edge there."""

import math
from typing import NamedTuple

import numpy as np

from plaintree.model.columns import Column
from plaintree.scorecard.counting import RAMP, UNUSED, count_lines
from plaintree.scorecard.search.edges import round_within
from plaintree.scorecard.search.sample import MOST_BINS, add_edge
from plaintree.scorecard.search.working import WorkingLines
from plaintree.tree.grow.multiples import rounded_down

#: In rows' noise: what a new edge must gain, and how far below the best a rounder one may be.
_WORTH_AN_EDGE, _AS_GOOD = 10.0, 2.0
#: A ramp across no more bins than this may stand in for a step that has no edge.
_NARROW_RAMP = 3


class _Jump(NamedTuple):
    """A factor changes by `size` from `start` to `stop`, which are the same for the end of a range."""

    start: float
    stop: float
    size: float


def sharpen(working: WorkingLines, line: int, place: int, column: Column, multiple: float) -> bool:
    """Look for a better edge near a factor of a settled line, and say whether one was added."""
    factor = working.design.factors[line, place]
    index, low, high = int(factor["column"]), float(factor["low"]), float(factor["high"])
    bins = working.sample.columns["bins"][index]
    edges = np.concatenate([[-np.inf], working.sample.edges[index, 1:bins], [np.inf]])
    if factor["kind"] == RAMP:
        first, last = edges.searchsorted([low, high], "right") - 1
        jumps = [_Jump(low, high, (high - low) / factor["per"])] if last - first <= _NARROW_RAMP else []
    else:
        jumps = [_Jump(cut, cut, size) for cut, size in ((low, 1.0), (high, -1.0)) if math.isfinite(cut)]
    for jump in jumps if bins < MOST_BINS else []:
        window = edges[edges < jump.start][-1], edges[edges > jump.stop][0]
        found = _best_cuts(working, line, place, jump, window, multiple)
        if found and (edge := round_within(column, *found, multiple).item()) not in edges:
            add_edge(working.sample, index, edge)
            return True
    return False


def _best_cuts(
    working: WorkingLines, line: int, place: int, jump: _Jump, window: tuple[float, float], multiple: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """The values between which a jump would do better than where it is, with all amounts as they are."""
    design, others = working.design, working.design.factors[line : line + 1].copy()
    values = working.sample.values[others[0, place]["column"]]
    near = np.flatnonzero((window[0] <= values) & (values < window[1]))
    near = near[values[near].argsort()]
    x = rounded_down(values[near], multiple) if multiple else values[near]
    cuts = np.flatnonzero(x[1:] != x[:-1]) + 1  # Before each of these rows.
    if len(cuts) < 2:
        return None
    others[0, place]["kind"] = UNUSED
    heights = count_lines(others, design.members, working.sample.values.take(near, axis=1))[0]
    heights *= jump.size * design.lines[line]["amount"]
    if jump.start < jump.stop:
        risen = heights * ((values[near] - jump.start) / (jump.stop - jump.start)).clip(0, 1)
    else:
        risen = heights * (x >= jump.start)
    # Gains are over having every one of these rows before the jump.
    residuals, weights = design.residuals[near] + risen, design.weights[near]
    gains = (weights * heights * (2 * residuals - heights))[::-1].cumsum()[::-1][cuts]
    noise = 0.0 if multiple else working.noise
    if gains.max() <= np.sum(weights * risen * (2 * residuals - risen)) + _WORTH_AN_EDGE * noise:
        return None
    good = cuts[gains >= gains.max() - _AS_GOOD * noise]
    return x[good[:1] - 1], x[good[-1:]]
