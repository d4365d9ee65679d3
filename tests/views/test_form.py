"""The report's form gives a typed row what the library gives it."""

import random
import re
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from random_trees import KINDS, LINKS, calibrated, probes, random_model, random_scorecard, stump

from plaintree import ScorecardRegressor, TreeRegressor
from plaintree.explain.explanation import explain_row, one_row
from plaintree.explain.what_if import what_if
from plaintree.files.values.labels import nearest_levels
from plaintree.model.amounts import name_text, value_text
from plaintree.model.columns import Column, Spelling, inputs_behind, show_level
from plaintree.model.links import IDENTITY
from plaintree.model.rounding import to_digits
from plaintree.scorecard.counting import lines_taken
from plaintree.table.examples import Given
from plaintree.table.predictions import predict
from plaintree.tree.model import Tree
from plaintree.views.report import to_html

#: Types each row into the form, and reads what the page then shows.
ANSWERS = """rows => rows.map(row => {
  for (const [id, text] of Object.entries(row)) {
    const field = document.getElementById(id), options = [...field.options ?? []];
    const option = options.find(option => option.textContent === text && option.value) ?? options.at(-1);
    field.value = text && (option?.value ?? text);
  }
  document.getElementById("row").requestSubmit();
  for (const folded of document.querySelectorAll("#rule button")) folded.click();
  const one = id => document.getElementById(id), all = selector => [...document.querySelectorAll(selector)];
  return {
    prediction: Number(one("prediction").dataset.value),
    shown: one("prediction").textContent,
    interval: one("interval")?.dataset.value.split(",").map(Number) ?? null,
    span: one("interval")?.textContent.split(": ")[1],
    rule: all("#rule .clause").map(clause => clause.textContent).join("").trim(),
    path: all(".node.lit").map(node => Number(node.dataset.number)).sort((a, b) => a - b),
    lines: all("article").map(table => [...table.querySelectorAll("tr.lit")].map(row => Number(row.dataset.line))),
    numbers: all("article tr.lit td:first-child").map(cell => Number(cell.textContent)).filter(Boolean),
    bill: all("#waterfall > div").map(move => [0, 2, 3].map(place => move.children[place].textContent)),
    moves: all("#waterfall > div").length,
    changes: all("#what-if p").map(change => [change.firstChild.textContent, Number(change.dataset.value)]),
  };
})"""


def typed(column, value):
    if value is None:
        return ""
    is_quotable = column.kind == "categorical" and (value in column.codes or not str(value).strip())
    return show_level(value) if is_quotable else str(value)


def answers(page, model, rows):
    used = [model.columns[place] for place in inputs_behind(model.columns, model.predictor.used)]
    fields = {f"field-{slot}": column for slot, column in enumerate(used)}
    fields |= {"exposure": model.exposure} if model.exposure else {}
    return page.run(ANSWERS, [{id: typed(column, row[column.name]) for id, column in fields.items()} for row in rows])


def as_the_command_reads(model, row):
    texts = [each for each in model.inputs if each.level_type == "text" and len(each.levels) > 60 and row[each.name]]
    return row | {column.name: nearest_levels([row[column.name]], column.levels)[0] for column in texts}


def check_bill(answer, bill, row, card):
    """One line of each table is lit, and the waterfall is the bill."""
    assert answer["lines"] == lines_taken(card, row)[0].tolist()
    assert answer["numbers"] == [line.place for line in bill.lines if line.place]
    moves = bill._moves()
    assert [step[1:] for step in answer["bill"]] == [[move.change, move.running] for move in moves]
    for (reason, _, _), move in zip(answer["bill"], moves, strict=True):
        if "another level" in reason:  # The page does not know its name.
            assert "unseen in training" in move.reason
        else:
            assert re.sub(r"^(\d+)\. ", r"\1 ", reason).split() == move.reason.split()


