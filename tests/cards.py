"""Fit cards of tables without the tuner, and read them slowly, a row and a line at a time."""

import math
import operator
import pickle
from dataclasses import replace
from functools import reduce

import numpy as np

from plaintree.fit.source import LocalSource, Partition, Selection
from plaintree.model.conditions import Range
from plaintree.model.links import IDENTITY, LOGIT
from plaintree.model.settings import Settings
from plaintree.scorecard.search.path import Preparation
from plaintree.table.encode import encode_columns
from plaintree.table.encoded import Table
from plaintree.table.examples import Given, read_examples
from plaintree.table.frames import as_frame


class Rows:
    """Training rows, in so many partitions."""

    threads = 1

    def __init__(self, X, y, weights=None, exposure=None, parts=1, **settings):
        self.settings = settings = Settings(model="scorecard", **settings)
        examples = read_examples(as_frame(X), Given(y, weights, exposure), settings, 1)
        survey = examples.survey(settings)
        self.columns = survey.model_columns(settings)
        self.examples = examples = examples.coded_by(self.columns, survey.model_target(settings))
        self.problem = LocalSource(examples, settings).problem
        self.partitions = []
        for rows in np.array_split(np.arange(len(examples.y)), parts):
            weights = None if examples.weights is None else examples.weights[rows]
            part = replace(examples, table=examples.table.take(rows), y=examples.y[rows], weights=weights)
            self.partitions.append(Partition(part, int(rows[0])))

    def summed(self, summarise):
        if len(self.partitions) > 1:
            summarise = pickle.loads(pickle.dumps(summarise))
        return reduce(operator.add, map(summarise, self.partitions))

    def path(self, link=None, hold_out=None):
        preparation = Preparation.of(self)
        start = preparation.start(Selection(hold_out), link or self.problem.loss.link)
        return preparation.path(start, self.problem.min_rows)

    def card(self, link=None):
        path = self.path(link)
        return path.cut(path.largest)


def encoded(card, X):
    frame = as_frame(X)
    return Table(card.columns, encode_columns(frame, card.columns, card.used, True, 1), frame.n_rows)


def predict(card, X):
    return (card).predict(encoded(card, X)).values


def rows_of(table):
    """Each row as a dict of encoded values."""
    names = [column.name for column in table.columns]
    values = table.matrix(np.arange(table.n_rows, dtype=np.int32)).T.tolist()
    return [dict(zip(names, row, strict=True)) for row in values]


def meets(line, row):
    def met(condition):
        x = row[condition.column.name]
        if math.isnan(x):
            return condition.missing
        if isinstance(condition, Range):
            return condition.low <= x < condition.high
        return (x in condition.codes) != condition.negated

    return all(map(met, line.conditions))


def slow_effect(table, row):
    taken = [line for line in table.lines if meets(line, row)]
    assert len(taken) <= 1, "lines overlap"
    if not taken:
        return table.lines[0].link.neutral
    (line,) = taken
    if (ramp := line.ramp) is None:
        return line.number
    x = row[ramp.column.name]
    count = 0.0 if math.isnan(x) else (min(max(x, ramp.low), ramp.high) - ramp.pivot) / ramp.per
    if line.link == IDENTITY:
        return line.start + (line.number - line.start) * count
    return line.start * (line.number / line.start) ** count


def slow_prediction(card, row):
    combine = operator.add if card.link == IDENTITY else operator.mul
    total = reduce(combine, (slow_effect(table, row) for table in card.tables), card.base)
    return min(max(total / (1 + total) if card.link == LOGIT else total, card.floor), card.ceiling)


def table_of(card, *names):
    return next(table for table in card.tables if {column.name for column in table.columns} == set(names))


def mixed(seed, n_rows):
    """Inputs of every kind, and a signal with a curve, a cliff, a code, levels, gaps and two pairs."""
    rng = np.random.default_rng(seed)
    x, age, kind = rng.normal(size=n_rows), rng.integers(18, 80, n_rows), rng.choice(list("abcde"), n_rows)
    flag, days = rng.random(n_rows) < 0.4, rng.integers(700, size=n_rows)
    age[rng.random(n_rows) < 0.05] = 999
    gap = rng.random(n_rows) < 0.1
    signal = np.where(gap, 0.7, np.sin(1.5 * x) + 0.5 * x * (kind == "b")) + (age < 30) - 0.8 * (age == 999)
    signal += 0.6 * (kind == "a") + 0.8 * flag * (kind >= "d") + days / 700
    dates = np.datetime64("2020-01-01") + days.astype("m8[D]")
    return {"x": np.where(gap, np.nan, x), "age": age, "kind": kind, "flag": flag, "day": dates}, signal, rng
