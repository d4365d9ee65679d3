import pytest

from plaintree import PlaintreeError

MANY = [str(n) for n in range(10, 70)]


@pytest.mark.parametrize(
    "gap", ["", "?", "NA", "N/A", "n/a", "***", "-", "NaN", "null", "None", "#N/A", "#DIV/0!", "not available", "."]
)
def test_markers_are_gaps_among_numbers(column, gap):
    assert column("1.5", gap, "3") == [1.5, None, 3]


@pytest.mark.parametrize(
    "labels",
    [
        ["NA", "None", "EU"],
        ["007", "07", "7"],
        ["1", "2", "3+"],
        ["1", "2", "X"] * 4,
        ["4G", "5G", "4G", "3G"],
        ["A1", "B2", "3"],
        ["50-", "55-", "60-"],
        ["1.2.10", "1.3.11", "2.1.12"],
        ["18.00.00", "19.00.00"],
        ["10:30", "11:45"],
        ["12345678901234567", "12345678901234568"],
        ["1Fam"] * 20 + ["Duplex", "2fmCon"],
        ["1st", "2nd", "3rd"],
        ["12A", "12B", "14C", "3B"],
        ["860xx", "017xx"],
        ["86XXX", "94XXX"],
        ["9410x", "6061x"],
        ["017ab", "120ab"],
        ["(12)", "(340)", "(7)"],
        ["2008-09", "2009-10", "2010-11"],
    ],
    ids=lambda labels: labels[-1],
)
def test_labels_stay_text(column, labels):
    assert column(*labels) == labels


@pytest.mark.parametrize(
    ("cells", "typo"),
    [
        (MANY, "4o"),
        (MANY, "about 40"),
        (MANY, "40 kg"),
        (["1", "2", "3"] * 20, "3o"),
        (["0"] * 20, "O"),
        (["1.5", "2.5", "3.5"], "1..5"),
        ([f"1.{n}5" for n in MANY], "1,5"),
        (["2024-01-31", "2024-02-01", "2024-02-02"], "2024-02-30"),
        (["$5", "$6", "$7"], "€5"),
        (["5%", "6%", "7%"], "0.08"),
    ],
    ids=lambda value: value[:9] if isinstance(value, str) else "",
)
def test_a_stray_cell_is_named(column, cells, typo):
    with pytest.raises(PlaintreeError, match=f"line {len(cells) + 2}: column 'x' has '{typo}'"):
        column(*cells, typo)


def test_a_phrase_repeated_among_many_numbers_does_not_make_categories(column):
    with pytest.raises(PlaintreeError, match="'<5'"):
        column(*MANY, *["<5"] * 30)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3+"],
        ["1", "2", "X"] * 4,
        [*MANY, "007"],
        [*MANY, "860xx"],
        MANY + [f"PC {n}" for n in range(20)],
        [f"{n} {unit}" for n in MANY for unit in ("kg", "lb", "st")],
    ],
    ids=lambda cells: cells[-1],
)
def test_mostly_numbers_become_labels_only_with_a_notice(column, caplog, cells):
    assert column(*cells) == cells
    assert "'x' is read as labels" in caplog.text


@pytest.mark.parametrize(
    ("cells", "strays"),
    [
        (MANY, ["900 - 1100"]),
        (MANY, [f"{n} - {n + 5}" for n in range(20)]),
        (MANY, ["Sem info", "Incluso", "по запросу", "要相談", "auf Anfrage", "à débattre", "ask", "see notes"]),
        (MANY, ["Price on request"] * 90),
        (["1", "2", "3", "4"] * 10, ["keine Angabe"] * 3),
        ([f"{n} km/l" for n in MANY], ["21.5 km/kg", "22 km/kg"]),
        ([f"2024-01-{day}" for day in range(10, 30)], ["soon"]),
    ],
    ids=lambda cells: cells[0],
)
def test_strays_are_refused_or_else_counted_as_gaps(column, caplog, cells, strays):
    with pytest.raises(PlaintreeError, match=f"line {len(cells) + 2}: column 'x' has '{strays[0]}'.*--on-stray gap"):
        column(*cells, *strays)
    assert column(*cells, *strays, on_stray="gap") == column(*cells) + [None] * len(strays)
    assert f"read {len(strays)} stray cell" in caplog.text


def test_infinity_is_refused_however_often_it_occurs(column):
    with pytest.raises(PlaintreeError, match="line 4: column 'x' has 'Inf', which is infinite"):
        column(*["1", "2", "Inf"] * 9)


def test_kinds_overrule(column):
    assert column(*MANY, "4o", kinds={"X": "categorical"}) == [*MANY, "4o"]
    assert column("1", "2", kinds=["C", "C"]) == ["1", "2"]
    assert column("007", "07", kinds={"x": "numeric"}) == [7, 7]
    assert str(column("20240131", kinds={"x": "date"})[0]) == "2024-01-31"


def test_booleans_in_any_case(column):
    assert column("TRUE", "false", "NA", "True") == [True, False, None, True]


def test_padding_and_unicode_form_make_no_new_label(column):
    assert column("Zu\u0308rich", " Zürich\u00a0", "zürich", " ") == ["Zürich", "Zürich", "zürich", None]
