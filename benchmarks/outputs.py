"""How the time and size of the rules, the model file, the report and each export grow with the leaves.

python benchmarks/outputs.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from plaintree import TreeRegressor, load

FOLDER = tempfile.TemporaryDirectory()


def path_of(model):
    return Path(FOLDER.name, f"{id(model)}.json")


OUTPUTS = {
    "Rules, as text": lambda model: str(model.rules()),
    "Save": lambda model: model.save(path_of(model)) or path_of(model).read_bytes(),
    "Load": lambda model: load(path_of(model)) and path_of(model).read_bytes(),
    "Report": lambda model: model.to_html(),
    "SQLite": lambda model: model.to_sql("data", "sqlite"),
    "DuckDB": lambda model: model.to_sql("data", "duckdb"),
    "PostgreSQL": lambda model: model.to_sql("data", "postgres"),
    "Python": lambda model: model.to_python(),
    "ONNX": lambda model: model.to_onnx().SerializeToString(),
}


def fitted(leaves, rows=300_000):
    rng = np.random.default_rng(0)
    X = {f"x{place}": rng.normal(size=rows).round(4) for place in range(6)}
    codes = rng.integers(0, 50, rows)
    y = sum(X.values()) + codes % 7 + rng.normal(size=rows)
    return TreeRegressor(tune=False, max_leaf_nodes=leaves).fit({**X, "town": codes.astype(str)}, y)


def measured(output, model):
    """The best of three times, in seconds, and the size in megabytes."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        size = len(output(model))
        times.append(time.perf_counter() - start)
    return min(times), size / 1e6


def main():
    small, large = fitted(10_000), fitted(100_000)
    print(f"| Output | 10,000 leaves | 100,000 leaves | Time ratio | Size ratio |\n{'|---' * 5}|")
    for name, output in OUTPUTS.items():
        a, b = measured(output, small), measured(output, large)
        cells = [f"{seconds:.3f} s, {size:.1f} MB" for seconds, size in (a, b)]
        print(f"| {name} | {cells[0]} | {cells[1]} | {b[0] / a[0]:.1f} | {b[1] / a[1]:.1f} |")


if __name__ == "__main__":
    main()
