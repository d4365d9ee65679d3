"""From a held-out loss to the error and the score that are reported."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plaintree.fit.grow.plan import Plan
from plaintree.fit.tune.folds import Fold
from plaintree.model.tuning import Size


@dataclass(frozen=True)
class Yardstick:
    """The weight of some folds' held-out rows, and a constant's loss on them."""

    plan: Plan
    weight: float
    baseline: float

    @staticmethod
    def of(folds: Sequence[Fold], plan: Plan, constants: Sequence[float] = ()) -> "Yardstick":
        """`constants` are those of the rows that each fold grew on.

        Later rows are measured against their own constant instead, as a user would score them. Under a trend the
        earlier rows' constant is so poor that any model would look good beside it.
        """
        if not constants or folds[0].hold_out.window:
            constants = [fold.held.own_constant for fold in folds]
        baseline = sum(fold.held.loss(constant) for fold, constant in zip(folds, constants, strict=True))
        return Yardstick(plan, sum(float(fold.held.weights.sum()) for fold in folds), baseline)

    def size(self, size: int, loss: float) -> Size:
        error = self.plan.loss.error(np.array(loss / self.weight), self.plan.units.y)
        return Size(size, float(error), float(1 - loss / self.baseline) if self.baseline else float(not loss))
