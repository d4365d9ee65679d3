"""`plaintree fit`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from plaintree.cli import flags
from plaintree.cli.data import print_json, read_for, scores_of, scores_text, tally, with_targets
from plaintree.cli.folders import Folder, on_cluster
from plaintree.cli.outputs import check_outputs, write_file
from plaintree.cli.terminal import notify, prepare_kernels, progress_bar
from plaintree.cli.terminal import report as report_notices
from plaintree.errors import PlaintreeError
from plaintree.text import aligned, counted, printable

if TYPE_CHECKING:
    from plaintree.files.cells import Cells
    from plaintree.files.options import Options
    from plaintree.files.training import TrainingData
    from plaintree.model.fitted import Model
    from plaintree.model.settings import Settings

_KINDS = {word: kind for kind in ("numeric", "categorical", "date", "ignore") for word in (kind, kind[0])}
_DIRECTIONS = {"1": 1, "+1": 1, "0": 0, "-1": -1}


def _tree(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="The tree", **more)


def fit(
    file: flags.DataFile,
    target: Annotated[str, typer.Option(help="The column to predict; without a header, its number from 0.")],
    test: Annotated[str | None, typer.Option(metavar="FILE", help="Also score the tree on this file.")] = None,
    out: Annotated[Path | None, typer.Option(help="Save the model here.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report here.")] = None,
    json: flags.Json = False,
    weights: Annotated[
        str | None, typer.Option("--weights", "--sample-weight", help="The column of row weights.")
    ] = None,
    within: flags.Within = 0.10,
    max_leaf_nodes: Annotated[int | None, _tree("Most leaves.")] = None,
    max_depth: Annotated[int, _tree("Most splits on a path.")] = 50,
    min_samples_leaf: Annotated[int | None, _tree("Fewest rows in a leaf.")] = None,
    tune: Annotated[bool, _tree("Choose size and shrinkage by validation, or grow plain CART.")] = True,
    kinds: Annotated[
        list[str] | None,
        _tree("N, C, date or ignore for each column but the target (C,N,C), or for some (zip=C,id=ignore)."),
    ] = None,
    category_splits: Annotated[Literal["subset", "one"], _tree("Test a set of levels, or one.")] = "subset",
    leaf_model: Annotated[Literal["constant", "linear"], _tree("A value or a formula in a leaf.")] = "constant",
    max_terms: Annotated[int, _tree("Most columns in a leaf's formula.")] = 5,
    criterion: Annotated[str, _tree("The loss: squared_error, absolute_error, quantile or poisson.")] = "squared_error",
    quantile: Annotated[float, _tree("The quantile, with --criterion quantile.")] = 0.5,
    monotonic_cst: Annotated[
        list[str] | None, _tree("1, 0 or -1 for each column but the target, or for some (area=1,age=-1).")
    ] = None,
    n_jobs: flags.Jobs = None,
    random_state: Annotated[int, _tree("The seed of the validation folds.")] = 0,
    scheduler: flags.Scheduler = None,
    workers: flags.Workers = None,
    separator: flags.Separator = None,
    header: flags.Header = None,
    skip: flags.Skip = 0,
    sheet: flags.Sheet = None,
    decimal: flags.Decimal = None,
    date_order: flags.DateOrder = None,
) -> None:
    """Fit a tree to a file, and print it with its scores."""
    given = dict(locals())
    from plaintree.explain.scores import check_within

    settings, options = _settings(given), flags.reading_options(given)
    check_within(within)
    folder, test_folder = Folder.of(file, bool(scheduler or workers)), Folder.of(test) if test else None
    check_outputs([out, report], [file, test, *(name for each in (folder, test_folder) if each for name in each.files)])
    if file == test == "-":
        raise PlaintreeError("Standard input can be read only once. Give --test a file.")

    test_file, tallies, in_memory = None if test_folder else test, {}, {}
    with on_cluster(scheduler, workers) if folder or test_folder else nullcontext():
        if folder:
            model, n_rows = folder.fit(target, weights, settings, options)
            tallies["train"] = folder.tally(model, options, within)[0]
            if test_file:
                in_memory["test"] = with_targets(*read_for(model, test_file, options, True))
        else:
            data, test_cells = _read(file, test_file, target, weights, settings, options)
            model, n_rows, in_memory["train"] = _fit(data), data.rows, (data.X, data.y)
            if test_cells:
                from plaintree.files.matching import model_input

                in_memory["test"] = with_targets(test_cells, model_input(test_cells, model, options, True))
        tallies |= {title: tally(model, X, y, within) for title, (X, y) in in_memory.items()}
        if test_folder:
            tallies["test"] = test_folder.tally(model, options, within)[0]
    scores, used = {title: scores_of(each) for title, each in tallies.items()}, tallies["train"]

    if out:
        from plaintree.model.file import save_model

        save_model(model, out)
        notify(f"Saved the model as {out}.")
    if report:
        from plaintree.views.report import to_html

        write_file(report, to_html(model, *in_memory.get("test", in_memory.get("train", ()))).encode())
        notify(f"Wrote the report to {report}.")
    if json:
        print_json({"rows": n_rows, "rows_used": used.n_rows, "target_mean": used.mean} | _facts(model) | scores)
    else:
        print(_description(model, used.n_rows), scores_text(scores, within), sep="\n\n")


def _settings(given: dict[str, Any]) -> "Settings":
    from plaintree.model.settings import Settings

    lists = {
        "kinds": flags.by_column("--kinds", given["kinds"], _KINDS),
        "monotonic_cst": flags.by_column("--monotonic-cst", given["monotonic_cst"], _DIRECTIONS),
        "criterion": given["criterion"].replace("-", "_"),
    }
    return Settings(**{name: given[name] for name in Settings.__dataclass_fields__ if name in given} | lists)


def _read(
    file: str, test: str | None, target: str, weights: str | None, settings: "Settings", options: "Options"
) -> tuple["TrainingData", "Cells | None"]:
    """The training data, and the cells of the test file, whose faults should show before the fit."""
    from plaintree.files.names import find_name
    from plaintree.files.source import read_cells
    from plaintree.files.training import column_names, training_data

    known = [] if target.isdecimal() and len(target) < 4 else [target]  # A small number is a place.
    with progress_bar("Reading"):
        cells = read_cells(file, options, known, as_written=bool(settings.kinds or options.decimal))
        try:
            data = training_data(cells, target, weights, settings, options)
        finally:
            report_notices(cells.notices)
        known = cells.frame.columns if cells.named else []
        test_cells = read_cells(test, options, known, as_written=True) if test else None
    if test_cells and column_names(test_cells) and test_cells.named and cells.named:
        find_name(data.y.name, test_cells.frame.columns, test_cells.name)
    return data, test_cells


def _fit(data: "TrainingData") -> "Model":
    with progress_bar("Fitting") as progress:
        from plaintree.fit.pipeline import fit_model
        from plaintree.table.examples import Given

        prepare_kernels()
        return data.spelt(fit_model(data.X, Given(data.y, data.weights), data.settings, progress))


def _facts(model: "Model") -> dict[str, Any]:
    return {
        "target": model.target.name,
        "columns": {column.name: column.kind for column in model.tree.columns},
        "leaves": len(model.tree.leaves),
        "depth": model.tree.depth,
        "tuning": model.tuning and model.tuning.as_dict(),
    }


def _description(model: "Model", n_rows: int) -> str:
    from plaintree.explain.importance import importances
    from plaintree.views.text import sizes_text, tree_text

    tree, rows = model.tree, [["column", "kind", "importance", ""]]
    for column, share in zip(tree.columns, importances(tree), strict=True):
        details = [counted(len(column.levels), "level")] * bool(column.levels) + ["has gaps"] * column.has_gaps
        rows.append([printable(column.name), column.kind, f"{share:.3f}" if share else "", ", ".join(details)])
    parts = [
        f"A tree for {printable(model.target.name)} from {counted(n_rows, 'row')}: "
        f"{counted(len(tree.leaves), 'leaf')}, depth {tree.depth}.",
        "\n".join(aligned(rows, "<<><")),
        tree_text(tree),
    ]
    return "\n\n".join([*parts, sizes_text(model.tuning)] if model.tuning else parts)
