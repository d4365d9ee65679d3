"""Send rows down a tree. Every prediction and explanation comes from the one kernel here."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from plaintree.jit import kernel, routine
from plaintree.model import Model
from plaintree.table.encode import encode_table, find_columns, has_gaps
from plaintree.table.encoded import Table, gather
from plaintree.table.frames import as_frame, is_column
from plaintree.threads import spans
from plaintree.tree import Formulas, Tree

_BATCH = 256
_EARLY = 61.0  # Levels with a lower code are tested in a mask, the rest in a hash table.
_FIRST_ROWS = np.arange(_BATCH, dtype=np.int32)
_STEP = np.dtype(
    [
        ("threshold", "f8"),
        ("mask", "u8"),  # bits 1 to 61: the early levels; 63: missing; 0 (unseen) and 62 (later) are clear
        ("slot", "i4"),  # the column's place among those read
        ("left", "i4"),  # a leaf leads to itself
        ("wide", "i8"),  # for a set with later levels, where it starts in the table of sets; else -1
    ]
)


class Router:
    """A tree, laid out for the kernel."""

    def __init__(self, tree: Tree) -> None:
        self.columns, self.used, self.value = tree.columns, np.array(tree.used, np.int64), tree.value
        self.formulas = tree.formulas
        self.steps = steps = np.zeros(len(tree), _STEP)
        steps["threshold"] = tree.threshold
        steps["slot"] = np.searchsorted(self.used, tree.column)
        steps["left"] = np.where(tree.is_leaf, np.arange(len(tree)), tree.left)
        steps["mask"] = tree.missing_right.astype(np.uint64) << np.uint64(63)
        owner, codes = (
            np.repeat(np.arange(len(tree)), np.diff(tree.set_start)),
            tree.set_codes.astype(np.int64),
        )
        early = codes < _EARLY
        np.add.at(steps["mask"], owner[early], np.uint64(2) << codes[early].astype(np.uint64))
        steps["wide"] = -1
        steps["wide"][owner[~early]] = owner[~early] << 24
        self.sets = np.full(2 << (2 * len(codes[~early])).bit_length(), -1, np.int64)
        if not early.all():
            _insert(self.sets, (owner[~early] << 24) + codes[~early])

    def leaves(self, table: Table, threads: int = 1) -> np.ndarray:
        """The index of each row's leaf."""
        leaves = np.empty(table.n_rows, np.int32)

        def job(start: int, stop: int) -> bool:
            values = np.zeros((len(self.used) or 1, min(_BATCH, stop - start)))
            active = np.empty(_BATCH, np.int32)
            return _route(
                table.layout,
                self.used,
                self.steps,
                self.sets,
                start,
                stop,
                _FIRST_ROWS,
                values,
                active,
                leaves,
            )

        if not all(spans(job, table.n_rows, table.n_rows * (4 + len(self.used)) / 4, threads)):
            for column, encoded in zip(table.columns, table.encoded, strict=True):
                if encoded:
                    has_gaps(column, encoded)  # Raises, naming the infinite value.
        return leaves

    def predictions(self, table: Table, nodes: np.ndarray) -> np.ndarray:
        """What the node at index `nodes[i]` predicts for row `i`."""
        return self.value.take(nodes) if self.formulas is None else evaluate(self.formulas, table, nodes)


_routers: WeakKeyDictionary[Tree, Router] = WeakKeyDictionary()


def router_of(tree: Tree) -> Router:
    if tree not in _routers:
        _routers[tree] = Router(tree)
    return _routers[tree]


def encode_rows(model: Model, X: Any, threads: int = 1) -> Table:
    """Encode the columns of `X` that the tree uses."""
    tree = model.tree
    if isinstance(X, Mapping) and (row := _encode_dict(tree, X)):
        return row
    frame = as_frame(X)
    places = find_columns(frame, tree.columns, tree.used, model.named)
    return encode_table(frame, tree.columns, places, threads)


