"""The best splits that a node could have, on given rows, and what each would gain."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from plaintree.fit.refit import as_training
from plaintree.fit.source import LocalSource, Selection
from plaintree.model.fitted import Model
from plaintree.table.encoded import Table
from plaintree.table.examples import Examples, Given, examples_for
from plaintree.table.frames import Frame, as_frame
from plaintree.tree.draft import Draft, grow_draft
from plaintree.tree.family import Trees
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rows import LocalRowSource
from plaintree.tree.model import Tree, tree_of
from plaintree.tree.restate import restated

_MOST_OTHERS = 5


@dataclass(frozen=True)
class Stump:
    """A tree of one split, fitted to a node's rows."""

    tree: Tree
    gain: float  # the share of those rows' loss that the split removes


def compared_splits(model: Model, index: int, X: Any, given: Given) -> tuple[float | None, list[Stump]]:
    """The gain of the node's own split, if it has one; and the best split of each of the best few columns.

    They are held to the model's limits and constraints, and chosen with its penalties.
    """
    frame, tree = as_frame(X), tree_of(model)
    examples = _examples_in(model, index, frame, given)
    if len(examples.y) < 2 or not np.ptp(examples.y):
        return None, []
    settings = replace(model.settings, splits=None, min_samples_leaf=_fewest_rows(model, frame.n_rows))
    source = LocalSource(examples, settings)
    plan = Plan.of(source.problem)
    rows = LocalRowSource(source, plan)
    if settings.tune:
        plan = Trees.of(source, rows, plan, settings).plan
    plan = plan.but(max_depth=1, max_leaves=2)

    own = None
    if not tree.is_leaf[index]:
        own = _scored(restated(_stump_of(tree, index), rows.select(Selection()), plan), examples)
    others: list[Stump] = []
    untried = [place for place in np.flatnonzero(plan.columns["offered"]).tolist() if examples.table.encoded[place]]
    while untried and len(others) < _MOST_OTHERS:
        draft = grow_draft(rows.select(Selection()), plan.offering(untried))
        if len(draft.tree) == 1:
            break
        untried.remove(draft.tree.column.item(0))
        if not (own and _part_alike(own.tree, draft.tree, examples.table)):
            others.append(_scored(draft, examples))
    return own.gain if own else None, sorted(others, key=lambda stump: -stump.gain)


def _examples_in(model: Model, index: int, frame: Frame, given: Given) -> Examples:
    """The rows that reach a node, with every column that the data has."""
    tree, columns, names = tree_of(model), model.columns, set(frame.names)
    by_name = frame.named and not names.isdisjoint(column.name for column in columns)
    sources = [columns[column.part.source] if column.part else column for column in columns]
    available = [source.kind != "ignore" and (source.name in names or not by_name) for source in sources]
    present = set(np.flatnonzero(available).tolist())
    examples = examples_for(model, frame, given, columns=sorted(present.union(tree.used)))
    rows = np.flatnonzero(tree.under(index)[tree.predict(examples.table)[1]])

    table = examples.table.take(rows)
    with_other = [
        replace(column, has_other=True) if column.splits_by_set and own and (own.floats() < 0).any() else column
        for column, own in zip(columns, table.encoded, strict=True)
    ]
    weights, exposure = (None if each is None else each[rows] for each in (examples.weights, examples.exposure))
    positions = rows if examples.positions is None else examples.positions[rows]
    table = Table(with_other, table.encoded, len(rows))
    return as_training(Examples(table, examples.y[rows], weights, examples.target, exposure, positions=positions))


def _fewest_rows(model: Model, n_rows: int) -> int:
    if model.tuning and model.settings.min_samples_leaf is None:
        return model.tuning.min_samples_leaf
    return model.settings.fewest_rows(n_rows)


def _stump_of(tree: Tree, index: int) -> Tree:
    """A tree of the one split at `index`. Its statistics are to be restated."""
    codes, is_root = tree.level_set(index), np.array([True, False, False])
    return replace(
        tree.pruned(tree.number == 0),
        column=np.where(is_root, tree.column[index], -1),
        threshold=np.where(is_root, tree.threshold[index], np.inf),
        missing_right=is_root & tree.missing_right[index],
        set_start=np.array([0, len(codes), len(codes), len(codes)]),
        set_codes=codes,
        given=frozenset(),
    )


def _scored(draft: Draft, examples: Examples) -> Stump:
    tree, plan = draft.estimated(None), draft.plan
    before, after = (_loss(each, examples, plan) for each in (tree.pruned(np.zeros(len(tree), bool)), tree))
    return Stump(tree, max(1 - after / before, 0.0) if before else 0.0)


def _loss(tree: Tree, examples: Examples, plan: Plan) -> float:
    losses = plan.loss.row_losses(examples.y / plan.units.y, tree.predict(examples.table)[0] / plan.units.y)
    return float(np.average(losses, weights=examples.weights))


def _part_alike(one: Tree, other: Tree, table: Table) -> bool:
    """Whether two stumps test one column, and part the rows in one way."""
    if one.column[0] != other.column[0]:
        return False
    agree = one.predict(table)[1] == other.predict(table)[1]
    return bool(agree.all() or not agree.any())
