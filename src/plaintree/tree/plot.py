"""A picture of a tree, from the root on the left to a column of leaves on the right.

Each leaf has a row of its own, and each label sits over its branch, within the rows of its subtree and to
the left of it. So nothing can overlap. Lengths are in points.
"""

import textwrap
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path

from plaintree.model.amounts import name_text, share_text
from plaintree.model.fitted import Model
from plaintree.text import MOST_PRINTED, counted
from plaintree.tree.model import tree_of
from plaintree.tree.outline import RAMP, colour_range, scale_ends, shades, shortened, strongest_splits
from plaintree.tree.rules import ROOT, Branch, Visit, rule_at
from plaintree.views.drawing import EDGE, INK, LINE, MARGIN, MUTED, TITLE_SIZE, broken, sheet, width_of, write
from plaintree.views.findings import subject_text

#: A tree within these limits is drawn whole. Any other is folded to what suits a slide.
_WHOLE_LEAVES, _WHOLE_DEPTH = 32, 12
_FOLDED_LEAVES, _FOLDED_DEPTH = 14, 5
#: Characters in one of a label's two lines. A set that needs more goes to the key under the tree.
_LABEL_WIDTH = 28
_HEADER, _BEND, _THICKEST, _PILL, _INNER_PILL, _SMALL = 66.0, 20.0, 14.0, 17.0, 26.0, 7.5
#: Above this place on the colour scale, text is white.
_DARK = 0.66
_COLOURS = LinearSegmentedColormap.from_list("plaintree", RAMP)


@dataclass
class _Place:
    """Where a node's pill starts, and what is written on and before it."""

    label: str
    value: str
    note: str  # an inner node's share, or all that is said beside a leaf
    thickness: float
    is_open: bool
    x: float = 0.0
    y: float = 0.0
    width: float = 0.0


class _Layout:
    def __init__(self, model: Model) -> None:
        self.tree, self.amounts = tree_of(model), model.amounts
        tree = self.tree
        is_small = len(tree.leaves) <= _WHOLE_LEAVES and tree.depth <= _WHOLE_DEPTH
        limits = (_WHOLE_LEAVES, _WHOLE_DEPTH) if is_small else (_FOLDED_LEAVES, _FOLDED_DEPTH)
        self._opened, self._n_leaves = strongest_splits(tree, *limits), tree.summed_up(tree.is_leaf.astype(np.int64))
        self.key: dict[str, str] = {}  # the name of each long set, by its text
        self.ends: list[int] = []  # the nodes at which the drawing ends, from the top down
        self.places = {0: self._place(ROOT)}
        self.places[0].x = MARGIN
        self._arrange(ROOT)
        last = [self.places[index] for index in self.ends]
        x, width = max(place.x for place in last), max(place.width for place in last)
        for place in last:
            place.x, place.width = x, width
        self.right = x + width + 8 + max(width_of(place.note) for place in last)
        self.bottom = last[-1].y + _PILL / 2

    def _arrange(self, visit: Visit) -> None:
        place = self.places[visit.index]
        if not place.is_open:
            above = place.thickness / 2 + LINE * (place.label.count("\n") + 1)
            place.y = (self.places[self.ends[-1]].y + _PILL / 2 if self.ends else _HEADER) + above + 5
            self.ends.append(visit.index)
            return
        children = visit.children(self.tree)
        below = [self.places.setdefault(child.index, self._place(child)) for child in children]
        reach = place.width + _BEND + max(width_of(each.label) for each in below) + 10
        for child, each in zip(children, below, strict=True):
            each.x = place.x + reach
            self._arrange(child)
        place.y = (below[0].y + below[1].y) / 2

    def _place(self, visit: Visit) -> _Place:
        tree, index = self.tree, visit.index
        rule, share = rule_at(tree, visit, self.amounts), tree.n_rows.item(index) / tree.n_rows.item(0)
        value, notes = rule.value_text, [share_text(share)]
        if index not in self._opened:
            notes.append(rule.evidence)
            if not tree.is_leaf[index]:
                notes.append(f"{counted(self._n_leaves.item(index), 'leaf')} folded")
            elif rule.formula:
                notes.append(f"linear in {', '.join(name_text(term.column) for term in rule.formula.terms)}")
            elif not index:
                value = f"always {value}"
        notes += ["given"] * (rule.node in tree.given)
        note = textwrap.fill("  ·  ".join(notes), 84, max_lines=1, placeholder=" …")
        label = self._label(visit.branch) if visit.branch else ""
        place = _Place(label, value, note, max(0.8, _THICKEST * share), index in self._opened)
        place.width = max(width_of(value, "bold"), width_of(note, size=_SMALL) * place.is_open) + 12
        return place

    def _label(self, branch: Branch) -> str:
        column, phrase = branch.test.column, branch.phrase(MOST_PRINTED)
        name = name_text(column)
        test, brace, levels = phrase.comparison.removeprefix(name).partition("{")
        is_set = test in (" in ", " not in ")
        if is_set and len(_lines(shortened(phrase.text(), column), _LABEL_WIDTH)) > 2:
            turn, letter = divmod(len(self.key), len(ascii_uppercase))
            letters = self.key.setdefault(brace + levels, ascii_uppercase[letter] * (turn + 1))
            phrase = phrase._replace(comparison=f"{name}{test}set\xa0{letters}")
        label = shortened(phrase.text(), column)
        for width in range(_LABEL_WIDTH, 3 * _LABEL_WIDTH, 4):
            if len(lines := _lines(label, width)) <= 2:
                return "\n".join(lines)
        return textwrap.fill(label, 3 * _LABEL_WIDTH, max_lines=2, placeholder="…")


