"""New rows against training, a leaf or a line at a time: their share, and actual against predicted."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.explain.drift import Drift, SegmentSums, segment_sums, segmentation_of
from plaintree.model.amounts import share_text
from plaintree.model.calibration import COVERAGE
from plaintree.model.fitted import Model
from plaintree.table.examples import Given
from plaintree.text import aligned, counted, plural

if TYPE_CHECKING:
    import polars as pl

#: The text lists every line, but only this many leaves: those that moved, and then the largest.
_MOST_SHOWN = 40
#: Characters of a rule in that table.
_LONGEST_RULE = 200
#: A tenth of the stability index at which a population is usually said to have shifted.
_NOTABLE_INDEX = 0.01
_NEED_TARGET = ("actual", "low", "high", "coverage", "value_moved")


class Segment(NamedTuple):
    """A figure is None where there are no rows to tell it from, or no target."""

    node: int | None  # a leaf's number, or a line's; None for a neutral or an averaged line
    rule: str
    rows: int
    share: float
    training_share: float
    predicted: float | None = None
    actual: float | None = None  # the weighted mean, or the quantile that the model predicts
    low: float | None = None  # the 95% confidence bounds of `actual`
    high: float | None = None
    coverage: float | None = None  # the share of the rows that are within their 90% interval
    psi: float = 0.0  # a leaf's part of the population stability index, or a line's own index
    share_moved: bool = False  # beyond chance, as is the next
    value_moved: bool | None = None

    @property
    def has_moved(self) -> bool:
        return self.share_moved or bool(self.value_moved)


@dataclass(frozen=True, repr=False)
class Segments:
    model: Model
    rows: list[Segment]  # in the order of the rules, or of the lines
    overall: Segment  # all the rows as one
    has_target: bool
    overlap: bool  # whether a row may be in several

    @property
    def stability(self) -> float:
        """The population stability index. Where segments overlap, it is that of the least stable one."""
        parts = [segment.psi for segment in self.rows]
        return max(parts, default=0.0) if self.overlap else math.fsum(parts)

    def ranked(self) -> list[Segment]:
        """Those that moved, and then the largest."""
        return sorted(self.rows, key=lambda segment: (not segment.has_moved, -segment.share))

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        types: dict[str, Any] = dict.fromkeys(Segment._fields, pl.Float64)
        types |= {"node": pl.Int64, "rule": pl.String, "rows": pl.Int64}
        types |= {"share_moved": pl.Boolean, "value_moved": pl.Boolean}
        frame = pl.DataFrame(self.rows, types, orient="row")
        return frame if self.has_target else frame.drop(_NEED_TARGET)

    def summary(self) -> list[str]:
        """What moved, in sentences."""
        amounts, overall = self.model.amounts, self.overall
        unit = "band" if self.overlap else self.model.predictor.unit  # Only some of a table's bands are numbered lines.

        def verdict(count: int, what: str) -> str:
            return f"{what} beyond chance in {f'{count:,}' if count else 'none'} of {counted(len(self.rows), unit)}."

        index = "The population stability index" + (f" of the least stable {unit}" if self.overlap else "")
        sentences = [
            verdict(sum(segment.share_moved for segment in self.rows), "The share of the rows has changed"),
            f"{index} is {self.stability:.3f}{self._stability_by_chance()}.",
        ]
        if overall.actual is not None and overall.predicted is not None:
            sentences.append(verdict(sum(bool(row.value_moved) for row in self.rows), "Actual is off predicted"))
            if self.model.settings.criterion not in ("quantile", "absolute_error"):
                actual, predicted = (
                    amounts.about(value, self._scale(overall)) for value in (overall.actual, overall.predicted)
                )
                sentences.append(
                    f"Over all {counted(overall.rows, 'row')}, actual is {actual} and predicted {predicted}."
                )
        return sentences

    def text(self) -> str:
        """The summary, and a table in which `*` marks a difference beyond chance."""
        shown = set(map(id, self.rows if self.overlap else self.ranked()[:_MOST_SHOWN]))
        predictor = self.model.predictor
        header = [predictor.numbered, "rows", "share", "", "training", "predicted"]
        header += ["actual", "", "95% range", "covered"] * self.has_target
        table = [[*header, "rule"], *(self._cells(segment) for segment in self.rows if id(segment) in shown)]
        lines = [*self.summary(), "", *aligned(table, ">>><>>" + "><>>" * self.has_target + "<")]
        if hidden := len(self.rows) - len(shown):
            lines.append(f"... {hidden:,} more {predictor.unit if hidden == 1 else plural(predictor.unit)}")
        if any(segment.has_moved for segment in self.rows):
            lines.append("* beyond chance")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.text()

    def _stability_by_chance(self) -> str:
        """With many small leaves, sampling alone gives an index that would usually call for a new model."""
        if self.overlap:
            return ""
        expected = (len(self.rows) - 1) * (1 / self.overall.rows + 1 / self.model.predictor.training_rows)
        return f", where chance alone gives about {expected:.2g}" if expected >= _NOTABLE_INDEX else ""

    def _scale(self, segment: Segment) -> float | None:
        """An amount is shown to the digits that tell something at this size."""
        if segment.low is None or segment.high is None or not math.isfinite(segment.high - segment.low):
            return None
        return min(max(10 * (segment.high - segment.low), 0.0), abs(segment.actual or 0.0) or math.inf)

    def _cells(self, segment: Segment) -> list[str]:
        amounts, scale = self.model.amounts, self._scale(segment)

        def amount(value: float | None) -> str:
            if value is None:
                return ""
            return amounts.about(value, scale) if math.isfinite(value) else "any"

        is_stored = self.model.predictor.is_lookup and segment.predicted is not None
        number = "" if segment.node is None else str(segment.node)
        cells = [number, f"{segment.rows:,}", share_text(segment.share), "*" * segment.share_moved]
        cells.append(share_text(segment.training_share))
        cells.append(amounts.value(segment.predicted or 0.0) if is_stored else amount(segment.predicted))
        if self.has_target:
            span = "" if segment.actual is None else f"{amount(segment.low)} to {amount(segment.high)}"
            covered = "" if segment.coverage is None else share_text(segment.coverage)
            cells += [amount(segment.actual), "*" * bool(segment.value_moved), span, covered]
        return [*cells, segment.rule if len(segment.rule) <= _LONGEST_RULE else f"{segment.rule[:_LONGEST_RULE]} ..."]


def segments(model: Model, X: Any, given: Given | None = None, threads: int = 1) -> Segments:
    return segments_of(model, segment_sums(model, X, given, threads))


def segments_of(model: Model, sums: SegmentSums) -> Segments:
    figures = sums.figures
    if not figures.rows[0]:
        raise PlaintreeError("There are no rows to compare with training. Give at least one of positive weight.")
    segmentation = segmentation_of(model)
    drift = Drift(model, segmentation, sums)
    with np.errstate(all="ignore"):
        found = {
            "rows": figures.rows.astype(np.int64),
            "share": drift.share,
            "training_share": drift.training_share,
            "predicted": drift.predicted,
            "psi": drift.stability,
            "share_moved": drift.share_moved,
        }
        if sums.has_target:
            low, high = drift.bounds
            found |= {"actual": drift.actual, "low": low, "high": high, "value_moved": drift.value_moved}
            if model.has_interval(COVERAGE):
                found["coverage"] = figures.covered / figures.cases
    columns = {name: values.tolist() for name, values in found.items()}

    def segment(index: int, number: int | None, rule: str) -> Segment:
        known = {name: values[index] for name, values in columns.items() if not math.isnan(values[index])}
        return Segment(number, rule, **known)

    rows = [segment(*label) for label in segmentation.labels()]
    return Segments(model, rows, segment(0, 0, "always"), sums.has_target, segmentation.overlap)
