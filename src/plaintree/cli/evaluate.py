"""`plaintree evaluate`."""

from plaintree.cli import flags
from plaintree.cli.data import print_json, read_for, scores_of, scores_text, tally, with_targets
from plaintree.cli.folders import Folder, on_cluster


def evaluate(
    model_file: flags.ModelFile,
    file: flags.DataFile,
    within: flags.Within = 0.10,
    target: flags.Target = None,
    json: flags.Json = False,
    scheduler: flags.Scheduler = None,
    workers: flags.Workers = None,
    separator: flags.Separator = None,
    header: flags.Header = None,
    skip: flags.Skip = 0,
    sheet: flags.Sheet = None,
    decimal: flags.Decimal = None,
    date_order: flags.DateOrder = None,
) -> None:
    """Score a model on a file that has the target."""
    options = flags.reading_options(locals())
    from plaintree.explain.scores import check_within
    from plaintree.model.file import load_model

    check_within(within)
    model = load_model(model_file)
    if folder := Folder.of(file, bool(scheduler or workers)):
        with on_cluster(scheduler, workers):
            found, n_rows = folder.tally(model, options, within, target)
    else:
        cells, data = read_for(model, file, options, True, target)
        found, n_rows = tally(model, *with_targets(cells, data), within), cells.frame.height
    scores = scores_of(found)
    if json:
        print_json(scores | {"rows": n_rows, "rows_used": scores["rows"]})
    else:
        print(scores_text({"": scores}, within))
