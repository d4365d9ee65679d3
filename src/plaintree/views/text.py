"""A model as text: the tree or the lines, and all that `fit` and `show` print."""

import textwrap
from collections.abc import Collection

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.amounts import Amounts, name_text, share_text
from plaintree.model.columns import Column
from plaintree.model.fitted import Model
from plaintree.model.lines import lines_of
from plaintree.model.rules import rule_at, visits_to, walk
from plaintree.model.tree import Tree
from plaintree.text import MOST_LISTED, MOST_PRINTED, SCREEN_WIDTH, aligned, counted, plural, wrapped
from plaintree.views import findings
from plaintree.views.outline import strongest_splits

#: What `fit` prints, so as to stay on one screen: a whole tree, or one that is folded; lines; columns; levels; sizes.
_FIT_WHOLE_LEAVES, _FIT_FOLDED_LEAVES, _FIT_LINES, _FIT_COLUMNS, _FIT_LEVELS, _MOST_SIZES = 16, 10, 20, 8, 8, 9
#: Unused columns of one kind that are named, besides those whose kind was not plain to see.
_UNUSED_NAMED = 4


def model_text(model: Model, node: int = 0, levels: int | None = None) -> str:
    """A scorecard; or the subtree under a node, to `levels` below it. By default a large one folds, and long sets."""
    if not isinstance(tree := model.predictor, Tree):
        return str(lines_of(model))
    top = tree.index(node)
    if levels is not None and (not isinstance(levels, (int, np.integer)) or levels < 0):
        raise PlaintreeError(f"levels must be a whole number of at least 0, not {levels!r}.")
    most_levels, under = MOST_LISTED if levels is None else None, tree.under(top)
    layers = [nodes for layer in tree.layers if len(nodes := layer.start + np.flatnonzero(under[layer]))]
    if levels is None:
        sizes, most = np.cumsum(list(map(len, layers))), findings.MOST_READABLE_LEAVES
        levels = len(sizes) if sizes[-1] < 2 * most else int(np.searchsorted(sizes, most, "left")) - 1
    opened = {index for nodes in layers[:levels] for index in nodes.tolist()}
    lines, folded = _tree_lines(model, top, opened, most_levels)
    if folded is not None:
        lines += [
            "",
            f"To see a folded branch: to_text(node={folded}), or plaintree show MODEL --node {folded}.",
            f"To see it all: to_text(levels={tree.depth}), or plaintree show MODEL --levels {tree.depth}.",
        ]
    return "\n".join(lines)


def show_text(model: Model, node: int | None = None, levels: int | None = None, rules: bool = False) -> str:
    """What `show` prints after any description of the `node`: nothing more, for a leaf."""
    if isinstance(tree := model.predictor, Tree):
        top, amounts = tree.index(node or 0), Amounts.of(model)
        if rules:
            leaves = (visit for visit in walk(tree, visits_to(tree, top)[-1]) if tree.is_leaf[visit.index])
            return "\n".join(f"[{rule.node}] {rule}" for rule in (rule_at(tree, leaf, amounts) for leaf in leaves))
        if node is not None:
            return "" if tree.is_leaf[top] else model_text(model, node, levels)
    elif rules:
        return "\n".join(f"[{line.place}] {line}" for line in lines_of(model))
    return "\n\n".join(filter(None, [model_text(model, 0, levels), _sizes_text(model)]))


def fit_text(model: Model, scores: str = "", extreme_place: str | None = None) -> str:
    """What was found and how well it holds, then the columns, the model and its sizes.

    `scores` is a table of them. `extreme_place` says where in a file the row of `tuning.extreme` stands.
    """
    rows = counted(findings.training_rows(model), "row")
    title = f"A {model.settings.model} for {findings.subject_text(model)} from {rows}: {findings.size_text(model)}."
    sentences = [title, *findings.what_drives(model), *findings.how_it_holds(model)]
    sentences += findings.extreme_row(model, extreme_place)
    parts = ["\n".join(map(_paragraph, sentences)), scores, _columns_text(model), _top_text(model), _sizes_text(model)]
    return "\n\n".join(filter(None, parts))


