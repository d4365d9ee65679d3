"""Run jobs that release the GIL on a shared pool of threads."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Waking a thread costs about as much as touching this many cells.
WORTH_A_THREAD = 120_000
#: A job of this many cells ends soon enough for Ctrl-C.
LONGEST_JOB = 20_000_000


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`: None is NUMBA_NUM_THREADS or every core; -1 is every core, -2 all but one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if n_jobs is None:
        return max(1, int(os.environ.get("NUMBA_NUM_THREADS", cores)))
    return min(n_jobs, 256) if n_jobs > 0 else max(1, cores + 1 + n_jobs)


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One pool a process, since threads do not survive a fork."""
    return ThreadPoolExecutor(threads - 1, "plaintree")


def each(job: Callable[[Item], Result], items: Sequence[Item], threads: int, in_turn: bool = False) -> list[Result]:
    """`[job(item) for item in items]` on up to `threads` threads, the caller's among them.

    With `in_turn` the items start in their order. Otherwise the threads work from opposite ends, so that a column
    tends to stay with one core and its cache.

    The caller never waits for a helper that has not started, so calls may nest or come from many threads.
    """
    if threads <= 1 or len(items) <= 1:
        return [job(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = deque(enumerate(items))

    def work(take: Callable[[], tuple[int, Item]]) -> None:
        try:
            while True:
                try:
                    place, item = take()
                except IndexError:
                    return
                results[place] = job(item)
        finally:
            waiting.clear()

    pool = _pool(os.getpid(), threads)
    for_helpers = waiting.popleft if in_turn else waiting.pop
    helpers = [pool.submit(work, for_helpers) for _ in range(min(threads, len(items)) - 1)]
    work(waiting.popleft)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def spans(job: Callable[[int, int], Result], count: int, cells: float, threads: int) -> list[Result]:
    """Call `job(start, stop)` on consecutive pieces of `range(count)`, which costs `cells` in all."""
    pieces = int(min(cells // WORTH_A_THREAD, 3 * threads)) if threads > 1 else 1
    pieces = max(1, min(count, max(pieces, int(cells // LONGEST_JOB))))
    if pieces == 1:
        return [job(0, count)]
    return each(lambda i: job(count * i // pieces, count * (i + 1) // pieces), range(pieces), threads)
