"""Held-out loss against size, and the choice of a size from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plaintree.fit.source import Caps
from plaintree.fit.tune.family import Family, Path
from plaintree.fit.tune.folds import Fold
from plaintree.fit.tune.held import HeldRows
from plaintree.runtime.threads import each

#: Every size up to this one is scored, and beyond it sizes a tenth apart.
_EVERY_SIZE, _SIZE_STEP = 64, 1.1
#: Losses that differ by less than this share of a constant's loss differ only by rounding.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Trial:
    """A fold, and the models that were grown without its rows."""

    fold: Fold
    path: Path

    def predictions(self, size: int, shrinkage: float) -> np.ndarray:
        return self.path.predictions(self.fold.held, size, shrinkage)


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
        largest = max(trial.path.largest for trial in trials)
        sizes = _sizes(max(trial.path.smallest for trial in trials), largest if most is None else most)

        helds = [trial.fold.held.judged(caps) for trial in trials]

        def scored(place: int) -> np.ndarray:
            return trials[place].path.losses(helds[place], sizes, family.shrinkages)

        losses = np.sum(each(scored, range(len(trials)), threads), axis=0)
        least = losses.min(axis=1, keepdims=True)
        best = np.argmax(losses <= least * (1 + 1e-9) + _ROUNDING * losses[0].max(), axis=1)
        curve = Curve(sizes, family.shrinkages[best], losses[np.arange(len(sizes)), best])
        if not family.finishing_matters:
            return curve
        # Each size must be finished on its own, so only a few of those up to the best are.
        places, top = np.arange(len(sizes)), curve.choice(0.01)
        few = (places == top) | ((places < top) & ((places < 8) | is_power_of_two(sizes)))
        return curve.at(few).rescored(trials, helds, threads, finished=True)

    def at(self, places: np.ndarray) -> "Curve":
        return Curve(self.sizes[places], self.shrinkages[places], self.losses[places])

    def rescored(self, trials: Sequence[Trial], helds: Sequence[HeldRows], threads: int, finished: bool) -> "Curve":
        """The same sizes and shrinkages, on each trial's rows as they are in `helds`."""
        shrinkages, columns = np.unique(self.shrinkages, return_inverse=True)

        def scored(place: int) -> np.ndarray:
            trial, held = trials[place], helds[place]
            if not finished:
                return trial.path.losses(held, self.sizes, shrinkages)[np.arange(len(columns)), columns]
            choices = zip(self.sizes.tolist(), self.shrinkages.tolist(), strict=True)
            return np.array([held.loss(trial.predictions(*choice)) for choice in choices])

        return Curve(self.sizes, self.shrinkages, np.sum(each(scored, range(len(trials)), threads), axis=0))

    def choice(self, as_good: float) -> int:
        """The place of the smallest size that loses at most this share of the best one's loss, and of its gain."""
        least = self.losses.min()
        allowed = as_good * min(least, self.losses[0] - least) + _ROUNDING * self.losses[0]
        return int(np.argmax(self.losses <= least + allowed))


def is_power_of_two(sizes: np.ndarray) -> np.ndarray:
    return sizes & (sizes - 1) == 0


def _sizes(smallest: int, largest: int) -> np.ndarray:
    n_steps = math.ceil(math.log(max(largest / _EVERY_SIZE, 1), _SIZE_STEP))
    spaced = _EVERY_SIZE * _SIZE_STEP ** np.arange(n_steps + 1)
    sizes = np.concatenate([np.arange(_EVERY_SIZE), spaced, 2 ** np.arange(31)])
    return np.unique(sizes.clip(smallest, max(smallest, largest)).astype(np.int64))
