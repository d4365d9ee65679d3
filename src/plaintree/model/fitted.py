"""Everything that a fit produces and a model file holds."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from plaintree.errors import PlaintreeError
from plaintree.model.calibration import Calibration
from plaintree.model.columns import Column, Level
from plaintree.model.scorecard import Scorecard
from plaintree.model.settings import Settings
from plaintree.model.tree import Tree
from plaintree.model.tuning import Tuning

Predictor = Tree | Scorecard


class Fitted(NamedTuple):
    """The parts of a model that come from the rows."""

    predictor: Predictor
    tuning: Tuning | None = None
    calibration: Calibration | None = None


@dataclass(frozen=True, eq=False)
class Model:
    predictor: Predictor
    settings: Settings
    target: Column  # numeric; or categorical, with the levels (negative, positive)
    named: bool  # whether the training columns had names of their own
    tuning: Tuning | None = None
    calibration: Calibration | None = None
    exposure: Column | None = None  # set where predictions are rates; a node's or line's weight is then exposure
    weights: Column | None = None  # set where the rows were weighted
    kept: tuple[int, ...] = ()  # after a refit: the nodes, or lines from 1, whose too few rows left their values

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that were given, then any parts of their dates."""
        return self.predictor.columns

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The columns that were given."""
        return tuple(column for column in self.columns if column.part is None)

    @property
    def positive(self) -> Level | None:
        """The label whose probability is predicted; None for a numeric target."""
        return self.target.levels[1] if self.target.levels else None

    @property
    def tree(self) -> Tree:
        """The predictor, for work that only a tree allows."""
        if not isinstance(self.predictor, Tree):
            raise PlaintreeError("This needs a tree, with its nodes and rules, but the model is a scorecard of lines.")
        return self.predictor

    @property
    def scorecard(self) -> Scorecard:
        """The predictor, for work that only a scorecard allows."""
        if not isinstance(self.predictor, Scorecard):
            raise PlaintreeError("This needs a scorecard, with its lines, but the model is a tree.")
        return self.predictor

    @property
    def calibrated(self) -> Calibration:
        """The calibration, for work that cannot do without an interval."""
        if self.calibration is None:
            raise PlaintreeError(
                "This model has no held-out errors to calibrate an interval on. "
                "Fit it with tuning on, and on more than one row."
            )
        return self.calibration
