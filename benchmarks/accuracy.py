"""Held-out R² on real tables beside the peers, and how many numbers a reader of each model must take in.

python benchmarks/accuracy.py [--keep RESULTS.json] [CONTENDER ...]

Prints Markdown tables, and draws docs/images/accuracy.png. With --keep, results are stored and not measured again,
except those of the contenders whose names start with a word given.
"""

import argparse
import json
import re
import warnings
from functools import cache, partial
from pathlib import Path

import data
import lightgbm
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from peers import THREADS, coded, fit_ydf
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeRegressor

from plaintree import ScorecardRegressor, TreeRegressor
from plaintree.model.conditions import Range

MOST_ROWS, ENOUGH_HELD = 10_000, 1_000


def at_most(n_rows, X, y):
    kept = np.sort(np.random.default_rng(1).permutation(len(y))[:n_rows])
    return data.with_categories(X.iloc[kept].reset_index(drop=True)), y[kept]


@cache
def folds(entry):
    """As many of five folds as hold out enough rows."""
    X, y = at_most(MOST_ROWS, *data.real(*entry))
    parts = list(KFold(5, shuffle=True, random_state=1).split(y))[: -(-5 * ENOUGH_HELD // len(y))]
    return [(X.iloc[train], y[train], X.iloc[test], y[test]) for train, test in parts]


def condition_numbers(condition):
    if isinstance(condition, Range):
        return int(np.isfinite([condition.low, condition.high]).sum())
    return min(len(condition.codes), len(condition.column.levels) - len(condition.codes))


# A contender returns its predictions, its count of numbers, and its 90% intervals if it has any.


def scorecard(X, y, new, **parameters):
    model = ScorecardRegressor(**parameters).fit(X, y)
    return model.predict(new), 1 + sum(map(line_numbers, model.lines())), model.predict_interval(new)


def line_numbers(line):
    """A stretch of a curve adds a knot and its value."""
    if line.is_stretch:
        return 2
    return sum(map(condition_numbers, line.conditions)) + (4 if line.ramp else 1)


def tree(X, y, new, **parameters):
    model = TreeRegressor(**parameters).fit(X, y)
    fitted = model.model_.predictor
    tested = np.diff(fitted.set_start)[~fitted.is_leaf].clip(1).sum()
    terms = (fitted.formulas.column[fitted.leaves] >= 0).sum() if fitted.formulas else 0
    return model.predict(new), tested + len(fitted.leaves) + 4 * terms, model.predict_interval(new)


def as_numbers(X, new, most_levels=30):
    """One column for each frequent level, and gaps filled by the median."""
    both = pd.concat([X, new])
    for name in X.select_dtypes("category"):
        both[name] = both[name].cat.set_categories(X[name].value_counts().index[:most_levels])
    both = pd.get_dummies(both).astype(float)
    values = both.fillna(both[: len(X)].median()).fillna(0).to_numpy()
    return values[: len(X)], values[len(X) :]


def sklearn(X, y, new, grid=None, **settings):
    """With its own category splits, for the columns of at most 255 levels that they allow."""
    few = [dtype.name == "category" and len(dtype.categories) <= 255 for dtype in X.dtypes]
    model = DecisionTreeRegressor(categorical_features=few if any(few) else None, random_state=0, **settings)
    X, new = (coded(each).astype(float).mask(each.isna()).to_numpy() for each in (X, new))
    model = GridSearchCV(model, grid, cv=3).fit(X, y).best_estimator_ if grid else model.fit(X, y)
    return model.predict(new), model.tree_.node_count, None


def ydf(X, y, new):
    model = fit_ydf(X, y)
    return model.predict(new), model.num_nodes(), None


def figs(X, y, new, splits):
    """On as many columns as it has splits, those that boosting gains most from, since it takes minutes on more."""
    from imodels import FIGSRegressor

    X, new = as_numbers(X, new)
    ranking = lightgbm.train({"verbose": -1, "num_threads": THREADS}, lightgbm.Dataset(X, y), 30)
    best = np.argsort(-ranking.feature_importance("gain"))[:splits]
    X, new = X[:, best], new[:, best]
    model = FIGSRegressor(max_rules=splits).fit(X, y)
    return model.predict(new), 2 * model.complexity_ + len(model.trees_), None


def cubist(X, y, new):
    from cubist import Cubist

    X = X.loc[:, X.nunique() > 1]

    def plain(frame):  # It refuses constant columns, punctuation in names and levels, and unseen levels.
        labels = {}
        for name in frame.select_dtypes("category"):
            codes, seen = frame[name].cat.codes, X[name].cat.codes
            labels[name] = "L" + codes.where(codes.isin(seen), seen.mode()[0]).astype(str)
        numbers = frame.drop(columns=list(labels)).astype(float)
        numbers = numbers.fillna(X[numbers.columns].astype(float).median())
        return numbers.assign(**labels).set_axis([f"x{place}" for place in range(frame.shape[1])], axis=1)

    model = Cubist().fit(plain(X), y)
    return (
        model.predict(plain(new[X.columns])),
        len(re.findall(r'coeff=|cut=|"L-?\d+"', model.model_.split("rules=", 1)[1])),
        None,
    )


def fit_ebm(X, y, **settings):
    from interpret.glassbox import ExplainableBoostingRegressor

    return ExplainableBoostingRegressor(**settings).fit(X, y)


def additive_ebm(X, y, new):
    model = fit_ebm(X, y, interactions=0, outer_bags=1, max_bins=256, max_rounds=1000, n_jobs=1)
    cells = sum(len(scores) - 2 for scores in model.term_scores_)
    return model.predict(new), 2 * cells, None  # Each cell has a score, and an edge or a level.


def fit_boosted(X, y):
    return lightgbm.train({"learning_rate": 0.05, "num_threads": THREADS, "verbose": -1}, lightgbm.Dataset(X, y), 250)


def boosted(X, y, new):
    model = fit_boosted(X, y)
    leaves = [int(count) for count in re.findall(r"num_leaves=(\d+)", model.model_to_string())]
    return model.predict(new), sum(2 * count - 1 for count in leaves), None


GRID = {"max_depth": [4, 8, 12, None], "min_samples_leaf": [1, 5, 20]}
#: Each family, with its members from the smallest up.
FAMILIES = {
    "plaintree scorecard": {
        **{f"{lines} lines": partial(scorecard, max_lines=lines) for lines in (4, 8, 15, 31)},
        "default": scorecard,
    },
    "plaintree tree": {
        **{f"{leaves} leaves": partial(tree, max_leaf_nodes=leaves) for leaves in (8, 16, 64)},
        "default": tree,
    },
    "plaintree linear leaves": {
        f"{leaves} leaves": partial(tree, max_leaf_nodes=leaves, leaf_model="linear") for leaves in (4, 16)
    },
    "scikit-learn tree": {
        **{f"{leaves} leaves": partial(sklearn, max_leaf_nodes=leaves) for leaves in (8, 16, 64)},
        "grid search": partial(sklearn, grid=GRID),
    },
    "YDF CART": {"default": ydf},
    "FIGS": {"31 splits": partial(figs, splits=31)},
    "Cubist": {"default": cubist},
    "EBM": {"additive": additive_ebm},
    "LightGBM": {"250 trees": boosted},
}
CONTENDERS = {f"{family}, {size}": fit for family, members in FAMILIES.items() for size, fit in members.items()}
BY_TABLE = [
    "plaintree scorecard, default",
    "plaintree tree, default",
    "scikit-learn tree, grid search",
    "FIGS, 31 splits",
    "Cubist, default",
    "EBM, additive",
    "LightGBM, 250 trees",
]


def measured(contender, entry):
    """R², the count of numbers, and the coverage of the intervals: means over the folds."""
    found = []
    for X, y, new, truth in folds(entry):
        predictions, numbers, bounds = contender(X, y, new)
        covered = np.nan if bounds is None else np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1]))
        found.append([r2_score(truth, predictions), numbers, covered])
    return np.mean(found, axis=0).tolist()


