"""The Dask cluster that a command works on."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from plaintree.cli.terminal import prepare_kernels
from plaintree.errors import PlaintreeError, import_extra
from plaintree.runtime import atomic


@contextmanager
def on_cluster(scheduler: str | None, workers: int | None) -> Iterator[None]:
    """Connect to a scheduler, start workers on loopback, or leave the work to this process."""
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
