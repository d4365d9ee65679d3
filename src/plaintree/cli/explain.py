"""`plaintree explain`."""

from dataclasses import asdict
from pathlib import Path

import polars as pl

from plaintree.cli.outputs import print_json
from plaintree.cli.terminal import notify, prepare_kernels
from plaintree.errors import PlaintreeError
from plaintree.explain.explanation import explain_row
from plaintree.explain.what_if import what_if as nearest_changes
from plaintree.files.cells import Cells
from plaintree.files.matching import ModelReader, needed_columns
from plaintree.files.names import find_name, match_names
from plaintree.files.options import Options
from plaintree.model.calibration import COVERAGE
from plaintree.model.file import load_model
from plaintree.model.fitted import Model


def run(
    model_file: Path,
    values: tuple[str, ...],
    interval: float | None,
    contributions: bool,
    trace: bool,
    what_if: bool,
    json: bool,
    decimal: str | None,
    date_order: str | None,
) -> None:
    model, options = load_model(model_file), Options(decimal=decimal, date_order=date_order)
    if interval is not None:
        model.calibrated.reach(interval)  # Refuses what it cannot give.
    frame = pl.DataFrame([pl.Series(name, [text], pl.String) for name, text in _row(model, values).items()])
    exposure = model.exposure.name if model.exposure and frame[model.exposure.name].count() else None
    reader = ModelReader(model, options, exposure="required" if exposure else "unused")
    rows = reader.rows(Cells("The row", "arguments", frame, pl.Series([1])))
    notify(*rows.cells.notices)
    row = rows.X.with_columns(rows.given.exposure.alias(exposure)) if exposure else rows.X
    prepare_kernels()
    explanation = explain_row(model, row, interval or COVERAGE)
    facts = explanation.as_dict() if json else {}
    texts = [explanation.text(trace=trace, contributions=contributions)]
    if what_if:
        changes = nearest_changes(model, row)
        facts["what_if"] = list(map(asdict, changes))
        texts.append(str(changes))
    if json:
        print_json(facts)
    else:
        print("\n\n".join(texts))


def _row(model: Model, arguments: tuple[str, ...]) -> dict[str, str | None]:
    """The text given for each of the model's columns. Names and values may both hold `=`."""
    names = [column.name for column in (*model.inputs, model.exposure) if column]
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
    if absent := [column.name for column in needed_columns(model) if column.name not in given]:
        raise PlaintreeError(
            f"The model also uses {', '.join(map(repr, absent))}. "
            f"Give each as name=value, or as {absent[0] + '='!r} if it is missing."
        )
    return {name: given.get(name) for name in names}
