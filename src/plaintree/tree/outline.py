"""What the views of a tree share: which splits to show first, and the colour scale."""

import heapq

import numpy as np

from plaintree.model.amounts import Amounts, name_text
from plaintree.model.columns import Column
from plaintree.model.settings import DEEPEST
from plaintree.tree.model import Tree

#: From low values to high ones. Lightness falls steadily, so the order survives grey print.
RAMP = ("#f3f6d9", "#b5dfc0", "#62b8c2", "#2f7fb5", "#233f85")
_LONGEST_NAME = 40


def shortened(label: str, column: Column) -> str:
    """A very long name loses its middle, so that the comparison after it stays in sight."""
    name, ends = name_text(column), _LONGEST_NAME // 2
    return label.replace(name, f"{name[:ends]}…{name[1 - ends :]}", 1) if len(name) > _LONGEST_NAME else label


def strongest_splits(tree: Tree, most_leaves: int, deepest: int = DEEPEST) -> set[int]:
    """The indexes of the splits to show: the user's own, then greedily those with the most gain at or below them."""
    below = tree.summed_up(tree.gain + np.isin(tree.number, list(tree.given)))
    opened: set[int] = set()
    waiting = [(0.0, 0, 0)]
    while waiting and len(opened) < most_leaves - 1:
        _, index, depth = heapq.heappop(waiting)
        if (left := tree.left.item(index)) >= 0 and depth < deepest:
            opened.add(index)
            for child in (left, left + 1):
                heapq.heappush(waiting, (-below.item(child), child, depth + 1))
    return opened


def colour_range(tree: Tree, nodes: np.ndarray) -> tuple[float, float]:
    """The values at the ends of the scale. A few rows with extreme values do not flatten the rest."""
    values = tree.value[nodes]
    low, high = np.quantile(values, [0.01, 0.99], weights=tree.n_rows[nodes], method="inverted_cdf")
    return (float(low), float(high)) if low < high else (float(values.min()), float(values.max()))


def scale_ends(tree: Tree, nodes: np.ndarray, amounts: Amounts) -> list[str]:
    """The two ends of the scale as text, or nothing where all values are the same."""
    (low, high), values = colour_range(tree, nodes), tree.value[nodes]
    marks = ("≤ " if values.min() < low else "", "≥ " if values.max() > high else "")
    return [marks[0] + amounts.value(low), marks[1] + amounts.value(high)] if low < high else []


def shades(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Each value's place on the scale, from 0 to 1."""
    return np.clip((values - low) / (high - low), 0, 1) if low < high else np.full(len(values), 0.5)
