"""Keys for the units that are held out whole, and the lots that deal them to folds."""

from typing import Literal

import numpy as np

from plaintree.table.encoded import Table
from plaintree.table.roles import scrambled

#: What is held out whole: a row, all the copies of a record, or one of the user's groups.
Unit = Literal["row", "record", "group"]

#: The odd number nearest to 2**64 over the golden ratio, whose multiples spread evenly.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def record_keys(table: Table, y: np.ndarray) -> np.ndarray:
    """A hash of each row's inputs and target."""
    keys = np.zeros(len(y), np.uint64)
    for values in [y, *(column.floats() for column in table.encoded if column)]:
        keys += (values + 0.0).view(np.uint64)  # Adding zero makes -0.0 the same as 0.0.
        keys ^= keys >> np.uint64(31)
        keys *= _GOLDEN
    return keys


def lots_of(keys: np.ndarray, seed: int) -> np.ndarray:
    """For each key, a number in [0, 1) that is as good as random, and the same wherever that key occurs."""
    return (scrambled((keys + np.uint64(seed)) * _GOLDEN) >> np.uint64(11)) / 2.0**53
