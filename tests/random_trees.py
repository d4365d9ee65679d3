"""Random models with awkward names, levels and thresholds, and rows to try on them."""

import math
import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from itertools import combinations, pairwise, product

import numpy as np
from hypothesis import strategies as st

from plaintree.model import dates, links
from plaintree.model.calibration import Calibration, Widening
from plaintree.model.columns import Column, Part
from plaintree.model.conditions import Levels, Range
from plaintree.model.fitted import Horizon, Model, RoleColumns
from plaintree.model.settings import Settings
from plaintree.model.tuning import Size, Tuning
from plaintree.scorecard.model import CardTable, Line, Ramp, Scorecard
from plaintree.table.predictions import predict
from plaintree.tree.model import BARS, Formulas, Tree

NAMES = [
    *("R&D <k>", "weight, kg", 'a"b', "select", "</script><script>alert(1)</script>", "$x$", "two\nlines"),
    *("面积", "\x1b[31mred", "prediction", "row", "class", "t", "0", "100%", "a\\b", "__proto__", "a.b", "it's"),
]
TEXTS = [
    *("O'Neil'); --", "a", "A", "a ", "", "missing", "<missing>", "NULL", "nan", "é", "e\u0301", "東京", "😀"),
    *("</script>", "<!--", "back\\slash\\", "$$", "$x^$", "cr\r\nlf", "\x1b[2J", '"""', "007", "7", "%s", "{{ 1 }}"),
]
NUMBERS = [0.0, 1.0, -3.0, 0.43, 0.023016, 0.1 + 0.2, -1 / 3, 2e-9, 20250313.0, 1e22, 1e23, 2.0**53, -7e200, 3e-290]
KNOTS = [-3.0, -0.5, -1 / 3, 0.0, 0.023016, 0.1 + 0.2, 0.43, 1.0, 2.5, 20250313.0]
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
#: With summer time; with half hours; with a day skipped; one that PostgreSQL misreads; fixed ones.
ZONES = ("Europe/London", "Australia/Lord_Howe", "Pacific/Apia", "CET", "-03:30", "UTC")
LINKS = ("identity", "log", "logit")


def random_model(seed, leaves=12, kinds=None, names=None, linear=False, shape="random", tuned=False, zone=None):
    """A tree whose `shape` is "random", "chain" or "full". Splits need not be reachable.

    Given a `zone`, every date column also has its parts, which for a zoned one are taken in that zone.
    """
    rng = random.Random(seed)
    columns = _columns(rng, kinds, names, zone)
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
    scores = np.linspace(0, 3, 50)[None]
    return replace(model, tuning=tuning, calibration=Calibration(1 + value**2, np.empty(0), scores, scores, 200, True))


def random_scorecard(seed, lines=10, kinds=None, names=None, link=None, zone=None, format_2=False):
    """A card of so many numbered `lines`, or fewer if its columns have no room. A logit model has a yes/no target.

    In the shape of `format_2`, each line is a table of up to three columns, and there is no typical row.
    """
    rng = random.Random(seed)
    columns, link = _columns(rng, kinds, names, zone), link or rng.choice(LINKS)
    maker = _TableMaker(rng, columns, links.LINKS[link])
    tables = tuple(maker.overlapping(lines) if format_2 else maker.tables(lines))
    typical = tuple(math.nan if format_2 else maker.typical[column] for column in columns)
    base, floor, ceiling = {"identity": (4.3, -30.0, 45.0), "log": (0.12, 0.01, 1.5), "logit": (0.4, 0.01, 0.9)}[link]
    scorecard = Scorecard(columns, links.LINKS[link], base, tables, typical, floor, ceiling, 200, 100.0, 0.3, 1.0, ())
    shares = tuple(1 / len(scorecard.used) if place in scorecard.used else 0.0 for place in range(len(columns)))
    name = rng.choice(NAMES)
    target = Column(name, "categorical", ("no", "yes")) if link == "logit" else Column(name, "numeric")
    settings = Settings(model="scorecard", criterion="poisson" if link == "log" else "squared_error")
    return Model(replace(scorecard, importances=shares), settings, target, True)


