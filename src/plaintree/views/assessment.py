"""How a model does on the rows that come with its report: scores, counts and segments, but never one of the rows."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.explain.scores import Figure, Scores
from plaintree.explain.segments import Segment, Segments, segments
from plaintree.model.amounts import share_text
from plaintree.model.fitted import Model
from plaintree.model.metrics import METRICS
from plaintree.model.rounding import to_digits
from plaintree.table.examples import Given, read_outcomes
from plaintree.table.frames import as_frame
from plaintree.table.predictions import predict
from plaintree.views.findings import error_text

_CELLS = 30
#: An average of fewer rows would come close to giving away one row's target.
_FEWEST_AVERAGED = 5
_MOST_GROUPS, _MOST_SEGMENTS = 10, 12
#: A stability index below this means that every segment has its training share.
_UNCHANGED = 1e-12


class SegmentRow(NamedTuple):
    segment: Segment
    share: str
    training_share: str
    predicted: str
    actual: str
    actual_range: str


@dataclass(frozen=True)
class Assessment:
    n_rows: int
    is_training: bool  # whether the rows are as many as in training, and fall into the segments just as those did
    figures: list[Figure]
    agreement: dict[str, Any]
    segment_sentences: list[str]
    segment_rows: list[SegmentRow]
    n_segments: int


def assess(model: Model, X: Any, given: Given) -> Assessment:
    frame = as_frame(X)
    outcomes = read_outcomes(model, frame, given)
    if not frame.n_rows:
        raise PlaintreeError("X has no rows. Give some, or leave X and y out.")
    predictions = predict(model, frame)
    scores = Scores.of(predictions, outcomes)
    figures = [figure._replace(text=_figure_text(model, figure)) for figure in scores.figures()]
    predicted = predictions.values
    if (kept := outcomes.counted) is not None:
        outcomes, predicted = outcomes.take(kept), predicted[kept]
    # Where most targets are 0, or all are yes or no, single rows say nothing and only averages can agree.
    if model.positive is not None or model.exposure or scores.zeros > scores.weight / 2:
        agreement = averages(outcomes.y, predicted, outcomes.weights)
    else:
        agreement = grid(outcomes.y, predicted)
    found = segments(model, frame, given)
    is_training = scores.n_rows == model.predictor.training_rows and found.stability < _UNCHANGED
    sentences = found.summary() if scores.n_rows >= _FEWEST_AVERAGED else []
    return Assessment(scores.n_rows, is_training, figures, agreement, sentences, _segment_rows(found), len(found.rows))


def grid(actual: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """Counts of rows on a square grid of predicted by actual value. The outer cells take in the extremes."""
    low, high = _round_ends(np.quantile([actual, predicted], [0.002, 0.998], axis=1, method="nearest"))
    across, up = (np.clip((x - low) / (high - low) * _CELLS, 0, _CELLS - 1).astype(int) for x in (predicted, actual))
    counts = np.bincount(across * _CELLS + up, minlength=_CELLS**2)
    return {"low": low, "high": high, "counts": counts.reshape(_CELLS, _CELLS).tolist()}


def averages(actual: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> dict[str, Any]:
    """The mean predicted and actual values, and the rows, of groups from the lowest predictions to the highest."""
    n_groups = max(1, min(_MOST_GROUPS, len(actual) // (4 * _FEWEST_AVERAGED)))
    group = np.searchsorted(np.quantile(predicted, np.arange(1, n_groups) / n_groups), predicted, "right")
    groups = []
    for members in (group == each for each in range(n_groups)):
        if (count := int(members.sum())) >= _FEWEST_AVERAGED:
            own = None if weights is None else weights[members]
            groups.append([*(float(np.average(x[members], weights=own)) for x in (predicted, actual)), count])
    low, high = _round_ends(np.array([0.0, *(mean for each in groups for mean in each[:2])]))
    return {"low": low, "high": high, "groups": groups}


def _round_ends(values: np.ndarray) -> tuple[float, float]:
    """Round ends give away no row's own value."""
    low, high = float(values.min()), float(values.max())
    if low == high:
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    step = 10.0 ** math.floor(math.log10(high - low) - 1)
    return math.floor(low / step) * step, math.ceil(high / step) * step


def _figure_text(model: Model, figure: Figure) -> str:
    if not math.isfinite(figure.value):
        return figure.text
    scale = METRICS[figure.key].scale
    if scale == "share":
        return share_text(figure.value)
    return f"{figure.value:z.3f}" if scale == "ratio" else error_text(model, figure.label, figure.value)


def _segment_rows(found: Segments) -> list[SegmentRow]:
    amounts = found.model.amounts

    def about(value: float | None) -> str:
        if value is None or not math.isfinite(value):
            return "" if value is None else "any"
        return amounts.exact(to_digits(value, 3, min(abs(value), 10 * amounts.spread or math.inf)))

    rows = []
    partial = [each for each in found.ranked() if each.training_share < 1]  # A slope may apply to every row.
    for each in partial[:_MOST_SEGMENTS]:
        is_told = each.rows >= _FEWEST_AVERAGED
        actual = (about(each.actual), f"{about(each.low)} to {about(each.high)}") if is_told else ("", "")
        predicted = about(each.predicted) if is_told or found.model.predictor.is_lookup else ""
        rows.append(SegmentRow(each, share_text(each.share), share_text(each.training_share), predicted, *actual))
    return rows
