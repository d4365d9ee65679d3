"""Exact path-dependent SHAP values.

Let a leaf have value `v`, and for each column `j` on its path let `z[j]` be the share of the weight that
passes the splits on `j`, and `o[j]` be 1 if the row passes them, else 0. With
`f[j](t) = z[j](1 - t) + o[j] t`, the leaf adds to the Shapley value of column `i`

    the integral from 0 to 1 of  v * prod(f[j](t)) * (o[i] - z[i]) / f[i](t)  dt.

The integrand is a polynomial, so Gauss-Legendre points integrate it exactly. One walk of the tree carries
the product down and its sum over leaves back up, at those points, for a batch of rows at once.
"""

from functools import cache
from weakref import WeakKeyDictionary

import numpy as np

from plaintree.model.tree import Formulas, Tree
from plaintree.runtime.jit import as_int, kernel, routine
from plaintree.runtime.threads import spans
from plaintree.table.encoded import Table, gather
from plaintree.table.routing import goes_right, router_of, term_inputs

Arrays = tuple[np.ndarray, ...]

_BATCH = 256
_centred: WeakKeyDictionary[Tree, tuple[float, np.ndarray]] = WeakKeyDictionary()


def contributions(tree: Tree, table: Table, threads: int = 1) -> np.ndarray:
    """An (n, columns + 1) array whose rows add up to the predictions. The base value is last."""
    router = router_of(tree)
    leaves = router.leaves(table, threads)  # This also refuses infinite values.
    base, values = _centre(tree)
    result = np.zeros((table.n_rows, len(tree.columns) + 1))
    result[:, -1] = base
    depth = tree.depth + 1
    points, _ = rule = _quadrature(min(depth - 1, len(router.used)))

    def job(start: int, stop: int) -> None:
        batch = min(_BATCH, stop - start)
        inputs, shares = np.zeros((2, len(router.used), batch))
        down, up = np.ones((2, depth, len(points), batch))
        walk = (np.zeros((depth, 2), np.int64), np.ones(depth), np.ones((depth, batch)), down, up)
        nodes, rows = (router.steps, router.sets, tree.weight, values), np.arange(batch, dtype=np.int32)
        _batches(table.layout, router.used, start, stop, rows, nodes, rule, walk, inputs, shares, result)

    if len(tree) > 1:
        spans(job, table.n_rows, table.n_rows * len(tree), threads)
    if tree.formulas is not None:
        beyond = router.predictions(table, leaves) - tree.value[leaves]
        _add_formulas(tree.formulas, table, leaves, beyond, result)
    return result


def _centre(tree: Tree) -> tuple[float, np.ndarray]:
    """The weighted mean of the leaves, and each node's value less that, so that an offset costs no digits."""
    if tree not in _centred:
        leaves, first = tree.leaves, tree.value[tree.leaves[0]]
        base = float(first + (tree.value[leaves] - first) @ (tree.weight[leaves] / tree.weight[0]))
        _centred[tree] = base, tree.value - base
    return _centred[tree]


@cache
def _quadrature(n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights on [0, 1] that are exact for paths that test this many columns."""
    points, weights = np.polynomial.legendre.leggauss(max(1, (n_columns + 1) // 2))
    return (points + 1) / 2, weights / 2


def _add_formulas(formulas: Formulas, table: Table, leaves: np.ndarray, beyond: np.ndarray, result: np.ndarray) -> None:
    """Share out `beyond`, each prediction less its leaf's mean, among the columns of the leaf's formula."""
    columns = formulas.column[leaves]
    terms = (term_inputs(formulas, table, leaves) - formulas.fill[leaves]) * formulas.slope[leaves]
    terms[columns < 0] = 0
    # What clipping and rounding leave over goes to the terms by their size, or evenly where all are zero.
    sizes = np.where(terms.any(axis=1, keepdims=True), np.abs(terms), columns >= 0)
    total = sizes.sum(axis=1, keepdims=True)
    terms += (beyond - terms.sum(axis=1))[:, None] * (sizes / np.where(total > 0, total, 1))
    for column, term in zip(columns.T, terms.T, strict=True):
        result[np.arange(len(leaves)), column] += term


@kernel
def _batches(
    layout: np.ndarray,
    used: np.ndarray,
    start: int,
    stop: int,
    rows: np.ndarray,
    nodes: Arrays,
    rule: Arrays,
    walk: Arrays,
    inputs: np.ndarray,
    shares: np.ndarray,
    result: np.ndarray,
) -> None:
    for first in range(start, stop, len(rows)):
        count = len(rows) if stop - first > len(rows) else stop - first
        for slot in range(len(used)):
            gather(layout, used[slot], first, rows[:count], inputs[slot])
        _walk(nodes, rule, walk, count, inputs, shares)
        for i in range(count):
            for slot in range(len(used)):
                result[first + i, used[slot]], shares[slot, i] = shares[slot, i], 0.0


@routine
def _walk(nodes: Arrays, rule: Arrays, walk: Arrays, count: int, inputs: np.ndarray, shares: np.ndarray) -> None:
    """Add to `shares` the values for the first `count` rows of `inputs`; both are (used columns, rows).

    The arrays in `walk` have one entry a depth of the current path. `path` holds the node and the depth of
    the last earlier branch on the same column, or 0. `cover` and `passes` are that column's z and o so far,
    `down` is the product, all three 1 at the root, and `up` is the sum over the leaves below.
    """
    steps, sets, weight, value = nodes
    points, weights = rule
    path, cover, passes, down, up = walk
    depth, node, entering = 1, as_int(steps[0].left), True
    while depth:
        parent = path[depth - 1, 0]
        step = steps[parent]
        if entering:
            before = depth - 1
            while before and steps[path[before - 1, 0]].slot != step.slot:
                before -= 1
            path[depth, 0], path[depth, 1] = node, before
            cover[depth] = cover[before] * (weight[node] / weight[parent])
            for i in range(count):
                if node == step.left:
                    passes[depth, i] = passes[before, i] * (1 - goes_right(step, inputs[step.slot, i], sets))
                else:
                    passes[depth, i] = passes[before, i] - passes[depth, i]
        before, is_leaf = path[depth, 1], steps[node].left == node
        for q in range(len(points)):
            t = points[q]
            now, earlier = cover[depth] * (1 - t) + t, cover[before] * (1 - t) + t
            # A row passed this column's splits up to here, or up to the one before, or failed earlier.
            if entering:
                passed, failed = now / earlier, cover[depth] * (1 - t) / earlier
                fallen, own = weight[node] / weight[parent], value[node] if is_leaf else 0.0
                for i in range(count):
                    factor = failed if passes[before, i] else fallen
                    product = down[depth - 1, q, i] * (passed if passes[depth, i] else factor)
                    down[depth, q, i], up[depth, q, i] = product, product * own
            else:
                # This branch takes over from the earlier one on its column, for the leaves below it.
                replaced = (1 - cover[before]) / earlier
                passed = weights[q] * ((1 - cover[depth]) / now - replaced)
                failed = weights[q] * (-1 / (1 - t) - replaced)
                for i in range(count):
                    factor = (passed if passes[depth, i] else failed) * passes[before, i]
                    shares[step.slot, i] += factor * up[depth, q, i]
                    up[depth - 1, q, i] += up[depth, q, i]
        if entering and not is_leaf:
            depth, node = depth + 1, as_int(steps[node].left)
        elif entering:
            entering = False
        elif node == step.left:
            node, entering = node + 1, True
        else:
            depth, node = depth - 1, parent
