"""Under a leaf budget, look beyond the greedy split: try others, finish each greedily, and keep the best."""

from dataclasses import replace

import numpy as np

from plaintree.fit.grow.grower import grow, in_order
from plaintree.fit.grow.losses import discount
from plaintree.fit.grow.records import GAPS_LEFT, NO_GAPS, NO_SETS, Grown, Plan, depths
from plaintree.fit.grow.rows import LocalRows
from plaintree.fit.losses import POISSON
from plaintree.runtime.threads import each

#: Budgets above this are not searched: greedy trees that large lose little.
MOST_SEARCHED = 128
_COLUMNS, _THRESHOLDS = 6, 8
#: The cells that one node's trials may cover between them.
_EFFORT = 2e7
#: A trial must win by this many times the node's variance, or it has won by chance.
_MARGIN = 5.0


def search(rows: LocalRows, plan: Plan) -> Grown:
    greedy = grow(_copy(rows), plan)
    return _improved(rows, plan, greedy, max(3, plan.max_leaves // 12))


def _copy(rows: LocalRows, threads: int | None = None) -> LocalRows:
    return replace(rows, held=rows.held.copy(), threads=threads or rows.threads)


def _worth(grown: Grown) -> float:
    return float(grown.nodes["split"]["score"] @ (grown.nodes["split"]["column"] >= 0))


def _improved(rows: LocalRows, plan: Plan, best: Grown, least_leaves: int) -> Grown:
    """A tree on `rows`, no worse than the greedy `best` and with no more leaves."""
    leaves = len(best.nodes) // 2 + 1
    if leaves < least_leaves:
        return best
    plan, root = plan.but(max_leaves=leaves), best.nodes[0]
    allowed = int(_EFFORT // (root["count"] * len(plan.columns)))
    candidates = _other_columns(rows, plan, best, min(_COLUMNS - 1, allowed // 2))
    candidates += _lower_thresholds(rows, plan, best, candidates, min(_THRESHOLDS, allowed - allowed // 2))
    bar = _worth(best) + _MARGIN * root["loss"] / root["count"]
    for trial in each(lambda first: _finished(_copy(rows, 1), plan, first), candidates, rows.threads):
        if trial and _worth(trial) > bar * (1 + 1e-8):
            best, bar = trial, _worth(trial)

    first = Grown(best.nodes[:1].copy(), best.sets)
    first.nodes["start"], first.nodes["stop"] = 0, root["count"]
    children, below = rows.divide(plan, first, np.zeros(1, np.int64)), best.nodes[1:]
    child_of = ((below["number"] + 1) >> (depths(below["number"]) - depths(children["number"][0]))) - 1
    subtrees = [Grown(below.compress(child_of == number), best.sets) for number in children["number"]]
    improved = [
        _improved(rows.part(child), plan, subtree, least_leaves)
        for child, subtree in zip(children, subtrees, strict=True)
    ]
    return in_order([first, *improved], plan)


def _other_columns(rows: LocalRows, plan: Plan, greedy: Grown, most: int) -> list[Grown]:
    """The best split of each of the next best columns."""
    columns, found, last = plan.columns.copy(), [], greedy
    for _ in range(most):
        columns["offered"][last.nodes["split"]["column"][0]] = False
        last = grow(_copy(rows), plan.but(columns=columns, max_leaves=2))
        if len(last.nodes) == 1:
            break
        found.append(Grown(last.nodes[:1], last.sets))
    return found


def _lower_thresholds(rows: LocalRows, plan: Plan, greedy: Grown, known: list[Grown], most: int) -> list[Grown]:
    """The thresholds that the greedy tree uses further down, brought to the top. Their scores are left as NaN."""
    splits = greedy.nodes["split"]
    seen = {each.nodes["split"][["column", "cut"]][0].item() for each in [greedy, *known]}
    found: list[Grown] = []
    for split in splits[np.argsort(-splits["score"], kind="stable")]:
        key = column, _ = split[["column", "cut"]].item()
        if len(found) < most and column >= 0 and not plan.columns["by_set"][column] and key not in seen:
            seen.add(key)
            first = greedy.nodes[:1].copy()
            first["split"], first["split"]["score"] = split, np.nan
            if (
                split["gaps"] == NO_GAPS
                and np.isnan(rows.training.table.matrix(rows.held.rows, slice(column, column + 1))).any()
            ):
                first["split"]["gaps"] = GAPS_LEFT
            found.append(Grown(first, NO_SETS))
    return found


def _finished(rows: LocalRows, plan: Plan, first: Grown) -> Grown | None:
    """The best-first tree under a given first split; None if that split is not allowed."""
    first.nodes["start"], first.nodes["stop"] = 0, len(rows.held.y)
    children, root = rows.divide(plan, first, np.zeros(1, np.int64)), first.nodes[0]
    if np.isnan((split := root["split"])["score"]):
        rise = (children["value"][1] - children["value"][0]) * plan.columns["direction"][split["column"]]
        if rise < 0 or (plan.loss.code == POISSON and not children["total"].all()):
            return None
        gain = root["loss"] - children["loss"].sum()
        if plan.loss.code == POISSON:
            gain = 2 * children["total"] @ np.log(children["mean"] / root["mean"])
        share = discount.py_func(plan, first.nodes.view(np.recarray)[0], children["count"][0])  # type: ignore[attr-defined]
        split["gain"] = split["score"] = max(gain, 0.0) * share
    rest = plan.but(max_leaves=plan.max_leaves - 1)
    return in_order([first, *(grow(rows.part(child), rest) for child in children)], plan)
