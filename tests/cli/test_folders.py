import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster

from plaintree.model.file import load_model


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


@pytest.fixture
def in_parts(monkeypatch):
    """Makes every folder count as too large for memory."""
    monkeypatch.setattr("plaintree.cli.sources.MOST_IN_MEMORY", 0)
    monkeypatch.setattr("plaintree.files.formats.parquet.PART_CELLS", 10_000)


@pytest.mark.parametrize("source", ["parts", "parts/*.parquet"])
def test_a_folder_in_parts_gives_what_one_file_gives(command, sales, in_parts, source):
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


def test_refit_and_segments_in_parts(command, sales, in_parts):
    command("fit", "whole.parquet", *FIT)
    results = []
    for name in ("whole.parquet", "parts"):
        command("refit", "model.json", name, "--out", "new.json")
        segments = json.loads(command("evaluate", "model.json", name, "--segments", "--json").out)["segments"]
        results.append((load_model("new.json").predictor.value, [each["actual"] for each in segments]))
    for whole, parts in zip(*results, strict=True):
        assert parts == pytest.approx(whole)


@pytest.mark.parametrize("large", [False, True])
def test_text_dates_and_keys_are_typed_as_in_one_file(command, request, large):
    if large:
        request.getfixturevalue("in_parts")
    frame = pl.DataFrame({"day": [f"0{day}/02/2024" for day in range(1, 10)], "year": range(2015, 2024)})
    frame = frame.with_columns(y=pl.col("year"))
    frame.write_parquet("whole.parquet")
    for year, part in frame.partition_by("year", as_dict=True, include_key=False).items():
        (folder := Path(f"parts/year={year[0]}")).mkdir(parents=True)
        part.write_parquet(folder / "0.parquet")
    for kinds, row in (("day=ignore", "year=2024"), ("year=ignore", "day=10/02/2024")):
        shown = []
        for name in ("whole.parquet", "parts"):
            command("fit", name, "--target", "y", "--no-tune", "--kinds", kinds, "--date-order", "dmy", "--out", "m")
            assert json.loads(command("explain", "m", row, "--json").out)["prediction"] == 2023
            shown.append(command("show", "m").out)
        assert shown[0] == shown[1]


def test_a_sample_without_targets_does_not_stop_a_fit(command, in_parts, monkeypatch):
    monkeypatch.setattr("plaintree.cli.sources._SAMPLE_CELLS", 1)
    Path("parts").mkdir()
    for number, y in enumerate([[None, None], [1, 5]]):
        pl.DataFrame({"x": [1, 2], "y": y}).write_parquet(f"parts/{number}.parquet")
    run = command("fit", "parts", "--target", "y", "--no-tune", "--json")
    assert (json.loads(run.out)["target_mean"], "left out 2 rows in all" in run.err) == (3, True)


def test_a_row_of_a_folder_is_named_by_its_file(command, in_parts):
    Path("parts").mkdir()
    for number in range(3):
        y = [None, *(n % 7 for n in range(199))]
        y[40] = 1e6 if number == 1 else 1
        pl.DataFrame({"x": [n % 7 for n in range(200)], "y": y}, strict=False).write_parquet(f"parts/{number}.parquet")
    facts = json.loads(command("fit", "parts", "--target", "y", "--json").out)
    assert facts["extreme_row"] == f"{Path('parts/1.parquet')}, row 41"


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
