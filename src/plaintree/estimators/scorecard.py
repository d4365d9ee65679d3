"""The scorecard's estimator."""

from dataclasses import dataclass
from typing import Any

from plaintree.estimators.base import Regressor
from plaintree.model.calibration import COVERAGE
from plaintree.scorecard.bill import Bill
from plaintree.scorecard.lines import Lines
from plaintree.scorecard.model import scorecard_of


@dataclass(kw_only=True, repr=False, eq=False)
class ScorecardRegressor(Regressor):
    """A base and a few lines that add up, or multiply, for a table of numbers, categories, dates and gaps.

    Parameters
    ----------
    max_lines : int or None
        Most lines. Validation chooses how many; None allows 64.
    max_depth : int or None
        Most columns in one line. 1 means no interactions.
    slopes : bool
        False gives steps only: a points table.
    min_samples_leaf : int, float or None
        Fewest rows, or the least share of them, on either side of a line. None is 5, or fewer in a tiny table.
    criterion : "squared_error", "poisson", "gamma" or "tweedie"
        Under the last three the lines multiply.
    power, positive, kinds, monotonic_cst, round_to, date_parts, n_jobs, random_state
        As for `TreeRegressor`.
    """

    _kind = "scorecard"

    max_lines: int | None = None
    max_depth: int | None = 3
    slopes: bool = True
    min_samples_leaf: int | float | None = None
    kinds: Any = None
    criterion: str = "squared_error"
    power: float = 1.5
    positive: Any = None
    monotonic_cst: Any = None
    round_to: Any = None
    date_parts: bool = True
    n_jobs: int | None = None
    random_state: Any = 0

    def explain(self, row: Any, coverage: float = COVERAGE) -> Bill:
        """The bill for a row (a dict, a sequence or a one-row frame): the base, each line that applies, the total."""
        return Bill(self._model, row, coverage)

    def lines(self) -> Lines:
        """The lines, in the order in which they are printed. `lines().to_frame()` is the same as a table."""
        return Lines(self._model)

    def to_text(self) -> str:
        return str(self.lines())

    @property
    def base_(self) -> float:
        """What every row starts at."""
        return scorecard_of(self._model).base

    @property
    def floor_(self) -> float:
        """No prediction is lower."""
        return scorecard_of(self._model).floor

    @property
    def ceiling_(self) -> float:
        """No prediction is higher."""
        return scorecard_of(self._model).ceiling
