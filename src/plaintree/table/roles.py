"""What a caller says of each row besides its inputs: its target, weight, exposure, group and time."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import combinations
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError, suggestion
from plaintree.model.columns import (
    BOOLEANS,
    DURATIONS,
    NUMBERS,
    Column,
    Level,
    is_missing,
    is_number_type,
    number_level,
    text_level,
)
from plaintree.model.settings import Settings
from plaintree.table.encode import are_whole, encode_values, learn_column, levels_of
from plaintree.table.frames import (
    Dates,
    Frame,
    Labels,
    Numbers,
    Values,
    as_frame,
    is_column,
    labels_of,
    library_of,
    occurring,
    values_of,
)

#: Sums of many such numbers stay finite.
LARGEST = 1e300
#: Pairs of labels that say no and yes, in lower case.
_NO_AND_YES = {"false": "true", "no": "yes", "0": "1", "n": "y", "f": "t"}
_YES = ("true", "yes", "1")
_MOST_NAMED = 4
#: A label is the positive one for being rare only below this share. Nearer to half, another sample could swap them.
_RARE_SHARE = 0.45


@dataclass(frozen=True)
class Role:
    """One value for each row."""

    title: str  # what messages call it
    name: str | None  # of the column, where it has one
    cells: Any  # a column of any library

    @staticmethod
    def of(parameter: str, given: Any, frame: Frame) -> "Role":
        """From a column, the name of one in `frame`, or one number for every row."""
        if isinstance(given, str):
            return Role(f"{parameter} {given!r}", given, frame.native(place_of(parameter, given, frame)))
        if isinstance(given, NUMBERS) and parameter in ("sample_weight", "exposure"):
            given = np.full(frame.n_rows, given, float)
        name = name_of(given)
        title = f"{parameter} {name!r}" if name else parameter
        return Role(title, name, one_column(given, frame.n_rows, title))

    @staticmethod
    def if_given(parameter: str, given: Any, frame: Frame) -> "Role | None":
        return None if given is None else Role.of(parameter, given, frame)

    def values(self, as_labels: bool = False) -> Values:
        return values_of(self.cells, self.name or self.title, as_labels)

    def refusal(self, fault: str, marked: np.ndarray, remedy: str) -> PlaintreeError:
        """An error that names the first of the `marked` rows."""
        return PlaintreeError(f"{self.title} {fault} in row {marked.argmax()} (counting from 0). {remedy}")

    def check_present(self, missing: np.ndarray) -> None:
        if missing.any():
            raise self.refusal("is missing (NaN)", missing, "Correct it, or leave that row out.")

    def numbers(self, values: Values | None = None) -> np.ndarray:
        """Finite float64 numbers, from its `values` if those are at hand."""
        values = values or self.values()
        if isinstance(values, Dates):
            raise PlaintreeError(f"{self.title} holds dates. Convert it to numbers, such as days since a start.")
        if isinstance(values, Numbers):
            numbers = values.values.astype(np.float64, copy=False)
        else:
            numbers = self._labels_as_numbers(values)
        self.check_size(numbers)
        return numbers

    def check_size(self, numbers: np.ndarray) -> None:
        if len(numbers) and not -LARGEST <= numbers.min() <= numbers.max() <= LARGEST:
            self.check_present(np.isnan(numbers))
            large = np.abs(numbers) > LARGEST
            fault = f"is infinite or too large ({numbers[large][0]:g})"
            raise self.refusal(fault, large, "Correct it, or leave that row out.")

    def amounts(self) -> np.ndarray:
        """Numbers of zero or more."""
        numbers = self.numbers()
        if (negative := numbers < 0).any():
            raise self.refusal(f"is negative ({numbers[negative][0]:g})", negative, "It must be zero or more.")
        return numbers

    def digests(self, with_gaps: bool = False) -> np.ndarray:
        """A uint64 for each row, shared by equal labels whatever their dtype, and whatever the other rows are."""
        values = self.values(as_labels=True)
        if isinstance(values, Labels):
            if not with_gaps:
                self.check_present(gaps_in(values))
            return scrambled(np.array([*map(_digest, values.labels), 0], np.uint64))[values.codes]
        numbers = values.micros if isinstance(values, Dates) else values.values
        if not with_gaps:
            self.check_present(numbers != numbers)
        if (infinite := np.isinf(numbers)).any():
            raise self.refusal("is infinite", infinite, "Correct it, or leave that row out.")
        return scrambled(_number_digests(numbers))

    def times(self) -> np.ndarray:
        """Numbers that order the rows: from numbers, dates, ISO texts or an ordered categorical."""
        values = self.values()
        if isinstance(values, Numbers):
            return self.numbers(values)
        name = self.name or self.title
        if isinstance(values, Labels):  # A pandas period stands for its start.
            values = replace(values, labels=[getattr(label, "start_time", label) for label in values.labels])
        column = learn_column(name, None, values)
        if column.splits_by_set:
            column = learn_column(name, "date" if column.level_type == "text" else "numeric", values)
        try:
            times = encode_values(column, values).floats()
        except PlaintreeError as error:
            raise PlaintreeError(f"{self.title} must hold dates or numbers, without gaps. {error}") from None
        self.check_size(times)
        return times

    def _labels_as_numbers(self, values: Labels) -> np.ndarray:
        labels = [label for label in occurring(values) if not is_missing(label)]
        if labels and all(isinstance(label, DURATIONS) for label in labels):
            return encode_values(learn_column(self.title, "numeric", values), values).floats()
        for label in labels:
            if not isinstance(label, NUMBERS + BOOLEANS):
                rows = values.codes == values.labels.index(label)
                raise self.refusal(f"has the text {str(label)!r:.80}", rows, "It must be numeric.")
        lookup = [float(label) if isinstance(label, NUMBERS + BOOLEANS) else np.nan for label in values.labels]
        return np.array([*lookup, np.nan])[values.codes]


def place_of(parameter: str, name: str, frame: Frame) -> int:
    if name not in frame.names:
        raise PlaintreeError(f"{parameter} names no column {name!r}. {suggestion(name, frame.names)}")
    return frame.names.index(name)


def name_of(column: Any) -> str | None:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def one_column(given: Any, n_rows: int, title: str) -> Any:
    """`given` as a column of `n_rows`. It may be a table of one column."""
    if library_of(given) not in ("pandas", "polars", "pyarrow", "numpy", "builtins"):
        given = np.asarray(given)
    if not hasattr(given, "__len__") or isinstance(given, (str, dict, set)) or getattr(given, "ndim", 1) == 0:
        raise PlaintreeError(f"{title} must be a column with a value for each row, not a {type(given).__name__}.")
    if len(getattr(given, "shape", ())) > 1 or (isinstance(given, (list, tuple)) and given and is_column(given[0])):
        frame = as_frame(given)
        if len(frame.names) != 1:
            raise PlaintreeError(f"{title} has {len(frame.names)} columns. Give one.")
        given = frame.native(0)
    if len(given) != n_rows:
        raise PlaintreeError(f"{title} has {len(given):,} values, but X has {n_rows:,} rows. Give one for each row.")
    return given


def gaps_in(values: Labels) -> np.ndarray:
    return np.array([*map(is_missing, values.labels), True])[values.codes]


def check_indexes(frame: Frame, columns: Mapping[str, Any]) -> None:
    """Rows are paired by position. Refuse pandas objects whose index labels say that this would be wrong."""
    indexes = {"X": frame.index} if frame.index is not None else {}
    for parameter, column in columns.items():
        if library_of(column) == "pandas" and hasattr(column, "index"):
            indexes[parameter] = column.index
    for (first, one), (second, other) in combinations(indexes.items(), 2):
        if len(one) != len(other) or one.nlevels != other.nlevels or one.equals(other):
            continue
        if one.isin(other).all() and other.isin(one).all():
            raise PlaintreeError(
                f"{first} and {second} have the same index labels in different orders, so their rows may not match. "
                f"Pair them by label with {second}.loc[{first}.index], or by position with {second}.to_numpy()."
            )


def scrambled(keys: np.ndarray) -> np.ndarray:
    """A one-to-one map of uint64 after which every bit looks random: the last step of SplitMix64."""
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)


def _digest(label: Any) -> int:
    if is_missing(label):
        return 0
    if is_number_type(type(label)) or isinstance(label, BOOLEANS):
        number = number_level(label)
        return number % 2**64 if isinstance(number, int) else int(np.float64(number).view(np.uint64))
    return int.from_bytes(blake2b(text_level(label).encode(errors="surrogatepass"), digest_size=8).digest())


def _number_digests(numbers: np.ndarray) -> np.ndarray:
    """As `_digest`: a whole number stands for itself, and any other for its bits."""
    if numbers.dtype.kind != "f":
        return numbers.astype(np.uint64)
    numbers = numbers.astype(np.float64)
    whole = (numbers == np.floor(numbers)) & (np.abs(numbers) < 2.0**63)
    return np.where(whole, np.where(whole, numbers, 0).astype(np.int64).view(np.uint64), numbers.view(np.uint64))


def target_role(y: Any, n_rows: int) -> Role:
    if y is None:
        raise PlaintreeError("This requires y to be passed, but the target y is None.")
    name = name_of(y) or "y"
    title = f"The target {name!r}"
    return Role(title, name, one_column(y, n_rows, title))


def learn_target(target: Role, settings: Settings, has_exposure: bool) -> tuple[Column, np.ndarray]:
    """The target's column and values. Labels are coded in sorted order, until `with_positive` settles theirs."""
    name, values = target.name or "y", target.values()
    can_be_probability = settings.criterion == "squared_error" and not has_exposure
    if settings.positive is None and not (isinstance(values, Labels) and _are_classes(values, can_be_probability)):
        numbers = target.numbers(values)
        duration = isinstance(values, Numbers) and values.duration
        return Column(name, "numeric", whole=are_whole(numbers), duration=duration), numbers
    values = labels_of(values)
    target.check_present(gaps_in(values))
    labels = occurring(values)
    check_two_labels(name, labels)
    if not can_be_probability:
        obstacle = "exposure" if has_exposure else f"criterion={settings.criterion!r}"
        raise PlaintreeError(
            f"{target.title} has labels, so a prediction is a probability, which cannot go with {obstacle}. "
            "Leave that out, or give the target as numbers and no `positive`."
        )
    column = Column(name, "categorical", levels_of(name, labels, ordered=False), whole=True)
    return column, encode_values(column, values).floats()


