"""A tuned fit on partitions has the columns, the folds and so the model of one in memory. No cluster is needed."""

from datetime import date
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from tables import splits

from plaintree import PlaintreeError, ScorecardRegressor, TreeRegressor
from plaintree.distributed.fit import fit_partitioned
from plaintree.distributed.frames import partitions_of
from plaintree.distributed.predict import score_partitions
from plaintree.explain.scores import score_rows
from plaintree.model.columns import Spelling
from plaintree.model.settings import Settings
from plaintree.table.examples import Given

N = 1500


def partitioned(frame, cuts=(0, 0, 0.01, 0.4, 0.4, 1)):
    ends = [int(cut * len(frame)) for cut in cuts]
    return dd.from_map(lambda i: frame.iloc[ends[i] : ends[i + 1]], range(len(ends) - 1), meta=frame.iloc[:0])


def fit(frame, estimator=TreeRegressor, roles=None, **parameters):
    weights = frame["w"] if "w" in frame.columns else None
    X = frame[[name for name in frame.columns if name not in ("y", "w")]]
    return estimator(**parameters).fit(X, frame["y"], weights, **roles or {})


def same_model(columns, roles=None, **parameters):
    """The model from partitions, once it is known to be the one from memory."""
    frame = pd.DataFrame(columns)
    here, there = (fit(each, roles=roles, **parameters) for each in (frame, partitioned(frame)))
    for name in ("columns", "target", "roles", "typical"):
        assert getattr(there.model_, name) == getattr(here.model_, name)
    assert there.tuning_.method == here.tuning_.method
    assert there.tuning_.chosen.score == pytest.approx(here.tuning_.chosen.score, abs=1e-6)
    assert there.predict(frame) == pytest.approx(here.predict(frame))
    if here.model_.positive is None:
        bounds = there.predict_interval(partitioned(frame)).compute().to_numpy()
        assert bounds == pytest.approx(here.predict_interval(frame))
    return there


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_rare_levels_are_counted_over_all_partitions(rng):
    town = np.array([f"lot {row}" for row in range(N)], object)
    town[::2], town[[1, 3, 101, 103, 1001]], town[[5, 105, 1003, 1005]] = "York", "Hull", "Ely"
    model = same_model({"town": town, "x": (x := rng.random(N)), "y": x + (town == "York") + rng.normal(0, 0.1, N)})
    assert (model.model_.columns[0].levels, model.model_.columns[0].has_other) == (("Hull", "York"), True)


def test_copies_in_different_partitions_are_held_out_together_and_keep_a_level_rare(rng):
    x = rng.random(300)
    records = pd.DataFrame({"name": [f"p{row}" for row in range(300)], "x": x, "y": x + rng.normal(0, 0.3, 300)})
    model = same_model(pd.concat([records] * 6, ignore_index=True))
    assert "equal rows" in model.tuning_.method
    assert model.model_.columns[0].levels == ()
    assert model.tuning_.chosen.score < 0.55


def test_date_parts_that_recur_only_across_partitions(rng):
    day = pd.date_range("1968-01-01", periods=N, tz="Europe/London")
    model = same_model({"day": day, "y": 5.0 * (day.day_of_week > 4) + 3 * (day.month == 2) + rng.normal(0, 0.3, N)})
    assert [column.name for column in model.model_.columns] == ["day", "weekday of day", "month of day"]
    assert model.tuning_.chosen.score > 0.95


def test_later_rows_are_scored_and_get_wider_intervals(rng):
    model = same_model({"day": pd.date_range("2020-01-01", periods=N), "y": rng.normal(size=N).cumsum()})
    assert model.tuning_.later.score < 0.5 < model.tuning_.chosen.score
    past, future = np.diff(model.predict_interval({"day": [date(2024, 1, 1), date(2030, 1, 1)]}))
    assert future > 2 * past


@pytest.mark.parametrize("roles", [{"groups": "customer"}, {"time": "t"}, {"groups": "customer", "time": "t"}], ids=str)
def test_groups_and_time(rng, roles):
    customer, x = rng.integers(100, size=N), rng.random(N)
    y = rng.normal(size=100)[customer] + 4 * x + rng.normal(0, 0.1, N)
    model = same_model({"customer": customer.astype(str), "t": rng.random(N), "x": x, "y": y}, roles)
    assert ("groups" in model.tuning_.method, "later" in model.tuning_.method) == ("groups" in roles, "time" in roles)


@pytest.mark.parametrize("estimator", [TreeRegressor, ScorecardRegressor])
def test_two_labels_of_which_a_partition_has_only_one(rng, estimator):
    x = np.sort(rng.random(N))
    model = same_model({"x": x, "y": np.where(rng.random(N) < x - 0.4, "gone", "kept")}, estimator=estimator)
    assert model.model_.positive == "gone"


