"""The target: numbers, or two labels of which one is positive."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError, suggestion
from plaintree.model.columns import BOOLEANS, DURATIONS, NUMBERS, Column, Level, is_missing
from plaintree.model.settings import Settings
from plaintree.table.encode import are_whole, encode_values, levels_of
from plaintree.table.roles import Role, gaps_in, name_of, one_column
from plaintree.table.values import Labels, Numbers, labels_of, occurring

#: Pairs of labels that say no and yes, in lower case.
_NO_AND_YES = {"false": "true", "no": "yes", "0": "1", "n": "y", "f": "t"}
_YES = ("true", "yes", "1")
_MOST_NAMED = 4
#: A label is the positive one for being rare only below this share. Nearer to half, another sample could swap them.
_RARE_SHARE = 0.45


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
