"""Which rows are held out: so that they stand to the rest as new rows will stand to the training data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.grow.plan import Plan
from plaintree.fit.source import HoldOut, Partition, Source, Window
from plaintree.fit.tune.copies import Records
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.keys import Unit, lots_of, lowest_keys
from plaintree.fit.tune.targets import Targets

PARTS = 5
#: No fold holds out more rows than this, nor more cells than the next, since they are copied to one place.
_MOST_HELD, _MOST_HELD_CELLS = 100_000, 2**23
#: Up to this many distinct keys are counted exactly, and dealt to the folds evenly.
_MOST_KEYS = 4096
#: Under `time`, the shares of the rows at which the scored stretches start. The latest is last.
_STARTS = (0.4, 0.6, 0.8)
_EVERY_LOT = (0.0, 1.0)


@dataclass(frozen=True)
class Effort:
    enough_held: int  # folds are run until about this many units have been held out
    most_repeats: int  # of the folds, on a small table


@dataclass(frozen=True)
class Fold:
    hold_out: HoldOut
    held: HeldRows
    repeat: int = 0  # within one repeat, no row is held out twice


@dataclass(frozen=True)
class Validation:
    folds: list[Fold]
    parts: int  # into which each repeat deals the units
    spare: Sequence[HoldOut] = ()  # further folds, for where these leave the gain in doubt

    @property
    def by_time(self) -> bool:
        return self.folds[0].hold_out.window is not None

    @property
    def method(self) -> str:
        first = [fold for fold in self.folds if not fold.repeat]
        n_held = sum(len(fold.held.y) for fold in first)
        if self.by_time:
            method = f"validation on {n_held:,} later rows"
        elif len(first) == 1:
            method = f"a hold-out of {n_held:,} rows"
        else:
            method = (
                f"{len(first)} of {self.parts} folds" if len(first) < self.parts else f"{self.parts}-fold validation"
            )
        if repeats := self.folds[-1].repeat:
            method += f", repeated {repeats + 1} times"
        whole = {"row": "", "record": ", copies kept together", "group": ", groups kept whole"}
        return method + whole[self.folds[0].hold_out.unit]

    def extended(self, source: Source, plan: Plan) -> "Validation":
        """With the spare folds too."""
        return Validation(self.folds + _folds(source, plan, self.spare), self.parts)


def validation_of(source: Source, plan: Plan, targets: Targets, seed: int | None, effort: Effort) -> Validation | None:
    """None where the rows are too few to hold any out."""
    seeds = np.random.default_rng(seed).integers(2**62, size=effort.most_repeats).tolist()
    unit: Unit = "group" if targets.has_groups else "row"
    if unit == "row" and not targets.has_time and source.summed(Records.of).are_copied():
        unit = "record"
    keys = _Keys.first(targets.n_rows) if unit == "row" else source.summed(partial(_Keys.of, unit))
    if unit == "group" and keys.count < 2:
        raise PlaintreeError("groups has only one value, so no group can be held out. Give two or more, or no groups.")
    most_held = min(_MOST_HELD, max(_MOST_HELD_CELLS // len(plan.columns), effort.enough_held))
    if targets.has_time:
        return _by_time(source, plan, unit, seeds[0], keys, most_held)
    if keys.count < 2:
        return None

    parts = min(keys.count, max(PARTS, math.ceil(targets.n_rows / most_held)))
    used = min(parts, math.ceil(effort.enough_held * PARTS / keys.count), PARTS)
    # Repeats steady the figures of a small table, but would be slow where its few units are large.
    repeats = 1 if keys.count <= PARTS else min(effort.most_repeats, max(effort.enough_held // 2 // targets.n_rows, 1))
    dealt = [[HoldOut(unit, seed, lots) for lots in keys.ranges(seed, parts)[:PARTS]] for seed in seeds[:repeats]]
    folds = [fold for repeat, each in enumerate(dealt) for fold in _folds(source, plan, each[:used], repeat)]
    return Validation(folds, parts, dealt[0][used:])


def latest_fold(source: Source, plan: Plan, column: int) -> tuple[Fold, float] | None:
    """A fold that scores the latest rows by a date column, and the last date; None if the dates are all one."""
    times = source.summed(partial(_Times.of, column))
    if not (windows := times.windows(_STARTS[-1:], column)):
        return None
    share = min(1.0, _MOST_HELD * PARTS / times.n_rows)
    folds = _folds(source, plan, [HoldOut("row", 0, (0.0, share), windows[0])])
    return (folds[0], times.last) if folds else None


def _by_time(source: Source, plan: Plan, unit: Unit, seed: int, keys: "_Keys", most_held: int) -> Validation:
    times = source.summed(partial(_Times.of, None))
    windows = times.windows(_STARTS, None)
    if unit == "group":  # The rows scored are both later and of other groups.
        ranges = keys.ranges(seed, min(keys.count, len(_STARTS)))
    else:
        ranges = [(0.0, min(1.0, most_held * PARTS / times.n_rows))]
    hold_outs = [HoldOut(unit, seed, lots, window) for window in windows for lots in ranges]
    if not (folds := _folds(source, plan, hold_outs)):
        raise PlaintreeError(
            f"time leaves no later rows{' of other groups' * (unit == 'group')} to score a model on. "
            "Give a time that differs between the rows, or leave it out."
        )
    return Validation(folds, len(folds))


def _folds(source: Source, plan: Plan, hold_outs: Iterable[HoldOut], repeat: int = 0) -> list[Fold]:
    """Those of the hold-outs that have rows on both sides."""
    folds = [Fold(each, source.summed(partial(HeldRows.of, each, plan)), repeat) for each in hold_outs]
    return [fold for fold in folds if len(fold.held.y) and fold.held.n_grown]


@dataclass(frozen=True)
class _Keys:
    """The lowest distinct keys of the units, and how many units there are."""

    lowest: np.ndarray
    count: int

    @staticmethod
    def first(n_rows: int) -> "_Keys":
        return _Keys(np.arange(min(n_rows, _MOST_KEYS), dtype=np.uint64), n_rows)

    @staticmethod
    def of(unit: Unit, partition: Partition) -> "_Keys":
        return _Keys._among(partition.keys(unit))

    @staticmethod
    def _among(hashes: np.ndarray) -> "_Keys":
        """Hashes are spread evenly, so how far the lowest few reach tells how many there are."""
        lowest = lowest_keys(hashes, _MOST_KEYS)[0]
        count = len(lowest) if len(lowest) < _MOST_KEYS else _MOST_KEYS * 2**64 // (int(lowest[-1]) + 1)
        return _Keys(lowest, count)

    def __add__(self, other: "_Keys") -> "_Keys":
        return _Keys._among(np.append(self.lowest, other.lowest))

    def ranges(self, seed: int, parts: int) -> list[tuple[float, float]]:
        """Ranges of lots that hold equal numbers of units."""
        if self.count > len(self.lowest):
            return list(pairwise(np.linspace(*_EVERY_LOT, parts + 1).tolist()))
        lots = np.sort(lots_of(self.lowest, seed))
        return list(pairwise([*lots[np.arange(parts) * len(lots) // parts].tolist(), 1.0]))


@dataclass(frozen=True)
class _Times:
    """The times of a random sample of the rows that have one."""

    lots: np.ndarray
    values: np.ndarray
    first: float
    last: float
    n_rows: int

    @staticmethod
    def of(column: int | None, partition: Partition) -> "_Times":
        times = partition.times(column)
        present = ~np.isnan(times)
        lots, times = partition.lots("row", 0)[present], times[present]
        return _Times(*_sampled(lots, times), times.min(initial=np.inf), times.max(initial=-np.inf), len(times))

    def __add__(self, other: "_Times") -> "_Times":
        sample = _sampled(np.append(self.lots, other.lots), np.append(self.values, other.values))
        return _Times(*sample, min(self.first, other.first), max(self.last, other.last), self.n_rows + other.n_rows)

    def windows(self, shares: Sequence[float], column: int | None) -> list[Window]:
        """Consecutive stretches to the end, which start at about these shares of the rows, and never within a tie."""
        if self.first >= self.last:
            return []
        ordered = np.sort(self.values)
        second = ordered[ordered > self.first].min(initial=self.last)
        starts = np.unique(np.maximum(ordered[(np.array(shares) * len(ordered)).astype(int)], second))
        return [Window(start, stop, column) for start, stop in pairwise([*starts.tolist(), math.inf])]


def _sampled(lots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept = lots.argpartition(_MOST_KEYS)[:_MOST_KEYS] if len(lots) > _MOST_KEYS else slice(None)
    return lots[kept], values[kept]
