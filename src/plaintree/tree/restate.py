"""A given tree's node statistics, from rows that it need not have been grown on."""

from dataclasses import replace

import numpy as np

from plaintree.tree.draft import Draft
from plaintree.tree.grow.assemble import assemble
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.records import GAPS_LEFT, GAPS_RIGHT, Grown, join_nodes
from plaintree.tree.grow.rows import Rows
from plaintree.tree.linear.moments import Measurer, Moments
from plaintree.tree.linear.select import squares_left
from plaintree.tree.model import Tree


def restated(tree: Tree, rows: Rows, plan: Plan) -> Draft:
    """The splits of `tree`, with every node's statistics taken from `rows`, of which there must be at least one.

    A node that no row reaches has no rows, weight, spread or gain, and its parent's value.
    """
    nodes = _replayed(tree, rows, plan)
    _inherit_values(tree, nodes)
    moments, losses = [], None
    if plan.max_terms:
        moments = _moments(tree, nodes, rows)
        losses = np.array([squares_left(own.products, plan.max_terms) for own in moments]) * (nodes["count"] > 0)
    elif not plan.loss.from_sums:
        losses = nodes["loss"]
    gains = _gains_from_means(tree, nodes, plan) if losses is None else _gains_from_losses(tree, losses)
    nodes["split"]["gain"] = gains
    stated = assemble(Grown(nodes, tree.set_codes), rows.columns, plan.units)
    stated = replace(stated, threshold=tree.threshold, missing_right=tree.missing_right, given=tree.given)
    empty = stated.n_rows == 0
    return Draft(plan, replace(stated, weight=np.where(empty, 0.0, stated.weight)), gains, moments)


def _replayed(tree: Tree, rows: Rows, plan: Plan) -> np.ndarray:
    """Divide the rows by each layer of splits in turn. Returns the nodes in the tree's order."""
    layers = [rows.root(plan)]
    for layer in tree.layers[:-1]:
        splits = layers[-1]["split"]
        splits["column"], splits["cut"] = tree.column[layer], tree.threshold[layer]
        splits["gaps"] = np.where(tree.missing_right[layer], GAPS_RIGHT, GAPS_LEFT)
        splits["set_start"] = tree.set_start[layer]
        splits["set_size"] = np.diff(tree.set_start[layer.start : layer.stop + 1])
        layers.append(rows.divide(plan, Grown(layers[-1], tree.set_codes), np.flatnonzero(~tree.is_leaf[layer])))
    return join_nodes(layers)


def _inherit_values(tree: Tree, nodes: np.ndarray) -> None:
    """Make each empty node a pure one at its parent's value, with a token weight to divide by."""
    for layer in tree.layers[1:]:
        empty = layer.start + np.flatnonzero(nodes["count"][layer] == 0)
        for name in ("value", "mean", "lowest", "highest"):
            nodes[name][empty] = nodes["value"][tree.parent[empty]]
        nodes["squares"][empty] = nodes["loss"][empty] = 0.0
        nodes["weight"][empty] = 1.0


def _moments(tree: Tree, nodes: np.ndarray, rows: Rows) -> list[Moments]:
    """Each node's moments. An empty node has its parent's."""
    measured = iter(Measurer(rows).moments(nodes.compress(nodes["count"] > 0)))
    moments: list[Moments] = []
    for count, parent in zip(nodes["count"].tolist(), tree.parent.tolist(), strict=True):
        moments.append(next(measured) if count else moments[parent])
    return moments


def _gains_from_means(tree: Tree, nodes: np.ndarray, plan: Plan) -> np.ndarray:
    """Under a deviance, a split removes what each child's mean loses against its parent's, times its weight."""
    parents, means = tree.parent[1:], nodes["mean"]
    removed = nodes["weight"][1:] * plan.loss.row_losses(means[1:], means[parents])
    return np.maximum(np.bincount(parents, removed, len(tree)), 0.0)


def _gains_from_losses(tree: Tree, losses: np.ndarray) -> np.ndarray:
    in_children = np.bincount(tree.parent[1:], losses[1:], len(tree))
    return np.where(tree.is_leaf, 0.0, np.maximum(losses - in_children, 0.0))
