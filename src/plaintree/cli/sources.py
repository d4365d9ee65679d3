"""The table that a command is given: held in memory, or as parts of a large folder that Dask works through.

Dask is optional, so all over `cli/` it and `plaintree.distributed` are imported only for a folder in parts.
"""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from plaintree.cli.terminal import notify, prepare_kernels, progress_bar, report
from plaintree.errors import PlaintreeError, import_extra
from plaintree.files import read_cells
from plaintree.files.cells import Cells
from plaintree.files.formats.content import check_local
from plaintree.files.formats.parquet import Folder, FolderPart, is_folder, open_folder
from plaintree.files.matching import known_names
from plaintree.files.options import Needs, Options
from plaintree.files.rows import FileRows
from plaintree.model.fitted import Model
from plaintree.runtime import atomic
from plaintree.runtime.threads import thread_count

Result = TypeVar("Result")

#: A folder of up to this many cells is read whole, and so gives exactly what one file would.
MOST_IN_MEMORY = 50_000_000
#: The cells of a larger one on which its kinds and spellings are settled.
_SAMPLE_CELLS = 10_000_000
_MOST_NOTICES = 10


@dataclass(frozen=True)
class ClusterFlags:
    scheduler: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if self.scheduler and self.workers:
            raise PlaintreeError("--scheduler uses a running cluster and --workers starts one. Give only one of them.")


class TableSource:
    """A file or a folder. Nothing is read until it is needed, so that outputs can be checked first."""

    def __init__(self, name: str, options: Options, cluster: ClusterFlags | None = None) -> None:
        check_local(name)
        prepare_kernels()
        self.name, self.options, self.cluster = name, options, cluster
        self.needs = Needs()  # to be set before the first use of `cells`
        asked = bool(cluster and (cluster.scheduler or cluster.workers))
        self.folder = open_folder(name) if is_folder(name) or (asked and Path(name).expanduser().exists()) else None
        large = self.folder is not None and self.folder.n_cells > MOST_IN_MEMORY
        #: The folder, where it is worked through in parts.
        self.parted: Folder | None = self.folder if cluster and (asked or large) else None

    @property
    def paths(self) -> list[str | Path]:
        return [self.name, *(self.folder.paths if self.folder else ())]

    @property
    def n_rows(self) -> int:
        return sum(len(part.rows) for part in self.parted.parts) if self.parted else self.cells.frame.height

    @property
    def is_sampled(self) -> bool:
        """Whether `cells` has only some of the rows."""
        return self.cells.frame.height < self.n_rows

    @cached_property
    def cells(self) -> Cells:
        """The whole table, or a sample of one that is in parts."""
        with progress_bar("Reading"):
            if self.parted:
                return self.parted.cells(_SAMPLE_CELLS)
            return self.folder.cells() if self.folder else read_cells(self.name, self.options, self.needs)

    def read(self, job: Callable[[Cells], Result]) -> Result:
        """`job` of `cells`, with its notices given even if it fails."""
        cells = self.cells
        try:
            return job(cells)
        finally:
            if self.is_sampled:
                cells.notices[:] = [
                    f"{notice} (in a sample of {cells.frame.height:,} rows)" for notice in cells.notices
                ]
            report(cells.notices)

    def read_for(self, model: Model) -> None:
        """Look for the model's names in the header, and keep every row with its text as it is written."""
        self.needs = Needs(known_names(model), as_written=True, every_row=True)

    def each(self, title: str, job: Callable[[Cells], Result]) -> Iterator[Result]:
        """`job` of the whole table, or of each part in order and a few at a time."""
        if not self.parted:
            yield self.read(job)
            return
        from plaintree.distributed.cluster import Cluster

        def task(part: FolderPart) -> tuple[Result, list[str]]:
            cells = part.cells()
            return job(cells), cells.notices

        cluster, parts, n_notices = Cluster(thread_count(None)), self.parted.parts, 0
        step = 2 * cluster.width
        with progress_bar(title) as progress:
            for first in range(0, len(parts), step):
                for result, notices in cluster.get(
                    cluster.run(task, [(part,) for part in parts[first : first + step]])
                ):
                    notify(*notices[: max(0, _MOST_NOTICES - n_notices)])
                    n_notices += len(notices)
                    yield result
                progress((first + step) / len(parts))
        if n_notices > _MOST_NOTICES:
            notify(f"{self.name}: {n_notices - _MOST_NOTICES:,} more notices like these.")

    def partitions(self, read: Callable[[Cells], FileRows]) -> list[Any]:
        """For `plaintree.distributed`: each part as a delayed `(X, Given)`."""
        import dask

        def load(part: FolderPart) -> tuple[Any, Any]:
            rows = read(part.cells())
            return rows.X, rows.given

        assert self.parted
        return [dask.delayed(load)(dask.delayed(part, traverse=False)) for part in self.parted.parts]


def working_on(*sources: TableSource | None) -> ExitStack:
    """A context with the cluster, if any of the sources is in parts."""
    stack = ExitStack()
    if cluster := next((source.cluster for source in sources if source and source.parted), None):
        stack.enter_context(on_cluster(cluster.scheduler, cluster.workers))
    return stack


@contextmanager
def on_cluster(scheduler: str | None, workers: int | None) -> Iterator[None]:
    """Connect to a scheduler, start workers on loopback, or leave the work to this process."""
    dask, distributed = import_extra("dask", "dask"), import_extra("distributed", "dask")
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
