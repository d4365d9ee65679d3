import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plaintree import PlaintreeError
from plaintree.files import read_table
from plaintree.files.formats.content import Content
from plaintree.files.formats.delimited import HEAD_LINES, bulk_cells, cells_by_record
from plaintree.files.formats.dialect import find_layout
from plaintree.files.limits import LONGEST_CELL
from plaintree.files.options import Needs, Options

ROWS = [["town", "area", "note"], ["Zürich", "73.4", "5 €"], ["Málaga", "46", "n"]]
TABLE = {"town": ["Zürich", "Málaga"], "area": [73.4, 46], "note": ["5 €", "n"]}


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", ", ", " ; ", " | "])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_separators_and_line_ends(read, separator, end):
    assert read(end.join(map(separator.join, ROWS))).to_dict(as_series=False) == TABLE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("copies", [1, 600])
def test_encodings(read, encoding, copies):
    text = "\r\n".join(map(",".join, ROWS[:1] + ROWS[1:] * copies))
    assert read(text.encode(encoding)).to_dict(as_series=False) == {k: v * copies for k, v in TABLE.items()}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('1.5   8\t"ford torino"\n 2.5  6\t"amc rebel"\n', [(1.5, 8, "ford torino"), (2.5, 6, "amc rebel")]),
        ("# x y\n1 2.5\n3 4\n", [(1, 2.5), (3, 4)]),
        ("a;b\n1,5;2,5\n3,5;4,5\n", [(1.5, 2.5), (3.5, 4.5)]),
        ("1,5;2,5\n3,5;4,5\n", [(1.5, 2.5), (3.5, 4.5)]),
        ("Report, 2020\na;b\n1,5;2\n3,5;4\n", [(1.5, 2), (3.5, 4)]),
        ("name, first;price, eur\nA, b;1,5\nC, d;2,5\n", [("A, b", 1.5), ("C, d", 2.5)]),
        ("a,g\n" + "1,x|y|z\n" * 30, [(1, "x|y|z")] * 30),
        ("name,at\nAl,Room 5\nBo,Room 6\n", [("Al", "Room 5"), ("Bo", "Room 6")]),
        ("sep=;\na;b\n1,5;x\n", [(1.5, "x")]),
        ('a, b\n1, "x, y" \n2, "z"\n', [(1, "x, y"), (2, "z")]),
        ('a,b\n1,"x\ny ""z"""\n2,5" pipe\n', [(1, 'x\ny "z"'), (2, '5" pipe')]),
        ("a,b\n1,2,\n3,4,\n", [(1, 2), (3, 4)]),
        ("a,b,\n1,2\n3,4\n", [(1, 2), (3, 4)]),
        ("| a | b |\n|---|---|\n| 1 | x |\n| 2 | y |\n", [(1, "x"), (2, "y")]),
        ("price\n1,5\n2,25\n3\n", [(1.5,), (2.25,), (3,)]),
        ("town\nNew York\nSt Ives\nHull\n", [("New York",), ("St Ives",), ("Hull",)]),
        ("home town\nNew York\nSt Ives\n", [("New York",), ("St Ives",)]),
        ("1\n2\n", [(1,), (2,)]),
    ],
)
def test_dialects(read, text, rows):
    assert read(text).rows() == rows


@pytest.mark.parametrize("copies", [3, 1500])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2", " has 2 cells, but the table has 3"),
        ("1,2,x,4", " has 4 cells"),
        ("1", " has 1 cell"),
        ('1,2,"x', ": a quotation mark is never closed"),
        ('1,2,"x\n3,4,"y', ": a quotation mark is never closed"),
        ("1,2o,x", ": column 'b' has '2o'"),
        ("1,inf,x", ": column 'b' has .*inf"),
        ("1,2," + "x" * (LONGEST_CELL + 1), ": a cell is longer than the limit"),
    ],
    ids=lambda value: value[:12],
)
def test_a_fault_is_named_by_its_line(read, copies, row, message):
    text = 'a,b,c\n1,2.5,"two\nlines"\n' + "".join(f"{n},{n}.5,x\n" for n in range(copies)) + f"{row}\n5,6,y\n"
    with pytest.raises(PlaintreeError, match=f"line {copies + 4}{message}"):
        read(text)


