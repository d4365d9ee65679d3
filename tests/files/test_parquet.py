"""Parquet, as one file and as a folder."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plaintree import PlaintreeError, read_table
from plaintree.files.formats import parquet


@pytest.fixture(params=["file", "folder", "parts"])
def read_back(request, tmp_path, monkeypatch):
    """Write an Arrow table, and read it as a file, as a folder, or in parts of a few rows."""

    def read_back(table, **options):
        pq.write_table(table, tmp_path / "0.parquet", **options)
        if request.param == "parts":
            monkeypatch.setattr(parquet, "PART_CELLS", max(1, len(table) // 3))
        return read_table(tmp_path / "0.parquet" if request.param == "file" else tmp_path)

    return read_back


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(columns).write_parquet(path)


def test_types_and_text_are_kept(read_back):
    frame = pl.DataFrame({"code": ["1", "2 ", ""], "x": [1.5, None, 2], "day": [date(2024, 1, 31), None, None]})
    assert read_back(frame.to_arrow()).equals(frame)


def test_the_order_of_a_categorical_is_kept(read_back):
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["L", "S", None], ["S", "M", "L"], ordered=True),
            "stars": pd.Categorical([10, 2, 1], ordered=True),
            "zone": pd.Categorical([7, 5, 7]),
        },
        index=[5, 9, 4],
    )
    table = read_back(pa.Table.from_pandas(frame))
    assert table.schema == {"size": pl.Enum(["S", "M", "L"]), "stars": pl.Enum(["1", "2", "10"]), "zone": pl.String}
    assert table.rows() == [("L", "10", "7"), ("S", "2", "5"), (None, "1", "7")]


def test_sparks_timestamps_reach_the_year_9999(read_back):
    moments = [datetime(9999, 12, 31), datetime(2024, 1, 31, 1, 2, 3, 4)]
    table = read_back(pa.table({"at": moments}), use_deprecated_int96_timestamps=True, store_schema=False)
    assert table["at"].to_list() == moments


def test_nanoseconds_without_arrows_schema(read_back):
    table = read_back(pa.table({"at": pa.array([86_400 * 10**9], pa.timestamp("ns"))}), store_schema=False)
    assert table["at"].to_list() == [datetime(1970, 1, 2)]


@pytest.mark.parametrize("zone", ["+05:30", "-03:00", "+00:00", "Asia/Kolkata"])
def test_time_zones(read_back, capfd, zone):
    table = read_back(pa.table({"at": pa.array([0, 10**6], pa.timestamp("us", zone)), "k": ["a", "b"]}))
    assert table.rows() == [(datetime(1970, 1, 1, 0, 0, second, tzinfo=UTC), k) for second, k in enumerate("ab")]
    assert not capfd.readouterr().err


def test_decimals_of_256_bits(read_back):
    table = read_back(pa.table({"x": pa.array([Decimal("0.7"), None], pa.decimal256(50, 20)), "k": [1, 2]}))
    assert table.rows() == [(0.7, 1), (None, 2)]


def test_dictionaries_that_outgrow_their_codes_together(read_back):
    labels = [[f"{letter}{n}" for n in range(100)] for letter in "ab"]
    chunks = [pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), each) for each in labels]
    assert read_back(pa.table({"k": pa.chunked_array(chunks)}))["k"].to_list() == labels[0] + labels[1]


def test_a_damaged_file(read, tmp_path):
    write(tmp_path / "parts/0.parquet", a=[1])
    (tmp_path / "parts/1.parquet").write_bytes(content := (tmp_path / "parts/0.parquet").read_bytes()[:-9])
    with pytest.raises(PlaintreeError, match="damaged Parquet"):
        read(content)
    with pytest.raises(PlaintreeError, match=r"1\.parquet is a damaged Parquet"):
        read_table(tmp_path / "parts")


@pytest.mark.parametrize("pattern", ["", "/*/*/*.parquet", "/year=*", "/**/*.parquet"])
def test_keys_are_typed_by_their_values_and_only_below_the_folder(tmp_path, pattern):
    root = tmp_path / "run=7" / "b[1]"
    write(root / "year=2015/day=2024-01-31/0.parquet", y=[1])
    write(root / "year=__HIVE_DEFAULT_PARTITION__/day=2024-02-01/0.parquet", y=[2])
    assert read_table(f"{root}{pattern}").to_dicts() == [
        {"y": 1, "year": 2015, "day": date(2024, 1, 31)},
        {"y": 2, "year": None, "day": date(2024, 2, 1)},
    ]


def test_folders_that_polars_and_pyarrow_write(tmp_path):
    frame = pl.DataFrame({"y": [1, 2, 3], "town": ["a/b", "St Ives", None], "ok": [True, False, True]})
    frame.write_parquet(tmp_path / "polars", partition_by=["town", "ok"])
    pq.write_to_dataset(frame.to_arrow(), tmp_path / "arrow", partition_cols=["town", "ok"])
    for name in ("polars", "arrow"):
        assert read_table(tmp_path / name).sort("y").equals(frame)


@pytest.mark.parametrize("first", [pl.Series([7]), pl.Series([0.7], dtype=pl.Float32), pl.Series([None])])
def test_parts_share_a_type_that_keeps_every_digit(tmp_path, first):
    write(tmp_path / "part.2.parquet", x=first, k=["a"])
    write(tmp_path / "part.10.parquet", k=["b"], x=[1 / 3])
    assert read_table(tmp_path).rows() == [({7: 7, None: None}.get(first[0], 0.7), "a"), (1 / 3, "b")]


@pytest.mark.parametrize("name", ["0.parquet", "2.parquet"])
def test_a_part_with_only_gaps_has_no_say_in_the_type(tmp_path, name):
    write(tmp_path / "1.parquet", town=["York"])
    write(tmp_path / name, town=pl.Series([None], dtype=pl.Float64))
    assert read_table(tmp_path)["town"].sort().to_list() == [None, "York"]


def test_refusals(tmp_path):
    write(tmp_path / "0.parquet", x=["1"])
    write(tmp_path / "1.parquet", x=["2", "two"])
    with pytest.raises(PlaintreeError, match=r"1\.parquet, row 2: column 'x' has 'two'"):
        read_table(tmp_path, kinds={"x": "numeric"})
    write(tmp_path / "2.parquet", x=[1])
    with pytest.raises(PlaintreeError, match=r"'x' is Int64 in .*2\.parquet"):
        read_table(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    for name in (tmp_path, tmp_path / "*.parquet"):
        with pytest.raises(PlaintreeError, match="Delta"):
            read_table(name)
