"""`segments` and `refit` against a depth-8 fit, and how the time of a monotone fit grows with the rows.

Run one part, or all of them: python benchmarks/steering.py [tree | tuned | scorecard | monotone]
"""

import sys
import warnings

from data import mixed
from measuring import HEADER, compare, measure

from plaintree import ScorecardRegressor, TreeRegressor

ROWS = 1_000_000


def refreshing(name, model, training_rows):
    model.fit(*mixed(training_rows))
    X, y = mixed(ROWS, seed=1)
    size = f"{len(model.lines())} lines" if name == "scorecard" else f"{model.get_n_leaves():,} leaves"
    fit = {"depth-8 fit": lambda: TreeRegressor(max_depth=8, tune=False).fit(X, y)}
    compare(f"`segments`, {name} of {size}", lambda: model.segments(X, y), fit, 1, turns=3)
    compare(f"`refit`, {name} of {size}", lambda: model.refit(X, y), fit, 1, turns=3)


def monotone():
    def fitting(rows, max_depth):
        X, y = mixed(rows)
        return lambda: TreeRegressor(tune=False, max_depth=max_depth, monotonic_cst={"x0": 1, "x3": 1}).fit(X, y)

    for rows, max_depth in ((30_000, 8), (10_000, 14), (2_000, None), (5_000, None)):
        small, large = measure({size: fitting(size, max_depth) for size in (rows, 10 * rows)}, turns=1).values()
        work = f"Monotone, {f'depth {max_depth}' if max_depth else 'fully grown'}, {10 * rows:,} rows"
        print(f"| {work} | {large} | {rows:,} rows {small} | {large.seconds / small.seconds:.1f}x | at most 13x |")


PARTS = {
    "tree": lambda: refreshing("depth-8 tree", TreeRegressor(max_depth=8, tune=False), ROWS),
    "tuned": lambda: refreshing("default tree", TreeRegressor(), ROWS),
    "scorecard": lambda: refreshing("scorecard", ScorecardRegressor(), 100_000),
    "monotone": monotone,
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*old value")
    print(HEADER)
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
