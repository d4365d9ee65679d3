"""Find a column by the name that a user typed."""

import unicodedata
from collections.abc import Iterable, Sequence

from plaintree.errors import PlaintreeError, suggestion


def folded(name: str) -> str:
    """`name` without letter case, spacing, or the `#` that some programs put before a header."""
    letters = "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())
    return letters.removeprefix("#") or letters


def match_names(wanted: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Each wanted name that is among `names`: exactly, or else as the only one that folds to the same."""
    wanted, present = list(wanted), set(names)
    matches = {name: name for name in wanted if name in present}
    alike: dict[str, list[str]] = {}
    for name in present - matches.keys():
        alike.setdefault(folded(name), []).append(name)
    for name in wanted:
        if name not in matches and len(alike.get(folded(name), ())) == 1:
            matches[name] = alike.pop(folded(name))[0]
    return matches


def find_name(wanted: str, names: Sequence[str], owner: str) -> str:
    """The one of `names` that `wanted` stands for. `owner` is the file or model that has them."""
    if matches := match_names([wanted], names):
        return matches[wanted]
    if alike := [name for name in names if folded(name) == folded(wanted)]:
        raise PlaintreeError(f"In {owner}, {wanted!r} could be {alike[0]!r} or {alike[1]!r}. Write it exactly.")
    raise PlaintreeError(f"{owner} has no column {wanted!r}. {suggestion(wanted, names)}")
