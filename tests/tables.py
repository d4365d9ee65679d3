"""Seeded random tables, and what tests compare of two trees."""

import numpy as np

from plaintree.table.examples import read_examples

NUMERIC = {
    "normal": lambda rng, n: rng.normal(size=n),
    "few": lambda rng, n: rng.integers(0, 4, n).astype(float),
    "many ties": lambda rng, n: rng.integers(0, 300, n) / 10,
    "skewed": lambda rng, n: rng.lognormal(0, 3, n),
    "mostly zero": lambda rng, n: rng.exponential(size=n) * (rng.random(n) < 0.2),
    "sorted": lambda rng, n: np.sort(rng.random(n)),
    "two clusters": lambda rng, n: rng.normal(size=n) + 1e9 * (rng.random(n) < 0.4),
    "constant": lambda rng, n: np.full(n, 3.0),
}


def random_table(seed, n, width=4, counts=False, most_levels=6):
    """(X, y, weights or None, kinds), with gaps, ties and categories."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(["N", "N", "C"], width).tolist()
    X, signal = np.empty((n, width)), np.zeros(n)
    for place, kind in enumerate(kinds):
        if kind == "C":
            x = rng.integers(0, rng.integers(2, most_levels + 1), n).astype(float)
            signal += rng.normal(size=most_levels)[x.astype(int)] * rng.choice([0, 1])
        else:
            x = NUMERIC[rng.choice(list(NUMERIC))](rng, n)
            signal += np.sin(6 * x.argsort().argsort() / n) * rng.choice([0, 0.1, 1])
        X[:, place] = np.where(rng.random(n) < rng.choice([0, 0, 0.1, 0.8]), np.nan, x)
    if counts:
        y = rng.poisson(np.exp(signal / 2) * rng.choice([0.3, 5])).astype(float)
        y[0] += 1
    else:
        y = signal + rng.choice([rng.normal(size=n), rng.standard_t(2, n), rng.normal(size=n) / 100])
        y = y.round(rng.choice([0, 9]))
    weights = [None, None, rng.integers(1, 4, n).astype(float), rng.lognormal(0, 3, n)][rng.integers(4)]
    return X, y, weights, kinds


def learn_examples(frame, given, settings, threads):
    """The rows of a frame, coded by the columns that a model of them would have."""
    examples = read_examples(frame, given, settings, threads)
    survey = examples.survey(settings)
    return examples.coded_by(survey.model_columns(settings), survey.model_target(settings))


def splits(model):
    """Everything about a fitted tree but its rounding."""
    tree = model.model_.predictor
    arrays = (tree.number, tree.column, tree.threshold, tree.missing_right, tree.set_start, tree.set_codes, tree.n_rows)
    return [array.tolist() for array in arrays]
