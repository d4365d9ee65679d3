"""A partition on its worker: read on its own, and then put in terms of the columns and bins of the whole table."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from plaintree.distributed.spill import Spilled
from plaintree.fit.source import Partition, Summed
from plaintree.fit.units import Units
from plaintree.table.encoded import Encoded, Table
from plaintree.table.examples import Examples
from plaintree.tree.grow.plan import Plan
from plaintree.tree.grow.rounds.bins import BinGrid, sample_rows
from plaintree.tree.grow.rows import Training

#: The fields of `Examples`, besides the table, that have an entry for each row.
_ARRAYS = ("y", "weights", "exposure", "groups", "time", "positions")

#: Puts examples in terms of the model's columns and target.
Coding = Callable[[Examples], Examples]


class StoredExamples:
    """Examples whose arrays wait on disk. Those that are `shared` with other examples are not stored again."""

    def __init__(self, examples: Examples, shared: Examples | None = None) -> None:
        arrays, elsewhere = _arrays_of(examples), _arrays_of(shared) if shared else {}
        own = {key: array for key, array in arrays.items() if array is not elsewhere.get(key)}
        self.keys, self.spilled = list(own), Spilled(list(own.values()))
        table = examples.table
        self.n_rows, self.columns = table.n_rows, table.columns
        self.lookups = {place: encoded.lookup for place, encoded in enumerate(table.encoded) if encoded}
        self.rest = replace(examples, table=Table((), (), 0), **dict.fromkeys(_ARRAYS))  # type: ignore[arg-type]

    def __sizeof__(self) -> int:
        return self.spilled.__sizeof__()

    def arrays(self) -> dict[int | str, np.ndarray]:
        return dict(zip(self.keys, self.spilled.arrays(), strict=True))

    def examples(self, shared: "StoredExamples | None" = None) -> Examples:
        arrays = (shared.arrays() if shared else {}) | self.arrays()
        encoded: list[Encoded | None] = [None] * len(self.columns)
        for place, lookup in self.lookups.items():
            encoded[place] = Encoded(arrays[place], lookup)
        fields = {name: arrays[name] for name in _ARRAYS if name in arrays}
        return replace(self.rest, table=Table(self.columns, encoded, self.n_rows), **fields)  # type: ignore[arg-type]


def _arrays_of(examples: Examples) -> dict[int | str, np.ndarray]:
    """Each column's data by its place, and the other arrays by their names."""
    arrays: dict[int | str, np.ndarray] = {}
    arrays |= {place: encoded.data for place, encoded in enumerate(examples.table.encoded) if encoded}
    return arrays | {name: array for name in _ARRAYS if (array := getattr(examples, name)) is not None}


@dataclass(frozen=True)
class Loaded:
    """A partition, coded by its own levels and labels."""

    stored: StoredExamples
    n_given: int  # its rows, those of no weight included
    named: bool

    def __sizeof__(self) -> int:
        return self.stored.__sizeof__()


@dataclass(frozen=True)
class Prepared:
    """A partition coded as the whole table is. It adds to the arrays of its `Loaded`, so it takes that too."""

    stored: StoredExamples
    first: int  # as in `Partition`
    first_given: int

    def __sizeof__(self) -> int:
        return self.stored.__sizeof__()

    def partition(self, loaded: Loaded) -> Partition:
        return Partition(self.stored.examples(loaded.stored), self.first, self.first_given)


@dataclass(frozen=True)
class BinnedPart(Prepared):
    """One on which trees can grow."""

    bins: Spilled  # the codes and extents of `BinGrid.encode`
    plan: Plan

    def __sizeof__(self) -> int:
        return self.stored.__sizeof__() + self.bins.__sizeof__()

    def training(self, loaded: Loaded, weights: bool = False) -> Training:
        """Scaling the `weights` takes a pass, which only a new permutation needs."""
        examples = self.stored.examples(loaded.stored)
        scaled = self.plan.units.scale_weights(examples.weights if weights else None)
        return Training(examples.table, examples.y, scaled, self.plan, given_codes=self.bins.arrays()[0])


def sample(coding: Coding, share: float, loaded: list[Loaded]) -> tuple[Units, np.ndarray]:
    """The units of these partitions' targets and weights, and the (columns, rows) values of a share of their rows."""
    units, values = [], []
    for each in loaded:
        examples = coding(each.stored.examples())
        units.append(Units.of(examples.y, examples.weights))
        values.append(examples.table.matrix(sample_rows(len(examples.y), math.ceil(share * len(examples.y)))))
    return reduce(Units.__or__, units), np.hstack(values)


def prepare(
    coding: Coding, binning: tuple[Plan, BinGrid] | None, loaded: list[Loaded], firsts: Sequence[Sequence[int]]
) -> list[Prepared]:
    parts = []
    for each, (first, first_given) in zip(loaded, firsts, strict=True):
        own = each.stored.examples()
        coded = coding(own)
        part = Prepared(StoredExamples(coded, shared=own), first, first_given)
        if binning:
            plan, grid = binning
            part = BinnedPart(**vars(part), bins=Spilled(grid.encode(coded.table, plan.columns, 1)), plan=plan)
        parts.append(part)
    return parts


def extents_of(parts: list[BinnedPart]) -> np.ndarray:
    return reduce(np.minimum, (part.bins.arrays()[1] for part in parts)).copy()


def summaries(summarise: Callable[[Partition], Summed], loaded: list[Loaded], parts: list[Prepared]) -> list[Summed]:
    return [summarise(part.partition(each)) for each, part in zip(loaded, parts, strict=True)]
