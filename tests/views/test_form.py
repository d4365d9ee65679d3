"""The report's form gives a typed row what the library gives it."""

import random
from dataclasses import replace

import numpy as np
import pytest
from random_trees import KINDS, LINKS, calibrated, probes, random_model, random_scorecard, stump

from plaintree import TreeRegressor
from plaintree.explain.explanation import explain_row
from plaintree.explain.what_if import what_if
from plaintree.files.values.labels import nearest_levels
from plaintree.model.amounts import name_text
from plaintree.model.columns import Column, inputs_behind, show_level
from plaintree.model.links import IDENTITY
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
    lines: all("tr.lit").map(row => Number(row.dataset.line)),
    moves: all("#waterfall > div").length,
    changes: all("#what-if p").map(change => [change.firstChild.textContent, Number(change.dataset.value)]),
  };
})"""


def typed(column, value):
    if value is None:
        return ""
    return show_level(value) if column.kind == "categorical" else str(value)


def answers(page, model, rows):
    used = [model.columns[place] for place in inputs_behind(model.columns, model.predictor.used)]
    fields = {f"field-{slot}": column for slot, column in enumerate(used)}
    fields |= {"exposure": model.exposure} if model.exposure else {}
    return page.run(ANSWERS, [{id: typed(column, row[column.name]) for id, column in fields.items()} for row in rows])


def as_the_command_reads(model, row):
    texts = [each for each in model.inputs if each.level_type == "text" and len(each.levels) > 60 and row[each.name]]
    return row | {column.name: nearest_levels([row[column.name]], column.levels)[0] for column in texts}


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
            assert answer["lines"] == [line.place for line in explanation.lines]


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
        ("number", ["1,234", "abc", "1e999", "0x10"]),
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
