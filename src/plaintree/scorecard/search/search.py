"""Search for the best lines of each size.

Going up, add the best line, choose again the factors of those that it disturbs, and drop any that it makes useless.
Then, from a little past the budget, come down again by dropping the weakest. Each size keeps the better of the two.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plaintree.fit.source import Progress
from plaintree.model.columns import Column
from plaintree.runtime.jit import in_python
from plaintree.scorecard.counting import RAMP, RANGE, SET
from plaintree.scorecard.search.parents import variants
from plaintree.scorecard.search.prices import threshold_price
from plaintree.scorecard.search.records import FIRST_LINE, JOB
from plaintree.scorecard.search.sample import Sample
from plaintree.scorecard.search.screen import propose
from plaintree.scorecard.search.sharpen import sharpen
from plaintree.scorecard.search.working import WorkingLines
from plaintree.tree.grow.plan import Plan

#: For each line: the columns that are scanned, and the rows that are screened, in passes over the sample.
_JOBS, _PASSES = 3, 2.0
#: The first lines decide most and cost least, so they get twice that effort.
_FIRST_LINES = 12
#: The search goes this many lines past its budget, and this share of it.
_PAST, _SHARE_PAST = 2, 0.08
#: With each line, a parent's promise grows by this factor until it is screened again; the root's by the second.
_AGEING, _ROOT_AGEING = 1.1, 1.5
#: Under a parent, this many columns are screened, and one in this many more. Interest in each fades line by line.
_LIKELY_COLUMNS, _LIKELY_OF, _FADING = 8, 6, 0.9
#: A price of 1 also costs this share of the weakest line's gain, so that a simpler line wins if nearly as good.
_SIMPLICITY = 0.025
#: In rows' noise: a line is weak unless it gains its price and this much more. Three weak ones in a row end the search.
_WEAK, _PATIENCE = 4.0, 3
#: Once a line gains less than this, halves of this many columns become parents, for effects that only pairs show.
_SEEDING_GAIN, _MOST_SEEDS = 20.0, 24
#: A step that gains this much may be placed more finely than the edges are.
_SHARP_GAIN = 150.0
#: If that gains this much, and the lines run out before the budget, the search starts again with the new edges.
_CLIFF_GAIN = 60.0


class Found(NamedTuple):
    """The lines of one size, as `WorkingLines` had them."""

    loss: float
    noise: float
    lines: np.ndarray
    factors: np.ndarray
    gram: np.ndarray


class Search:
    def __init__(
        self, sample: Sample, y: np.ndarray, weights: np.ndarray, plan: Plan, schema: Sequence[Column]
    ) -> None:
        self.schema, self.multiples, self.budget = schema, plan.columns["step"], plan.max_leaves
        self.capacity = self.budget + _PAST + int(_SHARE_PAST * self.budget)
        self.working = WorkingLines(sample, y, weights, plan.but(max_leaves=self.capacity), _MOST_SEEDS)
        n_lines, depth = self.working.design.factors.shape
        self.all_promises = np.zeros(n_lines * variants(depth) + 1)
        self.promises = self.all_promises[:-1].reshape(n_lines, -1)
        self.digests = np.zeros(len(self.all_promises))
        self.is_seeded, self.is_constrained = depth == 1, bool(plan.directions.any())
        self.found_cliff = False  # Whether a new edge has gained much.
        self.found: dict[int, Found] = {}

    def run(self, progress: Progress | None) -> list[Found]:
        """The best lines found of each size, from none up."""
        working = self.working
        self._record()
        largest = self._go_up_and_down(progress)
        if self.found_cliff and largest < self.budget:
            # Until a cliff had its edge, slopes and patches stood in for it. No change to one line undoes that.
            while working.size:
                self._drop(0)
            working.settle()
            self.promises[self.capacity :, -1] = np.inf if self.is_seeded else 0.0
            largest = self._go_up_and_down(None)
        return [self.found[size] for size in range(largest + 1)]

    def _go_up_and_down(self, progress: Progress | None) -> int:
        """Return the largest size within the budget that it reached."""
        working, weak_ones = self.working, 0
        for _ in range(3 * self.capacity if self.budget and working.noise > 0 else 0):
            weak_ones = 0 if self._add_line(weak_ones) else weak_ones + 1
            if weak_ones == _PATIENCE or working.size == self.capacity:
                break
            if progress:
                progress(working.size / self.capacity)
        largest = min(working.size, self.budget)
        while working.size > 1:
            self._drop_weakest()
        return largest

    def _add_line(self, weak_ones: int) -> bool:
        """Say whether a line was added, and was not weak."""
        working, line = self.working, self.working.size
        effort = 2 if line < _FIRST_LINES or weak_ones else 1
        if not working.improve(line, self._jobs(effort)):
            return self._seed()
        working.solve()
        record = working.lines[line]
        gain, price, record["unrest"] = record["gain"] / working.noise, record["price"], 0.0
        self.promises[line] = record["gain"]
        changed = self._refine(effort)
        working.settle()
        for each in (line, *changed):
            self._sharpen(each)
        self._drop_useless()
        self._record()
        return (gain < _SEEDING_GAIN and self._seed()) or gain > price + _WEAK

    def _jobs(self, effort: int) -> np.ndarray:
        working, jobs = self.working, np.zeros(effort * _JOBS, JOB)
        self.all_promises *= _AGEING
        self.all_promises[-1] = max(self.all_promises[-1] * _ROOT_AGEING, working.noise) if effort == 1 else np.inf
        most_rows = (effort * _PASSES + np.isinf(self.promises).sum()) * len(working.y)
        working.state["toll"] = working.noise
        room = working.parent, working.room, jobs, self.digests, self._likely_columns()
        propose(working.design, working.sample, self.all_promises, most_rows, *room)
        working.state["toll"] += _SIMPLICITY * working.lines["gain"].min(initial=jobs[0]["guess"])
        return jobs

    def _likely_columns(self) -> np.ndarray:
        """Columns that matter together mostly matter alone. Seeds are there for the rest."""
        every, interest = self.working.room.every_column, self.working.sample.columns["interest"]
        count = _LIKELY_COLUMNS + len(every) // _LIKELY_OF
        if len(every) <= count or np.isinf(self.promises[self.capacity :]).any():
            return every
        interest *= _FADING
        return np.sort(every[np.argsort(-interest[every], kind="stable")[:count]])

    def _refine(self, count: int) -> list[int]:
        """Choose again the factors of the lines whose amounts have moved most, and return those that changed."""
        working, changed = self.working, []
        for _ in range(count):
            unrest = working.lines["unrest"]
            if unrest[line := int(unrest.argmax())] > working.state["toll"] and working.improve(line):
                changed.append(line)
        return changed

    def _sharpen(self, line: int) -> None:
        working = self.working
        if working.lines[line]["gain"] < _SHARP_GAIN * working.noise and not self.multiples.any():
            return
        for place, factor in enumerate(working.design.factors[line]):
            while factor["kind"] in (RANGE, RAMP):
                column = factor["column"]
                if not sharpen(working, line, place, self.schema[column], self.multiples[column]):
                    break
                working.state["toll"], before = working.noise, working.total_loss()
                if not working.improve(line):
                    break
                working.settle()
                self.found_cliff |= before - working.total_loss() > _CLIFF_GAIN * working.noise

    def _drop_useless(self) -> None:
        """Drop the lines that gain less than half their price, or go against a constraint."""
        working = self.working
        while working.size:
            worths = self._worths(0.5)
            if worths[line := int(worths.argmin())] >= 0:
                return
            self._drop(line)
            working.settle()

    def _drop_weakest(self) -> None:
        """The rest are revised near the budget, and where few are left and the line may have patched one of them."""
        working = self.working
        line = int(self._worths(1.0).argmin())
        was_strong = working.size <= _FIRST_LINES and working.lines[line]["gain"] > _SHARP_GAIN * working.noise
        self._drop(line)
        if was_strong or working.size >= self.budget:
            working.settle()
            working.state["toll"] = working.noise + _SIMPLICITY * working.lines["gain"].min()
            if self._refine(2 if was_strong else 1):
                working.settle()
        elif working.is_linked:
            working.settle()
        else:
            working.solve()
        self._record()

    def _worths(self, share: float) -> np.ndarray:
        """What each line gains beyond a share of its price."""
        lines = self.working.lines
        worths = lines["gain"] - share * self.working.noise * (lines["price"] + 1)
        if self.is_constrained:
            worths[lines["sign"] * lines["amount"] < 0] = -np.inf
        return worths

    def _drop(self, line: int) -> None:
        self.working.drop(line)
        self.promises[line] = self.promises[self.working.size]
        self.promises[self.working.size] = 0.0

    def _seed(self) -> bool:
        """Make a parent of half of each column, and say whether this is the first time."""
        if self.is_seeded:
            return False
        working, self.is_seeded = self.working, True
        working.reserve_sets(_MOST_SEEDS)
        columns, design = working.sample.columns, working.design
        places = np.flatnonzero(columns["bins"] > 1 + columns["by_set"])[:_MOST_SEEDS]
        for seed, place in enumerate(places.tolist(), self.capacity):
            factor, bins = design.factors[seed, 0], int(columns["bins"][place])
            factor["column"], factor["price"] = place, in_python(threshold_price)(bins)
            if columns["by_set"][place]:
                start = working.state["members_used"]
                design.members[start : start + bins] = np.arange(bins) < (bins - 1) // 2
                factor["kind"], factor["start"], factor["size"] = SET, start, bins - 1
                working.state["members_used"] += bins
            else:
                factor["kind"], factor["low"], factor["high"] = RANGE, working.sample.edges[place, bins // 2], np.inf
            self.promises[seed, -1] = np.inf
        return True

    def _record(self) -> None:
        working, size = self.working, self.working.size
        if size > self.budget:
            return
        lines, loss = working.lines, working.total_loss()
        if old := self.found.get(size):
            toll = working.noise + _SIMPLICITY * lines["gain"].min(initial=np.inf if size else 0.0)
            if loss + toll * (lines["price"].sum() + 1) >= old.loss + toll * old.lines["price"].sum():
                return
        # On the way down, the noise is still that of more lines.
        noise = working.noise if old is None else max(old.noise * loss / old.loss, working.least_noise)
        gram = working.design.gram[: FIRST_LINE + size, : FIRST_LINE + size].copy()
        self.found[size] = Found(loss, noise, lines.copy(), working.design.factors[:size].copy(), gram)
