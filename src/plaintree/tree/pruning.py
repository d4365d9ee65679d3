"""Cost-complexity pruning, as an order of a tree's splits."""

import numpy as np

from plaintree.runtime.jit import kernel
from plaintree.tree.model import Tree


def pruning_order(tree: Tree, scores: np.ndarray) -> np.ndarray:
    """The splits, last to be pruned first. Every prefix is a tree, and cost-complexity's trees are among them."""
    complexity = np.zeros(len(tree))
    _collapse(tree.left, scores, complexity, np.empty(len(tree) + 1, np.int64))
    inner = np.flatnonzero(~tree.is_leaf)
    # In single precision, complexities that differ only by rounding tie, and keep the order of the nodes.
    return inner[np.argsort(-complexity[inner].astype(np.float32), kind="stable")]


def first_splits(tree: Tree, order: np.ndarray, leaves: int) -> np.ndarray:
    """Marks the splits that stay when the tree is pruned to this many leaves."""
    splits = np.zeros(len(tree), bool)
    splits[order[: leaves - 1]] = True
    return splits


@kernel
def _collapse(left: np.ndarray, scores: np.ndarray, complexity: np.ndarray, stack: np.ndarray) -> None:
    """The price of a leaf at which each split goes: the best mean score of a subtree on it, capped by its parent's."""
    for node in range(len(left) - 1, -1, -1):
        if left[node] < 0:
            continue
        # Take in the splits below that outlast the price, which raises it, until no more do.
        price, last_price = scores[node], -np.inf
        while price > last_price:
            total, count = 0.0, 0
            stack[0], size = node, 1
            while size:
                size -= 1
                taken = stack[size]
                total += scores[taken]
                count += 1
                for child in range(left[taken], left[taken] + 2):
                    if left[child] >= 0 and complexity[child] > price:
                        stack[size] = child
                        size += 1
            last_price, price = price, total / count
        complexity[node] = last_price
    for node in range(len(left)):
        if left[node] >= 0:
            for child in range(left[node], left[node] + 2):
                if complexity[child] > complexity[node]:
                    complexity[child] = complexity[node]
