"""What each input column adds to each prediction."""

from typing import Any

import numpy as np

from plaintree.explain.shap import shap_values
from plaintree.model.columns import inputs_behind
from plaintree.model.fitted import Model
from plaintree.model.scorecard import Scorecard
from plaintree.model.tree import Tree
from plaintree.table.encoded import Table
from plaintree.table.lines import line_counts, scorecard_predictions
from plaintree.table.predictions import encode_rows

#: Rows at a time, which bounds the memory for their counts of each line.
_BATCH = 16_384
#: Where a row's effects cancel to less than this, dividing by their sum would only magnify rounding.
_CANCELLED = 1e-9


def contributions(model: Model, X: Any, threads: int = 1) -> np.ndarray:
    """An (n, inputs + 1) array whose rows add up to the predictions. The base value is last."""
    return encoded_contributions(model, encode_rows(model, X, threads), threads)


def encoded_contributions(model: Model, table: Table, threads: int = 1) -> np.ndarray:
    """The parts of a date count towards that date."""
    n_inputs = len(model.inputs)
    if not isinstance(model.predictor, Tree):
        return _of_scorecard(model.predictor, n_inputs, table, threads)
    values = shap_values(model.predictor, table, threads)
    if n_inputs == len(model.columns):
        return values
    for place, column in enumerate(model.columns):
        if column.part:
            values[:, column.part.source] += values[:, place]
    return np.delete(values, np.s_[n_inputs:-1], axis=1)


def _of_scorecard(card: Scorecard, n_inputs: int, table: Table, threads: int) -> np.ndarray:
    """A line gives what it adds beyond its training mean, in equal parts, to the columns that it reads.

    Factors add as logarithms. Each row's effects are then scaled to reach its prediction, which also shares out
    any clipping.
    """
    result = np.zeros((table.n_rows, n_inputs + 1))
    if not table.n_rows:
        return result
    on_link_scale = np.asarray if card.link == "identity" else np.log
    numbers = on_link_scale([line.number for line in card.lines])
    mean_counts = np.array([line.mean_count for line in card.lines])
    base, base_slope = _base(card, float(on_link_scale(card.base) + numbers @ mean_counts))

    parts = np.zeros((len(card.lines), n_inputs))
    for index, line in enumerate(card.lines):
        inputs = inputs_behind(card.columns, [card.places[column.name] for column in line.columns])
        parts[index, inputs] = numbers[index] / (len(inputs) or 1)
    beyond_base = scorecard_predictions(card, table, threads) - base
    effects = result[:, :-1]
    for start in range(0, table.n_rows, _BATCH):
        rows = np.arange(start, min(start + _BATCH, table.n_rows))
        counts = line_counts(card, table if len(rows) == table.n_rows else table.take(rows))[1]
        effects[rows] = (counts.T - mean_counts) @ parts
    total = effects.sum(axis=1)
    telling = np.abs(total) > _CANCELLED * np.abs(effects).sum(axis=1)
    effects *= np.divide(beyond_base, total, out=np.full(len(total), base_slope), where=telling)[:, None]
    result[:, -1] = base
    return result


def _base(card: Scorecard, mean_link: float) -> tuple[float, float]:
    """The prediction for a row that takes every line's mean, and how fast it rises with the link there."""
    if card.link == "identity":
        value, slope = mean_link, 1.0
    elif card.link == "log":
        value = slope = float(np.exp(mean_link))
    else:
        value = float(1 / (1 + np.exp(-mean_link)))
        slope = value * (1 - value)
    return min(max(value, card.floor), card.ceiling), slope
