"""Find where between two edges a strong step really is, and give its column an edge there."""

import numpy as np

from plaintree.fit.grow.multiples import rounded_down
from plaintree.fit.scorecard.edges import round_within
from plaintree.fit.scorecard.sample import MOST_BINS, add_edge
from plaintree.fit.scorecard.working import WorkingLines
from plaintree.model.columns import Column
from plaintree.table.lines import count_lines

#: In rows' noise: what a new edge must gain, and how far below the best a rounder one may be.
_WORTH_AN_EDGE, _AS_GOOD = 10.0, 2.0


def sharpen(working: WorkingLines, line: int, place: int, end: str, column: Column, multiple: float) -> bool:
    """Look beside the `end`, "low" or "high", of a settled line's range, and say whether a better edge was added."""
    sample, design = working.sample, working.design
    factors = design.factors[line : line + 1].copy()
    index, cut = factors[0, place]["column"], float(factors[0, place][end])
    bins, values = sample.columns["bins"][index], sample.values[index]
    if bins >= MOST_BINS:
        return False
    edges = np.concatenate([[-np.inf], sample.edges[index, 1:bins], [np.inf]])
    at = edges.searchsorted(cut)
    near = np.flatnonzero((edges[at - 1] <= values) & (values < edges[at + 1]))
    near = near[values[near].argsort()]
    x = rounded_down(values[near], multiple) if multiple else values[near]
    cuts = np.flatnonzero(x[1:] != x[:-1]) + 1  # Before each of these rows.
    if len(cuts) < 2:
        return False

    # With the amounts as they are, this is what each row gains by being on the high side of the cut.
    factors[0, place][end] = -np.inf if end == "low" else np.inf
    counts = count_lines(factors, design.members, sample.values.take(near, axis=1))[0]
    jumps = counts * design.lines[line]["amount"] * (1 if end == "low" else -1)
    low_residuals = design.residuals[near] + jumps * (x >= cut)
    gains = np.append((design.weights[near] * jumps * (2 * low_residuals - jumps))[::-1].cumsum()[::-1], 0.0)
    best = gains[cuts].max()
    if best - gains[x.searchsorted(cut)] <= working.noise * (0 if multiple else _WORTH_AN_EDGE):
        return False
    good = cuts[gains[cuts] >= best - working.noise * (0 if multiple else _AS_GOOD)]
    edge = round_within(column, x[good[:1] - 1], x[good[-1:]], multiple).item()
    if edge == cut:
        return False
    add_edge(sample, index, edge)
    return True
