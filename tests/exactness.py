"""Hold every split of a fitted tree to brute force."""

import naive
import numpy as np
from tables import random_table

from plaintree import TreeRegressor


def table_for(loss, seed, n, **shape):
    """A random table whose targets the loss accepts."""
    criterion = loss["criterion"]
    X, y, weights, kinds = random_table(seed, n, counts=criterion in ("poisson", "gamma", "tweedie"), **shape)
    if criterion in ("gamma", "tweedie"):
        y = (y + (criterion == "gamma")) * np.random.default_rng(seed).lognormal(0, 1 + seed % 2, n)
    return X, y, weights, kinds


def assert_exact(X, y, weights, kinds, depth, min_rows=1, one_level=False, splits=None, round_to=None, **criterion):
    """Given `splits` are not judged, and a column with a step is judged against the thresholds at its multiples."""
    model = TreeRegressor(
        max_depth=depth,
        min_samples_leaf=min_rows,
        kinds=kinds,
        category_splits="one" if one_level else "subset",
        tune=False,
        splits=splits,
        round_to=round_to,
        **criterion,
    ).fit(X, y, weights)
    w, searched = np.ones(len(y)) if weights is None else weights, X.copy()
    for place, step in (round_to or {}).items():
        searched[:, place] = naive.steps_in(X[:, place], step)
    by_set, tree, leaves = np.array(kinds) == "C", model.model_.predictor, model.apply(X)

    def rows_of(number):
        return np.flatnonzero(np.isin(leaves, tree.number[tree.under(tree.index(number))]))

    def loss_of(numbers):
        return sum(naive.loss(y[at], w[at], **criterion) for at in map(rows_of, numbers))

    for index, number in enumerate(tree.number.tolist()):
        at, own, given = rows_of(number), loss_of([number]), (splits or {}).get(number, slice(None))
        assert len(at) == tree.n_rows[index] >= min(min_rows, len(y))
        if number >= 2**depth - 1 or given is None or isinstance(given, tuple):
            continue
        offered = given if isinstance(given, slice) else [given]
        candidates = searched[at][:, offered], y[at], w[at], by_set[offered]
        best = naive.least_split_loss(*candidates, min_rows, one_level, **criterion)
        reached = own if tree.is_leaf[index] else loss_of([2 * number + 1, 2 * number + 2])
        assert reached <= best + 1e-9 * own + 1e-12, f"node {number}"
        if not tree.is_leaf[index] and not splits:
            assert loss_of(np.unique(leaves[at]).tolist()) < own
    return model
