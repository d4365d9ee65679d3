"""A tree as text, and its part of the report."""

import base64
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.amounts import name_text, share_text
from plaintree.model.conditions import limits_text, step_text
from plaintree.model.fitted import Model
from plaintree.table.predictions import Predictions
from plaintree.text import MOST_LISTED, SCREEN_WIDTH, counted, wrapped
from plaintree.tree.model import BARS, tree_of
from plaintree.tree.outline import RAMP, colour_range, scale_ends, shades, shortened, strongest_splits
from plaintree.tree.rules import Rule, rule_at, rule_of, rules_of, visits_to, walk
from plaintree.views.view import FIT_LEVELS, LEAST_GROUP, LEVELS_IN_A_SENTENCE, Slots, View, condition_wording

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

#: A tree of more leaves no longer fits on a page.
_MOST_READABLE_LEAVES = 64
#: What `fit` prints, so as to stay on one screen: a whole tree, or one that is folded.
_FIT_WHOLE_LEAVES, _FIT_FOLDED_LEAVES = 16, 10
#: A node's card in the report lists as many levels as fit in so many characters, and at least two.
_CARD_LEVELS, _CARD_LENGTH = (8, 4, 2), 90
#: A notebook saves each display in its file, so a larger tree is shown there as a picture.
NOTEBOOK_NODES = 10_000


