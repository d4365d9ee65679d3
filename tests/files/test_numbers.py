import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plaintree import PlaintreeError
from plaintree.files.formats.content import Content
from plaintree.files.formats.delimited import delimited_cells
from plaintree.files.options import Needs, Options
from plaintree.files.values.conventions import typed_table


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["-.31", "3504.", "+2", "1e3"], [-0.31, 3504, 2, 1000]),
        (["2,6", "2", "-0,5", "1,5E3"], [2.6, 2, -0.5, 1500]),
        (["1.234", "987"], [1.234, 987]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "12,5"], [1234, 12.5]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["1\u00a0234,5", "1\u202f000", "2 000"], [1234.5, 1000, 2000]),
        (["1'234.5", "1’000"], [1234.5, 1000]),
        (["$72,200.00", "-$5", "$-6", "($1,000.50)", "$ (7)"], [72200, -5, -6, -1000.5, -7]),
        (["$1,234", "$950"], [1234, 950]),
        (["12,50 €", "3 €"], [12.5, 3]),
        (["12%", "0.5 %", "0"], [12, 0.5, 0]),
        (["−3", "(4)", "5-", "７３．４"], [-3, -4, -5, 73.4]),
        ([f"{n}.5 kg" for n in range(5)], [n + 0.5 for n in range(5)]),
        (["60.5 hp", "0", "72 hp", "80"], [60.5, 0, 72, 80]),
        (["0", "0", "0", "2.5 mm"], [0, 0, 0, 2.5]),
        (["1 year", "2 years", "3 Years"], [1, 2, 3]),
        (["1.37kg", "2kg"], [1.37, 2]),
        (["1,00,000 kms", "0,000 kms", "5,000 kms"], [100_000, 0, 5000]),
        (["29.86K", "1.2M", "3B", "950"], [29_860, 1_200_000, 3e9, 950]),
        (["$1.1m", "$3 million", "$5bn"], [1_100_000, 3e6, 5e9]),
        (["500k", "1.2m"], [500_000, 1_200_000]),
        (["1.8m", "1.65m"], [1.8, 1.65]),
        (["5.5 Lakh", "85000"], [550_000, 85_000]),
        (["1,2 Mio. €", "950 €"], [1_200_000, 950]),
        (["$ 1.50", "$ -", "$-", " $   -   ", "$     2.00", "-"], [1.5, 0, 0, 0, 2, None]),
        (["1,50 €", "- €"], [1.5, 0]),
        (["1e300", "2e-300"], [1e300, 2e-300]),
        (["007.5", "012.0"], [7.5, 12]),
    ],
)
def test_spellings(column, cells, numbers):
    assert column(*cells) == numbers


def test_an_ambiguous_comma_is_settled_by_another_column_or_an_option(read):
    with pytest.raises(PlaintreeError, match=r"line 2: column 'a' has '1,234'.*--decimal"):
        read("a;b\n1,234;5\n950;6\n")
    assert read("a;b\n1,234;5\n", decimal=".")["a"][0] == 1234
    assert read("a;b\n1,234;5\n", decimal=",")["a"][0] == 1.234
    assert read("a;b\n1,234;5.5\n")["a"][0] == 1234
    assert read("a;b\n1,234;5,5\n")["a"][0] == 1.234


@pytest.mark.parametrize("copies", [1, 1500])
@pytest.mark.parametrize(
    ("text", "options", "value"),
    [
        ("950;7\n29.500;1\n0.5;1\n", {"decimal": ","}, 29.5),  # Another cell comes first,
        ("950;7\n29.500;1\n1.250,5;1\n", {}, 29_500),
        ("950;7,5\n29.500;1\n", {"decimal": "."}, 29.5),  # then the option,
        ("950;7\n29.500;1\n", {"decimal": ","}, 29_500),
        ("950;7,5\n29.500;1\n", {}, 29_500),  # then the other columns.
        ("950;7.5\n29.500;1\n", {}, 29.5),
        ("9\t7\n29.500\t1\n", {}, 29.5),
        ("950\t7\n29.500\t1\n", {}, None),
        ("$1.250\t7\n$29.500\t1\n", {}, None),
        ("$1.259\t7\n$3.459\t1\n", {}, 3.459),
        ("1.250,7\n29.500,1\n", {}, 29.5),
        ("1.250,7.5\n29.500,1\n", {}, 29.5),
        ("950;7\n29.500;1\n", {}, None),
        ("1.250;7\n29.500;1\n", {}, None),
        ("950 €\t7\n29.500 €\t1\n", {}, None),
    ],
)
def test_a_lone_dot_is_settled_on_the_whole_column(read, copies, text, options, value):
    first, rest = text.split("\n", 1)
    separator = next(mark for mark in ";\t," if mark in first)
    content = f"a{separator}b\n" + f"{first}\n" * copies + rest
    if value is None:
        with pytest.raises(PlaintreeError, match=r"column 'a' .* two ways.*--decimal"):
            read(content, **options)
    else:
        assert read(content, **options)["a"][copies] == value


