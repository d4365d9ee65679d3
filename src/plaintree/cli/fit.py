"""`plaintree fit`."""

from pathlib import Path
from typing import TYPE_CHECKING

from plaintree.cli import flags, parameters
from plaintree.cli.flags import Flag
from plaintree.cli.outputs import check_outputs, print_json, report_of, write_file, write_model
from plaintree.cli.terminal import notify
from plaintree.errors import PlaintreeError

if TYPE_CHECKING:
    from plaintree.files.options import Options
    from plaintree.model.settings import Settings


@flags.command(
    flags.DATA_FILE,
    Flag(
        "--target",
        required=True,
        metavar="COLUMN",
        help="What to predict; without a header, the column's number from 0.",
    ),
    Flag("--test", metavar="FILE", help="Also score the model on this file."),
    flags.output("--out", "Save the model here."),
    flags.output("--report", "Write an HTML report here."),
    flags.JSON,
    flags.WITHIN,
    flags.WEIGHTS,
    flags.role(["--exposure"], "The target is a total over this, and a rate is predicted."),
    flags.GROUPS,
    flags.TIME,
    settings=parameters.SETTINGS,
    options=flags.READING,
    cluster=flags.CLUSTER,
)
def fit(
    *,
    file: str,
    target: str,
    test: str | None,
    out: Path | None,
    report: Path | None,
    json: bool,
    within: float,
    weights: str | None,
    exposure: str | None,
    groups: str | None,
    time: str | None,
    settings: "Settings",
    options: "Options",
    cluster: flags.ClusterFlags,
) -> None:
    """Fit a tree or a scorecard to a file, and print it with its scores."""
    from plaintree.cli import fitting
    from plaintree.cli.scoring import scores_text
    from plaintree.cli.sources import TableSource, working_on
    from plaintree.explain.scores import check_within
    from plaintree.files.rows import RoleNames
    from plaintree.views.text import fit_text

    check_within(within)
    if file == test == "-":
        raise PlaintreeError("Standard input can be read only once. Give --test a file.")
    source, test_source = (
        TableSource(file, options, cluster),
        TableSource(test, options, flags.ClusterFlags()) if test else None,
    )
    check_outputs([out, report], [*source.paths, *(test_source.paths if test_source else ())])
    train, settings = fitting.read_training(source, RoleNames(target, weights, exposure, groups, time), settings)
    if test_source:
        fitting.check_test_file(test_source, train)

    with working_on(source, test_source):
        model = fitting.fitted(train, settings)
        sets = {"train": train} | ({"test": fitting.read_test(test_source, model)} if test_source else {})
        scores = {title: rows.scores(model, within) for title, rows in sets.items()}
        extreme = model.tuning and model.tuning.extreme
        extreme_place = train.place(extreme.row) if extreme else None

    if out:
        write_model(model, out)
    if report:
        page = report_of(model, sets.get("test", train), "the test file" if test else "the training file")
        write_file(report, page.encode())
        notify(f"Wrote the report to {report}.")
    if json:
        counts = {"rows": source.n_rows, "rows_used": scores["train"].n_rows, "target_mean": scores["train"].mean}
        figures = {title: each.as_dict() for title, each in scores.items()}
        print_json(counts | fitting.facts(model) | {"extreme_row": extreme_place} | figures)
    else:
        print(fit_text(model, scores_text(scores), extreme_place=extreme_place))