class _TableMaker:
    """Tables as a fit on 200 rows would shape them. Each is neutral for the typical row."""

    def __init__(self, rng, columns, link):
        self.rng, self.columns, self.link = rng, columns, link
        self.typical = {column: float(rng.choice(self._knots(column)[1:-1] or [0])) for column in columns}

    def tables(self, n_lines):
        singles, pairs = [(column,) for column in self.columns], list(combinations(self.columns, 2))
        order = self.rng.sample(singles, len(singles))
        for pair in self.rng.sample(pairs, len(pairs)):  # After both its columns; most come last.
            first = 1 + max(order.index((column,)) for column in pair)
            order.insert(self.rng.randint(first, len(order)) if len(pairs) < 11 else len(order), pair)
        for columns in order:
            lines = self._single(*columns) if len(columns) == 1 else self._pair(*self.rng.sample(columns, 2))
            lines = list(lines)
            counted = [place for place, line in enumerate(lines) if line.is_counted]
            for place in counted[n_lines:]:
                lines[place] = self._line(lines[place].conditions, self.link.neutral)
            if counted[:n_lines]:
                yield self._table(self._with_rows(lines))
            n_lines = max(n_lines - len(counted), 0)

    def overlapping(self, n_lines):
        rng, conditions = self.rng, ()
        for _ in range(n_lines):
            conditions = conditions[: rng.randint(0, min(2, len(conditions), len(self.columns) - 1))]
            column = rng.choice([each for each in self.columns if all(each != met.column for met in conditions)])
            ramp = _ramp(rng, column) if column.kind != "categorical" and rng.random() < 0.5 else None
            conditions += () if ramp else (_condition(rng, column),)
            line = Line(conditions, self._number(), ramp, self.link.neutral, self.link)
            yield self._table([self._counted(line, rng.randint(5, 195) if conditions else 200)])

    def _table(self, lines):
        parts = [*(line.ramp for line in lines if line.ramp), *(each for line in lines for each in line.conditions)]
        return CardTable(tuple(dict.fromkeys(part.column for part in parts)), tuple(lines))

    def _with_rows(self, lines):
        fitted = [line for line in lines if not line.averaged]
        edges = pairwise([0, *sorted(self.rng.sample(range(1, 200), len(fitted) - 1)), 200])
        rows = {id(line): high - low for line, (low, high) in zip(fitted, edges, strict=True)}
        return [self._counted(line, rows[id(line)]) if id(line) in rows else line for line in lines]

    def _counted(self, line, n_rows):
        means = {"target_mean": self.rng.random(), "predicted_mean": self.rng.random()}
        mean_count = n_rows / 200 * (self.rng.random() if line.ramp else 1)
        return replace(line, n_rows=n_rows, weight=n_rows / 2, mean_count=mean_count, **means)

    def _number(self):
        if self.link.multiplies:
            return self.rng.choice([0.5, 0.82, 0.975, 1.04, 1.3, 2.0])
        return round(self.rng.gauss(0, 9), 2) or 1.0

    def _limits(self, number):
        ends = (number * 0.9, number * 1.1) if self.link.multiplies else (number - 1.5, number + 1.5)
        return None if number == self.link.neutral else tuple(round(end, 3) for end in ends)

    def _line(self, conditions, number=None, ramp=None, start=None):
        number, start = self._number() if number is None else number, self.link.neutral if start is None else start
        return Line(tuple(conditions), number, ramp, start, self.link, False, self._limits(number), self._limits(start))

    def _blank(self, condition):
        line = self._line([condition])
        return replace(line, averaged=True, limits=None) if self.rng.random() < 0.6 else line

    def _knots(self, column):
        if column.levels:
            return range(len(column.levels))
        if column.kind == "date":  # Further out, a double does not hold every microsecond of a slope.
            return sorted(moment for moment in DATES if abs(moment) < 2**53)
        return range(1, 24) if column.part else KNOTS

    def _bands(self, column):
        """Conditions that part the values, each with whether it holds the typical one. A few levels may be left out."""
        rng, typical = self.rng, self.typical[column]
        if column.splits_by_set:
            others = [code for code in range(len(column.levels)) if code != typical]
            codes = [int(typical), *rng.sample(others, max(len(others) - rng.choice([0, 0, 2]), 1))]
            cuts = sorted(rng.sample(range(1, len(codes)), rng.randint(1, min(4, len(codes) - 1))))
            groups = [frozenset(codes[low:high]) for low, high in pairwise([0, *cuts, len(codes)])]
            return [
                (Levels(column, group, False, False), typical in group) for group in rng.sample(groups, len(groups))
            ]
        pool = range(1, len(column.levels)) if column.ordered else _cuts(rng, column)
        cuts = sorted(map(float, rng.sample(pool, rng.randint(1, min(3, len(pool))))))
        spans = pairwise([-math.inf, *cuts, math.inf])
        return [(Range(column, low, high, False), low <= typical < high) for low, high in spans]

    def _single(self, column):
        shape = "bands" if column.levels else self.rng.choice(["bands", "slope", "curve", "curve"])
        if shape == "bands":
            bands = self._bands(column)
            yield from (self._line([band], self.link.neutral if is_typical else None) for band, is_typical in bands)
        elif shape == "slope":
            yield self._line([Range(column, -math.inf, math.inf, False)], ramp=self._slope(column))
        else:
            yield from self._curve(column)
        if not column.splits_by_set:
            yield self._blank(Range(column, math.inf, math.inf, True))
            return
        together = self.rng.random() < 0.5
        yield self._blank(Levels(column, frozenset().union(*(band.codes for band, _ in bands)), True, together))
        if not together:
            yield self._blank(Levels(column, frozenset(), False, True))

    def _slope(self, column):
        ramp, typical = _ramp(self.rng, column), self.typical[column]
        if not ramp.low <= typical <= ramp.high:  # A plain slope passes through the typical value.
            return replace(ramp, low=typical - 2 * ramp.per, high=typical + 3 * ramp.per, pivot=typical)
        return replace(ramp, pivot=typical)

    def _curve(self, column):
        """Stretches outward from the typical value, with cliffs between some, and perhaps a special code on top."""
        rng, typical = self.rng, self.typical[column]
        knots = sorted({typical, *map(float, rng.sample(self._knots(column), rng.randint(2, 4)))})
        top = 99_999_999.0 if column.kind == "numeric" and not column.part and rng.random() < 0.3 else math.inf
        lines = {}
        for side in ([x for x in reversed(knots) if x <= typical], [x for x in knots if x >= typical]):
            start = self.link.neutral
            for inner, outer in pairwise(side):
                low, high = sorted((inner, outer))
                span = Range(column, -math.inf if low == knots[0] else low, top if high == knots[-1] else high, False)
                start = self._number() if inner != typical and rng.random() < 0.25 else start
                number = start if rng.random() < 0.15 else self._number()
                ramp = Ramp(column, low, high, inner, outer - inner)
                lines[low] = self._line([span], number) if number == start else self._line([span], number, ramp, start)
                start = number
        yield from (lines[low] for low in sorted(lines))
        if top < math.inf:
            yield self._line([Range(column, top, math.inf, False)])

    def _pair(self, first, second):
        if not first.levels and self.rng.random() < 0.5:
            ramp = self._slope(first)
            for band, is_typical in self._bands(second):
                yield self._line([band], self.link.neutral) if is_typical else self._line([band], ramp=ramp)
            return
        sides = ([band for band, is_typical in self._bands(column) if not is_typical] for column in (first, second))
        yield from map(self._line, product(*sides))


