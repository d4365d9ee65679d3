import pytest

from plaintree import PlaintreeError

HEADER, ROWS = "town,area,price\n", "Leeds,73.4,200\nYork,46.5,150\nLeeds,80,310\n"
TABLE = {"town": ["Leeds", "York", "Leeds"], "area": [73.4, 46.5, 80], "price": [200, 150, 310]}


@pytest.mark.parametrize(
    "above",
    [
        "",
        "House prices\n",
        "House prices, 2024\n\n",
        "House prices,,\n,,\n",
        "Year,2024,\nSource,ONS,\n,,\n",
        "# Exported: 2024-01-08\n#\n",
        "# by Smith, Jones, and others\n",
        "Place,Figures,\n",
        "```csv\n",
        "\n\n",
        "# a long preamble\n" * 300,
    ],
    ids=lambda above: above[:30],
)
def test_lines_above_the_header_are_skipped(read, above):
    assert read(above + HEADER + ROWS).to_dict(as_series=False) == TABLE


@pytest.mark.parametrize("units", [",m2,$", "name,(m²),[GBP]", ",-,%", ",-,-"])
def test_a_row_of_units_is_skipped_and_reported(read, caplog, units):
    assert read(f"{HEADER}{units}\n{ROWS}").to_dict(as_series=False) == TABLE
    assert "line 2 (units" in caplog.text


@pytest.mark.parametrize("above", ["", "House prices\n", "# houses.txt\n#\n"])
def test_without_a_header_columns_are_numbered(read, above):
    assert read(above + ROWS).to_dict(as_series=False) == dict(zip("012", TABLE.values(), strict=True))


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("# of rooms,price\n3,200\n4,250\n", ["# of rooms", "price"], 2),
        ("# note\n#,name,price\n1,a,200\n2,b,250\n", ["#", "name", "price"], 2),
        ("country,2019,2020\nChad,1.5,2\nPeru,3,4\n", ["country", "2019", "2020"], 2),
        ("id,2019,2020\n7,1.5,2\n8,3,4\n", ["id", "2019", "2020"], 2),
        ("place,1/22/20,1/23/20\nChad,1,2\nPeru,3,4\n", ["place", "1/22/20", "1/23/20"], 2),
        ("0,1,2\n0.5,3,4\n0.7,9,1\n", ["0", "1", "2"], 2),
        ("1,2,3\n4,7,1\n5,5,9\n", ["0", "1", "2"], 3),
        ("1999,2004\n2001,2010\n1987,1990\n", ["0", "1"], 3),
        ("?,Leeds\n3,York\n4,York\n", ["0", "1"], 3),
        ("town,size\nLeeds,big\nYork,small\n", ["town", "size"], 2),
        ("Towns\ntown,size\nLeeds,big\nYork,small\n", ["town", "size"], 2),
        ("Leeds,big\nYork,big\nLeeds,small\nYork,big\nLeeds,big\n", ["0", "1"], 5),
        ("town,price\nLeeds,200\n", ["town", "price"], 1),
        ("town,price\nLeeds,NA\n", ["town", "price"], 1),
        ("Leeds,200\n", ["0", "1"], 1),
        ("town,price\nLeeds,\nYork,?\nHull,5\nBath,6\n", ["town", "price"], 4),
        (",town\n0,Leeds\n1,York\n", ["unnamed 0", "town"], 2),
        ("a,,b,\n1,2,7,\n3,4,5,\n", ["a", "unnamed 1", "b"], 2),
        ('"x" "y"\n"1" 5 6.5\n"2" 7 8\n"3" 9 1\n"4" 2 2\n"5" 4 3\n', ["unnamed 0", "x", "y"], 5),
        ("*,^a,y\n1,2,3.5\n4,9,6\n", ["*", "^a", "y"], 2),
    ],
)
def test_header_or_none(read, text, names, rows):
    table = read(text)
    assert (table.columns, table.height) == (names, rows)


@pytest.mark.parametrize(
    ("above", "names"),
    [
        ("Item,Use,,price\nkind,day,night,\n", ["Item kind", "Use day", "Use night", "price"]),
        (",2023,2024,Result\ntown,rate,rate,price\n", ["town", "2023 rate", "2024 rate", "price"]),
        ("Sales by town\ntown,Sales,,\n,Q1,Q2,Q3\n", ["town", "Sales Q1", "Sales Q2", "Sales Q3"]),
        ("town,A,,B\n,x,,x\n,low,high,low\n", ["town", "A x low", "A x high", "B x low"]),
        ("town,heat,heat,price\n,°C,°F,\n", ["town", "heat °C", "heat °F", "price"]),
        ("Place,Sizes,,Money\ntown,area,rooms,price\n", ["town", "area", "rooms", "price"]),
        ("House prices,,,\n,area,rooms,price\n", ["unnamed 0", "area", "rooms", "price"]),
    ],
)
def test_names_over_several_rows_are_joined_where_one_row_will_not_do(read, above, names):
    table = read(above + "Leeds,73.4,3,200\nYork,46.5,2,150\nLeeds,80,4,310\nHull,50,2,90\n")
    assert (table.columns, table.height) == (names, 4)


def test_a_short_row_of_units(read):
    table = read("A station\n year  mm  heat  rain\n           degC    mm\n" + " 2000   1  10.5  22.4\n" * 5)
    assert (table.columns, table.height) == (["year", "mm", "heat", "rain"], 5)


def test_options_overrule_the_guess(read):
    assert read("1,2\n3,4\n", header=True).to_dict(as_series=False) == {"1": [3], "2": [4]}
    assert read("a,b\nc,d\n", header=False).rows() == [("a", "b"), ("c", "d")]
    assert read("x,1\ny,2\na,b\nz,3\n", skip=2).to_dict(as_series=False) == {"a": ["z"], "b": [3]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("^a$,b\nx,1\n", "Rename it"),
        ("a,a,y\n1,2,3\n", "2 columns named 'a'"),
        ("a,b,c\n1,2\n3,4\n5,6\n", "line 1 has 3 cells"),
        ("1,2\n3,4,5\n6,7,9\n1,1,2\n", "line 1 has 2 cells"),
        ("id,price\n1,1,200\n2,3,450\n3,2,100\n4,7,000\n5,1,050\n6,9,999\n", "line 1 has 2 cells"),
        ("town,price\nLeeds,abc\nYork,5\nHull,6\nBath,8\n", "line 2: column 'price' has 'abc'"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(PlaintreeError, match=message):
        read(text)


@pytest.mark.parametrize(
    "under",
    [
        ",2021,2021\n,m2,count\n",
        ",m2,$\n,2020,2021\n",
        ",2021,2021\n",
        "Year,2020,2021\n,size,count\n",
        "at,2021,\n,m2,$\n",
    ],
)
@pytest.mark.parametrize("copies", [3, 500])
def test_rows_of_years_and_units_are_skipped(read, caplog, under, copies):
    assert read(HEADER + under + ROWS * copies).equals(read(HEADER + ROWS * copies))
    assert "units or years under the header" in caplog.text


def test_years_tell_repeated_names_apart(read):
    table = read("town,rate,rate\n,2020,2021\n,%,%\n" + ROWS * 3)
    assert (table.columns, table.height) == (["town", "rate 2020", "rate 2021"], 9)


@pytest.mark.parametrize(
    "text", [f"{HEADER}Ely,1950,2000\n{ROWS * 3}", "k,born,died\n" + ",1901,1980\na,1920,2001\n" * 5]
)
def test_a_first_row_with_years_may_be_data(read, text):
    assert read(text).height == 10
