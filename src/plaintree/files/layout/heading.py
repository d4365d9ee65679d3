"""Join names that are spread over several rows."""

from collections import Counter
from collections.abc import Collection
from itertools import zip_longest

from plaintree.files.names import match_names


def joined_names(rows: list[list[str]], known: Collection[str]) -> list[str]:
    """One name a column, from the top row down.

    Where the last row names every column, only the names that it repeats take their group's. A `known` name,
    which the user or the model gave, is kept in whichever form it has.
    """
    columns = [list(cells) for cells in zip_longest(*rows, fillvalue="")]
    _carry_groups_across(columns)
    joined = [" ".join(dict.fromkeys(filter(None, cells))) for cells in columns]
    own = [cells[-1] for cells in columns]
    complete = all(name or not whole for name, whole in zip(own, joined, strict=True))
    times = Counter(own)
    asked = set(match_names(known, [*joined, *own]).values())

    def stands_alone(name: str, whole: str) -> bool:
        return bool(name) and times[name] == 1 and whole not in asked and (complete or name in asked)

    return [name if stands_alone(name, whole) else whole for name, whole in zip(own, joined, strict=True)]


def _carry_groups_across(columns: list[list[str]]) -> None:
    """A group's name is in the first of its columns, and holds until another starts at its level or above."""
    for place, cells in enumerate(columns[1:], 1):
        first_named = next((level for level, cell in enumerate(cells) if cell), 0)
        left = columns[place - 1]
        if any(left[first_named:]):
            cells[:first_named] = left[:first_named]