def dated_models(zone):
    """A tree and a scorecard on two dates, one of them in `zone`, and on their parts."""
    kinds, names = ["date", "zoned"], ["day", "sold"]
    return random_model(3, 40, kinds, names, zone=zone), random_scorecard(3, 30, kinds, names, "identity", zone)


def large_scorecards(link="identity"):
    """By name, cards of 256 lines in the shapes that strain an export most."""
    kinds, names = [*KINDS, *KINDS], [f"column {place}" for place in range(2 * len(KINDS))]
    model = random_scorecard(0, 0, ["number"], ["x"], link)

    def one_table(column, conditions, blank):
        maker = _TableMaker(random.Random(0), [column], links.LINKS[link])
        lines = (*(maker._line([condition], ramp=ramp) for condition, ramp in conditions), maker._line([blank]))
        return replace(
            model, predictor=replace(model.predictor, columns=(column,), tables=(CardTable((column,), lines),))
        )

    x, label = Column("x", "numeric"), Column("x", "categorical", tuple(f"level {code:04}" for code in range(2000)))
    stretches = [(Range(x, a, b, False), Ramp(x, a, b, a, b - a)) for a, b in pairwise(n / 7 for n in range(256))]
    groups = [(Levels(label, frozenset(range(start, 2000, 255)), False, False), None) for start in range(255)]
    return {
        "many tables": random_scorecard(1, 256, kinds, names, link),
        "a table a line": random_scorecard(1, 256, kinds, names, link, format_2=True),
        "one long curve": one_table(x, stretches, Range(x, math.inf, math.inf, True)),
        "2,000 levels": one_table(label, groups, Levels(label, frozenset(range(2000)), True, True)),
    }


