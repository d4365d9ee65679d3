"""What happened in each row, and how much the row counts: read one way, for a fit and for any later data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.fitted import Model
from plaintree.table.frames import Frame, as_frame
from plaintree.table.roles import Role, check_indexes
from plaintree.table.target import encode_target, target_role


@dataclass(frozen=True, eq=False)
class Outcomes:
    totals: np.ndarray  # the target as it was given; for two labels, 1 where positive
    sample_weights: np.ndarray | None = None
    exposure: np.ndarray | None = None

    @staticmethod
    def of(target: Role, totals: np.ndarray, weights: Role | None, exposure: Role | None) -> "Outcomes":
        """Read and check the weights and exposure that go with these `totals`."""
        outcomes = Outcomes(totals, _amounts(weights), _amounts(exposure))
        if exposure and outcomes.weights is not None:
            if (impossible := (outcomes.exposure == 0) & (totals != 0)).any():
                fault = f"is 0, but the target is {totals[impossible][0]:g},"
                raise exposure.refusal(fault, impossible, "Correct one of them, or leave that row out.")
            Role(f"{target.title}, divided by the exposure,", None, None).check_size(outcomes.y)
            Role("The weight times the exposure", None, None).check_size(outcomes.weights)
        return outcomes

    @cached_property
    def y(self) -> np.ndarray:
        """What a prediction aims at: under exposure the rate, which is 0 where there is none."""
        if self.exposure is None:
            return self.totals
        with np.errstate(over="ignore"):
            return self.totals / np.where(self.exposure > 0, self.exposure, 1.0)

    @cached_property
    def weights(self) -> np.ndarray | None:
        """The sample weight times the exposure; None where there is neither."""
        if self.sample_weights is None or self.exposure is None:
            return self.exposure if self.sample_weights is None else self.sample_weights
        with np.errstate(over="ignore"):
            return self.sample_weights * self.exposure

    @cached_property
    def counted(self) -> np.ndarray | None:
        """The positions of the rows that have some weight; None where all do."""
        return None if self.weights is None or self.weights.all() else np.flatnonzero(self.weights)

    def take(self, rows: np.ndarray) -> "Outcomes":
        weights, exposure = (None if each is None else each[rows] for each in (self.sample_weights, self.exposure))
        return Outcomes(self.totals[rows], weights, exposure)


def read_outcomes(model: Model, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Outcomes:
    """The outcome of every row of `X`, read as the model's training data was.

    Weights and exposure are each a column, the name of one, or a number. By default the exposure is the column
    of `X` that has the name it had in training.
    """
    frame = as_frame(X)
    target = target_role(y, frame.n_rows)
    check_indexes(frame, {"y": y, "sample_weight": sample_weight, "exposure": exposure})
    weights = Role.if_given("sample_weight", sample_weight, frame)
    exposed = _exposure_role(model, frame, exposure)
    if model.exposure and not exposed:
        raise PlaintreeError(
            f"The model predicts rates, so comparing it with {target.name!r} needs each row's exposure. "
            f"Add the column {model.exposure.name!r}, or give `exposure`."
        )
    return Outcomes.of(target, encode_target(model.target, target), weights, exposed)


def read_weights(model: Model, frame: Frame, sample_weight: Any, exposure: Any) -> Outcomes:
    """For rows without a target, whose totals are left at 0. Their exposure may be absent."""
    weights = Role.if_given("sample_weight", sample_weight, frame)
    return Outcomes(np.zeros(frame.n_rows), _amounts(weights), exposure_of(model, frame, exposure))


def exposure_of(model: Model, X: Any, exposure: Any = None) -> np.ndarray | None:
    """Each row's exposure, for its interval: as given, or else from its column in `X`. None stands for one unit."""
    if model.exposure is None and exposure is None:
        return None
    frame = as_frame(X)
    check_indexes(frame, {"exposure": exposure})
    return _amounts(_exposure_role(model, frame, exposure))


def _amounts(role: Role | None) -> np.ndarray | None:
    return role.amounts() if role else None


def _exposure_role(model: Model, frame: Frame, exposure: Any) -> Role | None:
    if model.exposure is None:
        if exposure is not None:
            raise PlaintreeError("The model was fitted without exposure, so it takes none. Leave `exposure` out.")
        return None
    if exposure is not None:
        return Role.of("exposure", exposure, frame)
    name, trained = model.exposure.name, [column.name for column in model.inputs]
    if name in frame.names:
        return Role.of("exposure", name, frame)
    if name in trained and len(frame.names) == len(trained) and not (frame.named and model.named):
        return Role.of("exposure", frame.names[trained.index(name)], frame)  # Without names, by position.
    return None
