"""A file's table, with names but before any meaning is given to its cells."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from plaintree.errors import PlaintreeError
from plaintree.runtime.threads import WORTH_A_THREAD, thread_count

#: "typed" is a file whose columns have their types, such as Parquet; "arguments" is a row on the command line.
Format = Literal["text", "xlsx", "typed", "arguments"]
_MOST_LISTED_LINES = 6


@dataclass(frozen=True, eq=False)
class Cells:
    name: str  # the file or folder, as messages call it
    format: Format
    frame: pl.DataFrame  # text as written, except where the file or a fast reader has typed a column
    lines: pl.Series  # each row's line in the file, or row in the sheet, from 1
    named: bool = True  # whether the file has a header
    unnamed: tuple[str, ...] = ()  # those with a blank in the header; without a header, the empty last ones
    notices: list[str] = field(default_factory=list)
    separator: str | None = None
    #: In a folder, `lines` run on through the files. Each entry has the count of lines before a file, and its name.
    files: Sequence[tuple[int, str]] = ()
    #: For a sheet's columns that show percentages, what they hold: 0.12 where `frame` has "12%".
    fractions: Mapping[str, pl.Series] = field(default_factory=dict)
    #: For a column with value labels, its codes under "numeric" and its labels under "categorical".
    by_kind: Mapping[tuple[str, str], pl.Series] = field(default_factory=dict)
    #: By column, the texts that `distinct` has found in these rows.
    found: dict[str, pl.Series] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.frame.columns:
            if name.startswith("^") and name.endswith("$"):
                raise PlaintreeError(f"{self.name} has a column {name!r}, which Polars takes for a pattern. Rename it.")

    @property
    def line_word(self) -> str:
        return "line" if self.format == "text" else "row"

    def column_names(self) -> list[str]:
        """The names of a table that has rows, less the empty columns that a last separator leaves."""
        if not self.frame.height or not self.frame.width:
            raise PlaintreeError(
                f"{self.name} has no rows of data. Add some, or give --no-header if its first line is one."
            )
        return [name for name in self.frame.columns if self.named or name not in self.unnamed]

    def filter(self, keep: pl.Series) -> "Cells":
        if keep.all():
            return self
        return replace(self, frame=self.frame.filter(keep), lines=self.lines.filter(keep), found={})

    def with_columns(self, columns: Sequence[pl.Series]) -> "Cells":
        return replace(self, frame=self.frame.with_columns(columns), found={})

    def as_kinds(self, kinds: Mapping[str, str | None]) -> "Cells":
        chosen = [column for (name, kind), column in self.by_kind.items() if kinds.get(name) == kind]
        return replace(self.with_columns(chosen), by_kind={}) if chosen else self

    def distinct(self, name: str) -> pl.Series:
        """A column's texts, once each. Finding them is much of the cost of a long file, so they are kept."""
        if name not in self.found:
            self.found[name] = self.frame[name].cast(pl.String).unique().drop_nulls()
        return self.found[name]

    @property
    def threads(self) -> int:
        """For work on its columns side by side."""
        return thread_count(None) if self.frame.height > WORTH_A_THREAD else 1

    def without(self, lines: Sequence[int]) -> "Cells":
        return self.filter(~self.lines.is_in(lines)) if lines else self

    def where(self, line: int) -> str:
        """The file and the line in it, for a message."""
        if self.format == "arguments":
            return self.name
        before, name = 0, self.name
        if self.files:
            before, name = self.files[bisect_right(self.files, line - 1, key=lambda file: file[0]) - 1]
        return f"{name}, {self.line_word} {line - before}"

    def note(self, notice: str) -> None:
        self.notices.append(f"{self.name}: {notice}")

    def listed(self, lines: Sequence[int]) -> str:
        """For example `lines 3, 8`."""
        more = len(lines) - _MOST_LISTED_LINES
        numbers = ", ".join(map(str, lines[:_MOST_LISTED_LINES])) + (f" and {more:,} more" if more > 0 else "")
        return f"{self.line_word}{'s' * (len(lines) > 1)} {numbers}"

    def note_skipped(self, lines: Sequence[int], what: str) -> None:
        if lines:
            self.note(f"skipped {self.listed(sorted(lines))} ({what}).")

    def refusal(self, column: str, marked: pl.Series, fault: str) -> PlaintreeError:
        """The error for the first cell of `column` that is `marked`."""
        row = marked.arg_true()[0]
        cell = self.frame[column][row]
        shown = "no value" if cell is None or cell == "" else f"{cell!r:.80}"
        return PlaintreeError(f"{self.where(self.lines[row])}: column {column!r} has {shown}, {fault}")


def typed_cells(name: str, frame: pl.DataFrame, notices: Sequence[str] = ()) -> Cells:
    blank = {"": f"unnamed {frame.get_column_index('')}"} if "" in frame.columns else {}
    rows = pl.int_range(1, frame.height + 1, eager=True)
    cells = Cells(name, "typed", frame.rename(blank), rows, unnamed=tuple(blank.values()))
    for notice in notices:
        cells.note(notice)
    return cells
