"""The estimators' parameters as flags, with lists such as `--kinds C,N` or `--kinds zip=C`."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from plaintree.cli import flags
from plaintree.errors import PlaintreeError

if TYPE_CHECKING:
    from plaintree.model.settings import Settings

_KINDS = {word: kind for kind in ("numeric", "categorical", "date", "ignore") for word in (kind, kind[0])}
_DIRECTIONS = {"1": 1, "+1": 1, "0": 0, "-1": -1}
_SCORECARD_DEPTH = 3

_any, _tree, _card = flags.in_panel("Either model"), flags.in_panel("A tree"), flags.in_panel("A scorecard")


def settings(
    model: Annotated[
        Literal["tree", "scorecard"], _any("tree, or scorecard for lines that add up.", metavar="KIND")
    ] = "tree",
    criterion: Annotated[
        str | None,
        _any(
            "The loss: squared_error, absolute_error, quantile, poisson, gamma or tweedie.",
            show_default="squared_error",
        ),
    ] = None,
    power: Annotated[float | None, _any("Between 1 and 2, with --criterion tweedie.", show_default="1.5")] = None,
    positive: Annotated[
        str | None, _any("Of a target's two labels, the one to give the probability of.", metavar="LABEL")
    ] = None,
    max_depth: Annotated[int | None, _any("Most splits on a path (50), or columns in a line (3).")] = None,
    min_samples_leaf: Annotated[
        float | None, _any("Fewest rows in a leaf, or a fraction of all such as 0.05.", show_default="5 if tuned")
    ] = None,
    kinds: Annotated[
        list[str] | None,
        _any("N, C, date or ignore for each column but the target (C,N,C), or for some (zip=C,id=N).", metavar="LIST"),
    ] = None,
    monotonic_cst: Annotated[
        list[str] | None,
        _any("1, 0 or -1 for each column but the target, or for some (area=1,age=-1).", metavar="LIST"),
    ] = None,
    round_to: Annotated[
        list[str] | None, _any("Thresholds are multiples of these (age=5,pay=100).", metavar="LIST")
    ] = None,
    date_parts: Annotated[
        bool, _any("A tuned model may test a date's weekday, month and hour.", show_default=True)
    ] = True,
    n_jobs: flags.Jobs = None,
    random_state: Annotated[int, _any("The seed of the validation folds.", show_default=True)] = 0,
    max_leaf_nodes: Annotated[int | None, _tree("Most leaves.")] = None,
    tune: Annotated[
        bool | None, _tree("Choose size and shrinkage by validation, or grow plain CART.", show_default="tune")
    ] = None,
    splits: Annotated[
        list[str] | None,
        _tree(
            "A node's split: 0=region, '2=age<30', 1=town=York,Leeds or 5=leaf.", "--split", "--splits", metavar="SPLIT"
        ),
    ] = None,
    category_splits: Annotated[
        Literal["subset", "one"] | None,
        _tree("subset tests a set of levels; one, a single level.", metavar="HOW", show_default="subset"),
    ] = None,
    leaf_model: Annotated[
        Literal["constant", "linear"] | None,
        _tree("constant, or linear for a formula in each leaf.", metavar="KIND", show_default="constant"),
    ] = None,
    max_terms: Annotated[int | None, _tree("Most columns in a leaf's formula.", show_default="5")] = None,
    quantile: Annotated[float | None, _tree("The quantile, with --criterion quantile.", show_default="0.5")] = None,
    max_lines: Annotated[int | None, _card("Most lines. Validation chooses how many.", show_default="64")] = None,
    slopes: Annotated[bool | None, _card("Without slopes it is a table of points.", show_default="slopes")] = None,
) -> "Settings":
    """`splits` are left as they were typed, since it takes the file to read them."""
    given: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    from plaintree.model.settings import OWN_PARAMETERS, Settings

    other = "scorecard" if model == "tree" else "tree"
    for name in OWN_PARAMETERS[other]:
        if name in given:
            flag = "split" if name == "splits" else "no-" * (given[name] is False) + name.replace("_", "-")
            raise PlaintreeError(
                f"--{flag} belongs to a {other}, not a {model}. Leave it out, or give --model {other}."
            )
    if model == "scorecard":
        given.setdefault("max_depth", _SCORECARD_DEPTH)
    if criterion:
        given["criterion"] = criterion.replace("-", "_")
    if min_samples_leaf is not None and min_samples_leaf.is_integer():
        given["min_samples_leaf"] = int(min_samples_leaf)
    given["kinds"] = _by_column("--kinds", kinds, _one_of(_KINDS))
    given["monotonic_cst"] = _by_column("--monotonic-cst", monotonic_cst, _one_of(_DIRECTIONS))
    given["round_to"] = _by_column("--round-to", round_to, _step)
    return Settings(**given)


def _by_column(flag: str, given: list[str] | None, meaning: Callable[[str, str], Any]) -> Any:
    """A list with one word a column, or `name=word` pairs. A name may hold commas."""
    if not given:
        return None
    text = ",".join(given).strip().rstrip(",")
    if "=" not in text:
        return [meaning(flag, word) for word in text.split(",")]
    pairs = list(re.finditer(r"(.+?)=([^,=]*)(?:,|$)", text, re.DOTALL))
    if not pairs or pairs[-1].end() < len(text):
        raise PlaintreeError(f"{flag} mixes a list with name=value pairs. Give one or the other.")
    return {pair[1].strip(): meaning(flag, pair[2]) for pair in pairs}


def _one_of(words: Mapping[str, Any]) -> Callable[[str, str], Any]:
    def meaning(flag: str, word: str) -> Any:
        if word.strip().lower() not in words:
            raise PlaintreeError(f"{flag} has {word!r}. Use {', '.join(words)}, in a list or as name=value pairs.")
        return words[word.strip().lower()]

    return meaning


def _step(flag: str, word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise PlaintreeError(f"{flag} has {word!r}. Give a name and a plain number, as in age=5.") from None
