"""Arguments that several commands share, and lists such as `--kinds C,N` or `--kinds zip=C`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from plaintree.errors import PlaintreeError

if TYPE_CHECKING:
    from plaintree.files.options import Options


def _reading(*names: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel="Reading files", show_default=False)


ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model saved by `fit --out`.")]
DataFile = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="CSV or other text, gzip, xlsx, Parquet, or a folder or glob of it; - is standard input."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Within = Annotated[float, typer.Option(help="A prediction is accurate within this fraction of its target.")]
Target = Annotated[str | None, typer.Option(help="The target's column, if not named as in training.")]
Jobs = Annotated[int | None, typer.Option(help="Threads.", show_default="every core")]

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use this running Dask cluster.", rich_help_panel="Dask")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Start this many on loopback.", rich_help_panel="Dask")]

Separator = Annotated[str | None, _reading("--separator", "--sep", help="One character, tab or space.")]
Header = Annotated[bool | None, _reading("--header/--no-header", help="Whether the table starts with names.")]
Skip = Annotated[int, _reading(help="Lines to pass over at the top.")]
Sheet = Annotated[str | None, _reading(help="A workbook's sheet, by name or by number from 1.")]
Decimal = Annotated[str | None, _reading(help="The decimal mark, . or , for numbers such as 1,234.")]
DateOrder = Annotated[Literal["dmy", "mdy", "ymd"] | None, _reading(help="For dates such as 01/02/2024.")]


def reading_options(given: dict[str, Any]) -> "Options":
    """The flags for reading files among a command's arguments."""
    from plaintree.files.options import Options

    return Options(**{name: given[name] for name in Options.__dataclass_fields__ if name in given})


def by_column(flag: str, given: list[str] | None, words: dict[str, Any]) -> list[Any] | dict[str, Any] | None:
    """A list with one of `words` a column, or `name=word` pairs. A name may hold commas."""
    if not given:
        return None
    text = ",".join(given).strip().rstrip(",")

    def meaning(word: str) -> Any:
        if word.strip().lower() not in words:
            raise PlaintreeError(f"{flag} has {word!r}. Use {', '.join(words)}, in a list or as name=value pairs.")
        return words[word.strip().lower()]

    if "=" not in text:
        return list(map(meaning, text.split(",")))
    pairs = list(re.finditer(r"(.+?)=([^,=]*)(?:,|$)", text, re.DOTALL))
    if not pairs or pairs[-1].end() < len(text):
        raise PlaintreeError(f"{flag} mixes a list with name=value pairs. Give one or the other.")
    return {pair[1].strip(): meaning(pair[2]) for pair in pairs}
