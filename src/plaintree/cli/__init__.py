"""The `plaintree` command. See docs/command.md."""

import gc
import io
import os
import shutil
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn


def main() -> NoReturn:
    """Run the command on a thread, so that this one answers Ctrl-C and SIGTERM even during a kernel or a compile."""
    status = [1]

    def work() -> None:
        from plaintree.cli.app import run

        status[0] = run(sys.argv[1:])

    gc.set_threshold(1_000_000)  # Imports create many objects and no garbage.
    # The idle threads of OpenBLAS spin, and no large matrix is solved.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    threading.stack_size(16 * 2**20)  # The compiler recurses, and some systems give a thread very little.
    worker = threading.Thread(target=work, daemon=True)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
            signal.signal(number, _abandon)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
    if "distributed" in sys.modules:  # A cluster cleans up at exit.
        sys.exit(status[0])
    os._exit(status[0])  # Unloading the compiler and the data would take longer than a small fit.


def _abandon(signal_number: int, frame: object) -> NoReturn:
    """Exit without waiting for the work, or for a lock that it may hold."""
    for draft in list(getattr(sys.modules.get("plaintree.runtime.atomic"), "drafts", ())):
        shutil.rmtree(draft, ignore_errors=True) if draft.is_dir() else draft.unlink(missing_ok=True)
    with suppress(OSError):
        os.write(2, b"\r\x1b[2K\x1b[?25hStopped.\n" if os.isatty(2) else b"Stopped.\n")
    os._exit(128 + signal_number)