def check_form(show, model, rows):
    amounts, is_tree = model.amounts, isinstance(model.predictor, Tree)
    for row, answer in zip(rows, answers(show(to_html(model)), model, rows), strict=True):
        explanation = explain_row(model, as_the_command_reads(model, row))
        # Browsers' powers may differ from the library's in the last digit.
        tolerance = 0 if is_tree or model.predictor.link == IDENTITY else 1e-13
        assert answer["prediction"] == pytest.approx(explanation.prediction, rel=tolerance, abs=0)
        assert answer["shown"] == amounts.value(explanation.prediction)
        if explanation.interval and not amounts.probability:
            assert answer["interval"] == pytest.approx(explanation.interval, rel=1e3 * tolerance, abs=0)
            assert answer["span"] == amounts.span(*explanation.interval)
        if is_tree:
            assert answer["path"] == explanation.path
            assert answer["rule"] == explanation.rule.split("\n")[0].rpartition(" (")[0]
            assert answer["moves"] - len(explanation.path) - len(explanation.terms) in (1, 2)
        else:
            check_bill(answer, explanation, one_row(model, as_the_command_reads(model, row)), model.predictor)


def a_model(seed):
    rng = random.Random(seed)
    zone = ["Europe/London", "America/New_York", "+05:30", None][seed // 2 % 4]
    kinds = [*rng.sample(list(KINDS), 3), "zoned" if seed % 3 else "date"]
    if seed % 2:
        model = random_scorecard(seed, 12, kinds, link=LINKS[seed // 2 % 3], zone=zone)
    else:
        model = random_model(seed, 20, kinds, linear=seed % 4 == 0, zone=zone)
    return calibrated(model, seed, exposure="years" if seed % 5 == 0 and not model.positive else None)


@pytest.mark.parametrize("seed", range(8))
def test_the_form_agrees_with_explain(show, seed):
    check_form(show, model := a_model(seed), probes(model, 12))


@pytest.mark.parametrize("link", LINKS)
def test_the_form_of_a_card_of_format_2_agrees_with_explain(show, link):
    model = random_scorecard(1, 14, ["number", "gappy", "text", "ordered"], link=link, format_2=True)
    check_form(show, model, probes(model, 12))


@pytest.mark.parametrize("estimator", [TreeRegressor(), ScorecardRegressor()])
def test_the_form_starts_at_the_typical_row_and_marks_what_was_changed(show, estimator):
    rng = np.random.default_rng(0)
    X = {"area": rng.integers(10, 40, 301) * 1000, "town": rng.choice(["Hull", "York", "York"], 301).tolist()}
    model = estimator.fit(X, X["area"] / 100 + 90 * (np.array(X["town"]) == "Hull") + rng.normal(size=301)).model_
    page = show(to_html(model))
    for _ in range(2):
        assert page.each("#field-0", "element.value") == [f"{model.typical['area']:,.0f}"]
        assert page.each("#field-1 :checked") == ["York"]
        page.click("#row .primary")
        assert page.each("#prediction", "Number(element.dataset.value)") == [
            explain_row(model, model.typical).prediction
        ]
        assert not page.each(".changed")
        page.fill("#field-0", "")
        assert page.each(".changed label") == ["area"]
        page.click("#row [type=reset]")
        assert not page.each(".changed")


@pytest.mark.parametrize(("unit", "number"), [("$", 15000.0), ("$", -1234567.5), ("%", 10.0), ("kg", 12000.25)])
def test_a_value_is_taken_as_the_page_prints_it(show, unit, number):
    column = Column("x", "numeric", spelling=Spelling(unit=unit))
    texts = [value_text(column, number - 0.25), value_text(column, number), str(number)]
    found = show(to_html(stump(column, number))).run(ANSWERS, [{"field-0": text} for text in texts])
    assert [answer["prediction"] for answer in found] == [0, 1, 1]


def test_the_page_rounds_as_the_library_does(show):
    rng = random.Random(0)
    halves = [
        157.65,
        0.125,
        2.5,
        1.005,
        -157.65,
        0.5,
        9.995,
        *(rng.randrange(-(10**5), 10**5) / 200 for _ in range(300)),
    ]
    cases = [(half, digits, 100) for half in halves for digits in range(7)]
    source = (files("plaintree.views") / "page" / "wording.js").read_text()
    found = show('<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">').run(
        f"cases => {{ const model = {{}}; {source}; return cases.map(each => toDigits(...each)); }}", cases
    )
    assert found == [to_digits(*each) for each in cases]


@pytest.mark.parametrize(("leaves", "shape"), [(1, "full"), (51, "chain")])
def test_extreme_shapes(show, leaves, shape):
    model = random_model(5, leaves, [*KINDS], shape=shape, linear=leaves > 1, tuned=True)
    check_form(show, model, probes(model, 6))


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1e-3, 1e9), (0, 0)])
def test_a_fitted_tree_at_any_scale_of_target(show, scale, offset):
    X = {"x": np.arange(60.0)}
    y = offset + scale * (X["x"] // 10 + X["x"] % 3)
    model = TreeRegressor().fit(X, y).model_
    page = show(to_html(model, X, Given(y)))
    assert "NaN" not in page.each("main", "element.innerHTML")[0] and page.each("#agreement :is(rect, circle)")
    check_form(show, model, probes(model, 4))


@pytest.mark.parametrize("make", [random_model, random_scorecard])
def test_what_would_change_it_is_what_the_library_finds(show, make):
    model = make(2, 14, ["number", "ordered", "flag", "date"], list("abcd"), zone="UTC")
    rows = [row for row in probes(model, 20) if None not in row.values() and row["b"] in model.columns[1].levels][:4]
    found = answers(show(to_html(model)), model, rows)
    assert any(answer["changes"] for answer in found)
    for row, answer in zip(rows, found, strict=True):
        expected = sorted((each.wording, each.prediction) for each in what_if(model, row))
        effects = [abs(value - answer["prediction"]) for _, value in answer["changes"]]
        assert effects == sorted(effects, reverse=True)
        assert sorted(answer["changes"]) == [[wording, pytest.approx(value)] for wording, value in expected]


def test_a_level_is_matched_as_the_command_matches_it(show):
    levels = tuple(sorted(["Zürich", "york", "York", *(f"town {code:05}" for code in range(20_000))]))
    model = stump(Column("x", "categorical", levels), codes=[0, 1, 2])
    texts = [" ZÜRICH ", "Zu\u0308rich", "York ", "YORK", "Town 00000", "Bath", " "]
    page = show(to_html(model))
    found = [answer["prediction"] for answer in page.run(ANSWERS, [{"field-0": text} for text in texts])]
    assert found == predict(model, {"x": nearest_levels(texts, levels)}).values.tolist() == [1, 1, 1, 0, 1, 0, 0]
    page.fill("#field-0", "n 0999")
    assert len(page.each("datalist option")) == 10 and "unseen" in page.text("#result")


@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("number", ["1,23", "0,123", "$5", "abc", "1e999", "0x10"]),
        ("date", ["31/01/2024", "2024-02-30", "2024-01-31 25:00", "2024-01-31 09:30Z"]),
        ("zoned", ["2024-01-31", "2024-01-31 09:30"]),
    ],
)
def test_unreadable_input_gives_a_message_and_no_prediction(show, kind, texts):
    page = show(to_html(random_model(0, 4, [kind], ["x"])))
    for text in texts:
        page.fill("#field-0", "")
        assert page.each(".node.lit")
        page.fill("#field-0", text)
        assert page.text("#result").startswith("x must be") and not page.each(".node.lit")


@pytest.mark.parametrize("make", [random_model, random_scorecard])
def test_users_text_stays_text(show, make):
    names = ["R&D <k>", "</script><script>alert(1)</script>", '<!--"{{ x }}', "\x1b[31m\n面积\ud800"]
    model = make(0, 40, ["number", "text", "wide", "date"], names)
    page = show(to_html(replace(model, target=Column("</title><img src=x>", "numeric"))))
    page.click("#row .primary")
    assert set(page.each("#fields label")) == set(map(name_text, model.inputs))
    assert page.text("h1") == "</title><img src=x>"
    assert len(page.each("script")) == 2 and not page.each("img, k")
