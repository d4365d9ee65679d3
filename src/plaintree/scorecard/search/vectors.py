"""Arithmetic on eight numbers at once.

The search adds up rows of 8 to 72 numbers. Left to the compiler, loops so short spend most of their time in checks.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

WIDTH = 8
_CACHE_LINE = 64
_intrinsic: Any = intrinsic


def padded(size: int) -> int:
    return -(-size // WIDTH) * WIDTH


def aligned_zeros(*shape: int, dtype: type = np.float64) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room: np.ndarray = np.zeros(size + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % _CACHE_LINE)


@_intrinsic
def add_eight(_: Any, target: Any, to: Any, scale: Any, source: Any, start: Any) -> Any:
    """`target[to] += scale * source[start]`, for eight entries from those indexes on along the last axis.

    Both arrays are C-ordered. They are float64 or float32, and the source is no wider than the target.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def entries(place: int) -> tuple[Any, Any]:
            kind, index_kinds = signature.args[place], signature.args[place + 1]
            array = context.make_array(kind)(context, builder, arguments[place])
            indexes = cgutils.unpack_tuple(builder, arguments[place + 1])
            indexes = [context.cast(builder, *pair, types.intp) for pair in zip(indexes, index_kinds, strict=True)]
            vector = ir.VectorType(context.get_data_type(kind.dtype), WIDTH)
            pointer = cgutils.get_item_pointer(context, builder, kind, array, indexes)
            pointer = builder.bitcast(pointer, vector.as_pointer())
            return pointer, builder.load(pointer, align=4, typ=vector)

        (pointer, old), (_, addend) = entries(0), entries(3)
        scale = context.cast(builder, arguments[2], types.float64, signature.args[0].dtype)
        scales = ir.Constant(old.type, ir.Undefined)
        for lane in range(WIDTH):
            scales = builder.insert_element(scales, scale, ir.Constant(ir.IntType(32), lane))
        addend = addend if addend.type == old.type else builder.fpext(addend, old.type)
        builder.store(builder.fadd(old, builder.fmul(scales, addend)), pointer, align=4)

    return types.void(target, to, types.float64, source, start), generate