@pytest.mark.parametrize(
    ("late", "value"), [("2.5", 2.5), ("NA", None), ("007", "007"), ("$9", 9), ("9" * 17, "9" * 17), (" 7 ", 7)]
)
def test_a_late_cell_counts_like_an_early_one(read, late, value):
    rows = [f"{n},é\n" for n in range(1500)]
    first, last = (read("a,b\n" + "".join(each)) for each in ([f"{late},é\n", *rows], [*rows, f"{late},é\n"]))
    assert last["a"][-1] == value
    assert first.schema == last.schema
    assert first["a"][1:].equals(last["a"][:-1])


def test_a_late_accent_in_windows_1252(read):
    assert read(("a,b\n" + "1,x\n" * 1500 + "2,café\n").encode("cp1252"))["b"][-1] == "café"


def test_windows_1252_with_carriage_returns_gets_a_notice(read, caplog):
    assert read("town,y\rZürich,1\rMálaga,2\r".encode("cp1252"))["town"].to_list() == ["Zürich", "Málaga"]
    assert "read as Windows-1252" in caplog.text


@pytest.mark.parametrize(("encoding", "town"), [("windows-1251", "Москва"), ("shift_jis", "東京都")])
def test_other_encodings_are_named(read, caplog, encoding, town):
    assert read(f"town,y\n{town},1\n".encode(encoding), encoding=encoding)["town"][0] == town
    assert not caplog.text


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("a,y\nZürich,1\n".encode() + b"caf\xe9,2\n" + "Zürich,3\n".encode(), {}, "line 3 .* not utf-8.*--encoding"),
        ("a,y\nZürich,1\nBern,2".encode("utf-16")[:-1], {}, "line 3 is cut short"),
        (b"a,y\n\x81\xe9,1\n", {}, "line 2 .*--encoding"),
        (b"a,y\ncaf\xe9,1\n", {"encoding": "utf-8"}, "line 2 "),
        (b"a,y\n1,1\n", {"encoding": "klingon"}, "encoding must be"),
        (b"a,y\n1,1\n", {"encoding": "hex"}, "encoding must be"),
    ],
)
def test_bytes_that_do_not_fit_the_encoding(read, content, options, message):
    with pytest.raises(PlaintreeError, match=message):
        read(content, **options)


@pytest.mark.parametrize("rows", [1500, 80_000])
@pytest.mark.parametrize("header", ["x^2,y", "square,y"])
def test_a_long_file_may_start_like_a_zlib_stream(read, header, rows):
    text = f"{header}\n" + "".join(f"{n * n},{n}\n" for n in range(rows)) + "1,\n"
    assert read(text).tail(2).rows() == [((rows - 1) ** 2, rows - 1), (1, None)]


cells = st.text('ab ,;"\n#é-', max_size=4).map(str.lstrip)


@given(st.lists(st.tuples(st.integers(-9, 99) | st.just(""), cells, cells), min_size=1, max_size=4), st.booleans())
def test_a_long_file_reads_as_its_records_do(rows, windows):
    stream = io.StringIO()
    rows = [("n", "s", "t"), *[(5, "x", "y")] * HEAD_LINES, *rows, (6, "x", "y")]
    csv.writer(stream, lineterminator="\r\n" if windows else "\n").writerows(rows)
    data = stream.getvalue().encode()
    fast = bulk_cells("f", Content(data), Options(), Needs(as_written=True))
    slow = cells_by_record("f", data, *find_layout("f", data, Options(), ()), Needs())
    assert fast.lines.to_list() == slow.lines.to_list()
    for one, other in zip(fast.frame, slow.frame, strict=True):
        assert one.fill_null("").str.strip_chars().equals(other.str.strip_chars())


@given(st.text('ab1209 ,;.\t"\n\r#-/:$%', max_size=60))
def test_any_text_gives_a_table_or_a_clear_error(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("any") / "table"
    path.write_bytes(text.encode())
    try:
        assert read_table(path).height > 0
    except PlaintreeError as error:
        assert str(path) in str(error)
