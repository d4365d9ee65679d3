"""A model as an ONNX graph in double precision.

In a tree, a `Loop` moves every row down one level a turn, by lookups in the node arrays, and a level is tested in a
hash table. So the cost of a split does not grow with its set, and formulas are looked up by leaf.
"""

import json
import math
from functools import partial, reduce
from itertools import count
from typing import Any

import numpy as np

from plaintree.errors import PlaintreeError, import_extra
from plaintree.export import clocks
from plaintree.export.build import statement_of, title_of
from plaintree.export.expression import (
    Arithmetic,
    Call,
    Case,
    Chain,
    Clip,
    DatePart,
    Expression,
    InputOfLeaf,
    Meets,
    Microseconds,
    Nodes,
    NumberOfLeaf,
    Read,
    Staircase,
    Variable,
    Walk,
    WallClock,
    columns_read,
    variables_of,
)
from plaintree.model.columns import UNSEEN, Column
from plaintree.model.conditions import Range
from plaintree.model.fitted import Model

_OPSETS = {"": 20, "ai.onnx.ml": 4}
_IR_VERSION = 9
#: A level's key in the table of sets is its node's index times this, plus its code.
_STRIDE = 2.0**21
#: Numbers that a runtime's parser reads without overflow.
_NUMBER = r" *[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,2})? *"
_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "floor": "Floor", "power": "Pow"}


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
    onnx, prediction = import_extra("onnx", "onnx"), statement_of(model).prediction
    variables = variables_of([prediction])
    read = {column.name for column in columns_read(variables)}
    columns = [column for column in model.inputs if column.name in read]
    for column in columns:
        _check(column)
    levels = [column.codes for column in columns]
    output, missing, prefix = "prediction", "<missing>", "/"
    while output in read:
        output += "_"
    while any(missing in known for known in levels):
        missing = f"<{missing}>"
    while any(name.startswith(prefix) for name in read):
        prefix += "/"
    graph = _Graph(onnx, prefix)
    printer = _GraphPrinter(graph, missing)
    for variable in variables:
        printer.tensors[variable] = printer.tensor(variable.value)
    found = printer.tensors[prediction]
    if printer.refusals:
        found = graph("Where", reduce(partial(graph, "Or"), printer.refusals), np.nan, found)
    graph("Reshape", found, [-1], output=output)
    inputs = [graph.port(c.name, "STRING" if c.kind == "categorical" else "DOUBLE", ["rows"]) for c in columns]
    result = onnx.helper.make_model(
        graph.finish("plaintree", inputs, [graph.port(output, "DOUBLE", ["rows" if columns else 1])]),
        opset_imports=[onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="plaintree",
        doc_string=f"{title_of(model)} {prediction.note}".strip(),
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


class _GraphPrinter:
    """Every tensor is (rows, 1) or a single number. A level is its code, and a moment its microseconds."""

    def __init__(self, graph: _Graph, missing: str) -> None:
        self.graph, self.missing = graph, missing
        self.tensors: dict[Variable, str] = {}
        self.refusals: list[str] = []  # each marks rows that get no prediction

    def tensor(self, expression: Expression) -> str:
        graph, tensor = self.graph, self.tensor
        match expression:
            case float() | int():
                return graph.constant(float(expression))
            case Variable():
                return self.tensors[expression]
            case Read(column):
                encoded = graph("Unsqueeze", _encode(graph, column, self.missing), [1])
                self.refusals.append(graph("IsInf", encoded))
                return encoded
            case WallClock(moment):
                self.refusals.append(graph("GreaterOrEqual", tensor(moment), clocks.known_until(expression)))
                return tensor(clocks.shifted(expression))
            case DatePart():
                return tensor(clocks.part_code(expression))
            case Microseconds(moment):
                return tensor(moment)
            case Case((*arms, last)) if not last.tests:
                result = tensor(last.then)
                for arm in reversed(arms):
                    met = reduce(partial(graph, "And"), map(self._test, arm.tests))
                    result = graph("Where", met, tensor(arm.then), result)
                return result
            case Arithmetic(left, operator, right):
                return graph(_OPERATORS[operator], tensor(left), tensor(right))
            case Call("mod", arguments):  # ONNX's own takes the sign of the dividend.
                x, divisor = map(tensor, arguments)
                return graph("Sub", x, graph("Mul", graph("Floor", graph("Div", x, divisor)), divisor))
            case Call(function, arguments):
                return graph(_OPERATORS[function], *map(tensor, arguments))
            case Clip(x, low, high, fill):
                value = tensor(x)
                clipped = graph("Min", graph("Max", value, tensor(low)), tensor(high))
                return clipped if fill is None else graph("Where", graph("IsNaN", value), tensor(fill), clipped)
            case Chain(start, operator, terms):
                operands = [tensor(term.value) for term in terms]
                return reduce(partial(graph, _OPERATORS[operator]), operands, tensor(start))
            case Staircase():
                return self._staircase(expression)
            case Walk():
                return self._walk(expression)
            case NumberOfLeaf(numbers):
                return graph("Gather", numbers, self.leaf)
            case InputOfLeaf(places):
                slots = graph("Gather", np.searchsorted(self.tree.used, places), self.leaf)
                return graph("GatherElements", self.values, slots, axis=1)
        raise NotImplementedError(expression)

    def _test(self, test: Meets) -> str:
        graph, x, condition = self.graph, self.tensors[test.x], test.condition
        if isinstance(condition, Range):
            low, high = float(condition.low), float(condition.high)
            inside = graph("And", graph("GreaterOrEqual", x, low), graph("Less", x, high))
        else:
            codes = np.array([*condition.codes, math.inf])  # A table may not be empty.
            found = graph.lookup(x, codes, np.full(len(codes), int(not condition.negated)), int(condition.negated))
            inside = graph.cast(found, "BOOL")
        gap = graph("IsNaN", x)
        return graph("Or", inside, gap) if condition.missing else graph("And", inside, graph("Not", gap))

    def _staircase(self, staircase: Staircase) -> str:
        """A binary search, in edges that are padded to a power of two with some that nothing reaches."""
        graph, x = self.graph, self.tensors[staircase.x]
        halvings = len(staircase.edges).bit_length()
        padding = [math.nan] * (2**halvings - 1 - len(staircase.edges))
        edges, reached = graph.constant([-math.inf, *staircase.edges, *padding]), graph.constant(0)
        for power in reversed(range(halvings)):
            further = graph("Add", reached, 2**power)
            reached = graph("Where", graph("GreaterOrEqual", x, graph("Gather", edges, further)), further, reached)
        return graph("Gather", np.array(staircase.values, float), reached)

    def _walk(self, walk: Walk) -> str:
        graph, inputs = self.graph, [self.tensors[variable] for variable in walk.inputs.values()]
        self.tree, self.values = walk.tree, graph("Concat", *inputs, axis=1)
        root = graph("Expand", 0, graph("Shape", inputs[0]))
        self.leaf = graph("Loop", walk.tree.depth, True, root, body=_step(graph, walk.tree, self.values))
        return self.tensor(walk.outcome(None))


def _step(outer: _Graph, tree: Nodes, values: str) -> Any:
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
