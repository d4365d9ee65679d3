"""Copy some rows out of their table as a block, and grow their whole subtree in one kernel.

It searches, divides and summarises one node after another. A column of many values is sorted once, and its order is
divided along with the rows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from plaintree.runtime.jit import Record, as_int, greater, kernel, routine, unsigned
from plaintree.runtime.threads import spans
from plaintree.table.encoded import Table, coded_layout, matrix_layout
from plaintree.tree.grow.blocks.slotted import Slotted, Tally, make_room, new_tally, tally_node
from plaintree.tree.grow.divide import Divider, Permutation, divide_all, new_divider
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import NEUTRAL, NO_SETS, NODE, Grown, Scratch, new_scratch
from plaintree.tree.grow.split.gains import ranked, tolerance
from plaintree.tree.grow.split.quantiles import Ranks, new_ranks, order_ranks, rank_node
from plaintree.tree.grow.split.scan import count_present, scan_column
from plaintree.tree.grow.summaries import summarise_all

#: Up to this budget a subtree grows best-first itself, where `store.py` would have it grow in full and then be cut.
#: That is 2.5 times as fast for 16 leaves on 5,000 rows. Above it, looking for the best leaf costs more than it saves.
BEST_FIRST = 512
#: A row's weight, and its weighted target centred on its node's mean.
TERM = np.dtype([("weight", "f8"), ("total", "f8")])
#: What a value costs to sort, in the cells by which threads are dealt work.
_SORT_COST = 4


class Presorted(NamedTuple):
    values: np.ndarray  # (columns, rows); inf where missing, so that gaps sort last
    order: np.ndarray  # for each column, the rows in its order within each node's span


def presorted(table: Table, rows: np.ndarray, columns: np.ndarray, threads: int) -> Presorted:
    values = table.matrix(rows, columns)
    order = np.empty(values.shape, np.uint32)

    def job(start: int, stop: int) -> None:
        own = values[start:stop]
        np.fmin(own, np.inf, out=own)
        order[start:stop] = own.argsort(axis=1)

    spans(job, len(values), _SORT_COST * values.size, threads)
    return Presorted(values, order)


@dataclass(frozen=True)
class Block:
    """Growing permutes the rows, so each span of them grows once. Spans that do not overlap may grow side by side."""

    permutation: Permutation  # of the rows' places in the block
    slotted: Slotted
    presorted: Presorted
    layout: np.ndarray  # of the values by which rows are divided
    unrounded: np.ndarray | None = None  # the columns under `round_to`, which the layout points into

    @staticmethod
    def of(
        table: Table, rounded: Table, own: Permutation, about: np.ndarray, slotted: Slotted, threads: int
    ) -> "Block":
        """The columns of the COLUMN records `about`. Those that are not `slotted` are sorted."""
        columns, is_sorted = about["index"], np.ones(len(about), bool)
        is_sorted[slotted.columns] = False
        others = presorted(rounded, own.rows, columns[is_sorted], threads)
        layout, unrounded = table.layout[columns], None
        layout[is_sorted] = matrix_layout(others.values)
        layout[slotted.columns] = coded_layout(slotted.slots, len(slotted.columns), slotted.values)
        if rounded is not table:  # Splits are searched on rounded values, but placed between the rows' own.
            stepped = np.flatnonzero(about["step"])
            unrounded = table.matrix(own.rows, columns[stepped])
            layout[stepped] = matrix_layout(unrounded)
        places = np.arange(len(own.rows), dtype=np.int32)
        return Block(Permutation(places, own.y.copy(), own.weights.copy()), slotted, others, layout, unrounded)

    def copy(self) -> "Block":
        """One that can grow while this one stays as it is."""
        others = self.presorted._replace(order=self.presorted.order.copy())
        return replace(self, permutation=self.permutation.copy(), presorted=others)

    def grow(self, plan: Plan, root: np.ndarray, sets: np.ndarray = NO_SETS, rows_left_over: int = 0) -> Grown:
        """The subtree under a summarised node, that node first. It may already have a split, with codes in `sets`.

        Nodes of at most `rows_left_over` are not searched: they are the roots of later calls.
        """
        size, levels = root["count"].item(), plan.most_levels
        depth = plan.max_depth + 1 - (root["number"].item() + 1).bit_length()
        most_leaves = min(size // plan.min_rows or 1, 2**depth)
        if plan.max_leaves <= BEST_FIRST:
            most_leaves = min(most_leaves, plan.max_leaves)
        nodes = np.empty(2 * most_leaves - 1, NODE)
        nodes[:1].view(np.uint8)[:] = root.view(np.uint8)  # NumPy would copy a record field by field.
        # A set has a code for each level at most, and the sets of one depth a code for each row. One more is tried.
        most_codes = min(size * (depth + 1), len(nodes) * levels) + min(size, levels)
        subtree = Subtree(nodes, np.empty(most_codes, np.int32), np.empty(len(nodes), np.int64), rows_left_over)
        if len(sets):
            split = nodes[0]["split"]
            subtree.sets[: split["set_size"]] = sets[split["set_start"] :][: split["set_size"]]
        n_rows = len(self.permutation.y)
        n_nodes, n_codes = grow_subtree(
            plan.params,
            Columns(plan.columns, self.slotted, self.presorted, np.empty(n_rows, TERM)),
            subtree,
            new_divider(self.layout, self.permutation, size, levels),
            new_tally(self.slotted, len(nodes)),
            new_scratch(n_rows),
            None if plan.loss.from_sums else new_ranks(n_rows),
        )
        return Grown(nodes[:n_nodes], subtree.sets[:n_codes].copy())


class Columns(NamedTuple):
    """A block's columns, each of which is slotted or presorted."""

    records: np.ndarray  # COLUMN
    slotted: Slotted
    presorted: Presorted
    terms: np.ndarray  # room for a TERM of each row


