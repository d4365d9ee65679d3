"""On a real cluster of two worker processes, the tree is the in-memory tree."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from tables import random_table, splits

from plaintree import PlaintreeError, TreeRegressor
from plaintree.distributed.fit import fit_partitions
from plaintree.distributed.frames import partitions_of
from plaintree.model.settings import Settings
from plaintree.table.examples import Given


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("workers"))
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        yield connected


def shop(n, seed=0):
    """Sorted by region, so that most levels, and all values of `late`, are in only some partitions."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "region": np.sort(rng.choice([f"r{i:02}" for i in range(30)], n)),
            "area": rng.lognormal(4, 1, n),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(40, 10, n)),
            "late": np.where(np.arange(n) > 0.7 * n, rng.random(n), np.nan),
            "day": pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(np.arange(n), "h"),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], n), ["S", "M", "L"], ordered=True),
            "open": rng.random(n) < 0.5,
        }
    )
    signal = (
        np.log(frame.area) + frame.region.str[-1].astype(int) % 3 + frame.late.fillna(0) + frame["size"].cat.codes / 2
    )
    return frame.assign(y=rng.poisson(np.exp(signal / 2 + frame.open / 9)).astype(float), w=rng.choice([0, 0.5, 3], n))


def partitioned(frame, cuts=(0, 0, 0.01, 0.3, 0.3, 0.65, 1, 1)):
    ends = [int(cut * len(frame)) for cut in cuts]
    return dd.from_map(lambda i: frame.iloc[ends[i] : ends[i + 1]], range(len(ends) - 1), meta=frame.iloc[:0])


def fit(frame, weighted=False, **parameters):
    return TreeRegressor(**parameters).fit(frame.drop(columns=["y", "w"]), frame.y, frame.w if weighted else None)


@pytest.mark.parametrize(
    "parameters",
    [
        {"max_depth": 7},
        {"max_depth": 13, "weighted": True},
        {"max_leaf_nodes": 20, "criterion": "poisson", "category_splits": "one"},
        {"max_leaf_nodes": 700, "min_samples_leaf": 5},
        {"max_depth": 5, "monotonic_cst": {"area": 1, "age": -1}},
        {"max_leaf_nodes": 5, "leaf_model": "linear", "weighted": True},
    ],
    ids=lambda parameters: "-".join(parameters),
)
def test_the_tree_is_the_in_memory_tree(client, parameters):
    frame = shop(30_000)
    here, there = (fit(each, tune=False, **parameters) for each in (frame, partitioned(frame)))
    assert splits(there) == splits(here)
    assert there.model_.predictor.columns == here.model_.predictor.columns
    assert np.allclose(there.predict(frame), here.predict(frame), rtol=1e-12)


def test_a_worker_restarted_in_mid_fit(client):
    frame, restarts = shop(200_000).drop(columns="w"), []

    def restart_once(share):
        if share > 0.3 and not restarts:
            restarts.append(client.restart_workers([next(iter(client.nthreads()))]))

    parts = partitioned(frame)
    rows = partitions_of(parts.drop(columns="y"), Given(parts.y))
    there = TreeRegressor()._adopt(fit_partitions(rows, Settings(max_depth=6, tune=False), restart_once))
    assert list(restarts[0].values()) == ["OK"]
    assert splits(there) == splits(TreeRegressor(max_depth=6, tune=False).fit(frame.drop(columns="y"), frame.y))


@pytest.mark.parametrize("parameters", [{}, {"leaf_model": "linear", "max_leaf_nodes": 6}])
def test_tuning_with_intervals(client, parameters):
    frame, new = shop(30_000), shop(30_000, seed=1)
    model = fit(partitioned(frame), **parameters)
    assert "hold-out" in model.tuning_.method
    assert model.score(new, new.y) == pytest.approx(fit(frame, **parameters).score(new, new.y), abs=1e-3)
    bounds = model.predict_interval(partitioned(new)).compute()
    assert 0.88 < new.y.between(bounds.lower, bounds.upper).mean() < 0.94  # Whole bounds on counts hold a little more.


@pytest.mark.parametrize("seed", range(8))
def test_random_tables_on_the_local_scheduler(seed):
    X, y, weights, kinds = random_table(seed, 6000)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y, w=1.0 if weights is None else weights)
    parts = partitioned(frame, [0, *np.sort(np.random.default_rng(seed).random(12)), 1])
    assert splits(fit(parts, True, tune=False, kinds=kinds, max_depth=6)) == splits(
        fit(frame, True, tune=False, kinds=kinds, max_depth=6)
    )


def test_predict_is_lazy_and_keeps_the_partitions():
    frame = shop(2000)
    model, parts = fit(frame, max_depth=4), dd.from_pandas(frame, npartitions=5)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        lazy = model.predict(parts)
    assert lazy.divisions == parts.divisions
    assert np.array_equal(lazy.compute(), model.predict(frame))
    assert np.array_equal(model.apply(parts).compute(), model.apply(frame))
    assert model.accuracy(parts, parts.y) == model.accuracy(frame, frame.y)
    assert model.score(parts, parts.y) == pytest.approx(model.score(frame, frame.y))
    with pytest.raises(PlaintreeError, match="'area'"):
        model.predict(parts.drop(columns="area"))


def test_refusals():
    frame = shop(100)
    with pytest.raises(PlaintreeError, match=r"absolute_error.*Dask"):
        fit(partitioned(frame), criterion="absolute_error")
    with pytest.raises(PlaintreeError, match="y must be a Dask series"):
        TreeRegressor().fit(partitioned(frame), frame.y.to_numpy())
    with pytest.raises(PlaintreeError, match="no rows"):
        fit(partitioned(frame.iloc[:0]))
    frame.loc[70, "area"] = np.inf
    with pytest.raises(PlaintreeError, match=r"partition 5: Row 5 .*'area'"):
        fit(partitioned(frame))


@pytest.mark.parametrize("persisted", [False, True])
def test_rows_are_paired_by_position_where_partitions_repeat_the_index(tmp_path, persisted):
    frame = pd.DataFrame({"a": np.arange(300.0), "y": np.arange(300.0) // 50, "w": 1 + np.arange(300) % 7})
    for part in range(3):
        frame[100 * part : 100 * (part + 1)].to_csv(tmp_path / f"{part}.csv", index=False)
    parts = dd.read_csv(tmp_path / "*.csv")
    given = dask.persist(parts[["a"]], parts.y, parts.w) if persisted else (parts[["a"]], parts.y, parts.w)
    model = TreeRegressor(tune=False).fit(*given)
    assert splits(model) == splits(TreeRegressor(tune=False).fit(frame[["a"]], frame.y, frame.w))
    assert model.score(*given) == 1
    with pytest.raises(PlaintreeError, match="100 rows, but that of y has"):
        model.fit(given[0], parts.y[parts.y > 0])


def test_a_table_of_counts_is_fitted_as_in_memory():
    frame = pd.DataFrame({"dose": [1, 2, 3] * 2, "cured": [True] * 3 + [False] * 3, "n": [20, 50, 90, 80, 50, 10]})
    parts = dd.from_pandas(frame, npartitions=2)
    found = TreeRegressor().fit(parts[["dose", "n"]], parts.cured, "n")
    assert found.to_text() == TreeRegressor().fit(frame[["dose", "n"]], frame.cured, "n").to_text()
    assert found.get_n_leaves() == 3
