"""What a user may say about a file, where the file itself is ambiguous, and what a caller needs of it."""

from collections.abc import Collection
from dataclasses import dataclass

from plaintree.errors import PlaintreeError


@dataclass(frozen=True)
class Options:
    """The keywords of `read_table`, which documents them."""

    separator: str | None = None
    header: bool | None = None
    skip: int = 0
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    on_stray: str = "error"

    def __post_init__(self) -> None:
        separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator or "", self.separator)
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
            raise PlaintreeError(f"separator must be one character, 'tab' or 'space', not {separator!r}.")
        object.__setattr__(self, "separator", separator)
        if not isinstance(self.skip, int) or not 0 <= self.skip < 2**31:
            raise PlaintreeError(f"skip must be a number of lines, not {self.skip!r}.")
        if self.decimal not in (None, ".", ","):
            raise PlaintreeError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise PlaintreeError(f"date order must be 'dmy', 'mdy' or 'ymd', not {self.date_order!r}.")
        if self.on_stray not in ("error", "gap"):
            raise PlaintreeError(f"on_stray must be 'error' or 'gap', not {self.on_stray!r}.")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise PlaintreeError(
                f"encoding must be a name such as utf-8, windows-1251 or shift_jis, not {self.encoding!r}."
            ) from None


@dataclass(frozen=True)
class Needs:
    known: Collection[str] = ()  # names that the header may hold
    as_written: bool = False  # whether all text stays text, even plain numbers
    every_row: bool = False  # whether a row of empty cells is a row, as it is where each gets a prediction