def predict(model: Model, X: Any, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """The prediction for each row of `X`, and the index of its leaf."""
    table, router = encode_rows(model, X, threads), router_of(model.tree)
    leaves = router.leaves(table, threads)
    return router.predictions(table, leaves), leaves


def _encode_dict(tree: Tree, row: Mapping[Any, Any]) -> Table | None:
    """One row, without the cost of a frame; None where the dict is not plainly one row."""
    values = np.full(len(tree.columns), np.nan)
    for index in tree.used:
        column = tree.columns[index]
        value = row.get(column.name, ())
        if type(value) not in (float, str, int) and is_column(value):
            return None
        values[index] = column.encode(value)
    return Table.of_row(tree.columns, values) if tree.used else None


def term_inputs(
    formulas: Formulas, table: Table, nodes: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """The (rows, terms) inputs to the formula of each row's node: clipped, filled, and 0 for an unused term."""
    inputs = np.zeros((len(nodes), formulas.column.shape[1]))
    rows = np.arange(len(nodes), dtype=np.int32) if rows is None else rows
    _clip_inputs(
        table.layout, formulas.column, formulas.low, formulas.high, formulas.fill, rows, nodes, inputs
    )
    return inputs


def evaluate(
    formulas: Formulas, table: Table, nodes: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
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
                gather(layout, columns[node, term], np.int64(0), rows[i : i + 1], inputs[i][term:])
                x = inputs[i, term]
                inputs[i, term] = (
                    min(max(x, low[node, term]), high[node, term]) if x == x else fill[node, term]
                )


@kernel
def _probe(sets: np.ndarray, key: int) -> int:
    """The place of `key` in an open-addressed table, or of the gap where it would go."""
    place = (key * 0x2545F4914F6CDD1D >> 31) & (len(sets) - 1)
    while sets[place] != key and sets[place] >= 0:
        place = (place + 1) & (len(sets) - 1)
    return place


@kernel
def _insert(sets: np.ndarray, keys: np.ndarray) -> None:
    for key in keys:
        sets[_probe(sets, key)] = key


@routine
def goes_right(step: Any, x: float, sets: np.ndarray) -> Any:
    """1 if the encoded value `x` goes right at one of a router's `steps`, else 0."""
    code = x if x < _EARLY else _EARLY
    bit = np.int64(code if code > -1.0 else -1.0) + 1 + (x != x)
    right = (x >= step.threshold) | np.int64((step.mask >> np.uint64(bit)) & np.uint64(1))
    if step.wide >= 0 and x >= _EARLY:
        right = np.int64(sets[_probe(sets, step.wide + np.int64(x))] >= 0)
    return right


@kernel
def _route(
    layout: np.ndarray,
    used: np.ndarray,
    steps: np.ndarray,
    sets: np.ndarray,
    start: int,
    stop: int,
    first_rows: np.ndarray,
    values: np.ndarray,
    active: np.ndarray,
    leaves: np.ndarray,
) -> bool:
    """Fill `leaves[start:stop]`, and say whether every value was finite or missing.

    A batch of rows descends together, a level at a time and without branches, so that no row waits for another.
    """
    infinite = False
    for first in range(start, stop, _BATCH):
        count = _BATCH if stop - first > _BATCH else stop - first
        for slot in range(len(used)):
            gather(layout, used[slot], first, first_rows[:count], values[slot])
            for i in range(count):
                infinite |= abs(values[slot, i]) == np.inf
        if infinite:
            return False
        at = leaves[first:]
        for i in range(count):
            at[i] = 0
            active[i] = i
        while count:
            moved = np.uint64(0)
            for i in range(count):
                row = np.uint32(active[i])
                node = np.uint32(at[row])
                step = steps[node]
                at[row] = step.left + goes_right(step, values[np.uint32(step.slot), row], sets)
                active[moved] = row
                moved += np.uint64(step.left != node)
            count = np.int64(moved)
    return True
