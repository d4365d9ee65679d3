"""`plaintree show`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from plaintree.cli.sources import TableSource
from plaintree.errors import PlaintreeError
from plaintree.files.matching import ModelReader
from plaintree.files.options import Options
from plaintree.files.rows import FileRows, RoleNames
from plaintree.model.file import load_model
from plaintree.model.fitted import Model
from plaintree.tree.nodes import Node, describe_node
from plaintree.views.findings import show_text
from plaintree.views.view import view_of


def run(
    model_file: Path,
    rules: bool,
    node: int | None,
    levels: int | None,
    data: str | None,
    roles: RoleNames,
    options: Options,
) -> None:
    if rules and levels is not None:
        raise PlaintreeError("--levels folds the tree, which --rules does not print. Give one of them.")
    model, described = load_model(model_file), None
    if data is not None:
        reader = ModelReader(model, options, roles, "optional", "optional", every_input=True)
        source = TableSource(data, options)
        source.read_for(model)
        described = _with_rows(model, node or 0, source.read(reader.rows))
    elif node is not None:
        described = describe_node(model, node)
    if rules:
        text = view_of(model).listing(node or 0)
    elif node is None:
        text = show_text(model, levels)
    else:
        text = "" if described and described.is_leaf else view_of(model).text(node, levels)
    print("\n\n".join(map(str, filter(None, [described, text]))))


def _with_rows(model: Model, number: int, rows: FileRows) -> Node:
    """A row without a target is listed in its place, but has no say in the other splits."""
    node, y = describe_node(model, number, rows.X), rows.given.y
    if y is None or node.rows is None or not y.count():
        return node
    scored = rows.with_targets()
    judged = describe_node(model, number, scored.X, scored.given)
    targets = np.full(len(node.rows), np.nan)
    targets[y.is_not_null().to_numpy()[node.rows]] = judged.targets
    return replace(judged, rows=node.rows, targets=targets)
