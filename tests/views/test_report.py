import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from databases import absent
from matplotlib.image import imread
from random_trees import KINDS, probes, random_model, random_scorecard, stump

from plaintree import ScorecardRegressor, TreeRegressor
from plaintree.errors import PlaintreeError
from plaintree.model.columns import Column
from plaintree.model.tuning import Later
from plaintree.scorecard.lines import Lines
from plaintree.table.examples import Given
from plaintree.tree.rules import rules_of
from plaintree.views.assessment import averages, grid
from plaintree.views.report import notebook_html, to_html

#: Whether an element lies wholly within both the window and the tree's frame.
IN_VIEW = """((own, frame) =>
  own.left >= frame.left - 1 && own.right <= Math.min(frame.right, innerWidth) + 1 &&
  own.top >= Math.max(frame.top, 0) - 1 && own.bottom <= Math.min(frame.bottom, innerHeight) + 1
)(element.getBoundingClientRect(), document.getElementById("viewport").getBoundingClientRect())"""


def numbers(page, selector=".node"):
    return page.each(selector, "Number(element.dataset.number)")


def full_tree(leaves):
    return random_model(0, leaves, ["number"] * 3, ["a", "b", "c"], shape="full")


def bookings():
    rng = np.random.default_rng(0)
    X = {"agent": rng.integers(0, 2, 400), "sex": rng.choice(["male", "female"], 400).tolist()}
    X["via"] = rng.choice(["travel_agent", "web"], 400).tolist()
    is_male, by_web = np.array(X["sex"]) == "male", np.array(X["via"]) == "web"
    return X, 100 * is_male + np.where(is_male, 30 * X["agent"], 20 * by_web)