def _are_classes(values: Labels, can_be_probability: bool) -> bool:
    """Whether labels name classes, rather than being numbers, perhaps with a stray text among them."""
    labels = [label for label in occurring(values) if not is_missing(label)]
    if all(isinstance(label, BOOLEANS) for label in labels):
        return bool(labels) and can_be_probability  # Elsewhere, true counts as one event.
    return values.categorical or not any(isinstance(label, NUMBERS + DURATIONS) for label in labels)


def check_two_labels(name: str, labels: list[Any]) -> None:
    if len(labels) > 2:
        named = ", ".join(f"{label!r:.40}" for label in labels[:_MOST_NAMED]) + ", ..." * (len(labels) > _MOST_NAMED)
        raise PlaintreeError(
            f"The target {name!r} has {len(labels):,} labels ({named}). Choosing among three or more is "
            "classification, which plaintree does not do. Compare one label with the rest, for its probability; "
            "or, if the labels are amounts, give them as plain numbers."
        )


def with_positive(target: Column, label_weights: Mapping[Level, float], positive: Any) -> Column:
    """The target with the levels (negative, positive), from the weight of each label in training."""
    labels = list(label_weights)
    if target.level_type == "boolean":
        labels = [False, True]
    elif target.level_type == "number" and set(labels) <= {0, 1}:
        labels = [0, 1]
    if len(labels) < 2:
        raise PlaintreeError(
            f"The target {target.name!r} has only the label {labels[0]!r:.80}. Give rows of both outcomes."
        )
    if positive is None:
        chosen = _default_positive(target.name, sorted(labels), label_weights)
    elif (code := replace(target, levels=tuple(labels)).encode(positive)) >= 0:
        chosen = labels[int(code)]
    else:
        raise PlaintreeError(
            f"positive={positive!r:.80} is not a label of the target {target.name!r}. "
            f"{suggestion(str(positive), map(str, labels))}"
        )
    labels.remove(chosen)
    return replace(target, levels=(labels[0], chosen))


