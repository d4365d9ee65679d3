"""Under a leaf budget, look beyond the greedy split: try others, finish each greedily, and keep the best."""

from dataclasses import replace
from functools import partial

import numpy as np

from plaintree.runtime.jit import as_record, in_python
from plaintree.runtime.threads import each
from plaintree.tree.grow.grower import Regrower, grow
from plaintree.tree.grow.multiples import rounded_down
from plaintree.tree.grow.pinned import bars_zeros, gain_of_children, runs_against
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import GAPS_LEFT, NEUTRAL, NO_GAPS, NO_SETS, PINNED, Grown, depths
from plaintree.tree.grow.rows import LocalRows
from plaintree.tree.grow.split.gains import discount
from plaintree.tree.grow.store import NodeStore, in_order

#: Budgets above this are not searched: greedy trees that large lose little.
MOST_SEARCHED = 128
#: The most first splits tried at a node: the best of so many other columns, and so many thresholds from lower down.
_OTHER_COLUMNS, _LOWER_THRESHOLDS = 5, 8
#: The cells that one node's trials may cover between them.
_EFFORT = 2e7
#: A trial on fewer cells is mostly Python's work, which threads cannot share.
_FEWEST_SHARED_CELLS = 10_000
#: A trial must win by this many times the node's variance, or it has won by chance.
_MARGIN = 5.0
#: It must also win by this share, since scores are kept to nine digits.
_ROUNDING = 1e-8
#: A subtree is searched if it has at least this many leaves, and this share of the budget.
_FEWEST_LEAVES, _LEAST_SHARE = 3, 12
#: Stands for the score of a split that was found in another node, until it is judged in this one.
_UNSCORED = np.nan


def search(rows: LocalRows, plan: Plan) -> Grown:
    greedy = grow(replace(rows, permutation=rows.permutation.copy()), plan)
    return _improved(rows, plan.but(given={}), greedy, max(_FEWEST_LEAVES, plan.max_leaves // _LEAST_SHARE))


def _improved(rows: LocalRows, plan: Plan, best: Grown, least_leaves: int) -> Grown:
    """A tree on `rows`, no worse than the greedy `best` and with no more leaves."""
    plan = plan.but(max_leaves=_n_leaves(best))
    if plan.max_leaves < least_leaves:
        return best
    if best.nodes["split"]["score"][0] != PINNED:
        best = _best_of_trials(Regrower(rows, plan), plan, best)

    first, lower = Grown(best.nodes[:1].copy(), best.sets), best.nodes[1:]
    first.nodes["start"], first.nodes["stop"] = 0, len(rows.permutation.y)
    children = rows.divide(plan, first, np.zeros(1, np.int64))
    steps_down = depths(lower["number"]) - depths(children["number"][0])
    child_above = ((lower["number"] + 1) >> steps_down) - 1
    subtrees = [
        _improved(
            rows.part(child), plan, Grown(lower.compress(child_above == child["number"]), best.sets), least_leaves
        )
        for child in children
    ]
    return in_order(NodeStore(first, *subtrees), plan)


def _n_leaves(grown: Grown) -> int:
    return len(grown.nodes) // 2 + 1


def _best_of_trials(regrower: Regrower, plan: Plan, greedy: Grown) -> Grown:
    root, rows = greedy.nodes[0], regrower.rows
    cells = root["count"] * len(plan.columns)
    affordable = int(_EFFORT // cells)
    firsts = _other_columns(regrower, plan, greedy, min(_OTHER_COLUMNS, affordable // 2))
    firsts += _lower_thresholds(rows, plan, greedy, firsts, min(_LOWER_THRESHOLDS, affordable - affordable // 2))
    best, to_beat = greedy, _worth(greedy) + _MARGIN * root["loss"] / root["count"]
    threads = rows.threads if cells > _FEWEST_SHARED_CELLS else 1
    for trial in each(partial(_finished, regrower, plan), firsts, threads):
        if trial and (worth := _worth(trial)) > to_beat * (1 + _ROUNDING):
            best, to_beat = trial, worth
    return best if best is greedy else in_order(NodeStore(best), plan)


def _worth(grown: Grown) -> float:
    return float(grown.nodes["split"]["score"] @ (grown.nodes["split"]["column"] >= 0))


def _other_columns(regrower: Regrower, plan: Plan, greedy: Grown, most: int) -> list[Grown]:
    """The best split of each of the next best columns."""
    stump, found, last = plan.but(columns=plan.columns.copy(), max_leaves=2), [], greedy
    for _ in range(most):
        stump.columns["offered"][last.nodes["split"]["column"][0]] = False
        last = regrower.grow(stump, threads=regrower.rows.threads)
        # Among all the rows, a neutral split is no rival. Further down it stands until the whole tree is known.
        if len(last.nodes) == 1 or (last.nodes["split"]["score"][0] <= NEUTRAL and not regrower.rows.number):
            break
        found.append(Grown(last.nodes[:1], last.sets))
    return found


def _lower_thresholds(rows: LocalRows, plan: Plan, greedy: Grown, known: list[Grown], most: int) -> list[Grown]:
    """The thresholds that the greedy tree uses further down, brought to the top."""
    splits = greedy.nodes["split"]
    seen = {_threshold_of(plan, grown.nodes["split"][0]) for grown in [greedy, *known]}
    found: list[Grown] = []
    for split in splits[np.argsort(-splits["score"], kind="stable")]:
        column = int(split["column"])
        if len(found) == most or column < 0 or plan.columns["by_set"][column] or _threshold_of(plan, split) in seen:
            continue
        seen.add(_threshold_of(plan, split))
        first = greedy.nodes[:1].copy()
        first["split"] = split
        first["split"]["score"], first["split"]["cut"] = _UNSCORED, _threshold_of(plan, split)[1]
        if split["gaps"] == NO_GAPS and _has_gaps(rows, column):
            first["split"]["gaps"] = GAPS_LEFT
        found.append(Grown(first, NO_SETS))
    return found


def _threshold_of(plan: Plan, split: np.void) -> tuple[int, float]:
    """A split's column and cut. On other rows too, a cut must stand at a multiple of the column's step."""
    column, cut = int(split["column"]), float(split["cut"])
    step = plan.columns["step"][column]
    return column, float(rounded_down(np.array([cut]), step)[0]) if step else cut


def _has_gaps(rows: LocalRows, column: int) -> bool:
    return bool(np.isnan(rows.training.table.matrix(rows.permutation.rows, slice(column, column + 1))).any())


def _finished(regrower: Regrower, plan: Plan, first: Grown) -> Grown | None:
    """The best-first tree under a given first split; None if that split is not allowed."""
    grown = regrower.grow(plan, first)
    root, children = grown.nodes[0], grown.nodes[1:3]
    split = root["split"]
    split["score"] = first.nodes[0]["split"]["score"]
    if np.isnan(split["score"]):
        if runs_against(plan, split, children) or bars_zeros(plan, children["total"]):
            return None
        share = in_python(discount)(
            as_record(plan.params), as_record(grown.nodes), children["count"][0], children["weight"][0]
        )
        split["gain"] = split["score"] = gain_of_children(plan, root, children) * share
    return grown
