"""A tree as an ONNX graph in double precision.

A `Loop` moves every row down one level a turn, by lookups in the node arrays, and a level is tested in a
hash table. So the cost of a split does not grow with its set, and formulas are looked up by leaf.
"""

import json
from itertools import count
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError, import_extra
from plaintree.model.columns import UNSEEN, Column
from plaintree.model.fitted import Model
from plaintree.model.tree import Formulas, Tree

_OPSETS = {"": 20, "ai.onnx.ml": 4}
_IR_VERSION = 9
#: A level's key in the table of sets is its node's index times this, plus its code.
_STRIDE = 2.0**21
#: Numbers that a runtime's parser reads without overflow.
_NUMBER = r" *[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,2})? *"


class _Graph:
    """Collects nodes. An operand is a name, or an array that becomes a constant."""

    def __init__(self, onnx: Any, prefix: str) -> None:
        self.onnx, self.prefix, self.serial = onnx, prefix, count()
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [operand if type(operand) is str else self.constant(operand) for operand in operands]
        output = attributes.pop("output", None) or self.name(operator)
        self.nodes.append(self.onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def name(self, hint: str) -> str:
        return f"{self.prefix}{hint}{next(self.serial)}"

    def constant(self, array: Any) -> str:
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(array), self.name("constant")))
        return self.constants[-1].name

    def cast(self, x: str, kind: str) -> str:
        return self("Cast", x, to=getattr(self.onnx.TensorProto, kind))

    def lookup(self, x: str, keys: np.ndarray, values: Any, default: Any) -> str:
        tensors = {"keys_tensor": keys, "values_tensor": values, "default_tensor": [default]}
        found = {name: self.onnx.numpy_helper.from_array(np.asarray(each)) for name, each in tensors.items()}
        return self("LabelEncoder", x, domain="ai.onnx.ml", **found)

    def port(self, name: str, kind: str, shape: list[Any]) -> Any:
        return self.onnx.helper.make_tensor_value_info(name, getattr(self.onnx.TensorProto, kind), shape)

    def finish(self, name: str, inputs: list[Any], outputs: list[Any]) -> Any:
        return self.onnx.helper.make_graph(self.nodes, name, inputs, outputs, self.constants)


