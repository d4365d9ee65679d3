"""A picture of a tree, from the root on the left to a column of leaves on the right.

Each leaf has a row of its own, and each label sits over its branch, within the rows of its subtree and to
the left of it. So nothing can overlap. Lengths are in points.
"""

import heapq
import io
import textwrap
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.patches import Circle, FancyBboxPatch, PathPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from plaintree.errors import PlaintreeError
from plaintree.fit.losses import loss_of
from plaintree.model.fitted import Model
from plaintree.model.rules import formula_of, rule_of
from plaintree.model.tree import Tree
from plaintree.text import counted, printable
from plaintree.views.outline import RAMP, branch_label, colour_range, scale_ends, shades

MOST_LEAVES, DEEPEST = 32, 12
_INK, _MUTED, _EDGE = "#1c2430", "#5f6b7a", "#ccd3dc"
_SIZE, _LINE, _LABEL_WIDTH = 9.0, 11.0, 36
_MARGIN, _HEADER, _BEND, _THICKEST, _PILL = 22.0, 66.0, 24.0, 14.0, 17.0
_COLOURS = LinearSegmentedColormap.from_list("plaintree", RAMP)
#: For the scripts that DejaVu Sans lacks, where they are installed.
_FALLBACKS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "Hiragino Sans"),
    *("Arial Unicode MS", "Nirmala UI", "Leelawadee UI", "Noto Sans Devanagari", "Noto Sans Thai"),
)


class TreeFigure(Figure):
    """Shows itself in a notebook, which a figure does not until pyplot has been used."""

    def _repr_png_(self) -> bytes:
        return _saved(self, "png", 100)


@dataclass
class _Place:
    label: str
    thickness: float
    x: float = 0.0
    y: float = 0.0


def picture(model: Model, format: str) -> bytes:
    """The plot as an "svg" or a "png" file."""
    if format not in ("svg", "png"):
        raise PlaintreeError(f"A picture is 'svg' or 'png', not {format!r}.")
    return _saved(plot(model), format, 160)


def plot(model: Model) -> Figure:
    """Up to 32 leaves and 12 levels are drawn; the subtrees that explain least are folded."""
    tree = model.tree
    opened = _unfolded(tree)
    places, ends = _layout(tree, opened)
    always = "always " * (len(tree) == 1 and not tree.used)
    values = {index: always + tree.show_value(tree.value[index]) for index in ends}
    n_leaves = tree.summed_up(tree.is_leaf.astype(np.int64))
    notes = {index: _note(tree, index, n_leaves.item(index)) for index in ends}
    pill_x, pill_width = places[ends[0]].x, max(_width(text, "bold") for text in values.values()) + 14
    title = textwrap.fill(printable(model.target.name), 60, max_lines=1, placeholder="…")
    subtitle = _subtitle(model, len(ends))
    scale = scale_ends(tree, np.array(ends))
    heading = _MARGIN + max(_width(title, "bold", 14), _width(subtitle)) + (_legend_width(*scale) + 30 if scale else 0)
    width = max(pill_x + pill_width + 8 + max(map(_width, notes.values())), heading) + _MARGIN
    height = places[ends[-1]].y + _PILL / 2 + _MARGIN

    figure = TreeFigure((width / 72, height / 72), facecolor="white")
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    _write(axes, _MARGIN, _MARGIN + 4, title, weight="bold", size=14)
    _write(axes, _MARGIN, _MARGIN + 22, subtitle, _MUTED)
    low, high = colour_range(tree, np.array(ends))
    if scale:
        _legend(axes, width - _MARGIN, *scale)
    for (index, place), shade in zip(places.items(), shades(tree.value[list(places)], low, high), strict=True):
        _branch(axes, place, places.get(tree.parent[index]), index % 2 == 0)
        if index in opened:
            radius = max(3.5, place.thickness / 2 + 1.5)
            axes.add_patch(Circle((place.x, place.y), radius, fc=_COLOURS(shade), ec=_MUTED, lw=0.6, zorder=2))
            continue
        corner = (pill_x, place.y - _PILL / 2)
        style = {"fc": _COLOURS(shade), "ec": "#1c243030", "lw": 0.6, "zorder": 2}
        axes.add_patch(FancyBboxPatch(corner, pill_width, _PILL, "round,pad=0,rounding_size=4", **style))
        ink = "white" if shade > 0.66 else _INK
        _write(axes, pill_x + pill_width - 7, place.y, values[index], ink, weight="bold", ha="right")
        _write(axes, pill_x + pill_width + 8, place.y, notes[index], _MUTED)
    return figure


def _unfolded(tree: Tree) -> set[int]:
    """The splits to draw: greedily, those with the most gain at or below them."""
    below = tree.summed_up(tree.gain)
    opened: set[int] = set()
    waiting = [(0.0, 0, 0)]
    while waiting and len(opened) < MOST_LEAVES - 1:
        _, index, depth = heapq.heappop(waiting)
        if (left := tree.left.item(index)) >= 0 and depth < DEEPEST:
            opened.add(index)
            for child in (left, left + 1):
                heapq.heappush(waiting, (-below.item(child), child, depth + 1))
    return opened


