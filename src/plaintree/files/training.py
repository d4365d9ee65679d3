"""A file as the input to a fit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.identifiers import identifier_reason
from plaintree.files.names import find_name
from plaintree.files.options import Options
from plaintree.files.rows import Roles, Rows
from plaintree.files.values.conventions import typed_table
from plaintree.files.values.labels import nearest_levels
from plaintree.files.values.targets import target_kind, two_labels
from plaintree.model.columns import Kind
from plaintree.model.settings import Settings
from plaintree.model.spelling import Spelling

#: A spreadsheet's number for a day in 1927. Smaller numbers are not taken for dates.
_LEAST_DAY_NUMBER = 10_000


@dataclass(frozen=True, eq=False)
class Training:
    """How a table is read for a fit. What a sample of a large folder showed then holds for each of its parts."""

    roles: Roles
    kinds: dict[str, Kind | None]  # what each column is read as
    spellings: dict[str, Spelling]
    options: Options
    settings: Settings  # with the file's own names, and identifiers ignored

    def rows(self, cells: Cells, typed: pl.DataFrame | None = None) -> Rows:
        """The rows that have a target."""
        if typed is None:
            typed = typed_table(cells, self.kinds, self.options, self.spellings)[0]
        target = self.roles.columns["y"]
        if self.kinds[target] == "categorical":
            typed = pl.DataFrame([two_labels(cells, each) if each.name == target else each for each in typed])
        X = pl.DataFrame([column for column in typed if column.name != target])
        return Rows.of(cells, X, typed, self.roles, self.spellings).with_targets()


def learn_training(cells: Cells, roles: Roles, settings: Settings, options: Options) -> tuple[Training, Rows]:
    roles, names = roles.found_in(cells), cells.column_names()
    target = roles.columns["y"]
    inputs = [name for name in names if name != target]
    free = [name for name in inputs if name not in roles.no_inputs]
    if not free:
        raise PlaintreeError(
            f"{cells.name} has no column to predict {target!r} from. Add one, or give the right --separator."
        )
    asked = replace(settings, kinds=_by_file_name(settings.kinds, names, inputs, free, cells.name))
    kinds = dict(zip(names, asked.column_kinds(names), strict=True))
    if kinds[target] not in (None, "numeric", "categorical"):
        raise PlaintreeError(f"kinds says {kinds[target]!r} for the target, {target!r}. Leave it out.")
    read_as = kinds | {
        name: kind for name, kind in roles.kinds.items() if kind or kinds[name] not in ("date", "numeric")
    }
    read_as[target] = kinds.pop(target) or target_kind(cells.frame[target])
    typed, spellings = typed_table(cells, read_as, options)
    spellings[target] = replace(spellings[target], place=names.index(target))

    kinds |= dict.fromkeys(roles.no_inputs, "ignore")
    guessed = [name for name in inputs if kinds[name] is None and name != roles.time]
    kinds |= dict.fromkeys(_identifiers(cells, typed, guessed, kinds), "ignore")
    for name in guessed:
        if re.search(r"(?i:\b|_)[Dd]ate|Date|DATE", name) and _may_count_days(typed[name]):
            cells.note(f"{name!r} is read as numbers. If they are dates, give --kinds {name + '=date'!r}.")

    settings = replace(
        settings,
        kinds={name: kind for name, kind in kinds.items() if kind} or None,
        monotonic_cst=_by_file_name(settings.monotonic_cst, inputs, inputs, free, cells.name),
        round_to=_by_file_name(settings.round_to, inputs, inputs, free, cells.name),
    )
    settled = {column.name: read_as[column.name] or _kind_of(column) for column in typed}
    training = Training(roles, settled, spellings, options, settings)
    rows = training.rows(cells, typed)
    if settings.positive is not None and rows.given.y.dtype == pl.String:
        (positive,) = nearest_levels([settings.positive], rows.given.y.unique().to_list())
        training = replace(training, settings=replace(settings, positive=positive or settings.positive))
    return training, rows


def _by_file_name(entries: Any, names: list[str], inputs: list[str], free: list[str], owner: str) -> Any:
    """Entries for columns, under the `names` that the file has. A list covers the `inputs`, or the `free` ones."""
    if isinstance(entries, Mapping):
        return {find_name(str(name), names, owner): entry for name, entry in entries.items()}
    if entries is None:
        return None
    if len(entries) not in (len(inputs), len(free)):
        raise PlaintreeError(
            f"A list has {len(entries)} entries for {len(inputs)} columns of {owner}. "
            "Give one for each column but the target, or name the columns."
        )
    return dict(zip(inputs if len(entries) == len(inputs) else free, entries, strict=True))


def _identifiers(cells: Cells, typed: pl.DataFrame, guessed: list[str], kinds: dict[str, Kind | None]) -> list[str]:
    """The `guessed` columns that only tell rows apart. A row number stays where there is nothing else."""
    reasons = {name: reason for name in guessed if (reason := identifier_reason(cells, typed[name]))}
    if all(kind == "ignore" or name in reasons for name, kind in kinds.items()):
        reasons = {name: reason for name, reason in reasons.items() if not typed[name].dtype.is_numeric()}
    for name, reason in reasons.items():
        cells.note(f"ignored column {name!r}: {reason}. --kinds overrides that.")
    return list(reasons)


def _may_count_days(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and column.count() > 0 and (column.cast(pl.Float64) >= _LEAST_DAY_NUMBER).all()


def _kind_of(column: pl.Series) -> Kind | None:
    """The kind to read text as, so that it comes out as this typed column did."""
    return "date" if column.dtype in (pl.Date, pl.Datetime) else "categorical" if column.dtype == pl.String else None