def test_the_keyboard_walks_folds_and_zooms_and_the_focus_stays_in_view(show):
    page = show(to_html(full_tree(64)))
    page.run("() => document.getElementById('fit').focus()")
    for key in ("Tab", "ArrowRight", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowRight"):
        page.press(key)
    assert numbers(page, ".node:focus") == [23] and "Node 23" in page.text("#detail")
    (width,) = page.each(".node:focus", "element.getBoundingClientRect().width")
    for key in "++++--":
        page.press(key)
        assert page.each(".node:focus", IN_VIEW) == [True]
    assert page.each(".node:focus", "element.getBoundingClientRect().width")[0] > 1.2 * width
    for key in ("ArrowLeft", "ArrowLeft", "Enter"):
        page.press(key)
    assert numbers(page, ".node:focus") == [5] and 11 not in numbers(page)


def test_rules_sort_and_page(show):
    rules, page = rules_of(model := full_tree(64)), show(to_html(model))
    by_value = [str(rule.node) for rule in sorted(rules, key=lambda rule: -rule.value)]
    assert '"none"' not in str(page.each("th button", "getComputedStyle(element, '::after').content")).replace("'", '"')
    page.click("[data-sort=value] button")
    assert page.each("td:first-child") == by_value[:12]
    page.click("#next")
    assert page.each("td:first-child") == by_value[12:24]
    page.click("[data-sort=value] button")
    assert page.each("td:first-child") == by_value[:-13:-1]


def test_the_filter_takes_a_whole_name_first_and_else_any_part_of_one(show):
    page = show(to_html(TreeRegressor(tune=False).fit(*bookings()).model_))
    cases = {
        "agent": [100, 130],
        "GEN": [100, 130],
        " Male": [100, 130],
        "travel agent": [0],
        "sex = f": [0, 20],
        "zz": [],
    }
    for text, values in cases.items():
        page.fill("#filter", text)
        assert sorted(map(int, page.each("#rules td:nth-child(3)"))) == values
    page.fill("#filter", "fem")
    assert page.text("#page") == "2 rules for sex = female"


def test_the_filter_keeps_whole_tables_and_marks_the_lines_of_a_level(show):
    model = random_scorecard(3, 40, ["number", "number", "ordered"], ["a", "ab", "Living_Room"])
    page, tables = show(to_html(model)), Lines(model).tables
    for text, name in (("a", "a"), ("room", "Living_Room")):
        page.fill("#filter", text)
        kept = [table for table in tables if name in table.columns]
        assert page.text("#page") == f"{len(kept)} tables with {name}" and 1 < len(kept) < len(tables)
        assert page.each("article:not(.filtered) h3") == [table.title for table in kept]
    page.fill("#filter", f"Living Room = {model.columns[2].levels[1]}")
    naming = [
        entry.label
        for table in tables
        for entry in table.entries
        if entry.line and any(each.column.ordered and each.low <= 1 < each.high for each in entry.line.conditions)
    ]
    assert naming and page.each("article:not(.filtered) .found th") == naming


def test_a_tap_on_its_mark_folds_a_node(show):
    page = show(to_html(full_tree(4)), 390, 720)
    for expanded in ("false", "true"):
        page.click('[data-number="1"] .toggle', touch=True)
        page.run("() => new Promise(done => setTimeout(done, 400))")  # A tap becomes a click a moment later.
        assert page.each('[data-number="1"]', "element.ariaExpanded") == [expanded]


@pytest.mark.parametrize("size", [(390, 720), (1024, 768)])
def test_the_lit_path_is_in_view_even_after_panning_away(show, size):
    page = show(to_html(full_tree(16)), *size)
    for _ in range(2):
        page.click("#unfold")
        page.run("() => document.getElementById('viewport').scrollTo(9999, 0)")
        page.click("#row .primary")
        assert page.each(".node.lit", IN_VIEW) == [True] * 5


def test_on_a_phone_a_tapped_rule_shows_its_leaf(show):
    page = show(to_html(full_tree(256)), 390, 720)
    page.click("#rules tbody tr:last-child td:nth-child(3)", touch=True)
    page.run("() => new Promise(done => setTimeout(done, 200))")  # A tap becomes a click a moment later.
    assert numbers(page, "[aria-selected=true]") == [int(page.text("#rules tbody tr:last-child td"))]
    assert page.each("[aria-selected=true]", IN_VIEW) == [True]


def test_thousands_of_leaves_unfold_readably_and_only_what_is_near_is_drawn(show):
    page = show(to_html(full_tree(2300)))
    page.click("#unfold")
    page.run("() => document.getElementById('stage').scrollIntoView()")
    assert sum(page.each(".node", IN_VIEW)) >= 4 and len(numbers(page)) < 150
    assert min(page.each(".node", "element.getBoundingClientRect().width")) > 150
    page.run("""() => new Promise(done => {
      const viewport = document.getElementById("viewport");
      viewport.addEventListener("scroll", () => done());
      viewport.scrollTo(99999, viewport.scrollHeight / 2);
    })""")
    assert sum(page.each(".node", IN_VIEW)) >= 4 and len(numbers(page)) < 150 and len(page.each("#edges path")) < 200


def test_a_card_shows_a_set_of_two_long_labels(show):
    levels = tuple(f"{name}_Family_conversion_All_Styles_and_Ages" for name in ("A", "B", "C", "D", "E"))
    page = show(to_html(stump(Column("MS_SubClass", "categorical", levels), codes=[0, 1])))
    assert page.each(".label")[2] == f"MS_SubClass in {{{levels[0]}, {levels[1]}}}"
    assert all(page.each(".label, .node", "element.scrollHeight <= element.clientHeight + 1"))


@pytest.mark.parametrize("make", [random_model, random_scorecard])
def test_it_fits_a_phone(show, make):
    model = make(0, 40, [*KINDS], ["long_name_" * 9 + kind for kind in KINDS])
    page = show(to_html(model, probes(model), Given(np.arange(80.0) % 2)), 360, 740)
    page.click("#row .primary", touch=True)
    assert page.run("() => document.documentElement.scrollWidth") <= 360
    assert page.each("#agreement :is(rect, circle)")


@pytest.mark.parametrize("make", [random_model, random_scorecard])
def test_print_gives_the_whole_model_on_a4_in_colour(show, make, tmp_path):
    shutil.which("pdftotext") or absent("pdftotext on PATH")
    model = make(1, 18, ["number", "ordered", "flag"], ["a", "b", "c"])
    page = show(to_html(model))
    page.fill("#filter", "nothing")
    (file := tmp_path / "report.pdf").write_bytes(page.pdf())
    text = subprocess.check_output(["pdftotext", "-layout", file, "-"], text=True)
    if make is random_model:
        for rule in rules_of(model):
            assert re.search(rf"leaf {rule.node} +{rule.value_text}", text)
            assert re.search(rf"^\s*{rule.node} .* {rule.value_text} +{rule.n_rows}$", text, re.MULTILINE)
    else:
        for line in Lines(model):
            assert re.search(rf"(?m)^\s*{line.place} .*{re.escape(line.number_text)}", text)
    assert not re.search(r"\b(Unfold|Predict|Reset|Next)\b", text)
    subprocess.run(["pdftoppm", "-r", "36", "-png", "-singlefile", file, tmp_path / "page"], check=True)
    pixels = imread(tmp_path / "page.png")
    assert pixels.shape[:2] == pytest.approx((421, 298), abs=2)
    assert (np.ptp(pixels[140:, :, :3], axis=2) > 0.15).sum() > 50  # Under the opening sentences.
    assert page.text("#page").startswith("No ")


def test_in_a_notebook_a_report_keeps_to_its_frame(show):
    page = show(f'<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">{notebook_html(full_tree(4))}')
    assert page.run("() => [document.styleSheets.length, document.querySelector('iframe').contentDocument]") == [
        0,
        None,
    ]


def test_in_a_notebook_a_huge_tree_is_a_picture():
    assert len(shown := notebook_html(full_tree(5100))) < 200_000
    assert shown.startswith("<img")


def headings(text):
    return re.findall(r"<h2[^>]*>(.*?)</h2>", text)


def test_every_score_says_which_rows_it_is_on():
    X, y = bookings()
    untuned = TreeRegressor(tune=False).fit(X, y).model_
    text = to_html(untuned, X, Given(y))
    assert "On the training rows" in headings(text) and "the scores flatter it" in text and "was not validated" in text
    tuned = random_model(0, 4, ["date"], ["day"], tuned=True)
    tuned = replace(tuned, tuning=replace(tuned.tuning, later=Later("day", 40, 2.5, 0.1)))
    found = headings(to_html(tuned, probes(tuned), Given(np.arange(80.0)), rows="test.csv"))
    assert {"On unseen rows", "On later rows", "On test.csv", "Segments, on test.csv"} <= set(found)


def test_a_segment_that_moved_is_marked():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 400)
    y = 100 + 100 * x + rng.normal(size=400)
    text = to_html(TreeRegressor().fit({"x": x}, y).model_, {"x": x[:300]}, Given((y - 50 * x)[:300]))
    assert re.findall(r"<td><mark>(.*?)</mark>", text) == ["150"]


