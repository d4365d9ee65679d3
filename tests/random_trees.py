"""Random models with awkward names, levels and thresholds, and rows to try on them."""

import math
import random
from dataclasses import replace
from datetime import timedelta, timezone

import numpy as np
from hypothesis import strategies as st

from plaintree.model import dates
from plaintree.model.calibration import Calibration
from plaintree.model.columns import Column
from plaintree.model.fitted import Model
from plaintree.model.settings import Settings
from plaintree.model.tree import BARS, Formulas, Tree
from plaintree.model.tuning import Size, Tuning
from plaintree.table.predictions import predict

NAMES = [
    *("R&D <k>", "weight, kg", 'a"b', "select", "</script><script>alert(1)</script>", "$x$", "two\nlines"),
    *("面积", "\x1b[31mred", "prediction", "row", "class", "t", "0", "100%", "a\\b", "__proto__", "a.b", "it's"),
]
TEXTS = [
    *("O'Neil'); --", "a", "A", "a ", "", "missing", "<missing>", "NULL", "nan", "é", "e\u0301", "東京", "😀"),
    *("</script>", "<!--", "back\\slash\\", "$$", "$x^$", "cr\r\nlf", "\x1b[2J", '"""', "007", "7", "%s", "{{ 1 }}"),
]
NUMBERS = [0.0, 1.0, -3.0, 0.43, 0.023016, 0.1 + 0.2, -1 / 3, 2e-9, 20250313.0, 1e22, 1e23, 2.0**53, -7e200, 3e-290]
DATES = [
    *(0, 19_753 * dates.DAY, 19_753 * dates.DAY + 1, 1_711_846_800 * dates.SECOND, 1_700_000_000_123_456),
    *(-86_399_999_500, -500_000 * dates.DAY, 2_000_000 * dates.DAY),
]
KINDS = {
    "number": Column("", "numeric"),
    "gappy": Column("", "numeric", has_gaps=True),
    "date": Column("", "date"),
    "zoned": Column("", "date", zoned=True, has_gaps=True),
    "text": Column("", "categorical", tuple(sorted(TEXTS)), has_gaps=True),
    "wide": Column("", "categorical", tuple(sorted([*TEXTS, *(f"level {i}" for i in range(100))]))),
    "ordered": Column("", "categorical", ("low", "mid", "O'Neil'); --", "high"), ordered=True),
    "codes": Column("", "categorical", (-2, 0, 0.023016, 1, 2.5, 10)),
    "ranks": Column("", "categorical", (3, 1, 2), ordered=True, has_gaps=True),
    "identifiers": Column("", "categorical", (1, 2**53, 2**53 + 1, 2**62 + 1)),
    "flag": Column("", "categorical", (False, True)),
}


def random_model(seed, leaves=12, kinds=None, names=None, linear=False, shape="random", tuned=False):
    """A model whose `shape` is "random", "chain" or "full". Splits need not be reachable."""
    rng = random.Random(seed)
    kinds = kinds or rng.choices(list(KINDS), k=rng.randint(1, 5))
    names = names or rng.sample(NAMES, len(kinds))
    columns = tuple(replace(KINDS[kind], name=name) for kind, name in zip(kinds, names, strict=True))
    open_ends, inner = [0], set()
    for step in range(leaves - 1):
        if shape == "full":
            inner.add(step)
            continue
        place = rng.randrange(len(open_ends)) if shape == "random" else -rng.randint(1, min(2, step + 1))
        open_ends[place], open_ends[-1] = open_ends[-1], open_ends[place]
        inner.add(number := open_ends.pop())
        open_ends += [2 * number + 1, 2 * number + 2]
    numbers = sorted({0, *(2 * number + side for number in inner for side in (1, 2))})
    splits = [_split(rng, columns) if number in inner else (-1, math.inf, False, []) for number in numbers]
    tested, thresholds, missing_right, sets = zip(*splits, strict=True)
    rows = {}
    for number in reversed(numbers):
        rows[number] = rows[2 * number + 1] + rows[2 * number + 2] if number in inner else rng.randint(1, 40)
    n_rows, value = (np.array([rows[number] for number in numbers]), np.array([rng.gauss(0, 9) for _ in numbers]))
    tree = Tree(
        columns,
        np.array(numbers),
        np.array(tested),
        np.array(thresholds, float),
        np.array(missing_right),
        np.cumsum([0, *map(len, sets)]),
        np.array([code for codes in sets for code in codes], np.int32),
        value=value,
        plain=value + tuned,
        spread=np.ones(len(numbers)),
        n_rows=n_rows,
        weight=n_rows / 2,
        gain=(np.array(tested) >= 0) / len(numbers),
        histogram=np.eye(BARS, dtype=np.int64)[n_rows % BARS] * n_rows[:, None],
        target_range=(-50.0, 50.0),
        formulas=_formulas(rng, columns, value) if linear else None,
    )
    model = Model(tree, Settings(tune=tuned), Column(rng.choice(NAMES), "numeric"), True)
    if not tuned:
        return model
    sizes = tuple(Size(size, 1 + 1 / size, 1 - 1 / size) for size in sorted({1, leaves, 2 * leaves}))
    tuning = Tuning("5-fold validation", "RMSE", sizes, sizes[-2], 20.0, 1, False)
    return replace(model, tuning=tuning, calibration=Calibration(1 + value**2, np.linspace(0, 3, 50), 200))