def _layout(tree: Tree, opened: set[int]) -> tuple[dict[int, _Place], list[int]]:
    """The place of each drawn node, and the nodes at which the drawing ends, from the top down."""
    label = counted(tree.n_rows.item(0), "row") if opened else ""
    places = {0: _Place(label, _THICKEST * bool(opened), _MARGIN + (_width(label) + 14) * bool(opened))}
    ends: list[int] = []

    def visit(index: int) -> None:
        place = places[index]
        if index not in opened:
            above = place.thickness / 2 + _LINE * (place.label.count("\n") + 1)
            place.y = (places[ends[-1]].y + _PILL / 2 if ends else _HEADER) + above + 5
            ends.append(index)
            return
        children = (tree.left.item(index), tree.left.item(index) + 1)
        for child in children:
            share = tree.n_rows[child] / tree.n_rows[0]
            places[child] = _Place(_label(tree, child), max(0.8, _THICKEST * share))
        reach = _BEND + max(_width(places[child].label) for child in children) + 14
        for child in children:
            places[child].x = place.x + reach
            visit(child)
        place.y = (places[children[0]].y + places[children[1]].y) / 2

    visit(0)
    right = max(places[index].x for index in ends)
    for index in ends:
        places[index].x = right
    return places, ends


def _label(tree: Tree, index: int) -> str:
    column = tree.columns[tree.column[tree.parent[index]]]
    merged = next(each for each in rule_of(tree, index).conditions if each.column is column)
    label = branch_label(tree, index, merged, 2 * _LABEL_WIDTH)
    for width in range(_LABEL_WIDTH, 2 * _LABEL_WIDTH, 4):
        if len(lines := textwrap.wrap(label, width, break_on_hyphens=False)) <= 2:
            return "\n".join(lines)
    return textwrap.fill(label, 2 * _LABEL_WIDTH, max_lines=2, placeholder="…")


def _note(tree: Tree, index: int, n_leaves: int) -> str:
    rows = counted(tree.n_rows.item(index), "row")
    if not tree.is_leaf[index]:
        return f"{rows}  ·  {counted(n_leaves, 'leaf')} folded"
    if formula := formula_of(tree, index):
        names = ", ".join(printable(term.column.name) for term in formula.terms)
        return textwrap.fill(f"{rows}  ·  linear in {names}", 72, max_lines=1, placeholder=" …")
    return rows


def _subtitle(model: Model, n_ends: int) -> str:
    tree = model.tree
    parts = [counted(len(tree.leaves), "leaf") + f", folded to {n_ends}" * (n_ends < len(tree.leaves))]
    if tree.formulas is not None:
        parts.append("each shows the mean of its formula")
    elif loss_of(model.settings).statistic != "mean":
        parts.append(f"predicting the {loss_of(model.settings).statistic}")
    return "  ·  ".join(parts + ["line width shows rows"] * (n_ends > 1))


def _branch(axes: Any, place: _Place, parent: _Place | None, right: bool) -> None:
    start = parent.x + _BEND if parent else _MARGIN
    points, moves = [(start, place.y)], [Path.MOVETO]
    if parent:
        # The two branches leave side by side, and together are as thick as the one that arrived.
        y, middle = parent.y + (right - 0.5) * (parent.thickness - place.thickness), parent.x + _BEND / 2
        points, moves = [(parent.x, y), (middle, y), (middle, place.y), *points], moves + [Path.CURVE4] * 3
    path = Path([*points, (place.x, place.y)], [*moves, Path.LINETO])
    axes.add_patch(PathPatch(path, fill=False, ec=_EDGE, lw=place.thickness, capstyle="butt"))
    if place.label:
        _write(axes, start + 2 * bool(parent), place.y - place.thickness / 2 - 1.5, place.label, va="bottom")


def _legend_width(low: str, high: str) -> float:
    return max(140, _width(f"{low}    {high}"))


def _legend(axes: Any, right: float, low: str, high: str) -> None:
    edges, band = np.linspace(right - _legend_width(low, high), right, 71), [_MARGIN + 3, _MARGIN + 11]
    axes.pcolormesh(edges, band, [np.arange(70)], cmap=_COLOURS, edgecolors="face", lw=0.3)
    _write(axes, edges[0], _MARGIN + 22, low, _MUTED)
    _write(axes, right, _MARGIN + 22, high, _MUTED, ha="right")


@cache
def _font(weight: str, size: float) -> FontProperties:
    installed = {font.name for font in fontManager.ttflist}
    family = ["DejaVu Sans", *(name for name in _FALLBACKS if name in installed), "sans-serif"]
    return FontProperties(family=family, weight=weight, size=size)


def _width(text: str, weight: str = "normal", size: float = _SIZE) -> float:
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, _font(weight, size), ismath=False)[0] for line in text.split("\n"))


def _write(
    axes: Any, x: float, y: float, text: str, ink: str = _INK, weight: str = "normal", size: float = _SIZE, **align: str
) -> None:
    """Users' text is never read as mathematics or TeX."""
    align = {"va": "center_baseline", **align}
    axes.text(x, y, text, color=ink, fontproperties=_font(weight, size), parse_math=False, usetex=False, **align)


def _saved(figure: Figure, format: str, dpi: int) -> bytes:
    file = io.BytesIO()
    # Text stays text in an SVG, and the same tree gives the same bytes.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "plaintree"}):
        figure.savefig(file, format=format, dpi=dpi, metadata={"Date": None} if format == "svg" else None)
    return file.getvalue()
