"""The commands, and how their failures reach the user."""

import sys

import click
from click.exceptions import Exit

from plaintree.cli.evaluate import evaluate
from plaintree.cli.explain import explain
from plaintree.cli.export import export
from plaintree.cli.fit import fit
from plaintree.cli.predict import predict
from plaintree.cli.refit import refit
from plaintree.cli.show import show
from plaintree.cli.terminal import notify
from plaintree.errors import PlaintreeError


@click.group(
    commands=[fit, predict, explain, show, evaluate, refit, export],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="plaintree", message="%(package)s %(version)s", help="Print the version.")
def _plaintree() -> None:
    """Fit one regression tree or scorecard to a table, and explain each prediction."""


def run(arguments: list[str]) -> int:
    """Run a command, and return its exit status."""
    if sys.stdout is None:
        notify("Error: standard output is closed. To discard it, send it to /dev/null.")
        return 1
    try:
        try:
            # Click's own `main` would exit with 1 when the reader of our output has gone, which is no failure.
            with _plaintree.make_context("plaintree", list(arguments)) as context:
                _plaintree.invoke(context)
        finally:
            sys.stdout.flush()
        return 0
    except (Exit, BrokenPipeError):  # Click raises the first after printing the help or the version.
        return 0
    except click.ClickException as error:
        if sys.stderr:  # Without one, Click would write among the results.
            error.show()
        return error.exit_code
    except (PlaintreeError, OSError) as error:
        notify(f"Error: {error}")
    except MemoryError:
        notify("Error: out of memory. Use fewer rows or columns.")
    return 1