def part_model(name, zone):
    """A scorecard that predicts the code of one part of the date `x`, and 0 for a gap."""
    model = random_scorecard(0, 0, ["zoned" if zone else "date"], ["x"], "identity", zone or "UTC")
    column = next(column for column in model.columns if column.part and column.part.name == name)
    steps = [Levels(column, frozenset([code]), False, False) for code in range(len(column.levels))]
    steps = steps or [Range(column, float(hour), hour + 1.0, False) for hour in range(24)]
    lines = [Line((step,), float(code), None, 0.0, links.IDENTITY, n_rows=5) for code, step in enumerate(steps)]
    return replace(model, predictor=replace(model.predictor, base=0.0, tables=(CardTable((column,), tuple(lines)),)))


def calibrated(model, seed, exposure=None):
    """The model with a random calibration; given the name of an `exposure` column, as a model of rates."""
    rng, predictor = random.Random(seed), model.predictor
    is_tree = isinstance(predictor, Tree)
    low, high = (predictor.value.min(), predictor.value.max()) if is_tree else (predictor.floor, predictor.ceiling)
    edges = np.unique([rng.uniform(low, high) for _ in range(rng.randint(0, 4))])
    noise = np.array([rng.uniform(0.1, 4) for _ in range(len(predictor) if is_tree else 1)])
    scores = np.outer([rng.uniform(0.5, 2) for _ in range(len(edges) + 1)], np.linspace(0, 3, 50))
    dated = [place for place in predictor.used if predictor.columns[place].kind == "date"]
    horizon = Horizon(rng.choice(dated), float(rng.choice(DATES[:5]))) if dated and rng.random() < 0.8 else None
    widenings = [
        Widening(place, unseen, np.linspace(-rng.random(), rng.uniform(-0.1, 3), 21))
        for place in model.used_inputs
        for unseen in ([False, True] if model.columns[place].splits_by_set else [False])
        if rng.random() < 0.6
    ]
    floor, ceiling = rng.choice([(-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)])
    calibration = Calibration(
        *(noise, edges, scores, 2 * scores, 200, False, floor, ceiling),
        whole=rng.random() < 0.5,
        later=horizon and np.linspace(0, 20, 50)[None],
        widenings=tuple(widenings),
        credible_exposure=rng.choice([math.inf, 7.5]) if exposure else math.inf,
    )
    roles = RoleColumns(exposure=Column(exposure, "numeric") if exposure else None)
    return replace(model, calibration=calibration, horizon=horizon, roles=roles)


def _columns(rng, kinds, names, zone):
    kinds = kinds or rng.choices(list(KINDS), k=rng.randint(1, 5))
    names = names or rng.sample(NAMES, len(kinds))
    columns = [replace(KINDS[kind], name=name) for kind, name in zip(kinds, names, strict=True)]
    for place, column in enumerate(columns.copy()):
        if zone and column.kind == "date":
            columns[place], gaps = replace(column, zone=zone if column.zoned else None), column.has_gaps
            for name, levels in (("weekday", dates.WEEKDAYS), ("month", dates.MONTHS), ("hour", ())):
                kind, part = "categorical" if levels else "numeric", Part(place, name)
                columns.append(Column(f"{name} of {column.name}", kind, levels, has_gaps=gaps, part=part))
            columns[-1] = replace(columns[-1], whole=True)
    return tuple(columns)


