"""Everything that a fit produces and a model file holds."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from plaintree.errors import PlaintreeError
from plaintree.model.amounts import Amounts, Unit, name_text
from plaintree.model.calibration import Calibration
from plaintree.model.columns import Column, Level, inputs_behind
from plaintree.model.predictor import Predictor
from plaintree.model.settings import Settings
from plaintree.model.tuning import Tuning


@dataclass(frozen=True)
class RoleColumns:
    """Where a fit found each row's weight, exposure, group and time. Later data is searched for the same names."""

    sample_weight: Column | None = None
    exposure: Column | None = None  # set where predictions are rates; a node's or line's weight is then exposure
    groups: Column | None = None
    time: Column | None = None

    @property
    def names(self) -> dict[str, str]:
        """Of the columns, by the roles that the fit had."""
        return {role: column.name for role, column in vars(self).items() if column}


@dataclass(frozen=True)
class Horizon:
    """Where the training rows end in time. Errors tend to be larger on later rows."""

    column: int  # the place of the input that orders the rows
    after: float  # a row is later if its value is above this


class Fitted(NamedTuple):
    """The parts of a model that come from the rows."""

    predictor: Predictor
    tuning: Tuning | None = None
    calibration: Calibration | None = None
    horizon: Horizon | None = None
    kept: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Model:
    predictor: Predictor
    settings: Settings
    target: Column  # numeric; or categorical, with the levels (negative, positive)
    named: bool  # whether the training columns had names of their own
    tuning: Tuning | None = None
    calibration: Calibration | None = None
    horizon: Horizon | None = None
    kept: tuple[int, ...] = ()  # after a refit: the nodes, or lines from 1, whose too few rows left their values
    roles: RoleColumns = field(default_factory=RoleColumns)
    stored_typical: tuple[Level | None, ...] = ()  # for each input, a level or an encoded number; empty in old files

    @property
    def columns(self) -> tuple[Column, ...]:
        """The columns that were given, then any parts of their dates."""
        return self.predictor.columns

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The columns that were given."""
        return tuple(column for column in self.columns if column.part is None)

    @cached_property
    def used_inputs(self) -> list[int]:
        """The places of the inputs that a prediction may read."""
        return inputs_behind(self.columns, self.predictor.used)

    @cached_property
    def complete_inputs(self) -> list[int]:
        """Those of the `used_inputs` that had no gaps in training."""
        return [place for place in self.used_inputs if not self.columns[place].has_gaps]

    @property
    def typical(self) -> dict[str, Any]:
        """Each input's median or most common level, by name; None where that is not known."""
        values: Any = self.stored_typical or [None] * len(self.inputs)
        return {
            column.name: column.decode(value) if column.kind == "date" and value is not None else value
            for column, value in zip(self.inputs, values, strict=True)
        }

    @property
    def exposure(self) -> Column | None:
        return self.roles.exposure

    @property
    def positive(self) -> Level | None:
        """The label whose probability is predicted; None for a numeric target."""
        return self.target.levels[1] if self.target.levels else None

    @cached_property
    def amounts(self) -> Amounts:
        """How its target is written."""
        probability, unit = self.positive is not None, Unit.of(self.target)
        return Amounts(
            unit=Unit(after="%") if probability else unit,
            probability=probability,
            spread=self.predictor.training_spread,
            stored_as_printed=self.tuning is not None and self.predictor.stores_predictions,
            exposed=self.exposure is not None,
            counts_events=self.settings.criterion == "poisson" and not unit.before,
        )

    def has_interval(self, coverage: float) -> bool:
        """Whether enough rows were held out for this coverage."""
        return self.calibration is not None and self.calibration.reaches(coverage)

    @property
    def calibrated(self) -> Calibration:
        """The calibration, for work that cannot do without an interval."""
        if self.calibration is None and self.positive is not None:
            raise PlaintreeError(
                f"{self.target.name!r} is a yes or a no, so it has no interval. The predicted probability says how "
                "sure each outcome is; `segments` (evaluate --segments) gives limits for the rate of a group."
            )
        if self.calibration is None:
            raise PlaintreeError(
                "This model has no held-out errors to calibrate an interval on. "
                "Fit it with tuning on, and on more than one row."
            )
        return self.calibration


def target_text(model: Model) -> str:
    """What a prediction is of."""
    name = name_text(model.target)
    if model.positive is not None:
        return f"the probability that {name} = {model.target.show(1)}"
    return f"{name} per unit of {name_text(model.exposure)}" if model.exposure else name
