"""Links: the scale on which a model's effects add up, and how they read.

A *number* is an effect as it is printed and stored: an amount, or a factor. A row's *total* is a base with all its
effects, and its prediction is the total's `result`.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from plaintree.model.amounts import Amounts, number_text


@dataclass(frozen=True)
class Link:
    """The identity link, under which amounts add. The others override it."""

    name: ClassVar[str] = "identity"  # in the model file
    multiplies: ClassVar[bool] = False
    of_odds: ClassVar[bool] = False  # whether a total is odds, rather than the prediction itself
    neutral: ClassVar[float] = 0.0  # the number that changes nothing
    operator: ClassVar[Literal["+", "*"]] = "+"
    verb: ClassVar[str] = "add"

    @property
    def scales(self) -> bool:
        """Whether a factor multiplies the prediction itself."""
        return self.multiplies and not self.of_odds

    def additive(self, numbers: Any) -> Any:
        """Numbers or totals, on the scale on which they add."""
        return np.asarray(numbers)

    def mean(self, linked: float) -> float:
        """The prediction for one sum."""
        return linked

    def slope_at(self, mean: float) -> float:
        """How fast a prediction of `mean` rises with its sum."""
        return 1.0

    def repeated(self, number: Any, count: Any) -> Any:
        """The effect of taking a number `count` times."""
        return number * count

    def combined(self, total: Any, effect: Any) -> Any:
        return total + effect

    def result(self, total: Any) -> Any:
        return total

    def effect_text(self, number: float, amounts: Amounts) -> str:
        return amounts.change(number)

    def total_text(self, total: float, amounts: Amounts) -> str:
        return amounts.exact(total)


class LogLink(Link):
    """Factors multiply."""

    name = "log"
    multiplies, neutral, operator, verb = True, 1.0, "*", "multiply by"

    def additive(self, numbers: Any) -> Any:
        return np.log(numbers)

    def mean(self, linked: float) -> float:
        return float(np.exp(linked))

    def slope_at(self, mean: float) -> float:
        return mean

    def repeated(self, number: Any, count: Any) -> Any:
        return number**count

    def combined(self, total: Any, effect: Any) -> Any:
        return total * effect

    def effect_text(self, number: float, amounts: Amounts) -> str:
        return f"×{number_text(number)}"


class LogitLink(LogLink):
    """Factors multiply odds."""

    name = "logit"
    of_odds = True

    def mean(self, linked: float) -> float:
        return float(1 / (1 + np.exp(-linked)))

    def slope_at(self, mean: float) -> float:
        return mean * (1 - mean)

    def result(self, total: Any) -> Any:
        return total / (1 + total)

    def total_text(self, total: float, amounts: Amounts) -> str:
        return f"odds of {number_text(total)}"


IDENTITY, LOG, LOGIT = Link(), LogLink(), LogitLink()
LINKS = {link.name: link for link in (IDENTITY, LOG, LOGIT)}
