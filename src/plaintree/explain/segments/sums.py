"""What some rows add up to in each segment. Sums from separate partitions add with `+`.

Segment 0 holds every row.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from plaintree.fit.losses import Loss, loss_of
from plaintree.model.calibration import COVERAGE
from plaintree.model.columns import Column
from plaintree.model.fitted import Model
from plaintree.model.kinds import implementation
from plaintree.model.predictor import Predictor
from plaintree.runtime.threads import each
from plaintree.table.examples import Examples, Given, examples_for
from plaintree.table.predictions import Predictions

#: Rows at a time, so few that their figures stay in the cache.
_CHUNK = 16_384
#: But a chunk's sums have an entry for each segment, so it has at least this many rows for each.
_ROWS_A_SEGMENT = 8
#: The best of all the thresholds tried on noise stands about this many squared standard errors from zero.
#: A set of levels adds about one for each level.
BEST_BY_CHANCE = 12.0
#: Fewer rows than this say too little of their own noise to be judged. However far off, they may be outliers.
FEWEST_JUDGED = 5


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


class LeafSample(NamedTuple):
    """The rows themselves, which a quantile needs."""

    leaves: np.ndarray
    y: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class SegmentSums:
    figures: Figures
    has_target: bool
    is_weighted: bool
    samples: tuple[LeafSample, ...] = ()  # only for a model of a quantile

    def __add__(self, other: "SegmentSums") -> "SegmentSums":
        figures = Figures(*map(np.add, self.figures, other.figures))
        return SegmentSums(figures, self.has_target, self.is_weighted, self.samples + other.samples)


class Segmentation(ABC):
    """The segments of one model, and what it knows of them from training. Arrays have an entry for each."""

    overlap: ClassVar[bool]  # whether a row may be in several of those that are listed
    rows: np.ndarray  # in training, as is the next
    weight: np.ndarray

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def labels(self) -> list[tuple[int, int, str]]:
        """The index, number and rule of each segment that is listed."""

    @abstractmethod
    def sums(self, figures: Figures, predictions: Predictions, rows: slice) -> np.ndarray:
        """The (figures, segments) sums over these `rows`, before they are `rolled_up`."""

    @abstractmethod
    def training_misses(self) -> np.ndarray:
        """How far shrinkage, constraints and rounding left the training rows above their predictions."""

    @abstractmethod
    def luck(self, noise: np.ndarray) -> np.ndarray:
        """How much of each effect the search could have found in noise, whose variance is given in `unit_of`."""

    def rolled_up(self, sums: np.ndarray) -> np.ndarray:
        """With each segment that is made of others set to their sum."""
        return sums

    def share_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """By how little and how much a segment's share may be multiplied when unchanged rows are new ones."""
        return np.ones(len(self.rows)), np.ones(len(self.rows))

    def predicted(self, means: np.ndarray) -> np.ndarray:
        """What the model predicts for each segment, given the mean predictions for its new rows."""
        return means

    def usual_variance(self, new: Figures, pooled: np.ndarray) -> np.ndarray:
        """The variance to expect of the new rows' mean miss, given that which the noise of all of them implies."""
        return pooled


def segmentation_of(model: Model) -> Segmentation:
    return implementation(Segmentation, model.settings.model)(model)


def segment_sums(model: Model, X: Any, given: Given | None = None, threads: int = 1) -> SegmentSums:
    given = given or Given(None)
    examples, segmentation = examples_for(model, X, given, threads), segmentation_of(model)
    n_rows, has_target = examples.table.n_rows, given.y is not None
    predictions = Predictions(model, examples.table, *model.predictor.predict(examples.table, threads))
    covered = _covered(predictions, examples) if has_target and has_intervals(model) else np.zeros(n_rows, bool)

    chunk = max(_CHUNK, _ROWS_A_SEGMENT * len(segmentation.rows))

    def of_chunk(start: int) -> np.ndarray:
        rows = slice(start, min(start + chunk, n_rows))
        figures = _row_figures(model, examples, predictions.values, covered, rows)
        return segmentation.sums(figures, predictions, rows)

    sums = segmentation.rolled_up(np.sum(each(of_chunk, range(0, max(n_rows, 1), chunk), threads), axis=0))
    samples: tuple[LeafSample, ...] = ()
    if has_target and not model_loss(model).from_sums:
        weights = np.ones(n_rows) if examples.weights is None else examples.weights
        samples = (LeafSample(predictions.leaves, examples.y, weights),)
    return SegmentSums(Figures(*np.asarray(sums, float)), has_target, examples.weights is not None, samples)


def has_intervals(model: Model) -> bool:
    return model.calibration is not None and model.calibration.reaches(COVERAGE)


def model_loss(model: Model) -> Loss:
    return loss_of(model.settings, model.positive is not None)


def unit_of(predictor: Predictor) -> float:
    """A size by which to divide misses before they are squared."""
    return predictor.training_spread or 1.0


def levels_to_choose(column: Column) -> int:
    return max(len(column.levels) - 2, 0) if column.splits_by_set else 0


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
    return (predicted / unit_of(model.predictor)) ** loss.parameter if loss.link.scales else np.ones(len(predicted))
