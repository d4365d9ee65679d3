"""The tree, and the table of sizes, as text."""

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.rules import branch, condition_text, formula_of, rule_of
from plaintree.model.tree import Tree
from plaintree.model.tuning import Tuning
from plaintree.text import MOST_LISTED, aligned, counted, rounded_text

_MOST_LINES = 127


def tree_text(tree: Tree, node: int = 0, levels: int | None = None) -> str:
    """The subtree under a node, to `levels` below it. By default a large one folds, and so do long sets."""
    top = tree.index(node)
    if levels is not None and (not isinstance(levels, (int, np.integer)) or levels < 0):
        raise PlaintreeError(f"levels must be a whole number of at least 0, not {levels!r}.")
    most_levels = MOST_LISTED if levels is None else None
    if levels is None:
        under = tree.under(top)
        sizes = np.cumsum([count for layer in tree.layers if (count := under[layer].sum())])
        levels = len(sizes) if sizes[-1] <= _MOST_LINES else int(np.searchsorted(sizes, _MOST_LINES // 2, "right")) - 1
    below = tree.summed_up(tree.is_leaf.astype(np.int64))
    lines, folded = [], None
    root = "always" if len(tree) == 1 else rule_of(tree, top).premise(most_levels) if top else "all rows"
    waiting = [(top, root, "", "", 0)]
    while waiting:
        index, label, lead, indent, depth = waiting.pop()
        left, number = tree.left.item(index), tree.number.item(index)
        outcome = (left < 0 and formula_of(tree, index)) or tree.show_value(tree.value.item(index))
        joint = " " if len(tree) == 1 else " -> " if left < 0 else ": "
        line = f"{lead}[{number}] {label}{joint}{outcome} ({counted(tree.n_rows.item(index), 'row')})"
        if left >= 0 and depth == levels:
            line += f" ... {counted(below.item(index), 'leaf')} folded"
            folded = number if folded is None else folded
        elif left >= 0:
            for right, tee, rail in ((True, "`- ", "   "), (False, "|- ", "|  ")):
                label = condition_text(branch(tree, index, right), most_levels)
                waiting.append((left + right, label, indent + tee, indent + rail, depth + 1))
        lines.append(line)
    if folded is not None:
        lines += [
            "",
            f"To see a folded branch: to_text(node={folded}), or plaintree show MODEL --node {folded}.",
            f"To see it all: to_text(levels={tree.depth}), or plaintree show MODEL --levels {tree.depth}.",
        ]
    return "\n".join(lines)


def sizes_text(tuning: Tuning) -> str:
    """What a smaller or larger tree would cost, on rows that it had not seen."""
    rows = [["leaves", tuning.metric, "R²" if tuning.metric == "RMSE" else "D²", ""]]
    for size in tuning.sizes:
        error = rounded_text(size.error)
        rows.append([f"{size.leaves:,}", error, f"{size.score:.3f}", "<- chosen" * (size == tuning.chosen)])
    score = f"Validated {rows[0][2]}: {tuning.chosen.score:.3f}, with {counted(tuning.chosen.leaves, 'leaf')}."
    return "\n".join([f"Size against error, by {tuning.method}:", *aligned(rows, ">>><"), score])