def _condition(rng, column):
    missing, codes = rng.random() < 0.5, range(len(column.levels))
    if column.splits_by_set:
        chosen = rng.sample(codes, rng.randint(1, len(codes) // 2))
        return Levels(column, frozenset(chosen), rng.random() < 0.4, missing)
    if column.ordered:
        cut = float(rng.choice(codes[1:]))
        spans = [(-math.inf, cut), (cut, math.inf), (1.0, len(codes) - 1.0)]
        return Range(column, *rng.choice(spans), missing)
    if rng.random() < 0.1:
        return Range(column, math.inf if missing else -math.inf, math.inf, missing)
    low, high = sorted(map(float, rng.sample(_cuts(rng, column), 2)))
    return Range(column, *rng.choice([(low, high), (low, math.inf), (-math.inf, high)]), missing)


def _ramp(rng, column):
    if column.kind == "date":
        low, pivot, high = (float(day * dates.DAY) for day in (-400, rng.choice([0, 19_000]), 19_800))
        return Ramp(column, low, high, pivot, float(rng.choice([3650, 10_000]) * dates.DAY))
    low, high = (6.0, 20.0) if column.part else rng.choice([(-3.0, 1.0), (0.1, 0.43), (-0.5, 2.5)])
    return Ramp(column, low, high, rng.choice([low, round((low + high) / 2, 1)]), rng.choice([1.0, 1.0, 0.5, 10.0]))


def _cuts(rng, column):
    return range(1, 24) if column.part else DATES if column.kind == "date" else [*NUMBERS, rng.random()]


def _split(rng, columns):
    place = rng.randrange(len(columns))
    column, n_levels = columns[place], len(columns[place].levels)
    if rng.random() < 0.08:
        return place, math.inf, True, []
    missing_right = rng.random() < 0.5
    if column.splits_by_set:
        return (place, math.inf, missing_right, sorted(rng.sample(range(n_levels), rng.randint(1, n_levels // 2))))
    return place, rng.choice(range(1, n_levels) if column.ordered else _cuts(rng, column)), missing_right, []


def _formulas(rng, columns, value):
    numeric = [place for place, column in enumerate(columns) if column.kind == "numeric"]
    column = np.full((len(value), 3), -1)
    for terms in column:
        chosen = rng.sample(numeric, rng.randint(0, min(3, len(numeric))))
        terms[: len(chosen)] = chosen
    slope, low, width, fill = np.random.default_rng(rng.randrange(2**32)).normal(size=(4, *column.shape))
    slope, high = slope * (column >= 0), low + 3 * abs(width)
    return Formulas(column, slope, low.round(2), high, fill, value, value - 1, value + 2, abs(width))


def models(most_leaves=24):
    return st.builds(
        random_model,
        st.integers(0, 2**32),
        st.integers(1, most_leaves),
        linear=st.booleans(),
        shape=st.sampled_from(["random", "chain", "full"]),
        tuned=st.booleans(),
    )


def scorecards(most_lines=24):
    return st.builds(
        random_scorecard,
        st.integers(0, 2**32),
        st.integers(0, most_lines),
        format_2=st.sampled_from([False, False, True]),
    )


def thresholds(model, place):
    """Every value of a column at which the prediction or its interval may jump or bend."""
    predictor, horizon = model.predictor, model.horizon
    cuts = [horizon.after] if horizon and horizon.column == place else []
    if isinstance(predictor, Tree):
        cuts += predictor.threshold[predictor.column == place].tolist()
    else:
        lines = [line for table in predictor.tables for line in table.lines]
        spans = [each for line in lines for each in (*line.conditions, line.ramp)]
        spans = [each for each in spans if isinstance(each, (Range, Ramp)) and each.column == model.columns[place]]
        cuts += [end for each in spans for end in (each.low, each.high)]
    return sorted({cut for cut in cuts if math.isfinite(cut)})


def probes(model, count=80):
    """Rows with gaps, unseen levels, and values at and on either side of each threshold."""
    rng, pools = random.Random(count), []
    for place, column in enumerate(model.inputs):
        cuts = thresholds(model, place)
        if column.kind == "date":
            moments = [dates.to_datetime(cut, column.zoned) for cut in cuts or [0]]
            pool = [moment + timedelta(microseconds=step) for moment in moments for step in (-1, 0, 1)]
            if any(each.part and each.part.source == place for each in model.columns):
                pool += [moment.replace(tzinfo=UTC if column.zoned else None) for moment in _awkward_moments(rng)]
            if column.zone:  # Some exports know a zone's clock changes only up to 2099.
                pool = [moment for moment in pool if moment.year < 2100]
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
    rows = [
        {
            column.name: None if rng.random() < 0.15 else rng.choice(pool)
            for column, pool in zip(model.inputs, pools, strict=True)
        }
        for _ in range(count)
    ]
    return (
        [{**row, model.exposure.name: rng.choice([0.0, 0.25, 1.0, 37.5])} for row in rows] if model.exposure else rows
    )


def _awkward_moments(rng):
    """Hours, and their last microseconds, around leap days, the start of 1970 and clock changes."""
    days = [(1904, 2, 29), (1945, 4, 2), (1969, 12, 31), (2000, 2, 29), (2024, 3, 10), (2024, 3, 31), (2024, 10, 27)]
    hours = [datetime(*day) + timedelta(hours=rng.randint(-3, 26)) for day in [*days, (2061, 7, 31)] * 6]
    return [hour - timedelta(microseconds=rng.randint(0, 1)) for hour in hours]


def predictions(model, rows):
    return [predict(model, row).values.item() for row in rows]


def stump(column, threshold=math.inf, codes=(), missing_right=False):
    """One split, which predicts 0 on the left and 1 on the right."""
    model = random_model(0, 2, ["number"])
    tree = replace(
        model.predictor,
        columns=(column,),
        threshold=np.array([threshold, math.inf, math.inf]),
        missing_right=np.array([missing_right, False, False]),
        set_start=np.array([0, *[len(codes)] * 3]),
        set_codes=np.array(codes, np.int32),
        value=np.array([0.5, 0, 1]),
    )
    return replace(model, predictor=tree)
