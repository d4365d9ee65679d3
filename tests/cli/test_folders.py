import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster


@pytest.fixture
def sales(command):
    """One table as `whole.parquet`, and in the folder `parts` with an empty file first."""
    rng, n = np.random.default_rng(0), 6000
    frame = pl.DataFrame(
        {"id": np.arange(n), "Town": np.sort(rng.choice(list("abcdef"), n)), "area": rng.integers(20, 200, n)}
    )
    price = frame["area"] * (2 + (frame["Town"] > "c").cast(int)) + pl.Series(rng.normal(size=n))
    frame = frame.with_columns(price=price.scatter([5, 4000], None), area=frame["area"].scatter([7], None))
    frame.write_parquet("whole.parquet")
    Path("parts").mkdir()
    Path("parts/_SUCCESS").touch()
    for number, part in enumerate([frame[:0], frame[:1000], frame[1000:]]):
        part.write_parquet(f"parts/{number}.parquet")


FIT = ("--target", "PRICE", "--no-tune", "--max-depth", "4", "--json", "--out", "model.json")


@pytest.mark.parametrize("source", ["parts", "parts/*.parquet"])
def test_a_folder_gives_what_one_file_gives(command, sales, source):
    results = []
    for name in ("whole.parquet", source):
        fitted = json.loads(command("fit", name, "--test", name, *FIT).out)
        command("predict", "model.json", name, "--out", "out.parquet")
        scores = [
            fitted.pop("train"),
            fitted.pop("test"),
            json.loads(command("evaluate", "model.json", name, "--json").out),
        ]
        printed = command("show", "model.json", "--rules").out + command("predict", "model.json", name).out
        results.append((fitted.pop("target_mean"), scores, fitted, printed, pl.read_parquet("out.parquet").to_dicts()))
    whole, parts = results
    assert (whole[2]["rows"], whole[2]["rows_used"], whole[2]["columns"]["id"]) == (6000, 5998, "ignore")
    assert parts == (pytest.approx(whole[0]), [pytest.approx(each) for each in whole[1]], *whole[2:])


def test_on_a_running_cluster_and_on_workers_of_its_own(command, sales):
    def fit(*flags):
        run = subprocess.run(
            [sys.executable, "-m", "plaintree", "fit", "parts", *FIT, *flags], capture_output=True, text=True
        )
        assert run.returncode == 0, run.stderr
        assert "Traceback" not in run.stderr
        return json.loads(run.stdout)["train"]

    expected = pytest.approx(json.loads(command("fit", "whole.parquet", *FIT).out)["train"])
    assert fit("--workers", "2") == expected
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert fit("--scheduler", cluster.scheduler_address) == expected


def test_refusals(command, sales):
    assert "No Parquet file" in command("fit", "none/*.parquet", *FIT, status=1).err
    assert "not Parquet" in command("fit", "a.csv", *FIT, "--workers", 1, files={"a.csv": "a,b\n"}, status=1).err
    assert "only one" in command("fit", "parts", *FIT, "--workers", 1, "--scheduler", "x", status=1).err
    assert "is an input" in command("fit", "parts", *FIT, "--report", "parts/1.parquet", status=1).err
    pl.DataFrame({"other": [1]}).write_parquet("parts/3.parquet")
    assert "differ in column" in command("fit", "parts", *FIT, status=1).err