def _split(rng, columns):
    place = rng.randrange(len(columns))
    column, n_levels = columns[place], len(columns[place].levels)
    if rng.random() < 0.08:
        return place, math.inf, True, []
    missing_right = rng.random() < 0.5
    if column.splits_by_set:
        return (place, math.inf, missing_right, sorted(rng.sample(range(n_levels), rng.randint(1, n_levels // 2))))
    pool = range(1, n_levels) if column.ordered else DATES if column.kind == "date" else [*NUMBERS, rng.random()]
    return place, rng.choice(pool), missing_right, []


def _formulas(rng, columns, value):
    numeric = [place for place, column in enumerate(columns) if column.kind == "numeric"]
    column = np.full((len(value), 3), -1)
    for terms in column:
        chosen = rng.sample(numeric, rng.randint(0, min(3, len(numeric))))
        terms[: len(chosen)] = chosen
    slope, low, width, fill = np.random.default_rng(rng.randrange(2**32)).normal(size=(4, *column.shape))
    slope, high = slope * (column >= 0), low + 3 * abs(width)
    return Formulas(column, slope, low.round(2), high, fill, value, value - 1, value + 2)


def models(most_leaves=24):
    return st.builds(
        random_model,
        st.integers(0, 2**32),
        st.integers(1, most_leaves),
        linear=st.booleans(),
        shape=st.sampled_from(["random", "chain", "full"]),
        tuned=st.booleans(),
    )


def probes(model, count=80):
    """Rows with gaps, unseen levels, and values at and on either side of each threshold."""
    rng, tree = random.Random(count), model.tree
    pools = []
    for place, column in enumerate(tree.columns):
        cuts = [cut for cut in np.unique(tree.threshold[tree.column == place]).tolist() if cut < math.inf]
        if column.kind == "date":
            moments = [dates.to_datetime(cut, column.zoned) for cut in cuts or [0]]
            pool = [moment + timedelta(microseconds=step) for moment in moments for step in (-1, 0, 1)]
            zones = [timezone(timedelta(minutes=minutes)) for minutes in (0, 330, -480)]
            pool = [moment.astimezone(rng.choice(zones)) for moment in pool] if column.zoned else pool
        elif column.kind == "categorical":
            unseen = {"text": ["zz", "LOW", "a  "], "number": [99, 2], "boolean": []}[column.level_type]
            pool = [*column.levels, *unseen * (1 + len(column.levels) // 20)]
        else:
            pool = [math.nextafter(cut, to) for cut in cuts for to in (-math.inf, cut, math.inf)]
            # PostgreSQL refuses a product that underflows, so zero's neighbours are wider apart.
            pool = [x * 1e30 if abs(x) < 1e-300 else x for x in pool] + [-0.7, 0.31, 1.9]
        pools.append(pool)
    return [
        {
            column.name: None if rng.random() < 0.15 else rng.choice(pool)
            for column, pool in zip(tree.columns, pools, strict=True)
        }
        for _ in range(count)
    ]


def predictions(model, rows):
    return [predict(model, row).values.item() for row in rows]


def stump(column, threshold=math.inf, codes=(), missing_right=False):
    """One split, which predicts 0 on the left and 1 on the right."""
    model = random_model(0, 2, ["number"])
    tree = replace(
        model.tree,
        columns=(column,),
        threshold=np.array([threshold, math.inf, math.inf]),
        missing_right=np.array([missing_right, False, False]),
        set_start=np.array([0, *[len(codes)] * 3]),
        set_codes=np.array(codes, np.int32),
        value=np.array([0.5, 0, 1]),
    )
    return replace(model, predictor=tree)
