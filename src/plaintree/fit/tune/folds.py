"""Which rows are held out: so that they stand to the rest as new rows will stand to the training data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.source import HoldOut, Partition, Source, Window
from plaintree.fit.tune.held import HeldRows
from plaintree.fit.tune.keys import MOST_KEYS, Census, Unit
from plaintree.fit.tune.targets import Targets
from plaintree.model.columns import Column

PARTS = 5
#: No fold holds out more rows than this, nor more cells than the next, since they are copied to one place.
_MOST_HELD, _MOST_HELD_CELLS = 100_000, 2**23
#: Where this many rows share their inputs, new rows will share them too. Fewer may well be copies of one record.
_MANY_ALIKE = 8
#: An experiment has at most this many settings, or two for each level of a label; and two at least for each column.
_FEW_SETTINGS = 20
#: Under `time`, the shares of the rows at which the scored stretches start. The latest is last.
_STARTS = (0.4, 0.6, 0.8)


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
        whole = {"row": "", "inputs": ", equal rows kept together", "group": ", groups kept whole"}
        return method + whole[self.folds[0].hold_out.unit]

    def extended(self, source: Source) -> "Validation":
        """With the spare folds too."""
        return Validation(self.folds + _folds(source, self.spare), self.parts)


def hold_out(source: Source, targets: Targets, effort: Effort) -> Validation | None:
    """None where the rows are too few to hold any out."""
    seeds = (
        np.random.default_rng(source.problem.settings.random_state).integers(2**62, size=effort.most_repeats).tolist()
    )
    unit, census = _units(source, targets)
    most_held = min(_MOST_HELD, max(_MOST_HELD_CELLS // len(source.problem.columns), effort.enough_held))
    if targets.roles.time:
        return _by_time(source, unit, seeds[0], census, most_held)
    if (n_units := census.n_units) < 2:
        return None
    parts = min(n_units, max(PARTS, math.ceil(targets.n_rows / most_held)))
    used = min(parts, math.ceil(effort.enough_held * PARTS / n_units), PARTS)
    # Repeats steady the figures of a small table, but would be slow where its few units are large.
    repeats = 1 if n_units <= PARTS else min(effort.most_repeats, max(effort.enough_held // 2 // targets.n_rows, 1))
    dealt = [[HoldOut(unit, seed, lots) for lots in census.ranges(seed, parts)[:PARTS]] for seed in seeds[:repeats]]
    folds = [fold for repeat, each in enumerate(dealt) for fold in _folds(source, each[:used], repeat)]
    return Validation(folds, parts, dealt[0][used:])


def possible_copies(source: Source) -> Census | None:
    """The census of the inputs, if some rows have equal ones and most rows have few such twins."""
    census = source.summed(partial(_census, "inputs"))
    counts, n_rows = census.counts, source.problem.n_rows
    rows_with_few = counts[counts < _MANY_ALIKE].sum() * census.n_units / len(counts)
    if counts.max() == 1 or rows_with_few < n_rows / 2:
        return None
    return None if _is_experiment(source.problem.columns, census.n_units, n_rows) else census


def _is_experiment(columns: Sequence[Column], n_settings: int, n_rows: int) -> bool:
    """Whether there are three rows or more at each of a few settings, all of which are needed to learn from."""
    offered = [column for column in columns if column.kind != "ignore"]
    all_labels = all(column.kind == "categorical" for column in offered)
    few = max([_FEW_SETTINGS, *(2 * (len(column.levels) + 1) for column in offered if all_labels)])
    return n_rows >= 3 * n_settings and 2 ** len(offered) <= n_settings <= few


def _units(source: Source, targets: Targets) -> tuple[Unit, Census]:
    """What is held out whole. It never depends on a target."""
    if targets.roles.groups:
        if (census := source.summed(partial(_census, "group"))).n_units < 2:
            raise PlaintreeError("groups has only one value, so none can be held out. Give two or more, or no groups.")
        return "group", census
    copies = None if targets.roles.time else possible_copies(source)
    return ("inputs", copies) if copies and copies.n_units > 1 else ("row", Census.of_rows(targets.n_rows))


def _census(unit: Unit, partition: Partition) -> Census:
    return Census.of(partition.keys(unit))


def latest_fold(source: Source, column: int) -> tuple[Fold, float] | None:
    """A fold that scores the latest rows by a date column, and the last date; None if the dates are all one."""
    times = source.summed(partial(_Times.of, column))
    if not (windows := times.windows(_STARTS[-1:], column)):
        return None
    share = min(1.0, _MOST_HELD * PARTS / times.n_rows)
    folds = _folds(source, [HoldOut("row", 0, (0.0, share), windows[0])])
    return (folds[0], times.last) if folds else None


def _by_time(source: Source, unit: Unit, seed: int, census: Census, most_held: int) -> Validation:
    times = source.summed(partial(_Times.of, None))
    windows = times.windows(_STARTS, None)
    if unit == "group":  # The rows scored are both later and of other groups.
        ranges = census.ranges(seed, min(census.n_units, len(_STARTS)))
    else:
        ranges = [(0.0, min(1.0, most_held * PARTS / times.n_rows))]
    hold_outs = [HoldOut(unit, seed, lots, window) for window in windows for lots in ranges]
    if not (folds := _folds(source, hold_outs)):
        raise PlaintreeError(
            f"time leaves no later rows{' of other groups' * (unit == 'group')} to score a model on. "
            "Give a time that differs between the rows, or leave it out."
        )
    return Validation(folds, len(folds))


def _folds(source: Source, hold_outs: Iterable[HoldOut], repeat: int = 0) -> list[Fold]:
    """Those of the hold-outs that have rows on both sides."""
    folds = [Fold(each, source.summed(partial(HeldRows.of, each, source.problem)), repeat) for each in hold_outs]
    return [fold for fold in folds if len(fold.held.y) and fold.held.n_grown]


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
    kept = lots.argpartition(MOST_KEYS)[:MOST_KEYS] if len(lots) > MOST_KEYS else slice(None)
    return lots[kept], values[kept]
