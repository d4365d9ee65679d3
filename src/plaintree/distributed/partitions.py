"""Encode each partition on its own, then agree on the columns and the bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from plaintree.distributed.shelf import Shelf
from plaintree.errors import PlaintreeError
from plaintree.fit.grow.bins import Grid, sample_rows
from plaintree.fit.grow.records import Plan
from plaintree.fit.grow.rows import Training
from plaintree.fit.grow.units import Units
from plaintree.model.columns import Column, Kind
from plaintree.table.encode import levels_of
from plaintree.table.encoded import Encoded, Table
from plaintree.table.frames import as_frame
from plaintree.table.target import learn_rows

TARGET, WEIGHT = "<plaintree target>", "<plaintree weight>"


@dataclass(frozen=True)
class Survey:
    """What one partition holds. `filled` says which columns have any value in it."""

    columns: tuple[Column, ...]
    filled: list[bool]
    n_rows: int
    units: Units | None


@dataclass(frozen=True)
class Loaded:
    """A partition, encoded by its own levels. The shelf has the target, the weights and the columns."""

    survey: Survey
    lookups: list[np.ndarray | None]
    shelf: Shelf

    def __sizeof__(self) -> int:
        return self.shelf.__sizeof__()

    def table(
        self, lookups: list[np.ndarray | None], columns: Sequence[Column]
    ) -> tuple[Table, np.ndarray, np.ndarray]:
        y, weights, *data = self.shelf.arrays()
        found = zip(data, lookups, self.survey.filled, strict=True)
        return (
            Table(columns, [Encoded(array, lookup) if filled else None for array, lookup, filled in found], len(y)),
            y,
            weights,
        )

    def lookups_for(self, columns: Sequence[Column]) -> list[np.ndarray | None]:
        """Its lookups, leading to the agreed codes instead of its own."""
        lookups = list(self.lookups)
        for place, (own, agreed, lookup) in enumerate(zip(self.survey.columns, columns, lookups, strict=True)):
            if lookup is not None and self.survey.filled[place] and own.levels != agreed.levels:
                codes = np.array([*map(agreed.encode, own.levels), np.nan])
                lookups[place] = codes[np.where(lookup >= 0, lookup, -1).astype(np.int64)]
        return lookups


def load(partition: Any, number: int, kinds: list[Kind | None], target: str) -> Loaded:
    weights = partition[WEIGHT] if WEIGHT in partition.columns else None
    frame = as_frame(partition.drop(columns=[TARGET, WEIGHT], errors="ignore"))
    try:
        table, y, scales = learn_rows(frame, partition[TARGET].rename(target), weights, kinds, 1)
    except PlaintreeError as error:
        raise PlaintreeError(f"In partition {number}: {error}") from None
    filled = [
        bool(encoded and len(y) and not (column.has_gaps and np.isnan(encoded.floats()).all()))
        for column, encoded in zip(table.columns, table.encoded, strict=True)
    ]
    data = [encoded.data if encoded else y[:0] for encoded in table.encoded]
    survey = Survey(table.columns, filled, len(y), Units.of(y, scales) if len(y) else None)
    lookups = [encoded.lookup if encoded else None for encoded in table.encoded]
    return Loaded(survey, lookups, Shelf([y, y[:0] if scales is None else scales, *data]))


def survey_of(loaded: list[Loaded]) -> Survey:
    return reduce(agree, (each.survey for each in loaded))


def agree(one: Survey, other: Survey) -> Survey:
    """The survey of two partitions together."""
    if not (one.units and other.units):
        return one if one.units else other
    pairs = zip(one.columns, other.columns, one.filled, other.filled, strict=True)
    columns = tuple(replace(_column(*pair), has_gaps=pair[0].has_gaps or pair[1].has_gaps) for pair in pairs)
    filled = [a or b for a, b in zip(one.filled, other.filled, strict=True)]
    return Survey(columns, filled, one.n_rows + other.n_rows, one.units | other.units)


def _column(one: Column, other: Column, one_filled: bool, other_filled: bool) -> Column:
    if not (one_filled and other_filled):
        return one if one_filled else other
    one.check_zone(other.zoned)
    if (one.kind, one.ordered) != (other.kind, other.ordered):
        raise PlaintreeError(
            f"Column {one.name!r} is {one.kind} in one partition and {other.kind} in another, or ordered in only one. "
            "Give it one dtype throughout, or set its kind with `kinds`."
        )
    if one.levels == other.levels:
        return one
    if not one.ordered:
        return replace(one, levels=levels_of(one.name, list({*one.levels, *other.levels}), False))
    fewer, more = sorted((one, other), key=lambda column: len(column.levels))
    if fewer.levels != tuple(level for level in more.levels if level in fewer.codes):
        raise PlaintreeError(
            f"The ordered column {one.name!r} has different levels in different partitions. "
            "Cast it to one CategoricalDtype that lists them all."
        )
    return more


def sample(loaded: list[Loaded], columns: tuple[Column, ...], share: float) -> np.ndarray:
    tables = (each.table(each.lookups_for(columns), columns)[0] for each in loaded)
    return np.hstack([table.matrix(sample_rows(table.n_rows, int(np.ceil(share * table.n_rows)))) for table in tables])


@dataclass(frozen=True)
class Part:
    """A partition, ready to grow on. Its arrays stay with `Loaded`, and its bins are here."""

    columns: tuple[Column, ...]
    lookups: list[np.ndarray | None]
    units: Units
    plan: Plan
    shelf: Shelf

    def __sizeof__(self) -> int:
        return self.shelf.__sizeof__()

    def training(self, loaded: Loaded, weights: bool = False) -> Training:
        """Scaling the `weights` takes a pass, which only a new permutation needs."""
        table, y, scales = loaded.table(self.lookups, self.columns)
        scales = self.units.scale_weights(scales if weights and self.plan.weighted else None)
        training = Training(table, y, scales, self.units.y, self.plan)
        vars(training)["binned"] = self.shelf.arrays()[0], None
        return training


def prepare(loaded: list[Loaded], columns: tuple[Column, ...], units: Units, plan: Plan, grid: Grid) -> list[Part]:
    parts = []
    for each in loaded:
        lookups = each.lookups_for(columns)
        binned = grid.encode(each.table(lookups, columns)[0], plan.columns, 1)
        parts.append(Part(columns, lookups, units, plan, Shelf(binned)))
    return parts


def extents_of(parts: list[Part]) -> np.ndarray:
    extents = parts[0].shelf.arrays()[1].copy()
    for part in parts[1:]:
        np.minimum(extents, part.shelf.arrays()[1], out=extents)
    return extents
