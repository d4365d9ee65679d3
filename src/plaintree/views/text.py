"""A model as text: the tree or the lines, and all that `fit` and `show` print."""

import textwrap

import numpy as np

from plaintree.model.amounts import name_text, share_text
from plaintree.model.columns import Column
from plaintree.model.fitted import Model
from plaintree.text import MOST_LISTED, MOST_PRINTED, SCREEN_WIDTH, aligned, counted, plural
from plaintree.views import findings
from plaintree.views.view import view_of

#: What `fit` prints, so as to stay on one screen: columns, and sizes.
_FIT_COLUMNS, _MOST_SIZES = 8, 9
#: Unused columns of one kind that are named, besides those whose kind was not plain to see.
_UNUSED_NAMED = 4


def show_text(model: Model, levels: int | None = None) -> str:
    """The model, and its sizes."""
    return "\n\n".join(filter(None, [view_of(model).text(0, levels), _sizes_text(model)]))


def fit_text(model: Model, scores: str = "", extreme_place: str | None = None) -> str:
    """What was found and how well it holds, then the columns, the model and its sizes.

    `scores` is a table of them. `extreme_place` says where in a file the row of `tuning.extreme` stands.
    """
    rows = counted(model.predictor.training_rows, "row")
    title = f"A {model.settings.model} for {findings.subject_text(model)} from {rows}: {model.predictor.size_text}."
    sentences = [title, *findings.what_drives(model), *findings.how_it_holds(model)]
    sentences += findings.extreme_row(model, extreme_place)
    top = view_of(model).top_text() if model.predictor.used else ""
    parts = ["\n".join(map(_paragraph, sentences)), scores, _columns_text(model), top, _sizes_text(model)]
    return "\n\n".join(filter(None, parts))


def _paragraph(text: str) -> str:
    return textwrap.fill(text, SCREEN_WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def _columns_text(model: Model) -> str:
    ranked = findings.drivers(model)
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
        ["", tuning.metric, *(findings.error_text(model, tuning.metric, each.error) for each in sizes)],
        ["", tuning.score_name, *(f"{each.score:z.3f}" for each in sizes)],
    ]
    heading = f"Size against error on unseen rows, by {tuning.method}, with the [chosen] size:"
    return "\n".join([_paragraph(heading), *aligned(rows, "<<" + ">" * len(sizes))])
