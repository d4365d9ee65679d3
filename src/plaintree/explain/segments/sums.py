"""What some rows add up to in each segment. Sums from separate partitions add with `+`.

A tree's segments are indexed as its nodes are, and a scorecard's as its lines are numbered. So in both,
segment 0 holds every row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from plaintree.fit.losses import Loss, loss_of
from plaintree.model.fitted import Model, Predictor
from plaintree.model.tree import Tree
from plaintree.runtime.threads import each
from plaintree.table.encoded import Table
from plaintree.table.examples import Examples, Given, examples_for
from plaintree.table.lines import line_counts
from plaintree.table.predictions import Predictions, predict_encoded

#: The intervals whose coverage is counted.
COVERAGE = 0.9
#: Rows at a time, so few that their figures stay in the cache.
_CHUNK = 16_384
#: But a chunk's sums have an entry for each node, so it has at least this many rows for each.
_ROWS_A_NODE = 8


class Figures(NamedTuple):
    """For each row, or summed for each segment. A *miss* is the target less the prediction, in `unit_of`."""

    rows: np.ndarray
    weight: np.ndarray
    squared_weight: np.ndarray
    cases: np.ndarray  # the weight without the exposure
    squared_cases: np.ndarray
    predicted: np.ndarray  # times the weight, as is the next
    actual: np.ndarray
    miss: np.ndarray  # times the squared weight, as is the next
    squared_miss: np.ndarray
    expected_variance: np.ndarray  # of the weighted miss, up to one factor for all the rows
    covered: np.ndarray  # the cases within their interval


class Sample(NamedTuple):
    """The rows themselves, which a quantile needs."""

    leaves: np.ndarray
    y: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class SegmentSums:
    figures: Figures
    has_target: bool
    is_weighted: bool
    samples: tuple[Sample, ...] = ()  # only for a model of a quantile

    def __add__(self, other: "SegmentSums") -> "SegmentSums":
        figures = Figures(*map(np.add, self.figures, other.figures))
        return SegmentSums(figures, self.has_target, self.is_weighted, self.samples + other.samples)


def segment_sums(model: Model, X: Any, given: Given | None = None, threads: int = 1) -> SegmentSums:
    given = given or Given(None)
    examples, predictor = examples_for(model, X, given, threads), model.predictor
    n_rows, has_target = examples.table.n_rows, given.y is not None
    predictions = Predictions(model, examples.table, *predict_encoded(predictor, examples.table, threads))
    covered = _covered(predictions, examples) if has_target and has_intervals(model) else np.zeros(n_rows, bool)

    chunk = max(_CHUNK, _ROWS_A_NODE * len(predictor)) if isinstance(predictor, Tree) else _CHUNK

    def of_chunk(start: int) -> np.ndarray:
        rows = slice(start, min(start + chunk, n_rows))
        figures = _row_figures(model, examples, predictions.values, covered, rows)
        if isinstance(predictor, Tree):
            return _by_leaf(figures, predictions.leaves[rows], len(predictor))
        applies = line_counts(predictor, _rows_of(examples.table, rows))[0]
        return np.array(figures) @ np.vstack([np.ones(applies.shape[1]), applies]).T

    sums = sum(each(of_chunk, range(0, max(n_rows, 1), chunk), threads))
    samples: tuple[Sample, ...] = ()
    if isinstance(predictor, Tree):
        sums = predictor.summed_up(np.transpose(sums)).T
        if has_target and not model_loss(model).from_sums:
            weights = np.ones(n_rows) if examples.weights is None else examples.weights
            samples = (Sample(predictions.leaves, examples.y, weights),)
    return SegmentSums(Figures(*np.asarray(sums, float)), has_target, examples.weights is not None, samples)


def has_intervals(model: Model) -> bool:
    return model.calibration is not None and model.calibration.reaches(COVERAGE)


def model_loss(model: Model) -> Loss:
    return loss_of(model.settings, model.positive is not None)


def unit_of(predictor: Predictor) -> float:
    """A size by which to divide misses before they are squared."""
    spread = predictor.spread.item(0) if isinstance(predictor, Tree) else predictor.spread
    return spread or 1.0


def _covered(predictions: Predictions, examples: Examples) -> np.ndarray:
    low, high = predictions.interval(COVERAGE, examples.exposure).T
    if examples.exposure is None:
        return (low <= examples.y) & (examples.y <= high)
    # As rates, since a rate times its exposure gives the total back only to within rounding.
    return (low / examples.exposure <= examples.y) & (examples.y <= high / examples.exposure)


def _row_figures(
    model: Model, examples: Examples, predictions: np.ndarray, covered: np.ndarray, rows: slice
) -> Figures:
    predicted, unit = predictions[rows], unit_of(model.predictor)
    y, ones = examples.y[rows] if len(examples.y) else predicted, np.ones(len(predicted))
    miss, shape = (y - predicted) / unit, _variance_function(model, predicted)
    if examples.weights is None:
        return Figures(ones, ones, ones, ones, ones, predicted, y, miss, miss * miss, shape, covered[rows])
    weight = examples.weights[rows]
    cases = weight if examples.exposure is None else weight / examples.exposure[rows]
    squared = weight * weight
    return Figures(
        rows=ones,
        weight=weight,
        squared_weight=squared,
        cases=cases,
        squared_cases=cases * cases,
        predicted=weight * predicted,
        actual=weight * y,
        miss=squared * miss,
        squared_miss=squared * miss * miss,
        expected_variance=weight * cases * shape,  # A rate's variance falls as its exposure grows.
        covered=cases * covered[rows],
    )


def _variance_function(model: Model, predicted: np.ndarray) -> np.ndarray:
    """How the variance of a target goes with its mean."""
    if model.positive is not None:
        return predicted * (1 - predicted)
    loss = model_loss(model)
    return (predicted / unit_of(model.predictor)) ** loss.parameter if loss.link == "log" else np.ones(len(predicted))


def _by_leaf(figures: Sequence[np.ndarray], leaves: np.ndarray, n_nodes: int) -> np.ndarray:
    """Without weights, several figures are one array, which is summed once."""
    leaves = leaves.astype(np.intp)
    distinct = {id(figure): figure for figure in figures}
    sums = {key: np.bincount(leaves, figure, n_nodes) for key, figure in distinct.items()}
    return np.array([sums[id(figure)] for figure in figures])


def _rows_of(table: Table, rows: slice) -> Table:
    return table.take(np.arange(rows.start, rows.stop))
