"""The parameters of a fit, checked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError, suggestion
from plaintree.model.columns import Kind
from plaintree.model.kinds import MODEL_KINDS, foreign_parameters

DEEPEST = 50
MOST_TERMS = 20
#: Each further line of a scorecard costs the square of their number.
MOST_LINES = 256
#: The default fewest rows of a tuned model, so that none of its numbers is one row's target.
FEWEST_ROWS = 5
CRITERIA = ("squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie")
KINDS: dict[str, Kind] = {
    "numeric": "numeric",
    "N": "numeric",
    "categorical": "categorical",
    "C": "categorical",
    "date": "date",
    "ignore": "ignore",
}


@dataclass(frozen=True)
class Settings:
    """The parameters of both estimators, which document them."""

    max_leaf_nodes: int | None = None
    max_depth: int | None = DEEPEST
    min_samples_leaf: int | float | None = None
    tune: bool = True
    kinds: Any = None
    category_splits: str = "subset"
    leaf_model: str = "constant"
    max_terms: int = 5
    criterion: str = "squared_error"
    quantile: float = 0.5
    monotonic_cst: Any = None
    n_jobs: int | None = None
    random_state: Any = 0
    power: float = 1.5
    positive: Any = None
    splits: Any = None
    round_to: Any = None
    date_parts: bool = True
    model: str = "tree"  # one of the `MODEL_KINDS`
    max_lines: int | None = None
    slopes: bool = True
    combine: str = "auto"

    def __post_init__(self) -> None:
        if hasattr(self.random_state, "randint"):  # A RandomState. To name that class would import all of np.random.
            self._set("random_state", int(self.random_state.randint(2**31)))
        self._one_of("model", tuple(MODEL_KINDS))
        self._whole("max_leaf_nodes", 1)
        self._whole("max_lines", 0, MOST_LINES)
        self._whole("max_depth", MODEL_KINDS[self.model].least_depth, DEEPEST)
        self._whole("max_terms", 1, MOST_TERMS, optional=False)
        self._whole("random_state", 0, 2**63 - 1)
        self._whole("n_jobs", -(2**31))
        if self.n_jobs == 0:
            raise PlaintreeError("n_jobs must not be 0. Give a number of threads, or -1 for every core.")
        self._check_fewest_rows()
        self._one_of("category_splits", ("subset", "one"))
        self._one_of("combine", ("auto", "add", "multiply"))
        self._one_of("leaf_model", ("constant", "linear"))
        for name in ("tune", "slopes", "date_parts"):
            if not isinstance(getattr(self, name), (bool, np.bool_)):
                raise PlaintreeError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        self._check_criterion()
        self._check_model()

    @property
    def takes_binary_as_labels(self) -> bool:
        """Whether a target of only 0 and 1 is a yes or a no. A tree predicts the same either way."""
        return self.model == "scorecard" and self.combine == "auto" and self.criterion == "squared_error"

    def fewest_rows(self, n_rows: int) -> int:
        """The fewest rows in a leaf, or on either side of a line, of a model fitted to `n_rows`."""
        if isinstance(self.min_samples_leaf, float):
            return math.ceil(self.min_samples_leaf * n_rows)
        if self.min_samples_leaf is None and self.tune:
            return max(1, min(FEWEST_ROWS, n_rows // 10))
        return self.min_samples_leaf or 1

    def column_kinds(self, names: Sequence[str]) -> list[Kind | None]:
        """The kind asked for each column, or None where its dtype decides."""
        asked = by_column("kinds", self.kinds, names)
        for name, kind in zip(names, asked, strict=True):
            if kind is not None and (not isinstance(kind, str) or kind not in KINDS):
                raise PlaintreeError(f"kinds has {kind!r} for column {name!r}. {suggestion(str(kind), KINDS)}")
        return [kind and KINDS[kind] for kind in asked]

    def directions(self, names: Sequence[str]) -> list[int]:
        """For each column, 1 if predictions must not fall as it rises, -1 if they must not rise, else 0."""
        asked = by_column("monotonic_cst", self.monotonic_cst, names)
        for name, direction in zip(names, asked, strict=True):
            if direction not in (None, -1, 0, 1):
                raise PlaintreeError(f"monotonic_cst has {direction!r} for column {name!r}. Use 1, 0 or -1.")
        return [int(direction or 0) for direction in asked]

    def _check_fewest_rows(self) -> None:
        given = self.min_samples_leaf
        if isinstance(given, Real) and 0 < float(given) < 1:
            self._set("min_samples_leaf", float(given))
        elif isinstance(given, Integral) or given is None:
            self._whole("min_samples_leaf", 1)
        else:
            raise PlaintreeError(
                f"min_samples_leaf must be a whole number of rows, or a fraction such as 0.05, not {given!r}."
            )

    def _check_criterion(self) -> None:
        self._one_of("criterion", CRITERIA)
        # Each of these parameters belongs to one criterion, and lies strictly between two numbers.
        for name, owner, low, high, example in (("quantile", "quantile", 0, 1, 0.9), ("power", "tweedie", 1, 2, 1.5)):
            value = getattr(self, name)
            if not isinstance(value, Real) or not low < float(value) < high:
                raise PlaintreeError(f"{name} must be between {low} and {high}, such as {example}, not {value!r}.")
            if self._is_set(name) and self.criterion != owner:
                raise PlaintreeError(
                    f"{name}={value} has no meaning with criterion={self.criterion!r}. "
                    f"Set criterion={owner!r}, or leave {name} out."
                )
        if self.leaf_model == "linear" and self.criterion != "squared_error":
            raise PlaintreeError(
                f"leaf_model='linear' fits by least squares, so it cannot go with criterion={self.criterion!r}. "
                "Use criterion='squared_error' or leaf_model='constant'."
            )

    def _check_model(self) -> None:
        for name, owner in foreign_parameters(self.model).items():
            if self._is_set(name):
                raise PlaintreeError(f"{name} belongs to a {owner}, not a {self.model}. Leave it out.")

    def _is_set(self, name: str) -> bool:
        return bool(getattr(self, name) != getattr(Settings, name))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def _whole(self, name: str, least: int, most: int = 2**62, optional: bool = True) -> None:
        value = getattr(self, name)
        if value is None and optional:
            return
        if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
            span = f" of at least {least}" if least >= 0 else ""
            if most < 2**62:
                span = f" from {least} to {most}"
            raise PlaintreeError(f"{name} must be a whole number{span}, not {value!r}.")
        self._set(name, int(value))

    def _one_of(self, name: str, choices: tuple[str, ...]) -> None:
        value = getattr(self, name)
        if not isinstance(value, str) or value not in choices:
            raise PlaintreeError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def by_column(parameter: str, given: Any, names: Sequence[str]) -> list[Any]:
    """A list, or a dict by name or position, as one entry a column."""
    entries: list[Any] = [None] * len(names)
    if isinstance(given, Mapping):
        places = {name: place for place, name in enumerate(names)}
        for key, entry in given.items():
            if str(key) in places:
                entries[places[str(key)]] = entry
            elif isinstance(key, Integral) and 0 <= int(key) < len(names):
                entries[int(key)] = entry
            else:
                raise PlaintreeError(f"{parameter} names no column {key!r}. {suggestion(str(key), names)}")
    elif given is not None:
        if not isinstance(given, (list, tuple, np.ndarray)):
            raise PlaintreeError(f"{parameter} must be a list, or a dict by column name, not {given!r}.")
        if len(given) != len(names):
            raise PlaintreeError(
                f"{parameter} has {len(given)} entries for {len(names)} columns. "
                "Give one for each column but the target, or name the columns."
            )
        entries = list(given)
    return entries