def to_onnx(model: Model) -> Any:
    """An `onnx.ModelProto` with one input of shape (rows,) for each used column, and one output."""
    onnx, tree = import_extra("onnx", "onnx"), model.tree
    columns = [tree.columns[place] for place in tree.used]
    for column in columns:
        _check(column)
    names, levels = {column.name for column in columns}, [column.codes for column in columns]
    output, missing, prefix = "prediction", "<missing>", "/"
    while output in names:
        output += "_"
    while any(missing in known for known in levels):
        missing = f"<{missing}>"
    while any(name.startswith(prefix) for name in names):
        prefix += "/"
    graph = _Graph(onnx, prefix)
    if columns:
        encoded = [graph("Unsqueeze", _encode(graph, column, missing), [1]) for column in columns]
        _predict(graph, tree, graph("Concat", *encoded, axis=1), output)
    else:
        graph("Identity", tree.value[:1], output=output)
    inputs = [graph.port(c.name, "STRING" if c.kind == "categorical" else "DOUBLE", ["rows"]) for c in columns]
    result = onnx.helper.make_model(
        graph.finish("plaintree", inputs, [graph.port(output, "DOUBLE", ["rows" if columns else 1])]),
        opset_imports=[onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="plaintree",
        doc_string="" if columns else f"always {tree.show_value(tree.value[0])}",
    )
    properties = {
        "missing_text": missing,
        "date_unit": "microseconds since 1970-01-01, in UTC for dates with a time zone; NaN is missing",
        "kinds": json.dumps({column.name: column.kind for column in columns}),
    }
    onnx.helper.set_model_props(result, properties)
    return result


def _check(column: Column) -> None:
    if not column.name:
        raise PlaintreeError("ONNX cannot have an input with an empty name. Name that column, and fit again.")
    for text in (column.name, *map(str, column.levels)):
        if not text.isascii() and text.encode(errors="replace").decode() != text:
            raise PlaintreeError(f"ONNX cannot hold {text!r}, of column {column.name!r}: it is not Unicode.")


def _encode(graph: _Graph, column: Column, missing: str) -> str:
    """The column as `Column.encode` gives it."""
    if column.kind != "categorical":
        return column.name
    unseen = np.nan if column.ordered else UNSEEN
    spellings = [str(level) for level in column.levels]
    if column.level_type == "boolean":
        spellings += ["true", "false", "TRUE", "FALSE"]
    codes = [*map(column.encode, spellings), np.nan]
    if column.level_type == "text":
        return graph.lookup(column.name, np.array([*spellings, missing], object), codes, unseen)
    # Other spellings of a number, such as 1.0 for 1, match by value where a double tells levels apart.
    by_text = graph.lookup(column.name, np.array([*spellings, missing], object), codes, np.inf)
    is_number = graph("RegexFullMatch", column.name, pattern=_NUMBER)
    number = graph.cast(graph("Where", is_number, column.name, np.array("inf", object)), "DOUBLE")
    small = {float(level): code for level, code in column.codes.items() if abs(float(level)) < 2**53}
    by_value = graph.lookup(number, np.array([*small, np.inf]), [*small.values(), unseen], unseen)
    return graph("Where", graph("IsInf", by_text), by_value, by_text)


def _predict(graph: _Graph, tree: Tree, values: str, output: str) -> None:
    """`values` is (rows, used columns). The prediction is NaN for a row with an infinite value."""
    infinite = graph("ReduceMax", graph.cast(graph("IsInf", values), "DOUBLE"), [1])
    root = graph.cast(graph("Mul", infinite, 0.0), "INT64")
    leaf = graph("Loop", tree.depth, True, root, body=_step(graph, tree, values))
    if tree.formulas is None:
        found = graph("Gather", tree.value, leaf)
    else:
        found = _evaluate(graph, tree.formulas, np.searchsorted(tree.used, tree.formulas.column), values, leaf)
    graph("Squeeze", graph("Where", graph.cast(infinite, "BOOL"), np.nan, found), [1], output=output)


def _step(outer: _Graph, tree: Tree, values: str) -> Any:
    """The body of the loop: from each row's node, as (rows, 1), to its child. A leaf leads to itself."""
    graph = _Graph(outer.onnx, outer.name("step") + "/")
    turn, going, node = map(graph.name, ("turn", "going", "node"))
    x = graph("GatherElements", values, graph("Gather", np.searchsorted(tree.used, tree.column), node), axis=1)
    right = graph("GreaterOrEqual", x, graph("Gather", tree.threshold, node))
    if len(tree.set_codes):
        keys = np.repeat(np.arange(len(tree)), np.diff(tree.set_start)) * _STRIDE + tree.set_codes
        # Only a split by set has a start that is a number, so no other column's value can hit a key.
        starts = np.where(np.diff(tree.set_start) > 0, np.arange(len(tree)) * _STRIDE, np.nan)
        member = graph.lookup(graph("Add", graph("Gather", starts, node), x), keys, np.ones(len(keys), np.int64), 0)
        right = graph("Or", right, graph.cast(member, "BOOL"))
    right = graph("Or", right, graph("And", graph("IsNaN", x), graph("Gather", tree.missing_right, node)))
    stays = np.arange(len(tree))
    sides = [graph("Gather", np.where(tree.is_leaf, stays, tree.left + side), node) for side in (1, 0)]
    child, onward = graph("Where", right, *sides), graph("Identity", going)
    ports = [("INT64", []), ("BOOL", []), ("INT64", ["rows", 1])]
    inputs = [graph.port(name, *port) for name, port in zip((turn, going, node), ports, strict=True)]
    return graph.finish("step", inputs, [graph.port(onward, *ports[1]), graph.port(child, *ports[2])])


def _evaluate(graph: _Graph, formulas: Formulas, slots: np.ndarray, values: str, leaf: str) -> str:
    def at_leaf(array: np.ndarray) -> str:
        return graph("Gather", array, leaf)

    total = at_leaf(formulas.intercept)
    for term, used in enumerate((formulas.column >= 0).T):
        arrays = (formulas.slope, formulas.low, formulas.high, formulas.fill)
        slope, low, high, fill = (at_leaf(np.where(used, array[:, term], 0.0)) for array in arrays)
        x = graph("GatherElements", values, at_leaf(slots[:, term]), axis=1)
        x = graph("Where", graph("IsNaN", x), fill, graph("Min", graph("Max", x, low), high))
        total = graph("Add", total, graph("Mul", slope, x))
    return graph("Min", graph("Max", total, at_leaf(formulas.floor)), at_leaf(formulas.ceiling))
