"""`plaintree refit`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from plaintree.cli import flags
from plaintree.cli.outputs import check_outputs, print_json, write_model
from plaintree.cli.terminal import prepare_kernels, progress_bar
from plaintree.errors import PlaintreeError

if TYPE_CHECKING:
    from plaintree.cli.scoring import Labelled
    from plaintree.cli.sources import TableSource
    from plaintree.files.options import Options
    from plaintree.files.rows import RoleNames
    from plaintree.model.fitted import Model


@flags.command(
    flags.MODEL_FILE,
    flags.DATA_FILE,
    flags.output("--out", "Save the new model here.", required=True),
    flags.WITHIN,
    flags.JSON,
    flags.TARGET,
    flags.WEIGHTS,
    flags.EXPOSURE,
    flags.GROUPS,
    flags.TIME,
    options=flags.READING,
    cluster=flags.CLUSTER,
)
def refit(
    *,
    model_file: Path,
    file: str,
    out: Path,
    within: float,
    json: bool,
    target: str | None,
    weights: str | None,
    exposure: str | None,
    groups: str | None,
    time: str | None,
    options: "Options",
    cluster: flags.ClusterFlags,
) -> None:
    """Keep a model's splits or lines, and take its values and intervals from a new file."""
    from plaintree.cli.fitting import facts
    from plaintree.cli.scoring import Labelled, scores_text
    from plaintree.cli.sources import TableSource, working_on
    from plaintree.explain.scores import check_within
    from plaintree.files.matching import ModelReader
    from plaintree.files.rows import RoleNames
    from plaintree.fit.refit import kept_text
    from plaintree.model.file import load_model
    from plaintree.views.view import view_of

    check_within(within)
    source = TableSource(file, options, cluster)
    check_outputs([out], [model_file, *source.paths])
    old = load_model(model_file)
    roles = _with_roles_of(old, source, RoleNames(target, weights, exposure, groups, time))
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


def _with_roles_of(model: "Model", source: "TableSource", roles: "RoleNames") -> "RoleNames":
    """With the weights, groups and time that the fit had, from the file's columns of the same names."""
    from plaintree.files.matching import known_names
    from plaintree.files.names import match_names
    from plaintree.files.options import Needs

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


def _refitted(model: "Model", labelled: "Labelled") -> "Model":
    prepare_kernels()
    rows = labelled.rows
    with progress_bar("Refitting") as progress:
        if labelled.source.parted:
            from plaintree.distributed.refit import refit_partitions

            return refit_partitions(model, labelled.source.partitions(labelled.read), progress)
        from plaintree.fit.refit import refit

        return refit(model, rows.X, rows.given, progress)
