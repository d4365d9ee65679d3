"""Grow the top of a tree where the user has set it: the given splits and leaves, and the splits above them."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.losses import SquaredError
from plaintree.table.encoded import Table
from plaintree.tree.grow.divide import Permutation
from plaintree.tree.grow.given import GivenSplit, pinned_nodes
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import (
    GAPS_LEFT,
    GAPS_RIGHT,
    NO_GAPS,
    NO_NODES,
    NO_SETS,
    PINNED,
    Grown,
    join_nodes,
)
from plaintree.tree.grow.rows import Rows, Totals
from plaintree.tree.grow.splitters import Splitter, constant_splitter

_LEFT, _RIGHT, _GAPS = range(3)


class Top(NamedTuple):
    pieces: list[Grown]  # the pinned nodes and the given leaves
    frontier: np.ndarray  # the nodes under them, which grow freely
    n_splits: int


def grow_pinned(rows: Rows, plan: Plan, splitter: Splitter, root: np.ndarray) -> Top:
    """In a fold, a node whose given split cannot be made grows freely. Otherwise that is an error."""
    if not plan.given:
        return Top([], root, 0)
    pinned, pinner = pinned_nodes(plan.given), _Pinner(rows, plan, splitter)
    waiting, pieces, free, n_splits = [root], [], [NO_NODES], 0
    while waiting:
        alone = waiting.pop(0)
        number = int(alone["number"][0])
        if number not in pinned:
            if number in plan.given:
                pieces.append(Grown(alone, NO_SETS))
            else:
                free.append(alone)
            continue
        try:
            grown, children = pinner.split(alone.copy())
        except _UnsuitedError as fault:
            if not plan.in_fold:
                raise PlaintreeError(f"splits cannot be followed at node {number}: {fault}") from None
            free.append(alone)
        else:
            pieces.append(grown)
            waiting += [children[:1], children[1:]]
            n_splits += 1
    return Top(pieces, join_nodes(free), n_splits)


def gain_of_children(plan: Plan, node: np.void, children: np.ndarray) -> float:
    """The loss that a split removed, from the statistics of its node and its two children."""
    if not plan.loss.from_sums:
        return max(float(node["loss"] - children["loss"].sum()), 0.0)
    return max(float(children["weight"] @ plan.loss.row_losses(children["mean"], np.full(2, node["mean"]))), 0.0)


def runs_against(plan: Plan, split: np.void, children: np.ndarray) -> bool:
    """Whether a split's two values break the monotone constraint on its column."""
    return bool((children["value"][1] - children["value"][0]) * plan.directions[split["column"]] < 0)


def bars_zeros(plan: Plan, totals: np.ndarray) -> bool:
    """Whether one of two sides, given their sums of targets, would have to predict zero and may not."""
    return plan.zeros_barred and not totals.all()


class _UnsuitedError(Exception):
    """Why a given split does not suit the rows, and the remedy."""


