"""How a command and its flags are declared."""

from collections import defaultdict
from pkgutil import resolve_name
from typing import Any

import click


class Flag(click.Option):
    """An option that `--help` lists under the title of its section."""

    def __init__(self, *names: str, section: str = "Options", **attributes: Any) -> None:
        super().__init__(names, **attributes)
        self.section = section


class Bundle:
    """Flags that reach a command as one parameter. `make` names what makes that of them, as `module:name`."""

    def __init__(self, make: str, *flags: Flag) -> None:
        self.make, self.flags = make, flags

    def take(self, given: dict[str, Any]) -> Any:
        """Its flags are removed from `given`."""
        return resolve_name(self.make)(**{str(flag.name): given.pop(str(flag.name)) for flag in self.flags})


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                sections[getattr(parameter, "section", "Options")].append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def command(name: str, summary: str, *parameters: click.Parameter, **bundles: Bundle) -> click.Command:
    """Its body is the function `run` in the module `name`, which takes each parameter and bundle by its name.

    The body is imported only when it runs, so `--help` loads neither NumPy nor Polars. The `parameters` that name a
    column with a role reach it together, as `roles`.
    """
    bundled = [flag for bundle in bundles.values() for flag in bundle.flags]
    if roles := [each for each in parameters if isinstance(each, Flag) and each.metavar == "COLUMN"]:
        bundles["roles"] = Bundle("plaintree.files.rows:RoleNames", *roles)

    def call(**given: Any) -> None:
        made = {key: bundle.take(given) for key, bundle in bundles.items()}
        resolve_name(f"plaintree.cli.{name}:run")(**given, **made)

    return _Command(name, callback=call, params=[*parameters, *bundled], help=summary, short_help=summary)
