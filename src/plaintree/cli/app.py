"""The commands, and how their failures reach the user."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from plaintree.cli.terminal import notify
from plaintree.errors import PlaintreeError

#: Each is a function in the module of its name.
_COMMANDS = ("fit", "predict", "explain", "show", "evaluate", "refit", "export")


def _app_for(arguments: list[str]) -> typer.Typer:
    """With only the command that is asked for, if one is: preparing the others would delay it."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_plaintree)
    for name in [name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS:
        app.command()(getattr(import_module(f"plaintree.cli.{name}"), name))
    return app


def _plaintree(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Fit one regression tree or scorecard to a table, and explain each prediction."""
    if version:
        from importlib import metadata

        print("plaintree", metadata.version("plaintree"))
        raise typer.Exit


def run(arguments: list[str]) -> int:
    """Run a command, and return its exit status."""
    if sys.stdout is None:
        notify("Error: standard output is closed. To discard it, send it to /dev/null.")
        return 1
    try:
        try:
            _app_for(arguments)(arguments, prog_name="plaintree")
        finally:
            sys.stdout.flush()
    except SystemExit as stop:
        # Typer exits with 1 when the reader of our output has gone, which is no failure.
        return 0 if isinstance(stop.__context__, BrokenPipeError) else int(stop.code or 0)
    except BrokenPipeError:
        return 0
    except (PlaintreeError, OSError) as error:
        notify(f"Error: {error}")
    except MemoryError:
        notify("Error: out of memory. Use fewer rows or columns.")
    return 1