@dataclass(frozen=True)
class _Pinner:
    rows: Rows
    plan: Plan
    splitter: Splitter

    def split(self, alone: np.ndarray) -> tuple[Grown, np.ndarray]:
        """Give a pinned node its split and divide it. Returns it and its children."""
        node = alone[0]
        given = self.plan.given.get(int(node["number"]))
        exact = given is not None and (given.threshold is not None or given.codes is not None)
        sets = self._set_exactly(alone, given) if given and exact else self._find(alone, given)
        node["split"]["score"] = PINNED
        grown = Grown(alone, sets)
        children = self.rows.divide(self.plan, grown, np.zeros(1, np.int64))
        if exact:
            node["split"]["gain"] = gain_of_children(self.plan, node, children)
            # Under a linear leaf the formulas decide the order, and a fold's rows may differ by chance.
            if runs_against(self.plan, node["split"], children) and not (self.plan.in_fold or self.plan.max_terms):
                raise _UnsuitedError(
                    f"its sides run against monotonic_cst for column {self._name(node['split']['column'])}. "
                    "Move the threshold, or drop the constraint."
                )
        return grown, children

    def _find(self, alone: np.ndarray, given: GivenSplit | None) -> np.ndarray:
        """The best split on the given column, or on any. Its level codes are returned."""
        node, plan = alone[0], self.plan
        if given:
            plan = plan.offering([given.column])
        if node["loss"] > 0 and node["count"] >= 2 * plan.min_rows:
            # A split must be made, so if none is worth its penalty, the best without penalties will do.
            plain = plan.but(level_penalty=0.0, small_side_penalty=0.0)
            for splitter, attempt in ((self.splitter, plan), (constant_splitter(self.rows, plan), plain)):
                sets, _ = splitter.find(attempt, alone, np.ones(1, bool), None)
                if node["split"]["column"] >= 0:
                    return sets
        if given is None:
            what, remedy = "split", "Leave out the nodes under it."
        else:
            what, remedy = f"split on column {self._name(given.column)}", "Choose another column or node."
        if not node["loss"] > 0:
            raise _UnsuitedError(f"its rows all have one target, so it has no best {what}. {remedy}")
        is_set = {
            f"min_samples_leaf={plan.min_rows}": plan.min_rows > 1,
            "monotonic_cst": plan.directions.any(),
            "round_to": plan.columns["step"].any(),
        }
        limits = [limit for limit in is_set if is_set[limit]]
        under = f" under {' and '.join(limits)}" if limits else ""
        raise _UnsuitedError(f"its {node['count']:,} rows allow no {what}{under}. {remedy}")

    def _set_exactly(self, alone: np.ndarray, given: GivenSplit) -> np.ndarray:
        """Write a given threshold or set into the node, with the gaps on their better side."""
        sums = self.rows.totals(alone, [partial(_side_sums, given)])[0].sums
        gaps = NO_GAPS
        if given.gaps_right:
            gaps = GAPS_RIGHT
        elif sums[_GAPS, 0]:
            gaps = min((GAPS_LEFT, GAPS_RIGHT), key=lambda side: self._demerit(_with_gaps(sums, side)))
        if fault := self._fault(_with_gaps(sums, gaps)):
            raise _UnsuitedError(f"the split on column {self._name(given.column)} {fault}")
        split, codes = alone[0]["split"], np.array(given.codes or (), np.int32)
        split["column"], split["gaps"] = given.column, gaps
        split["cut"] = np.inf if given.threshold is None else given.threshold
        split["set_start"], split["set_size"] = 0, len(codes)
        return codes

    def _fault(self, sides: np.ndarray) -> str | None:
        counts, _, totals = sides.T
        fewest, side = int(counts.min()), ("left", "right")[counts.argmin()]
        if not fewest:
            return f"leaves its {side} side empty. Give a threshold or levels that part its {counts.sum():,.0f} rows."
        if fewest < self.plan.min_rows and not self.plan.in_fold:
            return (
                f"leaves {fewest:,} of its rows on the {side}, but a leaf needs {self.plan.min_rows:,}. "
                "Change the split, or lower min_samples_leaf."
            )
        if bars_zeros(self.plan, totals):
            return "parts off only zeros, for which this criterion would predict zero. Change the split, or tune."
        return None

    def _demerit(self, sides: np.ndarray) -> tuple[bool, float]:
        """Lower for a better pair of sides. Sums cannot judge quantiles, so those are judged by squared error."""
        if self._fault(sides):
            return True, 0.0
        _, weights, totals = sides.T
        loss = self.plan.loss if self.plan.loss.from_sums else SquaredError()
        return False, -float(weights @ loss.row_losses(totals / weights, np.full(2, totals.sum() / weights.sum())))

    def _name(self, column: int) -> str:
        return repr(self.rows.columns[column].name)


def _side_sums(given: GivenSplit, table: Table, permutation: Permutation) -> Totals:
    """The count, weight and sum of targets of the rows on the left, on the right, and with a gap."""
    values = table.matrix(permutation.rows, slice(given.column, given.column + 1))[0]
    right = np.isin(values, given.codes or ()) if given.threshold is None else values >= given.threshold
    sides = np.where(np.isnan(values), _GAPS, np.where(right, _RIGHT, _LEFT))
    weights = permutation.weights_or_ones()
    sums = [np.bincount(sides, terms, 3) for terms in (None, weights, weights * permutation.y)]
    return Totals(np.column_stack(sums))


def _with_gaps(sums: np.ndarray, gaps: int) -> np.ndarray:
    sides = sums[:_GAPS].copy()
    sides[_RIGHT if gaps == GAPS_RIGHT else _LEFT] += sums[_GAPS]
    return sides
