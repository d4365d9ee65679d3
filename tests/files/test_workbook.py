import io
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter

from plaintree import PlaintreeError


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True, "default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for (row, place), cells in rows.items():
                sheet.write_row(row, place, cells)
    return buffer.getvalue()


def styled(rows, formats=(), merged=()):
    """A workbook from another writer, with number formats by column letter."""
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for letter, code in dict(formats).items():
        for cell in book.active[letter]:
            cell.number_format = code
    for span in merged:
        book.active.merge_cells(span)
    book.save(buffer)
    return buffer.getvalue()


def test_a_sheet_keeps_every_digit_and_type(read):
    rows = {
        (0, 0): ["Sales"],
        (2, 1): ["x", "code", "day", "at", "ok", "time", 2024],
        (3, 1): [1 / 3, "007", date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), True, time(9, 30), 1e-20],
        (4, 1): ["n/a", "NA", date(2024, 2, 1), datetime(2024, 1, 3), False, time(10), 1.234],
    }
    assert read(workbook(data=rows), header=True).rows() == [
        (1 / 3, "007", date(2024, 1, 2), datetime(2024, 1, 2, 3, 4), True, "09:30:00", 1e-20),
        (None, "NA", date(2024, 2, 1), datetime(2024, 1, 3), False, "10:00:00", 1.234),
    ]


def test_sheets(read, caplog):
    content = workbook(
        cover={(0, 0): ["About"]}, first={(0, 0): "ab", (1, 0): [1, 2]}, Second={(0, 0): "cd", (1, 0): [3, 4]}
    )
    assert read(content).columns == ["a", "b"]
    assert "--sheet" in caplog.text
    assert read(content, sheet="second").columns == read(content, sheet=3).columns == ["c", "d"]
    with pytest.raises(PlaintreeError, match="no sheet 'third'"):
        read(content, sheet="third")


def test_a_typo_in_a_sheet_is_named_by_its_row(read):
    rows = {(2, 0): "ab", **{(row, 0): [row, 1.5] for row in range(3, 9)}, (9, 0): [1, "1.5o"]}
    with pytest.raises(PlaintreeError, match="row 10: column 'b'"):
        read(workbook(data=rows))


@pytest.mark.parametrize(
    ("code", "values"),
    [("0%", [12, 7, 1.234]), ("0.0%;[Red]-0.0%", [12, 7, 1.234]), ('0.00"%"', [0.12, 0.07, 0.01234])],
)
def test_a_percentage_is_read_as_it_is_shown(read, caplog, code, values):
    rows = [[None, "rate", "k"], [None, 0.12, "a"], [None, 0.07, "b"], [None, 0.01234, "c"], [None, "n/a", "d"]]
    assert read(styled(rows, {"B": code}), decimal=",")["rate"].to_list() == [*values, None]
    assert ("is read as 12, not as the 0.12" in caplog.text) == (values[0] == 12)


def test_elapsed_time_is_in_hours(read, caplog):
    rows = [["spent", "k"], [timedelta(hours=36), 1], [timedelta(minutes=90), 2]]
    assert read(styled(rows, {"A": "[h]:mm"}))["spent"].to_list() == [36, 1.5]
    assert "'spent' are read as hours" in caplog.text


def test_merged_cells_hold_their_value_in_every_row(read):
    rows = [
        ["Region", "Last year", None, "This year", None],
        [None, "rate", "n", "rate", "n"],
        ["North", 0.5, 2, 3, 4],
        [None, None, 6, 7, 8],
        [None, 0.25, 1, 7, 5],
        ["South", 0.75, 3, 2, 1],
    ]
    table = read(styled(rows, {"B": "0%"}, ["A1:A2", "B1:C1", "D1:E1", "A3:A5", "B3:B4"]))
    assert table.columns == ["Region", "Last year rate", "Last year n", "This year rate", "This year n"]
    assert table[:, :2].rows() == [("North", 50), ("North", 50), ("North", 25), ("South", 75)]


def test_a_number_cell_is_never_in_doubt_but_text_is(read):
    table = read(styled([["a", "b", "c"], [1.234, 1.234, "1.234"], [5, "n/a", "5"]]), decimal=",")
    assert table.row(0) == (1.234, 1.234, 1234)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (styled([["a", "b"], [1, "=A2*2"], [2, "=A3*2"]]), "cell B2 has a formula that was never calculated"),
        (workbook(data={(0, 0): "ab", (1, 0): [1, "=A2*2"]}), "cell B2 has a formula that was never calculated"),
        (workbook(data={})[:-99], "not a readable workbook"),
        (workbook(data={}), "is empty"),
        (workbook(data={(0, 0): "ab", (1_000_000, 16_000): "x"}), "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, content, message):
    with pytest.raises(PlaintreeError, match=message):
        read(content)


def test_a_calculated_formula_is_its_result(read):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, "ab")
        for row in (1, 2):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=(A{row + 1}-1)/4", book.add_format({"num_format": 9}), (row - 1) / 4)
    assert read(buffer.getvalue()).rows() == [(1, 0), (2, 25)]


@pytest.mark.parametrize("error", ["#DIV/0!", "#SPILL!", "#ERROR!", "#CALC!"])
def test_an_error_cell_is_a_gap(read, error):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in (["a", "b"], [1, 0.5], [2, error], [3, 1.5]):
        book.active.append(row)
    book.active["B3"].data_type = "e"
    book.save(buffer)
    assert read(buffer.getvalue()).rows() == [(1, 0.5), (2, None), (3, 1.5)]
