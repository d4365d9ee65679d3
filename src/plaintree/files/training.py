"""A file as the input to a fit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.conventions import typed_table
from plaintree.files.identifiers import identifier_reason
from plaintree.files.names import find_name
from plaintree.files.options import Options
from plaintree.model.columns import Kind
from plaintree.model.fitted import Model
from plaintree.model.settings import Settings
from plaintree.model.spelling import Spelling
from plaintree.text import counted

Entries = Sequence[object] | Mapping[str, object] | None


@dataclass(frozen=True, eq=False)
class TrainingData:
    X: pl.DataFrame
    y: pl.Series
    weights: pl.Series | None
    rows: int  # in the file, with or without a target
    settings: Settings  # with the file's own names, and identifiers ignored
    spellings: dict[str, Spelling]

    def spelt(self, model: Model) -> Model:
        """`model`, with what it needs to read later files as this one was read."""
        *columns, target = (
            replace(column, spelling=self.spellings[column.name]) for column in (*model.tree.columns, model.target)
        )
        return replace(model, predictor=replace(model.tree, columns=tuple(columns)), target=target)


def training_data(cells: Cells, target: str, weights: str | None, settings: Settings, options: Options) -> TrainingData:
    """The rows that have a target, and `settings` as they apply to this file."""
    names = column_names(cells)
    target = find_name(target, names, cells.name)
    weights = weights and find_name(weights, names, cells.name)
    inputs = [name for name in names if name != target]
    if weights == target:
        raise PlaintreeError(f"{target!r} cannot be both the target and the weights. Name another column.")
    if not set(inputs) - {weights}:
        raise PlaintreeError(
            f"{cells.name} has no column to predict {target!r} from. Add one, or give the right --separator."
        )
    settings = with_file_names(settings, inputs, cells.name, target, weights)
    kinds = dict(zip(inputs, settings.column_kinds(inputs), strict=True))
    numeric: dict[str, Kind | None] = {name: "numeric" for name in (target, weights) if name}
    frame, spellings = typed_table(cells, kinds | numeric, options)
    spellings[target] = replace(spellings[target], place=names.index(target))

    if weights:
        kinds[weights] = "ignore"
    reasons = {name: identifier_reason(cells, frame[name]) for name in inputs if kinds[name] is None}
    alone = all(kinds[name] == "ignore" or reasons.get(name) for name in inputs)
    for name, reason in reasons.items():
        if reason and not (alone and frame[name].dtype.is_numeric()):
            kinds[name] = "ignore"
            cells.note(f"ignored column {name!r}: {reason}. --kinds overrides that.")

    for name in reasons:
        if re.search(r"(?i:\b|_)[Dd]ate|Date|DATE", name) and _may_count_days(frame[name]):
            cells.note(f"{name!r} is read as numbers. If they are dates, give --kinds {name + '=date'!r}.")

    keep = rows_with_target(cells, frame[target])
    if weights and (unusable := keep & (frame[weights].cast(pl.Float64) < 0).fill_null(True)).any():
        raise cells.refusal(weights, unusable, "but a weight must be a number of zero or more. Correct it.")
    if settings.criterion == "poisson" and (negative := frame[target].cast(pl.Float64) < 0).any():
        raise cells.refusal(target, negative, "but Poisson needs targets of zero or more. Choose another --criterion.")
    frame = frame if keep.all() else frame.filter(keep)
    return TrainingData(
        pl.DataFrame([frame[name] for name in inputs]),
        frame[target].cast(pl.Float64),
        frame[weights] if weights else None,
        len(keep),
        replace(settings, kinds={name: kind for name, kind in kinds.items() if kind} or None),
        spellings,
    )


def _may_count_days(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and column.count() > 0 and (column.cast(pl.Float64) >= 10_000).all()


def column_names(cells: Cells) -> list[str]:
    """The names of a table that has rows, less the empty columns that a last separator leaves."""
    if not cells.frame.height or not cells.frame.width:
        raise PlaintreeError(
            f"{cells.name} has no rows of data. Add some, or give --no-header if its first line is one."
        )
    return [name for name in cells.frame.columns if cells.named or name not in cells.unnamed]


def rows_with_target(cells: Cells, target: pl.Series) -> pl.Series:
    keep = target.is_not_null()
    if not keep.any():
        raise PlaintreeError(f"{cells.name} has no row with a value of {target.name!r}. Choose another target.")
    if missing := target.null_count():
        cells.note(f"left out {counted(missing, 'row')} without a value of {target.name!r}.")
    return keep


def with_file_names(
    settings: Settings, inputs: list[str], owner: str, target: str | None = None, weights: str | None = None
) -> Settings:
    """`settings`, with the entries for columns under the names that the file gives them."""

    def by_name(flag: str, entries: Entries) -> Entries:
        if isinstance(entries, Mapping):
            names = [*inputs, target] if target else inputs
            entries = {find_name(str(name), names, owner): entry for name, entry in entries.items()}
            if target in entries and entries.pop(target) not in ("numeric", "N"):
                raise PlaintreeError(f"{flag} names the target, {target!r}, which is always numeric. Leave it out.")
        elif isinstance(entries, list) and weights and len(entries) == len(inputs) - 1:
            return dict(zip([name for name in inputs if name != weights], entries, strict=True))
        return entries

    kinds, directions = by_name("kinds", settings.kinds), by_name("monotonic_cst", settings.monotonic_cst)
    return replace(settings, kinds=kinds, monotonic_cst=directions)