def print_table(head, rows):
    print(f"\n| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for cells in rows:
        print(f"| {' | '.join(cell if isinstance(cell, str) else f'{cell:.3f}' for cell in cells)} |", flush=True)


def draw(points):
    figure = Figure((7.2, 4.4), layout="constrained")
    labels = {"xlabel": "Numbers and levels to read", "ylabel": f"Mean held-out R² on {len(data.SUITE)} tables"}
    axes = figure.add_subplot(xscale="log", **labels)
    own_colours = iter(("#0b4f8a", "#3d8fd1", "#2a9d8f"))
    for family, members in FAMILIES.items():
        scores, counts = np.array([points[f"{family}, {size}"][:2] for size in members]).T
        colour = next(own_colours) if family.startswith("plaintree") else "#777777"
        axes.plot(counts, scores, "o-", color=colour, markersize=4)
        offset = (-40, 7) if family.startswith("plaintree") else (6, -2)
        axes.annotate(family, (counts[-1], scores[-1]), offset, textcoords="offset points", color=colour, size=9)
    axes.set_xticks([10, 100, 1_000, 10_000], ["10", "100", "1,000", "10,000"])
    axes.set_xlim(right=40_000)
    axes.margins(y=0.08)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    figure.savefig(Path(__file__).parent.parent / "docs" / "images" / "accuracy.png", dpi=130)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("again", nargs="*")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    kept = json.loads(arguments.keep.read_text()) if arguments.keep and arguments.keep.exists() else {}
    for name, contender in CONTENDERS.items():
        if name.startswith(tuple(arguments.again)):
            kept.pop(name, None)
        for entry in data.SUITE[len(kept.setdefault(name, [])) :]:
            kept[name].append(measured(contender, entry))
            if arguments.keep:
                arguments.keep.write_text(json.dumps(kept))

    results = {name: np.array(kept[name]).T for name in CONTENDERS}
    points = {
        name: (r2.mean(), np.exp(np.log(count).mean()), held.mean()) for name, (r2, count, held) in results.items()
    }
    rows = [(name, r2, f"{count:,.0f}", "" if np.isnan(held) else held) for name, (r2, count, held) in points.items()]
    print_table(["Model", "Mean R²", "Numbers to read", "In the 90% interval"], rows)
    names = [entry[1] for entry in data.SUITE]
    print_table(["Table", *BY_TABLE], zip(names, *(results[name][0] for name in BY_TABLE), strict=True))
    draw(points)


if __name__ == "__main__":
    main()
