"""One node: its rule, its split and the rows that reach it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.fitted import Model
from plaintree.model.rules import Condition, Rule, branch, condition_text, rule_of
from plaintree.text import MOST_LISTED, counted, exact_text


@dataclass(frozen=True)
class Split:
    """A node's test. `left` and `right` are what it takes to go each way."""

    column: str
    kind: str
    threshold: Any  # a number, a datetime or an ordered level; None for a set, or for missing against present
    levels: list[Any] | None  # those that go right; None for a threshold
    missing_side: str
    left: Condition
    right: Condition


def split_of(model: Model, index: int) -> Split:
    tree = model.tree
    column, threshold = tree.columns[tree.column.item(index)], tree.threshold.item(index)
    return Split(
        column.name,
        column.kind,
        column.decode(threshold) if threshold < np.inf else None,
        [column.levels[code] for code in tree.level_set(index).tolist()] if column.splits_by_set else None,
        "right" if tree.missing_right[index] else "left",
        branch(tree, index, False),
        branch(tree, index, True),
    )


@dataclass(frozen=True, repr=False, eq=False)
class Node:
    number: int
    value: float
    n_rows: int
    rule: Rule
    split: Split | None  # None in a leaf
    rows: np.ndarray | None = None  # given data: the positions of the rows that reach the node
    targets: np.ndarray | None = None

    @property
    def is_leaf(self) -> bool:
        return self.split is None

    def __repr__(self) -> str:
        lines = [f"Node {self.number}{' (leaf)' if self.is_leaf else ''}: {self.rule.text(MOST_LISTED)}"]
        if self.split:
            lines.append(f"  left, to node {2 * self.number + 1}: {condition_text(self.split.left, MOST_LISTED)}")
            lines.append(f"  right, to node {2 * self.number + 2}: {condition_text(self.split.right, MOST_LISTED)}")
        if self.rows is not None:
            lines.append(f"Source rows ({counted(len(self.rows), 'row')}, counting from 0): {_listed(self.rows)}")
        if self.targets is not None:
            lines.append(f"Targets: {_listed(self.targets)}")
        return "\n".join(lines)


def describe_node(model: Model, number: int, X: Any = None, y: Any = None) -> Node:
    tree, rows, targets = model.tree, None, None
    index = tree.index(number)
    if X is not None:
        from plaintree.table.predictions import predict
        from plaintree.table.target import as_target

        leaves = predict(model, X).leaves
        rows = np.flatnonzero(tree.under(index)[leaves])
        targets = None if y is None else as_target(y, len(leaves))[rows]
    elif y is not None:
        raise PlaintreeError("To find a node's targets, give X as well as y.")
    split = None if tree.is_leaf[index] else split_of(model, index)
    return Node(
        int(number), tree.value.item(index), tree.n_rows.item(index), rule_of(tree, index), split, rows, targets
    )


def _listed(values: np.ndarray) -> str:
    more = f", ... {len(values) - 100:,} more" if len(values) > 100 else ""
    return ", ".join(map(exact_text, values[:100].tolist())) + more
