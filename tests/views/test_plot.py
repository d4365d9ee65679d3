import io
import subprocess
import sys
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imread
from matplotlib.patches import FancyBboxPatch, PathPatch
from random_trees import random_model, random_scorecard, stump

from plaintree import TreeRegressor
from plaintree.errors import PlaintreeError
from plaintree.model.columns import Column
from plaintree.scorecard.lines import Lines
from plaintree.views.drawing import picture
from plaintree.views.view import view_of

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")  # Fonts differ between machines.


def plot(model):
    return view_of(model).plot()


def texts(model):
    root = ElementTree.fromstring(picture(model, "svg"))
    return [element.text.replace("\xa0", " ") for element in root.iterfind(".//{*}text")]


@pytest.mark.parametrize(("seed", "shape", "linear"), [(0, "random", False), (1, "chain", True), (7, "full", True)])
def test_no_text_overlaps_or_leaves_the_figure(seed, shape, linear):
    figure = plot(random_model(seed, 13, shape=shape, linear=linear))
    renderer = FigureCanvasAgg(figure).get_renderer()
    axes = figure.axes[0]
    boxes = [text.get_window_extent(renderer) for text in axes.texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    edges = [axes.transData.transform_path(patch.get_path()) for patch in axes.patches if type(patch) is PathPatch]
    assert not any(edge.intersects_bbox(box, filled=False) for edge in edges for box in boxes)


def test_branches_are_named_sized_by_rows_and_leaves_coloured_by_value():
    X = {"town": ["Leeds"] * 6 + ["York"] * 2}
    model = TreeRegressor(tune=False).fit(X, [1] * 6 + [9] * 2).model_
    assert {"town = Leeds", "town = York", "1", "9", "75%  ·  6 rows", "3", "100%"} <= set(texts(model))
    patches = plot(model).axes[0].patches
    left, right = (patch.get_linewidth() for patch in patches if type(patch) is PathPatch)
    assert left / right == 3
    _, low, high = (sum(patch.get_facecolor()) for patch in patches if type(patch) is FancyBboxPatch)
    assert low > high + 1


def test_one_leaf_is_always_its_value():
    assert "always 5" in texts(TreeRegressor(tune=False).fit([[1], [2]], [5, 5]).model_)


@pytest.mark.parametrize(("leaves", "shape", "drawn"), [(2000, "full", 14), (51, "chain", 6)])
def test_a_large_tree_folds_and_accounts_for_every_leaf(leaves, shape, drawn):
    found = texts(random_model(0, leaves, ["number"], shape=shape))
    assert any(text.startswith(f"{leaves:,} leaves, folded to {drawn}") for text in found)
    folded = [int(text.split()[-3].replace(",", "")) for text in found if text.endswith("leaves folded")]
    assert sum(folded) + drawn - len(folded) == leaves


def test_long_names_and_sets_fold_but_a_threshold_does_not():
    column = Column("x", "categorical", tuple(f"{code:06}" for code in range(100_000)))
    assert "49,900 more}" in " ".join(texts(stump(column, codes=range(50_000))))
    found = " ".join(texts(stump(Column("long" * 100, "numeric"), 20250313.125)))
    assert "< 20,250,313.125" in found and len(found) < 400


def test_users_text_stays_text():
    with matplotlib.rc_context({"text.usetex": True}):
        model = stump(Column("$a^$ <b>&", "categorical", ("\x1b[2J\n$", "b")), codes=[0])
        found = texts(replace(model, target=Column("$\\bad$", "numeric")))
    assert {"$a^$ <b>& = \\x1b[2J\\n$", "$\\bad$"} <= set(found)


def test_pictures():
    model = random_model(1, 3, ["number"], ["x"])
    assert picture(model, "svg") == picture(model, "svg")
    for png in (picture(model, "png"), plot(model)._repr_png_()):
        assert imread(io.BytesIO(png)).std() > 0
    with pytest.raises(PlaintreeError, match="'svg' or 'png'"):
        picture(model, "gif")


def test_pyplot_is_left_alone():
    code = "import sys, plaintree.tree.plot, plaintree.scorecard.plot; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_long_set_is_listed_in_the_key():
    column = Column("town", "categorical", tuple(f"Town-number-{code:02}" for code in range(30)))
    found = " ".join(texts(stump(column, codes=range(12))))
    assert "town in set A" in found and "town not in set A" in found
    assert f"Set A: {{{', '.join(column.levels[:12])}}}" in found


@pytest.mark.parametrize("seed", range(5))
def test_a_scorecards_text_neither_overlaps_nor_leaves_the_figure(seed):
    figure = plot(random_scorecard(seed, 10 * seed, zone="UTC"))
    boxes = [text.get_window_extent(FigureCanvasAgg(figure).get_renderer()) for text in figure.axes[0].texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def test_a_scorecards_picture_has_its_leading_tables():
    model = random_scorecard(2, 60, ["number", "ordered", "flag", "gappy"], list("abcd"))
    tables, found = Lines(model).tables, texts(model)
    assert any(text.endswith(f"the first 6 of {len(tables)} tables") for text in found)
    for table in tables[:6]:
        assert {table.title, *(text for entry in table.entries for text in table.figures(entry) if text)} <= set(found)
