import random

import pytest

from plaintree import PlaintreeError

TABLE = "town,area,price\nLeeds,70.5,200\nYork,40,150\nLeeds,80,310\nHull,50,90\nBath,60,400\nYork,65,250\n"


@pytest.mark.parametrize(
    "below",
    [
        "\n\n",
        ",,\n,,\n",
        "   \n",
        "\x1a",
        "Total,365.5,1400\n",
        'Grand total,,"1,400"\n',
        ",365.5,1400\n",
        "Total,365.5,1400\nAverage,60.9,233\n",
        "Total,365.5,1400\n\nSource: the land registry\n",
        "\nPrices are in thousands\n",
        ",,\nPrices are in thousands,,\n",
        "(6 rows)\n",
        "Overall,365.5,1400\n",
        "# the end\n",
        "# checked, signed, and filed\n",
        "town,area,price\n",
        "```\n",
    ],
)
def test_what_follows_the_table_is_not_data(read, below):
    assert read(TABLE + below).equals(read(TABLE))


@pytest.mark.parametrize(
    "last", ["Total,55,120", "#1042,55,120", "# 7,55,120", ",55,120", "Ely,,", "All Saints,55,120"]
)
def test_a_last_row_that_fits_is_data(read, last):
    assert read(f"{TABLE}{last}\n").height == 7


@pytest.mark.parametrize("last", ["Ely", "Ely,55", "Ely,55,120,4", "Ely,55,120,", "New Yo"])
def test_a_ragged_last_row_is_an_error(read, last):
    with pytest.raises(PlaintreeError, match="line 8 has"):
        read(TABLE + last)


def test_a_label_that_other_rows_have_is_no_total(read):
    assert read("grade,score\nAverage,5\nHigh,7\nLow,3\nAverage,5\n").height == 4


def test_skipped_lines_are_reported(read, caplog):
    read("Prices\n" + TABLE.replace("Hull", "# sold twice\nHull") + "Total,365.5,1400\n")
    assert all(part in caplog.text for part in ("line 1 (above", "line 6 (comment", "line 10 (totals"))


NORTH, SOUTH = "North,8,59\nNorth,3,25\nNorth,4,63\n", "South,9,71\nSouth,6,33\n"


@pytest.mark.parametrize(
    "rows",
    [
        f"Overall,30,251\n{NORTH}{SOUTH}",
        f"{NORTH}North Total,15,147\n{SOUTH}South Total,15,104\nGrand Total,30,251\n",
        f"{NORTH}Total,,147\n{SOUTH}Total,,104\nTotal,,251\n",
        f"All regions,30,251\nSubtotal,15,147\n{NORTH}Subtotal,15,104\n{SOUTH}",
        f"{NORTH}Zwischensumme,15,147\n{SOUTH}",
        f"{NORTH}{SOUTH},,\nKey to the table,,\n",
    ],
)
def test_totals_are_skipped_wherever_they_stand(read, caplog, rows):
    assert read(f"region,units,y\n{rows}").equals(read(f"region,units,y\n{NORTH}{SOUTH}"))
    assert "skipped line" in caplog.text


def test_a_subtotal_of_one_row_in_a_column_of_numbers(read):
    rows = "2023,5\n2023,7\n2023 Total,12\n2024,4\n2024 Total,4\n2025,1\n2025,2\n2025 Total,3\n"
    assert read("year,y\n" + rows)["y"].to_list() == [5, 7, 4, 1, 2]


def test_a_total_needs_both_its_label_and_its_sums(read, caplog):
    assert read(f"region,units,y\n{NORTH}East,15,147\nTotal Recall,2,9\n{SOUTH}").height == 7
    assert "kept line 6 as data" in caplog.text
    assert read("sex,y\nm,1\nf,1\nAll,2\nm,4\nf,5\nAll,3\nm,2\nf,9\nAll,7\n").height == 9


def test_names_that_add_up_by_chance_stay(read):
    assert read("n,y,z\nA,10,5\nB,10,6\nAll Saints,20,9\nC,5,3\n").height == 4
    rng = random.Random(0)
    rows = [
        f"{rng.choice(['All the', 'Total', *'abcdefgh'])} {n},{rng.randint(1, 3)},{rng.randint(0, 4)}\n"
        for n in range(900)
    ]
    assert read("title,y,z\n" + "".join(rows)).height == 900


def test_totals_in_a_long_file_with_a_level_that_looks_like_one(read):
    rows = "All inclusive,2\nRoom,3\nRoom,4\n" * 4000
    assert read(f"board,y\n{rows}Total,36000\n").height == 12_000


def test_a_key_below_the_table(read):
    assert read("a,b,c,d\n" + "x,1,2,3\n" * 5 + ",,,\nReading this table,,,\na,x = a code,,\n").height == 5


def test_only_columns_without_name_or_value_are_dropped(read):
    assert read(",a,,b,\n,1,,,\n,2,,,\n").to_dict(as_series=False) == {"a": [1, 2], "b": [None, None]}


def test_an_empty_line_in_a_single_column_is_a_gap(read):
    assert read('age\n3\n\n""\n5\n\n')["age"].to_list() == [3, None, None, 5]


def test_labels_that_start_with_a_hash(read):
    assert read("colour\n#ff0000\n#00ff00\n")["colour"].to_list() == ["#ff0000", "#00ff00"]
