"""What must hold of a loaded model before any kernel sees it. A fault raises ValueError."""

import math
from typing import Any

import numpy as np

from plaintree.model.calibration import Calibration
from plaintree.model.columns import MOST_COLUMNS, MOST_LEVELS, Column
from plaintree.model.conditions import Condition, Range
from plaintree.model.dates import EARLIEST, LATEST
from plaintree.model.fitted import Model
from plaintree.model.scorecard import Scorecard
from plaintree.model.settings import DEEPEST
from plaintree.model.tree import Formulas, Tree


def require(holds: Any, fault: str) -> None:
    if not np.all(holds):
        raise ValueError(fault)


def check_columns(columns: tuple[Column, ...]) -> None:
    names = {column.name for column in columns}
    n_inputs = sum(column.part is None for column in columns)
    require(len(names) == len(columns) and 0 < n_inputs <= MOST_COLUMNS, "its columns are absent or share a name")
    for place, column in enumerate(columns):
        types = set(map(type, column.levels))
        distinct = len(column.codes) == len(column.levels) <= MOST_LEVELS
        require(distinct and (len(types) < 2 or types == {int, float}), f"{column.name!r} has inconsistent levels")
        require(column.kind == "categorical" or not (column.levels or column.ordered), f"{column.name!r} has levels")
        if column.part:
            source = column.part.source
            require(source < n_inputs <= place and columns[source].kind == "date", f"{column.name!r} has no date")


def check_model(model: Model) -> None:
    names = [column.name for column in model.inputs]
    model.settings.column_kinds(names)
    model.settings.directions(names)
    require(len(model.target.codes) == len(model.target.levels) in (0, 2), "its target has the wrong labels")
    if isinstance(model.predictor, Tree):
        _check_shape(model.predictor)
        _check_splits(model.predictor)
        if model.predictor.formulas:
            _check_formulas(model.predictor.formulas, model.columns)
    else:
        _check_scorecard(model.predictor)
    if model.calibration:
        _check_calibration(model.calibration, model)
    if horizon := model.horizon:
        kind = model.inputs[horizon.column].kind if horizon.column < len(model.inputs) else None
        require(kind == "numeric" or (kind == "date" and _are_dates(horizon.after)), "its horizon is not a time")
    require(not model.tuning or model.tuning.chosen in model.tuning.sizes, "the chosen size is not in the table")


def _check_shape(tree: Tree) -> None:
    require(tree.column < len(tree.columns), "a node's column is out of range")
    parents = tree.number[~tree.is_leaf]
    require(np.append(np.diff(tree.number) > 0, parents < 2**DEEPEST - 1), "its nodes do not form a tree")
    children = (2 * parents[:, None] + [1, 2]).ravel()
    require(np.array_equal(tree.number, np.append(0, children)), "its nodes do not form a tree")
    # After a refit, a node may have had no rows.
    require((tree.n_rows >= 0) & (tree.weight >= 0), "a node's size is negative")
    require(tree.n_rows[0] > 0 and tree.weight[0] > 0, "the tree has no rows")
    below = tree.n_rows[1::2] + tree.n_rows[2::2]
    require(tree.n_rows[~tree.is_leaf] == below, "a node's rows are not those of its children")
    require((tree.histogram >= 0).all() and tree.target_range[0] < tree.target_range[1], "a histogram is invalid")


def _check_splits(tree: Tree) -> None:
    def of_column(values: list[Any], in_leaf: Any) -> np.ndarray:
        return np.array([*values, in_leaf])[tree.column]

    kind = of_column([column.kind for column in tree.columns], "")
    by_set = of_column([column.splits_by_set for column in tree.columns], False)
    n_levels = of_column([len(column.levels) for column in tree.columns], 0)
    threshold, sizes = tree.threshold, np.diff(tree.set_start)
    has_threshold = np.isfinite(threshold)
    require(kind != "ignore", "a node splits on an ignored column")
    require(by_set | (sizes == 0), "a split does not suit its column")
    require(~(has_threshold & by_set), "a split does not suit its column")
    require(~(tree.is_leaf & (has_threshold | tree.missing_right)), "a leaf has a split")
    require(_are_dates(threshold[has_threshold & (kind == "date")]), "a date is out of range")
    is_code = (np.floor(threshold) == threshold) & (threshold > 0) & (threshold < n_levels)
    require(is_code[has_threshold & (kind == "categorical")], "a level is out of range")
    require((tree.set_codes >= 0) & (tree.set_codes < np.repeat(n_levels, sizes)), "a level is out of range")
    owners = np.repeat(np.arange(len(tree)), sizes)
    require(np.diff(owners * MOST_LEVELS + tree.set_codes) > 0, "a set is not ascending")


