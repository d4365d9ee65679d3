"""`plaintree show`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from plaintree.cli import flags
from plaintree.cli.flags import Flag
from plaintree.cli.terminal import prepare_kernels
from plaintree.errors import PlaintreeError

if TYPE_CHECKING:
    from plaintree.files.options import Options
    from plaintree.files.rows import FileRows
    from plaintree.model.fitted import Model
    from plaintree.tree.nodes import Node


@flags.command(
    flags.MODEL_FILE,
    Flag("--rules", is_flag=True, help="Print one rule a leaf, not the tree."),
    Flag("--node", type=int, help="Describe this node, and print only what is under it."),
    Flag("--levels", type=int, help="Levels of the tree to print."),
    Flag("--data", metavar="FILE", help="List this file's rows at the node, and its other splits."),
    flags.TARGET,
    flags.WEIGHTS,
    flags.EXPOSURE,
    options=flags.READING,
)
def show(
    *,
    model_file: Path,
    rules: bool,
    node: int | None,
    levels: int | None,
    data: str | None,
    target: str | None,
    weights: str | None,
    exposure: str | None,
    options: "Options",
) -> None:
    """Print a model: its tree, rules or lines, or one node with its rows."""
    from plaintree.model.file import load_model
    from plaintree.tree.nodes import describe_node
    from plaintree.views.text import show_text
    from plaintree.views.view import view_of

    if rules and levels is not None:
        raise PlaintreeError("--levels folds the tree, which --rules does not print. Give one of them.")
    model, described = load_model(model_file), None
    if data is not None:
        from plaintree.cli.sources import TableSource
        from plaintree.files.matching import ModelReader
        from plaintree.files.rows import RoleNames

        reader = ModelReader(
            model, options, RoleNames(target, weights, exposure), "optional", "optional", every_input=True
        )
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


def _with_rows(model: "Model", number: int, rows: "FileRows") -> "Node":
    """A row without a target is listed in its place, but has no say in the other splits."""
    import numpy as np

    from plaintree.tree.nodes import describe_node

    prepare_kernels()
    node, y = describe_node(model, number, rows.X), rows.given.y
    if y is None or node.rows is None or not y.count():
        return node
    scored = rows.with_targets()
    given = scored.given
    judged = describe_node(model, number, scored.X, given.y, given.sample_weight, given.exposure)
    targets = np.full(len(node.rows), np.nan)
    targets[y.is_not_null().to_numpy()[node.rows]] = judged.targets
    return replace(judged, rows=node.rows, targets=targets)
