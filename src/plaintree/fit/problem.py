"""What a fit is asked to do, whichever kind of model it gives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError
from plaintree.fit.losses import Loss, loss_of
from plaintree.fit.units import Units
from plaintree.model.columns import Column
from plaintree.model.settings import Settings, by_column
from plaintree.table.examples import Examples


@dataclass(frozen=True, eq=False)
class Problem:
    """The settings, once they are known to suit the rows."""

    settings: Settings
    columns: tuple[Column, ...]
    loss: Loss
    units: Units
    n_rows: int

    @staticmethod
    def of(settings: Settings, columns: tuple[Column, ...], target: Column, units: Units, n_rows: int) -> "Problem":
        problem = Problem(settings, columns, loss_of(settings, bool(target.levels)), units, n_rows)
        if problem.loss.link.scales and not units.highest:
            raise PlaintreeError(
                f"criterion={settings.criterion!r} needs a target above zero, but {target.name!r} has only zeros. "
                "Correct the target, or use another criterion."
            )
        for column in (columns[place] for place in np.flatnonzero(problem.directions)):
            if column.splits_by_set or column.kind == "ignore":
                raise PlaintreeError(
                    f"monotonic_cst constrains column {column.name!r}, which is "
                    f"{'ignored' if column.kind == 'ignore' else 'categorical and has no order'}. "
                    "Make it numeric, a date or an ordered categorical, or drop the constraint."
                )
        return problem

    @cached_property
    def directions(self) -> np.ndarray:
        """For each column, 1 or -1 under a monotone constraint, and else 0."""
        directions = self.settings.directions([column.name for column in self.columns if column.part is None])
        return np.array(directions + [0] * (len(self.columns) - len(directions)))

    @cached_property
    def steps(self) -> list[float]:
        return _steps_of(self.settings.round_to, self.columns)

    @property
    def offered(self) -> np.ndarray:
        """Marks the columns that a model may read. The parts of a constrained date would rise and fall with it."""
        barred = [
            each.kind == "ignore" or bool(each.part and self.directions[each.part.source]) for each in self.columns
        ]
        return ~np.array(barred)

    @property
    def min_rows(self) -> int:
        return self.settings.fewest_rows(self.n_rows)


def check_targets(examples: Examples, settings: Settings) -> None:
    """Refuse the first target that the criterion does not accept."""
    loss = loss_of(settings, bool(examples.target.levels))
    if (refused := loss.refuses(examples.y)).any():
        first = int(refused.argmax())
        row = first if examples.positions is None else examples.positions[first]
        value = examples.y[first] * (1 if examples.exposure is None else examples.exposure[first])
        raise PlaintreeError(
            f"criterion={settings.criterion!r} needs {loss.domain}, but the target {examples.target.name!r} has "
            f"{f'a negative value ({value:g})' if value else 'a zero'} in row {row} (counting from 0). "
            "Correct it, or use another criterion."
        )


def _steps_of(round_to: Any, columns: Sequence[Column]) -> list[float]:
    """Each column's step, or 0 where its thresholds may be anything."""
    if round_to is None:
        return [0.0] * len(columns)
    listed = isinstance(round_to, (list, tuple, np.ndarray))  # A list does not cover the parts of dates.
    asked = by_column("round_to", round_to, [column.name for column in columns if not (listed and column.part)])
    for column, step in zip(columns, asked, strict=False):
        if step is None:
            continue
        if isinstance(step, bool) or not isinstance(step, Real) or not 0 < float(step) < math.inf:
            raise PlaintreeError(f"round_to has {step!r} for column {column.name!r}. Give a step above 0, such as 5.")
        if column.kind != "numeric":
            kind = {"ignore": "not an input", "date": "a date"}.get(column.kind, column.kind)
            raise PlaintreeError(
                f"round_to has a step for column {column.name!r}, which is {kind}. Only numbers can be rounded."
            )
    return [float(str(step or 0)) for step in asked] + [0.0] * (len(columns) - len(asked))