def _default_positive(name: str, labels: list[Level], label_weights: Mapping[Level, float]) -> Level:
    """The one of two labels that says yes, or else the one that is plainly the rarer."""
    words = [str(label).strip().casefold() for label in labels]
    for label, word, other in zip(labels, words, reversed(words), strict=True):
        if (word in _YES and other not in _YES) or _NO_AND_YES.get(other) == word:
            return label
    rarer = min(labels, key=label_weights.__getitem__)
    if label_weights[rarer] >= _RARE_SHARE * sum(label_weights.values()):
        raise PlaintreeError(
            f"The target {name!r} has the labels {labels[0]!r:.40} and {labels[1]!r:.40} about equally often. "
            f"Say whose probability to predict, as in positive={rarer!r:.40} (--positive)."
        )
    return rarer


def encode_target(column: Column, target: Role) -> np.ndarray:
    """Later targets, read as a fitted model's were."""
    if not column.levels:
        return target.numbers()
    values = labels_of(target.values())
    target.check_present(gaps_in(values))
    codes = encode_values(column, values).floats()
    if (unknown := codes < 0).any():
        label = values.labels[values.codes[unknown][0]]
        known = f"The model knows only {column.levels[0]!r} and {column.levels[1]!r}."
        raise target.refusal(f"has {label!r:.80}", unknown, known)
    return codes
