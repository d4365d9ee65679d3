"""A file as the input to a fitted model: its columns, kinds, spellings and levels are the model's."""

import math
from dataclasses import dataclass

import polars as pl

from plaintree.errors import PlaintreeError, suggestion
from plaintree.files.cells import Cells
from plaintree.files.conventions import typed_table
from plaintree.files.labels import clean, nearest_levels, spread
from plaintree.files.names import find_name, match_names
from plaintree.files.numbers import is_gap
from plaintree.files.options import Options
from plaintree.files.training import column_names
from plaintree.model.columns import UNSEEN, Column, Kind
from plaintree.model.fitted import Model
from plaintree.text import counted


@dataclass(frozen=True, eq=False)
class ModelInput:
    X: pl.DataFrame  # the columns that the tree uses, under its names
    y: pl.Series | None  # with its gaps


def known_names(model: Model) -> list[str]:
    """The names by which to recognise a header. Numbers from a file without one would match its data."""
    names = [column.name for column in model.tree.columns]
    return [] if _numbered(model) else [*names, model.target.name]


def model_input(
    cells: Cells, model: Model, options: Options, with_target: bool | None = False, target: str | None = None
) -> ModelInput:
    """Read `cells` for `model`, with the target too or, for None, if the file has it.

    `target` names its column, where the model's name for it does not.
    """
    sources, target = _find_sources(cells, model, target)
    used = [model.tree.columns[place] for place in model.tree.used]
    wanted = {sources[column.name]: column for column in used if column.kind != "categorical"}
    with_target = target is not None if with_target is None else with_target
    if with_target:
        if target is None:
            raise PlaintreeError(
                f"{cells.name} has no column {model.target.name!r}, the target. Add it, or name it with --target."
            )
        wanted[target] = model.target
    kinds: dict[str, Kind | None] = {name: column.kind for name, column in wanted.items()}
    saved = {name: column.spelling for name, column in wanted.items() if column.spelling}
    typed = typed_table(cells, kinds, options, saved)[0]

    columns, unseen = [], {}
    for column in used:
        source = sources[column.name]
        if column.kind == "categorical":
            values, strangers = _levels(cells.frame[source], column)
            if len(strangers):
                unseen[source] = (values.is_in(strangers.implode()).fill_null(False), strangers.sort()[0])
        else:
            values = typed[source]
        columns.append(values.alias(column.name))
    if unseen:
        rows = pl.select(pl.any_horizontal(marked for marked, _ in unseen.values()).sum()).item()
        examples = ", ".join(f"{level!r:.40} in {name!r}" for name, (_, level) in list(unseen.items())[:3])
        cells.note(f"{counted(rows, 'row')} had unseen levels, such as {examples}.")
    # A tree of one leaf uses no column, but still needs the number of rows.
    X = pl.DataFrame(columns or [cells.lines.alias(model.tree.columns[0].name)])
    return ModelInput(X, typed[target].cast(pl.Float64) if with_target and target else None)


def _numbered(model: Model) -> bool:
    """Whether the model's columns are known only by their places."""
    names = {column.name for column in (*model.tree.columns, model.target)}
    return not model.named or names == set(map(str, range(len(names))))


def _find_sources(cells: Cells, model: Model, target: str | None) -> tuple[dict[str, str], str | None]:
    """The file's name for each of the model's columns, and for the target if the file has it."""
    trained, names = [column.name for column in model.tree.columns], column_names(cells)
    needed = [trained[place] for place in model.tree.used]
    target = target and find_name(target, names, cells.name)
    matches = match_names([*trained, model.target.name], names) if cells.named else {}
    if cells.named and (not _numbered(model) or matches.keys() >= set(trained)):
        for name in needed:
            if name not in matches:
                others = [other for other in names if other not in matches.values()] or names
                raise PlaintreeError(
                    f"{cells.name} has no column {name!r}, which the tree uses. Add or rename it. "
                    f"{suggestion(name, others)}"
                )
        return matches, target or matches.get(model.target.name)

    place = model.target.spelling.place if model.target.spelling else None
    if len(names) <= len(trained) <= cells.frame.width:  # The last columns are empty, or separators trail.
        if len(trained) < cells.frame.width and place not in (None, len(trained)):
            raise PlaintreeError(
                f"{cells.name} has no header and an empty last column, so it is unclear whether it holds the "
                "target. Add a header, or remove that column."
            )
        names = cells.frame.columns[: len(trained) + bool(target)]
    if len(names) == len(trained) + 1:
        target = target or matches.get(model.target.name) or (None if place is None else names[place])
    inputs = [name for name in names if name != target]
    if len(inputs) != len(trained):
        raise PlaintreeError(
            f"{cells.name} has {counted(len(names), 'column')}, and no header that names those of the model. "
            f"Give it one, or give all {len(trained):,} in order: {', '.join(trained)[:200]}."
        )
    return dict(zip(trained, inputs, strict=True)), target


def _levels(given: pl.Series, column: Column) -> tuple[pl.Series, pl.Series]:
    """`given`, spelt as the column's levels are, and its distinct values that are none of them."""
    if given.dtype in (pl.String, pl.Categorical, pl.Enum):
        given = given.cast(pl.String)
        distinct = given.unique().drop_nulls()
        if column.level_type == "text":
            labels = pl.Series(nearest_levels(distinct, column.levels), dtype=pl.String)  # type: ignore[arg-type]
        else:
            labels = clean(distinct)
            labels = labels.set(is_gap(labels), None)
        given = spread(given, distinct, labels)
    else:
        given = given.fill_nan(None) if given.dtype.is_float() else given
        labels = given.unique()
    labels = labels.drop_nulls()
    strange = [code == UNSEEN or math.isnan(code) for code in map(column.encode, labels)]
    return given, labels.filter(pl.Series(strange, dtype=pl.Boolean))
