"""Depth-8 fits of Parquet on two Dask workers of 1.5 GB each: growth, memory, traffic, and the peers.

python benchmarks/cluster.py [ROWS] [FOLDER]    ROWS is 50,000,000; FOLDER keeps the files for another run.
"""

import logging
import pickle
import resource
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import data
from distributed import Client

from plaintree import TreeRegressor
from plaintree.distributed.cluster import Cluster
from plaintree.distributed.rows import PartitionedRows
from plaintree.tree.grow.records import depths
from plaintree.tree.grow.rounds.contested import FETCHED

FILE_ROWS = 500_000


def write(path, seed):
    if not path.exists():
        X, y = data.mixed(FILE_ROWS, seed=seed)
        X.assign(y=y).to_parquet(path)
    return str(path)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def plaintree(client, X, y):
    TreeRegressor(max_depth=8, tune=False).fit(X, y)


def lightgbm(client, X, y):
    from lightgbm import DaskLGBMRegressor

    settings = {"max_depth": 8, "num_leaves": 256, "min_child_samples": 1, "learning_rate": 1, "verbose": -1}
    DaskLGBMRegressor(n_estimators=1, client=client, **settings).fit(X, y)


def xgboost(client, X, y):
    from xgboost import dask

    rows = dask.DaskQuantileDMatrix(client, X, y, enable_categorical=True)
    dask.train(client, {"max_depth": 8, "eta": 1, "lambda": 0}, rows, num_boost_round=1)


def timed(fit, client, files):
    start = time.perf_counter()
    frame = dd.read_parquet(files)
    if fit is not plaintree:  # The peers need the table in memory, and the same levels in every partition.
        frame = frame.astype(dict(data.mixed(10)[0].select_dtypes("category").dtypes)).persist()
    fit(client, frame.drop(columns="y"), frame.y)
    return time.perf_counter() - start


def traffic(client, files):
    """For each level: the rounds, and the bytes sent to and received from one worker."""
    rounds, sent, received, now = Counter(), Counter(), Counter(), ["setup"]
    run, get = PartitionedRows._run, Cluster.get

    def counted_run(rows, task, *arguments):
        nodes = next(each.nodes for each in arguments if hasattr(each, "nodes"))
        now[0] = int(depths(nodes["number"]).max())
        rounds[now[0]] += 1
        sent[now[0]] += len(pickle.dumps(arguments))
        return run(rows, task, *arguments)

    def counted_get(cluster, handles):
        results = get(cluster, handles)
        received[now[0]] += len(pickle.dumps(results)) / 2
        fetched[now[0]] += sum(each.nbytes for each in results if getattr(each, "dtype", None) == FETCHED) / 2
        return results

    fetched = Counter()
    with mock.patch.object(PartitionedRows, "_run", counted_run), mock.patch.object(Cluster, "get", counted_get):
        timed(plaintree, client, files)
    print("\n| Level | Rounds | To a worker, MB | Sums from a worker, MB | Values from a worker, MB |")
    print("|---" * 5 + "|")
    for level in rounds:
        sums = received[level] - fetched[level]
        print(
            f"| {level} | {rounds[level]} | {sent[level] / 1e6:.2f} | {sums / 1e6:.1f} | {fetched[level] / 1e6:.1f} |"
        )


def main(rows, folder):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}
    with Client(n_workers=2, threads_per_worker=1, memory_limit="1.5GB", **options) as client:
        count = rows // FILE_ROWS
        files = client.gather(client.map(write, [folder / f"{i:04}.parquet" for i in range(count)], range(count)))
        tenth = files[: count // 10]
        timed(plaintree, client, tenth)
        turns = [(timed(plaintree, client, tenth), timed(plaintree, client, files)) for _ in range(3)]
        fewer, more = map(statistics.median, zip(*turns, strict=True))
        print(f"{rows // 10:,} rows: {fewer:.1f} s. {rows:,} rows: {more:.1f} s, {more / fewer:.1f} times as long.")
        workers = max(client.run(peak_megabytes).values())
        print(f"Peak memory: driver and scheduler {peak_megabytes():,.0f} MB, a worker {workers:,.0f} MB.")
        traffic(client, files)

    with Client(n_workers=2, threads_per_worker=1, **options) as client:  # The peers do not fit under the cap.
        times = {fit: [] for fit in (plaintree, lightgbm, xgboost)}
        for _ in range(4):
            for fit, seconds in times.items():
                seconds.append(timed(fit, client, tenth))
        medians = {fit.__name__: statistics.median(seconds[1:]) for fit, seconds in times.items()}
        print(f"\n{rows // 10:,} rows:", ", ".join(f"{name} {seconds:.2f} s" for name, seconds in medians.items()))
        print(f"Ratio to the faster peer: {min(medians['lightgbm'], medians['xgboost']) / medians['plaintree']:.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(int(sys.argv[1]) if sys.argv[1:] else 50_000_000, Path(sys.argv[2] if sys.argv[2:] else scratch))
