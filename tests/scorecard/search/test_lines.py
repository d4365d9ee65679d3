"""What a fitted scorecard finds, and what holds of every one."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import random_table

from plaintree import ScorecardRegressor
from plaintree.model.conditions import Range
from plaintree.scorecard.search import path


def fitted(X, y, exposure=None, **parameters):
    return ScorecardRegressor(**parameters).fit(X, y, exposure=exposure)


def premises(model):
    return [line.premise() for line in model.lines()]


def test_a_scorecard_without_noise_is_recovered_in_its_own_numbers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"area": rng.integers(30, 200, 3000), "town": rng.choice(list("abcde"), 3000)})
    X["age"] = rng.random(3000).round(3)
    y = 1000 + 25 * X.area + 700 * X.town.isin(["b", "e"]) - 400 * (X.age >= 0.637)
    model = fitted(X, y)
    found = {line.premise(): line.slope or line.value for line in model.lines()}
    assert found == {"always": 25, "town in {b, e}": 700, "age >= 0.637": -400}
    assert model.predict(X) == pytest.approx(y.to_numpy())


@pytest.mark.parametrize("seed", range(3))
def test_an_effect_that_only_a_pair_of_columns_shows(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((6000, 8))
    y = ((X[:, 2] > 0.47) ^ (X[:, 5] > 0.52)) + rng.normal(0, 0.1, 6000)
    model = fitted(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.94 and len(model.lines()) <= 4


def test_noise_gets_no_lines():
    rngs = map(np.random.default_rng, range(10))
    assert sum(bool(fitted(rng.random((500, 5)), rng.lognormal(size=500)).lines()) for rng in rngs) <= 1


@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e12), (-1e6, 1e15)])
def test_the_units_of_targets_and_columns_do_not_matter(scale, offset):
    rng = np.random.default_rng(0)
    X = rng.random((600, 2))
    y = 3 * X[:, 0] + (X[:, 1] > 0.5) + rng.normal(0, 0.1, 600)
    model = fitted(X * scale + offset, y * scale + offset)
    assert np.std((model.predict(X * scale + offset) - offset) / scale - y) < 0.13


def test_a_stray_value_in_a_column_does_not_bend_its_slope():
    rng = np.random.default_rng(0)
    x = rng.uniform(20, 80, 500)
    y = 2 * x + rng.normal(size=500)
    x[0] = 1e9
    assert fitted(x[:, None], y).lines()[0].slope == pytest.approx(2, rel=0.05)


def test_a_slope_counts_from_a_typical_value_even_if_a_few_gaps_are_unlike_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 2000)
    y = x + rng.normal(size=2000)
    x[:12], y[:12] = np.nan, 100
    slope, gaps = fitted(pd.DataFrame({"x": x}), y).lines()
    assert (slope.ramp.pivot, gaps.premise()) == (50, "x is missing")


def test_an_exact_fit_of_a_tiny_table_is_one_line():
    x = np.random.default_rng(0).random((12, 1))
    assert [line.slope for line in fitted(x, 3 * x[:, 0] + 1).lines()] == pytest.approx([3])


def test_rare_events_find_their_step():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(20_000), "z": rng.random(20_000)})
    assert premises(fitted(X, rng.random(20_000) < np.where(X.x >= 0.9, 0.04, 0.002))) == ["x >= 0.9"]


def test_many_levels_are_told_apart_and_a_label_of_noise_is_left_out():
    rng = np.random.default_rng(0)
    shop, label = rng.integers(300, size=(2, 12_000))
    X, y = (
        pd.DataFrame({"shop": shop, "label": label}).astype(str),
        rng.normal(size=300)[shop] + rng.normal(0, 0.5, 12_000),
    )
    model = fitted(X[:9000], y[:9000], max_lines=6)
    assert model.score(X[9000:], y[9000:]) > 0.74 and model.feature_importances_[1] == 0


def test_a_group_of_zeros_stays_just_above_zero():
    X = pd.DataFrame({"shop": ["closed"] * 500 + ["open"] * 500})
    y = np.r_[np.zeros(500), np.random.default_rng(0).poisson(20, 500)]
    closed, opened = fitted(X, y, criterion="poisson").predict(X[499:501])
    assert 0 < closed < 0.5 and 19.5 < opened < 20.5


def test_labels_that_a_column_parts_exactly_get_finite_odds():
    x = np.arange(200.0)[:, None]
    low, high = fitted(x, x[:, 0] >= 120).predict(x[[0, -1]])
    assert 0 < low < 0.02 and 0.98 < high < 1


def test_a_table_of_totals_gives_the_tariff_of_the_rows_behind_it():
    rng = np.random.default_rng(0)
    cells = pd.MultiIndex.from_product([list("abcd")] * 3, names=["district", "car", "age"]).to_frame(index=False)
    rate = 0.1 * np.where(cells.car > "b", 1.5, 1) * np.where(cells.age == "a", 1.8, 1)
    holders = rng.integers(20, 2000, 64)
    claims = rng.poisson(rate * holders)
    predicted = fitted(cells, claims, holders, criterion="poisson").predict(cells)
    assert predicted == pytest.approx(rate, rel=0.1)
    assert predicted @ holders == pytest.approx(claims.sum(), rel=0.005)


def test_lines_come_from_a_sample_and_amounts_from_all_rows(monkeypatch):
    monkeypatch.setattr(path, "MOST_ROWS", 300)
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=20_000)
    y = 10 * x + rng.normal(0, 5, 20_000)
    (line,) = fitted(x[:, None], y).lines()
    assert abs(line.value) == pytest.approx(y[x == 1].mean() - y[x == 0].mean(), abs=0.06) and line.n_rows > 9000


def test_thresholds_and_knots_keep_to_multiples():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"pay": rng.uniform(0, 1000, 4000), "age": rng.uniform(18, 80, 4000)})
    y = 5 * (X.pay > 413) + (X.age - 42).clip(0) / 10 + rng.normal(0, 0.3, 4000)
    lines = fitted(X, y, round_to={"pay": 5, "age": 10}).lines()
    for line in lines:
        for part in (*line.conditions, *[line.ramp] * bool(line.ramp)):
            step = {"pay": 5, "age": 10}[part.column.name]
            assert all(end % step == 0 for end in (part.low, part.high) if math.isfinite(end))
    assert {"pay < 415", "pay >= 415"} & {line.premise() for line in lines}


def test_dates_get_round_thresholds_and_slopes_by_the_day():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=900)})
    y = np.arange(900) / 10 + 40 * (X.day >= "2022-03-17") + rng.normal(size=900)
    model = fitted(X, y)
    assert premises(model) == ["always", "day >= 2022-03-17"] or premises(model) == ["always", "day < 2022-03-17"]
    assert model.lines()[0].number == pytest.approx(0.1, abs=0.002)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 7, 40, 400]), st.booleans(), st.booleans())
def test_every_limit_holds(seed, n_rows, counts, slopes):
    X, y, weights, kinds = random_table(seed, n_rows, counts=counts)
    rng = np.random.default_rng(seed)
    most, depth, fewest = rng.integers(1, 12), rng.integers(1, 4), rng.choice([1, 5, 30])
    directions = [int(rng.integers(-1, 2)) * (kind == "N") for kind in kinds]
    limits = {"max_lines": most, "max_depth": depth, "min_samples_leaf": fewest, "monotonic_cst": directions}
    criterion = "poisson" if counts else "squared_error"
    model = ScorecardRegressor(kinds=kinds, slopes=slopes, criterion=criterion, **limits).fit(X, y, weights)
    lines = model.lines()
    assert len({(line.conditions, line.ramp) for line in lines}) == len(lines) <= most
    for line in lines:
        assert len(line.conditions) + bool(line.ramp) == len(line.columns) <= depth
        assert fewest <= line.n_rows <= (n_rows if line.ramp else n_rows - fewest)
        assert not line.ramp or (slopes and line.ramp.low <= line.ramp.pivot <= line.ramp.high)
        for each in line.conditions:
            if isinstance(each, Range) and each.column.whole:
                assert all(end % 1 == 0 for end in (each.low, each.high) if math.isfinite(end))
    assert np.isfinite(model.predict(X)).all()
    for place in np.flatnonzero(directions):
        values = np.sort(np.r_[X[:, place][~np.isnan(X[:, place])][:40], -1e12, 1e12])
        rows = rng.permuted(X, axis=0)[:20].repeat(len(values), axis=0)
        rows[:, place] = np.resize(values, len(rows))
        assert (np.diff(model.predict(rows).reshape(-1, len(values))) * directions[place] >= 0).all()


def test_a_constraint_that_the_data_obeys_costs_nothing():
    rng = np.random.default_rng(0)
    X = rng.random((3000, 3))
    y = X[:, 0] * (1 + (X[:, 2] > 0.5)) - (X[:, 1] > 0.3) + rng.normal(0, 0.1, 3000)
    assert fitted(X, y, monotonic_cst=[1, -1, 0]).score(X, y) > fitted(X, y).score(X, y) - 0.003


def test_lines_that_share_a_condition_stand_together_under_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"town": rng.choice(list("abc"), 4000), "garage": rng.integers(4, size=4000), "age": rng.random(4000)}
    )
    y = (X.town == "a") * (20 + 9 * (X.garage >= 3) - 7 * X.age) + rng.normal(0, 0.3, 4000)
    assert sorted(premises(fitted(X, y))) == ["town = a", "town = a", "town = a AND garage >= 3"]


def test_threads_do_not_change_the_result():
    X, y, weights, kinds = random_table(3, 3000)
    one, two = (ScorecardRegressor(kinds=kinds, n_jobs=threads, max_lines=8).fit(X, y, weights) for threads in (1, 2))
    assert one.to_text() == two.to_text()
