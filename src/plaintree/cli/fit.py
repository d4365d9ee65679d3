"""`plaintree fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from plaintree.cli.outputs import check_outputs, print_json, write_file, write_model
from plaintree.cli.scoring import Labelled, checked, checking, scores_text
from plaintree.cli.sources import ClusterFlags, TableSource, working_on
from plaintree.cli.splits import read_splits
from plaintree.cli.terminal import notify, progress_bar
from plaintree.errors import PlaintreeError
from plaintree.explain.scores import check_within
from plaintree.files.matching import ModelReader
from plaintree.files.names import find_name, match_names
from plaintree.files.options import Needs, Options
from plaintree.files.rows import RoleNames
from plaintree.files.training import learn_training
from plaintree.fit.pipeline import fit_model
from plaintree.model.fitted import Model
from plaintree.model.settings import Settings
from plaintree.tree.rehearsal import share_compiling
from plaintree.views.findings import fit_text


def run(
    file: str,
    roles: RoleNames,
    test: str | None,
    out: Path | None,
    report: Path | None,
    json: bool,
    within: float,
    settings: Settings,
    options: Options,
    cluster: ClusterFlags,
) -> None:
    check_within(within)
    if file == test == "-":
        raise PlaintreeError("Standard input can be read only once. Give --test a file.")
    source, test_source = (
        TableSource(file, options, cluster),
        TableSource(test, options, ClusterFlags()) if test else None,
    )
    check_outputs([out, report], [*source.paths, *(test_source.paths if test_source else ())])
    train, settings = _read_training(source, roles, settings)
    if test_source:
        _check_test_file(test_source, train)

    with working_on(source, test_source):
        model = _fitted(train, settings)
        sets = {"train": train} | ({"test": _read_test(test_source, model)} if test_source else {})
        scores = {title: rows.scores(model, within) for title, rows in sets.items()}
        extreme = model.tuning and model.tuning.extreme
        extreme_place = train.place(extreme.row) if extreme else None

    if out:
        write_model(model, out)
    if report:
        page = sets.get("test", train).report(model, "the test file" if test else "the training file")
        write_file(report, page.encode())
        notify(f"Wrote the report to {report}.")
    if json:
        counts = {"rows": source.n_rows, "rows_used": scores["train"].n_rows, "target_mean": scores["train"].mean}
        figures = {title: each.as_dict() for title, each in scores.items()}
        print_json(counts | facts(model) | {"extreme_row": extreme_place} | figures)
    else:
        print(fit_text(model, scores_text(scores), extreme_place=extreme_place))


def _read_training(source: TableSource, roles: RoleNames, settings: Settings) -> tuple[Labelled, Settings]:
    """The training rows, and the settings in the file's own terms."""
    known = [name for name in roles.columns.values() if not (name.isdecimal() and len(name) < 4)]  # no places
    source.needs = Needs(known, as_written=bool(settings.kinds or source.options.decimal))
    training, rows = source.read(lambda cells: learn_training(cells, roles, settings, source.options))
    settings = training.settings
    if settings.splits:
        settings = replace(settings, splits=read_splits(settings.splits, training, rows.X))
    return Labelled(source, checking(training.rows, settings), checked(rows, settings)), settings


def _check_test_file(test: TableSource, train: Labelled) -> None:
    """Its faults should show before the fit."""
    trained = train.rows.cells
    test.needs = Needs(trained.frame.columns if trained.named else (), as_written=True)
    names = test.cells.column_names()
    if test.cells.named and trained.named:
        for column in (train.rows.given.y, train.rows.given.exposure):
            if column is not None:
                find_name(column.name, names, test.cells.name)


def _fitted(train: Labelled, settings: Settings) -> Model:
    with progress_bar("Fitting") as progress:
        if train.source.parted:
            from plaintree.distributed.fit import fit_partitions

            return fit_partitions(train.source.partitions(train.read), settings, progress)
        share_compiling(settings, train.rows.X.height * train.rows.X.width)
        return fit_model(train.rows.X, train.rows.given, settings, progress)


def _read_test(test: TableSource, model: Model) -> Labelled:
    """Its scores are weighted as the fit was, if it has that column."""
    weights = None
    if name := model.roles.names.get("sample_weight"):
        weights = match_names([name], test.cells.frame.columns).get(name)
        if not weights:
            notify(f"{test.cells.name}: has no column {name!r}, so its scores are not weighted.")
    return Labelled.of(test, ModelReader(model, test.options, RoleNames(sample_weight=weights), "required", "required"))


def facts(model: Model) -> dict[str, Any]:
    """For `--json`."""
    return {
        "model": model.settings.model,
        "target": model.target.name,
        "positive": model.positive,
        "columns": {column.name: column.kind for column in model.inputs},
        **model.predictor.dimensions,
        "tuning": model.tuning and model.tuning.as_dict(),
    }
