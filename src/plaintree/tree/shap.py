"""Exact path-dependent SHAP values.

Let a leaf have value `v`, and for each column `j` on its path let `z[j]` be the share of the weight that
passes the splits on `j`, and `o[j]` be 1 if the row passes them, else 0. With
`f[j](t) = z[j](1 - t) + o[j] t`, the leaf adds to the Shapley value of column `i`

    the integral from 0 to 1 of  v * prod(f[j](t)) * (o[i] - z[i]) / f[i](t)  dt.

The integrand is a polynomial, so Gauss-Legendre points integrate it exactly. One walk of the tree carries
the product down and its sum over leaves back up, at those points, for a batch of rows at once.
"""

from functools import cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from plaintree.runtime.jit import as_int, kernel, routine
from plaintree.runtime.threads import spans
from plaintree.table.encoded import Table, gather
from plaintree.tree.model import Formulas, Tree
from plaintree.tree.routing import goes_right, term_inputs

_BATCH = 256
_centred: WeakKeyDictionary[Tree, tuple[float, np.ndarray]] = WeakKeyDictionary()


class _Nodes(NamedTuple):
    steps: np.ndarray  # the router's, as are the `sets`
    sets: np.ndarray
    share: np.ndarray  # of the parent's weight
    value: np.ndarray  # less the base value


class _Quadrature(NamedTuple):
    points: np.ndarray
    weights: np.ndarray


class _Path(NamedTuple):
    """The way from the root to the current node. Each array has one entry a depth, and is 1 or 0 at the root."""

    node: np.ndarray
    earlier: np.ndarray  # the depth of the last earlier branch on the same column, or 0
    cover: np.ndarray  # that column's z so far
    passes: np.ndarray  # (depth, rows): its o so far
    down: np.ndarray  # (depth, points, rows): the product of all f
    up: np.ndarray  # likewise: the sum of value times product, over the leaves below


class _Batch(NamedTuple):
    rows: np.ndarray  # 0, 1, 2, ...
    columns: np.ndarray  # the places of those that the tree uses
    inputs: np.ndarray  # (columns, rows)
    shares: np.ndarray  # (columns, rows): the Shapley values so far


def shap_values(tree: Tree, table: Table, threads: int = 1) -> np.ndarray:
    """An (n, columns + 1) array whose rows add up to the predictions. The base value is last."""
    router = tree.router
    leaves = router.route(table, threads)[0]  # This also refuses infinite values.
    base, values = _centre(tree)
    result = np.zeros((table.n_rows, len(tree.columns) + 1))
    result[:, -1] = base
    depths, quadrature = tree.depth + 1, _quadrature(min(tree.depth, len(router.used)))
    # After a refit, no row may have reached a split. Its two sides then count alike.
    above = tree.weight[tree.parent]
    share = np.divide(tree.weight, above, out=np.full(len(tree), 0.5), where=above > 0)
    nodes = _Nodes(router.steps, router.sets, share, values)

    def job(start: int, stop: int) -> None:
        size = min(_BATCH, stop - start)
        inputs, shares = np.zeros((2, len(router.used), size))
        node, earlier = np.zeros((2, depths), np.int64)
        down, up = np.ones((2, depths, len(quadrature.points), size))
        path = _Path(node, earlier, np.ones(depths), np.ones((depths, size)), down, up)
        batch = _Batch(np.arange(size, dtype=np.int32), router.used, inputs, shares)
        _batches(table.layout, start, nodes, quadrature, path, batch, result[start:stop])

    if len(tree) > 1 and table.n_rows:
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
def _quadrature(n_columns: int) -> _Quadrature:
    """Points and weights on [0, 1] that are exact for paths that test this many columns."""
    points, weights = np.polynomial.legendre.leggauss(max(1, (n_columns + 1) // 2))
    return _Quadrature((points + 1) / 2, weights / 2)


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
    layout: np.ndarray, start: int, nodes: _Nodes, rule: _Quadrature, path: _Path, batch: _Batch, result: np.ndarray
) -> None:
    """Fill `result`, whose first row is the table's row `start`."""
    size = len(batch.rows)
    for first in range(0, len(result), size):
        count = size if len(result) - first > size else len(result) - first
        for slot in range(len(batch.columns)):
            gather(layout, batch.columns[slot], start + first, batch.rows[:count], batch.inputs[slot])
        _walk(nodes, rule, path, batch, count)
        for i in range(count):
            for slot in range(len(batch.columns)):
                result[first + i, batch.columns[slot]] = batch.shares[slot, i]
                batch.shares[slot, i] = 0.0


@routine
def _walk(nodes: _Nodes, rule: _Quadrature, path: _Path, batch: _Batch, count: int) -> None:
    """Add to the batch's `shares` the values for its first `count` rows, entering and leaving each node once."""
    steps, sets, share, value = nodes
    points, weights = rule
    visited, earlier_depth, cover, passes, down, up = path
    inputs, shares = batch.inputs, batch.shares
    depth, node, entering = 1, as_int(steps[0].left), True
    while depth:
        parent = visited[depth - 1]
        step = steps[parent]
        if entering:
            before = depth - 1
            while before and steps[visited[before - 1]].slot != step.slot:
                before -= 1
            visited[depth], earlier_depth[depth] = node, before
            cover[depth] = cover[before] * share[node]
            for i in range(count):
                if node == step.left:
                    passes[depth, i] = passes[before, i] * (1 - goes_right(step, inputs[step.slot, i], sets))
                else:
                    passes[depth, i] = passes[before, i] - passes[depth, i]
        before, is_leaf = earlier_depth[depth], steps[node].left == node
        for q in range(len(points)):
            t = points[q]
            now, earlier = cover[depth] * (1 - t) + t, cover[before] * (1 - t) + t
            # A row passed this column's splits up to here, or up to the one before, or failed earlier.
            if entering:
                passed, failed = now / earlier, cover[depth] * (1 - t) / earlier
                fallen, own = share[node], value[node] if is_leaf else 0.0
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
