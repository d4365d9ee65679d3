"""What a reader takes from a table's chart, by its axes, is what the form and the library give."""

import math
from dataclasses import replace

import numpy as np
import pytest
from random_trees import LINKS, probes, random_scorecard

from plaintree import ScorecardRegressor
from plaintree.model import dates
from plaintree.model.amounts import Amounts
from plaintree.model.columns import Column
from plaintree.model.links import LOG
from plaintree.scorecard.charts import chart_of
from plaintree.scorecard.lines import Lines
from plaintree.views.report import to_html
from plaintree.views.scales import column_ticks, effect_scale
from plaintree.views.view import view_of

#: Types a row, and gives the pixels of each chart's labelled ticks and of its lit marks.
MARKS = """row => {
  for (const [id, text] of Object.entries(row)) document.getElementById(id).value = text;
  document.getElementById("row").requestSubmit();
  const centre = element => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return [x + width / 2, y + height / 2];
  };
  const onScreen = line => [...line.points].map(at => at.matrixTransform(line.getScreenCTM())).map(at => [at.x, at.y]);
  return [...document.querySelectorAll("#tables article")].map(table => {
    const all = selector => [...table.querySelectorAll(selector)];
    const ticks = (selector, side) => all(selector).map(tick => [tick.textContent, centre(tick)[side]]);
    return {
      kind: table.classList[0],
      along: ticks(".along .tick", 0), up: ticks(".tick.up", 1), across: ticks(".tick.across", 0),
      point: all("tr.lit .point").map(centre)[0] ?? null,
      dot: all(".typed:not([hidden])").map(centre)[0] ?? null,
      piece: all(".lit polyline").flatMap(onScreen),
      cells: all(".grid .lit").map(cell => cell.textContent),
    };
  });
}"""


def number_of(text):
    return float(text.removeprefix("×").replace(",", ""))


def pixel_of(value, ticks, scaled=float):
    """Where a value stands, going by the first and the last labels of an axis."""
    (low, start), (high, end) = ((scaled(number_of(text)), pixel) for text, pixel in (ticks[0], ticks[-1]))
    return start + (scaled(value) - low) / (high - low) * (end - start)


@pytest.mark.parametrize(("seed", "width"), [(0, 1300), (1, 390), (2, 1300), (5, 1300)])
def test_each_chart_agrees_with_the_form(show, seed, width):
    model = random_scorecard(seed, 70, ["number", "gappy", "number", "ordered"], list("abcd"), LINKS[seed % 3])
    page, tables, link = show(to_html(model), width), Lines(model).tables, model.predictor.link
    scaled, seen = math.log if link.multiplies else float, set()
    for row in probes(model, 14):
        codes = {name: model.columns[place].encode(row[name]) for place, name in enumerate("abcd")}
        fields = {f"field-{slot}": "" if math.isnan(x) else f"{x:.17g}" for slot, x in enumerate(codes.values())}
        for table, marks in zip(tables, page.run(MARKS, fields), strict=True):
            (effect,) = table.effect({name: [value] for name, value in row.items()})
            if marks["kind"] == "of-points":
                assert marks["point"][0] == pytest.approx(pixel_of(effect, marks["along"], scaled), abs=1)
            elif marks["kind"] == "of-grid":
                assert {*map(number_of, marks["cells"]), link.neutral} == {effect, link.neutral}
            elif marks["dot"]:
                (x, y), (xs, ys), chart = marks["dot"], np.array(marks["piece"]).T, chart_of(model, table)
                assert y == pytest.approx(pixel_of(effect, marks["up"], scaled), abs=1)
                assert xs[0] - 1 <= x <= xs[-1] + 1
                near = np.interp([x - 0.5, x, x + 0.5], xs, ys)
                assert near.min() - 1 <= y <= near.max() + 1
                if len(xs) > 1 and chart.ends[0] <= (value := codes[chart.column.name]) <= chart.ends[1]:
                    assert x == pytest.approx(pixel_of(value, marks["across"]), abs=1)
            else:
                assert effect == link.neutral
            seen.add((marks["kind"], len(table.columns)))
    assert len(seen) >= 3


@pytest.mark.parametrize("format_2", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_every_line_is_on_its_chart_and_within_its_axes(seed, format_2):
    model = random_scorecard(seed, 40, zone="UTC", format_2=format_2)
    for table in Lines(model).tables:
        chart, lines = chart_of(model, table), table.stored.lines
        if chart.kind == "grid":
            assert {id(cell.line) for _, cells in chart.rows for cell in cells if cell.line} == set(map(id, lines))
            continue
        if chart.kind == "curve":
            assert [piece.line for piece in chart.pieces] == list(lines)
            points = [point for piece in chart.pieces for point in piece.points]
            assert all(0 <= chart.across.share(point.x) <= 1 for point in points)
        else:
            points = chart.points
            assert [point.effect for point in points] == [entry.value for entry in table.entries]
        assert all(0 <= chart.scale.share(value) <= 1 for point in points for value in point[:3])
        assert len(chart.scale.ticks) >= 2


def test_a_curve_spans_its_data_and_a_special_code_stands_beside_it():
    rng = np.random.default_rng(0)
    age = np.where(rng.random(4000) < 0.1, 999, rng.uniform(18, 90, 4000).round())
    card = ScorecardRegressor(combine="add").fit({"age": age}, np.where(age == 999, 20, age) + rng.normal(size=4000))
    chart = chart_of(card.model_, card.tables()[0])
    assert chart.ends == pytest.approx((18, 90), abs=12)
    assert [piece.label[0] for piece in chart.pieces if piece.label] == ["≥", "m"]
    assert "Its one table, of age, runs from -" in card.to_html()


def test_the_largest_steps_are_what_their_tables_give():
    X = {"town": ["Hull", "York", "York", "York", "Bath"] * 40}
    card = ScorecardRegressor(combine="add").fit(X, [70, 100, 100, 100, 150] * 40)
    assert view_of(card.model_).extremes() == [
        "Up: the table of town gives +50 where town = Bath (20% of rows).",
        "Down: the table of town gives -30 where town = Hull (20% of rows).",
    ]


def test_a_grid_lights_nothing_but_its_table_for_any_other_row(show):
    model = random_scorecard(0, 60, ["ordered", "flag"], ["a", "b"], "identity")
    typical = tuple(column.decode(x) for column, x in zip(model.columns, model.predictor.typical, strict=True))
    page = show(to_html(replace(model, stored_typical=typical)))
    page.click("#row .primary")
    assert page.each(".of-grid .lit th") == ["any other row"] and not page.each(".grid .lit")


@pytest.mark.parametrize(
    ("low", "high", "labels"),
    [
        (0.8, 1.25, "×0.8 ×0.9 ×1 ×1.1 ×1.2"),
        (0.3, 14, "×0.5 ×1 ×2 ×5 ×10"),
        (1e-9, 3, "×1e-08 ×0.0001 ×1"),
    ],
)
def test_factors_are_on_a_log_scale(low, high, labels):
    scale = effect_scale([low, high], LOG, Amounts())
    assert " ".join(text for _, text in scale.ticks) == labels
    assert scale.share(math.sqrt(low * high)) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("days", "labels"), [(3, "1970-01-02 1970-01-03"), (200, "1970-03 1970-05 1970-07"), (4000, "1975 1980")]
)
def test_dates_are_marked_at_round_ones(days, labels):
    ticks = column_ticks(Column("day", "date"), 1.0 * dates.HOUR, (days - 0.5) * dates.DAY)
    assert " ".join(text for _, text in ticks) == labels
