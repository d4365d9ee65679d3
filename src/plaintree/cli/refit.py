"""`plaintree refit`."""

from dataclasses import replace
from pathlib import Path

from plaintree.cli.fit import facts
from plaintree.cli.outputs import check_outputs, print_json, write_model
from plaintree.cli.scoring import Labelled, scores_text
from plaintree.cli.sources import ClusterFlags, TableSource, working_on
from plaintree.cli.terminal import progress_bar
from plaintree.errors import PlaintreeError
from plaintree.explain.scores import check_within
from plaintree.files.matching import ModelReader, known_names
from plaintree.files.names import match_names
from plaintree.files.options import Needs, Options
from plaintree.files.rows import RoleNames
from plaintree.fit.refit import kept_text, refit
from plaintree.model.file import load_model
from plaintree.model.fitted import Model
from plaintree.views.view import view_of


def run(
    model_file: Path,
    file: str,
    out: Path,
    within: float,
    json: bool,
    roles: RoleNames,
    options: Options,
    cluster: ClusterFlags,
) -> None:
    check_within(within)
    source = TableSource(file, options, cluster)
    check_outputs([out], [model_file, *source.paths])
    old = load_model(model_file)
    roles = _with_roles_of(old, source, roles)
    labelled = Labelled.of(source, ModelReader(old, options, roles, "required", "required"))
    with working_on(source):
        new = _refitted(old, labelled)
        scores = {"before": labelled.scores(old, within), "after": labelled.scores(new, within)}
    write_model(new, out)
    if json:
        counts = {"rows": source.n_rows, "rows_used": scores["after"].n_rows, "kept": list(new.kept)}
        print_json(counts | facts(new) | {title: each.as_dict() for title, each in scores.items()})
    else:
        compared = f"On these rows, which the new values were fitted to:\n{scores_text(scores)}"
        print("\n\n".join(filter(None, [view_of(new).text(), kept_text(new), compared])))


def _with_roles_of(model: Model, source: TableSource, roles: RoleNames) -> RoleNames:
    """With the weights, groups and time that the fit had, from the file's columns of the same names."""
    source.needs = Needs(known_names(model), as_written=True)
    for role, name in model.roles.names.items():
        if role == "exposure" or role in roles.columns:  # The reader finds the exposure of all later data.
            continue
        if not match_names([name], source.cells.frame.columns):
            flag = "--weights" if role == "sample_weight" else f"--{role}"
            raise PlaintreeError(
                f"The model was fitted with {flag}, and {source.name} has no column {name!r}. "
                f"Add it, or name its column with {flag}."
            )
        roles = replace(roles, **{role: name})
    return roles


def _refitted(model: Model, labelled: Labelled) -> Model:
    rows = labelled.rows
    with progress_bar("Refitting") as progress:
        if labelled.source.parted:
            from plaintree.distributed.refit import refit_partitions

            return refit_partitions(model, labelled.source.partitions(labelled.read), progress)
        return refit(model, rows.X, rows.given, progress)
