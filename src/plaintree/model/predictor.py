"""What shared code knows of a tree or a scorecard."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from plaintree.model.columns import Column
from plaintree.text import counted, plural

if TYPE_CHECKING:
    from plaintree.table.encoded import Table


class Routed(NamedTuple):
    """What a predictor finds for some encoded rows."""

    values: np.ndarray
    leaves: np.ndarray  # the index of each row's node; empty where the predictor has no nodes
    has_nan: np.ndarray | None = None  # marks the columns of floats that have gaps, where that was found on the way


class Predictor(ABC):
    """The function that a fit found. A subclass is a frozen dataclass."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    columns: tuple[Column, ...]  # those that were given, then any parts of their dates

    title: ClassVar[str]  # as in "a regression tree"
    unit: ClassVar[str]  # what `size` counts
    numbered: ClassVar[str]  # what the user refers to by number
    stores_predictions: ClassVar[bool] = False  # whether it keeps whole predictions, and not parts of them

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def used(self) -> list[int]:
        """The places of the columns that a prediction may read, in order."""

    @property
    @abstractmethod
    def training_rows(self) -> int: ...

    @property
    @abstractmethod
    def training_spread(self) -> float:
        """The standard deviation of the training targets."""

    @property
    @abstractmethod
    def constant(self) -> float:
        """The prediction, if it reads no column."""

    @abstractmethod
    def predict(self, table: "Table", threads: int = 1) -> Routed: ...

    @abstractmethod
    def credit(self) -> np.ndarray:
        """The loss that each column removes, in any one unit."""

    @abstractmethod
    def landmarks(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """The thresholds at which a column is tested, and the kinks at which its slopes start and stop."""

    def deciding(self, routed: Routed) -> list[int]:
        """The places of the columns that could change the prediction of this one row."""
        return self.used

    @property
    def is_lookup(self) -> bool:
        """Whether a row's values are only compared, to choose one of the stored predictions."""
        return False

    @property
    def n_nodes(self) -> int:
        """The groups of rows whose intervals have a noise of their own."""
        return 1

    @property
    def dimensions(self) -> dict[str, int]:
        """Its size, for JSON."""
        return {plural(self.unit): self.size}

    @property
    def size_text(self) -> str:
        return counted(self.size, self.unit)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached. A layout for the kernels would arrive read-only, and have them compiled anew."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}
