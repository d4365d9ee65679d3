"""`plaintree evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from plaintree.cli import flags
from plaintree.cli.flags import Flag
from plaintree.cli.outputs import print_json

if TYPE_CHECKING:
    from plaintree.cli.scoring import Labelled
    from plaintree.explain.segments.table import Segments
    from plaintree.files.options import Options
    from plaintree.model.fitted import Model


@flags.command(
    flags.MODEL_FILE,
    flags.DATA_FILE,
    Flag("--segments", is_flag=True, help="Also compare each leaf or line with training. Needs no target."),
    flags.WITHIN,
    flags.JSON,
    flags.TARGET,
    flags.WEIGHTS,
    flags.EXPOSURE,
    options=flags.READING,
    cluster=flags.CLUSTER,
)
def evaluate(
    *,
    model_file: Path,
    file: str,
    segments: bool,
    within: float,
    json: bool,
    target: str | None,
    weights: str | None,
    exposure: str | None,
    options: "Options",
    cluster: flags.ClusterFlags,
) -> None:
    """Score a model on a file that has the target."""
    from plaintree.cli.scoring import Labelled, scores_text
    from plaintree.cli.sources import TableSource, working_on
    from plaintree.explain.scores import check_within
    from plaintree.files.matching import ModelReader
    from plaintree.files.rows import RoleNames
    from plaintree.model.file import load_model

    check_within(within)
    model, source = load_model(model_file), TableSource(file, options, cluster)
    roles = RoleNames(target, weights, exposure)
    labelled = Labelled.of(
        source, ModelReader(model, options, roles, "optional" if segments else "required", "optional")
    )
    facts: dict[str, Any] = {"rows": source.n_rows}
    texts = []
    with working_on(source):
        if labelled.rows.given.y is not None:
            scores = labelled.scores(model, within)
            facts = scores.as_dict() | facts | {"rows_used": scores.n_rows}
            texts.append(scores_text({"": scores}))
        if segments:
            found = _segments(model, labelled)
            facts |= {"stability": found.stability, "segments": found.to_frame().to_dicts()}
            texts.append(found.text())
    if json:
        print_json(facts)
    else:
        print("\n\n".join(texts))


def _segments(model: "Model", labelled: "Labelled") -> "Segments":
    if labelled.source.parted:
        from plaintree.distributed.refit import segment_partitions

        return segment_partitions(model, labelled.source.partitions(labelled.read))
    from plaintree.explain.segments.table import segments
    from plaintree.runtime.threads import thread_count

    return segments(model, labelled.rows.X, labelled.rows.given, thread_count(model.settings.n_jobs))
