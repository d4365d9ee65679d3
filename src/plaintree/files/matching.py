"""A file as the input to a fitted model: its columns, kinds, spellings and levels are the model's."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from plaintree.errors import PlaintreeError, suggestion
from plaintree.files.cells import Cells
from plaintree.files.names import match_names
from plaintree.files.options import Options
from plaintree.files.rows import FileRows, RoleNames
from plaintree.files.values.conventions import typed_table
from plaintree.files.values.labels import clean, is_gap, nearest_levels, spread
from plaintree.model.columns import UNSEEN, Column, Kind
from plaintree.model.fitted import Model
from plaintree.text import counted

Want = Literal["required", "optional", "unused"]


def known_names(model: Model) -> list[str]:
    """The names by which to recognise a header. Numbers from a file without one would match its data."""
    return [] if _numbered(model) else [column.name for column in (*model.inputs, model.target)]


def needed_columns(model: Model) -> list[Column]:
    """The inputs that a prediction reads."""
    return [model.columns[place] for place in model.used_inputs]


@dataclass(frozen=True, eq=False)
class ModelReader:
    model: Model
    options: Options
    roles: RoleNames = field(default_factory=RoleNames)  # the target and the exposure need a name only where it is new
    target: Want = "unused"
    exposure: Want = "unused"
    every_input: bool = False  # whether to read the inputs that the model does not use, where the file has them
    with_groups: bool = False  # whether to add the model's column of groups to the inputs, where the file has it

    def rows(self, cells: Cells) -> FileRows:
        """Every row, with the inputs under the model's names. The target keeps its gaps."""
        model = self.model
        sources, roles = self._sources(cells)
        columns = needed_columns(model)
        if model.horizon and (time := model.columns[model.horizon.column]) not in columns and time.name in sources:
            columns.append(time)  # For the notice of later rows.
        if self.every_input:
            columns = [column for column in model.inputs if column.name in sources and column.kind != "ignore"]
        read_as = {sources[column.name]: column for column in columns}
        for name, column in ((roles.exposure, model.exposure), (roles.y, model.target)):
            if name and column:
                read_as[name] = column
        typed = self._typed(cells, read_as, roles)

        inputs, unseen = [], {}
        for column in columns:
            source = sources[column.name]
            if column.kind == "categorical":
                values, strangers = _levels(cells, source, column)
                if len(strangers):
                    unseen[source] = (values.is_in(strangers.implode()).fill_null(False), strangers.sort()[0])
            inputs.append((values if column.kind == "categorical" else typed[source]).alias(column.name))
        _note_unseen(cells, unseen, any(column.has_other and sources[column.name] in unseen for column in columns))
        if self.with_groups and (name := model.roles.names.get("groups")) and all(x.name != name for x in inputs):
            inputs += [cells.frame[found].alias(name) for found in match_names([name], cells.frame.columns).values()]
        if roles.y and model.target.levels:
            typed = pl.DataFrame([*typed, self._labels(cells, roles.y)])
        # A constant uses no column, but still needs the number of rows.
        X = pl.DataFrame(inputs or [cells.lines.alias(model.inputs[0].name)])
        return FileRows.of(cells, X, typed, roles, {})

    def scored_rows(self, cells: Cells) -> FileRows:
        """The rows that have a target; or all, where the target is optional and the file has none."""
        rows = self.rows(cells)
        if rows.given.y is not None:
            return rows.with_targets()
        rows.check_roles()
        return rows

    def _sources(self, cells: Cells) -> tuple[dict[str, str], RoleNames]:
        """The file's name for each of the model's inputs that it has, and for each role."""
        model, roles = self.model, self.roles.found_in(cells)
        sources, target = _find_sources(cells, model, roles.y)
        if target is None and self.target == "required":
            raise PlaintreeError(
                f"{cells.name} has no column {model.target.name!r}, the target. Add it, or name it with --target."
            )
        target = None if self.target == "unused" else target
        if roles.exposure and not model.exposure:
            raise PlaintreeError("The model was fitted without exposure, so it takes none. Leave --exposure out.")
        exposure = None
        if model.exposure and self.exposure != "unused":
            name = model.exposure.name
            exposure = roles.exposure or sources.get(name) or match_names([name], cells.frame.columns).get(name)
            if exposure is None and (target or self.exposure == "required"):
                raise PlaintreeError(
                    f"{cells.name} has no column {name!r}, the exposure. Add it, or name it with --exposure."
                )
        return sources, replace(roles, y=target, exposure=exposure)

    def _typed(self, cells: Cells, read_as: dict[str, Column], roles: RoleNames) -> pl.DataFrame:
        """The columns of numbers and dates, and those that have a role."""
        valued = {name: column for name, column in read_as.items() if column.kind != "categorical"}
        kinds: dict[str, Kind | None] = roles.kinds | {name: column.kind for name, column in valued.items()}
        saved = {name: column.spelling for name, column in valued.items() if column.spelling}
        for name in valued:
            if name in cells.fractions and not (name in saved and saved[name].unit == "%"):
                cells = cells.with_columns([cells.fractions[name]])
                cells.note(f"a cell shown as 12% in {name!r} is read as 0.12, since training had no % sign there.")
        return typed_table(cells, kinds, self.options, saved)[0]

    def _labels(self, cells: Cells, name: str) -> pl.Series:
        """A yes/no target. A third label is a gap where it is a word for one, or where the user says so."""
        labels, strangers = _levels(cells, name, self.model.target)
        if self.options.on_stray != "gap":
            refused = strangers.filter(~is_gap(strangers.cast(pl.String)))
            if len(refused):
                no, yes = self.model.target.levels
                fault = (
                    f"which is neither {no!r} nor {yes!r}. Correct it, or give --on-stray gap to leave such rows out."
                )
                raise cells.refusal(name, labels.is_in(refused.implode()), fault)
        return labels.set(labels.is_in(strangers.implode()).fill_null(False), None).alias(name)


