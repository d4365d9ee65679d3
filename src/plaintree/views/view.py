"""What the text, the picture and the report ask of each kind of model.

Matplotlib and Polars are imported by the methods that use them, since each would slow every start.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from plaintree.model.conditions import Condition, Levels, Phrase, phrase
from plaintree.model.fitted import Model
from plaintree.model.kinds import implementation
from plaintree.table.predictions import Predictions
from plaintree.text import MOST_PRINTED

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

#: The place of each column among those of the report's page, by name.
Slots = dict[str, int]
#: A folded condition lists this many levels.
_FEW_LEVELS = 3
#: Levels of a set in what `fit` prints, and in a sentence.
FIT_LEVELS, LEVELS_IN_A_SENTENCE = 8, 4
#: The `extremes` each hold at least this share of the rows, so that neither is a curiosity.
LEAST_GROUP = 0.05


class View(ABC):
    """A subclass's package has a folder `page/`, with its scripts and a `page.html` that extends `report.html`."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def text(self, node: int = 0, levels: int | None = None) -> str:
        """The model; or where it has nodes, the part under one, to `levels` below it."""

    @abstractmethod
    def listing(self, node: int = 0) -> str:
        """Each rule by itself, after its number."""

    @abstractmethod
    def top_text(self) -> str:
        """As much of the model as a screen has room for."""

    @abstractmethod
    def extremes(self) -> list[str]:
        """Sentences on where predictions are highest and lowest."""

    @abstractmethod
    def reasons(self, predictions: Predictions) -> "list[pl.Series]":
        """Columns that name the rules behind each prediction."""

    @abstractmethod
    def plot(self) -> "Figure": ...

    @abstractmethod
    def script_data(self, slots: Slots) -> dict[str, Any]:
        """What its scripts are given."""

    def make_up(self) -> list[str]:
        """Sentences on its parts, to follow those on the columns that drive it."""
        return []

    def template_data(self) -> dict[str, Any]:
        """What its template is given."""
        return {}

    def notebook_stand_in(self) -> str | None:
        """HTML in place of a report that is too large for a notebook."""
        return None


def view_of(model: Model) -> View:
    return implementation(View, model.settings.model)(model)


def condition_wording(condition: Condition) -> dict[str, Any]:
    """A condition's phrase, and where they differ: its folded comparison, and its phrase for an unusual row."""
    usual = phrase(condition, MOST_PRINTED)
    wording: dict[str, Any] = usual._asdict()
    if isinstance(condition, Levels) and (folded := phrase(condition, _FEW_LEVELS).comparison) != usual.comparison:
        wording["folded"] = folded
    name = condition.column.name
    for_gap = phrase(condition, MOST_PRINTED, {name: "missing"}) if condition.missing else usual
    for_unseen = phrase(condition, MOST_PRINTED, {name: "other"}) if condition.unseen else usual
    return wording | {
        key: _unlike(usual, each) for key, each in (("missing", for_gap), ("other", for_unseen)) if each != usual
    }


def _unlike(usual: Phrase, unusual: Phrase) -> dict[str, Any]:
    return {name: value for name, value in unusual._asdict().items() if value != getattr(usual, name)}
