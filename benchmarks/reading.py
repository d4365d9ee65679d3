"""Time `read_table` beside `pandas.read_csv` on a clean CSV of 20 columns, and compare peak memory.

Usage: python benchmarks/reading.py [ROWS]. Each read is the first in a process of its own, after its imports.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 7


def write(path, rows):
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    levels = pl.Series([f"level {code}" for code in range(20)])
    columns = {f"real{i}": random.normal(size=rows).round(4) for i in range(12)}
    columns |= {f"count{i}": random.integers(0, 1000, rows) for i in range(3)}
    columns |= {f"label{i}": levels.gather(random.integers(0, 20, rows)) for i in range(5)}
    pl.DataFrame(columns).write_csv(path)


def read(reader, path):
    if reader == "pandas":
        from pandas import read_csv as read_file
    else:
        from plaintree import read_table as read_file
    start = time.perf_counter()
    table = read_file(path)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(seconds, peak / 1e6, len(table))


def child(*arguments):
    return subprocess.check_output([sys.executable, __file__, *map(str, arguments)], text=True)


def main(most):
    print(f"{'rows':>10}  {'reader':<9}  {'seconds':>7}  {'peak MB':>7}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for rows in (most // 10, most):
            child("write", path, rows)
            runs = {"plaintree": [], "pandas": []}
            for _ in range(REPEATS):
                for reader, results in runs.items():
                    results.append([float(figure) for figure in child("read", reader, path).split()])
            for reader, results in runs.items():
                seconds, peak, found = map(statistics.median, zip(*results, strict=True))
                assert found == rows
                print(f"{rows:>10,}  {reader:<9}  {seconds:>7.3f}  {peak:>7.0f}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", path, rows]:
            write(path, int(rows))
        case ["read", reader, path]:
            read(reader, path)
        case arguments:
            main(int(arguments[0]) if arguments else 1_000_000)