def _note_unseen(cells: Cells, unseen: dict[str, tuple[pl.Series, object]], pooled: bool) -> None:
    """`unseen` has, by column, the marks of the rows and one of their labels. Pooled levels look unseen."""
    if unseen:
        rows = pl.select(pl.any_horizontal(marked for marked, _ in unseen.values()).sum()).item()
        examples = ", ".join(f"{level!r:.40} in {name!r}" for name, (_, level) in list(unseen.items())[:3])
        cells.note(f"{counted(rows, 'row')} had unseen levels{', or rare ones' * pooled}, such as {examples}.")


def _numbered(model: Model) -> bool:
    """Whether the model's columns are known only by their places."""
    names = {column.name for column in (*model.inputs, model.target)}
    return not model.named or names == set(map(str, range(len(names))))


def _find_sources(cells: Cells, model: Model, target: str | None) -> tuple[dict[str, str], str | None]:
    """The file's name for each of the model's columns, and for the target if the file has it."""
    trained, names = [column.name for column in model.inputs], cells.column_names()
    needed = [column.name for column in needed_columns(model)]
    matches = match_names([*trained, model.target.name], names) if cells.named else {}
    if cells.named and (not _numbered(model) or matches.keys() >= set(trained)):
        for name in needed:
            if name not in matches:
                others = [other for other in names if other not in matches.values()] or names
                raise PlaintreeError(
                    f"{cells.name} has no column {name!r}, which the model uses. Add or rename it. "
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


def _levels(cells: Cells, name: str, column: Column) -> tuple[pl.Series, pl.Series]:
    """The cells, spelt as the column's levels are, and their distinct values that are none of them."""
    if (labels := cells.by_kind.get((name, "categorical"))) is not None:  # Training may have had the codes.
        known = column.level_type == "text" and labels.cast(pl.String).is_in(column.levels).any()
        cells = cells.as_kinds({name: "categorical" if known else "numeric"})
    given = cells.frame[name]
    if given.dtype in (pl.String, pl.Categorical, pl.Enum):
        given = given.cast(pl.String)
        distinct = cells.distinct(name)
        if column.level_type == "text":
            labels = pl.Series(nearest_levels(distinct, column.levels), dtype=pl.String)  # type: ignore[arg-type]
            # Parquet tells empty text from a gap, as the library does. Other formats cannot.
            empty = distinct == ""
            labels = distinct.zip_with(empty, labels) if cells.format == "typed" else labels.set(empty, None)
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
