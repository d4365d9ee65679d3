"""Run each export as its user would, and compare what it gives with `predict`."""

import numpy as np
import onnx
import onnxruntime
import pytest
from random_trees import predictions

from plaintree.export.onnx import to_onnx
from plaintree.export.python import to_python
from plaintree.export.sql import to_sql
from plaintree.model.columns import inputs_behind
from plaintree.model.links import IDENTITY
from plaintree.table.predictions import predict
from plaintree.tree.model import Tree


def onnx_predictions(model, rows):
    exported = to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    missing = session.get_modelmeta().custom_metadata_map["missing_text"]
    feed = {}
    for column in (model.columns[place] for place in inputs_behind(model.columns, model.predictor.used)):
        values = [row[column.name] for row in rows]
        if column.kind == "categorical":
            feed[column.name] = np.array([missing if x is None else str(x) for x in values], object)
        else:
            feed[column.name] = np.array([x if isinstance(x, float) else column.encode(x) for x in values], float)
    assert [port.name for port in session.get_inputs()] == list(feed)
    return np.broadcast_to(session.run(None, feed)[0], len(rows)).tolist()


def compiled(model):
    exec(to_python(model), namespace := {})
    return namespace["predict"]


def matching(model, numbers):
    """To compare with: these very doubles; but each engine has its own power function, whose last digit may differ."""
    card = model.predictor
    has_powers = not isinstance(card, Tree) and card.link != IDENTITY and any(line.ramp for line in card.lines)
    return pytest.approx(numbers, rel=1e-13, abs=1e-14) if has_powers else numbers


def expected(model, rows):
    return matching(model, predictions(model, rows))


def check_sql(database, model, rows, coverage=None):
    """With a `coverage`, also the bounds and, for a tree, the node."""
    node = bool(coverage) and isinstance(model.predictor, Tree)
    names, wanted = ["prediction", *["lower", "upper"] * bool(coverage), *["node"] * node], []
    for row in rows:
        made = predict(model, row)
        exposure = np.array([row[model.exposure.name]]) if model.exposure else None
        wanted += [made.values.item(), *(made.interval(coverage, exposure)[0].tolist() if coverage else ())]
        wanted += [model.predictor.number[made.leaves].item()] if node else []
    database.load_for(model, rows)
    found = database.results(to_sql(model, "data", database.dialect, node, coverage), *names)
    assert [cell for row in found for cell in row] == matching(model, wanted)
