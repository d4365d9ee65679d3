"""Notices and progress, on standard error."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from plaintree.text import printable

#: Seconds of work before a progress bar appears.
PATIENCE = 0.7


def notify(*notices: str) -> None:
    for notice in notices if sys.stderr else ():  # Without one, `print` would write among the results.
        print(printable(notice), file=sys.stderr, flush=True)


def report(notices: list[str]) -> None:
    """Print the notices gathered so far, once."""
    notify(*notices)
    notices.clear()


def write_bytes(pieces: Iterable[bytes]) -> None:
    """Write a file to standard output. A terminal gets its control characters spelt out."""
    for piece in pieces:
        if sys.stdout.isatty():
            sys.stdout.write("\n".join(map(printable, piece.decode().split("\n"))))
        else:
            sys.stdout.buffer.write(piece)


@cache
def prepare_kernels() -> None:
    """Load Numba, and have it say so if it must compile."""
    from plaintree.runtime.jit import on_first_compile  # `--help` and most exports start without Numba.

    def announce(is_kept: bool) -> None:
        if is_kept:
            notify("Compiling kernels; later runs skip this.")
        else:
            notify("Compiling kernels, with nowhere to keep them. Set NUMBA_CACHE_DIR to a writable folder with room.")

    on_first_compile(announce)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. A terminal shows it once the work has proved long."""
    share: float | None = None
    finished = threading.Event()

    def update(done: float) -> None:
        nonlocal share
        share = done

    def draw() -> None:
        if finished.wait(PATIENCE):
            return
        from rich import progress  # Only work that has proved long pays for it.
        from rich.console import Console

        columns: list[Any] = [title, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()]
        with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(title, total=None)
            while not finished.wait(0.1):
                bar.update(task, total=None if share is None else 1, completed=min(share or 0, 0.999))

    painter = threading.Thread(target=draw, daemon=True)
    if sys.stderr and sys.stderr.isatty():
        painter.start()
    try:
        yield update
    finally:
        finished.set()
        if painter.is_alive():
            painter.join()
