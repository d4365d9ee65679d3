"""Held-out loss against size, and the choice of a size from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plaintree.fit.source import Caps
from plaintree.fit.tune.family import Family, Path
from plaintree.fit.tune.folds import Fold
from plaintree.runtime.threads import each

#: Every size up to this one is scored, and beyond it sizes a tenth apart.
_EVERY_SIZE, _SIZE_STEP = 64, 1.1
#: Losses that differ by less than this share of a constant's loss differ only by rounding.
_ROUNDING = 1e-13
#: With fewer units than this, their gains are too few to show how much they vary, so rows are judged instead.
_FEWEST_UNITS = 10


@dataclass(frozen=True)
class Trial:
    """A fold, and the models that were grown without its rows."""

    fold: Fold
    path: Path

    def predictions(self, size: int, shrinkage: float) -> np.ndarray:
        return self.fold.held.predictions(self.path.cut(size, shrinkage))


@dataclass(frozen=True)
class Curve:
    """For each of some ascending sizes, its best shrinkage and its loss with that, summed over the trials."""

    sizes: np.ndarray
    shrinkages: np.ndarray
    losses: np.ndarray

    @staticmethod
    def of(
        trials: Sequence[Trial], family: Family, caps: Caps | None, threads: int, most: int | None = None
    ) -> "Curve":
        largest = min(max(trial.path.largest for trial in trials), most or family.plan.max_leaves)
        sizes = _sizes(max(trial.path.smallest for trial in trials), largest)

        def scored(trial: Trial) -> np.ndarray:
            return trial.path.losses(trial.fold.held.within(caps), sizes, family.shrinkages)

        losses = np.sum(each(scored, trials, threads), axis=0)
        least = losses.min(axis=1, keepdims=True)
        best = np.argmax(losses <= least * (1 + 1e-9) + _ROUNDING * losses[0].max(), axis=1)
        curve = Curve(sizes, family.shrinkages[best], losses[np.arange(len(sizes)), best])
        if not family.finishing_matters:
            return curve
        # Each size must be finished on its own, so only a few of those up to the best are.
        places, top = np.arange(len(sizes)), curve.choice(0.01)
        few = (places == top) | ((places < top) & ((places < 8) | is_power_of_two(sizes)))
        return curve.at(few).rescored(trials, caps, threads, finished=True)

    def at(self, places: np.ndarray) -> "Curve":
        return Curve(self.sizes[places], self.shrinkages[places], self.losses[places])

    def rescored(self, trials: Sequence[Trial], caps: Caps | None, threads: int, finished: bool) -> "Curve":
        """The same sizes and shrinkages, with other trials or targets."""
        shrinkages, columns = np.unique(self.shrinkages, return_inverse=True)

        def scored(trial: Trial) -> np.ndarray:
            held = trial.fold.held.within(caps)
            if not finished:
                return trial.path.losses(held, self.sizes, shrinkages)[np.arange(len(columns)), columns]
            choices = zip(self.sizes.tolist(), self.shrinkages.tolist(), strict=True)
            return np.array([held.loss(trial.predictions(*choice)) for choice in choices])

        return Curve(self.sizes, self.shrinkages, np.sum(each(scored, trials, threads), axis=0))

    def choice(self, as_good: float) -> int:
        """The place of the smallest size that loses at most this share of the best one's loss, and of its gain."""
        least = self.losses.min()
        allowed = as_good * min(least, self.losses[0] - least) + _ROUNDING * self.losses[0]
        return int(np.argmax(self.losses <= least + allowed))


def certainty(folds: Sequence[Fold], gains: Sequence[np.ndarray]) -> float:
    """How many standard errors the held-out rows' mean gain is above zero. Rows that are one unit count as one."""
    keys = np.concatenate([fold.held.keys for fold in folds])
    by_row = np.concatenate(gains)
    distinct, units = np.unique(keys, return_inverse=True)
    by_unit = np.bincount(units, by_row) if len(distinct) >= _FEWEST_UNITS else by_row
    if not by_unit.sum() > 0:
        return 0.0
    by_unit = by_unit / np.abs(by_unit).max()
    spread = by_unit.std()
    return float(by_unit.mean() / spread * math.sqrt(len(by_unit))) if spread else math.inf


def is_power_of_two(sizes: np.ndarray) -> np.ndarray:
    return sizes & (sizes - 1) == 0


def _sizes(smallest: int, largest: int) -> np.ndarray:
    n_steps = math.ceil(math.log(max(largest / _EVERY_SIZE, 1), _SIZE_STEP))
    spaced = _EVERY_SIZE * _SIZE_STEP ** np.arange(n_steps + 1)
    sizes = np.concatenate([np.arange(_EVERY_SIZE), spaced, 2 ** np.arange(31)])
    return np.unique(sizes.clip(smallest, max(smallest, largest)).astype(np.int64))
