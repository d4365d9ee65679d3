"""One node: its rule, its split, the rows that reach it, and the other splits that it could have."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.amounts import share_text
from plaintree.model.conditions import Condition, condition_text
from plaintree.model.fitted import Model
from plaintree.table.examples import Given, read_outcomes
from plaintree.table.predictions import predict
from plaintree.text import MOST_LISTED, aligned, counted, exact_text
from plaintree.tree.model import Tree, tree_of
from plaintree.tree.rules import Rule, rule_at, visits_to

_MOST_ROWS_LISTED = 100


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
    gain: float | None = None  # given targets: the share of the loss of the node's rows that it removes


def split_of(tree: Tree, index: int, gain: float | None = None) -> Split:
    column, threshold = tree.columns[tree.column.item(index)], tree.threshold.item(index)
    return Split(
        column.name,
        column.kind,
        column.decode(threshold) if threshold < np.inf else None,
        [column.levels[code] for code in tree.level_set(index).tolist()] if column.splits_by_set else None,
        "right" if tree.missing_right[index] else "left",
        tree.branch(index, False),
        tree.branch(index, True),
        gain,
    )


@dataclass(frozen=True, repr=False, eq=False)
class Node:
    number: int
    value: float
    n_rows: int
    rule: Rule
    split: Split | None  # None in a leaf
    branches: tuple[str, ...] = ()  # the two sides of the split, in words
    is_given: bool = False  # whether the user set its split, or made it a leaf
    rows: np.ndarray | None = None  # given data: the positions of the rows that reach the node
    targets: np.ndarray | None = None
    other_splits: tuple[Split, ...] = ()  # given targets: the best split of each of the best few columns

    @property
    def is_leaf(self) -> bool:
        return self.split is None

    def __repr__(self) -> str:
        notes = ", ".join(["leaf"] * self.is_leaf + ["given"] * self.is_given)
        lines = [f"Node {self.number}{f' ({notes})' if notes else ''}: {self.rule.text(MOST_LISTED)}"]
        if self.branches:
            lines.append(f"  left, to node {2 * self.number + 1}: {self.branches[0]}")
            lines.append(f"  right, to node {2 * self.number + 2}: {self.branches[1]}")
        if self.other_splits:
            lines += ["Splits, by the share of these rows' loss that each removes:", *self._compared()]
        if self.rows is not None:
            lines.append(f"Source rows ({counted(len(self.rows), 'row')}, counting from 0): {_listed(self.rows)}")
        if self.targets is not None:
            lines.append(f"Targets: {_listed(self.targets)}")
        return "\n".join(lines)

    def _compared(self) -> list[str]:
        own = [self.split] if self.split and self.split.gain is not None else []
        table = [
            [share_text(split.gain or 0.0), condition_text(split.right, MOST_LISTED) + " (its own)" * (split in own)]
            for split in sorted([*own, *self.other_splits], key=lambda split: -(split.gain or 0.0))
        ]
        return [f"  {line}" for line in aligned(table, "><")]


def describe_node(model: Model, number: int, X: Any = None, given: Given | None = None) -> Node:
    tree, given = tree_of(model), given or Given()
    index = tree.index(number)
    visit = visits_to(tree, index)[-1]
    node = Node(
        int(number),
        tree.value.item(index),
        tree.n_rows.item(index),
        rule_at(tree, visit, model.amounts),
        None if tree.is_leaf[index] else split_of(tree, index),
        tuple(child.branch.text(MOST_LISTED) for child in visit.children(tree) if child.branch),
        is_given=number in tree.given,
    )
    if X is None:
        if given.y is not None:
            raise PlaintreeError("To find a node's targets, give X as well as y.")
        return node

    rows = np.flatnonzero(tree.under(index)[predict(model, X).leaves])
    if given.y is None:
        return replace(node, rows=rows)
    from plaintree.tree.other_splits import compared_splits  # It loads the grower, which `explain` can do without.

    gain, others = compared_splits(model, index, X, given)
    return replace(
        node,
        split=node.split and replace(node.split, gain=gain),
        rows=rows,
        targets=read_outcomes(model, X, given).totals[rows],
        other_splits=tuple(split_of(stump.tree, 0, stump.gain) for stump in others),
    )


def _listed(values: np.ndarray) -> str:
    hidden = len(values) - _MOST_ROWS_LISTED
    return ", ".join(map(exact_text, values[:_MOST_ROWS_LISTED].tolist())) + f", ... {hidden:,} more" * (hidden > 0)
