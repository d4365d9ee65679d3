"""How the time and size of the rules, the model file, the report and each export grow with the leaves.

python benchmarks/outputs.py [--leaves 10000] [OUTPUT ...]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from plaintree import TreeRegressor, load

FOLDER = tempfile.TemporaryDirectory()


def path_of(model):
    return Path(FOLDER.name, f"{id(model)}.json")


def saved(model):
    model.save(path_of(model))
    return path_of(model).read_bytes()


def workbook(model):
    model.to_excel(path := path_of(model).with_suffix(".xlsx"))
    return path.read_bytes()


DIALECTS = ("sqlite", "duckdb", "postgres", "spark", "bigquery", "snowflake", "tsql")
OUTPUTS = {
    "rules": lambda model: str(model.rules()),
    "save": saved,
    "load": lambda model: load(path_of(model)) and path_of(model).read_bytes(),
    "report": lambda model: model.to_html(),
    **{dialect: lambda model, dialect=dialect: model.to_sql("data", dialect) for dialect in DIALECTS},
    "python": lambda model: model.to_python(),
    "onnx": lambda model: model.to_onnx().SerializeToString(),
    "excel": workbook,
}


def fitted(leaves, rows=300_000):
    rng = np.random.default_rng(0)
    X = {f"x{place}": rng.normal(size=rows).round(4) for place in range(6)}
    codes = rng.integers(0, 50, rows)
    y = sum(X.values()) + codes % 7 + rng.normal(size=rows)
    return TreeRegressor(tune=False, max_leaf_nodes=leaves).fit({**X, "town": codes.astype(str)}, y)


def measured(output, model):
    """The best of three times, or of those that start within a second; and the size in megabytes."""
    times = []
    while len(times) < 3 and sum(times) < 1:
        start = time.perf_counter()
        size = len(output(model))
        times.append(time.perf_counter() - start)
    return min(times), size / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outputs", nargs="*", default=list(OUTPUTS), help=", ".join(OUTPUTS))
    parser.add_argument("--leaves", type=int, default=10_000, help="of the smaller tree; the other has ten times more")
    arguments = parser.parse_args()
    sizes = arguments.leaves, 10 * arguments.leaves
    small, large = map(fitted, sizes)
    for model in (small, large):
        saved(model)
    print(f"| Output | {sizes[0]:,} leaves | {sizes[1]:,} leaves | Time ratio | Size ratio |\n{'|---' * 5}|")
    for name in arguments.outputs:
        a, b = measured(OUTPUTS[name], small), measured(OUTPUTS[name], large)
        cells = [f"{seconds:.3f} s, {size:.1f} MB" for seconds, size in (a, b)]
        print(f"| {name} | {cells[0]} | {cells[1]} | {b[0] / a[0]:.1f} | {b[1] / a[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
