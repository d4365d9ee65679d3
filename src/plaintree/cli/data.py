"""Read a file for a fitted model, and score the model on it."""

import json
import math
from typing import TYPE_CHECKING, Any

from plaintree.cli.terminal import prepare_kernels, progress_bar, report
from plaintree.text import aligned, rounded_text

if TYPE_CHECKING:
    import polars as pl

    from plaintree.explain.scores import Tally
    from plaintree.files.cells import Cells
    from plaintree.files.matching import ModelInput
    from plaintree.files.options import Options
    from plaintree.model.fitted import Model


def read_for(
    model: "Model", file: str, options: "Options", with_target: bool | None = False, target: str | None = None
) -> tuple["Cells", "ModelInput"]:
    """A file as it is written, and as the model takes it."""
    from plaintree.files.matching import known_names, model_input
    from plaintree.files.source import read_cells

    with progress_bar("Reading"):
        cells = read_cells(file, options, known_names(model), as_written=True)
        data = model_input(cells, model, options, with_target, target)
    report(cells.notices)
    return cells, data


def with_targets(cells: "Cells", data: "ModelInput") -> tuple["pl.DataFrame", "pl.Series"]:
    """The rows that can be scored."""
    from plaintree.files.training import rows_with_target

    assert data.y is not None
    keep = rows_with_target(cells, data.y)
    report(cells.notices)
    return data.X.filter(keep), data.y.filter(keep)


def tally(model: "Model", X: "pl.DataFrame", y: "pl.Series", within: float) -> "Tally":
    from plaintree.explain.scores import Tally
    from plaintree.runtime.threads import thread_count
    from plaintree.table.predictions import predict

    prepare_kernels()
    return Tally.of(y.to_numpy(), predict(model, X, thread_count(model.settings.n_jobs)).values, within)


def scores_of(tally: "Tally") -> dict[str, float]:
    return {**tally.scores(), "rows": tally.n_rows}


def scores_text(scores: dict[str, dict[str, float]], within: float) -> str:
    rows = [["", "rows", f"accuracy within {100 * within:g}%", "RMSE", "MAE", "R²"]]
    for title, each in scores.items():
        errors = (rounded_text(each[key]) for key in ("rmse", "mae"))
        rows.append([title, f"{each['rows']:,}", f"{each['accuracy']:.4f}", *errors, f"{each['r2']:.4f}"])
    return "\n".join(aligned(rows, "<>>>>>"))


def print_json(document: dict[str, Any]) -> None:
    """JSON has no NaN or infinity, so those are null."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(each) for key, each in value.items()}
        if isinstance(value, (list, tuple)):
            return list(map(finite, value))
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(finite(document), indent=2, default=str))
