"""The best lines found for each size of scorecard."""

import math
from dataclasses import dataclass, replace

import numpy as np

from plaintree.fit.source import Progress
from plaintree.model.settings import FEWEST_ROWS, Settings
from plaintree.runtime.jit import in_python
from plaintree.scorecard.counting import FACTOR, count_lines
from plaintree.scorecard.model import Scorecard
from plaintree.scorecard.search.phrasing import Phrasebook, in_reading_order
from plaintree.scorecard.search.refit import fitted_scorecard, kept_lines
from plaintree.scorecard.search.rounding import target_limits
from plaintree.scorecard.search.sample import binned_sample, level_bins
from plaintree.scorecard.search.search import Found, Search
from plaintree.scorecard.search.shrinkage import JITTER, ridge_penalty, selection_penalties, signed_step
from plaintree.table.encoded import Table
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import Rows

#: Lines are chosen on all the rows up to this many, and on this share of the rest, up to the most rows and cells.
#: Events and yes/no targets tell less a row, so under a link the first two are doubled.
_WHOLE_ROWS, _SHARE_OF_REST, MOST_ROWS, _MOST_CELLS = 12_000, 0.15, 200_000, 2**25
#: How far a line's price follows the noise of its own rows, which is itself uncertain.
_NOISINESS_POWER = 0.7
_ROWS_AT_A_TIME = 2048


def sample_size(n_rows: int, plan: Plan) -> int:
    """The rows on which lines are chosen. Their amounts are fitted on all."""
    scale = 1 if not plan.loss.link.multiplies else 2
    wanted = scale * (_WHOLE_ROWS + _SHARE_OF_REST * max(n_rows - scale * _WHOLE_ROWS, 0))
    return int(min(n_rows, wanted, MOST_ROWS, _MOST_CELLS // len(plan.columns)))


def grow_lines(rows: Rows, plan: Plan, settings: Settings, progress: Progress | None = None) -> "LinePath":
    """Search for scorecards of up to `plan.max_leaves` lines."""
    n_rows = int(rows.root(plan)["count"][0])
    sampled = rows.sample(sample_size(n_rows, plan))
    held = sampled.permutation
    sample, named = binned_sample(sampled.training.table.matrix(held.rows), rows.columns, plan, settings.slopes)
    # A side that has this many rows of the sample all but surely has enough of the whole.
    expected = plan.min_rows * len(held.y) / n_rows
    min_rows = min(plan.min_rows, max(FEWEST_ROWS, math.ceil(expected + 3 * math.sqrt(expected))))
    budget = min(plan.max_leaves, len(held.y)) if plan.max_depth else 0
    limits = plan.but(min_rows=min_rows, max_leaves=budget, max_depth=plan.max_depth or 1)
    search = Search(sample, held.y, held.weights, limits, rows.columns)
    found, working = search.run(progress), search.working
    usual = float(working.state["usual_effect"])
    phrasebook = Phrasebook(rows.columns, named, working.design.members, sample.edges, plan)
    return LinePath(rows, plan, found, phrasebook, working.centre, working.unit, usual)


@dataclass(frozen=True)
class LinePath:
    rows: Rows
    plan: Plan
    found: list[Found]  # by size
    phrasebook: Phrasebook
    centre: float  # these three as in `WorkingLines`
    unit: float
    usual_effect: float

    @property
    def largest(self) -> int:
        return len(self.found) - 1

    def predictions(self, table: Table, sizes: np.ndarray) -> np.ndarray:
        """A (sizes, rows) array, with the amounts that the sample gave, not rounded."""
        chosen = [self.found[min(size, self.largest)] for size in sizes]
        versions = np.concatenate([found.lines["version"] for found in chosen])
        _, firsts, places = np.unique(versions, return_index=True, return_inverse=True)
        factors = np.concatenate([found.factors for found in chosen], dtype=FACTOR)[firsts]
        fitted = [self._amounts(found) for found in chosen]
        amounts = np.zeros((len(chosen), len(firsts)))
        owners = np.repeat(np.arange(len(chosen)), [len(found.lines) for found in chosen])
        amounts[owners, places] = np.concatenate([each[1:] for each in fitted])

        sums = np.empty((len(chosen), table.n_rows))
        for start in range(0, table.n_rows, _ROWS_AT_A_TIME):
            stop = min(start + _ROWS_AT_A_TIME, table.n_rows)
            values = table.matrix(np.arange(start, stop, dtype=np.int32))
            for place, named in self.phrasebook.named.items():
                values[place] = level_bins(self.rows.columns[place], named, values[place])
            sums[:, start:stop] = amounts @ count_lines(factors, self.phrasebook.members, values)
        sums += np.array([each[:1] for each in fitted])
        link, units = self.plan.loss.link, self.plan.units
        return (link.inverse(sums) * units.y).clip(*target_limits(link, units))

    def scorecard(self, size: int, rows: Rows | None = None) -> Scorecard:
        """The finished model, of at most `size` lines, with its numbers from other `rows` if any are given."""
        found = self.found[min(size, self.largest)]
        base, lines = self.phrasebook.lines(found, self._amounts(found), _prices(found))
        while True:
            scorecard = fitted_scorecard(base, lines, rows or self.rows, self.plan)
            no_effect = 0.0 if not scorecard.link.multiplies else 1.0
            idle = {place for place, line in enumerate(scorecard.lines) if line.number == no_effect}
            if not (unwanted := idle.union(kept_lines(scorecard, self.plan.min_rows))):
                return replace(scorecard, lines=in_reading_order(scorecard))
            lines = [line for place, line in enumerate(lines) if place not in unwanted]

    def _amounts(self, found: Found) -> np.ndarray:
        """The base and the shrunk amounts, on the link's scale and in the plan's units."""
        lines, hessian = found.lines, found.gram[1:, 1:].copy()
        ridge, penalty = found.noise / self.usual_effect**2, in_python(ridge_penalty)
        diagonal = hessian.reshape(-1)[len(hessian) + 1 :: len(hessian) + 1]
        diagonal *= 1 + JITTER
        diagonal += penalty(ridge, self.usual_effect, lines["squared_effect"], lines["amount"])
        diagonal += selection_penalties(lines["amount"], lines["gain"], found.noise * _prices(found))
        signs, size = np.append(0.0, lines["sign"]), len(hessian)
        amounts = signed_step(hessian, found.gram[0, 1:], np.zeros(size), signs, np.ones(size, bool)) * self.unit
        amounts[0] += self.centre
        return amounts


def _prices(found: Found) -> np.ndarray:
    return found.lines["price"] * found.lines["noisiness"] ** _NOISINESS_POWER
