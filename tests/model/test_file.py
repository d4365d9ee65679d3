import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import random_table

from plaintree import PlaintreeError, TreeRegressor, load

DATA = Path(__file__).parents[1] / "data"


def saved():
    return json.loads((DATA / "format_1.json").read_text(encoding="utf-8"))


def test_format_1_still_opens():
    model, known = (
        load(DATA / "format_1.json"),
        json.loads((DATA / "format_1_expected.json").read_text(encoding="utf-8")),
    )
    assert model.predict(known["rows"]).tolist() == known["predictions"]
    assert model.predict_interval(known["rows"]).tolist() == known["intervals"]
    assert model.apply(known["rows"]).tolist() == known["leaves"]
    assert (model.leaf_model, model.tuning_.chosen.leaves) == ("linear", model.get_n_leaves())


@pytest.mark.parametrize("kind", ["tree", "scorecard"])
def test_format_2_still_opens(kind):
    rows = json.loads((DATA / "format_1_expected.json").read_text(encoding="utf-8"))["rows"]
    known = json.loads((DATA / "format_2_expected.json").read_text(encoding="utf-8"))[kind]
    model = load(DATA / f"format_2_{kind}.json")
    assert model.predict(rows) == pytest.approx(known["predictions"], rel=1e-14)
    assert model.predict_interval(rows) == pytest.approx(np.array(known["intervals"]), rel=1e-14)


@pytest.mark.parametrize("kind", ["tree", "scorecard"])
def test_format_2_keeps_its_bounds_on_later_dates_and_any_exposure(kind):
    known = json.loads((DATA / "format_2_rates_expected.json").read_text(encoding="utf-8"))
    model = load(DATA / f"rates_2_{kind}.json")
    assert model.predict_interval(known["rows"]) == pytest.approx(np.array(known[kind]), rel=1e-14)
    with pytest.raises(PlaintreeError, match="fitted with groups"):
        model.refit(known["rows"], np.ones(len(known[kind])))


@pytest.mark.parametrize("key", ["base", "high"])
def test_a_number_that_would_overflow_is_refused(tmp_path, key):
    document = json.loads((DATA / "format_2_scorecard.json").read_text(encoding="utf-8"))
    card = document["scorecard"]
    (card if key == "base" else next(line["ramp"] for line in card["lines"] if line["ramp"]))[key] = 1e308
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(PlaintreeError, match=key):
        load(tmp_path / "bad.json")


def test_each_estimator_loads_only_its_own_kind():
    with pytest.raises(PlaintreeError, match="holds a scorecard, not a tree"):
        TreeRegressor.load(DATA / "format_2_scorecard.json")


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.integers(1, 300),
    st.booleans(),
    st.sampled_from(
        [{}, {"leaf_model": "linear"}, {"criterion": "poisson"}, {"criterion": "quantile", "quantile": np.float64(0.9)}]
    ),
)
def test_round_trip(tmp_path, seed, n, tune, parameters):
    X, y, weights, kinds = random_table(seed, n, counts=True)
    model = TreeRegressor(tune=tune, kinds=kinds, max_depth=np.int64(4), **parameters).fit(X, y, weights)
    model.save(tmp_path / "one.json")
    again = load(tmp_path / "one.json")
    again.save(tmp_path / "two.json")
    assert (tmp_path / "one.json").read_bytes() == (tmp_path / "two.json").read_bytes()
    assert np.array_equal(again.predict(X), model.predict(X))
    assert str(again.explain(X[0])) == str(model.explain(X[0]))
    assert again.tuning_ == model.tuning_


def test_no_training_row_is_saved(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(300), "name": [f"person {i}" for i in range(300)]})
    y = X.x * 3 + rng.random(300)
    TreeRegressor(leaf_model="linear").fit(X, y).save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert "person" not in text
    assert not [value for value in [*X.x, *y] if repr(value)[:10] in text]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["version"], 4, "version 4, newer .* Upgrade"),
        (["format"], "other", "not a plaintree model"),
        (["nodes", "number", 2], 0, "do not form a tree"),
        (["nodes", "column", -1], 0, "do not form a tree"),
        (["nodes", "column", 0], 99, "column is out of range"),
        (["nodes", "set_codes", 0], 99, "level is out of range"),
        (["nodes", "value"], [], "`value` has the wrong length"),
        (["formulas", "column", 0], 99, "out of range"),
        (["settings", "max_depth"], 99, "max_depth"),
    ],
)
def test_inconsistent_files(tmp_path, path, value, message):
    document = place = saved()
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(PlaintreeError, match=f"bad.json.*{message}"):
        load(tmp_path / "bad.json")


@pytest.fixture(scope="module")
def documents():
    """Files of each format and each kind of model, with rows that they can predict."""
    rows = json.loads((DATA / "format_1_expected.json").read_text(encoding="utf-8"))["rows"]
    return [
        (path.read_text(encoding="utf-8"), rows)
        for path in sorted(DATA.glob("format_*.json"))
        if "expected" not in path.name
    ]


@settings(max_examples=600)
@given(st.randoms(), st.sampled_from([-1, 0, 1, 2, 70, 10**30, -1e308, 0.5, None, True, "x", [], {}]))
def test_a_damaged_file_is_refused_or_else_works(tmp_path, documents, random, value):
    text, rows = random.choice(documents)
    document = place = json.loads(text)
    path = []
    while isinstance(place, (dict, list)) and place:
        parent, key = place, random.choice(list(place) if isinstance(place, dict) else range(len(place)))
        path.append(key)
        place = parent[key] if random.random() < 0.95 else None
    parent[key] = value
    (tmp_path / "bad.json").write_text(json.dumps(document))
    try:
        model = load(tmp_path / "bad.json")
    except PlaintreeError:
        return
    if path[0] == "columns" and path[-1] in ("name", "zoned"):  # A sound model, but for other rows than these.
        rows = {column.name: [None] for column in model.model_.inputs}
    assert np.isfinite(model.predict(rows)).all()
    assert model.to_text()
    if model.model_.calibration and model.model_.calibration.reaches(0.9):
        assert not np.isnan(model.predict_interval(rows)).any()


def test_a_pickle_names_no_class_of_the_model():
    model = load(DATA / "format_1.json")
    assert b"plaintree.model" not in pickle.dumps(model)
    assert pickle.loads(pickle.dumps(model)).to_text() == model.to_text()


def test_truncated_and_absent_files(tmp_path):
    (tmp_path / "cut.json").write_bytes((DATA / "format_1.json").read_bytes()[:-200])
    with pytest.raises(PlaintreeError, match=r"cut.json.*truncated"):
        load(tmp_path / "cut.json")
    with pytest.raises(PlaintreeError, match=r"Cannot read.*none.json"):
        load(tmp_path / "none.json")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    (tmp_path / "model.json").write_text("old")

    def half_write(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", half_write)
    with pytest.raises(PlaintreeError, match="No space"):
        load(DATA / "format_1.json").save(tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
