"""One table gives one model, in whatever format it comes."""

import shutil
from datetime import date
from pathlib import Path

import polars as pl
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

ROW = st.fixed_dictionaries(
    {
        "x": st.none() | st.integers(-9999, 99_999).map(lambda thousandths: thousandths / 1000),
        "town": st.sampled_from([None, "Zürich", "St Ives", "a,b", "NA"]),
        "day": st.dates(date(2023, 12, 1), date(2024, 3, 1)),
        "ok": st.booleans(),
        "y": st.integers(0, 50),
        "year": st.integers(2018, 2020),
    }
)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ROW, min_size=4, max_size=20))
def test_every_format_gives_the_same_tree_and_predictions(command, rows):
    first = {"x": 1.234, "town": "Hull", "day": date(2024, 1, 2), "ok": True, "y": 7, "year": 2018}
    frame = pl.DataFrame([first, *rows]).sort("year", maintain_order=True)
    frame.write_csv("table.csv")
    frame.write_excel("table.xlsx")
    frame.write_parquet("table.parquet")
    for folder in ("folder", "hive"):
        shutil.rmtree(folder, ignore_errors=True)
        Path(folder).mkdir()
    for number, part in enumerate(frame.iter_slices(3)):
        part.write_parquet(f"folder/{number}.parquet")
    for (year,), part in frame.partition_by("year", as_dict=True, include_key=False).items():
        Path(f"hive/year={year}").mkdir()
        part.write_parquet(f"hive/year={year}/0.parquet")

    results = []
    for name in ("table.csv", "table.xlsx", "table.parquet", "folder", "hive"):
        command("fit", name, "--target", "y", "--out", "model.json", "--no-tune")
        predictions = pl.read_csv(command("predict", "model.json", name).raw)["prediction"].to_list()
        results.append((command("show", "model.json").out, predictions))
    assert results == results[:1] * 5
