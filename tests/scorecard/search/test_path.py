import numpy as np
import polars as pl
import pytest
from cards import Rows, meets, mixed, predict, rows_of, slow_effect, table_of
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from plaintree.fit.source import HoldOut, Selection
from plaintree.fit.tune.held import HeldRows
from plaintree.model.links import IDENTITY, LOG
from plaintree.scorecard.search.path import Preparation

KINDS = ["add", "multiply", "poisson", "gamma", "tweedie", "yes/no"]


def problem(kind, seed, n_rows, weighted=False, **parameters):
    X, signal, rng = mixed(seed, n_rows)
    y = {
        "add": signal + rng.normal(0, 0.3, n_rows),
        "multiply": np.exp(signal + rng.normal(0, 0.2, n_rows)),
        "poisson": rng.poisson(np.exp(signal)) + (np.arange(n_rows) == 0),
        "gamma": rng.gamma(4, np.exp(signal)),
        "tweedie": rng.gamma(rng.poisson(np.exp(signal)) + (np.arange(n_rows) == 0), 10.0),
        "yes/no": (rng.logistic(size=n_rows) < 2 * signal - 2) & (np.arange(n_rows) > 0) | (np.arange(n_rows) == 1),
    }[kind]
    criterion = kind if kind in ("poisson", "gamma", "tweedie") else "squared_error"
    rows = Rows(X, y, rng.uniform(0.5, 3, n_rows) if weighted else None, criterion=criterion, **parameters)
    return rows, LOG if kind == "multiply" else None


