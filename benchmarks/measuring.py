"""Time contenders in turn, and print each comparison as a row of a Markdown table. Linux only."""

import ctypes
import gc
import re
import statistics
import time
from pathlib import Path
from typing import NamedTuple

HEADER = "| Work | plaintree | Peers | Ratio | Target |\n|---|---|---|---|---|"


class Figures(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        unit, scale = next(each for each in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if self.seconds * each[1] >= 1)
        return f"{float(f'{self.seconds * scale:.3g}'):g} {unit}" + f", {self.megabytes:,.0f} MB" * (
            self.megabytes >= 5
        )


def _megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def _first_call(call):
    """Its time, and how far it raises the process's resident memory."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _megabytes("VmRSS"), time.perf_counter()
    call()
    return Figures(time.perf_counter() - start, _megabytes("VmHWM") - before)


def measure(calls, turns=5):
    """The median time and the extra peak memory of each call. A call of over 5 s has fewer turns."""
    for call in calls.values():  # It may have to compile.
        call()
    firsts = {name: _first_call(call) for name, call in calls.items()}
    times = {name: [first.seconds] * (first.seconds > 5) for name, first in firsts.items()}
    for turn in range(turns):
        for name, call in calls.items():
            if firsts[name].seconds > 15 or (firsts[name].seconds > 5 and turn > 1):
                continue
            repeats = max(1, int(0.05 / firsts[name].seconds))
            time.sleep(0.03)  # OpenMP's threads spin for a while after a peer returns.
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            times[name].append((time.perf_counter() - start) / repeats)
    return {name: Figures(statistics.median(times[name]), firsts[name].megabytes) for name in calls}


def compare(work, ours, peers, target=None, turns=5):
    """Print a row whose ratio is the fastest peer's time over ours."""
    figures = measure({"plaintree": ours, **peers}, turns)
    own = figures.pop("plaintree")
    ratio = min(each.seconds for each in figures.values()) / own.seconds
    listed = "; ".join(f"{name} {each}" for name, each in figures.items())
    verdict = "" if target is None else f"{target:g}x" + " (missed)" * (ratio < target)
    print(f"| {work} | {own} | {listed} | {ratio:.{1 if ratio > 1 else 2}f}x | {verdict} |", flush=True)
    return ratio
