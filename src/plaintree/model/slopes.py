"""Slopes in words, for a scorecard's lines and for the formula of a linear leaf."""

import math

from plaintree.model.amounts import Amounts, distance_text, value_text
from plaintree.model.columns import Column
from plaintree.model.conditions import USUAL, Unusual


def step_text(column: Column, per: float, pivot: float) -> str:
    """As in `for each 10 above 30`."""
    beyond = "after" if column.kind == "date" else "above"
    return f"for each {distance_text(column, per)} {beyond} {value_text(column, pivot)}"


def count_text(column: Column, per: float, pivot: float, low: float, high: float, unusual: Unusual = USUAL) -> str:
    """How often a row takes a slope's number, as in `for each 10 above 30, counted from 0 to 90`."""
    text = f"{step_text(column, per, pivot)}, counted from {value_text(column, low)} to {value_text(column, high)}"
    return f"{text}, none if missing" if column.has_gaps or column.name in unusual else text


def limits_text(floor: float, ceiling: float, amounts: Amounts) -> str:
    if ceiling == math.inf:
        return "not limited" if floor == -math.inf else f"kept at {amounts.exact(floor)} or more"
    if floor == -math.inf:
        return f"kept at {amounts.exact(ceiling)} or less"
    return f"kept within {amounts.exact(floor)} to {amounts.exact(ceiling)}"