@pytest.mark.parametrize("estimator", [TreeRegressor, ScorecardRegressor])
def test_exposure_and_weights(rng, estimator):
    x, years = rng.random(N), rng.uniform(0.1, 3, N) * (np.arange(N) > 20)
    frame = pd.DataFrame(
        {"x": x, "years": years, "w": rng.choice([0, 1, 2.0], N), "y": rng.poisson(years * (0.2 + 2 * x))}
    )
    model = same_model(frame, {"exposure": "years"}, estimator=estimator, criterion="poisson")
    parts = partitioned(frame)
    scores = score_partitions(model.model_, partitions_of(parts[["x"]], Given(parts.y, parts.w, parts.years))).as_dict()
    assert scores == pytest.approx(score_rows(model.model_, frame, Given(frame.y, frame.w)).as_dict())
    doubled = model.predict_interval(parts, exposure=2 * parts.years).compute()
    assert np.array_equal(doubled, model.predict_interval(frame, exposure=2 * years))


def test_an_extreme_row_is_named_by_its_place_in_the_whole_table(rng):
    x = rng.random(N)
    y = np.where(np.arange(N) == 1200, 1e6, 100 + 50 * (x > 0.5) + rng.normal(size=N))
    model = same_model({"x": x, "y": y, "w": 1.0 * (np.arange(N) % 7 > 0)})
    assert model.tuning_.extreme.row == 1200
    assert model.node(0).split.threshold == pytest.approx(0.5, abs=0.01)


def test_an_exact_interaction(rng):
    a, b = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (100, 1)).T
    assert same_model({"a": a, "b": b, "y": a ^ b}).get_n_leaves() == 4


def test_rare_events_have_possible_intervals_that_cover(rng):
    frame = pd.DataFrame({"x": rng.random(N), "y": 1.0 * (rng.random(N) < 0.05)})
    low, high = same_model(frame).predict_interval(frame).T
    assert low.min() >= 0 and high.max() <= 1 and frame.y.between(low, high).mean() >= 0.88


def test_a_group_of_zeros_and_the_fewest_rows(rng):
    shop = np.repeat(["closed", "open"], N // 2)
    columns = {"shop": shop, "x": rng.random(N), "y": rng.poisson(20, N) * (shop == "open")}
    model = same_model(columns, criterion="poisson")
    assert 0 < model.predict({"shop": "closed", "x": 0.5})[0] < 0.5
    assert min(rule.n_rows for rule in model.rules()) >= 5


def test_single_precision_and_a_partition_of_no_weight():
    frame = pd.DataFrame({"x": np.arange(300) / 10, "level": list("abc") * 100, "y": np.arange(300.0) % 7})
    frame["w"] = 1.0 * (frame.index >= 120)
    assert splits(fit(partitioned(frame.astype({"x": "f4"})), tune=False)) == splits(fit(frame, tune=False))


@pytest.mark.parametrize(
    "make", [lambda frame: dd.from_pandas(frame, npartitions=2), lambda frame: partitioned(frame, (0, 0.5, 1))]
)
@pytest.mark.parametrize(
    ("cells", "kind"),
    [([Decimal(i) for i in (9, 10, 11, 8)], "numeric"), ([date(2024, 1, i) for i in (9, 10, 11, 8)], "date")],
)
def test_objects_that_dask_turns_into_text(make, cells, kind):
    frame = pd.DataFrame({"x": cells, "code": pd.Series(list("1212"), dtype=object), "y": [1, 2, 4, 8]})
    with pytest.raises(PlaintreeError, match=r"Dask has turned .* 'x' into text.*`kinds`"):
        fit(make(frame), tune=False)
    assert splits(fit(make(frame), tune=False, kinds={"x": kind})) == splits(fit(frame, tune=False))
    with dask.config.set({"dataframe.convert-string": False}):
        assert splits(fit(make(frame), tune=False)) == splits(fit(frame, tune=False))


def test_spellings_are_kept():
    parts = partitioned(pd.DataFrame({"x": [1, 2], "years": [1, 2], "y": [3, 4]}))
    given = Given(parts.y, exposure="years", spellings={name: Spelling(unit=name) for name in ("x", "y", "years")})
    model = fit_partitioned(parts[["x", "years"]], given, Settings(tune=False))
    assert [column.spelling.unit for column in (model.columns[0], model.target, model.exposure)] == ["x", "y", "years"]


@pytest.mark.parametrize(
    ("change", "roles", "parameters", "message"),
    [
        ({"y": list("aabbcc")}, {}, {}, "3 labels .* classification"),
        ({"y": [1, 1, 1, 1, 0, 1]}, {}, {"criterion": "gamma"}, "partition 2: .* a zero in row 0"),
        ({"x": [1, 1, 1, -1, 1, 1]}, {"exposure": "x"}, {}, "partition 1: exposure 'x' is negative .* row 1"),
        ({"x": [1, 2, 3, 4, 5, None]}, {"groups": "x"}, {}, "partition 2: groups 'x' is missing .* row 1"),
        ({}, {"time": np.arange(6)}, {}, "time must be a Dask series"),
    ],
)
def test_refusals(change, roles, parameters, message):
    frame = pd.DataFrame({"x": range(6), "y": range(1, 7)} | change)
    with pytest.raises(PlaintreeError, match=message):
        fit(dd.from_pandas(frame, npartitions=3), roles=roles, **parameters)
