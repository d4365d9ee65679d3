"""The best lines found for each size of scorecard."""

from dataclasses import dataclass

import numpy as np

from plaintree.fit.grow.grower import Progress
from plaintree.fit.grow.plan import Plan
from plaintree.fit.grow.rows import Rows
from plaintree.fit.scorecard.refit import fitted_scorecard
from plaintree.model.rules import Levels, Range
from plaintree.model.scorecard import Line, Ramp, Scorecard
from plaintree.model.settings import Settings
from plaintree.table.encoded import Table
from plaintree.table.lines import PackedLines, scorecard_predictions


@dataclass(frozen=True)
class LinePath:
    rows: Rows
    plan: Plan
    lines: list[Line]

    @property
    def largest(self) -> int:
        return len(self.lines)

    def predictions(self, table: Table, sizes: np.ndarray) -> np.ndarray:
        return np.array([scorecard_predictions(self.scorecard(size), table) for size in sizes])

    def scorecard(self, size: int) -> Scorecard:
        return fitted_scorecard(self.lines[:size], self.rows, self.plan)


def grow_lines(rows: Rows, plan: Plan, settings: Settings, progress: Progress | None = None) -> LinePath:
    """Forward selection among quartile steps, single levels and whole slopes."""
    table, held = rows.training.table, rows.permutation
    found = []
    for column, values in zip(rows.columns, table.matrix(held.rows), strict=True):
        values = values[~np.isnan(values)]
        if column.kind == "categorical":
            found += [((Levels(column, frozenset([k]), False, False),), None) for k in range(len(column.levels))[:20]]
        elif column.kind != "ignore" and len(values):
            low, *cuts, high = (float(f"{x:.3g}") for x in np.quantile(values, [0.01, 0.25, 0.5, 0.75, 0.99]))
            found += [((Range(column, cut, np.inf, False),), None) for cut in cuts]
            if settings.slopes and low < high:
                found.append(((), Ramp(column, low, high, cuts[1], 10.0 ** np.floor(np.log10(high - low)))))
    lines = [Line(conditions, 1.0, ramp, plan.loss.link, 0, 0, 0, 0) for conditions, ramp in found]
    counts = PackedLines(lines, rows.columns).counts(table, held.rows)[1]
    counts -= counts.mean(axis=1, keepdims=True)
    chosen, least = [], 1e-6 * (counts**2).sum(axis=1) + 1e-12
    while lines and len(chosen) < min(plan.max_leaves, 16):
        squares = (counts**2).sum(axis=1)
        gains = np.where(squares > least, (counts @ held.y) ** 2 / (squares + least), 0)
        if not gains.max():
            break
        chosen.append(lines[best := gains.argmax()])
        counts -= np.outer(counts @ counts[best] / squares[best], counts[best])
    return LinePath(rows, plan, chosen)
