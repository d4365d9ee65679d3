"""How a command declares its arguments, and those that several commands share."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plaintree.errors import PlaintreeError

if TYPE_CHECKING:
    from plaintree.files.options import Options


class Flag(click.Option):
    """An option that `--help` lists under the title of its section."""

    def __init__(self, *names: str, section: str = "Options", **attributes: Any) -> None:
        super().__init__(names, **attributes)
        self.section = section


class Bundle:
    """Flags that reach a command as one parameter, which `make` makes of them."""

    def __init__(self, make: Callable[..., Any], *flags: Flag) -> None:
        self.make, self.flags = make, flags

    def take(self, given: dict[str, Any]) -> Any:
        """Its flags are removed from `given`."""
        names = [str(flag.name) for flag in self.flags]
        return self.make(**{name: given.pop(name) for name in names})


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                sections[getattr(parameter, "section", "Options")].append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def command(*parameters: click.Parameter, **bundles: Bundle) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command of a function that takes each of the `parameters` and `bundles` by its name."""

    def decorate(function: Callable[..., None]) -> click.Command:
        def call(**given: Any) -> None:
            made = {name: bundle.take(given) for name, bundle in bundles.items()}
            function(**given, **made)

        bundled = [flag for bundle in bundles.values() for flag in bundle.flags]
        summary = function.__doc__
        return _Command(
            function.__name__, callback=call, params=[*parameters, *bundled], help=summary, short_help=summary
        )

    return decorate


def output(name: str, help: str, **attributes: Any) -> Flag:
    """A path to write to."""
    return Flag(name, type=Path, metavar="PATH", help=help, **attributes)


def role(names: Sequence[str], help: str) -> Flag:
    return Flag(*names, metavar="COLUMN", section="Columns with a role", help=help)


MODEL_FILE = click.Argument(["model_file"], type=Path, metavar="MODEL", help="A model saved by `fit --out`.")
DATA_FILE = click.Argument(
    ["file"],
    help="A local path: text, gzip, xlsx, SPSS, Stata, SAS, Parquet, or a folder or glob of it; - is standard input.",
)
JSON = Flag("--json", is_flag=True, help="Print one JSON object.")
WITHIN = Flag(
    "--within", default=0.10, show_default=True, help="A prediction is accurate within this fraction of its target."
)
JOBS = Flag("--n-jobs", type=int, show_default="every core", help="Threads.")

TARGET = role(["--target"], "The target, if not named as in training.")
WEIGHTS = role(["--weights", "--sample-weight"], "How much each row counts.")
EXPOSURE = role(["--exposure"], "The exposure, if not named as in training.")
GROUPS = role(["--groups"], "Rows that share this are held out together.")
TIME = role(["--time"], "Validate on rows that are later by this.")


def _options(**given: Any) -> "Options":
    from plaintree.files.options import Options

    return Options(**given)


_reading = partial(Flag, section="Reading files")
DECIMAL = _reading("--decimal", help="The decimal mark, . or , for numbers such as 1,234.")
DATE_ORDER = _reading("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates such as 01/02/2024.")
READING = Bundle(
    _options,
    _reading("--separator", "--sep", help="One character, tab or space."),
    _reading("--header/--no-header", default=None, help="Whether the table starts with names."),
    _reading("--skip", default=0, help="Lines to pass over at the top."),
    _reading("--sheet", help="A workbook's sheet, by name or by number from 1."),
    DECIMAL,
    DATE_ORDER,
    _reading("--encoding", help="Such as windows-1251, for text that is not Unicode."),
    _reading(
        "--on-stray",
        type=click.Choice(["error", "gap"]),
        default="error",
        help="For a cell that does not fit its column of numbers or dates.",
    ),
)


@dataclass(frozen=True)
class ClusterFlags:
    scheduler: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.scheduler and self.workers:
            raise PlaintreeError("--scheduler uses a running cluster and --workers starts one. Give only one of them.")


CLUSTER = Bundle(
    ClusterFlags,
    Flag("--scheduler", metavar="ADDRESS", section="Dask", help="Use this running Dask cluster."),
    Flag("--workers", type=click.IntRange(min=1), metavar="N", section="Dask", help="Start this many on loopback."),
)
