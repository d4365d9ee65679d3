"""A folder or glob of Parquet files, read partition by partition on Dask."""

import glob
import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plaintree.cli.terminal import notify, prepare_kernels, progress_bar, report
from plaintree.errors import PlaintreeError, import_extra
from plaintree.runtime import atomic
from plaintree.text import counted

if TYPE_CHECKING:
    from plaintree.explain.scores import Tally
    from plaintree.files.cells import Cells
    from plaintree.files.options import Options
    from plaintree.model.fitted import Model
    from plaintree.model.settings import Settings

_HEAD_ROWS = 50_000


@dataclass(frozen=True)
class Folder:
    name: str
    files: list[str]

    @staticmethod
    def of(name: str, always: bool = False) -> "Folder | None":
        """The files that `name` stands for; None if it is a single file, unless a cluster was asked for."""
        path = Path(name).expanduser()
        if path.is_dir():
            found = [file for file in path.rglob("*") if file.suffix.lower() in (".parquet", ".parq", ".pq")]
            files = [str(file) for file in found if not any(part[0] in "._" for part in file.relative_to(path).parts)]
        elif not path.exists() and any(mark in name for mark in "*?["):
            files = glob.glob(str(path), recursive=True)
        elif always:
            files = [str(path)]
        else:
            return None
        if not files:
            raise PlaintreeError(f"No Parquet file is in, or matches, {name!r}. Check the path.")
        for file in files:
            with open(file, "rb") as stream:
                if stream.read(4) != b"PAR1":
                    raise PlaintreeError(f"{file!r} is not Parquet. A folder, a glob or a cluster takes only that.")
        return Folder(name, sorted(str(Path(file).absolute()) for file in files))

    def frame(self, **more: Any) -> Any:
        import dask.dataframe as dd
        import pyarrow.parquet as pq

        names = None
        for file in self.files:
            try:
                own = pq.read_schema(file).names
            except ValueError as error:
                raise PlaintreeError(f"{file!r} is a damaged Parquet file ({error}). Write it again.") from None
            if differing := set(own) ^ set(names := names or own):
                raise PlaintreeError(
                    f"{file!r} and {self.files[0]!r} differ in column {min(differing)!r}. Give all the same columns."
                )
        return dd.read_parquet(self.files, index=False, **more).drop(columns="__index_level_0__", errors="ignore")

    def fit(self, target: str, weights: str | None, settings: "Settings", options: "Options") -> tuple["Model", int]:
        """The model, and the rows that the files hold. Names and identifiers are settled on the first rows."""
        from plaintree.distributed.fit import fit_partitioned
        from plaintree.files.names import find_name
        from plaintree.files.training import training_data
        from plaintree.table.examples import Given

        frame = self.frame()
        target, n_rows = find_name(target, list(frame.columns), self.name), len(frame)
        frame = frame.dropna(subset=[target])
        for number in range(frame.npartitions):
            if len(head := frame.partitions[number].map_partitions(lambda rows: rows[:_HEAD_ROWS]).compute()):
                break
        data = training_data(cells := _cells(self.name, head), target, weights, settings, options)
        report(cells.notices)
        with progress_bar("Fitting") as progress:
            scales = None if data.weights is None else frame[data.weights.name]
            model = fit_partitioned(frame[data.X.columns], Given(frame[target], scales), data.settings, progress)
        if missing := n_rows - int(model.tree.n_rows[0]):
            notify(f"{self.name}: left out {counted(missing, 'row')} without a value of {target!r}, or of no weight.")
        return data.spelt(model), n_rows

    def tally(
        self, model: "Model", options: "Options", within: float, target: str | None = None
    ) -> tuple["Tally", int]:
        """The scores of the rows that have a target, and how many rows there are in all."""
        from plaintree.explain.scores import Tally
        from plaintree.files.matching import model_input
        from plaintree.table.predictions import predict

        def job(cells: "Cells") -> tuple[Tally, int]:
            data = model_input(cells, model, options, True, target)
            assert data.y is not None
            keep = data.y.is_not_null()
            return Tally.of(data.y.filter(keep).to_numpy(), predict(model, data.X.filter(keep)).values, within), len(
                keep
            )

        found = list(self.stream("Scoring", job))
        return sum((tally for tally, _ in found), Tally()), sum(count for _, count in found)

    def stream(self, title: str, job: Callable[["Cells"], Any]) -> Iterator[Any]:
        """`job` of each partition that has rows, in order and a few at a time."""
        from plaintree.distributed.cluster import Cluster
        from plaintree.runtime.threads import thread_count

        def task(partition: Any, number: int) -> tuple[list[Any], list[str]]:
            cells = _cells(f"{self.name}, partition {number}", partition)
            return [job(cells)] if len(partition) else [], cells.notices

        cluster, partitions = Cluster(thread_count(None)), self.frame(dtype_backend="pyarrow").to_delayed()
        step, any_rows = 2 * cluster.width, False
        with progress_bar(title) as progress:
            for first in range(0, len(partitions), step):
                calls = zip(cluster.hold(partitions[first : first + step]), range(first, first + step), strict=False)
                for results, notices in cluster.get(cluster.run(task, calls)):
                    report(notices)
                    any_rows |= bool(results)
                    yield from results
                progress((first + step) / len(partitions))
        if not any_rows:
            raise PlaintreeError(f"{self.name} has no rows of data. Add some.")


def _cells(name: str, partition: Any) -> "Cells":
    import polars as pl

    from plaintree.files.cells import Cells

    frame = pl.from_pandas(partition)
    return Cells(name, "parquet", frame, pl.int_range(1, frame.height + 1, eager=True))


@contextmanager
def on_cluster(scheduler: str | None, workers: int | None) -> Iterator[None]:
    """Connect to a scheduler, start workers on loopback, or leave the work to this process."""
    if scheduler and workers:
        raise PlaintreeError("--scheduler uses a running cluster and --workers starts one. Give only one of them.")
    dask, distributed = import_extra("dask", "dask"), import_extra("distributed", "dask")
    prepare_kernels()
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="plaintree-", dir=dask.config.get("temporary-directory", None))
        atomic.drafts.add(Path(stack.enter_context(scratch)))
        stack.callback(atomic.drafts.discard, Path(scratch.name))
        stack.enter_context(dask.config.set(temporary_directory=scratch.name))
        if workers:
            # After Ctrl-C, multiprocessing would warn that it has to clean up.
            os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
            options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
            stack.enter_context(distributed.Client(n_workers=workers, threads_per_worker=1, **options))
        elif scheduler:
            try:
                stack.enter_context(distributed.Client(scheduler, timeout=10))
            except (OSError, ValueError) as error:
                raise PlaintreeError(
                    f"Cannot reach a Dask scheduler at {scheduler!r} ({error}). Check the address."
                ) from None
        try:
            yield
        except distributed.KilledWorker:
            raise PlaintreeError(
                "Workers keep dying, perhaps short of memory. Use smaller files, or fewer workers."
            ) from None