class Subtree(NamedTuple):
    nodes: np.ndarray  # the root, and then pairs of siblings
    sets: np.ndarray
    waiting: np.ndarray  # the places of the nodes whose splits are still to be taken
    rows_left_over: int  # a node of no more rows is not searched


@kernel
def grow_subtree(
    all_params: np.ndarray,
    columns: Columns,
    subtree: Subtree,
    divider: Divider,
    tally: Tally,
    scratch: Scratch,
    ranks: Ranks | None,
) -> tuple[int, int]:
    """Returns how many nodes and level codes it wrote. With room for the root alone, it only finds its split."""
    params, permutation, order = all_params[0], divider.permutation, columns.presorted.order
    nodes, sets, waiting, rows_left_over = subtree
    least_score = greater(params.least_score, NEUTRAL)
    n_nodes, n_codes, n_waiting, n_groups = 1, 0, 0, as_int(0)
    first_new, parent = 0, as_int(-1)
    while True:
        # Search the new nodes: the root, or else two siblings, which stay leaves if they took the last of the room.
        # The smaller goes first, so that the larger can be tallied by subtraction.
        last_new, is_full = n_nodes - 1, n_nodes == len(nodes)
        stay_leaves = is_full and parent >= 0
        last_is_smaller = nodes[last_new].count < nodes[first_new].count
        tallied_sibling = as_int(-1)
        for turn in range(n_nodes - first_new):
            place = last_new - turn if last_is_smaller else first_new + turn
            node = nodes[place]
            node.split.set_start = n_codes
            may_split = node.number <= params.last_parent and node.count >= 2 * params.min_rows and node.loss > 0.0
            if may_split and node.count > rows_left_over and not stay_leaves:
                if ranks is None:
                    family = place, parent, tallied_sibling
                    n_groups = tally_node(params, nodes, family, n_groups, permutation, columns.slotted, tally)
                    tallied_sibling = place
                else:
                    rank_node(params, node, permutation, ranks)
                if node.split.column < 0:
                    if len(order):
                        _centre_terms(node, permutation, columns.terms)
                    _find_split(params, node, columns, tally, sets[n_codes:], scratch, ranks)
            n_codes += node.split.set_size
            node.split.score = ranked(node.split.score)
            if node.split.score >= least_score:
                waiting[n_waiting] = place
                n_waiting += 1

        if stay_leaves:
            for i in range(n_waiting):
                nodes[waiting[i]].split.column = -1
        if is_full or not n_waiting:
            return n_nodes, n_codes

        # Take the best of the waiting splits under a small leaf budget, and otherwise the latest.
        n_waiting -= 1
        if params.max_leaves <= BEST_FIRST:
            best = _best_of(nodes, waiting[: n_waiting + 1])
            waiting[n_waiting], waiting[best] = waiting[best], waiting[n_waiting]
        else:  # Depth first, so the groups of all the nodes after this one have served.
            n_groups = tally.entries[waiting[n_waiting]].stop
        n_groups = make_room(tally, n_nodes, n_groups) if ranks is None else as_int(0)
        parent, first_new = waiting[n_waiting], n_nodes
        n_nodes += 2
        node, children = nodes[parent], nodes[first_new:n_nodes]
        divide_all(nodes, waiting[n_waiting : n_waiting + 1], columns.records, sets, divider, children)
        summarise_all(all_params, children, nodes[parent : parent + 1], permutation)
        if len(order) and children[0].number <= params.last_parent:
            for i in range(node.start, node.stop):
                scratch.goes_right[permutation.rows[i]] = i >= children[1].start
            _divide_orders(node, order, scratch.goes_right, scratch.order[0])


