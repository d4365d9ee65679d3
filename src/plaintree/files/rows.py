"""A file's rows as the library takes them: inputs, a target, and the columns that have another role."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.files.cells import Cells
from plaintree.files.names import find_name
from plaintree.model.columns import Kind, Spelling
from plaintree.table.examples import Given
from plaintree.text import counted

#: The kind that each role's column is read as; None where its cells decide.
_KINDS: dict[str, Kind | None] = {
    "sample_weight": "numeric",
    "exposure": "numeric",
    "groups": "categorical",
    "time": None,
}
_WORDS = {"y": "target", "sample_weight": "weight", "exposure": "exposure", "groups": "group", "time": "time"}


@dataclass(frozen=True)
class RoleNames:
    """The name of the column for each field of `Given`."""

    y: str | None = None
    sample_weight: str | None = None
    exposure: str | None = None
    groups: str | None = None
    time: str | None = None

    @property
    def columns(self) -> dict[str, str]:
        return {role: name for role, name in asdict(self).items() if name is not None}

    @property
    def kinds(self) -> dict[str, Kind | None]:
        """By column, for all but the target. A column that orders the rows and also groups them is a time."""
        return {name: _KINDS[role] for role, name in self.columns.items() if role != "y"}

    @property
    def no_inputs(self) -> set[str]:
        """The columns that their roles keep out of the model. A time stays in."""
        return {name for role, name in self.columns.items() if role not in ("y", "time")}

    def found_in(self, cells: Cells) -> "RoleNames":
        """With the names as the file writes them."""
        found = {role: find_name(name, cells.column_names(), cells.name) for role, name in self.columns.items()}
        for role, name in found.items():
            if role != "y" and name == found.get("y"):
                raise PlaintreeError(f"{name!r} cannot be both the target and the {_WORDS[role]}. Name another column.")
        return RoleNames(**found)


@dataclass(frozen=True, eq=False)
class FileRows:
    cells: Cells
    X: pl.DataFrame
    given: Given  # each role is a column, with the name that it has in the file

    @staticmethod
    def of(
        cells: Cells, X: pl.DataFrame, typed: pl.DataFrame, roles: RoleNames, spellings: Mapping[str, Spelling]
    ) -> "FileRows":
        columns = {"y": None} | {role: typed[name] for role, name in roles.columns.items()}
        return FileRows(cells, X, Given(**columns, spellings=spellings))

    def with_targets(self) -> "FileRows":
        """The rows that have a target, checked."""
        y, rows = self.given.y, self
        if missing := y.null_count():
            keep = y.is_not_null()
            columns = {role: column.filter(keep) for role, column in ({"y": y} | self.given.roles).items()}
            rows = FileRows(self.cells.filter(keep), self.X.filter(keep), replace(self.given, **columns))
            self.cells.note(f"left out {counted(missing, 'row')} without a value of {y.name!r}.")
        rows.check_roles()
        return rows

    def check_roles(self) -> None:
        for role, column in self.given.roles.items():
            if _KINDS[role] == "numeric":
                self.refuse(
                    column, ~(_floats(column) >= 0).fill_null(False), f"but the {_WORDS[role]} must be zero or more."
                )
            else:
                self.refuse(column, column.is_null(), f"but every row needs its {_WORDS[role]}.")
        y, exposure, time = self.given.y, self.given.exposure, self.given.time
        if time is not None and time.dtype in (pl.String, pl.Boolean):
            self.refuse(time, time.is_not_null(), "but a time must be a date or a number.")
        if exposure is not None and y is not None and y.dtype != pl.String:
            impossible = (_floats(exposure) == 0) & (_floats(y) != 0)
            self.refuse(exposure, impossible, f"but {y.name!r} is not 0, and nothing happens without exposure.")

    def refuse(self, column: pl.Series, marked: pl.Series, fault: str) -> None:
        """Raise an error for the first cell that is `marked`, if one is."""
        if marked.any():
            raise self.cells.refusal(column.name, marked, f"{fault} Correct it.")

    def counted(self) -> pl.Series:
        """Marks the rows that have some weight and exposure."""
        marked = pl.repeat(True, self.X.height, eager=True)
        for column in (self.given.sample_weight, self.given.exposure):
            if column is not None:
                marked &= _floats(column) > 0
        return marked


def _floats(column: pl.Series) -> pl.Series:
    return (column.to_physical() if column.dtype == pl.Duration else column).cast(pl.Float64)
