"""What a model found and how well that holds, in plain sentences: for the report, and all that `fit` prints."""

import textwrap
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from plaintree.explain.importance import importances, leak_text
from plaintree.fit.losses import loss_of
from plaintree.model.amounts import name_text, number_text, share_text
from plaintree.model.columns import Column
from plaintree.model.fitted import Model, target_text
from plaintree.model.metrics import METRICS, metric_named
from plaintree.model.rounding import to_digits
from plaintree.model.tuning import Tuning
from plaintree.text import MOST_LISTED, MOST_PRINTED, SCREEN_WIDTH, aligned, counted, listed, plural, printable
from plaintree.views.view import view_of

#: Columns are named as drivers until they hold this share of the importance, or are this many.
_MOST_EXPLAINED, _MOST_DRIVERS = 0.9, 3
#: What `fit` prints, so as to stay on one screen: columns, and sizes.
_FIT_COLUMNS, _MOST_SIZES = 8, 9
#: Unused columns of one kind that are named, besides those whose kind was not plain to see.
_UNUSED_NAMED = 4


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
    if leak := leak_text(model):
        return [printable(leak)]
    n_needed = 1 + sum(held < _MOST_EXPLAINED for held in accumulate(driver.share for driver in ranked))
    first, *others = ranked[: min(n_needed, _MOST_DRIVERS)]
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
    if metric_named(metric).scale == "target":
        return model.amounts.distance(to_digits(error, 3, error))
    return number_text(to_digits(error, 4, error))


def _standing(model: Model, tuning: Tuning, error: float, score: float) -> str:
    measure = f"{tuning.score_name} {score:z.3f}"
    if score <= 0:
        explains = f"does no better than one value for all ({measure})"
    elif tuning.score_name == METRICS["r2"].label:
        explains = f"explains {share_text(score)} of the variation ({measure})"
    else:
        explains = f"has {share_text(score)} less {tuning.metric} than one value for all would ({measure})"
    if tuning.metric in (METRICS["rmse"].label, METRICS["mae"].label):
        return f"it is typically off by {error_text(model, tuning.metric, error)} ({tuning.metric}), and {explains}"
    return f"it {explains}"


def show_text(model: Model, levels: int | None = None) -> str:
    """The model, and its sizes."""
    return "\n\n".join(filter(None, [view_of(model).text(0, levels), _sizes_text(model)]))


def fit_text(model: Model, scores: str = "", extreme_place: str | None = None) -> str:
    """What was found and how well it holds, then the columns, the model and its sizes.

    `scores` is a table of them. `extreme_place` says where in a file the row of `tuning.extreme` stands.
    """
    rows = counted(model.predictor.training_rows, "row")
    title = f"A {model.settings.model} for {subject_text(model)} from {rows}: {model.predictor.size_text}."
    sentences = [title, *what_drives(model), *how_it_holds(model)]
    sentences += extreme_row(model, extreme_place)
    top = view_of(model).top_text() if model.predictor.used else ""
    parts = ["\n".join(map(_paragraph, sentences)), scores, _columns_text(model), top, _sizes_text(model)]
    return "\n\n".join(filter(None, parts))


def _paragraph(text: str) -> str:
    return textwrap.fill(text, SCREEN_WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _columns_text(model: Model) -> str:
    ranked = drivers(model)
    rows = [["column", "kind", "importance", ""]]
    for column, share in ranked[:_FIT_COLUMNS]:
        details = [counted(len(column.levels), "level")] * bool(column.levels)
        details += ["ordered"] * column.ordered + ["rare ones pooled"] * column.has_other
        rows.append(
            [name_text(column), column.kind, share_text(share), ", ".join(details + ["has gaps"] * column.has_gaps)]
        )
    used = {driver.column.name for driver in ranked}
    unused = [column for column in model.inputs if column.name not in used]
    lines = aligned(rows, "<<><") if ranked else []
    for title, columns in (("Also used", [driver.column for driver in ranked[_FIT_COLUMNS:]]), ("Not used", unused)):
        if columns:
            lines.append(_paragraph(f"{title}: {_by_kind(columns)}."))
    return "\n".join(lines)


def _by_kind(columns: list[Column]) -> str:
    """As in `area, age and 12 more (numeric); sold (date)`."""
    groups = []
    for kind in dict.fromkeys(column.kind for column in columns):
        alike = [column for column in columns if column.kind == kind]
        named = [each for place, each in enumerate(alike) if place < _UNUSED_NAMED or _was_guessed(each)][:MOST_PRINTED]
        more = f" and {len(alike) - len(named):,} more" * (len(named) < len(alike))
        groups.append(f"{', '.join(map(name_text, named))}{more} ({'ignored' if kind == 'ignore' else kind})")
    return "; ".join(groups)


def _was_guessed(column: Column) -> bool:
    """Whether a reader might have expected another kind: anything but bare numbers, and labels that are words."""
    if column.kind == "categorical":
        return any(str(level)[:1].isdigit() for level in column.levels[:MOST_LISTED])
    return column.kind != "numeric" or bool(column.spelling and column.spelling.unit)


def _sizes_text(model: Model) -> str:
    """What a smaller or larger model would cost, on rows that it had not seen."""
    if (tuning := model.tuning) is None:
        return ""
    evenly = np.linspace(0, len(tuning.sizes) - 1, _MOST_SIZES).round()
    sizes = [size for place, size in enumerate(tuning.sizes) if place in evenly or size == tuning.chosen]
    rows = [
        [
            "",
            plural(tuning.unit),
            *(f"[{each.size:,}]" if each == tuning.chosen else f"{each.size:,}" for each in sizes),
        ],
        ["", tuning.metric, *(error_text(model, tuning.metric, each.error) for each in sizes)],
        ["", tuning.score_name, *(f"{each.score:z.3f}" for each in sizes)],
    ]
    heading = f"Size against error on unseen rows, by {tuning.method}, with the [chosen] size:"
    return "\n".join([_paragraph(heading), *aligned(rows, "<<" + ">" * len(sizes))])
