"""What a model found and how well that holds, in plain sentences, for `fit` and for the report."""

from typing import NamedTuple

import numpy as np

from plaintree.explain.importance import importances, leak_text
from plaintree.fit.losses import loss_of
from plaintree.model.amounts import Amounts, name_text, number_text, share_text, target_text, to_digits
from plaintree.model.columns import Column, inputs_behind
from plaintree.model.fitted import Model
from plaintree.model.lines import lines_of
from plaintree.model.rules import rule_of
from plaintree.model.tree import Tree
from plaintree.model.tuning import Tuning
from plaintree.text import counted, listed, printable

#: Columns are named as drivers until they hold this share of the importance, or are this many.
_MOST_EXPLAINED, _MOST_DRIVERS = 0.9, 3
#: The highest and lowest groups each hold at least this share of the rows, so that neither is a curiosity.
_LEAST_GROUP = 0.05
_LEVELS_IN_A_SENTENCE = 4
#: A tree of more leaves no longer fits on a page.
MOST_READABLE_LEAVES = 64
#: The metrics that are in the target's own unit.
_IN_TARGET_UNITS = ("RMSE", "MAE", "pinball loss")


class Driver(NamedTuple):
    column: Column
    share: float


def drivers(model: Model) -> list[Driver]:
    """The inputs that the model reads, the most important first."""
    shares, used = importances(model.predictor), inputs_behind(model.columns, model.predictor.used)
    found = [Driver(model.columns[place], shares.item(place)) for place in used]
    return sorted(found, key=lambda driver: -driver.share)


def size_text(model: Model) -> str:
    if isinstance(tree := model.predictor, Tree):
        return f"{counted(len(tree.leaves), 'leaf')}, depth {tree.depth}"
    return counted(len(model.scorecard.lines), "line")


def training_rows(model: Model) -> int:
    return model.predictor.n_rows.item(0) if isinstance(model.predictor, Tree) else model.predictor.n_rows


def subject_text(model: Model) -> str:
    """What is predicted, with the statistic where that is not the mean."""
    statistic = loss_of(model.settings).statistic
    return target_text(model) if statistic == "mean" else f"the {statistic} of {target_text(model)}"


def what_drives(model: Model) -> list[str]:
    ranked = drivers(model)
    if not ranked:
        value = _constant_of(model)
        why = model.tuning and model.tuning.why_constant
        return [f"It predicts {Amounts.of(model).value(value)} for every row.", *([why] if why else [])]
    before = np.cumsum([0, *(driver.share for driver in ranked)])
    first, *others = (
        driver for driver, held in zip(ranked[:_MOST_DRIVERS], before, strict=False) if held < _MOST_EXPLAINED
    )
    if leak := leak_text(model):
        return [printable(leak)]
    if len(ranked) == 1:
        return [f"The prediction depends on {name_text(first.column)} alone."]
    sentence = f"The prediction depends most on {name_text(first.column)}"
    sentence += f" ({share_text(first.share)} of what the model explains)"
    then = listed([f"{name_text(driver.column)} ({share_text(driver.share)})" for driver in others])
    return [f"{sentence}, then on {then}." if others else f"{sentence}."]


def how_it_holds(model: Model) -> list[str]:
    """Every figure here is from rows that the scored model had not seen."""
    if (tuning := model.tuning) is None:
        return ["It was not validated, so the training rows say nothing of how it holds on new ones."]
    chosen = tuning.chosen
    sentences = [f"On unseen rows ({tuning.method}) {_standing(model, tuning, chosen.error, chosen.score)}."]
    if later := tuning.later:
        dated = next(name_text(column) for column in model.columns if column.name == later.column)
        sentences.append(
            f"On the latest {counted(later.n_rows, 'row')} by {dated}, when fitted on the earlier ones, "
            f"{_standing(model, tuning, later.error, later.score)}. That is the better guide to future dates."
        )
    return sentences


def extremes(model: Model) -> list[str]:
    """The highest and lowest groups of a tree, or the steps of a scorecard that move a prediction most."""
    return _extreme_groups(model) if isinstance(model.predictor, Tree) else _largest_steps(model)


def _extreme_groups(model: Model) -> list[str]:
    tree = model.tree
    groups = np.flatnonzero(tree.n_rows >= _LEAST_GROUP * tree.n_rows[0])[1:]
    if len(groups) < 2:
        groups = tree.leaves
    if np.ptp(values := tree.value[groups]) == 0:
        return []
    rules = {
        "Highest": rule_of(model, groups.item(values.argmax())),
        "Lowest": rule_of(model, groups.item(values.argmin())),
    }
    return [
        f"{word}: {rule.amounts.value(rule.value)} where {rule.premise(_LEVELS_IN_A_SENTENCE)} "
        f"({share_text(rule.n_rows / tree.n_rows[0])} of rows)."
        for word, rule in rules.items()
    ]


def _largest_steps(model: Model) -> list[str]:
    card = model.scorecard
    steps = [line for line in lines_of(model) if line.conditions and not line.ramp]
    steps = [line for line in steps if line.n_rows >= _LEAST_GROUP * card.n_rows] or steps
    steps.sort(key=lambda line: line.number)
    neutral = float(card.link != "identity")
    largest = [("Up", line) for line in steps[-1:] if line.number > neutral]
    largest += [("Down", line) for line in steps[:1] if line.number < neutral]
    return [
        f"{word}: {'odds ' * (card.link == 'logit')}{line.number_text} where {line.premise(_LEVELS_IN_A_SENTENCE)} "
        f"({share_text(line.n_rows / card.n_rows)} of rows)."
        for word, line in largest
    ]


def extreme_row(model: Model, place: str | None = None) -> list[str]:
    """`place` says where the row stands in a file."""
    if not (extreme := model.tuning and model.tuning.extreme):
        return []
    where = place or f"row {extreme.row:,}, counting from 0"
    return [f"One row ({where}) holds {share_text(extreme.share)} of the loss. Check its target."]


def error_text(model: Model, metric: str, error: float) -> str:
    """An error, in the target's unit where it has that."""
    if metric in _IN_TARGET_UNITS:
        return Amounts.of(model).distance(to_digits(error, 3, error))
    return number_text(to_digits(error, 4, error))


def _standing(model: Model, tuning: Tuning, error: float, score: float) -> str:
    measure = f"{tuning.score_name} {score:z.3f}"
    if score <= 0:
        explains = f"does no better than one value for all ({measure})"
    elif tuning.score_name == "R²":
        explains = f"explains {share_text(score)} of the variation ({measure})"
    else:
        explains = f"has {share_text(score)} less {tuning.metric} than one value for all would ({measure})"
    if tuning.metric in ("RMSE", "MAE"):
        return f"it is typically off by {error_text(model, tuning.metric, error)} ({tuning.metric}), and {explains}"
    return f"it {explains}"


def _constant_of(model: Model) -> float:
    if isinstance(card := model.predictor, Tree):
        return card.value.item(0)
    value = card.base / (1 + card.base) if card.link == "logit" else card.base
    return min(max(value, card.floor), card.ceiling)
