"""A file's table, with names but before any meaning is given to its cells."""

from dataclasses import dataclass, field, replace

import polars as pl

from plaintree.errors import PlaintreeError


@dataclass(frozen=True, eq=False)
class Cells:
    name: str  # the file, as messages call it
    format: str  # "text", "xlsx", "parquet", or "arguments" for a row typed on the command line
    frame: pl.DataFrame  # text as written, except where the file or a fast reader has typed a column
    lines: pl.Series  # each row's line in the file, or row in the sheet, from 1
    named: bool = True  # whether the file has a header
    unnamed: tuple[str, ...] = ()  # those with a blank in the header; without a header, the empty last ones
    notices: list[str] = field(default_factory=list)
    separator: str | None = None

    def __post_init__(self) -> None:
        for name in self.frame.columns:
            if name.startswith("^") and name.endswith("$"):
                raise PlaintreeError(f"{self.name} has a column {name!r}, which Polars takes for a pattern. Rename it.")

    @property
    def line_word(self) -> str:
        return "line" if self.format == "text" else "row"

    def filter(self, keep: pl.Series) -> "Cells":
        return self if keep.all() else replace(self, frame=self.frame.filter(keep), lines=self.lines.filter(keep))

    def note(self, notice: str) -> None:
        self.notices.append(f"{self.name}: {notice}")

    def note_skipped(self, lines: list[int], what: str) -> None:
        if lines:
            listed = ", ".join(map(str, lines[:6])) + (f" and {len(lines) - 6:,} more" if lines[6:] else "")
            self.note(f"skipped {self.line_word}{'s' * (len(lines) > 1)} {listed} ({what}).")

    def refusal(self, column: str, marked: pl.Series, fault: str) -> PlaintreeError:
        """The error for the first cell of `column` that is `marked`."""
        row = marked.arg_true()[0]
        place = "" if self.format == "arguments" else f", {self.line_word} {self.lines[row]}"
        cell = self.frame[column][row]
        return PlaintreeError(
            f"{self.name}{place}: column {column!r} has {'' if cell is None else cell!r:.80}, {fault}"
        )
