"""`plaintree show`."""

from dataclasses import replace
from typing import Annotated

import typer

from plaintree.cli import flags
from plaintree.cli.data import read_for
from plaintree.cli.terminal import prepare_kernels
from plaintree.errors import PlaintreeError


def show(
    model_file: flags.ModelFile,
    rules: Annotated[bool, typer.Option("--rules", help="Print one rule a leaf, not the tree.")] = False,
    node: Annotated[int | None, typer.Option(help="Describe this node, and print only what is under it.")] = None,
    levels: Annotated[int | None, typer.Option(help="Levels of the tree to print.")] = None,
    data: Annotated[
        str | None, typer.Option(metavar="FILE", help="List the rows of this file that reach the node.")
    ] = None,
    target: flags.Target = None,
    separator: flags.Separator = None,
    header: flags.Header = None,
    skip: flags.Skip = 0,
    sheet: flags.Sheet = None,
    decimal: flags.Decimal = None,
    date_order: flags.DateOrder = None,
) -> None:
    """Print a model's tree, its rules, or one node with its rows."""
    given = dict(locals())
    from plaintree.explain.nodes import describe_node
    from plaintree.model.file import load_model
    from plaintree.model.rules import rules_of
    from plaintree.views.text import sizes_text, tree_text

    if rules and levels is not None:
        raise PlaintreeError("--levels folds the tree, which --rules does not print. Give one of them.")
    model = load_model(model_file)
    tree, X, y = model.tree, None, None
    top = tree.index(node or 0)
    if data is not None:
        prepare_kernels()
        rows = read_for(model, data, flags.reading_options(given), None, target)[1]
        X, y = rows.X, rows.y
    parts = []
    if node is not None or data is not None:
        described = describe_node(model, node or 0, X)
        if y is not None and described.rows is not None:  # A gap in the target must not shift the rows.
            described = replace(described, targets=y.to_numpy()[described.rows])
        parts.append(str(described))
    if rules:
        under = set(tree.number[tree.under(top)].tolist())
        parts.append("\n".join(f"[{rule.node}] {rule}" for rule in rules_of(tree) if rule.node in under))
    elif not (parts and tree.is_leaf[top]):
        parts.append(tree_text(tree, node or 0, levels))
    if model.tuning and not rules and node is None:
        parts.append(sizes_text(model.tuning))
    print("\n\n".join(parts))
