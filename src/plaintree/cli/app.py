"""The commands, and how their failures reach the user."""

import sys
from typing import Annotated

import typer

from plaintree.cli.evaluate import evaluate
from plaintree.cli.explain import explain
from plaintree.cli.export import export
from plaintree.cli.fit import fit
from plaintree.cli.predict import predict
from plaintree.cli.refit import refit
from plaintree.cli.show import show
from plaintree.cli.terminal import notify
from plaintree.errors import PlaintreeError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (fit, predict, explain, show, evaluate, refit, export):
    app.command()(_command)


@app.callback(invoke_without_command=True)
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
            app(arguments, prog_name="plaintree")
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
