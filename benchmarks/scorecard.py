"""The scorecard's speed beside boosted trees and EBM.

python benchmarks/scorecard.py [fit | ebm | predict | growth] [--table NAME ...]
"""

import argparse
import time
from functools import partial

import data
import numpy as np
from accuracy import at_most, fit_boosted, fit_ebm
from measuring import HEADER, compare, measure
from peers import THREADS

from plaintree import ScorecardRegressor

MOST_ROWS = 60_000
#: A default EBM takes minutes on the larger tables.
EBM_TABLES = ["Carseats", "concrete"]


def fit(X, y, **parameters):
    return ScorecardRegressor(n_jobs=THREADS, **parameters).fit(X, y)


def tables(names):
    for entry in data.SUITE:
        if not names or entry[1] in names:
            yield entry[1], *at_most(MOST_ROWS, *data.real(*entry))


def fitting(names):
    """The default fit, with its validation."""
    ratios = []
    for name, X, y in tables(names):
        ours, theirs = measure({"ours": partial(fit, X, y), "theirs": partial(fit_boosted, X, y)}, turns=1).values()
        ratios.append(theirs.seconds / ours.seconds)
        print(f"| Fit {name} | {ours} | 250 LightGBM trees {theirs} | {ratios[-1]:.2f}x | |", flush=True)
    print(f"| Geometric mean | | | {np.exp(np.log(ratios).mean()):.2f}x | |")


def beside_ebm(names):
    for name, X, y in tables(names or EBM_TABLES):
        ours, start = measure({"ours": partial(fit, X, y)})["ours"], time.perf_counter()
        fit_ebm(X, y, n_jobs=THREADS)
        theirs = time.perf_counter() - start
        print(f"| Fit {name} | {ours} | A default EBM {theirs:.0f} s | {theirs / ours.seconds:.0f}x | |", flush=True)


def predicting(names):
    for name, X, y in tables(names or ["diamonds"]):
        many = X.sample(1_000_000, replace=True, random_state=0)
        peers = {"250 LightGBM trees": partial(fit_boosted(X, y).predict, many)}
        compare(f"Predict 1,000,000 rows of {name}", partial(fit(X, y).predict, many), peers, turns=1)


def growth(_):
    calls = {rows: partial(fit, *data.mixed(rows)) for rows in (100_000, 1_000_000)}
    for rows, figures in measure(calls, turns=1).items():
        print(f"| Fit {rows:,} rows of 20 columns | {figures} | | | |")


SECTIONS = {"fit": fitting, "ebm": beside_ebm, "predict": predicting, "growth": growth}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("section", nargs="?", choices=SECTIONS)
    parser.add_argument("--table", nargs="*")
    arguments = parser.parse_args()
    print(HEADER)
    for section in [arguments.section] if arguments.section else SECTIONS:
        SECTIONS[section](arguments.table)
