"""The rows that a model learns from or is judged on: inputs, targets, and what else the user said of each row.

They are read one way, for a fit and for any later data.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.model.columns import NUMBERS, Column, Spelling
from plaintree.model.fitted import Model, RoleColumns
from plaintree.model.settings import Settings
from plaintree.table.encode import encode_columns, learn_table, refuse_infinite
from plaintree.table.encoded import Table
from plaintree.table.frames import Frame, as_frame
from plaintree.table.parts import with_parts
from plaintree.table.roles import Role, check_indexes, encode_target, learn_target, place_of, target_role
from plaintree.table.survey import Survey, recoded, recoding

#: The optional fields of `Given` that hold a value for each row.
ROLES = ("sample_weight", "exposure", "groups", "time")


@dataclass(frozen=True)
class Given:
    """What a caller gives besides `X`. Each of the `ROLES` is a column, or the name of one in `X`."""

    y: Any = None
    sample_weight: Any = None
    exposure: Any = None
    groups: Any = None
    time: Any = None
    spellings: Mapping[str, Spelling] = field(default_factory=dict)  # by column name, for data from a file

    @property
    def roles(self) -> dict[str, Any]:
        """Those of the `ROLES` that are given."""
        return {role: getattr(self, role) for role in ROLES if getattr(self, role) is not None}

    def spelt(self, column: Column) -> Column:
        return replace(column, spelling=self.spellings[column.name]) if column.name in self.spellings else column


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


def read_outcomes(model: Model, X: Any, given: Given) -> Outcomes:
    """The outcome of every row of `X`, read as the model's training data was.

    Weights and exposure are each a column, the name of one, or a number. By default the exposure is the column
    of `X` that has the name it had in training.
    """
    frame = as_frame(X)
    target = target_role(given.y, frame.n_rows)
    check_indexes(frame, {"y": given.y} | given.roles)
    weights = Role.if_given("sample_weight", given.sample_weight, frame)
    exposed = _exposure_role(model, frame, given.exposure)
    if model.exposure and not exposed:
        raise PlaintreeError(
            f"The model predicts rates, so comparing it with {target.name!r} needs each row's exposure. "
            f"Add the column {model.exposure.name!r}, or give `exposure`."
        )
    return Outcomes.of(target, encode_target(model.target, target), weights, exposed)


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


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of zero weight or exposure are left out."""

    table: Table
    y: np.ndarray  # under exposure, the rate; for two labels, 1 where positive
    weights: np.ndarray | None  # the sample weight times the exposure
    target: Column
    exposure: np.ndarray | None = None
    groups: np.ndarray | None = None  # uint64: a hash of the label, the same in every partition
    time: np.ndarray | None = None  # float64
    positions: np.ndarray | None = None  # in the data given; None where no row was left out
    roles: RoleColumns = field(default_factory=RoleColumns)

    def survey(self, settings: Settings) -> Survey:
        return Survey.of(self.table, self.target, self.y, self.weights, settings, self.exposure is not None)

    def coded_by(self, columns: tuple[Column, ...], target: Column) -> "Examples":
        """These rows in terms of the model's columns and target, which a survey of all the rows has settled."""
        table, y = self.table, self.y
        if columns != table.columns:
            given = zip(table.encoded, table.columns, columns, strict=False)
            encoded = [each and recoded(each, own, final) for each, own, final in given]
            parts = range(len(encoded), len(columns))
            table = Table(columns, with_parts(columns, [*encoded, *[None] * len(parts)], parts), table.n_rows)
        if self.target.levels not in ((), target.levels):
            y = recoding(self.target, target)[y.astype(np.intp)]
        return replace(self, table=table, y=y, target=target)


def read_examples(frame: Frame, given: Given, settings: Settings, threads: int) -> Examples:
    """The rows of a table, or of one partition, coded by the levels and labels that they hold themselves."""
    target = target_role(given.y, frame.n_rows)
    check_indexes(frame, {"y": given.y} | given.roles)
    weights, exposure = (Role.if_given(role, getattr(given, role), frame) for role in ("sample_weight", "exposure"))
    if isinstance(given.exposure, NUMBERS):  # It may be meant as a column's number.
        raise PlaintreeError(f"exposure must be a column, or the name of one as text, not {given.exposure!r}.")
    target_column, totals = learn_target(target, settings, exposure is not None)
    outcomes = Outcomes.of(target, totals, weights, exposure)

    kinds = settings.column_kinds(frame.names)
    for role, column in given.roles.items():
        if isinstance(column, str) and role != "time":
            kinds[place_of(role, column, frame)] = "ignore"
    table = learn_table(frame, kinds, threads, outcomes.counted)
    if given.spellings:
        table = Table(list(map(given.spelt, table.columns)), table.encoded, table.n_rows)
    return _examples(table, given.spelt(target_column), outcomes, frame, given)


def examples_for(
    model: Model, X: Any, given: Given, threads: int = 1, columns: Sequence[int] | None = None
) -> Examples:
    """Later rows, read as a model's training rows were: only the `columns` at these places, or those that it uses.

    A level that the model does not know is UNSEEN. Where `given.y` is None, `y` is empty and exposure is optional.
    """
    frame = as_frame(X)
    if given.y is None:
        check_indexes(frame, given.roles)
        weights = _amounts(Role.if_given("sample_weight", given.sample_weight, frame))
        outcomes = Outcomes(np.zeros(frame.n_rows), weights, exposure_of(model, frame, given.exposure))
    else:
        outcomes = read_outcomes(model, frame, given)
    needed = model.predictor.used if columns is None else columns
    table = Table(model.columns, encode_columns(frame, model.columns, needed, model.named, threads), frame.n_rows)
    refuse_infinite(table)
    if outcomes.counted is not None:
        table = table.take(outcomes.counted)
    examples = _examples(table, model.target, outcomes, frame, given)
    return replace(
        examples,
        y=examples.y[:0] if given.y is None else examples.y,
        roles=replace(examples.roles, exposure=model.exposure),
    )


def _examples(table: Table, target: Column, outcomes: Outcomes, frame: Frame, given: Given) -> Examples:
    """The `table` has only the rows that count."""
    kept = outcomes.counted

    def of_kept(values: np.ndarray | None) -> Any:
        return values if values is None or kept is None else values[kept]

    groups, time = Role.if_given("groups", given.groups, frame), Role.if_given("time", given.time, frame)
    return Examples(
        table,
        of_kept(outcomes.y),
        of_kept(outcomes.weights),
        target,
        exposure=of_kept(outcomes.exposure),
        groups=of_kept(groups.digests()) if groups else None,
        time=of_kept(time.times()) if time else None,
        positions=kept,
        roles=RoleColumns(**{role: given.spelt(_role_column(role, given, frame)) for role in given.roles}),
    )


def _role_column(parameter: str, given: Given, frame: Frame) -> Column:
    """Later data is searched for this column by name, so it must not take that of an input with other values,
    as `X["days"] / 365` would."""
    cells = given.roles[parameter]
    if isinstance(cells, str):
        return Column(cells, "numeric")
    role = Role.of(parameter, cells, frame)
    name = role.name or parameter.removeprefix("sample_")
    while name in frame.names and not _holds(frame, name, role):
        name = f"given {name}"
    return Column(name, "numeric")


def _holds(frame: Frame, name: str, role: Role) -> bool:
    try:
        return np.array_equal(Role.of(name, name, frame).digests(), role.digests())
    except PlaintreeError:  # It has gaps, which no role has.
        return False
