import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from databases import absent
from hypothesis import given, settings
from playwright.sync_api import sync_playwright
from random_trees import KINDS, models, probes, random_model, stump

from plaintree import TreeRegressor
from plaintree.errors import PlaintreeError
from plaintree.model.columns import Column, show_level
from plaintree.model.rules import rule_of, rules_of
from plaintree.table.predictions import predict
from plaintree.text import printable
from plaintree.views.report import notebook_html, to_html
from plaintree.views.summary import MOST_LEVELS, agreement

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
#: Types each row into the form, and reads what the page then shows.
ANSWERS = """rows => rows.map(row => {
  row.forEach((text, slot) => {
    const field = document.getElementById(`field-${slot}`), options = [...field.options ?? []];
    const option = options.find(option => option.textContent === text && option.value) ?? options.at(-1);
    field.value = text && (option?.value ?? text);
  });
  document.getElementById("row").requestSubmit();
  for (const folded of document.querySelectorAll("#rule button")) folded.click();
  const one = id => document.getElementById(id);
  return {
    prediction: Number(one("prediction").dataset.value),
    shown: one("prediction").textContent,
    interval: one("interval")?.dataset.value.split(",").map(Number),
    rule: one("rule").textContent.trim(),
    path: [...document.querySelectorAll(".node.lit")].map(node => Number(node.dataset.number)),
  };
})"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or absent("chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file. The test fails on any console message, script error, dialog or request."""
    page, faults, file = (browser.new_page(viewport={"width": 1300, "height": 900}), [], tmp_path / "report.html")
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
    page.context.set_offline(True)

    def show(text):
        file.write_text(text, encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    page.close()
    assert faults == []


def typed(column, value):
    if value is None:
        return ""
    return show_level(value) if column.kind == "categorical" else str(value)


def check_form(page, model, rows):
    tree = model.tree
    used = [tree.columns[place] for place in tree.used]
    answers = page.evaluate(ANSWERS, [[typed(column, row[column.name]) for column in used] for row in rows])
    for row, answer in zip(rows, answers, strict=True):
        predicted = predict(model, row)
        predictions, leaves = predicted.values, predicted.leaves
        assert answer["prediction"] == predictions[0]
        assert float(answer["shown"]) == float(tree.show_value(predictions[0]))
        assert answer["path"] == tree.number[tree.path(leaves[0])].tolist()
        if model.calibration:
            assert answer["interval"] == predicted.interval(0.9)[0].tolist()
        rule = rule_of(tree, leaves[0])
        gaps = [column.name for column in used if np.isnan(column.encode(row[column.name]))]
        lead = f"IF {rule.premise(MOST_LEVELS, gaps)} THEN" if rule.conditions else "always"
        assert answer["rule"] == f"{lead} {rule.outcome()}"


def numbers(page, selector=".node"):
    return page.eval_on_selector_all(selector, "nodes => nodes.map(node => Number(node.dataset.number))")


@settings(max_examples=30)
@given(model=models())
def test_the_form_agrees_with_predict(show, model):
    check_form(show(to_html(model)), model, probes(model, 25))


@pytest.mark.parametrize(("leaves", "shape"), [(1, "full"), (51, "chain"), (2000, "full")])
def test_extreme_shapes(show, leaves, shape):
    model = random_model(5, leaves, [*KINDS], shape=shape, linear=leaves > 1, tuned=True)
    check_form(show(to_html(model)), model, probes(model, 40))


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1e-3, 1e9), (0, 5), (0, 0)])
def test_a_fitted_tree_at_any_scale_of_target(show, scale, offset):
    X = {"x": np.arange(60.0)}
    y = offset + scale * (X["x"] // 10 + X["x"] % 3)
    model = TreeRegressor().fit(X, y).model_
    page = show(to_html(model, X, y))
    assert "NaN" not in page.inner_html("main") and page.locator("#agreement rect").count()
    check_form(page, model, probes(model, 10))


def test_an_interval_stops_at_the_least_target(show):
    model = random_model(1, 6, ["number"], tuned=True)
    model = replace(model, settings=replace(model.settings, criterion="poisson"))
    check_form(show(to_html(model)), model, probes(model, 10))


def test_a_column_of_very_many_levels_suggests_a_few(show):
    model = stump(Column("x", "categorical", tuple(f"{code:06}" for code in range(100_000))), codes=range(50_000))
    page = show(to_html(model))
    check_form(page, model, [{"x": x} for x in ("049999", "050000", "49999", None)])
    page.get_by_label("x", exact=True).fill("09999")
    assert page.locator("datalist option").count() == 11
    assert "unseen" in page.inner_text("#result")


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
        page.click("#row .primary")
        page.fill("#field-0", text)
        assert page.inner_text("#result").startswith("x must be")
        assert numbers(page, ".node.lit") == []


def test_users_text_stays_text(show):
    names = ["R&D <k>", "</script><script>alert(1)</script>", '<!--"{{ x }}', "\x1b[31m\n面积\ud800"]
    model = random_model(0, 40, ["number", "text", "wide", "date"], names, tuned=True)
    page = show(to_html(replace(model, target=Column("</title><img src=x>", "numeric"))))
    assert page.locator("#fields label").all_text_contents() == list(map(printable, names))
    assert page.inner_text("h1") == "</title><img src=x>"
    assert page.locator("script").count() == 2 and page.locator("img, k").count() == 0


def test_the_keyboard_walks_folds_and_zooms(show):
    page = show(to_html(random_model(0, 64, ["number"], ["x"], shape="full")))
    page.focus("#fit")
    for key in ("Tab", "ArrowRight", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert numbers(page, ".node:focus") == [23] and "Node 23" in page.inner_text("#detail")
    for key in ("ArrowLeft", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    assert numbers(page, ".node:focus") == [5] and 11 not in numbers(page)
    width = page.locator(".node:focus").bounding_box()["width"]
    page.keyboard.press("+")
    assert page.locator(".node:focus").bounding_box()["width"] == pytest.approx(1.25 * width, rel=0.01)
    page.keyboard.press("Tab")
    assert page.get_attribute(":focus", "id") == "field-0"


def test_rules_sort_filter_page_and_lead_to_the_tree(show):
    model = random_model(0, 2000, ["number"] * 3, ["a", "b", "c"], shape="full")
    rules, page = rules_of(model.tree), show(to_html(model))

    def listed():
        return list(map(int, page.locator("td:first-child").all_text_contents()))

    by_value = [rule.node for rule in sorted(rules, key=lambda rule: -rule.value)]
    page.get_by_role("button", name="Value").click()
    assert listed() == by_value[:12]
    page.click("#next")
    assert listed() == by_value[12:24]
    page.get_by_role("button", name="Value").click()
    assert listed() == by_value[:-13:-1]
    page.click("td button")
    assert numbers(page, ".node:focus") == by_value[-1:]
    page.fill("#filter", "B IS MISSING")
    assert f"of {sum('b is missing' in rule.premise() for rule in rules):,} rules" in page.inner_text("#page")
    page.click("#unfold")
    assert len(numbers(page)) == len(model.tree)


def test_it_fits_a_phone(show):
    model = random_model(0, 40, [*KINDS], ["long_name_" * 9 + kind for kind in KINDS], linear=True, tuned=True)
    page = show(to_html(model, probes(model), np.arange(80.0)))
    page.set_viewport_size({"width": 360, "height": 740})
    page.click("#row .primary")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#sizes circle").count() and page.locator("#agreement rect").count()


def test_in_a_notebook_two_reports_keep_to_their_frames(show):
    frames = "".join(notebook_html(stump(Column("x", "numeric"), cut)) for cut in (3, 7))
    page = show(f'<link rel="icon" href="data:,">{frames}')
    for place, expected in enumerate("10"):
        frame = page.locator("iframe").nth(place).content_frame
        frame.locator("#field-0").fill("5")
        frame.locator("#field-0").press("Enter")
        assert frame.locator("#prediction").inner_text() == expected
    assert page.evaluate("[document.styleSheets.length, document.querySelector('iframe').contentDocument]") == [0, None]


def test_in_a_notebook_a_huge_tree_is_a_picture():
    assert len(shown := notebook_html(random_model(0, 6000, ["number"], ["x"], shape="full"))) < 200_000
    assert shown.startswith("<img")


def test_no_row_is_embedded():
    rng = np.random.default_rng(0)
    X = {"x": rng.normal(size=300), "name": [f"person {i}" for i in range(300)]}
    y = 9 * (X["x"] > 0) + rng.normal(size=300)
    text = to_html(
        TreeRegressor(tune=False, max_depth=2, min_samples_leaf=9, kinds={"name": "ignore"}).fit(X, y).model_, X, y
    )
    embedded = set(map(float, re.findall(r"-?\d+\.\d+", text)))
    assert embedded.isdisjoint([*X["x"], *y]) and "person" not in text


def test_predicted_against_actual_counts_every_row():
    grid = agreement(np.array([0.0, 0, 30, 30]), np.array([0.0, 0, 0, 15]))
    assert {(i, j): n for (i, j), n in np.ndenumerate(grid["counts"]) if n} == {(0, 0): 2, (29, 0): 1, (29, 15): 1}
    for value in (0.0, 5.0, 1e300):
        assert np.sum(agreement(np.full(3, value), np.full(3, value))["counts"]) == 3


def test_data_must_be_whole():
    model = stump(Column("x", "numeric"), 5)
    with pytest.raises(PlaintreeError, match="both X and y"):
        to_html(model, {"x": [1]})
    with pytest.raises(PlaintreeError, match="2 values, but X has 1"):
        to_html(model, {"x": [1]}, [1, 2])
