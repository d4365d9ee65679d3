"""`plaintree evaluate`."""

from pathlib import Path
from typing import Any

from plaintree.cli.outputs import print_json
from plaintree.cli.scoring import Labelled, scores_text
from plaintree.cli.sources import ClusterFlags, TableSource, working_on
from plaintree.explain.scores import check_within
from plaintree.files.matching import ModelReader
from plaintree.files.options import Options
from plaintree.files.rows import RoleNames
from plaintree.model.file import load_model


def run(
    model_file: Path,
    file: str,
    segments: bool,
    within: float,
    json: bool,
    roles: RoleNames,
    options: Options,
    cluster: ClusterFlags,
) -> None:
    check_within(within)
    model, source = load_model(model_file), TableSource(file, options, cluster)
    reader = ModelReader(
        model, options, roles, "optional" if segments else "required", "optional", with_groups=segments
    )
    labelled = Labelled.of(source, reader)
    facts: dict[str, Any] = {"rows": source.n_rows}
    texts = []
    with working_on(source):
        if labelled.rows.given.y is not None:
            scores = labelled.scores(model, within)
            facts = scores.as_dict() | facts | {"rows_used": scores.n_rows}
            texts.append(scores_text({"": scores}))
        if segments:
            found = labelled.segments(model)
            facts |= {"stability": found.stability, "segments": found.to_frame().to_dicts()}
            texts.append(found.text())
    if json:
        print_json(facts)
    else:
        print("\n\n".join(texts))
