"""The condition that exported code tests at a split."""

from itertools import pairwise

from plaintree.model.rules import Condition, Levels, branch
from plaintree.model.tree import Tree


def tested_branch(tree: Tree, index: int, right: bool) -> Condition:
    """`rules.branch`, less the levels of an ordered column that cannot get this far.

    Listing them all at every split would make the code as large as the splits times the levels.
    """
    place = tree.column.item(index)
    column = tree.columns[place]
    if not column.ordered:
        return branch(tree, index, right)
    low, high = 0, len(column.levels)
    for parent, child in pairwise(tree.path(index)):
        if tree.column.item(parent) == place:
            cut = int(min(max(tree.threshold.item(parent), low), high))
            low, high = (low, cut) if child == tree.left.item(parent) else (cut, high)
    cut, missing_right = int(min(max(tree.threshold.item(index), low), high)), tree.missing_right.item(index)
    codes = frozenset(range(low, cut) if missing_right else range(cut, high))
    return Levels(column, codes, missing_right == right, missing_right == right)
