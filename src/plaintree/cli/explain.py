"""`plaintree explain`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from plaintree.cli import flags
from plaintree.cli.data import print_json
from plaintree.cli.terminal import prepare_kernels
from plaintree.errors import PlaintreeError

if TYPE_CHECKING:
    from plaintree.explain.paths import Explanation
    from plaintree.model.fitted import Model


def explain(
    model_file: flags.ModelFile,
    values: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME=VALUE...", help="The row, as in age=34 state=Ohio. age= is a missing value."),
    ] = None,
    interval: Annotated[float | None, typer.Option(help="The interval's coverage.", show_default="0.9")] = None,
    json: flags.Json = False,
    decimal: flags.Decimal = None,
    date_order: flags.DateOrder = None,
) -> None:
    """Show why one row gets its prediction: each comparison, then one rule."""
    options = flags.reading_options(locals())
    import polars as pl

    from plaintree.explain.paths import explain_row
    from plaintree.files.cells import Cells
    from plaintree.files.matching import model_input
    from plaintree.model.file import load_model

    model = load_model(model_file)
    if interval is not None:
        model.calibrated.reach(interval)  # Refuses what it cannot give.
    frame = pl.DataFrame([pl.Series(name, [text], pl.String) for name, text in _row(model, values or []).items()])
    row = model_input(Cells("The row", "arguments", frame, pl.Series([1])), model, options).X
    prepare_kernels()
    coverage = interval or 0.9
    explanation = explain_row(model, row, coverage)
    if json:
        print_json(_facts(explanation, bool(model.calibration and model.calibration.reaches(coverage))))
    else:
        print(explanation)


def _row(model: "Model", arguments: list[str]) -> dict[str, str | None]:
    """The text given for each of the model's columns. Names and values may both hold `=`."""
    from plaintree.files.names import find_name, match_names

    names = [column.name for column in model.tree.columns]
    allowed = list(dict.fromkeys([*names, model.target.name]))
    given: dict[str, str] = {}
    for argument in arguments:
        argument = argument.encode(errors="surrogateescape").decode(errors="replace")
        if not (cuts := [place for place, letter in enumerate(argument) if letter == "="]):
            raise PlaintreeError(f"{argument!r} is not name=value. Quote a pair that holds spaces.")
        cut = next((cut for cut in cuts if match_names([argument[:cut]], allowed)), cuts[0])
        if (name := find_name(argument[:cut], allowed, "The model")) in given:
            raise PlaintreeError(f"{name!r} is given twice. Give it once.")
        given[name] = argument[cut + 1 :]
    if absent := [names[place] for place in model.tree.used if names[place] not in given]:
        raise PlaintreeError(
            f"The tree also uses {', '.join(map(repr, absent))}. "
            f"Give each as name=value, or as {absent[0] + '='!r} if it is missing."
        )
    return {name: given.get(name) for name in names}


def _facts(explanation: "Explanation", has_interval: bool) -> dict[str, Any]:
    shown = ("node", "column", "kind", "threshold", "levels", "value", "unseen", "side")
    return {
        "prediction": explanation.prediction,
        "interval": explanation.interval if has_interval else None,
        "path": explanation.path,
        "rule": explanation.rule,
        "rows": explanation.n_rows,
        "steps": [{key: getattr(step, key) for key in shown} for step in explanation.steps],
        "terms": list(map(asdict, explanation.terms)),
        "contributions": explanation.contributions,
    }
