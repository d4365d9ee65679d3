import io
import subprocess
import sys
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import imread
from matplotlib.patches import FancyBboxPatch, PathPatch
from random_trees import random_model, stump

from plaintree import TreeRegressor
from plaintree.errors import PlaintreeError
from plaintree.model.columns import Column
from plaintree.views.plot import picture, plot

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")  # Fonts differ between machines.


def texts(model):
    root = ElementTree.fromstring(picture(model, "svg"))
    return [element.text.replace("\xa0", " ") for element in root.iterfind(".//{*}text")]


@settings(max_examples=8)
@given(st.integers(0, 999), st.sampled_from(["random", "chain", "full"]), st.booleans())
def test_at_32_leaves_no_text_overlaps_or_leaves_the_figure(seed, shape, linear):
    figure = plot(random_model(seed, 32, shape=shape, linear=linear))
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
    assert {"town != York", "town = York", "1", "9", "6 rows", "2 rows"} <= set(texts(model))
    patches = plot(model).axes[0].patches
    root, left, right = (patch.get_linewidth() for patch in patches if type(patch) is PathPatch)
    assert (left / root, right / root) == (0.75, 0.25)
    low, high = (sum(patch.get_facecolor()) for patch in patches if type(patch) is FancyBboxPatch)
    assert low > high + 1


def test_one_leaf_is_always_its_value():
    assert "always 5" in texts(TreeRegressor(tune=False).fit([[1], [2]], [5, 5]).model_)


@pytest.mark.parametrize(("leaves", "shape", "drawn"), [(2000, "full", 32), (51, "chain", 13)])
def test_a_large_tree_folds_and_accounts_for_every_leaf(leaves, shape, drawn):
    found = texts(random_model(0, leaves, ["number"], shape=shape))
    assert any(text.startswith(f"{leaves:,} leaves, folded to {drawn}") for text in found)
    folded = [int(text.split()[-3].replace(",", "")) for text in found if text.endswith("leaves folded")]
    assert sum(folded) + drawn - len(folded) == leaves


def test_long_names_and_sets_fold_but_a_threshold_does_not():
    column = Column("x", "categorical", tuple(f"{code:06}" for code in range(100_000)))
    assert "... 49,997 more}" in " ".join(texts(stump(column, codes=range(50_000))))
    found = " ".join(texts(stump(Column("long" * 100, "numeric"), 20250313.125)))
    assert "< 20250313.125" in found and len(found) < 300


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
    code = "import sys, plaintree.views.plot; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
