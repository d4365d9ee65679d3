"""How close a model's predictions are, in the figures that suit its target. Rows count by weight and exposure."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.losses import Loss, SquaredError, loss_of
from plaintree.model.calibration import COVERAGE
from plaintree.model.fitted import Model
from plaintree.model.metrics import METRICS, WITHIN
from plaintree.table.examples import Given, Outcomes, read_outcomes
from plaintree.table.frames import as_frame
from plaintree.table.predictions import Predictions, predict
from plaintree.text import rounded_text

#: Adding rankings pools neighbouring predictions beyond this many, which moves the area by about one part in as many.
_MOST_PREDICTIONS = 2**17


@dataclass(frozen=True, eq=False)
class Ranking:
    """The weight of the noes and of the yeses at each distinct prediction, in ascending order."""

    predictions: np.ndarray
    noes: np.ndarray
    yeses: np.ndarray

    @staticmethod
    def of(y: np.ndarray, predictions: np.ndarray, weights: np.ndarray | None) -> "Ranking":
        yeses = y if weights is None else y * weights
        return _summed(predictions, (1.0 if weights is None else weights) - yeses, yeses)

    def __add__(self, other: "Ranking") -> "Ranking":
        both = _summed(
            np.append(self.predictions, other.predictions),
            np.append(self.noes, other.noes),
            np.append(self.yeses, other.yeses),
        )
        if len(both.predictions) <= _MOST_PREDICTIONS:
            return both
        # Cut the weight into equal steps. A prediction joins the first of those whose middles are in its step.
        weights = both.noes + both.yeses
        steps = np.floor((weights.cumsum() - weights / 2) / weights.sum() * _MOST_PREDICTIONS)
        return _summed(both.predictions[steps.searchsorted(steps)], both.noes, both.yeses)

    @property
    def auc(self) -> float:
        """The chance that a yes outranks a no, where a tie counts as half. It is NaN without both."""
        if not (self.noes.any() and self.yeses.any()):
            return math.nan
        noes, yeses = self.noes / self.noes.sum(), self.yeses / self.yeses.sum()
        return min(float(yeses @ (noes.cumsum() - noes / 2)), 1.0)


def _summed(predictions: np.ndarray, noes: np.ndarray, yeses: np.ndarray) -> Ranking:
    distinct, places = np.unique(predictions, return_inverse=True)
    return Ranking(distinct, np.bincount(places, noes), np.bincount(places, yeses))


class Figure(NamedTuple):
    """One score, ready to show."""

    key: str  # in `Scores.as_dict`
    label: str
    value: float
    text: str
    meaning: str


@dataclass(frozen=True)
class Yardstick:
    """What is measured. It is the same for all the partitions of a table."""

    loss: Loss = field(default_factory=SquaredError)
    within: float = WITHIN
    coverage: float | None = None  # None where the model has no such interval, or none was asked for
    has_labels: bool = False
    has_exposure: bool = False

    @staticmethod
    def of(model: Model, within: float, coverage: float | None) -> "Yardstick":
        check_within(within)
        if coverage is not None and not model.has_interval(coverage):
            coverage = None
        has_labels = model.positive is not None
        return Yardstick(loss_of(model.settings, has_labels), within, coverage, has_labels, model.exposure is not None)

    @property
    def has_deviance(self) -> bool:
        return "deviance" in self.loss.scores

    @property
    def quantile(self) -> float | None:
        return self.loss.parameter if "pinball" in self.loss.scores else None


@dataclass(frozen=True)
class Scores:
    """Weighted means over some rows, which add up with those over other rows. Under exposure they are of rates."""

    yardstick: Yardstick = field(default_factory=Yardstick)
    n_rows: int = 0  # that have some weight
    weight: float = 0.0
    mean: float = 0.0  # of the targets
    predicted: float = 0.0  # the mean prediction
    spread: float = 0.0  # the targets' standard deviation
    rmse: float = 0.0
    mae: float = 0.0
    hits: float = 0.0  # the weight of the rows that are predicted closely enough
    zeros: float = 0.0  # of those whose target is 0
    below: float = 0.0  # of those whose target is at most the prediction
    covered: float = 0.0  # of those whose interval holds the target
    loss: float = 0.0  # the mean deviance or quantile loss, under such a criterion
    constant_loss: float = 0.0  # the mean deviance of predicting `mean`
    ranking: Ranking | None = None  # while every target is 0 or 1 and every prediction a probability

    @staticmethod
    def of(
        predictions: Predictions, outcomes: Outcomes, within: float = WITHIN, coverage: float | None = COVERAGE
    ) -> "Scores":
        """A hit is a prediction `within` this fraction of its target. An exact one always counts."""
        yardstick = Yardstick.of(predictions.model, within, coverage)
        _check_domain(predictions.model, yardstick.loss, outcomes)
        values, covered = predictions.values, np.zeros(len(predictions.values), bool)
        if yardstick.coverage is not None:
            covered = predictions.covers(yardstick.coverage, outcomes.y, outcomes.exposure)
        if (kept := outcomes.counted) is not None:
            outcomes, values, covered = outcomes.take(kept), values[kept], covered[kept]
        return _measured(yardstick, outcomes, values, covered) if len(values) else Scores(yardstick)

    def __add__(self, other: "Scores") -> "Scores":
        if not (self.n_rows and other.n_rows):
            return self if self.n_rows else other
        weight = self.weight + other.weight
        own, others = self.weight / weight, other.weight / weight

        def pooled(first: float, second: float) -> float:
            return first + others * (second - first)

        def pooled_root(first: float, second: float) -> float:
            return math.hypot(math.sqrt(own) * first, math.sqrt(others) * second)

        mean = pooled(self.mean, other.mean)
        between = math.sqrt(own * others) * (other.mean - self.mean)
        return Scores(
            self.yardstick,
            n_rows=self.n_rows + other.n_rows,
            weight=weight,
            mean=mean,
            predicted=pooled(self.predicted, other.predicted),
            spread=math.hypot(pooled_root(self.spread, other.spread), between),
            rmse=pooled_root(self.rmse, other.rmse),
            mae=pooled(self.mae, other.mae),
            hits=self.hits + other.hits,
            zeros=self.zeros + other.zeros,
            below=self.below + other.below,
            covered=self.covered + other.covered,
            loss=pooled(self.loss, other.loss),
            constant_loss=pooled(self._loss_of_constant(mean), other._loss_of_constant(mean)),
            ranking=self.ranking and other.ranking and self.ranking + other.ranking,
        )

    def as_dict(self) -> dict[str, float]:
        """`rmse`, `mae`, `r2` and `rows`, and whichever other figures apply."""
        if not self.n_rows:
            raise PlaintreeError("There are no rows to score. Give at least one with a target and some weight.")
        yardstick = self.yardstick
        r2 = _explained(self.rmse, self.spread, power=2)
        scores = {} if yardstick.has_labels else {"accuracy": self.hits / self.weight}
        scores |= {"rmse": self.rmse, "mae": self.mae, "r2": r2}
        if yardstick.has_deviance:
            scores |= {"deviance": self.loss, "deviance_explained": _explained(self.loss, self.constant_loss)}
        if yardstick.quantile is not None:
            scores |= {"pinball_loss": self.loss / 2, "share_below": self.below / self.weight}
        if self.ranking:
            scores |= {"auc": self.ranking.auc, "brier": self.rmse**2}
        if yardstick.quantile is None and (yardstick.has_deviance or yardstick.has_exposure or yardstick.has_labels):
            scores["actual_to_expected"] = self.mean / self.predicted if self.predicted else math.nan
        if yardstick.coverage is not None:
            scores["coverage"] = self.covered / self.weight
        return scores | {"rows": self.n_rows}

    def figures(self) -> list[Figure]:
        """The scores that mean something for this target, in the order in which to show them."""
        scores, hidden = self.as_dict(), self._misleading()
        return [self.figure(key) for key in METRICS if key in scores and key not in hidden]

    def figure(self, key: str) -> Figure:
        metric, value, yardstick = METRICS[key], self.as_dict()[key], self.yardstick
        aims = {"within": f"{100 * yardstick.within:g}%", "coverage": f"{100 * (yardstick.coverage or 0):g}%"}
        label, meaning = (words.format(**aims, quantile=yardstick.quantile) for words in (metric.label, metric.meaning))
        text = f"{value:.4f}" if metric.scale in ("share", "ratio") else rounded_text(value)
        return Figure(key, label, value, "n/a" if math.isnan(value) else text, meaning)

    def _misleading(self) -> set[str]:
        yardstick = self.yardstick
        if yardstick.has_labels or yardstick.quantile not in (None, 0.5):  # A prediction does not aim at the target.
            return {"accuracy", "rmse", "mae", "r2"}
        hidden = set()
        if self.ranking or self.zeros > self.weight / 2:  # Only an exact prediction is within a fraction of 0.
            hidden.add("accuracy")
        if yardstick.has_deviance:
            hidden |= {"r2", "rmse", "mae"} if yardstick.has_exposure else {"r2"}
        return hidden

    def _loss_of_constant(self, constant: float) -> float:
        """A deviance parts into that of the rows about their mean, and that of the mean."""
        if not self.yardstick.has_deviance:
            return 0.0
        return self.constant_loss + self.yardstick.loss.row_losses(np.array([self.mean]), np.array([constant])).item()


def score_rows(
    model: Model, X: Any, given: Given, within: float = WITHIN, coverage: float | None = COVERAGE, threads: int = 1
) -> Scores:
    """The scores of a model on rows in memory. A `coverage` of None leaves the intervals unchecked."""
    frame = as_frame(X)
    outcomes = read_outcomes(model, frame, given)
    return Scores.of(predict(model, frame, threads), outcomes, within, coverage)


def scores_table(scores: Mapping[str, Scores]) -> list[list[str]]:
    """A row of headings, and a row of cells for each set of rows by its title. The first set chooses the figures."""
    shown = next(iter(scores.values())).figures()
    rows = [["", "rows", *(figure.label for figure in shown)]]
    for title, each in scores.items():
        cells = (each.figure(figure.key).text if figure.key in each.as_dict() else "n/a" for figure in shown)
        rows.append([title, f"{each.n_rows:,}", *cells])
    return rows


def check_within(within: float) -> None:
    if not isinstance(within, Real) or not within >= 0:
        raise PlaintreeError(f"within must be a fraction of zero or more, such as 0.10, not {within!r}.")


def check_has_accuracy(model: Model) -> None:
    if model.positive is not None:
        raise PlaintreeError(
            f"{model.target.name!r} is a yes or a no, so no probability is within a fraction of it. "
            "Judge the model by its AUC or Brier score, which `plaintree evaluate` and the report give."
        )


def _check_domain(model: Model, loss: Loss, outcomes: Outcomes) -> None:
    refused = loss.refuses(outcomes.y)
    if outcomes.weights is not None:
        refused &= outcomes.weights > 0
    if refused.any():
        raise PlaintreeError(
            f"The target {model.target.name!r} is {outcomes.totals[refused][0]:g} in row {refused.argmax()} "
            f"(counting from 0), but criterion={model.settings.criterion!r} needs {loss.domain}. "
            "Correct it, or leave that row out."
        )


def _measured(yardstick: Yardstick, outcomes: Outcomes, predictions: np.ndarray, covered: np.ndarray) -> Scores:
    y, weights = outcomes.y, outcomes.weights
    weight = float(len(y) if weights is None else weights.sum())
    shares = None if weights is None else weights / weight

    def mean_of(values: np.ndarray) -> float:
        return float(values.mean() if shares is None else (values * shares).sum())

    def weight_of(marked: np.ndarray) -> float:
        return float(np.count_nonzero(marked) if weights is None else (weights * marked).sum())

    def root_mean_square(values: np.ndarray) -> float:
        largest = float(np.abs(values).max())  # Dividing by it keeps the squares finite.
        return largest and largest * math.sqrt(mean_of(np.square(values / largest)))

    miss = np.abs(predictions - y)
    mean = float(np.clip(mean_of(y), y.min(), y.max()))  # Exact for a constant target.
    scores = Scores(
        yardstick,
        n_rows=len(y),
        weight=weight,
        mean=mean,
        predicted=mean_of(predictions),
        spread=root_mean_square(y - mean),
        rmse=root_mean_square(miss),
        mae=mean_of(miss),
        hits=weight_of((miss < np.abs(yardstick.within * y)) | (miss == 0)),
        zeros=weight_of(y == 0),
        below=weight_of(y <= predictions),
        covered=weight_of(covered),
    )
    if yardstick.has_deviance or yardstick.quantile is not None:
        scores = replace(scores, loss=mean_of(yardstick.loss.row_losses(y, predictions)))
    elif yardstick.loss.statistic == "mean" and not yardstick.has_exposure and _are_chances(y, predictions):
        scores = replace(scores, ranking=Ranking.of(y, predictions, weights))
    if yardstick.has_deviance:
        scores = replace(scores, constant_loss=mean_of(yardstick.loss.row_losses(y, np.full(len(y), mean))))
    return scores


def _are_chances(y: np.ndarray, predictions: np.ndarray) -> bool:
    return bool(0 <= predictions.min() <= predictions.max() <= 1 and ((y == 0) | (y == 1)).all())


def _explained(error: float, constant_error: float, power: int = 1) -> float:
    """As in scikit-learn's R², a constant target scores 1 if it is predicted exactly, and else 0."""
    if not constant_error:
        return float(not error)
    return 1 - math.prod([error / constant_error] * power)  # Unlike **, this overflows to infinity.
