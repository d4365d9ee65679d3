"""Run an ONNX export as its metadata says to."""

import numpy as np
import onnx
import onnxruntime

from plaintree.export.onnx import to_onnx


def onnx_predictions(model, rows):
    exported = to_onnx(model)
    onnx.checker.check_model(exported, full_check=True)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    missing = session.get_modelmeta().custom_metadata_map["missing_text"]
    feed = {}
    for column in (model.tree.columns[place] for place in model.tree.used):
        values = [row[column.name] for row in rows]
        if column.kind == "categorical":
            feed[column.name] = np.array([missing if x is None else str(x) for x in values], object)
        else:
            feed[column.name] = np.array([x if isinstance(x, float) else column.encode(x) for x in values], float)
    assert [port.name for port in session.get_inputs()] == list(feed)
    return np.broadcast_to(session.run(None, feed)[0], len(rows)).tolist()
