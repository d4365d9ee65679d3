"""How a column's values were written in the training file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Spelling:
    """What it takes to read a later file, even of one row, as the training file was read."""

    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    unit: str | None = None  # the sign or word beside the numbers, such as "$", "%" or "kg"
    place: int | None = None  # of the target among the file's columns, for a later file without a header
    unit_first: bool = False  # whether the unit stood before the number
    headless: bool = False  # whether the file had no header, so that the column's name is only its place
    magnitudes: bool | None = None  # whether a word multiplied numbers, as in `1.2M`; None if no file has shown
