"""Send a node's rows to its children."""

from typing import NamedTuple

import numpy as np

from plaintree.runtime.jit import Record, as_int, greater, kernel, lesser, routine, unsigned
from plaintree.table.encoded import CHUNK, gather
from plaintree.tree.grow.records import GAPS_RIGHT


class Permutation(NamedTuple):
    """Row positions with their targets and weights, kept so that each node is one span of them.

    Dividing is stable. Under a quantile loss the rows start in order of their targets, and so stay in it.
    """

    rows: np.ndarray
    y: np.ndarray
    weights: np.ndarray  # empty without weights

    def span(self, start: int, stop: int) -> "Permutation":
        return Permutation(self.rows[start:stop], self.y[start:stop], self.weights[start:stop])

    def weights_or_ones(self) -> np.ndarray:
        return self.weights if len(self.weights) else np.ones(len(self.y))

    def copy(self) -> "Permutation":
        return Permutation(self.rows.copy(), self.y.copy(), self.weights.copy())


class Divider(NamedTuple):
    """The table's layout, the rows to divide, and room to do that."""

    layout: np.ndarray
    permutation: Permutation
    aside: Permutation  # the rows that go right, until the left ones are all in place
    values: np.ndarray  # of one chunk
    goes_right: np.ndarray  # of one chunk
    in_set: np.ndarray  # by code; all zero between uses


def new_divider(layout: np.ndarray, permutation: Permutation, most_rows: int, most_levels: int) -> Divider:
    weights = np.empty(most_rows if len(permutation.weights) else 0)
    aside = Permutation(np.empty(most_rows, np.int32), np.empty(most_rows), weights)
    in_set = np.zeros(most_levels + 2, np.uint8)  # After the levels come unseen ones, and then the gaps.
    return Divider(layout, permutation, aside, np.empty(CHUNK), np.empty(CHUNK, np.uint8), in_set)


@routine
def divide(node: Record, by_set: int, sets: np.ndarray, divider: Divider, children: np.ndarray) -> None:
    """Apply a node's split, note the values on either side of it, and give its two `children` their spans.

    Each row is written to both sides and one side's counter moves on, which needs no branch:

        rows  a B c D e   ->   a c e . .   aside  B D   ->   a c e B D
    """
    split, aside, goes_right = node.split, divider.aside, divider.goes_right
    rows = divider.permutation.rows[node.start : node.stop]
    y = divider.permutation.y[node.start : node.stop]
    weights = divider.permutation.weights[node.start : node.stop]
    weighted = len(weights) > 0
    for i in range(split.set_start, split.set_start + split.set_size):
        divider.in_set[sets[i]] = 1

    below, above = -np.inf, np.inf
    n_left = n_right = 0
    for first in range(0, len(rows), CHUNK):
        chunk = rows[first : first + CHUNK]
        values = divider.values[: len(chunk)]
        gather(divider.layout, as_int(split.column), as_int(0), chunk, values)
        if by_set:
            _test_set(split, divider.in_set, values, goes_right)
        else:
            highest, lowest = _test_threshold(split, values, goes_right)
            below, above = greater(below, highest), lesser(above, lowest)
        for i in range(len(chunk)):
            source, left, right = unsigned(first + i), unsigned(n_left), unsigned(n_right)
            n_right += goes_right[i]
            n_left = first + i + 1 - n_right
            rows[left] = aside.rows[right] = rows[source]
            y[left] = aside.y[right] = y[source]
            if weighted:
                weights[left] = aside.weights[right] = weights[source]
    for i in range(n_right):
        rows[unsigned(n_left + i)] = aside.rows[i]
        y[unsigned(n_left + i)] = aside.y[i]
    if weighted:
        for i in range(n_right):
            weights[unsigned(n_left + i)] = aside.weights[i]

    for i in range(split.set_start, split.set_start + split.set_size):
        divider.in_set[sets[i]] = 0
    split.below, split.cut = below, above
    left_child, right_child = children[0], children[1]
    left_child.number, right_child.number = 2 * node.number + 1, 2 * node.number + 2
    left_child.start, right_child.stop = node.start, node.stop
    left_child.stop = right_child.start = node.start + n_left
    left_child.priority = right_child.priority = lesser(split.score, node.priority)


# These two repeat `routing.goes_right` for a split that is not yet in a tree. Testing a chunk at once vectorises,
# and finds the neighbours of a threshold on the way.


@routine
def _test_threshold(split: Record, values: np.ndarray, goes_right: np.ndarray) -> tuple[float, float]:
    """Mark the values that go right. Returns the highest on the left and the lowest on the right."""
    cut, gap = split.cut, np.inf if split.gaps == GAPS_RIGHT else -np.inf
    for i in range(len(values)):
        values[i] = values[i] if values[i] < np.inf else gap
        goes_right[i] = values[i] >= cut
    below, above = -np.inf, np.inf
    for i in range(len(values)):
        below = greater(below, values[i] if values[i] < cut else -np.inf)
    for i in range(len(values)):
        above = lesser(above, values[i] if values[i] >= cut else np.inf)
    return below, above


@routine
def _test_set(split: Record, in_set: np.ndarray, values: np.ndarray, goes_right: np.ndarray) -> None:
    """The last entry of `in_set` stands for the gaps, and the one before it for levels that training did not see."""
    gap, unseen = len(in_set) - 1.0, len(in_set) - 2
    in_set[len(in_set) - 1] = split.gaps == GAPS_RIGHT
    for i in range(len(values)):
        code = as_int(values[i] if values[i] < gap else gap)
        goes_right[i] = in_set[unsigned(code if code >= 0 else unseen)]


@kernel
def divide_all(
    nodes: np.ndarray, chosen: np.ndarray, columns: np.ndarray, sets: np.ndarray, divider: Divider, children: np.ndarray
) -> None:
    for i in range(len(chosen)):
        node = nodes[chosen[i]]
        divide(node, columns[node.split.column].by_set, sets, divider, children[2 * i : 2 * i + 2])