class TreeView(View):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.tree, self.amounts = tree_of(model), model.amounts

    def text(self, node: int = 0, levels: int | None = None) -> str:
        """By default a large tree folds, and so do long sets."""
        tree, top = self.tree, self.tree.index(node)
        if levels is not None and (not isinstance(levels, (int, np.integer)) or levels < 0):
            raise PlaintreeError(f"levels must be a whole number of at least 0, not {levels!r}.")
        most_levels, under = MOST_LISTED if levels is None else None, tree.under(top)
        layers = [nodes for layer in tree.layers if len(nodes := layer.start + np.flatnonzero(under[layer]))]
        if levels is None:
            sizes, most = np.cumsum(list(map(len, layers))), _MOST_READABLE_LEAVES
            levels = len(sizes) if sizes[-1] < 2 * most else int(np.searchsorted(sizes, most, "left")) - 1
        opened = {index for nodes in layers[:levels] for index in nodes.tolist()}
        lines, folded = self._lines(top, opened, most_levels)
        if folded is not None:
            lines += [
                "",
                f"To see a folded branch: to_text(node={folded}), or plaintree show MODEL --node {folded}.",
                f"To see it all: to_text(levels={tree.depth}), or plaintree show MODEL --levels {tree.depth}.",
            ]
        return "\n".join(lines)

    def listing(self, node: int = 0) -> str:
        tree, top = self.tree, visits_to(self.tree, self.tree.index(node))[-1]
        rules = (rule_at(tree, visit, self.amounts) for visit in walk(tree, top) if tree.is_leaf[visit.index])
        return "\n".join(f"[{rule.node}] {rule}" for rule in rules)

    def top_text(self) -> str:
        n_leaves = self.tree.size
        room = _FIT_WHOLE_LEAVES if n_leaves <= _FIT_WHOLE_LEAVES else _FIT_FOLDED_LEAVES
        if self.tree.formulas is not None:  # Each term takes a line.
            room //= 2
        text, folded = self._lines(0, strongest_splits(self.tree, room), FIT_LEVELS)
        if folded is not None:
            text.append(f"plaintree show MODEL prints more, and --node {folded} a folded branch.")
        if n_leaves > _MOST_READABLE_LEAVES and self.model.tuning and self.model.settings.max_leaf_nodes is None:
            text.append(f"{n_leaves:,} leaves are many to read. A scorecard may be shorter: try --model scorecard.")
        return "\n".join(text)

    def extremes(self) -> list[str]:
        tree = self.tree
        groups = np.flatnonzero(tree.n_rows >= LEAST_GROUP * tree.n_rows[0])[1:]
        if len(groups) < 2:
            groups = tree.leaves
        if np.ptp(values := tree.value[groups]) == 0:
            return []
        rules = {
            "Highest": rule_of(self.model, groups.item(values.argmax())),
            "Lowest": rule_of(self.model, groups.item(values.argmin())),
        }
        return [
            f"{word}: {rule.amounts.value(rule.value)} where {rule.premise(LEVELS_IN_A_SENTENCE)} "
            f"({share_text(rule.n_rows / tree.n_rows[0])} of rows)."
            for word, rule in rules.items()
        ]

    def reasons(self, predictions: Predictions) -> "list[pl.Series]":
        import polars as pl

        nodes = pl.Series("node", self.tree.number[predictions.leaves])
        premises = {rule.node: rule.premise() for rule in rules_of(self.model)}
        return [nodes, nodes.replace_strict(premises, return_dtype=pl.String).alias("rule")]

    def plot(self) -> "Figure":
        from plaintree.tree.plot import plot_tree

        return plot_tree(self.model)

    def notebook_stand_in(self) -> str | None:
        if len(self.tree) <= NOTEBOOK_NODES:
            return None
        from plaintree.views.drawing import picture

        return (
            f'<img alt="The top of the tree" style="max-width:100%" src="data:image/svg+xml;base64,'
            f'{base64.b64encode(picture(self.model, "svg")).decode()}">'
            "<p>This tree is large. Write <code>to_html()</code> to a file for the whole report.</p>"
        )

    def script_data(self, slots: Slots) -> dict[str, Any]:
        """Lists have one entry a node, by index.

        A node has the merged condition on its branch's column. A rule is the last such condition for each column on
        its path, so the page grows with the nodes alone.
        """
        tree, amounts = self.tree, self.amounts
        labels, values, evidence = ["all rows"] * len(tree), [""] * len(tree), {}
        wordings: list[Any] = [None] * len(tree)
        formulas = {}
        for visit in walk(tree):
            rule = rule_at(tree, visit, amounts)
            values[visit.index] = rule.value_text
            if amounts.exposed:
                evidence[visit.index] = rule.evidence
            if rule.formula:
                formulas[visit.index] = _formula(rule, slots)
            if branch := visit.branch:
                for most_levels in _CARD_LEVELS:
                    if len(label := shortened(branch.text(most_levels), branch.test.column)) <= _CARD_LENGTH:
                        break
                labels[visit.index], wordings[visit.index] = label, condition_wording(branch.met)
        heights = np.ceil(9 * tree.histogram / np.maximum(tree.histogram.max(axis=1, keepdims=True), 1))
        return {
            **{name: getattr(tree, name).tolist() for name in ("number", "left", "threshold", "value", "n_rows")},
            "slot": [slots[tree.columns[place].name] if place >= 0 else -1 for place in tree.column.tolist()],
            "missing_right": tree.missing_right.astype(int).tolist(),
            "set_start": tree.set_start.tolist(),
            "set_codes": tree.set_codes.tolist(),
            "given": sorted(map(int, tree.given)),
            "label": labels,
            "wording": wordings,
            "value_text": values,
            "evidence": evidence,
            "formulas": formulas,
            "plain": None if np.array_equal(tree.plain, tree.value) else tree.plain.tolist(),
            "bars": (heights + ord("0")).astype(np.uint8).tobytes().decode(),
            "n_bars": BARS,
            "target_ends": [amounts.value(end) for end in tree.target_range],
            "ramp": RAMP,
            "shade": (100 * shades(tree.value, *colour_range(tree, tree.leaves))).round().astype(int).tolist(),
            "scale_ends": scale_ends(tree, tree.leaves, amounts),
        }

    def _lines(self, top: int, opened: Collection[int], most_levels: int | None) -> tuple[list[str], int | None]:
        """The nodes from `top` down through the `opened` ones, and the number of the first that is left folded."""
        tree, amounts = self.tree, self.amounts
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


def _formula(rule: Rule, slots: Slots) -> dict[str, Any]:
    formula, amounts = rule.formula, rule.amounts
    assert formula is not None
    terms = [
        {
            "slot": slots[term.column.name],
            **{name: getattr(term, name) for name in ("slope", "low", "high", "fill", "per")},
            "step": f"{amounts.change(term.number)} {step_text(term.column, term.per, term.fill)}",
            "text": f"{name_text(term.column)} {term.effect(amounts)}",
        }
        for term in formula.terms
    ]
    numbers = {name: getattr(formula, name) for name in ("intercept", "typical", "floor", "ceiling")}
    return {"terms": terms, "limits": limits_text(formula.floor, formula.ceiling, amounts), **numbers}
