"""The estimators' parameters as flags, with lists such as `--kinds C,N` or `--kinds zip=C`."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from plaintree.cli.flags import Bundle, Flag
from plaintree.errors import PlaintreeError
from plaintree.model.kinds import MODEL_KINDS, foreign_parameters

if TYPE_CHECKING:
    from plaintree.model.settings import Settings

_KINDS = {word: kind for kind in ("numeric", "categorical", "date", "ignore") for word in (kind, kind[0])}
_DIRECTIONS = {"1": 1, "+1": 1, "0": 0, "-1": -1}

_any = partial(Flag, section="Either model")
_tree = partial(Flag, section="A tree")
_card = partial(Flag, section="A scorecard")
_list = partial(_any, multiple=True, metavar="LIST")

JOBS = Flag("--n-jobs", type=int, show_default="every core", help="Threads.")
SETTINGS = Bundle(
    "plaintree.cli.parameters:settings_of",
    _any(
        "--model",
        type=click.Choice(list(MODEL_KINDS)),
        default="tree",
        show_default=True,
        help="A scorecard has a table for each column, and a few for pairs.",
    ),
    _any(
        "--criterion",
        show_default="squared_error",
        help="The loss: squared_error, absolute_error, quantile, poisson, gamma or tweedie.",
    ),
    _any("--power", type=float, show_default="1.5", help="Between 1 and 2, with --criterion tweedie."),
    _any("--positive", metavar="LABEL", help="Of a target's two labels, the one to give the probability of."),
    _any("--max-depth", type=int, help="Most splits on a path (50), or columns in a scorecard's table (2)."),
    _any(
        "--min-samples-leaf",
        type=float,
        show_default="5 if tuned",
        help="Fewest rows in a leaf, or a fraction of all such as 0.05.",
    ),
    _list("--kinds", help="N, C, date or ignore for each column but the target (C,N,C), or for some (zip=C,id=N)."),
    _list("--monotonic-cst", help="1, 0 or -1 for each column but the target, or for some (area=1,age=-1)."),
    _list("--round-to", help="Thresholds are multiples of these (age=5,pay=100)."),
    _any(
        "--date-parts/--no-date-parts",
        default=True,
        show_default=True,
        help="A tuned model may test a date's weekday, month and hour.",
    ),
    JOBS,
    _any("--random-state", default=0, show_default=True, help="The seed of the validation folds."),
    _tree("--max-leaf-nodes", type=int, help="Most leaves."),
    _tree(
        "--tune/--no-tune",
        default=None,
        show_default="tune",
        help="Choose size and shrinkage by validation, or grow plain CART.",
    ),
    _tree(
        "--splits",
        "--split",
        multiple=True,
        metavar="SPLIT",
        help="A node's split: 0=region, '2=age<30', 1=town=York,Leeds or 5=leaf.",
    ),
    _tree(
        "--category-splits",
        type=click.Choice(["subset", "one"]),
        show_default="subset",
        help="subset tests a set of levels; one, a single level.",
    ),
    _tree(
        "--leaf-model",
        type=click.Choice(["constant", "linear"]),
        show_default="constant",
        help="linear puts a formula in each leaf.",
    ),
    _tree("--max-terms", type=int, show_default="5", help="Most columns in a leaf's formula."),
    _tree("--quantile", type=float, show_default="0.5", help="The quantile, with --criterion quantile."),
    _card("--max-lines", type=int, show_default="128", help="Most lines. Validation chooses how many."),
    _card(
        "--combine",
        type=click.Choice(["auto", "add", "multiply"]),
        show_default="auto",
        help="Whether tables add amounts or multiply by factors.",
    ),
    _card("--slopes/--no-slopes", default=None, show_default="slopes", help="Without slopes, every table is of bands."),
)


def settings_of(model: str, **others: Any) -> "Settings":
    """`splits` are left as they were typed, since it takes the file to read them."""
    from plaintree.model.settings import Settings  # It loads NumPy, which `--help` does without.

    given = {name: value for name, value in others.items() if value not in (None, ())}
    for name, owner in foreign_parameters(model).items():
        if name in given:
            flag = "split" if name == "splits" else "no-" * (given[name] is False) + name.replace("_", "-")
            raise PlaintreeError(
                f"--{flag} belongs to a {owner}, not a {model}. Leave it out, or give --model {owner}."
            )
    given.setdefault("max_depth", MODEL_KINDS[model].default_depth)
    if "criterion" in given:
        given["criterion"] = given["criterion"].replace("-", "_")
    if "min_samples_leaf" in given and given["min_samples_leaf"].is_integer():
        given["min_samples_leaf"] = int(given["min_samples_leaf"])
    given["kinds"] = _by_column("--kinds", others["kinds"], _one_of(_KINDS))
    given["monotonic_cst"] = _by_column("--monotonic-cst", others["monotonic_cst"], _one_of(_DIRECTIONS))
    given["round_to"] = _by_column("--round-to", others["round_to"], _step)
    return Settings(model=model, **given)


def _by_column(flag: str, given: tuple[str, ...], meaning: Callable[[str, str], Any]) -> Any:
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
