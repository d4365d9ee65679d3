"""What a model found and how well that holds, in plain sentences, for `fit` and for the report."""

from typing import NamedTuple

import numpy as np

from plaintree.explain.importance import importances, leak_text
from plaintree.fit.losses import loss_of
from plaintree.model.amounts import name_text, number_text, share_text
from plaintree.model.columns import Column
from plaintree.model.fitted import Model, target_text
from plaintree.model.rounding import to_digits
from plaintree.model.tuning import Tuning
from plaintree.text import counted, listed, printable

#: Columns are named as drivers until they hold this share of the importance, or are this many.
_MOST_EXPLAINED, _MOST_DRIVERS = 0.9, 3
#: The metrics that are in the target's own unit.
_IN_TARGET_UNITS = ("RMSE", "MAE", "pinball loss")


class Driver(NamedTuple):
    column: Column
    share: float


def drivers(model: Model) -> list[Driver]:
    """The inputs that the model reads, the most important first."""
    shares, used = importances(model.predictor), model.used_inputs
    found = [Driver(model.columns[place], shares.item(place)) for place in used]
    return sorted(found, key=lambda driver: -driver.share)


def subject_text(model: Model) -> str:
    """What is predicted, with the statistic where that is not the mean."""
    statistic = loss_of(model.settings).statistic
    return target_text(model) if statistic == "mean" else f"the {statistic} of {target_text(model)}"


def what_drives(model: Model) -> list[str]:
    ranked = drivers(model)
    if not ranked:
        why = model.tuning and model.tuning.why_constant
        return [f"It predicts {model.amounts.value(model.predictor.constant)} for every row.", *([why] if why else [])]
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


def extreme_row(model: Model, place: str | None = None) -> list[str]:
    """`place` says where the row stands in a file."""
    if not (extreme := model.tuning and model.tuning.extreme):
        return []
    where = place or f"row {extreme.row:,}, counting from 0"
    return [f"One row ({where}) holds {share_text(extreme.share)} of the loss. Check its target."]


def error_text(model: Model, metric: str, error: float) -> str:
    """An error, in the target's unit where it has that."""
    if metric in _IN_TARGET_UNITS:
        return model.amounts.distance(to_digits(error, 3, error))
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
