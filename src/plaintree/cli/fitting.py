"""The steps of `plaintree fit`, which is kept apart so that `--help` need not import them."""

from dataclasses import replace
from typing import Any

from plaintree.cli.scoring import Labelled, checked, checking
from plaintree.cli.sources import TableSource
from plaintree.cli.splits import read_splits
from plaintree.cli.terminal import notify, prepare_kernels, progress_bar
from plaintree.files.matching import ModelReader
from plaintree.files.names import find_name, match_names
from plaintree.files.options import Needs
from plaintree.files.rows import RoleNames
from plaintree.files.training import learn_training
from plaintree.model.fitted import Model
from plaintree.model.settings import Settings


def read_training(source: TableSource, roles: RoleNames, settings: Settings) -> tuple[Labelled, Settings]:
    """The training rows, and the settings in the file's own terms."""
    known = [name for name in roles.columns.values() if not (name.isdecimal() and len(name) < 4)]  # no places
    source.needs = Needs(known, as_written=bool(settings.kinds or source.options.decimal))
    training, rows = source.read(lambda cells: learn_training(cells, roles, settings, source.options))
    settings = training.settings
    if settings.splits:
        settings = replace(settings, splits=read_splits(settings.splits, training, rows.X))
    return Labelled(source, checking(training.rows, settings), checked(rows, settings)), settings


def check_test_file(test: TableSource, train: Labelled) -> None:
    """Its faults should show before the fit."""
    trained = train.rows.cells
    test.needs = Needs(trained.frame.columns if trained.named else (), as_written=True)
    names = test.cells.column_names()
    if test.cells.named and trained.named:
        for column in (train.rows.given.y, train.rows.given.exposure):
            if column is not None:
                find_name(column.name, names, test.cells.name)


def fitted(train: Labelled, settings: Settings) -> Model:
    with progress_bar("Fitting") as progress:
        prepare_kernels()
        if train.source.parted:
            from plaintree.distributed.fit import fit_partitions

            return fit_partitions(train.source.partitions(train.read), settings, progress)
        from plaintree.fit.pipeline import fit_model
        from plaintree.tree.rehearsal import share_compiling

        share_compiling(settings, train.rows.X.height * train.rows.X.width)
        return fit_model(train.rows.X, train.rows.given, settings, progress)


def read_test(test: TableSource, model: Model) -> Labelled:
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
