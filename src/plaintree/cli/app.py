"""The commands and their flags, and how their failures reach the user."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
from click.exceptions import Exit

from plaintree.cli.flags import Bundle, Flag, command
from plaintree.cli.parameters import JOBS, SETTINGS
from plaintree.cli.terminal import notify
from plaintree.errors import PlaintreeError
from plaintree.model import metrics


def output(name: str, help: str, **attributes: Any) -> Flag:
    """A path to write to."""
    return Flag(name, type=Path, metavar="PATH", help=help, **attributes)


def role(names: Sequence[str], help: str) -> Flag:
    """Its parameter is named as the field of `RoleNames`."""
    return Flag(*names, metavar="COLUMN", section="Columns with a role", help=help)


MODEL_FILE = click.Argument(["model_file"], type=Path, metavar="MODEL", help="A model saved by `fit --out`.")
DATA_FILE = click.Argument(
    ["file"],
    help="A local path: text, gzip, xlsx, SPSS, Stata, SAS, Parquet, or a folder or glob of it; - is standard input.",
)
JSON = Flag("--json", is_flag=True, help="Print one JSON object.")
WITHIN = Flag(
    "--within",
    default=metrics.WITHIN,
    show_default=True,
    help="A prediction is accurate within this fraction of its target.",
)
TARGET = role(["--target", "y"], "The target, if not named as in training.")
WEIGHTS = role(["--weights", "--sample-weight", "sample_weight"], "How much each row counts.")
EXPOSURE = role(["--exposure"], "The exposure, if not named as in training.")
GROUPS = role(["--groups"], "Rows that share this are held out together.")
TIME = role(["--time"], "Validate on rows that are later by this.")
_reading = partial(Flag, section="Reading files")
DECIMAL = _reading("--decimal", help="The decimal mark, . or , for numbers such as 1,234.")
DATE_ORDER = _reading("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="For dates such as 01/02/2024.")
READING = Bundle(
    "plaintree.files.options:Options",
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
CLUSTER = Bundle(
    "plaintree.cli.sources:ClusterFlags",
    Flag("--scheduler", metavar="ADDRESS", section="Dask", help="Use this running Dask cluster."),
    Flag("--workers", type=click.IntRange(min=1), metavar="N", section="Dask", help="Start this many on loopback."),
)
_sql = partial(Flag, section="SQL")
_QUERY = Bundle(
    "plaintree.cli.export:SqlFlags",
    _sql("--table", default="data", show_default=True, help="The table to select from."),
    _sql(
        "--dialect",
        default="sqlite",
        show_default=True,
        help="sqlite, duckdb, postgres, spark, bigquery, snowflake or tsql.",
    ),
    _sql("--node", is_flag=True, help="Add each row's node."),
    _sql("--coverage", "--interval", type=float, help="Add the bounds of an interval with this coverage."),
    _sql("--keep", show_default="all", help="The table's columns to select, as in id,region."),
)
_FORMATS = ("sql", "python", "onnx", "xlsx", "html", "svg", "png")

_COMMANDS = [
    command(
        "fit",
        "Fit a tree or a scorecard to a file, and print it with its scores.",
        DATA_FILE,
        Flag(
            "--target",
            "y",
            required=True,
            metavar="COLUMN",
            help="What to predict; without a header, the column's number from 0.",
        ),
        Flag("--test", metavar="FILE", help="Also score the model on this file."),
        output("--out", "Save the model here."),
        output("--report", "Write an HTML report here."),
        JSON,
        WITHIN,
        WEIGHTS,
        role(["--exposure"], "The target is a total over this, and a rate is predicted."),
        GROUPS,
        TIME,
        settings=SETTINGS,
        options=READING,
        cluster=CLUSTER,
    ),
    command(
        "predict",
        "Write a file's columns, then a prediction for every row.",
        MODEL_FILE,
        DATA_FILE,
        output("--out", "Write .csv, .tsv, .parquet or .xlsx here.", show_default="CSV on stdout"),
        Flag("--interval", type=float, help="Add the bounds of an interval with this coverage, such as 0.9."),
        Flag("--rule", is_flag=True, help="Add the node and its rule, or a scorecard's lines."),
        EXPOSURE,
        JOBS,
        options=READING,
        cluster=CLUSTER,
    ),
    command(
        "explain",
        "Show why one row gets its prediction: each comparison and the rule, or its line in each table.",
        MODEL_FILE,
        click.Argument(
            ["values"],
            nargs=-1,
            metavar="NAME=VALUE...",
            help="The row, as in age=34 state=Ohio. age= is a missing value.",
        ),
        Flag("--interval", type=float, show_default="0.9", help="The interval's coverage."),
        Flag("--contributions", is_flag=True, help="Add each column's SHAP value."),
        Flag("--trace", is_flag=True, help="Add each comparison's node, kind and side."),
        Flag("--what-if", is_flag=True, help="Add the nearest values that change the result."),
        JSON,
        DECIMAL,
        DATE_ORDER,
    ),
    command(
        "show",
        "Print a model: its tree, rules or tables, or one node with its rows.",
        MODEL_FILE,
        Flag("--rules", is_flag=True, help="Print one rule a leaf, not the tree."),
        Flag("--node", type=int, help="Describe this node, and print only what is under it."),
        Flag("--levels", type=int, help="Levels of the tree to print."),
        Flag("--data", metavar="FILE", help="List this file's rows at the node, and its other splits."),
        TARGET,
        WEIGHTS,
        EXPOSURE,
        options=READING,
    ),
    command(
        "evaluate",
        "Score a model on a file that has the target.",
        MODEL_FILE,
        DATA_FILE,
        Flag("--segments", is_flag=True, help="Also compare each leaf or line with training. Needs no target."),
        WITHIN,
        JSON,
        TARGET,
        WEIGHTS,
        EXPOSURE,
        options=READING,
        cluster=CLUSTER,
    ),
    command(
        "refit",
        "Keep a model's splits or lines, and take its values and intervals from a new file.",
        MODEL_FILE,
        DATA_FILE,
        output("--out", "Save the new model here.", required=True),
        WITHIN,
        JSON,
        TARGET,
        WEIGHTS,
        EXPOSURE,
        GROUPS,
        TIME,
        options=READING,
        cluster=CLUSTER,
    ),
    command(
        "export",
        "Write a model as a query, a function, an ONNX model, a workbook, a report or a picture.",
        MODEL_FILE,
        Flag("--to", type=click.Choice(_FORMATS), required=True, help="The format."),
        output("--out", "Write it here.", show_default="stdout"),
        Flag("--data", metavar="FILE", help="Rows to put in the workbook, or to compare in the report."),
        query=_QUERY,
        options=READING,
    ),
]


@click.group(commands=_COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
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
