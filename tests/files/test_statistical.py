import gzip
import sys
from datetime import date, datetime, timedelta
from pathlib import Path

import polars as pl
import pyreadstat
import pytest

from plaintree import PlaintreeError

#: pyreadstat cannot write this format, so ReadStat's own writer made it. The second age is the missing value .A.
SAS = gzip.decompress((Path(__file__).parents[1] / "data/visits.sas7bdat.gz").read_bytes())
SCHOOLS = {1: "primary", 2: "secondary", 3: "college"}


@pytest.fixture
def written(tmp_path):
    def written(format, columns, **about):
        getattr(pyreadstat, f"write_{format}")(pl.DataFrame(columns), tmp_path / "written", **about)
        return (tmp_path / "written").read_bytes()

    return written


@pytest.mark.parametrize("format", ["sav", "dta"])
def test_value_labels_are_levels_unless_codes_are_asked_for(read, written, format):
    content = written(format, {"school": [3, 1, None, 2]}, variable_value_labels={"school": SCHOOLS})
    assert read(content)["school"].to_list() == ["college", "primary", None, "secondary"]
    assert read(content, kinds={"school": "numeric"})["school"].to_list() == [3, 1, None, 2]


def test_an_ordinal_column_keeps_the_order_of_its_codes(read, written):
    about = {"variable_value_labels": {"school": SCHOOLS}, "variable_measure": {"school": "ordinal"}}
    assert read(written("sav", {"school": [3, 1, 2]}, **about))["school"].dtype == pl.Enum(SCHOOLS.values())


@pytest.mark.parametrize("format", ["sav", "dta"])
def test_a_partly_labelled_column_is_numbers_with_a_notice(read, written, caplog, format):
    content = written(format, {"age": [34, 99, 51]}, variable_value_labels={"age": {99: "refused"}})
    assert read(content)["age"].to_list() == [34, 99, 51]
    assert "'age' ('refused' for 99)" in caplog.text
    assert read(content, kinds={"age": "categorical"})["age"].to_list() == ["34", "refused", "51"]


def test_codes_that_spss_declares_missing_are_gaps(read, written, caplog):
    content = written(
        "sav",
        {"age": [34, 99, -8], "school": [1, 9, 2], "sex": ["f", "?", "x"]},
        missing_ranges={"age": [99, {"lo": -9, "hi": -1}], "school": [9], "sex": ["?"]},
        variable_value_labels={"age": {99: "refused"}, "school": SCHOOLS, "sex": {"f": "female"}},
    )
    assert read(content).rows() == [(34, "primary", "female"), (None, None, None), (None, "secondary", "x")]
    assert not caplog.text


def test_statas_lettered_missing_values_are_gaps(read, written):
    about = {"missing_user_values": {"age": ["a"]}, "variable_value_labels": {"age": {"a": "refused"}}}
    content = written("dta", {"age": pl.Series([34, "a", 51], dtype=pl.Object)}, **about)
    assert read(content)["age"].to_list() == [34, None, 51]


SPSS_DAY = (date(2024, 7, 1) - date(1582, 10, 14)).days * 86_400
STATA_DAY = (date(2024, 7, 1) - date(1960, 1, 1)).days


DISPLAYS = [
    *[("sav", display, SPSS_DAY, date(2024, 7, 1)) for display in ("DATE11", "EDATE10", "MOYR8", "QYR8")],
    ("sav", "DATETIME20", SPSS_DAY + 3660, datetime(2024, 7, 1, 1, 1)),
    ("sav", "TIME8", 36 * 3600, timedelta(hours=36)),
    ("sav", "DOLLAR8.2", 2.5, 2.5),
    *[("dta", display, STATA_DAY, date(2024, 7, 1)) for display in ("%td", "%tdDD/NN/CCYY", "%d")],
    ("dta", "%tc", STATA_DAY * 86_400_000 + 1500, datetime(2024, 7, 1, 0, 0, 1, 500_000)),
    ("dta", "%tcHH:MM", 5_400_000, timedelta(minutes=90)),
    ("dta", "%tw", 64 * 52 + 1, date(2024, 1, 8)),
    ("dta", "%tm", 64 * 12 + 6, date(2024, 7, 1)),
    ("dta", "%tq", -1, date(1959, 10, 1)),
    ("dta", "%th", 64 * 2 + 1, date(2024, 7, 1)),
    ("dta", "%ty", 2024, 2024),
]


@pytest.mark.parametrize("format", ["sav", "dta"])
def test_a_display_format_makes_a_date(read, written, format):
    displays, stored, values = zip(*(case[1:] for case in DISPLAYS if case[0] == format), strict=True)
    columns = {f"x{place}": [float(number), None] for place, number in enumerate(stored)}
    content = written(format, columns, variable_format=dict(zip(columns, displays, strict=True)))
    assert read(content).rows() == [values, (None,) * len(values)]


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_from_another_writer(read, tmp_path, version):
    import pandas as pd

    columns = {"x": pd.Series([0.1, None], dtype="float32"), "town": ["Zürich", ""], "k": pd.Categorical(["b", "a"])}
    pd.DataFrame(columns).to_stata(tmp_path / "other", version=version, write_index=False)
    assert read((tmp_path / "other").read_bytes()).rows() == [(0.1, "Zürich", "b"), (None, None, "a")]


def test_sas(read):
    assert read(SAS).rows() == [
        ("Zürich", 34, date(2024, 1, 31), date(2024, 1, 1), datetime(2024, 1, 31, 13, 5), 1.5),
        (None, None, None, date(2024, 2, 1), None, 2.5),
        ("Leeds", 51, date(1959, 12, 31), None, datetime(1960, 1, 1), 4),
    ]


@pytest.mark.parametrize(("format", "program"), [("sav", "SPSS"), ("dta", "Stata"), (None, "SAS")])
def test_a_file_that_is_cut_short_is_refused(read, written, format, program):
    content = written(format, {"school": [1, 2, 3] * 9}, variable_value_labels={"school": SCHOOLS}) if format else SAS
    for length in (len(content) // 2, len(content) - 30):
        with pytest.raises(PlaintreeError, match=f"table is a damaged {program} file"):
            read(content[:length])


def test_a_reader_that_crashes_does_not_take_the_caller_with_it(read, monkeypatch):
    monkeypatch.setattr("plaintree.files.formats.statistical._READER", "import os; os.kill(os.getpid(), 9)")
    with pytest.raises(PlaintreeError, match=r"damaged SAS file \(it is cut short or garbled"):
        read(SAS)


def test_the_missing_extra_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(PlaintreeError, match=r"needs pyreadstat.*'stats' extra"):
        read(SAS)
