"""What a user may say about a file, where the file itself is ambiguous."""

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