def _are_dates(micros: Any) -> np.ndarray:
    return (np.asarray(micros) >= EARLIEST) & (np.asarray(micros) < LATEST)


def _check_formulas(formulas: Formulas, columns: tuple[Column, ...]) -> None:
    numeric = [place for place, column in enumerate(columns) if column.kind == "numeric"]
    unused = formulas.column < 0
    require(np.isin(formulas.column, [-1, *numeric]), "a formula's column is out of range or not numeric")
    require(unused[:, 1:] >= unused[:, :-1], "a formula has an unused term before a used one")
    require(np.append(formulas.low <= formulas.high, formulas.floor <= formulas.ceiling), "a range is reversed")
    with np.errstate(over="ignore"):
        terms = np.abs(formulas.slope) * np.abs([formulas.low, formulas.high, formulas.fill]).max(axis=0)
        require(np.isfinite(terms.sum(axis=1) + np.abs(formulas.intercept)), "a formula overflows")


def _check_scorecard(scorecard: Scorecard) -> None:
    require(scorecard.floor <= scorecard.ceiling, "a range is reversed")
    require(len(scorecard.importances) == len(scorecard.columns), "`importances` has the wrong length")
    numbers = np.array([scorecard.base, *(line.number for line in scorecard.lines)])
    require(scorecard.link == "identity" or numbers > 0, "a factor is not positive")
    for line in scorecard.lines:
        require(bool(line.conditions or line.ramp), "a line has neither a condition nor a slope")
        for condition in line.conditions:
            _check_condition(condition)
        if ramp := line.ramp:
            require(ramp.column.kind in ("numeric", "date"), "a slope's column is not a number or a date")
            require(ramp.low <= ramp.high, "a range is reversed")
            require(
                ramp.column.kind != "date" or _are_dates([ramp.low, ramp.high, ramp.pivot]), "a date is out of range"
            )
            most = max(abs(ramp.high - ramp.pivot), abs(ramp.low - ramp.pivot)) / ramp.per
            require(math.isfinite(most * line.number), "a slope overflows")


def _check_condition(condition: Condition) -> None:
    column = condition.column
    if isinstance(condition, Range):
        require(column.kind != "ignore" and not column.splits_by_set, "a condition does not suit its column")
        ends = [end for end in (condition.low, condition.high) if math.isfinite(end)]
        require(column.kind != "date" or _are_dates(ends), "a date is out of range")
        require(not column.ordered or all(end in range(len(column.levels)) for end in ends), "a level is out of range")
    else:
        require(column.splits_by_set, "a condition does not suit its column")
        require(max(condition.codes, default=-1) < len(column.levels), "a level is out of range")


def _check_calibration(calibration: Calibration, model: Model) -> None:
    n_nodes, n_bands = len(model.predictor) if isinstance(model.predictor, Tree) else 1, len(calibration.edges) + 1
    require(len(calibration.noise) == n_nodes, "`noise` has the wrong length")
    require(np.diff(calibration.edges) >= 0, "`edges` is not ascending")
    require(len(calibration.under) == len(calibration.over) == n_bands, "the scores are not those of the bands")
    for scores in (calibration.under, calibration.over, calibration.later):
        if scores is not None:
            require(len(scores) in (1, n_bands) and scores.size and calibration.n_rows > 0, "a band has no scores")
            require(np.diff(scores) >= 0, "the calibration's scores are not ascending")
    require(calibration.floor <= calibration.ceiling, "a range is reversed")
    read = model.used_inputs
    require(calibration.later is None or (model.horizon and model.horizon.column in read), "`later` has no date")
    for widening in calibration.widenings:
        require(widening.column in read and len(widening.shifts), "a widening is of no column that the model reads")
        require(not widening.unseen or model.columns[widening.column].splits_by_set, "a column has no unseen levels")
