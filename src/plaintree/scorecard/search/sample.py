"""The rows on which lines are chosen, in bins."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plaintree.model.columns import Column
from plaintree.scorecard.search.edges import column_edges
from plaintree.tree.grow.plan import Plan

#: The most bins that a scan tells apart. Sharpening adds edges up to it, and more levels than this are grouped.
MOST_BINS = 62
#: A line can name only a column's most frequent levels, up to this many.
_MOST_LEVELS = 2000

BINNED = np.dtype(
    [
        ("by_set", "i8"),
        ("bins", "i8"),  # 0 if the column is ignored; in a column of sets, the last is for all unnamed levels
        ("offset", "i8"),  # its first slot in a histogram, which is for gaps; its bins follow
        ("direction", "f8"),
        ("sloped", "i8"),  # whether it may have a ramp
        ("interest", "f8"),  # the best that the search has lately guessed it could gain
    ]
)


class Sample(NamedTuple):
    values: np.ndarray  # (columns, rows); in a column of sets, a level's bin
    slots: np.ndarray  # (rows, columns): where each value counts in a histogram of all the columns
    columns: np.ndarray  # BINNED
    edges: np.ndarray  # (columns, MOST_BINS + 1): bin b starts at edge b; the outer bins take all beyond them


#: For each column of sets, by its place, the codes of the levels that have a bin, ascending.
Named = dict[int, np.ndarray]


def binned_sample(values: np.ndarray, schema: Sequence[Column], plan: Plan, slopes: bool) -> tuple[Sample, Named]:
    """Bin the (columns, rows) `values`, which the sample takes over."""
    columns, edges = np.zeros(len(schema), BINNED), np.full((len(schema), MOST_BINS + 1), np.nan)
    slots, named, offset = np.zeros(values.shape, np.uint32), {}, 0
    for place, (column, x) in enumerate(zip(schema, values, strict=True)):
        present, bins, sloped = x == x, 0, False
        if column.splits_by_set:
            named[place] = _frequent_levels(column, x[present])
            x[:] = level_bins(column, named[place], x)
            slots[place], bins = np.where(present, x + 1, 0), len(named[place]) + 1
        elif column.kind != "ignore":
            found = column_edges(column, np.sort(x[present]), plan.columns["step"][place])
            edges[place, : len(found)], bins = found, len(found) - 1
            slots[place] = present * (found[1:-1].searchsorted(x, "right") + 1)
            sloped = slopes and not column.ordered and bins > 2 and 0 < float(found[-1]) - float(found[0]) < np.inf
        columns[place] = column.splits_by_set, bins, offset, plan.directions[place], sloped, 0.0
        slots[place] += offset
        offset += 1 + (bins if column.splits_by_set else MOST_BINS)
    return Sample(values, slots.T.copy(), columns, edges), named


def _frequent_levels(column: Column, codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes[codes >= 0].astype(np.intp))[: len(column.levels)]
    if np.count_nonzero(counts) > _MOST_LEVELS:
        counts[np.argsort(-counts, kind="stable")[_MOST_LEVELS:]] = 0
    return np.flatnonzero(counts)


def level_bins(column: Column, named: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The bin of each code. *Other* and unseen levels share the last, and a gap stays a gap."""
    bins = np.full(len(column.levels) + 1, float(len(named)))
    bins[named] = np.arange(len(named))
    present = codes == codes
    return np.where(present, bins[np.where(present, codes, 0).astype(np.intp)], np.nan)


def add_edge(sample: Sample, column: int, edge: float) -> None:
    """Part one of a column's bins in two."""
    bins, edges = sample.columns["bins"][column], sample.edges[column]
    place = 1 + edges[1:bins].searchsorted(edge)
    edges[: bins + 2] = np.insert(edges[: bins + 1], place, edge)
    edges[0], edges[bins + 1] = min(edges[0], edge), max(edges[bins + 1], edge)
    sample.slots[:, column] += sample.values[column] >= edge
    sample.columns["bins"][column] += 1