@settings(max_examples=40)
@given(
    st.sampled_from(KINDS),
    st.integers(0, 1000),
    st.sampled_from([2, 3, 9, 30, 200, 900]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([0, 1, 5, 12, 256]),
    st.sampled_from([None, 1, 60]),
)
def test_every_card_keeps_its_promises(kind, seed, n_rows, weighted, slopes, most, fewest):
    rows, link = problem(kind, seed, n_rows, weighted, slopes=slopes, max_lines=most, min_samples_leaf=fewest)
    card, examples = rows.card(link), rows.examples
    each_row, typical = rows_of(examples.table), dict(zip(card.places, card.typical, strict=True))
    weights = np.ones(n_rows) if examples.weights is None else examples.weights
    predictions = (card).predict(examples.table).values
    assert card.size <= most
    assert abs(weights @ (predictions - examples.y)) <= 0.005 * (weights @ np.abs(examples.y))
    assert len({frozenset(column.name for column in table.columns) for table in card.tables}) == len(card.tables)
    for table in card.tables:
        for row in each_row[:40]:
            for column in table.columns:
                assert slow_effect(table, row | {column.name: typical[column.name]}) == card.link.neutral
        for line in table.lines:
            met = np.array([meets(line, row) for row in each_row])
            assert line.n_rows == met.sum()
            assert slopes or line.ramp is None
            if line.is_counted:
                assert line.n_rows >= max(rows.problem.min_rows, 20 * (len(table.columns) - 1))
                assert line.limits[0] <= line.number <= line.limits[1]
                assert line.target_mean == pytest.approx(np.average(examples.y[met], weights=weights[met]))
                assert line.predicted_mean == pytest.approx(np.average(predictions[met], weights=weights[met]))


@pytest.mark.parametrize("kind", KINDS)
def test_the_loss_at_each_size_is_that_of_its_draft(kind):
    rows, link = problem(kind, 0, 2500, weighted=True)
    hold_out = HoldOut("row", 0, (0.0, 0.2))
    path, held, units = rows.path(link, hold_out), hold_out.held(rows.partitions[0]), rows.problem.units
    sizes = np.arange(path.largest + 1)
    assert path.largest > 8
    for size, loss in zip(
        sizes, path.losses(HeldRows.of(hold_out, rows.problem, rows.partitions[0]), sizes), strict=True
    ):
        predictions = (draft := path.draft(size)).predict(rows.examples.table).values
        losses = rows.problem.loss.row_losses(rows.examples.y / units.y, predictions / units.y)
        assert draft.size <= size
        assert loss == pytest.approx(losses[held] @ units.scale_weights(rows.examples.weights)[held], rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_partitions_make_no_difference(kind):
    cards = []
    for parts in (1, 7):
        rows, link = problem(kind, 3, 3000, weighted=True, parts=parts)
        cards.append((rows.card(link)).predict(rows.examples.table).values)
    np.testing.assert_array_equal(*cards)


def test_held_out_targets_are_never_read():
    X, signal, rng = mixed(0, 1500)
    y, hold_out = signal + rng.normal(0, 0.3, 1500), HoldOut("row", 0, (0.0, 0.2))
    held, shuffled = hold_out.held(Rows(X, y).partitions[0]), y.copy()
    shuffled[held] = rng.permutation(y[held])
    np.testing.assert_array_equal(*(predict(Rows(X, each).path(None, hold_out).cut(30), X) for each in (y, shuffled)))


@pytest.mark.parametrize("scale", [1.0, 1e150, 1e-150])
def test_an_exact_formula_is_found(scale):
    rng = np.random.default_rng(0)
    X = {"x": rng.integers(0, 101, 500), "kind": rng.choice(list("abc"), 500), "noise": rng.random(500)}
    y = scale * (2 * X["x"] + 30 * (X["kind"] == "b") + 7)
    card = Rows(X | {"same": np.ones(500), "empty": np.full(500, np.nan)}, y).card()
    assert card.size <= 3
    assert_allclose(predict(card, X), y, rtol=1e-4)


def test_a_cliff_stays_a_cliff_and_a_code_keeps_its_value():
    rng = np.random.default_rng(0)
    x = rng.integers(100, size=8000)
    x[:300] = -9
    card = Rows({"x": x}, x / 50 + 3 * (x >= 37) + 5 * (x == -9) + rng.normal(0, 0.3, 8000)).card()
    assert_allclose(predict(card, {"x": [-9, 0, 36, 37, 99]}), [4.82, 0, 0.72, 3.74, 4.98], atol=0.12)


def test_one_wild_row_makes_no_cliff():
    rng = np.random.default_rng(0)
    x = rng.random(3000)
    y = x + rng.normal(0, 0.1, 3000)
    y[x.argsort()[900]] += 8
    assert np.abs(predict(Rows({"x": x}, y).card(), {"x": x}) - x).max() < 0.1


def test_a_blank_gets_the_average():
    rng = np.random.default_rng(0)
    X = {"x": rng.exponential(size=2000), "kind": rng.choice(list("abc"), 2000, p=[0.6, 0.3, 0.1])}
    y = 3 * X["x"] + 10 * (X["kind"] == "c") + rng.normal(size=2000)
    card = Rows(X, y).card()
    assert_allclose(predict(card, {"x": [np.nan, np.nan], "kind": ["z", None]}), y.mean(), atol=0.1)


@settings(max_examples=15)
@given(st.sampled_from(KINDS), st.integers(0, 1000), st.sampled_from([-1, 1]), st.booleans(), st.integers(2, 40))
def test_monotone_constraints_hold_after_rounding(kind, seed, direction, slopes, size):
    rows, link = problem(kind, seed, 1200, slopes=slopes, monotonic_cst={"x": direction, "age": -direction})
    card = rows.path(link).cut(size)
    for row in range(8):
        fixed = {name: values[[row] * 300] for name, values in mixed(seed, 8)[0].items()}
        for name, values, sign in (("x", np.linspace(-5, 5, 300), 1), ("age", np.geomspace(10, 2000, 300), -1)):
            assert (sign * direction * np.diff(predict(card, fixed | {name: values})) >= -1e-12).all()


def test_knots_are_multiples_of_round_to_and_depth_one_has_no_pairs():
    card = problem("add", 0, 3000, round_to={"x": 0.25}, max_depth=1)[0].card()
    assert all(len(table.columns) == 1 for table in card.tables)
    lines = table_of(card, "x").lines
    marks = [end for line in lines for end in (line.conditions[0].low, line.conditions[0].high) if np.isfinite(end)]
    marks += [mark for line in lines if line.ramp for mark in (line.ramp.low, line.ramp.high, line.ramp.pivot)]
    assert len(marks) > 6 and all(mark % 0.25 == 0 for mark in marks)


def test_an_ordered_column_gets_bands():
    rng, grades = np.random.default_rng(0), ["poor", "fair", "good", "fine", "best"]
    codes = rng.integers(5, size=1000)
    X = pl.DataFrame({"grade": pl.Series(np.array(grades)[codes], dtype=pl.Enum(grades))})
    card = Rows(X, 4.0 * (codes >= 3) + rng.normal(0, 0.01, 1000)).path().cut(1)
    assert [str(line.conditions[0]) for line in card.tables[0].lines[:2]] == ["grade < fine", "grade >= fine"]


def test_the_scale_of_the_weights_does_not_matter():
    X, signal, rng = mixed(0, 1500)
    y, weights = rng.logistic(size=1500) < 2 * signal - 2, rng.uniform(1, 5, 1500)
    assert_allclose(*(predict(Rows(X, y, weights * scale).card(), X) for scale in (1, 3e7)))


def test_outcomes_counted_by_cell_are_evidence():
    cells = {"age": np.arange(20, 70, 10).repeat(4), "area": np.array(list("abcd") * 5)}
    truth = 1 / (1 + np.exp(2 - 0.03 * (cells["age"] - 40) - 0.8 * (cells["area"] == "a")))
    events = np.random.default_rng(0).binomial(5000, truth)
    X = {name: np.tile(values, 2) for name, values in cells.items()}
    card = Rows(X, np.arange(40) < 20, np.r_[events, 5000 - events], positive=True).card()
    assert_allclose(predict(card, cells), truth, atol=0.02)


def test_separated_outcomes_stay_finite():
    x = np.linspace(0, 1, 2000)
    found = predict(Rows({"x": x}, x > 0.6).card(), {"x": x})
    assert 0 < found.min() < 0.01 and 0.99 < found.max() < 1
    card = Rows({"shop": ["shut"] * 500 + ["open"] * 600}, [0.0] * 500 + [20.0] * 600, criterion="tweedie").card()
    shut, opened = predict(card, {"shop": ["shut", "open"]})
    assert 1e-6 < shut < 0.5 and opened == pytest.approx(20, rel=0.02)


def test_a_twin_that_only_cancels_is_dropped_and_a_true_difference_is_kept():
    rng = np.random.default_rng(0)
    a = rng.normal(size=20_000)
    X = {"a": a, "b": a + rng.normal(0, 0.03, 20_000)}
    noise = rng.normal(0, 0.1, 20_000)
    assert len(Rows(X, 2 * a - 0.7 * X["b"] + noise).card().tables) == 1
    y = 30 * (a - X["b"]) + noise
    assert np.var(predict(Rows(X, y).card(), X) - y) < 0.05 * y.var()


def test_many_levels_are_grouped():
    rng = np.random.default_rng(0)
    level, truth = rng.integers(600, size=20_000), rng.normal(size=600)
    card = Rows({"level": level.astype(str)}, truth[level] + rng.normal(size=20_000)).card()
    assert np.var(predict(card, {"level": np.arange(600).astype(str)}) - truth) < 0.08


def test_the_link_is_the_one_that_made_the_targets():
    X, signal, rng = mixed(0, 2000)
    for link, y in ((IDENTITY, 5 + signal), (LOG, np.exp(signal))):
        rows = Rows(X, np.abs(y + rng.normal(0, 0.1, 2000)))
        assert Preparation.of(rows).better_start(Selection()).objective.link == link


def test_the_columns_of_a_pair_have_tables_even_if_neutral():
    rng = np.random.default_rng(0)
    X = {"x": rng.uniform(0, 10, 3000), "kind": rng.choice(["a", "b"], 3000, p=[0.7, 0.3])}
    card = Rows(X, (X["x"] - 5) * (X["kind"] == "b") + rng.normal(0, 0.1, 3000)).path().cut(1)
    assert card.size == 1 and len(card.tables[0].columns) == 2
    for name in X:
        assert all(line.is_neutral for line in table_of(card, name).lines)
        assert sum(line.n_rows for line in table_of(card, name).lines) == 3000


def test_a_straight_line_is_one_line():
    sizes = []
    for rng in map(np.random.default_rng, range(20)):
        x = rng.uniform(0, 10, 2000)
        sizes.append(Rows({"x": x}, 0.3 * x + rng.normal(size=2000)).card().size)
    assert sizes.count(1) >= 15, sizes


@pytest.mark.parametrize("link", [IDENTITY, LOG])
def test_nothing_to_learn_gives_the_base(link):
    X = mixed(0, 200)[0]
    assert (Rows(X, np.full(200, 3.25)).card(link).tables, Rows(X, np.full(200, 3.25)).card(link).base) == ((), 3.25)
    card = Rows({"same": np.ones(50), "empty": np.full(50, np.nan)}, np.arange(50.0)).card(link)
    assert (card.tables, card.base) == ((), 24.5)


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_inputs_of_any_size(scale):
    rng = np.random.default_rng(0)
    x = rng.random(1000)
    found = predict(Rows({"x": x * scale}, x**2 + rng.normal(0, 0.01, 1000)).card(), {"x": x * scale})
    assert_allclose(found, x**2, atol=0.02)
