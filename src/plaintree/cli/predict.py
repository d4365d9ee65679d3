"""`plaintree predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

from plaintree.cli import flags
from plaintree.cli.flags import Flag
from plaintree.cli.outputs import check_outputs
from plaintree.cli.terminal import notify, prepare_kernels, write_bytes
from plaintree.text import counted

if TYPE_CHECKING:
    from plaintree.files.options import Options


@flags.command(
    flags.MODEL_FILE,
    flags.DATA_FILE,
    flags.output("--out", "Write .csv, .tsv, .parquet or .xlsx here.", show_default="CSV on stdout"),
    Flag("--interval", type=float, help="Add the bounds of an interval with this coverage, such as 0.9."),
    Flag("--rule", is_flag=True, help="Add the node and its rule, or a scorecard's lines."),
    flags.EXPOSURE,
    flags.JOBS,
    options=flags.READING,
    cluster=flags.CLUSTER,
)
def predict(
    *,
    model_file: Path,
    file: str,
    out: Path | None,
    interval: float | None,
    rule: bool,
    exposure: str | None,
    n_jobs: int | None,
    options: "Options",
    cluster: flags.ClusterFlags,
) -> None:
    """Write a file's columns, then a prediction for every row."""
    from plaintree.cli.results import Results
    from plaintree.cli.sources import TableSource, working_on
    from plaintree.files.matching import ModelReader
    from plaintree.files.rows import RoleNames
    from plaintree.files.writing import csv_pieces, format_of, write_tables
    from plaintree.model.file import load_model
    from plaintree.model.settings import Settings
    from plaintree.runtime.threads import thread_count

    out = None if str(out) == "-" else out
    source = TableSource(file, options, cluster)
    check_outputs([out], [model_file, *source.paths])
    if out:
        format_of(out)
    model, threads = load_model(model_file), thread_count(Settings(n_jobs=n_jobs).n_jobs)
    if interval is not None:
        model.calibrated.reach(interval)  # Refuses before the file is read.

    source.read_for(model)
    reader = ModelReader(
        model, options, RoleNames(exposure=exposure), exposure="optional" if interval or exposure else "unused"
    )
    results = Results(reader, interval, rule, 1 if source.parted else threads)
    prepare_kernels()
    with working_on(source):
        tables = source.each("Predicting", results.table)
        if out is None:
            return write_bytes(csv_pieces(tables))
        n_rows = write_tables(tables, out, from_text=not source.folder and source.cells.format != "typed")
    notify(f"Wrote {counted(n_rows, 'row')} to {out}.")
