"""Sets of level codes that share their large parts.

Thousands of rules may each differ from one large set by a few levels. A copy for each would take time and
memory in proportion to rules times levels, so such a set only records how it differs.
"""

import heapq
from collections.abc import Iterator, Set
from functools import lru_cache

#: A set of up to this many codes is simply copied.
_MOST_COPIED = 256


class Amended(Set[int]):
    """`base` with `change`, of which it has none, or without `change`, of which it has all."""

    def __init__(self, base: Set[int], change: frozenset[int], added: bool) -> None:
        self.base, self.change, self.added = base, change, added
        self._size = len(base) + (len(change) if added else -len(change))

    def __contains__(self, code: object) -> bool:
        return self.added if code in self.change else code in self.base

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[int]:
        if self.added:
            return heapq.merge(ascending(self.base), ascending(self.change))
        return (code for code in ascending(self.base) if code not in self.change)

    def __hash__(self) -> int:
        return hash(frozenset(self))


def ascending(codes: Set[int]) -> Iterator[int]:
    if isinstance(codes, Amended):
        return iter(codes)
    return iter(sorted(codes) if len(codes) <= _MOST_COPIED else _sorted_once(codes))


def intersection(first: Set[int], second: Set[int]) -> frozenset[int]:
    smaller, larger = sorted((first, second), key=len)
    return frozenset(code for code in smaller if code in larger)


def union(first: Set[int], second: Set[int]) -> Set[int]:
    smaller, larger = sorted((first, second), key=len)
    if len(larger) <= _MOST_COPIED:
        return frozenset((*smaller, *larger))
    return Amended(larger, frozenset(code for code in smaller if code not in larger), added=True)


def difference(codes: Set[int], removed: Set[int]) -> Set[int]:
    if len(codes) <= max(_MOST_COPIED, 2 * len(removed)):
        return frozenset(code for code in codes if code not in removed)
    return Amended(codes, intersection(codes, removed), added=False)


def complement(codes: Set[int], n_levels: int) -> Set[int]:
    if isinstance(codes, Amended):
        return Amended(complement(codes.base, n_levels), codes.change, not codes.added)
    return _complement_once(codes, n_levels)


@lru_cache(maxsize=128)
def _sorted_once(codes: Set[int]) -> list[int]:
    return sorted(codes)


@lru_cache(maxsize=32)
def _complement_once(codes: Set[int], n_levels: int) -> frozenset[int]:
    return frozenset(range(n_levels)).difference(codes)
