"""Send rows down a tree. Every prediction and explanation comes from the one kernel here."""

from typing import Any

import numpy as np

from plaintree.model.settings import DEEPEST
from plaintree.runtime.jit import as_int, kernel, routine
from plaintree.runtime.threads import spans
from plaintree.table.encode import refuse_infinite
from plaintree.table.encoded import Table, gather, mark_gaps
from plaintree.table.singles import single_thresholds
from plaintree.tree.model import Formulas, Tree

_BATCH = 4096
#: What a step tests.
_THRESHOLD, _BITS, _CODES = range(3)
#: The fields of an entry in the stack of nodes that rows have yet to pass.
_NODE, _LOW, _HIGH = range(3)
_STEP = np.dtype(
    [
        ("threshold", "f8"),
        ("start", "i8"),  # of the node's entries in `sets`
        ("size", "i4"),
        ("slot", "i4"),  # the column's place among those read
        ("left", "i4"),  # a leaf leads to itself
        ("test", "i2"),
        ("missing_right", "i2"),
    ]
)


class Router:
    """A tree, laid out for the kernel.

    A set of levels is kept as bits, with code `c` at bit `c + 1` and a clear bit at each end; or, where that
    would take much more room, as its sorted codes.
    """

    def __init__(self, tree: Tree) -> None:
        self.used, self.value, self.formulas = np.array(tree.used, np.int64), tree.value, tree.formulas
        self.steps = steps = np.zeros(len(tree), _STEP)
        steps["threshold"], steps["missing_right"] = tree.threshold, tree.missing_right
        steps["slot"] = np.searchsorted(self.used, tree.column)
        steps["left"] = np.where(tree.is_leaf, np.arange(len(tree)), tree.left)
        self._single_steps: dict[bytes, np.ndarray] = {}
        self._lay_out_sets(tree)

    def _lay_out_sets(self, tree: Tree) -> None:
        steps = self.steps
        if not len(tree.set_codes):
            self.sets = np.empty(0, np.int64)
            return
        owners = np.flatnonzero(counts := np.diff(tree.set_start))
        counts, codes = counts[owners], tree.set_codes.astype(np.int64)
        words = (codes[tree.set_start[owners + 1] - 1] + 2) // 64 + 1
        as_bits = words <= 16 * counts
        sizes = np.where(as_bits, words, counts)
        starts = sizes.cumsum() - sizes
        steps["test"][owners], steps["size"][owners] = np.where(as_bits, _BITS, _CODES), sizes
        steps["start"][owners], as_bits = starts, as_bits.repeat(counts)
        places = np.where(as_bits, (codes + 1) // 64, np.arange(len(codes)) - tree.set_start[owners].repeat(counts))
        self.sets = np.zeros(sizes.sum(), np.int64)
        np.add.at(self.sets, starts.repeat(counts) + places, np.where(as_bits, 1 << (codes + 1) % 64, codes))

    def leaves(self, table: Table) -> np.ndarray:
        """The index of each row's leaf."""
        return self.route(table, 1)[0]

    def route(self, table: Table, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """The `leaves`, and marks on the columns of floats in which there are gaps."""
        leaves, steps = np.empty(table.n_rows, np.int32), self._steps_for(table)
        has_nan = np.zeros(len(table.columns), bool)

        def job(start: int, stop: int) -> bool:
            size = min(_BATCH, stop - start)
            room = np.empty(size), np.empty((2, size), np.int32), np.empty((DEEPEST + 2, 3), np.int64)
            return _route(table.layout, self.used, steps, self.sets, start, stop, *room, leaves, has_nan)

        if not all(spans(job, table.n_rows, table.n_rows * 10, threads)):
            refuse_infinite(table)
        return leaves, has_nan

    def predictions(self, table: Table, nodes: np.ndarray) -> np.ndarray:
        """What the node at index `nodes[i]` predicts for row `i`."""
        return self.value.take(nodes) if self.formulas is None else evaluate(self.formulas, table, nodes)

    def _steps_for(self, table: Table) -> np.ndarray:
        """The steps, with thresholds in single precision for the columns that the table holds so."""
        if table.singles is None:
            return self.steps
        singles = table.singles[self.used]
        if (key := singles.tobytes()) not in self._single_steps:
            steps = self.steps.copy()
            moved = singles[steps["slot"]]
            steps["threshold"][moved] = single_thresholds(steps["threshold"][moved])
            self._single_steps[key] = steps
        return self._single_steps[key]


def term_inputs(formulas: Formulas, table: Table, nodes: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """The (rows, terms) inputs to the formula of each row's node: clipped, filled, and 0 for an unused term."""
    inputs = np.zeros((len(nodes), formulas.column.shape[1]))
    rows = np.arange(len(nodes), dtype=np.int32) if rows is None else rows
    _clip_inputs(table.layout, formulas.column, formulas.low, formulas.high, formulas.fill, rows, nodes, inputs)
    return inputs


def evaluate(formulas: Formulas, table: Table, nodes: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """The formula of the node at index `nodes[i]` on row `rows[i]`, by default row `i`."""
    total = formulas.intercept[nodes]
    for term in (term_inputs(formulas, table, nodes, rows) * formulas.slope[nodes]).T:
        total += term
    return np.minimum(np.maximum(total, formulas.floor[nodes]), formulas.ceiling[nodes])


@kernel
def _clip_inputs(
    layout: np.ndarray,
    columns: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    fill: np.ndarray,
    rows: np.ndarray,
    nodes: np.ndarray,
    inputs: np.ndarray,
) -> None:
    for i in range(len(rows)):
        node = nodes[i]
        for term in range(columns.shape[1]):
            if columns[node, term] >= 0:
                gather(layout, columns[node, term], as_int(0), rows[i : i + 1], inputs[i][term:])
                inputs[i, term] = term_input(inputs[i, term], low[node, term], high[node, term], fill[node, term])


@routine
def term_input(x: float, low: float, high: float, fill: float) -> float:
    """What a formula's term takes for the encoded value `x`."""
    return min(max(x, low), high) if x == x else fill


@routine
def goes_right(step: Any, x: float, sets: np.ndarray) -> Any:
    """1 if the encoded value `x` goes right at one of a router's `steps`, else 0."""
    if step.test == _THRESHOLD:
        right = as_int(x >= step.threshold)
    elif step.test == _BITS:
        last = step.size * 64.0 - 2.0
        bit = as_int(x if x < last else last) + 1
        right = sets[np.uint64(step.start + (bit >> 6))] >> (bit & 63) & 1
    else:
        place, size = step.start, as_int(step.size)
        while size > 1:
            place += (size >> 1) * (sets[np.uint64(place + (size >> 1))] <= x)
            size -= size >> 1
        right = as_int(sets[np.uint64(place)] == x)
    return right | (step.missing_right & (x != x))


@kernel
def _route(
    layout: np.ndarray,
    used: np.ndarray,
    steps: np.ndarray,
    sets: np.ndarray,
    start: int,
    stop: int,
    values: np.ndarray,
    room: np.ndarray,
    stack: np.ndarray,
    leaves: np.ndarray,
    has_nan: np.ndarray,
) -> bool:
    """Fill `leaves[start:stop]`, and say whether every value was finite or missing.

    A batch of rows is parted node by node, so each row reads only the columns on its path, without a branch.
    """
    moved = room[1]
    for first in range(start, stop, _BATCH):
        count = _BATCH if stop - first > _BATCH else stop - first
        if not mark_gaps(layout, used, first, first + count, has_nan):
            return False
        for i in range(count):
            room[0, i] = i
        size = _push(stack, as_int(0), as_int(0), as_int(0), count)
        while size:
            size -= 1
            node, low, high = stack[size, _NODE], stack[size, _LOW], stack[size, _HIGH]
            step, rows = steps[node], room[0][low:high]
            if step.left == node:
                for i in range(len(rows)):
                    leaves[np.uint64(first + rows[i])] = node
                continue
            gather(layout, used[step.slot], first, rows, values)
            n_right = 0  # Rows that go left close up in place, and those that go right wait in `moved`.
            for i in range(len(rows)):
                right = goes_right(step, values[i], sets)
                rows[np.uint64(i - n_right)] = moved[np.uint64(n_right)] = rows[i]
                n_right += right
            middle, tail = high - n_right, room[0][high - n_right :]
            for i in range(n_right):
                tail[i] = moved[i]
            size = _push(stack, size, as_int(step.left + 1), middle, high)
            size = _push(stack, size, as_int(step.left), low, middle)
    return True


@routine
def _push(stack: np.ndarray, size: int, node: int, low: int, high: int) -> int:
    """Add a node and its span of rows to a stack of this size, unless the span is empty. Return the new size."""
    stack[size, _NODE], stack[size, _LOW], stack[size, _HIGH] = node, low, high
    return size + 1 if low < high else size
