"""`plaintree evaluate`."""

from plaintree.cli import flags
from plaintree.cli.data import check_within, print_json, read_for, score, scores_text, with_targets


def evaluate(
    model_file: flags.ModelFile,
    file: flags.DataFile,
    within: flags.Within = 0.10,
    target: flags.Target = None,
    json: flags.Json = False,
    separator: flags.Separator = None,
    header: flags.Header = None,
    skip: flags.Skip = 0,
    sheet: flags.Sheet = None,
    decimal: flags.Decimal = None,
    date_order: flags.DateOrder = None,
) -> None:
    """Score a model on a file that has the target."""
    options = flags.reading_options(locals())
    from plaintree.store import load_model

    check_within(within)
    model = load_model(model_file)
    cells, data = read_for(model, file, options, True, target)
    scores = score(model, *with_targets(cells, data), within)
    if json:
        print_json(scores | {"rows": cells.frame.height, "rows_used": scores["rows"]})
    else:
        print(scores_text({"": scores}, within))
