"""The error that bad input raises."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class PlaintreeError(ValueError):
    """Bad input. The message names the column, row or file, and the remedy."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or lists the first few."""
    by_folded = {other.casefold(): other for other in known}
    if nearest := get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    listed = ", ".join(map(repr, list(by_folded.values())[:12])) or "none"
    return f"There are: {listed}{', ...' if len(by_folded) > 12 else '.'}"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise PlaintreeError(
            f"This needs {error.name}. Install plaintree's {extra!r} extra: pip install '.[{extra}]' in its checkout."
        ) from error
