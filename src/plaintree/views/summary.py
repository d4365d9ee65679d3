"""What the report's scripts are given: the tree, and summaries of data. Never a row."""

import math
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.losses import loss_of
from plaintree.model.columns import Column, show_level
from plaintree.model.fitted import Model
from plaintree.model.rules import Levels, condition_text, formula_of, walk
from plaintree.model.tree import BARS, Tree
from plaintree.text import printable
from plaintree.views.outline import RAMP, branch_label, colour_range, scale_ends, shades

#: A condition lists this many levels when it is folded and when it is not, and counts the rest.
_FEW_LEVELS, MOST_LEVELS = 3, 100
COVERAGES = (0.5, 0.8, 0.9, 0.95, 0.99)
_CELLS = 30


def model_summary(model: Model) -> dict[str, Any]:
    """Lists have one entry a node, by index. Infinite numbers become null."""
    tree = model.tree
    low, high = colour_range(tree, tree.leaves)
    heights = np.ceil(9 * tree.histogram / np.maximum(tree.histogram.max(axis=1, keepdims=True), 1))
    multipliers = {}
    if model.calibration:
        for coverage in COVERAGES:
            with suppress(PlaintreeError):  # Too few held-out rows for this coverage.
                multipliers[str(coverage)] = model.calibration.reach(coverage).above[0] / (
                    model.calibration.noise[0] or 1
                )
    return {
        "columns": [_column(tree.columns[place]) for place in tree.used],
        "slot": np.searchsorted(tree.used, tree.column).tolist(),
        **{name: getattr(tree, name).tolist() for name in ("number", "left", "threshold", "value", "n_rows")},
        "missing_right": tree.missing_right.astype(int).tolist(),
        "set_start": tree.set_start.tolist(),
        "set_codes": tree.set_codes.tolist(),
        "value_text": list(map(tree.show_value, tree.value.tolist())),
        "plain": None if np.array_equal(tree.plain, tree.value) else tree.plain.tolist(),
        "statistic": loss_of(model.settings).statistic,
        "spread": tree.spread.item(0),
        "bars": (heights + ord("0")).astype(np.uint8).tobytes().decode(),
        "n_bars": BARS,
        "target_range": [float(end) for end in tree.target_range],
        "ramp": RAMP,
        "shade": (100 * shades(tree.value, low, high)).round().astype(int).tolist(),
        "scale_ends": scale_ends(tree, tree.leaves),
        "formulas": _formulas(tree),
        "multipliers": multipliers,
        "noise": model.calibration and model.calibration.noise.tolist(),
        "least": model.calibration and model.calibration.floor,
        "tuning": model.tuning and model.tuning.as_dict(),
        **_conditions(tree),
    }


def agreement(actual: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """Counts of rows on a square grid of actual by predicted value. The outer cells take in the extremes."""
    ends = np.quantile([actual, predicted], [0.002, 0.998], axis=1, method="nearest")
    low, high = float(ends.min()), float(ends.max())
    if low == high:
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    step = 10.0 ** math.floor(math.log10(high - low) - 1)  # Round ends give away no row's own value.
    low, high = math.floor(low / step) * step, math.ceil(high / step) * step
    across, up = (np.clip((x - low) / (high - low) * _CELLS, 0, _CELLS - 1).astype(int) for x in (actual, predicted))
    counts = np.bincount(across * _CELLS + up, minlength=_CELLS**2)
    return {"low": low, "high": high, "counts": counts.reshape(_CELLS, _CELLS).tolist()}


def _column(column: Column) -> dict[str, Any]:
    # Levels travel as text, since JavaScript would round a long whole number.
    levels = list(map(str, column.levels))
    shown = {code: text for code, level in enumerate(column.levels) if (text := show_level(level)) != levels[code]}
    return {
        "name": printable(column.name),
        "kind": column.kind,
        "ordered": column.ordered,
        "zoned": column.zoned,
        "level_type": column.level_type,
        "levels": [level.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace") for level in levels],
        "shown": shown,
    }


def _conditions(tree: Tree) -> dict[str, Any]:
    """For each node, its branch and its merged condition on the branch's column.

    A rule is the last such condition for each column on its path, so the page grows with the nodes alone.
    """
    labels, texts, gaps, folded = ["all rows"] * len(tree), [""] * len(tree), [0] * len(tree), {}
    for index, conditions in islice(walk(tree), 1, None):
        merged = conditions[tree.columns[tree.column.item(tree.parent.item(index))].name]
        labels[index], texts[index] = (branch_label(tree, index, merged, 46), condition_text(merged, MOST_LEVELS))
        if merged.missing and not merged.column.has_gaps:
            gaps[index] = int(condition_text(merged, MOST_LEVELS, gap=True) != texts[index])
        if isinstance(merged, Levels) and len(merged.codes) > _FEW_LEVELS + 1:
            folded[index] = condition_text(merged, _FEW_LEVELS)
    return {"label": labels, "condition": texts, "folded": folded, "unsaid_gap": gaps}


def _formulas(tree: Tree) -> dict[int, Any]:
    slots = {tree.columns[place].name: slot for slot, place in enumerate(tree.used)}
    return {
        index: {
            "text": formula.text(),
            "intercept": formula.intercept,
            "terms": [(slots[t.column.name], t.slope, t.low, t.high, t.fill) for t in formula.terms],
            "bounds": (formula.floor, formula.ceiling),
        }
        for index in tree.leaves.tolist()
        if (formula := formula_of(tree, index))
    }