def _paragraph(text: str) -> str:
    return textwrap.fill(text, SCREEN_WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _tree_lines(
    model: Model, top: int, opened: Collection[int], most_levels: int | None
) -> tuple[list[str], int | None]:
    """The nodes from `top` down through the `opened` ones, and the number of the first that is left folded."""
    tree, amounts = model.tree, Amounts.of(model)
    n_leaves = tree.summed_up(tree.is_leaf.astype(np.int64))
    lines: list[str] = []
    first_folded = None
    waiting = [(visits_to(tree, top)[-1], "", "")]
    while waiting:
        visit, lead, indent = waiting.pop()
        rule, is_leaf = rule_at(tree, visit, amounts), tree.is_leaf[visit.index]
        if len(tree) == 1:
            label, joint = "always", " "
        else:
            label = visit.branch.text(most_levels) if visit.branch else "all rows"
            label = rule.premise(most_levels) if visit.index == top and top else label
            joint = " -> " if is_leaf else ": "
        tail = f"{joint}{rule.value_text} ({rule.evidence})"
        if rule.node in tree.given:
            tail += " [leaf given]" if is_leaf else " [split given]"
        is_open = not is_leaf and visit.index in opened
        if is_open:
            left, right = visit.children(tree)
            waiting += [(right, indent + "`- ", indent + "   "), (left, indent + "|- ", indent + "|  ")]
        elif not is_leaf:
            tail += f" ... {counted(n_leaves.item(visit.index), 'leaf')} folded"
            first_folded = rule.node if first_folded is None else first_folded
        rail = indent + ("|" if is_open else " ") + "     "
        lines += wrapped(label, SCREEN_WIDTH, f"{lead}[{rule.node}] ", rail)
        lines[-1] += tail
        lines += [rail + line for line in rule.formula.lines()] if rule.formula else []
    return lines, first_folded


def _top_text(model: Model) -> str:
    """As much of the model as a screen has room for."""
    if not model.predictor.used:
        return ""
    if not isinstance(tree := model.predictor, Tree):
        lines = lines_of(model)
        rest = "\nplaintree show MODEL prints every line." * (len(lines) > _FIT_LINES)
        return lines.text(_FIT_LEVELS, _FIT_LINES) + rest
    n_leaves = len(tree.leaves)
    room = _FIT_WHOLE_LEAVES if n_leaves <= _FIT_WHOLE_LEAVES else _FIT_FOLDED_LEAVES
    if tree.formulas is not None:  # Each term takes a line.
        room //= 2
    text, folded = _tree_lines(model, 0, strongest_splits(tree, room), _FIT_LEVELS)
    if folded is not None:
        text.append(f"plaintree show MODEL prints more, and --node {folded} a folded branch.")
    if n_leaves > findings.MOST_READABLE_LEAVES and model.tuning and model.settings.max_leaf_nodes is None:
        text.append(f"{n_leaves:,} leaves are many to read. A scorecard may be shorter: try --model scorecard.")
    return "\n".join(text)


def _columns_text(model: Model) -> str:
    ranked = findings.drivers(model)
    rows = [["column", "kind", "importance", ""]]
    for column, share in ranked[:_FIT_COLUMNS]:
        details = [counted(len(column.levels), "level")] * bool(column.levels)
        details += ["ordered"] * column.ordered + ["rare ones pooled"] * column.has_other
        rows.append(
            [name_text(column), column.kind, share_text(share), ", ".join(details + ["has gaps"] * column.has_gaps)]
        )
    used = {driver.column.name for driver in ranked}
    unused = [column for column in model.inputs if column.name not in used]
    lines = aligned(rows, "<<><") if ranked else []
    for title, columns in (("Also used", [driver.column for driver in ranked[_FIT_COLUMNS:]]), ("Not used", unused)):
        if columns:
            lines.append(_paragraph(f"{title}: {_by_kind(columns)}."))
    return "\n".join(lines)


def _by_kind(columns: list[Column]) -> str:
    """As in `area, age and 12 more (numeric); sold (date)`."""
    groups = []
    for kind in dict.fromkeys(column.kind for column in columns):
        alike = [column for column in columns if column.kind == kind]
        named = [each for place, each in enumerate(alike) if place < _UNUSED_NAMED or _was_guessed(each)][:MOST_PRINTED]
        more = f" and {len(alike) - len(named):,} more" * (len(named) < len(alike))
        groups.append(f"{', '.join(map(name_text, named))}{more} ({'ignored' if kind == 'ignore' else kind})")
    return "; ".join(groups)


def _was_guessed(column: Column) -> bool:
    """Whether a reader might have expected another kind: anything but bare numbers, and labels that are words."""
    if column.kind == "categorical":
        return any(str(level)[:1].isdigit() for level in column.levels[:MOST_LISTED])
    return column.kind != "numeric" or bool(column.spelling and column.spelling.unit)


def _sizes_text(model: Model) -> str:
    """What a smaller or larger model would cost, on rows that it had not seen."""
    if (tuning := model.tuning) is None:
        return ""
    evenly = np.linspace(0, len(tuning.sizes) - 1, _MOST_SIZES).round()
    sizes = [size for place, size in enumerate(tuning.sizes) if place in evenly or size == tuning.chosen]
    rows = [
        [
            "",
            plural(tuning.unit),
            *(f"[{each.size:,}]" if each == tuning.chosen else f"{each.size:,}" for each in sizes),
        ],
        ["", tuning.metric, *(findings.error_text(model, tuning.metric, each.error) for each in sizes)],
        ["", tuning.score_name, *(f"{each.score:z.3f}" for each in sizes)],
    ]
    heading = f"Size against error on unseen rows, by {tuning.method}, with the [chosen] size:"
    return "\n".join([_paragraph(heading), *aligned(rows, "<<" + ">" * len(sizes))])
