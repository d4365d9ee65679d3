"""What validation found, as a fitted model keeps it."""

from dataclasses import asdict, dataclass
from typing import Any

from plaintree.text import plural


@dataclass(frozen=True)
class Size:
    """How a model of one size did on rows that it had not seen."""

    size: int
    error: float  # in the unit that `Tuning.metric` names
    score: float  # the share of a constant's loss that it removes: R² under squared error

    @property
    def leaves(self) -> int:
        return self.size

    @property
    def lines(self) -> int:
        return self.size


@dataclass(frozen=True)
class Later:
    """How a model of the chosen size, grown on the earlier rows, did on the latest ones."""

    column: str  # the date column that orders them
    n_rows: int
    error: float
    score: float


@dataclass(frozen=True)
class Extreme:
    """A training row that holds most of a constant's loss."""

    row: int  # its position in the data given, counting from 0
    share: float


@dataclass(frozen=True)
class Tuning:
    """What validation chose, and the size-against-error table behind it."""

    method: str  # for example "5-fold validation"
    metric: str  # for example "RMSE"
    sizes: tuple[Size, ...]  # ascending, with `chosen` among them
    chosen: Size
    shrinkage: float
    min_samples_leaf: int
    searched: bool  # whether splits beyond the greedy ones were used
    score_name: str = "R²"
    unit: str = "leaf"  # what a size counts
    later: Later | None = None
    extreme: Extreme | None = None
    why_constant: str | None = None  # a sentence, where the model predicts one value for every row

    def as_dict(self) -> dict[str, Any]:
        """For JSON, with each size under the key `leaves` or `lines`."""

        def entry(size: Size) -> dict[str, float]:
            return {plural(self.unit): size.size, "error": size.error, "score": size.score}

        return asdict(self) | {"sizes": list(map(entry, self.sizes)), "chosen": entry(self.chosen)}
