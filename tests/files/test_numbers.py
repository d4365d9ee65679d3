import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plaintree import PlaintreeError
from plaintree.files.conventions import typed_table
from plaintree.files.delimited import delimited_cells
from plaintree.files.options import Options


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


def test_a_lone_dot_beside_decimal_commas_is_a_point_with_a_notice(read, caplog):
    assert read("a;b\n1.234;5,5\n")["a"][0] == 1.234
    assert "--decimal" in caplog.text
    assert read("a;b\n1.234;5,5\n", decimal=",")["a"][0] == 1234


@pytest.mark.parametrize("copies", [1, 1500])
def test_dots_that_could_mark_thousands_between_semicolons_get_a_notice(read, caplog, copies):
    assert read("a;b\n" + "29.500;1.234\n950;0.5\n" * copies).row(0) == (29.5, 1.234)
    assert "dots in 'a'" in caplog.text
    assert "dots in 'b'" not in caplog.text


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
    table = typed_table(delimited_cells("f", text.encode(), Options(), (), False), {"x": None}, Options())[0]
    assert table["x"].dtype == pl.Float64
    assert table["x"].to_list() == [None if amount is None else amount / 100 for amount in cents]