def plot_tree(model: Model) -> Figure:
    """In a large tree, the subtrees that explain least are folded."""
    tree, layout = tree_of(model), _Layout(model)
    ends = np.array(layout.ends)
    title = textwrap.fill(subject_text(model), 70, max_lines=1, placeholder="…")
    subtitle, scale = _subtitle(model, len(ends)), scale_ends(tree, ends, layout.amounts)
    heading = max(width_of(title, "bold", TITLE_SIZE), width_of(subtitle))
    width = max(layout.right, MARGIN + heading + (_scale_width(*scale) + 30 if scale else 0)) + MARGIN
    key = [line for text, name in layout.key.items() for line in broken(f"Set {name}: {text}", width - 2 * MARGIN)]

    figure, axes = sheet(width, layout.bottom + (LINE + 2) * (len(key) + bool(key)) + MARGIN)
    write(axes, MARGIN, MARGIN + 4, title, weight="bold", size=TITLE_SIZE)
    write(axes, MARGIN, MARGIN + 22, subtitle, MUTED)
    if scale:
        _draw_scale(axes, width - MARGIN, *scale)
    node_shades = shades(tree.value[list(layout.places)], *colour_range(tree, ends))
    for (index, place), shade in zip(layout.places.items(), node_shades, strict=True):
        if index:
            parent = tree.parent.item(index)
            _draw_branch(axes, place, layout.places[parent], index != tree.left[parent])
        _draw_pill(axes, place, shade)
    for row, line in enumerate(key):
        write(axes, MARGIN, layout.bottom + (LINE + 2) * (row + 1.7), line, MUTED)
    return figure


def _lines(label: str, width: int) -> list[str]:
    return textwrap.wrap(label, width, break_on_hyphens=False)


def _subtitle(model: Model, n_ends: int) -> str:
    tree = tree_of(model)
    parts = [counted(len(tree.leaves), "leaf") + f", folded to {n_ends}" * (n_ends < len(tree.leaves))]
    if tree.formulas is not None:
        parts.append("a leaf shows its formula's typical value")
    if n_ends > 1:
        parts.append(f"shares and line widths are of {counted(tree.n_rows.item(0), 'training row')}")
    return "  ·  ".join(parts)


def _draw_pill(axes: Any, place: _Place, shade: float) -> None:
    height, ink = _INNER_PILL if place.is_open else _PILL, "white" if shade > _DARK else INK
    style: dict[str, Any] = {"fc": _COLOURS(shade), "ec": f"{INK}30", "lw": 0.6, "zorder": 2}
    corner, right = (place.x, place.y - height / 2), place.x + place.width
    axes.add_patch(FancyBboxPatch(corner, place.width, height, "round,pad=0,rounding_size=4", **style))
    if place.is_open:
        write(axes, place.x + place.width / 2, place.y - 5, place.value, ink, weight="bold", ha="center")
        write(axes, place.x + place.width / 2, place.y + 6, place.note, ink, size=_SMALL, ha="center")
    else:
        write(axes, right - 6, place.y, place.value, ink, weight="bold", ha="right")
        write(axes, right + 8, place.y, place.note, MUTED)


def _draw_branch(axes: Any, place: _Place, parent: _Place, right: bool) -> None:
    # The two branches leave side by side, and together are as thick as the one that arrived.
    x, y = parent.x + parent.width, parent.y + (right - 0.5) * (parent.thickness - place.thickness)
    points = [(x, y), (x + _BEND / 2, y), (x + _BEND / 2, place.y), (x + _BEND, place.y), (place.x, place.y)]
    path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3, Path.LINETO])
    axes.add_patch(PathPatch(path, fill=False, ec=EDGE, lw=place.thickness, capstyle="butt"))
    write(axes, x + _BEND + 2, place.y - place.thickness / 2 - 1.5, place.label, va="bottom")


def _scale_width(low: str, high: str) -> float:
    return max(140, width_of(f"{low}    {high}"))


def _draw_scale(axes: Any, right: float, low: str, high: str) -> None:
    edges, band = np.linspace(right - _scale_width(low, high), right, 71), [MARGIN + 3, MARGIN + 11]
    axes.pcolormesh(edges, band, [np.arange(70)], cmap=_COLOURS, edgecolors="face", lw=0.3)
    write(axes, edges[0], MARGIN + 22, low, MUTED)
    write(axes, right, MARGIN + 22, high, MUTED, ha="right")