@routine
def _best_of(nodes: np.ndarray, waiting: np.ndarray) -> int:
    """Which of the waiting nodes has the highest score, and of those the lowest number."""
    best = 0
    for i in range(len(waiting)):
        node, rival = nodes[waiting[i]], nodes[waiting[best]]
        tied = node.split.score == rival.split.score
        if node.split.score > rival.split.score or (tied and node.number < rival.number):
            best = i
    return best


@routine
def _find_split(
    params: Record,
    node: Record,
    columns: Columns,
    tally: Tally,
    sets: np.ndarray,
    scratch: Scratch,
    ranks: Ranks | None,
) -> None:
    """Give a node its best split. The codes of its set, if any, go to the start of `sets`."""
    best, slotted, n_slotted = node.split, columns.slotted.columns, 0
    most_gain = node.steepness * node.squares if ranks is None else node.loss
    for place in range(len(columns.records)):
        column = columns.records[place]
        if n_slotted < len(slotted) and slotted[n_slotted] == place:
            groups = tally.groups[tally.ends[n_slotted] : tally.ends[n_slotted + 1]]
            n_slotted += 1
        else:
            values = columns.presorted.values[place - n_slotted]
            rows = columns.presorted.order[place - n_slotted][node.start : node.stop]
            if values[rows[0]] == values[rows[len(rows) - 1]] or not column.offered:
                continue
            groups = scratch.groups[: _group_rows(rows, values, columns.terms, scratch.groups)]
            if ranks is not None:
                order_ranks(ranks, rows)
        if len(groups) < 2 or not column.offered:
            continue
        scan_column(params, node, column, groups, scratch, best, ranks)
        if best.column == column.index:
            best.set_size = 0
            if column.by_set:
                for i in range(count_present(groups)):
                    sets[best.set_size] = groups[i].value
                    best.set_size += scratch.goes_right[i]
            if best.score + tolerance(params, node, best.score) >= most_gain:  # As in most nodes of two rows.
                return


@routine
def _centre_terms(node: Record, permutation: Permutation, terms: np.ndarray) -> None:
    for i in range(node.start, node.stop):
        term = terms[permutation.rows[i]]
        term.weight = permutation.weights[i] if len(permutation.weights) else 1.0
        term.total = term.weight * (permutation.y[i] - node.mean - node.drift)


@routine
def _group_rows(rows: np.ndarray, values: np.ndarray, terms: np.ndarray, groups: np.ndarray) -> int:
    """Sum each run of equal values into a group. Returns the number of groups."""
    n_groups, previous = 0, np.nan
    for i in range(len(rows)):
        value, term = values[rows[i]], terms[rows[i]]
        weight, total = term.weight, term.total
        if value != previous:  # Ties are rare or come in long runs, so the processor foresees this branch.
            group = groups[unsigned(n_groups)]
            group.count, group.weight, group.total, group.value = 1.0, weight, total, value
            n_groups, previous = n_groups + 1, value
        else:
            group = groups[unsigned(n_groups - 1)]
            group.count += 1.0
            group.weight += weight
            group.total += total
    return n_groups


@routine
def _divide_orders(node: Record, order: np.ndarray, goes_right: np.ndarray, aside: np.ndarray) -> None:
    """Divide the node's rows in every column's order, as `divide` does in the permutation."""
    for place in range(len(order)):
        rows = order[place][node.start : node.stop]
        n_right = 0
        for i in range(len(rows)):
            row = rows[i]
            is_right = goes_right[row]
            rows[unsigned(i - n_right)] = aside[unsigned(n_right)] = row
            n_right += is_right
        for i in range(n_right):
            rows[unsigned(len(rows) - n_right + i)] = aside[i]
