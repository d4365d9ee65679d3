"""The kernel that grows a subtree from a block: search, divide and summarise, one node after another."""

from typing import NamedTuple

import numpy as np

from plaintree.fit.grow.distinct import Slotted
from plaintree.fit.grow.divide import Divider, divide_all
from plaintree.fit.grow.gains import ranked, tolerance
from plaintree.fit.grow.presorted import Presorted, centre_terms, divide_orders, group_rows
from plaintree.fit.grow.ranks import Ranks, order_ranks, rank_node
from plaintree.fit.grow.records import NEUTRAL, Scratch
from plaintree.fit.grow.scan import scan_column
from plaintree.fit.grow.sets import count_present
from plaintree.fit.grow.summaries import summarise_all
from plaintree.fit.grow.tally import Tally, make_room, tally_node
from plaintree.runtime.jit import Record, as_int, greater, kernel, routine

#: Up to this budget a subtree grows best-first itself, where `budget.py` would have it grow in full and then be cut.
#: That is 2.5 times as fast for 16 leaves on 5,000 rows. Above it, looking for the best leaf costs more than it saves.
BEST_FIRST = 512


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
        newest = nodes[first_new:n_nodes]
        # The smaller sibling goes first, so that the larger can be tallied by subtraction.
        smaller, tallied_sibling = as_int(nodes[n_nodes - 1].count < newest[0].count), as_int(-1)
        for turn in range(len(newest)):
            own = first_new + (turn ^ smaller)
            node = nodes[own]
            node.split.set_start = n_codes
            may_split = node.number <= params.last_parent and node.count >= 2 * params.min_rows and node.loss > 0.0
            is_last = n_nodes == len(nodes) > 1  # No room is left for its children.
            if may_split and node.count > rows_left_over and not is_last:
                if ranks is None:
                    family = own, parent, tallied_sibling
                    n_groups = tally_node(params, nodes, family, n_groups, permutation, columns.slotted, tally)
                    tallied_sibling = own
                else:
                    rank_node(params, node, permutation, ranks)
                if node.split.column < 0:
                    if len(order):
                        centre_terms(node, permutation, columns.terms)
                    _find_split(params, node, columns, tally, sets[n_codes:], scratch, ranks)
            n_codes += node.split.set_size
            node.split.score = ranked(node.split.score)
            waiting[n_waiting] = own
            n_waiting += node.split.score >= least_score

        if not n_waiting or n_nodes == len(nodes):
            for i in range(n_waiting if n_nodes > 1 else 0):
                nodes[waiting[i]].split.column = -1
            return n_nodes, n_codes
        n_waiting -= 1
        if params.max_leaves <= BEST_FIRST:
            place = _best_of(nodes, waiting[: n_waiting + 1])
            waiting[n_waiting], waiting[place] = waiting[place], waiting[n_waiting]
        else:  # Depth first, so the groups of all the nodes after this one have served.
            n_groups = tally.entries[waiting[n_waiting]].stop
        n_groups = make_room(tally, n_nodes, n_groups) if ranks is None else as_int(0)
        parent, first_new, n_nodes = waiting[n_waiting], n_nodes, n_nodes + 2
        node, children = nodes[parent], nodes[first_new:n_nodes]
        divide_all(nodes, waiting[n_waiting : n_waiting + 1], columns.records, sets, divider, children)
        summarise_all(all_params, children, nodes[parent : parent + 1], permutation)
        if len(order) and children[0].number <= params.last_parent:
            for i in range(node.start, node.stop):
                scratch.goes_right[permutation.rows[i]] = i >= children[1].start
            divide_orders(node, order, scratch.goes_right, scratch.order[0])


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
            groups = scratch.groups[: group_rows(rows, values, columns.terms, scratch.groups)]
            if ranks is not None:
                order_ranks(ranks, rows)
        if len(groups) < 2 or not column.offered:
            continue
        scan_column(params, node, column, groups, scratch, best, ranks)
        if best.column == column.index:
            best.set_size = 0
            for i in range(count_present(groups) if column.by_set else 0):
                sets[best.set_size] = groups[i].value
                best.set_size += scratch.goes_right[i]
            if best.score + tolerance(params, node, best.score) >= most_gain:  # As in most nodes of two rows.
                return
