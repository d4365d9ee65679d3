"""`plaintree evaluate`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from plaintree.cli import flags
from plaintree.cli.outputs import print_json

if TYPE_CHECKING:
    from plaintree.cli.scoring import Labelled
    from plaintree.explain.segments import Segments
    from plaintree.files.options import Options
    from plaintree.model.fitted import Model


@flags.grouped(options=flags.reading, cluster=flags.Cluster)
def evaluate(
    *,
    model_file: flags.ModelFile,
    file: flags.DataFile,
    segments: Annotated[
        bool, typer.Option("--segments", help="Also compare each leaf or line with training. Needs no target.")
    ] = False,
    within: flags.Within = 0.10,
    json: flags.Json = False,
    target: flags.Target = None,
    weights: flags.Weights = None,
    exposure: flags.Exposure = None,
    options: "Options",
    cluster: flags.Cluster,
) -> None:
    """Score a model on a file that has the target."""
    from plaintree.cli.scoring import Labelled, scores_text
    from plaintree.cli.sources import Source, working_on
    from plaintree.explain.scores import check_within
    from plaintree.files.matching import ModelReader
    from plaintree.files.rows import Roles
    from plaintree.model.file import load_model

    check_within(within)
    model, source = load_model(model_file), Source(file, options, cluster)
    roles = Roles(target, weights, exposure)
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
    from plaintree.explain.segments import segments
    from plaintree.runtime.threads import thread_count

    return segments(model, labelled.rows.X, labelled.rows.given, thread_count(model.settings.n_jobs))