@pytest.mark.parametrize("estimator", [TreeRegressor(), TreeRegressor(leaf_model="linear"), ScorecardRegressor()])
def test_no_row_is_embedded(estimator):
    rng = np.random.default_rng(0)
    X = {"x": rng.normal(size=300), "name": [f"person {i}" for i in range(300)]}
    y = 9 * (X["x"] > 0) + rng.normal(size=300)
    text = estimator.fit(X, y).to_html(X, y)
    embedded = set(map(float, re.findall(r"-?\d+\.\d+", text)))
    assert embedded.isdisjoint([*X["x"], *y]) and "person" not in text


def test_actual_against_predicted_counts_every_row():
    counts = grid(np.array([0.0, 0, 30, 30]), np.array([0.0, 0, 0, 15]))["counts"]
    assert {(i, j): n for (i, j), n in np.ndenumerate(counts) if n} == {(0, 0): 2, (0, 29): 1, (15, 29): 1}
    for value in (0.0, 5.0, 1e300):
        assert np.sum(grid(np.full(3, value), np.full(3, value))["counts"]) == 3
    groups = averages(np.arange(80) % 2 * np.repeat([0, 1], 40), np.repeat([0.25, 0.75], 40), None)["groups"]
    assert groups == [[0.25, 0, 40], [0.75, 0.5, 40]]


def test_data_must_be_whole():
    model = stump(Column("x", "numeric"), 5)
    with pytest.raises(PlaintreeError, match="both X and y"):
        to_html(model, {"x": [1]})
    with pytest.raises(PlaintreeError, match="2 values, but X has 1"):
        to_html(model, {"x": [1]}, Given([1, 2]))
