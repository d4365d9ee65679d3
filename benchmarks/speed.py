"""plaintree beside its peers, through every interface.

python benchmarks/speed.py [SECTION ...] [--table NAME]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import data
import numpy as np
import polars as pl
import pyarrow as pa
from measuring import HEADER, compare, measure
from peers import THREADS, coded, fit_lightgbm, fit_sklearn, fit_xgboost, fit_ydf

from plaintree import TreeRegressor

SCRIPT = """
import sys
import pandas as pd
from sklearn.tree import DecisionTreeRegressor, export_text
X = pd.read_csv(sys.argv[1])
y = X.pop(sys.argv[2])
X = X.assign(**{name: X[name].astype("category").cat.codes for name in X.select_dtypes(exclude="number")})
model = DecisionTreeRegressor(max_depth=8).fit(X, y)
print(export_text(model, max_depth=5), model.score(X, y))
"""


def fit(X, y, **parameters):
    return TreeRegressor(n_jobs=THREADS, **parameters).fit(X, y)


exact = partial(fit, tune=False, max_depth=8)


def boosters(X, y):
    return {"LightGBM": partial(fit_lightgbm, X, y), "XGBoost": partial(fit_xgboost, X, y)}


def depth_8(tables):
    elsewhere = ("diamonds", "flights", "Ames", "Chem97", "CPS1988", "200 rows", "300,000 rows", "200 columns")
    for name, X, y in tables(*(name for name in data.TABLES if name not in elsewhere)):
        compare(f"Fit, depth 8: {name}", partial(exact, X, y), boosters(X, y), 2 if len(y) >= 20_000 else None)


def real(_):
    ratios = []
    for package, item, *columns in data.REAL:
        X, y = data.real(package, item, *columns)
        X = data.with_categories(X)
        ratios.append(compare(f"Fit, depth 8: {item}", partial(exact, X, y), boosters(X, y), 2.5, turns=3))
    print(f"| Geometric mean of {len(ratios)} real tables | | | {statistics.geometric_mean(ratios):.1f}x | 3.5x |")


def scikit_learn(tables):
    for name, X, y in tables("diamonds", "flights", "1,000,000 rows"):
        peer = {"scikit-learn": partial(fit_sklearn, X, y, max_depth=8)}
        compare(f"Fit, depth 8: {name}", partial(exact, X, y), peer, 30 if len(y) == 1_000_000 else None)


def fully_grown(tables):
    for name, X, y in tables("300,000 rows", "flights"):
        compare(f"Fully grown: {name}", partial(fit, X, y, tune=False), {"scikit-learn": partial(fit_sklearn, X, y)}, 5)


def small(tables):
    for name, X, y in tables("200 rows"):
        peers = boosters(X, y) | {"scikit-learn": partial(fit_sklearn, X, y, max_depth=8)}
        peers["YDF"] = partial(fit_ydf, X, y, max_depth=9, min_examples=1, validation_ratio=0.0)
        compare(f"Fit, depth 8: {name}", partial(exact, X, y), peers, 2)


def tuning(tables):
    kinds = [("Default fit", {}, 1), ("16 leaves", {"max_leaf_nodes": 16}, 0.1)]
    kinds.append(("16 linear leaves", {"max_leaf_nodes": 16, "leaf_model": "linear"}, 0.1))
    for name, X, y in tables("200 rows", "20,000 rows", "CPS1988", "diamonds", "flights"):
        for work, parameters, target in kinds:
            peer = {"scikit-learn, untuned": partial(fit_sklearn, X, y)}
            compare(f"{work}: {name}", partial(fit, X, y, **parameters), peer, target, turns=3)


def deviances(tables):
    for name, X, y in tables("100,000 rows", "1,000,000 rows"):
        rng = np.random.default_rng(0)
        counts, costs = rng.poisson(np.exp(y / 3)), rng.gamma(2, np.exp(y / 3))
        for criterion, target in (("poisson", counts), ("gamma", costs), ("tweedie", counts * costs)):
            peer = {"LightGBM": partial(fit_lightgbm, X, target, objective=criterion)}
            compare(f"Depth 8, {criterion}: {name}", partial(exact, X, target, criterion=criterion), peer, 2, turns=3)


def quantiles(tables):
    """scikit-learn has no other quantile than the median, so that is the peer of both."""
    for name, X, y in tables("100,000 rows"):
        calls = {
            "absolute error": partial(exact, X, y, criterion="absolute_error"),
            "0.9 quantile": partial(exact, X, y, criterion="quantile", quantile=0.9),
            "scikit-learn": partial(fit_sklearn, X, y, max_depth=8, criterion="absolute_error"),
        }
        figures = measure(calls, turns=2)
        peer = figures.pop("scikit-learn")
        for loss, own in figures.items():
            print(
                f"| Depth 8, {loss}: {name} | {own} | scikit-learn {peer} | {peer.seconds / own.seconds:.1f}x | 15x |"
            )


def predictors(X, y, rows):
    lightgbm, xgboost = fit_lightgbm(X, y), fit_xgboost(X, y)
    return {
        "LightGBM": lambda: lightgbm.predict(rows(), num_threads=THREADS),
        "XGBoost": lambda: xgboost.inplace_predict(rows()),
    }


def predict(tables):
    for name, X, y in tables("20,000 rows", "diamonds", "flights", "1,000,000 rows", "100,000 levels"):
        compare(f"Predict: {name}", partial(exact(X, y).predict, X), predictors(X, y, lambda X=X: X), 2)
    for name, X, y in tables("diamonds", "20,000 rows"):
        model, row, peer = (
            exact(X, y),
            X.iloc[0].to_dict(),
            {"LightGBM": partial(fit_lightgbm(X, y).predict, X.iloc[:1])},
        )
        compare(f"Predict one dict: {name}", partial(model.predict, row), peer, 20)
        compare(f"Explain one dict: {name}", partial(model.explain, row), peer, 5)


def inputs(tables):
    """The peers get pandas or NumPy holding the same values, with text still to be converted where it is text."""
    for _, X, y in tables("1,000,000 rows"):
        text, array = (
            X.astype(dict.fromkeys(X.select_dtypes("category"), "str")),
            np.ascontiguousarray(coded(X), float),
        )
        objects = text.astype(dict.fromkeys(X.select_dtypes("category"), object))
        forms = {
            "pandas text": (text, text),
            "pandas objects": (objects, objects),
            "Polars text": (pl.from_pandas(text), text),
            "Polars categorical": (pl.from_pandas(X), X),
            "PyArrow text": (pa.Table.from_pandas(text), text),
            "NumPy": (array, array),
        }
        for form, (ours, theirs) in forms.items():
            compare(f"Fit, depth 8: {form}", partial(exact, ours, y), boosters(theirs, y), 2, turns=3)
            rows = (
                partial(data.with_categories, theirs)
                if theirs is text or theirs is objects
                else lambda rows=theirs: rows
            )
            compare(f"Predict: {form}", partial(exact(ours, y).predict, ours), predictors(theirs, y, rows), 2, turns=3)


def run(*arguments, **more):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=environment | more)


def command(tables):
    with tempfile.TemporaryDirectory() as folder:
        for name, X, y in tables("200 rows", "300,000 rows", "flights"):
            X.assign(y=y).round(4).to_csv(file := Path(folder) / "table.csv", index=False)
            ours = partial(run, "-m", "plaintree", "fit", file, "--target", "y", "--no-tune", "--max-depth", "8")
            peer = {"script": partial(run, "-c", SCRIPT, file, "y")}
            compare(f"Command, depth 8: {name}", ours, peer, 1.3 if len(y) == 200 else 4)


def first_run(tables):
    """A default fit with an empty cache, and then the first prediction and explanation. Each is timed once."""

    def seconds(*arguments, **more):
        start = time.perf_counter()
        run(*arguments, **more)
        return time.perf_counter() - start

    for _, X, y in tables("diamonds"):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            file, model = Path(folder) / "table.csv", Path(folder) / "model.json"
            X.assign(y=y).head(40_000).to_csv(file, index=False)
            script = min(seconds("-c", SCRIPT, file, "y") for _ in range(2))
            steps = [
                ("fit", file, "--target", "y", "--out", model),
                ("predict", model, file),
                ("explain", model, *(f"{name}={value}" for name, value in X.iloc[0].items())),
            ]
            for step, target in zip(steps, (0.2, 1, 1), strict=True):
                own = seconds("-m", "plaintree", *step, NUMBA_CACHE_DIR=folder)
                print(f"| First `{step[0]}` | {own:.3g} s | script {script:.3g} s | {script / own:.2f}x | {target}x |")


def width(tables):
    fewer, more = measure(
        {name: partial(exact, X, y) for name, X, y in tables("200 columns", "2,000 columns")}
    ).values()
    ratio = more.seconds / fewer.seconds
    print(f"| Ten times the columns | {more} | a tenth: {fewer} | {ratio:.1f}x time | at most 13x |")


def growth(tables):
    loaded = {name: partial(exact, X, y) for name, X, y in tables("100,000 rows", "1,000,000 rows", "10,000,000 rows")}
    figures = list(measure(loaded).items())
    for (_, fewer), (name, more) in pairwise(figures):
        ratios = f"{more.seconds / fewer.seconds:.1f}x time, {more.megabytes / fewer.megabytes:.1f}x memory"
        print(f"| Ten times the rows: {name} | {more} | a tenth: {fewer} | {ratios} | at most 12x, 11x |")


FITTING = (depth_8, real, scikit_learn, fully_grown, small, tuning, deviances, quantiles)
SECTIONS = {each.__name__: each for each in (*FITTING, predict, inputs, command, first_run, growth, width)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--table", action="append", choices=data.TABLES, help="only these tables")
    arguments = parser.parse_args()

    def tables(*names):
        return ((name, *data.table(name)) for name in names if name in (arguments.table or names))

    print(HEADER)
    for section in arguments.sections or SECTIONS:
        SECTIONS[section](tables)


if __name__ == "__main__":
    main()