@given(
    st.lists(st.none() | st.integers(-(10**12), 10**12), max_size=8),
    st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\u00a0")]),
    st.sampled_from(["{}", "${}", "{} €", "{}%"]),
    st.sampled_from(["-{}", "−{}", "({})"]),
)
def test_round_trip(cents, marks, unit, negative):
    def written(amount):
        text = unit.format(f"{abs(amount) / 100:,.2f}".translate({46: marks[0], 44: marks[1]}))
        return negative.format(text) if amount < 0 else text

    cents = [*cents, 150]
    text = "x;k\n" + "".join(f"{'NA' if amount is None else written(amount)};a\n" for amount in cents)
    table = typed_table(delimited_cells("f", Content(text.encode()), Options(), Needs()), {"x": None}, Options())[0]
    assert table["x"].dtype == pl.Float64
    assert table["x"].to_list() == [None if amount is None else amount / 100 for amount in cents]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["296 K", "301 K", "0"], [296, 301, 0]),
        (["296 K", "301 K", "280K"], [296, 301, 280]),
        (["1.75 M", "1.62 M"], [1.75, 1.62]),
        (["1,250.00 CR", "80.00 CR"], [1250, 80]),
        (["$1,250.00CR", "$80.00CR"], [1250, 80]),
        (["60 W", "100 W"], [60, 100]),
        (["5 mn", "12 mn"], [5, 12]),
        (["1.5x", "2x", "100x"], [1.5, 2, 100]),
    ],
)
def test_a_letter_that_is_no_magnitude_is_a_unit(column, caplog, cells, numbers):
    assert column(*cells) == numbers
    assert not caplog.text


@pytest.mark.parametrize(
    ("usual", "stray"),
    [
        ("{}", "221B"),
        ("{}", "3k"),
        ("{}.50", "1,250.00 CR"),
        ("${}.50", "$1,250.00CR"),
        ("${}", "$2 M"),
        ("{}.5K", "296 K"),
        ("{}.50 CR", "80.25"),
        ("{}.5 K", "950"),
    ],
)
def test_or_else_it_is_a_stray(column, usual, stray):
    with pytest.raises(PlaintreeError, match=f"line 32: column 'x' has '{re.escape(stray)}'"):
        column(*map(usual.format, range(10, 40)), stray)


@pytest.mark.parametrize(
    ("cells", "numbers", "notice"),
    [
        (["1.5K", "2M", "950"], [1500, 2e6, 950], "in 'x', K multiplies by 1,000, M multiplies by 1,000,000."),
        (["$900", "$950", "$1.2k"], [900, 950, 1200], "k multiplies by 1,000."),
        (["900", "950", "2 million"], [900, 950, 2e6], "million multiplies by 1,000,000."),
        (["85 Lac", "1.2 Cr"], [8.5e6, 1.2e7], "Cr multiplies by 10,000,000."),
        (["1.234", "12,5"], [1234, 12.5], "a dot marks thousands"),
        (["1.250", "29.500"], [1.25, 29.5], "'1.250' is read with a decimal point"),
    ],
)
def test_a_reading_that_decides_a_size_is_announced(column, caplog, cells, numbers, notice):
    assert column(*cells) == numbers
    assert notice in caplog.text


def test_a_mark_that_other_columns_settle_is_announced(read, caplog):
    assert read("a;b\n1.234;5,5\n")["a"][0] == 1234
    assert "in 'a', '1.234' is read with the decimal ','" in caplog.text
