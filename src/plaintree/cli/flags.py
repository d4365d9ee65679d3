"""Arguments that several commands share, alone or in groups."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from plaintree.errors import PlaintreeError

if TYPE_CHECKING:
    from plaintree.files.options import Options

Command = Callable[..., None]


def in_panel(panel: str) -> Callable[..., Any]:
    """Makes options that `--help` lists under this title."""

    def option(help: str, *names: str, show_default: bool | str = False, **more: Any) -> Any:
        return typer.Option(*names, help=help, rich_help_panel=panel, show_default=show_default, **more)

    return option


_reading, _dask, _role = in_panel("Reading files"), in_panel("Dask"), in_panel("Columns with a role")

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model saved by `fit --out`.")]
DataFile = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="A local path: CSV or other text, gzip, xlsx, Parquet, or a folder or glob of it; - is standard input.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Within = Annotated[float, typer.Option(help="A prediction is accurate within this fraction of its target.")]
Jobs = Annotated[int | None, typer.Option(help="Threads.", show_default="every core")]

Target = Annotated[str | None, _role("The target, if not named as in training.", metavar="COLUMN")]
Weights = Annotated[str | None, _role("How much each row counts.", "--weights", "--sample-weight", metavar="COLUMN")]
Exposure = Annotated[str | None, _role("The exposure, if not named as in training.", metavar="COLUMN")]
NewExposure = Annotated[
    str | None, _role("The target is a total over this, and a rate is predicted.", metavar="COLUMN")
]
Groups = Annotated[str | None, _role("Rows that share this are held out together.", metavar="COLUMN")]
Time = Annotated[str | None, _role("Validate on rows that are later by this.", metavar="COLUMN")]

Decimal = Annotated[str | None, _reading("The decimal mark, . or , for numbers such as 1,234.")]
DateOrder = Annotated[Literal["dmy", "mdy", "ymd"] | None, _reading("For dates such as 01/02/2024.")]


def reading(
    separator: Annotated[str | None, _reading("One character, tab or space.", "--separator", "--sep")] = None,
    header: Annotated[bool | None, _reading("Whether the table starts with names.", "--header/--no-header")] = None,
    skip: Annotated[int, _reading("Lines to pass over at the top.")] = 0,
    sheet: Annotated[str | None, _reading("A workbook's sheet, by name or by number from 1.")] = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    encoding: Annotated[str | None, _reading("Such as windows-1251, for text that is not Unicode.")] = None,
    on_stray: Annotated[
        Literal["error", "gap"], _reading("For a cell that does not fit its column of numbers or dates.")
    ] = "error",
) -> "Options":
    from plaintree.files.options import Options

    return Options(separator, header, skip, sheet, decimal, date_order, encoding, on_stray)


@dataclass(frozen=True)
class Cluster:
    scheduler: Annotated[str | None, _dask("Use this running Dask cluster.", metavar="ADDRESS")] = None
    workers: Annotated[int | None, _dask("Start this many on loopback.", min=1)] = None

    def __post_init__(self) -> None:
        if self.scheduler and self.workers:
            raise PlaintreeError("--scheduler uses a running cluster and --workers starts one. Give only one of them.")


def grouped(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """In place of each named parameter, a command takes the flags of that group, and is given what it makes of them."""

    def decorate(command: Command) -> Command:
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}
        parameters = [
            flag.replace(kind=flag.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for flag in (members[name].values() if name in groups else [own])
        ]

        @wraps(command)
        def with_groups(**given: Any) -> None:
            made = {name: group(**{flag: given.pop(flag) for flag in members[name]}) for name, group in groups.items()}
            command(**given, **made)

        with_groups.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_groups.__annotations__ = {flag.name: flag.annotation for flag in parameters}
        return with_groups

    return decorate
