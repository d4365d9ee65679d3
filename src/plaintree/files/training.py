"""A file as the input to a fit: its target, the kinds of its columns, and those that only tell rows apart."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.names import find_name
from plaintree.files.options import Options
from plaintree.files.rows import FileRows, RoleNames
from plaintree.files.values.conventions import typed_table
from plaintree.files.values.labels import clean, is_gap, nearest_levels, spread
from plaintree.files.values.numbers import parse_numbers
from plaintree.model.columns import Kind, Spelling
from plaintree.model.settings import Settings

_SAMPLE = 1000  # cells that show what a column is like
_LEAST_ROWS = 50  # In fewer, a column may differ in every row by chance.
_LEAST_DAY_NUMBER = 10_000  # A spreadsheet's number for a day in 1927. Smaller ones are not taken for dates.
_NAMED_DATE = re.compile(r"(?i:\b|_)[Dd]ate|Date|DATE")
_INDEX = re.compile(
    r"(?i:#|№|id|idx|index|key|nr|no|obs|instant|rec(ord)?|serial|seq|row|rownames|(row|s|sl|sr|serial|record|obs)"
    r"[ ._]*(id|no|nr|num|number|index|name)|unnamed: ?\d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__|level_0|_c0"
    r"|.*[ ._-]id)\.?|.*[a-z](Id|ID)"
)


@dataclass(frozen=True, eq=False)
class TrainingReader:
    """How a table is read for a fit. What a sample of a large folder showed then holds for each of its parts."""

    roles: RoleNames
    kinds: dict[str, Kind | None]  # what each column is read as
    spellings: dict[str, Spelling]
    options: Options
    settings: Settings  # with the file's own names, and identifiers ignored

    def rows(self, cells: Cells, typed: pl.DataFrame | None = None) -> FileRows:
        """The rows that have a target."""
        if typed is None:
            typed = typed_table(cells, self.kinds, self.options, self.spellings)[0]
        target = self.roles.columns["y"]
        if self.kinds[target] == "categorical":
            typed = pl.DataFrame([_two_labels(cells, each) if each.name == target else each for each in typed])
        X = pl.DataFrame([column for column in typed if column.name != target])
        return FileRows.of(cells, X, typed, self.roles, self.spellings).with_targets()


def learn_training(
    cells: Cells, roles: RoleNames, settings: Settings, options: Options
) -> tuple[TrainingReader, FileRows]:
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
    read_as[target] = kinds.pop(target) or _target_kind(cells, cells.frame[target])
    typed, spellings = typed_table(cells, read_as, options)
    spellings[target] = replace(spellings[target], place=names.index(target))

    kinds |= dict.fromkeys(roles.no_inputs, "ignore")
    guessed = [name for name in inputs if kinds[name] is None and name != roles.time]
    kinds |= dict.fromkeys(_identifiers(cells, typed, guessed, kinds), "ignore")
    for name in filter(_NAMED_DATE.search, guessed):
        if typed[name].dtype.is_numeric() and (typed[name].cast(pl.Float64) >= _LEAST_DAY_NUMBER).mean() == 1:
            cells.note(f"{name!r} is read as numbers. If they are dates, give --kinds {name + '=date'!r}.")

    settings = replace(
        settings,
        kinds={name: kind for name, kind in kinds.items() if kind} or None,
        monotonic_cst=_by_file_name(settings.monotonic_cst, inputs, inputs, free, cells.name),
        round_to=_by_file_name(settings.round_to, inputs, inputs, free, cells.name),
    )
    settled = {column.name: read_as[column.name] or _kind_of(column) for column in typed}
    training = TrainingReader(roles, settled, spellings, options, settings)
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
    reasons = {name: reason for name in guessed if (reason := _identifier_reason(cells, typed[name]))}
    if all(kind == "ignore" or name in reasons for name, kind in kinds.items()):
        reasons = {name: reason for name, reason in reasons.items() if not typed[name].dtype.is_numeric()}
    for name, reason in reasons.items():
        cells.note(f"ignored column {name!r}: {reason}. --kinds overrides that.")
    return list(reasons)


def _kind_of(column: pl.Series) -> Kind | None:
    """The kind to read text as, so that it comes out as this typed column did."""
    return "date" if column.dtype in (pl.Date, pl.Datetime) else "categorical" if column.dtype == pl.String else None


def _target_kind(cells: Cells, column: pl.Series) -> Kind:
    """Text is labels only where none of it is a number, so that a word among numbers is refused as a stray."""
    if column.dtype != pl.String or (column.name, "categorical") in cells.by_kind:
        return "categorical" if column.dtype in (pl.Boolean, pl.Categorical, pl.Enum, pl.String) else "numeric"
    if column.head(_SAMPLE).cast(pl.Float64, strict=False).is_finite().any():
        return "numeric"
    texts = clean(column.unique(maintain_order=True).head(_SAMPLE))
    parsed = parse_numbers(texts)
    return "numeric" if parsed["."].count() or parsed[","].count() or is_gap(texts).all() else "categorical"


def _two_labels(cells: Cells, column: pl.Series) -> pl.Series:
    """A typed column of labels as a yes/no target. Typed text may differ in case, and say `n/a` for a gap."""
    if column.dtype == pl.Boolean:
        return column
    column = column.cast(pl.String)
    if cells.format != "typed":
        written = _by_frequency(column)
        commonest = written.to_frame().select(pl.first("label").over(pl.col("label").str.to_lowercase()))
        column = spread(column, written, commonest.to_series())
        distinct = column.unique().drop_nulls()
        if len(distinct) > 2:  # Of two labels, one may well be `None`.
            column = spread(column, distinct, distinct.set(is_gap(distinct), None))
    labels = _by_frequency(column)
    if len(labels) > 2:
        coded = (column.name, "numeric") in cells.by_kind
        remedy = f"For its codes, give --kinds {column.name + '=numeric'!r}." if coded else ""
        raise cells.refusal(
            column.name,
            ~column.is_in(labels[:2].implode()),
            f"a third label after {labels[0]!r:.40} and {labels[1]!r:.40}. A target is numbers or two labels: "
            f"choosing among more is classification, which plaintree does not do. {remedy}".strip(),
        )
    return column


def _by_frequency(column: pl.Series) -> pl.Series:
    counts = column.drop_nulls().alias("label").value_counts()
    return counts.sort("count", "label", descending=[True, False])["label"]


def _identifier_reason(cells: Cells, column: pl.Series) -> str | None:
    """Why a typed column is an identifier, if it is one."""
    if column.count() < _LEAST_ROWS:
        return None
    if column.dtype == pl.String:
        starts = (column.head(_SAMPLE).drop_nulls(), column.drop_nulls())  # The first cells usually show a repeat.
        return "its text differs in every row" if all(each.n_unique() == len(each) for each in starts) else None
    named_so = column.name in cells.unnamed or _INDEX.fullmatch(column.name)
    first = not cells.named and column.name == "0"
    if not (column.dtype.is_numeric() and (named_so or first)) or column.has_nulls():
        return None
    steps = column.cast(pl.Float64).sort().diff().drop_nulls()
    if first:
        running = (steps == 1).all() and column.is_sorted() and column[0] in (0, 1)
    else:  # Rows may have been shuffled, or filtered, since they were numbered.
        kept_order = column.is_sorted() or column.name in cells.unnamed or "index" in column.name
        running = ((steps >= 1) & (steps % 1 == 0)).all() and (kept_order or (steps == 1).all())
    return "it is a running row number" if running else None
