"""How a column's values were written in the training file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Spelling:
    """What it takes to read a later file, even of one row, as the training file was read."""

    decimal: str | None = None
    date_order: str | None = None
