"""The most that a file may hold."""

from plaintree.errors import PlaintreeError
from plaintree.model.columns import MOST_COLUMNS

LONGEST_CELL = 131_072  # characters; also the default of the csv module, which enforces it
LONGEST_LINE = 16 * 2**20  # characters
MOST_UNPACKED = 2**30  # bytes, from gzip or xlsx
MOST_SHEET_CELLS = 100_000_000  # in the rectangle around a sheet's cells, which is held in memory


def check_width(name: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise PlaintreeError(
            f"{name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. Drop columns, or transpose it."
        )


def check_unpacked(name: str, size: int, remedy: str) -> None:
    if size > MOST_UNPACKED:
        raise PlaintreeError(f"{name} unpacks to more than the limit of {MOST_UNPACKED:,} bytes. {remedy}")
